"""What a study records, against the same numbers worked out from its loans with pandas and the peers."""

import alarm_rates
import numpy as np
import pandas as pd
import pytest
from riskvalidation.validation.discrimination import disc_auc_vs_initial
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from statsmodels.api import GLM, add_constant, families

import pdbench
import unwritten
from pdbench.schema.catalogue import METRICS

SCALE = {"A": 0.01, "B": 0.03, "C": 0.08, "D": 0.2, "E": 1.0}
KEYS = ["model", "baseline", "fold", "segment_by", "segment", "metric"]


def study(loans, champion="sound", challengers=(), data=None, **sections):
    models = [each if isinstance(each, dict) else {"name": each, "column": each} for each in (champion, *challengers)]
    first, *others = ({"type": "scored"} | each for each in models)
    data = {"target": "bad", "date": "date", "segments": ["channel"]} | (data or {})
    return unwritten.study(
        pdbench.load_config({"data": data, "champion": first, "challengers": others} | sections), loans
    )


def rows(results, metric, by="all", model="sound"):
    return results.metrics.query("metric == @metric and segment_by == @by and model == @model and fold == 'pooled'")


def values(*arguments, **options):
    return rows(*arguments, **options).set_index("segment")["value"].to_dict()


def kinds(results):
    return [finding["kind"] for finding in results.manifest["findings"]]


def graded(pds):
    return pd.cut(pds, [0, *SCALE.values()], labels=list(SCALE))


def gini(loans, column="sound"):
    return 2 * roc_auc_score(loans["bad"], loans[column], sample_weight=loans.get("weight")) - 1


@pytest.fixture(scope="module")
def loans(simulate):
    return simulate().assign(low=lambda loans: loans["sound"] / 2)


@pytest.fixture(scope="module")
def results(loans):
    evaluation = {"grades": SCALE, "cohorts": {"period": "year"}, "backtests": {"initial_gini": {"sound": 0.53}}}
    return study(loans, challengers=["low"], evaluation=evaluation)


def test_jeffreys_is_the_textbook_value_in_each_grade_and_overall(loans, results):
    def textbook(part):
        return stats.beta.cdf(part["sound"].mean(), part["bad"].sum() + 0.5, (1 - part["bad"]).sum() + 0.5)

    by_grade = loans.groupby(graded(loans["sound"])).apply(textbook).to_dict()
    assert values(results, "jeffreys", "rating_grade") == pytest.approx(by_grade, rel=1e-10)
    assert rows(results, "jeffreys")[["value", "p_value"]].iloc[0].tolist() == pytest.approx([textbook(loans)] * 2)


def test_each_row_has_its_own_key_and_a_catalogue_entry(results):
    assert not results.metrics.duplicated(KEYS).any()
    assert set(results.metrics["metric"]) <= set(METRICS)


def test_auc_against_a_stated_value_agrees_with_riskvalidation(loans, results):
    theirs = disc_auc_vs_initial(0.765, loans["sound"], loans["bad"]).p_value
    assert values(results, "auc_test")["all"] == pytest.approx(theirs, rel=5e-3)


def test_one_key_decides_whether_overstated_risk_is_rejected(loans):
    def light(**backtests):
        table = study(loans.assign(sound=loans["sound"] ** 0.8), evaluation={"backtests": backtests}).tables[
            "backtests"
        ]
        return table.query("grade == 'all' and test == 'jeffreys'")["light"].iloc[0]

    assert [light(), light(purpose="provisions")] == ["green", "red"]
    assert light(purpose="pricing", p_value={"amber": 0.05, "red": 1e-300}) == "amber"


def test_a_low_default_grade_has_a_bound_and_an_inverted_grade_is_red(loans, results):
    bound = stats.beta.ppf(0.9, loans["bad"].sum() + 1, (1 - loans["bad"]).sum())
    assert values(results, "pluto_tasche", "rating_grade") == pytest.approx({"A": bound})
    swapped = graded(loans["sound"]).map({"A": 0.005, "B": 0.05, "C": 0.02, "D": 0.1, "E": 0.3}).astype(float)
    table = study(loans.assign(sound=swapped), evaluation={"grades": SCALE}).tables["backtests"]
    assert table.query("test == 'ordering' and light == 'red'")["grade"].tolist() == ["C", "all"]


