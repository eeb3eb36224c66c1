from functools import partial

import numpy as np
import pytest
from economies import dates_of, monthly_panel, plain
from economy_rates import dated, promotions
from quick_verdict import quick_verdicts
from scipy import stats
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pdbench
from pdbench.metrics.periods import Periods, with_level
from pdbench.metrics.ranking import gini_difference
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Intervals, mean_of


def compare(book, challengers=("equal",), **options):
    options = {"date": "date", "observed_until": "2035-01"} | options
    book = book.assign(date=dates_of(book))
    return pdbench.compare(book, target="defaulted", champion="champion", challengers=challengers, **options)


@pytest.mark.parametrize("count", [4, 8, 12])
def test_where_periods_plainly_differ_the_interval_is_students_on_their_means(count):
    rng = np.random.default_rng(count)
    terms = 0.1 * rng.normal(size=(count, 1)) + rng.normal(size=(count, 20_000))
    sample, periods = Sample(np.arange(terms.size) % 2), Periods(np.arange(count) * 20_000, count - 1)
    ours = Intervals().estimate(mean_of(terms.ravel(), sample)._replace(null=0.0), sample, periods)
    theirs = stats.ttest_1samp(terms.mean(axis=1), 0)
    assert (ours.lower, ours.upper) == pytest.approx(tuple(theirs.confidence_interval()), abs=0.002)
    assert ours.p_value == pytest.approx(theirs.pvalue, rel=0.05)


def test_periods_never_narrow_an_interval_and_seldom_widen_it_without_shocks():
    widened = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        starts = np.append(0, np.sort(rng.choice(np.arange(100, 1_000, 100), rng.integers(1, 8), replace=False)))
        obligor = rng.integers(0, 300, 1_000)
        sample = Sample(np.arange(1_000) % 2, rng.uniform(1, 3, 1_000), obligor)
        mean = mean_of(rng.normal(size=300)[obligor] + rng.normal(size=1_000), sample)
        alone, over_time = (
            Intervals().estimate(mean, sample, each) for each in (None, Periods(starts, len(starts) - 1))
        )
        assert over_time.lower <= alone.lower and over_time.upper >= alone.upper
        widened.append(over_time.upper > alone.upper)
    assert 0.04 < np.mean(widened) < 0.16


def test_a_level_that_moves_between_periods_is_seen_and_a_steady_one_is_not():
    rng, periods = np.random.default_rng(0), Periods(np.arange(4) * 5_000, 3)
    for rates, stirred in (([0.1, 0.1, 0.1, 0.1], 0), ([0.08, 0.12, 0.09, 0.11], 1)):
        sample = Sample(rng.random(20_000) < np.repeat(rates, 5_000))
        by_period = sample.outcome.reshape(4, -1)
        p_value = stats.chi2_contingency([by_period.sum(axis=1), (1 - by_period).sum(axis=1)]).pvalue
        assert with_level(periods, sample.outcome, sample).stirred == stirred == (p_value < 0.02)


def test_a_gain_that_differs_from_fold_to_fold_counts_though_gini_is_measured_within_folds():
    rng = np.random.default_rng(0)
    fold, (x, u) = np.arange(40_000) // 10_000, rng.normal(size=(2, 40_000))
    sample = Sample(rng.random(40_000) < expit(-2 + np.where(fold == 3, u, x)), fold=fold)
    gain = gini_difference(Scores(x, sample), Scores(u, sample))
    assert Intervals().estimate(gain, sample).p_value < 1e-9
    assert Intervals().estimate(gain, sample, Periods(np.arange(4) * 10_000, 3)).p_value > 0.2


def test_one_of_two_equal_models_is_seldom_promoted_by_quarterly_shocks():
    draw = partial(plain, quarters=8, shocked="slopes", size=0.5, loans=10_000)
    with_dates, without = promotions(draw, ["equal"], 60, seed=2)
    assert with_dates.max() <= 100 * stats.binom.ppf(0.995, 60, 0.05) / 60
    assert without[0] > 20


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", ["plain", "panel", "shocked"])
def test_the_experiments_quick_verdict_is_that_of_compare(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "shocked":
        book, challengers = monthly_panel(rng, 4, "slopes", 0.5, loans=1_500), ["equal"]
    else:
        book, challengers = dated(rng, kind, 4), ["large_gain", "equal_1"]
    roles = {"obligor": "obligor", "weight": "weight"}
    full = [compare(book, challengers, **roles), compare(book, challengers, date=None, observed_until=None, **roles)]
    for quick, results in zip(quick_verdicts(book, challengers), full, strict=True):
        for use, decision in results.verdict.items():
            assert (quick[use]["headline"], quick[use]["fitness"]) == (decision["headline"], decision["fitness"])


def test_a_verdict_says_on_how_many_periods_it_rests_and_in_how_many_the_gain_held():
    book = plain(np.random.default_rng(0), 8, "slopes", 0.25, loans=20_000)
    results = compare(book)
    gains = [
        2 * (roc_auc_score(part["defaulted"], part["equal"]) - roc_auc_score(part["defaulted"], part["champion"]))
        for _, part in book.groupby(book["month"] // 3)
    ]
    ranking, ahead = results.verdict["ranking"], sum(gain > 0 for gain in gains)
    assert results.tables["periods"].query("metric == 'gini_difference'")["value"].tolist() == pytest.approx(gains)
    assert (ranking["periods"], ranking["periods_ahead"]) == (8, ahead)
    assert any("8 quarters" in reason and f"ahead in {ahead}" in reason for reason in ranking["reasons"])


def test_where_more_loans_cannot_settle_it_the_verdict_asks_for_periods():
    ranking = compare(plain(np.random.default_rng(0), 4, "slopes", 0.4)).verdict["ranking"]
    assert (ranking["outcome"], ranking["defaults_needed"]) == ("inconclusive", None)
    assert f"{ranking['periods_needed']:,} more quarters" in ranking["reasons"][-1]


def test_undated_loans_or_those_of_one_month_give_a_verdict_for_these_loans_only():
    book = plain(np.random.default_rng(0), 4, "slopes", 0.0, loans=5_000)
    for results in (compare(book, date=None, observed_until=None), compare(book.assign(month=0))):
        for decision in results.verdict.values():
            assert any("for these loans only" in reason for reason in decision["reasons"])


@pytest.mark.parametrize(
    ("months", "period", "count"), [(6, "month", 6), (12, "quarter", 4), (36, "quarter", 12), (60, "year", 5)]
)
def test_periods_are_the_longest_of_which_the_window_holds_four(months, period, count):
    book = plain(np.random.default_rng(0), months // 3, "slopes", 0.0, loans=4_000)
    economy = compare(book).tables["economy"]
    assert set(zip(economy["period"], economy["periods"], strict=True)) == {(period, count)}
