"""The cost of each step of a path, and the filters that block steps. A path's score is minus its cost."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.graph.adjacency import CSRGraph, get_csr_graph
from kbtools.graph.jit import jit_compile
from kbtools.graph.paths import Paths
from kbtools.graph.validation import find_node_ids, parse_names, validate_number
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.schema import Relation

COST_SCALE = 1000  # Costs are fixed-point integers, so that sums and ties are exact.
BLOCKED = 1 << 28
MAX_COST = 1000
HUB_DEGREE = 20


class Costs(NamedTuple):
    arc: IntArray
    node: IntArray  # Charged for intermediate nodes only.
    edge_type: IntArray
    repeat: IntArray  # [edge type], charged if the previous step has the same edge type.
    turn: IntArray  # [edge type], charged if the previous step has the reverse edge type.


@jit_compile
def compute_step_cost(costs: Costs, arc: int, edge_type: int, previous_edge_type: int) -> int:
    # With a branch here, numba would count references to the arrays on every call.
    repeat_cost = costs.repeat[edge_type] * (previous_edge_type == edge_type)
    turn_cost = costs.turn[edge_type] * (previous_edge_type == edge_type ^ 1)
    return costs.arc[arc] + costs.edge_type[edge_type] + repeat_cost + turn_cost


@dataclass(frozen=True)
class StructureRanker:
    """Prefers short paths over high-weight, specific edges that avoid hubs. Each field is a cost from 0 to 1,000."""

    hop: float = 0.5
    weakness: float = 1.0  # Divided by 1 + the edge's weight.
    hub: float = 0.3  # Times log(1 + degree / HUB_DEGREE), for each intermediate node.
    vague: float = 0.4  # For a relation such as RelatedTo or HasContext.
    negative: float = 1.0  # For a negation or an antonym.
    repeat: float = 0.2  # For the same relation twice in succession, unless it is transitive.
    turn: float = 0.4  # For a relation followed by its reverse, which only joins siblings.

    def __post_init__(self) -> None:
        for name, cost in asdict(self).items():
            validate_number(name, cost, 0, MAX_COST)

    @property
    def structure(self) -> StructureRanker:
        return self

    def pool(self, top_k: int) -> int:
        return top_k

    def rescore(self, paths: Paths, contexts: Sequence[str] | None) -> FloatArray:
        return paths.scores

    def compute_costs(self, weights: FloatArray, degrees: IntArray, relations: Sequence[Relation]) -> Costs:
        relation_costs = np.zeros((3, len(relations)))
        for index, relation in enumerate(relations):
            hop_cost = self.hop + (self.vague if relation.vague else 0) + (self.negative if relation.negative else 0)
            repeat_cost = 0 if relation.transitive else self.repeat
            turn_cost = repeat_cost if relation.symmetric else self.turn
            relation_costs[:, index] = hop_cost, repeat_cost, turn_cost
        arc_costs = weights.clip(min=0)
        arc_costs += 1  # In place, as there may be millions of arcs.
        np.divide(COST_SCALE * self.weakness, arc_costs, out=arc_costs)
        node_costs = COST_SCALE * (self.hub * np.log1p(degrees / HUB_DEGREE))
        edge_type_costs = COST_SCALE * relation_costs.repeat(2, axis=1)
        return Costs(
            *(np.rint(array, out=array).astype(np.int32) for array in (arc_costs, node_costs, *edge_type_costs))
        )


@dataclass(frozen=True)
class PathFilter:
    """Which edges a path may use, and which nodes it may pass through. The path functions take these as keywords.

    `directed` forbids following an edge from tail to head. `relations`, if not empty, lists the allowed relations,
    and `exclude_relations` the forbidden ones. An edge needs a weight of at least `min_weight`. An intermediate
    node is not in `exclude_nodes`, and has at most `max_degree` edges.
    """

    directed: bool = False
    relations: Collection[str] = ()
    exclude_relations: Collection[str] = ()
    exclude_nodes: Collection[str] = ()
    min_weight: float | None = None
    max_degree: int | None = None

    def __post_init__(self) -> None:
        for name in ("relations", "exclude_relations", "exclude_nodes"):
            names = getattr(self, name)
            object.__setattr__(self, name, () if names is None else parse_names(name, names))
        for name in ("min_weight", "max_degree"):
            if getattr(self, name) is not None:
                validate_number(name, getattr(self, name))


def compute_graph_costs(kb: KnowledgeBase, ranker: StructureRanker, path_filter: PathFilter) -> Costs:
    """Return the costs of `ranker` on the graph of `kb`, with `BLOCKED` for whatever `path_filter` forbids."""
    graph = get_csr_graph(kb)
    relations = [kb.schema[name] for name in kb.relations.names.to_pylist()]
    costs = kb.get_or_build_index(ranker, lambda: ranker.compute_costs(graph.weights, graph.degrees, relations))
    arc_costs = costs.arc
    node_costs = costs.node
    edge_type_costs = costs.edge_type.copy()
    if path_filter.directed:
        edge_type_costs[1::2] = BLOCKED
    if path_filter.relations:
        edge_type_costs[np.repeat(~kb.relation_mask(path_filter.relations), 2)] = BLOCKED
    if path_filter.exclude_relations:
        edge_type_costs[np.repeat(kb.relation_mask(path_filter.exclude_relations), 2)] = BLOCKED
    if path_filter.min_weight is not None:
        arc_costs = np.where(graph.weights >= path_filter.min_weight, arc_costs, BLOCKED)
    if path_filter.max_degree is not None:
        node_costs = np.where(graph.degrees <= path_filter.max_degree, node_costs, BLOCKED)
    if path_filter.exclude_nodes:
        node_costs = node_costs.copy()
        node_costs[find_node_ids(kb, "exclude_nodes", path_filter.exclude_nodes)] = BLOCKED
    return costs._replace(arc=arc_costs, node=node_costs, edge_type=edge_type_costs)


def find_allowed_arcs(graph: CSRGraph, costs: Costs) -> BoolArray:
    return costs.arc + costs.edge_type[graph.edge_types] < BLOCKED
