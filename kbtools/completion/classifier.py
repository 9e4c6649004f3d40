"""Triple classification: a logistic regression on the scores of the reranker and the judge."""

from collections.abc import Iterable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import scipy.special

from kbtools.completion.cross_encoder import compute_judge_logits
from kbtools.completion.predictor import LinkPredictor
from kbtools.completion.query import build_head_and_tail_queries
from kbtools.core.arrow import FloatArray
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple
from kbtools.metrics.calibration import fit_logistic


class TripleClassifier(NamedTuple):
    """The coefficients. The defaults are the prior that fitting is regularized toward."""

    mean_score_weight: float = 0.5  # Of the mean of the reranker's scores for the head query and the tail query.
    score_gap_weight: float = 0  # Of their absolute difference.
    judge_weight: float = 1
    intercept: float = 0

    def predict_probabilities(self, features: FloatArray) -> FloatArray:
        *weights, intercept = self
        return scipy.special.expit(features @ weights + intercept)


class CalibrationSplit(NamedTuple):
    predictor: LinkPredictor
    true_triples: list[Triple]  # Held out from `predictor`.


def compute_classifier_features(predictor: LinkPredictor, triples: Sequence[Triple]) -> FloatArray:
    """Return [triple, feature], in the order of the weights of `TripleClassifier`."""
    queries = [query._replace(fixed_answer=answer) for query, answer in build_head_and_tail_queries(triples)]
    scores = np.zeros(len(queries))
    for ranking in predictor.rank(queries):
        scores[ranking.query_index] = ranking.scores.item()
    tail_scores, head_scores = scores.reshape(-1, 2).T
    judge_logits = compute_judge_logits(predictor, triples)
    return np.column_stack([(tail_scores + head_scores) / 2, abs(tail_scores - head_scores), judge_logits])


def fit_classifier(splits: Iterable[CalibrationSplit], kb: KnowledgeBase) -> TripleClassifier:
    features = []
    labels: list[bool] = []
    for predictor, true_triples in splits:
        negatives = sample_negatives(true_triples, kb, Random(len(labels)))
        features.append(compute_classifier_features(predictor, true_triples + negatives))
        labels += [True] * len(true_triples) + [False] * len(negatives)
    return TripleClassifier(*fit_logistic(np.concatenate(features), np.array(labels), TripleClassifier()))


def sample_negatives(true_triples: Sequence[Triple], kb: KnowledgeBase, random: Random) -> list[Triple]:
    """Corrupt one field of each triple with that of a random triple of `kb`, and drop the known results."""
    fields = random.choices(Triple._fields, k=len(true_triples))
    corruptions = [
        triple._replace(**{field: getattr(kb[random.randrange(len(kb))], field)})
        for triple, field in zip(true_triples, fields, strict=True)
    ]
    return list(KnowledgeBase.from_triples(corruptions) - kb - KnowledgeBase.from_triples(true_triples))
