"""The reranker: an ensemble of MLPs from a candidate's features to its score, trained with a listwise softmax loss."""

import math
from collections.abc import Sequence
from copy import deepcopy
from itertools import batched
from random import Random
from typing import NamedTuple

import numpy as np
import scipy.special
import torch
from torch import Tensor, nn
from torch.nn import functional

from kbtools.completion.config import RerankerConfig
from kbtools.core.arrow import BoolArray, FloatArray
from kbtools.core.progress import track_progress
from kbtools.metrics.calibration import fit_logistic
from kbtools.nn.device import create_autocast_context

# The edge type embedding and the prior read these, so every configuration has them.
REQUIRED_FEATURES = ("relation_id", "is_inverse", "bi_encoder_score", "same_relation_medium_far", "analogy_max_cosine")
LOG_EPSILON = 1e-3
MIN_STD = 0.05
MAX_Z_SCORE = 12
STANDARDIZATION_SAMPLE_SIZE = 1000
CALIBRATION_SAMPLE_SIZE = 3000
INITIAL_CALIBRATION = (1.0, 0.0, 0.0)


class RankingExample(NamedTuple):
    """One query's candidates. At most one is the target."""

    features: FloatArray  # [candidate, feature]
    is_target: BoolArray
    logit_offsets: FloatArray  # Added to the scores in training only.
    weight: float


class Reranker(nn.Module):
    """The score is a fixed prior plus the mean of the members' corrections, which are zero before training."""

    input_mean: Tensor
    input_std: Tensor
    calibration: Tensor  # Logistic coefficients: of the score, of the query's log partition, and the intercept.

    def __init__(self, config: RerankerConfig, feature_names: Sequence[str], edge_type_count: int) -> None:
        super().__init__()
        self.config = config
        self._required_columns = {name: feature_names.index(name) for name in REQUIRED_FEATURES}
        input_size = 2 * len(feature_names)
        hidden_size = config.hidden_size
        # The first layers of all members are one matrix.
        self.input_layer = nn.Linear(input_size, config.ensemble_size * hidden_size)
        self.edge_type_bias = nn.Embedding(edge_type_count, config.ensemble_size * hidden_size)
        nn.init.zeros_(self.edge_type_bias.weight)
        self.members = nn.ModuleList()
        for _ in range(config.ensemble_size):
            hidden_layer = nn.Linear(hidden_size, hidden_size // 2)
            output_layer = nn.Linear(hidden_size // 2, 1, bias=False)
            nn.init.zeros_(output_layer.weight)
            self.members.append(nn.Sequential(hidden_layer, nn.GELU(), output_layer))
        self.register_buffer("input_mean", torch.zeros(input_size))
        self.register_buffer("input_std", torch.ones(input_size))
        self.register_buffer("calibration", torch.tensor(INITIAL_CALIBRATION))

    def forward(self, features: Tensor) -> Tensor:
        """Map `features` [candidate, feature] to scores [member, candidate]."""
        config = self.config
        columns = {name: features[:, column] for name, column in self._required_columns.items()}
        prior = (
            config.prior_bi_encoder_weight * columns["bi_encoder_score"]
            + config.prior_vote_weight * (columns["same_relation_medium_far"] + LOG_EPSILON).log()
            + config.prior_analogy_weight * columns["analogy_max_cosine"]
        )
        edge_types = (2 * columns["relation_id"] + columns["is_inverse"]).long()
        z_scores = (_log_transform(features) - self.input_mean) / self.input_std
        hidden = self.input_layer(z_scores.clamp(-MAX_Z_SCORE, MAX_Z_SCORE))
        hidden = functional.gelu(hidden + self.edge_type_bias(edge_types).to(hidden))
        member_inputs = zip(self.members, hidden.split(config.hidden_size, dim=1), strict=True)
        return prior + torch.stack([member(inputs)[:, 0] for member, inputs in member_inputs])

    @torch.inference_mode()
    def score(self, features: FloatArray) -> FloatArray:
        return self(torch.from_numpy(features).float()).mean(0).numpy()

    def predict_probabilities(self, scores: FloatArray) -> FloatArray:
        """Return, for each candidate of one query, the probability that it is the one missing answer."""
        *coefficients, intercept = self.calibration.tolist()
        return scipy.special.expit(_append_log_partition(scores) @ coefficients + intercept)


def train_reranker(
    model: Reranker, train_examples: Sequence[RankingExample], valid_examples: Sequence[RankingExample] = ()
) -> None:
    """Train and calibrate `model` in place. Any `valid_examples` select the epoch and replace the calibration data."""
    if answerable_examples := [example for example in train_examples if example.is_target.any()]:
        _optimize(model, answerable_examples, [example for example in valid_examples if example.is_target.any()])
    sample = valid_examples or Random(0).sample(train_examples, min(len(train_examples), CALIBRATION_SAMPLE_SIZE))
    if sample := [example for example in sample if len(example.features)]:
        inputs = [_append_log_partition(model.score(example.features) + example.logit_offsets) for example in sample]
        labels = np.concatenate([example.is_target for example in sample])
        model.calibration = torch.tensor(fit_logistic(np.concatenate(inputs), labels, INITIAL_CALIBRATION))


def _optimize(model: Reranker, train_examples: list[RankingExample], valid_examples: list[RankingExample]) -> None:
    config = model.config
    random = Random(0)
    sample = random.sample(train_examples, min(len(train_examples), STANDARDIZATION_SAMPLE_SIZE))
    sample_inputs = _log_transform(_stack_features(sample))
    model.input_mean = sample_inputs.mean(0)
    model.input_std = sample_inputs.std(0, correction=0) + MIN_STD
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=config.weight_decay, fused=True)
    step_count = config.epochs * math.ceil(len(train_examples) / config.batch_size)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, step_count)
    best_loss = math.inf
    best_state = model.state_dict()
    for _ in track_progress(range(config.epochs), "Training the reranker"):
        for batch in batched(random.sample(train_examples, len(train_examples)), config.batch_size, strict=False):
            _compute_loss(model, batch).backward()
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
        with torch.no_grad():
            valid_batches = batched(valid_examples, config.batch_size, strict=False)
            valid_loss = sum(_compute_loss(model, batch).item() for batch in valid_batches)
        if valid_loss <= best_loss:  # With no validation data, the last epoch wins.
            best_loss = valid_loss
            best_state = deepcopy(model.state_dict())
    model.load_state_dict(best_state)


