"""Reading rows that name their own fields: JSON, JSON Lines and data frames."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.errors import InputError, KBToolsError, require
from kbtools.core.files import iter_json_lines, parse_json, read_text
from kbtools.kb.formats import conceptnet, foreign
from kbtools.kb.formats.column_inference import infer_columns
from kbtools.kb.formats.headers import assign_roles, match_roles
from kbtools.kb.rows import ReadOptions, TripleTable
from kbtools.language.names import ROLES
from kbtools.tables.records import build_column, concatenate_tables, records_to_table
from kbtools.tables.text import format_column
lazy from kbtools.kb.formats import graphs, obo
lazy from kbtools.kb.formats.rdf_reader import read_rdf
lazy from kbtools.kb.formats.rdf_syntax import is_json_ld

RECORDS_PER_BATCH = 20_000
RECORD_LIST_KEYS = ("edges", "links", "triples", "facts", "relations", "relationships")


def read_jsonl(path: Path, options: ReadOptions, roles: Sequence[str] = ROLES) -> TripleTable:
    return _read_records(path, iter_json_lines(path, options.encoding), options, roles, has_lines=True)


def read_json(path: Path, options: ReadOptions) -> TripleTable:
    """Read ConceptNet's API, JSON-LD, OBO Graphs, KGGen, a node-link graph, or a list of records or of triples."""
    document = parse_json(read_text(path, options.encoding), path)
    if (edges := conceptnet.extract_api_edges(document, path)) is not None:
        return _read_list(path, edges, options)
    if is_json_ld(document):
        return read_rdf(path, options)
    if isinstance(document, list):
        return _read_list(path, document, options)
    if not isinstance(document, dict):
        raise InputError(path, "expected a JSON list or object.")
    foreign.validate_json_object(path, document)
    if "graphs" in document:
        return obo.read_obo_graphs(path, document)
    if _is_list_of(document.get("entities"), str) and _is_list_of(document.get("relations"), list):
        _report_unread_keys(path, document, ["relations", "entities", "edges"])
        return _read_kggen(path, document)
    keys = [key for key in RECORD_LIST_KEYS if isinstance(document.get(key), list)]
    if not keys:
        problem = f"expected facts under one of the keys {', '.join(RECORD_LIST_KEYS)}, or JSON-LD"
        raise InputError(path, f"{problem}; found the keys {format_examples(document)}.")
    key = next((key for key in keys if document[key]), keys[0])
    if node_key := _find_node_key(document, document[key]):
        _report_unread_keys(path, document, [key, node_key])
        return graphs.from_node_link(document[node_key], document[key], str(path), options)
    _report_unread_keys(path, document, [key])
    return _read_list(path, document[key], options)


def _find_node_key(document: dict[str, Any], edges: list[Any]) -> str | None:
    """Return the key of the nodes to which `edges` refer."""
    if "nodes" in document:
        return "nodes"
    entities = document.get("entities")
    has_ids = _is_list_of(entities, dict) and any("id" in entity for entity in document["entities"])
    return "entities" if has_ids and graphs.find_endpoint_keys(edges) else None


def _report_unread_keys(path: Path, document: dict[str, Any], read_keys: Sequence[str]) -> None:
    for key, value in document.items():
        if key not in read_keys and isinstance(value, list | dict):
            report_omitted(path, len(value), "item", f'only "{read_keys[0]}" is read, not "{key[:60]}"')


def _is_list_of(value: object, item_type: type) -> bool:
    return isinstance(value, list) and all(isinstance(item, item_type) for item in value)


def _read_kggen(path: Path, document: dict[str, Any]) -> TripleTable:
    """KGGen lists the triples under `relations`, and only the names of the relations under `edges`."""
    triples = document["relations"]
    if not all(len(triple) == len(ROLES) and _is_list_of(triple, str) for triple in triples):
        raise InputError(path, "expected KGGen's relations as lists of a head, a relation and a tail.")
    connected_names = {name for head, _, tail in triples for name in (head, tail)}
    isolated_names = [name for name in document["entities"] if name not in connected_names]
    report_omitted(path, len(isolated_names), "node", f"no edge joins them ({format_examples(isolated_names)})")
    return replace(from_triples(triples), source=str(path))


