import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.data import read_book
from pdbench.splits import make_folds


@pytest.fixture(scope="module")
def loans():
    """Ten loans on the first of each month from 2018 to 2023, from 60 obligors."""
    number = np.arange(720)
    dates = np.repeat(pd.date_range("2018-01-01", periods=72, freq="MS"), 10)
    return pd.DataFrame({"date": dates, "bad": number % 5 == 0, "x": np.sin(number), "customer": number % 60})


def config(split, **data):
    return {
        "data": {"date": "date", "target": "bad", "features": ["x"]} | data,
        "split": split,
        "champion": {"name": "old", "type": "woe_logistic"},
        "challengers": [{"name": "new", "type": "calibrated", "base": "old"}],
    }


def windows(loans, split, **data):
    found = pdbench.check(config(split, **data), loans)["windows"]
    return [(each["window"], each["start"], each["end"], each["n"]) for each in found]


def test_a_horizon_lies_between_calibration_and_test_and_the_rest_trains(loans):
    assert windows(loans, {"test_from": "2023-01-01", "calibration_months": 3}) == [
        ("train", "2018-01-01", "2021-09-30", 450),
        ("calibration", "2021-10-01", "2021-12-31", 30),
        ("test", "2023-01-01", "2023-12-01", 120),
    ]


def test_where_obligors_repeat_a_gap_also_precedes_calibration(loans):
    found = windows(loans, {"test_from": "2023-01-01", "calibration_months": 3}, obligor="customer")
    assert found[0] == ("train", "2018-01-01", "2020-09-30", 330)


def test_rolling_folds_move_every_window_and_each_loan_is_accounted_for(loans):
    split = {"test_from": "2022-01-01", "test_months": 6, "folds": 2, "train_months": 12}
    assert windows(loans, split)[3:] == [
        ("train", "2020-01-01", "2020-12-31", 120),
        ("calibration", "2021-01-01", "2021-06-30", 60),
        ("test", "2022-07-01", "2022-12-31", 60),
    ]
    unused = pdbench.check(config(split), loans)["unused"]
    assert unused == {"before the first window": 180, "in a gap": 60, "after the last window": 120}


def test_a_short_gap_and_an_undated_split_are_findings(loans):
    for split, kind in (
        ({"test_from": "2023-01-01", "gap_months": 2}, "short_gap"),
        ({"random": 0.3}, "not_out_of_time"),
    ):
        assert kind in {finding["kind"] for finding in pdbench.check(config(split), loans)["findings"]}


def test_a_random_split_keeps_each_obligor_on_one_side_whatever_the_row_order(loans):
    study = pdbench.load_config(config({"random": 0.3}, obligor="customer"))

    def sides(frame):
        read = read_book(study, frame).loans
        return [set(frame["customer"].iloc[read.row[rows]]) for rows in make_folds(study, read)[0].windows().values()]

    train, calibration, test = sides(loans)
    assert len(test) == 18
    assert len(train | calibration | test) == len(train) + len(calibration) + len(test) == 60
    assert sides(loans.sample(frac=1, random_state=0)) == [train, calibration, test]


def test_a_column_names_each_loans_window(loans):
    marked = loans.assign(part=np.repeat(["test", "train", "calibration"], [100, 500, 120]))
    assert [(window, n) for window, *_, n in windows(marked, {"column": "part"})] == [
        ("train", 500),
        ("calibration", 120),
        ("test", 100),
    ]


@pytest.mark.parametrize(("test_from", "window"), [("2030-01-01", "test"), ("2019-04-01", "train")])
def test_an_empty_window_is_named_with_the_dates_there_are(loans, test_from, window):
    with pytest.raises(pdbench.InputError, match=f"split.test_from: the {window} window .* 2018-01-01 to 2023-12-01"):
        windows(loans, {"test_from": test_from})
