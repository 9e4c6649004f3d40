"""Reading HTML. Nothing that a page refers to is fetched."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import lxml.etree
import lxml.html
from lxml.html import HtmlElement

from kbtools.core.errors import KBToolsError
from kbtools.core.files import decode_text
from kbtools.text.documents.blocks import Block, Line, Row, build_row_blocks
from kbtools.text.documents.cleaning import format_superscript
from kbtools.text.documents.html_content import HEADING_TAGS, get_table_rows, is_layout_table, select_main_content
from kbtools.text.documents.layout import BULLET, is_title, is_unfinished

MAX_COLUMN_COUNT = 100

_BLOCK_TAGS = frozenset(
    """address article blockquote body caption center dd details div dl dt fieldset figcaption figure form header hr
    li main ol p pre section summary table tbody td tfoot th thead tr ul""".split()
) | set(HEADING_TAGS)
_CHARSET = re.compile(rb"""<(?:meta[^>]*charset|\?xml[^>]*encoding)=["']?([\w-]+)""", re.IGNORECASE)
_CELL_BREAK = "\u2029"


class NestingError(KBToolsError):
    """The parser stopped before the end of a document."""


def decode_html(data: bytes, path: Path, encoding: str | None) -> str:
    """Without `encoding`, the page's declaration is used where the bytes are not UTF-8."""
    with suppress(UnicodeDecodeError):
        encoding = encoding or (data.decode() and "utf-8")
    if not encoding and (declaration := _CHARSET.search(data[:4096])):
        with suppress(LookupError):
            encoding = codecs.lookup(declaration[1].decode()).name
            if encoding in ("iso8859-1", "ascii"):  # As browsers do.
                encoding = "cp1252"
    return decode_text(data, path, encoding)


def read_html(text: str, *, first_line: int = 1, is_web_page: bool = True) -> list[Block]:
    """The blocks of the main content. Unless `is_web_page`, everything is content."""
    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, no_network=True)
    root = lxml.etree.fromstring(text.encode(), parser)
    if any(error.level == lxml.etree.ErrorLevels.FATAL for error in parser.error_log):
        raise NestingError(f"the HTML parser stopped: {parser.error_log.last_error.message.strip()}")
    if root is None:
        return []
    reader = _BlockReader(first_line - 1)
    reader.read_element(select_main_content(root) if is_web_page else root)
    reader.end_paragraph()
    return reader.blocks


class _BlockReader:
    """Walks a tree in document order, and collects the text between the boundaries of block elements."""

    def __init__(self, line_offset: int) -> None:
        self.blocks: list[Block] = []
        self._line_offset = line_offset
        self._line_number = line_offset + 1
        self._lines: list[Line] = []
        self._break_indices: list[int] = []  # The lines that follow a <br>.

    def read_element(self, element: HtmlElement) -> None:
        self._line_number = max(self._line_number, self._get_line_number(element))
        if element.tag in _BLOCK_TAGS:
            self.end_paragraph()
        if element.tag in HEADING_TAGS or _is_bold_title(element):
            self.blocks.append(Block("heading", [Line(_get_text(element).replace(_CELL_BREAK, " "), 0)]))
        elif element.tag == "table" and not is_layout_table(element):
            self.blocks += self._read_table(element)
        elif element.tag == "sup":
            self._add_text(_get_text(element))
        elif element.tag == "br":
            self._break_indices.append(len(self._lines))
            self._lines.append(Line("", self._line_number))
        elif element.tag != "pre":
            self._add_text(element.text)
            for child in element:
                self.read_element(child)
                self._add_text(child.tail)
        if element.tag in _BLOCK_TAGS:
            self.end_paragraph()

    def end_paragraph(self) -> None:
        paragraph: list[Line] = []
        for start, stop in pairwise([0, *self._break_indices, len(self._lines)]):
            lines = [line._replace(text=line.text.strip()) for line in self._lines[start:stop] if line.text.strip()]
            bullet = BULLET.match(lines[0].text) if lines else None
            if bullet:
                lines[0] = lines[0]._replace(text=lines[0].text[bullet.end() :])
            if not (paragraph and lines and not bullet and _is_continuation(paragraph, lines[0])):
                paragraph = []
                if lines:
                    self.blocks.append(Block("paragraph", paragraph))
            paragraph += lines
        self._lines = []
        self._break_indices = []

    def _add_text(self, text: str | None) -> None:
        if not text:
            return
        first, *others = text.split("\n")
        last = self._lines.pop() if self._lines else Line("", self._line_number)
        self._lines.append(last._replace(text=last.text + first))
        for other in others:
            self._line_number += 1
            self._lines.append(Line(other, self._line_number))

    def _get_line_number(self, element: HtmlElement) -> int:
        return self._line_offset + (element.sourceline or 0)

    def _read_table(self, table: HtmlElement) -> Iterator[Block]:
        caption = " ".join(map(_get_text, table.xpath("caption")))
        if caption:
            yield Block("paragraph", [Line(caption, self._line_number)])
        elements = get_table_rows(table)
        rows = list(map(Row, _expand_spans(elements), map(self._get_line_number, elements), strict=True))
        tags = [[cell.tag for cell in element.xpath("td | th")] for element in elements]
        if next((row_tags for row_tags in tags if len(row_tags) > 1), None) == ["th", "td"]:
            # An infobox has a property on each row, and its title as the subject.
            properties = [row.cells for row, row_tags in zip(rows, tags, strict=True) if row_tags == ["th", "td"]]
            subject = caption or (rows[0].cells[0] if tags[0] == ["th"] else "")
            values = Row([subject, *(cells[-1] for cells in properties)], rows[0].number)
            yield from build_row_blocks(["", *(cells[0] for cells in properties)], [values])
            return
        header_index = 0
        for index, row_tags in enumerate(tags[:-1]):  # Of stacked headers, the last is the most specific.
            if "td" in row_tags and len(row_tags) > 1:
                break
            if len(row_tags) > 1:
                header_index = index
        for row in rows[:header_index]:
            if len(set(row.cells)) == 1:
                yield Block("paragraph", [Line(row.cells[0], row.number)])
        body = [
            row if len(row_tags) > 1 else row._replace(cells=list(dict.fromkeys(row.cells)))
            for row, row_tags in zip(rows[header_index + 1 :], tags[header_index + 1 :], strict=True)
        ]
        yield from build_row_blocks(rows[header_index].cells, body)


