"""How the relations of an index are related: which restate each other, and which negate each other."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from kbtools.augment.filtering.wording import Predicate, parse_wording
from kbtools.kb.schema import Schema, get_conceptnet_relations
from kbtools.language.names import split_relation_name

NEGATIVE_ADJECTIVE = re.compile(r"(?:un|in|im|non|dis)(\w+(?:ed|ble|ent|ant|ive|al|ar) (?:to|with|in|of|on|for))")


class DirectedRelation(NamedTuple):
    relation_id: int
    is_reversed: bool  # Head and tail are swapped.


class RelationTable:
    """The logic of each relation, from the schema and from its wording.

    "is inhibited by" is the inverse of "inhibits", and "does not inhibit" is its negation, with no schema.
    """

    def __init__(self, names: Sequence[str], schema: Schema) -> None:
        self.names = list(names)
        self.ids = {name: relation_id for relation_id, name in enumerate(names)}
        self.specs = [schema[name] for name in names]
        self.wordings = [schema.wording(name) for name in names]
        self.predicates = [parse_wording(wording) for wording in self.wordings]
        self.is_custom = [name not in get_conceptnet_relations() for name in names]
        equivalences, negations = self._find_links(schema)
        # Each list begins with the relation itself.
        self.equivalents = [_find_closure(relation_id, equivalences) for relation_id in range(len(names))]
        self.negations = [self._find_negations(equivalents, negations) for equivalents in self.equivalents]

    def __len__(self) -> int:
        return len(self.names)

    def _find_links(self, schema: Schema) -> tuple[list[set[DirectedRelation]], list[set[DirectedRelation]]]:
        """Return the direct equivalences and the direct negations of each relation."""
        equivalences: list[set[DirectedRelation]] = [set() for _ in self.names]
        negations: list[set[DirectedRelation]] = [set() for _ in self.names]
        readings_by_lemma: defaultdict[str, set[tuple[int, Predicate]]] = defaultdict(set)
        for relation_id, name in enumerate(self.names):
            if self.specs[relation_id].symmetric:
                equivalences[relation_id].add(DirectedRelation(relation_id, True))
            if (inverse_id := self.ids.get(schema.get_inverse(name) or "")) is not None:
                equivalences[relation_id].add(DirectedRelation(inverse_id, True))
            if (opposite_id := self.ids.get(schema.opposite(name) or "")) is not None:
                negations[relation_id].add(DirectedRelation(opposite_id, False))
            predicates = {self.predicates[relation_id]}
            if not self.is_custom[relation_id]:
                predicates.add(parse_wording(split_relation_name(name)))
            if adjective := NEGATIVE_ADJECTIVE.fullmatch(self.wordings[relation_id].removeprefix("is ")):
                predicates.add(parse_wording(f"not {adjective[1]}"))
            for predicate in predicates:
                readings_by_lemma[predicate.lemma].add((relation_id, predicate))
        for readings in readings_by_lemma.values():
            for (relation_id, predicate), (other_id, other) in permutations(readings, 2):
                if relation_id != other_id and (self.is_custom[relation_id] or self.is_custom[other_id]):
                    links = equivalences if predicate.is_negated == other.is_negated else negations
                    links[relation_id].add(DirectedRelation(other_id, predicate.is_passive != other.is_passive))
        return equivalences, negations

    def _find_negations(
        self, equivalents: list[DirectedRelation], negations: list[set[DirectedRelation]]
    ) -> list[DirectedRelation]:
        relations = {
            DirectedRelation(last.relation_id, first.is_reversed ^ negation.is_reversed ^ last.is_reversed)
            for first in equivalents
            for negation in negations[first.relation_id]
            for last in self.equivalents[negation.relation_id]
        }
        return sorted(relations.difference(equivalents))


def _find_closure(relation_id: int, links: list[set[DirectedRelation]]) -> list[DirectedRelation]:
    closure = [DirectedRelation(relation_id, False)]
    for member in closure:
        for link in sorted(links[member.relation_id]):
            reached = DirectedRelation(link.relation_id, link.is_reversed != member.is_reversed)
            if reached not in closure:
                closure.append(reached)
    return closure
