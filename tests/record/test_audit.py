import json
import shutil
import sys

import pandas as pd
import pytest
import yaml

import pdbench
from pdbench.support.errors import InputError
from record.studies import PRODUCTION, VENDOR, command, edited_manifest, free_port, with_startup, write_study


def test_a_moved_run_verifies_against_its_moved_data_and_nothing_is_written(tmp_path, home):
    config = write_study(tmp_path / "then", trained=True)
    pdbench.run(config, out=tmp_path / "then" / "run", mlflow=False)
    shutil.rmtree(home, ignore_errors=True)
    now = (tmp_path / "then").rename(tmp_path / "now")
    with pytest.raises(InputError, match="--data"):
        pdbench.verify(now / "run")
    before = set(tmp_path.rglob("*"))
    status, printed = command("verify", now / "run", "--data", now / "loans.csv")
    assert (status, printed.splitlines()[-1]) == (0, "Verified."), printed
    assert set(tmp_path.rglob("*")) == before


def test_a_second_file_of_scores_is_found_beside_the_moved_loans_and_is_checked_too(tmp_path):
    config = yaml.safe_load(write_study(then := tmp_path / "then").read_text())
    loans = pd.read_csv(then / "loans.csv")
    loans.drop(columns="pd_vendor").to_csv(then / "loans.csv", index=False)
    loans[["loan_id", "pd_vendor"]].to_csv(then / "scores.csv", index=False)
    config["data"]["scores"] = {"path": "scores.csv"}
    folder = pdbench.run(pdbench.load_config(config, then), mlflow=False).folder
    now = then.rename(tmp_path / "now")
    assert pdbench.verify(folder, now / "loans.csv").problems == []
    loans[["pd_vendor", "loan_id"]].to_csv(now / "scores.csv", index=False)
    assert "The data has changed" in pdbench.verify(folder, now / "loans.csv").problems[0]


def test_the_numbers_are_identical_at_any_job_count(tmp_path):
    configs = [write_study(tmp_path / f"{jobs}", trained=True, execution={"jobs": jobs}) for jobs in (1, 3)]
    one, three = (pdbench.run(config, mlflow=False, fresh=True).manifest["files"] for config in configs)
    numbers = [name for name in one if name.endswith((".parquet", ".json"))]
    assert {name: one[name] for name in numbers} == {name: three[name] for name in numbers}


@pytest.mark.parametrize("name", ["metrics.parquet", "verdict.json", "report.html"])
def test_a_changed_or_missing_file_is_named(copied, name):
    (copied / name).write_bytes((copied / name).read_bytes() + b" ")
    assert pdbench.verify(copied).problems[0].startswith(f"{name} has changed")
    (copied / name).unlink()
    assert pdbench.verify(copied).problems == [f"{name} is missing."]


def test_the_command_exits_1_on_a_difference(copied):
    (copied / "verdict.json").write_text("{}")
    status, printed = command("verify", copied)
    assert (status, printed.splitlines()[-1]) == (1, "NOT verified.")


@pytest.mark.parametrize(("table", "column"), [("metrics", "value"), ("predictions", "pd:vendor"), ("curves", "y")])
def test_a_number_forged_with_its_hash_is_caught_by_the_rerun(copied, table, column):
    with edited_manifest(copied):
        rows = pd.read_parquet(copied / f"{table}.parquet")
        rows.loc[rows[column].first_valid_index(), column] += 1e-6
        rows.to_parquet(copied / f"{table}.parquet")
    assert pdbench.verify(copied).problems == [
        f"{table}.parquet differs from the rerun: {column} in 1 of {len(rows):,} rows."
    ]


def test_a_forged_verdict_and_exclusion_count_are_caught_by_the_rerun(copied):
    with edited_manifest(copied) as manifest:
        manifest["exclusions"]["zero weight"] = 3
        verdict = json.loads((copied / "verdict.json").read_text())
        verdict["ranking"]["outcome"] = "forged"
        (copied / "verdict.json").write_text(json.dumps(verdict))
    exclusion, outcome, text = pdbench.verify(copied).problems
    assert "text of the verdict" in text
    assert "exclusions.zero weight: 3 -> none" in exclusion
    assert 'verdict.ranking.outcome: "forged"' in outcome


