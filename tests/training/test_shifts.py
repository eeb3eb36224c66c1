import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import pdbench
from pdbench.models.profiles import columns_of, profile_columns
from pdbench.models.shifts import Expected, find_shifts
from pdbench.support.errors import InputError

FEATURES = ["rate", "income", "years", "months", "term", "arrears", "product", "value", "joined", "jobless", "bureau"]


def loans(rows=4000, seed=0, year=2018):
    """Three years of loans. Only mortgages have a property's value, and they are far larger than cards."""
    rng = np.random.default_rng(seed)
    x, product = rng.normal(size=rows), rng.choice(["card", "auto", "mortgage"], rows, p=[0.7, 0.25, 0.05])
    opened = pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(0, 1095, rows), "D")
    pds = expit(-2.2 + x)
    columns = {
        "opened": opened,
        "rate": (0.13 + 0.025 * x).round(4),
        "income": (np.exp(10.8 + 0.6 * rng.normal(size=rows)) * np.where(product == "mortgage", 8, 1)).round(),
        "years": rng.integers(0, 11, rows),
        "months": rng.exponential(70, rows).round(),
        "term": rng.choice([36, 60], rows),
        "arrears": rng.poisson(0.4, rows),
        "product": product,
        "value": np.where(product == "mortgage", rng.integers(100, 900, rows) * 1000, np.nan),
        "joined": opened - pd.to_timedelta(rng.integers(0, 90, rows), "D"),
        "jobless": 4 + (opened.year - 2018) + opened.month / 10,
        "bureau": np.where(rng.random(rows) < 0.05, -9, (600 - 30 * logit(pds)).round()),
        "old": pds,
        "points": (600 - 20 / np.log(2) * (logit(pds) + np.log(50))).round(),
    }
    return pd.DataFrame(columns | {"bad": (rng.random(rows) < pds).astype(int)})


NEW = loans(3000, seed=1, year=2021)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    data = {"target": "bad", "date": "opened", "features": FEATURES, "special_values": {"bureau": [-9]}}
    card = {
        "name": "card",
        "type": "scored",
        "column": "points",
        "kind": "points",
        "points": 600,
        "odds": 50,
        "pdo": 20,
    }
    config = {
        "data": data | {"observed_until": "2022-01-01"},
        "split": {"test_from": "2020-07-01", "gap_months": 0},
        "champion": {"name": "old", "type": "scored", "column": "old"},
        "challengers": [
            {"name": "xgb", "type": "xgboost", "params": {"n_estimators": 10}},
            {"name": "scorecard", "type": "woe_logistic", "features": ["rate", "term"], "params": {"min_iv": 0.1}},
            card,
        ],
    }
    return pdbench.run(config, loans(), out=tmp_path_factory.mktemp("shifts") / "run", mlflow=False).folder


@pytest.fixture(scope="module")
def model(folder):
    return pdbench.load_model(folder, "xgb")


