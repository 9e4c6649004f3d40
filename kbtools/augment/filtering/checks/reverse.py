"""Triples of an acyclic or asymmetric relation whose reverse is stated."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation


class ReverseCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        for triple_id in triple_ids:
            triple = index[triple_id]
            if index.excludes_reverse(triple):
                match_id = index.find_first_match(index.restate(triple.reverse()), triple_id)
                if match_id is not None:
                    yield Violation(triple_id, Reason.REVERSE, (match_id,))
