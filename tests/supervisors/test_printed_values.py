"""The supervisors' statistics against the values that their texts print, riskvalidation, and brute force."""

import itertools

import numpy as np
import pytest
from histories import Economy, history
from hypothesis import given
from hypothesis import strategies as st
from riskvalidation.engines.low_default import most_prudent_pd, most_prudent_pd_multiperiod
from riskvalidation.portfolio.asrf_fit import fit_moments
from riskvalidation.validation import calibration, discrimination, rating_system
from scipy import stats
from statsmodels.stats.proportion import proportions_ztest

from pdbench import metrics
from pdbench.metrics import ecb, power
from pdbench.metrics.long_run import Cycle, History, fit_cycle, long_run

OBLIGORS = [100, 400, 300]
# BCBS working paper 14, examples 1 to 4: the defaults at which a test at 99% first rejects.
CRITICAL_COUNTS = {
    (100, 0.01): [5, 6, 7, 8, 10],
    (1000, 0.005): [12, 20, 29, 37, 45],  # printed as 11, but 11 or more defaults have a chance of 1.3%
    (1000, 0.01): [19, 35, 49, 63, 77],
    (1000, 0.05): [68, 128, 172, 212, 252],
}


@pytest.mark.parametrize(("n", "rate"), CRITICAL_COUNTS)
def test_the_correlated_binomial_test_rejects_at_the_counts_of_working_paper_14(n, rate):
    for correlation, critical in zip([0, 0.05, 0.1, 0.15, 0.2], CRITICAL_COUNTS[n, rate], strict=True):
        short, enough = (
            metrics.binomial(n, count, rate, correlation=correlation) for count in (critical - 1, critical)
        )
        assert short > 0.01 >= enough


@pytest.mark.parametrize(
    ("defaults", "model", "printed", "within"),
    [
        ([0, 0, 0], {}, [0.29, 0.33, 0.76], 0.005),
        ([0, 2, 1], {}, [0.83, 0.95, 1.29], 0.005),
        ([0, 0, 0], {"correlation": 0.12}, [0.86, 0.96, 1.89], 0.005),
        ([0, 2, 1], {"correlation": 0.12}, [2.50, 2.77, 3.19], 0.01),
        # The paper simulated these, and they lie a little above both ours and riskvalidation's.
        ([0, 0, 0], {"correlation": 0.12, "years": 5}, [0.11, 0.13, 0.26], 0.02),
        ([0, 2, 1], {"correlation": 0.12, "years": 5}, [0.33, 0.38, 0.46], 0.02),
    ],
)
def test_pluto_tasche_gives_the_printed_bounds(defaults, model, printed, within):
    assert 100 * metrics.pluto_tasche(OBLIGORS, defaults, 0.9, **model) == pytest.approx(printed, abs=within)


def test_correlated_and_multi_year_bounds_agree_with_riskvalidation():
    theirs = most_prudent_pd(OBLIGORS, [0, 2, 1], 0.95, 0.2)["pd"]
    assert metrics.pluto_tasche(OBLIGORS, [0, 2, 1], 0.95, correlation=0.2) == pytest.approx(theirs, rel=1e-4)
    theirs = most_prudent_pd_multiperiod(OBLIGORS, [0, 2, 1], 0.9, rho=0.12, theta=0.5, years=5, n_sim=30_000)["pd"]
    ours = metrics.pluto_tasche(OBLIGORS, [0, 2, 1], 0.9, 0.12, years=5, year_correlation=0.5)
    assert ours == pytest.approx(theirs, rel=0.02)


@given(st.integers(1, 10**6), st.floats(0, 1), st.floats(0, 0.5), st.integers(1, 3))
def test_a_bound_is_a_rate_that_rises_with_confidence(n, share, correlation, years):
    low, high = (metrics.pluto_tasche(n, int(n * share), each, correlation, years=years)[0] for each in (0.75, 0.9))
    assert 0 < low <= high * (1 + 1e-6) <= 1 + 1e-6


@pytest.mark.parametrize(
    "wrong", [{"defaults": [0, 2]}, {"defaults": [101, 0, 0]}, {"confidence": 90}, {"correlation": 12}]
)
def test_impossible_input_to_a_bound_is_refused(wrong):
    with pytest.raises(ValueError, match=r"expected|must be"):
        metrics.pluto_tasche(OBLIGORS, **{"defaults": [0, 0, 0]} | wrong)


