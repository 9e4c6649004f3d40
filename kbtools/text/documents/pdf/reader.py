"""Opening a PDF with PDFium, and assembling its blocks. No script is run and no link is followed."""

from pathlib import Path
from threading import Lock

import pypdfium2
import pypdfium2.raw as pdfium

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.errors import InputError
from kbtools.core.progress import track_progress
from kbtools.text.documents.blocks import Block
from kbtools.text.documents.layout import mark_headings
from kbtools.text.documents.pdf.navigation import remove_contents_entries, remove_running_text
from kbtools.text.documents.pdf.paragraphs import ParagraphBuilder
from kbtools.text.documents.pdf.spans import Page, extract_page, find_dominant_size
from kbtools.text.documents.pdf.tables import find_tables

MAX_PAGE_COUNT = 20_000
MAX_CHARACTERS = 100_000_000
MAX_STAMP_LENGTH = 100  # Characters. A scanner or a library may add a line of text to each scanned page.
MIN_SCAN_AREA_SHARE = 0.5
MAX_UNMAPPED_SHARE = 0.3

_OCR_HINT = "Run OCR on it first, for example with ocrmypdf."
_PDFIUM_LOCK = Lock()  # PDFium is not thread-safe, even for separate documents.


def read_pdf(data: bytes, path: Path) -> list[Block]:
    with _PDFIUM_LOCK:
        pages = _extract_pages(data, path)
    body_size = find_dominant_size(span for page in pages for span in page.spans)
    spans = remove_contents_entries(remove_running_text(pages, body_size))
    builder = ParagraphBuilder(spans, body_size)
    start = 0
    for table in find_tables(spans):
        builder.add_spans(spans[start : table.start])
        builder.add_blocks(table.blocks)
        start = table.stop
    builder.add_spans(spans[start:])
    blocks = builder.build_blocks()
    if any(block.kind == "heading" for block in blocks):
        return blocks
    # With no typography to go by, a heading is a title between two paragraphs.
    isolated_indices = [i for i in range(len(blocks)) if not i or blocks[i - 1].text.endswith((".", "?", "!"))]
    return mark_headings(blocks, isolated_indices)


def _extract_pages(data: bytes, path: Path) -> list[Page]:
    pages = []
    scanned_numbers = []
    character_count = 0
    try:
        with pypdfium2.PdfDocument(data) as document:
            if len(document) > MAX_PAGE_COUNT:
                raise InputError(path, f"has over {MAX_PAGE_COUNT:,} pages. Split it.")
            for index in track_progress(range(len(document)), f"Reading {path.name}"):
                pdf_page = document[index]
                page = extract_page(pdf_page, index + 1, path)
                page_length = sum(len(span.text) for span in page.spans)
                if page_length <= MAX_STAMP_LENGTH and _is_covered_by_images(pdf_page):
                    scanned_numbers.append(index + 1)
                    page = page._replace(spans=[])
                pdf_page.close()
                pages.append(page)
                character_count += page_length
                if character_count > MAX_CHARACTERS:
                    raise InputError(path, f"has over {MAX_CHARACTERS:,} characters. Split it.")
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise InputError(path, "is encrypted. Save a copy without the password.") from error
        raise InputError(path, "not a PDF file, or a damaged one.") from error
    _validate_text(pages, path)
    reason = f"images with no text layer, which need OCR (page {format_examples(scanned_numbers)})"
    report_omitted(path, len(scanned_numbers), "page", reason)
    return pages


def _is_covered_by_images(page: pypdfium2.PdfPage) -> bool:
    boxes = (image.get_bounds() for image in page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in boxes)
    return area >= MIN_SCAN_AREA_SHARE * page.get_width() * page.get_height()


def _validate_text(pages: list[Page], path: Path) -> None:
    text = "".join(span.text for page in pages for span in page.spans)
    if not text:
        raise InputError(path, f"has no text layer, and is probably a scanned document. {_OCR_HINT}")
    unmapped_count = sum(character == "\ufffd" or not character.isprintable() for character in text)
    if unmapped_count > MAX_UNMAPPED_SHARE * len(text):
        raise InputError(path, f"its fonts don't say which characters they draw. {_OCR_HINT}")
