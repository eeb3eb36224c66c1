"""How long do the hazard learners take beside lifelines' Cox model? Each fits both causes, and scores new loans.

python experiments/lifetime/timing.py [LOANS] [REPEATS]
"""

import sys
import time
from functools import partial

import numpy as np
import pandas as pd
from books import applications, outcomes
from contenders import CONTENDERS, MONTHS, censored, cox

COHORTS = 60
NEW_SHARE = 0.25
TIMED = CONTENDERS | {"cox, on days": partial(cox, days=True)}


def seconds(fit, book, new):
    start, on_cores = time.perf_counter(), time.process_time()
    score = fit(book)
    fitted = time.perf_counter()
    score(new)
    return fitted - start, time.perf_counter() - start, time.process_time() - on_cores


def main(loans=200_000, repeats=3):
    rng = np.random.default_rng(0)
    book = applications(rng, loans, COHORTS)
    book = censored(book, *outcomes(rng, book, MONTHS, "curved"), COHORTS)
    new = applications(rng, int(loans * NEW_SHARE), 1)
    for fit in TIMED.values():  # imports
        seconds(fit, book.iloc[:: loans // 5_000], new.head(100))
    runs = [[seconds(fit, book, new) for fit in TIMED.values()] for _ in range(repeats)]
    table = pd.DataFrame(np.median(runs, axis=0), list(TIMED), ["fit", "fit and score", "CPU"])
    faster = (table.loc["cox"] / table).add_prefix("times faster: ")
    print(f"Seconds, the median of {repeats}: {loans:,} loans fitted and {len(new):,} scored")
    print(table.join(faster).round(2).to_string())


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
