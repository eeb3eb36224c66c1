"""How often is a book asked whether its latest loans are mature? Usage: python maturity_rates.py [REPEATS]"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import pdbench
from pdbench.data import read_book

DAYS, YEAR = 1461, 365


def shocks(rng, size, months, persistence):
    """Return each day's shock to the log-odds, drawn anew every so many months."""
    period = (np.arange(DAYS) / (30.44 * months)).astype(int)
    draws = rng.normal(0, size, period.max() + 1)
    for at in range(1, len(draws)):
        draws[at] = persistence * draws[at - 1] + np.sqrt(1 - persistence**2) * draws[at]
    return draws[period]


def loans(rng, n=20_000, rate=0.05, trend=0.0, shock=0.0, months=3, persistence=0.0, lag=None, timing=(90, YEAR)):
    """Four years of loans. With `lag`, outcomes are recorded only up to that many days after the last loan."""
    day = rng.integers(0, DAYS, n)
    log_odds = logit(rate) + trend * (day - DAYS / 2) / YEAR + shocks(rng, shock, months, persistence)[day]
    bad = rng.random(n) < expit(log_odds)
    observed = np.inf if lag is None else DAYS + lag - day
    closed = np.where(bad, rng.integers(*timing, n), np.minimum(rng.exponential(5 * YEAR, n), YEAR)) <= observed
    return pd.DataFrame(
        {"date": np.datetime64("2019-01-01") + day.astype("m8[D]"), "bad": bad & closed, "closed": closed}
    )


def panel(rng, n=3_000, lag=YEAR):
    """Monthly snapshots of accounts that default at 0.4% a month, with quarterly shocks of 0.25."""
    hazard = 0.004 * np.exp(np.repeat(rng.normal(0, 0.25, 20), 3))
    fails = rng.random((n, 60)) < hazard
    fails_in = np.where(fails.any(axis=1), fails.argmax(axis=1), 99)
    account, month = np.nonzero(np.arange(48) < fails_in[:, None])
    bad = fails_in[account] <= np.minimum(month + 12, 47 + lag // 30)
    return pd.DataFrame({"date": np.datetime64("2019-01") + month.astype("m8[M]"), "bad": bad, "id": account})


def sampled(rng, **keys):
    """Every default and one good loan in ten."""
    book = loans(rng, 40_000, **keys)
    book = book[book["bad"] | (rng.random(len(book)) < 0.1)]
    return book.assign(weight=np.where(book["bad"], 1, 10))


def one_heavy(rng):
    book = loans(rng, 4_000)
    return book.assign(weight=np.where(book.index == book["date"].idxmax(), 1_000, 1))


def by_year(book):
    return book.assign(date=book["date"].dt.year)


def running_blank(book):
    return book.assign(bad=book["bad"].astype(float).where(book["closed"]))


MATURE = {
    "steady": loans,
    "odds fall 20% a year": lambda rng: loans(rng, trend=-0.22),
    "odds rise 25% a year": lambda rng: loans(rng, trend=0.22),
    "quarterly shocks of 0.1": lambda rng: loans(rng, shock=0.1),
    "quarterly shocks of 0.25": lambda rng: loans(rng, shock=0.25),
    "the same, 100,000 loans": lambda rng: loans(rng, 100_000, shock=0.25),
    "the same, persistent": lambda rng: loans(rng, shock=0.25, persistence=0.5),
    "the same, odds falling 20% a year": lambda rng: loans(rng, shock=0.25, trend=-0.22),
    "yearly shocks of 0.25": lambda rng: loans(rng, shock=0.25, months=12),
    "the same, dated by year": lambda rng: by_year(loans(rng, shock=0.25, months=12)),
    "low-default: 60 defaults": lambda rng: loans(rng, rate=0.003, shock=0.25),
    "sampled and weighted": lambda rng: sampled(rng, shock=0.25),
    "one dominant weight": one_heavy,
    "monthly panel": panel,
}
IMMATURE = {
    "running loans marked good": lambda rng: loans(rng, lag=0),
    "the same, quarterly shocks of 0.25": lambda rng: loans(rng, lag=0, shock=0.25),
    "the same, 2,000 loans": lambda rng: loans(rng, 2_000, lag=0),
    "the same, defaults from the first day": lambda rng: loans(rng, lag=0, timing=(0, YEAR)),
    "the same, recorded 3 months longer": lambda rng: loans(rng, lag=91),
    "the same, recorded 6 months longer": lambda rng: loans(rng, lag=182),
    "the same, dated by year": lambda rng: by_year(loans(rng, lag=0)),
    "running loans left blank": lambda rng: running_blank(loans(rng, lag=0)),
    "blank, recorded 6 months longer": lambda rng: running_blank(loans(rng, lag=182)),
    "running loans removed": lambda rng: loans(rng, lag=0).query("closed"),
    "low-default: 60 defaults": lambda rng: loans(rng, rate=0.003, lag=0),
    "sampled and weighted": lambda rng: sampled(rng, lag=0),
    "monthly panel": lambda rng: panel(rng, lag=0),
}


def is_asked(book):
    roles = {"date": "date", "target": "bad"} | {role: role for role in ("id", "weight") if role in book}
    config = pdbench.load_config({"data": roles, "champion": {"name": "flat", "type": "scored", "column": "pd"}})
    try:
        read_book(config, book.assign(pd=0.05))
    except pdbench.InputError as error:
        if error.key != ("data", "observed_until"):
            raise
        return True
    return False


def share_asked(make, repeats, seed=0):
    return np.mean([is_asked(make(np.random.default_rng([seed, repeat]))) for repeat in range(repeats)])


if __name__ == "__main__":
    repeats = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    for kind, cases in (("Mature", MATURE), ("Immature", IMMATURE)):
        for case, make in cases.items():
            print(f"{kind:9}{case:40}{share_asked(make, repeats):7.1%}", flush=True)
