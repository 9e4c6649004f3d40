"""Kernel pooling: the similarity of a candidate triple to known edges near the anchor, at both entities at once.

This finds an answer that the graph has only as a paraphrase. Each reference edge contributes the product of a kernel
on (candidate, edge target) and a kernel on (anchor, edge source). The `exact` and `anchor` kernels test identity.
"""

from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch

from kbtools.completion.features.base import FeatureGroup, FeatureInput, Features
from kbtools.completion.retrieval import select_top_k
from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.graph.adjacency import CSRGraph
from kbtools.graph.jit import jit_compile

TARGET_KERNELS = ("exact", "narrow", "medium", "wide")
SOURCE_KERNELS = ("anchor", "near", "far")
EXACT, NARROW, MEDIUM, WIDE = range(len(TARGET_KERNELS))
WIDE_BANDWIDTH = 0.18  # The medium kernel has half of it, and the narrow one a quarter.
NEAR_BANDWIDTH = 0.05
FAR_BANDWIDTH = 0.15
# An edge's reliability is the base, plus for another relation a multiple of the confidence that it implies the query's.
BASE_RELIABILITY = 0.2
RULE_RELIABILITY = 5
WEIGHT_BONUS = 0.2


class _ReferenceEdges(NamedTuple):
    """Each field is [edge]."""

    targets: IntArray
    source_cosines: FloatArray  # With the anchor.
    is_from_anchor: BoolArray
    weights: FloatArray
    source_kernels: FloatArray  # [edge, SOURCE_KERNELS], multiplied by squared weight and reliability.


class _Maxima(NamedTuple):
    """Each field is [candidate]: a maximum over reference edges."""

    max_anchor_edge_cosine: FloatArray
    max_weighted_anchor_edge_cosine: FloatArray
    max_cosine_sum: FloatArray
    max_exact_source_cosine: FloatArray
    max_min_cosine: FloatArray


def _get_feature_names(prefix: str) -> tuple[str, ...]:
    sum_names = map("_".join, product(TARGET_KERNELS, SOURCE_KERNELS))
    return tuple(f"{prefix}_{name}" for name in (*sum_names, *_Maxima._fields))


def _select_reference_edges(inputs: FeatureInput, same_relation: bool) -> _ReferenceEdges:
    context = inputs.context
    graph = context.index.graph
    config = context.config.features
    if same_relation:
        node_ids = context.similar_anchor_ids
        max_count = config.same_relation_edge_count
    else:
        node_ids = select_top_k(context.cosines, context.index.is_isolated, -np.inf, config.nearest_node_count)
        max_count = config.other_relation_edge_count
    edges, sources = _select_edges(graph, node_ids, context.cosines, context.edge_type, same_relation, max_count)
    reliabilities = np.full(len(edges), BASE_RELIABILITY, np.float32)
    if not same_relation:
        reliabilities += RULE_RELIABILITY * context.rule_confidences[graph.edge_types[edges], 0]
    source_cosines = context.cosines[sources]
    is_from_anchor = sources == context.anchor_id
    soft_kernels = [
        np.where(is_from_anchor, 0, np.exp((source_cosines - 1) / bandwidth))
        for bandwidth in (NEAR_BANDWIDTH, FAR_BANDWIDTH)
    ]
    weights = graph.weights[edges]
    source_kernels = np.column_stack([is_from_anchor, *soft_kernels]) * (weights**2 * reliabilities)[:, None]
    return _ReferenceEdges(graph.targets[edges], source_cosines, is_from_anchor, weights, source_kernels)


