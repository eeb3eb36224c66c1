"""lifelines needs pandas 2, so these run where the oldest dependencies do."""

import numpy as np
import pytest

from pdbench.metrics.survival import aalen_johansen
from pdbench.schema.lifetime import DEFAULT, EXIT, Histories

lifelines = pytest.importorskip("lifelines")
pytestmark = pytest.mark.filterwarnings("ignore")


def incidence(months, fate, cause, last, **given):
    """lifelines shakes tied times at random. So causes are kept a little apart, each at its own point of the month."""
    times = months + np.select([fate == cause, fate != 0], [-0.2, -0.1], 0.0)
    fitter = lifelines.AalenJohansenFitter(calculate_variance=False).fit(times, fate, cause, **given)
    return fitter.cumulative_density_.iloc[:, 0].asof(np.arange(last + 1.0)).fillna(0).to_numpy()


@pytest.mark.parametrize("seed", range(3))
def test_curves_are_aalen_johansens_with_censoring_late_entry_and_weights(seed):
    rng = np.random.default_rng(seed)
    entry = rng.integers(0, 15, 600) * (rng.random(600) < 0.4)
    months, fate = entry + rng.integers(1, 30, 600), rng.choice([0, DEFAULT, EXIT], 600)
    weights = rng.integers(1, 5, 600).astype(float)
    ours = aalen_johansen(Histories(months, fate, entry, np.full(600, 99)), 30, weights)
    for cause, curve in ((DEFAULT, ours.defaulted), (EXIT, ours.repaid)):
        assert curve == pytest.approx(incidence(months, fate, cause, 30, entry=entry, weights=weights), abs=1e-10)


def test_a_studys_observed_curve_is_lifelines_on_the_files_own_dates(loans, config, judge):
    curves = judge(config(), loans).curves.query("curve == 'cumulative_default' and segment_by == 'all'")
    tested = loans[loans["opened"] >= "2019-01-01"]
    ended = tested["defaulted_on"].fillna(tested["repaid_on"]).fillna(np.datetime64("2022-07-01"))
    months = 12 * (ended.dt.year - tested["opened"].dt.year) + ended.dt.month - tested["opened"].dt.month
    fate = DEFAULT * tested["defaulted_on"].notna() + EXIT * tested["repaid_on"].notna()
    assert curves["y"].to_numpy() == pytest.approx(
        incidence(months.to_numpy(), fate.to_numpy(), DEFAULT, 36), abs=1e-10
    )
