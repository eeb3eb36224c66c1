import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.models.index import model_folder
from pdbench.models.saved import SavedModel
from pdbench.study.score import score_file
from pdbench.support.errors import InputError

MODELS = [
    {"name": "scorecard", "type": "woe_logistic"},
    {"name": "xgb", "type": "xgboost", "class_weight": "balanced"},
    {"name": "linear", "type": "sklearn", "class": "sklearn.linear_model.LogisticRegression"},
    {"name": "bureau", "type": "scored", "column": "bureau", "kind": "rank", "higher_is": "safer"},
    {"name": "bureau_pd", "type": "calibrated", "base": "bureau", "method": "beta"},
    {"name": "prior", "type": "calibrated", "base": "xgb", "method": "prior"},
    {"name": "steps", "type": "calibrated", "base": "scorecard", "method": "isotonic_step"},
    {"name": "XGB / channel", "type": "calibrated", "base": "xgb", "method": "isotonic", "by": "channel"},
]
IN_A_FRESH_PROCESS = """
import sys, pandas, pdbench
folder, data, out, *columns = sys.argv[1:]
folds = ("2022-01", "2022-07")
models = {(fold, name): pdbench.load_model(folder, name[3:], fold) for fold in folds for name in columns}
pandas.DataFrame({f"{fold} {name}": model.predict(data) for (fold, name), model in models.items()}).to_parquet(out)
"""


@pytest.fixture(scope="module")
def results(configure, book, tmp_path_factory):
    return pdbench.run(configure(*MODELS), book, out=tmp_path_factory.mktemp("saved") / "run", mlflow=False)


@pytest.fixture
def new_loans(book, tmp_path):
    book.drop(columns=["defaulted", "date", "weight"]).iloc[:, ::-1].to_csv(tmp_path / "new.csv", index=False)
    return tmp_path / "new.csv"


def last_fold(results):
    return results.predictions[results.predictions["fold"] == "2022-07"]


def test_every_model_of_every_fold_gives_the_studys_pds_in_a_fresh_process(results, new_loans, tmp_path):
    columns = list(results.predictions.filter(like="pd:"))
    arguments = [shutil.copytree(results.folder, tmp_path / "moved"), new_loans, tmp_path / "pds.parquet", *columns]
    subprocess.run([sys.executable, "-c", IN_A_FRESH_PROCESS, *arguments], check=True)
    scored = pd.read_parquet(tmp_path / "pds.parquet")
    assert len(columns) == len(MODELS) + 1
    for fold, tested in results.predictions.groupby("fold"):
        for column in columns:
            assert np.abs(scored[f"{fold} {column}"].to_numpy()[tested["row"]] - tested[column]).max() <= 1e-12


def test_the_command_writes_ids_pds_and_raw_scores_in_the_inputs_order(results, book, new_loans, tmp_path):
    command = ["score", results.folder, new_loans, "--model", "XGB / channel", "--out", tmp_path / "pds.csv", "--raw"]
    subprocess.run([sys.executable, "-m", "pdbench", *command], check=True)
    written = pd.read_csv(tmp_path / "pds.csv", dtype={"loan": str})
    assert list(written) == ["loan", "pd", "raw_score"] and written["loan"].tolist() == book["loan"].tolist()
    tested = last_fold(results)
    assert written.iloc[tested["row"], 1:].to_numpy() == pytest.approx(
        tested[["pd:XGB / channel", "pd:xgb"]].to_numpy(), abs=1e-12
    )


def test_one_loan_alone_gets_the_pd_it_got_among_the_rest(results, book):
    model, loan = pdbench.load_model(results.folder, "XGB / channel"), last_fold(results).iloc[0]
    assert model.predict(book.iloc[[loan["row"]]]) == pytest.approx([loan["pd:XGB / channel"]], abs=1e-12)


def test_unseen_levels_are_scored_and_counted(results, book, tmp_path):
    loans = book.head(10).drop(columns="loan").assign(home=["boat"] * 3 + ["own"] * 7, channel=["web"] * 9 + ["app"])
    loans.to_parquet(tmp_path / "new.parquet")
    lines = score_file(results.folder, tmp_path / "new.parquet", "XGB / channel", tmp_path / "pds.parquet")
    assert [(line.split(":")[0], line.split("(")[1]) for line in lines[1:]] == [
        ("home", "3 loans)"),
        ("channel", "1 loan)"),
    ]
    written = pd.read_parquet(tmp_path / "pds.parquet")
    assert list(written) == ["pd"] and written["pd"].between(0, 1).all()


def test_the_study_counts_test_loans_with_unseen_levels(trained, configure, book):
    late = book["date"] >= "2022-12-01"
    findings = trained(configure(MODELS[0]), book.assign(home=book["home"].mask(late, "boat"))).evidence.findings
    assert [f"home ({late.sum()})" in each.message for each in findings if each.kind == "unseen_levels"] == [True]


