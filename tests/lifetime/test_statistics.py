import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdbench.metrics.calendar_shocks import calendar_shocks
from pdbench.metrics.capital import risk_weights
from pdbench.metrics.sample import Sample
from pdbench.metrics.survival import aalen_johansen, lifetime_loss_per_loan, weights_for_vanishing
from pdbench.metrics.term_structure import at_horizons, rescaled
from pdbench.schema.lifetime import DEFAULT, EXIT, RUNNING, VANISHED, Histories

PDS = st.floats(0, 1)
# The Basel Committee's illustrative IRB risk weights (Basel II, Annex 5): percent, at LGD 45% and maturity 2.5.
PUBLISHED = {
    ("corporate", None): {0.0005: 19.65, 0.001: 29.65, 0.01: 92.32, 0.05: 149.86, 0.2: 238.23},
    ("corporate", 5): {0.0005: 15.39, 0.001: 23.30, 0.01: 72.40, 0.05: 112.27, 0.2: 188.42},
    ("retail_mortgage", None): {0.0005: 6.23, 0.001: 10.69, 0.01: 56.40, 0.05: 148.22, 0.2: 253.12},
    ("retail_other", None): {0.0005: 6.63, 0.001: 11.16, 0.01: 45.77, 0.05: 66.42, 0.2: 100.28},
    ("retail_revolving", None): {0.001: 2.71, 0.01: 17.22, 0.05: 54.75, 0.2: 117.99},
}


@pytest.mark.parametrize(("asset_class", "sales"), PUBLISHED)
def test_risk_weights_are_the_basel_committees_examples(asset_class, sales):
    examples = PUBLISHED[asset_class, sales]
    weights = risk_weights(list(examples), 0.45, asset_class, sales_millions=sales)
    assert 100 * weights == pytest.approx(list(examples.values()), abs=0.011)


@given(st.floats(0.0005, 0.99), st.floats(0, 1), st.floats(1, 5), st.floats(1, 80))
def test_risk_weights_are_riskvalidations(chance, lgd, maturity, sales):
    irb = pytest.importorskip("riskvalidation.regulatory.irb")
    for ours, theirs in {
        "retail_mortgage": "residential_mortgage",
        "retail_revolving": "qrre",
        "retail_other": "other_retail",
    }.items():
        assert risk_weights(chance, lgd, ours) == pytest.approx(
            irb.capital_requirement(theirs, chance, lgd).risk_weight
        )
    corporate = irb.capital_requirement("corporate", chance, lgd, maturity=maturity, sales_eur_m=sales)
    ours = risk_weights(chance, lgd, "corporate", maturity_years=maturity, sales_millions=sales)
    assert ours == pytest.approx(corporate.risk_weight)


def random_histories(seed, fates, late=True, loans=300):
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 12, loans) * (rng.random(loans) < 0.3 * late)
    return Histories(entry + rng.integers(1, 30, loans), rng.choice(fates, loans), entry, np.full(loans, 60))


@pytest.mark.parametrize("seed", range(3))
def test_cumulative_default_is_that_of_a_loop_over_months(seed):
    histories = random_histories(seed, [RUNNING, DEFAULT, EXIT, VANISHED])
    weights = np.random.default_rng(seed).uniform(0.5, 3, 300)
    loans = list(zip(histories.entry, histories.months, histories.fate, weights, strict=True))
    running, expected = 1.0, [0.0]
    for month in range(1, 25):
        at_risk = sum(weight for entry, last, _, weight in loans if entry < month <= last)
        ended = {
            cause: sum(w for _, last, fate, w in loans if (last, fate) == (month, cause)) for cause in (DEFAULT, EXIT)
        }
        expected.append(expected[-1] + running * ended[DEFAULT] / at_risk)
        running *= 1 - sum(ended.values()) / at_risk
    assert aalen_johansen(histories, 24, weights).defaulted == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("horizon", [5, 12, 24])
def test_weighting_for_vanished_loans_gives_the_default_rate_of_the_curve(horizon):
    histories = random_histories(horizon, [DEFAULT, EXIT, VANISHED], late=False)
    rate = np.average(histories.defaulted_by(horizon), weights=weights_for_vanishing(histories, horizon))
    assert rate == pytest.approx(aalen_johansen(histories, horizon).defaulted[-1])


def test_the_lifetime_loss_is_of_the_band_of_default_or_of_none_so_far():
    cases = [  # last month, fate, months followed, and the chance that 10%, 30% and 40% give it
        (5, DEFAULT, 40, 0.1),
        (13, DEFAULT, 40, 0.2),
        (36, DEFAULT, 40, 0.1),
        (37, DEFAULT, 40, 0.6),
        (7, EXIT, 40, 0.6),
        (20, RUNNING, 20, 0.9),
        (15, DEFAULT, 20, 0.9),
    ]
    months, fate, followed, chances = map(np.array, zip(*cases, strict=True))
    pds = np.tile([[0.1], [0.3], [0.4]], len(cases))
    losses = lifetime_loss_per_loan(Histories(months, fate, 0 * months, followed), [12, 24, 36], pds)
    assert np.exp(-losses) == pytest.approx(chances)


def test_a_pd_is_extended_and_filled_in_at_a_constant_hazard():
    assert at_horizons({12: np.array([0.19])}, [6, 12, 36])[:, 0] == pytest.approx([0.1, 0.19, 1 - 0.81**3])
    given = {12: np.array([0.5]), 36: np.array([1 - 0.5 * 0.81])}
    assert at_horizons(given, [24, 48])[:, 0] == pytest.approx([1 - 0.5 * 0.9, 1 - 0.5 * 0.9**3])


@given(PDS, PDS, PDS)
def test_a_rescaled_term_structure_never_falls_and_passes_through_the_new_pd(one, other, new):
    known = {12: np.array([min(one, other)]), 30: np.array([max(one, other)])}
    pds = at_horizons(rescaled(known, 12, np.array([new])), [6, 12, 24, 36])[:, 0]
    assert (np.diff(pds) >= 0).all() and pds[0] >= 0 and pds[-1] <= 1
    assert pds[1] == pytest.approx(new, abs=1e-9)


def test_the_calendar_adds_the_variance_that_its_shocks_give_a_contest():
    """The oracle is the spread of the difference over many books."""
    loans, horizons = 6_000, [12, 24]
    cohort, sector = np.arange(loans) * 24 // loans, np.arange(loans) % 2
    pds = [1 - (1 - 0.01 * np.exp(lean * (2 * sector - 1))) ** np.array(horizons)[:, None] for lean in (0.3, -0.3)]
    differences, stated, of_obligors = [], [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        shocks = np.exp(rng.normal(0, 0.3, (8, 2)))
        fails = rng.random((loans, 24)) < 0.01 * shocks[(cohort[:, None] + np.arange(24)) // 6, sector[:, None]]
        bad = fails.any(axis=1)
        histories = Histories(np.where(bad, fails.argmax(axis=1) + 1, 24), DEFAULT * bad, 0 * cohort, 0 * cohort + 24)
        gaps = np.subtract(*(lifetime_loss_per_loan(histories, horizons, each) for each in pds))
        differences.append(gaps.mean())
        of_obligors.append(gaps.var() / loans)
        stated.append(of_obligors[-1] + calendar_shocks(histories, cohort, horizons, *pds, Sample(bad)).variance)
    assert np.var(differences) > 3 * np.mean(of_obligors)
    assert 0.6 < np.mean(stated) / np.var(differences) < 1.6
