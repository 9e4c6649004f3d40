import numpy as np

import kbtools


def test_appending_phrases_embeds_only_the_last_chunk(monkeypatch):
    monkeypatch.setattr("kbtools.embeddings.cache.PHRASES_PER_CHUNK", 2)
    embedder = kbtools.Embedder()
    first = embedder.embed_cached(["sofa", "couch", "volcano"]).astype(float)
    assert first[0] @ first[1] > first[0] @ first[2]
    embedded = []
    embed = embedder.embed
    monkeypatch.setattr(embedder, "embed", lambda phrases: embedded.extend(phrases) or embed(phrases))
    np.testing.assert_allclose(embedder.embed_cached(["sofa", "couch", "volcano", "lava"])[:3], first, atol=0.01)
    assert embedded == ["volcano", "lava"]
