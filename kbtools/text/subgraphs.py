"""The subgraph of each answer choice, as input for graph neural networks."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import batched
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from kbtools.core.arrow import BoolArray, FloatArray, IntArray, to_list_array, to_string_array
from kbtools.core.errors import require
from kbtools.graph.adjacency import find_induced_arcs, get_csr_graph
from kbtools.graph.costs import PathFilter, StructureRanker, compute_graph_costs, find_allowed_arcs
from kbtools.graph.paths import Paths
from kbtools.graph.search import MAX_PATHS, SearchConfig, run_search
from kbtools.graph.validation import validate_integer, validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.concept_view import get_concept_view
from kbtools.language.names import normalize_node_names
from kbtools.text.questions import GroundedChoice, build_choice_queries
from kbtools.text.subgraph_ids import IdMapping, build_id_mapping
lazy from kbtools.nn.device import DeviceName
lazy from kbtools.text.centered_embedder import CenteredEmbedder

CHOICES_PER_TABLE = 1000


class NodeType(IntEnum):
    QUESTION = 0
    CHOICE = 1
    INTERMEDIATE = 2


class Subgraph(NamedTuple):
    node_ids: IntArray  # In the knowledge base.
    node_types: IntArray
    node_scores: FloatArray
    edges: IntArray  # [head/tail/edge type, edge]; head and tail are indices into `node_ids`.


def choice_subgraphs(
    kb: KnowledgeBase,
    choices: Sequence[GroundedChoice],
    *,
    max_hops: int = 3,
    max_nodes: int = 200,
    layout: Literal["kb", "qagnn"] = "kb",
    vocabulary: Sequence[str] | None = None,
    device: DeviceName = "auto",
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Iterator[pa.Table]:
    """Yield tables with one row for each of `choices`, the result of `ground_choices`.

    A subgraph has the nodes of the question and the choice, the nodes of the best paths between them up to a total of
    `max_nodes`, and every edge among those that the filters allow. `layout="qagnn"` uses the 17 merged relations of
    QA-GNN and MHGRN, and adds `node_scores`, computed on `device`. With a `vocabulary`, a node's id is its index
    there, and other nodes are excluded. The other keywords are the fields of `PathFilter`.
    """
    validate_kb(kb)
    validate_integer("max_nodes", max_nodes, 1, MAX_PATHS)
    require(layout in ("kb", "qagnn"), f'layout must be "kb" or "qagnn", got {layout!r}.')
    require(
        isinstance(choices, Collection) and all(isinstance(choice, GroundedChoice) for choice in choices),
        "choices must be the result of ground_choices.",
    )
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    config = SearchConfig(max_hops=max_hops, top_k=max_nodes, path_filter=path_filter)
    kb = get_concept_view(kb)
    mapping = build_id_mapping(kb, vocabulary, merge_relations=layout == "qagnn")
    kb = mapping.restrict(kb)
    graph = get_csr_graph(kb)
    is_allowed = find_allowed_arcs(graph, compute_graph_costs(kb, StructureRanker(), path_filter))
    embedder = CenteredEmbedder(device=device) if layout == "qagnn" else None
    builder = _SubgraphBuilder(kb, config, max_nodes, mapping, is_allowed & (graph.edge_types % 2 == 0), embedder)
    has_answers = any(choice.is_answer is not None for choice in choices)
    return (builder.build_table(batch, has_answers) for batch in batched(choices, CHOICES_PER_TABLE, strict=False))


@dataclass(frozen=True)
class _SubgraphBuilder:
    kb: KnowledgeBase
    config: SearchConfig
    max_nodes: int
    mapping: IdMapping
    is_output_arc: BoolArray
    embedder: CenteredEmbedder | None

    def build_table(self, choices: Sequence[GroundedChoice], has_answers: bool) -> pa.Table:
        queries = build_choice_queries(choices)
        paths = Paths.concatenate(run_search(self.kb, queries, self.config))
        path_nodes = np.split(paths.nodes, np.searchsorted(paths.queries, range(1, len(choices))))
        node_types = [self._select_nodes(*arguments) for arguments in zip(choices, path_nodes, strict=True)]
        node_scores = self._score_nodes(choices, [list(types) for types in node_types])
        subgraphs = [self._build_subgraph(*arguments) for arguments in zip(node_types, node_scores, strict=True)]

        node_ids = _to_ragged_array([subgraph.node_ids for subgraph in subgraphs])
        edge_types = _to_ragged_array([subgraph.edges[2] for subgraph in subgraphs])
        endpoints = _to_ragged_array([row for subgraph in subgraphs for row in subgraph.edges[:2]])
        columns = {
            "id": queries.columns["id"],
            "choice": queries.columns["choice"],
            "nodes": pa.ListArray.from_arrays(node_ids.offsets, self.kb.nodes.names.take(node_ids.values)),
            "node_ids": _to_ragged_array([self.mapping.node_ids[subgraph.node_ids] for subgraph in subgraphs]),
            "node_types": _to_ragged_array([subgraph.node_types for subgraph in subgraphs]),
            "edge_index": to_list_array(endpoints, np.full(len(choices), 2)),
            "edge_types": edge_types,
            "relations": pa.ListArray.from_arrays(
                edge_types.offsets, to_string_array(self.mapping.relation_names).take(edge_types.values)
            ),
        }
        if self.embedder:
            columns["node_scores"] = _to_ragged_array([subgraph.node_scores for subgraph in subgraphs])
        if has_answers:
            columns["is_answer"] = pa.array([choice.is_answer for choice in choices], pa.bool_())
        return pa.table(columns)

    def _select_nodes(self, choice: GroundedChoice, path_nodes: IntArray) -> dict[int, NodeType]:
        types = dict.fromkeys(choice.question_node_ids, NodeType.QUESTION)
        types |= dict.fromkeys(choice.choice_node_ids, NodeType.CHOICE)
        types = {node_id: node_type for node_id, node_type in types.items() if self.mapping.node_ids[node_id] >= 0}
        intermediate_ids = [node for node in dict.fromkeys(path_nodes[path_nodes >= 0].tolist()) if node not in types]
        return types | dict.fromkeys(intermediate_ids[: max(0, self.max_nodes - len(types))], NodeType.INTERMEDIATE)

    def _score_nodes(self, choices: Sequence[GroundedChoice], node_ids: list[list[int]]) -> list[FloatArray]:
        """Return the cosine of each node with its question and choice; 0 without an embedder."""
        if not self.embedder:
            return [np.zeros(len(ids), np.float32) for ids in node_ids]
        unique_ids = np.unique(np.array([node_id for ids in node_ids for node_id in ids], np.int32))
        node_vectors = self.embedder.embed(normalize_node_names(self.kb.nodes.names.take(unique_ids)).to_pylist())
        context_vectors = self.embedder.embed([f"{choice.question.stem} {choice.text}" for choice in choices])
        return [
            node_vectors[np.searchsorted(unique_ids, ids)] @ context_vector
            for ids, context_vector in zip(node_ids, context_vectors, strict=True)
        ]

    def _build_subgraph(self, type_by_node: dict[int, NodeType], scores: FloatArray) -> Subgraph:
        types = np.array(list(type_by_node.values()), np.int32)
        # QA-GNN truncates a subgraph at its end, so intermediate nodes are in descending order of score.
        order = np.argsort(np.where(types == NodeType.INTERMEDIATE, -scores, -np.inf), kind="stable")
        node_ids = np.array(list(type_by_node), np.int32)[order]
        graph = get_csr_graph(self.kb)
        heads, tails, arcs = find_induced_arcs(graph, self.is_output_arc, node_ids)
        edges = self.mapping.map_edges(heads, tails, graph.edge_types[arcs] // 2)
        return Subgraph(node_ids, types[order], scores[order], edges)


def _to_ragged_array(rows: Sequence[IntArray | FloatArray]) -> pa.ListArray:
    return to_list_array(pa.array(np.concatenate(rows)), np.array([len(row) for row in rows]))
