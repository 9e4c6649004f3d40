"""Exact nearest-neighbor search by inner product: with FAISS where it is usable on the device, and otherwise torch."""

import importlib
import sys
from functools import cache
from threading import Lock
from typing import Any, Protocol

import numpy as np
import torch

from kbtools.core.arrow import FloatArray, IntArray

QUERY_BLOCK_SIZE = 1024
VECTOR_BLOCK_SIZE = 16_384  # With a block of queries, 64 MB of scores.
MAX_FAISS_GPU_COUNT = 2048
KMEANS_ITERATION_COUNT = 8


class SearchBackend(Protocol):
    def search(self, vectors: FloatArray, queries: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        """As `search_knn`, for arrays in 32 bits and `0 < count <= len(vectors)`."""


class TorchBackend:
    def __init__(self, device: torch.device) -> None:
        self._device = device

    @torch.inference_mode()
    def search(self, vectors: FloatArray, queries: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        query_tensor = torch.tensor(queries, device=self._device)
        scores = torch.full((len(queries), count), -torch.inf, device=self._device)
        indices = torch.zeros((len(queries), count), dtype=torch.int64, device=self._device)
        for start in range(0, len(vectors), VECTOR_BLOCK_SIZE):
            block = torch.tensor(vectors[start : start + VECTOR_BLOCK_SIZE], device=self._device)
            for query_start in range(0, len(queries), QUERY_BLOCK_SIZE):
                rows = slice(query_start, query_start + QUERY_BLOCK_SIZE)
                block_scores, block_indices = (query_tensor[rows] @ block.T).topk(min(count, len(block)))
                scores[rows], best = torch.cat([scores[rows], block_scores], 1).topk(count)
                indices[rows] = torch.cat([indices[rows], block_indices + start], 1).gather(1, best)
        return scores.cpu().numpy(), indices.cpu().numpy()


class FaissBackend:
    def __init__(self, faiss: Any) -> None:
        self._faiss = faiss

    def search(self, vectors: FloatArray, queries: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        return self._faiss.knn(queries, vectors, count, self._faiss.METRIC_INNER_PRODUCT)


class FaissGpuBackend:
    def __init__(self, faiss: Any, device: torch.device) -> None:
        self._faiss = faiss
        self._resources = faiss.StandardGpuResources()
        self._lock = Lock()  # The resources are not thread-safe.
        self._fallback = TorchBackend(device)

    def search(self, vectors: FloatArray, queries: FloatArray, count: int) -> tuple[FloatArray, IntArray]:
        if count > MAX_FAISS_GPU_COUNT:
            return self._fallback.search(vectors, queries, count)
        with self._lock:
            metric = self._faiss.METRIC_INNER_PRODUCT
            return self._faiss.knn_gpu(self._resources, queries, vectors, count, metric=metric)


@cache
def select_backend(device: torch.device) -> SearchBackend:
    # On macOS, FAISS and torch each bundle an OpenMP runtime, and loading both is reported to abort the process.
    if sys.platform == "darwin":
        return TorchBackend(device)
    try:
        faiss = importlib.import_module("faiss")
    except ImportError:
        return TorchBackend(device)
    if device.type == "cpu":
        return FaissBackend(faiss)
    return FaissGpuBackend(faiss, device) if faiss.get_num_gpus() else TorchBackend(device)


def search_knn(
    vectors: FloatArray, queries: FloatArray, count: int, device: torch.device
) -> tuple[FloatArray, IntArray]:
    """The inner products and row indices of each query's `count` nearest `vectors`, nearest first.

    Both arrays are [query, min(count, len(vectors))]. The order of ties depends on the backend.
    """
    shape = (len(queries), min(count, len(vectors)))
    if 0 in shape:
        return np.empty(shape, np.float32), np.empty(shape, np.int64)
    backend = select_backend(device)
    return backend.search(
        np.ascontiguousarray(vectors, np.float32), np.ascontiguousarray(queries, np.float32), shape[1]
    )


def train_centroids(vectors: FloatArray, count: int, device: torch.device) -> FloatArray:
    """Spherical k-means, for the cells of an inverted file. It starts from the first `count` of the unit `vectors`."""
    points = torch.tensor(vectors, dtype=torch.float32)
    centroids = points[:count]
    for _ in range(KMEANS_ITERATION_COUNT):
        assignments = torch.from_numpy(search_knn(centroids.numpy(), vectors, 1, device)[1].ravel())
        # The old centroid is part of the sum, so that a cell with no points keeps it.
        centroids = torch.nn.functional.normalize(centroids.index_add(0, assignments, points))
    return centroids.numpy()
