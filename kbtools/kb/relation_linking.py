"""Mapping relation names to the predicates that a knowledge base uses."""

import re
from collections.abc import Sequence

import numpy as np

from kbtools.core.arrow import BoolArray, IntArray
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.ontology.terms import find_builtin_nodes
from kbtools.language.names import normalize_identifier

HIERARCHY_RELATIONS = ("IsA", "InstanceOf")  # These are linked last, as the predicate depends on the head.


class RelationLinker:
    """Links a relation by its name, IRI, aliases or wording, and ConceptNet's IsA to the KB's own hierarchy."""

    def __init__(self, kb: KnowledgeBase) -> None:
        self._kb = kb
        self._names = dict.fromkeys([*kb.relations.names.to_pylist(), *kb.schema.own, *kb.schema.inferred])
        # Where spellings collide, the later entry wins: a name overrides a wording.
        self._name_by_key = {_compute_key(kb.schema.wording(name)): name for name in reversed(self._names)}
        self._name_by_key |= {_compute_key(name): name for name in reversed(self._names)}

    def link_relations(self, relations: Sequence[str]) -> list[str]:
        linked = {relation: self._link_relation(relation) for relation in set(relations)}
        return [linked[relation] for relation in relations]

    def _link_relation(self, relation: str) -> str:
        name = relation if relation in self._names else self._kb.schema.canonical(relation)
        if name in self._names or name in HIERARCHY_RELATIONS:
            return name
        local_name = re.sub(r"^\w+:(?=\w+$)", "", name)  # Of a prefixed name such as rdfs:subClassOf.
        keys = map(_compute_key, (name, self._kb.schema.wording(name), local_name))
        return next((self._name_by_key[key] for key in keys if key in self._name_by_key), name)

    def resolve_hierarchy(
        self, relations: Sequence[str], heads: Sequence[str], head_ids: IntArray, tail_ids: IntArray
    ) -> list[str]:
        """Replace IsA and InstanceOf, where the KB lacks them, by its subclass or its instance relation."""
        resolved = list(relations)
        indices = [i for i, name in enumerate(relations) if name in HIERARCHY_RELATIONS and name not in self._names]
        if not indices:
            return resolved
        subclass_relation, is_subclass, is_superclass = self._find_hierarchy("subclass")
        instance_relation, is_instance, is_type = self._find_hierarchy("instance")
        is_class = is_subclass | is_superclass | is_type
        for index in indices:
            head_id = head_ids[index]
            if relations[index] == "InstanceOf":
                is_individual = True
            elif head_id >= 0:
                is_individual = is_instance[head_id] and not is_class[head_id]
            else:
                # A new head is an individual if it is a name, or if the class has only individuals so far.
                has_only_instances = tail_ids[index] >= 0 and is_type[tail_ids[index]] > is_superclass[tail_ids[index]]
                is_individual = not heads[index].islower() and (has_only_instances or self._has_lower_case(is_class))
            preferred = instance_relation if is_individual else subclass_relation
            resolved[index] = preferred or subclass_relation or instance_relation or relations[index]
        return resolved

    def _has_lower_case(self, is_class: BoolArray) -> bool:
        """Return whether the first class has a lower-case name, so that a capital marks an individual."""
        return bool(is_class.any()) and self._kb.nodes[is_class.argmax()].islower()

    def _find_hierarchy(self, kind: str) -> tuple[str | None, BoolArray, BoolArray]:
        """Return the most frequent hierarchy relation of `kind`, and which nodes are its heads and its tails."""
        kb = self._kb
        is_hierarchy = np.array([kb.schema[name].hierarchy == kind for name in kb.relations.names.to_pylist()], bool)
        mask = is_hierarchy[kb.relation_ids] & ~find_builtin_nodes(kb)[kb.tail_ids]
        is_head = np.bincount(kb.head_ids[mask], minlength=len(kb.nodes)) > 0
        is_tail = np.bincount(kb.tail_ids[mask], minlength=len(kb.nodes)) > 0
        if mask.any():
            return kb.relations[np.bincount(kb.relation_ids[mask]).argmax()], is_head, is_tail
        return next((name for name in self._names if kb.schema[name].hierarchy == kind), None), is_head, is_tail


def _compute_key(relation: str) -> str:
    """Return a key under which `capitalOf`, `capital_of` and `is the capital of` are equal."""
    return normalize_identifier(re.sub(r"^is (?:(?:an?|the) )?(?=\S+ \S)", "", relation))