def test_heterogeneity_gives_the_published_p_values_and_those_of_statsmodels():
    grades = list(zip([47, 35, 93, 53, 131, 141], [36, 21, 37, 15, 22, 11], strict=True))
    ours = [metrics.heterogeneity(*safer, *riskier).p_value for riskier, safer in itertools.pairwise(grades)]
    assert ours == pytest.approx([0.05319, 0.02029, 0.08176, 0.03889, 0.01162], abs=5e-6)
    assert ours[0] == pytest.approx(proportions_ztest([36, 21], [47, 35], alternative="larger")[1])


@given(st.lists(st.integers(0, 60), min_size=2, max_size=7))
def test_traffic_lights_agree_with_riskvalidation(defaults):
    n, pds = [1000] * len(defaults), [0.0305] * len(defaults)
    theirs = calibration.pd_traffic_lights(n, defaults, pds)
    assert metrics.traffic_lights(n, defaults, pds) == pytest.approx((theirs.extras["green"], theirs.p_value))


def test_traffic_lights_reject_as_often_as_in_the_simulation_of_working_paper_14():
    """Its scenario I_SC, of five years at 0.3%, gave 8.5% at a nominal 5%.

    That figure needs a year of exactly the expected defaults to be yellow, though the paper's formula makes it green.
    """
    seen = [(0, 1, 2), (3, 4), (5,), range(6, 40)]  # the counts of defaults of each colour
    chances = {counts[0]: stats.binom.pmf(counts, 1000, 0.003).sum() for counts in map(list, seen)}
    rejected = sum(
        np.prod([chances[count] for count in years])
        for years in itertools.product(chances, repeat=5)
        if metrics.traffic_lights([1000] * 5, years, [0.002999] * 5).p_value < 0.05
    )
    assert rejected == pytest.approx(0.085, abs=0.005)


def test_auc_on_grades_and_its_test_agree_with_riskvalidation():
    n, defaults = np.array([50, 0, 300, 120, 30]), np.array([0, 0, 9, 11, 8])
    grades = np.repeat(np.arange(5), n)
    defaulted = np.concatenate([np.arange(size) < bads for size, bads in zip(n, defaults, strict=True)]).astype(int)
    auc, variance = ecb.graded_auc(n, defaults)
    assert (auc, variance) == pytest.approx(discrimination.auc_with_variance(grades, defaulted)[:2], rel=1e-12)
    theirs = discrimination.disc_auc_vs_initial(0.8, grades, defaulted)
    assert metrics.auc_test(0.8, auc, variance**0.5) == pytest.approx((theirs.statistic, theirs.p_value))


def test_migration_z_tests_agree_with_riskvalidation_where_nobody_leaves():
    moves = np.array([[80, 5, 9, 0], [0, 0, 0, 0], [3, 20, 60, 7], [0, 0, 4, 30]])
    theirs = np.full(moves.shape, np.nan)
    for cell in rating_system.rating_migration_ztests(moves).extras["cells"]:
        theirs[cell["from"] - 1, cell["to"] - 1] = cell["z"]
    np.testing.assert_allclose(ecb.migration_z(moves, moves.sum(axis=1)), theirs)


def test_the_herfindahl_test_agrees_with_riskvalidation():
    now, then = [5, 20, 300, 40, 0], [30, 60, 150, 70, 20]
    cv = ecb.variation(now)
    assert (cv, ecb.herfindahl_index(cv, 5)) == pytest.approx(rating_system.concentration(now))
    assert ecb.herfindahl_test(cv, ecb.variation(then), 5).p_value == pytest.approx(
        rating_system.rating_hhi(now, then).p_value
    )


@pytest.mark.parametrize(("initial", "grades"), [(0.5, 10), (0.0, 7), (0.2, 25), (1.9, 5)])
def test_no_spread_of_customers_takes_the_herfindahl_test_below_its_lowest_p_value(initial, grades):
    spreads = np.linspace(1e-6, np.sqrt(grades - 1), 3_000)
    by_search = min(ecb.herfindahl_test(cv, initial, grades).p_value for cv in spreads)
    assert ecb.lowest_herfindahl_p(initial, grades) == pytest.approx(by_search, abs=1e-5)
    assert round(ecb.lowest_herfindahl_p(0.5, 10), 3) == 0.104


