import numpy as np
import pandas as pd
import pytest

import pdbench
import unwritten
from pdbench.data import read_book
from pdbench.training.splits import make_folds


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
    loans = loans.assign(bad=loans.index % 7 == 0)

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


TIME_SPLIT = {"test_from": "2023-01-01", "calibration_months": 6}


def with_repeats(loans, *pairs):
    """Each loan has its own customer, but for these pairs of rows."""
    customer = np.arange(len(loans))
    for earlier, later in pairs:
        customer[later] = earlier
    return loans.assign(customer=customer)


@pytest.mark.parametrize("pair", [(718, 719), (0, 1), (0, 425), (410, 715)])
def test_a_repeated_customer_who_overlaps_nothing_costs_nothing(loans, pair):
    repeated = with_repeats(loans, pair)
    assert windows(repeated, TIME_SPLIT, obligor="customer") == windows(loans, TIME_SPLIT)
    study = pdbench.load_config(config(TIME_SPLIT, obligor="customer"))
    assert make_folds(study, read_book(study, repeated).loans)[0].gap_months == 0


def test_a_few_overlapping_loans_leave_the_calibration_window_and_are_counted(loans):
    found = pdbench.check(config(TIME_SPLIT, obligor="customer"), with_repeats(loans, (411, 421), (401, 452)))
    assert [each["n"] for each in found["windows"]] == [420, 58, 120]
    assert found["unused"] == {"within a horizon of the obligor's training loans": 2, "in a gap": 120}


@pytest.mark.parametrize("customers", [60, 300, 1_000, 3_000, 30_000])
def test_no_obligor_is_calibrated_on_within_a_horizon_of_its_training_loans(customers):
    rng = np.random.default_rng(customers)
    dates = pd.Timestamp("2018-01-01") + pd.to_timedelta(rng.integers(0, 2190, 3_000), "D")
    frame = pd.DataFrame({"date": dates, "bad": rng.random(3_000) < 0.2, "customer": rng.integers(0, customers, 3_000)})
    study = pdbench.load_config(config(TIME_SPLIT, obligor="customer"))
    read = read_book(study, frame.assign(x=rng.random(3_000))).loans
    (fold,) = make_folds(study, read)
    train, calibration = (frame.iloc[read.row[rows]] for rows in (fold.train, fold.calibration))
    pairs = train.merge(calibration, on="customer")
    assert (pairs["date_x"] + pd.DateOffset(months=12) < pairs["date_y"]).all()
    # Training loans are chosen by date alone, never by who comes back later.
    assert len(train) == (frame["date"] <= train["date"].max()).sum()
    assert fold.gap_months == (12 if customers <= 1_000 else 0)


def test_a_loan_known_by_its_year_is_fitted_on_only_if_the_whole_year_precedes_the_gap(loans):
    found = windows(loans.assign(date=loans["date"].dt.year), {"test_from": "2022-07-01", "calibration_months": 12})
    assert [(window, n) for window, *_, n in found] == [("train", 240), ("calibration", 120), ("test", 120)]


@pytest.mark.parametrize(("window", "rows"), [("train", range(420)), ("calibration", range(420, 480))])
def test_a_window_with_too_few_defaulted_obligors_is_refused(loans, window, rows):
    spared = loans.assign(bad=loans["bad"] & (~loans.index.isin(rows) | (loans.index == rows[0])))
    with pytest.raises(pdbench.InputError, match=f"the {window} window .* only 1 defaulted obligor,"):
        windows(spared, TIME_SPLIT)


def test_one_obligors_many_defaulted_rows_count_as_one(loans):
    one = loans.assign(customer=np.where(loans["bad"] & (loans.index < 420), -1, loans.index))
    with pytest.raises(pdbench.InputError, match="only 1 defaulted obligor,"):
        windows(one, TIME_SPLIT, obligor="customer")


def developed(until, split, **data):
    vendor = {"name": "vendor", "type": "scored", "column": "pd", "developed_until": until}
    challengers = [{"name": "new", "type": "woe_logistic"}] if split else []
    return config(split, **data) | {"champion": vendor, "challengers": challengers}


