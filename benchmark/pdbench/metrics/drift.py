"""Shift or bend: whether one intercept repairs the PDs, in many cells of loans at once.

Each cell's loans are summed in narrow bins of log-odds. Three nested logistic curves are then fitted to all cells
together: the PDs shifted, with a new slope as well, and with curvature as well. Each is tested against the one before.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, stdtr

from pdbench.metrics.logistic import log_odds, newton
from pdbench.metrics.rowwise import TINY
from pdbench.metrics.sample import Floats, Ints, Sample
from pdbench.metrics.scores import Scores

BINS = 40
DAMPING = 1e-3  # keeps the steps finite in a cell with one class, or one PD


class Cells:
    """A division of a sample's loans, by codes from 0 of which each occurs."""

    def __init__(self, codes: Ints, sample: Sample) -> None:
        self.codes, self.sample = codes, sample
        self.n = np.bincount(codes)
        self.count = len(self.n)
        self.weight = self.sum(sample.weights)
        self.default_rate = self.mean(sample.outcome)

    def sum(self, terms: Floats) -> Floats:
        return np.bincount(self.codes, terms, self.count).astype(float, copy=False)

    def mean(self, terms: Floats) -> Floats:
        return self.sum(terms * self.sample.weights) / self.weight

    def design_effect(self, terms: Floats) -> Floats:
        """Return how many times weights and repeated obligors multiply the variance of each cell's sum of terms."""
        weighted = terms * self.sample.weights
        squares = self.sum(weighted**2)
        if self.sample.obligor is not None:
            pair, cell = self._pairs
            squares = np.maximum(squares, np.bincount(cell, np.bincount(pair, weighted) ** 2, self.count))
        plain = self.sum(weighted * terms)
        return np.where(plain > 0, squares / np.maximum(plain, TINY), np.inf)

    @cached_property
    def _pairs(self) -> tuple[Ints, Ints]:
        """Return each loan's pair of cell and obligor, and each pair's cell."""
        assert self.sample.obligor is not None
        pairs, pair = np.unique(self.sample.obligor * self.count + self.codes, return_inverse=True)
        return pair, pairs % self.count


class Drift(NamedTuple):
    """An entry a cell. Where a cell is not `judged`, its p-values are 1, and its shift and bend NaN."""

    judged: np.ndarray
    mean_pd: Floats
    shift: Floats
    slope: Floats
    curvature: Floats
    """Root mean square gap in log-odds between the best curve and the best line."""
    p_shift: Floats
    p_slope: Floats
    p_curvature: Floats


