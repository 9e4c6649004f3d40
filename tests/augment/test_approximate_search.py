import numpy as np

from kbtools.augment.filtering import models
from kbtools.augment.filtering.index import TripleIndex


def test_approximate_search_recalls_nearly_all_close_pairs(sample_kb, monkeypatch):
    search = models.EmbeddingSearch(TripleIndex(sample_kb, []), "cpu")
    node_ids = np.arange(len(sample_kb.nodes))

    def find_close_pairs():
        similarities, indices = search.find_nearest(node_ids, node_ids, 100)
        pairs = {(row, indices[row, rank]) for row, rank in np.argwhere(similarities >= 0.7)}
        return {(node_id, neighbor_id) for node_id, neighbor_id in pairs if node_id != neighbor_id}

    exact = find_close_pairs()
    for name, value in {"MIN_APPROXIMATE_QUERIES": 0, "MAX_EXACT_PAIRS": 0, "PROBED_CELL_COUNT": 8}.items():
        monkeypatch.setattr(models, name, value)
    approximate = find_close_pairs()
    assert approximate <= exact
    assert len(approximate) >= 0.98 * len(exact) > 100
