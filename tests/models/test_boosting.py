import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.metrics import log_loss
from xgboost import XGBClassifier

from models.made_up import LEVELS, SPECIAL, check, fit_as_in_a_study, loans, pds_of
from pdbench.models import BoostedTrees, SklearnModel, WoeLogistic
from pdbench.models.boosting import rounds
from pdbench.models.boosting.spec import BoostingParams
from pdbench.models.grid import Grid
from pdbench.models.sample import DevelopmentSample
from pdbench.models.scorecard.spec import ScorecardParams
from pdbench.support.errors import InputError

FRAME, DEFAULTED, _ = loans()
LATER, LATER_DEFAULTED, TRUE_PDS = loans(seed=1)


def trees(**settings):
    return BoostedTrees(**{"n_estimators": 40, "learning_rate": 0.3, "n_jobs": 1} | settings)


def test_on_plain_numbers_the_trees_are_xgboosts_own():
    frame = FRAME[["noise", "flag"]].assign(income=np.log(FRAME["income [k<1]"]).round(0))
    settings = {"n_estimators": 15, "max_depth": 3, "learning_rate": 0.2, "min_child_weight": 3, "reg_lambda": 2}
    settings |= {"reg_alpha": 0.5, "gamma": 0.1, "colsample_bynode": 1, "n_jobs": 1}
    oracle = XGBClassifier(**settings, base_score=DEFAULTED.mean()).fit(frame, DEFAULTED)
    assert pds_of(BoostedTrees(**settings).fit(frame, DEFAULTED), frame) == pytest.approx(
        pds_of(oracle, frame), abs=1e-6
    )


def test_accented_and_bracketed_levels_get_their_own_risk():
    model = trees().fit(FRAME, DEFAULTED)
    by_risk = [pds_of(model, LATER.assign(region=level)).mean() for level in sorted(LEVELS, key=LEVELS.get)]
    assert (np.diff(by_risk) > 0.02).all()
    assert by_risk[0] < pds_of(model, LATER.assign(region="Mars")).mean() < by_risk[-1]


def test_after_early_stopping_the_model_holds_only_the_chosen_trees_fitted_on_all_loans():
    # With these settings the holdout loss turns up sharply. On a flat one, rounding would choose the count.
    settings = {"max_depth": 4, "colsample_bynode": 1, "reg_lambda": 1, "min_child_weight": 1, "additive_start": 0}
    stopped = trees(n_estimators=None, **settings).fit(FRAME, DEFAULTED)
    chosen = stopped.settings_["n_estimators"]
    fixed = trees(n_estimators=chosen, **settings).fit(FRAME, DEFAULTED)
    assert 5 < chosen < 50 and stopped.booster_.num_boosted_rounds() == chosen
    assert (pds_of(stopped, LATER) == pds_of(fixed, LATER)).all() and "holdouts" not in fixed.settings_


def test_beside_early_stopping_rounds_a_number_of_trees_is_a_cap():
    capped = [
        trees(n_estimators=most, early_stopping_rounds=10, max_depth=4).fit(FRAME, DEFAULTED) for most in (10, 900)
    ]
    assert capped[0].booster_.num_boosted_rounds() == 10 < capped[1].booster_.num_boosted_rounds() < 450


@pytest.mark.parametrize(("settings", "leaves"), [({}, 31), ({"n_estimators": None}, 31), ({"max_depth": 3}, 8)])
def test_a_limit_on_leaves_binds_unless_a_depth_is_given_too(settings, leaves):
    frame, defaulted, _ = loans(8000)
    model = trees(max_leaves=31, colsample_bynode=1.0, **settings).fit(frame, defaulted)
    assert max(tree.count("leaf=") for tree in model.booster_.get_dump()[-model.settings_["n_estimators"] :]) == leaves
    assert len(model.explain(frame)["importance"]) == 5


def test_tuning_searches_nothing_that_would_override_a_given_setting():
    searched = set(BoostedTrees().open_settings())
    left = set(BoostedTrees(max_leaves=31, colsample_bytree=0.8).open_settings())
    assert searched - left == {"max_depth", "colsample_bynode"}
    forest = SklearnModel("sklearn.ensemble.RandomForestClassifier", {"max_leaf_nodes": 31})
    assert list(forest.open_settings()) == ["min_samples_leaf"]


def test_dated_stopping_notices_a_pattern_that_did_not_last():
    rng = np.random.default_rng(0)
    frame, day = pd.DataFrame({"x": rng.normal(size=4000)}), np.arange(4000)
    defaulted = rng.random(4000) < expit(np.where(day < 2000, 3, -0.5) * frame.x - 1)
    model = trees(n_estimators=None, max_depth=2, learning_rate=0.05, additive_start=0)
    undated = model.fit(frame, defaulted).settings_["n_estimators"]
    assert model.fit(frame, defaulted, date=np.datetime64("2010") + day.astype("m8[D]")).settings_["n_estimators"] == 5
    assert undated > 20
    model.set_params(additive_start=None)
    assert model.fit(frame, defaulted).settings_["additive_start"] >= 0.9
    assert model.fit(frame, defaulted, date=day.astype("M8[D]")).settings_["additive_start"] == 0


def test_deeper_trees_are_chosen_where_the_risk_needs_them():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((3000, 3)) < 0.5)
    defaulted = rng.random(3000) < np.where(frame.sum(axis=1) % 2, 0.6, 0.05)
    assert trees(n_estimators=None).fit(frame, defaulted).settings_["max_depth"] > 2


