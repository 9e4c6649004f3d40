"""A bi-encoder over frozen entity embeddings, trained with InfoNCE.

Each tower sees an entity's embedding and the mean of its neighbors' embeddings, which indicates its word sense.
The query tower also sees the mean of the query's known answers.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse
import torch
from torch import Tensor, nn
from torch.nn import functional

from kbtools.completion.config import BiEncoderConfig
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.core.progress import track_progress
from kbtools.graph.adjacency import CSRGraph
from kbtools.nn.device import create_autocast_context

MIN_STEP_COUNT = 4


class NeighborSums:
    """Weighted sums of neighbors' embeddings, with the total weight as the last column.

    `by_node` has a row for each node, and `by_query` one for each pair of a node and an edge type. Row -1 is zero.
    """

    def __init__(self, graph: CSRGraph, vectors: FloatArray) -> None:
        sources = graph.sources
        self._query_codes, self.query_rows = np.unique(_encode_queries(sources, graph.edge_types), return_inverse=True)
        extended_vectors = _append_ones(vectors)

        def sum_targets(rows: IntArray, row_count: int) -> FloatArray:
            shape = (row_count + 1, len(vectors))
            return scipy.sparse.csr_array((graph.weights, (rows, graph.targets)), shape) @ extended_vectors

        self.by_node = sum_targets(sources, len(vectors))
        self.by_query = sum_targets(self.query_rows, len(self._query_codes))

    def get_answer_sums(self, node_ids: IntArray, edge_type: int) -> FloatArray:
        codes = _encode_queries(node_ids, edge_type)
        rows = self._query_codes.searchsorted(codes)
        return self.by_query[np.where(self._query_codes.take(rows, mode="clip") == codes, rows, -1)]


def _encode_queries(node_ids: IntArray, edge_types: IntArray | int) -> IntArray:
    return node_ids.astype(np.int64) << 16 | edge_types


def _append_ones(vectors: FloatArray) -> FloatArray:
    return np.column_stack([vectors, np.ones(len(vectors), np.float32)])


class Tower(nn.Module):
    """A residual MLP whose hidden layer is modulated by the edge type (FiLM), with gated skip connections."""

    def __init__(self, config: BiEncoderConfig, edge_type_count: int, embedding_size: int, sum_count: int) -> None:
        super().__init__()
        self.shrinkage = config.shrinkage
        self.input_scale = embedding_size**0.5  # Gives the components of a unit vector unit variance.
        self.input_layer = nn.Linear(embedding_size + sum_count * (embedding_size + 2), config.hidden_size)
        self.output_layer = nn.Linear(config.hidden_size, embedding_size)
        self.film_scale = nn.Embedding(edge_type_count, config.hidden_size)
        self.film_shift = nn.Embedding(edge_type_count, config.hidden_size)
        self.entity_gate = nn.Embedding(edge_type_count, embedding_size)
        self.neighbor_gates = nn.ModuleList(nn.Embedding(edge_type_count, embedding_size) for _ in range(sum_count))
        self.dropout = nn.Dropout(config.dropout)
        # The untrained tower is the identity, which suits a small KB.
        for module in (self.film_scale, self.film_shift, self.entity_gate, self.neighbor_gates, self.output_layer):
            for parameter in module.parameters():
                nn.init.zeros_(parameter)

    def forward(self, vectors: Tensor, neighbor_sums: Sequence[Tensor], edge_types: Tensor | int = 0) -> Tensor:
        """Map `vectors` [batch, size] and `neighbor_sums`, each [batch, size + 1], to unit vectors [batch, size]."""
        edge_types = torch.as_tensor(edge_types, device=vectors.device)
        scaled = self.input_scale * vectors
        total_weights = torch.stack([sums[:, -1] for sums in neighbor_sums], dim=1).relu()
        means = [sums[:, :-1] * (1.5 * self.input_scale / (sums[:, -1:] + self.shrinkage)) for sums in neighbor_sums]
        with create_autocast_context(vectors.device):
            inputs = torch.cat([scaled, *means, 5 * total_weights.log1p() - 5, 5 / (1 + total_weights)], dim=1)
            hidden = functional.layer_norm(self.input_layer(inputs), [self.input_layer.out_features])
            shift = self.film_shift(edge_types).to(hidden)
            hidden = torch.addcmul(shift, hidden, 1 + self.film_scale(edge_types).to(hidden))
            residual = self.output_layer(self.dropout(functional.gelu(hidden)))
            outputs = torch.addcmul(scaled + residual, scaled, self.entity_gate(edge_types))
        for gate, mean in zip(self.neighbor_gates, means, strict=True):
            outputs = torch.addcmul(outputs, gate(edge_types), mean, value=5)
        return functional.normalize(outputs)


class BiEncoder(nn.Module):
    def __init__(self, config: BiEncoderConfig, edge_type_count: int, embedding_size: int) -> None:
        super().__init__()
        self.config = config
        self.query_tower = Tower(config, edge_type_count, embedding_size, sum_count=2)
        self.answer_tower = Tower(config, 1, embedding_size, sum_count=1)


def train_bi_encoder(
    model: BiEncoder, graph: CSRGraph, vectors: FloatArray, epochs: float, learning_rate: float, device: torch.device
) -> None:
    """Train `model` in place, with each edge as a query and its answer, and in-batch negatives.

    Edges are sampled by squared weight, since confident triples are the most like users' queries.
    """
    config = model.config
    neighbor_sums = NeighborSums(graph, vectors)
    extended_vectors = torch.from_numpy(_append_ones(vectors)).to(device)
    node_sums = torch.from_numpy(neighbor_sums.by_node).to(device)
    query_sums = torch.from_numpy(neighbor_sums.by_query).to(device)
    edge_columns = [
        torch.from_numpy(column).to(device)
        for column in (graph.sources, graph.edge_types, graph.targets, neighbor_sums.query_rows, graph.weights)
    ]
    squared_weights = graph.weights.astype(float) ** 2
    edge_probabilities = squared_weights / squared_weights.sum()
    target_probabilities = torch.from_numpy(np.bincount(graph.targets, edge_probabilities)).float().to(device)

    edge_count = len(edge_probabilities)
    batch_size = int(np.clip(edge_count / config.batches_per_epoch, config.min_batch_size, config.max_batch_size))
    step_count = max(MIN_STEP_COUNT, int(epochs * min(edge_count, config.max_edges_per_epoch) / batch_size))
    model.to(device).train()
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=config.weight_decay, fused=True)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, step_count, pct_start=0.15, cycle_momentum=False
    )
    batches = np.random.default_rng(0).choice(edge_count, (step_count, batch_size), p=edge_probabilities)
    for batch in track_progress(list(batches), "Training the bi-encoder"):
        edge_ids = torch.from_numpy(np.unique(batch)).to(device)
        sources, edge_types, targets, query_rows, weights = (column[edge_ids] for column in edge_columns)
        unique_targets, labels = targets.unique(return_inverse=True)

        # Subtract each edge from the neighbor sums of both its nodes, or they would leak the answer.
        anchors = extended_vectors[sources]
        weighted_answers = weights[:, None] * extended_vectors[targets]
        anchor_sums = [node_sums[sources] - weighted_answers, query_sums[query_rows] - weighted_answers]
        query_embeddings = model.query_tower(anchors[:, :-1], anchor_sums, edge_types)
        answer_sums = node_sums[unique_targets].index_add_(0, labels, -weights[:, None] * anchors)
        with create_autocast_context(device):
            answer_embeddings = model.answer_tower(extended_vectors[unique_targets, :-1], [answer_sums])
            cosines = query_embeddings @ answer_embeddings.T  # [edge, unique target]

        # The logQ correction: frequent answers are in-batch negatives more often, and would be penalized for it.
        inclusion_probabilities = -torch.expm1(-batch_size * target_probabilities[unique_targets])
        logits = cosines.float() / config.temperature - inclusion_probabilities.log()
        functional.cross_entropy(logits, labels).backward()
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
    model.cpu().eval()
