"""DeBERTa-v3, whose attention scores two tokens by their content and their relative position.

transformers projects 512 relative positions in every layer, which is most of its work on a sentence, and takes
three seconds to import.
"""

import math
from typing import Self

import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from kbtools.nn.encoders import PackedEncoder
from kbtools.nn.layers import Attention, EncoderLayer, compute_attention
from kbtools.nn.packing import Packing
from kbtools.nn.pretrained import LAYER_NAMES, load_config, load_tokenizer, load_weights, translate_load_errors

DEBERTA = "cross-encoder/nli-deberta-v3-xsmall"
MAX_DISTANCE = 1024  # Twice the longest pretraining input; larger distances share the last bucket.
LAYER_NORM_EPSILON = 1e-7
WEIGHT_NAMES = {r"deberta\.": "", r"_proj\b": ""} | LAYER_NAMES


class DisentangledAttention(Attention):
    relative_embeddings: Tensor  # [MAX_DISTANCE + query position - key position, hidden]
    cached_positions: tuple[Tensor, Tensor] | None = None  # See Deberta.cache_positions.

    def train(self, mode: bool = True) -> Self:
        if mode:
            self.cached_positions = None
        return super().train(mode)

    def project_positions(self, length: int) -> tuple[Tensor, Tensor]:
        """Scaled keys and queries [head, head_size, 2 * length]. _align_distances turns them to query - key."""
        if self.cached_positions and (center := self.cached_positions[0].size(-1) // 2) >= length:
            keys, queries = self.cached_positions
            return keys[..., center - length : center + length], queries[..., center - length : center + length]
        embeddings = self.relative_embeddings[MAX_DISTANCE - length : MAX_DISTANCE + length + 1].to(self.key.weight)
        keys = self.key(embeddings[1:].flip(0)) * self.scale
        queries = self.query(embeddings[:-1]) * self.scale
        return keys.T.unflatten(0, (self.head_count, -1)), queries.T.unflatten(0, (self.head_count, -1))

    @property
    def scale(self) -> float:
        return (3 * self.query.in_features / self.head_count) ** -0.5

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        batch_size, _, length, _ = keys.shape
        position_keys, position_queries = self.project_positions(length)

        def score_distances(content: Tensor, positions: Tensor) -> Tensor:
            scores = content.transpose(0, 1).flatten(1, 2) @ positions
            return _align_distances(scores.unflatten(1, (batch_size, length))).transpose(0, 1)

        position_bias = score_distances(queries, position_keys) + score_distances(keys, position_queries).mT
        return compute_attention(queries, keys, values, position_bias.add_(bias), self.scale)


def _align_distances(scores: Tensor) -> Tensor:
    """From [..., i, length + j - i] to [..., i, j], as a view: a gather is several times slower to train."""
    length = scores.size(-2)
    return scores.flatten(-2)[..., length:].unflatten(-1, (length, 2 * length - 1))[..., :length]


def _compute_buckets(bucket_count: int, max_position: int) -> Tensor:
    """The embedding index of each distance from -MAX_DISTANCE to MAX_DISTANCE: exact if small, else logarithmic."""
    distances = torch.arange(-MAX_DISTANCE, MAX_DISTANCE + 1)
    exact_limit = bucket_count // 2
    log_ratio = torch.log(distances.abs().clamp(min=1) / exact_limit) / math.log((max_position - 1) / exact_limit)
    logarithmic = (torch.ceil(log_ratio * (exact_limit - 1)).long() + exact_limit) * distances.sign()
    buckets = torch.where(distances.abs() <= exact_limit, distances, logarithmic)
    return (buckets + bucket_count).clamp(0, 2 * bucket_count - 1)


class Deberta(PackedEncoder):
    def __init__(self, config: dict[str, int], weights: dict[str, Tensor], dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(weights["embedding.weight"])
        self.hidden_size = self.embedding.embedding_dim
        self.norm = nn.LayerNorm(self.hidden_size, eps=LAYER_NORM_EPSILON)
        sizes = (self.hidden_size, config["num_attention_heads"], config["intermediate_size"])
        with torch.device("meta"):
            self.layers = nn.ModuleList(
                EncoderLayer(*sizes, dropout, DisentangledAttention) for _ in range(config["num_hidden_layers"])
            )
        self.load_state_dict({name: weights[name] for name in self.state_dict()}, assign=True)
        relative_embeddings = functional.layer_norm(
            weights["encoder.rel_embeddings.weight"],
            [self.hidden_size],
            weights["encoder.LayerNorm.weight"],
            weights["encoder.LayerNorm.bias"],
            LAYER_NORM_EPSILON,
        )[_compute_buckets(config["position_buckets"], config["max_position_embeddings"])]
        for layer in self.layers:
            attention = layer.get_submodule("attention")
            attention.register_buffer("relative_embeddings", relative_embeddings, persistent=False)

    @torch.no_grad()
    def cache_positions(self, max_length: int) -> None:
        """For inference with final weights on their device. On a small batch, positions are a tenth of the work."""
        for module in self.modules():
            if isinstance(module, DisentangledAttention):
                module.cached_positions = module.project_positions(max_length)

    def embed(self, token_ids: Tensor, packing: Packing) -> Tensor:
        return self.norm(self.embedding(token_ids))


def load_deberta(name: str, dropout: float = 0.0) -> tuple[Deberta, Tokenizer]:
    with translate_load_errors(name):
        return Deberta(load_config(name), load_weights(name, WEIGHT_NAMES), dropout), load_tokenizer(name)
