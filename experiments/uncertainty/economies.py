"""Simulated dated books in which two models are equally good, and each quarter's economy favours one of them."""

import numpy as np
import pandas as pd
from scipy.special import expit

LEVEL, LEAN = -3.2, 0.2


def quarterly_shocks(rng, quarters, size, persistence):
    """Return two series of shocks with this standard deviation, a row a quarter."""
    shocks = rng.normal(size=(quarters, 2))
    for quarter in range(1, quarters):
        shocks[quarter] = persistence * shocks[quarter - 1] + np.sqrt(1 - persistence**2) * shocks[quarter]
    return size * shocks


def obligors(rng, count, shocked):
    """Return the usual log-odds, the two drivers that shocks act on, and two models that lean opposite ways on them."""
    if shocked == "sectors":
        first = rng.random(count) < 0.5
        drivers, usual = np.column_stack([first, ~first]).astype(float), LEVEL + 0.85 * rng.normal(size=count)
    else:
        drivers = rng.normal(size=(count, 2))
        usual = LEVEL + 0.6 * drivers.sum(axis=1)
    lean = LEAN * (drivers[:, 0] - drivers[:, 1])
    return usual, drivers, pd.DataFrame({"champion": expit(usual + lean), "equal": expit(usual - lean)})


def plain(rng, quarters, shocked, size, persistence=0.0, loans=60_000, opposite=False):
    """Each loan meets the shock of the quarter in which it was made. `opposite` shocks cancel over the whole book."""
    usual, drivers, book = obligors(rng, loans, shocked)
    month = np.sort(rng.integers(0, 3 * quarters, loans))
    shocks = quarterly_shocks(rng, quarters, size, persistence)[month // 3]
    if opposite:
        shocks -= shocks.mean(axis=1, keepdims=True)
    defaulted = rng.random(loans) < expit(usual + (drivers * shocks).sum(axis=1))
    return book.assign(defaulted=defaulted, month=month, obligor=np.arange(loans), weight=1.0)


def monthly_panel(rng, quarters, shocked, size, persistence=0.0, loans=5_000):
    """Shocks move each calendar quarter's hazard, so a snapshot shares most of its economy with its neighbours."""
    usual, drivers, book = obligors(rng, loans, shocked)
    shocks = quarterly_shocks(rng, quarters + 4, size, persistence)
    hazard = 1 - (1 - expit(usual[:, None] + drivers @ shocks.T)) ** (1 / 12)
    fails = rng.random((loans, 3 * len(shocks))) < hazard.repeat(3, axis=1)
    default_month = np.where(fails.any(axis=1), fails.argmax(axis=1) + 1, np.inf)
    month, obligor = np.nonzero(np.arange(3 * quarters)[:, None] < default_month)
    defaulted = default_month[obligor] <= month + 12
    return book.iloc[obligor].assign(defaulted=defaulted, month=month, obligor=obligor, weight=1.0)


def with_one_heavy_default(rng, quarters, weight):
    book = plain(rng, quarters, "slopes", 0.0, loans=6_000)
    book.loc[rng.choice(np.flatnonzero(book["defaulted"])), "weight"] = weight
    return book


def dates_of(book):
    return (np.datetime64("2020-01") + book["month"].to_numpy()).astype("M8[s]")
