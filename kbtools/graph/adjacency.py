"""The triples of a knowledge base as a graph in CSR form. Each edge has an arc from each of its endpoints."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import BoolArray, FloatArray, IntArray, to_mask
from kbtools.graph.jit import jit_compile
from kbtools.kb.base import KnowledgeBase


class CSRGraph(NamedTuple):
    """An arc's edge type is `2 * relation_id`, plus 1 if the arc runs from its triple's tail to its head."""

    offsets: IntArray  # [node + 1]
    targets: IntArray  # [arc]
    edge_types: IntArray
    reverse_edge_types: IntArray  # The edge type of the opposite arc.
    weights: FloatArray

    @property
    def degrees(self) -> IntArray:
        return np.diff(self.offsets)

    @property
    def sources(self) -> IntArray:
        """The source node of each arc."""
        return np.repeat(np.arange(len(self.offsets) - 1, dtype=np.int32), self.degrees)

    def get_arcs(self, node_id: int) -> IntArray:
        """Return the outgoing arcs of `node_id`. The id -1, a missing node, has none."""
        return np.arange(*self.offsets[node_id : node_id + 2]) if node_id >= 0 else np.empty(0, int)


def get_csr_graph(kb: KnowledgeBase) -> CSRGraph:
    """Return the graph of `kb`, which is cached on it. Self-loops are omitted, as no simple path has one."""

    def build_graph() -> CSRGraph:
        weights, is_reciprocal = find_reciprocal_triples(kb)
        return CSRGraph(
            *_build_arrays(len(kb.nodes), kb.head_ids, kb.relation_ids, kb.tail_ids, weights, is_reciprocal)
        )

    return kb.get_or_build_index("csr graph", build_graph)


def find_reciprocal_triples(kb: KnowledgeBase) -> tuple[FloatArray, BoolArray]:
    """Return each triple's edge weight, and whether it is a symmetric triple that is stated in both directions.

    Such a reciprocal pair is one edge, with the higher of the two weights.
    """
    is_symmetric = np.array([kb.schema[name].symmetric for name in kb.relations.names.to_pylist()], bool)
    indices = np.flatnonzero(is_symmetric[kb.relation_ids])
    codes = encode_node_pairs(kb.head_ids[indices], kb.tail_ids[indices], len(kb.nodes)) * len(kb.relations)
    codes += kb.relation_ids[indices]
    sorted_codes = np.sort(codes)
    duplicate_codes = sorted_codes[1:][sorted_codes[1:] == sorted_codes[:-1]]
    is_duplicate = to_mask(pc.is_in(codes, pa.array(duplicate_codes)))
    index_pairs = indices[is_duplicate][np.argsort(codes[is_duplicate])].reshape(-1, 2)
    weights = kb.weights.astype(np.float32)
    weights[index_pairs] = weights[index_pairs].max(axis=1, keepdims=True)
    is_reciprocal = np.zeros(len(kb), bool)
    is_reciprocal[index_pairs] = True
    return weights, is_reciprocal


def encode_node_pairs(first_ids: IntArray, second_ids: IntArray, node_count: int) -> IntArray:
    """Return a unique integer for each unordered pair of nodes."""
    return np.minimum(first_ids, second_ids).astype(np.int64) * node_count + np.maximum(first_ids, second_ids)


@jit_compile
def _build_arrays(
    node_count: int,
    head_ids: IntArray,
    relation_ids: IntArray,
    tail_ids: IntArray,
    triple_weights: FloatArray,
    is_reciprocal: BoolArray,
) -> tuple[IntArray, IntArray, IntArray, IntArray, FloatArray]:
    """Return the fields of `CSRGraph`, by a counting sort of the arcs by source."""
    offsets = np.zeros(node_count + 1, np.int32)
    for index in range(len(head_ids)):
        if head_ids[index] != tail_ids[index]:
            offsets[head_ids[index] + 1] += 1
            if not is_reciprocal[index]:
                offsets[tail_ids[index] + 1] += 1
    offsets = np.cumsum(offsets).astype(np.int32)
    next_arcs = offsets.copy()
    targets = np.empty(offsets[-1], np.int32)
    edge_types = np.empty(offsets[-1], np.int32)
    reverse_edge_types = np.empty(offsets[-1], np.int32)
    weights = np.empty(offsets[-1], np.float32)
    for index in range(len(head_ids)):
        endpoints = (head_ids[index], tail_ids[index])
        if endpoints[0] == endpoints[1]:
            continue
        for direction in range(1 if is_reciprocal[index] else 2):
            arc = next_arcs[endpoints[direction]]
            next_arcs[endpoints[direction]] += 1
            targets[arc] = endpoints[1 - direction]
            weights[arc] = triple_weights[index]
            edge_types[arc] = 2 * relation_ids[index] + direction
            reverse_edge_types[arc] = edge_types[arc] if is_reciprocal[index] else edge_types[arc] ^ 1
    return offsets, targets, edge_types, reverse_edge_types, weights


@jit_compile
def extend_walk_counts(graph: CSRGraph, walk_counts: FloatArray) -> FloatArray:
    """Given the number of walks of n hops from each node, return the number of walks of n + 1 hops."""
    extended_counts = np.zeros_like(walk_counts)
    for node in range(len(walk_counts)):
        for arc in range(graph.offsets[node], graph.offsets[node + 1]):
            extended_counts[node] += walk_counts[graph.targets[arc]]
    return extended_counts


@jit_compile
def find_step_weights(
    graph: CSRGraph, sources: IntArray, edge_types: IntArray, targets: IntArray, is_symmetric: BoolArray
) -> FloatArray:
    """Return the weight of each step's edge, or 1 if the graph has no such edge."""
    weights = np.ones(len(sources), np.float32)
    for step in range(len(sources)):
        if sources[step] < 0:
            continue
        for arc in range(graph.offsets[sources[step]], graph.offsets[sources[step] + 1]):
            if graph.targets[arc] == targets[step]:
                difference = graph.edge_types[arc] ^ edge_types[step]
                if difference == 0 or (difference == 1 and is_symmetric[step]):
                    weights[step] = graph.weights[arc]
    return weights


@jit_compile
def find_induced_arcs(graph: CSRGraph, is_allowed: BoolArray, node_ids: IntArray) -> IntArray:
    """Return the allowed arcs among `node_ids` as [source/target/arc, n]. Endpoints are indices into `node_ids`."""
    local_ids = np.zeros(len(graph.offsets), np.int32)  # 1-based; 0 marks a node outside the subgraph.
    local_ids[node_ids] = np.arange(1, len(node_ids) + 1)
    result = np.empty((3, (graph.offsets[node_ids + 1] - graph.offsets[node_ids]).sum()), np.int32)
    arc_count = 0
    for source_index, node in enumerate(node_ids):
        for arc in range(graph.offsets[node], graph.offsets[node + 1]):
            if is_allowed[arc] and local_ids[graph.targets[arc]]:
                result[0, arc_count] = source_index
                result[1, arc_count] = local_ids[graph.targets[arc]] - 1
                result[2, arc_count] = arc
                arc_count += 1
    return result[:, :arc_count].copy()
