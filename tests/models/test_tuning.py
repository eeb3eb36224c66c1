import json
import pickle
import sys

import numpy as np
import pandas as pd
import pytest

from models.made_up import check, fit_as_in_a_study, loans, pds_of
from pdbench.config import load_config
from pdbench.models.grid import Grid
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Loans
from pdbench.support.errors import InputError

FRAME, DEFAULTED, _ = loans(1500)
MONTH = np.repeat(np.arange(36), 200)
DATE = (np.datetime64("2018-01") + MONTH.astype("m8[M]")).astype("M8[s]")
BAD = np.random.default_rng(0).random(len(MONTH)) < 0.1
TREES = {"type": "xgboost", "params": {"learning_rate": 0.4, "early_stopping_rounds": 5}}
LOGISTIC = {"type": "sklearn", "class": "sklearn.linear_model.LogisticRegression"}


@pytest.mark.parametrize("obligor", [np.arange(7200), np.arange(7200) % 200, np.arange(7200) % 200 + MONTH // 9 * 200])
def test_dated_holdouts_are_later_than_their_fits_by_the_gap_and_share_no_obligor(obligor):
    holdouts = DevelopmentSample(BAD, obligor=obligor, date=DATE, gap_months=6).holdouts(3, seed=0)
    assert len(holdouts) == 3
    for fit, judge in holdouts:
        assert MONTH[judge].min() - MONTH[fit].max() > 6 and not set(obligor[fit]) & set(obligor[judge])


def test_a_gap_that_leaves_nothing_is_given_up_before_the_time_order():
    ((fit, judge),) = DevelopmentSample(BAD, date=DATE, gap_months=60).holdouts(1, seed=0)
    assert MONTH[judge].min() == MONTH[fit].max() + 1


@pytest.mark.parametrize("date", [None, DATE[:1].repeat(7200)])
def test_without_a_span_of_dates_holdouts_are_whole_obligors(date):
    obligor = np.arange(7200) % 900
    holdouts = DevelopmentSample(BAD, obligor=obligor, date=date).holdouts(3, seed=0)
    assert [len(judge) for _, judge in holdouts] == [1440] * 3
    assert not any(set(obligor[fit]) & set(obligor[judge]) for fit, judge in holdouts)


@pytest.mark.parametrize("model", [{"type": "woe_logistic", "params": {"max_bins": 4}}, TREES, LOGISTIC])
def test_tuning_keeps_its_budget_prunes_and_fits_the_best_trial(model):
    tuned = fit_as_in_a_study(FRAME, DEFAULTED, tune={"trials": 10}, **model)
    trials = tuned.explain()["tuning"]
    best = trials.loc[trials.log_loss.idxmin()]
    assert len(trials) == 10 and trials.settings[0] == "{}" and "pruned" in set(trials.state)
    assert best.state == "best" and tuned.settings_.items() >= json.loads(best.settings).items()
    assert tuned.settings_.items() >= model.get("params", {}).items()


def test_tuning_finds_the_one_good_setting_in_a_given_space():
    model = {"type": "sklearn", "class": "sklearn.tree.DecisionTreeClassifier"}
    tune = {"trials": 8, "space": {"max_depth": [3, 30], "min_samples_leaf": {"low": 1, "high": 2}}}
    assert fit_as_in_a_study(FRAME, DEFAULTED, tune=tune, **model).settings_["max_depth"] == 3


def test_trials_depend_on_the_seed_but_not_on_where_they_run():
    def elsewhere(prepare, trials):
        window = Loans(np.arange(len(FRAME)), DEFAULTED == 1)
        return [pickle.loads(pickle.dumps(prepare))(FRAME, window)(trial) for trial in trials[::-1]][::-1]

    runs = ({}, {"spread": elsewhere}, {"seed": 1})
    here, there, reseeded = (fit_as_in_a_study(FRAME, DEFAULTED, tune={"trials": 6}, **TREES, **run) for run in runs)
    pd.testing.assert_frame_equal(here.explain()["tuning"], there.explain()["tuning"])
    assert (pds_of(here, FRAME) == pds_of(there, FRAME)).all()
    assert here.explain()["tuning"].settings[1] != reseeded.explain()["tuning"].settings[1]


def test_the_data_is_quantised_once_for_all_trials_and_once_for_the_final_fit(monkeypatch):
    calls, cells = [], Grid.cells
    monkeypatch.setattr(Grid, "cells", lambda grid, column: calls.append(grid.name) or cells(grid, column))
    fit_as_in_a_study(FRAME, DEFAULTED, tune={"trials": 5}, **TREES)
    assert calls.count("score") == 2


@pytest.mark.parametrize(
    ("model", "space", "message"),
    [
        (TREES, {"max_dept": [2]}, "champion.tune.space.max_dept: .*Did you mean 'max_depth'"),
        (TREES, {"max_bin": [16]}, "not a setting that can be searched"),
        (TREES, {"max_depth": {"low": 0, "high": 3}}, "greater than or equal to 1"),
        (TREES, {"learning_rate": [0.1]}, "also fixed"),
        (TREES, {"gamma": {"low": 3, "high": 1}}, "must be below"),
        (LOGISTIC, {"depth": [2]}, "no such argument"),
        ({"type": "sklearn", "class": "sklearn.naive_bayes.GaussianNB"}, {}, "no setting to search"),
    ],
)
def test_a_search_that_cannot_work_is_refused_before_training(model, space, message):
    with pytest.raises(InputError, match=message):
        check(FRAME, tune={"space": space}, **model)


def test_tuning_without_optuna_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(InputError, match=r"pdbench\[tune\]"):
        check(FRAME, tune={"trials": 2}, **TREES)


def test_a_space_in_a_file_keeps_whole_numbers_and_fractions_apart(tmp_path):
    (tmp_path / "study.yaml").write_text(
        "data: {target: bad, features: [x]}\nsplit: {random: 0.3}\n"
        "champion: {name: m, type: xgboost, tune: {space: {max_depth: [2, 5], gamma: {low: 0, high: 2.0}}}}"
    )
    space = load_config(tmp_path / "study.yaml").champion.tune.space
    assert space["max_depth"] == [2, 5] and isinstance(space["gamma"].high, float)
