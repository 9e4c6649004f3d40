"""Finding the paths between concepts."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from kbtools.core.arrow import IntArray, dictionary_encode
from kbtools.core.errors import KBToolsError, require
from kbtools.graph.adjacency import get_csr_graph
from kbtools.graph.costs import PathFilter, StructureRanker, compute_graph_costs
from kbtools.graph.paths import Paths
from kbtools.graph.ranking import Ranker, RankerOption, bind_ranker, resolve_ranker
from kbtools.graph.search_tasks import SearchJob, iter_result_blocks, plan_pairs
from kbtools.graph.validation import MAX_HOPS, find_node_ids, parse_name, validate_integer, validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.concept_view import get_concept_view
from kbtools.kb.linking import get_linker

MAX_PATHS = 10_000_000  # For one query.


@dataclass(frozen=True)
class SearchConfig:
    """The validated parameters of a search. `find_paths` describes them."""

    max_hops: int = 3
    top_k: int | None = 10
    diverse: bool = False
    ranker: Ranker = field(default_factory=StructureRanker)
    max_paths: int = MAX_PATHS
    path_filter: PathFilter = field(default_factory=PathFilter)

    def __post_init__(self) -> None:
        validate_integer("max_hops", self.max_hops, 1, MAX_HOPS)
        validate_integer("max_paths", self.max_paths, 1, 10 * MAX_PATHS)
        if self.top_k is not None:
            validate_integer("top_k", self.top_k, 1, MAX_PATHS)


@dataclass(frozen=True)
class Queries:
    """A batch of queries. Each is a group of node pairs, whose paths compete for one top k."""

    pairs: IntArray  # [pair, source/target]
    offsets: IntArray  # [query + 1], into `pairs`.
    contexts: Sequence[str] | None = None  # The source text of each query.
    columns: dict[str, pa.Array] = field(default_factory=dict)
    unknown: Sequence[str] = ()

    @classmethod
    def from_name_pairs(cls, kb: KnowledgeBase, pairs: Any) -> Queries:
        """Link `pairs`: (source, target) names, or a data frame with those columns."""
        validate_kb(kb)
        if hasattr(pairs, "columns"):
            pairs = (pairs[["source", "target"]] if {"source", "target"} <= set(pairs) else pairs).to_numpy()
        require(isinstance(pairs, Iterable), f"pairs must be an iterable of (source, target), got {pairs!r}.")
        names = []
        for pair in pairs:
            if isinstance(pair, str) or not isinstance(pair, Collection) or len(pair) != 2:
                raise KBToolsError(f"Expected (source, target) pairs, got the item {pair!r}.")
            names += [parse_name("pairs", name) for name in pair]
        node_ids = get_linker(kb).look_up(names).reshape(-1, 2)
        node_pairs, pair_counts = get_linker(kb).expand_pairs(node_ids)
        unknown = list(dict.fromkeys(names[index] for index in np.flatnonzero(node_ids < 0)))
        return cls(node_pairs, np.concatenate([[0], np.cumsum(pair_counts)]), unknown=unknown)

    def __len__(self) -> int:
        return len(self.offsets) - 1


def find_paths(
    kb: KnowledgeBase,
    source: str,
    target: str,
    *,
    max_hops: int = 3,
    top_k: int | None = 10,
    diverse: bool = False,
    ranker: RankerOption = None,
    max_paths: int = MAX_PATHS,
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Paths:
    """Return the `top_k` best simple paths of up to `max_hops` hops, by exact bidirectional branch and bound.

    `top_k=None` returns all paths, and raises if there are over `max_paths`. `diverse=True` keeps only the best path
    of each sequence of concepts. `ranker` is "structure" (the default), "semantic" or a `Ranker`. The other keywords
    are the fields of `PathFilter`.

    >>> kb = KnowledgeBase.from_triples([("bee", "AtLocation", "hive"), ("hive", "HasA", "honey")])
    >>> print(find_paths(kb, "bee", "honey")[0])
    bee -AtLocation-> hive -HasA-> honey
    """
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    config = SearchConfig(max_hops, top_k, diverse, resolve_ranker(ranker), max_paths, path_filter)
    pair = (parse_name("source", source), parse_name("target", target))
    find_node_ids(kb, "source, target", pair)  # Unlike in a batch, an unknown name is an error.
    return Paths.concatenate(run_search(kb, [pair], config))


def find_paths_batch(
    kb: KnowledgeBase,
    pairs: Iterable[tuple[str, str]] | Queries,
    *,
    max_hops: int = 3,
    top_k: int | None = 10,
    diverse: bool = False,
    ranker: RankerOption = None,
    max_paths: int = MAX_PATHS,
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Paths:
    """Run `find_paths` for each of `pairs`, on all cores. Unknown concepts are skipped, and listed in `.unknown`."""
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    config = SearchConfig(max_hops, top_k, diverse, resolve_ranker(ranker), max_paths, path_filter)
    return Paths.concatenate(run_search(kb, pairs, config))


def stream_paths(
    kb: KnowledgeBase,
    pairs: Iterable[tuple[str, str]] | Queries,
    *,
    max_hops: int = 3,
    top_k: int | None = 10,
    diverse: bool = False,
    ranker: RankerOption = None,
    max_paths: int = MAX_PATHS,
    directed: bool = False,
    relations: Collection[str] = (),
    exclude_relations: Collection[str] = (),
    exclude_nodes: Collection[str] = (),
    min_weight: float | None = None,
    max_degree: int | None = None,
) -> Iterator[Paths]:
    """Yield the result of `find_paths_batch` in order, as blocks of bounded size."""
    path_filter = PathFilter(directed, relations, exclude_relations, exclude_nodes, min_weight, max_degree)
    config = SearchConfig(max_hops, top_k, diverse, resolve_ranker(ranker), max_paths, path_filter)
    return run_search(kb, pairs, config)


def run_search(kb: KnowledgeBase, pairs: Iterable[tuple[str, str]] | Queries, config: SearchConfig) -> Iterator[Paths]:
    """Link the names in `pairs` and in the filter now, and return an iterator that searches on demand."""
    queries = pairs if isinstance(pairs, Queries) else Queries.from_name_pairs(kb, pairs)
    view = get_concept_view(kb)
    job = SearchJob(
        graph=get_csr_graph(view),
        costs=compute_graph_costs(view, config.ranker.structure, config.path_filter),
        plan=plan_pairs(view, queries.pairs, config.max_hops),
        query_offsets=queries.offsets,
        concept_ids=_get_concept_ids(kb) if config.diverse else np.empty(0, np.int32),
        max_hops=config.max_hops,
        top_k=None if config.top_k is None else config.ranker.pool(config.top_k),
        max_paths=config.max_paths,
    )
    return _iter_ranked_paths(view, queries, job, replace(config, ranker=bind_ranker(config.ranker, kb)))


def _get_concept_ids(kb: KnowledgeBase) -> IntArray:
    """Return an id for each node that is equal for the inflections of one concept."""
    return kb.get_or_build_index(
        "concept ids", lambda: np.array(dictionary_encode(get_linker(kb).get_node_keys("unknown")).indices, np.int32)
    )


def _iter_ranked_paths(kb: KnowledgeBase, queries: Queries, job: SearchJob, config: SearchConfig) -> Iterator[Paths]:
    for block in iter_result_blocks(job):
        if block.overflow_pair_index is not None:
            source, target = (kb.nodes[node_id] for node_id in queries.pairs[block.overflow_pair_index])
            raise KBToolsError(
                f'There are over {config.max_paths:,} paths from "{source}" to "{target}". Set top_k (--top-k), lower '
                "max_hops (--max-hops), set max_degree (--max-degree), or raise max_paths (--max-paths)."
            )
        paths = Paths(
            kb.nodes.names,
            kb.relations.names,
            kb.schema,
            block.steps,
            block.scores,
            block.query_indices,
            queries.columns,
            queries.unknown,
        )
        scores = config.ranker.rescore(paths, queries.contexts)
        yield paths if scores is paths.scores else _select_best(replace(paths, scores=scores), config.top_k)


def _select_best(paths: Paths, top_k: int | None) -> Paths:
    ranks = np.arange(len(paths)) - np.searchsorted(paths.queries, paths.queries)
    return paths.take(np.lexsort((-paths.scores, paths.queries))[ranks < (top_k or len(paths))])
