"""ONNX and PMML files, made by their own exporters, against the PDs of the models that they were made from."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import pdbench
from made_elsewhere import COLUMNS, TEXTS, book, config, pds, pipeline, run
from pdbench import InputError

LOANS = book()
COMPLETE = LOANS.dropna().reset_index(drop=True)
PMML = Path(__file__).with_name("pmml")
FLOAT32 = {"abs": 2e-6}
needs_java = pytest.mark.skipif(not shutil.which("java"), reason="PMML is scored in Java")


def to_onnx(path, model, columns=COLUMNS, **options):
    skl2onnx = pytest.importorskip("skl2onnx")
    types = skl2onnx.common.data_types
    if isinstance(columns, int):
        inputs = [("X", types.FloatTensorType([None, columns]))]
    else:
        inputs = [(c, (types.StringTensorType if c in TEXTS else types.FloatTensorType)([None, 1])) for c in columns]
    path.write_bytes(skl2onnx.convert_sklearn(model, initial_types=inputs, options=options or None).SerializeToString())
    return {"type": "onnx", "path": str(path)}


def on_numbers(labels=COMPLETE.bad, kind=LogisticRegression):
    return kind().fit(COMPLETE[["dti"]].assign(other=COMPLETE.income / 1e5).to_numpy(), labels)


BY_POSITION = {"derive": {"other": "income / 100000"}, "features": ["dti", "other"]}


@pytest.fixture(scope="module")
def onnx_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx")
    model = pipeline().fit(LOANS[COLUMNS], LOANS.bad)
    LOANS.to_csv(folder / "loans.csv", index=False)
    calibrated = {"name": "mapped", "type": "calibrated", "base": "model", "method": "platt"}
    data = {"path": str(folder / "loans.csv"), "date": "opened", "observed_until": "2024-01-01"}
    split = {"test_from": "2021-07", "gap_months": 0}
    study = config(to_onnx(folder / "model.onnx", model), calibrated, data=data, split=split)
    return model, run(folder, study)


def test_an_onnx_pipeline_gives_its_own_pds_for_blanks_and_untidy_text(onnx_study):
    model, results = onnx_study
    tested = LOANS.iloc[np.sort(results.predictions.row)]
    assert pds(results) == pytest.approx(model.predict_proba(tested[COLUMNS])[:, 1], **FLOAT32)
    assert (
        results.record.champion.sha256
        == hashlib.sha256((results.folder.parent / "model.onnx").read_bytes()).hexdigest()
    )
    assert not [each for each in results.record.findings if each.kind == "unseen_levels"]


def test_the_run_folder_scores_monitors_and_verifies_without_the_file(onnx_study, tmp_path):
    model, results = onnx_study
    newer = book(seed=1, start="2022-01-01")
    own = model.predict_proba(newer[COLUMNS])[:, 1]
    file = results.folder.parent / "model.onnx"
    moved = file.rename(tmp_path / "moved")
    try:
        tidied = newer.assign(term=newer.term.str.strip(), branch=newer.branch.astype(int))
        assert pdbench.load_model(results.folder, "model").predict(tidied) == pytest.approx(own, **FLOAT32)
        watched = pdbench.monitor(results.folder, newer, out=tmp_path / "m", observed_until="2024-06-30", mlflow=False)
        assert pds(watched) == pytest.approx(own, **FLOAT32)
        assert np.corrcoef(pds(watched, "mapped"), own)[0, 1] > 0.98
        assert pdbench.verify(results.folder).ok
    finally:
        moved.rename(file)


def test_a_change_of_units_is_refused_in_scoring(onnx_study):
    with pytest.raises(InputError, match="'dti' seems to be in other units"):
        pdbench.load_model(onnx_study[1].folder, "model").predict(LOANS.assign(dti=LOANS.dti * 100))


@pytest.mark.parametrize("zipmap", [True, False])
def test_a_forest_with_named_classes_gives_the_pd_of_the_class_that_is_bad(tmp_path, zipmap):
    status = np.where(LOANS.bad, "charged off", "paid")  # the default is the first class
    model = pipeline(RandomForestClassifier(8, min_samples_leaf=30, random_state=0)).fit(LOANS[COLUMNS], status)
    spec = to_onnx(tmp_path / "m.onnx", model, zipmap=zipmap)
    with pytest.raises(InputError, match=r"classes are charged off, paid. Name that of a default"):
        pdbench.check(config(spec), LOANS)
    with pytest.raises(InputError, match="chance of repaying"):
        pdbench.check(config(spec | {"default_class": "paid"}), LOANS)
    target = {"target": {"column": "status", "bad": "Charged Off", "good": "paid"}}
    results = run(tmp_path, config(spec, data=target), LOANS.assign(status=status))
    # The file scales in float32, which puts a loan or two on the other side of a split from scikit-learn's.
    assert np.isclose(pds(results), model.predict_proba(LOANS[COLUMNS])[:, 0], atol=2e-6).mean() > 0.99
    session = pytest.importorskip("onnxruntime").InferenceSession(spec["path"])
    own = session.run(None, {c: LOANS[[c]].to_numpy(object if c in TEXTS else np.float32) for c in COLUMNS})[1]
    assert pds(results) == pytest.approx(pd.DataFrame(own).iloc[:, 0], abs=2e-7)


def test_one_tensor_takes_the_features_in_their_order(tmp_path):
    model = on_numbers()
    spec = to_onnx(tmp_path / "m.onnx", model, 2)
    with pytest.raises(InputError, match="takes 2 columns, and does not name them"):
        pdbench.check(config(spec), COMPLETE)
    with pytest.raises(InputError, match=r"gives no PD for .* blanks in 'other'"):
        pdbench.check(config(spec, data=BY_POSITION), LOANS)
    results = run(tmp_path, config(spec, data=BY_POSITION), COMPLETE)
    assert pds(results) == pytest.approx(
        model.predict_proba(np.c_[COMPLETE.dti, COMPLETE.income / 1e5])[:, 1], **FLOAT32
    )
    assert "dti, other in that order" in results.record.champion.description


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda: on_numbers(1 - COMPLETE.bad), "chance of repaying.*`default_class`"),
        (lambda: on_numbers(kind=LinearSVC), "between 0 and 1"),
    ],
)
def test_an_onnx_output_that_is_no_pd_is_refused(tmp_path, model, message):
    with pytest.raises(InputError, match=message):
        pdbench.check(config(to_onnx(tmp_path / "m.onnx", model(), 2), data=BY_POSITION), COMPLETE)


def logistic_graph(path, operator="Sigmoid", domain="", **saving):
    """As a neural network's exporter writes one: one loan at a time, one output, and no classes."""
    onnx = pytest.importorskip("onnx")
    make = onnx.helper
    weights = onnx.numpy_helper.from_array(np.float32([[1.5], [-6]]), "w")
    nodes = [make.make_node("MatMul", ["x", "w"], ["z"]), make.make_node(operator, ["z"], ["p"], domain=domain)]
    x, p = (
        make.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, width]) for name, width in (("x", 2), ("p", 1))
    )
    versions = [make.make_opsetid("", 13), make.make_opsetid("bank", 1)]
    model = make.make_model(make.make_graph(nodes, "g", [x], [p], [weights]), opset_imports=versions, ir_version=8)
    onnx.save(model, path, **saving)
    return config({"type": "onnx", "path": str(path)}, data=BY_POSITION)


