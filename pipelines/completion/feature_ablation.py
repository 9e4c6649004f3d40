"""Ablate the completer's features by group, on a development split of a KB.

python -m pipelines.completion.feature_ablation sample
python -m pipelines.completion.feature_ablation train.txt --max-triples 10000 --ablate paths+mentions

The bi-encoder is trained and the features are extracted once; only the reranker is refitted for each row. The judge
and DualTKB are not used. The reranker's required features are never removed.
"""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import typer

import kbtools
from kbtools.completion.config import CompleterConfig, create_config
from kbtools.completion.features.extractor import ALL_FEATURE_NAMES, FEATURE_GROUPS
from kbtools.completion.reranker import REQUIRED_FEATURES, RankingExample, Reranker, train_reranker
from kbtools.completion.training import seed_torch, train_retriever
from kbtools.completion.training_data import build_ranking_examples
from kbtools.core.arrow import FloatArray
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple

CONSTANT_GROUPS = ("descriptions", "proposal")  # All zero in a quick completer with no descriptions.
BASELINE_FEATURES = tuple(
    name for name in ALL_FEATURE_NAMES if not any(name in FEATURE_GROUPS[group].names for group in CONSTANT_GROUPS)
)


def split_kb(kb: KnowledgeBase, max_triple_count: int, dev_count: int) -> tuple[KnowledgeBase, list[Triple]]:
    """Return a training KB and random development triples, from the triples of highest weight."""
    random = np.random.default_rng(0)
    indices = random.permutation(np.lexsort((random.random(len(kb)), -kb.weights))[:max_triple_count])
    return kb.select(np.isin(np.arange(len(kb)), indices[dev_count:])), [kb[index] for index in indices[:dev_count]]


def compute_reciprocal_ranks(
    config: CompleterConfig,
    edge_type_count: int,
    names: Sequence[str],
    train_examples: list[RankingExample],
    dev_examples: list[RankingExample],
    seed: int,
) -> FloatArray:
    """Fit a reranker on the features `names`, and return each dev query's reciprocal rank; 0 if not retrieved."""
    columns = [config.features.names.index(name) for name in names]
    with seed_torch(seed, "cpu"):
        reranker = Reranker(config.reranker, names, edge_type_count)
        train_reranker(reranker, [one._replace(features=one.features[:, columns]) for one in train_examples])
    reciprocal_ranks = np.zeros(len(dev_examples))
    for index, example in enumerate(dev_examples):
        if example.is_target.any():
            scores = reranker.score(example.features[:, columns])
            reciprocal_ranks[index] = 1 / np.count_nonzero(scores >= scores[example.is_target])
    return reciprocal_ranks


def main(
    kb: str,
    max_triples: int = 10_000,
    dev_triples: int = 500,
    seeds: int = 1,
    ablate: Annotated[list[str] | None, typer.Option(help="Groups joined by +. By default, each group.")] = None,
) -> None:
    train_kb, dev = split_kb(kbtools.load(kb), max_triples, dev_triples)
    config = create_config(len(train_kb), BASELINE_FEATURES, quick=True)
    with seed_torch(config.schedule.seed, "cpu"):
        predictor, train_examples, _ = train_retriever(train_kb, config, dev, (), {}, "cpu")
    dev_examples = build_ranking_examples(predictor, dev, np.ones(len(dev), np.float32), ())
    edge_type_count = 2 * len(train_kb.relations)

    def evaluate(names: Sequence[str]) -> FloatArray:
        runs = [
            compute_reciprocal_ranks(config, edge_type_count, names, train_examples, dev_examples, seed)
            for seed in range(seeds)
        ]
        return 100 * np.mean(runs, axis=0)

    baseline = evaluate(BASELINE_FEATURES)
    print(f"{len(train_kb):,} training triples, {len(dev_examples):,} dev queries, MRR {baseline.mean():.2f}")
    print("removed\tfeatures\tMRR change\tstandard error", flush=True)
    for label in ablate or [group for group in FEATURE_GROUPS if group not in CONSTANT_GROUPS]:
        removed = {name for group in label.split("+") for name in FEATURE_GROUPS[group].names} - {*REQUIRED_FEATURES}
        changes = evaluate([name for name in BASELINE_FEATURES if name not in removed]) - baseline
        standard_error = changes.std(ddof=1) / np.sqrt(len(changes))
        print(f"{label}\t{len(removed)}\t{changes.mean():+.2f}\t{standard_error:.2f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
