"""How much a lifetime contest varies with the calendar, beyond the luck of its obligors.

A shock to the economy meets every cohort that is running, so it hardly shows between cohorts. Here the difference in
log loss is laid out by cohort and months on book. What goes with months on book is the models' own, and is taken off.
What is left in each half-year is set against what defaults alone would give.
"""

from collections.abc import Sequence

import numpy as np

from pdbench.metrics.logistic import CLIP
from pdbench.metrics.periods import NEGLIGIBLE, Shocks
from pdbench.metrics.sample import Floats, Ints, Sample
from pdbench.schema.lifetime import Histories

PERIOD_MONTHS = 6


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
        return np.bincount(cells, terms * sample.weights, shape[0] * shape[1]).reshape(shape)

    def while_running(terms: Floats) -> Floats:
        return by_cell(terms)[:, ::-1].cumsum(axis=1)[:, ::-1]

    band, loans = np.searchsorted(horizons, ends), np.arange(sample.n)
    on_default = defaulted * np.log(other[band, loans] / own[band, loans])
    differences = by_cell(on_default)
    for position, (first, last) in enumerate(zip([0, *horizons], horizons, strict=False)):
        months = slice(first + 1, last + 1)
        differences[:, months] += while_running(own[position] - other[position])[:, months]
    running = while_running(np.ones(sample.n))
    expected = running * by_cell(sample.outcome).sum(axis=0) / np.maximum(running.sum(axis=0), NEGLIGIBLE)
    usual = differences.sum(axis=0) / np.maximum(running.sum(axis=0), NEGLIGIBLE)
    noise = sample.variance(on_default * sample.weights) / max(expected.sum(), NEGLIGIBLE)
    shocks = _between_periods(_by_period(differences - running * usual).sum(axis=1), _by_period(expected), noise)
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


def _between_periods(left: Floats, expected: Floats, noise: float) -> Shocks:
    """Return DerSimonian and Laird's estimate, where each period's shock is in proportion to its expected defaults.

    `left` is each period's difference once months on book are allowed for, and `noise` the variance of one default's.
    """
    sizes = expected.sum(axis=1)
    response = np.diag(sizes) - (expected / np.maximum(expected.sum(axis=0), NEGLIGIBLE)) @ expected.T
    strengths, contrasts = np.linalg.eigh(response)
    seen = strengths > 1e-3 * sizes.max()
    if noise < NEGLIGIBLE**2 or not seen.any():
        return Shocks()
    strengths = strengths[seen]
    excess = np.sum((left @ contrasts[:, seen]) ** 2 / strengths) - noise * len(strengths)
    if excess <= 0:
        return Shocks()
    return Shocks(
        float(excess / strengths.sum() * (sizes @ sizes)), float(strengths.sum() ** 2 / (strengths @ strengths))
    )
