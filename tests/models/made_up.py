"""Small simulated loans for the estimators' tests."""

import numpy as np
import pandas as pd
from scipy.special import expit

from pdbench.config import load_config
from pdbench.models.fitting import check_spec, fit_model
from pdbench.models.grid import describe
from pdbench.schema.loans import Loans

LEVELS = {"Côte d'Or": 1.0, "<25%": 0.0, "[red]": -1.0, "NA": 0.4}
SPECIAL = {"score": [-7, -9]}


def loans(rows=3000, seed=0):
    """Return features as a notebook has them, outcomes and true PDs. Missing and -9 are risky; -7 is safe."""
    rng = np.random.default_rng(seed)
    score, income, state = rng.normal(size=rows), rng.normal(size=rows), rng.choice(4, rows, p=[0.76, 0.08, 0.08, 0.08])
    region, flag = rng.choice(list(LEVELS), rows), rng.random(rows) < 0.3
    log_odds = -2 + np.choose(state, [-0.9 * score, 1.2, -1.5, 2.0]) - 0.5 * income + 0.6 * flag
    pds = expit(log_odds + pd.Series(region).map(LEVELS).to_numpy())
    frame = pd.DataFrame(
        {
            "score": np.choose(state, [np.round(600 + 50 * score), np.nan, -7, -9]),
            "income [k<1]": np.exp(income),
            "region": pd.Series(region, dtype=object),
            "flag": flag,
            "noise": rng.integers(0, 20, rows),
        }
    )
    return frame, (rng.random(rows) < pds).astype(int), pds


def spec(frame, **model):
    data = {"target": "defaulted", "features": list(frame)}
    return load_config({"data": data, "split": {"random": 0.3}, "champion": {"name": "m", **model}}).champion


def check(frame, **model):
    check_spec(spec(frame, **model), describe(frame, (), {}), ("champion",))


def fit_as_in_a_study(frame, defaulted, *, date=None, threads=lambda: 1, spread=None, seed=0, **model):
    window = Loans(np.arange(len(frame)), np.asarray(defaulted) == 1, date)
    features = describe(frame, (), {})
    return fit_model(
        spec(frame, **model), features, frame, window, seed=seed, gap_months=0, threads=threads, spread=spread
    )


def pds_of(model, frame):
    return model.predict_proba(frame)[:, 1]
