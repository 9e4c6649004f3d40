"""Triples that restate another: the same concepts, in the same, an equivalent or an inverse relation."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation


class DuplicateCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        for triple_id in triple_ids:
            triple = index[triple_id]
            if (match_id := index.find_first_match(index.restate(triple), triple_id)) is not None:
                is_reversed = index.head_concepts[match_id] != index.head_concepts[triple_id]
                yield Violation(triple_id, Reason.REVERSED_DUPLICATE if is_reversed else Reason.DUPLICATE, (match_id,))
