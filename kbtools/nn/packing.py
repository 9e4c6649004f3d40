"""Sequences of different lengths as one matrix [token, feature], so that linear layers compute no padding."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kbtools.nn.device import copy_to_device


class Packing(NamedTuple):
    """Converts between packed tokens and the padded batch that attention needs. Without indices, all rows are full."""

    batch_size: int
    length: int
    packed_indices: Tensor | None = None  # [batch * length]; padding repeats its row's last token.
    padded_indices: Tensor | None = None  # [token]

    @classmethod
    def from_lengths(cls, lengths: Sequence[int], device: torch.device) -> Packing:
        counts = np.array(lengths)
        is_present = np.arange(counts.max()) < counts[:, None]
        if is_present.all():
            return cls(len(counts), int(counts.max()))
        packed_indices = copy_to_device(is_present.cumsum() - 1, device)
        return cls(len(counts), int(counts.max()), packed_indices, copy_to_device(np.flatnonzero(is_present), device))

    def pad(self, packed: Tensor, *feature_shape: int) -> Tensor:
        """[token, feature] to [batch, length, *feature_shape]."""
        if self.packed_indices is not None:
            packed = packed.index_select(0, self.packed_indices)
        return packed.view(self.batch_size, self.length, *(feature_shape or [-1]))

    def pack(self, padded: Tensor) -> Tensor:
        """[batch, length, ...] to [token, feature]."""
        tokens = padded.reshape(self.batch_size * self.length, -1)
        return tokens if self.padded_indices is None else tokens.index_select(0, self.padded_indices)

    def compute_coordinates(self, device: torch.device) -> tuple[Tensor, Tensor]:
        """Each token's row, and its position in that row."""
        indices = self.padded_indices
        if indices is None:
            indices = torch.arange(self.batch_size * self.length, device=device)
        return indices // self.length, indices % self.length
