"""Back-tests of loans' own PDs, and the counts that stand for weighted loans or repeated obligors."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from pdbench.metrics.backtests import Backtest, chi_square, tails
from pdbench.metrics.calibration import Reliability
from pdbench.metrics.logistic import CLIP
from pdbench.metrics.sample import Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import ROUNDING, mean_of


class Counts(NamedTuple):
    """As many independent, unweighted loans as would say the same."""

    n: float
    defaults: float
    mean_pd: float


def effective_counts(pds: Scores, at_most: float = math.inf) -> Counts:
    """Return the counts that a back-test needs. For independent, unweighted loans they are the plain counts."""
    sample = pds.sample
    mean_pd = min(pds.sample.mean(pds.values), 1.0)
    if sample.obligor is None and not np.ptp(sample.weights):
        return Counts(sample.n, sample.n_defaults, mean_pd)
    n = min(_independent_loans(pds), at_most)
    return Counts(n, n * min(sample.default_rate, 1.0), mean_pd)


def _independent_loans(pds: Scores) -> float:
    """Return the count of loans over the factor by which weights and repeats multiply their residuals' variance."""
    sample = pds.sample
    if 0 < sample.n_defaults < sample.n and sample.obligors > 1:
        residual = mean_of(pds.residual, sample)
        of_one_loan = sample.mean((pds.residual - residual.value) ** 2) * sample.n / (sample.n - 1)
        if (variance := sample.variance(residual.influence())) > ROUNDING**2:
            return of_one_loan / variance
    return sample.equivalent_obligors


def hosmer_lemeshow(pds: Scores, groups: int = 10) -> Backtest:
    return groups_to_test(pds, groups).test()


def groups_to_test(pds: Scores, groups: int = 10) -> "Groups":
    """Return quantile groups of PD, halving their number until each expects a default, as the chi-square needs."""
    while groups:
        bins = Groups(pds, groups)
        if (bins.size * np.minimum(bins.mean_pd, 1 - bins.mean_pd)).min() >= 1:
            return bins
        groups //= 2
    raise Undefined("the PDs expect less than one default, or less than one good loan")


def spiegelhalter(pds: Scores, two_sided: bool = False) -> Backtest:
    """Test the Brier score against what the PDs promise. One-sided, it rejects a score that is too high."""
    sample = pds.sample
    values = np.clip(pds.values, CLIP, 1 - CLIP)
    lever = 1 - 2 * values
    terms = (sample.outcome - values) * lever
    weighted = sample.weights * terms
    if not (variance := float(sample.weights @ (lever**2 * values * (1 - values)))):
        raise Undefined("every PD is one half")
    sums = sample.by_obligor(weighted)
    design_effect = max(float(sums @ sums), float(weighted @ weighted)) / float(weighted @ terms)
    z = float(weighted.sum()) / math.sqrt(variance * design_effect)
    return Backtest(z, tails(ndtr(-z), ndtr(z), two_sided))


class Groups(Reliability):
    def __init__(self, pds: Scores, groups: int) -> None:
        super().__init__(pds, groups)
        values = np.clip(pds.sorted[1], CLIP, 1 - CLIP)
        self.size = self._mean(values * (1 - values)) / np.diag(self._covariance)

    def test(self) -> Backtest:
        spread = np.sqrt(np.diag(self._covariance))
        correlation = self._covariance / np.outer(spread, spread)
        return chi_square(self.size, self.size * self.default_rate, self.mean_pd, correlation)
