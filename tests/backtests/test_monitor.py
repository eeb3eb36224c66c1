import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import pdbench

LONG_AFTER = "2030-01-01"


def run(loans, folder, outcome, **sections):
    config = {
        "data": {"date": "date", "features": ["risk", "channel"], "segments": ["channel"]} | outcome,
        "split": {"test_from": "2022-01-01", "gap_months": 0, "calibration_months": 6},
        "champion": {"name": "card", "type": "woe_logistic"},
        "challengers": [{"name": "sound", "type": "scored", "column": "sound"}],
        "evaluation": {"cohorts": {"period": "quarter"}},
    }
    return pdbench.run(config | sections, loans, out=folder, mlflow=False).folder


@pytest.fixture(scope="module")
def flagged(simulate, tmp_path_factory):
    """A study with a 0/1 outcome, whose data is nowhere on disk."""
    outcome = {"target": "bad", "observed_until": "2023-12-31"}
    return run(simulate(30_000), tmp_path_factory.mktemp("flagged") / "study", outcome)


@pytest.fixture(scope="module")
def final(simulate, tmp_path_factory):
    return run(simulate(), tmp_path_factory.mktemp("final") / "study", {"target": "bad"})


@pytest.fixture(scope="module")
def dated(simulate, tmp_path_factory):
    return run(simulate(), tmp_path_factory.mktemp("dated") / "study", {"default_date": "bad_on"})


@pytest.fixture(scope="module")
def newer(simulate):
    return lambda **options: simulate(**{"start": "2024-01-01", "days": 731, "seed": 1} | options)


def monitor(*arguments, **options):
    return pdbench.monitor(*arguments, mlflow=False, **options)


def findings(results, model=None):
    return {each["kind"]: each["message"] for each in results.manifest["findings"] if each["model"] in (model, None)}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_command_refits_a_shifted_model_into_a_new_folder_and_leaves_the_old_untouched(flagged, newer, tmp_path):
    loans, before, out = newer(truth=lambda scores: scores + 0.5), contents(flagged), tmp_path / "review"
    loans.to_csv(tmp_path / "new.csv", index=False)
    options = ["--out", out, "--observed-until", LONG_AFTER, "--refit", "--no-mlflow"]
    command = [sys.executable, "-m", "pdbench", "monitor", flagged, tmp_path / "new.csv", *options]
    assert subprocess.run(command, capture_output=True).returncode == 0
    results, frozen = pdbench.load(out), pdbench.load_model(flagged, "card").predict(loans)
    assert results.predictions["pd:card"].to_numpy() == pytest.approx(frozen, abs=1e-12)
    assert results.league().loc["card", "log_loss"] == pytest.approx(log_loss(loans["bad"], frozen))
    assert "shift" in findings(results, "card") and "bend" not in findings(results, "card")
    assert results.verdict["pricing"]["outcome"] in ("recalibrate", "promote")
    assert not results.metrics.duplicated(list(results.metrics)[:6]).any()
    assert (out / "report.html").is_file() and contents(flagged) == before

    first = results.tables["refits"].set_index("model").loc["card", "first_cohort"]
    latest = loans[loans["date"] >= pd.Period(first).start_time]
    assert 300 <= latest["bad"].sum() < 600
    assert pdbench.load_model(out, "card_refit").predict(latest).mean() == pytest.approx(latest["bad"].mean(), rel=0.01)
    with pytest.raises(pdbench.InputError, match="holds a monitor run"):
        monitor(out, loans)


def test_scores_that_come_in_a_second_file_are_joined_to_the_newer_loans(simulate, newer, flagged, tmp_path):
    def apart(loans, name):
        loans = loans.assign(loan=np.arange(len(loans)))
        loans[["loan", "sound"]][::-1].to_csv(tmp_path / name, index=False)
        return loans.drop(columns="sound")

    keys = {"target": "bad", "id": "loan", "scores": {"path": str(tmp_path / "old.csv")}}
    study, loans = run(apart(simulate(), "old.csv"), tmp_path / "study", keys), newer()
    unscored = apart(loans, "new.csv")
    results = pdbench.monitor(study, unscored, scores=tmp_path / "new.csv", observed_until=LONG_AFTER, mlflow=False)
    assert results.predictions["pd:sound"].tolist() == loans["sound"].tolist()
    assert pdbench.verify(results.folder, unscored).ok
    with pytest.raises(pdbench.InputError, match="no column 'sound'"):  # the study's own file is for other loans
        pdbench.monitor(study, unscored, mlflow=False)
    with pytest.raises(pdbench.InputError, match="joined to the loans by id"):
        pdbench.monitor(flagged, unscored, scores=tmp_path / "new.csv", mlflow=False)


@pytest.mark.parametrize(("truth", "found"), [(lambda x: x, set()), (lambda x: x / 2 - 1.3, {"bend"})])
def test_neither_a_sound_nor_a_bent_model_is_refitted(flagged, newer, truth, found):
    results = monitor(flagged, newer(truth=truth), observed_until=LONG_AFTER, refit=True)
    assert findings(results, "sound").keys() & {"shift", "bend"} == found
    assert not (results.folder / "models").exists()
    assert results.tables["backtests"].query("test == 'auc_test'")["light"].iloc[0] == ("red" if found else "green")


