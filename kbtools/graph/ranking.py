"""The ranker interface, and the scoring of given paths."""

import pkgutil
from collections.abc import Iterable, Sequence
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from kbtools.core.arrow import FloatArray, IntArray
from kbtools.core.errors import KBToolsError, require
from kbtools.graph.adjacency import find_step_weights, get_csr_graph
from kbtools.graph.costs import COST_SCALE, Costs, StructureRanker, compute_step_cost
from kbtools.graph.jit import jit_compile
from kbtools.graph.paths import Path, Paths
from kbtools.graph.validation import validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.concept_view import get_concept_view

# Names in the public API, resolved on use: the semantic ranker needs torch, which this package must not import.
RANKER_CLASSES = {"structure": "kbtools:StructureRanker", "semantic": "kbtools:SemanticRanker"}

type RankerOption = Ranker | Literal["structure", "semantic"] | None


@runtime_checkable
class Ranker(Protocol):
    """A search finds the best `pool(top_k)` paths by `structure`, and `rescore` returns their final scores."""

    @property
    def structure(self) -> StructureRanker: ...
    def pool(self, top_k: int) -> int: ...
    def rescore(self, paths: Paths, contexts: Sequence[str] | None) -> FloatArray: ...


@runtime_checkable
class BindableRanker(Protocol):
    """A ranker that reads more of the knowledge base than the paths hold."""

    def bind(self, kb: KnowledgeBase) -> Ranker: ...


def bind_ranker(ranker: Ranker, kb: KnowledgeBase) -> Ranker:
    return ranker.bind(kb) if isinstance(ranker, BindableRanker) else ranker


def resolve_ranker(ranker: RankerOption) -> Ranker:
    """Return `ranker`, or the default instance of the ranker that it names."""
    if ranker is None:
        return StructureRanker()
    if isinstance(ranker, str) and ranker in RANKER_CLASSES:
        return pkgutil.resolve_name(RANKER_CLASSES[ranker])()
    if isinstance(ranker, type) or not isinstance(ranker, Ranker):
        raise KBToolsError(f'ranker must be "structure", "semantic" or a Ranker instance, got {ranker!r}.')
    return ranker


def score_paths(
    kb: KnowledgeBase, paths: Iterable[Path], *, ranker: RankerOption = None, context: str | None = None
) -> list[float]:
    """Score any paths, in the knowledge base or not, as a search would. Higher is better.

    `context` is the question or sentence that the semantic ranker compares the paths with.
    """
    validate_kb(kb)
    require(context is None or isinstance(context, str), f"context must be a string or None, got {context!r}.")
    ranker = bind_ranker(resolve_ranker(ranker), kb)
    table = Paths.from_paths(paths, kb.schema)
    kb = get_concept_view(kb)
    graph = get_csr_graph(kb)
    relation_names = table.relation_names.to_pylist()
    relations = [kb.schema[name] for name in relation_names]
    node_ids = kb.nodes.find(table.node_names.to_pylist())
    is_step = table.edge_types >= 0
    relation_indices, directions = np.divmod(table.edge_types[is_step], 2)
    weights = find_step_weights(
        graph,
        node_ids[table.nodes[:, :-1][is_step]],
        2 * kb.relations.find(relation_names)[relation_indices] + directions,
        node_ids[table.nodes[:, 1:][is_step]],
        np.array([relation.symmetric for relation in relations], bool)[relation_indices],
    )
    costs = ranker.structure.compute_costs(weights, np.append(graph.degrees, 0)[node_ids], relations)
    table.scores[:] = -_sum_path_costs(costs, table.steps) / COST_SCALE
    return ranker.rescore(table, None if context is None else [context] * len(table)).tolist()


@jit_compile
def _sum_path_costs(costs: Costs, steps: IntArray) -> IntArray:
    """`costs.arc` has one entry for each step of each path, in order."""
    totals = np.zeros(len(steps), np.int64)
    arc = 0
    for path_index, row in enumerate(steps):
        for column in range(1, len(row), 2):
            if row[column] >= 0:
                totals[path_index] += compute_step_cost(costs, arc, row[column], row[column - 2] if column > 1 else -1)
                if column > 1:
                    totals[path_index] += costs.node[row[column - 1]]
                arc += 1
    return totals
