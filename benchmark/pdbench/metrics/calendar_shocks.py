"""How much a lifetime contest varies with the calendar, beyond the luck of its obligors.

A shock to the economy meets every cohort that is running, so it hardly shows between cohorts. Here the difference in
log loss is laid out by cohort and months on book. What goes with months on book is the models' own, and is taken off.
What is left in each half-year is set against what defaults alone would give.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import chdtrc

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.periods import IF_STIRRED, NEGLIGIBLE, Shocks
from pdbench.metrics.sample import Floats, Ints, Sample
from pdbench.schema.lifetime import Histories

PERIOD_MONTHS = 6
FAINTEST = 0.02  # of the largest period's noise. A contrast with less rests on a few defaults, and is not read


def calendar_shocks(
    histories: Histories, cohort: Ints, horizons: Sequence[int], pds: Floats, baseline: Floats, sample: Sample
) -> Shocks:
    """Return what calendar periods add to the variance of the mean difference in lifetime log loss.

    `histories` end at each loan's last horizon, and `cohort` counts calendar months from 0.
    """
    own, other = _monthly_hazards(pds, horizons), _monthly_hazards(baseline, horizons)
    defaulted = sample.defaulted
    ends = np.where(defaulted, histories.months, histories.followed)
    shape = (int(cohort.max()) + 1, horizons[-1] + 1)
    cells = cohort * shape[1] + ends

    def by_cell(terms: Floats) -> Floats:
        return np.bincount(cells, terms * sample.weights, shape[0] * shape[1]).astype(float).reshape(shape)

    def while_running(terms: Floats) -> Floats:
        return by_cell(terms)[:, ::-1].cumsum(axis=1)[:, ::-1]

    band, loans = np.searchsorted(horizons, ends), np.arange(sample.n)
    on_default = defaulted * np.log(other[band, loans] / own[band, loans])
    differences = by_cell(on_default)
    for position, (first, last) in enumerate(zip([0, *horizons], horizons, strict=False)):
        months = slice(first + 1, last + 1)
        differences[:, months] += while_running(own[position] - other[position])[:, months]
    running = while_running(np.ones(sample.n))
    shares = running / np.maximum(running.sum(axis=0), NEGLIGIBLE)
    squares = by_cell(on_default**2 * sample.weights).sum(axis=0)
    if not squares.any():
        return Shocks()
    noise = shares * squares * (sample.variance(on_default * sample.weights) / squares.sum())
    left = differences - shares * differences.sum(axis=0)
    shocks = _between_periods(_by_period(left).sum(axis=1), _by_period(noise))
    return shocks._replace(variance=shocks.variance / sample.total**2)


def _monthly_hazards(pds: Floats, horizons: Sequence[int]) -> Floats:
    """Return the constant hazard in each band that gives these cumulative PDs."""
    cumulative = -np.log1p(-np.minimum(pds, 1 - CLIP))
    return np.maximum(np.diff(cumulative, axis=0, prepend=0), CLIP) / np.diff(horizons, prepend=0)[:, None]


def _by_period(by_cohort: Floats) -> Floats:
    """Turn a table of cohorts by months on book into one of calendar periods by months on book."""
    cohort, months = np.indices(by_cohort.shape)
    period = (cohort + months - 1).clip(0) // PERIOD_MONTHS
    table = np.zeros((period.max() + 1, by_cohort.shape[1]))
    np.add.at(table, (period, months), by_cohort)
    return table


def _between_periods(left: Floats, noise: Floats) -> Shocks:
    """Return DerSimonian and Laird's estimate, where a period feels a shock in proportion to its noise.

    `left` is each period's difference once months on book are allowed for. `noise` is the variance that defaults alone
    would give it, by months on book.
    """
    sizes = noise.sum(axis=1)
    by_age = noise.sum(axis=0)
    covariance = np.diag(sizes) - (noise / np.where(by_age > 0, by_age, 1)) @ noise.T
    variances, contrasts = np.linalg.eigh(covariance)
    seen = variances > FAINTEST * sizes.max()
    variances = variances[seen]
    size = np.sum((left @ contrasts[:, seen]) ** 2 / variances)
    # As between cohorts, what chance explains well is ignored. The calendar is always taken to be stirred.
    belief = float(np.interp(-chdtrc(len(variances), size), -IF_STIRRED, [0, 1])) if seen.any() else 0.0
    if not belief:
        return Shocks()
    variance = max(size - len(variances), 0) / variances.sum() * (sizes @ sizes)
    return Shocks(float(belief * variance), float(variances.sum() ** 2 / (variances @ variances) / belief))
