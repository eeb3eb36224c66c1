"""`type: python` and `type: mlflow`, against the estimators' own PDs. Code in a run folder runs only when allowed."""

import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC
from typer.testing import CliRunner
from xgboost import Booster, XGBClassifier

import pdbench
from made_elsewhere import COLUMNS, NUMBERS, TEXTS, book, config, pds, pipeline, run
from pdbench import InputError
from pdbench.cli import app

LOANS = book()
PYTHON = {"type": "python"}
EXACT = {"abs": 1e-12}


def test_estimators_get_text_categories_and_flags_from_a_csv_as_they_were_fitted_on_them(tmp_path):
    from lightgbm import LGBMClassifier

    loans = LOANS.assign(band=(LOANS.dti * 4).astype(int), short=LOANS.term == " 36 months")
    loans.loc[::9, "term"] = np.nan
    loans.to_csv(tmp_path / "loans.csv", index=False, na_rep="NA")
    categories = loans[[*COLUMNS, "band", "short"]].astype(dict.fromkeys([*TEXTS, "band"], "category"))
    fits = {
        "model": (pipeline(), loans),  # on the whole file, of which it drops the outcome and the id
        "own": (pdbench.models.WoeLogistic(), loans[COLUMNS]),
        "objects": (pipeline(), loans.assign(branch=loans.branch.astype(int).astype(object))),
        "lightgbm": (LGBMClassifier(n_estimators=5, verbose=-1, n_jobs=1), categories),
        "histogram": (HistGradientBoostingClassifier(max_iter=5), categories),
    }
    if hasattr(Booster, "get_categories"):
        fits["xgboost"] = (XGBClassifier(n_estimators=5, max_depth=3, enable_categorical=True, n_jobs=1), categories)
    models = {name: model.fit(inputs, loans.bad) for name, (model, inputs) in fits.items()}
    study = config(*({"name": name} | PYTHON for name in models), data={"path": str(tmp_path / "loans.csv")})
    results = run(tmp_path, study, models=models)
    pickled = ["model:histogram", "model:own"]
    for name, (model, inputs) in fits.items():
        own = model.predict_proba(inputs)[:, 1]
        assert pds(results, name) == pytest.approx(own, **EXACT), name
        saved = pdbench.load_model(results.folder, name, allow_classes=pickled)
        assert saved.predict(loans.iloc[[1]]) == pytest.approx(own[[1]], **EXACT), name
    assert any("own is given a missing 'term' for 134 loans" in each.message for each in results.record.findings)
    assert results.record.settings.features_of("model") == COLUMNS
    assert pdbench.verify(results.folder, allow_classes=pickled).ok


@pytest.fixture(scope="module")
def with_code(tmp_path_factory):
    """A Pipeline that tells nothing of its columns, and that only a pickle can hold."""

    def prepare(loans):
        months = loans.term.map({" 36 months": 36, " 60  months": 60})
        return np.c_[months / 60, loans.opened.dt.month / 12, loans.id.astype(str).str.len(), loans.dti]

    folder = tmp_path_factory.mktemp("code")
    names = ["term", "opened", "id", "dti"]
    model = make_pipeline(FunctionTransformer(prepare), LogisticRegression()).fit(LOANS[names], LOANS.bad)
    LOANS.to_csv(folder / "loans.csv", index=False)
    results = run(folder, config(PYTHON, data={"path": str(folder / "loans.csv")}), models={"model": model})
    return results, model.predict_proba(LOANS[names])[:, 1]


def test_an_opaque_pipeline_gets_dates_whole_numbers_and_text_as_the_file_has_them(with_code):
    results, own = with_code
    assert pds(results) == pytest.approx(own, **EXACT)