def test_a_continuous_copy_of_a_graded_champion_gains_nothing_on_its_scale(loans):
    pds = {"A": 0.02, "B": 0.08, "C": 0.32}
    loans = loans.assign(grade=pd.cut(loans["sound"], [0, 0.04, 0.16, 1], labels=list(pds)).astype(str))
    results = study(loans, {"name": "old", "column": "grade", "kind": "grade", "scale": pds}, ["sound"])
    assert values(results, "gini_difference")["all"] > 0.03
    assert values(results, "gini_difference_graded")["all"] == pytest.approx(0, abs=1e-12)
    assert "granularity" in kinds(results)


def test_migration_from_champion_to_challenger_is_their_cross_table(loans, results):
    cells = results.tables["migration"].query("model == 'low'").set_index(["from_grade", "to_grade"])["n"]
    assert cells.to_dict() == loans.groupby([graded(loans["sound"]), graded(loans["low"])]).size().to_dict()
    assert values(results, "regraded_upper_bandwidth", model="low")["all"] == 0


def test_migration_between_dates_follows_each_obligors_worst_grade(loans):
    panel = loans.assign(who=np.arange(len(loans)) % 4000, date=loans["date"].dt.to_period("Q").dt.start_time)
    results = study(panel, data={"obligor": "who"}, evaluation={"grades": SCALE})
    now = graded(panel.groupby(["who", "date"])["sound"].max())
    cells = results.tables["migration"].query("model == 'sound'").set_index(["from_grade", "to_grade"])["n"]
    assert cells.to_dict() == now.groupby([now, now.groupby("who").shift(-1)]).size().to_dict()


def test_each_segment_of_each_cohort_has_its_own_gini_level_and_slope(loans):
    loans = loans.assign(sound=loans["sound"].round(2).clip(0.005), weight=1 + loans["risk"].abs())
    results = study(loans, data={"weight": "weight"}, evaluation={"cohorts": {"period": "year"}})
    table = results.tables["cohorts"].query("model == 'sound'").set_index(["cohort", "segment"])
    for (year, channel), part in loans.groupby([loans["date"].dt.year.astype(str), "channel"]):
        cell, fit = table.loc[year, channel], {"family": families.Binomial(), "var_weights": part["weight"]}
        shift = GLM(part["bad"], np.ones(len(part)), offset=logit(part["sound"]), **fit).fit().params.iloc[0]
        slope = GLM(part["bad"], add_constant(logit(part["sound"])), **fit).fit().params.iloc[1]
        assert [cell["n"], cell["gini"]] == pytest.approx([len(part), gini(part)])
        assert [cell["shift"], cell["slope"]] == pytest.approx([shift, slope], abs=0.01)
    by_year = loans.groupby(loans["date"].dt.year.astype(str)).apply(gini).to_dict()
    assert values(results, "gini", "cohort") == pytest.approx(by_year)


def test_halved_pds_are_a_shift_with_its_action_and_sound_ones_raise_nothing(results):
    drifts = [
        (each["model"], each["kind"]) for each in results.manifest["findings"] if each["kind"] in ("shift", "bend")
    ]
    assert drifts == [("low", "shift")]
    assert results.tables["cohorts"].query("model == 'low'")["action"].iloc[0] == "Refit the calibration map."


