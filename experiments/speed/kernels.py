"""Time one kernel, ours or a peer's, on a simulated book. Usage: python kernels.py NAME BOOK.parquet

Each runs in its own process, so that peers can live in another environment. The last line printed is JSON.
"""

import json
import sys
import time

import numpy as np
import pandas as pd

NUMERIC, CATEGORICAL = [f"x{j}" for j in range(24)], [f"c{j}" for j in range(6)]
MAX_BINS, MIN_BIN_SHARE, PREBINS, RESAMPLES = 8, 0.05, 64, 100


def best_of(repeats, work, clock=time.perf_counter):
    seconds = []
    for _ in range(repeats):
        start = clock()
        result = work()
        seconds.append(clock() - start)
    return {"seconds": min(seconds), "result": result}


def two_models(book):
    noise = np.random.default_rng(0).lognormal(0, 0.3, (2, len(book)))
    return book["defaulted"].to_numpy(), *np.minimum(book["true_pd"].to_numpy() * noise, 1)


def our_binning(book):
    from pdbench.models import bin_feature

    settings = {"max_bins": MAX_BINS, "min_bin_share": MIN_BIN_SHARE, "trend": "monotone"}
    return best_of(
        3, lambda: [bin_feature(book[name], book["defaulted"], **settings).iv for name in NUMERIC + CATEGORICAL]
    )


def peer_binning(book):
    """Time it with its default pre-bins, which is quicker, and take its IV with ours: 64 quantiles, or one a level.

    By default a tree cuts pre-bins of at least 5% of the loans. That is one more constraint, which pairs levels
    of 4% beforehand, and one more freedom, since its edges follow the outcomes' noise.
    """
    from optbinning import OptimalBinning

    def information_value(name, **prebins):
        kind = "categorical" if name in CATEGORICAL else "numerical"
        binning = OptimalBinning(
            dtype=kind, max_n_bins=MAX_BINS, min_bin_size=MIN_BIN_SHARE, monotonic_trend="auto_asc_desc", **prebins
        )
        table = binning.fit(book[name].to_numpy(), book["defaulted"].to_numpy()).binning_table
        table.build()
        return float(table.iv)

    timed = best_of(1, lambda: [information_value(name) for name in NUMERIC + CATEGORICAL])
    alike = {"max_n_prebins": PREBINS, "min_prebin_size": 1 / PREBINS}
    amounts = [information_value(name, prebinning_method="quantile", **alike) for name in NUMERIC]
    return timed | {"result": amounts + [information_value(name, **alike) for name in CATEGORICAL]}


def our_paired_gini(book):
    from pdbench.metrics import estimate

    defaulted, champion, challenger = two_models(book)
    return best_of(5, lambda: estimate("gini_difference", defaulted, challenger, champion=champion).p_value)


def peer_paired_gini(book):
    from riskvalidation.validation.discrimination import disc_delong

    defaulted, champion, challenger = two_models(book)
    return best_of(5, lambda: float(disc_delong(challenger, champion, defaulted).p_value))


def our_bootstrap(book):
    from pdbench.metrics import estimate

    defaulted, pds, _ = two_models(book)
    obligor = np.random.default_rng(0).integers(0, len(book) // 2, len(book))
    return best_of(
        2, lambda: estimate("gini", defaulted, pds, obligor=obligor, resamples=RESAMPLES)[1:3], time.process_time
    )


def peer_bootstrap(book):
    from rapidstats import Bootstrap

    defaulted, pds, _ = two_models(book)

    def interval():
        lower, _, upper = Bootstrap(iterations=RESAMPLES, seed=0).roc_auc(defaulted, pds)
        return 2 * lower - 1, 2 * upper - 1

    return best_of(1, interval, time.process_time)


def our_compare(book):
    import pdbench

    book = book[:25_000]
    defaulted, champion, challenger = two_models(book)
    frame = book.assign(defaulted=defaulted, champion=champion, challenger=challenger)
    models = {"champion": "champion", "challengers": ["challenger", "true_pd"]}
    return best_of(3, lambda: len(pdbench.compare(frame, target="defaulted", **models).metrics))


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](pd.read_parquet(sys.argv[2]))))
