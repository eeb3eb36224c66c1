"""Group measures against Fairlearn's, and reasons against each loan's own distance, on public loan files."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import pdbench
from challenge.oracle import assert_equals_fairlearn


def taiwan(folder):
    loans = pd.read_excel(folder / "taiwan_cards.xlsx", header=1, engine="calamine")
    loans = loans.rename(columns={"default payment next month": "bad"}).drop(columns="ID")
    return loans.assign(AGE=np.where(loans.AGE < 30, "young", "older")), {"protected": ["SEX", "AGE"]}


def heloc(folder):
    """It has no protected column, so the length of the credit history stands in for age."""
    loans = pd.read_csv(folder / "heloc.csv")
    loans["bad"] = (loans.pop("RiskPerformance") == "Bad").astype(int)
    loans["history"] = pd.cut(loans.pop("MSinceOldestTradeOpen"), [-10, 120, 240, 1_000], labels=["a", "b", "c"])
    codes = {name: [-7, -8, -9] for name in loans.columns.drop(["bad", "history"])}
    return loans, {"protected": ["history"], "special_values": codes}


@pytest.mark.parametrize("read", [taiwan, heloc])
def test_group_measures_equal_fairlearns_and_reasons_add_up(real_data, read):
    loans, data = read(real_data)
    config = {
        "data": {"target": "bad", "features": list(loans.columns.drop(["bad", *data["protected"]])), **data},
        "split": {"random": 0.3},
        "champion": {"name": "card", "type": "woe_logistic"},
        "challengers": [{"name": "xgb", "type": "xgboost"}],
        "output": {"formats": []},
    }
    results = pdbench.run(config, loans, mlflow=False)
    test = results.predictions
    some = loans.iloc[test.row[:500]]
    for name in ("card", "xgb"):
        by_column = [test[column].astype(str) for column in data["protected"]]
        assert_equals_fairlearn(
            results, name, test.defaulted, test[f"pd:{name}"], by_column, results.record.money.cutoff
        )
        model = pdbench.load_model(results.folder, name)
        log_odds = logit(test[f"pd:{name}"][:500]).to_numpy()
        for against in ("average", "cutoff"):
            assert np.ptp(log_odds - model.contributions(some, against=against).sum(axis=1)) < 1e-5
        distances = model.among(some).contributions(some).sum(axis=1)
        assert distances.tolist() == pytest.approx(log_odds - log_odds.mean(), abs=1e-5)
