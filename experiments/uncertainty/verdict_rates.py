"""How often is each verdict given, when the right one is known? Usage: python verdict_rates.py [REPEATS]"""

import sys

import numpy as np
import pandas as pd
from books import BOOKS, EQUALS

import pdbench

OUTCOMES = ["promote", "recalibrate", "redevelop", "keep", "inconclusive"]
CONTESTS = {
    "five equals": ("champion", EQUALS[1:]),
    "small gain": ("champion", ["small_gain", *EQUALS[2:]]),
    "large gain": ("champion", ["large_gain", *EQUALS[2:]]),
    # The champion's PDs are twice the truth, so halving them gives the right ones: the hardest case to refuse.
    "champion doubled": ("doubled", ["champion", "constant"]),
}


def verdicts(case, contest, repeats, seed=0):
    """Return the share of repeats with each outcome, for ranking and for pricing."""
    champion, challengers = CONTESTS[contest]
    outcomes = []
    for repeat in range(repeats):
        book = BOOKS[case](np.random.default_rng([seed, repeat]))
        book = book.assign(doubled=np.minimum(2 * book["champion"], 1), constant=0.05)
        design = {"obligor": "obligor", "weight": "weight"}
        verdict = pdbench.compare(
            book, target="defaulted", champion=champion, challengers=challengers, **design
        ).verdict
        outcomes.append({use: decision["outcome"] for use, decision in verdict.items()})
    shares = {use: column.value_counts(normalize=True) for use, column in pd.DataFrame(outcomes).items()}
    return pd.DataFrame(shares).reindex(OUTCOMES).fillna(0).T


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    table = pd.concat({(contest, case): verdicts(case, contest, repeats) for contest in CONTESTS for case in BOOKS})
    print((100 * table).round(1).to_string())
