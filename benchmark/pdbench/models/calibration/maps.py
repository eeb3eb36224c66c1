"""Maps from one model's scores to PDs. None reverses the order, and only `isotonic_step` makes ties."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, log_expit, logit

from pdbench.metrics.logistic import CLIP, fit_logistic
from pdbench.metrics.scores import sort
from pdbench.schema.loans import Flags, Floats, Ints

MIN_SLOPE = 1e-3
"""Where the data ask for a falling map, it is all but flat instead."""
STEP_FLOOR = 0.0003
INSIDE = (1e-300, 1 - 2**-53)


@dataclass(frozen=True)
class Map:
    """A fitted map. Unless it has knots, its log-odds are `intercept + slope·ln(p) − slope_high·ln(1 − p)`."""

    method: str = "none"
    intercept: float = 0.0
    slope: float = 1.0
    slope_high: float = 1.0
    knots: tuple[float, ...] = ()
    """For `isotonic`, each block's centre in log-odds; for `isotonic_step`, its lowest score."""
    levels: tuple[float, ...] = ()
    """The PD at each knot."""
    rank_line: tuple[float, float, float] | None = None
    """For a rank: the centre, slope and intercept of the line that first turns it into log-odds."""

    def __call__(self, scores: Floats) -> Floats:
        if self.method == "none" or not len(scores):
            return scores
        if self.method == "isotonic_step":
            return np.array(self.levels)[np.searchsorted(self.knots[1:], scores, side="right")]
        return _keep_order(scores, expit(self._log_odds(scores)))

    @property
    def flat(self) -> bool:
        """Return whether the calibration loans gave no sign that risk rises with the score."""
        return len(self.knots) == 1 or max(self.slope, self.slope_high) == MIN_SLOPE

    def shifted(self, shift: float) -> "Map":
        """Return the map with all its log-odds moved by so much."""
        if self.knots:
            return replace(self, levels=tuple(expit(logit(self.levels) + shift).tolist()))
        return replace(
            self, method="intercept" if self.method == "none" else self.method, intercept=self.intercept + shift
        )

    def _log_odds(self, scores: Floats) -> Floats:
        if self.method == "prior":
            return logit(scores) + self.intercept
        odds = _input_log_odds(scores, self.rank_line)
        if self.knots:
            return _join(odds, np.array(self.knots), logit(self.levels))
        if self.slope == self.slope_high:
            return self.intercept + self.slope * odds
        return self.intercept + self.slope * log_expit(odds) - self.slope_high * log_expit(-odds)


def prior_map(bad_oversampling: float) -> Map:
    """Return the map that divides the odds by the factor that class weights or resampling multiplied them by."""
    return Map("prior", -float(np.log(bad_oversampling)))


def fit_map(
    method: str, scores: Floats, defaulted: Flags, weights: Floats, *, rank: bool = False, floor: float = STEP_FLOOR
) -> Map:
    """Fit a map of PDs or, with `rank`, of scores on which higher is riskier. Weights are positive, on any scale."""
    if method == "none":
        return Map()
    if method == "isotonic_step":
        return _fit_steps(scores, defaulted, weights, floor)
    line = _fit_rank_line(scores, defaulted, weights) if rank else None
    odds = _input_log_odds(scores, line)
    if method == "isotonic":
        fitted = _fit_isotonic(odds, defaulted, weights)
    elif method == "beta":
        intercept, low, high = _fit_rising(np.array([log_expit(odds), -log_expit(-odds)]), defaulted, weights)
        fitted = Map(method, intercept, low, high)
    elif method == "platt":
        intercept, slope = _fit_rising(odds[None], defaulted, weights)
        fitted = Map(method, intercept, slope, slope)
    else:
        fitted = Map(method, _fit_shift(odds, defaulted, weights))
    return replace(fitted, rank_line=line)


def _input_log_odds(scores: Floats, rank_line: tuple[float, float, float] | None) -> Floats:
    """Return log-odds, compressed past the log-loss clip so that a PD of 0 or 1 does not decide the fit."""
    if rank_line:
        centre, slope, intercept = rank_line
        odds = intercept + slope * (scores - centre)
    else:
        odds = logit(np.clip(scores, *INSIDE))
    inside = np.clip(odds, logit(CLIP), -logit(CLIP))
    return inside + np.arcsinh(odds - inside)


def _keep_order(scores: Floats, pds: Floats) -> Floats:
    """Part the PDs that rounding merged, by steps of one unit in the last place, and keep them off 0 and 1."""
    order, ascending = sort(scores)
    steps = np.cumsum(np.r_[False, ascending[1:] != ascending[:-1]])
    bits = np.clip(pds, *INSIDE).view(np.int64)  # consecutive positive floats are consecutive integers
    bits[order] = np.minimum.accumulate((bits[order] - steps)[::-1])[::-1] + steps
    return bits.view(np.float64)


