"""The disk cache of embeddings. It is chunked, so that a list that grows at its end is not embedded again."""

from collections.abc import Callable, Sequence

import numpy as np

from kbtools.core.arrow import FloatArray
from kbtools.core.cache import load_or_build
from kbtools.core.progress import track_progress

PHRASES_PER_CHUNK = 4096

type EmbedFunction = Callable[[Sequence[str]], FloatArray]


def fill_from_cache(vectors: FloatArray, phrases: Sequence[str], model_key: object, embed: EmbedFunction) -> None:
    """Write each phrase's embedding into its row of `vectors`. `model_key` identifies what `embed` computes."""
    for start in track_progress(range(0, len(phrases), PHRASES_PER_CHUNK), "Embedding the nodes"):
        chunk = phrases[start : start + PHRASES_PER_CHUNK]
        vectors[start : start + len(chunk)] = _load_chunk(chunk, model_key, embed)


def _load_chunk(phrases: Sequence[str], model_key: object, embed: EmbedFunction) -> FloatArray:
    return load_or_build(
        "embeddings",
        (model_key, phrases),
        lambda: embed(phrases).astype(np.float16).ravel(),
        np.ndarray.tobytes,
        lambda data: np.frombuffer(data, np.float16),
    ).reshape(len(phrases), -1)
