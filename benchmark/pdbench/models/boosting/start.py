"""The additive start: a smooth curve for each column, fitted jointly, from which the trees set out.

Left alone, boosting spends most of its trees on building staircases where risk rises smoothly. One penalised
regression draws those curves better and far sooner, and leaves the trees the steps and the interactions.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, orth
from scipy.optimize import isotonic_regression
from scipy.special import chdtrc, expit, ndtri

from pdbench.metrics.logistic import newton
from pdbench.models.estimator import batches
from pdbench.models.sample import DevelopmentSample
from pdbench.models.tallies import excess_chi_squared
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Floats, Ints

BENDS = 4
WAVE = 6.5  # in normal scores: wider than they range, so that a curve need not level off at its ends
MOST_STEPS = 2
STEP_CHI_SQUARED = 12.0  # which the best of some sixty cuts passes by chance in about one column of thirty
STEP_SIZE = 4.0  # against a bend, under the penalty that they share
MOST_TERMS = 400
FALSE_DISCOVERIES = 0.3
"""The share of the columns with a curve that may be noise."""
PRIOR_SPREAD = 0.1  # of a term's effect on the log-odds, before the loans have their say
PRIOR_WEIGHT = 1.0  # in terms
SKETCH_LOANS = (3_000, 12_000)  # least and most, of each class
MOST_PASSES = 12
LONGEST_STEP, LAST_STEP = 1.0, 0.4  # in the log-odds of any one code
ROUNDING = 1e-5  # of single precision, in which the information is summed


@dataclass(frozen=True)
class Start:
    """Log-odds as an intercept plus, for some columns of the matrix, an effect of each code."""

    intercept: float
    curves: dict[int, Floats]

    def log_odds(self, coded: Ints) -> Floats:
        total = np.full(len(coded), self.intercept)
        for rows in batches(len(coded)):
            for column, curve in self.curves.items():
                total[rows] += curve.take(coded[rows, column], mode="clip")
        return total


class Column(NamedTuple):
    """What the start must know of a column of the matrix."""

    codes: int
    is_ordered: bool
    direction: int
    """1 or -1 where the curve must rise or fall."""


class Basis(NamedTuple):
    """The terms of one column's curve."""

    values: Floats
    """A row a term and a column a code."""
    is_ordered: bool
    tally: Floats
    p_value: float
    """Of the hypothesis that the column, taken alone, says nothing."""

    @property
    def loans(self) -> Floats:
        return self.tally.sum(axis=0)


def fit_curves(coded: Ints, columns: list[Column], sample: DevelopmentSample) -> dict[int, Floats]:
    """Return the effect on the log-odds of each code, for each column that has one."""
    bases = _worth_fitting([_basis(coded[:, j], column, sample) for j, column in enumerate(columns)])
    curves = _Regression(coded, bases, sample).fit().curves if bases else {}
    return {j: _bound(curve, columns[j].direction, bases[j].loans) for j, curve in curves.items()}


def _basis(codes: Ints, column: Column, sample: DevelopmentSample) -> Basis:
    tally = sample.tally(codes, column.codes)
    loans = tally.sum(axis=0)
    if not column.is_ordered:
        # The effect of a few obligors' level would give their outcome away.
        known = (loans > 0) & ~sample.obligors.thin(codes, np.arange(column.codes))
        freedom = known.sum() - 1
        p_value = chdtrc(freedom, excess_chi_squared(tally[:, known]) + freedom) if freedom > 0 else 1.0
        return Basis(np.eye(column.codes)[known], False, tally, p_value)
    shares = loans / loans.sum()
    scores = ndtri((np.cumsum(shares) - shares / 2).clip(0.005, 0.995))
    order = np.arange(1, BENDS + 1)[:, None]
    values = np.vstack([scores, np.cos((order + 1) * np.pi * (scores / WAVE + 0.5)) / order])
    values -= (values @ shares)[:, None]
    values[1:] -= np.outer(values[1:] * values[0] @ shares / (values[0] ** 2 @ shares + 1e-12), values[0])
    return Basis(values, True, tally, min(1.0, 2 * min(_score_test(values[:1], tally), _score_test(values, tally))))


def _score_test(values: Floats, tally: Floats) -> float:
    loans = tally.sum(axis=0)
    rate = tally[1].sum() / loans.sum()
    score = values @ (tally[1] - rate * loans)
    solution, _, rank, _ = np.linalg.lstsq(values * loans @ values.T * rate * (1 - rate), score, rcond=1e-9)
    return float(chdtrc(rank, max(score @ solution, 0))) if rank else 1.0


def _worth_fitting(bases: list[Basis]) -> dict[int, Basis]:
    """Choose columns by Benjamini and Hochberg's rule, so that hundreds of idle ones add no noise."""
    p_values = np.array([each.p_value for each in bases])
    order = np.argsort(p_values, kind="stable")
    passing = np.flatnonzero(p_values[order] <= FALSE_DISCOVERIES * np.arange(1, len(bases) + 1) / len(bases))
    chosen = {}
    room = MOST_TERMS
    for j in order[: passing.max(initial=-1) + 1].tolist():
        if len(bases[j].values) <= room:
            chosen[j] = _with_steps(bases[j]) if bases[j].is_ordered else bases[j]
            room -= len(chosen[j].values)
    return dict(sorted(chosen.items()))


