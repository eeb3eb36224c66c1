import pytest

import pdbench
from challenge.planted import FEATURES, book, scored

SCENARIOS = {"income_down": {"income": "income * 0.8"}, "moved": {"region": "'north'"}, "idle": {"sound": "sound / 2"}}


@pytest.fixture(scope="session")
def loans():
    """Risk jumps with tenure, which the column `sound` does not know. Some incomes are a code."""
    loans = book(8_000, hidden=lambda loans: 1.6 * (loans["tenure"] > 20))
    loans.loc[::25, "income"] = -9
    return loans.assign(sample=["train", "test"] * 4_000, loan=range(8_000))


@pytest.fixture(scope="session")
def study(loans, tmp_path_factory):
    folder = tmp_path_factory.mktemp("challenge")
    loans.to_csv(folder / "loans.csv", index=False)
    data = {
        "path": str(folder / "loans.csv"),
        "target": "bad",
        "id": "loan",
        "derive": {"log_income": "ln(income)"},
        "features": FEATURES,
        "special_values": {"income": -9},
        "protected": "sex",
    }
    linear = {"type": "sklearn", "class": "sklearn.linear_model.LogisticRegression"}
    config = {
        "data": data,
        "split": {"column": "sample"},
        "champion": scored("sound"),
        "challengers": [
            {"name": "card", "type": "woe_logistic", "monotone": {"income": "decreasing"}},
            {"name": "xgb", "type": "xgboost"},
            {"name": "linear", **linear, "features": ["log_income", "debt", "tenure", "region"]},
        ],
        "challenge": {"scenarios": SCENARIOS, "directions": {"debt": "decreasing"}, "refits": 2},
        "output": {"formats": ["html"]},
    }
    return pdbench.run(config, out=folder / "run", mlflow=False)
