"""From a decoder's scores to the probability that a triple is stated and useful."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kbtools.metrics.calibration import fit_logistic

type Features = Mapping[str, float]


@dataclass(frozen=True)
class Calibration:
    """A logistic regression over named features. With log_odds alone it is Platt scaling."""

    coefficients: dict[str, float] = field(default_factory=lambda: {"log_odds": 1.0})
    intercept: float = 0.0
    threshold: float = 0.5  # The probability from which a triple is kept by default.
    input_threshold: float = 0.5  # The same for a triple in an input relation.

    def predict_probability(self, features: Features) -> float:
        logit = self.intercept + sum(weight * features[name] for name, weight in self.coefficients.items())
        return (1 + math.tanh(logit / 2)) / 2

    def fit(self, features: Sequence[Features], is_correct: Sequence[bool]) -> Calibration:
        """Refit on labelled extractions, regularized towards the current coefficients."""
        names = list(self.coefficients)
        inputs = np.array([[row[name] for name in names] for row in features]).reshape(-1, len(names))
        prior = [*self.coefficients.values(), self.intercept]
        *weights, intercept = fit_logistic(inputs, np.array(is_correct, bool), prior)
        return replace(self, coefficients=dict(zip(names, weights, strict=True)), intercept=intercept)


def compute_log_odds(probability: float) -> float:
    probability = max(probability, 1e-12)
    return math.log(probability) - math.log1p(-min(probability, 0.9999))