def _with_steps(basis: Basis) -> Basis:
    """Add a term for each evident jump, as at a policy's cut-off. Once it is smoothed over, trees hardly find it."""
    loans = basis.loans
    root = np.sqrt(loans)
    # On Anscombe's scale, each code's default rate has a variance of one.
    rates = 2 * root * np.arcsin(np.sqrt((basis.tally[1] + 3 / 8) / (loans + 3 / 4)))
    steps = np.triu(np.ones((len(loans), len(loans))))
    above = steps @ loans
    steps = (steps - above[:, None] / loans.sum())[np.minimum(above, loans.sum() - above) >= FEWEST_OBLIGORS]
    for _ in range(MOST_STEPS if len(steps) else 0):
        drawn = orth(np.vstack([root, basis.values * root]).T, 1e-9)
        left = steps * root - (steps * root @ drawn) @ drawn.T
        chi_squared = (left @ rates) ** 2 / (np.square(left).sum(axis=1) + 1e-6)
        if chi_squared.max() < STEP_CHI_SQUARED:
            break
        basis = basis._replace(values=np.vstack([basis.values, STEP_SIZE * steps[chi_squared.argmax()]]))
    return basis


def _bound(curve: Floats, direction: int, loans: Floats) -> Floats:
    return isotonic_regression(curve, weights=loans + 1e-9, increasing=direction > 0).x if direction else curve


class _Regression:
    """Ridge logistic regression whose penalties are estimated from the loans, by MacKay's evidence rule.

    All slopes share one penalty. Each column's bends, or its levels, have their own. The information comes from a
    sketch of the loans, and the gradient from them all.
    """

    def __init__(self, coded: Ints, bases: dict[int, Basis], sample: DevelopmentSample) -> None:
        self.coded = coded
        self.bases = bases
        self.sample = sample
        self.weights = sample.fitting_weights()
        sizes = [len(each.values) for each in bases.values()]
        ends = np.cumsum([1, *sizes])
        self.terms = dict(zip(bases, map(slice, ends, ends[1:]), strict=False))
        self.family = np.repeat(np.arange(1, len(sizes) + 1), sizes)
        self.family[ends[:-1][[each.is_ordered for each in bases.values()]] - 1] = 0
        rows, steps = sample.sketch(int(np.clip(2 * sample.defaulted.sum(), *SKETCH_LOANS)))
        self.sketch_weights = self.weights[rows] * steps
        self.sketch_defaulted = sample.defaulted[rows]
        self.sketch = np.ones((ends[-1], len(rows)), np.float32)
        for j, codes in zip(bases, coded[rows][:, list(bases)].T, strict=True):
            bases[j].values.astype(np.float32).take(codes, axis=1, out=self.sketch[self.terms[j]], mode="clip")
        self.ridge = np.r_[0, np.full(len(self.family), PRIOR_SPREAD**-2)]

    def fit(self) -> Start:
        flat = np.r_[np.log(self.sample.totals[1] / self.sample.totals[0]), np.zeros(len(self.family))]
        coefficients, information, _ = newton(self._on_the_sketch, flat, shortest_step=0.15)
        for _ in range(MOST_PASSES):
            step = self._step(coefficients, information - np.diag(self.ridge))
            # A rare and decisive level would overshoot by far, were its step not cut.
            length = max(np.abs(curve).max() for curve in self._start(step).curves.values())
            coefficients = coefficients + step / max(length / LONGEST_STEP, 1)
            if length < LAST_STEP:
                break
            _, information = self._on_the_sketch(coefficients)
        return self._start(coefficients)

    def _step(self, coefficients: Floats, information: Floats) -> Floats:
        gradient, diagonal = self._on_all_loans(coefficients)
        # A level that the sketch missed must not look less certain than it is.
        np.fill_diagonal(information, np.maximum(diagonal, np.diag(information)) * (1 + ROUNDING))
        return self._shrunk(information, information @ coefficients + gradient) - coefficients

    def _start(self, coefficients: Floats) -> Start:
        return Start(coefficients[0], {j: coefficients[own] @ self.bases[j].values for j, own in self.terms.items()})

    def _on_the_sketch(self, coefficients: Floats) -> tuple[Floats, Floats]:
        pds = expit(coefficients.astype(np.float32) @ self.sketch).astype(float)
        gradient = self.sketch @ (self.sketch_weights * (self.sketch_defaulted - pds)).astype(np.float32)
        scaled = self.sketch * np.sqrt(self.sketch_weights * pds * (1 - pds)).astype(np.float32)
        return gradient - self.ridge * coefficients, scaled @ scaled.T + np.diag(self.ridge)

    def _on_all_loans(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the gradient of the likelihood, and the diagonal of its information for the levels."""
        pds = expit(self._start(coefficients).log_odds(self.coded))
        residuals = self.weights * (self.sample.defaulted - pds)
        curvatures = self.weights * pds * (1 - pds)
        gradient = np.r_[residuals.sum(), np.zeros(len(self.family))]
        diagonal = np.r_[curvatures.sum(), np.zeros(len(self.family))]
        for rows in batches(len(pds)):
            for j, (values, is_ordered, _, _) in self.bases.items():
                codes = self.coded[rows, j].astype(np.intp)
                gradient[self.terms[j]] += values @ np.bincount(codes, residuals[rows], values.shape[1])
                if not is_ordered:
                    diagonal[self.terms[j]] += values @ np.bincount(codes, curvatures[rows], values.shape[1])
        return gradient, diagonal

    def _shrunk(self, information: Floats, target: Floats) -> Floats:
        """Maximise the likelihood's quadratic approximation, updating the penalties on the way."""
        for _ in range(3):
            covariance = cho_solve(cho_factor(information + np.diag(self.ridge)), np.eye(len(target)))
            squares = np.bincount(self.family, (covariance @ target)[1:] ** 2)
            freedom = np.bincount(self.family, (1 - self.ridge * np.diag(covariance))[1:])
            self.ridge[1:] = ((freedom + PRIOR_WEIGHT) / (squares + PRIOR_WEIGHT * PRIOR_SPREAD**2))[self.family]
        return cho_solve(cho_factor(information + np.diag(self.ridge)), target)
