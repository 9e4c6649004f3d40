"""The reranker's training data: triples that are held out from the graph, and their queries' candidates."""

import math
from collections.abc import Sequence

import numpy as np

from kbtools.completion.config import TrainingSchedule
from kbtools.completion.graph_index import GraphIndex
from kbtools.completion.predictor import LinkPredictor
from kbtools.completion.query import AnswerIndex, build_head_and_tail_queries
from kbtools.completion.reranker import RankingExample
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.graph.adjacency import find_reciprocal_triples
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple

FOLDS_PER_ROUND = 2
MAX_FOLD_SHARE = 1 / 16  # Of the edges, so that the remaining graph resembles the whole.
MAX_HELD_OUT_SHARE = 1 / 2
FLOAT16_MAX = np.finfo(np.float16).max


def select_held_out_folds(kb: KnowledgeBase, schedule: TrainingSchedule) -> IntArray:
    """Return triple indices [round, fold, triple].

    The triples of highest weight come first, being the most like users' queries. Self-loops and symmetric triples
    that are stated in both directions come last, since holding out one of those removes no edge.
    """
    is_self_loop = kb.head_ids == kb.tail_ids
    edge_count = np.count_nonzero(~is_self_loop)
    fold_size = max(1, min(schedule.max_fold_size, int(edge_count * MAX_FOLD_SHARE)))
    round_count = min(
        math.ceil(schedule.held_out_triple_count / (FOLDS_PER_ROUND * fold_size)),
        schedule.max_round_count,
        int(edge_count * MAX_HELD_OUT_SHARE / FOLDS_PER_ROUND),
    )
    random = np.random.default_rng(schedule.seed)
    _, is_reciprocal = find_reciprocal_triples(kb)
    order = np.lexsort((random.random(len(kb)), -kb.weights, is_reciprocal, is_self_loop))
    held_out = random.permutation(order[: round_count * FOLDS_PER_ROUND * fold_size])
    return held_out.reshape(round_count, FOLDS_PER_ROUND, fold_size)


def build_ranking_examples(
    predictor: LinkPredictor, triples: Sequence[Triple], weights: FloatArray, also_true: Sequence[Triple]
) -> list[RankingExample]:
    """Return an example for each query of `triples` whose answer is a node.

    The negatives are the retrieved nodes, except for the other answers in `triples` and `also_true`.
    """
    entities = predictor.index.entities
    pairs = build_head_and_tail_queries(triples)
    answer_index = AnswerIndex(entities.get_id, [*triples, *also_true])
    target_ids = np.array([entities.get_id(answer) for _, answer in pairs], int)
    pair_indices = np.flatnonzero((target_ids >= 0) & (target_ids < entities.node_count))
    isolation_offset = np.float32(_estimate_isolation_offset(predictor.index, target_ids[pair_indices]))
    queries = predictor.add_proposals([pairs[index][0] for index in pair_indices])

    examples = []
    for query_index, (candidates, features) in predictor.extract_features(queries):
        pair_index = pair_indices[query_index]
        is_target = candidates.ids == target_ids[pair_index]
        is_node = (candidates.ids >= 0) & (candidates.ids < entities.node_count)
        is_kept = is_target | (is_node & ~np.isin(candidates.ids, answer_index.get_answer_ids(queries[query_index])))
        example = RankingExample(
            features=features[is_kept].clip(max=FLOAT16_MAX).astype(np.float16),
            is_target=is_target[is_kept],
            logit_offsets=isolation_offset * predictor.index.is_isolated[candidates.ids[is_kept]],
            weight=weights[pair_index // 2],
        )
        examples.append(example)
    return examples


def _estimate_isolation_offset(index: GraphIndex, target_ids: IntArray) -> float:
    """Return the log of the ratio of the target rates of nodes of degree 0 and of degree 1.

    Only holding out isolates a node, so degree 0 leaks the target. With this offset in the training logits, the
    reranker learns to treat an isolated entity like a node of degree 1.
    """
    degrees = index.degrees[: index.entities.node_count]
    prior_rate = (len(target_ids) + 1) / len(degrees)

    def estimate_target_rate(degree: int) -> float:
        return (np.sum(degrees[target_ids] == degree) + prior_rate) / (np.sum(degrees == degree) + 1)

    return float(np.log(estimate_target_rate(0) / estimate_target_rate(1)))
