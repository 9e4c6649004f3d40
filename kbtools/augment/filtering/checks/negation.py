"""Triples that another denies, as "does not inhibit" denies "inhibits", or that deny another."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation


class NegationCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        for triple_id in triple_ids:
            if (match_id := index.find_first_match(index.negate(index[triple_id]), triple_id)) is not None:
                yield Violation(triple_id, Reason.NEGATION, (match_id,))
