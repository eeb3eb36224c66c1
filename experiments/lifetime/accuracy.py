"""How near the truth are the 36-month PDs of each hazard learner, and of lifelines' Cox model?

python experiments/lifetime/accuracy.py [LOANS] [BOOKS]
"""

import sys

import numpy as np
import pandas as pd
from books import applications, outcomes, true_pds
from contenders import CONTENDERS, MONTHS, censored

COHORTS = 60
NEW_LOANS = 10_000


def errors(loans, shape, seed):
    """Yield each model's error in level, and its mean absolute error, both as shares of the true mean PD."""
    rng = np.random.default_rng(seed)
    book = applications(rng, loans, COHORTS)
    book = censored(book, *outcomes(rng, book, MONTHS, shape), COHORTS)
    new = applications(rng, NEW_LOANS, 1)
    truth = true_pds(new, [MONTHS], shape)[0]
    for model, fit in CONTENDERS.items():
        pds = fit(book)(new)
        yield shape, model, pds.mean() / truth.mean() - 1, np.abs(pds - truth).mean() / truth.mean()


def main(loans=200_000, books=3):
    rows = [row for shape in ("linear", "curved") for seed in range(books) for row in errors(loans, shape, 100 + seed)]
    table = pd.DataFrame(rows, columns=["book", "model", "level", "mean_error"])
    worst = {"worst_level": ("level", lambda each: max(each, key=abs)), "worst_mean_error": ("mean_error", "max")}
    summary = table.groupby(["book", "model"], sort=False).agg(mean_error=("mean_error", "mean"), **worst)
    print(f"{loans:,} loans, {books} books of each kind\n{summary.to_string(float_format='{:.1%}'.format)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
