"""Exact enumeration of simple paths by bidirectional search with branch and bound.

A breadth-first pass from the target indexes every arc that reaches it in exactly 1, 2, … `backward_depth` hops, with
a lower bound on the remaining cost. A depth-first pass from the source scans the graph until `backward_depth` hops
remain, and then follows the index. It prunes a branch that cannot beat the k-th best path so far. Ties go to the
path that is found first, so the top k paths are a prefix of the sorted list of all paths.

The index holds walks, which may return through a node of the current prefix. In a dense region whose only exit is
such a node, every branch would appear viable. So after as many iterations as the graph has arcs, the search computes
the distances to the target that avoid a prefix, and prunes with those too. The time for each path is then polynomial.
"""

from typing import Any, NamedTuple

import numpy as np

from kbtools.core.arrow import BoolArray, IntArray
from kbtools.graph.adjacency import CSRGraph
from kbtools.graph.costs import BLOCKED, Costs, compute_step_cost
from kbtools.graph.jit import jit_compile
from kbtools.graph.path_buffer import PathBuffer, select_top_k

NEXT_ENTRY, NEXT_NODE, ARC, MIN_COST = range(4)  # The columns of `BackwardIndex.entries`.
UNREACHABLE = 127
EXCLUDED = 126


class BackwardIndex(NamedTuple):
    """For each hop count and node, a linked list of the arcs that reach the target in that many hops."""

    list_heads: IntArray  # [hop count, node]: the first entry, or 0 for an empty list.
    entries: IntArray  # [entry, column]. MIN_COST is the minimum over this entry and the rest of its list.
    nodes: IntArray  # The nodes with a non-empty list, grouped by hop count.
    level_offsets: IntArray  # [hop count + 1], into `nodes`.
    distances: IntArray  # [depth, node]: the hops to the target that avoid the current prefix of that depth.


@jit_compile
def search_queries(
    graph: CSRGraph,
    costs: Costs,
    pairs: IntArray,
    query_offsets: IntArray,
    entry_capacity: int,
    flush_size: int,
    buffer: PathBuffer,
    stop_flag: BoolArray,
) -> IntArray:
    """Fill `buffer` with the best paths of each query, and return the end offset of each completed query.

    Query i is `pairs[query_offsets[i] : query_offsets[i + 1]]`, and a pair is (source, target, backward depth).
    Return early once `buffer` holds `flush_size` paths, or when a query overflows it; that query's offset is -1.
    """
    max_hops = buffer.steps.shape[1] // 2
    index = BackwardIndex(
        np.zeros((max_hops + 1, len(costs.node)), np.int32),
        np.empty((entry_capacity + 1, 4), np.int32),
        np.empty(entry_capacity + 1, np.int32),
        np.zeros(max_hops + 2, np.int64),
        np.empty((max_hops, len(costs.node)), np.int8),
    )
    end_offsets = np.empty(len(query_offsets) - 1, np.int64)
    start: Any = np.int64(0)  # Not a literal, for which numba would compile each callee a second time.
    for query in range(len(end_offsets)):
        end = start
        cost_bound: Any = np.int64(BLOCKED)
        for source, target, backward_depth in pairs[query_offsets[query] : query_offsets[query + 1]]:
            _expand_backward(graph, costs, source, target, backward_depth, index)
            for hop_count in range(1, max_hops + 1):
                end, cost_bound = _search_forward(
                    graph, costs, source, target, hop_count, backward_depth, index, buffer, start, end, cost_bound,
                    stop_flag,
                )  # fmt: skip
            for level in range(1, backward_depth + 1):
                for node in index.nodes[index.level_offsets[level] : index.level_offsets[level + 1]]:
                    index.list_heads[level, node] = 0
        if end == len(buffer.costs) or stop_flag[0]:
            end_offsets[query] = -1
            return end_offsets[: query + 1]
        start = select_top_k(buffer, start, end)
        end_offsets[query] = start
        if start >= flush_size:
            return end_offsets[: query + 1]
    return end_offsets


@jit_compile
def _expand_backward(
    graph: CSRGraph, costs: Costs, source: int, target: int, backward_depth: int, index: BackwardIndex
) -> None:
    list_heads, entries, nodes, level_offsets, _ = index
    nodes[0] = target
    level_offsets[1] = 1
    entry = 0
    node_count = 1
    for level in range(1, backward_depth + 1):
        for node in nodes[level_offsets[level - 1] : level_offsets[level]]:
            suffix_cost = 0 if level == 1 else costs.node[node] + entries[list_heads[level - 1, node], MIN_COST]
            if node == source or suffix_cost >= BLOCKED:
                continue
            for arc in range(graph.offsets[node], graph.offsets[node + 1]):
                predecessor = graph.targets[arc]
                min_cost = suffix_cost + costs.arc[arc] + costs.edge_type[graph.reverse_edge_types[arc]]
                if min_cost >= BLOCKED or predecessor == target:
                    continue
                next_entry = list_heads[level, predecessor]
                if next_entry:
                    min_cost = min(min_cost, entries[next_entry, MIN_COST])
                else:
                    nodes[node_count] = predecessor
                    node_count += 1
                entry += 1
                entries[entry, NEXT_ENTRY] = next_entry
                entries[entry, NEXT_NODE] = node
                entries[entry, ARC] = arc
                entries[entry, MIN_COST] = min_cost
                list_heads[level, predecessor] = entry
        level_offsets[level + 1] = node_count


