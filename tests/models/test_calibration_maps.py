from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score

from pdbench.models import Calibrator
from pdbench.models.calibration.recipe import Recipe, ScoredLoans
from pdbench.support.errors import InputError

STRICT = ["prior", "intercept", "platt", "beta", "isotonic"]
EXTREME = [0, 5e-324, 1e-300, 1e-30, 1e-12, 1e-7, 0.3, 0.1 + 0.2, 0.99, 1 - 1e-9, 1 - 2**-52, 1 - 2**-53, 1]


def book(n=4000, seed=0, distort=lambda odds: 0.6 * odds - 0.5):
    rng = np.random.default_rng(seed)
    odds = rng.normal(-2.8, 1.2, n)
    return expit(distort(odds)), rng.random(n) < expit(odds), rng.uniform(0.5, 4, n)


def pds_of(calibrator, scores):
    return calibrator.predict_proba(scores)[:, 1]


def staircase(scores, defaulted, weights):
    return pds_of(Calibrator("isotonic_step", floor=1e-15).fit(scores, defaulted, weights), scores)


@pytest.mark.parametrize(
    ("method", "terms"),
    [("platt", lambda p: logit(p)[:, None]), ("beta", lambda p: np.column_stack([np.log(p), -np.log1p(-p)]))],
)
def test_platt_and_beta_are_weighted_logistic_regressions(method, terms):
    scores, defaulted, weights = book()
    oracle = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-12).fit(terms(scores), defaulted, weights)
    ours = pds_of(Calibrator(method).fit(scores, defaulted, weights), scores)
    assert ours == pytest.approx(oracle.predict_proba(terms(scores))[:, 1], abs=1e-8)


def test_intercept_is_one_shift_in_log_odds_that_meets_the_default_rate():
    scores, defaulted, weights = book()
    pds = pds_of(Calibrator("intercept").fit(scores, defaulted, weights), scores)
    assert np.ptp(logit(pds) - logit(scores)) < 1e-12
    assert np.average(pds, weights=weights) == pytest.approx(np.average(defaulted, weights=weights), abs=1e-9)


def test_prior_undoes_a_known_inflation_of_the_odds():
    true = np.array([1e-9, 0.01, 0.2, 0.9])
    inflated = 7 * true / (7 * true + 1 - true)
    calibrator = Calibrator("prior", bad_oversampling=7).fit(inflated, [0, 0, 1, 1])
    assert pds_of(calibrator, inflated) == pytest.approx(true, rel=1e-12, abs=0)


def test_each_step_is_the_weighted_default_rate_of_its_loans():
    scores, defaulted, weights = book()
    fit = staircase(scores, defaulted, weights)
    assert len(np.unique(fit)) > 5
    for level in np.unique(fit):
        assert level == pytest.approx(np.average(defaulted[fit == level], weights=weights[fit == level]), abs=1e-12)


def test_the_steps_residuals_are_orthogonal_to_the_fit():
    scores, defaulted, weights = book()
    fit = staircase(scores, defaulted, weights)
    assert weights @ ((defaulted - fit) * fit) == pytest.approx(0, abs=1e-9)


def test_the_steps_are_the_slope_of_the_greatest_convex_minorant():
    scores, defaulted, weights = book(800)
    order = scores.argsort()
    x, y = (np.r_[0, np.cumsum(each[order])] for each in (weights, weights * defaulted))
    slopes, corner = [], 0
    while corner < len(scores):  # wrap a string around the cumulative sums from below
        chords = (y[corner + 1 :] - y[corner]) / (x[corner + 1 :] - x[corner])
        slopes += [chords.min()] * (chords.argmin() + 1)
        corner = len(slopes)
    assert staircase(scores, defaulted, weights)[order] == pytest.approx(slopes, abs=1e-9)


@given(
    st.lists(st.tuples(st.booleans(), st.integers(1, 5)), min_size=2, max_size=8).filter(lambda r: len(dict(r)) == 2)
)
def test_the_steps_are_the_best_of_all_rising_partitions(rows):
    defaulted, weights = np.array(rows, float).T
    n, rising = len(rows), []
    for cuts in (cuts for count in range(n) for cuts in combinations(range(1, n), count)):
        blocks = [slice(*ends) for ends in pairwise([0, *cuts, n])]
        means = [np.average(defaulted[block], weights=weights[block]) for block in blocks]
        if means == sorted(means):
            rising.append(np.repeat(means, np.diff([0, *cuts, n])))
    best = min(rising, key=lambda fit: weights @ (defaulted - fit) ** 2)
    assert staircase(np.linspace(0.1, 0.9, n), defaulted, weights) == pytest.approx(best, abs=1e-12)


def test_tied_scores_share_a_step_and_equal_neighbours_are_one_block():
    calibrator = Calibrator("isotonic_step").fit([0.1, 0.1, 0.2, 0.2, 0.3, 0.3, 0.4], [0, 0, 0, 1, 1, 0, 1])
    assert calibrator.map_.levels == (0.0003, 0.5, 0.9997)
    assert pds_of(calibrator, [0, 0.19, 0.2, 0.39, 1]).tolist() == [0.0003, 0.0003, 0.5, 0.5, 0.9997]


def test_isotonic_joins_the_jeffreys_rates_of_its_blocks_and_keeps_the_default_rate():
    scores = np.repeat([0.01, 0.02, 0.05, 0.2], 100)
    defaulted = np.concatenate([np.arange(100) < bads for bads in (0, 9, 5, 30)])
    calibrator = Calibrator("isotonic").fit(scores, defaulted)
    centres = expit([logit(0.01), logit([0.02, 0.05]).mean(), logit(0.2)])
    assert np.ptp(logit(pds_of(calibrator, centres)) - logit([0.5 / 101, 14.5 / 201, 30.5 / 101])) < 1e-9
    assert pds_of(calibrator, scores).mean() == pytest.approx(defaulted.mean(), abs=1e-9)


