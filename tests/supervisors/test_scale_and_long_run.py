"""The rating scale, overrides and the long run in a study, against pandas and the peers."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from riskvalidation.engines.low_default import most_prudent_pd_multiperiod
from riskvalidation.validation import calibration
from scipy import stats
from sklearn.metrics import log_loss, roc_auc_score
from statsmodels.stats.proportion import proportions_ztest

import pdbench
import unwritten
from pdbench.analyses.slicing.years import whole_years
from pdbench.reporting.document import Paragraph
from pdbench.reporting.sections import build_document
from pdbench.schema.loans import Loans

SCALE = {"A": 0.001, "B": 0.02, "C": 0.03, "D": 0.1, "E": 0.2}
GRADES = list(SCALE)
TRUE_RATES = [0.001, 0.03, 0.027, 0.1, 0.45]


@pytest.fixture(scope="module")
def loans():
    """Six years that grow. B and C are alike, brokers' loans in D are riskier, and E's PD is far too low."""
    rng = np.random.default_rng(1)
    year = rng.choice(6, 24_000, p=np.arange(1, 7) / 21)
    grade, channel = rng.integers(0, 5, len(year)), rng.choice(["branch", "broker", "web"], len(year))
    rate = np.take(TRUE_RATES, grade) * np.where(grade == 3, np.where(channel == "broker", 1.8, 0.6), 1)
    day = pd.to_datetime((2015 + year).astype(str)) + pd.to_timedelta(rng.integers(0, 365, len(year)), "D")
    moved = rng.choice([-1, 0, 1], len(year), p=[0.1, 0.8, 0.1])
    return pd.DataFrame(
        {"day": day, "year": 2015 + year, "grade": np.take(GRADES, grade), "channel": channel}
        | {"bad": rng.random(len(year)) < rate * (1.2 - 0.08 * year), "age": rng.normal(size=len(year))}
        | {"own": np.where(moved, np.take(GRADES, (grade + moved).clip(0, 4)), None)}
    )


def study(loans, column="grade", before=None, data=None, **sections):
    champion = {"name": "rating", "type": "scored", "column": column, "kind": "grade", "scale": SCALE}
    data = {"date": "day", "target": "bad", "observed_until": "2025-01"} | (data or {})
    evaluation = {"supervisory": {"before_overrides": before}}
    config = {"data": data, "champion": champion, "evaluation": evaluation} | sections
    return unwritten.study(pdbench.load_config(config), loans)


@pytest.fixture(scope="module")
def results(loans):
    return study(loans, before="own", data={"segments": ["channel"], "features": ["age"]})


def own(results, table):
    return results.tables[table].query("model == 'rating'")


def finding(results, kind):
    return " ".join(each["message"] for each in results.manifest["findings"] if each["kind"] == kind)


def test_neighbours_are_tested_and_those_that_are_alike_are_named(loans, results):
    counts = loans.groupby("grade")["bad"].agg(["sum", "size"]).to_numpy()
    theirs = [proportions_ztest(*counts[at : at + 2].T, alternative="smaller")[1] for at in range(4)]
    assert own(results, "heterogeneity")["p_value"].tolist() == pytest.approx(theirs)
    assert "In 1 of 4 pairs" in finding(results, "alike_grades") and "B and C" in finding(results, "alike_grades")


def test_a_planted_riskier_part_of_a_grade_is_confirmed_on_held_out_obligors_and_no_other(loans, results):
    confirmed = own(results, "homogeneity").query("confirmed")
    assert set(confirmed["grade"]) == {"D"}
    worst = confirmed.loc[confirmed["difference"].idxmax()]
    planted = loans.query("grade == 'D' and channel == 'broker'")
    assert worst["slice"] == "channel = broker"
    assert worst["n"] == pytest.approx(len(planted) / 2, rel=0.1)
    assert worst["default_rate"] > 2 * worst["rest_default_rate"]
    assert "grade D" in finding(results, "mixed_grade")


def test_overrides_are_judged_by_the_ratings_before_and_after(loans, results):
    after, before = loans["grade"].map(SCALE), loans["own"].fillna(loans["grade"]).map(SCALE)
    effects = own(results, "override_effects")
    gini = 2 * (roc_auc_score(loans["bad"], after) - roc_auc_score(loans["bad"], before))
    assert effects["value"].tolist() == pytest.approx(
        [gini, log_loss(loans["bad"], after) - log_loss(loans["bad"], before)]
    )
    assert set(effects["effect"]) == {"better"} and not finding(results, "harmful_overrides")
    rates = loans.groupby(np.sign(after - before))["bad"].mean()
    assert own(results, "overrides")["default_rate"].tolist() == pytest.approx(rates.tolist())


def test_overrides_that_add_noise_are_a_finding(loans):
    results = study(loans.assign(own=loans["own"].fillna(loans["grade"]))[:8_000], "own", before="grade")
    assert "lower its Gini" in finding(results, "harmful_overrides")


def test_a_few_overrides_are_not_shown(loans):
    results = study(loans.assign(own=loans["own"].where(loans.index < 20))[:1_000], before="own")
    assert "overrides" not in results.tables and results.tables["override_effects"]["value"].isna().all()


def test_a_few_loans_that_were_not_overridden_cannot_be_had_by_subtraction(loans):
    overridden = loans[loans["own"].notna() & (loans["own"] != loans["grade"])]
    results = study(pd.concat([overridden[:1_000], loans[loans["own"].isna()][:3]]), before="own")
    assert "overrides" not in results.tables and results.tables["override_effects"]["value"].notna().all()


def test_the_long_run_rate_is_the_plain_mean_of_all_the_years_tested_or_not(loans):
    table = own(study(loans, split={"test_from": "2019-01"}), "long_run").set_index("grade")
    means = loans.groupby(["grade", "year"])["bad"].mean().groupby("grade").mean()
    assert table.loc[GRADES, "long_run_default_rate"].tolist() == pytest.approx(means.tolist())
    assert table.loc["all", "long_run_default_rate"] == pytest.approx(loans.groupby("year")["bad"].mean().mean())
    assert table.loc["E", "pooled_default_rate"] == pytest.approx(loans.query("grade == 'E'")["bad"].mean())
    assert (table["years"] == 6).all() and (table["margin"] > 0).all()


def test_each_years_rate_is_given_by_grade(loans, results):
    rates = own(results, "yearly_rates").query("grade != 'all'").set_index(["year", "grade"])["default_rate"]
    assert rates.to_dict() == pytest.approx(loans.groupby([loans["year"].astype(str), "grade"])["bad"].mean().to_dict())


def test_a_pd_far_below_its_long_run_rate_is_a_finding(results):
    assert own(results, "long_run").set_index("grade").loc["E", "pd_covers"] == "neither"
    assert "in grade E" in finding(results, "below_long_run") and "grade D" not in finding(results, "below_long_run")


def test_copies_of_a_loan_do_not_narrow_the_margin(loans):
    some = loans[:3_000].assign(who=np.arange(3_000))
    once, thrice = (own(study(pd.concat([some] * each), data={"obligor": "who"}), "long_run") for each in (1, 3))
    assert thrice["margin"].tolist() == pytest.approx(once["margin"].tolist(), rel=0.01)


def test_four_months_across_a_new_year_are_one_period_and_no_long_run(loans):
    results = study(loans[loans["day"].between("2019-11-01", "2020-02-29")])
    tests = own(results, "backtests").query("grade == 'all' and test in ['normal_test', 'traffic_lights']")
    assert tests["note"].tolist() == ["the loans span fewer than two whole years"] * 2
    assert own(results, "long_run")["years"].item() == 1 and own(results, "long_run")["margin"].isna().all()


@pytest.mark.parametrize(
    ("first", "last", "step", "names"),
    [
        ("2019-11", "2021-02", 1, ["2019-11 to 2021-02"]),
        ("2020-07", "2022-06", 1, ["2020-07 to 2021-06", "2021-07 to 2022-06"]),
        ("2020-01", "2022-05", 1, ["2020", "2021-01 to 2022-05"]),
        ("2019-12", "2021-12", 12, ["2019", "2020", "2021"]),
        ("2020-03", "2021-12", 3, ["2020", "2021"]),
        ("2020-12", "2021-01", 1, ["2020-12 to 2021-01"]),
        ("2010-06", "2020-06", 60, ["2010", "2015", "2020"]),
    ],
)
def test_years_are_whole_and_hold_every_loan(first, last, step, names):
    months = np.arange(np.datetime64(first), np.datetime64(last) + 1, step).repeat(10)
    years = whole_years(Loans(np.arange(len(months)), np.zeros(len(months), bool), months.astype("M8[s]")))
    assert list(years) == names
    assert sum(rows.stop - rows.start for rows in years.values()) == len(months)


def test_a_study_has_the_traffic_lights_and_the_correlated_bound_of_riskvalidation(loans, results):
    years = loans.query("grade == 'B'").groupby("year")["bad"].agg(["size", "sum"])
    theirs = calibration.pd_traffic_lights(years["size"], years["sum"], [0.02] * 6).p_value
    assert own(results, "backtests").query("grade == 'B' and test == 'traffic_lights'")[
        "p_value"
    ].item() == pytest.approx(theirs)
    safest = loans.query("grade == 'A'")
    bounds = own(study(safest), "grades")
    cohort = [round(len(safest) / 6)], [safest["bad"].sum()]
    theirs = most_prudent_pd_multiperiod(*cohort, 0.9, rho=0.05, theta=0.3, years=6, n_sim=20_000)["pd"]
    assert bounds["pluto_tasche_correlated"].tolist() == pytest.approx(theirs, rel=0.02)


def test_beside_each_light_is_what_it_would_have_caught(loans, results):
    lights = own(results, "backtests").query("test not in ['ordering', 'concentration']").dropna(subset="light")
    assert (lights["detectable"] > 1).all()
    n = (loans["grade"] == "A").sum()
    multiple = lights.query("grade == 'A' and test == 'binomial'")["detectable"].item()
    assert stats.binom.sf(stats.binom.ppf(0.95, n, 0.001), n, 0.001 * multiple) == pytest.approx(0.8)


def test_the_body_gains_three_short_paragraphs(results):
    (section,) = (each for each in build_document(results).body if each.id == "backtests")
    added = [block.text for block in section.blocks[-3:] if isinstance(block, Paragraph)]
    assert [text.split()[0] for text in added] == ["In", "The", "Over"] and len(" ".join(added).split()) < 110


def test_the_shipped_history_of_sp_gives_ccc_its_long_run_rate(real_data, tmp_path):
    shutil.copytree(real_data, tmp_path / "data", ignore=lambda _, names: [each for each in names if "sp_" not in each])
    config = shutil.copy(Path(__file__).parents[2] / "configs" / "sp_grades.yaml", tmp_path)
    table = unwritten.study(pdbench.load_config(config)).tables["long_run"].query("model == 'master_scale'")
    ccc = table.set_index("grade").loc["CCC"]
    assert (ccc["years"], round(ccc["long_run_default_rate"], 3), round(ccc["pooled_default_rate"], 3)) == (
        20,
        0.188,
        0.219,
    )


def test_one_ruinous_year_is_said_to_pass_the_traffic_lights_and_to_be_no_usual_cycle(loans):
    some = loans[loans["grade"] == "D"]
    results = study(some.assign(bad=(some["year"] == 2020) & (some["age"] > 0)))
    lights = own(results, "backtests").query("grade == 'all' and test == 'traffic_lights'")
    assert lights["light"].item() == "green" and "a few very bad ones" in lights["note"].item()
    assert any("usual cycle" in block.text for block in build_document(results).find(Paragraph))