@pytest.mark.parametrize("split", [None, {"test_from": "2022-01-01"}, {"random": 0.5}])
def test_no_model_is_judged_on_a_scored_models_development_loans(loans, split):
    scored = loans.assign(pd=0.2)
    plain, kept_out = (
        unwritten.study(pdbench.load_config(developed(until, split)), scored) for until in (None, "2022-06")
    )
    later = plain.predictions[plain.predictions["date"] > "2022-06-30"]
    assert kept_out.predictions["row"].tolist() == later["row"].tolist()
    assert kept_out.manifest["windows"][:-1] == plain.manifest["windows"][:-1]
    left_out = kept_out.manifest["unused"]["in a scored model's development period"]
    assert left_out == len(plain.predictions) - len(later) > 0
    assert sum(kept_out.manifest["unused"].values()) + sum(each["n"] for each in kept_out.manifest["windows"]) == 720


def test_developed_until_needs_dates_and_later_loans(loans):
    with pytest.raises(pdbench.InputError, match=r"champion\.developed_until: needs each loan's date"):
        pdbench.check(developed("2022-06", None, date=None), loans.assign(pd=0.2))
    with pytest.raises(pdbench.InputError, match=r"champion\.developed_until: every loan in .* fold 2022-01"):
        pdbench.check(
            developed("2022-06", {"test_from": "2022-01", "test_months": 6, "folds": 2}), loans.assign(pd=0.2)
        )


def trained(split, **data):
    return config(split, **data) | {"challengers": []}


@pytest.mark.parametrize("keys", [{"id": "customer"}, {"obligor": "customer"}])
def test_a_panel_split_by_row_is_asked_about(loans, keys):
    by_row = loans.assign(part=np.where(loans.index % 7 < 2, "test", "train"))
    with pytest.raises(pdbench.InputError, match=r"both sides of the split, such as 'customer'.*`shared_loans: allow`"):
        pdbench.check(trained({"column": "part"}, **keys), by_row)
    allowed = pdbench.check(trained({"column": "part", "shared_loans": "allow"}, **keys), by_row)
    assert "shared_obligors" in {each["kind"] for each in allowed["findings"]}


def test_a_panel_whose_test_rows_come_a_horizon_later_is_not_asked_about(loans):
    apart = loans[loans["date"].dt.year != 2022]
    apart = apart.assign(part=np.where(apart["date"] < "2022", "train", "test"))
    assert pdbench.check(trained({"column": "part"}, id="customer"), apart)["windows"][-1]["n"] == 120


def test_a_loan_that_changes_obligor_is_asked_about_in_a_random_split(loans):
    with pytest.raises(pdbench.InputError, match="both sides of the split"):
        pdbench.check(trained({"random": 0.3}, id="customer", obligor="who"), loans.assign(who=loans.index))


def test_copied_rows_are_asked_about_but_loans_alike_by_chance_are_not(loans):
    study = trained({"random": 0.3}, date=None)
    with pytest.raises(pdbench.InputError, match="being copies of other rows"):
        pdbench.check(study, pd.concat([loans, loans[loans["bad"]]]))
    alike = loans.assign(x=np.random.default_rng(0).integers(0, 300, 720))
    assert pdbench.check(study, alike)["windows"][-1]["n"] == 216


def test_a_panel_with_a_short_gap_is_asked_about(loans):
    with pytest.raises(pdbench.InputError, match=r"both sides of the split.*Remove `gap_months`"):
        pdbench.check(trained({"test_from": "2023-01", "gap_months": 0}, id="customer"), loans)
    assert pdbench.check(trained({"test_from": "2023-01"}, id="customer"), loans)["windows"][-1]["n"] == 120


def test_monitoring_leaves_out_development_loans_too(loans, tmp_path):
    scored = loans.assign(pd=0.2)
    study = pdbench.run(developed("2022-06", None), scored, out=tmp_path / "study", mlflow=False)
    review = pdbench.monitor(study.folder, scored, observed_until="2025-12-31", mlflow=False)
    assert len(review.predictions) == 180 and sum(review.manifest["exclusions"].values()) == 540
