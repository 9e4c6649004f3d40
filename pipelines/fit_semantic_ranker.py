"""Fit the semantic ranker's coefficients to the path naturalness data, and write kb_data/semantic_ranker.json.

python -m pipelines.fit_semantic_ranker DATA

The model is a Bradley-Terry model: a logistic regression on the difference between two paths' features. The
structural score is a fixed offset.
"""

import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special
import typer

import kb_data
import kbtools
from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.graph.paths import Paths
from kbtools.text.centered_embedder import CenteredEmbedder
from kbtools.text.naturalness import NaturalnessModel, compute_path_features

FOLD_COUNT = 5
MAX_COSINE = 0.4
SCORE_PER_LOGIT = 8.0
# The standard deviations of the Gaussian priors, in logits.
SIMILARITY_PRIOR = 10.0
RELATION_PRIOR = 0.1
EMBEDDING_PRIOR = 0.6
CREDIT = "Fitted to the crowd workers' judgments of Zhou, Schockaert and Shah 2019 (science set; MIT license)."


class Preferences(NamedTuple):
    paths: list[kbtools.Path]
    pairs: IntArray  # [judgment, preferred/rejected], into `paths`.
    folds: IntArray  # [path]

    def compute_agreement(self, scores: FloatArray) -> FloatArray:
        """Return for each judgment 1 if the preferred path has the higher score, 0.5 for a tie, and else 0."""
        return (1 + np.sign(scores[self.pairs[:, 0]] - scores[self.pairs[:, 1]])) / 2

    def iter_test_masks(self) -> Iterator[BoolArray]:
        """Yield for each fold the judgments that involve one of its paths. The others are its training set."""
        for fold in range(FOLD_COUNT):
            yield (self.folds[self.pairs] == fold).any(axis=1)


def read_preferences(data: Path) -> Preferences:
    path_by_id = {}
    for line in (data / "naturalness/paths.tsv").read_text(encoding="utf-8").splitlines():
        path_id, text, _ = line.split("\t")
        parts = re.split(r" (<?--\S+?-->?) ", text)
        arrows = parts[1::2]
        relations = [arrow.strip("<->") for arrow in arrows]
        path_by_id[path_id] = kbtools.Path(parts[::2], relations, [arrow.endswith(">") for arrow in arrows])
    index_by_id = {path_id: index for index, path_id in enumerate(path_by_id)}
    pairs = []
    for line in (data / "naturalness/answers.txt").read_text(encoding="utf-8").split():
        first_id, second_id, preferred_id = line.split("_")
        pairs.append((index_by_id[preferred_id], index_by_id[second_id if preferred_id == first_id else first_id]))
    # A path and its reverse have ids that differ in the last character, and share a fold.
    folds = [zlib.crc32(path_id[:-1].encode()) % FOLD_COUNT for path_id in path_by_id]
    return Preferences(list(path_by_id.values()), np.array(pairs), np.array(folds))


class RankerTrainer:
    """Computes the features once, for any number of fits."""

    def __init__(self, data: Path) -> None:
        self.kb = kbtools.load(data / "graph/conceptnet_en.tsv")
        self.preferences = read_preferences(data)
        self.ranker = kbtools.SemanticRanker(naturalness=NaturalnessModel("", MAX_COSINE, 0, 0, {}, []))
        self.paths = Paths.from_paths(self.preferences.paths, self.kb.schema)
        self.features = compute_path_features(self.paths, CenteredEmbedder(), MAX_COSINE, {})
        self.structure_scores = np.array(
            kbtools.score_paths(self.kb, self.preferences.paths, ranker=self.ranker.structure)
        )

    def fit(self, pairs: IntArray) -> NaturalnessModel:
        relation_names = self.paths.relation_names.to_pylist()
        relation_counts = (self.paths.edge_types[..., None] // 2 == np.arange(len(relation_names))).sum(axis=1)
        # Centered, so that the relation terms cannot cancel the structural cost of a hop. The data compares paths
        # with different endpoints, and so has no evidence on detours.
        relation_shares = relation_counts.sum(axis=0) / relation_counts.sum()
        centered_counts = relation_counts - self.paths.hops[:, None] * relation_shares
        similarities = np.stack([self.features.pairwise_similarity, self.features.adjacent_similarity], axis=1)
        blocks = [similarities, centered_counts, self.features.mean_embedding]
        block_sizes = [block.shape[1] for block in blocks]
        priors = np.repeat([SIMILARITY_PRIOR, RELATION_PRIOR, EMBEDDING_PRIOR], block_sizes)
        weights = priors * _fit_bradley_terry(
            np.hstack(blocks) * priors, self.structure_scores / SCORE_PER_LOGIT, pairs
        )

        weights *= SCORE_PER_LOGIT / self.ranker.coherence
        similarity_weights, relation_weights, embedding_weights = np.split(weights, np.cumsum(block_sizes)[:-1])
        relation_weights -= relation_weights @ relation_shares
        pairwise_weight, adjacent_weight = similarity_weights.round(5).tolist()
        return NaturalnessModel(
            encoder=self.ranker.encoder,
            max_cosine=MAX_COSINE,
            pairwise_similarity=pairwise_weight,
            adjacent_similarity=adjacent_weight,
            relations=dict(sorted(zip(relation_names, relation_weights.round(5).tolist(), strict=True))),
            mean_embedding=embedding_weights.round(5).tolist(),
        )

    def cross_validate(self) -> float:
        """Return the agreement of the complete ranker on judgments of paths that its training set lacks."""
        agreements = []
        for is_test in self.preferences.iter_test_masks():
            ranker = kbtools.SemanticRanker(naturalness=self.fit(self.preferences.pairs[~is_test]))
            scores = np.array(kbtools.score_paths(self.kb, self.preferences.paths, ranker=ranker))
            agreements.append(self.preferences.compute_agreement(scores)[is_test])
        return float(np.concatenate(agreements).mean())


def _fit_bradley_terry(features: FloatArray, offsets: FloatArray, pairs: IntArray) -> FloatArray:
    """Return the maximum a posteriori weights under a standard normal prior."""
    preferred, rejected = pairs.T

    def compute_loss_and_gradient(weights: FloatArray) -> tuple[float, FloatArray]:
        logits = features @ weights + offsets
        margins = logits[preferred] - logits[rejected]
        errors = scipy.special.expit(-margins)
        logit_gradient = np.bincount(rejected, errors, len(logits)) - np.bincount(preferred, errors, len(logits))
        loss = -scipy.special.log_expit(margins).sum() + weights @ weights / 2
        return loss, logit_gradient @ features + weights

    return scipy.optimize.minimize(
        compute_loss_and_gradient, np.zeros(features.shape[1]), jac=True, method="L-BFGS-B"
    ).x


def fit_semantic_ranker(data: Path, output: Path = kb_data.SEMANTIC_RANKER) -> None:
    trainer = RankerTrainer(data)
    agreement = trainer.cross_validate()
    model = trainer.fit(trainer.preferences.pairs)
    document = {"credit": CREDIT, "cross_validated_agreement": round(agreement, 4), "model": asdict(model)}
    output.write_text(json.dumps(document, indent=1) + "\n", encoding="utf-8")
    print(f"Agreement with people, cross-validated by path: {agreement:.1%}")


if __name__ == "__main__":
    typer.run(fit_semantic_ranker)
