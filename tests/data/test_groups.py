"""Grouped rows give the results of the same loans one to a row."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import pdbench
from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.support.errors import InputError

CHAMPION = {"name": "scale", "type": "scored", "column": "pd"}
SP_FILE = "sp_defaults_1981_2000.csv"


def cohorts(years=range(2010, 2018), seed=0):
    random = np.random.default_rng(seed)
    scale = {"A": 0.01, "B": 0.04, "C": 0.1, "D": 0.25}
    rows = [(year, grade, sector, scale[grade]) for year in years for grade in scale for sector in ("trade", "works")]
    groups = pd.DataFrame(rows, columns=["year", "grade", "sector", "pd"])
    groups["n"] = random.integers(20, 90, len(groups))
    groups["defaults"] = random.binomial(groups["n"], 1.2 * groups["pd"])
    return groups


def one_to_a_row(groups):
    loans = []
    for group in groups.to_dict("records"):
        for number in range(group["n"]):
            loans.append(group | {"defaults": int(number < group["defaults"])})
    return pd.DataFrame(loans).sample(frac=1, random_state=1)


def in_pairs(groups):
    goods = groups.assign(bad=0, n=groups["n"] - groups["defaults"])
    return pd.concat([goods, groups.assign(bad=1, n=groups["defaults"])]).drop(columns="defaults")


def study(**data):
    return {"data": {"date": "year", "target": "defaults", "count": "n"} | data, "champion": CHAMPION}


def read(frame, **data):
    return read_book(load_config(study(**data)), frame)


def assert_same_results(grouped, single):
    pd.testing.assert_frame_equal(grouped.metrics, single.metrics, check_exact=True)
    assert grouped.verdict == single.verdict
    assert grouped.tables.keys() == single.tables.keys()
    for name, table in single.tables.items():
        pd.testing.assert_frame_equal(grouped.tables[name], table, check_exact=True, obj=name)
    assert grouped.manifest["windows"] == single.manifest["windows"]
    assert grouped.manifest["exclusions"] == single.manifest["exclusions"]


@pytest.mark.parametrize("split", [{"test_from": "2016-01"}, {"random": 0.3}])
def test_a_study_and_its_monitoring_equal_those_of_the_loans_one_to_a_row(tmp_path, split):
    def run(name, prepare, **keys):
        prepare(cohorts()).to_csv(tmp_path / f"{name}.csv", index=False)
        config = study(path=str(tmp_path / f"{name}.csv"), features=["grade", "sector"], segments=["sector"], **keys)
        config |= {"split": split, "challengers": [{"name": "scorecard", "type": "woe_logistic"}]}
        results = pdbench.run(config, out=tmp_path / name, mlflow=False, fresh=True)
        newer = prepare(cohorts(range(2019, 2023), seed=1))
        return results, pdbench.monitor(results.folder, newer, out=tmp_path / f"{name}_later", mlflow=False)

    grouped, grouped_later = run("grouped", lambda groups: groups)
    single, single_later = run("single", one_to_a_row, count=None)
    assert_same_results(grouped, single)
    assert_same_results(grouped_later, single_later)
    assert (grouped.record.data.rows_read, grouped.record.data.loans_read) == (64, cohorts()["n"].sum())
    assert pdbench.verify(grouped.folder).ok


def test_new_groups_are_scored_with_no_count_and_monitored_with_no_outcome(tmp_path):
    config = study(features=["grade"], observed_until="2019-01") | {"split": {"test_from": "2016-01"}}
    config["champion"] = {"name": "scorecard", "type": "woe_logistic"}
    folder = pdbench.run(config, cohorts(), out=tmp_path / "study", mlflow=False).folder
    newer = cohorts([2020]).drop(columns="defaults")
    later = pdbench.monitor(folder, newer, out=tmp_path / "later", observed_until="2020-12-31", mlflow=False)
    assert later.manifest["exclusions"] == {"immature cohort": newer["n"].sum()}
    assert len(pdbench.load_model(folder, "scorecard").predict(newer[["grade"]])) == len(newer)


@pytest.mark.parametrize("seed", range(5))
def test_each_loan_points_at_its_group_and_every_loan_is_accounted_for(seed):
    groups = cohorts(seed=seed).astype({"defaults": float})
    groups.loc[3, ["n", "defaults"]] = 0
    groups.loc[5, "defaults"] = np.nan
    book = read(groups, observed_until="2030-01")
    judged = groups.drop([3, 5])
    by_row = pd.Series(book.loans.defaulted).groupby(book.loans.row).agg(["size", "sum"])
    assert by_row.to_numpy().tolist() == judged[["n", "defaults"]].to_numpy().tolist()
    assert (book.rows_read, book.loans_read) == (64, groups["n"].sum())
    assert book.exclusions == {"missing outcome": groups.loc[5, "n"]}
    assert book.changes == {"n: rows with a count of 0, which hold no loan": 1}


@pytest.mark.parametrize(
    ("column", "value", "expected"),
    [
        ("n", 40.5, "whole numbers of loans"),
        ("n", -3, "0 or more"),
        ("n", np.nan, "on every row"),
        ("defaults", -1, "0 or more"),
        ("defaults", 500, "no more defaults than 'n'"),
        ("defaults", 0.04, "If it is a rate"),
        ("pd", np.nan, "a score for every loan"),
    ],
)
def test_an_error_names_the_files_own_row(tmp_path, column, value, expected):
    groups = cohorts().astype({column: float})
    groups.loc[10, column] = value
    groups.to_csv(tmp_path / "groups.csv", index=False)
    with pytest.raises(InputError, match=rf"{expected}") as caught:
        read(None, path=str(tmp_path / "groups.csv"))
    assert "1 of 64 values" in str(caught.value)
    assert str(caught.value).count("in row 12") == 1


@pytest.mark.parametrize("count", [1e6, 1e300, np.inf])
def test_too_many_loans_are_refused_before_any_is_made(count):
    with pytest.raises(InputError, match="over the limit of 10,000,000"):
        read(cohorts().assign(n=count))


@pytest.mark.parametrize("key", ["id", "obligor", "exposure"])
def test_a_role_with_two_readings_is_refused(key):
    with pytest.raises(InputError, match=rf"data\.{key}"):
        load_config(study(**{key: "grade"}))


def test_amounts_are_totals_or_each_loans_own_as_the_config_says():
    groups = cohorts().assign(ead=1_000.0, loss=lambda each: 50.0 * (each["defaults"] > 0))
    totals = read(groups, exposure="ead", realised_loss="loss", amounts_per="row").loans
    assert (totals.exposure.sum(), totals.realised_loss.sum()) == pytest.approx((64_000, groups["loss"].sum()))
    own = read(groups, exposure="ead", realised_loss="loss", amounts_per="loan").loans
    assert own.exposure.sum() == 1_000 * groups["n"].sum()
    assert own.realised_loss.sum() == 50 * groups["defaults"].sum()


def test_a_flag_of_whole_rows_is_asked_about_and_labels_settle_it():
    pairs = in_pairs(cohorts())
    with pytest.raises(InputError, match=r"bad: \[1\], good: \[0\]"):
        read(pairs, target="bad")
    loans = read(pairs, target={"column": "bad", "bad": [1], "good": [0]}).loans
    assert (len(loans), loans.defaulted.sum()) == (cohorts()["n"].sum(), cohorts()["defaults"].sum())


def test_a_low_default_book_with_one_default_at_most_on_a_row_is_not_asked_about():
    groups = cohorts().assign(defaults=(np.arange(64) % 8 == 7).astype(int))
    assert read(groups).loans.defaulted.sum() == 8


def test_a_count_of_survivors_is_asked_about():
    with pytest.raises(InputError, match="If it counts the good loans"):
        read(cohorts().eval("defaults = n - defaults"))


def test_subtotals_are_refused_until_they_are_filtered_out():
    groups = cohorts()
    totals = groups.groupby("year", as_index=False)[["n", "defaults"]].sum().assign(grade="All", pd=0.1)
    both = pd.concat([groups, totals])
    with pytest.raises(InputError, match="count twice"):
        read(both)
    book = read(both, where="grade <> 'All'")
    assert [len(book.loans), *book.exclusions.values()] == [groups["n"].sum()] * 2


def test_a_filtered_row_needs_no_valid_count_and_derived_columns_serve_as_counts():
    groups = cohorts().eval("rate = defaults / n").drop(columns="defaults").astype({"n": object})
    groups.loc[groups["grade"] == "A", "n"] = "withheld"
    book = read(groups, where="grade <> 'A'", derive={"defaults": "round(rate * n)"})
    judged = cohorts().query("grade != 'A'")
    assert (len(book.loans), book.loans.defaulted.sum()) == (judged["n"].sum(), judged["defaults"].sum())


def test_groups_that_default_whole_are_neither_copies_nor_loans_on_both_sides():
    random = np.random.default_rng(0)
    groups = pd.DataFrame({"pd": random.uniform(0.1, 0.3, 300), "x": random.normal(size=300), "n": 3})
    groups["defaults"] = 3 * (random.random(300) < groups["pd"])
    config = study(date=None, features=["x"])
    config |= {"split": {"random": 0.3}, "challengers": [{"name": "scorecard", "type": "woe_logistic"}]}
    assert pdbench.check(config, groups)["data"]["loans"] == 900


@pytest.mark.parametrize("date", ["year", None])
def test_counts_given_as_weights_are_asked_about(date):
    with pytest.raises(InputError, match="`count: n`"):
        read(in_pairs(cohorts()), date=date, count=None, weight="n", target="bad", segments=["sector"])
    with pytest.raises(InputError, match="`count: n`"):
        read(cohorts(), date=date, count=None, weight="n")


@pytest.mark.parametrize("design", ["goods sampled", "by grade", "survey", "matched"])
def test_real_sampling_weights_are_not_asked_about(design):
    random = np.random.default_rng(0)
    loans = one_to_a_row(cohorts())
    loans = loans[(loans["defaults"] == 1) | (random.random(len(loans)) < 0.2)]
    if design == "matched":
        loans = loans.drop_duplicates(["year", "pd", "defaults"])
    of_goods = {"by grade": (1 / loans["pd"]).round(), "survey": random.integers(1, 5_000, len(loans))}.get(design, 5)
    loans = loans.assign(w=np.where(loans["defaults"] == 1, 1, of_goods))
    assert len(read(loans, count=None, weight="w").loans) == len(loans)


def test_the_sp_counts_give_the_exact_p_value_which_as_weights_they_hide(real_data):
    groups = pd.read_csv(real_data / SP_FILE).rename(columns={"Obligors": "n", "Defaults": "defaults"})
    groups["pd"] = groups["rating"].map({"A": 0.0005, "BBB": 0.002, "BB": 0.008, "B": 0.035, "CCC": 0.15})
    expected = binom.sf(675 - 1, 40_731, np.average(groups["pd"], weights=groups["n"]))

    def binomial_test(frame, **keys):
        tests = pdbench.run(study(date=None, **keys), frame, mlflow=False).tables["backtests"]
        return tests.query("model == 'scale' and grade == 'all' and test == 'binomial'").iloc[0]

    counted = binomial_test(groups)
    assert (counted["p_value"], counted["light"]) == (pytest.approx(expected, rel=1e-6, abs=0), "red")
    pairs = in_pairs(groups).assign(row=range(200))
    as_weights = {"count": None, "weight": "n", "target": "bad"}
    with pytest.raises(InputError, match="`count: n`"):
        binomial_test(pairs, **as_weights)
    assert binomial_test(pairs, id="row", **as_weights)["light"] == "green"


def test_the_shipped_study_of_sp_grades_judges_every_obligor_of_its_test_years(real_data, tmp_path):
    (tmp_path / "data").mkdir()
    shutil.copy(real_data / SP_FILE, tmp_path / "data")
    config = shutil.copy(Path(__file__).parents[2] / "configs" / "sp_grades.yaml", tmp_path)
    loans = pdbench.run(config, mlflow=False).predictions
    tested = pd.read_csv(real_data / SP_FILE).query("year >= 1993")
    assert (len(loans), loans["defaulted"].sum()) == (tested["Obligors"].sum(), tested["Defaults"].sum())
    assert loans.groupby("rating", observed=True)["pd:scorecard"].mean().idxmax() == "CCC"


def test_true_and_false_are_no_numbers_of_defaults():
    keys = {"derive": {"failed": "defaults > 0"}}
    with pytest.raises(InputError, match="'failed' is true or false"):
        read(cohorts(), target="failed", **keys)
    book = read(cohorts(), target={"column": "failed", "bad": [True], "good": [False]}, **keys)
    assert book.loans.defaulted.sum() == cohorts().query("defaults > 0")["n"].sum()
