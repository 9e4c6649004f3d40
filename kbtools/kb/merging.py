"""Merging the rows that state the same triple, with no loss of their other values."""

import json
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import IntArray, dictionary_encode, replace_dictionary, to_mask, to_string_array
from kbtools.tables.text import format_column

VALUE_SEPARATOR = "; "
# These columns come from the representative row alone.
REPRESENTATIVE_COLUMNS = ("weight", "origin_run", "origin_id", "origin_score")
ORIGIN_COLUMNS = ("origin_source", "origin_model", "origin_sentence")  # An original triple does not acquire them.


def merge_duplicates(
    triple_codes: IntArray, extras: Mapping[str, pa.Array]
) -> tuple[IntArray, dict[str, pa.Array]] | None:
    """Return one row index for each distinct code, in order of appearance, and the merged `extras`.

    An original row represents its triple rather than a generated one, and then the row of highest weight does.
    Returns None if no code repeats.
    """
    sorted_codes = np.sort(triple_codes)
    repeated_codes = sorted_codes[1:][sorted_codes[1:] == sorted_codes[:-1]]
    if not len(repeated_codes):
        return None
    rows = np.flatnonzero(to_mask(pc.is_in(triple_codes, pa.array(repeated_codes))))
    _, first_indices, group_ids = np.unique(triple_codes[rows], return_index=True, return_inverse=True)
    is_generated = np.zeros(len(rows), bool)
    if "origin_run" in extras:
        is_generated = to_mask(pc.is_valid(extras["origin_run"].take(rows)))
    weights = extras["weight"].take(rows).fill_null(1.0).to_numpy() if "weight" in extras else np.ones(len(rows))
    order = np.lexsort((-weights, is_generated, group_ids))
    best_indices = order[np.unique(group_ids[order], return_index=True)[1]]  # [group]

    kept_rows = np.arange(len(triple_codes))
    kept_rows[rows] = -1
    kept_rows[rows[first_indices]] = rows[best_indices]
    output_indices = (np.cumsum(kept_rows >= 0) - 1)[rows[first_indices]]  # [group]
    kept_rows = kept_rows[kept_rows >= 0]

    merged = {}
    for name, column in extras.items():
        merged[name] = column.take(kept_rows)
        if name not in REPRESENTATIVE_COLUMNS:
            contributes = to_mask(pc.is_valid(column.take(rows)))
            if name in ORIGIN_COLUMNS:
                contributes = contributes & (is_generated == is_generated[best_indices][group_ids])
            values = column.take(rows[contributes])
            merged[name] = _merge_values(merged[name], values, output_indices[group_ids[contributes]])
    return kept_rows, merged


def _merge_values(column: pa.Array, values: pa.Array, target_indices: IntArray) -> pa.Array:
    """Return `column` with all the distinct `values` of each target index. A conflict makes it a text column."""
    if not len(values):
        return column
    texts = dictionary_encode(values if pa.types.is_dictionary(values.type) else format_column(values))
    texts = replace_dictionary(texts, format_column(texts.dictionary))
    codes = texts.indices.to_numpy()
    distinct_indices = np.unique(target_indices * len(texts.dictionary) + codes, return_index=True)[1]
    order = distinct_indices[np.lexsort((distinct_indices, target_indices[distinct_indices]))]
    unique_targets, offsets, value_counts = np.unique(target_indices[order], return_index=True, return_counts=True)
    has_conflict = value_counts > 1
    replacements = values.take(order[offsets])
    if has_conflict.any():
        if not pa.types.is_dictionary(column.type):
            column = format_column(column)
        ordered_texts = texts.dictionary.take(codes[order])
        lists = pa.ListArray.from_arrays(np.append(offsets, len(order)).astype(np.int32), ordered_texts)
        joined = to_string_array(map(_join_values, lists.filter(has_conflict).to_pylist()))
        replacements = pc.replace_with_mask(ordered_texts.take(offsets), pa.array(has_conflict), joined)
    return _scatter(column, unique_targets, replacements)


def _scatter(column: pa.Array, indices: IntArray, replacements: pa.Array) -> pa.Array:
    """Return `column` with `replacements` at `indices`."""
    sources = np.arange(len(column))
    sources[indices] = len(column) + np.arange(len(indices))
    if pa.types.is_dictionary(column.type) and not pa.types.is_dictionary(replacements.type):
        column = dictionary_encode(format_column(column.dictionary)).take(column.indices)
        replacements = dictionary_encode(replacements)
    return pa.concat_arrays([column, replacements]).take(sources)


def _join_values(values: list[str]) -> str:
    """Join the distinct items of `values`. JSON arrays, such as ConceptNet's sources, give one JSON array."""
    if all(value.startswith("[") and value.endswith("]") for value in values):
        with suppress(ValueError, RecursionError):
            items = (json.dumps(item, ensure_ascii=False) for value in values for item in json.loads(value))
            # A lone surrogate has no UTF-8 form, so it stays an escape.
            return f"[{', '.join(dict.fromkeys(items))}]".encode(errors="backslashreplace").decode()
    # A value may be the result of an earlier merge, whose items must not be repeated.
    parts = (part for value in values for part in value.split(VALUE_SEPARATOR) if part)
    return VALUE_SEPARATOR.join(dict.fromkeys(parts))
