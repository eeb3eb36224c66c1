import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import pdbench
from pdbench.config import load_config
from pdbench.training import plausibility
from unwritten import study

OLD = {"name": "old", "type": "scored", "column": "old"}
XGB = {"name": "xgb", "type": "xgboost"}
SCORECARD = {"name": "scorecard", "type": "woe_logistic"}
FOREST = {"name": "forest", "type": "sklearn", "class": "sklearn.ensemble.RandomForestClassifier"}
FOREST["params"] = {"n_estimators": 30, "min_samples_leaf": 3, "max_features": 2}


def book(rows=6000, seed=0):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=(2, rows))
    old = expit(-2 + x)
    return pd.DataFrame({"x": x, "noise": noise, "old": old, "bad": (rng.random(rows) < old).astype(int)}), rng


def odd_terms():
    """Most defaults had their term rewritten to the months that they lasted."""
    loans, rng = book()
    rewritten = rng.random(len(loans)) < np.where(loans.bad, 0.85, 0.08)
    return loans.assign(term=12 * rng.integers(1, 6, len(loans)) - rewritten * rng.integers(1, 12, len(loans)))


def repayments():
    """A running loan has repaid in step with its age, a closed good one everything, and a default some part."""
    loans, rng = book()
    rows, running = len(loans), rng.random(len(loans)) < 0.55
    bad, amount = ~running & (rng.random(rows) < 2 * loans.old), rng.integers(10, 250, rows) * 100
    age = np.where(running, rng.integers(1, 30, rows), rng.integers(20, 90, rows))
    repaid = amount * np.where(running, age / 40, np.where(bad, rng.uniform(0, 0.75, rows), 1))
    return loans.assign(bad=bad.astype(int), amount=amount, age=age, repaid=repaid.round(2))


def later_scores(copies=1, blur=0.1):
    """Scores taken after the outcome, smooth enough to pass the screen."""
    loans, rng = book()
    later = 2 * loans.bad + rng.normal(size=len(loans))
    return loans.assign(**{f"later{n}": later + blur * rng.normal(size=len(loans)) for n in range(copies)})


def run(loans, *challengers, champion=OLD, features=None, **sections):
    data = {"target": "bad", "features": features or [name for name in loans if name not in ("old", "bad")]}
    config = {"data": data, "split": {"random": 0.3}, "champion": champion, "challengers": list(challengers)}
    return study(load_config(config | sections), loans)


def suspects(results):
    return {each["column"]: each["severity"] for each in results.manifest["findings"] if each["kind"] == "leak"}


def promoted(results):
    return any(results.verdict[use]["outcome"] == "promote" for use in ("ranking", "pricing"))


@pytest.mark.parametrize("challenger", [XGB, FOREST])
@pytest.mark.parametrize(("loans", "column"), [(odd_terms, "term"), (repayments, "repaid")])
def test_a_column_that_only_a_model_can_read_blocks_it_and_its_variants(loans, column, challenger):
    results = run(loans(), challenger, {"name": "mapped", "type": "calibrated", "base": challenger["name"]})
    assert column in suspects(results) and {"x", "noise"}.isdisjoint(suspects(results))
    assert not promoted(results)


def test_a_champion_trained_on_the_same_leak_does_not_hide_it():
    assert suspects(run(odd_terms(), XGB, champion=SCORECARD)) == {"term": "attention"}


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_a_scorecard_is_blocked_however_many_copies_of_the_leak_it_has(copies):
    assert set(suspects(run(later_scores(copies), SCORECARD))) == {f"later{n}" for n in range(copies)}


def test_a_reviewed_column_is_a_note_and_the_challenger_is_promoted():
    results = run(later_scores(), SCORECARD, decision={"reviewed_features": ["later0"]})
    assert suspects(results) == {"later0": "note"} and promoted(results)


def test_a_scored_challenger_is_suspected_only_far_ahead_of_the_champion():
    loans = later_scores(2, blur=0.05)
    vendor, behavioural = (expit(2 * loans[name] + loans.x - 4) for name in ("later0", "later1"))
    loans = loans.assign(vendor=vendor, behavioural=behavioural)
    against = {
        name: pdbench.compare(loans, target="bad", champion=name, challengers="vendor")
        for name in loans[["old", "behavioural"]]
    }
    assert suspects(against["old"]) == {"vendor": "attention"} and not promoted(against["old"])
    assert suspects(against["behavioural"]) == {}


def test_a_map_for_each_level_of_a_leaking_column_is_suspected():
    loans = later_scores()
    loans = loans.assign(
        stage=np.where(loans.later0 + 0.4 * loans.bad > 1.2, "watched", "normal"),
        noisy=expit(loans.x + loans.noise - 2),
    )
    base = {"name": "noisy", "type": "scored", "column": "noisy"}
    mapped = {"name": "mapped", "type": "calibrated", "base": "noisy", "by": "stage", "method": "platt"}
    assert suspects(run(loans, base, mapped, features=["x"])) == {"stage": "attention"}


def test_great_power_from_many_columns_is_honest():
    loans, rng = book()
    traits = pd.DataFrame(rng.normal(size=(len(loans), 8))).add_prefix("trait")
    loans = pd.concat([loans, traits], axis=1)
    loans["bad"] = (rng.random(len(loans)) < expit(-4 + loans.x + 1.2 * traits.sum(axis=1))).astype(int)
    results = run(loans, SCORECARD)
    assert pdbench.metrics.gini(results.predictions.defaulted, results.predictions["pd:scorecard"]) > 0.85
    assert suspects(results) == {} and results.verdict["ranking"]["outcome"] == "promote"


def test_nothing_is_refitted_for_an_ordinary_model_or_beside_a_champion_as_strong(monkeypatch):
    monkeypatch.delattr(plausibility, "StandIn")
    assert suspects(run(book()[0], XGB)) == {}
    assert suspects(run(later_scores(), XGB, champion=SCORECARD)) == {}


def test_hmeq_is_strong_and_honest(real_data):
    loans = pd.read_csv(real_data / "hmeq.csv").rename(columns={"BAD": "bad"})
    results = run(loans, XGB, champion=SCORECARD)
    assert pdbench.metrics.gini(results.predictions.defaulted, results.predictions["pd:xgb"]) > 0.9
    assert suspects(results) == {}