def test_a_loan_with_no_score_gets_no_pd_where_the_study_excluded_such_loans(trained, configure, book):
    champion = {"name": "production", "type": "scored", "column": "production", "missing": "exclude"}
    model = trained(configure(champion=champion)).models["production_recalibrated"][-1]
    assert np.isnan(model.predict(pd.DataFrame({"production": [0.1, None]}))).tolist() == [False, True]


def test_an_array_is_refused_since_columns_are_found_by_name(results, book):
    with pytest.raises(InputError, match="named columns"):
        pdbench.load_model(results.folder, "scorecard").predict(book.to_numpy())


def test_a_rank_gives_a_raw_score_and_no_pd(results, book):
    model = pdbench.load_model(results.folder, "bureau")
    assert (model.predict(book, raw=True) == -book["bureau"]).all()
    with pytest.raises(InputError, match="only ranks"):
        model.predict(book)


def test_mistakes_are_named(results, book, tmp_path):
    with pytest.raises(InputError, match="income"):
        pdbench.load_model(results.folder, "xgb").predict(book.drop(columns="income"))
    with pytest.raises(InputError, match="Did you mean 'scorecard'"):
        pdbench.load_model(results.folder, "scorcard")
    with pytest.raises(InputError, match="2022-01, 2022-07"):
        pdbench.load_model(results.folder, "xgb", "2021")
    with pytest.raises(InputError, match="is not a run folder"):
        pdbench.load_model(tmp_path, "xgb")


def test_scoring_never_writes_over_its_input_or_the_run_folder(results, new_loans):
    for source, out in [
        (new_loans, new_loans),
        (new_loans.parent, new_loans),
        (new_loans, results.folder / "predictions.parquet"),
    ]:
        before = out.read_bytes()
        with pytest.raises(InputError, match="Choose another"):
            score_file(results.folder, source, "scorecard", out)
        assert out.read_bytes() == before


def test_a_map_is_refused_beside_another_folds_model(results, tmp_path):
    folder = shutil.copytree(model_folder(results.folder, "steps"), tmp_path / "model")
    assert SavedModel.load(folder).fold == "2022-07"
    shutil.copy(model_folder(results.folder, "steps", "2022-01") / "calibration.json", folder)
    with pytest.raises(InputError, match="another model"):
        SavedModel.load(folder)


@pytest.mark.parametrize(("change", "message"), [({"format_version": 2}, "Upgrade"), ({"base": {}}, "damaged")])
def test_a_newer_or_damaged_model_is_refused(results, tmp_path, change, message):
    record = shutil.copytree(model_folder(results.folder, "xgb"), tmp_path / "model") / "model.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | change))
    with pytest.raises(InputError, match=message):
        SavedModel.load(record.parent)


def test_any_name_gets_its_own_folder_on_any_file_system(book, configure, tmp_path):
    names = ["../up", "a/b", "a_b", "A_B", "con", "..", "模型", "index.json", "x" * 200]
    challengers = [{"name": name, "type": "scored", "column": "production"} for name in names]
    run = pdbench.run(configure(*challengers), book, out=tmp_path / "run", mlflow=False).folder
    assert [pdbench.load_model(run, name).name for name in names] == names
    assert "模型" in (model_folder(run, "模型") / "model.json").read_text("utf-8")
    folders = {model_folder(run, name).parent for name in names}
    assert {folder.parent for folder in folders} == {run / "models"}
    assert len({folder.name.lower() for folder in folders} - {"con"}) == len(names)


def test_a_model_that_cannot_be_saved_is_still_judged(book, configure, tmp_path, monkeypatch):
    source = "from sklearn.linear_model import LogisticRegression\nclass InHouse(LogisticRegression): pass"
    (tmp_path / "in_house.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    own = {"name": "own", "type": "sklearn", "class": "in_house.InHouse"}
    config = configure(own, {"name": "mapped", "type": "calibrated", "base": "own"})
    result = pdbench.run(config, book, out=tmp_path / "run", mlflow=False)
    assert [model["saved"] for model in result.manifest["models"]] == [True, False, False, True]
    assert [finding["model"] for finding in result.manifest["findings"] if finding["kind"] == "not_saved"] == ["own"]
    with pytest.raises(InputError, match="could not be saved"):
        pdbench.load_model(result.folder, "mapped")


def test_a_date_feature_is_scored_in_the_studys_date_format():
    number = np.arange(1_200)
    opened = [f"{1 + each % 12:02d}/{1 + each // 100:02d}/2020" for each in number]
    loans = pd.DataFrame({"opened": opened, "bad": number % 100 < 5 + number // 40})
    data = {"target": "bad", "features": ["opened"], "date_format": "%d/%m/%Y"}
    config = {"data": data, "split": {"random": 0.3}, "champion": {"name": "card", "type": "woe_logistic"}}
    results = pdbench.run(config, loans, mlflow=False)
    pds = pdbench.load_model(results.folder, "card").predict(loans)
    assert np.ptp(pds) > 0.1
    assert pds[results.predictions["row"]].tolist() == results.predictions["pd:card"].tolist()
