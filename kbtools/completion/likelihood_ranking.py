"""Link prediction by a trained DualTKB alone, which is the experiment of its paper."""

from collections.abc import Iterable, Sequence

import numpy as np

from kbtools.completion.inputs import parse_candidates, parse_triples
from kbtools.completion.query import AnswerIndex, build_head_and_tail_queries
from kbtools.completion.report import RankingReport, build_ranking_report
from kbtools.core.errors import require
from kbtools.core.progress import track_progress
from kbtools.dualtkb.likelihood import AnswerSet, QueryScorer
from kbtools.dualtkb.model import DualTKB
from kbtools.graph.validation import validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.descriptions import drop_description_triples
from kbtools.language.names import Triple, compute_node_identity
from kbtools.metrics.ranks import compute_realistic_rank

PRUNING_MARGIN = 0.01  # A score's rounding depends on the shape of its batch.


def rank_by_likelihood(
    model: DualTKB,
    kb: KnowledgeBase,
    test: Iterable[Triple],
    also_true: Iterable[Triple] = (),
    *,
    candidates: Sequence[str] = (),
) -> RankingReport:
    """Return the filtered ranks of `test`, in both directions, by the likelihoods of `model.score_answers`.

    The entities are the nodes of `kb`, `test` and `also_true`, and the phrases in `candidates`. Those that `model`
    cannot write tie for last, and the metric `writable` is the share of the queries whose answer it can write.
    """
    require(isinstance(model, DualTKB), f"model must be a DualTKB, got {type(model).__name__}.")
    validate_kb(kb)
    candidates = parse_candidates(candidates)
    test = parse_triples(kb, "test", test)
    require(test, "test has no triples.")
    true_triples = [*drop_description_triples(kb), *test, *parse_triples(kb, "also_true", also_true)]
    name_by_key: dict[str, str] = {}
    for name in dict.fromkeys([*(name for triple in true_triples for name in triple.entities), *candidates]):
        name_by_key.setdefault(compute_node_identity(name), name)
    id_by_key = {key: entity_id for entity_id, key in enumerate(name_by_key)}

    def get_entity_id(name: str) -> int:
        return id_by_key[compute_node_identity(name)]

    answer_index = AnswerIndex(get_entity_id, true_triples)
    answers = AnswerSet(model.network, list(name_by_key.values()))
    pairs = build_head_and_tail_queries(test)
    ranks = []
    is_writable = []
    for query, answer in track_progress(pairs, "Ranking by likelihood"):
        scorer = QueryScorer(answers, query.to_triple(""))
        target_id = get_entity_id(answer)
        ranks.append(_compute_filtered_rank(scorer, target_id, answer_index.get_answer_ids(query)))
        is_writable.append(bool(scorer.is_writable[target_id]))
    return build_ranking_report(pairs, ranks, is_writable, {"writable": 100 * np.mean(is_writable)})


def _compute_filtered_rank(scorer: QueryScorer, target_id: int, true_ids: Sequence[int]) -> float:
    """Only entities that may outrank the target are scored to their end."""
    if scorer.is_writable[target_id]:
        scores = scorer.score(min_score=scorer.score(np.array([target_id]))[target_id] - PRUNING_MARGIN)
    else:
        scores = np.where(scorer.is_writable, 0, -np.inf)
    negative_scores = np.delete(scores, true_ids)
    return compute_realistic_rank(float(scores[target_id]), negative_scores, len(negative_scores))
