"""A search divided into tasks, which threads or a cluster's workers run."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

import numpy as np

from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.core.executor import create_executor
from kbtools.core.progress import show_progress
from kbtools.graph.adjacency import CSRGraph, extend_walk_counts, get_csr_graph
from kbtools.graph.costs import COST_SCALE, Costs
from kbtools.graph.path_buffer import PathBuffer
from kbtools.graph.search_kernel import search_queries
from kbtools.kb.base import KnowledgeBase

QUERIES_PER_TASK = 256
PATHS_PER_TASK = 250_000
INDEXING_COST = 4  # The time to index an arc, relative to the time to scan one.


class ResultBlock(NamedTuple):
    """The paths of a prefix of a task's queries."""

    steps: IntArray
    scores: FloatArray
    query_indices: IntArray
    remaining_queries: range
    overflow_pair_index: int | None  # The first pair of a query that has over `max_paths` paths.


class PairPlan(NamedTuple):
    pairs: IntArray  # [pair, source/target/backward depth]
    entry_counts: IntArray  # [pair]: an upper bound on the size of the backward index.


def plan_pairs(kb: KnowledgeBase, pairs: IntArray, max_hops: int) -> PairPlan:
    """Choose the backward depth of each pair that minimizes the estimated work: a hub has thousands of arcs."""
    sources, targets = pairs.T
    arc_count = len(get_csr_graph(kb).targets)
    walk_counts = [_count_walks(kb, hop_count) for hop_count in range(max_hops + 1)]
    # Both are [backward depth - 1, pair].
    entry_counts = np.cumsum([counts[targets].clip(max=arc_count) for counts in walk_counts[1:]], axis=0)
    scan_counts = np.array([counts[sources] for counts in walk_counts[-2::-1]])
    best_rows = (scan_counts + INDEXING_COST * entry_counts).argmin(axis=0)
    planned_pairs = np.stack([sources, targets, best_rows + 1], axis=1).astype(np.int64)
    return PairPlan(planned_pairs, entry_counts[best_rows, np.arange(len(pairs))])


def _count_walks(kb: KnowledgeBase, hop_count: int) -> FloatArray:
    def build_counts() -> FloatArray:
        if hop_count == 0:
            return np.ones(len(kb.nodes))
        return extend_walk_counts(get_csr_graph(kb), _count_walks(kb, hop_count - 1))

    return kb.get_or_build_index(("walk counts", hop_count), build_counts)


@dataclass(kw_only=True)
class SearchJob:
    """The state that all tasks of a search share."""

    graph: CSRGraph
    costs: Costs
    plan: PairPlan
    query_offsets: IntArray  # [query + 1], into the pairs.
    concept_ids: IntArray  # See `PathBuffer`.
    max_hops: int
    top_k: int | None
    max_paths: int
    stop_flag: BoolArray = field(default_factory=lambda: np.zeros(1, bool))

    def run_task(self, queries: range) -> ResultBlock:
        offsets = self.query_offsets[queries.start : queries.stop + 1]
        query_capacity = 2 * self.top_k + 1 if self.top_k else self.max_paths + 1
        capacity = query_capacity + min(PATHS_PER_TASK, query_capacity * (len(queries) - 1)) if queries else 0
        buffer = PathBuffer(
            np.empty((capacity, 2 * self.max_hops + 1), np.int32),
            np.empty(capacity, np.int32),
            int(self.top_k or capacity + 1),
            self.concept_ids,
        )
        entry_capacity = int(self.plan.entry_counts[offsets[0] : offsets[-1]].max(initial=0))
        end_offsets = search_queries(
            self.graph, self.costs, self.plan.pairs, offsets, entry_capacity, PATHS_PER_TASK, buffer, self.stop_flag
        )
        path_counts = np.diff(end_offsets, prepend=0)
        overflow_indices = np.flatnonzero((end_offsets < 0) | (path_counts > max(self.max_paths, self.top_k or 0)))
        overflow_pair_index = None
        if len(overflow_indices):
            path_counts[:] = 0
            overflow_pair_index = int(offsets[overflow_indices[0]])
        path_count = path_counts.sum()
        buffer.steps.resize((path_count, buffer.steps.shape[1]), refcheck=False)  # Frees the rest without a copy.
        return ResultBlock(
            buffer.steps,
            buffer.costs[:path_count] / -COST_SCALE,
            np.arange(queries.start, queries.start + len(end_offsets), dtype=np.int32).repeat(path_counts),
            queries[len(end_offsets) :],
            overflow_pair_index,
        )


def iter_result_blocks(job: SearchJob) -> Iterator[ResultBlock]:
    """Yield the results in query order, with a bounded prefetch. The main thread only waits, so it handles SIGINT."""
    query_count = len(job.query_offsets) - 1
    with (
        create_executor(SearchJob.run_task, job) as (submit, thread_count),
        show_progress("Finding paths", query_count) as report_progress,
    ):
        task_size = max(1, min(QUERIES_PER_TASK, query_count // (4 * thread_count)))
        tasks = (range(start, min(start + task_size, query_count)) for start in range(0, query_count or 1, task_size))
        try:
            futures = deque(map(submit, islice(tasks, 2 * thread_count)))
            while futures:
                block = futures.popleft().result()
                report_progress(block.remaining_queries.start)
                yield block
                if block.remaining_queries:
                    futures.appendleft(submit(block.remaining_queries))
                else:
                    futures.extend(map(submit, islice(tasks, 1)))
        finally:
            job.stop_flag[0] = True  # A cluster's workers have their own copy, and finish their current task.
