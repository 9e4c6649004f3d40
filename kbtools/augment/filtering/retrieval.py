"""Retrieving the triples that are most similar to a query, for the judge to compare.

Cosine similarity cannot decide alone, since an antonym is as similar as a synonym. A query's pool is the triples of
the most similar heads and the triples with its tail. A hub adds only its nearest triples, so the pool has a bounded
size, and the time for a query does not grow with the degree of its nodes.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import EncodedTriple, SortedColumn
from kbtools.augment.filtering.violations import Reason
from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.core.progress import track_progress
from kbtools.judge.calibration import RetrievalConfig

MATCHES_PER_QUERY = 2
SIMILAR_HEAD_COUNT = 32
MAX_TRIPLES_PER_NODE = 32
QUERIES_PER_BATCH = 50_000
MAX_DISTINCT_SIMILARITY = 0.999  # Only the same concept has a similarity of 1.


class ConflictQuery(NamedTuple):
    """A statement that gives `triple_id` a violation if another triple says it."""

    triple_id: int
    statement: EncodedTriple
    reason: Reason


class Match(NamedTuple):
    query: ConflictQuery
    evidence_id: int
    head_similarity: float
    tail_similarity: float

    @property
    def similarity(self) -> float:
        return self.head_similarity + self.tail_similarity


def retrieve_matches(
    context: FilterContext, queries: Sequence[ConflictQuery], corpus_mask: BoolArray, config: RetrievalConfig
) -> list[Match]:
    """Return the best matches of each query, among the triples of `corpus_mask` that precede its triple."""
    index = context.index
    queries_by_relation = defaultdict(list)
    for query in queries:
        queries_by_relation[query.statement.relation].append(query)
    corpus_ids = np.flatnonzero(corpus_mask)
    by_relation = SortedColumn(index.relation_ids[corpus_ids])
    matches: list[Match] = []
    for relation_id, relation_queries in track_progress(list(queries_by_relation.items()), "Matching"):
        triple_ids = corpus_ids[by_relation.find(relation_id)]
        # A triple is no match for itself, so with no earlier triple nothing needs to be embedded.
        relation_queries = [query for query in relation_queries if len(triple_ids) and triple_ids[0] < query.triple_id]
        for batch in batched(relation_queries, QUERIES_PER_BATCH, strict=False):
            pools = _collect_pools(context, [query.statement for query in batch], triple_ids, config)
            for query, pool in zip(batch, pools, strict=True):
                matches += _rank_pool(context, query, pool, config)
    return matches


def _collect_pools(
    context: FilterContext, statements: Sequence[EncodedTriple], triple_ids: IntArray, config: RetrievalConfig
) -> list[list[IntArray]]:
    """Return for each statement the arrays of triple ids to rank. All have one relation."""
    index = context.index
    heads, _, tails = np.array(statements).T
    head_concepts, first_indices = np.unique(index.head_concepts[triple_ids], return_index=True)
    distinct_heads, head_rows = np.unique(heads, return_inverse=True)
    corpus_heads = index.head_ids[triple_ids[first_indices]]
    similarities, neighbors = context.search.find_nearest(corpus_heads, distinct_heads, SIMILAR_HEAD_COUNT)
    rows_by_head: defaultdict[int, list[int]] = defaultdict(list)
    rows_by_tail: defaultdict[int, list[int]] = defaultdict(list)
    for row, (statement, head_row) in enumerate(zip(statements, head_rows, strict=True)):
        head_concept, tail_concept = index.get_concepts(statement)
        similar_heads = head_concepts[neighbors[head_row][similarities[head_row] >= config.min_head_similarity]]
        for concept_id in {head_concept, *similar_heads.tolist()}:
            rows_by_head[concept_id].append(row)
        rows_by_tail[tail_concept].append(row)

    pools: list[list[IntArray]] = [[] for _ in statements]

    def add_triples(
        rows_by_concept: Mapping[int, list[int]], concepts: IntArray, other_ends: IntArray, query_ends: IntArray
    ) -> None:
        by_concept = SortedColumn(concepts[triple_ids])
        for concept_id, rows in rows_by_concept.items():
            node_triples = triple_ids[by_concept.find(concept_id)]
            selections: Sequence[IntArray] | IntArray = [node_triples] * len(rows)
            if len(node_triples) > MAX_TRIPLES_PER_NODE:
                distinct_ends, end_rows = np.unique(query_ends[rows], return_inverse=True)
                nearest = context.search.find_nearest(other_ends[node_triples], distinct_ends, MAX_TRIPLES_PER_NODE)[1]
                selections = node_triples[nearest[end_rows]]
            for row, selection in zip(rows, selections, strict=True):
                pools[row].append(selection)

    add_triples(rows_by_head, index.head_concepts, index.tail_ids, tails)
    add_triples(rows_by_tail, index.tail_concepts, index.head_ids, heads)
    return pools


def _rank_pool(
    context: FilterContext, query: ConflictQuery, pool: list[IntArray], config: RetrievalConfig
) -> Iterator[Match]:
    index = context.index
    triple_ids = np.unique(np.concatenate(pool))
    triple_ids = triple_ids[triple_ids < query.triple_id]
    if not len(triple_ids):
        return
    head_concept, tail_concept = index.get_concepts(query.statement)
    head_similarities = _compute_similarities(
        context, query.statement.head, index.head_ids[triple_ids], index.head_concepts[triple_ids] == head_concept
    )
    tail_similarities = _compute_similarities(
        context, query.statement.tail, index.tail_ids[triple_ids], index.tail_concepts[triple_ids] == tail_concept
    )
    totals = head_similarities + tail_similarities
    is_match = (tail_similarities >= config.min_tail_similarity) & (totals >= config.min_total_similarity)
    rows = np.flatnonzero(is_match & (totals < 2))
    seen_keys = {index.compute_key(index[query.triple_id])}
    for row in rows[np.argsort(-totals[rows], kind="stable")].tolist():
        evidence_id = int(triple_ids[row])
        if (key := index.compute_key(index[evidence_id])) not in seen_keys:
            seen_keys.add(key)
            yield Match(query, evidence_id, float(head_similarities[row]), float(tail_similarities[row]))
            if len(seen_keys) > MATCHES_PER_QUERY:
                return


def _compute_similarities(
    context: FilterContext, entity_id: int, other_ids: IntArray, is_same_concept: BoolArray
) -> FloatArray:
    vectors = context.search.get_vectors(np.append(other_ids, entity_id))
    return np.where(is_same_concept, 1, (vectors[:-1] @ vectors[-1]).clip(max=MAX_DISTINCT_SIMILARITY))
