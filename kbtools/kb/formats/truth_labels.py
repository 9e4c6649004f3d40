"""Columns that say whether a row is true."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import report_warning
from kbtools.core.arrow import BoolArray, map_unique, to_mask, to_string_array
from kbtools.kb.rows import LABEL_COLUMN, TripleTable
from kbtools.tables.headers import normalize_column_name
from kbtools.tables.text import format_column

TRUTH_COLUMN_NAMES = {
    *"label goldlabel truth truthvalue truthlabel groundtruth".split(),
    *"istrue true iscorrect correct isvalid valid ispositive".split(),
}
NEGATION_COLUMN_NAMES = set("negated isnegated negative isnegative negation isfalse".split())
# Spreadsheets save booleans in the language of their locale.
TRUE_VALUES = set("1 +1 1.0 true t yes y positive pos correct valid wahr vrai verdadero verdadeiro vero waar".split())
FALSE_VALUES = set("0 -1 0.0 -1.0 false f no n negative neg incorrect invalid falsch faux falso onwaar".split())
BOOLEAN_VALUES = TRUE_VALUES | FALSE_VALUES
NEGATION_MARKERS = {"not", "negated"}  # In a column such as `negated`, these mean true.
MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "unknown"}


def normalize_labels(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return `column` as trimmed, lower-case text, with null for `MISSING_VALUES`."""
    return map_unique(format_column(column), _normalize_spellings)


def _normalize_spellings(spellings: pa.Array) -> pa.Array:
    values = pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(spellings, "NFKC")))
    values = pc.replace_substring_regex(values, r"^\+?(-?[01])(?:[.,]0+|(?:[.,]0+)?e[-+]?0+)$", r"\1.0")
    return pc.if_else(_match_values(values, MISSING_VALUES), None, values)


def _match_values(values: pa.Array, expected_values: Collection[str]) -> BoolArray:
    return to_mask(pc.is_in(values, to_string_array(expected_values)))


def is_boolean_column(column: pa.ChunkedArray) -> bool:
    """Return whether `column` has a value, and each of its values is a spelling of true or false."""
    values = normalize_labels(column).drop_null()
    return bool(len(values) and _match_values(values, BOOLEAN_VALUES).all())


def detect_label_column(rows: TripleTable, required_names: Collection[str] = ()) -> TripleTable:
    """Derive `LABEL_COLUMN` from the boolean columns that are named like `label` or like `negated`.

    It holds "1" or "0", and null where no such column has a value. In the columns `required_names`, a value that is
    not boolean is an error.
    """
    is_false = np.zeros(len(rows.table), bool)
    is_labelled = np.zeros(len(rows.table), bool)
    for name, column in zip(rows.table.column_names, rows.table.columns, strict=True):
        is_negation = normalize_column_name(name) in NEGATION_COLUMN_NAMES
        if name == LABEL_COLUMN or not (is_negation or normalize_column_name(name) in TRUTH_COLUMN_NAMES):
            continue
        values = normalize_labels(column)
        marks_false = _match_values(values, TRUE_VALUES | NEGATION_MARKERS if is_negation else FALSE_VALUES)
        is_boolean = marks_false | _match_values(values, BOOLEAN_VALUES)
        is_other = to_mask(pc.is_valid(values)) & ~is_boolean
        if name in required_names and is_other.any():
            value = values[is_other.argmax()].as_py()[:60]
            raise rows.make_error(is_other.argmax(), f'the {name} "{value}" is neither true nor false. Use 1 and 0.')
        # Beside other numbers, 0 and 1 are classes or scores.
        has_other_numbers = to_mask(pc.match_substring_regex(values.filter(is_other), r"^[-+.]*\d")).any()
        if is_boolean.sum() > is_other.sum() and not has_other_numbers:
            is_false |= marks_false
            is_labelled |= is_boolean
        elif marks_false.any():
            report_warning(rows.source, f"the column {name} holds more than true and false, so it excludes no row")
    if not is_labelled.any():
        return rows
    labels = pc.if_else(pa.array(is_false, mask=~is_labelled), "0", "1")
    return rows.with_columns(**{LABEL_COLUMN: labels})
