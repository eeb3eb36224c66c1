import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from models.made_up import SPECIAL, loans, pds_of
from pdbench.models import BoostedTrees
from pdbench.models.boosting.encoding import matrix
from pdbench.models.boosting.rounds import EncodedLoans
from pdbench.models.boosting.start import Column, fit_curves
from pdbench.models.grid import describe
from pdbench.models.sample import DevelopmentSample

FRAME, DEFAULTED, _ = loans()
LATER, _, TRUE_PDS = loans(seed=1)


def trees(**settings):
    return BoostedTrees(**{"special_values": SPECIAL, "n_jobs": 1} | settings)


@pytest.fixture(scope="module")
def model():
    return trees().fit(FRAME, DEFAULTED)


def test_the_curves_recover_the_true_effects_of_correlated_columns():
    rng = np.random.default_rng(0)
    latent = 0.7 * rng.normal(size=150_000) + 0.7 * rng.normal(size=(2, 150_000))
    coded = np.c_[(latent.T * 8 + 20).clip(0, 39), rng.integers(0, 6, 150_000)].astype(np.uint8)
    codes = np.arange(40)
    truth = [np.tanh((codes - 20) / 8), ((codes - 20) / 20) ** 2, np.linspace(-0.5, 0.5, 6)[[3, 0, 5, 1, 4, 2]]]
    defaulted = rng.random(150_000) < expit(sum(curve[coded[:, j]] for j, curve in enumerate(truth)) - 2.5)
    columns = [Column(40, True, 0), Column(40, True, 0), Column(6, False, 0)]
    curves = fit_curves(coded, columns, DevelopmentSample(defaulted))
    for j, curve in enumerate(truth):
        assert np.std((curves[j] - curve)[coded[:, j]]) < 0.06  # of effects whose spread is 0.2 to 0.6


@pytest.mark.parametrize("is_ordered", [True, False])
def test_a_rare_and_decisive_flag_is_not_overshot(is_ordered):
    rng = np.random.default_rng(0)
    flag = np.arange(20_000) % 200 == 7
    defaulted = rng.random(20_000) < np.where(flag, 0.8, 0.01)
    (curve,) = fit_curves(
        flag[:, None].astype(np.uint8), [Column(2, is_ordered, 0)], DevelopmentSample(defaulted)
    ).values()
    measured = logit(defaulted[flag].mean()) - logit(defaulted[~flag].mean())
    assert curve[1] - curve[0] == pytest.approx(measured, abs=0.3)


def test_a_jump_at_a_cut_off_stays_a_jump():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((10_000, 3)))
    defaulted = rng.random(10_000) < expit(-3.5 + 1.4 * (frame[0] > 0.6) + frame[1])
    model = BoostedTrees(n_jobs=1).fit(frame, defaulted)
    below, above = logit(pds_of(model, pd.DataFrame([[0.57, 0.5, 0.5], [0.63, 0.5, 0.5]])))
    assert above - below == pytest.approx(1.4, abs=0.3)


