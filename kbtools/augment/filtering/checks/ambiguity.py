"""Names that fit several resources, so that the candidate could be attached to the wrong one."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.kb.linking import get_linker


class AmbiguityCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        if not index.kb.nodes.has_terms:
            return
        unlinked = [
            (triple_id, index.get_name(entity_id))
            for triple_id in triple_ids
            for entity_id in index[triple_id][::2]
            if entity_id >= len(index.kb.nodes) and not index.terms[entity_id].is_valid
        ]
        flags = get_linker(index.kb).find_ambiguous([name for _, name in unlinked])
        for (triple_id, name), is_ambiguous in zip(unlinked, flags, strict=True):
            if is_ambiguous:
                yield Violation(triple_id, Reason.AMBIGUOUS_NAME, detail=name)