def test_a_pickle_in_a_run_folder_is_loaded_only_when_allowed(with_code, tmp_path, monkeypatch):
    results, own = with_code
    folder, file = results.folder, results.folder.parent / "loans.csv"
    later = config({"type": "saved", "run": str(folder)})
    score = ["score", str(folder), str(file), "--model", "model", "--out", str(tmp_path / "pds.csv")]
    with monkeypatch.context() as patch:
        patch.setattr("pickle.loads", lambda *_: pytest.fail("it was unpickled"))
        for door in (
            lambda: pdbench.load_model(folder, "model_recalibrated").predict(LOANS),
            lambda: pdbench.monitor(folder, file, out=tmp_path / "refused", mlflow=False),
            lambda: pdbench.verify(folder),
            lambda: CliRunner().invoke(app, score, catch_exceptions=False),
        ):
            with pytest.raises(InputError, match="--allow-class model:model"):
                door()
        with pytest.raises(InputError, match="allow_code: true"):
            pdbench.check(later, LOANS)
    assert CliRunner().invoke(app, [*score, "--allow-class", "model:model"]).exit_code == 0
    assert pd.read_csv(tmp_path / "pds.csv").pd.to_numpy() == pytest.approx(own, **EXACT)
    watched = pdbench.monitor(folder, file, out=tmp_path / "m", allow_classes="model:model", mlflow=False)
    with pytest.raises(InputError, match="--allow-class"):  # what its maker allowed binds no one else
        pdbench.verify(watched.folder)
    assert pdbench.verify(folder, allow_classes=["model:model"]).ok
    later["champion"]["allow_code"] = True
    again = run(tmp_path, later, LOANS)
    with pytest.raises(InputError, match="--allow-class"):
        pdbench.load_model(again.folder, "model").predict(LOANS)


class Rule:
    def __init__(self, output):
        self.output = output

    def predict(self, loans):
        return self.output(loans.dti)


def fitted(classifier=None, outcome=LOANS.bad):
    return pipeline(classifier).fit(LOANS[COLUMNS], outcome)


@pytest.mark.parametrize(
    ("models", "message"),
    [
        (dict, r"needs its estimator: call `pdbench.run\(config, models="),
        (lambda: {"modle": fitted()}, "Did you mean 'model'"),
        (lambda: {"model": pipeline()}, "not fitted"),
        (lambda: {"model": "model.pkl"}, "expected a fitted estimator"),
        (lambda: {"model": fitted(LinearSVC())}, "labels"),
        (lambda: {"model": fitted(outcome=1 - LOANS.bad)}, "chance of repaying"),
        (lambda: {"model": Rule(lambda dti: (dti > 0.8) * 1.0)}, "labels"),
        (lambda: {"model": Rule(lambda dti: dti * 0 + 0.85)}, "chance of repaying"),
        (lambda: {"model": Rule(lambda dti: dti * 0 + 1e-9)}, "the order and the units"),
        (lambda: {"model": LogisticRegression().fit(LOANS[["dti", "bad"]], LOANS.bad)}, "'bad', which is the outcome"),
        (lambda: {"model": LogisticRegression().fit(LOANS[NUMBERS].fillna(0), LOANS.bad)}, "blanks in 'income'"),
    ],
)
def test_what_gives_no_pds_is_refused(models, message):
    with pytest.raises(InputError, match=message):
        pdbench.check(config(PYTHON, data={"features": ["dti"]}), LOANS, models=models())


@pytest.mark.parametrize("as_file", [False, True])
def test_digits_that_may_be_codes_are_a_question_for_a_model_that_does_not_tell(tmp_path, as_file):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    loans = None if as_file else LOANS.assign(branch=LOANS.branch.str.lstrip("0"))
    data = {"path": str(tmp_path / "loans.csv"), "features": ["dti", "branch"]}
    with pytest.raises(InputError, match="'branch' is text made of digits"):
        pdbench.check(config(PYTHON, data=data), loans, models={"model": Rule(lambda dti: dti / 4)})


def test_a_column_in_another_coding_than_the_models_needs_attention():
    findings = pdbench.check(config(PYTHON), LOANS.assign(term=LOANS.term.str[:3]), models={"model": fitted()})[
        "findings"
    ]
    assert [(each["column"], each["severity"]) for each in findings] == [("term", "attention")]


