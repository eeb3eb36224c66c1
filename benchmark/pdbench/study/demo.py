"""A simulated book of personal loans, and the study that `pdbench demo` runs on it.

No loan here is real. The story: the production score was built when risk was lower and never saw utilisation or
recent searches; the broker channel grows and worsens from late 2020; the bureau sends codes in place of some scores;
and some applicants state no income.
"""

from importlib import resources
from pathlib import Path

import numpy as np
import pandas as pd

from pdbench.support.files import write_atomically

NO_BUREAU_FILE, THIN_BUREAU_FILE = -9, -8
PURPOSES = {"car": -0.25, "home improvement": -0.15, "consolidation": 0.15, "holiday": 0.05, "small business": 0.45}
HOMES = {"owner": -0.3, "mortgage": -0.15, "tenant": 0.2, "with family": 0.1}


def write_demo(folder: Path, *, lifetime: bool = False) -> Path:
    """Write the simulated book and its config into a folder, and return the config's path.

    A config that is already there is kept, so that edits to it survive.
    """
    config = folder / ("demo_lifetime.yaml" if lifetime else "demo.yaml")
    folder.mkdir(parents=True, exist_ok=True)
    if not config.exists():
        write_atomically(config, resources.files("pdbench.study").joinpath(config.name).read_bytes())
    for name, table in (_lifetime_files() if lifetime else {"simulated_loans.csv": simulate_book()}).items():
        path, content = folder / name, table.to_csv(index=False, lineterminator="\n").encode()
        if not path.exists() or path.read_bytes() != content:  # another study may be reading it
            write_atomically(path, content)
    return config


def _lifetime_files() -> dict[str, pd.DataFrame]:
    from pdbench.study.demo_lifetime import simulate_economy, with_histories

    book = simulate_book()
    histories = with_histories(book, _true_log_odds(book.assign(channel="branch")))  # no channel drifts here
    return {"simulated_histories.csv": histories, "simulated_economy.csv": simulate_economy()}


def simulate_book(loans: int = 40_000, seed: int = 0) -> pd.DataFrame:
    """Return loans made from 2019 to 2024. Outcomes are recorded up to mid-2025, so the last cohorts are immature."""
    rng = np.random.default_rng(seed)
    book = _applications(rng, loans)
    noise = rng.normal(0, 0.15, loans)
    book["pd_production"] = _to_pd(_known_to_production(book) - 3.05 + noise).round(5)
    book["default_12m"] = (rng.random(loans) < _to_pd(_true_log_odds(book))).astype(int)
    return book


def _applications(rng: np.random.Generator, loans: int) -> pd.DataFrame:
    day = np.sort(rng.integers(0, 6 * 365, loans))
    strain = rng.normal(size=loans)  # unseen, and behind several features at once
    broker = rng.random(loans) < np.interp(day, [0, 3 * 365, 6 * 365], [0.15, 0.18, 0.35])
    score = np.clip(680 - 30 * strain + rng.normal(0, 45, loans), 300, 850).round()
    code = rng.choice([0, NO_BUREAU_FILE, THIN_BUREAU_FILE], loans, p=[0.92, 0.03, 0.05])
    income = rng.lognormal(10.6 - 0.1 * strain, 0.4).round(-2)
    return pd.DataFrame(
        {
            "loan_id": [f"SIM{number:06d}" for number in range(loans)],
            "customer_id": [f"C{number:06d}" for number in rng.integers(0, 5 * loans, loans)],
            "origination_date": np.datetime64("2019-01-01") + day.astype("m8[D]"),
            "channel": np.where(broker, "broker", rng.choice(["branch", "online"], loans)),
            "region": rng.choice(["North", "South", "East", "West"], loans, p=[0.3, 0.3, 0.25, 0.15]),
            "purpose": rng.choice(list(PURPOSES), loans, p=[0.3, 0.2, 0.35, 0.1, 0.05]),
            "home_status": rng.choice(list(HOMES), loans, p=[0.15, 0.35, 0.4, 0.1]),
            "bureau_score": np.where(code == 0, score, code).astype(int),
            "income": np.where(rng.random(loans) < 0.08, np.nan, income),
            "debt_to_income": _to_pd(-1 + 0.25 * strain + rng.normal(0, 0.5, loans)).round(3),
            "utilisation": _to_pd(-0.4 + 0.5 * strain + rng.normal(0, 1.1, loans)).round(3),
            "recent_searches": rng.poisson(np.exp(0.3 * strain)),
            "months_in_job": rng.gamma(1.5, 40, loans).astype(int),
            "balance": (income * rng.uniform(0.05, 0.4, loans)).round(-2).astype(int),
        }
    )


def _known_to_production(book: pd.DataFrame) -> pd.Series:
    score = book["bureau_score"]
    bureau = ((680 - score) / 85).mask(score == NO_BUREAU_FILE, 0.9).mask(score == THIN_BUREAU_FILE, 0.4)
    income = (-0.5 * (np.log(book["income"]) - 10.6)).fillna(0.0)
    return bureau + income + 2.0 * (book["debt_to_income"] - 0.28) + book["home_status"].map(HOMES)


def _true_log_odds(book: pd.DataFrame) -> pd.Series:
    years = (book["origination_date"] - pd.Timestamp("2019-01-01")).dt.days / 365
    stretched = book["utilisation"] > 0.6
    unseen = (
        0.5 * (book["utilisation"] - 0.4)
        + 0.17 * (book["recent_searches"] - 1)
        + 1.3 * (stretched & (book["debt_to_income"] > 0.3))
        + 0.45 * book["income"].isna()
        + 0.35 * (book["months_in_job"] < 12)
        + book["purpose"].map(PURPOSES)
    )
    drift = (book["channel"] == "broker") * np.interp(years, [0, 1.75, 2.75, 6], [0, 0, 0.7, 1.0])
    return 0.85 * _known_to_production(book) + unseen + drift - 3.25


def _to_pd(log_odds: pd.Series | np.ndarray) -> np.ndarray:
    return np.asarray(1 / (1 + np.exp(-log_odds)))
