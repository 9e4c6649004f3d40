"""Reading the text column of a table: CSV, TSV, JSON Lines, Parquet or a workbook."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import pyarrow as pa
lazy import pyarrow.parquet as pq

from kbtools.core.accounting import report_omitted
from kbtools.core.errors import InputError
from kbtools.core.files import get_extension, read_bytes, read_json_lines
from kbtools.tables.cells import Cells
from kbtools.tables.delimited import read_delimited
from kbtools.tables.sheets import read_workbook
from kbtools.text.documents.blocks import Block, Line
from kbtools.text.documents.layout import has_final_punctuation
from kbtools.text.documents.plain_text import read_plain_text
from kbtools.text.documents.sentence import WORKBOOK_EXTENSIONS

TEXT_NAMES = frozenset("text sentence sentences content body paragraph passage abstract description".split())
HEADING_NAMES = ("heading", "title")
MIN_PROSE_WORDS = 5  # The mean number of words in a cell, if cells lack final punctuation.
SAMPLE_SIZE = 200
MAX_PARQUET_BYTES = 2 * 10**9  # Uncompressed.


class _Table(NamedTuple):
    columns: dict[str, Sequence[object]]
    row_numbers: Sequence[int]
    sheet: int = 0


class _ColumnError(InputError):
    """A table has no text column, or several."""


def read_text_table(path: Path, text_column: str | None, encoding: str | None, reflow: bool) -> list[Block]:
    """Each row is a section, whose heading is the row's `heading` or `title`."""
    tables = list(_load_tables(path, text_column, encoding))
    blocks: list[Block] = []
    errors = []
    # Beside a sheet with a named text column, a sheet of short notes is no document.
    requires_prose = any(name.lower() in TEXT_NAMES for table in tables for name in table.columns)
    for table in tables:
        try:
            blocks += _read_rows(table, _select_text_column(table, text_column, path, requires_prose), path, reflow)
        except _ColumnError as error:
            errors.append((table.sheet, error))
    if errors and len(errors) == len(tables):
        raise errors[0][1]
    for sheet, sheet_error in errors:
        report_omitted(path, 1, "sheet", f"sheet {sheet} {str(sheet_error).removeprefix(f'{path}: ')}")
    return blocks


def _read_rows(table: _Table, name: str, path: Path, reflow: bool) -> Iterator[Block]:
    names = {column.lower(): column for column in table.columns if column != name}
    heading_name = next((names[key] for key in HEADING_NAMES if key in names), None)
    empty_count = 0
    for index, (value, row_number) in enumerate(zip(table.columns[name], table.row_numbers, strict=True)):
        text = _get_text(value)
        if not text.strip():
            empty_count += 1
            continue
        heading = _get_text(table.columns[heading_name][index]) if heading_name else ""
        yield Block("heading", [Line(heading, row_number)])
        for kind, lines in read_plain_text(text, reflow=reflow, has_headings=False):
            yield Block(kind, [Line(line.text, row_number, table.sheet) for line in lines])
    report_omitted(path, empty_count, "row", f'no text in the column "{name}"')


def _get_text(value: object) -> str:
    """A list of strings, as of sentences, is one text."""
    if isinstance(value, list):
        return "\n\n".join(item for item in value if isinstance(item, str))
    return value if isinstance(value, str) else ""


def _select_text_column(table: _Table, text_column: str | None, path: Path, requires_prose: bool) -> str:
    names = list(table.columns)
    if text_column is not None:
        matches = [text_column] if text_column in names else [n for n in names if n.lower() == text_column.lower()]
        if len(matches) != 1:
            raise _ColumnError(path, f'has no column "{text_column}". Its columns are {_format_names(names)}.')
        return matches[0]
    prose_names = [name for name in names if name.lower() not in HEADING_NAMES and _is_prose(table.columns[name])]
    conventional_names = [name for name in names if name.lower() in TEXT_NAMES]
    likely_names = prose_names or conventional_names or ([] if requires_prose else names)
    for matches in ([name for name in names if name.lower() == "text"], likely_names):
        if len(matches) == 1:
            return matches[0]
    remedy = "Choose one with text_column (--text-column)"
    if prose_names:
        raise _ColumnError(path, f"has several columns of text: {_format_names(prose_names)}. {remedy}.")
    problem = f"has no column of sentences among {_format_names(names)}"
    raise _ColumnError(path, f"{problem}. {remedy}, or give a table of triples as triples (--triples).")


