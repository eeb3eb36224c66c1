"""Simulated studies that stretch a report in different ways."""

import numpy as np
import pandas as pd
from scipy.special import expit

AWKWARD = ["<b>x</b>", "=1+1", "$a_b$", "[red]", "Côte d'Or", "</script><r>x</r>", "a\x1b[31m\x07b"]


def book(loans=3000, level=-2.6, segments=("north", "south", "west"), seed=0):
    """Three years of loans, with a stale score `old`, the true PD `new` and a rank `points`."""
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, loans))
    true = expit(level + 0.9 * x + 0.6 * z)
    return pd.DataFrame(
        {
            "loan": [f"LOAN{number:07}" for number in range(loans)],
            "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1096, loans), "D"),
            "defaulted": (rng.random(loans) < true).astype(int),
            "x": x,
            "z": z,
            "region": rng.choice(segments, loans),
            "balance": rng.integers(1000, 20000, loans),
            "old": expit(level - 0.3 + 0.9 * x),
            "new": true,
            "points": 600 - 50 * x,
        }
    )


def scored(name, column=None, **more):
    return {"name": name, "type": "scored", "column": column or name} | more


def config(champion=None, challengers=None, data=None, **more):
    return {
        "data": {"target": "defaulted", "id": "loan", "segments": ["region"]} | (data or {}),
        "champion": champion or scored("old"),
        "challengers": [scored("new")] if challengers is None else challengers,
    } | more


def full():
    """Trained, calibrated and scored models over two folds."""
    data = {"date": "date", "features": ["x", "z", "region"], "exposure": "balance", "lgd": 0.5}
    challengers = [
        {"name": "scorecard", "type": "woe_logistic"},
        {"name": "trees", "type": "xgboost", "params": {"n_estimators": 20}},
        {"name": "trees_auto", "type": "calibrated", "base": "trees", "by": "region"},
    ]
    split = {"test_from": "2022-01-01", "test_months": 6, "folds": 2, "gap_months": 0}
    return config(None, challengers, data, split=split, title="Full study"), book(6000)


def awkward():
    """Every name a user can choose looks like markup, a formula or mathematics."""
    loans = book(2000, segments=AWKWARD).rename(columns={"region": "<i>s</i>"})
    models = [scored(name, "new" if position % 2 else "old") for position, name in enumerate(AWKWARD[:6])]
    payout = {"payout": {"currency": "$<u>$"}}
    return config(models[0], models[1:], {"segments": ["<i>s</i>"]}, title=" ".join(AWKWARD), evaluation=payout), loans


def crowded(loans=6000):
    """Eight models and fifty segments, all with long names."""
    names = [f"Secured lending to small and medium enterprises, through partner network {n}" for n in range(50)]
    frame, rng = book(loans, segments=names), np.random.default_rng(1)
    for number in range(7):
        frame[f"pd{number}"] = expit(np.log(frame["new"] / (1 - frame["new"])) + rng.normal(0, 0.12 * number, loans))
    challengers = [scored(f"Gradient boosting with bureau attributes, candidate {n}", f"pd{n}") for n in range(7)]
    champion = scored("production_application_scorecard_2019_v3", "old")
    split = {"test_from": "2021-01-01", "test_months": 8, "folds": 3, "gap_months": 0}
    return config(champion, challengers, {"date": "date", "exposure": "balance"}, split=split), frame


def thin():
    """A low-default book, with about thirty defaults."""
    return config(data={"date": "date"}), book(3000, level=-4.9)


def alone():
    return config(challengers=[], data={"segments": []}), book(1000)


def ranked():
    """The champion orders loans and gives no PDs."""
    return config(scored("points", kind="rank", higher_is="safer"), data={"date": "date"}), book(1000)


def no_defaults():
    return config(data={"date": "date"}), book(500).assign(defaulted=0)


def only_defaults():
    study = config()
    study["data"]["target"] = {"column": "defaulted", "bad": [1], "good": [0]}
    return study, book(200).assign(defaulted=1)


def degenerate():
    """One PD for every loan, against PDs of exactly 0 and 1."""
    loans = book(500)
    return config(data={"date": "date"}), loans.assign(old=0.1, new=1.0 * (loans["x"] > 1))


def wide(features=500):
    loans = book(800)
    names = [f"bureau_attribute_{number}" for number in range(features)]
    values = np.random.default_rng(2).normal(size=(len(loans), features)) + 0.3 * loans[["x"]].to_numpy()
    challengers = [
        {"name": "scorecard", "type": "woe_logistic"},
        {"name": "trees", "type": "xgboost", "params": {"n_estimators": 5}},
    ]
    study = config(None, challengers, {"features": names}, split={"random": 0.4})
    return study, loans.join(pd.DataFrame(values, columns=names))


def with_default_dates():
    """A study to monitor, whose outcomes come from default dates."""
    loans = book()
    after = pd.to_timedelta(np.random.default_rng(3).integers(30, 330, len(loans)), "D")
    loans["defaulted_on"] = (loans["date"] + after).where(loans["defaulted"] == 1)
    data = {"target": None, "date": "date", "default_date": "defaulted_on", "observed_until": "2024-06-30"}
    return config(data=data), loans
