"""Triples that the extractor itself gives a low probability."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from kbtools.augment.candidates import CandidateSource
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation


@dataclass(frozen=True)
class ExtractionConfidenceCheck:
    min_scores: Mapping[str, float]  # By the relation as it was extracted.

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        for triple_id, candidate in context.select_candidates(triple_ids).items():
            if candidate.proposer == CandidateSource.TEXT and candidate.score is not None:
                # A violation must exceed its threshold, so a score of exactly `min_score` passes.
                min_score = self.min_scores.get(candidate.triple.relation, 0)
                yield Violation(triple_id, Reason.LOW_CONFIDENCE, (), 1 - candidate.score, 1 - min_score)
