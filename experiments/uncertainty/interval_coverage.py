"""How often do 95% intervals hold the true value? Usage: python interval_coverage.py [REPEATS]"""

import sys

import numpy as np
import pandas as pd
from books import BOOKS

from pdbench.metrics import Undefined, estimate
from pdbench.metrics.calibration import Reliability, observed_to_expected
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Intervals

OWN = ["gini", "ks", "pr_auc", "log_loss", "normalised_cross_entropy", "brier"]
OWN += ["calibration_slope", "calibration_intercept"]
PAIRED = ["gini_difference", "loss_uplift", "brier_difference"]


def intervals(book, naive=False):
    """Yield each metric's estimate. The naive method takes rows as independent and weights as counts of loans."""
    if naive:
        book = book.loc[book.index.repeat(book["weight"].astype(int))]
    defaulted, champion, challenger = (book[name].to_numpy() for name in ("defaulted", "champion", "small_gain"))
    design = {} if naive else {"weights": book["weight"].to_numpy(), "obligor": book["obligor"].to_numpy()}
    for metric in OWN:
        yield metric, estimate(metric, defaulted, champion, **design)
    for metric in PAIRED:
        yield metric, estimate(metric, defaulted, challenger, champion=champion, **design)
    pds = Scores(champion, Sample(defaulted, **design))
    yield "observed_to_expected", observed_to_expected(pds, Intervals())
    wrong = {"ece": 0.6 * champion, "ece_riskiest": np.where(champion > 0.11, champion**0.75, champion)}
    for name, values in wrong.items():
        yield name, Reliability(Scores(values, pds.sample)).ece(Intervals())


def coverage(case, repeats, population=2_000_000, naive=False, seed=0):
    """Return the share of repeats whose interval holds the value in a very large book of the same kind."""
    make = BOOKS[case]
    rows_a_loan = 12 if case == "panel" else 1
    large = (
        make(np.random.default_rng([seed, 0, part]), population // rows_a_loan) for part in range(rows_a_loan // 3 + 1)
    )
    truth = pd.DataFrame([{metric: found.value for metric, found in intervals(book)} for book in large]).mean()
    held = []
    for repeat in range(repeats):
        try:
            found = dict(intervals(make(np.random.default_rng([seed, 1, repeat])), naive))
        except Undefined:
            found = {}
        held.append(
            {name: name in found and found[name].lower <= true <= found[name].upper for name, true in truth.items()}
        )
    return pd.DataFrame(held).mean()


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 4_000
    table = {case: coverage(case, repeats) for case in BOOKS}
    table |= {f"{case}, naive": coverage(case, repeats // 4, naive=True) for case in ("panel", "undersampled")}
    print((100 * pd.DataFrame(table)).round(1).to_string())
