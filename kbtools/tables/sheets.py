"""Reading the sheets of a workbook."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from functools import partial
from itertools import batched
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import openpyxl
lazy import python_calamine
lazy import xlrd

from kbtools.core.errors import InputError, KBToolsError
from kbtools.core.files import BLOCK_SIZE, MAX_GIGABYTES, get_extension, read_bytes, validate_size
from kbtools.tables.cells import ROW_TYPE, Cells, RowBatch, format_value

WORKBOOK_EXTENSIONS = (".xlsx", ".xlsm", ".xls", ".ods")
XLS_SIGNATURE = b"\xd0\xcf\x11\xe0"
ROWS_PER_BATCH = 20_000
MAX_SHEET_ROW_COUNT = 1_048_576
MIN_SPARSE_AREA = 1_000_000  # In cells.
_ESCAPED_CHARACTER = re.compile(r"_x(00[01][0-9A-F]|005F)_")

type Grid = Iterable[Sequence[object]]


def read_workbook(path: Path) -> dict[str, Cells]:
    """Return the non-empty sheets of `path`, by name."""
    data = read_bytes(path)
    try:
        sheets = _convert_sheets(path, _read_grids(data, path))
        # calamine reads a date before 1900 as a time of day.
        if any(map(_has_midnight, sheets.values())) and b"xl/workbook.xml" in data:
            sheets = _convert_sheets(path, _stream_grids(data))
    except KBToolsError, KeyboardInterrupt, MemoryError, SystemExit:
        raise
    # zipfile and openpyxl have no common base class for their errors, and a Rust panic is not an Exception.
    except BaseException as error:
        # calamine reports its limit on the area of an ODS sheet as an unknown format.
        hint = " If it has a stray cell far from the table, delete that." if get_extension(path) == ".ods" else ""
        raise InputError(path, f"not a readable workbook: {error}.{hint}") from error
    return {name: cells for name, cells in sheets.items() if len(cells)}


def _read_grids(data: bytes, path: Path) -> Iterator[tuple[str, Grid]]:
    """calamine is the fastest, but allocates the rectangle around a sheet's cells, and panics on a damaged xls."""
    if data.startswith(XLS_SIGNATURE):
        return _load_xls_grids(data)
    return _stream_grids(data) if _has_sparse_sheet(data, path) else _load_grids(data)


def _convert_sheets(path: Path, grids: Iterable[tuple[str, Grid]]) -> dict[str, Cells]:
    return {name: Cells.from_batches(path, _convert_grid(grid)) for name, grid in grids}


def _has_midnight(cells: Cells) -> bool:
    return any(pc.equal(rows.values, "00:00:00").true_count for rows in cells.rows.chunks)


def _has_sparse_sheet(data: bytes, path: Path) -> bool:
    """Return whether the bounding rectangle of an xlsx sheet has more cells than its XML has bytes."""
    if not data.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        validate_size(path, MAX_GIGABYTES, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                row_count = 0
                column_count = 0
                with archive.open(member) as stream:
                    overlap = b""
                    for block in iter(partial(stream.read, BLOCK_SIZE), b""):
                        references = re.findall(rb' r="([A-Z]+)(\d+)"', overlap + block)
                        row_count = max([row_count, *(int(digits) for _, digits in references)])
                        column_count = max([column_count, *map(_parse_column_name, {name for name, _ in references})])
                        overlap = block[-32:]
                if row_count > MAX_SHEET_ROW_COUNT:
                    raise InputError(path, f"not a readable workbook: it has a cell in row {row_count:,}.")
                if row_count * column_count > max(MIN_SPARSE_AREA, member.file_size):
                    return True
    return False


def _parse_column_name(letters: bytes) -> int:
    return sum((code - ord("A") + 1) * 26**power for power, code in enumerate(reversed(letters)))


def _load_grids(data: bytes) -> Iterator[tuple[str, Grid]]:
    workbook = python_calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    for name in workbook.sheet_names:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        padding = [""] * (sheet.start or (0, 0))[1]  # The rows start at the first column that has a cell.
        yield name, ([*padding, *row] if row.count("") < len(row) else [] for row in sheet.iter_rows())


def _load_xls_grids(data: bytes) -> Iterator[tuple[str, Grid]]:
    workbook = xlrd.open_workbook(file_contents=data, ragged_rows=True, logfile=io.StringIO())

    def get_value(cell: xlrd.sheet.Cell) -> object:
        match cell.ctype:
            case xlrd.XL_CELL_DATE:
                # xlrd's own conversion is a day late before 1900.
                dates = openpyxl.utils.datetime
                return dates.from_excel(cell.value, dates.MAC_EPOCH if workbook.datemode else dates.WINDOWS_EPOCH)
            case xlrd.XL_CELL_BOOLEAN:
                return bool(cell.value)
        return None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    for sheet in workbook.sheets():
        yield sheet.name, (list(map(get_value, row)) for row in sheet.get_rows())


def _stream_grids(data: bytes) -> Iterator[tuple[str, Grid]]:
    with warnings.catch_warnings(action="ignore"):  # They concern styles and extensions.
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    for sheet in workbook.worksheets:
        sheet.reset_dimensions()  # Otherwise every row is padded to the width of the widest.
        yield sheet.title, (list(map(_get_cell_value, row)) for row in sheet.iter_rows())


def _get_cell_value(cell: openpyxl.cell.ReadOnlyCell) -> object:
    """Return what calamine would: nothing for an error such as #N/A, and text without its escapes."""
    if cell.data_type == "e":
        return None
    if isinstance(cell.value, str):
        return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), cell.value)
    return cell.value


def _convert_grid(grid: Grid) -> Iterator[RowBatch]:
    numbered_rows = ((row_number, row) for row_number, row in enumerate(grid, 1) if row)
    for batch in batched(numbered_rows, ROWS_PER_BATCH, strict=False):
        rows = [list(map(_format_cell, row)) for _, row in batch]
        yield pa.array(rows, ROW_TYPE), np.array([row_number for row_number, _ in batch])


def _format_cell(value: object) -> str:
    if isinstance(value, datetime) and value.time() == time():
        return str(value.date())
    return "" if value is None else format_value(value)
