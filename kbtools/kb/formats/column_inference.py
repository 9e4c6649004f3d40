"""Inferring the roles of columns from their values, in a table that has no known header."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import report_warning
from kbtools.core.errors import InputError
from kbtools.kb.formats.headers import (
    CERTAIN_RELATION_ALIASES,
    HEAD_ALIASES,
    NUMBER_PATTERN,
    RELATION_ALIASES,
    TAIL_ALIASES,
)
from kbtools.kb.formats.truth_labels import MISSING_VALUES
from kbtools.kb.formats.unnamed_columns import infer_label_column, infer_weight_column
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.kb.schema import Schema
from kbtools.language.names import ROLES, split_relation_name
from kbtools.tables.headers import match_columns, normalize_column_name, rename_columns
lazy from kbtools.language.inflection import lemmatize_verb

SAMPLE_ROW_COUNT = 2000
MIN_KNOWN_RELATION_SHARE = 0.25  # Of a column's values, for it to be the relation column.
MIN_NUMERIC_SHARE = 0.9
COLUMN_HINT = "Add the header head, relation, tail, or give their order with --columns."

METADATA_COLUMN_NAMES = set(
    "weight score confidence probability count id label sentence note notes comment date year".split()
)
COMMON_COLUMN_NAMES = {
    *"name title category description definition word term entity event item value concept".split(),
    *(name for name in HEAD_ALIASES + TAIL_ALIASES + RELATION_ALIASES if len(name) > 2),
    *METADATA_COLUMN_NAMES,
}
MODALS_AND_PREPOSITIONS = set("can cannot may must should will of in at to for by with on from as than into".split())

type Sample = dict[str, list[str]]  # By column, the values of rows from all over the table, the first row included.


def infer_columns(rows: TripleTable, options: ReadOptions, *, may_have_header: bool = True) -> TripleTable:
    """Name the head, relation and tail columns of `rows`, whose columns hold text. An ambiguous table is an error."""
    table = rows.table
    if table.num_columns < len(ROLES):
        problem = f"found {table.num_columns} fields where a fact needs a head, relation and tail."
        raise rows.make_error(0, f"{problem} For edges with no relation, give --columns head,tail.")
    sampled = table.take(np.linspace(0, len(table) - 1, min(len(table), SAMPLE_ROW_COUNT)).astype(int))
    sample = {name: [value or "" for value in values] for name, values in sampled.to_pydict().items()}
    # The first row may be a header, so it does not count in deciding which columns are numeric.
    numeric_names = [name for name, values in sample.items() if _is_numeric(values[1:] or values)]
    columns = _infer_roles(rows, sample, numeric_names, options.schema)

    relations = sample[columns["relation"]]
    if may_have_header and not _recurs(relations[0], table[columns["relation"]]):
        is_named = normalize_column_name(relations[0]) in CERTAIN_RELATION_ALIASES
        has_text_above_numbers = any(
            sample[name][0].lower() not in MISSING_VALUES and not _is_numeric(sample[name][:1])
            for name in numeric_names
        )
        has_known_relations = _compute_known_share(relations[1:], options.schema) >= MIN_KNOWN_RELATION_SHARE
        if relations[0] not in options.schema and (is_named or (has_text_above_numbers and has_known_relations)):
            return _apply_header(rows, columns)
        if not (has_known_relations and relations[0] in options.schema) and (
            has_text_above_numbers or not _is_first_row_a_fact(table, sample, columns, options.schema)
        ):
            raise _make_header_error(rows, sample, columns)
    rows = rows.rename_columns(columns)
    extra_names = table.column_names[max(map(table.column_names.index, columns.values())) + 1 :]
    rows = infer_label_column(rows, extra_names, options)
    weight_name = next((name for name in extra_names if name in numeric_names), None)
    if weight_name and weight_name in rows.table.column_names:
        return infer_weight_column(rows, weight_name, options)
    return rows


def _is_numeric(values: list[str]) -> bool:
    filled_values = [value for value in values if value.lower() not in MISSING_VALUES]
    number_count = sum(bool(re.match(NUMBER_PATTERN, value)) for value in filled_values)
    return number_count > MIN_NUMERIC_SHARE * len(filled_values)


def _recurs(value: str, *columns: pa.ChunkedArray) -> bool:
    """Return whether `value` occurs in `columns` below the first row."""
    return any(pc.index(column[1:], value).as_py() >= 0 for column in columns)


def _compute_known_share(values: list[str], schema: Schema) -> float:
    return sum(count for value, count in Counter(values).items() if value in schema) / max(len(values), 1)


def _infer_roles(rows: TripleTable, sample: Sample, numeric_names: list[str], schema: Schema) -> dict[str, str]:
    """Return the column of each role."""
    known_shares = {name: _compute_known_share(values, schema) for name, values in sample.items()}
    names = list(sample)
    if len(names) > 3 and _holds_ids(sample[names[0]][1:] or sample[names[0]]) and not known_shares[names[1]]:
        # Numbered heads look like row ids too, but then the fourth column is a weight.
        has_weight = names[3] in numeric_names and (names[0] not in numeric_names or names[1] in numeric_names)
        names = names if has_weight else names[1:]
    triple_names = names[:3]
    other_names = names[3:]

    relation = max(names, key=lambda name: (known_shares[name], name == triple_names[1]))
    is_followed_by_text = bool(other_names) and other_names[0] not in numeric_names
    if known_shares[relation] < MIN_KNOWN_RELATION_SHARE:
        relation = _infer_relation_column(rows, {name: sample[name] for name in triple_names}, schema)
        # Integers are relation ids only in a table of ids.
        if relation in numeric_names and not all(sample[name][-1].isdecimal() for name in triple_names):
            hint = "For weighted edges with no relation, give --columns head,tail,weight."
            raise rows.make_error(0, f"can't tell which column holds the relation. {COLUMN_HINT} {hint}")
    elif relation in other_names or (relation == triple_names[2] and is_followed_by_text):
        raise rows.make_error(0, f"can't tell which columns hold the head and the tail. {COLUMN_HINT}")
    head, tail = (name for name in triple_names if name != relation)
    return dict(zip(ROLES, (head, relation, tail), strict=True))


def _holds_ids(values: list[str]) -> bool:
    """Return whether `values` are numbered, as `7` or `e7` are, and either all distinct or all equal."""
    filled_values = list(filter(None, values))
    templates = {re.sub(r"\d+$", "#", value) for value in filled_values}
    return len(templates) == 1 and templates.pop().endswith("#") and len(set(filled_values)) in (1, len(filled_values))


def _infer_relation_column(rows: TripleTable, sample: Sample, schema: Schema) -> str:
    """Return the middle column, unless it shares values with another, as heads and tails do."""
    first, middle, last = sample
    distinct = {name: set(values) for name, values in sample.items()}
    for outer, other in ((first, last), (last, first)):
        shared_count = len(distinct[middle] & distinct[other])
        if shared_count > max(1, len(distinct[middle]) / 10) and not distinct[outer] & distinct[middle]:
            return outer
    # Relations repeat. So do the heads of a short file, which is no evidence against the middle column.
    max_relation_count = min(max(10, 3 * len(distinct[first])), 2 * len(distinct[last]) + 1)
    has_too_many_relations = len(distinct[middle]) > max(len(sample[middle]) / 2, max_relation_count)
    if has_too_many_relations or _has_outer_predicates(distinct, schema):
        raise rows.make_error(0, f"can't tell which column holds the relation. {COLUMN_HINT}")
    return middle


def _has_outer_predicates(distinct: dict[str, set[str]], schema: Schema) -> bool:
    """Return whether only the first or the last column holds predicates, and has fewer values than the middle one."""
    first, middle, last = distinct.values()
    outer, other = sorted([first, last], key=len)
    is_predicate = partial(_is_predicate, schema=schema)
    return len(outer) < len(middle) and all(map(is_predicate, outer)) and not any(map(is_predicate, middle | other))


def _is_first_row_a_fact(table: pa.Table, sample: Sample, columns: dict[str, str], schema: Schema) -> bool:
    """Return whether there is evidence that the first row, whose relation occurs only once, is no header."""
    head, relation, tail = (sample[columns[role]][0] for role in ROLES)
    other_counts = Counter(sample[columns["relation"]][1:])
    if relation[:1].isupper() and relation not in schema:
        are_all_known = other_counts.total() >= 2 and all(name in schema for name in other_counts)
        if are_all_known or (other_counts.total() >= 20 and min(other_counts.values()) >= 5):
            return False
    capitalization = [[value[:1].isupper() for value in sample[name]] for name in columns.values()]
    if (
        len(capitalization[0]) > 2
        and relation not in schema
        and all(row[0] and sum(row) == 1 for row in capitalization)
    ):
        return False
    column_name_count = sum(normalize_column_name(values[0]) in COMMON_COLUMN_NAMES for values in sample.values())
    node_columns = (table[columns["head"]], table[columns["tail"]])
    if not other_counts or _recurs(head, *node_columns) or _recurs(tail, *node_columns):
        return column_name_count < 2
    if column_name_count or sum(values[0] in schema for values in sample.values()) > 1:
        return False
    if relation in schema:
        return True
    predicate_count = sum(count for name, count in other_counts.items() if _is_predicate(name, schema))
    return _is_predicate(relation, schema) and 2 * predicate_count >= other_counts.total()


def _is_predicate(name: str, schema: Schema) -> bool:
    """Return whether `name` is a known relation, an identifier such as `P31` or `dbo:genre`, or a verb phrase."""
    if name in schema or re.fullmatch(r"_\S+|\S*[/:#]\S+|[A-Za-z]{0,3}_?\d+", name):
        return True
    words = split_relation_name(name).split() or [""]
    return not MODALS_AND_PREPOSITIONS.isdisjoint(words) or lemmatize_verb(words[0]) != words[0]


def _make_header_error(rows: TripleTable, sample: Sample, columns: dict[str, str]) -> InputError:
    role_by_name = {name: role for role, name in columns.items()}
    order = ",".join(role_by_name.get(name, "-") for name in sample).rstrip(",-")
    return rows.make_error(
        0,
        "can't tell whether this row is a header or a fact. For a header, name the columns with "
        f"--columns head=NAME,relation=NAME,tail=NAME. For a fact, give --columns {order}.",
    )


def _apply_header(rows: TripleTable, columns: dict[str, str]) -> TripleTable:
    """Take the first row as a header whose names for the head and the tail are unknown."""
    header = [column[0].as_py() or "" for column in rows.table.columns]
    index_by_role = {role: rows.table.column_names.index(name) for role, name in columns.items()}
    head_name, tail_name = (normalize_column_name(header[index_by_role[role]]) for role in ("head", "tail"))
    if METADATA_COLUMN_NAMES & {head_name, tail_name}:
        raise rows.make_error(0, "the header has no column for the head, or none for the tail. Name it with --columns.")
    if head_name in TAIL_ALIASES or tail_name in HEAD_ALIASES:
        index_by_role |= {"head": index_by_role["tail"], "tail": index_by_role["head"]}
    optional_indices = match_columns(header, {"weight": ["weight"], "sentence": ["sentence"]})
    if set(optional_indices.values()) & set(index_by_role.values()):
        raise rows.make_error(0, f"can't tell which columns hold the head, the relation and the tail. {COLUMN_HINT}")
    assignments = ",".join(f"{role}={header[index]}" for role, index in index_by_role.items())
    report_warning(rows.source, f"read the first row as a header, as --columns {assignments} would")
    index_by_role |= optional_indices
    table = rows.table.rename_columns(rename_columns(header, index_by_role, TERM_COLUMNS))
    return replace(rows, table=table).filter(np.arange(len(table)) > 0)
