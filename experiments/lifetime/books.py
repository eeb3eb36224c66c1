"""Simulated books whose true term structures are known: a hump in the hazard, fading effects and prepayment."""

import numpy as np
import pandas as pd

FEATURES = ["score", "ltv", "income", "utilisation", "searches", "rate_gap", "noise_1", "noise_2"]
START = np.datetime64("2015-01")


def applications(rng, loans, cohorts):
    book = pd.DataFrame(rng.normal(size=(loans, len(FEATURES))), columns=FEATURES)
    book["ltv"] = 0.4 * -book["score"] + 0.9 * book["ltv"]
    book["cohort"] = np.sort(rng.integers(0, cohorts, loans))
    return book


def hazards(book, month, shape):
    """Return the chances of default and of prepayment in a month. A `linear` book is Cox's own, but for the fading."""
    lasting = 0.3 * book["ltv"] - 0.2 * book["income"]
    fading = -0.8 * book["score"] + 0.4 * book["utilisation"] + 0.25 * book["searches"]
    if shape == "curved":
        lasting = 0.6 * book["ltv"].clip(lower=0) - 0.2 * book["income"] - 0.25
        fading = fading + 0.5 * ((book["utilisation"] > 0.5) & (book["searches"] > 0))
    hump = 0.0045 * month / 14 * np.exp(1 - month / 14)
    default = hump * np.exp(lasting + fading * np.exp(-month / 24))
    prepayment = 0.015 * min(month / 12, 1) * np.exp(0.3 * book["score"] + 0.4 * book["rate_gap"])
    return default.to_numpy().clip(max=0.5), prepayment.to_numpy().clip(max=0.4)


def true_pds(book, horizons, shape):
    running, defaulted, pds = 1.0, 0.0, {}
    for month in range(1, max(horizons) + 1):
        default, prepayment = hazards(book, month, shape)
        defaulted = defaulted + running * default
        running = running * (1 - default - prepayment)
        pds[month] = defaulted
    return np.array([pds[month] for month in horizons])


def outcomes(rng, book, months, shape, shock=None):
    """Return each loan's last month and its fate: 0 running, 1 default, 2 prepaid. `shock(month)` is in log hazard."""
    ended, fate = np.full(len(book), months), np.zeros(len(book), int)
    for month in range(1, months + 1):
        default, prepayment = hazards(book, month, shape)
        default = default * np.exp(shock(month)) if shock else default
        draw = np.where(fate == 0, rng.random(len(book)), 2)
        ended[draw < default + prepayment] = month
        fate[draw < default + prepayment] = 2
        fate[draw < default] = 1
    return ended, fate


def dated(book, ended, fate, last_month):
    """Return the book as a bank would export it after `last_month`, counted from `START`."""
    cohort = book["cohort"].to_numpy()
    day = (START + cohort + ended).astype("M8[D]")
    known = cohort + ended <= last_month
    return book.drop(columns="cohort").assign(
        loan=np.arange(len(book)),
        opened=(START + cohort).astype("M8[D]"),
        defaulted_on=np.where(known & (fate == 1), day, np.datetime64("NaT")),
        repaid_on=np.where(known & (fate == 2), day, np.datetime64("NaT")),
    )


def data_section(last_month):
    roles = {"id": "loan", "date": "opened", "default_date": "defaulted_on", "exit_date": "repaid_on"}
    return roles | {"observed_until": str(START + last_month)}