def test_psi_is_taken_against_each_folds_own_training_window(simulate):
    loans = simulate(days=1460)
    moved = loans["date"] >= "2022-01-01"
    loans = loans.assign(sound=expit(logit(loans["sound"]) + moved), channel=loans["channel"].mask(moved, "app"))
    split = {"test_from": "2022-01-01", "test_months": 12, "folds": 2, "gap_months": 0, "train_months": 12}
    results = study(
        loans, data={"features": ["risk", "channel"]}, split=split, evaluation={"cohorts": {"period": "year"}}
    )
    lights = results.tables["stability"].set_index(["name", "cohort"])["light"]
    assert lights[["sound", "channel"]].drop("all", level=1).tolist() == ["red", "green"] * 2
    assert set(lights["risk"]) == {"green"}
    years = {year: loans[loans["date"].dt.year == year] for year in (2021, 2022)}
    edges = [0, *np.quantile(years[2022]["sound"], np.arange(1, 10) / 10, method="inverted_cdf"), 1]
    before, now = (
        pd.cut(years[year]["sound"], edges).value_counts(normalize=True, sort=False) for year in (2021, 2022)
    )
    assert values(results, "psi", "cohort")["2022"] == pytest.approx(((now - before) * np.log(now / before)).sum())
    first = results.tables["train_test"].iloc[0]
    assert [first["train_gini"], first["test_gini"]] == pytest.approx([gini(years[2021]), gini(years[2022])])


def test_a_decision_rule_can_name_a_back_test(loans):
    loans = loans.assign(weak=loans["sound"].where(np.arange(len(loans)) % 2 == 0, loans["sound"].mean()))
    rules = {"rules": [{"metric": "jeffreys", "at_least": 0.01}]}
    assert study(loans, "weak", ["sound"], decision=rules).verdict["ranking"]["outcome"] == "promote"
    assert study(loans, "weak", ["low"], decision=rules).verdict["ranking"]["outcome"] == "inconclusive"


AWKWARD = {
    "no defaults": lambda loans: loans.assign(bad=0),
    "only defaults": lambda loans: loans.assign(bad=1),
    "one day": lambda loans: loans.assign(date=loans["date"].iloc[0]),
    "constant PD": lambda loans: loans.assign(sound=0.5),
    "PDs of zero": lambda loans: loans.assign(sound=0.0),
    "PDs of zero and one": lambda loans: loans.assign(sound=loans["bad"].astype(float)),
    "five loans": lambda loans: loans.head(5).assign(bad=[0, 0, 1, 0, 0]),
    "one loan": lambda loans: loans.head(1),
}


