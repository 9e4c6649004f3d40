"""Triples that close a cycle of three or more in an acyclic relation."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.hierarchy import SearchTree
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.filtering.relations import DirectedRelation
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.core.arrow import BoolArray, IntArray

# Where word senses are merged, as in ConceptNet's IsA, the known triples form a component with many cycles, and a long
# path through it is no evidence. There, only cycles of three count.
MAX_CYCLES_PER_COMPONENT = 10
NOISY_PATH_LENGTH = 2


class CycleCheck:
    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        is_evidence = index.build_evidence_mask(triple_ids)
        checked_ids = set(triple_ids)
        visited_relation_ids = set[int]()
        for relation_id, equivalents in enumerate(index.relations.equivalents):
            if index.relations.specs[relation_id].acyclic and relation_id not in visited_relation_ids:
                visited_relation_ids.update(relation.relation_id for relation in equivalents)
                yield from _find_cycles(index, equivalents, is_evidence, checked_ids)


def _find_cycles(
    index: TripleIndex, relations: list[DirectedRelation], is_evidence: BoolArray, checked_ids: set[int]
) -> Iterator[Violation]:
    relation_ids = [relation.relation_id for relation in relations]
    edge_ids = np.flatnonzero(is_evidence & np.isin(index.relation_ids, relation_ids))
    edge_ids = edge_ids[index.head_concepts[edge_ids] != index.tail_concepts[edge_ids]]
    if checked_ids.isdisjoint(edge_ids.tolist()):
        return
    reversed_relation_ids = [relation.relation_id for relation in relations if relation.is_reversed]
    is_reversed = np.isin(index.relation_ids[edge_ids], reversed_relation_ids)
    endpoints = np.stack([index.head_concepts[edge_ids], index.tail_concepts[edge_ids]])
    endpoints = np.where(is_reversed, endpoints[::-1], endpoints)
    concept_ids, vertex_ids = np.unique(endpoints, return_inverse=True)
    sources, targets = vertex_ids.reshape(2, -1)

    # Every cycle lies within a strongly connected component, so most triples need no search.
    components = _label_components(sources, targets, len(concept_ids))
    is_known = edge_ids < index.known_count
    is_noisy = np.isin(
        components, components[_find_noisy_vertices(sources[is_known], targets[is_known], len(concept_ids))]
    )
    is_on_cycle = components[sources] == components[targets]
    edges: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for triple_id, source, target in np.stack([edge_ids, sources, targets], axis=1)[is_on_cycle].tolist():
        if triple_id in checked_ids:
            max_depth = NOISY_PATH_LENGTH if is_noisy[source] else None
            # A path of known triples is preferred, since a candidate may yet be rejected.
            trees = (SearchTree(edges, [target], limit, max_depth) for limit in (index.known_count, triple_id))
            if tree := next((tree for tree in trees if source in tree), None):
                if len(path := tree.trace_path(source)[1]) > 1:
                    yield Violation(triple_id, Reason.CYCLE, tuple(path))
                if triple_id >= index.known_count > max(path):
                    continue
        edges[source].append((target, triple_id))


def _label_components(sources: IntArray, targets: IntArray, vertex_count: int) -> IntArray:
    graph = coo_array((np.ones(len(sources), bool), (sources, targets)), shape=(vertex_count, vertex_count))
    return connected_components(graph, connection="strong")[1]


def _find_noisy_vertices(sources: IntArray, targets: IntArray, vertex_count: int) -> BoolArray:
    components = _label_components(sources, targets, vertex_count)
    is_internal = components[sources] == components[targets]
    edge_counts = np.bincount(components[sources[is_internal]], minlength=vertex_count)
    cycle_counts = edge_counts - np.bincount(components, minlength=vertex_count) + 1  # The circuit rank.
    return cycle_counts[components] > MAX_CYCLES_PER_COMPONENT
