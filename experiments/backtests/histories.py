"""Simulated histories of rating grades, in an economy that persists from year to year."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from pdbench.metrics.long_run import History

PDS = np.array([0.0005, 0.01, 0.15])
OBLIGORS = np.array([1_000, 1_000, 100])


class Economy(NamedTuple):
    years: int
    correlation: float
    year_correlation: float
    scale: int = 1
    """Times as many obligors."""


def history(rng, economy):
    """Return defaults under Vasicek's model, with a factor that follows an autoregression."""
    years, correlation, persistence, scale = economy
    factor = rng.normal(size=years)
    for year in range(1, years):
        factor[year] = persistence * factor[year - 1] + np.sqrt(1 - persistence**2) * factor[year]
    rates = ndtr((ndtri(PDS) + np.sqrt(correlation) * factor[:, None]) / np.sqrt(1 - correlation))
    n = np.tile(OBLIGORS * scale, (years, 1))
    return History(np.arange(years, dtype=float), n.astype(float), rng.binomial(n, rates).astype(float))
