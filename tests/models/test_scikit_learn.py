"""scikit-learn's own checks of an estimator."""

import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks
from sklearn.utils.validation import check_is_fitted, validate_data

from models.made_up import loans, pds_of
from pdbench.models import BoostedTrees, Calibrator, SklearnModel, WoeLogistic

SAMPLING_WEIGHTS = "Weights are sampling weights, whose scale does not count: a loan of weight 3 is not three loans."
EXEMPT = {
    "check_classifiers_classes": "Labels in words are refused: 'bad' sorts before 'good', which would invert every PD.",
    "check_sample_weight_equivalence_on_dense_data": SAMPLING_WEIGHTS,
    "check_sample_weight_equivalence_on_sparse_data": "Sparse input is refused, yet scikit-learn 1.6.0 tries it.",
}


class CalibratorOfATable(Calibrator):
    """The checks skip an estimator whose input is one column. This one takes a table, so that they run."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(validate_data(self, X), y, sample_weight)

    def predict_proba(self, X):
        check_is_fitted(self, "map_")
        return super().predict_proba(validate_data(self, X, reset=False))

    def _scores(self, X):
        return super()._scores(X[:, 0])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = False
        tags.input_tags.two_d_array = True
        tags.classifier_tags.poor_score = True  # from the first column alone
        return tags


@pytest.mark.filterwarnings("ignore:.*is taken for a default")
@parametrize_with_checks(
    [WoeLogistic(), BoostedTrees(), SklearnModel(), CalibratorOfATable(rank=True)],
    expected_failed_checks=lambda _: EXEMPT,
)
def test_an_estimator_passes_scikit_learns_checks(estimator, check):
    check(estimator)


def test_of_two_other_numbers_the_higher_is_said_to_be_the_default_and_stays_so_when_saved(tmp_path):
    frame, defaulted, _ = loans(1000)
    with pytest.warns(UserWarning, match="2 is taken for a default, and 1 for a good loan"):
        WoeLogistic().fit(frame, defaulted + 1).save(tmp_path)
    loaded, plain = WoeLogistic.load(tmp_path), WoeLogistic().fit(frame, defaulted)
    np.testing.assert_array_equal(pds_of(loaded, frame), pds_of(plain, frame))
    np.testing.assert_array_equal(loaded.predict(frame), plain.predict(frame) + 1)


def test_weights_by_class_are_their_ratio():
    frame, defaulted, _ = loans(1000)
    assert WoeLogistic(class_weight={0: 2, 1: 6}).fit(frame, defaulted).bad_weight_ == 3