def test_another_estimator_under_the_same_name_shows_in_a_diff(tmp_path):
    first = fitted()
    models = [first, first, fitted(LogisticRegression(C=0.9))]
    a, b, c = (run(tmp_path / str(n), config(PYTHON), LOANS, models={"model": m}).folder for n, m in enumerate(models))
    assert pdbench.diff(a, b).same
    assert pdbench.diff(a, c).config["key"].tolist() == ["model_sha256.model"]


def test_one_that_holds_loans_or_cannot_be_pickled_is_judged_but_not_saved(tmp_path):
    locked = Rule(lambda dti: dti / 4)
    locked.lock = threading.Lock()
    study = config(PYTHON | {"features": "dti"}, {"name": "neighbours"} | PYTHON)
    results = run(tmp_path, study, LOANS, models={"model": locked, "neighbours": fitted(KNeighborsClassifier(50))})
    assert pds(results) == pytest.approx(LOANS.dti / 4)
    assert {each.model for each in results.record.findings if each.kind == "not_saved"} == {"model", "neighbours"}
    assert not [name for name in results.record.files if name.endswith((".pickle", ".skops"))]


def test_a_registered_classifier_gives_pds_and_its_record_stays_when_the_alias_moves(tmp_path, monkeypatch):
    import mlflow

    from pdbench.tracking.mlflow.store import connect

    monkeypatch.chdir(tmp_path)
    client = connect(None, str(tmp_path / "mlflow.db")).client
    client.create_registered_model("loans")
    models = [fitted(), fitted(LogisticRegression(C=1e-3))]
    for number, model in enumerate(models):
        folder = tmp_path / f"version{number}"
        mlflow.sklearn.save_model(model, folder, serialization_format="cloudpickle", pip_requirements=[])
        client.create_model_version("loans", folder.as_uri())
    client.set_registered_model_alias("loans", "challenger", "1")
    study = config({"type": "mlflow", "uri": "models:/loans@challenger", "tracking_uri": "sqlite:///mlflow.db"})
    results = run(tmp_path, study, LOANS)
    own = models[0].predict_proba(LOANS[COLUMNS])[:, 1]
    assert pds(results) == pytest.approx(own, **EXACT)
    assert "models:/loans/1" in results.record.champion.description
    client.set_registered_model_alias("loans", "challenger", "2")
    assert pdbench.verify(results.folder, LOANS).ok
    assert pdbench.load_model(results.folder, "model").predict(LOANS) == pytest.approx(own, **EXACT)


def test_a_python_function_gets_its_signatures_types_and_must_give_pds(tmp_path):
    import mlflow

    class Wrapped(mlflow.pyfunc.PythonModel):
        def predict(self, context, model_input, params=None):
            risk = model_input.dti / 4 + (model_input.branch == "007") / 10
            return pd.DataFrame({"label": (risk > 0.2).astype(int), "pd": risk})

    signature = mlflow.models.infer_signature(LOANS[["dti", "branch", "id"]].astype({"dti": "float32"}))
    mlflow.pyfunc.save_model(tmp_path / "model", python_model=Wrapped(), signature=signature, pip_requirements=[])
    spec = {"type": "mlflow", "uri": str(tmp_path / "model")}
    for output, message in ((None, "name the column that holds the PD"), ("label", "labels")):
        with pytest.raises(InputError, match=message):
            pdbench.check(config(spec | {"output": output}), LOANS)
    results = run(tmp_path, config(spec | {"output": "pd"}), LOANS)
    by_hand = pytest.approx(LOANS.dti / 4 + (LOANS.branch == "007") / 10, abs=1e-7)
    assert pds(results) == by_hand
    with pytest.raises(InputError, match="--allow-class model:model"):
        pdbench.load_model(results.folder, "model").predict(LOANS)
    assert pdbench.load_model(results.folder, "model", allow_classes=["model:model"]).predict(LOANS) == by_hand
