"""Reranking paths by phrase embeddings."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kbtools.core.accounting import format_examples, report_warning
from kbtools.core.arrow import FloatArray
from kbtools.core.errors import require
from kbtools.graph.costs import StructureRanker
from kbtools.graph.paths import Paths
from kbtools.graph.search import MAX_PATHS
from kbtools.graph.validation import validate_integer, validate_number
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.descriptions import get_rdf_descriptions
from kbtools.kb.linking import get_linker
from kbtools.language.names import normalize_node_name
from kbtools.nn.device import DeviceName
from kbtools.nn.encoders import DEFAULT_ENCODER
from kbtools.text.centered_embedder import CenteredEmbedder
from kbtools.text.naturalness import NaturalnessModel, compute_path_features, load_naturalness_model

PATHS_PER_BATCH = 5000


@dataclass
class SemanticRanker:
    """Reranks the `pool_size` structurally best paths, preferring those that stay on one topic.

    The score is the structural score, plus `coherence` times the path's `naturalness`, a linear model fitted to
    people's preferences, plus `relevance` times the mean cosine of its nodes with the question or sentence, if any.
    `descriptions` maps node names or IRIs to text, and overrides `rdfs:comment` and `skos:definition`.
    """

    # A hop costs more than by default, because an intermediate node tends to raise the mean cosine.
    structure: StructureRanker = field(default_factory=lambda: StructureRanker(hop=3.0))
    coherence: float = 50.0
    relevance: float = 20.0
    pool_size: int = 100
    encoder: str = DEFAULT_ENCODER
    device: DeviceName = "auto"
    descriptions: Mapping[str, str] = field(default_factory=dict, repr=False, kw_only=True)
    naturalness: NaturalnessModel = field(default_factory=load_naturalness_model, repr=False, kw_only=True)
    _description_by_name: Mapping[str, str] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        validate_number("coherence", self.coherence)
        validate_number("relevance", self.relevance)
        validate_integer("pool_size", self.pool_size, 1, MAX_PATHS)
        require(
            isinstance(self.descriptions, Mapping)
            and all(isinstance(text, str) for item in self.descriptions.items() for text in item),
            "descriptions must map node names to strings. Use read_descriptions for a file.",
        )

    def bind(self, kb: KnowledgeBase) -> SemanticRanker:
        ranker = copy.copy(self)
        ranker._embedder = self._embedder
        ranker._description_by_name = _link_descriptions(kb, self.descriptions)
        return ranker

    def pool(self, top_k: int) -> int:
        return max(self.pool_size, top_k)

    def rescore(self, paths: Paths, contexts: Sequence[str] | None) -> FloatArray:
        scores = paths.scores.copy()
        for start in range(0, len(paths), PATHS_PER_BATCH):
            rows = slice(start, start + PATHS_PER_BATCH)
            scores[rows] += self._compute_semantic_scores(paths.take(rows), contexts)
        return scores.round(3)

    def _compute_semantic_scores(self, paths: Paths, contexts: Sequence[str] | None) -> FloatArray:
        features = compute_path_features(paths, self._embedder, self.naturalness.max_cosine, self._description_by_name)
        scores = self.coherence * self.naturalness.predict(paths, features, self.encoder)
        if contexts is not None:
            query_indices, inverse = np.unique(paths.queries, return_inverse=True)
            context_vectors = self._embedder.embed([contexts[index] for index in query_indices])[inverse]
            scores += self.relevance * np.vecdot(features.mean_embedding, context_vectors)
        return scores

    @cached_property
    def _embedder(self) -> CenteredEmbedder:
        return CenteredEmbedder(self.encoder, self.device)


def _link_descriptions(kb: KnowledgeBase, descriptions: Mapping[str, str]) -> Mapping[str, str]:
    """Return the RDF descriptions of `kb`, overridden by `descriptions`, by normalized node name."""
    rdf_descriptions = kb.get_or_build_index(
        "descriptions by normalized name",
        lambda: {normalize_node_name(name): text for name, text in get_rdf_descriptions(kb).items()},
    )
    if not descriptions:
        return rdf_descriptions
    node_id_by_name = dict(zip(descriptions, get_linker(kb).link(list(descriptions), inflect=False), strict=True))
    if unknown_names := [name for name, node_id in node_id_by_name.items() if node_id < 0]:
        report_warning(
            kb.name, f"no node for {len(unknown_names):,} of the descriptions: {format_examples(unknown_names)}"
        )
    return rdf_descriptions | {
        normalize_node_name(kb.nodes[node_id] if node_id >= 0 else name): descriptions[name]
        for name, node_id in node_id_by_name.items()
    }