BROKEN = {
    "percent for a fraction": ("rate", NEW.rate * 100),
    "a fraction for percent": ("jobless", NEW.jobless / 100),
    "thousands for units": ("income", NEW.income / 1000),
    "cents for units": ("income", NEW.income * 100),
    "monthly for yearly": ("income", NEW.income / 12),
    "months for years": ("years", NEW.years * 12),
    "years for months": ("months", NEW.months / 12),
    "whole years for months": ("months", (NEW.months / 12).round()),
    "a term in years": ("term", NEW.term // 12),
    "a third of the file in percent": ("rate", NEW.rate * np.where(NEW.index % 3, 1, 100)),
    "half of the file monthly": ("income", NEW.income / np.where(NEW.index % 2, 1, 12)),
    "a negated amount": ("income", -NEW.income),
    "a negated count": ("years", -NEW.years),
    "zeros for three in four": ("income", NEW.income.where(NEW.index % 4 == 0, 0)),
    "a code for three in four": ("income", NEW.income.where(NEW.index % 4 == 0, 999)),
    "blank for three in four": ("income", NEW.income.where(NEW.index % 4 == 0)),
    "blank": ("income", np.nan),
    "blank for nine in ten": ("income", NEW.income.where(NEW.index % 10 == 0)),
    "blank where it is due": ("value", np.nan),
    "zeros": ("income", 0),
    "zeros for a term": ("term", 0),
    "zeros in a count": ("arrears", 0),
    "a special code": ("bureau", -9),
    "a code of its own": ("months", 999),
    "minus one": ("years", -1),
    "the mean": ("income", 61234.5),
    "a blank category": ("product", None),
    "a placeholder": ("product", "Unknown"),
    "recoded levels": ("product", NEW["product"].str[0]),
}
ORDINARY = {
    "later loans": NEW,
    "dearer and richer": NEW.assign(rate=NEW.rate * 2, income=NEW.income * 3),
    "a crisis": NEW.assign(jobless=12.5, arrears=NEW.arrears * 3 + 1),
    "a series that turns negative": NEW.assign(jobless=-NEW.jobless)[NEW.opened < "2022-01-01"],
    "as many mortgages as cards": pd.concat([NEW[NEW["product"] == each][:120] for each in ("card", "mortgage")]),
    "mortgages": NEW[NEW["product"] == "mortgage"],
    "cards": NEW[NEW["product"] == "card"],
    "one term": NEW[NEW.term == 60],
    "young accounts": NEW[NEW.months < 12],
    "one day": NEW.assign(joined=pd.Timestamp("2024-05-01"), jobless=5.3),
    "a new product beside the old": NEW.assign(product=NEW["product"].where(NEW.index % 2 == 0, "lease")),
    "a third more blanks": NEW.assign(income=NEW.income.where(NEW.index % 3 > 0)),
    "one blank loan": NEW[:1].assign(income=np.nan, months=0, product="lease"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_column_is_named_and_can_be_accepted(model, fault):
    column, values = BROKEN[fault]
    broken = NEW.assign(**{column: values})
    with pytest.raises(InputError, match=f"--accept-shift {column}[` ]"):
        model.predict(broken)
    assert list(model.score(broken, accept_shift=[column]).shifts) == [column]


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_files_pass(model, case):
    assert np.isfinite(model.predict(ORDINARY[case])).all()


def test_one_loan_passes_however_extreme_unless_it_is_in_other_units(model):
    extremes = {pick(NEW[name]) for name in ("rate", "income", "months") for pick in (np.argmin, np.argmax)}
    assert all(len(model.predict(NEW.iloc[[row]])) == 1 for row in extremes)
    with pytest.raises(InputError, match="'rate' seems to be in other units"):
        model.predict(NEW[:1].assign(rate=13.5))


def test_a_feature_that_the_scorecard_dropped_raises_no_question(folder):
    scorecard = pdbench.load_model(folder, "scorecard")
    assert (scorecard.predict(NEW.assign(term=np.nan)) == scorecard.predict(NEW)).all()


@pytest.mark.parametrize(
    ("name", "column", "values"),
    [("old", "old", NEW.old / 100), ("old_recalibrated", "old", 0.0), ("card", "points", NEW.points / 10)],
)
def test_a_scored_models_column_is_checked_in_its_own_units(folder, name, column, values):
    scored = pdbench.load_model(folder, name)
    assert len(scored.predict(NEW.assign(old=NEW.old / 2, points=NEW.points - 80))) == len(NEW)
    with pytest.raises(InputError, match=f"--accept-shift {column}"):
        scored.predict(NEW.assign(**{column: values}))


def test_a_score_that_few_loans_have_is_emptied_only_if_it_used_to_be_full(tmp_path):
    champion = {"name": "old", "type": "scored", "column": "old", "missing": "exclude"}
    config, earlier = {"data": {"target": "bad"}, "champion": champion}, loans()
    sparse, newer = (each.assign(old=each.old.where(each.index % 10 == 0)) for each in (earlier, NEW))
    was_sparse = pdbench.run(config, sparse, out=tmp_path / "sparse", mlflow=False).folder
    assert np.isfinite(pdbench.load_model(was_sparse, "old").predict(newer)).sum() == 300
    was_full = pdbench.run(config, earlier, out=tmp_path / "full", mlflow=False).folder
    with pytest.raises(InputError, match="'old' is blank for 90%"):
        pdbench.load_model(was_full, "old").predict(newer)
    with pytest.raises(InputError, match="'old' is blank for 90%"):
        pdbench.monitor(was_full, newer, out=tmp_path / "monitor", mlflow=False)


def test_a_model_saved_without_profiles_checks_against_its_bins(model):
    older = replace(model, profiles=None)
    assert (older.predict(NEW) == model.predict(NEW)).all()
    for values in (NEW.rate * 100, np.nan, 0):
        with pytest.raises(InputError, match="'rate'"):
            older.predict(NEW.assign(rate=values))


def test_the_command_stops_and_writes_nothing_until_the_shift_is_accepted(folder, tmp_path):
    NEW.assign(rate=NEW.rate * 100).to_csv(tmp_path / "new.csv", index=False)
    out = tmp_path / "pds.csv"
    command = [
        sys.executable,
        "-m",
        "pdbench",
        "score",
        folder,
        tmp_path / "new.csv",
        "--model=scorecard",
        "--out",
        out,
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "'rate'" in done.stderr and "Only `--read`" not in done.stderr and not out.exists()
    done = subprocess.run([*command, "--accept-shift", "rate"], capture_output=True, text=True)
    assert done.returncode == 0 and "Accepted as real: 'rate'" in done.stdout


def test_a_misspelt_column_is_not_accepted(model):
    with pytest.raises(InputError, match="Did you mean 'income'"):
        model.predict(NEW, accept_shift=["incme"])


def test_monitor_stops_on_a_feed_that_broke_in_the_last_month_and_records_an_accepted_one(folder, tmp_path):
    broken = NEW.assign(rate=NEW.rate * np.where(NEW.opened >= "2023-12-01", 100, 1))
    options = {"out": tmp_path / "monitor", "observed_until": "2025-01-01", "mlflow": False}
    with pytest.raises(InputError, match=r"'rate' seems to be in other units.*in 2023-12"):
        pdbench.monitor(folder, broken, refit=True, **options)
    assert not options["out"].exists()
    manifest = pdbench.monitor(folder, broken, accept_shift=["rate"], **options).manifest
    assert manifest["invocation"]["accept_shift"] == ["rate"]
    assert [each["column"] for each in manifest["findings"] if each["kind"] == "accepted_shift"] == ["rate"]


def test_a_profile_is_the_same_whatever_the_richest_customers_earn():
    income = loans(300).income.sort_values().to_numpy()
    richer = np.r_[income[:-9], income[-9:] * 1000]
    assert profile_columns({"income": income}, {}) == profile_columns({"income": richer}, {})


def shifts_between(earlier, later, features):
    both = pd.concat([earlier, later])[features]
    both = both.astype({name: float if kind.kind in "if" else "category" for name, kind in both.dtypes.items()})
    before, after = columns_of(both[: len(earlier)]), columns_of(both[len(earlier) :])
    levels = {name: set(earlier[name].dropna()) for name in both.select_dtypes("category")}
    expected = {name: Expected(each, (), levels.get(name, ())) for name, each in profile_columns(before, {}).items()}
    return find_shifts(expected, after)


def test_a_segment_may_hold_only_a_value_that_nearly_all_loans_had():
    counts = pd.DataFrame({"late": np.random.default_rng(0).geometric(0.9, 9000) - 1})
    counts.loc[:30, "late"] = np.arange(31)
    assert shifts_between(counts, counts[counts.late == 0], ["late"]) == {}
    assert list(shifts_between(counts, counts.assign(late=99), ["late"])) == ["late"]


def test_real_drift_and_real_segments_pass(real_data):
    club = pd.read_csv(real_data / "lending_club_2007_2011.csv.gz")
    features = [name for name in club if name not in ("issue_d", "last_pymnt_d", "earliest_cr_line", "loan_status")]
    features = [name for name in features if name not in ("recoveries", "total_rec_prncp")]
    year = club.issue_d.str[:4].astype(int)
    for last in (2008, 2009, 2010):
        assert shifts_between(club[year <= last], club[year == last + 1], features) == {}
    for by in ("grade", "purpose", "term", "home_ownership", "issue_d"):
        for level, segment in club[year == 2011].groupby(by):
            assert shifts_between(club[year < 2011][::3], segment, features) == {}, level
    sba = pd.read_csv(real_data / "sba_504.csv.gz", parse_dates=["ApprovalDate"])
    year, features = sba.ApprovalDate.dt.year, ["GrossApproval", "TermInMonths", "BusinessType", "ProjectState"]
    for later in range(2000, 2014):
        assert shifts_between(sba[year < 2000], sba[year == later], features) == {}
