"""What stops a study until the user settles it: maturity, vague dates, the flag's direction, codes, and amounts."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from pdbench.data import Known, read_book
from pdbench.data.codes import evident_codes

RATES = runpy.run_path(str(Path(__file__).parents[2] / "experiments/uncertainty/maturity_rates.py"))
POINTS = {"kind": "points", "points": 700, "odds": 13, "pdo": 35}


@pytest.fixture(scope="module")
def book():
    """Loans of 2019 to 2022, of which `pd` is the true PD."""
    rng, n = np.random.default_rng(0), 8_000
    risk = rng.normal(size=n)
    opened = pd.Timestamp("2019-01-01") + pd.to_timedelta(rng.integers(0, 1461, n), "D")
    bad = rng.random(n) < expit(risk - 2.6)
    bad_on = (opened + pd.to_timedelta(rng.integers(90, 365, n), "D")).where(bad)
    columns = {"pd": expit(risk - 2.6), "points": (700 - 50 * risk).round(), "bad": bad.astype(int), "bad_on": bad_on}
    return pd.DataFrame({"opened": opened} | columns)


def config(champion=None, split=None, **data):
    champion = {"name": "old", "type": "scored", "column": "pd"} | (champion or {})
    return pdbench.load_config(
        {"data": {"date": "opened", "target": "bad"} | data, "champion": champion, "split": split}
    )


def doubts(read):
    return [each.message for each in read.findings if "look immature" in each.message]


@pytest.fixture(scope="module")
def young(book):
    return book.assign(bad=(book["bad_on"] <= "2022-12-31").astype(int))


def test_young_loans_marked_good_are_asked_about_and_settled_by_observed_until(young):
    with pytest.raises(pdbench.InputError, match=r"data\.observed_until: the latest loans look immature"):
        pdbench.check(config(), young)
    read = read_book(config(observed_until="2022-12"), young)
    assert read.exclusions == {"immature cohort": (young["opened"] >= "2022").sum()} and not doubts(read)


def test_an_observed_until_that_seems_too_late_is_obeyed_and_doubted(young):
    read = read_book(config(observed_until="2030-12"), young)
    assert len(read.loans) == len(young) and doubts(read)


def test_young_loans_that_no_window_comes_near_are_not_asked_about(young):
    assert pdbench.check(config(split={"test_from": "2020-01", "test_months": 12}), young)["data"]["loans"] == 8_000
    with pytest.raises(pdbench.InputError, match="observed_until"):
        pdbench.check(config(split={"test_from": "2021-07", "test_months": 12}), young)


def test_cohorts_with_no_outcome_at_all_are_not_asked_about(book):
    assert not doubts(read_book(config(), book.assign(bad=book["bad"].where(book["opened"] < "2022"))))


def test_a_stray_late_date_hides_no_immature_cohort(young):
    stray = young.assign(bad_on=young["bad_on"].where(young["bad"] == 1))
    stray.loc[0, "opened"] = pd.Timestamp("2032-01-01")
    for outcome in ({}, {"target": None, "default_date": "bad_on"}):
        with pytest.raises(pdbench.InputError, match="look immature"):
            read_book(config(**outcome), stray)


@pytest.mark.parametrize("case", ["the same, persistent", "sampled and weighted", "one dominant weight"])
def test_a_mature_book_is_seldom_asked(case):
    assert RATES["share_asked"](RATES["MATURE"][case], 20, seed=1) <= 0.05


@pytest.mark.parametrize("case", ["running loans left blank", "running loans removed", "monthly panel"])
def test_an_immature_book_is_asked(case):
    assert RATES["share_asked"](RATES["IMMATURE"][case], 5, seed=1) >= 0.8


@pytest.mark.parametrize(
    ("cut", "first_immature"),
    [
        (lambda days: days.dt.year, "2022-01-01"),
        (lambda days: days.dt.to_period("Y").dt.to_timestamp(), "2022-01-01"),
        (lambda days: days.dt.to_period("Q"), "2022-04-01"),
        (lambda days: days.dt.to_period("Q").dt.to_timestamp(), "2022-04-01"),
        (lambda days: days.dt.strftime("%b-%Y"), "2022-05-01"),
    ],
)
def test_a_period_is_mature_only_when_its_last_day_is(book, cut, first_immature):
    read = read_book(config(observed_until="2023-05-15"), book.assign(opened=cut(book["opened"])))
    assert read.exclusions == {"immature cohort": (book["opened"] >= first_immature).sum()}


def test_new_years_day_is_a_day_in_a_panel_or_when_the_config_says_so(book):
    starts = book.assign(opened=book["opened"].dt.to_period("Y").dt.to_timestamp())
    starts["loan"] = starts.groupby("opened").cumcount()
    for keys in ({"id": "loan"}, {"period_day": "first"}):
        assert not read_book(config(observed_until="2023-01-31", **keys), starts).exclusions


def test_a_year_that_leaves_outcomes_in_doubt_is_asked_about(book):
    by_year, keys = book.assign(opened=book["opened"].dt.year), {"target": None, "default_date": "bad_on"}
    with pytest.raises(pdbench.InputError, match=r"'opened' gives only a quarter or a year.*`period_day: last`"):
        read_book(config(observed_until="2024-12", **keys), by_year)
    read = read_book(config(observed_until="2024-12", period_day="last", **keys), by_year)
    year_end = pd.to_datetime(by_year["opened"].astype(str) + "-12-31")
    assert read.exclusions == {"defaulted before its own date": (book["bad_on"] < year_end).sum()}
    assert read.loans.defaulted.sum() == (book["bad_on"] >= year_end).sum()


@pytest.mark.parametrize("monthly", [["opened"], ["bad_on"], ["opened", "bad_on"]])
def test_dates_known_to_the_month_lose_no_default(book, monthly):
    book = book.assign(bad_on=book["bad_on"].mask(book["bad"] * (book.index % 2) == 1, book["opened"]))
    written = book.assign(**{name: book[name].dt.strftime("%Y-%m") for name in monthly})
    read = read_book(config(target=None, default_date="bad_on", observed_until="2024-12"), written)
    assert read.loans.defaulted.sum() == book["bad"].sum() and not read.exclusions


def test_a_flag_that_is_mostly_one_is_asked_about_unless_weights_or_labels_explain_it(book):
    flipped = book.assign(bad=1 - book["bad"])
    with pytest.raises(pdbench.InputError, match=r"data\.target: 'bad' is 1 for 9\d%.*bad: \[0\], good: \[1\]"):
        pdbench.check(config(), flipped)
    read = read_book(config(target={"column": "bad", "bad": [0], "good": [1]}), flipped)
    assert read.loans.defaulted.sum() == book["bad"].sum()
    sample = book[(book["bad"] == 1) | (book.index % 40 == 0)]
    assert read_book(config(weight="w"), sample.assign(w=40 - 39 * sample["bad"])).loans.defaulted.mean() > 0.6
    assert read_book(config(target={"column": "bad", "bad": [1], "good": [0]}), sample).loans.defaulted.mean() > 0.6


@pytest.mark.parametrize("code", [9999, 999, -1, 0, 32767])
@pytest.mark.parametrize("kind", [POINTS, {"kind": "rank", "higher_is": "safer"}])
def test_a_code_among_scores_is_asked_about_and_never_scored(book, kind, code):
    coded, kind = book.assign(pd=book["points"].mask(book.index % 20 == 0, code)), kind | {"missing": "exclude"}
    with pytest.raises(pdbench.InputError, match=rf"`special_values: \[{code}\]`"):
        read_book(config(kind), coded)
    for declared in (config(kind | {"special_values": code}), config(kind, special_values={"pd": [code]})):
        assert read_book(declared, coded).exclusions == {"no score from old": 400}
    assert len(read_book(config(kind | {"real_values": code}), coded).loans) == len(book)


@pytest.mark.parametrize(
    ("kind", "score"), [({}, 0.1), ({"kind": "percent"}, 10), ({"kind": "grade", "scale": {"A": 0.1}}, "A")]
)
def test_a_declared_code_is_no_score_of_any_kind(book, kind, score):
    coded = book.assign(pd=[99, score] * 4_000)
    read = read_book(config(kind | {"special_values": 99, "missing": "exclude"}), coded)
    assert read.exclusions == {"no score from old": 4_000}


def test_codes_at_both_ends_are_found_and_honest_scores_hold_none():
    rng = np.random.default_rng(0)
    assert evident_codes(np.r_[rng.integers(300, 851, 500), [1, 4, 9998, 9999] * 5]) == [1, 4, 9998, 9999]
    for _ in range(100):
        n = rng.integers(10, 3_000)
        honest = (
            rng.lognormal(3, 2, n).round(),
            rng.normal(900, 80, n).clip(0, 999).round(),
            rng.poisson(1.5, n),
            rng.integers(1, 23, n),
            rng.choice([0.03, 0.1, 0.5, 1, 2, 4, 9], n + 100),
        )
        assert [evident_codes(scores.astype(float)) for scores in honest] == [[]] * 5


def test_a_saved_model_gives_a_code_no_pd(book, tmp_path):
    coded = book.assign(pd=book["points"].mask(book.index % 20 == 0, 9999))
    study = config(POINTS | {"missing": "exclude"}, special_values={"pd": [9999]})
    model = pdbench.load_model(pdbench.run(study, coded, out=tmp_path / "run", mlflow=False).folder, "old")
    assert model.predict(pd.DataFrame({"pd": [9999, 700]})) == pytest.approx([np.nan, 1 / 14], nan_ok=True)
    with pytest.raises(pdbench.InputError, match="-1 in row 1"):
        model.predict(pd.DataFrame({"pd": [-1]}))


def test_realised_loss_needs_exposure_except_in_monitoring_an_earlier_study(book):
    study, lost = config(realised_loss="lost"), book.assign(lost=5_000.0 * book["bad"])
    with pytest.raises(pdbench.InputError, match=r"data\.realised_loss: needs `exposure`"):
        pdbench.check(study, lost)
    newer = read_book(study, lost, known=Known({}, {}))
    assert newer.loans.realised_loss is None and list(newer.changes.values()) == [book["bad"].sum()]


@pytest.mark.parametrize(("role", "value"), [("weight", 1e300), ("weight", 1e-300), ("exposure", 1e300)])
def test_an_amount_too_extreme_to_compute_with_is_refused(book, role, value):
    with pytest.raises(pdbench.InputError, match=rf"data\.{role}: 'amount' must hold .* in row 1\)"):
        pdbench.check(config(**{role: "amount"}), book.assign(amount=np.r_[value, np.ones(len(book) - 1)]))


@pytest.mark.parametrize(("weight", "exposure"), [(1e15, 1e20), (1e-15, 1e-300)])
def test_the_most_extreme_amounts_allowed_give_the_usual_gini(book, weight, exposure):
    keys = {"target": "bad", "champion": "pd", "challengers": "pd"}
    extreme = pdbench.compare(book.assign(w=weight, e=exposure), weight="w", data={"exposure": "e"}, **keys)
    assert extreme.league().loc["pd", "gini"] == pytest.approx(pdbench.metrics.gini(book["bad"], book["pd"]))


def test_a_feature_of_dates_in_digits_is_not_taken_for_amounts(book):
    digits = book.assign(opened=book["opened"].dt.strftime("%d%m%Y").astype(int))
    assert read_book(config(date_format="%d%m%Y", features=["points"]), digits).features.described["points"]
    with pytest.raises(pdbench.InputError, match="'born' holds dates"):
        read_book(config(date_format="%d%m%Y", features=["born"]), digits.assign(born=digits["opened"] - 28))


@pytest.mark.parametrize("stored", [lambda days: days, lambda days: days.dt.strftime("%d%b%Y:00:00:00")])
@pytest.mark.parametrize(
    ("day", "share", "keys"),
    [("1960-01-01", 1, {"observed_until": "2024-12"}), ("1970-01-01", 0.1, {}), ("2099-12-31", 1, {})],
)
def test_a_default_date_that_stands_for_none_is_asked_about(day, share, keys, stored, book):
    keys = keys | {"target": None, "default_date": "bad_on"}
    filled = book["bad_on"].mask(book["bad_on"].isna() & (book.index < share * len(book)), pd.Timestamp(day))
    written = book.assign(bad_on=stored(filled))
    with pytest.raises(pdbench.InputError, match=f"the same default date in 'bad_on'.*`missing_values: {day}`"):
        read_book(config(**keys), written)
    settled, clean = read_book(config(missing_values=day, **keys), written), read_book(config(**keys), book)
    assert settled.exclusions == clean.exclusions and np.array_equal(settled.loans.defaulted, clean.loans.defaulted)


def test_a_common_default_date_that_has_one_reading_is_not_asked_about(book):
    keys = {"target": None, "default_date": "bad_on", "observed_until": "2024-12"}
    far_ahead = book.assign(bad_on=book["bad_on"].fillna(pd.Timestamp("2099-12-31")))
    assert read_book(config(**keys), far_ahead).loans.defaulted.sum() == book["bad"].sum()
    old_defaults = book.assign(bad_on=book["bad_on"].mask(book.index < 400, pd.Timestamp("2018-12-31")))
    assert read_book(config(**keys), old_defaults).exclusions == {"defaulted before its own date": 400}


@pytest.mark.parametrize("keys", [{}, {"date": None}, {"features": ["points"]}])
@pytest.mark.parametrize("times", [lambda n: 2, lambda n: 12, lambda n: np.arange(n) % 4 + 1])
def test_a_book_that_is_mostly_copies_is_asked_about(times, keys, book):
    joined = book.loc[book.index[:1_500].repeat(times(1_500))].reset_index(names="who").assign(row=lambda x: x.index)
    with pytest.raises(pdbench.InputError, match="rows hold only 1,500 different loans"):
        read_book(config(**keys), joined)
    for answer in ({"obligor": "who"}, {"id": "row"}):
        assert len(read_book(config(**keys, **answer), joined).loans) == len(joined)


def test_a_few_repeats_and_the_ties_of_coarse_data_are_not_taken_for_copies(book):
    rounded = book.assign(pd=book["pd"].round(3))
    books = {
        "a tenth twice": (pd.concat([book, book[:800]]), []),
        "grades": (book.assign(pd=book["pd"].round(1)), []),
        "rounded PDs": (rounded, []),
        "rounded PDs beside a leak": (rounded.assign(leak=book["bad"]), ["leak", "points"]),
    }
    for loans, features in books.values():
        assert len(read_book(config(date=None, features=features), loans).loans) == len(loans)
