"""A simulated study with every option that adds to the report's body, its monitor run, and a long review."""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

import pdbench
from reporting import studies

NAME = "retail_unsecured_application_gbm_{}_2024_candidate_with_reject_inference"
SEGMENTS = [f"Secured lending to small and medium enterprises, through partner network {n}" for n in range(10)]
POINTS = 'feature,bin,points\nx,"(-inf, -0.5)",580\nx,"[-0.5, 0.5)",560\nx,"[0.5, inf)",530\n'
GRADES = {"A": 0.05, "B": 0.1, "C": 0.2, "D": 1}
SENTENCE = "Broker loans have defaulted more often than their PDs predicted since the change of lending policy. "


def book(loans=4000):
    """Eight years of loans, in which `z` drifts and production gives one bin of the champion the wrong points."""
    frame = studies.book(loans, level=-2, segments=SEGMENTS)
    rng = np.random.default_rng(1)
    frame["date"] = pd.Timestamp("2012-01-01") + pd.to_timedelta(rng.integers(0, 8 * 365, loans), "D")
    months = np.ceil(np.log(rng.random(loans)) / np.log1p(-frame["new"]) * 12)
    frame["defaulted_on"] = (frame["date"] + pd.to_timedelta(29 * months.clip(upper=99), "D")).where(months < 40)
    frame["z"] += 0.2 * (frame["date"].dt.year - 2012)
    frame["recorded"] = np.select([frame["x"] < -0.5, frame["x"] < 0.5], [580, 566], 530)
    frame["sex"] = rng.choice(["female", "male"], loans)
    for number in range(10):  # the best order comes with the worst level, so the uses have different leaders
        noise = rng.normal(0, 0.25 * number, loans)
        frame[f"pd{number}"] = expit(logit(frame["new"]) + noise + (number == 0))
    return frame


def run(folder):
    (folder / "points.csv").write_text(POINTS)
    scale = {"points": 600, "odds": 50, "pdo": 20, "reconcile": {"column": "recorded", "tolerance": 0.5}}
    champion = {"name": "production_application_scorecard_2019_v3", "type": "scorecard"} | scale
    challengers = [studies.scored(NAME.format(f"depth{number}"), f"pd{number}") for number in range(10)]
    challengers.append({"name": "hazard_scorecard", "type": "hazard", "learner": "woe_logistic"})
    outcome = {"target": None, "date": "date", "default_date": "defaulted_on", "observed_until": "2022-12-31"}
    config = studies.config(
        champion | {"table": str(folder / "points.csv")},
        challengers,
        outcome | {"features": ["x", "z"], "exposure": "balance", "protected": ["sex"]},
        title="Annual review of the application scorecard for unsecured lending to retail customers",
        split={"test_from": "2015-01-01", "test_months": 60},
        lifetime={"horizons": [12, 24]},
        challenge={"scenarios": {"worse": {"x": "x + 1"}}, "refits": 2, "ladder": False},
        evaluation={"capital": {"asset_class": "retail_other"}, "cohorts": {"period": "year"}, "grades": GRADES},
    )
    loans = book()
    study = pdbench.run(config, loans, out=folder / "study", mlflow=False)
    monitor = pdbench.monitor(study.folder, loans, out=folder / "monitor", observed_until="2022-12-31", mlflow=False)
    return {"study": study.folder, "monitor": monitor.folder}


def filled_in(draft):
    finding = {"text": 2 * SENTENCE, "severity": "high", "owner": "Head of modelling", "due": "2027-06-30"}
    return draft | {
        "model": {"id": "PD-007", "owner": "Retail credit risk", "purpose": "Approval and pricing of loans", "tier": 1},
        "conclusion": {"outcome": "Approved with conditions", "text": 2 * SENTENCE},
        "commentary": dict.fromkeys(["ranking", "calibration", "data"], 3 * SENTENCE),
        "findings": [finding | {"id": f"F{number}"} for number in range(12)],
    }
