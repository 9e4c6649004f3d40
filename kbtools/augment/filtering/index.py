"""One table of the known triples and the candidates, with lookups by concept."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.augment.filtering.relations import DirectedRelation, RelationTable
from kbtools.augment.linking import LinkedTriple, find_node_ids_by_term
from kbtools.core.arrow import BoolArray, IntArray, dictionary_encode, to_mask, to_string_array
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.concept_view import get_concept_view
from kbtools.kb.linking import get_linker
from kbtools.language.names import Triple
from kbtools.language.phrase_keys import Slot


class EncodedTriple(NamedTuple):
    """A triple as entity ids and a relation id."""

    head: int
    relation: int
    tail: int

    def reverse(self) -> EncodedTriple:
        return EncodedTriple(self.tail, self.relation, self.head)

    def with_relation(self, relation: DirectedRelation) -> EncodedTriple:
        triple = EncodedTriple(self.head, relation.relation_id, self.tail)
        return triple.reverse() if relation.is_reversed else triple


class SortedColumn:
    """The triple ids for each value of an integer column, found by binary search."""

    def __init__(self, values: IntArray) -> None:
        self._triple_ids = np.argsort(values, kind="stable")
        self._values = values[self._triple_ids]

    def find(self, value: int) -> IntArray:
        """Return the ids in ascending order."""
        return self._triple_ids[self._values.searchsorted(value) : self._values.searchsorted(value + 1)]


class TripleIndex:
    """The triples of `kb`, then those that its class expressions entail, its rejections, and the candidates.

    Candidates come in order of precedence, so a triple conflicts only with those that have a lower id.
    An entity is a node of `kb` or a new name. Entities that the linker gives one key in a slot are one concept there.
    """

    def __init__(self, kb: KnowledgeBase, candidates: Sequence[LinkedTriple] = ()) -> None:
        self.kb = kb
        self.linked_candidates = candidates
        view = get_concept_view(kb)
        known_columns, is_known_concept_triple = _merge_view(kb, view)
        rejected = [LinkedTriple(triple) for triple in get_linker(kb).link_triples(kb.rejected, inflect=False)]
        new_triples = [*rejected, *candidates]
        self.known_count = known_columns.shape[1]
        self.rejected_ids = range(self.known_count, self.known_count + len(rejected))
        self.candidate_ids = range(self.rejected_ids.stop, self.rejected_ids.stop + len(candidates))

        known_relations = view.relations.names.to_pylist()
        new_relations = [linked.triple.relation for linked in new_triples]
        self.relations = RelationTable(list(dict.fromkeys([*known_relations, *new_relations])), kb.schema)
        entity_ids = self._encode_entities(new_triples)
        self.head_ids = np.concatenate([known_columns[0], entity_ids[::2]])
        self.tail_ids = np.concatenate([known_columns[2], entity_ids[1::2]])
        self.relation_ids = np.concatenate(
            [self._encode_relations(known_relations)[known_columns[1]], self._encode_relations(new_relations)]
        )
        self.is_original = np.arange(len(self)) < self.known_count
        self.is_original[: len(kb)] = ~kb.generated
        # False for an ontology's declarations and annotations.
        self.relates_concepts = np.concatenate([is_known_concept_triple, np.ones(len(new_triples), bool)])

        # [relation, head/tail]: 0 for a noun slot and 1 for a verb slot, which is the row in `concept_ids`.
        slots = [get_linker(kb).get_slots(name) for name in self.relations.names]
        self._slot_rows = np.array([[slot == Slot.VERB for slot in pair] for pair in slots], np.int8).reshape(-1, 2)
        self.concept_ids = self._encode_concepts([Slot.NOUN, Slot.VERB] if self._slot_rows.any() else [Slot.NOUN])
        self._concept_count = int(self.concept_ids.max(initial=0)) + 1
        self.head_concepts = self.concept_ids[self._slot_rows[self.relation_ids, 0], self.head_ids]
        self.tail_concepts = self.concept_ids[self._slot_rows[self.relation_ids, 1], self.tail_ids]
        head_codes = self.head_concepts * len(self.relations) + self.relation_ids
        self._by_head = SortedColumn(head_codes)
        self._by_tail = SortedColumn(self.tail_concepts * len(self.relations) + self.relation_ids)
        self._by_triple = SortedColumn(head_codes * self._concept_count + self.tail_concepts)

    def _encode_relations(self, names: Iterable[str]) -> IntArray:
        return np.array([self.relations.ids[name] for name in names], np.int64)

    def _encode_entities(self, triples: Sequence[LinkedTriple]) -> IntArray:
        """Set `names` and `terms`, and return the entity id of each head and tail of `triples`."""
        nodes = self.kb.nodes
        names = [name for linked in triples for name in linked.triple.entities]
        terms = [term for linked in triples for term in linked.terms[::2]]
        has_term = np.array([term is not None for term in terms], bool)
        node_ids = np.where(
            has_term, find_node_ids_by_term(self.kb, terms), get_linker(self.kb).link(names, inflect=False)
        )
        entity_ids = node_ids.astype(np.int64)
        new_entities: dict[tuple[str, str | None], int] = {}
        for index in np.flatnonzero(node_ids < 0).tolist():
            entity_ids[index] = new_entities.setdefault((names[index], terms[index]), len(nodes) + len(new_entities))
        self.names = pa.concat_arrays([nodes.names, to_string_array(name for name, _ in new_entities)])
        self.terms = pa.concat_arrays([nodes.terms, to_string_array(term for _, term in new_entities)])
        self.is_literal = to_mask(pc.starts_with(self.terms, '"'))
        return entity_ids

    def _encode_concepts(self, slots: list[Slot]) -> IntArray:
        """Return [slot, entity]: the concept ids."""
        linker = get_linker(self.kb)
        new_names = self.names[len(self.kb.nodes) :].to_pylist()
        keys = [pa.concat_arrays([linker.get_node_keys(slot), linker.compute_keys(new_names, slot)]) for slot in slots]
        if self.terms.null_count < len(self.terms):
            # Of the terms that share a name, the first resource, or else the first literal, stands for the bare name.
            uses_term = to_mask(pc.is_valid(self.terms)).copy()
            term_ids = np.concatenate([np.flatnonzero(uses_term & ~self.is_literal), np.flatnonzero(self.is_literal)])
            codes = dictionary_encode(keys[0].take(term_ids)).indices.to_numpy()
            uses_term[term_ids[np.unique(codes, return_index=True)[1]]] = False
            keys = [pc.if_else(uses_term, self.terms, slot_keys) for slot_keys in keys]
        concept_ids = dictionary_encode(pa.concat_arrays(keys)).indices.to_numpy()
        return concept_ids.astype(np.int64).reshape(len(slots), len(self.names))

    def __len__(self) -> int:
        return len(self.head_ids)

    def __getitem__(self, triple_id: int) -> EncodedTriple:
        return EncodedTriple(
            self.head_ids.item(triple_id), self.relation_ids.item(triple_id), self.tail_ids.item(triple_id)
        )

    def get_name(self, entity_id: int) -> str:
        return self.names[entity_id].as_py()

    def decode(self, triple: EncodedTriple) -> Triple:
        return Triple(self.get_name(triple.head), self.relations.names[triple.relation], self.get_name(triple.tail))

    def get_triple(self, triple_id: int) -> Triple:
        return self.decode(self[triple_id])

    def get_noun_concept(self, entity_id: int) -> int:
        return self.concept_ids.item(0, entity_id)

    def get_concepts(self, triple: EncodedTriple) -> tuple[int, int]:
        """Return the concepts of the head and the tail, each in the slot that the relation gives it."""
        head_row, tail_row = self._slot_rows[triple.relation].tolist()
        return self.concept_ids.item(head_row, triple.head), self.concept_ids.item(tail_row, triple.tail)

    def _compute_code(self, triple: EncodedTriple) -> int:
        head_concept, tail_concept = self.get_concepts(triple)
        return (head_concept * len(self.relations) + triple.relation) * self._concept_count + tail_concept

    def compute_key(self, triple: EncodedTriple) -> int:
        """Return a number that is equal for triples that restate each other."""
        return min(map(self._compute_code, self.restate(triple)))

    def restate(self, triple: EncodedTriple) -> list[EncodedTriple]:
        """Return `triple`, and then the same statement in each equivalent, inverse or symmetric relation."""
        return [triple.with_relation(relation) for relation in self.relations.equivalents[triple.relation]]

    def negate(self, triple: EncodedTriple) -> list[EncodedTriple]:
        """Return the triples that deny `triple`."""
        return [triple.with_relation(relation) for relation in self.relations.negations[triple.relation]]

    def excludes_reverse(self, triple: EncodedTriple) -> bool:
        """Return whether `triple` and its reverse cannot both hold."""
        specs = (self.relations.specs[restated.relation] for restated in self.restate(triple))
        return any(spec.acyclic or spec.asymmetric for spec in specs) and len(set(self.get_concepts(triple))) == 2

    def find_stated(self, triple: EncodedTriple) -> int | None:
        """Return the index in `kb` of the triple with exactly these nodes and this relation."""
        match_ids = takewhile(lambda match: match < len(self.kb), self._by_triple.find(self._compute_code(triple)))
        return next((int(match_id) for match_id in match_ids if self[match_id] == triple), None)

    def find_first_match(self, triples: Iterable[EncodedTriple], before_id: int) -> int | None:
        """Return the lowest id under `before_id` of a known triple or candidate that matches any of `triples`."""
        first_id = before_id
        for triple in triples:
            match_ids = map(int, self._by_triple.find(self._compute_code(triple)))
            first_id = min(first_id, next((match for match in match_ids if match not in self.rejected_ids), before_id))
        return first_id if first_id < before_id else None

    def find_by_head(self, entity_id: int, relation_id: int) -> IntArray:
        """Return the ids, in ascending order, of the triples with this relation and the concept of this head."""
        concept_id = self.concept_ids.item(self._slot_rows.item(relation_id, 0), entity_id)
        return self._by_head.find(concept_id * len(self.relations) + relation_id)

    def find_by_tail(self, entity_id: int, relation_id: int) -> IntArray:
        concept_id = self.concept_ids.item(self._slot_rows.item(relation_id, 1), entity_id)
        return self._by_tail.find(concept_id * len(self.relations) + relation_id)

    def build_evidence_mask(self, triple_ids: Sequence[int]) -> BoolArray:
        """Return which triples can be evidence: the known ones, and `triple_ids`, which may yet be accepted."""
        mask = np.arange(len(self)) < self.known_count
        mask[list(triple_ids)] = True
        return mask

    @cached_property
    def is_original_entity(self) -> BoolArray:
        """Which entities occur in an original triple."""
        entity_ids = np.concatenate([self.head_ids[self.is_original], self.tail_ids[self.is_original]])
        return np.bincount(entity_ids, minlength=len(self.names)) > 0


def _merge_view(kb: KnowledgeBase, view: KnowledgeBase) -> tuple[IntArray, BoolArray]:
    """Return [head/relation/tail, triple] for `kb` and then for what only `view` has, and which are in `view`."""
    columns = np.stack([kb.head_ids, kb.relation_ids, kb.tail_ids])
    if view is kb:
        return columns, np.ones(len(kb), bool)
    view_columns = np.stack([view.head_ids, view.relation_ids, view.tail_ids])
    shape = (len(kb.nodes), len(view.relations), len(kb.nodes))
    codes = np.ravel_multi_index(tuple(columns), shape)
    view_codes = np.ravel_multi_index(tuple(view_columns), shape)
    entailed = view_columns[:, ~np.isin(view_codes, codes)]
    is_in_view = np.concatenate([np.isin(codes, view_codes), np.ones(entailed.shape[1], bool)])
    return np.concatenate([columns, entailed], axis=1), is_in_view
