"""The result of a link prediction experiment. All metrics are in percent."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from kbtools.completion.query import Query
from kbtools.core.arrow import build_table
from kbtools.metrics.ranks import compute_ranking_metrics


class RankingReport(NamedTuple):
    """Metrics in total and by relation. `ranks` is an Arrow table of `head relation tail missing rank retrieved`."""

    metrics: dict[str, float]
    metrics_by_relation: dict[str, dict[str, float]]
    ranks: pa.Table


def build_ranking_report(
    pairs: Sequence[tuple[Query, str]],
    ranks: Sequence[float],
    is_retrieved: Sequence[bool],
    extra_metrics: Mapping[str, Any],
) -> RankingReport:
    """`pairs` are queries with their answers, and `ranks` and `is_retrieved` have a value for each."""
    rows = []
    ranks_by_relation = defaultdict(list)
    for (query, answer), rank, retrieved in zip(pairs, ranks, is_retrieved, strict=True):
        rows.append((*query.to_triple(answer), "head" if query.is_inverse else "tail", rank, retrieved))
        ranks_by_relation[query.relation].append(rank)
    metrics_by_relation = {
        relation: {"queries": len(relation_ranks)} | round_metrics(compute_ranking_metrics(relation_ranks))
        for relation, relation_ranks in sorted(ranks_by_relation.items())
    }
    metrics = round_metrics({**compute_ranking_metrics(ranks), **extra_metrics})
    return RankingReport(metrics, metrics_by_relation, build_table(rows, "head relation tail missing rank retrieved"))


def round_metrics(metrics: Mapping[str, Any]) -> dict[str, float]:
    return {name: round(float(value), 2) for name, value in metrics.items()}
