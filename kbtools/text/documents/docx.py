"""Reading Word documents, through HTML. Page headers, footers, comments and deleted text are left out."""

import io
import re
import zipfile
from pathlib import Path

import mammoth

from kbtools.core.errors import InputError
from kbtools.text.documents.blocks import Block
from kbtools.text.documents.html import read_html

MAX_XML_BYTES = 100 * 10**6  # Uncompressed. A page of prose has about 20 kB.

_COMPOUND_FILE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_STYLE_MAP = "\n".join(
    [
        "p[style-name='Title'] => h1:fresh",
        "p[style-name='Subtitle'] => h2:fresh",
        "p[style-name^='toc '] => !",
        "p[style-name^='Contents '] => !",
        "p[style-name='TOC Heading'] => !",
        "p[style-name='Source Code'] => !",
        "p[style-name='HTML Preformatted'] => !",
        "strike => !",
    ]
)
_PREFORMATTED_RULE = "p[style-name='Preformatted Text'] => !"
_PARAGRAPH_START = re.compile(r"(?=<(?:p|li|h\d|tr)[ >])")
_BACK_LINK = re.compile(r'<a href="#(?:foot|end)note-ref-\d+">↑</a>')


def read_docx(data: bytes, path: Path) -> list[Block]:
    """A line's number is that of its paragraph, list item or table row, not counting empty ones."""
    if data.startswith(_COMPOUND_FILE_SIGNATURE):
        raise InputError(path, "is encrypted, or in the old .doc format. Save it as .docx without a password.")
    # LibreOffice gives this style to code, but also to all of a document that it opened as plain text.
    return _read_blocks(data, path, f"{_STYLE_MAP}\n{_PREFORMATTED_RULE}") or _read_blocks(data, path, _STYLE_MAP)


def _read_blocks(data: bytes, path: Path, style_map: str) -> list[Block]:
    try:
        _validate_size(data, path)
        result = mammoth.convert_to_html(
            io.BytesIO(data),
            style_map=style_map,
            include_embedded_style_map=False,
            external_file_access=False,
            convert_image=lambda image: [],
        )
    except InputError:
        raise
    except Exception as error:  # mammoth has no error class, and fails on a damaged part with whatever it meets.
        raise InputError(path, f"not a readable DOCX file: {error}.") from error
    return read_html(_put_paragraphs_on_lines(_BACK_LINK.sub("", result.value)), is_web_page=False)


def _validate_size(data: bytes, path: Path) -> None:
    """zipfile never returns more than a member's declared size, so this bounds what is decompressed."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        text_size = sum(member.file_size for member in members if not _is_media(archive, member))
    if text_size > MAX_XML_BYTES:
        raise InputError(path, f"holds over {MAX_XML_BYTES // 10**6} MB of uncompressed XML. Split the document.")


def _is_media(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    """By content, since a relationship may point to a part of any name."""
    with archive.open(member) as stream:
        start = stream.read(64)
    return bool(start.strip()) and b"<" not in start[:8] and not start[:1].isspace()


def _put_paragraphs_on_lines(html: str) -> str:
    prefix, *paragraphs = _PARAGRAPH_START.split(html.replace("\n", " "))
    parts = [prefix]
    table_depth = prefix.count("<table>")
    for index, paragraph in enumerate(paragraphs):
        if index and (not table_depth or paragraph.startswith("<tr")):
            parts.append("\n")
        parts.append(paragraph)
        table_depth += paragraph.count("<table>") - paragraph.count("</table>")
    return "".join(parts)
