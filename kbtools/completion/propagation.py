"""Scores that propagate from the anchor along edges, to all entities at once. Retrieval and features both use them."""

from typing import NamedTuple

import numpy as np

from kbtools.completion.entities import RaggedArray
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.graph.adjacency import CSRGraph
from kbtools.graph.jit import jit_compile

VOTE_BANDWIDTH = 0.1
MAX_PEER_HUB_DEGREE = 50  # Sharing a neighbor of higher degree is little evidence of similarity.


class PathScores(NamedTuple):
    """Each field is [entity]."""

    similar_anchor_votes: FloatArray  # From the similar anchors that have the entity as an answer.
    one_hop_rule_sum: FloatArray  # Rule confidences of the edges from the anchor to the entity.
    two_hop_rule_sum: FloatArray
    two_hop_rule_max: FloatArray
    common_neighbors: FloatArray  # Each weighted by its degree to the power -1/2.
    peer_votes: FloatArray  # From the nodes that have the same edge to a neighbor as the anchor.


class MentionScores(NamedTuple):
    """Each field is [entity]: the weight with which its name occurs inside the names of other entities.

    Crowdsourced KBs have "penny IsA coin worth one cent" but lack "penny IsA coin".
    """

    mentions_in_answers: FloatArray
    mentions_in_neighbors: FloatArray  # By other relations than the query's.
    mentions_in_superphrase_answers: FloatArray  # Of the entities whose names contain the anchor's.
    mentions_in_superphrase_neighbors: FloatArray
    subphrase_answer_weight: FloatArray  # The entity is an answer of an n-gram of the anchor.
    co_mentions: FloatArray  # The nodes whose names contain both the anchor's and the entity's.


@jit_compile
def add_similar_anchor_votes(
    graph: CSRGraph, similar_anchor_ids: IntArray, edge_type: int, cosines: FloatArray, votes: FloatArray
) -> None:
    for node in similar_anchor_ids:
        similarity = np.exp((cosines[node] - 1) / VOTE_BANDWIDTH)
        for edge in range(graph.offsets[node], graph.offsets[node + 1]):
            if graph.edge_types[edge] == edge_type:
                votes[graph.targets[edge]] += similarity * graph.weights[edge] ** 2


@jit_compile
def add_path_scores(
    graph: CSRGraph, anchor_id: int, edge_type: int, rule_confidences: FloatArray, scores: PathScores
) -> None:
    offsets = graph.offsets
    targets = graph.targets
    edge_types = graph.edge_types
    for first_edge in range(offsets[anchor_id], offsets[anchor_id + 1]):
        neighbor = targets[first_edge]
        first_type = edge_types[first_edge]
        degree = offsets[neighbor + 1] - offsets[neighbor]
        scores.one_hop_rule_sum[neighbor] += rule_confidences[first_type, 0] * graph.weights[first_edge]
        for second_edge in range(offsets[neighbor], offsets[neighbor + 1]):
            node = targets[second_edge]
            confidence = rule_confidences[first_type, edge_types[second_edge] + 1]
            scores.two_hop_rule_sum[node] += confidence
            scores.two_hop_rule_max[node] = max(scores.two_hop_rule_max[node], confidence)
            scores.common_neighbors[node] += 1 / np.sqrt(degree)
            if (
                degree <= MAX_PEER_HUB_DEGREE
                and node != anchor_id
                and graph.reverse_edge_types[second_edge] == first_type
            ):
                for peer_edge in range(offsets[node], offsets[node + 1]):
                    if edge_types[peer_edge] == edge_type:
                        scores.peer_votes[targets[peer_edge]] += 1 / degree


@jit_compile
def _get_row(ragged: RaggedArray, row: int) -> IntArray:
    return ragged.items[ragged.offsets[row] : ragged.offsets[row + 1]]


@jit_compile
def add_mention_scores(
    graph: CSRGraph,
    subphrases: RaggedArray,
    superphrases: RaggedArray,
    anchor_id: int,
    edge_type: int,
    scores: MentionScores,
) -> None:
    for superphrase in _get_row(superphrases, anchor_id):  # Includes the anchor.
        is_anchor = superphrase == anchor_id
        in_answers = scores.mentions_in_answers if is_anchor else scores.mentions_in_superphrase_answers
        in_neighbors = scores.mentions_in_neighbors if is_anchor else scores.mentions_in_superphrase_neighbors
        for edge in range(graph.offsets[superphrase], graph.offsets[superphrase + 1]):
            totals = in_answers if graph.edge_types[edge] == edge_type else in_neighbors
            for mentioned in _get_row(subphrases, graph.targets[edge]):
                totals[mentioned] += graph.weights[edge]
        if graph.offsets[superphrase + 1] > graph.offsets[superphrase]:
            for mentioned in _get_row(subphrases, superphrase):
                scores.co_mentions[mentioned] += 1
    for subphrase in _get_row(subphrases, anchor_id):
        for edge in range(graph.offsets[subphrase], graph.offsets[subphrase + 1]):
            if graph.edge_types[edge] == edge_type and subphrase != anchor_id:
                scores.subphrase_answer_weight[graph.targets[edge]] += graph.weights[edge]