def _compute_loss(model: Reranker, examples: Sequence[RankingExample]) -> Tensor:
    """Return the weighted negative log-likelihood of each query's target, averaged over queries and members."""
    offsets = torch.from_numpy(np.concatenate([example.logit_offsets for example in examples]))
    with create_autocast_context(offsets.device):
        scores = (model(_stack_features(examples)) + offsets).T  # [candidate, member]
    scores_by_query = list(scores.split([len(example.is_target) for example in examples]))
    log_partitions = nn.utils.rnn.pad_sequence(scores_by_query, padding_value=-1e4).logsumexp(0)  # [query, member]
    target_scores = scores[np.concatenate([example.is_target for example in examples])]
    return ((log_partitions - target_scores).T * torch.tensor([example.weight for example in examples])).mean()


def _stack_features(examples: Sequence[RankingExample]) -> Tensor:
    return torch.from_numpy(np.concatenate([example.features for example in examples])).float()


def _log_transform(features: Tensor) -> Tensor:
    """Return two logarithms of each feature, since counts and kernel sums span orders of magnitude."""
    return torch.cat([features.sign() * features.abs().log1p(), (features.relu() + LOG_EPSILON).log()], dim=1)


def _append_log_partition(scores: FloatArray) -> FloatArray:
    return np.column_stack([scores, np.full(len(scores), np.logaddexp.reduce(scores))])
