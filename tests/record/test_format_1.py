"""Run folders that release 0.1.0 wrote: a study, and a monitor run of it."""

import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.record.manifest_file import recorded_config
from pdbench.study.demo import simulate_book
from pdbench.study.report import render_again
from pdbench.support.errors import InputError
from record.studies import assert_whole, command, edited_manifest, local_client

FORMAT_1 = Path(__file__).parent / "format_1"
LOANS = FORMAT_1 / "test_loans.csv"


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(FORMAT_1 / "run", tmp_path / "run")


@pytest.fixture
def monitor(tmp_path):
    return shutil.copytree(FORMAT_1 / "monitor", tmp_path / "monitor")


@pytest.fixture(scope="module")
def book():
    """The DataFrame that the study was given."""
    return simulate_book(3000)


@pytest.mark.parametrize("name", ["run", "monitor"])
def test_everything_that_was_written_is_read_and_is_rendered_and_published(name, tmp_path, home):
    folder = shutil.copytree(FORMAT_1 / name, tmp_path / name)
    written = json.loads((folder / "manifest.json").read_bytes())
    results = pdbench.load(folder)
    assert {key: results.manifest[key] for key in written} == written
    assert results.league()["gini"].notna().all()
    render_again(folder, [], None)
    assert results.verdict["ranking"]["headline"] in html.unescape((folder / "report.html").read_text("utf-8"))
    assert json.loads((folder / "manifest.json").read_bytes()).keys() == written.keys()
    pdbench.publish(folder)
    assert_whole(local_client(home), folder)


def test_the_study_scores_and_is_monitored(study):
    results = pdbench.load(study)
    for model in results.record.models:
        pds = pdbench.load_model(study, model.name).predict(LOANS)
        np.testing.assert_allclose(pds, results.predictions[f"pd:{model.name}"], rtol=1e-6)  # trees sum in float32
    again = pdbench.monitor(study, LOANS, observed_until="2030-01-01", mlflow=False)
    assert again.league().loc["xgb", "gini"] == pytest.approx(results.league().loc["xgb", "gini"], abs=1e-3)
    assert "xgb, gini:" in repr(pdbench.diff(FORMAT_1 / "monitor", again.folder))


def test_the_monitor_run_gains_its_invocation_and_its_refitted_model_scores(monitor):
    results = pdbench.load(monitor)
    invocation = results.manifest["invocation"]
    assert (invocation["command"], invocation["observed_until"], invocation["refit"]) == ("monitor", "2025-11-30", True)
    pds = pdbench.load_model(monitor, "production_refit").predict(LOANS)[results.predictions["row"]]
    assert pds.mean() == pytest.approx(results.predictions["defaulted"].mean())


def test_a_config_that_is_refused_today_still_opens_and_is_not_computed_with(study):
    with edited_manifest(study) as manifest:
        config = manifest["config"]
        config["decision"]["rules"] = [{"metric": name, "at_most": 1} for name in ("pluto_tasche", "ece")]
        config["output"]["mlflow"]["tracking_uri"] = "databricks"
        config["data"]["realised_loss"] = "balance"
        config["data"]["exposure"] = None
    assert [rule.metric for rule in recorded_config(study).decision.rules] == ["ece"]
    with edited_manifest(study) as manifest:
        manifest["config"]["data"]["encoding"] = "of another system"
    results = pdbench.load(study)
    assert results.manifest["config"] == manifest["config"]
    assert "xgb" in repr(results)
    render_again(study, ["html"], None)
    with pytest.raises(InputError, match=r"manifest\.json config\.data\.encoding: no encoding"):
        pdbench.monitor(study, LOANS, mlflow=False)


def test_verify_scores_the_study_again_and_names_its_release(study, book):
    with edited_manifest(study) as manifest:
        manifest["versions"]["pdbench"] = pdbench.__version__
    verification = pdbench.verify(study, book)
    assert (verification.problems, verification.rerun_with) == ([], "0.1.0")
    assert f"the same {6 * 272:,} predictions" in repr(verification)
    assert "has 2,999 rows" in pdbench.verify(study, book[1:]).problems[0]
    assert not pdbench.verify(study, book.assign(utilisation=0.5)).ok
    with pytest.raises(InputError, match=r"DataFrame.*pdbench 0\.1\.0"):
        pdbench.verify(study)


def test_verify_scores_the_monitor_run_again_with_its_studys_models(monitor, study, tmp_path):
    status, printed = command("verify", monitor, "--data", LOANS, "--study", study)
    assert status == 0, printed
    assert f"the same {6 * 224:,} predictions" in printed
    assert "scorecard_refreshed was not saved" in printed
    assert printed.splitlines()[-1].endswith("use pdbench 0.1.0.")
    (tmp_path / "other.csv").write_bytes(LOANS.read_bytes() + b"\n")
    assert "other.csv has changed" in pdbench.verify(monitor, tmp_path / "other.csv", study=study).problems[0]


def nudged(rows):
    rows.loc[5, "pd:scorecard_recalibrated"] *= 1.0001
    return rows


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (nudged, "saved model scorecard_recalibrated of fold 2024-07, in 1 of 272"),
        (lambda rows: rows[1:], "does not hold the test loans"),
        (lambda rows: rows.assign(row=rows["row"] + 3000), "does not hold the test loans"),
        (lambda rows: rows.drop(columns="pd:xgb"), "lacks the columns pd:xgb"),
    ],
)
def test_predictions_forged_with_their_hash_fail(study, book, forge, message):
    with edited_manifest(study):
        forge(pd.read_parquet(study / "predictions.parquet")).to_parquet(study / "predictions.parquet")
    [problem] = pdbench.verify(study, book).problems
    assert message in problem


@pytest.mark.parametrize(("model", "message"), [("xgb_isotonic", "in 272 of 272"), ("scorecard", "another model")])
def test_a_model_forged_with_its_hash_fails(study, book, model, message):
    with edited_manifest(study):
        shutil.copy(study / "models/xgb/2024-07/calibration.json", study / f"models/{model}/2024-07")
    verification = pdbench.verify(study, book)
    assert message in verification.problems[0]
    assert repr(verification).endswith("NOT verified.")
