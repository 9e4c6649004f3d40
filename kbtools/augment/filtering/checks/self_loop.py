"""Triples whose head and tail are one concept."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation


class SelfLoopCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        for triple_id in triple_ids:
            head, _, tail = index[triple_id]
            # As nouns, since "paint UsedFor painting" is no self-loop.
            if index.get_noun_concept(head) == index.get_noun_concept(tail):
                yield Violation(triple_id, Reason.SELF_LOOP)
