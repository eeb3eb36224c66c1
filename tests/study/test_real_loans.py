from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score

import pdbench


def test_the_published_heloc_figures_are_reproduced_and_do_not_earn_promotion(real_data):
    config = {
        "data": {"path": str(real_data / "heloc_predictions.csv"), "target": "defaulted"},
        "champion": {"name": "xgboost", "type": "scored", "column": "pd_xgboost"},
        "challengers": [{"name": "woe_lr", "type": "scored", "column": "pd_woe_lr"}],
    }
    results = pdbench.run(config, mlflow=False)
    rows = results.overall().set_index(["model", "metric"])
    published = {"gini": 0.5888547, "loss_uplift_goods": -0.0019885, "loss_uplift_bads": -0.0001595}
    published |= {"loss_uplift": -0.0010338, "payout": 20_300}
    assert rows.loc["woe_lr", "value"][list(published)].to_dict() == pytest.approx(published, abs=5e-8)
    assert rows.loc[("xgboost", "gini"), "value"] == pytest.approx(0.5887131, abs=5e-8)
    uplift = rows.loc["woe_lr", "loss_uplift"]
    assert (uplift["upper"] - uplift["value"]) / stats.t.ppf(0.975, 1_500) == pytest.approx(0.002817, abs=1e-6)
    assert rows.loc[("woe_lr", "gini_difference"), "p_value"] == pytest.approx(0.978, abs=5e-4)
    assert "promote" not in {decision["outcome"] for decision in results.verdict.values()}


def test_default_models_beat_the_lenders_own_on_lending_club_and_their_metrics_match_scikit_learns(real_data):
    config = yaml.safe_load((Path(__file__).parents[2] / "configs" / "lending_club.yaml").read_text(encoding="utf-8"))
    config["data"]["path"] = str(real_data / "lending_club_2007_2011.csv.gz")
    config |= {"champion": config["challengers"][1], "challengers": config["challengers"][2:]}
    saved = pdbench.load(pdbench.run(config, mlflow=False).folder)
    league, loans = saved.league(), saved.predictions
    columns = [column for column in loans if column.startswith("pd:")]
    assert len(columns) >= 4
    rates = pd.read_csv(config["data"]["path"], usecols=["int_rate"])["int_rate"].astype(str).str.rstrip("%")
    lender = 2 * roc_auc_score(loans["defaulted"], rates.astype(float)[loans["row"]]) - 1
    assert lender < league.loc["scorecard", "gini"] < league.loc["xgb", "gini"]
    for column in columns:
        theirs = 2 * roc_auc_score(loans["defaulted"], loans[column]) - 1, log_loss(loans["defaulted"], loans[column])
        np.testing.assert_allclose(league.loc[column[3:], ["gini", "log_loss"]], theirs, rtol=0, atol=1e-9)