@pytest.mark.parametrize(
    ("column", "value", "then"),
    [("balance", 1, ""), ("pd_vendor", 0.5, "predictions.parquet differs"), ("pd_vendor", 7.0, "no longer runs")],
)
def test_one_changed_cell_of_the_data_fails_even_in_an_unused_column(scored_run, tmp_path, column, value, then):
    loans = pd.read_csv(scored_run.folder.parent / "loans.csv", dtype=str)
    loans.loc[0, column] = str(value)
    loans.to_csv(tmp_path / "loans.csv", index=False)
    first, *others = pdbench.verify(scored_run.folder, tmp_path / "loans.csv").problems
    assert "loans.csv has changed" in first
    assert then in others[0] if then else not others


def test_other_versions_are_reported_and_do_not_fail(copied):
    with edited_manifest(copied) as manifest:
        manifest["versions"]["numpy"] = "1.0"
    verification = pdbench.verify(copied)
    assert verification.ok
    assert "numpy was 1.0" in repr(verification)


def as_of_another_release(run, tmp_path):
    folder = shutil.copytree(run.folder, tmp_path / "earlier")
    with edited_manifest(folder) as manifest:
        manifest["versions"]["pdbench"] = "0.0.9"
    return folder


def test_another_releases_run_is_scored_again_fold_by_fold_and_not_rerun(trained_run, tmp_path):
    folder = as_of_another_release(trained_run, tmp_path)
    with edited_manifest(folder) as manifest:
        manifest["exclusions"]["a rule of that release"] = 3
        manifest["config"]["seed"] = -1
    status, printed = command("verify", folder)
    assert status == 0, printed
    assert "The data matches its hash." in printed
    assert f"the same {4 * len(trained_run.predictions):,} predictions" in printed
    assert printed.splitlines()[-1].endswith("To rerun it exactly, use pdbench 0.0.9.")


def test_a_cross_fitted_benchmark_is_named_and_not_failed_and_ranks_and_a_second_file_are_scored(tmp_path):
    config = yaml.safe_load(write_study(tmp_path).read_text())
    loans = pd.read_csv(tmp_path / "loans.csv")
    loans.drop(columns="pd_vendor").to_csv(tmp_path / "loans.csv", index=False)
    loans[["loan_id", "pd_vendor"]][:4:-1].to_csv(tmp_path / "scores.csv", index=False)
    config["data"]["scores"] = {"path": "scores.csv"}
    config["challengers"] = [VENDOR | {"kind": "rank", "higher_is": "riskier", "missing": "exclude"}]
    folder = as_of_another_release(pdbench.run(pdbench.load_config(config, tmp_path), mlflow=False), tmp_path)
    verification = pdbench.verify(folder)
    assert (verification.ok, verification.rerun_with) == (True, "0.0.9")
    assert "production_recalibrated was cross-fitted" in repr(verification)
    assert f"the same {2 * (len(loans) - 5):,} predictions" in repr(verification)
    loans[["loan_id", "pd_vendor"]].to_csv(tmp_path / "scores.csv", index=False)
    assert "scores.csv has changed" in pdbench.verify(folder).problems[0]


def test_changed_data_is_not_put_down_to_another_release(copied, scored_run, tmp_path):
    with edited_manifest(copied) as manifest:
        manifest["versions"]["pdbench"] = "0.0.9"
    pd.read_csv(scored_run.folder.parent / "loans.csv")[1:].to_csv(tmp_path / "loans.csv", index=False)
    assert repr(pdbench.verify(copied, tmp_path / "loans.csv")).endswith("NOT verified.")


def test_asking_for_another_releases_data_names_that_release(copied):
    with edited_manifest(copied) as manifest:
        manifest["versions"]["pdbench"] = "0.0.9"
        manifest["config"]["data"]["path"] = "moved.csv"
    with pytest.raises(InputError, match=r"the hashes match.*--data.*pdbench 0\.0\.9"):
        pdbench.verify(copied)


def test_a_monitor_run_that_accepted_a_shift_verifies(trained_run):
    loans = pd.read_csv(trained_run.folder.parent / "loans.csv")
    loans["income"] *= 1000
    with pytest.raises(InputError, match="income"):
        pdbench.monitor(trained_run.folder, loans, mlflow=False)
    folder = pdbench.monitor(trained_run.folder, loans, accept_shift=["income"], mlflow=False).folder
    assert pdbench.verify(folder, loans).problems == []


def test_a_study_of_a_dataframe_verifies_against_that_frame_only(scored_run):
    loans = pd.read_csv(scored_run.folder.parent / "loans.csv")
    folder = pdbench.run(scored_run.folder.parent / "study.yaml", loans, mlflow=False).folder
    assert pdbench.verify(folder, loans).ok
    assert "The data has changed" in pdbench.verify(folder, loans[1:]).problems[0]
    with pytest.raises(InputError, match="DataFrame"):
        pdbench.verify(folder)


