"""Triples beside one with the opposite relation: Synonym and Antonym, or "raises" and "lowers"."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.filtering.relations import DirectedRelation
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.augment.filtering.wording import load_word_lists

MAX_SHARED_FRACTION = 0.1  # Up to this share, pairs that have both relations are taken for errors.


class ExclusiveRelationCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        exclusions = _find_exclusions(index)
        for triple_id in triple_ids if exclusions else ():
            for triple in index.restate(index[triple_id]):
                for relation in exclusions.get(triple.relation, ()):
                    match_id = index.find_first_match(index.restate(triple.with_relation(relation)), triple_id)
                    if match_id is not None:
                        yield Violation(triple_id, Reason.OPPOSITE, (match_id,))


def _find_exclusions(index: TripleIndex) -> dict[int, list[DirectedRelation]]:
    relations = index.relations
    ids_by_word = defaultdict(list)
    for relation_id, (name, predicate) in enumerate(zip(relations.names, relations.predicates, strict=True)):
        if not predicate.is_negated:
            ids_by_word[predicate.lemma if relations.is_custom[relation_id] else name].append(relation_id)
    exclusions = defaultdict(list)
    for word_lists in load_word_lists()["exclusive_relations"]:
        id_lists = ([relation_id for word in words for relation_id in ids_by_word[word]] for words in word_lists)
        for first_id, second_id in product(*id_lists):
            is_reversed = relations.predicates[first_id].is_passive != relations.predicates[second_id].is_passive
            if not (relations.is_custom[first_id] and _are_compatible(index, first_id, second_id)):
                exclusions[first_id].append(DirectedRelation(second_id, is_reversed))
                exclusions[second_id].append(DirectedRelation(first_id, is_reversed))
    return exclusions


def _are_compatible(index: TripleIndex, first_id: int, second_id: int) -> bool:
    """Return whether the knowledge base gives many pairs both relations, as UMLS does "causes" and "prevents"."""
    pair_codes = index.head_ids * len(index.names) + index.tail_ids
    first_pairs = pair_codes[index.is_original & (index.relation_ids == first_id)]
    second_pairs = pair_codes[index.is_original & (index.relation_ids == second_id)]
    shared_count = len(np.intersect1d(first_pairs, second_pairs))
    return shared_count > 1 + MAX_SHARED_FRACTION * min(len(first_pairs), len(second_pairs))
