"""Self-avoiding random walks."""

from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from kbtools.core.arrow import FloatArray, IntArray
from kbtools.core.errors import require
from kbtools.core.executor import create_executor
from kbtools.graph.adjacency import CSRGraph, encode_node_pairs, get_csr_graph
from kbtools.graph.costs import (
    BLOCKED,
    COST_SCALE,
    Costs,
    PathFilter,
    StructureRanker,
    compute_graph_costs,
    compute_step_cost,
    find_allowed_arcs,
)
from kbtools.graph.jit import jit_compile
from kbtools.graph.paths import Paths
from kbtools.graph.search import Queries
from kbtools.graph.validation import MAX_HOPS, validate_integer, validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.concept_view import get_concept_view

MAX_WALKS = 100_000_000
WALKS_PER_TASK = 20_000
MAX_STEP_ATTEMPTS = 8
MAX_WALK_ATTEMPTS = 100_000


class WalkContext(NamedTuple):
    graph: CSRGraph
    costs: Costs
    arc_sources: IntArray
    allowed_arcs: IntArray
    allowed_offsets: IntArray  # [node + 1], into `allowed_arcs`.


def sample_paths(
    kb: KnowledgeBase,
    count: int,
    *,
    max_hops: int = 3,
    min_hops: int = 1,
    seed: int = 0,
    hold_out: KnowledgeBase | Iterable[tuple[str, str]] = (),
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Paths:
    """Return `count` seeded, self-avoiding random walks, with their structural scores.

    A walk's first edge and its target length are drawn uniformly. No walk uses an edge between a pair of nodes in
    `hold_out`, whatever its relation or direction. The other keywords are the fields of `PathFilter`.
    """
    validate_kb(kb)
    validate_integer("count", count, 0, MAX_WALKS)
    validate_integer("max_hops", max_hops, 1, MAX_HOPS)
    validate_integer("min_hops", min_hops, 1, max_hops)
    validate_integer("seed", seed, 0)
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    if isinstance(hold_out, KnowledgeBase):
        hold_out = [(head, tail) for head, _, tail in hold_out]
    kb = get_concept_view(kb)
    context = _build_context(kb, path_filter, Queries.from_name_pairs(kb, hold_out).pairs)

    steps = np.empty((count, 2 * max_hops + 1), np.int32)
    scores = np.empty(count)
    tasks = (range(start, min(count, start + WALKS_PER_TASK)) for start in range(0, count, WALKS_PER_TASK))
    with create_executor(partial(_run_task, seed=seed, min_hops=min_hops, max_hops=max_hops), context) as executor:
        for task, (task_steps, task_scores) in executor.map(tasks):
            steps[task.start : task.stop] = task_steps
            scores[task.start : task.stop] = task_scores
    return Paths(kb.nodes.names, kb.relations.names, kb.schema, steps, scores, np.arange(count))


def _build_context(kb: KnowledgeBase, path_filter: PathFilter, held_out_pairs: IntArray) -> WalkContext:
    graph = get_csr_graph(kb)
    costs = compute_graph_costs(kb, StructureRanker(), path_filter)
    sources = graph.sources
    is_allowed_node = costs.node < BLOCKED
    is_allowed = find_allowed_arcs(graph, costs) & is_allowed_node[sources] & is_allowed_node[graph.targets]
    if len(held_out_pairs):
        held_out_codes = encode_node_pairs(held_out_pairs[:, 0], held_out_pairs[:, 1], len(kb.nodes))
        is_allowed &= ~np.isin(encode_node_pairs(sources, graph.targets, len(kb.nodes)), held_out_codes)
    require(is_allowed.any(), f"No edge of {kb.name} passes the filters and hold_out, so there is no walk to sample.")
    allowed_offsets = np.concatenate([[0], np.cumsum(is_allowed)])[graph.offsets]
    return WalkContext(graph, costs, sources, np.flatnonzero(is_allowed), allowed_offsets)


def _run_task(
    context: WalkContext, task: range, seed: int, min_hops: int, max_hops: int
) -> tuple[IntArray, FloatArray]:
    steps = np.full((len(task), 2 * max_hops + 1), -1, np.int32)
    scores = np.empty(len(task))
    # One generator for each task makes the walks independent of the thread count.
    generator = np.random.default_rng([seed, task.start])
    is_complete = _sample_walks(context, min_hops, generator, steps, scores)
    require(is_complete, f"Found no walk of {min_hops} hops. Lower min_hops (--min-hops), or relax the filters.")
    return steps, scores


@jit_compile
def _sample_walks(
    context: WalkContext, min_hops: int, generator: np.random.Generator, steps: IntArray, scores: FloatArray
) -> bool:
    """Fill `steps` and `scores`. Return False if a walk of `min_hops` is not found in `MAX_WALK_ATTEMPTS`."""
    graph, costs, arc_sources, allowed_arcs, allowed_offsets = context
    for walk_index, path in enumerate(steps):
        target_length = min_hops + int(generator.random() * (len(path) // 2 + 1 - min_hops))
        for _ in range(MAX_WALK_ATTEMPTS):
            hop_count = 0
            cost = 0
            rejection_count = 0
            start = 0  # The next arc is drawn from allowed_arcs[start:end].
            end = len(allowed_arcs)
            while hop_count < target_length and start < end and rejection_count < MAX_STEP_ATTEMPTS:
                arc = allowed_arcs[start + int(generator.random() * (end - start))]
                node = graph.targets[arc]
                edge_type = graph.edge_types[arc]
                if hop_count and node in path[: 2 * hop_count : 2]:
                    rejection_count += 1
                    continue
                cost += compute_step_cost(costs, arc, edge_type, path[2 * hop_count - 1] if hop_count else -1)
                if hop_count:
                    cost += costs.node[arc_sources[arc]]
                path[2 * hop_count] = arc_sources[arc]
                path[2 * hop_count + 1] = edge_type
                path[2 * hop_count + 2] = node
                hop_count += 1
                rejection_count = 0
                start = allowed_offsets[node]
                end = allowed_offsets[node + 1]
            if hop_count >= min_hops:
                break
        else:
            return False
        path[2 * hop_count + 1 :] = -1
        scores[walk_index] = -cost / COST_SCALE
    return True
