"""Mean-centered phrase embeddings, for comparing nodes with each other and with a question."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from kbtools.core.arrow import FloatArray
from kbtools.embeddings.embedder import Embedder
from kbtools.kb.io import load
from kbtools.nn.device import DeviceName
from kbtools.nn.encoders import DEFAULT_ENCODER

EMBEDDING_CACHE_SIZE = 300_000


class CenteredEmbedder:
    """Subtracts the mean embedding of common words, which would make a generic word similar to every other."""

    def __init__(self, encoder: str = DEFAULT_ENCODER, device: DeviceName = "auto") -> None:
        self.encoder = encoder
        self._embedder = Embedder.shared(device, encoder)
        self._cache = dict[str, FloatArray]()

    @cached_property
    def _mean_embedding(self) -> FloatArray:
        return self._embedder.embed_cached(load("sample").nodes.keys.to_pylist()).mean(axis=0, dtype=np.float32)

    def embed(self, phrases: Sequence[str]) -> FloatArray:
        """Return unit vectors as [phrase, dimension]."""
        if len(self._cache) > EMBEDDING_CACHE_SIZE:
            self._cache.clear()
        new_phrases = [phrase for phrase in dict.fromkeys(phrases) if phrase not in self._cache]
        vectors = self._embedder.embed(new_phrases) - self._mean_embedding
        self._cache |= zip(new_phrases, vectors / np.linalg.norm(vectors, axis=1, keepdims=True), strict=True)
        return np.array([self._cache[phrase] for phrase in phrases]).reshape(-1, len(self._mean_embedding))
