"""Property graphs: networkx objects and node-link JSON."""

import json
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
lazy import networkx as nx

from kbtools.core.arrow import to_string_array
from kbtools.core.errors import InputError
from kbtools.kb.encoded import EncodedGraph
from kbtools.kb.formats.graph_nodes import NAME_ATTRIBUTES, name_nodes
from kbtools.kb.formats.headers import (
    CERTAIN_RELATION_ALIASES,
    ENTITY_ALIASES,
    add_neutral_relation,
    get_column_names,
    get_column_order,
    is_edge_metadata,
    validate_no_relation_candidate,
)
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.language.names import ROLES
from kbtools.tables.headers import normalize_column_name, rename_columns
from kbtools.tables.records import records_to_table
from kbtools.tables.text import format_column

RELATION_ATTRIBUTES = (*CERTAIN_RELATION_ALIASES, "edgelabel", "labele", "label", "type", "interaction")


class Edge(NamedTuple):
    source: Hashable
    target: Hashable
    attributes: Mapping[Any, Any]
    key: str | None = None  # The relation of an edge that has no attribute for it.


def build_triple_table(
    source: str, nodes: Mapping[Any, Mapping[Any, Any]], edges: Sequence[Edge], options: ReadOptions
) -> TripleTable:
    """Return a row for each of `edges`, with its attributes as columns. `nodes` holds each node's attributes."""
    if not edges:
        raise InputError(source, "there are no edges.")
    requested_names = get_column_names(options)
    if get_column_order(options) or requested_names.keys() & {"head", "tail"}:
        raise InputError(source, "is a graph, so --columns can only name edge attributes, as in relation=NAME.")
    names = name_nodes(source, nodes, dict.fromkeys(node_id for edge in edges for node_id in edge[:2]))
    table = records_to_table([edge.attributes for edge in edges])
    columns = {name: table[name] for name in table.column_names if name not in TERM_COLUMNS}
    name_by_key = {normalize_column_name(name): name for name in reversed(columns)}
    for role, key in requested_names.items():
        if key not in name_by_key and (role, key) != ("relation", "-"):
            raise InputError(source, f'no edge has the attribute "{key}". The attributes are {", ".join(columns)}.')

    if "relation" in requested_names:
        relation_names = [name_by_key.get(requested_names["relation"])]
        edge_keys = pa.nulls(len(edges), pa.string())
    else:
        relation_names = [name_by_key.get(key) for key in RELATION_ATTRIBUTES]
        relation_names = [name for name in relation_names if name and not is_edge_metadata(name, columns[name])]
        edge_keys = to_string_array(edge.key for edge in edges)
    relations = pc.coalesce(_pop_relations(columns, list(filter(None, relation_names)), len(edges)), edge_keys)

    name_by_role = {role: name_by_key.get(key) for role, key in ({"weight": "weight"} | requested_names).items()}
    index_by_role = {role: list(columns).index(name) for role, name in name_by_role.items() if name in columns}
    extras = dict(zip(rename_columns(list(columns), index_by_role, ROLES), columns.values(), strict=True))
    heads = to_string_array(names[edge.source] for edge in edges)
    tails = to_string_array(names[edge.target] for edge in edges)
    rows = TripleTable(source, pa.table({"head": heads, "relation": relations, "tail": tails} | extras))
    if relations.null_count == len(relations):
        validate_no_relation_candidate(rows, options)
    return add_neutral_relation(rows)


def _pop_relations(columns: dict[str, pa.ChunkedArray], names: list[str], edge_count: int) -> pa.Array:
    """Return each edge's first value in the columns `names`, and remove those of `columns` that hold no other."""
    relations = pa.nulls(edge_count, pa.string())
    for name in names:
        values = format_column(columns[name])
        values = pc.if_else(pc.equal(values, ""), None, values)
        if not pc.and_(pc.is_valid(relations), pc.is_valid(values)).true_count:
            del columns[name]
        relations = pc.coalesce(relations, values)
    return relations


