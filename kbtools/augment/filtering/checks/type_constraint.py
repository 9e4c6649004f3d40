"""Heads and tails outside the domain or the range of their relation."""

from collections.abc import Iterator, Sequence
from functools import cache, partial

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.hierarchy import Hierarchy, SearchTree, Vertex
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.kb.linking import get_linker
from kbtools.kb.schema import TypeConstraint


class TypeConstraintCheck:
    """Only original triples give a node's types. A node with no type satisfies every constraint."""

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        specs = index.relations.specs
        constraints = {constraint for spec in specs for constraint in (*spec.head_constraints, *spec.tail_constraints)}
        if not constraints:
            return
        class_names = list({name for constraint in constraints for name in constraint})
        node_ids = dict(zip(class_names, get_linker(index.kb).link(class_names).tolist(), strict=True))
        find_evidence = cache(partial(_find_evidence, index, Hierarchy(index, index.is_original), node_ids))
        for triple_id in triple_ids:
            for head, relation, tail in index.restate(index[triple_id]):
                spec = specs[relation]
                assignments = [("head", head, constraint) for constraint in spec.head_constraints]
                assignments += [("tail", tail, constraint) for constraint in spec.tail_constraints]
                for role, entity_id, constraint in assignments:
                    if evidence_ids := find_evidence(entity_id, constraint):
                        classes = (
                            index.get_name(node_ids[name]) if node_ids[name] >= 0 else name for name in constraint
                        )
                        detail = f"{role} of {index.relations.names[relation]} to be a {' or '.join(classes)}"
                        yield Violation(triple_id, Reason.WRONG_TYPE, evidence_ids, detail=detail)


def _find_evidence(
    index: TripleIndex, hierarchy: Hierarchy, node_ids: dict[str, int], entity_id: int, constraint: TypeConstraint
) -> tuple[int, ...]:
    """Return the triples that place the entity outside every class of `constraint`; none if it may be inside one."""
    concept_id = index.get_noun_concept(entity_id)
    vertices = [Vertex(concept_id, is_individual=True), Vertex(concept_id)]
    ancestors = SearchTree(hierarchy.parents, vertices, len(index))
    direct_types = [edge for vertex in vertices for edge in hierarchy.parents.get(vertex, ())]
    evidence_ids = tuple(triple_id for _, triple_id in direct_types[:1])
    for name in constraint:
        if node_ids[name] < 0:
            continue
        required_class = Vertex(index.get_noun_concept(node_ids[name]))
        if required_class in ancestors:
            return ()
        superclasses = SearchTree(hierarchy.parents, [required_class], len(index))
        # What is known only to be a person may well be a parent.
        is_underspecified = all(direct_type in superclasses for direct_type, _ in direct_types)
        if disjointness := hierarchy.find_disjointness(ancestors, superclasses, len(index)):
            evidence_ids = (*ancestors.trace_path(disjointness[0])[1], disjointness[1])
        elif is_underspecified:
            return ()
    return evidence_ids
