"""Write a simulated monthly table of mortgages, with arrears, cures, write-offs, prepayment and late entry.

    python experiments/panels/simulate.py configs/data/mortgage_months.csv

No loan is real. The production PD knows the bureau score, but neither loan-to-value nor arrears.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

FIRST_MONTH = np.datetime64("2019-01")
MONTHS = 72
WRITTEN_OFF_AT = 180  # days past due
PREPAYMENT = 0.01  # a month


def simulate_panel(loans: int = 4_000, seed: int = 0) -> pd.DataFrame:
    """Return about 35 rows a loan, month after month."""
    rng = np.random.default_rng(seed)
    customer = rng.integers(0, 3 * loans, loans)
    entry = rng.integers(-MONTHS // 2, MONTHS - 6, loans).clip(0)
    score = rng.normal(690, 55, loans).round()
    value = rng.lognormal(12.4, 0.35, loans).round(-3)
    balance = value * rng.uniform(0.4, 1.0, loans)
    staff = rng.random(loans) < 0.02
    dpd = np.zeros(loans, int)
    gone = np.zeros(loans, bool)
    snapshots = []
    for month in range(MONTHS):
        live = np.flatnonzero((entry <= month) & ~gone)
        prepaid = (dpd[live] == 0) & (rng.random(len(live)) < PREPAYMENT)
        written_off = dpd[live] >= WRITTEN_OFF_AT
        columns = {
            "month_end": (FIRST_MONTH + month + 1).astype("M8[D]") - 1,
            "loan_id": live,
            "customer_id": customer[live],
            "product": np.where(staff[live], "staff", "standard"),
            "status": np.select([prepaid, written_off], ["prepaid", "written off"], "open"),
            "dpd": dpd[live],
            "balance": balance[live].round(2),
            "house_value": value[live],
            "bureau_score": score[live],
            "pd_production": expit(-3.7 - (score[live] - 690) / 70).round(5),
            "loss": np.where(written_off, 0.3 * balance[live], np.nan).round(2),
        }
        snapshots.append(pd.DataFrame(columns))
        gone[live[prepaid | written_off]] = True
        slips = expit(-5.0 - (score - 690) / 65 + 3.5 * (balance / value - 0.65))
        worsens = rng.random(loans) < np.where(dpd > 0, 0.6 + 0.2 * (dpd >= 90), slips)
        dpd = np.where(worsens & (entry <= month), dpd + 30, 0)
        balance = np.where(entry <= month, balance * 0.998, balance)
    return pd.concat(snapshots, ignore_index=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a simulated monthly table of mortgages.")
    parser.add_argument("path", type=Path, help="the CSV file to write")
    path = parser.parse_args().path
    path.parent.mkdir(parents=True, exist_ok=True)
    simulate_panel().to_csv(path, index=False)
