"""Ranking metrics, in percent."""

from collections.abc import Sequence

import numpy as np

from kbtools.core.arrow import FloatArray


def compute_realistic_rank(true_score: float, negative_scores: FloatArray, negative_count: int) -> float:
    """Return the true answer's rank, with ties at their mean. Negatives with no score tie at minus infinity."""
    tie_count = np.count_nonzero(negative_scores == true_score)
    if true_score == -np.inf:
        tie_count += negative_count - len(negative_scores)
    return float(1 + np.count_nonzero(negative_scores > true_score) + tie_count / 2)


def compute_ranking_metrics(ranks: Sequence[float]) -> dict[str, float]:
    """Return MRR and Hits@k. Ranks start at 1; an answer that was not found has an infinite rank."""
    rank_array = np.array(ranks, float)
    hits = {f"hits_at_{k}": 100 * float(np.mean(rank_array <= k)) for k in (1, 3, 10)}
    return {"mrr": 100 * float(np.mean(1 / rank_array))} | hits
