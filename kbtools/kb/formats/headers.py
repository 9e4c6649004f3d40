"""Assigning the roles head, relation and tail to named columns."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import format_count, report_warning
from kbtools.core.arrow import to_string_array
from kbtools.core.errors import InputError, require
from kbtools.kb.formats.truth_labels import is_boolean_column
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.language.names import ROLES
from kbtools.tables.headers import get_name_variants, match_columns, normalize_column_name, rename_columns
from kbtools.tables.text import format_column

PAIR = ("source", "target")
ENTITY_ROLES = ("head", "tail")
OPTIONAL_ROLES = ("weight", "label", "negated")
NEUTRAL_RELATION = "RelatedTo"  # Of an edge that has no relation.
NUMBER_PATTERN = r"^[-+]?\.?\d[\d.,\s]*([eE][-+]?\d+)?$"

# Earlier aliases take precedence: beside "head" and "tail", "source" is provenance.
ENTITY_ALIASES = [
    names.split("/")
    for names in (
        "head/tail node1/node2 subject/object subj/obj headentity/tailentity source/target sourcenode/targetnode "
        "concept1/concept2 concepta/conceptb entity1/entity2 arg1/arg2 startnode/endnode start/end from/to src/dst "
        "e1/e2 h/t s/o"
    ).split()
]
HEAD_ALIASES = [head for head, _ in ENTITY_ALIASES]
TAIL_ALIASES = [tail for _, tail in ENTITY_ALIASES]
CERTAIN_RELATION_ALIASES = "relation rel predicate pred relationship relationtype reltype".split()
RELATION_ALIASES = CERTAIN_RELATION_ALIASES + "property edgetype edgelabel edge label type r p".split()
EDGE_DIRECTIONS = {"directed", "undirected", "mutual"}  # The values of Gephi's Type column.


def _split_column_option(options: ReadOptions) -> list[str]:
    columns = options.columns or ()
    parts = columns.split(",") if isinstance(columns, str) else columns
    is_valid = isinstance(parts, Collection) and all(isinstance(part, str) for part in parts)
    require(is_valid, f"columns must be a string or a sequence of strings, got {columns!r}.")
    return [part.strip() for part in parts]


def get_column_order(options: ReadOptions, roles: Sequence[str] = ROLES) -> list[str] | None:
    """Return the names of the columns by position, if `options.columns` gives them so."""
    order = _split_column_option(options)
    if not order or any("=" in part for part in order):
        return None
    has_no_relation = roles == ROLES and set(order) <= {*ENTITY_ROLES, *OPTIONAL_ROLES, "-"}
    is_valid = all(order.count(role) == 1 for role in (ENTITY_ROLES if has_no_relation else roles))
    problem = f"must name each of {', '.join(roles)} once, with - for any other column, got {','.join(order)}"
    require(is_valid, f"columns (--columns) {problem}.")
    return rename_columns(["" if name == "-" else name for name in order], {}, TERM_COLUMNS)


def get_column_names(options: ReadOptions, roles: Sequence[str] = ROLES) -> dict[str, str]:
    """Return the normalized name of the column that `options.columns` gives for each role, as in `head=From`."""
    assignments = [part.partition("=") for part in _split_column_option(options)]
    if not any(separator for _, separator, _ in assignments):
        return {}
    valid_roles = [*roles, *OPTIONAL_ROLES]
    for role, _, name in assignments:
        problem = f"takes ROLE=NAME for the roles {', '.join(valid_roles)}, got {options.columns!r}"
        require(name and role.strip() in valid_roles, f"columns (--columns) {problem}.")
    return {role.strip(): normalize_column_name(name) for role, _, name in assignments}


def match_roles(header: Sequence[str], options: ReadOptions, roles: Sequence[str] = ROLES) -> dict[str, int] | None:
    """Return the column index of each role, or None if `header` lacks one of `roles`."""
    requested = get_column_names(options, ROLES if roles == ENTITY_ROLES else roles)
    if roles == ENTITY_ROLES and requested.get("relation") == "-":
        del requested["relation"]
    pairs = (pair for names in get_name_variants(header) for pair in ENTITY_ALIASES if set(pair) <= set(names))
    pair = next(pairs, None)
    aliases_by_role = {role: [name] for role, name in requested.items()}
    defaults = {"relation": RELATION_ALIASES}
    defaults[roles[0]] = pair[:1] if pair else HEAD_ALIASES
    defaults[roles[-1]] = pair[1:] if pair else TAIL_ALIASES
    for role in (*roles, "weight", "sentence"):
        aliases_by_role.setdefault(role, defaults.get(role, [role]))
    index_by_role = match_columns(header, aliases_by_role)
    return index_by_role if {*roles, *requested} <= index_by_role.keys() else None


def assign_roles(rows: TripleTable, options: ReadOptions, roles: Sequence[str] = ROLES) -> TripleTable:
    """Rename the columns that have `roles`, by `options.columns` or else by their names."""
    header = rows.table.column_names
    if order := get_column_order(options, roles):
        if len(order) > len(header):
            raise InputError(rows.source, f"has {len(header)} columns, but --columns names {len(order)}.")
        names = rename_columns(header, {name: index for index, name in enumerate(order)}, TERM_COLUMNS)
        rows = replace(rows, table=rows.table.rename_columns(names))
        return add_neutral_relation(rows) if roles == ROLES and "relation" not in order else rows

    candidates = list(header)
    while (index_by_role := match_roles(candidates, options, roles)) and "relation" in index_by_role:
        index = index_by_role["relation"]
        if "relation" in get_column_names(options) or not is_edge_metadata(header[index], rows.table.column(index)):
            break
        candidates[index] = ""
    has_no_relation = not index_by_role and roles == ROLES
    if has_no_relation:
        index_by_role = match_roles(header, options, ENTITY_ROLES)
    if not index_by_role:
        raise InputError(rows.source, describe_unknown_header(header, roles))
    # Only a native file's terms are trusted: in a table, the names beside them may have been edited.
    rows = replace(rows, table=rows.table.rename_columns(rename_columns(header, index_by_role, TERM_COLUMNS)))
    if has_no_relation:
        validate_no_relation_candidate(rows, options)
        rows = add_neutral_relation(rows)
    return rows


def is_edge_metadata(name: str, column: pa.ChunkedArray) -> bool:
    """Return whether a column such as `label` or `type` is empty, or holds directions or booleans, not relations."""
    if normalize_column_name(name) in CERTAIN_RELATION_ALIASES:
        return False
    values = {value.strip().lower() for value in format_column(column).unique().drop_null().to_pylist()} - {""}
    return bool(len(column)) and (values <= EDGE_DIRECTIONS or "undirected" in values or is_boolean_column(column))


def validate_no_relation_candidate(rows: TripleTable, options: ReadOptions) -> None:
    """Refuse edges with no relation column if a text column could be one, unless `options` says `relation=-`."""
    if get_column_names(options).get("relation") == "-":
        return
    names = [
        name
        for name, column in zip(rows.table.column_names, rows.table.columns, strict=True)
        if name not in (*ROLES, "weight")
        and normalize_column_name(name) not in ("id", "key")
        and pc.match_substring_regex(format_column(column), NUMBER_PATTERN).false_count
        and not is_edge_metadata(name, column)
    ]
    if names:
        remedy = f"Give --columns relation={names[0]}, or --columns relation=- if the edges have none."
        raise InputError(rows.source, f"can't tell whether the relation is in {' or '.join(names)}. {remedy}")


def add_neutral_relation(rows: TripleTable) -> TripleTable:
    """Give `NEUTRAL_RELATION` to the rows that have no relation, and report them."""
    has_column = "relation" in rows.table.column_names
    relations = format_column(rows.table["relation"]) if has_column else to_string_array([None] * len(rows.table))
    if relations.null_count:
        edges = format_count(relations.null_count, "edge")
        report_warning(rows.source, f"read {edges} with no relation as {NEUTRAL_RELATION}")
    return rows.with_columns(relation=relations.fill_null(NEUTRAL_RELATION))


def describe_unknown_header(header: Sequence[str], roles: Sequence[str] = ROLES) -> str:
    example = ",".join(f"{role}=NAME" for role in roles)
    return f"can't tell the columns from {', '.join(header)[:200]}. Name them with --columns {example}."