@jit_compile
def _search_forward(
    graph: CSRGraph,
    costs: Costs,
    source: int,
    target: int,
    hop_count: int,
    backward_depth: int,
    index: BackwardIndex,
    buffer: PathBuffer,
    start: int,
    end: int,
    cost_bound: int,
    stop_flag: BoolArray,
) -> tuple[int, int]:
    """Append the paths of exactly `hop_count` hops that cost less than `cost_bound` to the rows `start:end`.

    Return the new `end` and `cost_bound`.
    """
    list_heads, entries, _, _, distances = index
    offsets = graph.offsets
    targets = graph.targets
    path = np.full(buffer.steps.shape[1], -1, np.int32)
    cursors = np.zeros(hop_count + 1, np.int64)  # [depth]: the next index entry, or else the next arc.
    prefix_costs = np.zeros(hop_count + 1, np.int64)
    min_step_cost = costs.edge_type.min()
    path[0] = source
    cursors[0] = list_heads[hop_count, source] if hop_count <= backward_depth else offsets[source]
    depth = 0
    distance_row_count = 0  # How many rows of `distances` belong to prefixes of the current path.
    iteration_count = 0
    while depth >= 0 and end < len(buffer.costs) and not stop_flag[0]:
        distance_row_count = min(distance_row_count, depth + 1)
        iteration_count += 1
        if iteration_count > len(targets) and distance_row_count <= depth:
            prefix = path[: 2 * distance_row_count + 1]
            _compute_distances(graph, costs, prefix, target, hop_count, distances[distance_row_count])
            distance_row_count += 1
            iteration_count = 0

        cursor = cursors[depth]
        remaining_hops = hop_count - depth - 1  # After this step.
        if remaining_hops < backward_depth:
            if not cursor or prefix_costs[depth] + entries[cursor, MIN_COST] >= cost_bound:
                depth -= 1
                continue
            arc = entries[cursor, ARC]
            node = entries[cursor, NEXT_NODE]
            edge_type = graph.reverse_edge_types[arc]
            cursors[depth] = entries[cursor, NEXT_ENTRY]
        else:
            arc_end = offsets[path[2 * depth] + 1]
            if remaining_hops == backward_depth:
                while cursor < arc_end and not list_heads[remaining_hops, targets[cursor]]:
                    cursor += 1
            if cursor == arc_end:
                depth -= 1
                continue
            arc = cursor
            node = targets[arc]
            edge_type = graph.edge_types[arc]
            cursors[depth] = cursor + 1

        cost = prefix_costs[depth] + compute_step_cost(costs, arc, edge_type, path[2 * depth - 1] if depth else -1)
        path[2 * depth + 1] = edge_type
        path[2 * depth + 2] = node
        if remaining_hops:
            cost += costs.node[node]
            if remaining_hops <= backward_depth:
                next_cursor = list_heads[remaining_hops, node]
                is_viable = next_cursor > 0 and cost + entries[next_cursor, MIN_COST] < cost_bound
            else:
                next_cursor = offsets[node]
                is_viable = cost + remaining_hops * min_step_cost < cost_bound
            is_viable &= node != target
            if distance_row_count:
                is_viable &= distances[distance_row_count - 1, node] <= remaining_hops
            for prefix_depth in range(depth + 1):
                is_viable &= path[2 * prefix_depth] != node
            if is_viable:
                depth += 1
                prefix_costs[depth] = cost
                cursors[depth] = next_cursor
        elif cost < cost_bound:
            for column in range(len(path)):
                buffer.steps[end, column] = path[column]
            buffer.costs[end] = cost
            end += 1
            # The first k paths give a bound at once, unless deduplication may remove some of them.
            is_first_bound = cost_bound == BLOCKED and not len(buffer.concept_ids)
            if end - start == (buffer.top_k if is_first_bound else 2 * buffer.top_k):
                end = select_top_k(buffer, start, end)
                if end - start == buffer.top_k:
                    cost_bound = buffer.costs[end - 1]
    return end, cost_bound


@jit_compile
def _compute_distances(
    graph: CSRGraph, costs: Costs, prefix: IntArray, target: int, hop_count: int, distances: IntArray
) -> None:
    """Fill `distances` with the hops from each node to `target`, by a breadth-first search that avoids `prefix`."""
    max_distance = hop_count - len(prefix) // 2 - 1
    for node in range(len(distances)):
        distances[node] = EXCLUDED if costs.node[node] >= BLOCKED else UNREACHABLE
    for column in range(0, len(prefix), 2):
        distances[prefix[column]] = EXCLUDED
    distances[target] = 0
    queue = np.empty(len(distances), np.int32)
    queue[0] = target
    queue_start = 0
    queue_end = 1
    while queue_start < queue_end and distances[queue[queue_start]] < max_distance:
        node = queue[queue_start]
        queue_start += 1
        for arc in range(graph.offsets[node], graph.offsets[node + 1]):
            predecessor = graph.targets[arc]
            if distances[predecessor] != UNREACHABLE:
                continue
            if costs.arc[arc] + costs.edge_type[graph.reverse_edge_types[arc]] < BLOCKED:
                distances[predecessor] = distances[node] + 1
                queue[queue_end] = predecessor
                queue_end += 1
