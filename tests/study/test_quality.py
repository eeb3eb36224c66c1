import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
import unwritten
from pdbench.metrics.breaks import find_breaks
from pdbench.reporting.document import ReportTable
from pdbench.reporting.sections import build_document


def loans(rows=12_000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    day = pd.Timestamp("2019-01-01") + pd.to_timedelta(np.arange(rows) * 1461 // rows, "D")
    book = {"day": day, "x": x, "income": rng.lognormal(10, 0.5, rows), "home": rng.choice(["own", "rent"], rows)}
    return pd.DataFrame(book | {"bad": rng.random(rows) < expit(-2.3 + x)})


def study(book, **data):
    data = {"date": "day", "target": "bad", "observed_until": "2025-01", "features": ["x", "income", "home"]} | data
    config = {
        "data": data,
        "split": {"test_from": "2022-01-01"},
        "champion": {"name": "card", "type": "woe_logistic", "features": ["x"]},
    }
    return unwritten.study(pdbench.load_config(config), book)


def urgent(results):
    return {each["kind"]: each["message"] for each in results.manifest["findings"] if each["severity"] == "attention"}


def test_shares_ranges_and_outliers_by_window_are_those_that_pandas_gives():
    book = loans()
    book.loc[book.index % 10 == 0, "income"] = np.nan
    book.loc[book.index % 20 == 1, "income"] = -9
    book.loc[(book.index % 50 == 3) & (book["day"] >= "2022"), "home"] = "boat"
    results = study(book, special_values={"income": [-9]})
    found = results.tables["quality"].set_index(["feature", "window"])
    train, test = book[book["day"] < "2021"], book[book["day"] >= "2022"]
    first, third = train["income"][train["income"] > 0].quantile([0.25, 0.75])
    for window, part in (("train", train), ("test", test)):
        income, row = part["income"], found.loc["income", window]
        shares = [len(part), income.isna().mean(), (income == -9).mean()]
        assert row[["n", "missing", "special"]].tolist() == pytest.approx(shares)
        expected = np.quantile(income[income > 0], [0.01, 0.5, 0.99], method="inverted_cdf")
        assert row[["low", "median", "high"]].tolist() == pytest.approx(expected)
        assert row["outliers"] == pytest.approx((income > third + 3 * (third - first)).mean(), abs=1e-3)
    assert found.loc[("home", "test"), ["levels", "outliers"]].tolist() == pytest.approx(
        [3, (test["home"] == "boat").mean()]
    )
    assert "breaks" not in results.tables and "break" not in urgent(results)


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("income", lambda values: values / 12, "median: from"),
        ("income", lambda values: values.where(values.index % 2 == 0), "missing: from 0% to 50%"),
        ("home", lambda values: values.str.upper().str[0], "another mix of levels"),
    ],
)
def test_a_break_inside_the_training_window_is_dated_and_reaches_the_summary(column, change, words):
    book = loans()
    book[column] = book[column].where(book["day"] < "2020-04", change(book[column]))
    results = study(book)
    assert results.tables["breaks"][["feature", "month", "in_training"]].to_numpy().tolist() == [
        [column, "2020-04", True]
    ]
    assert f"{column} in 2020-04 ({words}" in urgent(results)["break"]
    assert "Breaks in the data" in [table.title for table in build_document(results).find(ReportTable)]


def test_a_feature_whose_move_explains_the_scores_is_named_and_one_that_merely_moved_is_not():
    book = loans()
    late = book["day"] >= "2022"
    results = study(book.assign(x=book["x"] + 0.7 * late, income=book["income"] * (1 + 2 * late)))
    assert "The move in x " in urgent(results)["moved_feature"]
    assert "break" not in urgent(results)
    assert "moved_feature" not in urgent(study(book.assign(income=book["income"] * (1 + 2 * late))))


def test_neither_chance_nor_a_steady_trend_is_a_break():
    found = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        drift = np.arange(36)[:, None] * (0.5 if seed % 2 else 0) + rng.normal(size=(36, 400))
        counts = np.array([np.bincount(np.floor(month).astype(int) + 6, minlength=32) for month in drift], float)
        found += bool(find_breaks(counts, 0.25, 0.05))
    assert found <= 5
