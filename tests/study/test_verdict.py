import numpy as np
import pandas as pd
import pytest
from books import BOOKS, independent
from scipy.special import expit, logit
from verdict_rates import verdicts

import pdbench
from pdbench.config import load_config
from unwritten import study


@pytest.fixture(scope="module")
def book():
    loans = independent(np.random.default_rng(1), 30_000)
    return loans.assign(channel=np.where(loans.index % 10, "branch", "web"), constant=loans["defaulted"].mean())


def judge(loans, challengers, champion="champion", **options):
    verdict = pdbench.compare(loans, target="defaulted", champion=champion, challengers=challengers, **options).verdict
    return verdict["ranking"], verdict["pricing"]


def outcomes(*arguments, **options):
    return [decision["outcome"] for decision in judge(*arguments, **options)]


def test_the_best_of_the_better_challengers_is_promoted_for_both_uses(book):
    for decision in judge(book, ["equal_1", "small_gain", "large_gain"]):
        assert (decision["outcome"], decision["model"]) == ("promote", "large_gain")
        assert "Holm" in decision["reasons"][0]


def test_a_reason_gives_a_difference_and_its_interval_in_the_same_direction(book):
    results = pdbench.compare(book, target="defaulted", champion="champion", challengers=["large_gain", "constant"])
    rows = results.metrics.query("metric == 'gini_difference' and segment_by == 'all'").set_index("model")
    better, worse = rows.loc["large_gain"], rows.loc["constant"]
    reasons = " ".join(results.verdict["ranking"]["reasons"])
    sentence = "{0:.3f} {side} than champion (95% interval: {1:.3f} to {2:.3f} {side})"
    assert sentence.format(better.value, better.lower, better.upper, side="higher") in reasons
    assert sentence.format(-worse.value, -worse.upper, -worse.lower, side="lower") in reasons


def test_a_model_against_itself_differs_by_zero_and_is_kept(book):
    results = pdbench.compare(book, target="defaulted", champion="champion", challengers=["champion"])
    paired = results.metrics.query("model == 'champion_again' and baseline == 'champion' and segment_by == 'all'")
    assert (paired["value"] == 0).all()
    tested = paired.set_index("metric").loc[["gini_difference", "loss_uplift", "payout"]]
    assert tested[["lower", "upper", "p_value"]].to_numpy().tolist() == [[0, 0, 1]] * 3
    assert [decision["outcome"] for decision in results.verdict.values()] == ["keep", "keep"]


def test_halved_and_constant_pds_never_win(book):
    assert outcomes(book.assign(halved=book["champion"] / 2), ["halved", "constant"]) == ["keep", "keep"]


def test_a_champion_only_off_in_level_is_recalibrated_not_replaced_by_a_fresher_twin(book):
    ranking, pricing = judge(book.assign(stale=expit(logit(book["champion"]) - 0.6)), ["champion"], "stale")
    assert ranking["outcome"] == "keep"
    assert (pricing["outcome"], pricing["model"]) == ("recalibrate", "stale_recalibrated")


def test_a_twin_that_mends_a_bend_the_automatic_map_cannot_is_still_a_recalibration(book):
    bent = book.assign(bent=expit((logit(book["champion"]) + 3) ** 3 / 8 - 3))
    _, pricing = judge(bent, ["champion"], "bent")
    assert (pricing["outcome"], pricing["model"]) == ("recalibrate", "champion")


def test_better_order_with_wrong_pds_is_promoted_for_ranking_alone(book):
    assert outcomes(book.assign(inflated=book["large_gain"] ** 0.5), ["inflated"]) == ["promote", "keep"]


def test_a_shift_in_the_model_promoted_for_pricing_needs_attention_and_in_another_does_not(book):
    loans = book.assign(date="2024-01-15", best=book["true_pd"] * 0.8, other=book["equal_1"] * 0.8)
    models = {"champion": "champion", "challengers": ["best", "other"]}
    results = pdbench.compare(loans, target="defaulted", **models, data={"date": "date"})
    assert results.verdict["pricing"]["model"] == "best"
    drift = [each for each in results.manifest["findings"] if each["kind"] == "shift"]
    assert {each["model"]: each["severity"] for each in drift} == {"best": "attention", "other": "note"}


