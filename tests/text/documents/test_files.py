"""Locations in paged formats, and files that can't be read."""

import io
import zipfile
from pathlib import Path
from random import Random

import pytest
from PIL import Image

import kbtools
from kbtools.core.accounting import collect_notices

INPUTS = Path(__file__).parent / "inputs"


def render_scan():
    Image.new("L", (60, 80), "white").save(buffer := io.BytesIO(), "PDF")
    return buffer.getvalue()


def test_sentence_continues_past_a_footnote_and_a_page_break(write_file, build_pdf):
    first_page = [
        (60, 40, "Rivers, chapter 1", 9),
        (60, 600, "Otters are mammals. They live in rivers and eat crusta-", 10),
        (60, 700, "Some otters live at sea.", 8),
        (290, 770, "- 1 -", 9),
    ]
    second_page = [(60, 40, "Rivers, chapter 2", 9), (60, 100, "ceans. Pups float.", 10), (290, 770, "- 2 -", 9)]
    sentences = kbtools.read_sentences([write_file("a.pdf", build_pdf([first_page, second_page]))])
    assert [(sentence.text, sentence.format_location()) for sentence in sentences] == [
        ("Otters are mammals.", "a.pdf, page 1"),
        ("They live in rivers and eat crustaceans.", "a.pdf, page 1"),
        ("Pups float.", "a.pdf, page 2"),
        ("Some otters live at sea.", "a.pdf, page 1"),
    ]


def test_pdf_text_at_an_overflowing_coordinate_is_reported(write_file, build_pdf):
    content = build_pdf([[(60, 200, "Bees make honey.", 10), (60, 10**50, "wax", 10)]])
    with collect_notices() as notices:
        assert kbtools.read_sentences(write_file("a.pdf", content))[0].text.endswith("make honey.")
    assert list(map(str, notices)) == ["a.pdf: left out 1 word: no valid position on page 1."]


def test_pdf_with_one_line_a_page_loses_none(write_file, build_pdf):
    texts = ["Otters swim.", "Bees sting.", "Eels hide."]
    path = write_file("a.pdf", build_pdf([[(60, 50, text, 10)] for text in texts]))
    assert [sentence.text for sentence in kbtools.read_sentences([path])] == texts


def test_docx_location_is_the_paragraph(write_file, renderers):
    document = [("heading", "Otters"), ("paragraph", "They swim. They dive."), ("paragraph", "Pups float.")]
    sentences = kbtools.read_sentences([write_file("a.docx", renderers[".docx"](document))])
    assert [sentence.format_location() for sentence in sentences] == [f"a.docx, paragraph {n}" for n in (2, 2, 3)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scan.pdf", render_scan(), "scanned.*OCR"),
        ("locked.pdf", (INPUTS / "encrypted.pdf").read_bytes(), "is encrypted"),
        ("fake.pdf", b"Otters swim.", "not a PDF"),
        ("fake.docx", b"Otters swim.", "not a readable DOCX"),
        ("locked.docx", b"\xd0\xcf\x11\xe0" + bytes(100), "is encrypted"),
        ("fake.parquet", b"Otters swim.", "not a readable Parquet"),
        ("notes.rtf", b"{\\rtf1 Otters swim.}", "are not read"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_file_is_an_error_that_names_it(write_file, name, content, message):
    with pytest.raises(kbtools.KBToolsError, match=f"{name}: .*{message}"):
        kbtools.read_sentences([write_file(name, content)])


def test_skipped_files_are_counted_and_named(write_file, caplog):
    write_file("notes/a.txt", "Otters swim.")
    write_file("notes/scan.pdf", render_scan())
    write_file("notes/b.png", "x")
    write_file("notes/c.png", "x")
    assert len(kbtools.read_sentences("notes")) == 1
    assert "left out 2 files: not a supported format: b.png, c.png" in caplog.text
    assert "scan.pdf: has no text layer" in caplog.text
    assert "left out 1 file: unreadable" in caplog.text


def test_zip_bomb_is_refused_before_it_is_decompressed(write_file):
    with zipfile.ZipFile(path := write_file("bomb.docx", ""), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", b"<a>" + b" " * 101 * 10**6)
    with pytest.raises(kbtools.KBToolsError, match="100 MB of uncompressed XML"):
        kbtools.read_sentences([path])


@pytest.mark.parametrize("name", ["guide.md", "libreoffice.pdf", "libreoffice.docx", "generated.pdf", "generated.html"])
def test_mutated_file_gives_sentences_or_an_input_error(write_file, renderers, name):
    document = [("heading", "Otters"), ("paragraph", "They swim."), ("table", [["a", "b"], ["c", "d"], ["e", "f"]])]
    original = (INPUTS / name).read_bytes() if (INPUTS / name).exists() else renderers[Path(name).suffix](document)
    random = Random(0)
    for _ in range(40):
        data = bytearray(original.encode() if isinstance(original, str) else original)
        for _ in range(random.randint(1, 4)):
            start = random.randrange(len(data))
            data[start : start + random.randint(0, 9)] = random.choice([b"", b"0", b"<", b"\n", b" -", b"|"])
        try:
            sentences = kbtools.read_sentences([write_file(name, bytes(data))])
        except kbtools.KBToolsError as error:
            assert name in str(error)
        else:
            assert all(sentence.text for sentence in sentences)
