"""KGTK edge files, whose values are symbols, quoted strings, or lists of them separated by bars."""

import re
import sys
import unicodedata
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import format_count, report_merged, report_warning
from kbtools.core.arrow import (
    combine_chunks,
    decode_dictionaries,
    dictionary_encode,
    join,
    map_matching,
    map_unique,
    to_mask,
    to_string_array,
)
from kbtools.kb.encoded import EncodedGraph
from kbtools.kb.formats.headers import add_neutral_relation
from kbtools.kb.ontology import iris
from kbtools.kb.ontology.terms import expand_term
from kbtools.kb.rows import TERM_COLUMNS, TripleTable, merge_labels
from kbtools.language.names import ROLES
from kbtools.tables.cells import Cells

COLUMN_BY_ROLE = {"head": "node1", "relation": "label", "tail": "node2"}
WIKIDATA_ENTITY = "http://www.wikidata.org/entity/"
WIKIDATA_ID_PATTERN = r"^[QP]\d+$"
_NOT_A_SYMBOL = r"^[^\pL_]|[|\\\t\n\r]|^(True|False)$"
_STRING = re.compile(r"""\"(?P<plain>.*)"|'(?P<text>.*)'@(?P<language>[A-Za-z]+(?:-[A-Za-z0-9]+)*)""", re.DOTALL)
_LIST_ITEM = re.compile(r"""(?:"(?:[^"\\]|\\.)*+"(?=\||\Z)|(?:[^|\\]|\\.?)++)""", re.DOTALL)
_ESCAPE = re.compile(r"\\(x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|[0-7]{1,3}|N\{[^}]+\}|.)", re.DOTALL)
_CHARACTER_BY_ESCAPE = dict(zip("abfnrtv\\'\"|", "\a\b\f\n\r\t\v\\'\"|", strict=True))
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "|": r"\|", "\t": r"\t", "\n": r"\n", "\r": r"\r"})


def drop_comments(cells: Cells) -> Cells:
    return cells.omit(to_mask(pc.starts_with(cells.get_column(0), "#")), "KGTK comments")


def decode_edges(rows: TripleTable) -> TripleTable:
    """Expand lists and unquote strings. A node such as Q42 is named by its label, and its id keeps it distinct."""
    is_incomplete = to_mask(pc.or_(pc.is_null(rows.table["head"]), pc.is_null(rows.table["tail"])))
    rows = add_neutral_relation(rows.omit(is_incomplete, "KGTK ignores an edge with no node1 or no node2"))
    for role in ROLES:
        rows = _expand_lists(rows, role)
    rows, labels = _extract_labels(rows)
    columns = {name: map_matching(rows.table[name], r"""^["']|\\""", _decode_cell) for name in rows.table.column_names}
    if len(labels):
        for role, column in COLUMN_BY_ROLE.items():
            terms = _to_terms(combine_chunks(rows.table[role]))
            names = map_unique(terms, lambda unique_terms: to_string_array(iris.find_labels(unique_terms, labels)))
            columns[role] = pc.coalesce(pc.if_else(pc.equal(names, ""), None, names), columns[role])
            columns[f"{role}_term"] = terms
            # The labels of ids are now in `labels`, so the column is needed only for other nodes.
            if (name := f"{column};label") in columns and not columns[name].filter(pc.is_null(terms)).drop_null():
                del columns[name]
        columns |= _convert_alias_edges(rows, columns)
    return replace(rows, table=pa.table(columns), labels=labels)


