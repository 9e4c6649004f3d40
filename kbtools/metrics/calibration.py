"""Probability calibration by logistic regression."""

from collections.abc import Sequence

import numpy as np
import scipy.optimize
import scipy.special

from kbtools.core.arrow import BoolArray, FloatArray

MIN_FIRST_COEFFICIENT = 0.05


def fit_logistic(features: FloatArray, labels: BoolArray, prior: Sequence[float]) -> list[float]:
    """Return a coefficient for each column of `features`, then the intercept. The first coefficient is positive.

    An L2 penalty on the distance from `prior` keeps a few examples from making the probabilities extreme.
    """
    signed_features = np.column_stack([features, np.ones(len(labels))]) * np.where(labels, 1, -1)[:, None]

    def compute_loss_and_gradient(coefficients: FloatArray) -> tuple[float, FloatArray]:
        margins = signed_features @ coefficients
        deviations = coefficients - prior
        loss = np.logaddexp(0, -margins).sum() + deviations @ deviations
        return loss, 2 * deviations - scipy.special.expit(-margins) @ signed_features

    bounds = [(MIN_FIRST_COEFFICIENT, None)] + [(None, None)] * (len(prior) - 1)
    return scipy.optimize.minimize(compute_loss_and_gradient, prior, jac=True, bounds=bounds).x.tolist()
