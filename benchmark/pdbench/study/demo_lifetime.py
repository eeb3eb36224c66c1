"""When the demo's simulated loans default or are repaid, for `pdbench demo --lifetime`.

The story: the hazard of default peaks in a loan's second year, and what the application said fades. Safe borrowers
repay early. Unemployment rises in 2020 and again from 2023, and defaults follow it.
"""

import numpy as np
import pandas as pd

from pdbench.data.parsing.dates import add_months

OBSERVED_UNTIL = np.datetime64("2025-06-30")
TERM_MONTHS = 60


def simulate_economy() -> pd.DataFrame:
    months = np.arange("2018-01", "2025-07", dtype="M8[M]")
    years = 2018 + np.arange(len(months)) / 12
    rates = np.interp(years, [2018, 2020.2, 2020.7, 2022, 2022.8, 2024, 2025.5], [5, 4.6, 7.8, 5, 4.8, 6.2, 5.8])
    return pd.DataFrame({"month": months.astype(str), "unemployment": rates.round(1)})


def with_histories(book: pd.DataFrame, risk: pd.Series, seed: int = 0) -> pd.DataFrame:
    """Replace the outcome by the days of default and repayment. `risk` is the log-odds of default in a year."""
    rng = np.random.default_rng(seed)
    opened = book["origination_date"].to_numpy("M8[D]")
    economy = simulate_economy()
    cohort = (opened.astype("M8[M]") - np.datetime64(economy["month"][0])).astype(int)
    relative = (risk - risk.mean()).to_numpy()
    ended = {name: np.full(len(book), np.datetime64("NaT", "D")) for name in ("default_date", "repaid_date")}
    running = np.ones(len(book), bool)
    for month in range(1, TERM_MONTHS + 1):
        day = add_months(opened, month)
        unemployment = economy["unemployment"].to_numpy().take(cohort + month - 3, mode="clip")
        hump = 0.0062 * (month / 16 * np.exp(1 - month / 16)) ** 0.8
        default = hump * np.exp(relative * np.exp(-month / 60) + 0.15 * (unemployment - 5.5))
        repayment = 0.018 * min(month / 12, 1) * np.exp(-0.3 * relative)
        draw = np.where(running & (day <= OBSERVED_UNTIL), rng.random(len(book)), np.inf)
        for name, low, high in (("default_date", 0, default), ("repaid_date", default, default + repayment)):
            happens = (draw >= low) & (draw < high)
            ended[name][happens] = day[happens]
            running &= ~happens
    return book.drop(columns="default_12m").assign(**ended)