def _convert_alias_edges(rows: TripleTable, columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """Return term columns in which the `alias` edges of Wikidata ids are skos:altLabel literals."""
    is_alias = combine_chunks(pc.and_(pc.equal(rows.table["relation"], "alias"), pc.is_valid(columns["head_term"])))
    literals = _to_literals(rows.table["tail"].filter(is_alias).to_pylist())
    return {
        "relation_term": pc.if_else(is_alias, expand_term("skos:altLabel"), columns["relation_term"]),
        "tail_term": pc.replace_with_mask(columns["tail_term"], is_alias, literals),
    }


def _expand_lists(rows: TripleTable, role: str) -> TripleTable:
    """Repeat a row for each item of a list in its `role` column."""
    column = dictionary_encode(rows.table[role])
    if not pc.match_substring(column.dictionary, "|").true_count:
        return rows
    items = pa.array([_LIST_ITEM.findall(value) or [""] for value in column.dictionary.to_pylist()])
    lists = items.take(column.indices)
    indices = pc.list_parent_indices(lists).to_numpy()
    if added_count := len(indices) - len(column):
        report_warning(rows.source, f"lists in {COLUMN_BY_ROLE[role]} gave {format_count(added_count, 'more row')}")
    expanded = replace(rows, table=rows.table.take(indices), lines=rows.line_numbers[indices])
    return expanded.with_columns(**{role: lists.flatten()})


def _extract_labels(rows: TripleTable) -> tuple[TripleTable, pa.Table]:
    """Return the labels of Wikidata ids, from `;label` columns and `label` edges, and the other rows."""
    terms = {role: _to_terms(combine_chunks(rows.table[role])) for role in ROLES}
    is_label_edge = to_mask(pc.and_(pc.equal(rows.table["relation"], "label"), pc.is_valid(terms["head"])))
    tables = [pa.table({"subject": terms["head"], "label": rows.table["tail"]}).filter(is_label_edge)]
    for role, column in COLUMN_BY_ROLE.items():
        names = (name for name in (f"{column};label", f"{role};label") if name in rows.table.column_names)
        tables += [pa.table({"subject": terms[role], "label": rows.table[name]}) for name in names]
    cells = zip(*merge_labels(tables).to_pydict().values(), strict=True)
    items = [(subject, item) for subject, cell in cells for item in _LIST_ITEM.findall(cell)]
    subjects = to_string_array(subject for subject, _ in items)
    labels = pa.table({"subject": subjects, "label": _to_literals([item for _, item in items])})
    report_merged(rows.source, np.count_nonzero(is_label_edge), "row", "label edges, which name their nodes")
    return rows.filter(~is_label_edge), merge_labels([labels])


def _to_literals(values: list[str]) -> pa.Array:
    matches = map(_STRING.fullmatch, values)
    tags = to_string_array(f"@{match['language']}" if match and match["language"] else "" for match in matches)
    return join(iris.literals(to_string_array(map(_decode_value, values))), tags)


def _to_terms(symbols: pa.Array) -> pa.Array:
    is_id = pc.match_substring_regex(symbols, WIKIDATA_ID_PATTERN)
    return pc.if_else(is_id, join(f"<{WIKIDATA_ENTITY}", symbols, ">"), None)


def _decode_cell(cell: str) -> str:
    return "|".join(map(_decode_value, _LIST_ITEM.findall(cell)))


def _decode_value(value: str) -> str:
    if len(value) >= 6 and value.startswith('"""') and value.endswith('"""'):
        value = value[3:-3]
    elif match := _STRING.fullmatch(value):
        value = match["text"] if match["plain"] is None else match["plain"]
    return _ESCAPE.sub(_unescape, value)


def _unescape(match: re.Match[str]) -> str:
    """Escapes are Python's. An invalid one stays as it is."""
    code = match[1]
    if code.startswith("N{"):
        with suppress(KeyError):
            return unicodedata.lookup(code[2:-1])
    elif code[0] in "01234567" or len(code) > 1:
        code_point = int(code, 8) if code[0].isdigit() else int(code[1:], 16)
        if code_point <= sys.maxunicode and unicodedata.category(chr(code_point)) != "Cs":
            return chr(code_point)
    return _CHARACTER_BY_ESCAPE.get(code, match[0])


def encode_edges(kb: EncodedGraph) -> pa.Table:
    """Return the table of a KGTK file. A Wikidata entity is written as its id, with its name in a `;label` column."""
    table = decode_dictionaries(kb.to_arrow())
    columns = {}
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name not in TERM_COLUMNS:
            if pa.types.is_string(column.type):
                column = map_matching(column, _NOT_A_SYMBOL, _quote)
            columns[COLUMN_BY_ROLE.get(name, f"{name}_" if name in COLUMN_BY_ROLE.values() else name)] = column
    for role, name in COLUMN_BY_ROLE.items() if TERM_COLUMNS[0] in table.column_names else ():
        pattern = r"^<http://www\.wikidata\.org/(?:entity|prop/direct)/(?P<id>[QP]\d+)>$"
        ids = pc.struct_field(pc.extract_regex(combine_chunks(table[f"{role}_term"]), pattern), "id")
        if ids.null_count < len(ids):
            other_labels = columns.get(f"{name};label", pa.nulls(len(ids), pa.string()))
            columns[f"{name};label"] = pc.if_else(ids.is_valid(), map_matching(table[role], "", _quote), other_labels)
            columns[name] = pc.coalesce(ids, columns[name])
    return pa.table(columns)


def _quote(value: str) -> str:
    return f'"{value.translate(_ESCAPES)}"'
