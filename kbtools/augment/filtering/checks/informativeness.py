"""Extracted triples with a head or tail that names nothing, such as "certain things"."""

from collections.abc import Iterator, Sequence

from kbtools.augment.candidates import CandidateSource
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.augment.filtering.wording import load_word_lists


class InformativenessCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        vague_words = set(load_word_lists()["vague_words"])
        for triple_id, candidate in context.select_candidates(triple_ids).items():
            is_vague = any(vague_words.issuperset(phrase.split()) for phrase in candidate.triple.entities)
            if is_vague and candidate.proposer == CandidateSource.TEXT:
                yield Violation(triple_id, Reason.UNINFORMATIVE)
