"""One suite of checks that every trained model must pass."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.sparse import eye_array
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from models.made_up import SPECIAL, loans, pds_of
from pdbench.models import BoostedTrees, SklearnModel, WoeLogistic
from pdbench.schema.loans import SAS_MISSING
from pdbench.support.errors import InputError

FRAME, DEFAULTED, _ = loans()
LATER, LATER_DEFAULTED, TRUE_PDS = loans(seed=1)
MODELS = {
    "scorecard": WoeLogistic(),
    "trees": BoostedTrees(learning_rate=0.3, early_stopping_rounds=10, max_depth=2, subsample=0.8, n_jobs=1),
    "sklearn": SklearnModel("sklearn.ensemble.GradientBoostingClassifier", {"n_estimators": 20, "learning_rate": 0.3}),
}


@pytest.fixture(scope="module", params=list(MODELS))
def fitted(request):
    return clone(MODELS[request.param]).set_params(special_values=SPECIAL).fit(FRAME, DEFAULTED)


@pytest.fixture
def plain(fitted):
    return clone(fitted).set_params(special_values=None)


def test_a_model_gets_most_of_the_way_from_a_constant_to_the_true_pds(fitted):
    constant, truth = (log_loss(LATER_DEFAULTED, pds) for pds in (np.full(3000, DEFAULTED.mean()), TRUE_PDS))
    assert (constant - log_loss(LATER_DEFAULTED, pds_of(fitted, LATER))) / (constant - truth) > 0.8


def test_a_model_keeps_the_scikit_learn_contract(fitted):
    probabilities = fitted.predict_proba(LATER)
    assert is_classifier(fitted) and fitted.classes_.tolist() == [0, 1]
    assert probabilities.dtype == np.float64 and np.allclose(probabilities.sum(axis=1), 1)
    assert (fitted.predict(LATER) == (probabilities[:, 1] > 0.5)).all()
    assert fitted.feature_names_in_.tolist() == list(FRAME) and fitted.predict_proba(LATER[:0]).shape == (0, 2)
    assert (pickle.loads(pickle.dumps(fitted)).predict_proba(LATER) == probabilities).all()
    with pytest.raises(NotFittedError):
        clone(fitted).predict_proba(LATER)


def test_a_model_works_on_arrays_in_a_cross_validated_pipeline(plain):
    pipeline = make_pipeline(StandardScaler(), plain)
    numbers = FRAME[["score", "income [k<1]", "flag"]].to_numpy(float)
    assert cross_val_score(pipeline, numbers, DEFAULTED, cv=2, scoring="roc_auc").min() > 0.65


def test_row_order_and_a_scrambled_index_change_nothing(fitted):
    order = np.random.default_rng(0).permutation(len(FRAME))
    shuffled = clone(fitted).fit(FRAME.iloc[order].set_axis(order * 7), pd.Series(DEFAULTED[order]))
    assert (pds_of(shuffled, LATER) == pds_of(fitted, LATER)).all()


def test_a_pd_depends_on_neither_column_order_nor_dtypes_nor_the_other_rows(fitted):
    other = LATER.astype({"region": "category", "flag": int, "noise": "Int64", "score": "Float64"}).iloc[:, ::-1]
    other["region"] = other.region.cat.reorder_categories(other.region.cat.categories[::-1])
    assert (pds_of(fitted, other.assign(extra="x")[5:12]) == pds_of(fitted, LATER)[5:12]).all()
    assert (pds_of(fitted, LATER.to_numpy(object)) == pds_of(fitted, LATER)).all()


def test_missing_and_each_special_value_get_their_own_risk(fitted):
    safe, ordinary, missing, risky = (pds_of(fitted, LATER.assign(score=v)).mean() for v in (-7, 600, np.nan, -9))
    assert safe < ordinary < missing < risky


def test_unseen_values_are_counted_and_scored(fitted):
    strange = LATER[:4].assign(region=["Mars", "Mars", None, "NA"], noise=[np.inf, -np.inf, np.nan, SAS_MISSING[".B"]])
    assert fitted.unseen(strange) == {"region": 2, "noise": 1} and fitted.unseen(LATER) == {}
    assert ((pds_of(fitted, strange) > 0) & (pds_of(fitted, strange) < 1)).all()


def test_a_level_that_only_the_dtype_lists_is_unseen(plain):
    listed = FRAME.astype({"region": pd.CategoricalDtype([*FRAME.region.unique(), "Mars"])})
    assert plain.fit(listed, DEFAULTED).unseen(LATER[:3].assign(region="Mars")) == {"region": 3}


def test_only_the_ratios_of_weights_matter(fitted):
    weights = np.random.default_rng(0).integers(1, 5, len(FRAME))
    small, large = (pds_of(clone(fitted).fit(FRAME, DEFAULTED, weights * by), LATER) for by in (0.001, 1000))
    assert small == pytest.approx(large, abs=1e-6)


def test_sampling_weights_undo_the_undersampling_of_goods(fitted):
    kept = (DEFAULTED == 1) | (np.arange(len(FRAME)) % 4 == 0)
    model = clone(fitted).fit(FRAME[kept], DEFAULTED[kept], np.where(DEFAULTED[kept], 1, 4))
    assert pds_of(model, LATER).mean() == pytest.approx(TRUE_PDS.mean(), abs=0.025)


def test_a_class_weight_inflates_the_odds_by_bad_weight(fitted):
    model = clone(fitted).set_params(class_weight="balanced").fit(FRAME, DEFAULTED)
    assert fitted.bad_weight_ == 1 and model.bad_weight_ == pytest.approx((1 - DEFAULTED).sum() / DEFAULTED.sum())
    odds = pds_of(model, LATER) / (1 - pds_of(model, LATER)) / model.bad_weight_
    assert (odds / (1 + odds)).mean() == pytest.approx(TRUE_PDS.mean(), abs=0.025)


def test_a_loaded_model_is_the_same_model(fitted, tmp_path):
    fitted.save(tmp_path)
    loaded = type(fitted).load(tmp_path)
    assert (pds_of(loaded, LATER) == pds_of(fitted, LATER)).all()
    assert loaded.settings_ == fitted.settings_ == json.loads(json.dumps(fitted.settings_))
    for name, table in fitted.explain(FRAME).items():
        pd.testing.assert_frame_equal(loaded.explain(FRAME)[name], table)


@pytest.mark.parametrize("content", ["", '{"format_version": 2}', '{"format_version": 1}'])
def test_a_damaged_or_newer_saved_model_is_a_clear_error(fitted, tmp_path, content):
    fitted.save(tmp_path)
    max(tmp_path.iterdir(), key=lambda path: path.suffix).write_text(content)
    with pytest.raises(InputError, match="cannot be loaded"):
        type(fitted).load(tmp_path)


def test_constant_empty_duplicate_and_separating_columns_do_not_break_a_fit(plain):
    awkward = FRAME.assign(same=1, none=np.nan, no_text=pd.Categorical([None] * 3000), twin=FRAME.noise, leak=DEFAULTED)
    awkward.loc[:5, "income [k<1]"] = np.inf
    pds = pds_of(plain.fit(awkward, DEFAULTED), awkward.assign(none=3.0, no_text="new"))
    assert 0 < pds[DEFAULTED == 0].max() < pds[DEFAULTED == 1].min() < 1 and plain.explain(awkward) is not None


def test_with_nothing_to_learn_from_or_one_default_the_pd_is_the_default_rate(plain):
    nothing = pd.DataFrame({"x": np.ones(40), "c": "a"})
    assert pds_of(plain.fit(nothing, np.arange(40) == 0), nothing) == pytest.approx(1 / 40, abs=0.005)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FRAME, DEFAULTED[1:]), "one outcome for each of 3,000"),
        ((FRAME, np.zeros(3000)), "only one class"),
        ((FRAME, np.where(DEFAULTED, "Bad", "Good")), "must be 1 for a default"),
        ((FRAME, np.where(DEFAULTED, 1, np.nan)), "no outcome"),
        ((FRAME, DEFAULTED, -np.ones(3000)), "not negative"),
        ((eye_array(3000), DEFAULTED), "sparse matrix"),
        ((FRAME.noise, DEFAULTED), "expected a table"),
        ((FRAME.assign(day=pd.Timestamp("2020")), DEFAULTED), "'day' holds dates"),
    ],
)
def test_bad_training_input_is_refused(plain, arguments, message):
    with pytest.raises(InputError, match=message):
        plain.fit(*arguments)


def test_a_missing_or_unreadable_column_is_named(fitted):
    with pytest.raises(InputError, match="lacks: 'region'"):
        fitted.predict_proba(LATER.drop(columns="region"))
    with pytest.raises(InputError, match="'noise' must hold numbers"):
        fitted.predict_proba(LATER.assign(noise="many"))


def test_binning_imports_neither_scikit_learn_nor_xgboost():
    code = "import sys; from pdbench.models import bin_feature; assert not {'sklearn', 'xgboost'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
