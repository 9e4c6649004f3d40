"""Triples after which a class or an individual would belong to two disjoint classes."""

from collections.abc import Iterator, Sequence

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.hierarchy import Hierarchy, SearchTree, Vertex
from kbtools.augment.filtering.violations import Reason, Violation


class DisjointnessCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        if not any(spec.disjoint for spec in index.relations.specs):
            return
        hierarchy = Hierarchy(index, index.build_evidence_mask(triple_ids))
        for triple_id in triple_ids:
            # Evidence of known triples is preferred, since a candidate may yet be rejected.
            for before_id in sorted({min(index.known_count, triple_id), triple_id}):
                if (evidence_ids := _find_evidence(hierarchy, triple_id, before_id)) is not None:
                    yield Violation(triple_id, Reason.DISJOINT, tuple(dict.fromkeys(evidence_ids)))
                    break


def _find_evidence(hierarchy: Hierarchy, triple_id: int, before_id: int) -> list[int] | None:
    """Return the triples under `before_id` that the triple conflicts with, or None."""
    if pair := hierarchy.get_disjoint_pair(triple_id):
        overlap = _Overlap(hierarchy, pair[0], before_id)
        return overlap.trace_path(pair[1]) if pair[1] in overlap.classes else None
    for child, parent in hierarchy.get_parent_edges(triple_id):
        ancestors = SearchTree(hierarchy.parents, [parent], before_id)
        if any(ancestor in hierarchy.disjoint_classes for ancestor in ancestors.vertices):
            overlap = _Overlap(hierarchy, child, before_id)
            if disjointness := hierarchy.find_disjointness(overlap.classes, ancestors, before_id):
                old_class, axiom_id, new_class = disjointness
                return [*overlap.trace_path(old_class), axiom_id, *ancestors.trace_path(new_class)[1]]
    return None


class _Overlap:
    """The classes that share a member with `vertex`: the ancestors of its descendants."""

    def __init__(self, hierarchy: Hierarchy, vertex: Vertex, before_id: int) -> None:
        self._descendants = SearchTree(hierarchy.children, [vertex], before_id)
        self.classes = SearchTree(hierarchy.parents, self._descendants.vertices, before_id)

    def trace_path(self, vertex: Vertex) -> list[int]:
        member, upward_ids = self.classes.trace_path(vertex)
        return [*self._descendants.trace_path(member)[1], *upward_ids]
