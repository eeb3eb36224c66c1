import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import pdbench
from models.made_up import fit_as_in_a_study, pds_of
from pdbench.models import WoeLogistic
from pdbench.training.describing import _dropped_signs
from pdbench.training.fits import Fit


def suppressed(rows, seed, strength=1.2):
    """Alone, `echo` rises with risk. Beside `signal`, it takes away the noise that they share."""
    rng = np.random.default_rng(seed)
    risk, noise = rng.normal(size=(2, rows))
    frame = pd.DataFrame({"signal": risk + noise, "echo": 0.35 * risk + noise, "idle": rng.normal(size=rows)})
    return frame, rng.random(rows) < expit(strength * risk - 2)


FRAME, DEFAULTED = suppressed(8_000, 0)


def test_kept_signs_give_the_coefficients_of_a_plain_fit():
    model = WoeLogistic(wrong_signs="keep", ridge=0, optimism=0).fit(FRAME[["signal", "echo"]], DEFAULTED)
    oracle = sm.Logit(DEFAULTED, sm.add_constant(model.woe(FRAME))).fit(disp=0)
    assert model.coefficients_ == pytest.approx(oracle.params.drop("const").to_dict(), abs=1e-4)
    assert model.coefficients_["echo"] > 0


def test_a_kept_sign_never_turns_a_declared_direction_round():
    model = WoeLogistic(wrong_signs="keep", monotone={"echo": "increasing"}).fit(FRAME, DEFAULTED)
    rising = FRAME.iloc[[0] * 20].assign(echo=np.linspace(-3, 3, 20))
    assert (np.diff(model.predict_proba(rising)[:, 1]) >= 0).all()


def test_the_cost_on_the_holdout_is_the_cost_on_new_loans():
    dropping, keeping = (
        fit_as_in_a_study(FRAME, DEFAULTED, type="woe_logistic", params={"wrong_signs": each})
        for each in ("drop", "keep")
    )
    new, defaulted = suppressed(50_000, 1)
    truth = 2 * (roc_auc_score(defaulted, pds_of(keeping, new)) - roc_auc_score(defaulted, pds_of(dropping, new)))
    cost = dropping.explain()["sign_cost"].iloc[0]
    assert cost.measured_on == "holdout" and 0 < cost.lower < truth < cost.upper
    assert "sign_cost" not in keeping.explain()


def test_selection_spares_fixed_bins_whatever_their_iv_correlation_or_sign():
    frame = FRAME.assign(copy=FRAME.signal, same=1.0)
    fixed = {"idle": [0], "echo": [-1, 0, 1], "copy": [-2, -1, 0, 1, 2], "same": [5]}
    model = WoeLogistic(bins=fixed, min_iv=0.02, max_correlation=0.9).fit(frame, DEFAULTED)
    assert model.used_features == set(fixed) and model.coefficients_["echo"] > 0
    assert model.explain()["selection"].set_index("feature").reason.signal.endswith("copy, whose bins are fixed")


@pytest.mark.parametrize(("margin", "reported"), [(0.01, True), (0.5, False)])
def test_a_study_reports_the_cost_only_past_the_margin(margin, reported):
    config = {
        "data": {"target": "bad", "features": list(FRAME)},
        "split": {"random": 0.2},
        "champion": {"name": "card", "type": "woe_logistic"},
        "challengers": [{"name": "free", "type": "woe_logistic", "params": {"wrong_signs": "keep"}}],
        "decision": {"gini_margin": margin},
    }
    results = pdbench.run(config, data=FRAME.assign(bad=DEFAULTED), mlflow=False)
    found = {each.model: each.message for each in results.record.findings if each.kind == "wrong_signs"}
    assert ("drops echo" in found.get("card", "")) == reported
    assert "riskier bins of echo" in found["free"]


def test_a_cost_past_the_margin_is_reported_though_the_last_fold_has_none():
    def fit(cost):
        row = {"measured_on": "holdout", "gini_cost": cost, "lower": cost / 2, "upper": 2 * cost}
        selection = pd.DataFrame({"feature": ["age"], "reason": ["wrong sign: it adds nothing"]})
        return Fit({}, tables={"sign_cost": pd.DataFrame([row]), "selection": selection})

    fits = {"2021-01": fit(0.03), "2022-01": fit(0.004)}
    (finding,) = _dropped_signs("card", fits, 0.01)
    assert "age for a wrong sign in fold 2021-01" in finding.message and "0.030" in finding.message
    assert not _dropped_signs("card", fits, 0.05)
