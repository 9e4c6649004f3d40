"""Training: hold out triples, and learn to predict them from the remaining graph."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import NamedTuple

import numpy as np
import torch

from kbtools.completion.bi_encoder import BiEncoder, train_bi_encoder
from kbtools.completion.classifier import CalibrationSplit, TripleClassifier, fit_classifier
from kbtools.completion.config import CompleterConfig
from kbtools.completion.entities import EntityTable, embed_nodes
from kbtools.completion.graph_index import GraphIndex, canonicalize_kb, normalize_weights
from kbtools.completion.predictor import LinkPredictor
from kbtools.completion.reranker import RankingExample, Reranker, train_reranker
from kbtools.completion.training_data import build_ranking_examples, select_held_out_folds
from kbtools.core.arrow import IntArray
from kbtools.core.errors import require
from kbtools.embeddings.embedder import Embedder
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple
from kbtools.nn.device import DeviceName, resolve_device

MIN_EDGE_COUNT = 5
MAX_RELATION_COUNT = 2000  # Relation ids must be exact in float16.
MAX_ENTITY_COUNT = 2_000_000


class CompletionModel(NamedTuple):
    predictor: LinkPredictor
    classifier: TripleClassifier
    extra_candidates: Sequence[str]


class RetrieverTrainingResult(NamedTuple):
    predictor: LinkPredictor  # On the whole graph. Its reranker is untrained.
    examples: list[RankingExample]
    calibration_splits: list[CalibrationSplit]  # They share the reranker of `predictor`.


@contextmanager
def seed_torch(seed: int, device: DeviceName) -> Iterator[None]:
    """Seed the generators of the CPU and of `device`, and restore their states on exit."""
    uses_cuda = resolve_device(device).type == "cuda"
    with torch.random.fork_rng(devices=[torch.cuda.current_device()] if uses_cuda else []):
        torch.default_generator.manual_seed(seed)
        if uses_cuda:
            torch.cuda.manual_seed(seed)
        yield


def train_model(
    kb: KnowledgeBase,
    config: CompleterConfig,
    *,
    valid_triples: Sequence[Triple] = (),
    extra_candidates: Sequence[str] = (),
    descriptions: Mapping[str, str] = {},
    device: DeviceName = "auto",
) -> CompletionModel:
    schedule = config.schedule
    with seed_torch(schedule.seed, device):
        predictor, examples, held_out_splits = train_retriever(
            kb, config, valid_triples, extra_candidates, descriptions, device
        )
        supported_triples = [triple for triple in valid_triples if triple.relation in predictor.supported_relations]
        sample = supported_triples[: schedule.max_valid_triple_count]
        valid_examples = build_ranking_examples(predictor, sample, np.ones(len(sample), np.float32), supported_triples)
        train_reranker(predictor.reranker, examples, valid_examples)
        splits = [CalibrationSplit(predictor, sample)]
        if len(sample) < schedule.calibration_triple_count:
            splits += held_out_splits
        return CompletionModel(predictor, fit_classifier(splits, predictor.index.kb), list(extra_candidates))


def train_retriever(
    kb: KnowledgeBase,
    config: CompleterConfig,
    valid_triples: Sequence[Triple],
    extra_candidates: Sequence[str],
    descriptions: Mapping[str, str],
    device: DeviceName,
) -> RetrieverTrainingResult:
    """Train the bi-encoder in rounds, and collect the reranker's examples on the way.

    A round's triples are queried before the bi-encoder is trained on them, and each fold is removed from the graph
    while it is queried. So no example leaks its target, and one bi-encoder serves all rounds.
    """
    train_kb = canonicalize_kb(kb)
    _validate_size(train_kb, len(kb.nodes) + len(extra_candidates))
    schedule = config.schedule
    embedder = Embedder.shared(device, config.encoder)
    embeddings = embed_nodes(kb, train_kb, descriptions, embedder, config.max_embedding_size)
    extra_names = [*kb.nodes.names.to_pylist(), *extra_candidates]
    entities = EntityTable(train_kb, extra_names, descriptions, embedder, embeddings)
    edge_type_count = 2 * len(train_kb.relations)
    bi_encoder = BiEncoder(config.bi_encoder, edge_type_count, entities.vectors.shape[1])
    reranker = Reranker(config.reranker, config.features.names, edge_type_count)

    def build_index(held_out: IntArray) -> GraphIndex:
        return GraphIndex(train_kb.view(~np.isin(np.arange(len(train_kb)), held_out)), entities)

    def train(held_out: IntArray, epochs: float, learning_rate: float) -> BiEncoder:
        """Return a copy, since a predictor converts the precision of its bi-encoder."""
        graph = build_index(held_out).graph
        train_bi_encoder(bi_encoder, graph, entities.vectors, epochs, learning_rate, embedder.device)
        return deepcopy(bi_encoder)

    rounds = select_held_out_folds(train_kb, schedule)
    weights = normalize_weights(train_kb.weights)
    examples: list[RankingExample] = []
    splits: list[CalibrationSplit] = []
    snapshot = train(rounds, schedule.initial_epochs, config.bi_encoder.initial_learning_rate)
    for round_index, folds in enumerate(rounds):
        for fold in folds:
            fold_config = config if len(examples) < schedule.max_proposal_query_count else _disable_proposals(config)
            predictor = LinkPredictor(fold_config, build_index(fold), snapshot, reranker, device)
            triples = [train_kb[index] for index in fold]
            examples += build_ranking_examples(predictor, triples, weights[fold], valid_triples)
            # Keep the latest folds, whose bi-encoder is the most like the final one.
            splits.append(CalibrationSplit(predictor, triples[: schedule.calibration_triple_count]))
            while sum(len(split.true_triples) for split in splits[1:]) >= schedule.calibration_triple_count:
                del splits[0]
        snapshot = train(rounds[round_index + 1 :], schedule.round_epochs, config.bi_encoder.round_learning_rate)
    predictor = LinkPredictor(config, GraphIndex(train_kb, entities), snapshot, reranker, device)
    return RetrieverTrainingResult(predictor, examples, splits)


def _disable_proposals(config: CompleterConfig) -> CompleterConfig:
    return config.model_copy(update={"retrieval": config.retrieval.model_copy(update={"proposal_top_k": 0})})


def _validate_size(train_kb: KnowledgeBase, entity_count: int) -> None:
    edge_count = np.count_nonzero(train_kb.head_ids != train_kb.tail_ids)
    require(
        edge_count >= MIN_EDGE_COUNT,
        f"A completer needs at least {MIN_EDGE_COUNT} facts that are neither generated nor self-loops, "
        f"but {train_kb.name} has {edge_count}.",
    )
    require(
        len(train_kb.relations) <= MAX_RELATION_COUNT,
        f"A completer takes up to {MAX_RELATION_COUNT:,} relations, but {train_kb.name} has "
        f"{len(train_kb.relations):,}.",
    )
    require(
        entity_count <= MAX_ENTITY_COUNT,
        f"A completer takes up to {MAX_ENTITY_COUNT:,} nodes and candidates, got {entity_count:,}.",
    )
