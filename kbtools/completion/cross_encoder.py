"""Rescoring the top candidates with the judge, which has the common sense that a small KB can't teach a reranker."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

import numpy as np

from kbtools.completion.predictor import LinkPredictor, Ranking
from kbtools.completion.query import Query
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.judge.model import Judge
from kbtools.language.names import Triple

QUERIES_PER_BATCH = 200


def compute_judge_logits(predictor: LinkPredictor, triples: Sequence[Triple]) -> FloatArray:
    """Return the judge's logit that each triple is true; 0 for a relation that it wasn't trained on."""
    logits = np.zeros(len(triples))
    if indices := [index for index, triple in enumerate(triples) if triple.relation in Judge.RELATIONS]:
        judge = Judge.load(predictor.device)
        logits[indices] = judge.truth([triples[index] for index in indices], predictor.index.kb.schema)
    return logits


def rerank_with_cross_encoder(
    predictor: LinkPredictor, queries: Sequence[Query], rankings: Iterable[Ranking], weight: float
) -> Iterator[Ranking]:
    """Add `weight` times the judge's logit to the top scores, in place, preserving their nodes' total probability."""
    top_k = predictor.config.cross_encoder.top_k
    for batch in batched(rankings, QUERIES_PER_BATCH, strict=False):
        triples = list[Triple]()
        selections = []
        for query_index, candidates, scores, judge_logits in batch:
            if top_k and queries[query_index].relation in Judge.RELATIONS and np.isfinite(scores).any():
                is_node = (candidates.ids >= 0) & (candidates.ids < predictor.index.entities.node_count)
                rows, node_rows = _select_top_rows(scores, np.flatnonzero(is_node), top_k)
                selections.append((scores, judge_logits, rows, node_rows, len(triples)))
                triples += [queries[query_index].to_triple(candidates.names[row]) for row in rows]
        logits = compute_judge_logits(predictor, triples)
        for scores, judge_logits, rows, node_rows, start in selections:
            judge_logits[rows] = logits[start : start + len(rows)]
            log_partition = np.logaddexp.reduce(scores[node_rows])
            scores[rows] += weight * judge_logits[rows]
            scores[rows] += log_partition - np.logaddexp.reduce(scores[node_rows])
        yield from batch


def _select_top_rows(scores: FloatArray, node_rows: IntArray, top_k: int) -> tuple[IntArray, IntArray]:
    """Return the rows to rescore, and the `top_k` nodes among them. Other entities don't count toward `top_k`."""
    if not len(node_rows):
        node_rows = np.arange(len(scores))
    top_node_rows = node_rows[np.argsort(-scores[node_rows], kind="stable")[:top_k]]
    return np.flatnonzero(scores >= scores[top_node_rows[-1]]), top_node_rows