def test_a_segment_that_is_clearly_worse_blocks_promotion_unless_it_is_thin(book):
    flawed = book.assign(new=np.where(book["channel"] == "web", 0.05, book["true_pd"]))
    for decision in judge(flawed, ["new"], segments=["channel"]):
        assert decision["outcome"] == "inconclusive"
        assert any("channel = web" in reason for reason in decision["reasons"])
    for decision in judge(flawed, ["new"], segments=["channel"], evaluation={"min_defaults": 300}):
        assert decision["outcome"] == "promote"
        assert any("Too thin" in reason and "channel = web" in reason for reason in decision["reasons"])


def test_margins_and_rules_come_from_the_config(book):
    assert outcomes(book, ["large_gain"], decision={"gini_margin": 0.3, "log_loss_margin": 0.3}) == ["keep", "keep"]
    rules = [{"metric": "gini", "at_least": 0.9, "use": "ranking"}, {"metric": "ece", "at_most": 0.05}]
    assert outcomes(book, ["large_gain"], decision={"rules": rules}) == ["inconclusive", "promote"]


def test_a_rule_that_cannot_be_assessed_never_passes(book):
    ranking, _ = judge(book, ["large_gain"], decision={"rules": [{"metric": "provisions", "at_least": 0}]})
    assert ranking["outcome"] == "inconclusive"
    assert any("could not be assessed" in reason for reason in ranking["reasons"])


def test_a_suspected_leak_blocks_promotion_until_it_is_reviewed(book):
    leaky = book.assign(peeks=np.where(book["defaulted"], 0.99, book["champion"] / 50))
    assert outcomes(leaky, ["peeks"]) == ["inconclusive", "inconclusive"]
    assert outcomes(leaky, ["peeks"], decision={"reviewed_features": ["peeks"]}) == ["promote", "promote"]


def test_a_leak_in_the_column_that_picks_the_calibration_map_blocks_promotion(book):
    late = np.where(book["defaulted"] ^ (book.index % 25 == 0), "late", "current")
    config = {
        "data": {"target": "defaulted"},
        "split": {"random": 0.3},
        "champion": {"name": "champion", "type": "scored", "column": "champion"},
        "challengers": [{"name": "mapped", "type": "calibrated", "base": "champion", "by": "status"}],
    }
    for decision in study(load_config(config), book.assign(status=late)).verdict.values():
        assert decision["outcome"] == "inconclusive"
        assert any("status, a suspected leak" in reason for reason in decision["reasons"])


def test_a_sample_short_of_good_loans_says_how_many_it_lacks(book):
    few = pd.concat([book[book["defaulted"]].head(100), book[~book["defaulted"]].head(5)])
    target = {"column": "defaulted", "bad": [True], "good": [False]}
    results = pdbench.compare(few, target=target, champion="champion", challengers="true_pd")
    assert results.verdict["ranking"]["defaults_needed"] == 15


def test_the_defaults_said_to_be_needed_usually_settle_it(book):
    settled = []
    for seed in range(25):
        rng = np.random.default_rng(seed)
        first = independent(rng, 2_000)
        ranking, _ = judge(first, ["small_gain"])
        if ranking["outcome"] == "inconclusive":
            more = independent(rng, min(20 * ranking["defaults_needed"], 20_000)).drop(columns="obligor")
            settled.append(judge(pd.concat([first, more]), ["small_gain"])[0]["outcome"] != "inconclusive")
    assert len(settled) > 10
    assert np.mean(settled) > 0.6


@pytest.mark.parametrize("defaults", [0, 1, 5])
def test_too_few_defaults_are_inconclusive_and_no_value_is_silently_missing(book, defaults):
    few = pd.concat([book[book["defaulted"]].head(defaults), book[~book["defaulted"]].head(300)])
    results = pdbench.compare(few, target="defaulted", champion="champion", challengers="true_pd", segments="channel")
    assert [decision["outcome"] for decision in results.verdict.values()] == ["inconclusive"] * 2
    assert results.verdict["ranking"]["defaults_needed"] == 20 - defaults
    metrics = results.metrics
    assert (metrics["value"].isna() == (metrics["status"] == "undefined")).all()
    assert metrics.loc[metrics["status"] != "ok", "note"].notna().all()


def test_snapshots_of_a_few_defaulted_obligors_do_not_count_as_many_defaults(book):
    few = pd.concat([book[book["defaulted"]].head(5), book[~book["defaulted"]].head(300)] * 12)
    assert judge(few, ["true_pd"], obligor="obligor")[0]["defaults_needed"] == 15


@pytest.mark.parametrize("case", BOOKS)
def test_five_challengers_no_better_than_the_champion_are_seldom_promoted(case):
    assert verdicts(case, "five equals", 20)["promote"].max() <= 0.1
