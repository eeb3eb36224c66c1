import numpy as np
import pandas as pd
import pytest
from riskvalidation.engines.pd_curve import scaled_likelihood_ratio
from scipy.special import expit, logit

import pdbench
from pdbench.models.calibration.maps import Map
from pdbench.models.calibration.recipe import Calibration, ScoredLoans

VARIANTS = {
    "auto": {},
    "beta": {"method": "beta"},
    "isotonic": {"method": "isotonic"},
    "by_channel": {"method": "platt", "by": "channel"},
}
STUDY = {
    "data": {"date": "day", "target": "bad", "weight": "weight", "observed_until": "2026-01"},
    "split": {"test_from": "2023-01", "calibration_months": 12},
    "champion": {"name": "old", "type": "scored", "column": "old"},
}


def calibrated(name, **keys):
    return {"name": name, "type": "calibrated", "base": "old"} | keys


def test_every_map_gives_the_stated_rate_on_its_window_by_one_shift_and_is_saved_so(tmp_path):
    rng = np.random.default_rng(0)
    pds = expit(rng.normal(-2.5, 1, 6_000))
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 1461, 6_000), "D")
    loans = pd.DataFrame({"day": days, "old": pds, "bad": rng.random(6_000) < pds})
    loans = loans.assign(weight=rng.uniform(0.5, 2, 6_000), channel=rng.choice(["web", "branch"], 6_000))
    challengers = [calibrated(name, long_run_rate=0.04, **keys) for name, keys in VARIANTS.items()]
    challengers.append(calibrated("unshifted", **VARIANTS["by_channel"]))
    results = pdbench.run(STUDY | {"challengers": challengers}, loans, out=tmp_path / "run", mlflow=False)

    window = loans[loans["day"].dt.year == 2021]
    for name in VARIANTS:
        scored = pdbench.load_model(results.folder, name).predict(window)
        assert np.average(scored, weights=window["weight"]) == pytest.approx(0.04, rel=1e-6)
    shifts = logit(results.predictions["pd:by_channel"]) - logit(results.predictions["pd:unshifted"])
    assert np.ptp(shifts) < 1e-9 and shifts.mean() < -0.5


def test_the_shift_is_riskvalidations_scaled_likelihood_ratio():
    pds, shares = np.array([0.001, 0.01, 0.05, 0.2]), np.array([0.2, 0.4, 0.3, 0.1])
    shift = Calibration(Map()).shift_to(0.06, ScoredLoans.given(pds, pds > 0.1, shares, None), {})
    theirs = scaled_likelihood_ratio(pds, pds @ shares, shares, 0.06)
    assert Map().shifted(shift)(pds) == pytest.approx(theirs["pd_curve"], rel=1e-6)


@pytest.mark.parametrize("keys", [{"long_run_rate": 4}, {"long_run_rate": 0.04, "method": "isotonic_step"}])
def test_a_percentage_or_a_map_with_a_floor_is_refused(keys):
    with pytest.raises(pdbench.InputError, match="long_run_rate"):
        pdbench.load_config(STUDY | {"challengers": [calibrated("new", **keys)]})
