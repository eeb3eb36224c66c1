"""Logistic regression by Newton's method, for calibration maps, calibration tests, cohorts and scorecards."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgelss, dposv
from scipy.special import expit, logit

from pdbench.metrics.sample import Floats

CLIP = 1e-6
"""Wherever a logarithm is taken, every model's PDs are first moved into [CLIP, 1 - CLIP]."""
FEW_TERMS = 50
LONGEST_STEP = 5


def log_odds(pds: Floats) -> Floats:
    return logit(np.clip(pds, CLIP, 1 - CLIP))


class Maximum(NamedTuple):
    coefficients: Floats
    information: Floats
    converged: bool


def newton(
    derivatives: Callable[[Floats], tuple[Floats, Floats]],
    start: Floats,
    *,
    shortest_step: float = 1e-5,
    least_gain: float = 0.0,
) -> Maximum:
    """Maximise a concave likelihood, given its gradient and information. Rows of `start` are separate problems.

    It ends with a step that is shorter than `shortest_step`, which leaves an error of about its square, or whose
    slope is less than `least_gain`.
    """
    coefficients = start
    step = np.zeros_like(start)
    promised = np.ones((*start.shape[:-1], 1))
    for _ in range(100):
        gradient, information = derivatives(coefficients)
        # The likelihood is concave, so a steep slope back along the last step means that it overshot.
        overshot = (gradient * step).sum(-1, keepdims=True) < -0.5 * promised
        full_step = _solve(information, gradient)
        length = np.abs(full_step).max(-1, keepdims=True)
        onward = full_step / np.maximum(length / LONGEST_STEP, 1)
        gain = (gradient * onward).sum(-1, keepdims=True)
        if not overshot.any():
            if ((length < shortest_step) | (np.abs(gain) < least_gain)).all():
                return Maximum(coefficients + onward, information, True)
            coefficients = coefficients + onward
            step = onward
            promised = gain
            continue
        step = np.where(overshot, step / 2, onward)
        promised = np.where(overshot, promised / 2, gain)
        coefficients = coefficients + np.where(overshot, -step, step)
    return Maximum(coefficients, information, False)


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
    pds = np.empty(0)

    def derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
        nonlocal pds
        pds = expit(coefficients @ terms + offset)
        residual = defaulted - pds
        curvature = pds * (1 - pds)
        if weights is not None:
            residual, curvature = residual * weights, curvature * weights
        scaled = terms * np.sqrt(curvature)
        return terms @ residual - penalty @ (coefficients - centre), scaled @ scaled.T + penalty

    coefficients, information, converged = newton(derivatives, centre)
    return LogisticFit(coefficients, pds, information, converged and bool(np.abs(coefficients).max() < 1e3))


def _solve(information: Floats, gradient: Floats) -> Floats:
    """Least squares copes with a singular system, but on a large one it costs forty times Cholesky's method."""
    if gradient.ndim > 1:
        return np.asarray(np.linalg.solve(information, gradient[..., None])[..., 0], float)
    if len(gradient) > FEW_TERMS:
        _, step, failed = dposv(information, gradient)
        if not failed:
            return step
    return dgelss(information, gradient, 1e-13)[1]  # without numpy's cost on tiny systems


def shift_to_mean(scores: Floats, target: NDArray[Any], weights: Floats | None = None) -> LogisticFit:
    """Fit the one shift of log-odds `scores` that makes mean PD equal the mean of `target`."""
    return fit_logistic(np.ones((1, len(scores))), target, weights, offset=scores)
