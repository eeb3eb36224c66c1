"""Simulated books with a known true PD, into which faults are planted."""

import numpy as np
import pandas as pd
from scipy.special import expit

FEATURES = ["income", "debt", "tenure", "region"]


def true_log_odds(loans):
    return -2.2 - 0.9 * np.log(loans["income"] / 40_000) + 0.7 * loans["debt"] + 0.3 * (loans["region"] == "north")


def book(size=6_000, seed=0, hidden=lambda loans: 0.0):
    """`hidden` adds to the log-odds of default what `sound` does not know."""
    random = np.random.default_rng(seed)
    loans = pd.DataFrame(
        {
            "income": 40_000 * random.lognormal(0, 0.6, size),
            "debt": random.normal(size=size),
            "tenure": random.uniform(0, 30, size),
            "region": random.choice(["north", "south", "west"], size),
            "sex": random.choice(["F", "M"], size),
        }
    )
    loans["sound"] = expit(true_log_odds(loans))
    loans["bad"] = (random.random(size) < expit(true_log_odds(loans) + hidden(loans))).astype(int)
    return loans


def scored(column, **keys):
    return {"name": column, "type": "scored", "column": column, **keys}


def messages(results, kind, model=None):
    found = (each for each in results.manifest["findings"] if each["kind"] == kind)
    return [each["message"] for each in found if model in (None, each["model"])]
