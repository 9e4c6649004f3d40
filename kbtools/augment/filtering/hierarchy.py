"""The class hierarchy of an index, and breadth-first search that remembers the triples on each path."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kbtools.augment.filtering.index import TripleIndex
from kbtools.core.arrow import BoolArray


class Vertex(NamedTuple):
    """A concept as a class or as an individual. They are apart, since a class's own type is not its members' type."""

    concept_id: int
    is_individual: bool = False


type Edges[V] = Mapping[V, Sequence[tuple[V, int]]]  # For a vertex, each neighbor with the id of the linking triple.


class SearchTree[V]:
    """The vertices that `sources` reach through triples with ids under `before_id`, to any depth."""

    def __init__(self, edges: Edges[V], sources: Iterable[V], before_id: int, max_depth: int | None = None) -> None:
        self._parents: dict[V, tuple[V, int] | None] = dict.fromkeys(sources)
        level = list(self._parents)
        depth = 0
        while level and depth != max_depth:
            next_level = []
            for vertex in level:
                for neighbor, triple_id in edges.get(vertex, ()):
                    if triple_id < before_id and neighbor not in self._parents:
                        self._parents[neighbor] = (vertex, triple_id)
                        next_level.append(neighbor)
            level = next_level
            depth += 1

    @property
    def vertices(self) -> Iterable[V]:
        """In order of distance."""
        return self._parents.keys()

    def __contains__(self, vertex: V) -> bool:
        return vertex in self._parents

    def trace_path(self, vertex: V) -> tuple[V, list[int]]:
        """Return the source from which `vertex` was reached, and the triple ids of the path from there."""
        triple_ids = []
        while parent := self._parents[vertex]:
            vertex, triple_id = parent
            triple_ids.append(triple_id)
        return vertex, triple_ids[::-1]


class Hierarchy:
    """The subclass, instance, equivalence and disjointness edges among the triples that `mask` selects."""

    def __init__(self, index: TripleIndex, mask: BoolArray) -> None:
        self._index = index
        self.parents: defaultdict[Vertex, list[tuple[Vertex, int]]] = defaultdict(list)
        self.children: defaultdict[Vertex, list[tuple[Vertex, int]]] = defaultdict(list)
        self.disjoint_classes: defaultdict[Vertex, list[tuple[Vertex, int]]] = defaultdict(list)
        specs = index.relations.specs
        is_relevant = [
            any(specs[relation.relation_id].hierarchy or specs[relation.relation_id].disjoint for relation in relations)
            for relations in index.relations.equivalents
        ]
        mask = mask & index.relates_concepts & np.array(is_relevant, bool)[index.relation_ids]
        for triple_id in np.flatnonzero(mask).tolist():
            for child, parent in self.get_parent_edges(triple_id):
                self.parents[child].append((parent, triple_id))
                self.children[parent].append((child, triple_id))
            if pair := self.get_disjoint_pair(triple_id):
                self.disjoint_classes[pair[0]].append((pair[1], triple_id))
                self.disjoint_classes[pair[1]].append((pair[0], triple_id))

    def get_parent_edges(self, triple_id: int) -> list[tuple[Vertex, Vertex]]:
        """Return the (child, parent) pairs that a triple states."""
        edges = []
        for head, relation, tail in self._index.restate(self._index[triple_id]):
            kind = self._index.relations.specs[relation].hierarchy
            child = self._index.get_noun_concept(head)
            parent = self._index.get_noun_concept(tail)
            if kind:
                edges.append((Vertex(child, is_individual=kind == "instance"), Vertex(parent)))
            if kind == "equivalent":
                edges.append((Vertex(child, is_individual=True), Vertex(parent, is_individual=True)))
        return list(dict.fromkeys(edges))

    def get_disjoint_pair(self, triple_id: int) -> tuple[Vertex, Vertex] | None:
        head, relation, tail = self._index[triple_id]
        if not self._index.relations.specs[relation].disjoint:
            return None
        return Vertex(self._index.get_noun_concept(head)), Vertex(self._index.get_noun_concept(tail))

    def find_disjointness(
        self, first: SearchTree[Vertex], second: SearchTree[Vertex], before_id: int
    ) -> tuple[Vertex, int, Vertex] | None:
        """Return a class of `first`, a disjointness triple under `before_id`, and its other class, in `second`."""
        for vertex in first.vertices:
            for other, triple_id in self.disjoint_classes.get(vertex, ()):
                if other in second and triple_id < before_id:
                    return vertex, triple_id, other
        return None
