"""Everything about one query that retrieval and the features share, computed for many queries at a time."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched

import numpy as np
import torch

from kbtools.completion import propagation
from kbtools.completion.bi_encoder_index import BiEncoderIndex, InverseQueryScorer
from kbtools.completion.config import CompleterConfig
from kbtools.completion.graph_index import GraphIndex
from kbtools.completion.propagation import MentionScores, PathScores
from kbtools.completion.query import Query
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.embeddings.index import search_knn

SCORES_PER_BLOCK = 6_000_000


@dataclass(frozen=True, kw_only=True)
class QueryContext:
    config: CompleterConfig
    index: GraphIndex
    bi_encoder: BiEncoderIndex
    inverse_scorer: InverseQueryScorer
    get_vectors: Callable[[Sequence[str]], FloatArray]  # Of the anchor and the forced candidates.
    query: Query
    edge_type: int
    rule_confidences: FloatArray  # See `PathRules.compute_confidences`.
    anchor_id: int  # -1 if the anchor is OOV.
    anchor_vector: FloatArray
    anchor_answer_embedding: FloatArray  # From the answer tower.
    query_embedding: torch.Tensor  # From the query tower.
    similar_anchor_ids: IntArray  # The nearest nodes that have an edge of `edge_type`.
    cosines: FloatArray  # [entity]: between the frozen embeddings of the anchor and each entity.
    bi_encoder_scores: FloatArray  # [entity]
    path_scores: PathScores
    mention_scores: MentionScores

    @cached_property
    def anchor_edges(self) -> IntArray:
        return self.index.graph.get_arcs(self.anchor_id)

    @cached_property
    def known_answer_edges(self) -> IntArray:
        return self.anchor_edges[self.index.graph.edge_types[self.anchor_edges] == self.edge_type]


def iter_contexts(
    config: CompleterConfig,
    index: GraphIndex,
    bi_encoder: BiEncoderIndex,
    queries: Sequence[Query],
    edge_type: int,
    rule_confidences: FloatArray,
    get_vectors: Callable[[Sequence[str]], FloatArray],
) -> Iterator[QueryContext]:
    """Yield the context of each of `queries`, which all have `edge_type`. Each is valid until the next is yielded."""
    entities = index.entities
    graph = index.graph
    anchor_ids = np.array([entities.get_id(query.anchor) for query in queries])
    vectors = get_vectors([query.anchor for query in queries])
    source_ids = np.unique(index.edge_sources[graph.edge_types == edge_type])
    _, nearest_rows = search_knn(
        entities.vectors[source_ids], vectors, config.retrieval.similar_anchor_count, entities.embedder.device
    )
    inverse_scorer = InverseQueryScorer(bi_encoder, int(index.canonical_edge_types[edge_type ^ 1]))
    # One buffer serves all queries: allocating it costs more than filling it.
    buffer = np.empty((len(PathScores._fields) + len(MentionScores._fields), len(entities)), np.float32)
    path_scores = PathScores(*buffer[: len(PathScores._fields)])
    mention_scores = MentionScores(*buffer[len(PathScores._fields) :])

    block_size = max(1, SCORES_PER_BLOCK // len(entities))
    for block in map(list, batched(range(len(queries)), block_size, strict=False)):
        query_embeddings = bi_encoder.encode_queries(anchor_ids[block], vectors[block], edge_type)
        answer_embeddings = bi_encoder.encode_answers(anchor_ids[block], vectors[block]).numpy()
        bi_encoder_scores = _compute_dot_products(query_embeddings, bi_encoder.answer_matrix)
        cosines = _compute_dot_products(torch.from_numpy(vectors[block]), entities.search_matrix)
        for row, query_index in enumerate(block):
            anchor_id = int(anchor_ids[query_index])
            similar_anchor_ids = source_ids[nearest_rows[query_index]]
            buffer.fill(0)
            propagation.add_similar_anchor_votes(
                graph, similar_anchor_ids, edge_type, cosines[row], path_scores.similar_anchor_votes
            )
            if anchor_id >= 0:
                propagation.add_path_scores(graph, anchor_id, edge_type, rule_confidences, path_scores)
                propagation.add_mention_scores(
                    graph, entities.subphrases, entities.superphrases, anchor_id, edge_type, mention_scores
                )
            yield QueryContext(
                config=config,
                index=index,
                bi_encoder=bi_encoder,
                inverse_scorer=inverse_scorer,
                get_vectors=get_vectors,
                query=queries[query_index],
                edge_type=edge_type,
                rule_confidences=rule_confidences,
                anchor_id=anchor_id,
                anchor_vector=vectors[query_index],
                anchor_answer_embedding=answer_embeddings[row],
                query_embedding=query_embeddings[row],
                similar_anchor_ids=similar_anchor_ids,
                cosines=cosines[row],
                bi_encoder_scores=bi_encoder_scores[row],
                path_scores=path_scores,
                mention_scores=mention_scores,
            )


def _compute_dot_products(rows: torch.Tensor, matrix: torch.Tensor) -> FloatArray:
    return (rows.to(matrix) @ matrix.T).float().cpu().numpy()
