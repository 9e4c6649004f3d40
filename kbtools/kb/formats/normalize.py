"""From rows as they were read to rows that state facts."""

import re
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import (
    combine_chunks,
    dictionary_encode,
    replace_dictionary,
    to_mask,
    to_string_array,
)
from kbtools.kb.formats import atomic, conceptnet
from kbtools.kb.formats.headers import get_column_names, get_column_order
from kbtools.kb.formats.truth_labels import MISSING_VALUES, detect_label_column
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.kb.schema import Schema
from kbtools.language.names import ROLES
from kbtools.tables.cells import format_value
from kbtools.tables.text import format_column


def extract_facts(rows: TripleTable, options: ReadOptions) -> TripleTable:
    """Normalize `rows`, and remove those that state no fact: placeholders, and rows marked as false.

    With `options.expects_labels`, the false rows stay, beside their `LABEL_COLUMN`.
    """
    requested_names = get_column_order(options) or get_column_names(options)
    if options.expects_labels:
        return normalize_rows(detect_label_column(rows, requested_names), options)
    if not rows.is_native and TERM_COLUMNS[0] not in rows.table.column_names:
        rows = atomic.drop_placeholders(detect_label_column(rows, requested_names).drop_negatives())
    return normalize_rows(rows, options)


def normalize_rows(rows: TripleTable, options: ReadOptions) -> TripleTable:
    """Validate that every row is complete, and turn URIs into names, relations canonical and weights into numbers."""
    schema = Schema(rows.schema.own | options.schema.own)
    rows = replace(rows, schema=schema).with_columns(**{role: get_required_column(rows, role) for role in ROLES})
    if not rows.is_native and TERM_COLUMNS[0] not in rows.table.column_names:
        rows = conceptnet.resolve_uris(rows, options.language)
    spellings = dictionary_encode(rows.table["relation"])
    canonical_names = to_string_array(schema.canonical(name) or name for name in spellings.dictionary.to_pylist())
    rows = rows.with_columns(relation=replace_dictionary(spellings, canonical_names))
    return rows.with_columns(weight=_parse_weights(rows)) if "weight" in rows.table.column_names else rows


def get_required_column(rows: TripleTable, name: str) -> pa.Array:
    """Return a column that must be filled in every row, as trimmed text."""
    column = rows.table[name]
    if pa.types.is_nested(column.type):
        raise rows.make_error(0, f"the {name} is a list or a record, not text.")
    if pa.types.is_floating(column.type):
        column = to_string_array(None if value is None else format_value(value) for value in column.to_pylist())
    try:
        codes = dictionary_encode(column if pa.types.is_dictionary(column.type) else column.cast(pa.string()))
        values = pc.utf8_trim_whitespace(codes.dictionary.cast(pa.string()))
    except pa.ArrowException as error:
        raise rows.make_error(0, f"the {name} has the type {column.type}, and is not text.") from error
    if codes.null_count or values.null_count or pc.equal(values, "").true_count:
        is_missing = ~to_mask(pc.not_equal(values, "").take(codes.indices))
        if is_missing.any():
            raise rows.make_error(is_missing.argmax(), f"the {name} is missing. Fill it in, or remove the row.")
    return replace_dictionary(codes, values)


def _parse_weights(rows: TripleTable) -> pa.Array:
    column = combine_chunks(rows.table["weight"])
    if not (pa.types.is_floating(column.type) or pa.types.is_integer(column.type)):
        column = _parse_weight_texts(rows, dictionary_encode(format_column(column)))
    column = column.cast(pa.float64(), safe=False)
    if (is_infinite := to_mask(pc.is_inf(column))).any():
        raise rows.make_error(is_infinite.argmax(), "the weight is infinite.")
    return pc.if_else(pc.is_nan(column), None, column)


def _parse_weight_texts(rows: TripleTable, codes: pa.DictionaryArray) -> pa.Array:
    """Parse decimal points and commas, and thousands separators. A value that could have either is an error."""
    texts = pc.replace_substring_regex(codes.dictionary, r"(\d)[\pZ'’](\d{3})", r"\1\2").to_pylist()  # As in 1 200.
    has_decimal_comma = any(re.fullmatch(r"[-+]?(0,\d+|[\d.]+,(\d\d?|\d{4,}))", text) for text in texts)

    def parse_weight(code: int, text: str) -> float | None:
        if text.strip().lower() in MISSING_VALUES:
            return None
        problem = f'the weight "{text[:60]}" is not a number.'
        if not has_decimal_comma and re.fullmatch(r"[-+]?\d+,\d{3}", text):
            problem = f'the comma in the weight "{text}" may mark decimals or thousands. Use a point, or none.'
        elif has_decimal_comma and re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", text):
            problem = f'the point in the weight "{text}" may mark decimals or thousands, as other weights have commas.'
        elif re.fullmatch(r"[-+]?(\d+|\d{1,3}(\.\d{3})+),\d+([eE][-+]?\d+)?", text):
            return float(text.replace(".", "").replace(",", "."))
        elif re.fullmatch(r"[-+]?((\d{1,3}(,\d{3})+|\d+)(\.\d*)?|\.\d+)([eE][-+]?\d+)?", text):
            return float(text.replace(",", ""))
        raise rows.make_error(pc.index(codes.indices, code).as_py(), problem)

    return pa.array([parse_weight(code, text) for code, text in enumerate(texts)], pa.float64()).take(codes.indices)
