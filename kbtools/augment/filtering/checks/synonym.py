"""Triples that restate another with a node that the knowledge base itself declares to be the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.filtering.violations import Reason, Violation


class SynonymCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        relations = index.relations
        is_identity = [
            name == "Synonym" or spec.hierarchy == "equivalent"
            for name, spec in zip(relations.names, relations.specs, strict=True)
        ]
        synonyms = _group_synonyms(index, is_identity)
        for triple_id in triple_ids if synonyms else ():
            triple = index[triple_id]
            if is_identity[triple.relation]:
                continue
            for role, entity_id in (("head", triple.head), ("tail", triple.tail)):
                for synonym_id, link_id in synonyms.get(index.get_noun_concept(entity_id), ()):
                    substituted = triple._replace(**{role: synonym_id})
                    if (match_id := index.find_first_match(index.restate(substituted), triple_id)) is not None:
                        yield Violation(triple_id, Reason.SYNONYM, (match_id, link_id))


def _group_synonyms(index: TripleIndex, is_identity: list[bool]) -> dict[int, list[tuple[int, int]]]:
    """Return for a concept the entity id of each synonym, with the id of the original triple that declares it."""
    synonyms = defaultdict(list)
    mask = index.is_original & index.relates_concepts & np.array(is_identity, bool)[index.relation_ids]
    for link_id in np.flatnonzero(mask).tolist():
        head, _, tail = index[link_id]
        synonyms[index.get_noun_concept(head)].append((tail, link_id))
        synonyms[index.get_noun_concept(tail)].append((head, link_id))
    return synonyms