def _read_list(path: Path, items: list[Any], options: ReadOptions) -> TripleTable:
    if not items:
        raise InputError(path, "holds no facts.")
    if _is_list_of(items, dict):
        return _read_records(path, enumerate(items, 1), options, ROLES, has_lines=False)
    if not _is_list_of(items, list):
        raise InputError(path, "expected a list of objects with a head, relation and tail.")
    records = [{f"column_{index}": value for index, value in enumerate(item, 1)} for item in items]
    rows = _name_positional_columns(TripleTable(str(path), records_to_table(records)), options)
    for row_index, item in enumerate(items):
        if any(isinstance(value, list | dict) for value in item[: len(ROLES)]):
            raise InputError(f"{path}, row {row_index + 1}", "holds a list or an object. Give each fact its own row.")
    return rows


def _read_records(
    path: Path,
    numbered_records: Iterable[tuple[int, Any]],
    options: ReadOptions,
    roles: Sequence[str],
    *,
    has_lines: bool,
) -> TripleTable:
    tables = []
    line_chunks = []
    first_nested_rows: dict[str, int] = {}  # By field, the first row in which it is a list or an object.
    for batch_index, batch in enumerate(batched(numbered_records, RECORDS_PER_BATCH, strict=False)):
        records = [conceptnet.flatten_api_edge(record) for _, record in batch]
        for row_index, record in enumerate(records, batch_index * RECORDS_PER_BATCH):
            for name, value in record.items():
                if type(value) in (list, dict):
                    first_nested_rows.setdefault(name, row_index)
        tables.append(records_to_table(records))
        line_chunks.append(np.array([line_number for line_number, _ in batch]))
    table = concatenate_tables(tables)
    if {"claims", "labels"} <= set(table.column_names):
        raise InputError(path, "is a Wikidata JSON dump, which is not read. Use its N-Triples or KGTK edition.")
    rows = assign_roles(
        TripleTable(str(path), table, np.concatenate(line_chunks) if has_lines else None), options, roles
    )
    for name, role in zip(table.column_names, rows.table.column_names, strict=False):
        if role in roles and name in first_nested_rows:
            problem = f"the {role} is a list or an object. Give each fact a row of its own."
            raise rows.make_error(first_nested_rows[name], problem)
    return rows


def _name_positional_columns(rows: TripleTable, options: ReadOptions) -> TripleTable:
    """Name the columns of rows that came as lists. The first row is a header only if it has known names."""
    columns = list(map(format_column, rows.table.columns))
    first_row = [column[0].as_py() or "" for column in columns if len(column)]
    if match_roles(first_row, options):
        rows = replace(rows, table=pa.table(columns, first_row)).filter(np.arange(len(rows.table)) > 0)
    elif not options.columns:
        if not len(rows.table):
            raise InputError(rows.source, "holds no facts.")
        table = pa.table(columns, [f"column_{index}" for index in range(1, len(columns) + 1)])
        return infer_columns(replace(rows, table=table), options, may_have_header=False)
    return assign_roles(rows, options)


def from_triples(triples: Iterable[tuple[str, str, str]]) -> TripleTable:
    require(isinstance(triples, Iterable), f"triples must be an iterable, got {type(triples).__name__}.")
    rows = list(triples)
    for row in rows:
        if isinstance(row, str | bytes | dict | set) or not hasattr(row, "__len__") or len(row) != len(ROLES):
            raise KBToolsError(f"Expected (head, relation, tail) in triples, got {row!r}.")
    try:
        columns = {role: build_column([row[index] for row in rows]) for index, role in enumerate(ROLES)}
    except UnicodeEncodeError as error:
        raise KBToolsError(f"triples holds {error.object[:60]!a}, which has a lone surrogate.") from error
    return TripleTable("the triples", pa.table(columns))


def from_frame(frame: pd.DataFrame, options: ReadOptions) -> TripleTable:
    columns = [
        build_column(series.where(series.notna(), None).tolist()) if series.dtype == object else pa.array(series)
        for _, series in frame.items()
    ]
    rows = TripleTable("the data frame", pa.table(columns, list(map(str, frame))))
    has_names = not all(map(str.isdigit, rows.table.column_names))
    return assign_roles(rows, options) if has_names else _name_positional_columns(rows, options)
