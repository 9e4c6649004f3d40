"""Candidates that the judge is confident are false."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from kbtools.augment.candidates import Candidate, CandidateSource
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.judge.calibration import Classifier, Features
from kbtools.language.morphology import get_word_forms
from kbtools.language.names import Triple

RANDOM_ERROR_RATE = 0.5  # At this error rate the judge is no better than random, so its confidence becomes 0.
DOMAIN_SAMPLE_SIZE = 100
DOMAIN_PRIOR_COUNT = 10  # Imaginary triples that the judge believes, so that a few odd triples change little.


@dataclass(frozen=True)
class PlausibilityCheck:
    classifier: Classifier
    threshold: float
    prediction_threshold: float  # For a completer's candidates. Most are false, so less confidence is enough.
    extraction_threshold: float  # For candidates from a document. Few are false, so more confidence is needed.

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        candidates = {
            triple_id: candidate
            for triple_id, candidate in context.select_candidates(triple_ids).items()
            if context.scorer.knows_relation(context.index.get_triple(triple_id).relation)
        }
        if not candidates:
            return
        confidences = self.classifier.predict(compute_features(context, list(candidates)))
        # A bare singular can have another sense, as "globe" has, so a document's fact is read in the plural too.
        pairs = enumerate(candidates.items())
        rows = {row: triple_id for row, (triple_id, item) in pairs if item.is_from_document and confidences[row] > 0.5}
        plural_confidences = self.classifier.predict(compute_features(context, list(rows.values()), pluralize=True))
        confidences[list(rows)] = np.minimum(confidences[list(rows)], plural_confidences)
        cache_key = ("judge error rate", type(context.scorer), repr(self.classifier))
        error_rate = context.index.kb.get_or_build_index(cache_key, lambda: self._estimate_error_rate(context))
        confidences *= max(0, 1 - error_rate / RANDOM_ERROR_RATE)
        for (triple_id, candidate), confidence in zip(candidates.items(), confidences.tolist(), strict=True):
            yield Violation(triple_id, Reason.IMPLAUSIBLE, (), confidence, self._get_threshold(candidate))

    def _get_threshold(self, candidate: Candidate) -> float:
        if candidate.proposer == CandidateSource.COMPLETER:
            return self.prediction_threshold
        return self.extraction_threshold if candidate.is_from_document else self.threshold

    def _estimate_error_rate(self, context: FilterContext) -> float:
        """Return the share of the knowledge base's own triples that the judge takes for false.

        It is high for a fictional world or another language, and then lowers every confidence.
        """
        index = context.index
        is_known_relation = np.array(list(map(context.scorer.knows_relation, index.relations.names)), bool)
        mask = (index.is_original & index.relates_concepts & is_known_relation[index.relation_ids])[: len(index.kb)]
        shuffled_ids = np.random.default_rng(0).permutation(np.flatnonzero(mask))
        sample_ids = shuffled_ids[np.argsort(-index.kb.weights[shuffled_ids], kind="stable")[:DOMAIN_SAMPLE_SIZE]]
        confidences = self.classifier.predict(compute_features(context, sample_ids.tolist()))
        return int(np.count_nonzero(confidences > 0.5)) / (len(sample_ids) + DOMAIN_PRIOR_COUNT)


def compute_features(context: FilterContext, triple_ids: Sequence[int], *, pluralize: bool = False) -> list[Features]:
    """A head that is a rare word, or new to the knowledge base, may be a specialist term that the judge misreads."""
    triples = list(map(context.verbalize, triple_ids))
    logits = context.scorer.score_truth(list(map(_pluralize_head, triples)) if pluralize else triples)
    rarities = context.scorer.measure_rarity([triple.head for triple in triples])
    is_known = context.index.is_original_entity[context.index.head_ids[list(triple_ids)]]
    return [
        {"judge_logit": logit, "head_rarity": rarity, "has_known_head": has_known_head}
        for logit, rarity, has_known_head in zip(logits, rarities, is_known.tolist(), strict=True)
    ]


def _pluralize_head(triple: Triple) -> Triple:
    modifiers, space, noun = triple.head.rpartition(" ")
    return triple._replace(head=modifiers + space + (get_word_forms(noun).s or noun))