def _fit_rank_line(scores: Floats, defaulted: Flags, weights: Floats) -> tuple[float, float, float]:
    centre = float(np.median(scores))
    spread = float(np.abs(scores - centre).mean()) or 1.0
    intercept, slope = _fit_rising((scores[None] - centre) / spread, defaulted, weights)
    return centre, slope / spread, intercept


def _fit_shift(odds: Floats, defaulted: Flags, weights: Floats) -> float:
    return _fit_rising(np.empty((0, len(odds))), defaulted, weights, odds)[0]


def _fit_rising(terms: Floats, defaulted: Flags, weights: Floats, offset: Floats | float = 0.0) -> list[float]:
    """Return the likeliest intercept and a slope for each term, none below `MIN_SLOPE`."""
    centres = terms.mean(axis=1)
    design = np.vstack([np.ones(len(defaulted)), terms - centres[:, None]])
    bads = defaulted.sum()
    goods = (~defaulted).sum()
    start = np.r_[logit((bads + 0.5) / (bads + goods + 1)) - np.mean(offset), np.ones(len(terms))]
    fit = fit_logistic(design, defaulted, weights, offset=offset, start=start)
    if not fit.converged:
        # The classes are separated, or there is only one. Platt's softened outcomes always have a finite fit.
        softened = np.where(defaulted, (bads + 1) / (bads + 2), 1 / (goods + 2))
        fit = fit_logistic(design, softened, weights, offset=offset, start=start)
    intercept = fit.coefficients[0]
    slopes = fit.coefficients[1:]
    if (slopes >= MIN_SLOPE).all():
        return [float(intercept - slopes @ centres), *slopes.tolist()]
    held = int(slopes.argmin())
    rest = _fit_rising(np.delete(terms, held, axis=0), defaulted, weights, offset + MIN_SLOPE * terms[held])
    return [*rest[: held + 1], MIN_SLOPE, *rest[held + 1 :]]


def _fit_steps(scores: Floats, defaulted: Flags, weights: Floats, floor: float) -> Map:
    distinct, bad, total = _by_score(scores, defaulted, weights)
    starts, bad, total = _pool(bad, total)
    levels, first = np.unique(np.clip(bad / total, floor, 1 - floor), return_index=True)
    return Map("isotonic_step", knots=tuple(distinct[starts[first]].tolist()), levels=tuple(levels.tolist()))


def _fit_isotonic(odds: Floats, defaulted: Flags, weights: Floats) -> Map:
    """Pool adjacent violators, shrink each block's rate, pool again, and join the blocks' centres in log-odds."""
    distinct, bad, total = _by_score(odds, defaulted, weights)
    starts, block_bad, block_total = _pool(bad, total)
    # Jeffreys' half a loan of each class, at that class's own sampling weight.
    half_bad, half_good = (weights[each if each.any() else ~each].mean() / 2 for each in (defaulted, ~defaulted))
    kept, block_bad, block_total = _pool(block_bad + half_bad, block_total + half_bad + half_good)
    knots = np.add.reduceat(distinct * total, starts[kept]) / np.add.reduceat(total, starts[kept])
    heights = logit(block_bad / block_total)
    # Half a default in every block raises the mean PD; one shift returns it to the default rate.
    shift = _fit_shift(_join(odds, knots, heights), defaulted, weights)
    return Map("isotonic", knots=tuple(knots.tolist()), levels=tuple(expit(heights + shift).tolist()))


def _join(odds: Floats, knots: Floats, heights: Floats) -> Floats:
    """Interpolate between the knots. Past them, go on at their overall slope, ever more gently."""
    slope = np.ptp(heights) / np.ptp(knots) if np.ptp(knots) else MIN_SLOPE
    return np.interp(odds, knots, heights) + np.arcsinh(slope * (odds - np.clip(odds, knots[0], knots[-1])))


def _by_score(scores: Floats, defaulted: Flags, weights: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the distinct scores, and at each the weight of the bads and of all loans."""
    distinct, inverse = np.unique(scores, return_inverse=True)
    return (
        distinct,
        np.bincount(inverse, weights * defaulted).astype(float),
        np.bincount(inverse, weights).astype(float),
    )


def _pool(bad: Floats, total: Floats) -> tuple[Ints, Floats, Floats]:
    """Pool adjacent violators. Return each block's first position and its sums; equal neighbours are one block."""
    from scipy.optimize import isotonic_regression

    rates = isotonic_regression(bad / total, weights=total).x
    starts = np.flatnonzero(np.diff(rates, prepend=-1.0) > 1e-12 * rates)
    return starts, np.add.reduceat(bad, starts), np.add.reduceat(total, starts)