@pytest.mark.parametrize("roles", [{}, {"weight": "weight", "obligor": "who"}], ids=["plain", "clustered"])
@pytest.mark.parametrize("awkward", AWKWARD)
def test_an_awkward_book_gives_values_or_reasons(loans, awkward, roles):
    loans = AWKWARD[awkward](loans.head(600).assign(weight=np.tile([1.0, 3], 300), who=np.arange(600) // 3))
    rank = {"name": "rank", "column": "risk", "kind": "rank", "higher_is": "riskier"}
    roles = roles | {"target": {"column": "bad", "bad": [1], "good": [0]}}
    table = study(loans, challengers=[rank], data=roles, evaluation={"backtests": {"purpose": "pricing"}}).metrics
    undefined = table["status"] == "undefined"
    assert np.isfinite(table.loc[~undefined, "value"]).all()
    assert table.loc[undefined, "note"].notna().all()
    assert table.query("model == 'rank' and metric == 'jeffreys'")["note"].tolist() == ["a rank gives no PDs"]


def test_limits_in_the_wrong_order_and_unknown_models_are_refused(loans):
    for backtests, key in (({"psi": {"amber": 0.3, "red": 0.1}}, "psi"), ({"initial_gini": {"sund": 0.5}}, "sund")):
        with pytest.raises(pdbench.InputError, match=key):
            study(loans, evaluation={"backtests": backtests})


@pytest.mark.parametrize("book", ["monthly panel", "1:10 goods"])
def test_true_pds_are_rarely_rejected_where_raw_counts_often_would_be(book):
    rates = alarm_rates.rejections(alarm_rates.BOOKS[book], "pricing", 60, seed=1)
    assert rates.pop("jeffreys on raw counts") > 0.3
    assert max(rates[test] for test in alarm_rates.TESTS) <= stats.binom.ppf(0.995, 60, 0.05) / 60


@pytest.mark.parametrize("change", ["unchanged", "shift of +0.5", "slope halved"])
def test_a_change_is_named_rightly_nine_times_in_ten(change):
    assert alarm_rates.diagnoses(alarm_rates.independent, change, 30, seed=1)[alarm_rates.CHANGES[change][1]] > 0.899


def test_cohorts_that_differ_in_both_level_and_mix_are_not_taken_for_a_bend(loans):
    late = loans["date"] >= "2021-07-01"
    scores = logit(loans["sound"]) / 2 - 1.4 - 0.8 * late
    bad = np.random.default_rng(0).random(len(loans)) < expit(scores + 1.2 * late)
    results = study(loans.assign(sound=expit(scores), bad=bad), evaluation={"cohorts": {"period": "quarter"}})
    assert values(results, "calibration_slope")["all"] < 0.6
    assert {"shift", "bend"} & set(kinds(results)) == {"shift"}


def test_a_bend_from_curvature_is_called_curved_and_quotes_no_slope(simulate):
    random, loans = np.random.default_rng(0), simulate()
    risk = random.normal(size=len(loans))
    bad = random.random(len(loans)) < expit(-1 + risk + 0.3 * ((risk - 0.4) ** 2 - 1))
    findings = study(loans.assign(sound=expit(risk - 1), bad=bad)).manifest["findings"]
    (message,) = (each["message"] for each in findings if (each["kind"], each["model"]) == ("bend", "sound"))
    assert "is off by different amounts for low, middle and high risks in the whole book" in message
    assert "(slope" not in message


def test_the_order_of_rows_changes_no_table(loans):
    first, second = (
        study(each, data={"features": ["risk", "channel"]}, split={"test_from": "2022-01-01", "gap_months": 0})
        for each in (loans, loans[::-1])
    )
    for name in ("backtests", "grades", "migration", "cohorts", "stability", "stability_bins", "train_test"):
        pd.testing.assert_frame_equal(first.tables[name], second.tables[name], check_exact=True)


def test_one_repeated_obligor_hardly_changes_the_effective_size(loans):
    who = np.arange(len(loans)).clip(1)
    counts = pdbench.metrics.effective_counts(loans["bad"], loans["sound"], obligor=who)
    assert counts.n == pytest.approx(len(loans), rel=0.005)


def test_a_graded_champions_recalibrated_twin_is_as_stable_as_the_champion(loans, tmp_path):
    grades = pd.qcut(loans["sound"], 6, labels=list("ABCDEF")).astype(str)
    scale = loans["sound"].groupby(grades).mean().to_dict()
    champion = {"name": "old", "type": "scored", "column": "grade", "kind": "grade", "scale": scale}
    config = {"data": {"date": "date", "target": "bad", "observed_until": "2030-01"}, "champion": champion}
    loans = loans.assign(grade=grades)
    for number, split in enumerate([None, {"test_from": "2022-01-01"}]):
        results = pdbench.run(config | {"split": split}, loans, out=tmp_path / f"study{number}", mlflow=False)
        later = loans.assign(date=loans["date"] + pd.DateOffset(years=4))
        monitored = pdbench.monitor(results.folder, later, out=tmp_path / f"monitor{number}", mlflow=False)
        for each in [results, monitored] if split else [monitored]:
            psi = each.overall().query("metric == 'psi'").set_index("model")["value"]
            assert psi["old_recalibrated"] == psi["old"] < 0.02


def test_the_last_bits_of_the_pds_which_differ_by_processor_do_not_move_shifts_and_slopes(loans):
    nudged = loans.assign(sound=np.nextafter(loans["sound"], np.arange(len(loans)) % 2))
    tables = (study(each, data={"segments": "channel"}).tables["cohorts"] for each in (loans, nudged))
    first, second = (table[table["model"] == "sound"] for table in tables)
    for column in ("shift", "slope", "curvature"):
        assert first[column].to_numpy() == pytest.approx(second[column].to_numpy(), abs=1e-11, nan_ok=True)
