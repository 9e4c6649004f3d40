"""Candidates that a reviewer has rejected before."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation


class RejectionCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        rejected_keys = {index.compute_key(index[triple_id]) for triple_id in index.rejected_ids}
        for triple_id in context.select_candidates(triple_ids) if rejected_keys else ():
            if index.compute_key(index[triple_id]) in rejected_keys:
                yield Violation(triple_id, Reason.PREVIOUSLY_REJECTED)
