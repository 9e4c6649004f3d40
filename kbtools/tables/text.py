"""Formatting a column of any type as text or as JSON."""

import json

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import combine_chunks, join, map_matching, map_unique, to_string_array

# JSON allows the last three unescaped, but Python's `splitlines` breaks at them.
_NEEDS_JSON_ESCAPE = r'["\\\x00-\x1f\x{85}\x{2028}\x{2029}]'


def format_column(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return each value as text: a list or a record as JSON, and bytes in hexadecimal."""
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return to_string_array(None if value is None else value.hex() for value in column.to_pylist())
    return format_json(column) if pa.types.is_nested(column.type) else combine_chunks(column).cast(pa.string())


def format_json(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return each value as JSON. A null, a NaN and an infinity give null."""
    column = combine_chunks(column)
    dtype = column.type
    if pa.types.is_dictionary(dtype):
        has_repeats = len(column.dictionary) < len(column)
        return map_unique(column, format_json) if has_repeats else format_json(column.dictionary_decode())
    if pa.types.is_list(dtype):
        items = pa.ListArray.from_arrays(column.offsets, format_json(column.values).fill_null("null"))
        return pc.if_else(column.is_valid(), join("[", pc.binary_join(items, ", "), "]"), None)
    if pa.types.is_nested(dtype):
        values = column.to_pylist()
        return to_string_array(None if v is None else json.dumps(v, ensure_ascii=False, default=str) for v in values)
    if pa.types.is_floating(dtype):
        column = pc.if_else(pc.is_finite(column), column, None)
    texts = format_column(column)
    if pa.types.is_floating(dtype) or pa.types.is_integer(dtype) or pa.types.is_boolean(dtype):
        return texts
    return join('"', map_matching(texts, _NEEDS_JSON_ESCAPE, lambda text: json.dumps(text)[1:-1]), '"')