def test_weights_in_a_second_file_are_taken_into_the_run_folder(tmp_path):
    study = logistic_graph(tmp_path / "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    results = run(tmp_path, study, COMPLETE)
    (tmp_path / "weights").unlink()
    by_hand = 1 / (1 + np.exp(-1.5 * COMPLETE.dti + 6 * COMPLETE.income / 1e5))
    saved = pdbench.load_model(results.folder, "model")
    assert saved.predict(COMPLETE) == pytest.approx(by_hand, **FLOAT32)
    files = saved.base.files | {"model.onnx": (tmp_path / "m.onnx").read_bytes()}
    with pytest.raises(InputError, match="reads other files"):
        _ = type(saved.base.estimator)(files).session


@pytest.mark.parametrize(
    ("step", "message"), [(("Identity", ""), "between 0 and 1"), (("Score", "bank"), "standard operators only")]
)
def test_log_odds_and_custom_operators_are_refused(tmp_path, step, message):
    with pytest.raises(InputError, match=message):
        pdbench.check(logistic_graph(tmp_path / "m.onnx", *step), COMPLETE)


@pytest.mark.parametrize("kind", ["onnx", "pmml"])
def test_a_wrong_file_or_a_missing_extra_says_what_to_do(tmp_path, monkeypatch, kind):
    pytest.importorskip("onnx")
    study = config({"type": kind, "path": str(tmp_path / "model")})
    with pytest.raises(InputError, match=r"champion.path: there is no file"):
        pdbench.check(study, LOANS)
    (tmp_path / "model").write_text("id,income\n1,2\n")
    with pytest.raises(InputError, match=rf"champion.path: is not an? {kind.upper()}"):
        pdbench.check(study, LOANS)
    (tmp_path / "model").write_text(REGRESSION)
    monkeypatch.setitem(sys.modules, "onnx" if kind == "onnx" else "pypmml", None)
    with pytest.raises(InputError, match=rf"pip install 'pdbench\[{kind}\]'"):
        pdbench.check(study, LOANS)


WATCH_IMPORT = """
import os, sys, pdbench
def watch(event, arguments):
    if event == "import" and arguments[0].startswith("onnxruntime"):
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(watch)
pdbench.load_model(sys.argv[1], "model").base.estimator.session
"""


def test_telemetry_is_off_before_onnx_runtime_is_imported(onnx_study):
    plain = {name: value for name, value in os.environ.items() if name != "ORT_DISABLE_TELEMETRY"}
    command = [sys.executable, "-c", WATCH_IMPORT, str(onnx_study[1].folder)]
    assert subprocess.run(command, env=plain, capture_output=True, text=True).stdout == "1\n"


REGRESSION = """<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/>
<DataDictionary><DataField name="dti" optype="continuous" dataType="double"/>
<DataField name="y" optype="continuous" dataType="double"/></DataDictionary>
<RegressionModel functionName="regression" normalizationMethod="none">
<MiningSchema><MiningField name="dti"/><MiningField name="y" usageType="target"/></MiningSchema>
<RegressionTable intercept="-3"><NumericPredictor name="dti" coefficient="2"/></RegressionTable>
</RegressionModel></PMML>"""


@needs_java
def test_exported_pmml_gives_the_pds_of_the_models_that_it_was_made_from(tmp_path):
    pytest.importorskip("pypmml")
    precision = {"logistic": 1e-12, "forest": 1e-12, "lightgbm": 1e-12, "xgboost": 2e-7}
    logistic, *trees = ({"name": name, "type": "pmml", "path": str(PMML / f"{name}.pmml")} for name in precision)
    data = {"path": str(PMML / "loans.csv")}
    with pytest.raises(InputError, match="chance of repaying"):
        pdbench.check(config(logistic | {"default_class": "good"}, data=data))
    results = run(tmp_path, config(logistic | {"default_class": "bad"}, *trees, data=data))
    own = pd.read_csv(data["path"])
    for name, within in precision.items():
        assert pds(results, name) == pytest.approx(own[name], abs=within), name
    assert pdbench.load_model(results.folder, "logistic").predict(data["path"]) == pytest.approx(
        own.logistic, abs=1e-12
    )


@needs_java
def test_pmml_gets_flags_as_flags_even_beside_blanks(tmp_path):
    pytest.importorskip("pypmml")
    text = REGRESSION.replace('"none"', '"logit"').replace(
        '"continuous" dataType="double"', '"categorical" dataType="boolean"', 1
    )
    text = text.replace("<NumericPredictor", '<CategoricalPredictor value="true"')
    (tmp_path / "m.pmml").write_text(
        text.replace('<MiningField name="dti"', '<MiningField name="dti" missingValueReplacement="false"')
    )
    flags = (LOANS.dti > 0.5).astype("boolean").mask(LOANS.income.isna())
    results = run(tmp_path, config({"type": "pmml", "path": str(tmp_path / "m.pmml")}), LOANS.assign(dti=flags))
    assert pds(results) == pytest.approx(1 / (1 + np.exp(3 - 2 * flags.fillna(False).to_numpy(float))), abs=1e-12)


@needs_java
def test_a_pmml_regression_is_taken_only_if_it_gives_pds(tmp_path):
    pytest.importorskip("pypmml")
    study = config({"type": "pmml", "path": str(file := tmp_path / "m.pmml")})
    file.write_text(REGRESSION)
    with pytest.raises(InputError, match="between 0 and 1"):
        pdbench.check(study, LOANS)
    file.write_text(f"<!DOCTYPE PMML []>{REGRESSION}")
    with pytest.raises(InputError, match="DOCTYPE"):
        pdbench.check(study, LOANS)
    file.write_text(REGRESSION.replace('"none"', '"logit"'), encoding="utf-16")
    assert pds(run(tmp_path, study, LOANS)) == pytest.approx(1 / (1 + np.exp(3 - 2 * LOANS.dti)), abs=1e-12)