def test_a_monitor_rates_every_frozen_model_and_redevelops_one_that_has_lost_its_order(flagged, newer):
    results = monitor(flagged, newer(truth=lambda scores: scores / 3 - 1), observed_until=LONG_AFTER, refit=True)
    assert [each["outcome"] for each in results.verdict.values()] == ["redevelop", "redevelop"]
    assert "gini_fall" in results.tables["fitness"].query("model == 'card' and light == 'red'")["metric"].tolist()
    assert list(results.verdict["ranking"]["fitness"]) == [each["name"] for each in results.manifest["models"]]
    assert not (results.folder / "models").exists()


@pytest.mark.parametrize("calm_months", [False, True], ids=["alone", "after calm months"])
def test_a_shift_in_one_thin_month_is_not_refitted(flagged, newer, calm_months):
    loans = newer(n=700, start="2024-12-01", days=30, truth=lambda scores: scores + 1.0)
    if calm_months:
        loans = pd.concat([newer(n=1_500, days=330, seed=2), loans], ignore_index=True)
    results = monitor(flagged, loans, observed_until=LONG_AFTER, refit=True)
    assert "shift" in findings(results, "sound")
    assert "one thin month" in findings(results)["refit"] and not (results.folder / "models").exists()


def test_nothing_is_refitted_on_loans_that_look_immature_whatever_date_is_given(flagged, newer):
    results = monitor(flagged, as_known_on("2025-12-31", newer()), observed_until=LONG_AFTER, refit=True)
    assert "look immature" in findings(results)["observed_until"] and "look immature" in findings(results)["refit"]
    assert not (results.folder / "models").exists()


def test_an_outcome_that_was_turned_round_stops_a_monitor_run_unless_it_is_accepted(flagged, newer):
    loans = newer(n=2_000)
    loans["bad"] = 1 - loans["bad"]
    with pytest.raises(pdbench.InputError, match=r"'bad' marks 9\d% of the loans.*--accept-shift"):
        monitor(flagged, loans, observed_until=LONG_AFTER)
    assert "accepted_shift" in findings(monitor(flagged, loans, observed_until=LONG_AFTER, accept_shift=["bad"]))


def as_known_on(day, loans):
    known = loans["bad_on"] <= day
    return loans.assign(bad=known.astype(int), bad_on=loans["bad_on"].where(known))


def test_outcomes_are_final_as_in_the_study_when_the_youngest_loans_show_it(final, newer):
    loans = newer(days=365)
    assert len(monitor(final, loans).predictions) == len(loans)


@pytest.mark.parametrize("study", ["flagged", "final", "dated"])
def test_young_loans_are_not_counted_as_good_when_no_date_is_given(request, study, newer):
    loans = as_known_on("2025-12-31", newer())
    results = monitor(request.getfixturevalue(study), loans)
    mature = loans["date"] < "2025-01-01"
    assert results.predictions["row"].tolist() == np.flatnonzero(mature).tolist()
    assert results.league().loc["card", "default_rate"] == pytest.approx(loans["bad"][mature].mean())
    assert results.manifest["exclusions"] == {"immature cohort": (~mature).sum()}
    assert not findings(results, "sound").keys() & {"shift", "bend"}
    young = results.metrics.query("model == 'card' and segment == '2025-Q3'").set_index("metric")["status"]
    assert young.to_dict() == {"default_rate": "undefined", "mean_pd": "ok", "psi": "ok"}


@pytest.mark.parametrize("running", [None, "Current"])
def test_early_defaults_among_loans_with_no_outcome_yet_do_not_make_a_cohort_mature(final, newer, running):
    loans = as_known_on("2025-12-31", newer())
    young = loans["date"] >= "2025-01-01"
    results = monitor(final, loans.assign(bad=loans["bad"].astype(object).mask(young & (loans["bad"] == 0), running)))
    assert results.predictions["row"].tolist() == np.flatnonzero(~young).tolist()


@pytest.mark.parametrize("study", ["final", "dated"])
def test_the_outcome_column_is_needed_only_once_a_loan_is_mature(request, study, newer):
    folder, loans = request.getfixturevalue(study), newer(n=1_000, days=274).drop(columns=["bad", "bad_on"])
    results = monitor(folder, loans)
    assert results.manifest["exclusions"] == {"immature cohort": 1_000}
    assert "psi" in set(results.metrics["metric"]) and "default_curve" not in set(results.curves["curve"])
    with pytest.raises(pdbench.InputError, match=r"no column 'bad.*1,000 loans are old enough"):
        monitor(folder, loans, observed_until=LONG_AFTER)


