import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from capped import run_capped
from pdbench.metrics.logistic import FEW_TERMS, fit_logistic
from pdbench.models.scorecard.regression import _wrong_signs

WIDE = """
import numpy as np, pandas as pd
from pdbench.models import WoeLogistic
rng = np.random.default_rng(0)
risk = rng.normal(size=(2000, 1))
flags = pd.DataFrame(risk + rng.normal(size=(2000, 2500)) > 0)
model = WoeLogistic().fit(flags, rng.logistic(size=2000) < risk[:, 0] - 1)
reasons = model.explain()["selection"].reason
print(sum(reasons == ""), sum(reasons.str.startswith("wrong sign")))
"""


def test_a_scorecard_that_must_choose_among_thousands_of_features_is_cheap():
    done = run_capped("-c", WIDE, megabytes=1200, seconds=60)
    kept, wrong = map(int, done.stdout.split())
    assert kept > 10 and kept + wrong == 2500


def test_a_large_system_gets_the_same_fit_as_scikit_learns():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(2 * FEW_TERMS, 1000))
    defaulted = rng.logistic(size=1000) < terms[0]
    oracle = LogisticRegression(C=0.5, fit_intercept=False, tol=1e-10, max_iter=1000).fit(terms.T, defaulted)
    assert fit_logistic(terms, defaulted, ridge=2.0).coefficients == pytest.approx(oracle.coef_[0], abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_wrong_signs_are_dropped_as_by_solving_again_without_each(seed):
    rng = np.random.default_rng(seed)
    terms, gradient = rng.normal(size=(30, 60)), rng.normal(size=30)
    information, kept, dropped = terms @ terms.T, list(range(30)), []
    inverse = np.linalg.inv(information)
    while True:
        wrongness = np.linalg.solve(information[np.ix_(kept, kept)], gradient[kept]) / np.diag(inverse)[kept] ** 0.5
        if wrongness[1:].max() <= 0:
            break
        dropped.append(kept.pop(1 + wrongness[1:].argmax()))
    assert _wrong_signs(inverse @ gradient, inverse, [False] * (len(gradient) - 1)) == dropped != []
