"""Post-norm Transformer layers, as in BERT, over packed hidden states [token, hidden].

Attribute names are keys in stored weights.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from kbtools.nn.packing import Packing

HEAD_SIZE = 32
CUDA_BACKENDS = [SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]  # cuDNN compiles a plan for every new shape.


def compute_attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor, scale: float) -> Tensor:
    """softmax(scale * queries @ keys.mT + bias) @ values."""
    if queries.is_cuda:
        with sdpa_kernel(CUDA_BACKENDS):
            return functional.scaled_dot_product_attention(queries, keys, values, bias.to(queries.dtype), scale=scale)
    # The CPU's fused kernel has no gradient for the bias, and takes five times as long to train in bf16.
    if queries.dtype == torch.float32 and not bias.requires_grad:
        return functional.scaled_dot_product_attention(queries, keys, values, bias, scale=scale)
    batch_shape = queries.shape[:2]
    scores = torch.bmm(queries.flatten(0, 1), keys.flatten(0, 1).mT).unflatten(0, batch_shape)
    weights = torch.add(bias.to(scores.dtype), scores, alpha=scale).softmax(-1)
    return torch.bmm(weights.flatten(0, 1), values.flatten(0, 1)).unflatten(0, batch_shape)


class Attention(nn.Module):
    """Multi-head attention, with its residual connection and normalization."""

    def __init__(self, hidden_size: int, head_count: int, dropout: float) -> None:
        super().__init__()
        self.head_count = head_count
        self.query = nn.Linear(hidden_size, hidden_size)
        self.key = nn.Linear(hidden_size, hidden_size)
        self.value = nn.Linear(hidden_size, hidden_size)
        self.output = nn.Linear(hidden_size, hidden_size)
        self.norm = nn.LayerNorm(hidden_size, eps=1e-12)
        self.dropout = nn.Dropout(dropout)

    def split_heads(self, hidden_states: Tensor, packing: Packing) -> Tensor:
        """[token, hidden] to [batch, head, length, head_size]."""
        if packing.length == 1:  # A decoding step, whose time on a GPU is that of dispatching its operations.
            return hidden_states.view(packing.batch_size, self.head_count, 1, -1)
        return packing.pad(hidden_states, self.head_count, -1).transpose(1, 2)

    def project_keys_and_values(self, hidden_states: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        return self.split_heads(self.key(hidden_states), packing), self.split_heads(self.value(hidden_states), packing)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        return compute_attention(queries, keys, values, bias, keys.size(-1) ** -0.5)

    def forward(self, hidden_states: Tensor, keys: Tensor, values: Tensor, bias: Tensor, packing: Packing) -> Tensor:
        """`bias` is added to the scores [batch, head, query, key], and is -inf where a key is masked."""
        attended = self.attend(self.split_heads(self.query(hidden_states), packing), keys, values, bias)
        attended = packing.pack(attended.transpose(1, 2) if packing.length > 1 else attended)
        return self.norm(hidden_states + self.dropout(self.output(attended)))


def build_padding_bias(is_present: Tensor) -> Tensor:
    """The attention bias [batch, 1, 1, key] for a mask [batch, key]."""
    return torch.where(is_present, 0.0, -torch.inf)[:, None, None]


def build_causal_bias(length: int, device: torch.device) -> Tensor:
    """The attention bias [query, key]."""
    return torch.full((length, length), -torch.inf, device=device).triu(1)


class FeedForward(nn.Module):
    def __init__(self, hidden_size: int, intermediate_size: int, dropout: float) -> None:
        super().__init__()
        self.expand = nn.Linear(hidden_size, intermediate_size)
        self.contract = nn.Linear(intermediate_size, hidden_size)
        self.norm = nn.LayerNorm(hidden_size, eps=1e-12)
        self.dropout = nn.Dropout(dropout)

    def forward(self, hidden_states: Tensor) -> Tensor:
        return self.norm(hidden_states + self.dropout(self.contract(functional.gelu(self.expand(hidden_states)))))


class EncoderLayer(nn.Module):
    def __init__(
        self,
        hidden_size: int,
        head_count: int,
        intermediate_size: int,
        dropout: float,
        attention_class: type[Attention] = Attention,
    ) -> None:
        super().__init__()
        self.attention = attention_class(hidden_size, head_count, dropout)
        self.feed_forward = FeedForward(hidden_size, intermediate_size, dropout)

    def apply_attention(self, hidden_states: Tensor, bias: Tensor, packing: Packing) -> Tensor:
        keys, values = self.attention.project_keys_and_values(hidden_states, packing)
        return self.attention(hidden_states, keys, values, bias, packing)

    def forward(self, hidden_states: Tensor, bias: Tensor, packing: Packing) -> Tensor:
        return self.feed_forward(self.apply_attention(hidden_states, bias, packing))
