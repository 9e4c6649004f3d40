"""From files, directories and strings to sentences."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from kbtools.core.accounting import report_omitted, report_warning
from kbtools.core.errors import InputError, require
from kbtools.core.files import MAX_TEXT_GIGABYTES, StrPath, get_extension, read_bytes, read_text
from kbtools.core.progress import track_progress
from kbtools.text.documents.blocks import Block
from kbtools.text.documents.plain_text import read_plain_text
from kbtools.text.documents.segmentation import split_blocks
from kbtools.text.documents.sentence import TABLE_EXTENSIONS, Sentence
lazy from kbtools.text.documents.docx import read_docx
lazy from kbtools.text.documents.html import NestingError, decode_html, read_html
lazy from kbtools.text.documents.markdown import read_markdown
lazy from kbtools.text.documents.pdf import read_pdf
lazy from kbtools.text.documents.text_tables import read_text_table

MAX_CHARACTERS = 100_000_000  # About a million sentences, whose candidates would fill a review sheet.
MAX_NAMED_FILES = 20  # Of the skipped files with one extension.
MARKDOWN_EXTENSIONS = (".md", ".markdown")
HTML_EXTENSIONS = (".html", ".htm", ".xhtml")
EXTENSIONS = (".txt", ".text", *MARKDOWN_EXTENSIONS, *HTML_EXTENSIONS, ".docx", ".pdf", *TABLE_EXTENSIONS)
# Any other file that is named explicitly is read as plain text, which would put the markup of these into sentences.
UNSUPPORTED_EXTENSIONS = ".doc .odt .rtf .pages .epub .ppt .pptx .odp .mht .mhtml .xml .json .ipynb .tex .zip".split()
SUPPORTED_FORMATS = "text, Markdown, HTML, DOCX, PDF, CSV, TSV, JSON Lines, Parquet and Excel"


def read_sentences(
    files: StrPath | Iterable[StrPath],
    *,
    reflow: bool = False,
    encoding: str | None = None,
    text_column: str | None = None,
) -> list[Sentence]:
    """The sentences of text, Markdown, HTML, DOCX and PDF files, and of tables, also anywhere under directories.

    With `reflow`, a single line break in text or Markdown ends no sentence. `text_column` names a table's column of
    text, and is needed only where that is ambiguous. A file in a directory that can't be read is skipped and logged.
    """
    sentences: list[Sentence] = []
    character_count = 0
    for root in map(Path, [files] if isinstance(files, str | os.PathLike) else files):
        is_directory = root.is_dir()
        paths = _find_documents(root) if is_directory else [root]
        errors = []
        for path in track_progress(paths, "Reading documents"):
            try:
                blocks = _read_blocks(path, reflow, encoding, text_column, may_be_empty=is_directory)
            except InputError as error:
                errors.append(error)
                continue
            character_count += sum(len(line.text) for block in blocks for line in block.lines)
            if character_count > MAX_CHARACTERS:
                raise InputError(root, f"the text has over {MAX_CHARACTERS:,} characters. Give it in several runs.")
            previous_count = len(sentences)
            sentences += split_blocks(blocks, str(path))
            if len(sentences) == previous_count:
                report_warning(path, "has no sentences")
        if len(errors) == len(paths) == 1:
            raise errors[0]
        for message in map(str, errors):
            report_warning("", message)
        if len(errors) == len(paths):
            raise InputError(root, f"none of its {len(paths):,} documents can be read. The first: {errors[0]}")
        report_omitted(root, len(errors), "file", "unreadable, for the reasons above")
    return sentences


def sentences_in(texts: str | Iterable[str | Sentence]) -> list[Sentence]:
    """The sentences of one plain text, or of several strings, each of which counts as a line and a section."""
    if isinstance(texts, str):
        return list(split_blocks(read_plain_text("\n".join(texts.splitlines())), ""))
    sentences: list[Sentence] = []
    for number, text in enumerate(texts, 1):
        if isinstance(text, Sentence):
            sentences.append(text)
            continue
        require(isinstance(text, str), f"text must hold strings, got {type(text).__name__} at position {number}.")
        blocks = read_plain_text(text, reflow=True, has_headings=False)
        sentences += (sentence._replace(line=number, section=number) for sentence in split_blocks(blocks, ""))
    return sentences


def _find_documents(directory: Path) -> list[Path]:
    """Hidden files and Office's lock files are not documents, and are not reported."""
    paths = []
    skipped_by_extension = defaultdict(list)
    for parent, directory_names, file_names in directory.walk(on_error=_report_directory_error):
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        for path in (parent / name for name in sorted(file_names) if not name.startswith((".", "~$"))):
            if get_extension(path) in EXTENSIONS and path.is_file():
                paths.append(path)
            else:
                skipped_by_extension[get_extension(path)].append(path.relative_to(directory))
    if not paths:
        raise InputError(directory, f"holds no documents. The supported formats are {SUPPORTED_FORMATS}.")
    for _, skipped in sorted(skipped_by_extension.items()):
        names = ", ".join(map(str, skipped[:MAX_NAMED_FILES])) + (", …" if len(skipped) > MAX_NAMED_FILES else "")
        report_omitted(directory, len(skipped), "file", f"not a supported format: {names}")
    return sorted(paths)


def _report_directory_error(error: OSError) -> None:
    report_warning(error.filename, f"can't be listed: {error.strerror}")


def _read_blocks(
    path: Path, reflow: bool, encoding: str | None, text_column: str | None, *, may_be_empty: bool
) -> list[Block]:
    extension = get_extension(path)
    if extension in UNSUPPORTED_EXTENSIONS:
        raise InputError(path, f"{extension} files are not read. Convert it to one of {SUPPORTED_FORMATS}.")
    if extension in TABLE_EXTENSIONS:
        return read_text_table(path, text_column, encoding, reflow)
    if extension == ".pdf":
        return read_pdf(read_bytes(path, gigabytes=MAX_TEXT_GIGABYTES), path)
    try:
        if extension == ".docx":
            return read_docx(read_bytes(path, gigabytes=MAX_TEXT_GIGABYTES), path)
        if extension in HTML_EXTENSIONS:
            data = read_bytes(path, may_be_empty=may_be_empty, gigabytes=MAX_TEXT_GIGABYTES)
            return read_html(_validate_length(decode_html(data, path, encoding), path))
        text = _validate_length(read_text(path, encoding, may_be_empty=may_be_empty), path)
        if extension in MARKDOWN_EXTENSIONS:
            return read_markdown(text, reflow=reflow)
        return read_plain_text(text, reflow=reflow)
    except NestingError as error:
        raise InputError(path, str(error)) from error


def _validate_length(text: str, path: Path) -> str:
    if len(text) > MAX_CHARACTERS:
        raise InputError(path, f"the text has over {MAX_CHARACTERS:,} characters. Give it in several runs.")
    return text
