"""Evaluation of link prediction and triple classification. All metrics are in percent."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random
from statistics import fmean

import numpy as np

from kbtools.completion.completer import Completer
from kbtools.completion.inputs import parse_triples
from kbtools.completion.query import AnswerIndex, Query, build_head_and_tail_queries
from kbtools.completion.report import RankingReport, build_ranking_report, round_metrics
from kbtools.completion.retrieval import Source
from kbtools.core.arrow import BoolArray, FloatArray
from kbtools.core.errors import require
from kbtools.judge.model import Judge
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple
from kbtools.metrics.ranks import compute_ranking_metrics, compute_realistic_rank

type LabeledTriples = Sequence[tuple[Triple, bool]]

DEFAULT_THRESHOLD = 0.5
CANDIDATE_THRESHOLDS = np.linspace(0.01, 0.99, 99).tolist()


def evaluate_completion(
    completer: Completer, test: Iterable[Triple], also_true: Iterable[Triple] = ()
) -> dict[str, float]:
    """Return filtered MRR and Hits in both directions, among all the completer's entities, with ties at their mean.

    Entities that are not retrieved tie for last. `mrr_without_…` drops the candidates that only that source retrieves.
    """
    return rank_test_triples(completer, test, also_true).metrics


def rank_test_triples(completer: Completer, test: Iterable[Triple], also_true: Iterable[Triple] = ()) -> RankingReport:
    """Return the metrics of `evaluate_completion`, the metrics of each relation, and the rank of each query."""
    require(
        isinstance(completer, Completer),
        f"completer must be a Completer, got {type(completer).__name__}. For a DualTKB, use rank_by_likelihood.",
    )
    test = parse_triples(completer.kb, "test", test)
    require(test, "test has no triples.")
    entities = completer.model.predictor.index.entities
    true_triples = [*completer.kb, *test, *parse_triples(completer.kb, "also_true", also_true)]
    answer_index = AnswerIndex(entities.get_id, true_triples)
    pairs = build_head_and_tail_queries(test)
    # A query of an unsupported relation has no scores, so all entities tie.
    ranks = np.full(len(pairs), (len(entities) + 1) / 2)
    ranks_without = {source: ranks.copy() for source in Source}
    target_sources = np.zeros(len(pairs), int)
    pair_indices = [index for index, (query, _) in enumerate(pairs) if completer.can_judge(query.relation)]
    for query_index, candidates, scores, _ in completer.rank([pairs[index][0] for index in pair_indices]):
        pair_index = pair_indices[query_index]
        query, answer = pairs[pair_index]
        true_ids = answer_index.get_answer_ids(query)
        is_target = (candidates.ids >= 0) & (candidates.ids == entities.get_id(answer))
        is_negative = (candidates.ids >= 0) & ~np.isin(candidates.ids, true_ids)
        negative_count = len(entities) - len(true_ids)
        target_sources[pair_index] = candidates.sources[is_target].sum()
        ranks[pair_index] = _compute_rank(scores, is_target, is_negative, negative_count)
        for source, source_ranks in ranks_without.items():
            is_kept = candidates.sources != source
            source_ranks[pair_index] = _compute_rank(scores, is_target & is_kept, is_negative & is_kept, negative_count)

    metrics: dict[str, float] = {}
    for source, source_ranks in ranks_without.items():
        name = str(source.name).lower()
        metrics[f"recall_of_{name}"] = 100 * np.count_nonzero(target_sources & source) / len(pairs)
        metrics[f"mrr_without_{name}"] = compute_ranking_metrics(source_ranks.tolist())["mrr"]
    metrics |= _evaluate_proposals(completer, test)
    return build_ranking_report(pairs, ranks.tolist(), (target_sources > 0).tolist(), metrics)


def _compute_rank(scores: FloatArray, is_target: BoolArray, is_negative: BoolArray, negative_count: int) -> float:
    return compute_realistic_rank(float(scores[is_target].max(initial=-np.inf)), scores[is_negative], negative_count)


def _evaluate_proposals(completer: Completer, test: list[Triple]) -> dict[str, float]:
    """Return COMET's metrics for DualTKB's first tail of each test query, if the completer uses DualTKB."""
    predictor = completer.model.predictor
    queries = predictor.add_proposals([Query(head, relation, is_inverse=False) for head, relation, _ in test])
    generated = [query.to_triple(next(iter(query.proposals))) for query in queries if query.proposals]
    if not generated:
        return {}
    novel_triples = set(KnowledgeBase.from_triples(generated) - completer.kb)
    return {
        "generated_new_triples": 100 * fmean(triple in novel_triples for triple in generated),
        "generated_new_tails": 100 * fmean(completer.kb.nodes.find([triple.tail for triple in generated]) < 0),
        "generated_judged_true": 100 * fmean(Judge.load(predictor.device).truth(generated) > 0),
    }


def evaluate_classification(completer: Completer, test: LabeledTriples, valid: LabeledTriples = ()) -> dict[str, float]:
    """Return the accuracy at the threshold that is best on `valid`, or else at 0.5. An unscored triple is an error.

    `hard_accuracy` is the mean of the accuracies on the true triples and on hard negatives, at the same threshold.
    """

    def score_cases(cases: LabeledTriples) -> tuple[FloatArray, BoolArray]:
        scores = np.array(completer.score(triple for triple, _ in cases), float)
        return scores, np.array([label for _, label in cases], bool)

    require(test, "test has no triples.")
    threshold = DEFAULT_THRESHOLD
    if valid:
        valid_scores, valid_labels = score_cases(valid)
        threshold = max(CANDIDATE_THRESHOLDS, key=lambda value: _compute_accuracy(valid_scores, valid_labels, value))
    scores, labels = score_cases(test)
    metrics = {
        "accuracy": _compute_accuracy(scores, labels, threshold),
        "threshold": threshold,
        "brier": 100 * np.mean((np.nan_to_num(scores, nan=0.5) - labels) ** 2),
    }
    if hard_negatives := _sample_hard_negatives([triple for triple, is_true in test if is_true], completer.kb):
        true_positive_rate = _compute_accuracy(scores[labels], labels[labels], threshold)
        true_negative_rate = _compute_accuracy(*score_cases([(triple, False) for triple in hard_negatives]), threshold)
        metrics["hard_accuracy"] = (true_positive_rate + true_negative_rate) / 2
    return round_metrics(metrics)


def _compute_accuracy(scores: FloatArray, labels: BoolArray, threshold: float) -> float:
    """A NaN score fails both comparisons."""
    return 100 * float(np.mean(np.where(labels, scores >= threshold, scores < threshold)))


def _sample_hard_negatives(true_triples: list[Triple], kb: KnowledgeBase) -> list[Triple]:
    """Give each triple the tail of another with its relation, so that the types fit. A few results are true."""
    if not true_triples:
        return []
    tails_by_relation = defaultdict(list)
    for triple in true_triples:
        tails_by_relation[triple.relation].append(triple.tail)
    random = Random(0)
    corruptions = [triple._replace(tail=random.choice(tails_by_relation[triple.relation])) for triple in true_triples]
    return list(KnowledgeBase.from_triples(corruptions) - kb - KnowledgeBase.from_triples(true_triples))
