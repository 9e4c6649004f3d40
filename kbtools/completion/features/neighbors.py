"""The similarity of the anchor to each candidate's neighbors.

An analogy is a neighbor that has the candidate as an answer to the query's relation.
"""

from typing import NamedTuple

import numpy as np

from kbtools.completion.features.base import FeatureGroup, FeatureInput, Features
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.graph.adjacency import CSRGraph
from kbtools.graph.jit import jit_compile

KERNEL_BANDWIDTH = 0.15


class _NeighborFeatures(NamedTuple):
    """Each field is [candidate]."""

    analogy_max_cosine: FloatArray
    analogy_second_cosine: FloatArray
    analogy_mean_cosine: FloatArray
    analogy_narrow_kernel_sum: FloatArray
    analogy_kernel_sum: FloatArray
    analogy_weighted_kernel_sum: FloatArray
    analogy_count: FloatArray
    analogy_max_weight: FloatArray
    analogy_cubed_weight: FloatArray
    other_neighbor_max_cosine: FloatArray
    other_neighbor_kernel_sum: FloatArray
    other_neighbor_rule_sum: FloatArray
    candidate_degree: FloatArray
    candidate_mean_weight: FloatArray


def _compute_neighbor_features(inputs: FeatureInput) -> Features:
    context = inputs.context
    ids = inputs.candidates.ids
    features = _NeighborFeatures(*np.zeros((len(_NeighborFeatures._fields), len(ids)), np.float32))
    _aggregate_edges(context.index.graph, ids, context.edge_type, context.cosines, context.rule_confidences, features)
    return features._asdict()


@jit_compile
def _aggregate_edges(
    graph: CSRGraph,
    candidate_ids: IntArray,
    edge_type: int,
    cosines: FloatArray,
    rule_confidences: FloatArray,
    out: _NeighborFeatures,
) -> None:
    for row, candidate in enumerate(candidate_ids):
        if candidate < 0:
            continue
        for edge in range(graph.offsets[candidate], graph.offsets[candidate + 1]):
            cosine = cosines[graph.targets[edge]]
            kernel = np.exp((cosine - 1) / KERNEL_BANDWIDTH)
            weight = graph.weights[edge]
            if graph.reverse_edge_types[edge] == edge_type:
                max_cosine = out.analogy_max_cosine[row]
                out.analogy_max_cosine[row] = max(max_cosine, cosine)
                out.analogy_second_cosine[row] = max(out.analogy_second_cosine[row], min(max_cosine, cosine))
                out.analogy_mean_cosine[row] += cosine
                out.analogy_narrow_kernel_sum[row] += kernel**3
                out.analogy_kernel_sum[row] += kernel
                out.analogy_weighted_kernel_sum[row] += kernel * weight**2
                out.analogy_count[row] += 1
                out.analogy_max_weight[row] = max(out.analogy_max_weight[row], weight)
                out.analogy_cubed_weight[row] += weight**3
            else:
                out.other_neighbor_max_cosine[row] = max(out.other_neighbor_max_cosine[row], cosine)
                out.other_neighbor_kernel_sum[row] += kernel**2
                out.other_neighbor_rule_sum[row] += kernel**2 * rule_confidences[graph.reverse_edge_types[edge], 0]
            out.candidate_degree[row] += 1
            out.candidate_mean_weight[row] += weight
        out.analogy_mean_cosine[row] /= max(out.analogy_count[row], 1)
        out.candidate_mean_weight[row] /= out.candidate_degree[row] + 1


NEIGHBORS = FeatureGroup(_NeighborFeatures._fields, _compute_neighbor_features)
