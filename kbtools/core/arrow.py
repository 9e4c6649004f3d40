"""Vectorized operations on Arrow arrays."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

type IntArray = NDArray[np.integer[Any]]
type FloatArray = NDArray[np.floating[Any]]
type BoolArray = NDArray[np.bool_]


def to_string_array(values: Iterable[str | None]) -> pa.Array:
    return pa.array(list(values), pa.string())


def combine_chunks(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(column, pa.ChunkedArray):
        return column
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_mask(condition: pa.Array | pa.ChunkedArray) -> BoolArray:
    return combine_chunks(condition).fill_null(False).to_numpy(zero_copy_only=False)


def join(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


def map_matching(column: pa.Array | pa.ChunkedArray, pattern: str, function: Callable[[str], str]) -> pa.Array:
    """Apply `function` to the values that match the regular expression `pattern`, and keep the others."""
    column = combine_chunks(column)
    matches = pc.match_substring_regex(column, pattern)
    if not matches.true_count:
        return column
    return pc.replace_with_mask(column, matches, to_string_array(map(function, column.filter(matches).to_pylist())))


def dictionary_encode(column: pa.Array | pa.ChunkedArray) -> pa.DictionaryArray:
    """Return `column` as indices into its distinct values."""
    return combine_chunks(pc.dictionary_encode(column))


def replace_dictionary(codes: pa.DictionaryArray, values: pa.Array) -> pa.DictionaryArray:
    """Return `codes` with `values` as its dictionary. Entries that become equal are merged."""
    return codes if values.equals(codes.dictionary) else dictionary_encode(values).take(codes.indices)


def map_unique(column: pa.Array | pa.ChunkedArray, function: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return `function(column)`, computed once for each distinct value."""
    codes = dictionary_encode(column)
    return function(codes.dictionary).take(codes.indices)


def number_by_appearance(codes: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """Renumber `codes`, all below `size`, in order of appearance. Also return the first index of each."""
    # A native file is already in that order, and checking is much faster than renumbering.
    running_max = np.maximum.accumulate(codes)
    first_indices = np.flatnonzero(np.concatenate([running_max[:1] == 0, running_max[1:] != running_max[:-1]]))
    if len(first_indices) == codes.max(initial=-1) + 1:
        return codes, first_indices
    first_indices = np.full(size, len(codes), np.int32)
    np.minimum.at(first_indices, codes, np.arange(len(codes), dtype=np.int32))
    first_indices = np.sort(first_indices[first_indices < len(codes)])
    new_codes = np.empty(size, np.int32)
    new_codes[codes[first_indices]] = np.arange(len(first_indices), dtype=np.int32)
    return new_codes[codes], first_indices


def to_list_array(values: pa.Array | IntArray | BoolArray, lengths: IntArray) -> pa.ListArray:
    """Split `values` into consecutive lists of the given lengths."""
    return pa.ListArray.from_arrays(np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32), values)


def concatenate_strings(lines: pa.Array) -> pa.Buffer:
    """Return the concatenated bytes of `lines`."""
    return pc.binary_join(to_list_array(lines, np.array([len(lines)])), "")[0].as_buffer()


def build_table(rows: Sequence[Sequence[object]], names: str) -> pa.Table:
    """Build a table from `rows`. `names` holds the column names, separated by spaces."""
    columns = [pa.array([row[index] for row in rows]) for index in range(len(names.split()))]
    return pa.table([c.cast(pa.string()) if pa.types.is_null(c.type) else c for c in columns], names.split())


def decode_dictionaries(table: pa.Table) -> pa.Table:
    """Return `table` with no dictionary-encoded columns."""
    for column in table.schema:
        if pa.types.is_dictionary(column.type):
            table = replace_column(table, column.name, table[column.name].cast(column.type.value_type))
    return table


def replace_column(table: pa.Table, name: str, column: pa.Array) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, column)
