"""Which calibration method wins at which number of defaults?

Usage: python experiments/calibration/run.py [REPEATS]    (writes results.csv beside this file)

Books are simulated, so each map is judged by its expected log loss under the true PDs, with no test noise.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri
from threadpoolctl import threadpool_limits

from pdbench.models import Calibrator

CENTRE, SPREAD = -3.4, 1.1  # of the true log-odds: about 5% defaults and a Gini of 0.55
TRUE_ODDS = CENTRE + SPREAD * ndtri((np.arange(5_000) + 0.5) / 5_000)
DEFAULTS = (20, 50, 150, 500, 2_000)
METHODS = ("intercept", "platt", "beta", "isotonic", "isotonic_step", "auto")
FAULTS = {
    "calibrated": lambda odds: odds,
    "shifted": lambda odds: odds - 0.7,
    "squashed": lambda odds: -3 + 0.5 * (odds + 3),
    "bent": lambda odds: -3 + np.where(odds > -3, 0.25, 1.6) * (odds + 3),
}


def excess_log_loss(pds: np.ndarray) -> float:
    """Return the expected log loss above that of the true PDs, in percent of it."""
    true = expit(TRUE_ODDS)
    loss, least = (-np.mean(true * np.log(each) + (1 - true) * np.log1p(-each)) for each in (pds, true))
    return 100 * (loss / least - 1)


def one_book(fault: str, defaults: int, repeat: int) -> dict[str, float]:
    rng = np.random.default_rng([defaults, repeat])
    odds = rng.normal(CENTRE, SPREAD, round(defaults / expit(TRUE_ODDS).mean()))
    defaulted = rng.random(len(odds)) < expit(odds)
    scores, new_scores = expit(FAULTS[fault](odds)), expit(FAULTS[fault](TRUE_ODDS))
    fitted = {method: Calibrator(method).fit(scores, defaulted) for method in METHODS}
    pds = {"none": new_scores, "scale_to_mean": np.minimum(new_scores * defaulted.mean() / scores.mean(), 0.999)}
    pds |= {method: calibrator.predict_proba(new_scores)[:, 1] for method, calibrator in fitted.items()}
    left_alone = 100.0 * (fitted["auto"].map_.method == "none")
    return {method: excess_log_loss(each) for method, each in pds.items()} | {"auto_chose_none": left_alone}


def study(repeats: int) -> pd.DataFrame:
    cases = [(fault, defaults, repeat) for fault in FAULTS for defaults in DEFAULTS for repeat in range(repeats)]
    index = pd.MultiIndex.from_tuples(cases, names=["scores", "defaults", "repeat"])
    books = pd.DataFrame([one_book(*case) for case in cases], index).groupby(["scores", "defaults"], sort=False)
    return books.mean().assign(auto_standard_error=books["auto"].sem())


if __name__ == "__main__":
    with threadpool_limits(1, "blas"):
        results = study(int(sys.argv[1]) if len(sys.argv) > 1 else 100).round(3)
    results.to_csv(Path(__file__).with_name("results.csv"))
    print(results.round(2).to_string())