class Drifting:
    """One model's PDs, ready to be measured in any division of its loans."""

    def __init__(self, pds: Scores) -> None:
        self.pds = pds
        self.sample = pds.sample
        low = pds.log_odds.min()
        width = max(float(np.ptp(pds.log_odds)), 1e-6) / (BINS - 0.5)
        self.bin = ((pds.log_odds - low) / width).astype(np.intp)
        self.plain = self.sample.obligor is None and bool((self.sample.weights == 1).all())

    @cached_property
    def class_weights(self) -> Floats:
        """Return the weighted mean weight of goods, and of defaults."""
        weights, defaulted = self.sample.weights, self.sample.defaulted
        return np.bincount(defaulted, weights**2, 2) / np.maximum(np.bincount(defaulted, weights, 2), TINY)

    def repaired(self, cells: Cells, drift: Drift, start: Floats | None = None) -> Floats:
        """Return the PDs, or those of an earlier repair, with each judged cell's own intercept."""
        pds = self.pds.values if start is None else start
        factor = np.exp(np.nan_to_num(drift.shift)).take(cells.codes)
        return pds * factor / (1 - pds + pds * factor)

    def measure(self, cells: Cells, least: float, repaired: Floats | None = None) -> Drift:
        """Measure the cells that saw or expected `least` effective defaults, and as many goods.

        Given `repaired` PDs, a bend is what those leave unexplained: parts at different levels can mimic one.
        """
        rate = cells.default_rate
        mean_pd = cells.mean(self.pds.values)
        effect = np.ones(cells.count) if self.plain else cells.design_effect(self.pds.residual)
        events = np.minimum(np.maximum(rate, mean_pd), 1 - np.minimum(rate, mean_pd)) * cells.weight / effect
        judged = events >= least - 1e-9
        measures = np.array([np.nan] * 3 + [1.0] * 3)[:, None].repeat(cells.count, axis=1)
        if judged.any():
            measures[:, judged] = self._fit(cells, judged, effect[judged], events[judged], repaired)
        return Drift(judged, mean_pd, *measures)

    def _fit(
        self, cells: Cells, judged: np.ndarray, effect: Floats, events: Floats, repaired: Floats | None
    ) -> list[Floats]:
        # Loans of cells that are not judged go to one last row, which is dropped.
        count = int(judged.sum())
        at = (np.where(judged, judged.cumsum() - 1, count) * BINS).take(cells.codes) + self.bin

        def binned(terms: Floats | float) -> Floats:
            sums = np.bincount(at, terms * self.sample.weights, (count + 1) * BINS)
            return sums.reshape(-1, BINS)[:-1] / effect[:, None]

        def best_shift(pds: Floats) -> tuple[Floats, Floats, Floats]:
            start = log_odds(binned(pds) / np.maximum(size, TINY))
            return start, *_improve(start, np.ones((count, 1, BINS)), size, bads)

        size = binned(1.0)
        bads = binned(self.sample.outcome)
        scores, shifted, shift_gain = best_shift(self.pds.values)
        shift = (shifted - scores)[:, 0]
        if repaired is not None:
            shifted = best_shift(repaired)[1]
        pds = expit(shifted)
        information = size * pds * (1 - pds)
        terms, spread = _orthogonal_powers(scores, information)
        sloped, slope_gain = _improve(shifted, terms[:, :2], size, bads)
        curved, curve_gain = _improve(sloped, terms, size, bads)
        if not self.plain:
            # A few heavy goods decide a slope, and a cell may happen to have none. So the design effect is never
            # taken to be less than the weights imply.
            residual = self.sample.outcome - pds.take(at, mode="clip")
            (good, bad) = self.class_weights
            seen = [cells.design_effect(residual * terms[:, k].take(at, mode="clip"))[judged] for k in (1, 2)]
            implied = [_mean(terms[:, k] ** 2 * (good * pds + bad * (1 - pds)), information) for k in (1, 2)]
            slope_gain, curve_gain = np.array([slope_gain, curve_gain]) * effect / np.maximum(seen, implied)
        slope = 1 + _mean((sloped - shifted) * terms[:, 1], information) / np.where(spread > 1e-6, spread, np.nan)
        curvature = np.sqrt(_mean((curved - sloped) ** 2, information))
        p_values = (2 * stdtr(events, -np.sqrt(2 * gain)) for gain in (shift_gain, slope_gain, curve_gain))
        return [shift, slope, curvature, *p_values]


def _improve(start: Floats, terms: Floats, size: Floats, bads: Floats) -> tuple[Floats, Floats]:
    """Return the likeliest log-odds `start` plus a mix of terms, and the gain in log likelihood, for each cell."""
    damping = DAMPING * np.eye(terms.shape[1])

    def log_odds_at(coefficients: Floats) -> Floats:
        return start + (coefficients[:, None] @ terms)[:, 0]

    def derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
        pds = expit(log_odds_at(coefficients))
        gradient = (terms @ (bads - size * pds)[..., None])[..., 0]
        curvature = size * pds * (1 - pds)
        return gradient, (terms * curvature[:, None]) @ terms.swapaxes(1, 2) + damping

    def likelihood(scores: Floats) -> Floats:
        return (bads * scores - size * np.logaddexp(0, scores)).sum(axis=1)

    # A cell with one class has no maximum. Its gains dwindle, and its shift then only says "very far".
    best = log_odds_at(newton(derivatives, np.zeros(terms.shape[:2]), least_gain=1e-4).coefficients)
    return best, np.maximum(likelihood(best) - likelihood(start), 0)


def _orthogonal_powers(scores: Floats, information: Floats) -> tuple[Floats, Floats]:
    """Return a constant, a line and a parabola in the scores, uncorrelated in each cell, and the scores' spread."""

    def standardised(term: Floats) -> tuple[Floats, Floats]:
        centred = term - _mean(term, information)[:, None]
        spread = np.sqrt(_mean(centred**2, information))
        return centred * (information > 0) / np.where(spread > 1e-6, spread, np.inf)[:, None], spread

    line, spread = standardised(scores)
    parabola, _ = standardised(line**2 - line * _mean(line**3, information)[:, None])
    return np.stack([np.ones_like(line), line, parabola], axis=1), spread


def _mean(values: Floats, weights: Floats) -> Floats:
    return (values * weights).sum(axis=1) / np.maximum(weights.sum(axis=1), TINY)
