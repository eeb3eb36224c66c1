"""Choose a scorecard's features and fit their coefficients, without ever holding the WOE of every loan at once."""

from collections.abc import Collection, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from pdbench.metrics.logistic import fit_logistic, newton, pds_of
from pdbench.models.estimator import Columns
from pdbench.models.partitions import summed
from pdbench.models.sample import DevelopmentSample
from pdbench.models.scorecard.binning import Bins
from pdbench.schema.loans import Flags, Floats, Ints, Rows
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError

SKETCH_LOANS = 15_000  # of each class
CACHED_VALUES = 250_000
TOWARDS_THE_MEAN = 0.9
OVERLAP_RIDGE = 2.0  # on the change in the log-odds of loans that several features lack


class RegressionFit(NamedTuple):
    """The intercept comes first in `coefficients` and `standard_errors`."""

    kept: list[int]
    reasons: dict[int, str]
    coefficients: Floats
    standard_errors: Floats
    vif: Floats
    with_wrong_signs: tuple[list[int], Floats]
    """The features and coefficients before any was dropped for its sign."""


class Regression:
    """Ridge logistic regression of default on WOE. The intercept is not penalised.

    WOE puts all features on one scale, so their coefficients are alike: near -1 where features are independent and
    smaller where they overlap. The ridge therefore pulls each towards most of their mean, and not towards zero.

    WOE is fitted on the same loans, which raises the slope of the log-likelihood in each coefficient by about
    its bins' degrees of freedom. Left alone, that would undo their shrinkage; `optimism` takes it off again.
    """

    def __init__(
        self,
        bins: list[Bins],
        columns: Columns,
        sample: DevelopmentSample,
        bad_weight: float,
        ridge: float,
        optimism: float,
    ) -> None:
        self.bins = list(bins)
        self.columns = columns
        self.sample = sample
        self.ridge = max(ridge, 1e-6)
        self.optimism = optimism
        # Keeps the penalty's strength against the data the same whatever the class weight.
        scale = (sample.totals[0] + bad_weight * sample.totals[1]) / (bad_weight * sample.totals.sum())
        self.class_weights = (bad_weight * scale, scale)
        self.weights = sample.fitting_weights(*self.class_weights)

    def fit(self, min_iv: float, max_correlation: float, overlap: bool, any_sign: Collection[int]) -> RegressionFit:
        """Drop features for a low IV, for correlation with a stronger one, then one at a time for a wrong sign.

        One with fixed bins is never dropped, nor one in `any_sign` for its sign.
        With `overlap`, the WOE of bins that hold the same loans is refitted in `self.bins`.
        """
        fixed = {j for j, bins in enumerate(self.bins) if bins.trend == "fixed"}
        reasons = {j: why for j, bins in enumerate(self.bins) if j not in fixed and (why := _too_weak(bins, min_iv))}
        by_iv = sorted(range(len(self.bins)), key=lambda j: (-round(self.bins[j].iv, 10), self.bins[j].grid.name))
        kept = [j for j in by_iv if j not in reasons]
        rows, weights = self._sketch()
        correlation = np.zeros((len(self.bins), len(self.bins)))
        correlation[np.ix_(kept, kept)] = _correlation(self._terms(kept, rows)[1:], weights)
        reasons |= self._too_alike(kept, fixed, correlation, max_correlation)
        kept = [j for j in kept if j not in reasons]
        start = self._rough_fit(kept, self._same_loans(kept) if overlap else [], rows, weights)
        coefficients, inverse, variance = self._converge(kept, start)
        with_wrong_signs = (kept, coefficients)
        while wrong := _wrong_signs(coefficients, inverse, [j in fixed or j in any_sign for j in kept]):
            reasons |= {kept[term - 1]: "wrong sign: it adds nothing to the other features" for term in wrong}
            kept = [j for j in kept if j not in reasons]
            start = np.delete(_without(wrong, coefficients, inverse), wrong)
            coefficients, inverse, variance = self._converge(kept, start)
        errors = np.sqrt(((inverse @ variance) * inverse).sum(axis=1))
        vif = _inflation(correlation[np.ix_(kept, kept)])
        return RegressionFit(kept, reasons, coefficients, errors, vif, with_wrong_signs)

    def _too_alike(self, by_iv: list[int], fixed: set[int], correlation: Floats, limit: float) -> dict[int, str]:
        reasons = {}
        kept = [j for j in by_iv if j in fixed] or by_iv[:1]
        for j in [j for j in by_iv if j not in kept]:
            closest = kept[np.abs(correlation[j, kept]).argmax()]
            if abs(found := correlation[j, closest]) > limit:
                preferred = "whose bins are fixed" if closest in fixed else "of higher IV"
                reasons[j] = f"correlation of {found:.2f} with {self.bins[closest].grid.name}, {preferred}"
            else:
                kept.append(j)
        return reasons

    def _same_loans(self, kept: list[int]) -> list[dict[int, int]]:
        """Return each group of missing and special cells, by feature, that hold exactly the same loans."""
        groups: dict[bytes, dict[int, int]] = {}
        for j in kept:
            bins = self.bins[j]
            for cell in range(bins.grid.missing, bins.grid.unseen):
                if bins.n[bins.bin_of_cell[cell]]:
                    groups.setdefault(np.packbits(self.columns[j] == cell).tobytes(), {})[j] = cell
        return [group for group in groups.values() if len(group) > 1]

    def _rough_fit(self, kept: list[int], groups: list[dict[int, int]], rows: Ints, weights: Floats) -> Floats:
        """Return coefficients to start from, having moved the WOE of each group of cells to where it fits.

        A loan with no bureau record lacks every bureau feature, and measured WOE counts that once for each of them.
        So each group's loans get a change of log-odds of their own, which is then spread over its features.
        """
        members = [self.columns[j] == cell for group in groups for j, cell in list(group.items())[:1]]

        def terms(rows: Ints) -> Floats:
            return np.vstack([self._terms(kept, rows), *(each[rows] for each in members)])

        ridge = np.r_[0, [self.ridge] * len(kept), [OVERLAP_RIDGE] * len(groups)]
        joint = fit_logistic(terms(rows), self.sample.defaulted[rows], weights, ridge=ridge).coefficients
        changes = []
        for term, member in enumerate(members, len(kept) + 1):  # again, since the sketch may miss a small group
            own, own_weights = self._sketch(member)
            rest = joint @ terms(own) - joint[term]
            ones = np.ones((1, len(own)))
            fit = fit_logistic(ones, self.sample.defaulted[own], own_weights, offset=rest, ridge=OVERLAP_RIDGE)
            changes.append(float(fit.coefficients[0]))
        for group, change in zip(groups, changes, strict=True):
            if (times_counted := -sum(joint[kept.index(j) + 1] for j in group)) > 1:
                for j, cell in group.items():
                    self.bins[j] = self.bins[j].less_overlap(cell, change / times_counted)
        return joint[: len(kept) + 1]

    def _sketch(self, among: Flags | bool = True) -> tuple[Ints, Floats]:
        """Return evenly spaced loans of each class, weighted to stand for the rest."""
        rows, steps = self.sample.sketch(SKETCH_LOANS, among)
        return rows, self.weights[rows] * steps

    def _terms(self, kept: list[int], rows: Ints) -> Floats:
        return _woe_terms(self._woes(kept), self.columns, rows, len(rows))

    def _woes(self, kept: list[int]) -> dict[int, Floats]:
        return {j: self.bins[j].woe_of_cell for j in kept}

    def _converge(self, kept: list[int], start: Floats) -> tuple[Floats, Floats, Floats]:
        """Finish a nearly right fit on every loan. Also return its inverse information and its score's variance."""
        penalty = np.pad(self.ridge * (np.eye(len(kept)) - TOWARDS_THE_MEAN / max(len(kept), 1)), (1, 0))
        optimism = self.optimism * np.array([0, *(self.bins[j].freedom for j in kept)])
        variance = np.zeros_like(penalty)

        def derivatives(coefficients: Floats) -> tuple[Floats, Floats]:
            of_loans = partial(_likelihood, self._woes(kept), coefficients, self.class_weights)
            (gradient,), information, variance[:] = np.split(
                summed(of_loans, self.columns, self.sample), [1, len(start) + 1]
            )
            return gradient + optimism - penalty @ coefficients, information + penalty

        coefficients, information, converged = newton(derivatives, start, shortest_step=1e-3)
        if not converged:
            problem = "the regression does not settle, as when features separate the defaults. Raise `ridge`."
            raise InputError(problem, ("params", "ridge"))
        return coefficients, cho_solve(cho_factor(information), np.eye(len(start))), variance


