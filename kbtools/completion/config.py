"""The hyperparameters of a completer. They are stored with it, so a changed default leaves stored ones intact."""

import numpy as np
from pydantic import BaseModel, ConfigDict

from kbtools.nn.encoders import DEFAULT_ENCODER

FULL_ENCODER = "sentence-transformers/all-mpnet-base-v2"
MAX_EMBEDDING_SIZE = 384
# Between these triple counts, the settings are interpolated from those of a small KB to those of a large one.
SMALL_KB_TRIPLE_COUNT = 10_000
LARGE_KB_TRIPLE_COUNT = 20_000


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class RetrievalConfig(_Section):
    similar_anchor_count: int = 100  # The nearest nodes that have the query's relation; they vote for their answers.
    vote_top_k: int = 35
    path_top_k: int = 25
    bi_encoder_top_k: int = 80
    max_extra_candidates: int = 40  # From the bi-encoder, for an anchor that has many answers.
    proposal_top_k: int = 1  # DualTKB's completions of the masked triple; 0 disables DualTKB.


class FeatureConfig(_Section):
    names: tuple[str, ...]  # The reranker's input columns, in order.
    # Kernel pooling compares a candidate with this many known edges.
    same_relation_edge_count: int = 300
    other_relation_edge_count: int = 150
    nearest_node_count: int = 60  # The nodes that supply the edges of other relations.


class BiEncoderConfig(_Section):
    hidden_size: int = 768
    dropout: float = 0.1
    temperature: float = 0.05
    shrinkage: float = 1.5  # Added to the total weight of a neighbor mean, so that a mean of few vectors is small.
    batches_per_epoch: int = 12  # Sets the batch size, within the next two limits.
    min_batch_size: int = 128
    max_batch_size: int = 768
    max_edges_per_epoch: int = 200_000
    initial_learning_rate: float = 7e-3
    round_learning_rate: float = 3.5e-3
    weight_decay: float = 0.1


class RerankerConfig(_Section):
    ensemble_size: int = 4
    hidden_size: int = 96
    epochs: int = 6
    batch_size: int = 32  # Queries.
    learning_rate: float = 4e-3
    weight_decay: float = 0.1
    # The untrained score that the ensemble corrects, so that a tiny KB still gets answers.
    prior_bi_encoder_weight: float = 6
    prior_vote_weight: float = 0.3
    prior_analogy_weight: float = 3


class CrossEncoderConfig(_Section):
    top_k: int = 10  # The candidates of each query that the judge rescores; 0 disables it.
    max_weight: float = 0.7  # Of the judge's logit, relative to the reranker's score.


class PlausibilityConfig(_Section):
    """The filter of `plausible_only`. `pipelines.completion.answer_precision` measures it."""

    min_judge_probability: float = 0.9
    confident_probability: float = 0.5  # An answer this probable passes whatever the judge says.
    min_relative_merit: float = 0.25  # Of the best answer's. Merit is the probability times the judge's odds.


class TrainingSchedule(_Section):
    held_out_triple_count: int = 14_000
    max_fold_size: int = 1750
    max_round_count: int = 4
    initial_epochs: float = 13  # Of the bi-encoder, before the first round.
    round_epochs: float = 2  # Of the bi-encoder, after each round.
    max_proposal_query_count: int = 2000  # DualTKB is slow, and this many queries suffice to weight its proposals.
    max_valid_triple_count: int = 1200
    calibration_triple_count: int = 400
    seed: int = 0


class CompleterConfig(_Section):
    encoder: str
    max_embedding_size: int = MAX_EMBEDDING_SIZE  # Larger embeddings are projected to this size.
    features: FeatureConfig
    retrieval: RetrievalConfig = RetrievalConfig()
    bi_encoder: BiEncoderConfig = BiEncoderConfig()
    reranker: RerankerConfig = RerankerConfig()
    cross_encoder: CrossEncoderConfig = CrossEncoderConfig()
    plausibility: PlausibilityConfig = PlausibilityConfig()
    schedule: TrainingSchedule = TrainingSchedule()


def create_config(
    triple_count: int, feature_names: tuple[str, ...], *, quick: bool, encoder: str | None = None
) -> CompleterConfig:
    """Return the default configuration for a KB of `triple_count` triples.

    A small KB gives the reranker few examples, so it gets more epochs and the judge's help.
    """

    def interpolate(small_kb_value: float, large_kb_value: float) -> float:
        sizes = (SMALL_KB_TRIPLE_COUNT, LARGE_KB_TRIPLE_COUNT)
        return float(np.interp(triple_count, sizes, (small_kb_value, large_kb_value)))

    quick_schedule = TrainingSchedule(
        held_out_triple_count=round(interpolate(700, 3000)),
        max_fold_size=round(interpolate(350, 1500)),
        max_round_count=round(interpolate(4, 1)),
        initial_epochs=interpolate(8, 1.5),
        round_epochs=interpolate(2, 0.6),
    )
    return CompleterConfig(
        encoder=encoder or (DEFAULT_ENCODER if quick else FULL_ENCODER),
        max_embedding_size=MAX_EMBEDDING_SIZE,
        features=FeatureConfig(names=feature_names),
        retrieval=RetrievalConfig(proposal_top_k=0) if quick else RetrievalConfig(),
        cross_encoder=CrossEncoderConfig(top_k=round(interpolate(CrossEncoderConfig().top_k, 0))),
        schedule=quick_schedule if quick else TrainingSchedule(),
    )