def _is_prose(values: Sequence[object]) -> bool:
    texts = [text for text in map(_get_text, values[:: max(1, len(values) // SAMPLE_SIZE)]) if text.strip()]
    if not texts:
        return False
    word_count = fmean(len(text.split()) for text in texts)
    return word_count >= MIN_PROSE_WORDS or (word_count >= 2 and fmean(map(has_final_punctuation, texts)) > 0.5)


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(f'"{name[:40]}"' for name in names[:20])


def _load_tables(path: Path, text_column: str | None, encoding: str | None) -> Iterator[_Table]:
    extension = get_extension(path)
    if extension in WORKBOOK_EXTENSIONS:
        sheets = read_workbook(path)
        for sheet, cells in enumerate(sheets.values(), 1):
            yield _convert_cells(cells, text_column, path)._replace(sheet=sheet if len(sheets) > 1 else 0)
    elif extension == ".parquet":
        yield _load_parquet(path)
    elif extension in (".csv", ".tsv"):
        yield _convert_cells(read_delimited(path, encoding, 2), text_column, path)
    else:
        records = read_json_lines(path, encoding)
        names = dict.fromkeys(name for record in records.values() for name in record)
        yield _Table({name: [record.get(name) for record in records.values()] for name in names}, list(records))


def _load_parquet(path: Path) -> _Table:
    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        if sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)) > MAX_PARQUET_BYTES:
            raise InputError(path, f"holds over {MAX_PARQUET_BYTES // 10**9} GB uncompressed. Split it.")
        table = file.read()
        return _Table(table.to_pydict(), range(1, len(table) + 1))
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise InputError(path, f"not a readable Parquet file: {error}") from error


def _convert_cells(cells: Cells, text_column: str | None, path: Path) -> _Table:
    rows: list[list[str]] = [row[:width] for row, width in zip(cells.rows.to_pylist(), cells.widths, strict=True)]
    row_numbers = []
    break_count = 0
    for row, line_number in zip(rows, cells.lines, strict=True):
        row_numbers.append(int(line_number) - break_count)
        if cells.separator:  # A spreadsheet shows a cell with line breaks in one row.
            break_count += sum(cell.count("\n") for cell in row)
    width = max(map(len, rows))
    if cells.separator not in ("", "\t") and len(rows[0]) == 1 and rows[0][0].lower() in TEXT_NAMES:
        # The file has one column, so its separators are punctuation.
        rows = [[re.sub(r"(?<=\d,) (?=\d{3}\b)", "", f"{cells.separator} ".join(row))] for row in rows]
        width = 1
    header_index = 0  # Title rows above the header have one cell.
    if width > 1:
        header_index = next(index for index, row in enumerate(rows) if len(row) > 1)
    header = rows[header_index]
    has_header = text_column in header or not any(_is_prose([cell]) for cell in header)
    start = header_index + 1 if has_header else 0
    for row, line_number in zip(rows, cells.lines, strict=True):
        if cells.separator and len(row) > len(header) and (has_header or cells.separator != "\t"):
            problem = f"found {len(row)} fields where the first row has {len(header)}."
            raise InputError(path, f"{problem} Put quotes around a value that holds a separator.", int(line_number))
    if has_header:
        report_omitted(path, header_index, "row", "above the header")
    columns: dict[str, Sequence[object]] = {}
    for index in range(width):
        name = header[index] if has_header and index < len(header) else ""
        unique_name = name if name and name not in columns else str(index + 1)
        columns[unique_name] = [row[index] if index < len(row) else "" for row in rows[start:]]
    return _Table(columns, row_numbers[start:])
