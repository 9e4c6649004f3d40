"""The entities that can be answers, with their embeddings and lexical indexes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
import scipy.sparse
import torch
from torch.nn.functional import normalize

from kbtools.core.arrow import FloatArray, IntArray, to_string_array
from kbtools.embeddings.embedder import Embedder
from kbtools.kb.base import KnowledgeBase
from kbtools.language.morphology import lemma_key, lemma_keys
from kbtools.language.names import compute_node_identities, compute_node_identity, normalize_node_name
from kbtools.nn.device import has_bf16

MAX_SUBPHRASE_WORD_COUNT = 4
PROJECTION_SAMPLE_SIZE = 100_000
MIN_SAMPLES_PER_DIMENSION = 4


class RaggedArray(NamedTuple):
    """Row `i` is `items[offsets[i] : offsets[i + 1]]`."""

    offsets: IntArray
    items: IntArray


class ProjectedEmbeddings(NamedTuple):
    keys: list[str]  # See `compute_node_identity`.
    vectors: FloatArray  # [key, embedding size]
    projection: FloatArray  # [encoder size, embedding size]


def embed_nodes(
    kb: KnowledgeBase, train_kb: KnowledgeBase, descriptions: Mapping[str, str], embedder: Embedder, max_size: int
) -> ProjectedEmbeddings:
    """Embed the nodes of `kb`, projected onto at most `max_size` principal axes of the nodes of `train_kb`."""
    keys = kb.nodes.identities.to_pylist()  # In file order, so that augmentation shares the cache entries.
    vectors = embedder.embed_cached(_format_encoder_inputs(keys, descriptions))
    projection = np.eye(vectors.shape[1], dtype=np.float32)
    if len(projection) > max_size and len(train_kb.nodes) > MIN_SAMPLES_PER_DIMENSION * max_size:
        stride = 1 + len(train_kb.nodes) // PROJECTION_SAMPLE_SIZE
        rows = pc.index_in(train_kb.nodes.identities[::stride], kb.nodes.identities)
        sample = vectors[rows.to_numpy()].astype(np.float32)
        projection = np.ascontiguousarray(np.linalg.eigh(sample.T @ sample).eigenvectors[:, -max_size:])
        vectors = _project(vectors, projection)
    return ProjectedEmbeddings(keys, vectors, projection)


def _format_encoder_inputs(keys: Iterable[str], descriptions: Mapping[str, str]) -> list[str]:
    return [f"{key.lower()}: {descriptions[key]}" if key in descriptions else key.lower() for key in keys]


def _project(vectors: FloatArray, projection: FloatArray) -> FloatArray:
    return normalize(torch.from_numpy(vectors).float() @ torch.from_numpy(projection)).half().numpy()


class EntityTable:
    """The nodes of `train_kb` under their own ids, followed by those `extra_names` that are not among them.

    `descriptions` is indexed by key. Entities that `embeddings` lacks are embedded on construction.
    """

    def __init__(
        self,
        train_kb: KnowledgeBase,
        extra_names: Sequence[str],
        descriptions: Mapping[str, str],
        embedder: Embedder,
        embeddings: ProjectedEmbeddings,
    ) -> None:
        self.embedder = embedder
        self.descriptions = descriptions
        self.projection = embeddings.projection
        self.node_count = len(train_kb.nodes)
        self.names: list[str] = train_kb.nodes.names.to_pylist()
        self.keys: list[str] = train_kb.nodes.identities.to_pylist()
        # A lower-case key finds "DNA", unless it is the key of another entity, as with "us" and "US".
        self._id_by_key = {key.lower(): entity_id for entity_id, key in enumerate(self.keys)}
        self._id_by_key |= {key: entity_id for entity_id, key in enumerate(self.keys)}
        for name, key in zip(
            extra_names, compute_node_identities(to_string_array(extra_names)).to_pylist(), strict=True
        ):
            if key not in self._id_by_key and key.lower() not in self._id_by_key:
                self._id_by_key[key] = self._id_by_key[key.lower()] = len(self.keys)
                self.names.append(name)
                self.keys.append(key)

        row_by_key = {key: row for row, key in enumerate(embeddings.keys)}
        rows = np.array([row_by_key.get(key, row_by_key.get(key.lower(), -1)) for key in self.keys])
        self.vectors = torch.from_numpy(embeddings.vectors[rows]).float().numpy()
        self.vectors[rows < 0] = self._embed([self.keys[index] for index in np.flatnonzero(rows < 0)])
        # The same vectors, on the device and in the fastest precision for comparing a query with every entity.
        search_dtype = torch.bfloat16 if has_bf16(self.embedder.device) else torch.float32
        self.search_matrix = torch.from_numpy(self.vectors).to(self.embedder.device, search_dtype)
        self.lemmas: list[str] = lemma_keys(to_string_array(key.lower() for key in self.keys)).to_pylist()
        self.subphrases, self.superphrases = _index_subphrases(self.lemmas)

    def __len__(self) -> int:
        return len(self.names)

    def get_id(self, name: str) -> int:
        """Return the id of the entity with this name, or -1 if it is out of vocabulary (OOV)."""
        key = compute_node_identity(name)
        return self._id_by_key.get(key, self._id_by_key.get(key.lower(), -1))

    @cached_property
    def description_lemmas(self) -> list[frozenset[str]]:
        """By entity id, with an empty last entry for id -1."""
        return [*(extract_lemmas(self.descriptions.get(key, "")) for key in self.keys), frozenset()]

    def create_vector_lookup(self, names: Iterable[str]) -> Callable[[Sequence[str]], FloatArray]:
        """Return a function from any of `names` to their vectors. OOV names are embedded now, in one batch."""
        oov_names = [name for name in dict.fromkeys(names) if self.get_id(name) < 0]
        oov_vectors = dict(zip(oov_names, self._embed(list(map(normalize_node_name, oov_names))), strict=True))

        def get_vectors(requested_names: Sequence[str]) -> FloatArray:
            rows = [
                oov_vectors[name] if name in oov_vectors else self.vectors[self.get_id(name)]
                for name in requested_names
            ]
            return np.array(rows, np.float32).reshape(-1, self.vectors.shape[1])

        return get_vectors

    def _embed(self, keys: list[str]) -> FloatArray:
        if not keys:  # Avoids loading the encoder.
            return self.vectors[:0]
        return _project(self.embedder.embed(_format_encoder_inputs(keys, self.descriptions)), self.projection)


@lru_cache(maxsize=100_000)
def extract_lemmas(text: str) -> frozenset[str]:
    """Return the lemmas of the words of `text`, without punctuation or articles."""
    return frozenset(lemma_key(" ".join(re.findall(r"[^\W_]+", text.lower()))).split())


def _index_subphrases(phrases: list[str]) -> tuple[RaggedArray, RaggedArray]:
    """Return for each phrase the ids of the phrases that are its n-grams, and of those that have it as an n-gram."""
    ids_by_phrase = defaultdict(list)
    for phrase_id, phrase in enumerate(phrases):
        ids_by_phrase[phrase].append(phrase_id)
    subphrase_ids = []
    for phrase in phrases:
        words = phrase.split()
        ngrams = {
            " ".join(words[start : start + size])
            for size in range(1, MAX_SUBPHRASE_WORD_COUNT + 1)
            for start in range(len(words))
        }
        subphrase_ids.append([phrase_id for ngram in ngrams | {phrase} for phrase_id in ids_by_phrase.get(ngram, ())])
    offsets = np.cumsum([0, *map(len, subphrase_ids)])
    shape = (len(phrases), len(phrases))
    matrix = scipy.sparse.csr_array((np.ones(offsets[-1], bool), list(chain(*subphrase_ids)), offsets), shape)
    matrix.sort_indices()
    transposed = matrix.tocsc()
    return RaggedArray(matrix.indptr, matrix.indices), RaggedArray(transposed.indptr, transposed.indices)
