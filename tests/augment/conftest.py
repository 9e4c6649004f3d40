"""A scorer and a neighbor search that load no model."""

import zlib

import numpy as np
import pytest

from kbtools import KnowledgeBase, Triple
from kbtools.augment.candidates import Candidate
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.linking import link_candidates

DIMENSION = 64
CERTAIN_LOGIT = 9.0
SYNONYMS = {"couch": "sofa", "automobile": "car", "eases": "relieves", "ease": "relieves", "painting": "paint"}
ANTONYMS = {"hot": "cold"}


def canonicalize(text):
    return " ".join(SYNONYMS.get(word, word) for word in text.lower().split() if word != "does")


class LexicalScorer:
    """Knows `SYNONYMS` and `ANTONYMS`, and takes a triple whose tail contains "nonsense" for false."""

    def knows_relation(self, relation):
        return relation[0].isupper()

    def score_truth(self, triples):
        return np.array([-CERTAIN_LOGIT if "nonsense" in triple.tail else CERTAIN_LOGIT for triple in triples])

    def score_extractions(self, extractions):
        is_stated = [triple.tail in sentence and "things" not in sentence for sentence, triple in extractions]
        return np.where(is_stated, CERTAIN_LOGIT, -CERTAIN_LOGIT)

    def compare(self, pairs):
        flags = [
            (ANTONYMS.get(first.tail) == second.tail, canonicalize(" ".join(first)) == canonicalize(" ".join(second)))
            for first, second in pairs
        ]
        return np.where(flags, CERTAIN_LOGIT, -CERTAIN_LOGIT).reshape(-1, 2)

    def measure_rarity(self, phrases):
        return np.zeros(len(phrases))


class HashingSearch:
    """All vectors have a cosine of about 0.5, and synonyms and antonyms share one. Counts the vectors it returns."""

    def __init__(self, index):
        words = (canonicalize(ANTONYMS.get(name, name)) for name in index.names.to_pylist())
        vectors = [1 + np.random.default_rng(zlib.crc32(word.encode())).normal(size=DIMENSION) for word in words]
        self._vectors = np.reshape(vectors, (-1, DIMENSION))
        self._vectors /= np.linalg.norm(self._vectors, axis=1, keepdims=True)
        self.vector_count = 0

    def get_vectors(self, entity_ids):
        self.vector_count += len(entity_ids)
        return self._vectors[entity_ids]

    def find_nearest(self, corpus_ids, query_ids, count):
        similarities = self.get_vectors(query_ids) @ self.get_vectors(corpus_ids).T
        indices = np.argsort(-similarities, axis=1)[:, :count]
        return np.take_along_axis(similarities, indices, axis=1), indices


@pytest.fixture(scope="session")
def parse_triples():
    """Parses "a,R,b; c,R,d"."""
    return lambda text: [Triple(*triple.split(",")) for triple in text.split("; ") if triple]


@pytest.fixture(scope="session")
def build_context(parse_triples):
    """Builds a context from a KB, or its triples as text, and candidates as text that share `candidate_fields`."""

    def build_context(kb, candidates="", schema=None, **candidate_fields):
        if isinstance(kb, str):
            kb = KnowledgeBase.from_triples(parse_triples(kb), schema=schema)
        candidates = [Candidate(triple, 1, **candidate_fields) for triple in parse_triples(candidates)]
        index = TripleIndex(kb, link_candidates(kb, candidates))
        candidates_by_id = dict(zip(index.candidate_ids, candidates, strict=True))
        return FilterContext(index, candidates_by_id, LexicalScorer(), HashingSearch(index))

    return build_context


@pytest.fixture
def without_model_checks(monkeypatch):
    monkeypatch.setattr("kbtools.augment.pipeline.create_model_checks", lambda *arguments: [])