def from_networkx(graph: nx.Graph, source: str, options: ReadOptions) -> TripleTable:
    defaults = graph.graph.get("edge_default", {})
    if graph.is_multigraph():
        keyed_edges = graph.edges(keys=True, data=True)
    else:
        keyed_edges = ((head, tail, None, data) for head, tail, data in graph.edges(data=True))
    edges = [
        Edge(head, tail, defaults | data, key if isinstance(key, str) else None)
        for head, tail, key, data in keyed_edges
    ]
    return build_triple_table(source, dict(graph.nodes(data=True)), edges, options)


def from_node_link(nodes: object, links: list[Any], source: str, options: ReadOptions) -> TripleTable:
    """Read the JSON of networkx, D3 and vis.js. An edge refers to a node by its `id`, its index or its name."""
    problem = "expected a node-link graph: nodes with an id, and edges with a source and a target."
    if not isinstance(nodes, list) or not all(isinstance(item, dict) for item in nodes + links):
        raise InputError(source, problem)

    def pop_id(item: dict[str, Any], key: str, default: int | None = None) -> Hashable:
        node_id = item.pop(key, default)
        if node_id is None or isinstance(node_id, dict):
            raise InputError(source, f"{problem} Found {key} = {json.dumps(node_id)[:60]}.")
        return str(tuple(node_id)) if isinstance(node_id, list) else node_id

    source_key, target_key = find_endpoint_keys(links) or ("source", "target")
    attributes = {pop_id(node, "id", index): node for index, node in enumerate(nodes)}
    edges = []
    for link in links:
        key = link.pop("key", None)
        edges.append(
            Edge(pop_id(link, source_key), pop_id(link, target_key), link, key if isinstance(key, str) else None)
        )
    if node_ids := _resolve_references(attributes, {reference for edge in edges for reference in edge[:2]}):
        edges = [edge._replace(source=node_ids[edge.source], target=node_ids[edge.target]) for edge in edges]
    return build_triple_table(source, attributes, edges, options)


def find_endpoint_keys(links: Sequence[Any]) -> list[str] | None:
    """Return the keys of the source and the target in the first of `links`."""
    keys = links[0].keys() if links and isinstance(links[0], dict) else set()
    return next((pair for pair in (["source", "target"], *ENTITY_ALIASES) if keys >= set(pair)), None)


def _resolve_references(nodes: Mapping[Any, Mapping[Any, Any]], references: Collection[Any]) -> dict[Any, Any] | None:
    """Return the node id of each of `references`, if they are no ids but ids of another type, indices or names."""
    if any(reference in nodes for reference in references):
        return None
    id_by_text = {str(node_id): node_id for node_id in nodes}
    id_by_name = {str(node[key]): node_id for node_id, node in nodes.items() for key in NAME_ATTRIBUTES if key in node}
    id_by_index = {str(index): node_id for index, node_id in enumerate(nodes)}
    for node_ids in (id_by_text, id_by_name, id_by_index):
        if all(str(reference) in node_ids for reference in references):
            return {reference: node_ids[str(reference)] for reference in references}
    return None


def to_networkx(kb: EncodedGraph) -> nx.MultiDiGraph:
    """A node is keyed by its name, or by its term if it shares the name."""
    names = kb.nodes.names.to_pylist()
    name_counts = Counter(names)
    terms = kb.nodes.terms.to_pylist()
    nodes = [name if name_counts[name] == 1 else term or name for name, term in zip(names, terms, strict=True)]
    rows = kb.rows()
    column_names = [name for name in rows.table.column_names if name not in ("head", "tail")]
    graph = nx.MultiDiGraph()
    for head_id, tail_id, *values in zip(kb.head_ids, kb.tail_ids, *map(rows.column, column_names), strict=True):
        attributes = {name: value for name, value in zip(column_names, values, strict=True) if value is not None}
        key = attributes["relation"]
        if graph.has_edge(nodes[head_id], nodes[tail_id], key):  # Two predicates can share a name.
            key = attributes.get("relation_term")
        graph.add_edges_from([(nodes[head_id], nodes[tail_id], key, attributes)])
    graph.add_nodes_from((node, {"label": name}) for node, name in zip(nodes, names, strict=True) if node != name)
    return graph
