"""How much a statistic varies from period to period, beyond what the luck of its obligors explains.

Loans of one period share its shocks. The statistic's course over the periods is resolved into slow waves, and their
size is set against what obligors alone would give: DerSimonian and Laird's estimate, for periods that may share
obligors. Only the slowest waves are read, since shocks that outlast a period show there and not in the fast ones.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from pdbench.metrics.sample import Floats, Ints, Sample

# With few periods, chance alone often makes them differ. Their excess variance is ignored while its p-value is above
# the first of a pair, and counts in full from the second. An economy that is seen to move the level of defaults
# probably moves the gain too, so less evidence is then asked for.
IF_CALM, IF_STIRRED = np.array([0.1, 0.04]), np.array([0.4, 0.2])
LEVEL_MOVES = np.array([0.1, 0.02])
NEGLIGIBLE = 1e-9


class Periods(NamedTuple):
    """The periods of a sample whose rows are in order of date."""

    starts: Ints
    """Each period's first row."""
    waves: int
    """How many waves to read: at most one fewer than the periods."""
    stirred: float = 0.0
    """From 0 to 1, how surely the level of defaults moves between them."""


class Shocks(NamedTuple):
    """The variance that periods add to a statistic, and the degrees of freedom that this leaves it."""

    variance: float = 0.0
    freedom: float = np.inf


class _Course(NamedTuple):
    """A statistic over the periods."""

    shares: Floats
    noise: Floats
    waves: Floats
    size: float
    """The waves' squared amplitudes, summed. Without shocks it is chi-square, with a degree of freedom a wave."""

    def belief(self, p_values: Floats) -> float:
        """Return 0 while the size's p-value is above the first of these, rising to 1 at the second."""
        if not len(self.waves):
            return 0.0
        chance, beyond_chance = p_values
        return float(np.clip((chance - chdtrc(len(self.waves), self.size)) / (chance - beyond_chance), 0, 1))


def with_level(periods: Periods, residuals: Floats, sample: Sample) -> Periods:
    """Return the periods, knowing whether outcome minus expectation moves between them."""
    influence = (residuals - sample.mean(residuals)) * sample.weights
    course = _course(influence, np.zeros(sample.n), sample.weights, sample, periods)
    return periods._replace(stirred=course.belief(LEVEL_MOVES))


def shocks(influence: Floats, drift: Floats, weights: Floats, sample: Sample, periods: Periods) -> Shocks:
    """Measure the shocks from each loan's influence on a statistic, and its weight in it.

    `drift` is each loan's part in the gap between its fold's value and the whole's, where its influence lacks that.
    """
    shares, noise, waves, size = course = _course(influence, drift, weights, sample, periods)
    belief = course.belief(IF_CALM + periods.stirred * (IF_STIRRED - IF_CALM))
    if not belief:
        return Shocks()
    # Snapshots whose horizons overlap share their shocks just as they share their defaults.
    spread = np.sqrt(np.maximum(noise.diagonal(), NEGLIGIBLE * noise.trace()))
    of_unit_shock = noise * np.outer(shares / spread, shares / spread)
    seen = waves @ of_unit_shock @ waves.T
    variance = max(size - len(waves), 0) / seen.trace() * of_unit_shock.sum()
    freedom = seen.trace() ** 2 / np.sum(seen**2)
    return Shocks(float(belief * variance), float(freedom / belief))


def _course(influence: Floats, drift: Floats, weights: Floats, sample: Sample, periods: Periods) -> _Course:
    noise = _covariance(influence, sample, periods.starts)
    shares = np.add.reduceat(weights, periods.starts) / weights.sum()
    waves = _whitened(_cosines(shares, periods.waves), noise)
    amplitudes = waves @ np.add.reduceat(influence + drift, periods.starts)
    return _Course(shares, noise, waves, float(amplitudes @ amplitudes))


def _covariance(influence: Floats, sample: Sample, starts: Ints) -> Floats:
    """Return the covariance of the periods' summed influence that comes from obligors alone."""
    if sample.obligor is None:
        return np.diag(np.add.reduceat(influence**2, starts))
    from scipy import sparse

    shape = (len(starts), sample.obligors)
    sums = sparse.csr_array((influence, sample.obligor, np.append(starts, sample.n)), shape)
    return (sums @ sums.T).toarray()


def _cosines(shares: Floats, count: int) -> Floats:
    """Return the slowest waves over periods of these shares, a row each. A level course shows in none of them."""
    middles = shares.cumsum() - shares / 2
    waves = np.cos(np.pi * np.outer(np.arange(1, count + 1), middles))
    return waves - (waves @ shares)[:, None]


def _whitened(waves: Floats, noise: Floats) -> Floats:
    """Return mixes of the waves in which the noise is uncorrelated and has a variance of one."""
    variances, mixes = np.linalg.eigh(waves @ noise @ waves.T)
    kept = variances > NEGLIGIBLE * noise.trace()
    return (mixes[:, kept] / np.sqrt(variances[kept])).T @ waves
