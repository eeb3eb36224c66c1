"""Logistic regression by Newton's method, for calibration maps, calibration tests and scorecards."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgelss, dposv
from scipy.special import expit, logit

from pdbench.metrics.sample import Floats

CLIP = 1e-6
"""Wherever a logarithm is taken, every model's PDs are first moved into [CLIP, 1 - CLIP]."""
FEW_TERMS = 50


def log_odds(pds: Floats) -> Floats:
    return logit(np.clip(pds, CLIP, 1 - CLIP))


class LogisticFit(NamedTuple):
    coefficients: Floats
    pds: Floats
    information: Floats
    converged: bool


def fit_logistic(
    terms: Floats,
    defaulted: NDArray[Any],
    weights: Floats | None = None,
    *,
    offset: Floats | float = 0.0,
    start: Floats | None = None,
    ridge: Floats | float = 0.0,
) -> LogisticFit:
    """Maximise the weighted likelihood of `offset + coefficients @ terms`, with a row of `terms` a coefficient.

    `defaulted` may hold default rates of groups. `ridge` pulls the coefficients towards `start`.
    `converged` is false when the classes are separated, since no finite maximum exists then.
    """
    centre = np.zeros(len(terms)) if start is None else np.asarray(start, float)
    penalty = np.eye(len(terms)) * ridge
    coefficients, step, size = centre, np.zeros(len(terms)), 1.0
    for _ in range(100):
        pds = expit(coefficients @ terms + offset)
        residual, curvature = defaulted - pds, pds * (1 - pds)
        if weights is not None:
            residual, curvature = residual * weights, curvature * weights
        gradient = terms @ residual - penalty @ (coefficients - centre)
        scaled = terms * np.sqrt(curvature)
        information = scaled @ scaled.T + penalty
        # The likelihood is concave, so a steep slope back along the last step means that it overshot.
        if gradient @ step < -0.5 * size:
            step, size = step / 2, size / 2
            coefficients = coefficients - step
            continue
        step = _solve(information, gradient)
        if (longest := np.abs(step).max()) < 1e-5:  # the error left after this step is about its square
            return LogisticFit(coefficients + step, pds, information, bool(np.abs(coefficients).max() < 1e3))
        step *= min(1.0, 5 / longest)
        coefficients, size = coefficients + step, float(gradient @ step)
    return LogisticFit(coefficients, pds, information, False)


def _solve(information: Floats, gradient: Floats) -> Floats:
    """Least squares copes with a singular system, but on a large one it costs forty times Cholesky's method."""
    if len(gradient) > FEW_TERMS:
        _, step, failed = dposv(information, gradient)
        if not failed:
            return step
    return dgelss(information, gradient, 1e-13)[1]  # without numpy's cost on tiny systems


def shift_to_mean(scores: Floats, target: NDArray[Any], weights: Floats | None = None) -> LogisticFit:
    """Fit the one shift of log-odds `scores` that makes mean PD equal the mean of `target`."""
    return fit_logistic(np.ones((1, len(scores))), target, weights, offset=scores)
