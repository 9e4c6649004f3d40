"""A link prediction query: a triple with its head or its tail missing."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from kbtools.language.names import Triple, normalize_node_name

MASK = "?"


class Query(NamedTuple):
    anchor: str  # The entity that is given.
    relation: str
    is_inverse: bool  # The anchor is the tail, and the head is missing.
    fixed_answer: str | None = None  # Skips retrieval: this is the only candidate.
    proposals: Mapping[str, float] = {}  # DualTKB's answers, with their probabilities.

    @classmethod
    def from_masked_triple(cls, triple: Triple) -> Query:
        is_inverse = triple.head == MASK
        return cls(triple.tail if is_inverse else triple.head, triple.relation, is_inverse)

    def to_triple(self, answer: str) -> Triple:
        if self.is_inverse:
            return Triple(answer, self.relation, self.anchor)
        return Triple(self.anchor, self.relation, answer)

    @property
    def forced_candidates(self) -> Mapping[str, float]:
        """The candidates that don't depend on retrieval, with their proposal probabilities."""
        return self.proposals if self.fixed_answer is None else {self.fixed_answer: 0}


def build_head_and_tail_queries(triples: Iterable[Triple]) -> list[tuple[Query, str]]:
    """Return the tail query and then the head query of each triple, each with its answer."""
    pairs = []
    for head, relation, tail in triples:
        pairs.append((Query(head, relation, is_inverse=False), tail))
        pairs.append((Query(tail, relation, is_inverse=True), head))
    return pairs


class AnswerIndex:
    """The true answers of the queries of `triples`, which the filtered setting removes from the negatives."""

    def __init__(self, get_entity_id: Callable[[str], int], triples: Iterable[Triple]) -> None:
        self._get_entity_id = get_entity_id
        self._answer_ids: dict[tuple[int | str, str, bool], set[int]] = defaultdict(set)
        for query, answer in build_head_and_tail_queries(triples):
            if (answer_id := get_entity_id(answer)) >= 0:
                self._answer_ids[self._get_key(query)].add(answer_id)

    def get_answer_ids(self, query: Query) -> list[int]:
        return list(self._answer_ids.get(self._get_key(query), ()))

    def _get_key(self, query: Query) -> tuple[int | str, str, bool]:
        anchor_id = self._get_entity_id(query.anchor)
        return anchor_id if anchor_id >= 0 else normalize_node_name(query.anchor), query.relation, query.is_inverse