def _woe_terms(woes: dict[int, Floats], columns: Columns, rows: Rows, count: int) -> Floats:
    """Return a row of ones, and a row of each feature's WOE. `woes` holds it by cell."""
    terms = np.ones((len(woes) + 1, count))
    for term, (j, woe) in zip(terms[1:], woes.items(), strict=True):
        woe.take(columns[j][rows], out=term, mode="clip")
    return terms


def _likelihood(
    woes: dict[int, Floats],
    coefficients: Floats,
    class_weights: tuple[float, float],
    columns: Columns,
    sample: DevelopmentSample,
) -> Floats:
    """Return these loans' gradient as a row, then their information and their score's variance as squares."""
    count = len(coefficients)
    gradient, information, variance = np.zeros((1, count)), np.zeros((count, count)), np.zeros((count, count))
    all_weights = sample.fitting_weights(*class_weights)
    for rows, firsts in _batches(sample, count):
        weights = all_weights[rows]
        terms = _woe_terms(woes, columns, rows, len(weights))
        pds = pds_of(coefficients @ terms)
        scores = terms * (weights * (sample.defaulted[rows] - pds))
        scores = scores if firsts is None else np.add.reduceat(scores, firsts, axis=1)
        terms *= np.sqrt(weights * pds * (1 - pds))
        gradient += scores.sum(axis=1)
        information += terms @ terms.T
        variance += scores @ scores.T
    return np.vstack([gradient, information, variance])


