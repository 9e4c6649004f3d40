"""Building tables from Python records, and concatenating tables whose column types differ."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import to_string_array
from kbtools.tables.cells import format_value
from kbtools.tables.text import format_column

MAX_EXACT_INTEGER = 2**53  # In a float64.


def records_to_table(records: Sequence[Mapping[Any, Any]]) -> pa.Table:
    names = dict.fromkeys(name for record in records for name in record)
    return pa.table({str(name): build_column([record.get(name) for record in records]) for name in names})


def build_column(values: list[Any]) -> pa.Array:
    """Return numbers, strings or booleans as an array of their type, and anything else as text."""
    types = set(map(type, values)) - {type(None)}
    is_numeric = types <= {int, float} and all(
        isinstance(value, float) or abs(value or 0) < MAX_EXACT_INTEGER for value in values
    )
    if types and (is_numeric or types in ({str}, {bool})):
        return pa.array(values, from_pandas=True)
    return to_string_array(map(_format_cell, values))


def _format_cell(value: object) -> str | None:
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False, default=str)
    return None if value is None or (isinstance(value, float) and value != value) else format_value(value)


def concatenate_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Concatenate the union of the columns. Integers beside floats become floats; other mixed types become text."""
    columns = {}
    for name in dict.fromkeys(name for table in tables for name in table.column_names):
        parts = [table[name] if name in table.column_names else pa.nulls(len(table)) for table in tables]
        types = {part.type for part in parts if part.null_count < len(part)}
        if types == {pa.int64(), pa.float64()} and all(map(_fits_float, parts)):
            common_type = pa.float64()
        elif len(types) > 1:
            common_type = pa.string()
            parts = list(map(format_column, parts))
        else:
            common_type = (
                types.pop() if types else next(part.type for part in parts if isinstance(part, pa.ChunkedArray))
            )
        parts = [
            part.cast(common_type) if part.null_count < len(part) else pa.nulls(len(part), common_type)
            for part in parts
        ]
        columns[name] = pa.chunked_array(
            [chunk for part in parts for chunk in getattr(part, "chunks", [part])], common_type
        )
    return pa.table(columns)


def _fits_float(column: pa.Array | pa.ChunkedArray) -> bool:
    return column.type != pa.int64() or (pc.max(pc.abs(column)).as_py() or 0) < MAX_EXACT_INTEGER
