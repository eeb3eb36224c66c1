"""A few customers, with many rows each, must not show in what a study says of its models."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from pdbench.models import BoostedTrees, WoeLogistic
from pdbench.models.obligors import Obligors

ROWS_EACH = 6


def panel(customers=1500):
    """Customers 0 to 8 work for Acme, lack an income or hold a code, and are alone in having 40 cards."""
    rng = np.random.default_rng(0)
    x, few = rng.normal(size=customers), np.arange(customers) < 9
    columns = {
        "who": np.arange(customers),
        "x": np.where(few, -9, x),
        "income": np.where(few, np.nan, rng.normal(size=customers) - x),
        "cards": np.where(few, 40, rng.integers(0, 3, customers)),
        "employer": np.where(few, "Acme", rng.choice(["mill", "mine", "port"], customers, p=[0.6, 0.3, 0.1])),
        "bad": (few | (rng.random(customers) < expit(x - 1.5))).astype(int),
        "part": np.take(["train", "calibration", "test"], np.arange(customers) % 3),
    }
    return pd.DataFrame(columns).loc[np.repeat(range(customers), ROWS_EACH)].reset_index(drop=True)


LOANS, FEATURES = panel(), ["x", "income", "cards", "employer"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    config = {
        "data": {"target": "bad", "obligor": "who", "features": FEATURES, "special_values": {"x": [-9]}},
        "split": {"column": "part"},
        "champion": {"name": "card", "type": "woe_logistic", "params": {"shrinkage": 0, "min_bin_share": 0.001}},
        "challengers": [
            {"name": "xgb", "type": "xgboost", "params": {"n_estimators": 20}},
            {"name": "linear", "type": "sklearn", "class": "sklearn.linear_model.LogisticRegression"},
            {"name": "mapped", "type": "calibrated", "base": "xgb", "method": "platt", "by": "employer"},
        ],
        "evaluation": {"min_defaults": 2},
        "output": {"formats": ["html", "word", "excel"]},
    }
    return pdbench.run(config, LOANS, out=tmp_path_factory.mktemp("few") / "run", mlflow=False)


def test_a_rare_levels_name_is_in_no_saved_model_table_or_finding(results):
    saved = b"".join(path.read_bytes() for path in (results.folder / "models").rglob("*.json"))
    tables = "".join(results.tables[name].to_csv() for name in ("bins", "dependence", "calibration_maps"))
    for text in (saved.decode(), tables):
        assert "mine" in text and "Acme" not in text
    assert "Acme" not in json.dumps(results.manifest["findings"])


@pytest.mark.parametrize("table", ["bins", "dependence", "calibration_maps"])
def test_no_row_counts_fewer_than_ten_obligors(results, table):
    counts = results.tables[table].n
    assert counts[counts > 0].min() >= 10 * ROWS_EACH


def test_a_withheld_bin_cannot_be_found_by_subtraction(results):
    bins, train = results.tables["bins"], LOANS[LOANS.part == "train"]
    withheld = bins[bins.n.isna()]
    assert dict(zip(withheld.feature, withheld.kind, strict=True)) == {
        "x": "special",
        "income": "missing",
        "employer": "unseen",
    }
    assert (withheld.woe == 0).all() and withheld.default_rate.isna().all()
    totals = bins.groupby("feature")[["n", "n_defaults", "share"]].sum()
    assert np.allclose(totals, [len(train), train.bad.sum(), 1])


def test_the_smallest_segment_is_withheld_with_the_rare_one_lest_the_total_give_it_away(results):
    maps = results.tables["calibration_maps"].query("model == 'mapped'").set_index("segment")
    figures = maps[["n", "n_defaults", "brier_in_sample", "test_default_rate", "test_mean_pd_after"]]
    assert figures.loc["port"].isna().all() and figures.loc[["all", "mill", "mine"]].notna().all(axis=None)


@pytest.mark.parametrize("estimator", [WoeLogistic(), BoostedTrees(n_estimators=10, n_jobs=1)])
def test_a_saved_encoding_is_the_same_whichever_of_two_customers_defaulted(estimator):
    loans, learnt = LOANS[9 * ROWS_EACH :: ROWS_EACH].reset_index(drop=True), []
    loans.loc[0, ["income", "employer"]], loans.loc[1, "x"] = [np.nan, "Acme"], np.nan
    for outcomes in ([0, 1], [1, 0]):
        loans.loc[:1, "bad"] = outcomes
        model = estimator.fit(loans[FEATURES], loans.bad)
        if isinstance(model, WoeLogistic):
            learnt.append(
                [bins.woe[bins.bin_of_cell[cell]] for bins in model.bins_ for cell in (bins.grid.missing, -1)]
            )
        else:
            learnt.append([each.code_of_cell[-2:] for each in model.encodings_])
    assert learnt[0] == learnt[1]


def test_rare_levels_that_are_many_together_share_one_measured_bin():
    rng = np.random.default_rng(0)
    employer = np.r_[["mill"] * 900, [f"shop {n}" for n in range(100)]]
    defaulted = rng.random(1000) < np.where(employer == "mill", 0.1, 0.5)
    model = WoeLogistic().fit(pd.DataFrame({"employer": employer}), defaulted)
    rare = model.explain()["bins"].set_index("bin").loc["(rare or unseen)"]
    assert (rare.n, rare.n_defaults) == (100, defaulted[900:].sum()) and rare.woe < -1


@pytest.mark.parametrize("seed", range(5))
def test_thin_groups_are_those_with_one_to_nine_distinct_obligors(seed):
    rng = np.random.default_rng(seed)
    who, cells, group_of_cell = rng.integers(0, 40, 300), rng.geometric(0.15, 300).clip(max=29), np.arange(40) // 2
    distinct = [len(set(who[group_of_cell[cells] == group])) for group in range(20)]
    assert Obligors(who).thin(cells, group_of_cell).tolist() == [0 < count < 10 for count in distinct]
