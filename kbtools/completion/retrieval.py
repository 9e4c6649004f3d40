"""Candidate retrieval: the union of the best entities of four cheap scorers."""

from enum import IntFlag, auto
from typing import NamedTuple

import numpy as np

from kbtools.completion.context import QueryContext
from kbtools.completion.propagation import MentionScores, PathScores
from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.graph.adjacency import CSRGraph
from kbtools.graph.jit import jit_compile

MIN_ANALOGY_COSINE = 0.4


class Source(IntFlag):
    """The retrievers. Their names are part of the names of evaluation metrics."""

    SIMILAR_HEADS = auto()
    PATHS = auto()
    BI_ENCODER = auto()
    DUALTKB = auto()


class Candidates(NamedTuple):
    """The candidate answers of one query. OOV candidates come last."""

    ids: IntArray  # Entity ids; -1 for OOV.
    names: list[str]
    sources: IntArray  # `Source` flags.
    analogy_ids: IntArray  # The node nearest to the anchor that has the candidate as an answer; -1 if none is near.

    @property
    def oov_names(self) -> list[str]:
        return self.names[np.count_nonzero(self.ids >= 0) :]


def retrieve_candidates(context: QueryContext, retrieval_multiplier: int = 1) -> Candidates:
    """Return the candidates of a query, without the anchor and its known answers; or else its fixed answer."""
    entities = context.index.entities
    forced_ids = {name: entities.get_id(name) for name in context.query.forced_candidates}
    oov_names = [name for name, entity_id in forced_ids.items() if entity_id < 0]
    ids = np.array([entity_id for entity_id in forced_ids.values() if entity_id >= 0], int)
    sources = np.zeros(len(ids), int)
    if context.query.fixed_answer is None:
        ids_by_source = _retrieve_by_source(context, ids, retrieval_multiplier)
        ids, rows = np.unique(np.concatenate(list(ids_by_source.values())), return_inverse=True)
        sources = np.zeros(len(ids), int)
        np.bitwise_or.at(sources, rows, np.repeat(list(ids_by_source), list(map(len, ids_by_source.values()))))
    names = [entities.names[entity_id] for entity_id in ids.tolist()] + oov_names
    ids = np.append(ids, np.full(len(oov_names), -1))
    sources = np.append(sources, np.full(len(oov_names), Source.DUALTKB))
    analogy_ids = _find_analogies(context.index.graph, ids, context.edge_type, context.cosines)
    return Candidates(ids, names, sources, analogy_ids)


def _retrieve_by_source(context: QueryContext, proposed_ids: IntArray, multiplier: int) -> dict[Source, IntArray]:
    index = context.index
    config = context.config.retrieval
    is_known = np.zeros(len(index.entities), bool)
    is_known[index.graph.targets[context.known_answer_edges]] = True
    if context.anchor_id >= 0:
        is_known[context.anchor_id] = True
    is_known_or_extra = is_known | ~index.is_node
    is_known_or_node = is_known | index.is_node

    def select_entities(scores: FloatArray, min_score: float, top_k: int) -> IntArray:
        """Entities that are not nodes don't count toward `top_k`, so they never displace a node."""
        node_ids = select_top_k(scores, is_known_or_extra, min_score, top_k)
        threshold = float(scores[node_ids[-1]]) if len(node_ids) == top_k else min_score
        return np.append(node_ids, select_top_k(scores, is_known_or_node, threshold, top_k))

    votes = context.path_scores.similar_anchor_votes
    graph_scores = _combine_graph_scores(context.path_scores, context.mention_scores, index.mention_counts)
    extra_count = min(len(context.known_answer_edges) // 2, config.max_extra_candidates)
    bi_encoder_top_k = config.bi_encoder_top_k * multiplier + extra_count
    return {
        Source.SIMILAR_HEADS: select_top_k(votes, is_known, 0.0, config.vote_top_k * multiplier),
        Source.PATHS: select_entities(graph_scores, 0.0, config.path_top_k * multiplier),
        Source.BI_ENCODER: select_entities(context.bi_encoder_scores, -np.inf, bi_encoder_top_k),
        Source.DUALTKB: proposed_ids[~is_known[proposed_ids]],
    }


@jit_compile
def select_top_k(scores: FloatArray, is_excluded: BoolArray, min_score: float, top_k: int) -> IntArray:
    """Return the indices of the `top_k` highest scores above `min_score`, in descending order, by insertion sort."""
    indices = np.empty(top_k, np.int64)
    size = 0
    for index, score in enumerate(scores):
        if score > min_score and not is_excluded[index]:
            size = min(size + 1, top_k)
            position = size - 1
            while position and scores[indices[position - 1]] < score:
                indices[position] = indices[position - 1]
                position -= 1
            indices[position] = index
            if size == top_k:
                min_score = scores[indices[-1]]
    return indices[:size]


@jit_compile
def _combine_graph_scores(paths: PathScores, mentions: MentionScores, mention_counts: FloatArray) -> FloatArray:
    """Return a heuristic score [entity]. It only selects candidates, so its weights are not fitted."""
    scores = np.empty_like(mention_counts)
    for entity in range(len(scores)):
        mention_weight = mentions.mentions_in_answers[entity] + mentions.mentions_in_superphrase_answers[entity] / 4
        scores[entity] = (
            10 * paths.one_hop_rule_sum[entity]
            + paths.two_hop_rule_sum[entity]
            + paths.common_neighbors[entity] / 100
            + mention_weight / (2 + np.sqrt(mention_counts[entity]))
        )
    return scores


@jit_compile
def _find_analogies(graph: CSRGraph, candidate_ids: IntArray, edge_type: int, cosines: FloatArray) -> IntArray:
    analogy_ids = np.full(len(candidate_ids), -1)
    for row, candidate in enumerate(candidate_ids):
        if candidate < 0:
            continue
        max_cosine = MIN_ANALOGY_COSINE
        for edge in range(graph.offsets[candidate], graph.offsets[candidate + 1]):
            if graph.reverse_edge_types[edge] == edge_type and cosines[graph.targets[edge]] > max_cosine:
                max_cosine = cosines[graph.targets[edge]]
                analogy_ids[row] = graph.targets[edge]
    return analogy_ids
