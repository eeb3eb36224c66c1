"""Each statistic against published values, and against riskvalidation, statsmodels or scipy."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from riskvalidation.engines.low_default import most_prudent_pd
from riskvalidation.validation import calibration, rating_system, stability
from scipy import integrate, stats
from statsmodels.stats.proportion import proportion_confint

from pdbench import metrics
from pdbench.metrics.stability import PsiBins

COUNTS = [(1000, 15, 0.01), (40, 0, 0.02), (40, 40, 0.9), (250_000, 5_200, 0.02), (7, 1, 0.0003)]


@pytest.fixture(scope="module")
def loans():
    rng = np.random.default_rng(0)
    pds = rng.beta(2, 25, 5_000)
    return rng.random(5_000) < 1.1 * pds, pds


def test_jeffreys_gives_the_reference_value():
    assert metrics.jeffreys(1000, 15, 0.01) == pytest.approx(0.0632284, abs=5e-8)


@pytest.mark.parametrize(("correlation", "critical"), [(0, 19), (0.05, 35), (0.1, 49), (0.15, 63), (0.2, 77)])
def test_the_binomial_test_first_rejects_at_the_reference_counts(correlation, critical):
    p_values = [metrics.binomial(1000, count, 0.01, correlation=correlation) for count in (critical - 1, critical)]
    assert p_values[0] > 0.01 >= p_values[1]


def test_pluto_tasche_gives_the_reference_bounds():
    assert metrics.pluto_tasche([100, 400, 300], [0, 0, 0]) == pytest.approx([0.00287, 0.00328, 0.00765], abs=5e-6)


@pytest.mark.parametrize(("n", "defaults", "rate"), COUNTS)
def test_count_tests_agree_with_riskvalidation_and_scipy(n, defaults, rate):
    assert metrics.jeffreys(n, defaults, rate) == pytest.approx(calibration.pd_jeffreys(n, defaults, rate).p_value)
    more, fewer = (stats.binomtest(defaults, n, rate, side).pvalue for side in ("greater", "less"))
    assert metrics.binomial(n, defaults, rate) == pytest.approx(more)
    assert metrics.binomial(n, defaults, rate, two_sided=True) == pytest.approx(min(2 * min(more, fewer), 1))


def test_two_sided_jeffreys_rejects_at_the_ends_of_the_statsmodels_interval():
    for end in proportion_confint(15, 1000, method="jeffreys"):
        assert metrics.jeffreys(1000, 15, end, two_sided=True) == pytest.approx(0.05)


@pytest.mark.parametrize("correlation", [0.0005, 0.05, 0.24])
@pytest.mark.parametrize(("n", "defaults", "rate"), COUNTS)
def test_vasicek_is_the_binomial_tail_integrated_over_the_factor(n, defaults, rate, correlation):
    factor = np.linspace(-9, 9, 20_001)
    conditional = stats.norm.cdf((stats.norm.ppf(rate) + correlation**0.5 * factor) / (1 - correlation) ** 0.5)
    expected = integrate.simpson(stats.binom.sf(defaults - 1, n, conditional) * stats.norm.pdf(factor), x=factor)
    assert metrics.binomial(n, defaults, rate, correlation=correlation) == pytest.approx(expected, rel=1e-6)


def test_vasicek_agrees_with_riskvalidation():
    theirs = calibration.pd_binomial_vasicek(1000, 30, 0.01, 0.12).p_value
    assert metrics.binomial(1000, 30, 0.01, correlation=0.12) == pytest.approx(theirs, rel=1e-6)


def test_hosmer_lemeshow_and_spiegelhalter_agree_with_riskvalidation(loans):
    pairs = (
        (metrics.hosmer_lemeshow, calibration.pd_hosmer_lemeshow),
        (metrics.spiegelhalter, calibration.pd_spiegelhalter),
    )
    for ours, theirs in pairs:
        expected = theirs(loans[0].astype(int), loans[1])
        assert ours(*loans) == pytest.approx((expected.statistic, expected.p_value), rel=1e-9)


def test_hosmer_lemeshow_keeps_tied_pds_together_with_a_degree_of_freedom_each(loans):
    defaulted, pds = loans[0], np.array([0.04, 0.08, 0.13])[np.digitize(loans[1], [0.05, 0.1])]
    groups = pd.Series(defaulted).groupby(pds).agg(["size", "sum"])
    expected = calibration.pd_chi2_grades(groups["size"], groups["sum"], groups.index)
    assert metrics.hosmer_lemeshow(defaulted, pds) == pytest.approx((expected.statistic, expected.p_value))


def test_the_normal_test_has_the_statistic_of_riskvalidation_and_the_tail_of_a_t_test():
    rates, pds = [0.021, 0.034, 0.025, 0.029], [0.02, 0.022, 0.024, 0.021]
    ours, theirs = metrics.normal_test(rates, pds), calibration.pd_normal_multiperiod(rates, pds)
    assert ours.statistic == pytest.approx(theirs.statistic)
    assert ours.p_value == pytest.approx(stats.ttest_rel(rates, pds, alternative="greater").pvalue)
    assert ours.p_value > theirs.p_value


def test_bounds_concentration_and_bandwidths_agree_with_riskvalidation():
    n, defaults = [100, 400, 300, 50], [0, 2, 1, 1]
    assert metrics.pluto_tasche(n, defaults, 0.95) == pytest.approx(most_prudent_pd(n, defaults, 0.95)["pd"])
    assert metrics.concentration([*n, 0]) == pytest.approx(rating_system.concentration([*n, 0])[1])
    moves = np.random.default_rng(1).integers(0, 50, (6, 6))
    assert metrics.bandwidths(moves) == pytest.approx(rating_system.matrix_weighted_bandwidth(moves))


def test_an_inversion_is_the_conditional_test_of_two_rates():
    assert metrics.inversion(300, 12, 700, 14) == pytest.approx(stats.binomtest(12, 26, 0.3, "greater").pvalue)


def test_psi_and_its_limit_agree_with_riskvalidation():
    before, now = [300, 250, 250, 200], [120, 140, 110, 130]
    ours, theirs = metrics.psi(before, now), stability.stability_psi(before, now)
    assert ours == pytest.approx((theirs.metric, stability.psi_benchmark(1000, 500, 4), theirs.p_value))


def psi_of(reference, current, special=()):
    bins = PsiBins.of(reference, special)
    return metrics.psi(*(np.bincount(bins(each), minlength=len(bins)) for each in (reference, current))).value


@pytest.mark.parametrize("arrival", ["new", None])
def test_psi_counts_a_new_or_missing_category(arrival):
    before = ["own", "rent"] * 500
    assert psi_of(pd.Categorical(before), pd.Categorical(before[::-1])) == 0
    assert psi_of(pd.Categorical(before), pd.Categorical(before + [arrival] * 100)) > 0.25


@pytest.mark.parametrize("usual", [0.0, 1.0])
def test_psi_sees_a_flag_move_whichever_value_is_the_usual_one(usual):
    before, now = (np.where(np.arange(1000) < count, 1 - usual, usual) for count in (30, 300))
    assert psi_of(before, now) == pytest.approx(0.27 * np.log(10) + 0.27 * np.log(97 / 70))


def test_psi_sees_one_special_code_turn_into_another():
    amounts = np.arange(1000.0)
    assert psi_of(*(np.append(amounts, [code] * 80) for code in (-9, -8)), special=(-9, -8)) > 0.25


@given(st.integers(1, 10**7), st.floats(0, 1), st.floats(0, 1), st.sampled_from([0, 0.001, 0.2]), st.booleans())
def test_any_counts_give_a_p_value(n, share, rate, correlation, two_sided):
    defaults = round(n * share)
    assert 0 <= metrics.jeffreys(n, defaults, rate, two_sided=two_sided) <= 1
    assert 0 <= metrics.binomial(n, defaults, rate, correlation=correlation, two_sided=two_sided) <= 1 + 1e-12


def test_repeating_or_rescaling_rows_adds_no_evidence(loans):
    defaulted, pds = loans
    thrice = {"defaulted": np.tile(defaulted, 3), "pds": np.tile(pds, 3), "obligor": np.tile(np.arange(len(pds)), 3)}
    for test in (metrics.hosmer_lemeshow, metrics.spiegelhalter):
        assert test(**thrice) == pytest.approx(test(*loans))
        assert test(*loans, weights=np.full(len(pds), 7.0)) == pytest.approx(test(*loans))
    assert metrics.effective_counts(*loans) == (5_000, defaulted.sum(), pytest.approx(pds.mean()))
    assert metrics.effective_counts(**thrice) == pytest.approx(metrics.effective_counts(*loans), rel=0.06)


def test_impossible_counts_are_refused():
    with pytest.raises(ValueError, match="at most as many defaults"):
        metrics.jeffreys(10, 11, 0.1)
