"""Phrases as unit vectors."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
from torch import Tensor
from torch.nn.functional import normalize

from kbtools.core.arrow import FloatArray
from kbtools.core.errors import require
from kbtools.embeddings.cache import fill_from_cache
from kbtools.embeddings.pooling import Pooler, PoolingConfig, load_pooling_config
from kbtools.nn.batching import batch_by_exact_length, run_batches
from kbtools.nn.device import (
    DeviceName,
    create_autocast_context,
    prepare_for_inference,
    resolve_device,
    scale_token_budget,
)
from kbtools.nn.encoders import DEFAULT_ENCODER, Encoder, load_pretrained
from kbtools.nn.pretrained import translate_load_errors

TOKENS_PER_BATCH = 2048
MAX_TOKENS = 256


class _Model(NamedTuple):
    encoder: Encoder
    tokenizer: Tokenizer
    pooler: Pooler
    pooling_config: PoolingConfig


class Embedder:
    """Turns phrases into unit vectors, with any Hugging Face encoder and its own pooling and prompt.

    >>> sofa, couch, volcano = Embedder().embed(["sofa", "couch", "volcano"])
    >>> bool(sofa @ couch > sofa @ volcano)
    True
    """

    def __init__(self, encoder: str = DEFAULT_ENCODER, device: DeviceName = "auto") -> None:
        self.name = str(encoder)
        self.device_name = device
        self.device = resolve_device(device)

    @staticmethod
    def shared(device: DeviceName = "auto", encoder: str = DEFAULT_ENCODER) -> Embedder:
        """An embedder that is loaded once."""
        return _get_embedder(str(Path(encoder).resolve()) if Path(encoder).is_dir() else encoder, device)

    def __reduce__(self) -> tuple[Callable[..., Embedder], tuple[str, str]]:
        """A cluster's workers load their own."""
        return Embedder.shared, (self.device_name, self.name)

    def embed(self, phrases: Sequence[str]) -> FloatArray:
        """[phrase, dimension]: a unit vector for each phrase."""
        require(not isinstance(phrases, str), "phrases must be a sequence of strings, got one string.")
        prompt = self._model.pooling_config.prompt
        encodings = self._model.tokenizer.encode_batch_fast([prompt + phrase for phrase in phrases])
        vectors = self._run_batches(Embedder._embed_batch, encodings)
        return np.array(vectors, np.float32).reshape(-1, self._model.pooler.output_size)

    def embed_pieces(self, texts: Sequence[str]) -> list[Tensor]:
        """For each text, a unit vector for each token but the special ones."""
        encodings = self._model.tokenizer.encode_batch_fast(list(texts))
        states_by_text = self._run_batches(Embedder._embed_batch_tokens, encodings)
        return [
            states[[index for index, is_special in enumerate(encoding.special_tokens_mask) if not is_special]]
            for states, encoding in zip(states_by_text, encodings, strict=True)
        ]

    def embed_cached(self, phrases: Sequence[str], uncached_phrases: Sequence[str] = ()) -> FloatArray:
        """The vectors of `phrases`, through the disk cache, and then those of `uncached_phrases`, in 16 bits."""
        vectors = np.empty((len(phrases) + len(uncached_phrases), self._model.pooler.output_size), np.float16)
        fill_from_cache(vectors, phrases, self._cache_key, self.embed)
        vectors[len(phrases) :] = self.embed(uncached_phrases)
        return vectors

    @cached_property
    def _model(self) -> _Model:
        encoder, tokenizer = load_pretrained(self.name)
        tokenizer.enable_truncation(min(MAX_TOKENS, encoder.max_length))
        with translate_load_errors(self.name):
            config = load_pooling_config(self.name)
            special_mask = tokenizer.encode(config.prompt).special_tokens_mask if config.prompt else [0]
            prompt_length = len(special_mask) - special_mask[-1] if config.prompt else 0
            pooler = Pooler(self.name, config, encoder.hidden_size, prompt_length)
        return _Model(prepare_for_inference(encoder, self.device), tokenizer, pooler.to(self.device), config)

    @cached_property
    def _cache_key(self) -> object:
        """A few values of every tensor tell a retrained model from another of the same name."""
        tensors = (*self._model.encoder.parameters(), *self._model.pooler.parameters())
        key = (self.name, self.device.type, [tensor.flatten()[:8].tolist() for tensor in tensors])
        return key if self._model.pooling_config == PoolingConfig() else (key, self._model.pooling_config)

    def _run_batches[R](
        self, run: Callable[[Embedder, list[list[int]]], Iterable[R]], encodings: Sequence[Encoding]
    ) -> list[R]:
        token_ids = [encoding.ids or [0] for encoding in encodings]  # Some tokenizers add no special token.
        batches = batch_by_exact_length(token_ids, scale_token_budget(self.device, TOKENS_PER_BATCH))
        return run_batches(run, self, token_ids, batches, "Embedding")

    def _encode(self, token_ids: list[list[int]]) -> Tensor:
        with create_autocast_context(self.device):
            return self._model.encoder(torch.tensor(token_ids, device=self.device)).float()  # [text, token, hidden]

    @torch.inference_mode()
    def _embed_batch(self, token_ids: list[list[int]]) -> FloatArray:
        return normalize(self._model.pooler(self._encode(token_ids))).cpu().numpy()

    @torch.inference_mode()
    def _embed_batch_tokens(self, token_ids: list[list[int]]) -> Tensor:
        return normalize(self._encode(token_ids), dim=-1).cpu()


_get_embedder = cache(Embedder)
