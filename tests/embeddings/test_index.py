import sys

import numpy as np
import pytest

from kbtools.embeddings import index
from kbtools.embeddings.index import FaissBackend, TorchBackend, search_knn, select_backend
from kbtools.nn.device import CPU


@pytest.fixture(params=["default", "no faiss", "macOS"])
def backend(request, monkeypatch):
    if request.param == "no faiss":
        monkeypatch.setitem(sys.modules, "faiss", None)
    if request.param == "macOS":
        monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(index, "VECTOR_BLOCK_SIZE", 37)
    monkeypatch.setattr(index, "QUERY_BLOCK_SIZE", 7)
    select_backend.cache_clear()
    yield request.param
    select_backend.cache_clear()


def test_faiss_is_selected_only_where_it_is_usable(backend):
    uses_faiss = backend == "default" and sys.platform == "linux"
    assert isinstance(select_backend(CPU), FaissBackend if uses_faiss else TorchBackend)


def test_every_backend_agrees_with_a_full_sort(backend):
    random = np.random.default_rng(0)
    for vector_count, query_count, count in [(0, 3, 2), (5, 0, 2), (5, 3, 0), *random.integers(1, 120, (30, 3))]:
        vectors = random.normal(size=(vector_count, 16)).astype(np.float16)
        queries = random.normal(size=(query_count, 16)).astype(np.float32)
        products = queries @ vectors.astype(np.float32).T
        expected = -np.sort(-products, axis=1)[:, :count]
        scores, indices = search_knn(vectors, queries, int(count), CPU)
        np.testing.assert_allclose(scores, expected, atol=1e-5)
        np.testing.assert_allclose(np.take_along_axis(products, indices, 1), expected, atol=1e-5)
        assert all(len(set(row)) == len(row) for row in indices.tolist())
