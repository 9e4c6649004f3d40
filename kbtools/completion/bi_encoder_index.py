"""Inference with a trained bi-encoder on one graph."""

import numpy as np
import torch
from torch import Tensor

from kbtools.completion.bi_encoder import BiEncoder, NeighborSums
from kbtools.completion.graph_index import GraphIndex
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.nn.device import CPU, prepare_for_inference

ENTITIES_PER_BLOCK = 1024
NORMALIZER_SAMPLE_SIZE = 1024


class BiEncoderIndex:
    """Holds the answer embedding of every entity. An OOV entity has id -1 and no neighbors.

    `model` is converted in place to the precision of inference.
    """

    def __init__(self, model: BiEncoder, index: GraphIndex) -> None:
        entities = index.entities
        self.model = prepare_for_inference(model, CPU)
        self.graph = index.graph
        self._neighbor_sums = NeighborSums(index.graph, entities.vectors)
        self.answer_matrix = torch.empty_like(entities.search_matrix)
        for ids in np.array_split(np.arange(len(entities)), 1 + len(entities) // ENTITIES_PER_BLOCK):
            self.answer_matrix[ids] = self.encode_answers(ids, entities.vectors[ids]).to(self.answer_matrix)

    @torch.no_grad()
    def encode_answers(self, ids: IntArray, vectors: FloatArray) -> Tensor:
        return self.model.answer_tower(torch.from_numpy(vectors), [torch.from_numpy(self._neighbor_sums.by_node[ids])])

    @torch.no_grad()
    def encode_queries(self, ids: IntArray, vectors: FloatArray, edge_type: int) -> Tensor:
        sums = (self._neighbor_sums.by_node[ids], self._neighbor_sums.get_answer_sums(ids, edge_type))
        return self.model.query_tower(torch.from_numpy(vectors), list(map(torch.from_numpy, sums)), edge_type)


class InverseQueryScorer:
    """Scores an anchor as the answer to each candidate's query of `edge_type`.

    Query embeddings are cached, since many anchors share a candidate.
    """

    def __init__(self, index: BiEncoderIndex, edge_type: int) -> None:
        self._index = index
        self._edge_type = edge_type
        self._cache: dict[int, FloatArray] = {}
        answer_counts = np.bincount(index.graph.targets[index.graph.edge_types == edge_type])
        frequent_ids = np.argsort(-answer_counts, kind="stable")[:NORMALIZER_SAMPLE_SIZE]
        self._frequent_answers = index.answer_matrix[frequent_ids[answer_counts[frequent_ids] > 0]].float().cpu()

    def score(self, anchor_embedding: FloatArray, ids: IntArray, vectors: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the anchor's cosine with each candidate's query, and that query's soft maximum cosine."""
        is_uncached = np.array([entity_id < 0 or entity_id not in self._cache for entity_id in ids.tolist()], bool)
        rows = np.empty((len(ids), len(anchor_embedding) + 1), np.float32)  # The embedding, then the soft maximum.
        if is_uncached.any():
            temperature = self._index.model.config.temperature
            embeddings = self._index.encode_queries(ids[is_uncached], vectors[is_uncached], self._edge_type)
            log_partitions = (embeddings @ self._frequent_answers.T / temperature).logsumexp(1, keepdim=True)
            new_rows = torch.cat([embeddings, temperature * log_partitions.clamp(min=-1 / temperature)], dim=1).numpy()
            rows[is_uncached] = new_rows
            self._cache |= zip(ids[is_uncached].tolist(), new_rows, strict=True)
        for row in np.flatnonzero(~is_uncached).tolist():
            rows[row] = self._cache[ids[row]]
        return rows[:, :-1] @ anchor_embedding, rows[:, -1]