@jit_compile
def _select_edges(
    graph: CSRGraph, node_ids: IntArray, cosines: FloatArray, edge_type: int, same_relation: bool, max_count: int
) -> tuple[IntArray, IntArray]:
    """Return the ids and sources of the edges of `node_ids` with the highest source cosine and weight."""
    capacity = (graph.offsets[node_ids + 1] - graph.offsets[node_ids]).sum()
    edges = np.empty(capacity, np.int64)
    sources = np.empty(capacity, np.int64)
    count = 0
    for node in node_ids:
        for edge in range(graph.offsets[node], graph.offsets[node + 1]):
            if (graph.edge_types[edge] == edge_type) == same_relation:
                edges[count] = edge
                sources[count] = node
                count += 1
    order = np.argsort(-cosines[sources[:count]] - 0.1 * graph.weights[edges[:count]], kind="mergesort")[:max_count]
    return edges[order], sources[order]


def _compute_features(inputs: FeatureInput, *, names: tuple[str, ...], same_relation: bool) -> Features:
    ids = inputs.candidates.ids
    edges = _select_reference_edges(inputs, same_relation)
    target_vectors = inputs.context.index.entities.vectors[edges.targets]
    cosines = (torch.from_numpy(inputs.vectors) @ torch.from_numpy(target_vectors).T).numpy()  # [candidate, edge]
    sums = np.zeros((len(ids), len(TARGET_KERNELS), len(SOURCE_KERNELS)), np.float32)
    maxima = _Maxima(*np.empty((len(_Maxima._fields), len(ids)), np.float32))
    _pool_edges(ids, edges, cosines, np.exp((cosines - 1) / WIDE_BANDWIDTH), sums, maxima)
    sum_columns = sums.reshape(len(ids), len(TARGET_KERNELS) * len(SOURCE_KERNELS)).T
    return dict(zip(names, (*sum_columns, *maxima), strict=True))


@jit_compile
def _pool_edges(
    candidate_ids: IntArray,
    edges: _ReferenceEdges,
    cosines: FloatArray,
    wide_kernels: FloatArray,
    sums: FloatArray,
    maxima: _Maxima,
) -> None:
    for row, candidate in enumerate(candidate_ids):
        max_anchor_edge_cosine = max_weighted_anchor_edge_cosine = max_cosine_sum = max_min_cosine = -1.0
        max_exact_source_cosine = 0.0
        for edge, target in enumerate(edges.targets):
            cosine = cosines[row, edge]
            source_cosine = edges.source_cosines[edge]
            bonus = WEIGHT_BONUS * edges.weights[edge]
            max_min_cosine = max(max_min_cosine, min(cosine, source_cosine))
            if target == candidate:
                max_exact_source_cosine = max(max_exact_source_cosine, source_cosine + bonus)
                for kernel in range(len(SOURCE_KERNELS)):
                    sums[row, EXACT, kernel] += edges.source_kernels[edge, kernel]
                continue
            if edges.is_from_anchor[edge]:
                max_anchor_edge_cosine = max(max_anchor_edge_cosine, cosine)
                max_weighted_anchor_edge_cosine = max(max_weighted_anchor_edge_cosine, cosine + bonus)
            else:
                max_cosine_sum = max(max_cosine_sum, cosine + source_cosine - 1)
            wide = wide_kernels[row, edge]
            medium = wide * wide
            for kernel in range(len(SOURCE_KERNELS)):
                source_kernel = edges.source_kernels[edge, kernel]
                sums[row, NARROW, kernel] += medium * medium * source_kernel
                sums[row, MEDIUM, kernel] += medium * source_kernel
                sums[row, WIDE, kernel] += wide * source_kernel
        maxima.max_anchor_edge_cosine[row] = max_anchor_edge_cosine
        maxima.max_weighted_anchor_edge_cosine[row] = max_weighted_anchor_edge_cosine
        maxima.max_cosine_sum[row] = max_cosine_sum
        maxima.max_exact_source_cosine[row] = max_exact_source_cosine
        maxima.max_min_cosine[row] = max_min_cosine


def _create_group(prefix: str, *, same_relation: bool) -> FeatureGroup:
    names = _get_feature_names(prefix)
    return FeatureGroup(names, partial(_compute_features, names=names, same_relation=same_relation))


SAME_RELATION = _create_group("same_relation", same_relation=True)
OTHER_RELATIONS = _create_group("other_relations", same_relation=False)
