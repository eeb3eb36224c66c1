import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from pdbench.config import load_config


def loans(rows=30_000, seed=0):
    """`sound` is the true PD, and `weak` a calibrated model that sees a little of what it does."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, rows))
    sound = expit(-2.6 + x)
    book = {"bad": rng.random(rows) < sound, "sound": sound, "weak": expit(-2.28 + 0.28 * (x + 1.5 * noise))}
    book |= {"low": expit(-3.1 + x), "noise": rng.permutation(sound), "more_noise": rng.permutation(sound)}
    return pd.DataFrame(
        book | {"x": x, "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(rows) % 730, "D")}
    )


@pytest.fixture(scope="module")
def book():
    return loans()


def compare(book, champion, challengers=(), **options):
    return pdbench.compare(book, target="bad", champion=champion, challengers=challengers, **options)


def decisions(results):
    return [(each["outcome"], each["model"]) for each in results.verdict.values()]


def lights(results, model):
    return [each["fitness"][model] for each in results.verdict.values()]


@pytest.mark.parametrize("challengers", [[], ["more_noise"]])
def test_a_champion_of_random_numbers_is_redeveloped_with_or_without_a_challenger(book, challengers):
    results = compare(book, "noise", challengers)
    assert decisions(results) == [("redevelop", "noise")] * 2
    assert next(iter(results.verdict["ranking"]["fitness"].items())) == ("noise", "red")


def test_the_better_of_two_useless_models_is_not_promoted(book):
    results = compare(book.assign(flat=book["bad"].mean()), "noise", ["flat"])
    assert results.overall().query("model == 'flat' and metric == 'loss_uplift'")["upper"].item() < 0
    assert decisions(results) == [("redevelop", "noise")] * 2
    assert "unfit" in results.verdict["pricing"]["blocked"]["flat"][0]


def test_a_fit_challenger_replaces_a_useless_champion(book):
    assert decisions(compare(book, "noise", ["sound"])) == [("promote", "sound")] * 2


def test_a_winner_that_is_red_only_in_level_replaces_the_champion_once_recalibrated(book):
    results = compare(book, "weak", ["low"])
    assert decisions(results) == [("promote", "low"), ("recalibrate", "low")]
    assert lights(results, "low") == ["green", "red"]
    assert results.verdict["pricing"]["headline"] == "Replace weak with low, once recalibrated."


def test_a_fit_winner_comes_before_a_larger_gain_that_is_red_in_level(book):
    fair = expit(-2.4 + 0.6 * (book["x"] + 0.8 * np.random.default_rng(1).normal(size=len(book))))
    results = compare(book.assign(fair=fair, low=expit(-2.92 + book["x"])), "weak", ["low", "fair"])
    league = results.league()
    assert league.loc["low", "log_loss"] < league.loc["fair", "log_loss"]
    assert decisions(results)[1] == ("promote", "fair")


def test_a_champion_that_is_red_in_level_is_never_kept_for_pricing(book):
    assert [outcome for outcome, _ in decisions(compare(book, "low"))] == ["keep", "recalibrate"]


@pytest.mark.parametrize(
    ("factor", "light"), [(1, "green"), (1.17, "amber"), (1 / 1.17, "amber"), (1.4, "red"), (1 / 1.4, "red")]
)
def test_the_limits_of_a_ratio_hold_as_their_reciprocals(book, factor, light):
    pds = (book["sound"] * book["bad"].mean() / book["sound"].mean() * factor).clip(0, 1)
    assert lights(compare(book.assign(scaled=pds), "scaled"), "scaled") == ["green", light]


def test_a_light_needs_evidence():
    few = loans(330, seed=3)
    results = compare(few, "noise")
    gini = results.overall().query("model == 'noise' and metric == 'gini'").iloc[0]
    assert gini["status"] == "ok" and gini["value"] < 0.1 and gini["upper"] > 0.2
    assert lights(results, "noise")[0] == "not assessed"
    assert decisions(results)[0] == ("inconclusive", None)


def test_a_challenger_whose_gini_may_be_zero_is_never_promoted(book):
    slightly_reversed = expit(-2.3 - 0.1 * (book["x"] + 20 * np.log(book["noise"])) / 20)
    options = {"standards": {"gini": None}, "decision": {"gini_margin": 0}}
    results = compare(book.assign(old=slightly_reversed, flat=0.09), "old", ["flat"], **options)
    assert results.overall().query("model == 'flat' and metric == 'gini_difference'")["lower"].item() > 0
    assert "reaches 0" in results.verdict["ranking"]["blocked"]["flat"][0]
    assert decisions(results)[0][0] == "inconclusive"


def test_a_banks_standards_replace_the_defaults_they_name_and_leave_the_others(book):
    results = compare(book, "low", standards={"gini": {"amber": 0.7, "red": 0.6}})
    assert decisions(results) == [("redevelop", "low")] * 2
    assert set(results.tables["fitness"].query("model == 'low' and light == 'red'")["metric"]) == {
        "gini",
        "observed_to_expected",
    }
    assert lights(compare(book, "low", standards={"observed_to_expected": None}), "low") == ["green", "green"]


@pytest.mark.parametrize(
    ("standards", "expected"),
    [
        ({"ece": {"amber": 0.01, "red": 0.02}}, "recalibrate"),
        ({"jeffreys": {"amber": 0.05, "red": 0.01}}, "recalibrate"),
        ({"calibration_intercept": {"red": 0.2}}, "recalibrate"),
        ({"normalised_cross_entropy": {"red": 0.895}}, "recalibrate"),
        ({"normalised_cross_entropy": {"red": 0.7}}, "redevelop"),
        ({"mean_pd": {"amber": 0.09, "red": 0.08}}, "recalibrate"),
        ({"ks": {"red": 0.6}}, "redevelop"),
    ],
)
def test_any_catalogue_metric_can_be_a_standard(book, standards, expected):
    results = compare(
        book.assign(low=expit(-3.4 + book["x"])), "low", standards=standards | {"observed_to_expected": None}
    )
    assert (lights(results, "low")[1], decisions(results)[1][0]) == ("red", expected)


def test_a_standard_that_the_study_does_not_measure_leaves_the_model_not_assessed(book):
    assert lights(compare(book, "sound", standards={"psi": {"red": 0.25}}), "sound") == ["not assessed"] * 2


@pytest.mark.parametrize(("fall", "light"), [(0.0, "green"), (0.075, "amber"), (0.15, "red")])
def test_a_fall_from_a_declared_gini_is_rated(book, fall, light):
    declared = pdbench.metrics.gini(book["bad"], book["sound"]) + fall
    results = compare(book, "sound", evaluation={"backtests": {"initial_gini": {"sound": declared}}})
    assert results.overall().query("metric == 'gini_fall'")["value"].item() == pytest.approx(fall)
    assert lights(results, "sound") == [light, light]


@pytest.mark.parametrize(
    ("section", "words"),
    [
        ({"standards": {"ginny": {"red": 0.3}}}, "Did you mean 'gini'"),
        ({"standards": {"gini": {"amber": 40, "red": 30}}}, "fractions"),
        ({"standards": {"gini": {"amber": 0.3, "red": 0.4}}}, "Swap"),
        ({"standards": {"observed_to_expected": {"amber": 1.3, "red": 1.1}}}, "Swap"),
        ({"standards": {"mean_pd": {"red": 0.1}}}, "floor or a ceiling"),
        ({"standards": {"payout": {"red": 0}}}, "payout game"),
        ({"decision": {"rules": [{"metric": "payout", "at_least": 0}]}}, "payout game"),
        ({"decision": {"rules": [{"metric": "pluto_tasche", "at_most": 0.1}]}}, "by grade"),
    ],
)
def test_a_limit_that_cannot_mean_what_was_meant_is_refused(section, words):
    champion = {"name": "old", "type": "scored", "column": "old"}
    with pytest.raises(pdbench.InputError, match=words):
        load_config({"data": {"target": "bad"}, "champion": champion} | section)


def test_the_lead_over_the_recalibrated_champion_is_a_share_of_that_benchmarks_loss():
    rng = np.random.default_rng(0)
    x, u = rng.normal(size=(2, 150_000))
    truth = expit(-5 + x + 0.6 * u)
    book = pd.DataFrame({"bad": rng.random(len(x)) < truth, "new": truth, "inflated": expit(0.5 + x)})
    assert decisions(compare(book, "inflated", ["new"])) == [("promote", "new")] * 2


def test_a_model_that_measured_worse_is_never_said_to_be_maybe_better():
    seen = set()
    for seed in range(12):
        rng, few = np.random.default_rng(100 + seed), loans(800, seed)
        twins = {name: expit(-2.55 + 0.9 * (few["x"] + 0.3 * rng.normal(size=len(few)))) for name in "ab"}
        results = compare(few.assign(**twins), "a", ["b"])
        ranking = results.verdict["ranking"]
        if ranking["outcome"] == "inconclusive":
            seen.add((results.league().loc["b", "gini_difference"] > 0, "may be better" in ranking["headline"]))
    assert seen == {(True, True), (False, False)}


@pytest.mark.parametrize(
    ("champion", "action", "other"), [("steep", "refit", "redevelop"), ("noise", "redevelop", "refit")]
)
def test_findings_and_tables_advise_what_the_verdict_does(book, champion, action, other):
    results = compare(book.assign(steep=expit(-3.2 + 2 * book["x"])), champion, date="day", observed_until="2030-01")
    (bend,) = (each for each in results.manifest["findings"] if each["kind"] == "bend")
    actions = results.tables["cohorts"].query("model == @champion and diagnosis == 'bend'")["action"]
    assert bend["severity"] == "attention"
    for advice in (bend["message"], *actions):
        assert action in advice.lower() and other not in advice.lower() and "retrain" not in advice


def test_a_slight_drift_in_a_small_segment_is_a_note_and_no_alarm(book):
    niche = np.arange(len(book)) % 20 == 0
    shifted = book.assign(kind=np.where(niche, "niche", "main"), pds=book["sound"] * np.where(niche, 0.5, 1))
    results = compare(shifted, "pds", date="day", observed_until="2030-01", segments="kind")
    (shift,) = (each for each in results.manifest["findings"] if each["kind"] == "shift")
    assert "kind = niche" in shift["message"] and shift["severity"] == "note"
    assert "not shown" in set(results.tables["cohorts"]["diagnosis"])


def test_one_heavy_weight_or_giant_obligor_leaves_the_sample_too_thin_and_is_named(book):
    heavy = book.assign(w=np.where(book.index == book["bad"].idxmax(), 5_000.0, 1.0))
    giant = book.assign(who=np.where(book.index % 2, -1, book.index))
    for results, cause in (
        (compare(heavy, "weak", ["sound"], weight="w"), "the weights in 'w'"),
        (compare(giant, "weak", ["sound"], obligor="who"), "the rows that share one 'who'"),
    ):
        for decision in results.verdict.values():
            assert decision["outcome"] == "inconclusive" and decision["defaults_needed"] is None
            assert cause in decision["reasons"][0]


@pytest.mark.parametrize(("fault", "use"), [("level", "pricing"), ("order", "ranking")])
def test_a_latest_cohort_that_would_be_red_is_not_hidden_by_good_earlier_ones(book, fault, use):
    latest = book["day"] >= "2021-10-01"
    broken = book["sound"].mask(latest, book["noise"])
    if fault == "level":
        broken = book["sound"] * np.where(latest, 0.6, 1.06)
    dated = {"date": "day", "observed_until": "2030-01", "evaluation": {"cohorts": {"period": "quarter"}}}
    decision = compare(book.assign(old=broken.clip(0, 1)), "old", **dated).verdict[use]
    assert (decision["outcome"], decision["fitness"]["old"]) == ("keep", "amber")
    assert "latest cohort" in decision["headline"] and "2021-Q4" in " ".join(decision["reasons"])


def test_a_challenger_that_loses_on_pricing_only_for_want_of_a_map_is_pointed_out(book):
    pricing = compare(book.assign(tenth=book["sound"] / 10), "weak", ["tenth"]).verdict["pricing"]
    assert "try a `calibrated` model of tenth" in pricing["reasons"][0]
