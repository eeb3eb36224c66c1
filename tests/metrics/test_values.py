"""Each metric against an oracle that shares no logic with it."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import logit
from sklearn import metrics as sk
from sklearn.isotonic import IsotonicRegression

from pdbench import metrics
from pdbench.metrics import accuracy, money, ranking
from pdbench.metrics.calibration import Reliability
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores, sort

loans = st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.1, 0.2, 0.5, 1]) | st.floats(0, 1)), min_size=2).filter(
    lambda rows: len({bad for bad, _ in rows}) == 2
)


def pairs(defaulted, pds):
    return np.sign(pds[defaulted, None] - pds[~defaulted])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (metrics.gini, lambda y, p, sample_weight: 2 * sk.roc_auc_score(y, p, sample_weight=sample_weight) - 1),
        (metrics.pr_auc, sk.average_precision_score),
        (metrics.log_loss, sk.log_loss),
        (metrics.brier, sk.brier_score_loss),
        (metrics.normalised_cross_entropy, lambda y, p, **weights: 1 - sk.d2_log_loss_score(y, p, **weights)),
    ],
)
def test_weighted_metrics_match_scikit_learn(book, ours, theirs):
    defaulted, pds, _, weights = book
    assert ours(defaulted, pds, weights) == pytest.approx(theirs(defaulted, pds, sample_weight=weights), abs=1e-12)


@given(loans)
def test_gini_and_ks_match_counting_pairs_and_scipy(rows):
    defaulted, pds = (np.array(column) for column in zip(*rows, strict=True))
    assert metrics.gini(defaulted, pds) == pytest.approx(pairs(defaulted, pds).mean(), abs=1e-12)
    assert metrics.ks(defaulted, pds) == pytest.approx(stats.ks_2samp(pds[defaulted], pds[~defaulted]).statistic)


@given(loans, st.randoms())
def test_no_metric_depends_on_row_order(rows, random):
    shuffled = random.sample(rows, len(rows))
    for metric in (metrics.gini, metrics.ks, metrics.pr_auc, metrics.ece, metrics.log_loss):
        assert metric(*zip(*shuffled, strict=True)) == pytest.approx(metric(*zip(*rows, strict=True)), abs=1e-12)


@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([0.1, np.nextafter(0.1, 1), -0.0, 0.0]), min_size=1))
def test_the_packed_sort_is_numpys_stable_sort(values):
    order, ascending = sort(np.array(values))
    assert order.tolist() == np.argsort(values, kind="stable").tolist()
    assert ascending.tolist() == sorted(values)


def test_pooled_gini_counts_only_pairs_within_a_fold(book):
    defaulted, pds, _, _ = book
    fold = (np.arange(len(pds)) >= 250).astype(int)
    within = np.concatenate([pairs(defaulted[fold == each], pds[fold == each]).ravel() for each in (0, 1)])
    shifted = np.where(fold, pds / 10, pds)
    assert ranking.gini(Scores(shifted, Sample(defaulted, fold=fold))).value == pytest.approx(within.mean(), abs=1e-12)


@pytest.mark.parametrize("binning", ["quantile", "uniform"])
def test_ece_is_the_weighted_gap_over_bins_of_repeated_rows(book, binning):
    defaulted, pds, _, weights = book
    rows = pd.DataFrame({"bad": defaulted, "pds": pds}).loc[np.repeat(np.arange(len(pds)), weights.astype(int))]
    deciles = np.arange(1, 10) / 10
    edges = np.quantile(rows["pds"], deciles, method="inverted_cdf") if binning == "quantile" else deciles
    gaps = (rows["bad"] - rows["pds"]).groupby(pd.cut(rows["pds"], np.unique([-1, *edges, 2]))).sum()
    assert metrics.ece(defaulted, pds, weights, binning=binning) == pytest.approx(gaps.abs().sum() / len(rows))


def test_tied_pds_share_one_bin():
    bins = Reliability(Scores([0.1] * 90 + [0.3] * 10, Sample(np.arange(100) % 9 == 0)))
    assert bins.n.tolist() == [90, 10]


def test_calibration_slope_and_intercept_match_statsmodels_with_clustered_errors(book):
    defaulted, pds, _, _ = book
    obligor, outcome, family = np.arange(len(pds)) // 4, defaulted.astype(float), sm.families.Binomial()
    models = {
        "calibration_slope": sm.GLM(outcome, sm.add_constant(logit(pds)), family),
        "calibration_intercept": sm.GLM(outcome, np.ones(len(pds)), family, offset=logit(pds)),
    }
    defaults_each = np.unique(obligor[defaulted], return_counts=True)[1]
    student = stats.t.ppf(0.975, defaults_each.sum() ** 2 / (defaults_each**2).sum() - 1)
    for metric, model in models.items():
        theirs = model.fit(cov_type="cluster", cov_kwds={"groups": obligor})
        ours = metrics.estimate(metric, defaulted, pds, obligor=obligor)
        assert ours.value == pytest.approx(theirs.params[-1], abs=1e-8)
        assert (ours.upper - ours.value) / student == pytest.approx(theirs.bse[-1], rel=2e-3)


def test_the_corp_split_matches_scikit_learns_isotonic_fit(book):
    defaulted, pds, _, weights = book
    best = IsotonicRegression().fit(pds, defaulted, weights).predict(pds)
    naive = np.full(len(pds), np.average(defaulted, weights=weights))
    parts = accuracy.decomposition(Scores(pds, Sample(defaulted, weights)))
    for name, score in (("log_loss", sk.log_loss), ("brier", sk.brier_score_loss)):
        actual, recalibrated, uncertainty = (
            score(defaulted, each, sample_weight=weights) for each in (pds, best, naive)
        )
        assert parts[f"{name}_miscalibration"] == pytest.approx(actual - recalibrated, abs=1e-9)
        assert parts[f"{name}_discrimination"] == pytest.approx(uncertainty - recalibrated, abs=1e-9)
        assert parts[f"{name}_uncertainty"] == pytest.approx(uncertainty)


def test_halving_pds_changes_only_the_miscalibration_part_of_the_uplift(book):
    defaulted, pds, _, weights = book
    sample = Sample(defaulted, weights)
    halved, champion = Scores(pds / 2, sample), Scores(pds, sample)
    by_scikit = sk.log_loss(defaulted, pds / 2, sample_weight=weights) - sk.log_loss(
        defaulted, pds, sample_weight=weights
    )
    assert accuracy.loss_uplift_discrimination(halved, champion).value == 0
    assert accuracy.loss_uplift_miscalibration(halved, champion).value == pytest.approx(by_scikit)


def test_loss_curves_are_each_classes_own_quantiles(book):
    defaulted, pds, _, _ = book
    shares = np.array([0, 0.33, 0.71, 1])
    for bad, losses in ((True, -np.log(pds[defaulted])), (False, -np.log1p(-pds[~defaulted]))):
        curve, naive = accuracy.loss_curve(Scores(pds, Sample(defaulted)), bad, shares)
        assert curve == pytest.approx(np.quantile(losses, shares, method="inverted_cdf"))
        assert naive == pytest.approx(-np.log((defaulted == bad).mean()))


def test_payout_is_the_game_played_loan_by_loan(book):
    defaulted, champion, challenger, weights = book
    total = 0
    for bad, old, new, weight in zip(defaulted, champion, challenger, weights, strict=True):
        if new != old:
            total += weight * ((100 if new > old else -100) if bad else (50 if new < old else -50))
    assert metrics.payout(defaulted, challenger=challenger, champion=champion, weights=weights) == total


def test_lowering_every_pd_wins_the_payout_but_nothing_once_levels_are_matched(book):
    defaulted, pds, _, _ = book
    sample = Sample(defaulted)
    lowered, champion = Scores(pds / (2 - pds), sample), Scores(pds, sample)
    assert money.winnings(lowered, champion, 100, 50).sum() > 0
    assert not money.level_matched_winnings(lowered, champion, 100, 50).any()


def test_pds_of_zero_and_one_cost_the_stated_clip():
    assert metrics.log_loss([1, 0], [0, 1]) == pytest.approx(-np.log(1e-6))


@pytest.mark.parametrize("metric", [metrics.gini, metrics.ks, metrics.pr_auc, metrics.normalised_cross_entropy])
def test_one_class_is_undefined_with_a_reason(metric):
    with pytest.raises(metrics.Undefined, match="no defaults"):
        metric([0, 0], [0.1, 0.2])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 2], [0.1, 0.2]), "0 and 1"),
        (([0, 1], [0.1]), "each of the 2 loans"),
        (([0, 1], [0.1, np.nan]), "none missing"),
        (([0, 1], [3, 20]), "between 0 and 1"),
        (([0, 1], [0.1, 0.2], [1, -1]), "not negative"),
    ],
)
def test_bad_arrays_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        metrics.log_loss(*arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"obligor": [1, np.nan]}, "no obligor"), ({"obligor": ["a", None]}, "no obligor"), ({"confidence": 95}, "0.95")],
)
def test_an_interval_needs_every_obligor_and_a_level_that_is_a_fraction(options, message):
    with pytest.raises(ValueError, match=message):
        metrics.estimate("gini", [0, 1], [0.1, 0.2], **options)


def test_ece_needs_a_bin():
    with pytest.raises(ValueError, match="1 or more"):
        metrics.ece([0, 1], [0.1, 0.2], bins=0)


def test_loans_of_weight_zero_count_for_nothing():
    rng = np.random.default_rng(0)
    (pds, champion, draw), kept = rng.random((3, 300)), np.arange(300) % 3 > 0
    defaulted, metric = draw < pds, "loss_uplift_discrimination"
    without = metrics.estimate(metric, defaulted[kept], pds[kept], champion=champion[kept])
    assert metrics.estimate(metric, defaulted, pds, champion=champion, weights=kept).value == pytest.approx(
        without.value
    )
    with pytest.raises(metrics.Undefined, match="no defaults"):
        metrics.normalised_cross_entropy(defaulted, pds, ~defaulted)
