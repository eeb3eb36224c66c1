"""Simulated loan books for the benchmark, and the study that is run on them.

Usage: python books.py SHAPE FILE

Eight years of monthly vintages, 24 correlated amounts and 6 categories, with about 5% defaults. `true_pd` is what
each outcome was drawn from. No setting of pdbench was chosen with sight of these books.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

AMOUNTS = [f"x{j}" for j in range(24)]
LEVELS = {"c0": 4, "c1": 6, "c2": 12, "c3": 25, "c4": 50, "c5": 8}
BRANCHES = 200
SEED = 20
OBSERVED_UNTIL = "2023-12-31"


class Shape(NamedTuple):
    loans: int
    idle_features: int = 0
    segments: tuple[str, ...] = ("c0", "c1", "c2")
    tangle: float = 0.0
    """The strength of steps and interactions, which only trees can learn."""

    @property
    def idle(self):
        return [f"idle{j}" for j in range(self.idle_features)]


SHAPES = {
    "small": Shape(50_000),
    "large": Shape(1_000_000),
    "huge": Shape(10_000_000),
    "small-tangled": Shape(50_000, tangle=1.0),
    "large-tangled": Shape(1_000_000, tangle=1.0),
    "wide": Shape(50_000, idle_features=470),
    "segments": Shape(50_000, segments=("c3", "c4", "branch")),
}


def study(shape, file):
    """Return the config: a scorecard against XGBoost and two calibrations of it, with every setting left open."""
    features = [*AMOUNTS, *LEVELS, *shape.idle]
    maps = [{"name": f"xgb_{way}", "type": "calibrated", "base": "xgb", "method": way} for way in ("platt", "isotonic")]
    return {
        "title": "Speed study",
        "data": {"path": str(file), "date": "date", "target": "defaulted"}
        | {"features": features, "segments": list(shape.segments)},
        "split": {"test_from": "2020-01-01", "test_months": 12, "folds": 3, "calibration_months": 12, "gap_months": 12},
        "champion": {"name": "scorecard", "type": "woe_logistic"},
        "challengers": [{"name": "xgb", "type": "xgboost"}, *maps],
    }


def simulate(shape):
    rng, rows = np.random.default_rng(SEED), shape.loans
    effects = np.random.default_rng(SEED + 1)  # the same in every book
    month = rng.integers(0, 96, rows)
    book = {"id": np.arange(rows), "date": _first_day(month)}
    risk = -3.5 - 0.6 * shape.tangle + 0.2 * np.cos(month / 11)
    health = rng.normal(size=rows)
    before = health
    for j, name in enumerate(AMOUNTS):
        driver = 0.45 * health + rng.normal(size=rows)
        curve = [driver, 1.3 * np.arctan(driver), np.logaddexp(0, 2 * driver) / 1.2 - 0.8][j % 3]
        risk += effects.choice([1, 1, 1, -1]) * 0.42 / (1 + j / 3) * curve
        if j in (1, 4, 7):
            risk += (0.04 + 0.1 * shape.tangle) * driver * before
            risk += 0.8 * shape.tangle * (driver > 0.4) * (before < 0)
        book[name] = (2_000 * np.exp(0.9 * driver)).round(2) if j % 2 else (600 + 25 * driver).round()
        if j % 4 == 2:
            book[name][rng.random(rows) < 0.08] = np.nan
        before = driver
    for name, count in (LEVELS | {"branch": BRANCHES}).items():
        level = rng.integers(0, count, rows)
        risk += (name in LEVELS) * effects.normal(0, 0.15, count)[level]
        book[name] = pd.Categorical.from_codes(level, [f"{name}-{number}" for number in range(count)])
    book["true_pd"] = expit(risk)
    if rows <= SHAPES["large"].loans:
        book |= _lives(month, book["true_pd"], np.random.default_rng(SEED + 2))
    book["defaulted"] = (rng.random(rows) < book["true_pd"]).astype("int8")
    return pd.DataFrame(book | {name: rng.normal(size=rows).round(3) for name in shape.idle})


def _lives(month, pds, rng):
    """Return the dates of default and repayment that a lifetime study reads in place of `defaulted`."""
    to_default = rng.geometric(1 - (1 - pds.clip(1e-6, 0.999)) ** (1 / 12))
    to_exit = rng.geometric(0.015, len(month))
    end = _first_day(month + np.minimum(to_default, to_exit))
    seen = end <= np.datetime64(OBSERVED_UNTIL)
    never = np.datetime64("NaT")
    return {
        "default_date": np.where(seen & (to_default <= to_exit), end, never),
        "exit_date": np.where(seen & (to_default > to_exit), end, never),
    }


def _first_day(month):
    return (month + 12 * (2015 - 1970)).astype("M8[M]").astype("M8[s]")


if __name__ == "__main__":
    file = Path(sys.argv[2])
    partial = file.with_stem("partial")
    getattr(simulate(SHAPES[sys.argv[1]]), f"to_{file.suffix[1:]}")(partial, index=False)
    partial.replace(file)
