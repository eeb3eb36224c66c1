import numpy as np
import pytest
import skops.io
from sklearn.dummy import DummyClassifier
from sklearn.metrics import roc_auc_score

from models.made_up import check, fit_as_in_a_study, loans, pds_of
from pdbench.models import CannotSave, SklearnModel
from pdbench.support.errors import InputError

FRAME, DEFAULTED, _ = loans(1000)
LOGISTIC = "sklearn.linear_model.LogisticRegression"
CATBOOST = "catboost.CatBoostClassifier"


class HomeMade(DummyClassifier):
    restored = False

    def __init__(self, api_key=None):
        super().__init__()
        self.api_key = api_key

    def __setstate__(self, state):
        HomeMade.restored = True


class NotAModel:
    built = False

    def __init__(self):
        NotAModel.built = True


@pytest.mark.parametrize(
    ("path", "params"),
    [
        (LOGISTIC, {}),
        ("sklearn.ensemble.RandomForestClassifier", {"n_estimators": 5}),
        ("sklearn.ensemble.HistGradientBoostingClassifier", {"max_iter": 5}),
        ("xgboost.XGBClassifier", {"n_estimators": 5}),
        ("lightgbm.LGBMClassifier", {"n_estimators": 5}),
        (CATBOOST, {"iterations": 20}),
        (CATBOOST, {"iterations": 20, "random_seed": 1, "silent": True}),
        ("interpret.glassbox.ExplainableBoostingClassifier", {"outer_bags": 1, "interactions": 0, "max_rounds": 50}),
    ],
)
def test_a_named_class_is_seeded_quiet_and_saved_exactly(path, params, tmp_path, capfd, monkeypatch):
    pytest.importorskip(path.partition(".")[0])
    monkeypatch.chdir(tmp_path)
    spec = {"type": "sklearn", "class": path, "params": params}
    first, second = (fit_as_in_a_study(FRAME, DEFAULTED, **spec) for _ in range(2))
    assert not list(tmp_path.iterdir())
    first.save(tmp_path)
    assert pds_of(SklearnModel.load(tmp_path), FRAME) == pytest.approx(pds_of(second, FRAME), abs=1e-13)
    assert roc_auc_score(DEFAULTED, pds_of(first, FRAME)) > 0.7 and capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ({"class": "no_such_package.Model"}, "champion.class: .*cannot be imported"),
        ({"class": "sklearn.linear_model.Nothing"}, "cannot be imported"),
        ({"class": "sklearn.linear_model.Ridge"}, "is not a classifier"),
        ({"class": "sklearn.mixture.GaussianMixture"}, "is not a classifier"),
        ({"class": "math.sqrt"}, "is not a classifier"),
        ({"class": "sklearn.linear_model.SGDClassifier"}, "gives no probabilities"),
        ({"class": LOGISTIC, "params": {"max_itr": 5}}, "champion.params.max_itr: .*Did you mean 'max_iter'"),
        ({"class": LOGISTIC, "params": {"C": -1}}, "'C' parameter"),
        ({"class": LOGISTIC, "params": {"class_weight": "balanced"}, "class_weight": 2}, "its own class weight"),
        ({"class": "sklearn.neighbors.KNeighborsClassifier", "class_weight": 2}, "takes no weights"),
    ],
)
def test_a_class_or_arguments_that_cannot_work_are_refused_before_training(model, message):
    with pytest.raises(InputError, match=message):
        check(FRAME, type="sklearn", **model)


def test_lightgbm_takes_its_own_aliases_but_no_misspelt_argument():
    pytest.importorskip("lightgbm")
    model = {"type": "sklearn", "class": "lightgbm.LGBMClassifier"}
    check(FRAME, **model, params={"min_data_in_leaf": 5, "lambda_l2": 1, "importance_type": "gain"})
    check(FRAME, **model, params={"min_data": 5, "num_leaf": 31, "sub_row": 1.0, "extra_tree": False, "verbose": -1})
    with pytest.raises(InputError, match=r"params\.num_leafs: .*Did you mean 'num_lea"):
        check(FRAME, **model, params={"num_leafs": 8})