def test_isotonic_leaves_gini_unchanged_where_the_steps_lower_it():
    (scores, defaulted, _), (new_scores, new_defaulted, _) = book(1000), book(20_000, seed=1)
    smooth, steps = (pds_of(Calibrator(m).fit(scores, defaulted), new_scores) for m in ("isotonic", "isotonic_step"))
    assert roc_auc_score(new_defaulted, smooth) == roc_auc_score(new_defaulted, new_scores)
    assert roc_auc_score(new_defaulted, steps) < roc_auc_score(new_defaulted, new_scores) - 0.002
    assert log_loss(new_defaulted, smooth) < log_loss(new_defaulted, steps)


@pytest.mark.parametrize("method", STRICT)
@given(st.lists(st.tuples(st.sampled_from(EXTREME) | st.floats(0, 1), st.booleans()), max_size=20))
def test_distinct_scores_stay_distinct_in_order_and_off_zero_and_one_whatever_the_window(method, rows):
    scores, defaulted = zip(*rows, (0.2, False), (0.2, True), strict=True)
    pds = pds_of(Calibrator(method, bad_oversampling=3).fit(scores, defaulted), np.unique([*EXTREME, *scores]))
    assert (np.diff(np.r_[0, pds, 1]) > 0).all()


@pytest.mark.parametrize("method", ["intercept", "platt", "beta", "isotonic", "auto"])
def test_a_score_that_runs_the_wrong_way_is_flattened_not_reversed(method):
    scores, defaulted, _ = book(distort=lambda odds: -odds)
    pds = pds_of(Calibrator(method).fit(scores, defaulted), np.sort(scores))
    assert (np.diff(pds) > 0).all()
    assert pds.mean() == pytest.approx(defaulted.mean(), abs=1e-6)


def test_separated_classes_give_a_finite_map():
    pds = pds_of(Calibrator("platt").fit([0.1, 0.2, 0.3, 0.4], [0, 0, 1, 1]), [0.1, 0.4])
    assert 0.05 < pds[0] < 0.5 < pds[1] < 0.95


@pytest.mark.parametrize("method", ["platt", "beta", "isotonic", "isotonic_step", "auto"])
def test_only_the_ratios_of_weights_matter(method):
    scores, defaulted, weights = book()
    small, large = (pds_of(Calibrator(method).fit(scores, defaulted, weights * k), scores) for k in (1e-3, 1e3))
    assert small == pytest.approx(large, abs=1e-8)


@pytest.mark.parametrize("method", ["intercept", "platt", "beta", "isotonic", "isotonic_step", "auto"])
def test_a_rank_on_any_scale_becomes_pds_near_the_truth(method):
    true, defaulted, _ = book(20_000, distort=lambda odds: odds)
    points = 1e6 + 40 * logit(true)
    assert np.abs(pds_of(Calibrator(method, rank=True).fit(points, defaulted), points) - true).mean() < 0.01


@pytest.mark.parametrize(
    ("distort", "expected"),
    [
        (lambda odds: odds, {"none"}),
        (lambda odds: odds - 0.7, {"intercept"}),
        (lambda odds: 0.5 * odds, {"platt"}),
        (lambda odds: odds + np.sin(2 * odds) / 2.05, {"isotonic"}),
    ],
)
def test_auto_mostly_takes_the_simplest_map_that_repairs_the_fault(distort, expected):
    chosen = [Calibrator().fit(*book(12_000, seed, distort)[:2]).map_.method for seed in range(5)]
    assert sum(method in expected for method in chosen) >= 4


def test_auto_usually_finds_a_halved_slope_in_a_thousand_loans_and_leaves_true_pds_alone():
    def left_alone(distort):
        return sum(Calibrator().fit(*book(1_000, seed, distort)[:2]).map_.method == "none" for seed in range(20))

    assert left_alone(lambda odds: odds) >= 17 and left_alone(lambda odds: 0.5 * odds - 1.3) <= 3


def test_auto_copes_with_a_window_whose_loans_all_repaid():
    window = ScoredLoans(np.linspace(0.01, 0.2, 50), np.zeros(50, bool), np.ones(50), np.arange(50))
    assert np.isfinite(Recipe("auto").fit(window).map(window.scores)).all()


def test_auto_is_not_fooled_by_repeated_snapshots_of_the_same_obligors():
    scores, defaulted, _ = book(400, distort=lambda odds: odds)
    panel, obligor = (np.tile(scores, 24), np.tile(defaulted, 24)), np.tile(np.arange(400), 24)
    assert Calibrator().fit(*panel).map_.method == "beta"
    assert Calibrator().fit(*panel, obligor=obligor).map_.method == "none"


@pytest.mark.parametrize(
    ("calibrator", "scores", "defaulted", "message"),
    [
        (Calibrator("plat"), [0.1, 0.2], [0, 1], "Did you mean 'platt'"),
        (Calibrator(), [10, 20], [0, 1], "rank=True"),
        (Calibrator(), [0.1, 0.2], [0, 0], "only one class"),
    ],
)
def test_the_calibrator_says_what_is_wrong_with_its_input(calibrator, scores, defaulted, message):
    with pytest.raises(InputError, match=message):
        clone(calibrator).fit(scores, defaulted)