def test_a_monitor_run_is_rerun_from_its_own_study_wherever_that_now_is(trained_run, scored_run, tmp_path):
    study = shutil.copytree(trained_run.folder, tmp_path / "study")
    folder = pdbench.monitor(study, trained_run.folder.parent / "loans.csv", refit=True, mlflow=False).folder
    moved = study.rename(tmp_path / "moved")
    for wrong in (None, scored_run.folder):
        with pytest.raises(InputError, match="--study"):
            pdbench.verify(folder, study=wrong)
    verification = pdbench.verify(folder, study=moved)
    assert verification.problems == []
    assert "The rerun gives the same" in repr(verification)


def test_verify_imports_a_class_that_a_folder_names_only_when_allowed(trained_run, tmp_path, monkeypatch):
    folder, imported = shutil.copytree(trained_run.folder, tmp_path / "run"), tmp_path / "imported"
    (tmp_path / "planted.py").write_text(f"open({str(imported)!r}, 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    with edited_manifest(folder) as manifest:
        manifest["config"]["challengers"].append({"name": "x", "type": "sklearn", "class": "planted.Model"})
    with pytest.raises(InputError, match=r"--allow-class planted\.Model"):
        pdbench.verify(folder)
    assert not imported.exists()
    with pytest.raises(InputError, match="Model"):
        pdbench.verify(folder, allow_classes=["planted.Model"])
    assert imported.exists()


def test_a_banks_own_metric_is_imported_only_when_allowed_and_shows_in_a_diff(tmp_path, monkeypatch, scored_run):
    imported = tmp_path / "imported"
    (tmp_path / "audited.py").write_text(
        f"open({str(imported)!r}, 'w').close()\ndef top_pd(defaulted, pds, weights): return pds[defaulted].mean()"
    )
    monkeypatch.syspath_prepend(tmp_path)
    config = write_study(tmp_path, evaluation={"metrics": ["audited.top_pd"]})
    study = pdbench.run(config, mlflow=False).folder
    assert "vendor, top_pd: none ->" in repr(pdbench.diff(scored_run.folder, study))
    without = pdbench.monitor(study, tmp_path / "loans.csv", mlflow=False).folder
    allowed = tmp_path / "allowed"
    options = ["--allow-class", "audited.top_pd", "--out", allowed, "--no-mlflow"]
    status, printed = command("monitor", study, tmp_path / "loans.csv", *options, env=with_startup(tmp_path, ""))
    assert status == 0, printed
    assert pdbench.load(allowed).league()["top_pd"].notna().all()

    imported.unlink()
    monkeypatch.delitem(sys.modules, "audited")
    assert pdbench.verify(without).problems == []
    for folder in (study, allowed):
        with pytest.raises(InputError, match=r"--allow-class audited\.top_pd"):
            pdbench.verify(folder)
    assert not imported.exists()
    for folder in (study, allowed, without):
        assert pdbench.verify(folder, allow_classes=["audited.top_pd"]).problems == []


def test_verify_does_not_use_a_scheduler_that_a_folder_names(trained_run, tmp_path):
    folder = shutil.copytree(trained_run.folder, tmp_path / "run")
    with edited_manifest(folder) as manifest:
        manifest["config"]["execution"]["dask"] = f"tcp://127.0.0.1:{free_port()}"
    assert pdbench.verify(folder).problems == []


def test_a_run_does_not_differ_from_its_copy(scored_run, copied):
    assert pdbench.diff(scored_run.folder, copied).same
    status, printed = command("diff", scored_run.folder, copied)
    assert (status, printed.count("no change")) == (0, 5)


def test_diff_shows_what_changed_in_config_data_metrics_and_verdict(scored_run, tmp_path):
    twin = PRODUCTION | {"name": "twin"}
    config = write_study(tmp_path, loans=2500, challengers=[twin, VENDOR], decision={"gini_margin": 0.9})
    later = pdbench.run(yaml.safe_load(config.read_text()), pd.read_csv(tmp_path / "loans.csv"), mlflow=False)
    difference = pdbench.diff(scored_run.folder, later.folder)
    assert list(difference.config["key"]) == ["challengers.twin", "decision.gini_margin"]
    assert ("data.loans", 3000, 2500) in difference.data.itertuples(index=False)
    assert tuple(difference.verdict.iloc[0]) == ("ranking.outcome", scored_run.verdict["ranking"]["outcome"], "keep")
    then, now = (run.league().loc["vendor", "gini"] for run in (scored_run, later))
    assert f"vendor, gini: {then:.5f} -> {now:.5f}" in repr(difference)
    assert "twin, gini: none ->" in repr(difference)
