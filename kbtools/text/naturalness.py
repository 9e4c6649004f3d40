"""A linear model of how natural a path appears to people. `pipelines/fit_semantic_ranker.py` fits it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

import kb_data
from kbtools.core.arrow import FloatArray, IntArray, dictionary_encode
from kbtools.graph.paths import Paths
from kbtools.language.names import normalize_node_names
from kbtools.language.phrase_keys import Slot, compute_concept_keys
from kbtools.text.centered_embedder import CenteredEmbedder


class PathFeatures(NamedTuple):
    pairwise_similarity: FloatArray  # [path]: the mean clipped cosine of all pairs of nodes.
    adjacent_similarity: FloatArray  # [path]: the same for adjacent nodes.
    mean_embedding: FloatArray  # [path, dimension]


@dataclass(frozen=True)
class NaturalnessModel:
    """The coefficients of `PathFeatures`, and a term for each step's relation."""

    encoder: str
    max_cosine: float  # Cosines are clipped to it, so that a near-synonym is worth no more than a related concept.
    pairwise_similarity: float
    adjacent_similarity: float
    relations: dict[str, float] = field(repr=False)  # A missing relation has the mean term, 0.
    mean_embedding: list[float] = field(repr=False)  # Applies only to the embeddings of `encoder`.

    def predict(self, paths: Paths, features: PathFeatures, encoder: str) -> FloatArray:
        relation_terms = np.array([self.relations.get(name, 0.0) for name in paths.relation_names.to_pylist()])
        scores = relation_terms[paths.edge_types // 2].sum(axis=1, where=paths.edge_types >= 0)
        scores += self.pairwise_similarity * features.pairwise_similarity
        scores += self.adjacent_similarity * features.adjacent_similarity
        if encoder == self.encoder:
            scores += features.mean_embedding @ np.array(self.mean_embedding)
        return scores


@cache
def load_naturalness_model() -> NaturalnessModel:
    return NaturalnessModel(**json.loads(kb_data.SEMANTIC_RANKER.read_text(encoding="utf-8"))["model"])


def compute_path_features(
    paths: Paths, embedder: CenteredEmbedder, max_cosine: float, descriptions: Mapping[str, str]
) -> PathFeatures:
    """`descriptions` is keyed by normalized node name. A node's description is embedded after its name."""
    unique_ids = np.unique(paths.nodes[paths.nodes >= 0])
    names = normalize_node_names(paths.node_names.take(unique_ids))
    concept_ids = dictionary_encode(compute_concept_keys(names, Slot.UNKNOWN)).indices.to_numpy()
    node_indices = np.where(paths.nodes >= 0, np.searchsorted(unique_ids, paths.nodes), -1)
    node_indices = _remove_inflection_steps(node_indices, concept_ids)
    node_counts = (node_indices >= 0).sum(axis=1)

    texts = [f"{name}: {descriptions[name]}" if name in descriptions else name for name in names.to_pylist()]
    vectors = embedder.embed(texts)[node_indices]  # [path, node, dimension]
    vectors[node_indices < 0] = 0
    cosines = np.minimum(vectors @ vectors.mT, max_cosine)  # [path, node, node]; 0 for padding.
    return PathFeatures(
        pairwise_similarity=np.triu(cosines, 1).sum(axis=(1, 2)) / (node_counts * (node_counts - 1) / 2),
        adjacent_similarity=np.trace(cosines, 1, axis1=1, axis2=2) / (node_counts - 1),
        mean_embedding=vectors.sum(axis=1) / node_counts[:, None],
    )


def _remove_inflection_steps(node_indices: IntArray, concept_ids: IntArray) -> IntArray:
    """Drop each intermediate node that is an inflection of its predecessor or of the target, and pad with -1.

    A detour through "farmers" then has the features of the direct path from "farmer", and only adds a hop's cost.
    """
    is_node = node_indices >= 0
    concepts = np.where(is_node, concept_ids[node_indices], -1)
    target_concepts = concepts[np.arange(len(concepts)), is_node.sum(axis=1) - 1, None]
    is_inflection = (concepts[:, 1:-1] == concepts[:, :-2]) | (concepts[:, 1:-1] == target_concepts)
    is_kept = is_node.copy()
    is_kept[:, 1:-1] &= ~(is_inflection & is_node[:, 2:])
    order = np.argsort(~is_kept, axis=1, kind="stable")
    return np.take_along_axis(np.where(is_kept, node_indices, -1), order, axis=1)
