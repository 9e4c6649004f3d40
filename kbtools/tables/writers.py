"""Writing any table as TSV, CSV, JSON Lines, a workbook or Parquet."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.parquet as pq

from kbtools.core.accounting import format_count, report_warning
from kbtools.core.arrow import concatenate_strings, decode_dictionaries, join, map_matching, to_string_array
from kbtools.core.errors import InputError
from kbtools.core.files import get_extension
from kbtools.core.output import open_atomic_file
from kbtools.tables.delimited import FORMULA_PATTERN, QUOTED_TSV_CELL_PATTERN
from kbtools.tables.text import format_column, format_json
lazy from kbtools.tables import workbook

ROWS_PER_BATCH = 100_000  # Bounds memory.
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?")

type Tables = Iterable[pa.Table]


def _iter_batches(tables: Tables) -> Iterator[pa.Table]:
    for table in tables:
        for start in range(0, len(table) or 1, ROWS_PER_BATCH):
            yield table.take(pa.arange(start, min(start + ROWS_PER_BATCH, len(table))))


def _write_delimited(
    tables: Tables, output: IO[bytes], separator: str, escape: Callable[[pa.Array], pa.Array], *, header: bool = True
) -> None:
    for table in _iter_batches(tables):
        if header:
            output.write((separator.join(escape(to_string_array(table.column_names)).to_pylist()) + "\n").encode())
            header = False
        columns = (escape(format_column(column).fill_null("")) for column in table.columns)
        output.write(concatenate_strings(join(pc.binary_join_element_wise(*columns, separator), "\n")))


def _quote_cell(cell: str) -> str:
    return '"' + cell.replace('"', '""') + '"'


def _escape_formula(cell: str) -> str:
    return cell if _NEGATIVE_NUMBER.fullmatch(cell) else f"'{cell}"


def write_tsv(
    tables: Tables, output: IO[bytes], *, header: bool = True, quote_pattern: str | None = QUOTED_TSV_CELL_PATTERN
) -> None:
    """Write each row on one line. A cell is quoted only if it matches `quote_pattern`, as a reader would unquote it."""
    flattened_count = 0

    def flatten(cell: str) -> str:
        nonlocal flattened_count
        flattened_count += 1
        return " ".join(cell.replace("\t", " ").splitlines())

    def escape(cells: pa.Array) -> pa.Array:
        cells = map_matching(cells, r"[\t\n\r]", flatten)
        return map_matching(cells, quote_pattern, _quote_cell) if quote_pattern else cells

    _write_delimited(tables, output, "\t", escape, header=header)
    if flattened_count:
        values = format_count(flattened_count, "value")
        report_warning("", f"TSV can't hold tabs and line breaks, so in {values} they became spaces. CSV keeps them")


def write_csv(tables: Tables, output: IO[bytes]) -> None:
    """Text that a spreadsheet would evaluate as a formula gets a leading apostrophe, which the reader removes."""

    def escape(cells: pa.Array) -> pa.Array:
        return map_matching(map_matching(cells, f"^{FORMULA_PATTERN}", _escape_formula), r'[",;|\t\n\r]', _quote_cell)

    _write_delimited(tables, output, ",", escape)


def write_jsonl(tables: Tables, output: IO[bytes]) -> None:
    for table in _iter_batches(tables):
        parts: list[pa.Array | str] = []
        for name, column in zip(table.column_names, table.columns, strict=True):
            parts += [f"{', ' if parts else '{'}{json.dumps(name)}: ", format_json(column).fill_null("null")]
        output.write(concatenate_strings(join(*parts, "}\n")))


def write_parquet(tables: Tables, output: IO[bytes]) -> None:
    remaining_tables = map(decode_dictionaries, tables)
    first_table = next(remaining_tables)
    with pq.ParquetWriter(output, first_table.schema) as writer:
        for table in chain([first_table], remaining_tables):
            writer.write_table(table)


WRITERS: dict[str, Callable[[Tables, IO[bytes]], None]] = {
    ".tsv": write_tsv,
    ".txt": write_tsv,
    ".csv": write_csv,
    ".jsonl": write_jsonl,
    ".parquet": write_parquet,
    ".xlsx": lambda tables, output: workbook.write_workbook(tables, output),
}


def validate_extension(path: Path, extensions: Iterable[str] = WRITERS) -> str:
    """Return the extension of `path`, which must be one of `extensions`."""
    if get_extension(path) not in extensions:
        raise InputError(path, f"the extension names no format. Use one of {', '.join(extensions)}.")
    return get_extension(path)


def save_tables(tables: Tables, path: Path) -> None:
    """Write one or more tables with the same columns, in the format that the extension of `path` names."""
    write = WRITERS[validate_extension(path)]
    with open_atomic_file(path) as output:
        write(tables, output)