def test_a_class_that_is_not_a_classifier_is_never_built():
    with pytest.raises(InputError, match="is not a classifier"):
        SklearnModel(f"{__name__}.NotAModel").fit(FRAME, DEFAULTED)
    assert not NotAModel.built


def test_sampling_weights_are_never_silently_dropped():
    with pytest.raises(InputError, match="takes no sampling weights"):
        SklearnModel("sklearn.neighbors.KNeighborsClassifier").fit(FRAME, DEFAULTED, np.arange(1000) + 1)


@pytest.mark.parametrize(("given", "weight"), [({"0": 1, "1": 3}, 3), ("balanced", 1 / DEFAULTED.mean() - 1)])
def test_the_classes_own_class_weight_is_reported(given, weight):
    model = SklearnModel(LOGISTIC, {"class_weight": given}).fit(FRAME[["flag"]].assign(flag=0), DEFAULTED)
    odds = model.predict_proba(FRAME.assign(flag=0))[0] / [1 - DEFAULTED.mean(), DEFAULTED.mean()]
    assert model.bad_weight_ == pytest.approx(weight) == pytest.approx(odds[1] / odds[0], rel=0.01)


@pytest.mark.parametrize(
    "given", [{"class_weights": [1, 3]}, {"class_weights": {"0": 2, "1": 6}}, {"auto_class_weights": "SqrtBalanced"}]
)
def test_catboosts_class_weights_are_reported(given):
    pytest.importorskip("catboost")
    model = SklearnModel(CATBOOST, {"iterations": 2, **given}).fit(FRAME, DEFAULTED)
    good, bad = model.classifier_.get_all_params()["class_weights"]
    assert model.bad_weight_ == pytest.approx(bad / good)


def test_a_setting_fixed_under_another_of_its_names_is_not_tuned():
    pytest.importorskip("lightgbm")
    free, fixed = (SklearnModel("lightgbm.LGBMClassifier", each).open_settings() for each in ({}, {"lambda_l2": 1}))
    assert free.keys() - fixed.keys() == {"reg_lambda"}


def test_an_unknown_type_is_neither_saved_nor_loaded(tmp_path):
    unknown = SklearnModel(f"{__name__}.HomeMade").fit(FRAME, DEFAULTED)
    with pytest.raises(CannotSave, match="HomeMade"):
        unknown.save(tmp_path)
    assert not list(tmp_path.iterdir())
    SklearnModel(LOGISTIC).fit(FRAME, DEFAULTED).save(tmp_path)
    skops.io.dump(unknown.classifier_, tmp_path / "classifier.skops")
    with pytest.raises(InputError, match="Untrusted types"):
        SklearnModel.load(tmp_path)
    assert not HomeMade.restored


def test_loading_does_not_import_the_class_that_the_folder_names(tmp_path):
    model = SklearnModel(LOGISTIC).fit(FRAME, DEFAULTED)
    model.set_params(class_path="no_such_package.Model").save(tmp_path)
    assert (pds_of(SklearnModel.load(tmp_path), FRAME) == pds_of(model, FRAME)).all()


def test_a_secret_argument_is_neither_reported_nor_saved(tmp_path):
    model = SklearnModel(f"{__name__}.HomeMade", {"api_key": "made-up"}).fit(FRAME, DEFAULTED)
    assert "made-up" not in str(model.settings_)
    with pytest.raises(CannotSave, match="password or token"):
        model.save(tmp_path)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    ("path", "params"),
    [
        ("sklearn.neighbors.KNeighborsClassifier", {}),
        ("sklearn.svm.SVC", {"probability": True}),
        ("sklearn.gaussian_process.GaussianProcessClassifier", {}),
        ("sklearn.semi_supervised.LabelSpreading", {}),
    ],
)
def test_a_model_that_holds_its_training_loans_is_not_saved(path, params, tmp_path):
    with pytest.raises(CannotSave, match="keeps the training loans"):
        SklearnModel(path, params).fit(FRAME[:200], DEFAULTED[:200]).save(tmp_path)
