"""Finding tables among spans: consecutive rows of cells that lie side by side in the same columns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, zip_longest
from typing import NamedTuple

from kbtools.text.documents.blocks import Block, Row, build_row_blocks
from kbtools.text.documents.cleaning import join_lines, normalize_text
from kbtools.text.documents.layout import has_final_punctuation
from kbtools.text.documents.pdf.spans import Span, is_typewritten

MAX_CELL_LINES = 12  # A taller stack of lines is a column of the page.
MAX_HEADER_WORDS = 8  # In a cell.
MAX_LINE_SPACING = 1.6  # In ems.
MAX_ROW_SPACING = 4.0
MIN_WIDEST_GAP = 1.1  # Between two cells, anywhere in a table.
MIN_PAGE_COLUMN_OFFSET = 15.0
ALIGNMENT_TOLERANCE = 1.5  # Points.

type Cell = Sequence[Span]


class _Row(NamedTuple):
    cells: list[Cell]
    start: int  # The range of its spans.
    stop: int


class Table(NamedTuple):
    blocks: list[Block]
    start: int
    stop: int


def find_tables(spans: Sequence[Span]) -> Iterator[Table]:
    """A table has a header and at least one more row. It may continue on the next page."""
    rows: list[_Row] = []
    shift = 0.0  # Between the column of the page in which the table starts and the current one.
    is_body_monospaced = is_typewritten(spans)
    for row in _find_rows(spans):
        if rows and _starts_page_column(spans[rows[-1].start], spans[row.start]):
            shift = _get_left(rows[-1].cells[0]) - _get_left(row.cells[0])
        if rows and _continues_table(rows, shifted := _shift_row(row, shift), spans):
            rows.append(shifted)
            continue
        yield from _build_table(rows, spans)
        is_code = not is_body_monospaced and all(span.is_monospaced for cell in row.cells for span in cell)
        rows = [row] if _is_header(row) and not is_code else []
        shift = 0.0
    yield from _build_table(rows, spans)


def _starts_page_column(previous: Span, span: Span) -> bool:
    is_break = span.page != previous.page or span.baseline < previous.baseline
    return is_break and abs(span.left - previous.left) > MIN_PAGE_COLUMN_OFFSET * span.size


def _shift_row(row: _Row, shift: float) -> _Row:
    return row._replace(
        cells=[[span._replace(left=span.left + shift, right=span.right + shift) for span in cell] for cell in row.cells]
    )


def _find_rows(spans: Sequence[Span]) -> Iterator[_Row]:
    previous_stop = 0
    index = 1
    while index < len(spans):
        if index <= previous_stop or not _is_beside(spans[index - 1], spans[index]):
            index += 1
            continue
        start = index - 1
        while start > previous_stop and _extends_first_cell(spans[start - 1], spans[start:index], spans[index]):
            start -= 1
        cells: list[Cell] = [spans[start:index]]
        stop = index
        while stop < len(spans) and _is_next_cell(cells[-1], spans[stop]):
            cells.append(_collect_cell(spans, stop, _get_right(cells[-1])))
            stop += len(cells[-1])
        if len(cells) > 1 and all(len(cell) <= MAX_CELL_LINES for cell in cells):
            yield _Row(cells, start, stop)
            previous_stop = stop
        index += 1


def _is_beside(previous: Span, span: Span) -> bool:
    is_lower = span.baseline > previous.baseline + 0.3 * span.size
    return span.page == previous.page and span.left > previous.right and not is_lower


def _is_next_line(previous: Span, span: Span) -> bool:
    is_below = 0 < span.baseline - previous.baseline <= MAX_LINE_SPACING * span.size
    return span.page == previous.page and is_below and span.left < previous.right and previous.left < span.right


def _extends_first_cell(span: Span, cell: Cell, second_cell_start: Span) -> bool:
    is_in_row = span.baseline > second_cell_start.baseline - 0.7 * span.size and span.right < second_cell_start.left
    return len(cell) <= MAX_CELL_LINES and is_in_row and _is_next_line(span, cell[0])


def _is_next_cell(cell: Cell, span: Span) -> bool:
    """A cell that is centered vertically starts lower than a taller neighbor, but not as low as a column ends."""
    is_level = cell[0].baseline - span.baseline < MAX_ROW_SPACING * span.size
    return is_level and _is_beside(cell[-1], span) and span.left > _get_right(cell)


def _collect_cell(spans: Sequence[Span], start: int, min_left: float) -> Cell:
    stop = start + 1
    while stop < len(spans) and spans[stop].left > min_left and _is_next_line(spans[stop - 1], spans[stop]):
        stop += 1
    return spans[start:stop]


def _get_left(cell: Cell) -> float:
    return min(span.left for span in cell)


def _get_right(cell: Cell) -> float:
    return max(span.right for span in cell)


def _get_text(cell: Cell) -> str:
    return join_lines([normalize_text(span.text) for span in cell])[0]


def _is_header(row: _Row) -> bool:
    texts = list(map(_get_text, row.cells))
    has_sentence = any(has_final_punctuation(text) and len(text.split()) > 2 for text in texts)
    is_contents_entry = len(texts) <= 3 and texts[-1].isdigit() and len(texts[-1]) < 4
    return not (has_sentence or is_contents_entry) and all(len(text.split()) <= MAX_HEADER_WORDS for text in texts)


def _continues_table(rows: Sequence[_Row], row: _Row, spans: Sequence[Span]) -> bool:
    header = rows[0].cells
    # Between two rows there may be one whose only filled cell is the first.
    between = spans[rows[-1].stop : row.start]
    if len(between) > 1 or any(span.right > _get_left(header[1]) or span.size != header[0][0].size for span in between):
        return False
    for upper, lower in pairwise(
        [max(spans[rows[-1].start : rows[-1].stop], key=_get_depth), *between, row.cells[0][0]]
    ):
        if upper.page == lower.page and lower.baseline - upper.baseline > MAX_ROW_SPACING * lower.size:
            return False
    # The header's first cell is often empty.
    if len(row.cells) == len(header) + 1 and _get_right(row.cells[0]) < _get_left(header[0]):
        return _fits_columns(row.cells[1:], header)
    return len(row.cells) < len(header) or (len(row.cells) == len(header) and _fits_columns(row.cells, header))


def _get_depth(span: Span) -> float:
    return span.baseline


def _fits_columns(cells: Sequence[Cell], header: Sequence[Cell]) -> bool:
    """Whether a gutter runs between each two columns."""
    columns = [[*cell, *name] for cell, name in zip(cells, header, strict=True)]
    return all(_get_right(left) < _get_left(right) for left, right in pairwise(columns))


def _is_tabular(rows: Sequence[_Row]) -> bool:
    """Wide spaces in consecutive lines of prose make rows too, but don't line up."""
    widest_gap = max(_get_left(right) - _get_right(left) for row in rows for left, right in pairwise(row.cells))
    if widest_gap < MIN_WIDEST_GAP * rows[0].cells[0][0].size:
        return False
    if all(span.is_bold for cell in rows[0].cells for span in cell):
        return True
    aligned_count = sum(
        all(any(_is_aligned(cell, other) for other in previous.cells) for cell in row.cells)
        for previous, row in pairwise(rows)
    )
    return 2 * aligned_count >= len(rows) - 1


