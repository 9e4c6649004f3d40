"""Writing xlsx."""

import io
import traceback
from collections.abc import Iterable, Mapping
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import xlsxwriter

from kbtools.core.accounting import format_count, report_warning
from kbtools.core.arrow import decode_dictionaries
from kbtools.core.errors import require
from kbtools.tables.sheets import MAX_SHEET_ROW_COUNT
from kbtools.tables.text import format_column

CELL_CHARACTERS = 32_767  # The capacity of a cell.
DEFAULT_COLUMN_WIDTH = 24


def write_workbook(
    tables: Iterable[pa.Table],
    output: IO[bytes],
    widths: Mapping[str, int] = {},
    choices: Mapping[str, list[str]] = {},
    *,
    truncate: bool = True,
) -> None:
    """Write text as text, never as a formula or a link. A column in `choices` gets a drop-down list.

    A value that exceeds `CELL_CHARACTERS` is truncated and reported; with `truncate=False` it is an error.
    """
    table = decode_dictionaries(pa.concat_tables(tables))
    require(len(table) < MAX_SHEET_ROW_COUNT, f"{len(table):,} rows don't fit in a sheet. Write .csv or .tsv.")
    columns = {name: _prepare_column(name, table[name], truncate) for name in table.column_names}
    # The buffer is in memory, because a zip file that fails part-way prints a traceback when it is collected.
    buffer = io.BytesIO()
    try:
        _write_sheet(pa.table(columns), buffer, widths, choices)
    except xlsxwriter.exceptions.FileCreateError as error:
        (cause,) = error.args
        traceback.clear_frames(cause.__traceback__)  # Closes the zip file while its buffer is still open.
        raise cause from None
    output.write(buffer.getbuffer())


def _prepare_column(name: str, column: pa.ChunkedArray, truncate: bool) -> pa.Array | pa.ChunkedArray:
    """Return `column` as numbers, or as text that fits in cells."""
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        return column
    texts = format_column(column)
    if overlong_count := pc.greater(pc.utf8_length(texts), CELL_CHARACTERS).true_count:
        require(truncate, f"A value of {name} is too long for a cell. Write .csv or .tsv.")
        values = format_count(overlong_count, "value")
        report_warning("", f"Truncated {values} of {name} to the {CELL_CHARACTERS:,} characters of a workbook's cell")
        return pc.utf8_slice_codeunits(texts, 0, CELL_CHARACTERS)
    return texts


def _write_sheet(
    table: pa.Table, output: IO[bytes], widths: Mapping[str, int], choices: Mapping[str, list[str]]
) -> None:
    with xlsxwriter.Workbook(output, {"constant_memory": True, "nan_inf_to_errors": True}) as workbook:
        sheet = workbook.add_worksheet("facts")
        bold = workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(table), table.num_columns - 1)
        for index, name in enumerate(table.column_names):
            sheet.set_column(index, index, widths.get(name, DEFAULT_COLUMN_WIDTH))
            sheet.write_string(0, index, name, bold)
            if name in choices:
                validation = {"validate": "list", "source": choices[name]}
                sheet.data_validation(1, index, MAX_SHEET_ROW_COUNT - 1, index, validation)
        writers = [sheet.write_string if dtype == pa.string() else sheet.write_number for dtype in table.schema.types]
        for row_index, values in enumerate(zip(*(column.to_pylist() for column in table.columns), strict=True), 1):
            for index, value in enumerate(values):
                if value not in (None, ""):
                    writers[index](row_index, index, value)