@pytest.mark.parametrize(("n", "rate"), [(40, 0.02), (1000, 0.01), (50_000, 0.001), (3_000, 0.3)])
def test_what_a_count_test_catches_is_rejected_four_times_in_five(n, rate):
    counts = np.arange(min(n, 1_500) + 1)
    tests = {
        power.binomial: stats.binom.sf(counts - 1, n, rate),
        power.jeffreys: stats.beta.cdf(rate, counts + 0.5, n - counts + 0.5),
        power.grade_chi_square: 2 * stats.norm.sf((counts - n * rate) / np.sqrt(n * rate * (1 - rate))),
    }
    for catches, p_values in tests.items():
        assert stats.binom.sf(np.argmax(p_values < 0.05) - 1, n, rate * catches(n, rate, 0.05)) == pytest.approx(0.8)
    critical = calibration.critical_default_count(n, rate, 0.95, 0.12)
    true_rate = rate * power.binomial(n, rate, 0.05, 0.12)
    assert calibration.default_count_sf(critical, n, true_rate, 0.12) == pytest.approx(0.8, abs=0.015)


def test_what_the_tests_of_years_catch_is_rejected_about_four_times_in_five():
    n, pds = np.full(6, 2_000.0), np.full(6, 0.02)
    rng = np.random.default_rng(0)
    years = rng.binomial(2_000, 0.02 * power.traffic_lights(n, pds, 0.05), (1_500, 6))
    assert np.mean([metrics.traffic_lights(n, each, pds).p_value < 0.05 for each in years]) == pytest.approx(
        0.8, abs=0.04
    )
    years = rng.binomial(2_000, 0.02 * power.normal_test(n, n * pds, pds, 0.05), (5_000, 6)) / 2_000
    assert np.mean(stats.ttest_1samp(years, 0.02, axis=1, alternative="greater").pvalue < 0.05) == pytest.approx(
        0.8, abs=0.04
    )


def test_a_test_that_every_loans_default_would_pass_says_so():
    with pytest.raises(metrics.Undefined, match="could not have rejected"):
        power.binomial(3, 0.4, 0.05)


def test_the_correlation_of_a_large_grade_is_that_of_riskvalidation_but_for_a_degree_of_freedom():
    rates = np.array([0.01, 0.03, 0.008, 0.025, 0.012, 0.04, 0.009, 0.02, 0.006, 0.03])  # no year follows the last
    past = History(np.arange(10.0), np.full((10, 1), 1e9), 1e9 * rates[:, None])
    widened = rates.mean() + (rates - rates.mean()) * np.sqrt(10 / 9)
    assert fit_cycle(past) == pytest.approx((fit_moments(widened).rho, 0), rel=1e-4)


def test_a_long_history_gives_back_both_of_its_correlations():
    past = history(np.random.default_rng(0), Economy(300, 0.1, 0.5))
    correlation, year_correlation = fit_cycle(past)
    assert correlation == pytest.approx(0.1, abs=0.025) and year_correlation == pytest.approx(0.5, abs=0.12)


def test_with_no_economy_the_margin_reaches_clopper_and_pearsons_bound():
    past = History(np.arange(8.0), np.full((8, 1), 500.0), np.array([[3.0, 7, 4, 6, 5, 2, 8, 5]]).T)
    rate, margin, _ = long_run(past, 0.01, Cycle(0, 0), 0.95)
    assert rate + margin == pytest.approx(stats.beta.ppf(stats.norm.cdf(stats.t.ppf(0.95, 7)), 41, 3_960), rel=1e-5)


def test_the_margin_covers_the_true_rate_in_a_persistent_economy_where_students_t_does_not():
    ours, students = [], []
    for rng in np.random.default_rng(0).spawn(200):
        past = history(rng, Economy(12, 0.08, 0.5))
        rate, margin, _ = long_run(past.of_grade(1), 0.01, fit_cycle(past, 0.3), 0.95)
        ours.append(rate + margin >= 0.01)
        students.append(rate + stats.t.ppf(0.95, 11) * stats.sem(past.defaults[:, 1] / 1_000) >= 0.01)
    assert np.mean(students) < 0.86 < np.mean(ours) < 1
