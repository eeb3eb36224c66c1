"""The share of a study's CPU time that the supervisors' analyses take.

Every loan is simulated. Run: python experiments/backtests/cost.py [loans]
"""

import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from importlib import import_module

import numpy as np
import pandas as pd
from scipy.special import expit

import pdbench

SCALE = dict(zip("ABCDEFG", (0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 1.0), strict=True))
SPENT = Counter()


def book(loans, features=30):
    """Eight years, so that the long run is measured too."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(loans, features)), columns=[f"x{each}" for each in range(features)])
    pds = expit(-3.4 + 0.8 * frame["x0"] + 0.5 * frame["x1"])
    day = pd.Timestamp("2016-01-01") + pd.to_timedelta(rng.integers(0, 2922, loans), "D")
    return frame.assign(day=day, production=expit(-3.3 + 0.8 * frame["x0"]), bad=rng.random(loans) < pds)


def watch(name):
    module = import_module(f"pdbench.analyses.{name}")
    run = module.ANALYSIS.run

    def timed(review):
        start = time.thread_time()
        evidence = run(review)
        SPENT[name] += time.thread_time() - start
        return evidence

    module.ANALYSIS = replace(module.ANALYSIS, run=timed)


if __name__ == "__main__":
    loans = book(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
    for name in ("backtests", "ecb", "long_run", "rating_scale"):
        watch(name)
    config = {
        "data": {"date": "day", "target": "bad", "observed_until": "2025-12", "features": list(loans)[:30]},
        "split": {"test_from": "2022-01"},
        "champion": {"name": "production", "type": "scored", "column": "production"},
        "challengers": [{"name": "scorecard", "type": "woe_logistic"}, {"name": "xgb", "type": "xgboost"}],
        "evaluation": {"grades": SCALE},
    }
    start = time.process_time()
    with tempfile.TemporaryDirectory() as folder:
        pdbench.run(config | {"execution": {"reuse_fits": False}}, loans, out=f"{folder}/run", mlflow=False)
    whole = time.process_time() - start
    for name, seconds in SPENT.items():
        print(f"{name}: {seconds:.2f} of {whole:.1f} CPU seconds ({seconds / whole:.1%})")