def test_a_many_level_category_does_not_leak_its_training_outcomes():
    postcode = np.random.default_rng(7).integers(0, 600, (2, 3000))
    effect = np.random.default_rng(8).normal(0, 0.5, 600)
    frames = [pd.DataFrame({"postcode": codes.astype(str)}) for codes in postcode]
    defaulted = np.random.default_rng(9).random((2, 3000)) < expit(effect[postcode] - 1.5)
    pds = pds_of(trees().fit(frames[0], defaulted[0]), frames[1])
    assert log_loss(defaulted[1], pds) < 1.01 * log_loss(defaulted[1], np.full(3000, defaulted[0].mean()))


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_constraint_binds_amounts_but_not_missing_or_special_values(direction, sign):
    model = trees(special_values=SPECIAL, monotone={"score": direction}, max_depth=4, colsample_bynode=1)
    model.fit(FRAME, DEFAULTED)
    pds = pds_of(model, FRAME.iloc[np.repeat(range(20), 300)].assign(score=np.tile(range(450, 750), 20)))
    assert (sign * np.diff(pds.reshape(20, 300)) >= 0).all()
    safe, ordinary, risky = (pds_of(model, LATER.assign(score=value)).mean() for value in (-7, 600, -9))
    assert safe < ordinary < risky - 0.2


def test_the_number_of_threads_changes_nothing_even_in_mid_fit():
    frame, defaulted, _ = loans(20_000)
    model = {"type": "xgboost", "params": {"n_estimators": 12, "subsample": 0.7, "good_groups": 2}}
    changing = itertools.cycle([1, 2, 3]).__next__
    one, many = (fit_as_in_a_study(frame, defaulted, threads=threads, **model) for threads in (lambda: 1, changing))
    assert (pds_of(one, LATER) == pds_of(many, LATER)).all()


def test_in_a_large_book_goods_take_turns_and_give_nearly_the_fit_of_all_together():
    frame, _, pds = loans(100_000)
    defaulted, truth = np.random.default_rng(3).random(100_000) < pds / 5, TRUE_PDS / 5
    together, in_turns = (trees(good_groups=groups).fit(frame, defaulted) for groups in (1, None))
    pds = np.array([pds_of(model, LATER) for model in (together, in_turns)])
    losses = -np.mean(truth * np.log(pds) + (1 - truth) * np.log1p(-pds), axis=1)
    assert in_turns.settings_["good_groups"] == 3 and losses[1] == pytest.approx(losses[0], rel=0.003)
    assert pds[1].mean() == pytest.approx(pds[0].mean(), rel=0.02)


def test_scale_pos_weight_is_a_class_weight():
    scaled, weighted = (trees(**{name: 4}).fit(FRAME, DEFAULTED) for name in ("scale_pos_weight", "class_weight"))
    assert scaled.bad_weight_ == 4 and (pds_of(scaled, LATER) == pds_of(weighted, LATER)).all()


def test_the_shap_values_of_stumps_are_each_features_own_effect():
    model = trees(max_depth=1, special_values=SPECIAL).fit(FRAME, DEFAULTED)
    tables = model.explain(FRAME)
    assert tables["importance"].feature.iloc[[0, -1]].tolist() == ["score", "noise"]
    assert (tables["dependence"].groupby("feature").n.sum() == 3000).all()
    shap = tables["dependence"].set_index(["feature", "bin"]).mean_shap["score"]
    risky, missing = logit(pds_of(model, FRAME[:1].loc[[0, 0]].assign(score=[-9, np.nan])))
    assert shap["-9"] - shap["(missing)"] == pytest.approx(risky - missing, abs=1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"params": {"max_dept": 3}}, "Did you mean 'max_depth'"),
        ({"monotone": {"region": "increasing"}}, "'region' is categorical"),
        ({"params": {"scale_pos_weight": 2}, "class_weight": 2}, "does the same as"),
    ],
)
def test_settings_that_xgboost_would_pass_over_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        check(FRAME, type="xgboost", **model)


@pytest.mark.parametrize(("model", "params"), [(BoostedTrees, BoostingParams), (WoeLogistic, ScorecardParams)])
def test_python_arguments_are_the_configs_and_obey_its_rules(model, params):
    assert set(params.model_fields) <= set(model().get_params())
    with pytest.raises(InputError, match="greater than or equal"):
        model(**{next(iter(params.model_fields)): 0}).fit(FRAME, DEFAULTED)


@pytest.mark.filterwarnings("error")
def test_xgboost_knows_every_setting_that_it_is_given():
    given = dict.fromkeys(BoostingParams.model_fields, 1) | {"grow_policy": "lossguide", "max_bin": 300}
    assert trees(**given).fit(FRAME, DEFAULTED).settings_.items() >= given.items()


@pytest.mark.parametrize(("cells_a_thread", "used"), [(rounds.CELLS_A_THREAD, 1), (1_000, 2)])
def test_only_a_large_fit_takes_more_than_one_thread(cells_a_thread, used, monkeypatch):
    monkeypatch.setattr(rounds, "CELLS_A_THREAD", cells_a_thread)
    grid, sample = Grid("x", edges=(0.0,)), DevelopmentSample.of(len(FRAME), DEFAULTED, None)
    window = rounds.EncodedLoans([grid], [grid.cells(FRAME["noise"])], sample, 1.0, [0], 64, None, 0)
    booster = next(window.rounds({"learning_rate": 0.3}, threads=lambda: 2))
    assert json.loads(booster.save_config())["learner"]["generic_param"]["nthread"] == str(used)
