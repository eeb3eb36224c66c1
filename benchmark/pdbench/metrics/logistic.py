"""Logistic regression by Newton's method, for calibration maps, calibration tests, cohorts and scorecards."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.lapack import dgelss, dposv

from pdbench.metrics.rowwise import TINY, Floats, PerSample, applied, as_diagonal, diagonal

CLIP = 1e-6
"""Wherever a logarithm is taken, every model's PDs are first moved into [CLIP, 1 - CLIP]."""
FEW_TERMS = 50
LONGEST_STEP = 5


def log_odds(pds: Floats) -> Floats:
    clipped = np.clip(pds, CLIP, 1 - CLIP)
    return np.log(clipped / (1 - clipped))


def pds_of(scores: Floats) -> Floats:
    """Return the PDs with these log-odds, several times faster than scipy's `expit`."""
    odds_against = np.negative(scores)
    with np.errstate(over="ignore"):
        np.exp(odds_against, out=odds_against)
    odds_against += 1
    return np.reciprocal(odds_against, out=odds_against)


class Maximum(NamedTuple):
    coefficients: Floats
    information: Floats
    converged: PerSample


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
        arrived = ~overshot & ((length < shortest_step) | (np.abs(gain) < least_gain))
        if arrived.all():
            break
        # A problem that has arrived waits there, so that its answer does not depend on the others.
        step = np.where(overshot, step / 2, onward * ~arrived)
        promised = np.where(overshot, promised / 2, np.abs(gain))
        coefficients = coefficients + np.where(overshot, -step, step)
    converged = arrived[:, 0] if start.ndim > 1 else bool(arrived[0])
    return Maximum(coefficients + np.where(arrived, onward, 0), information, converged)


class LogisticFit(NamedTuple):
    coefficients: Floats
    pds: Floats
    information: Floats
    converged: PerSample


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
    `converged` is false when the classes are separated, since no finite maximum exists then. Each row of a stack is
    a regression of its own.
    """
    count = terms.shape[-2]
    centre = np.zeros((*defaulted.shape[:-1], count)) if start is None else np.asarray(start, float)
    penalty = np.eye(count) * ridge
    weighted = terms if weights is None else terms * weights[..., None, :]
    pds = np.empty(0)

    def derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
        nonlocal pds
        pds = pds_of(np.einsum("...k,...kn->...n", coefficients, terms) + offset)
        gradient = applied(weighted, defaulted - pds) - applied(penalty, coefficients - centre)
        curved = weighted * (pds * (1 - pds))[..., None, :]
        return gradient, curved @ terms.swapaxes(-1, -2) + penalty

    coefficients, information, converged = newton(derivatives, centre)
    finite = np.abs(coefficients).max(-1) < 1e3
    return LogisticFit(coefficients, pds, information, converged & (finite if finite.ndim else bool(finite)))


def _solve(information: Floats, gradient: Floats) -> Floats:
    """Least squares copes with a singular system, but on a large one it costs forty times Cholesky's method."""
    if gradient.ndim > 1:
        never_singular = information + as_diagonal(1e-13 * diagonal(information) + TINY)
        return np.asarray(np.linalg.solve(never_singular, gradient[..., None])[..., 0], float)
    if len(gradient) > FEW_TERMS:
        _, step, failed = dposv(information, gradient)
        if not failed:
            return step
    return dgelss(information, gradient, 1e-13)[1]  # without numpy's cost on tiny systems


def shift_to_mean(scores: Floats, target: NDArray[Any], weights: Floats | None = None) -> LogisticFit:
    """Fit the one shift of log-odds `scores` that makes mean PD equal the mean of `target`."""
    return fit_logistic(np.ones((1, scores.shape[-1])), target, weights, offset=scores)