def _is_aligned(cell: Cell, other: Cell) -> bool:
    left_offset = _get_left(cell) - _get_left(other)
    right_offset = _get_right(cell) - _get_right(other)
    offsets = [left_offset, (left_offset + right_offset) / 2]
    if any(map(str.isdigit, cell[0].text)):  # Justified lines end together too, so this holds only for numbers.
        offsets.append(right_offset)
    return min(map(abs, offsets)) < ALIGNMENT_TOLERANCE


def _build_table(rows: Sequence[_Row], spans: Sequence[Span]) -> Iterator[Table]:
    column_count = max((len(row.cells) for row in rows), default=0)
    if len(rows) < 2 or not _is_tabular(rows):
        return
    full_rows = [row.cells for row in rows if len(row.cells) == column_count]
    columns = [[span for cells in full_rows for span in cells[index]] for index in range(column_count)]
    extents = [(_get_left(column), _get_right(column)) for column in columns]
    body: list[Row] = []
    for previous, row in pairwise(rows):
        body += [Row([span.text], 0, span.page) for span in spans[previous.stop : row.start]]
        texts = _assign_columns(row.cells, extents)
        first = row.cells[0][0]
        is_break = first.page != previous.cells[0][0].page or first.baseline < previous.cells[0][0].baseline
        if is_break and body and body[-1].cells[0][:1].isupper() and texts[0].islower():
            # The break falls inside a row.
            parts = zip_longest(body[-1].cells, texts, fillvalue="")
            body[-1] = body[-1]._replace(cells=[join_lines(pair)[0] for pair in parts])
        else:
            body.append(Row(texts, 0, first.page))
    blocks = build_row_blocks(_assign_columns(rows[0].cells, extents), body)
    yield Table(list(blocks), rows[0].start, rows[-1].stop)


def _assign_columns(cells: Sequence[Cell], extents: Sequence[tuple[float, float]]) -> list[str]:
    """The text of each column. In a row with empty cells, a cell goes to the column that it overlaps most."""
    if len(cells) == len(extents):
        return list(map(_get_text, cells))
    texts = [""] * len(extents)
    for cell in cells:
        overlaps = [min(right, _get_right(cell)) - max(left, _get_left(cell)) for left, right in extents]
        column = overlaps.index(max(overlaps))
        texts[column] = f"{texts[column]} {_get_text(cell)}".strip()
    return texts