def _is_continuation(paragraph: list[Line], line: Line) -> bool:
    """Whether a <br> before `line` lies inside a sentence, as opposed to between the items of a list."""
    previous = paragraph[-1].text
    is_prose = paragraph[0].text[:1].isupper() and line.text[:1].islower() and not previous.endswith(":")
    return is_prose or (is_unfinished(previous) and len(previous.split()) > 2)


def _is_bold_title(element: HtmlElement) -> bool:
    if element.tag != "p" or len(element) != 1 or element[0].tag not in ("b", "strong"):
        return False
    has_other_text = (element.text or "").strip() or (element[0].tail or "").strip()
    return not has_other_text and element.getparent().tag != "li" and is_title(_get_text(element))


def _get_text(element: HtmlElement) -> str:
    """The text of `element` on one line. `_CELL_BREAK` separates its paragraphs and list items."""
    parts = [_get_raw_text(element)] if element.tag == "sup" else _get_raw_text(element).split(_CELL_BREAK)
    return _CELL_BREAK.join(" ".join(part.split()) for part in parts if part.strip())


def _get_raw_text(element: HtmlElement) -> str:
    text = (element.text or "") + "".join(_get_raw_text(child) + (child.tail or "") for child in element)
    if element.tag == "sup":
        is_citation = text.strip().startswith(("[", ":")) or element.xpath(".//a | parent::a")
        return "" if is_citation else format_superscript(text)
    return f"{_CELL_BREAK}{text}{_CELL_BREAK}" if element.tag in _BLOCK_TAGS or element.tag == "br" else text


def _expand_spans(rows: list[HtmlElement]) -> Iterator[list[str]]:
    """The cells of each row, with a merged cell repeated in every position that it covers."""
    spanning: dict[int, tuple[str, int]] = {}  # By column: a text, and the index of the first row after its span.
    for row_index, row in enumerate(rows):
        cells = {column: text for column, (text, stop) in spanning.items() if row_index < stop}
        column = 0
        for cell in row.xpath("td | th"):
            text = re.sub(rf"(?<=\w){_CELL_BREAK}", ", ", _get_text(cell)).replace(_CELL_BREAK, " ")
            for _ in range(max(1, min(_get_span(cell, "colspan"), MAX_COLUMN_COUNT - column))):
                while column in cells:
                    column += 1
                cells[column] = text
                spanning[column] = (text, row_index + _get_span(cell, "rowspan"))
        yield [cells.get(column, "") for column in range(max(cells) + 1)]


def _get_span(cell: HtmlElement, attribute: str) -> int:
    value = cell.get(attribute, "").strip()
    return int(value[:6]) if value.isdecimal() else 1
