import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import pdbench
from challenge.oracle import assert_equals_fairlearn, measured
from challenge.planted import FEATURES, book, messages, scored, true_log_odds
from pdbench.study.draft.drafting import draft_config

CUTOFF = {"money": {"cutoff": 0.2}}


def compare(loans, champion="sound", challengers=(), protected=("sex",), features=(), **keys):
    data = {"protected": list(protected), "features": list(features)} | keys.pop("data", {})
    keys = {"evaluation": CUTOFF} | keys
    return pdbench.compare(loans, target="bad", champion=champion, challengers=list(challengers), data=data, **keys)


@pytest.fixture(scope="module")
def unfair():
    """`biased` leans on a proxy of sex that says nothing about risk."""
    loans = book(12_000)
    loans["shopping"] = (loans.sex == "F") * 2 + np.random.default_rng(1).normal(size=len(loans)) / 2
    loans["biased"] = expit(true_log_odds(loans) + 0.45 * (loans.shopping - 1))
    standards = {"approval_ratio": {"amber": 0.9, "red": 0.85}}
    return compare(loans, "biased", ["sound"], features=[*FEATURES, "shopping"], standards=standards)


def test_a_proxy_is_named_and_nothing_else_is(unfair):
    proxies = unfair.tables["proxies"]
    assert proxies.feature[proxies.proxy].tolist() == ["shopping"]
    assert "shopping is a proxy for the protected column sex" in messages(unfair, "proxy")[0]


def test_a_model_that_misstates_one_groups_risk_is_found_and_a_sound_one_is_not(unfair):
    assert messages(unfair, "group_error", "biased") and not messages(unfair, "group_error", "sound")


def test_an_accurate_and_less_disparate_challenger_is_pointed_out(unfair):
    [message] = messages(unfair, "less_disparate")
    assert message.startswith("sound is as accurate as biased, and less disparate by sex")


def test_a_standard_binds_the_lowest_approval_ratio_for_both_uses(unfair):
    for use in ("ranking", "pricing"):
        lights = (
            unfair.tables["fitness"].query(f"metric == 'approval_ratio' and use == '{use}'").set_index("model").light
        )
        assert (lights["biased"], lights["sound"]) == ("red", "green")


def test_weighted_measures_equal_fairlearns():
    loans = book(3_000).assign(weight=np.random.default_rng(2).uniform(1, 3, 3_000))
    results = compare(loans, protected=["region"], weight="weight")
    assert_equals_fairlearn(results, "sound", loans.bad, loans.sound, [loans.region], 0.2, loans.weight)


def test_repeating_an_obligors_rows_does_not_narrow_the_interval():
    loans = book(2_000).assign(customer=range(2_000))
    once, thrice = (
        measured(compare(pd.concat([loans] * times), obligor="customer"), "sound", "approval_ratio", "sex")
        for times in (1, 3)
    )
    assert thrice.lower.dropna().tolist() == pytest.approx(once.lower.dropna().tolist(), rel=1e-6)
    assert len(once.lower.dropna()) == 1


def test_ages_are_banded_a_few_people_are_never_shown_and_a_segment_is_not_measured_twice():
    loans = book(3_000).assign(age=np.arange(3_000) % 60 + 18)
    loans.loc[:2, "sex"] = "X"
    results = compare(loans, protected=["age", "sex", "region"], segments=["region"])
    assert "under 30" in measured(results, "sound", "approval_ratio", "age").index
    assert measured(results, "sound", "approval_ratio", "sex").n.min() > 10
    assert not results.metrics.duplicated(["model", "baseline", "fold", "segment_by", "segment", "metric"]).any()


def test_a_rank_is_measured_at_equal_approval_rates_only(tmp_path):
    champion = scored("sound", kind="rank", higher_is="riskier")
    config = {"data": {"target": "bad", "protected": "sex"}, "champion": champion, "output": {"formats": ["html"]}}
    results = pdbench.run(config, book(2_000), mlflow=False)
    assert measured(results, "sound", "approval_ratio").status["all"] == "undefined"
    assert 0.9 < measured(results, "sound", "approval_ratio_equal").value["all"] <= 1


@pytest.mark.parametrize(
    ("data", "model", "place"),
    [
        ({"features": ["debt", "SEX"]}, {}, "data.features"),
        ({"features": ["mix"], "derive": {"f": "sex = 'F'", "mix": "f::int * debt"}}, {}, "data.features"),
        ({"features": ["tenure"], "derive": {"old": "tenure > 9"}, "protected": "old"}, {}, "data.features"),
        ({}, {"features": ["sex"]}, "champion.features"),
        ({"features": ["debt"]}, {"by": "sex"}, r"challengers.*by"),
    ],
)
def test_no_fit_may_see_a_protected_column(data, model, place):
    mapped = [{"name": "mapped", "type": "calibrated", "base": "card", **model}] if "by" in model else []
    config = {
        "data": {"target": "bad", "protected": "sex"} | data,
        "split": {"random": 0.3},
        "champion": {"name": "card", "type": "woe_logistic", **({} if mapped else model)},
        "challengers": mapped,
    }
    with pytest.raises(pdbench.InputError, match=f"{place}.*protected column"):
        pdbench.check(config, book(500))


def test_a_score_that_is_derived_from_a_protected_column_is_reported():
    results = compare(
        book(1_000), "loaded", data={"derive": {"loaded": "sound * (CASE sex WHEN 'F' THEN 1 ELSE 0.9 END)"}}
    )
    assert "carries the protected column 'sex'" in messages(results, "reads_protected", "loaded")[0]


def test_init_takes_sex_for_protected_and_asks_about_it_and_about_age(tmp_path):
    book(1_000).drop(columns="sound").assign(age=np.arange(1_000) % 50 + 20).to_csv(tmp_path / "loans.csv", index=False)
    text = draft_config(tmp_path / "loans.csv")
    data = yaml.safe_load(text)["data"]
    assert data["protected"] == ["sex"] and "sex" not in data["features"] and "age" in data["features"]
    assert "Are these protected: sex?" in text and "Is age protected" in text
    answered = yaml.safe_load(draft_config(tmp_path / "loans.csv", protected=[""]))["data"]
    assert "protected" not in answered and "sex" in answered["features"]


def test_a_frozen_model_that_reads_a_protected_column_is_judged_and_reported():
    loans = book(1_000).assign(sex=lambda loans: (loans.sex == "F").astype(int))
    estimator = LogisticRegression().fit(loans[["debt", "sex"]], loans.bad)
    config = {"data": {"target": "bad", "protected": "sex"}, "champion": {"name": "own", "type": "python"}}
    results = pdbench.run(config | {"output": {"formats": []}}, loans, models={"own": estimator}, mlflow=False)
    assert messages(results, "reads_protected") == ["own computes its PDs from the protected column 'sex'."]
    assert not messages(results, "proxy")