def _batches(sample: DevelopmentSample, terms: int) -> Iterator[tuple[Rows, Ints | None]]:
    """Yield rows that hold whole obligors, and where among them each obligor starts."""
    size = max(CACHED_VALUES // terms, 2_000)
    obligor = sample.obligor
    if obligor is None or not len(obligor):
        yield from ((rows, None) for rows in slices(len(sample), size))
        return
    order = np.argsort(obligor, kind="stable")
    firsts = np.flatnonzero(np.diff(obligor[order], prepend=-1))
    groups = np.split(firsts, np.flatnonzero(np.diff(firsts // size)) + 1)
    for group, end in zip(groups, [*(each[0] for each in groups[1:]), None], strict=True):
        yield order[group[0] : end], group - group[0]


def _too_weak(bins: Bins, min_iv: float) -> str | None:
    if bins.iv < 1e-12:
        return "no split into bins is supported by the data"
    return f"IV of {bins.iv:.3g} is below {min_iv:.3g}" if bins.iv < min_iv else None


def _correlation(terms: Floats, weights: Floats) -> Floats:
    centred = (terms - (terms @ weights / weights.sum())[:, None]) * np.sqrt(weights)
    products = centred @ centred.T
    spread = np.sqrt(np.maximum(np.diag(products), 1e-300))
    correlation = np.clip(products / spread / spread[:, None], -1, 1)
    np.fill_diagonal(correlation, 1)  # also for fixed bins whose WOE does not vary
    return correlation


def _inflation(correlation: Floats) -> Floats:
    """Return each feature's VIF. That of a feature which the others determine is huge, not infinite."""
    return np.diag(np.linalg.inv(correlation + 1e-12 * np.eye(len(correlation)))).astype(float)


def _without(dropped: list[int], coefficients: Floats, inverse: Floats) -> Floats:
    """Return the coefficients with some held at zero, by the quadratic approximation of the likelihood."""
    return coefficients - inverse[:, dropped] @ np.linalg.solve(
        inverse[np.ix_(dropped, dropped)], coefficients[dropped]
    )


def _wrong_signs(coefficients: Floats, inverse: Floats, fixed: list[bool]) -> list[int]:
    """Return the terms to drop, worst first, judging each without those before it."""
    dropped: list[int] = []
    left = coefficients
    errors = np.sqrt(np.diag(inverse))
    factor = np.empty_like(inverse)  # Cholesky's, of the dropped terms: each adds a row, and nothing is solved anew
    while True:
        wrongness = left / errors
        wrongness[[True, *fixed]] = -1
        wrongness[dropped] = -1
        if wrongness.max() <= 0:
            return dropped
        term = int(wrongness.argmax())
        earlier = factor[: len(dropped)]
        covariance = inverse[term] - earlier[:, term] @ earlier
        factor[len(dropped)] = covariance / np.sqrt(covariance[term])
        left = left - covariance * (left[term] / covariance[term])
        dropped.append(term)
