"""Simulated books in which six calibrated models are exactly as good as each other, and two are better."""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

DEFAULT_RATE = 0.05
COMMON, OWN, SMALL, LARGE = 0.5, 0.15, 0.2, 0.35  # how strongly each kind of driver moves the probit of default
EQUALS = ["champion", *(f"equal_{number}" for number in range(1, 6))]
TOTAL_VARIANCE = COMMON**2 + len(EQUALS) * OWN**2 + SMALL**2 + LARGE**2


def independent(rng, loans=6_000):
    """Every model sees the common driver and one of its own. The better ones see the champion's and one more."""
    common, small, large, *own = rng.normal(size=(3 + len(EQUALS), loans))
    level = ndtri(DEFAULT_RATE) * np.sqrt(1 + TOTAL_VARIANCE) + COMMON * common

    def calibrated(seen, variance):
        return ndtr((level + seen) / np.sqrt(1 + TOTAL_VARIANCE - COMMON**2 - variance))

    book = {name: calibrated(OWN * driver, OWN**2) for name, driver in zip(EQUALS, own, strict=True)}
    book["small_gain"] = calibrated(OWN * own[0] + SMALL * small, OWN**2 + SMALL**2)
    book["large_gain"] = calibrated(OWN * own[0] + LARGE * large, OWN**2 + LARGE**2)
    book["true_pd"] = ndtr(level + OWN * sum(own) + SMALL * small + LARGE * large)
    book["defaulted"] = rng.random(loans) < book["true_pd"]
    return pd.DataFrame(book | {"obligor": np.arange(loans), "weight": 1.0})


def panel(rng, loans=2_000, months=12):
    """Monthly snapshots of each obligor until it defaults, each asking about the next twelve months."""
    obligors = independent(rng, loans)
    default_month = rng.geometric(np.maximum(1 - (1 - obligors["true_pd"]) ** (1 / 12), 1e-12))
    obligor, month = np.nonzero(np.arange(months) < default_month[:, None])
    defaulted = default_month[obligor] <= month + 12
    return obligors.iloc[obligor].assign(defaulted=defaulted, month=month).reset_index(drop=True)


def undersampled(rng, loans=10_000):
    """Every default, and one good in ten with a weight of ten."""
    book = independent(rng, loans)
    book = book[book["defaulted"] | (rng.random(loans) < 0.1)]
    return book.assign(weight=np.where(book["defaulted"], 1.0, 10.0))


def thirty_defaults(rng, loans=600):
    """Thirty defaults on average."""
    return independent(rng, loans)


BOOKS = {"independent": independent, "panel": panel, "undersampled": undersampled, "30 defaults": thirty_defaults}
