import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import pdbench
from challenge.planted import FEATURES, book, messages, scored
from pdbench.training.trials import ladder
from pdbench.training.trials.refits import _drawn

CARD = {"name": "card", "type": "woe_logistic"}


def run(loans, challengers, challenge, features=FEATURES, out=None, **keys):
    config = {
        "data": {"target": "bad", "features": features},
        "split": {"column": "sample"},
        "champion": scored("old"),
        "challengers": challengers,
        "challenge": challenge,
        "output": {"formats": []},
    }
    return pdbench.run(config | keys, loans, out=out, mlflow=False)


def with_weak_champion(loans):
    return loans.assign(
        old=expit(-1.8 + 0.02 * loans.debt + 0.3 * (loans.region == "north")),
        sample=["train", "test"] * (len(loans) // 2),
    )


def test_a_lead_that_rests_on_a_lucky_seed_blocks_promotion_in_a_monitor_run_too(tmp_path):
    loans = with_weak_champion(book(6_000, hidden=lambda loans: loans.debt + 0.5 * (loans.region == "north")))
    loans["old"] = expit(-2 + 0.6 * (loans.region == "north"))
    noise = {f"noise_{number}": np.random.default_rng(number + 1).normal(size=len(loans)) for number in range(5)}
    loans, features = loans.assign(**noise), ["debt", *noise]
    params = {"max_depth": 1, "max_features": 1}
    stumps = (DecisionTreeClassifier(**params, random_state=seed).fit(loans[features], loans.bad) for seed in range(99))
    params["random_state"] = next(each.random_state for each in stumps if each.tree_.feature[0] == 0)
    lucky = [{"name": "lucky", "type": "sklearn", "class": "sklearn.tree.DecisionTreeClassifier", "params": params}]
    assert run(loans, lucky, False, features).verdict["ranking"]["outcome"] == "promote"
    results = run(loans, lucky, {"ladder": False, "refits": 4, "inputs": "debt"}, features, tmp_path / "study")
    for each in (results, pdbench.monitor(results.folder, loans[loans["sample"] == "test"], mlflow=False)):
        verdict = each.verdict["ranking"]
        assert verdict["outcome"] != "promote" and "does not survive refitting" in verdict["blocked"]["lucky"][0]
        assert messages(each, "fragile_lead", "lucky")


def test_a_sound_lead_survives_and_a_scorecard_ignores_the_seed(study):
    leads = study.tables["leads"].set_index(["model", "use"])
    assert not leads.fragile.any() and study.verdict["ranking"]["outcome"] == "promote"
    gain = study.overall().query("metric == 'gini_difference' and model == 'card'").value.item()
    assert leads.lead["card", "ranking"] == pytest.approx(gain, abs=1e-12)
    spread = study.tables["pd_spread"].set_index(["model", "kind"]).typical
    assert spread["card", "seed"] == 1 and spread["card", "resample"] > 1.01
    coefficients = study.tables["coefficient_spread"].set_index("feature").loc["debt"]
    assert coefficients.lowest != coefficients.coefficient == pytest.approx(coefficients.lowest, abs=0.1)


def test_a_resample_takes_whole_obligors_and_four_fifths_of_those_who_defaulted():
    obligor = np.repeat(np.arange(100), 3)
    defaulted = np.arange(300) % 30 == 0
    kept = _drawn(defaulted, obligor, np.random.default_rng(0))
    assert np.ptp(kept.reshape(100, 3).astype(int), axis=1).max() == 0
    assert (kept.sum(), kept[defaulted].sum()) == (240, 8)


def test_the_ladder_reuses_a_model_of_the_study_and_its_steps_add_up(study):
    rows = study.tables["ladder"]
    ginis = rows.query("metric == 'gini'").set_index("rung")
    predictions = study.predictions
    assert ginis.model["free trees"] == "xgb"
    assert ginis.value["free trees"] == pytest.approx(
        2 * roc_auc_score(predictions.defaulted, predictions["pd:xgb"]) - 1
    )
    steps = rows.query("metric == 'gini_difference' and against == 'step'")
    assert steps.value.tolist() == pytest.approx(np.diff(ginis.value).tolist())
    assert ((steps.lower < steps.value) & (steps.value < steps.upper)).all()


def test_only_the_last_step_gains_from_an_interaction_even_on_a_thinned_book(monkeypatch):
    monkeypatch.setattr(ladder, "MOST_GOODS", 2_000)
    loans = with_weak_champion(book(8_000, hidden=lambda loans: 1.5 * loans.debt * np.sign(loans.tenure - 15)))
    rows = run(loans, [], {"refits": 0}).tables["ladder"]
    steps = rows.query("against == 'step'").set_index(["rung", "metric"])
    assert steps.upper["monotone trees", "gini_difference"] < 0.05 < steps.lower["free trees", "gini_difference"]
    assert rows.query("rung == 'scorecard' and metric == 'loss_uplift'").value.item() < 0, "weighted back to its level"


@pytest.mark.parametrize(("prefer_simpler", "named"), [(False, "xgb"), (True, "card")])
def test_the_verdict_says_when_a_simpler_model_that_passed_is_within_the_margin(prefer_simpler, named):
    challenge = {"refits": 0, "ladder": False, "inputs": "debt", "prefer_simpler": prefer_simpler}
    models = [CARD | {"params": {"max_bins": 5}}, {"name": "xgb", "type": "xgboost"}]
    results = run(with_weak_champion(book(6_000)), models, challenge, decision={"gini_margin": 0.08})
    verdict = results.verdict["ranking"]
    assert (verdict["outcome"], verdict["model"]) == ("promote", named)
    assert any(each.startswith("card is a simpler model that also passed") for each in verdict["reasons"])


def test_the_verdict_points_to_a_simpler_rung_that_is_no_challenger():
    trees = [{"name": "xgb", "type": "xgboost"}]
    results = run(with_weak_champion(book(6_000)), trees, {"refits": 0}, decision={"gini_margin": 0.05})
    verdict = results.verdict["ranking"]
    assert verdict["model"] == "xgb" and any("on the ladder (scorecard)" in each for each in verdict["reasons"])
