"""Deciding whether an unnamed column after the triple holds truth labels, weights or neither."""

from collections.abc import Iterable

import pyarrow.compute as pc

from kbtools.core.accounting import report_warning
from kbtools.core.arrow import to_string_array
from kbtools.kb.formats.truth_labels import FALSE_VALUES, TRUE_VALUES, normalize_labels
from kbtools.kb.rows import LABEL_COLUMN, ReadOptions, TripleTable
from kbtools.kb.schema import Schema, get_conceptnet_relations
from kbtools.language.names import ROLES

MIN_CONCEPTNET_SHARE = 0.9  # Of the rows, for a table to follow ConceptNet-100K's conventions.
MAX_FLAG_SPELLINGS = 8
CERTAIN_FALSE_VALUES = {"0", "-1", "false"}


def infer_label_column(rows: TripleTable, names: Iterable[str], options: ReadOptions) -> TripleTable:
    """Turn the boolean column among `names` into `LABEL_COLUMN`. One whose meaning is uncertain is an error."""
    for name in names:
        spellings = rows.table[name].unique()
        if len(spellings) > MAX_FLAG_SPELLINGS:
            continue
        values = set(normalize_labels(spellings).drop_null().to_pylist())
        true_values = values & TRUE_VALUES
        false_values = values & FALSE_VALUES
        if not values or values != true_values | false_values or len(false_values) > 1:
            continue
        is_mixed = bool(true_values and false_values)
        # A constant 0.0 may be a weight, "n" a part of speech, and "negative" a sentiment.
        marks_false_rows = false_values & (CERTAIN_FALSE_VALUES | {"0.0", "-1.0"} if is_mixed else CERTAIN_FALSE_VALUES)
        is_label = options.expects_labels or (marks_false_rows and _has_conceptnet_relations(rows, options.schema))
        if is_label and LABEL_COLUMN not in rows.table.column_names:
            labels = normalize_labels(rows.table[name])
            is_true = pc.if_else(labels.is_valid(), pc.is_in(labels, to_string_array(true_values)), None)
            rows = rows.with_columns(**{name: pc.if_else(is_true, "1", "0")}).rename_columns({LABEL_COLUMN: name})
        elif is_mixed:
            order = _format_order(rows, name, "ROLE")
            remedy = f"Give --columns {order}, where ROLE is label (1 is true), negated (1 is false), weight or -."
            raise rows.make_error(0, f"can't tell what the {' and '.join(sorted(values))} in {name} mean. {remedy}")
    return rows


def infer_weight_column(rows: TripleTable, name: str, options: ReadOptions) -> TripleTable:
    """Rename the numeric column `name` to `weight`, unless it may hold years, timestamps or ids."""
    values = rows.table[name].unique().drop_null()
    has_dates = pc.match_substring_regex(values, r"^\d{4,}(\.0+)?$|^\d+\.\d+\.\d+$").true_count > len(values) / 2
    has_only_integers = not pc.match_substring_regex(values, r"^[-+]?\d+$").false_count
    if has_dates or (has_only_integers and not _has_conceptnet_relations(rows, options.schema)):
        remedy = f"If it is the weight, give --columns {_format_order(rows, name, 'weight')}"
        report_warning(rows.source, f"kept the unnamed {name} as an ordinary column. {remedy}")
        return rows
    return rows.rename_columns({"weight": name})


def _format_order(rows: TripleTable, name: str, role: str) -> str:
    """Return the value of `--columns` that gives the column `name` the `role`."""
    role_by_name = {name: role, LABEL_COLUMN: "label"} | dict(zip(ROLES, ROLES, strict=True))
    return ",".join(role_by_name.get(other, "-") for other in rows.table.column_names).rstrip(",-")


def _has_conceptnet_relations(rows: TripleTable, schema: Schema) -> bool:
    counts = pc.value_counts(rows.table["relation"].drop_null()).to_pylist()
    relations = get_conceptnet_relations()
    known_count = sum(entry["counts"] for entry in counts if schema.canonical(entry["values"]) in relations)
    return known_count >= MIN_CONCEPTNET_SHARE * len(rows.table)
