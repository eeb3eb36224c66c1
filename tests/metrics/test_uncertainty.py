import numpy as np
import pytest
from books import BOOKS
from interval_coverage import coverage
from scipy import stats
from sklearn.metrics import average_precision_score
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportion_confint

from pdbench import metrics
from pdbench.metrics import statistics
from pdbench.metrics.calibration import Reliability
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Intervals, bootstrap

OWN = statistics.statistics(paired=False)
PAIRED = statistics.statistics(paired=True)


def estimate(metric, defaulted, champion, challenger, **design):
    return metrics.estimate(metric, defaulted, challenger, champion=champion if metric in PAIRED else None, **design)


@pytest.mark.parametrize("metric", OWN | PAIRED)
def test_influence_is_the_numerical_derivative_in_a_loans_weight(book, metric):
    defaulted, champion, challenger, weights = book

    def statistic(weights):
        sample = Sample(defaulted, weights)
        new, old = Scores(challenger, sample), Scores(champion, sample)
        return PAIRED[metric](new, old) if metric in PAIRED else OWN[metric](new)

    influence = statistic(weights).influence()
    for loan in [*np.flatnonzero(defaulted)[:3], *np.flatnonzero(~defaulted)[:3]]:
        nudge = 1e-3 * weights * (np.arange(len(weights)) == loan)
        slope = (statistic(weights + nudge).value - statistic(weights - nudge).value) / 2e-3
        assert influence[loan] == pytest.approx(slope, rel=2e-3, abs=1e-8)


def test_the_paired_gini_test_is_delongs(book):
    defaulted, champion, challenger, _ = book
    new, old = (np.sign(pds[defaulted, None] - pds[~defaulted]) for pds in (challenger, champion))
    gaps = new - old
    error = np.sqrt(sum(gaps.mean(axis).var(ddof=1) / gaps.shape[1 - axis] for axis in (0, 1)))
    ours = metrics.estimate("gini_difference", defaulted, challenger, champion=champion)
    assert ours.value == pytest.approx(gaps.mean())
    assert stats.t.isf(ours.p_value / 2, defaulted.sum() - 1) == pytest.approx(abs(gaps.mean()) / error, rel=0.01)


@pytest.mark.parametrize("metric", OWN | PAIRED)
def test_neither_copies_of_each_snapshot_nor_larger_weights_narrow_an_interval(book, metric):
    *columns, weights = book
    once = estimate(metric, *columns, weights=weights)
    obligor = np.tile(np.arange(len(weights)), 3)
    thrice = estimate(metric, *(np.tile(each, 3) for each in columns), weights=np.tile(weights, 3), obligor=obligor)
    assert thrice[:3] == pytest.approx(once[:3], rel=1e-6)
    assert estimate(metric, *columns, weights=1000 * weights)[:3] == pytest.approx(once[:3], rel=1e-6)


@pytest.mark.parametrize("metric", ["gini", "log_loss", "gini_difference", "loss_uplift", "calibration_slope"])
def test_the_obligor_bootstrap_agrees_with_the_formula(metric):
    book = BOOKS["panel"](np.random.default_rng(0), 1_000)
    columns = (book[name].to_numpy() for name in ("defaulted", "champion", "small_gain"))
    arguments = (metric, *columns)
    formula, resampled = (estimate(*arguments, obligor=book["obligor"], resamples=count) for count in (None, 300))
    assert resampled != formula
    assert resampled.upper - resampled.lower == pytest.approx(formula.upper - formula.lower, rel=0.15)


def test_a_resample_that_holds_only_defaults_has_no_calibration_intercept():
    intercept = OWN["calibration_intercept"](Scores([0.1, 0.2, 0.3], Sample([0, 1, 1])))
    with pytest.raises(metrics.Undefined):
        intercept.reweighted(np.array([0.0, 1.0, 2.0]))


def test_the_bootstrap_leaves_out_a_resample_that_holds_no_loan():
    totals = bootstrap(np.sum, Sample([0, 1]), 200)
    assert totals.min() == 1 and len(totals) == pytest.approx(200 * (1 - np.exp(-2)), abs=15)


@pytest.mark.parametrize("case", BOOKS)
def test_intervals_hold_the_truth_about_as_often_as_they_claim(case):
    headline = coverage(case, 120, population=300_000)[["gini", "log_loss", "brier", "gini_difference", "loss_uplift"]]
    assert headline.min() >= 0.88  # three standard errors of 120 repeats below 94%
    assert 0.91 <= headline.mean() <= 0.985


def test_pr_aucs_interval_holds_the_truth_when_one_good_in_fifty_is_kept():
    def book(seed, loans, kept):
        rng = np.random.default_rng(seed)
        scores = rng.normal(size=loans)
        defaulted = rng.random(loans) < stats.logistic.cdf(scores - 4)
        rows = defaulted | (rng.random(loans) < kept)
        return defaulted[rows], scores[rows], np.where(defaulted, 1, 1 / kept)[rows]

    truth = average_precision_score(*book(0, 500_000, 1)[:2])
    samples = (book(seed, 20_000, 0.02) for seed in range(1, 201))
    found = [metrics.estimate("pr_auc", defaulted, scores, weights=weights) for defaulted, scores, weights in samples]
    assert np.mean([each.lower <= truth <= each.upper for each in found]) >= 0.9


@pytest.mark.parametrize("wrong_from", [0, 8, 9])
def test_eces_interval_holds_the_truth_however_few_of_the_bins_are_wrong(wrong_from):
    grade = np.arange(10).repeat(2_000)
    true_pds = 0.01 * 1.35**grade
    pds = true_pds * np.where(grade >= wrong_from, 1.5, 1)
    truth, rng = (pds - true_pds).mean(), np.random.default_rng(wrong_from)
    found = [Reliability(Scores(pds, Sample(rng.random(len(pds)) < true_pds))).ece(Intervals()) for _ in range(400)]
    assert 0.92 <= np.mean([each.lower <= truth <= each.upper for each in found]) <= 0.99


def test_treating_snapshots_as_independent_does_not():
    assert coverage("panel", 40, population=100_000, naive=True)["gini_difference"] < 0.75


@pytest.mark.parametrize("case", BOOKS)
def test_true_pds_score_the_ece_noise_floor_and_are_seldom_rejected(case):
    found = []
    for seed in range(150):
        book = BOOKS[case](np.random.default_rng(seed))
        bins = Reliability(Scores(book["true_pd"], Sample(book["defaulted"], book["weight"], book["obligor"])))
        found.append((bins.value, bins.noise, bins.ece(Intervals()).p_value < 0.05))
    ece, noise, rejected = np.mean(found, axis=0)
    assert ece == pytest.approx(noise, rel=0.1)
    assert rejected < 0.1


def test_ece_rejects_pds_that_are_half_the_truth():
    book = BOOKS["independent"](np.random.default_rng(0))
    assert Reliability(Scores(book["true_pd"] / 2, Sample(book["defaulted"]))).ece(Intervals()).p_value < 1e-6


@pytest.mark.parametrize("defaults", [0, 7, 200])
def test_a_default_rate_has_wilsons_interval(defaults):
    ours = Intervals().rate(Sample(np.arange(200) < defaults))
    assert (ours.lower, ours.upper) == pytest.approx(proportion_confint(defaults, 200, method="wilson"), abs=2e-4)


@pytest.mark.parametrize("p_values", [[0.03], [0.04, 0.01, 0.011, 0.6], [0.02, 0.02, 0.9, 0.0, 0.4]])
def test_holm_matches_statsmodels(p_values):
    assert metrics.holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])
