"""The `Scorer` and the `NeighborSearch` that use the shipped models. Each loads its model on first use."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property

import numpy as np
import pyarrow.compute as pc
lazy import torch
lazy from scipy.special import logit

from kbtools.augment.filtering.index import TripleIndex
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.core.progress import track_progress
from kbtools.kb.schema import Schema
from kbtools.language.names import Triple, normalize_node_name, normalize_node_names
lazy from kbtools.embeddings.embedder import Embedder
lazy from kbtools.embeddings.index import search_knn, train_centroids
lazy from kbtools.judge.model import OPPOSITE, SAME, Judge
lazy from kbtools.nn.device import DeviceName

MIN_PROBABILITY = 1e-4
FREQUENT_TOKEN_COUNT = 1000
CORPUS_BLOCK_SIZE = 65_536  # Vectors that are widened to 32 bits at a time.
MAX_EXACT_PAIRS = 10**9  # With more comparisons than this, and enough queries, the search is approximate.
MIN_APPROXIMATE_QUERIES = 20_000
PROBED_CELL_COUNT = 16
SAMPLES_PER_CELL = 40


class JudgeScorer:
    def __init__(self, schema: Schema, device: DeviceName) -> None:
        self._schema = schema
        self._device = device

    @cached_property
    def _judge(self) -> Judge:
        return Judge.load(self._device)

    @cached_property
    def _known_wordings(self) -> set[str]:
        return {Schema().wording(relation) for relation in Judge.RELATIONS}

    def knows_relation(self, relation: str) -> bool:
        # The judge sees only the wording, so rdfs:subClassOf is IsA to it.
        return relation in Judge.RELATIONS or self._schema.wording(relation) in self._known_wordings

    def score_truth(self, triples: Sequence[Triple]) -> FloatArray:
        return self._map_distinct(lambda items: self._judge.truth(items, self._schema), triples)

    def score_extractions(self, extractions: Sequence[tuple[str, Triple]]) -> FloatArray:
        return self._map_distinct(lambda items: self._judge.worth(items, self._schema), extractions)

    def compare(self, pairs: Sequence[tuple[Triple, Triple]]) -> FloatArray:
        probabilities = self._map_distinct(
            lambda items: self._judge.compare(items, self._schema)[:, [OPPOSITE, SAME]], pairs
        )
        return logit(probabilities.reshape(-1, 2).clip(MIN_PROBABILITY, 1 - MIN_PROBABILITY))

    def measure_rarity(self, phrases: Sequence[str]) -> FloatArray:
        return np.array(
            [max(map(self._measure_word_rarity, normalize_node_name(phrase).split()), default=0) for phrase in phrases]
        )

    def _measure_word_rarity(self, word: str) -> float:
        """The tokenizer numbers its tokens by descending frequency, and splits a word that it lacks."""
        tokenizer = self._judge.tokenizer
        token_ids = tokenizer.encode(word, add_special_tokens=False).ids
        if len(token_ids) != 1:
            return 1.0
        relative_rank = max(token_ids[0] / FREQUENT_TOKEN_COUNT, 1)
        return math.log(relative_rank, self._vocabulary_size / FREQUENT_TOKEN_COUNT)

    @cached_property
    def _vocabulary_size(self) -> int:
        return self._judge.tokenizer.get_vocab_size()

    def _map_distinct[T: Hashable](self, function: Callable[[list[T]], FloatArray], items: Sequence[T]) -> FloatArray:
        """Call `function` on the distinct `items`, unless there are none."""
        indices = {item: index for index, item in enumerate(dict.fromkeys(items))}
        return function(list(indices))[[indices[item] for item in items]] if items else np.empty(0)


class EmbeddingSearch:
    def __init__(self, index: TripleIndex, device: DeviceName) -> None:
        self._index = index
        self._device = device

    @cached_property
    def _embedder(self) -> Embedder:
        return Embedder.shared(self._device)

    @cached_property
    def _embeddings(self) -> tuple[torch.Tensor, IntArray]:
        """Vectors in 16 bits, which torch widens several times faster than numpy, and the row of each entity."""
        node_keys = self._index.kb.nodes.keys
        new_keys = normalize_node_names(self._index.names[len(node_keys) :])
        rows = pc.index_in(new_keys, node_keys).fill_null(-1).to_numpy().copy()
        uncached_keys = new_keys.filter(rows < 0).to_pylist()
        rows[rows < 0] = len(node_keys) + np.arange(len(uncached_keys))
        vectors = self._embedder.embed_cached(node_keys.to_pylist(), uncached_keys)
        return torch.from_numpy(vectors), np.concatenate([np.arange(len(node_keys)), rows])

    def get_vectors(self, entity_ids: IntArray) -> FloatArray:
        vectors, rows = self._embeddings
        return vectors[torch.as_tensor(rows[entity_ids])].float().numpy()

    def find_nearest(self, corpus_ids: IntArray, query_ids: IntArray, count: int) -> tuple[FloatArray, IntArray]:
        count = min(count, len(corpus_ids))
        similarities = np.full((len(query_ids), count), -np.inf, np.float32)
        indices = np.zeros((len(query_ids), count), np.int64)
        queries = self.get_vectors(query_ids)
        for block, rows in track_progress(self._plan_blocks(corpus_ids, queries), "Finding neighbors"):
            vectors = self.get_vectors(corpus_ids[block])
            block_similarities, block_indices = search_knn(vectors, queries[rows], count, self._embedder.device)
            merged_similarities = np.hstack([similarities[rows], block_similarities])
            merged_indices = np.hstack([indices[rows], block[block_indices]])
            best = np.argsort(-merged_similarities, axis=1, kind="stable")[:, :count]
            similarities[rows] = np.take_along_axis(merged_similarities, best, axis=1)
            indices[rows] = np.take_along_axis(merged_indices, best, axis=1)
        return similarities, indices

    def _plan_blocks(self, corpus_ids: IntArray, queries: FloatArray) -> list[tuple[IntArray, IntArray]]:
        """Return pairs of corpus indices and the query indices to compare them with.

        A large search is an inverted file: k-means centroids divide the corpus, and a query probes the nearest cells.
        """
        blocks = np.array_split(np.arange(len(corpus_ids)), math.ceil(len(corpus_ids) / CORPUS_BLOCK_SIZE))
        if len(queries) < MIN_APPROXIMATE_QUERIES or len(queries) * len(corpus_ids) <= MAX_EXACT_PAIRS:
            return [(block, np.arange(len(queries))) for block in blocks]
        device = self._embedder.device
        cell_count = math.isqrt(len(corpus_ids))
        sample_ids = np.random.default_rng(0).permutation(corpus_ids)[: SAMPLES_PER_CELL * cell_count]
        centroids = train_centroids(self.get_vectors(sample_ids), cell_count, device)
        assignments = (search_knn(centroids, self.get_vectors(corpus_ids[block]), 1, device)[1] for block in blocks)
        cells = np.concatenate(list(assignments)).ravel()
        probes = search_knn(centroids, queries, PROBED_CELL_COUNT, device)[1]
        pairs = ((np.flatnonzero(cells == cell), np.nonzero(probes == cell)[0]) for cell in range(cell_count))
        return [(block, rows) for block, rows in pairs if len(block) and len(rows)]
