"""How much a statistic varies from period to period, beyond what the luck of its obligors explains.

Loans of one period share its shocks. The statistic's course over the periods is resolved into slow waves, and their
size is set against what obligors alone would give: DerSimonian and Laird's estimate, for periods that may share
obligors. Only the slowest waves are read, since shocks that outlast a period show there and not in the fast ones.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc

from pdbench.metrics.rowwise import (
    Floats,
    Ints,
    PerSample,
    applied,
    as_diagonal,
    column,
    diagonal,
    dot,
    flat,
    outer,
    plain,
    sums_from,
)
from pdbench.metrics.sample import Sample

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
    waves: PerSample
    """How many waves to read: at most one fewer than the periods."""
    stirred: PerSample = 0.0
    """From 0 to 1, how surely the level of defaults moves between them."""


class Shocks(NamedTuple):
    """The variance that periods add to a statistic, and the degrees of freedom that this leaves it."""

    variance: PerSample = 0.0
    freedom: PerSample = np.inf


class _Course(NamedTuple):
    """A statistic over the periods."""

    shares: Floats
    noise: Floats
    waves: Floats
    """A row each. One that cannot be read is all zeros."""
    readable: PerSample
    size: PerSample
    """The waves' squared amplitudes, summed. Without shocks it is chi-square, with a degree of freedom a wave."""

    def belief(self, p_values: Floats) -> PerSample:
        """Return 0 while the size's p-value is above the first of these, rising to 1 at the second."""
        chance, beyond_chance = p_values[..., 0], p_values[..., 1]
        p_value = chdtrc(np.maximum(self.readable, 1), self.size)
        return plain(np.clip((chance - p_value) / (chance - beyond_chance), 0, 1))


def stacked(periods: Sequence[Periods], starts: Sequence[Ints], width: int) -> Periods:
    """Return the periods of a stack, given where each sample's start in its row. Empty ones fill each row."""
    filled = np.full((len(starts), max(map(len, starts))), width)
    for row, own in zip(filled, starts, strict=True):
        row[: len(own)] = own
    return Periods(filled, np.array([each.waves for each in periods]))


def with_level(periods: Periods, residuals: Floats, sample: Sample) -> Periods:
    """Return the periods, knowing whether outcome minus expectation moves between them."""
    influence = sample.weighted(residuals - column(sample.mean(residuals)))
    course = _course(influence, None, sample.weights, sample, periods)
    return periods._replace(stirred=course.belief(LEVEL_MOVES))


def shocks(influence: Floats, drift: Floats | None, weights: Floats, sample: Sample, periods: Periods) -> Shocks:
    """Measure the shocks from each loan's influence on a statistic, and its weight in it.

    `drift` is each loan's part in the gap between its fold's value and the whole's, where its influence lacks that.
    """
    shares, noise, waves, count, size = course = _course(influence, drift, weights, sample, periods)
    belief = np.asarray(course.belief(IF_CALM + column(periods.stirred) * (IF_STIRRED - IF_CALM)))
    if not belief.any():
        return Shocks()
    # Snapshots whose horizons overlap share their shocks just as they share their defaults.
    spread = np.sqrt(np.maximum(diagonal(noise), _negligible(noise)))
    of_unit_shock = noise * outer(shares / spread)
    seen = waves @ of_unit_shock @ waves.swapaxes(-1, -2)
    seen_in_all = diagonal(seen).sum(-1)
    variance = np.maximum(size - count, 0) / seen_in_all * of_unit_shock.sum((-2, -1))
    freedom = seen_in_all**2 / (seen**2).sum((-2, -1))
    return Shocks(
        plain(np.where(belief > 0, belief * variance, 0)), plain(np.where(belief > 0, freedom / belief, np.inf))
    )


def _course(influence: Floats, drift: Floats | None, weights: Floats, sample: Sample, periods: Periods) -> _Course:
    noise = _covariance(influence, sample, periods.starts)
    shares = sums_from(weights, periods.starts)
    shares /= column(shares.sum(-1))
    waves, count = _whitened(_cosines(shares, periods.waves), noise)
    amplitudes = applied(waves, sums_from(influence if drift is None else influence + drift, periods.starts))
    return _Course(shares, noise, waves, count, dot(amplitudes, amplitudes))


def _covariance(influence: Floats, sample: Sample, starts: Ints) -> Floats:
    """Return the covariance of the periods' summed influence that comes from obligors alone."""
    if sample.obligor is None:
        return as_diagonal(sums_from(influence**2, starts))
    from scipy import sparse

    count = starts.shape[-1]
    obligors = flat(sample.obligor, np.max(sample.obligors)).ravel()
    ends = np.append(flat(starts, influence.shape[-1]), influence.size)
    sums = sparse.csr_array((influence.ravel(), obligors, ends))
    products = (sums @ sums.T).tocoo()  # two samples of a stack share no obligor, so they have no product
    covariance = np.zeros((starts.size, count))
    covariance[products.row, products.col % count] = products.data
    return covariance.reshape(*starts.shape, count)


def _cosines(shares: Floats, count: PerSample) -> Floats:
    """Return the slowest waves over periods of these shares, a row each. A level course shows in none of them."""
    middles = shares.cumsum(-1) - shares / 2
    numbers = np.arange(1, np.max(count) + 1)
    waves = np.cos(np.pi * column(numbers) * middles[..., None, :])
    return (waves - column(applied(waves, shares))) * column(numbers <= column(count))


def _whitened(waves: Floats, noise: Floats) -> tuple[Floats, PerSample]:
    """Return mixes of the waves in which the noise is uncorrelated and has a variance of one, and how many."""
    mixed = waves @ noise @ waves.swapaxes(-1, -2)
    # A statistic that is undefined on one sample of a stack has NaN there, which must not stop the others.
    variances, mixes = np.linalg.eigh(np.where(np.isfinite(mixed), mixed, 0))
    kept = variances > _negligible(noise)
    scales = kept / np.sqrt(np.where(kept, variances, 1))
    return column(scales) * (mixes.swapaxes(-1, -2) @ waves), kept.sum(-1)


def _negligible(noise: Floats) -> Floats:
    return NEGLIGIBLE * diagonal(noise).sum(-1, keepdims=True)