def test_less_of_the_start_is_taken_where_it_misleads():
    """The columns are alike, and risk is high if either is. Additive curves count that twice."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(6000, 1)) + 0.7 * rng.normal(size=(6000, 3)))
    defaulted = rng.random(6000) < np.where(frame.max(axis=1) > 1, 0.7, 0.03)
    assert 0 < BoostedTrees(max_depth=3, n_jobs=1).fit(frame, defaulted).settings_["additive_start"] <= 0.5


def additive_loans(seed, loans):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(loans, 4)))
    return frame, rng.random(loans) < expit(frame @ [0.8, -0.5, 0.3, 0] - 2)


@pytest.mark.parametrize(("loans", "depth"), [(3_000, 2), (9_000, 4)])
def test_chance_does_not_choose_the_settings_of_an_additive_book(loans, depth):
    for seed in range(4):
        settings = BoostedTrees(n_jobs=1).fit(*additive_loans(seed, loans)).settings_
        assert [settings[name] for name in ("additive_start", "max_depth", "n_estimators")] == [1, depth, 40]


@pytest.mark.parametrize(
    "given",
    [
        {"max_depth": 3},
        {"max_leaves": 5},
        {"learning_rate": 0.2},
        {"additive_start": 0.7},
        {"early_stopping_rounds": 10},
    ],
)
def test_the_standard_settings_yield_to_given_ones(given):
    settings = BoostedTrees(n_jobs=1, **given).fit(*additive_loans(0, 9_000)).settings_
    assert given.items() <= settings.items()
    assert (settings["max_depth"] == 0) == ("max_leaves" in given)


def test_idle_columns_and_the_levels_of_a_few_obligors_get_no_effect():
    rng = np.random.default_rng(0)
    coded = rng.integers(0, 5, (4000, 200)).astype(np.uint8)
    coded[:9, 0] = 5
    defaulted = rng.random(4000) < np.array([0.05, 0.1, 0.2, 0.3, 0.4, 1])[coded[:, 0]]
    curves = fit_curves(coded, [Column(6, False, 0)] * 200, DevelopmentSample(defaulted))
    assert len(curves) < 6 and curves[0][5] == 0 and curves[0][4] > curves[0][0] + 2


def test_the_booster_alone_gives_the_start_plus_its_trees():
    model, sample = trees(), DevelopmentSample(DEFAULTED == 1)
    columns = model.quantise(FRAME, describe(FRAME, (), SPECIAL), sample)
    window = EncodedLoans(model.grids_, columns, sample, 1.0, [0] * 5, 64, None, 0)
    grown = next(window.rounds({"learning_rate": 0.3, "additive_start": 0.8}, lambda: 1))
    start = window.start(0.8)
    expected = grown.inplace_predict(window.coded, predict_type="margin", base_margin=start.log_odds(window.coded))
    whole = window.finished(grown, start)
    assert whole.num_boosted_rounds() == len(start.curves) + 1 > 3
    assert whole.inplace_predict(window.coded, predict_type="margin") == pytest.approx(expected, abs=1e-5)


def test_contributions_are_xgboosts_own_on_the_whole_booster(model):
    coded = matrix(model.encodings_, [grid.cells(LATER[grid.name]) for grid in model.grids_])
    oracle = model.booster_.predict(xgboost.DMatrix(coded, nthread=1), pred_contribs=True)
    for number, values in enumerate(model.contributions(LATER).values()):
        own = [j for j, each in enumerate(model.encodings_) if each.feature == number]
        assert values == pytest.approx(oracle[:, own].sum(axis=1), abs=1e-5)
        assert abs(values.mean()) < 0.1


def test_it_is_nearer_the_truth_with_fewer_trees(model):
    plain = trees(additive_start=0).fit(FRAME, DEFAULTED)
    errors = [np.mean((pds_of(each, LATER) - TRUE_PDS) ** 2) for each in (model, plain)]
    assert errors[0] < errors[1] and model.settings_["n_estimators"] < plain.settings_["n_estimators"] / 2


def test_the_recorded_settings_give_the_same_model_on_any_threads_and_in_any_order(model):
    settings = {
        name: value for name, value in model.settings_.items() if name not in ("holdouts", "early_stopping_rounds")
    }
    with threadpool_limits(2, "blas"):
        again = trees(**settings, n_jobs=2).fit(FRAME[::-1], DEFAULTED[::-1])
    assert (pds_of(again, LATER) == pds_of(model, LATER)).all()


@pytest.mark.parametrize(("direction", "sign"), [("increasing", 1), ("decreasing", -1)])
def test_a_monotone_constraint_binds_the_start_too(direction, sign):
    model = trees(monotone={"score": direction}, additive_start=1, n_estimators=5).fit(FRAME, DEFAULTED)
    pds = pds_of(model, FRAME.iloc[[0] * 300].assign(score=range(450, 750)))
    assert (sign * np.diff(pds) >= 0).all()


def test_weights_stand_for_the_loans_left_out_and_a_class_weight_moves_only_the_level():
    frame, defaulted, _ = loans(20_000)
    kept = (defaulted == 1) | (np.arange(20_000) % 3 == 0)
    start_only = {"additive_start": 1, "n_estimators": 1, "learning_rate": 1e-6}
    whole = pds_of(trees(**start_only).fit(frame, defaulted), LATER)
    sampled = trees(**start_only).fit(frame[kept], defaulted[kept], np.where(defaulted[kept], 1, 3))
    assert np.abs(pds_of(sampled, LATER) - whole).mean() < 0.02
    shift = logit(pds_of(trees(**start_only, class_weight=4).fit(frame, defaulted), LATER)) - logit(whole)
    assert shift == pytest.approx(np.log(4), abs=0.1)


def test_with_nothing_to_learn_there_are_no_curves():
    model = BoostedTrees(n_jobs=1).fit(pd.DataFrame({"same": np.ones(300), "none": np.nan}), np.arange(300) % 5 == 0)
    assert model.booster_.num_boosted_rounds() == model.settings_["n_estimators"]