def test_with_no_mature_loan_there_is_stability_and_a_default_curve_but_no_verdict(dated, newer):
    loans = as_known_on("2024-09-30", newer(days=274)).assign(risk=lambda loans: loans["risk"] + 1)
    results = monitor(dated, loans, refit=True)
    assert results.predictions.empty and {each["outcome"] for each in results.verdict.values()} == {"inconclusive"}
    lights = results.tables["stability"].query("cohort == 'all'").set_index("name")["light"]
    assert lights[["card", "risk", "sound", "channel"]].tolist() == ["red", "red", "green", "green"]

    curve = results.curves.query("curve == 'default_curve' and segment == '2024-Q1'").set_index("x")["y"]
    cohort = loans[loans["date"] < "2024-04-01"]
    by_hand = [(cohort["bad_on"] <= cohort["date"] + pd.DateOffset(months=month)).mean() for month in range(1, 6)]
    assert curve.loc[1:5].tolist() == pytest.approx(by_hand)
    assert curve.index.max() == 8


@pytest.mark.parametrize(("truth", "kind"), [(lambda x: x + 0.5, "shift"), (lambda x: x / 2 - 1.1, "bend")])
def test_immature_loans_whose_defaults_already_reach_their_pds_give_an_early_warning(flagged, newer, truth, kind):
    results = monitor(flagged, newer(days=300, truth=truth))
    assert results.predictions.empty
    assert findings(results, "card")[kind].startswith("Early warning")


def test_loans_that_the_study_fitted_on_are_left_out_and_counted(flagged, simulate):
    loans = simulate(days=1460)
    results, fitted = monitor(flagged, loans, observed_until=LONG_AFTER), loans["date"] < "2022-01-01"
    assert list(results.manifest["exclusions"].values()) == [fitted.sum()]
    assert results.predictions["date"].min() == pd.Timestamp("2022-01-01")
    assert "seen_loans" in findings(results)
    with pytest.raises(pdbench.InputError, match="Give newer loans"):
        monitor(flagged, loans[fitted])


def test_an_undated_study_of_a_rank_is_monitored_against_its_own_test_loans(simulate, newer, tmp_path):
    champion = {"name": "rank", "type": "scored", "column": "risk", "kind": "rank", "higher_is": "riskier"}
    folder = run(simulate(3_000), tmp_path / "study", {"target": "bad", "date": None}, split=None, champion=champion)
    results = monitor(folder, newer(truth=lambda x: x + 0.5).assign(risk=lambda loans: loans["risk"] * 3))
    assert {"shift", "seen_loans"} <= findings(results, "sound").keys()
    assert results.tables["stability"].set_index("name")["light"][["rank", "sound"]].tolist() == ["red", "green"]


def test_bad_input_is_refused_and_leaves_no_folder(flagged, newer, tmp_path):
    loans, out = newer(n=500), tmp_path / "runs" / "review"
    cases = {
        "no column 'risk'": (flagged, loans.drop(columns="risk"), {"out": out}),
        "expected a date": (flagged, loans, {"out": out, "observed_until": "31/12/2025"}),
        "never changed": (flagged, loans, {"out": flagged / "review"}),
        "not a run folder": (tmp_path, loans, {"out": out}),
    }
    for message, (folder, data, options) in cases.items():
        with pytest.raises(pdbench.InputError, match=message):
            monitor(folder, data, **options)
    assert not list(out.parent.iterdir())


def test_credentials_do_not_go_to_a_server_that_only_the_folder_names(flagged, newer, tmp_path, monkeypatch):
    folder = shutil.copytree(flagged, tmp_path / "copy")
    manifest = json.loads((folder / "manifest.json").read_bytes())
    manifest["config"]["output"]["mlflow"]["tracking_uri"] = "http://127.0.0.1:9"
    (folder / "manifest.json").write_text(json.dumps(manifest))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{(tmp_path / 'ours.db').as_posix()}")
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", "made-up")
    with pytest.raises(pdbench.InputError, match="--tracking-uri"):
        pdbench.monitor(folder, newer(n=500))


def test_the_mlflow_run_is_linked_to_its_study(flagged, newer):
    from mlflow import MlflowClient

    from pdbench.support.home import home

    link = pdbench.publish(flagged)
    pdbench.monitor(flagged, newer(n=2_000))
    client = MlflowClient(f"sqlite:///{next(home().rglob('*.db')).as_posix()}")
    runs = client.search_runs([client.get_experiment_by_name("pdbench").experiment_id])
    (review,) = (
        each for each in runs if "pdbench.study_id" in each.data.tags and "mlflow.parentRunId" not in each.data.tags
    )
    (study,) = (each.info.run_id for each in runs if each.info.run_id in link)
    assert study in review.data.tags["mlflow.note.content"]


def test_a_scorecard_frozen_before_2000_is_under_provisioned_on_the_sba_vintages_of_the_crisis(real_data, capsys):
    script = Path(__file__).parents[2] / "experiments" / "sba_vintages"
    runpy.run_path(script / "run.py")["main"](real_data / "sba_504.csv.gz")
    printed = [line.split("|") for line in capsys.readouterr().out.splitlines() if line.startswith(("| 1", "| 2"))]
    vintages = {int(cells[1]): (cells[7].strip(), float(cells[8]), float(cells[10])) for cells in printed}
    assert vintages[1995][0] == "not shown"
    for diagnosis, provisions, charged_off in map(vintages.get, (2006, 2007, 2008)):
        assert diagnosis in ("shift", "bend") and charged_off > 10 * provisions
