"""`init` asks about a panel and about grouped rows, and the options that it spells out give a study that runs."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pdbench
from pdbench.cli import app
from pdbench.config import load_config
from pdbench.study.draft.drafting import draft_config
from pdbench.support.errors import InputError


@pytest.fixture(scope="module")
def monthly():
    random = np.random.default_rng(0)
    rows = []
    for loan in range(500):
        risk = random.normal()
        start = random.integers(0, 24)
        history = []
        dpd = 0
        for month in range(start, 60):
            dpd = dpd + 30 if random.random() < (0.6 if dpd else 0.03 * np.exp(risk / 2)) else 0
            status = "Default" if dpd >= 90 else "Prepaid" if not dpd and random.random() < 0.01 else "Active"
            history.append({"month": month, "dpd": dpd, "status": status})
            if status != "Active":
                break
        own = {"loan_id": f"L{loan}", "opened": start, "bureau": round(600 - 50 * risk)}
        for row in history:
            later = {"v1": history[-1]["month"] - row["month"], "v2": collections_code(loan, status), "final_dpd": dpd}
            rows.append(own | row | later | {"ahead": int(status == "Default" and later["v1"] <= 12)})
    frame = pd.DataFrame(rows)
    dates = {"report_date": frame.pop("month"), "origination_date": frame.pop("opened")}
    return frame.assign(**{name: np.datetime64("2015-01") + each.to_numpy() for name, each in dates.items()})


def collections_code(loan, last_status):
    return "K" if last_status == "Default" and loan % 3 == 0 else "-"


@pytest.fixture
def counted():
    random = np.random.default_rng(0)
    scale = {"A": 0.005, "B": 0.03, "C": 0.1}
    groups = pd.DataFrame([(year, grade) for year in range(2005, 2020) for grade in scale], columns=["year", "rating"])
    groups["Obligors"] = random.integers(100, 300, len(groups))
    groups["Defaults"] = random.binomial(groups["Obligors"], groups["rating"].map(scale))
    return groups


@pytest.fixture
def saved(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "loans.csv", index=False)
        return tmp_path / "loans.csv"

    return save


def question(path, **options):
    with pytest.raises(InputError) as caught:
        draft_config(path, **options)
    return str(caught.value)


def answered(path, pattern):
    """Answer with the question's own words, as a shell would split them, and return the checked study."""
    out = path.with_name("study.yaml")
    options = [word for found in re.findall(pattern, question(path)) for word in shlex.split(found)]
    result = CliRunner().invoke(app, ["init", str(path), "--out", str(out), *options], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return load_config(out).data, pdbench.check(out)


def test_a_panel_is_asked_about_and_its_draft_holds_nothing_known_later(monthly, saved):
    path = saved(monthly.drop(columns="ahead"))
    data, checked = answered(path, r"""--default-when '[^']+'|--exit-when "[^"]+\"""")
    assert (data.default_when, data.exit_when) == ("dpd >= 90", "status = 'Prepaid'")
    assert (data.id, data.date, data.features) == ("loan_id", "report_date", ["bureau"])
    assert checked["data"]["defaults"] > 5 * (monthly["status"] == "Default").sum()


def test_neither_a_status_nor_a_flag_of_the_same_month_is_taken_for_the_outcome(monthly, saved):
    frame = monthly.drop(columns="ahead")
    assert "--default-when" in question(saved(frame), target="status")
    flagged = frame.assign(default=(frame["dpd"] >= 90).astype(int))
    assert """--default-when '"default" = 1'""" in question(saved(flagged))
    assert "--default-when" in question(saved(flagged.drop(columns=["dpd", "status", "final_dpd"])))


def test_repayments_are_asked_about_and_may_be_dates(monthly, saved):
    frame = monthly.drop(columns="ahead")
    assert "--exit-when" in question(saved(frame), default_when="dpd >= 90")
    repaid = frame[frame["status"] == "Prepaid"].set_index("loan_id")["report_date"]
    path = saved(frame.assign(closed_date=repaid.reindex(frame["loan_id"]).to_numpy()).drop(columns="status"))
    assert "--exit-when closed_date" in question(path)
    assert "exit_date: closed_date" in draft_config(path, default_when="dpd >= 90", exit_when="closed_date")


def test_a_panel_with_default_dates_is_asked_only_about_repayments(monthly, saved):
    frame = monthly.drop(columns="ahead").rename(columns={"dpd": "DaysPastDue"})
    failed = frame[frame["status"] == "Default"].set_index("loan_id")["report_date"]
    data, _ = answered(
        saved(frame.assign(default_date=failed.reindex(frame["loan_id"]).to_numpy())), '--exit-when "[^"]+"'
    )
    assert (data.default_date, data.exit_when, data.features) == ("default_date", "status = 'Prepaid'", ["bureau"])


def test_a_status_over_numbered_periods_is_not_taken_for_the_outcome(monthly, saved):
    frame = monthly[["loan_id", "status", "bureau"]].assign(time=monthly.groupby("loan_id").cumcount())
    assert "each row needs a date" in question(saved(frame))


def test_a_panel_with_a_flag_that_looks_ahead_needs_no_condition(monthly, saved):
    text = draft_config(saved(monthly.rename(columns={"ahead": "default_12m"})), observed_until="2019-12-31")
    assert "target: default_12m" in text


def test_grouped_rows_are_asked_about_and_their_draft_holds_no_rate(counted, saved):
    path = saved(counted.eval("left = Obligors - Defaults").eval("share = Defaults / Obligors"))
    data, checked = answered(path, r"--count \w+ --target \w+")
    assert (data.count, data.outcome, data.date, data.features) == ("Obligors", "Defaults", "year", ["rating"])
    assert checked["data"]["loans"] == counted["Obligors"].sum()


@pytest.mark.parametrize("form", ["fraction", "percentage", "goods"])
def test_counts_are_derived_from_a_rate_or_from_the_good_loans(counted, saved, form):
    rate = counted["Defaults"] / counted["Obligors"]
    frames = {
        "fraction": counted.assign(default_rate=rate.round(4)).drop(columns="Defaults"),
        "percentage": counted.assign(default_rate=(100 * rate).round(2)).drop(columns="Defaults"),
        "goods": counted.eval("goods = Obligors - Defaults").drop(columns="Obligors"),
    }
    _, checked = answered(saved(frames[form]), r"--count \w+ --target \w+")
    assert [checked["data"]["loans"], checked["data"]["defaults"]] == counted[["Obligors", "Defaults"]].sum().tolist()


def test_a_row_for_each_outcome_of_a_group_is_asked_about(counted, saved):
    goods = counted.assign(bad=0, n=counted["Obligors"] - counted["Defaults"])
    pairs = pd.concat([goods, counted.assign(bad=1, n=counted["Defaults"])]).drop(columns=["Obligors", "Defaults"])
    _, checked = answered(saved(pairs), r"--count n --target bad --bad 1 --good 0")
    assert checked["data"]["defaults"] == counted["Defaults"].sum()


def test_groups_with_one_default_at_most_are_not_taken_for_single_loans(counted, saved):
    groups = counted.assign(default=(counted.pop("Defaults") > 20).astype(int))
    assert "--count Obligors --target default" in question(saved(groups))


def test_a_borrowers_own_counts_do_not_make_a_loan_a_group(saved):
    random = np.random.default_rng(0)
    loans = pd.DataFrame({"num_accounts": random.integers(5, 40, 800), "num_defaults": random.integers(0, 3, 800)})
    loans["bad"] = (random.random(800) < 0.15).astype(int)
    assert "count:" not in draft_config(saved(loans), target="bad")
    assert "count:" not in draft_config(saved(loans))


def test_the_outcome_of_a_group_is_never_guessed(counted, saved):
    assert "--target" in question(saved(counted), count="Obligors")
