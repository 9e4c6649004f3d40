"""A second tail for the head of a functional relation, or a second head if it is inverse functional."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation

MAX_CITED_CANDIDATES = 16  # Bounds the violations at a hub. The first candidate that is accepted excludes the rest.


class FunctionalCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        specs = index.relations.specs
        is_constrained = [
            any(
                specs[relation.relation_id].functional or specs[relation.relation_id].inverse_functional
                for relation in equivalents
            )
            for equivalents in index.relations.equivalents
        ]
        mask = index.build_evidence_mask(triple_ids) & np.array(is_constrained, bool)[index.relation_ids]
        checked_ids = set(triple_ids)
        # For a constraint and its subject: the first triple with each value.
        first_ids: defaultdict[tuple[str, int], dict[int, int]] = defaultdict(dict)
        for triple_id in np.flatnonzero(mask).tolist():
            for constraint, subject, value in _list_assignments(context, triple_id):
                id_by_value = first_ids[constraint, subject]
                for other_value, other_id in id_by_value.items() if triple_id in checked_ids else ():
                    if other_value != value:
                        yield Violation(triple_id, Reason.FUNCTIONAL, (other_id,), detail=constraint)
                        if other_id < index.known_count:
                            break
                if len(id_by_value) < MAX_CITED_CANDIDATES:
                    id_by_value.setdefault(value, triple_id)


def _list_assignments(context: FilterContext, triple_id: int) -> Iterator[tuple[str, int, int]]:
    """Yield the description of each constraint on the triple, the concept that has one value, and that value."""
    index = context.index
    for triple in index.restate(index[triple_id]):
        name = index.relations.names[triple.relation]
        spec = index.relations.specs[triple.relation]
        head_concept, tail_concept = index.get_concepts(triple)
        if spec.functional:
            yield f"{name} for each head", head_concept, tail_concept
        if spec.inverse_functional:
            yield f"{name} for each tail", tail_concept, head_concept
