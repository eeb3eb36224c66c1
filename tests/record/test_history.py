"""One page over many runs, and one command over many configs."""

import re
import shutil
from pathlib import Path

import docx
import pandas as pd
import pytest
import yaml

import pdbench
from pdbench.support.errors import InputError
from record.reports import words_of
from record.studies import command, edited_manifest, write_study

FORMAT_1 = Path(__file__).parent / "format_1"
FINDINGS = [
    {"text": "An <i>overdue</i> one.", "severity": "high", "due": "2020-01-31"},
    {"text": "A closed one.", "severity": "high", "status": "closed"},
]


def another_run(source, folder, created, review=None, **changes):
    shutil.copytree(source, folder)
    with edited_manifest(folder) as manifest:
        manifest |= {"id": folder.name, "created": f"{created}T00:00:00+00:00"} | changes
    if review:
        (folder.parent / "review.yaml").write_text(yaml.safe_dump(yaml.safe_load(pdbench.review(folder)) | review))
        pdbench.report(folder, "html", review=folder.parent / "review.yaml")


@pytest.fixture(scope="module")
def runs(scored_run, tmp_path_factory):
    """One model that was retitled between two reviews and then run again, and another model."""
    parent = tmp_path_factory.mktemp("runs")
    reviewed = {"model": {"id": "PD-7"}, "conclusion": {"outcome": "Approved"}}
    another_run(scored_run.folder, parent / "c", "2020-01-01", reviewed, title="Old title")
    another_run(scored_run.folder, parent / "b", "2021-01-01", reviewed | {"findings": FINDINGS})
    another_run(scored_run.folder, parent / "a", "2022-01-01")
    another_run(scored_run.folder, parent / "d", "2019-01-01", title="Cards <b>")
    return parent


def test_runs_are_grouped_by_model_and_ordered_by_date_with_their_own_numbers(runs, scored_run):
    table = pdbench.history([runs, runs / "a"]).query("role == 'champion'")
    assert table.groupby("subject")["run"].agg(list).to_dict() == {"Cards <b>": ["d"], "PD-7: Small study": list("cba")}
    own = scored_run.league().loc["production"]
    assert set(zip(table["gini"], table["observed_to_expected"], strict=True)) == {
        (own["gini"], own["observed_to_expected"])
    }
    assert set(table["fitness_pricing"]) == {scored_run.verdict["pricing"]["fitness"]["production"]}


@pytest.mark.parametrize("name", ["history.html", "history.docx", "history.xlsx"])
def test_the_page_shows_the_last_reviews_open_findings_and_what_nobody_has_rated(runs, scored_run, tmp_path, name):
    pdbench.history(runs, tmp_path / name)
    words = words_of(tmp_path / name)
    expected = ["An <i>overdue</i> one.", "1 overdue", "Cards <b>", "on an earlier run, of 2021-01-01"]
    expected += [scored_run.verdict["pricing"]["headline"], "not yet reviewed"]
    assert [text for text in expected if text not in words] == []
    assert "A closed one." not in words


def test_a_study_and_its_monitor_run_of_the_first_release_are_one_models_course(tmp_path):
    status, printed = command("history", FORMAT_1 / "monitor", FORMAT_1 / "run", tmp_path, "--out", tmp_path / "h.html")
    assert (status, f"hold no run: {tmp_path}" in printed) == (0, True)
    words = words_of(tmp_path / "h.html")
    assert "1 model · 2 runs" in words
    ginis = [pdbench.load(FORMAT_1 / name).league()["gini"].iloc[0] for name in ("run", "monitor")]
    assert re.search(rf"It went from {ginis[0]:.3f} \(.*?\) to {ginis[1]:.3f} ", words)
    assert "PSI from review to review" in words


def test_a_monitor_run_with_no_mature_loan_does_not_hide_the_last_verdict(trained_run, tmp_path):
    loans = pd.read_csv(trained_run.folder.parent / "loans.csv").tail(300).assign(origination_date="2031-01-15")
    young = pdbench.monitor(trained_run.folder, loans.assign(default_12m=0), observed_until="2031-02-01", mlflow=False)
    pdbench.history([young.folder, trained_run.folder], tmp_path / "history.html")
    words = words_of(tmp_path / "history.html")
    assert "no loan is mature in the run of" in words
    assert trained_run.verdict["pricing"]["headline"] in words
    assert young.verdict["pricing"]["headline"] not in words


def test_a_wrong_folder_or_file_is_refused(copied, tmp_path):
    wrong = {
        "does not exist": (tmp_path / "absent", None),
        "found no run folder": (copied / "tables", None),
        "expected a file that ends in": (copied, tmp_path / "history.pdf"),
        "is a run's own report": (copied, copied / "report.html"),
    }
    for problem, (folder, out) in wrong.items():
        with pytest.raises(InputError, match=problem):
            pdbench.history(folder, out)
    (copied / "verdict.json").write_text("{}")
    with pytest.raises(InputError, match="is damaged"):
        pdbench.history(copied)


def test_a_config_that_fails_does_not_stop_the_next(tmp_path):
    good = write_study(tmp_path / "cards", loans=600, challengers=[])
    bad = write_study(tmp_path / "loans", loans=600, titel="x")
    status, printed = command("run", bad, good, "--out", tmp_path / "runs", "--no-mlflow")
    assert (status, "Did you mean 'title'" in printed) == (2, True)
    assert printed.splitlines()[-2:] == [f"{bad}: bad config or data", f"{good}: done"]
    assert [path.name for path in (tmp_path / "runs").iterdir()] == ["2-study"]

    failure, results = pdbench.run_all([tmp_path / "absent.yaml", good], out=tmp_path / "again", mlflow=False)
    assert isinstance(failure, InputError)
    assert results.folder == tmp_path / "again" / "study"


def test_a_monitor_run_made_late_on_older_loans_is_not_the_latest(tmp_path):
    shutil.copytree(FORMAT_1 / "run", tmp_path / "study")
    for name, created, year in [("newer", "2090-01-01", 2041), ("older", "2090-02-01", 2040)]:
        another_run(FORMAT_1 / "monitor", tmp_path / name, created)
        with edited_manifest(tmp_path / name) as manifest:
            manifest["windows"][-1] |= {"start": f"{year}-01-01", "end": f"{year}-12-31"}
    assert list(pdbench.history(tmp_path)["folder"].unique()) == ["study", "older", "newer"]


def test_runs_a_level_down_are_not_left_out(scored_run, tmp_path):
    another_run(scored_run.folder, tmp_path / "old", "2020-01-01")
    another_run(scored_run.folder, tmp_path / "2021" / "new", "2021-01-01")
    assert list(pdbench.history(tmp_path)["folder"].unique()) == ["old", "new"]


def test_copies_of_a_run_with_different_reviews_are_refused(runs, scored_run, tmp_path):
    another_run(scored_run.folder, tmp_path / "b", "2021-01-01", {"conclusion": "Rejected"})
    with pytest.raises(InputError, match="one run with two reviews"):
        pdbench.history([runs, tmp_path])


@pytest.mark.parametrize("name", ["signed.html", "signed.docx", "signed.xlsx"])
def test_only_an_earlier_history_is_written_over(scored_run, tmp_path, name):
    for _ in range(2):
        pdbench.history(scored_run.folder, tmp_path / name)
    if name.endswith("html"):
        shutil.copy(scored_run.folder / "report.html", tmp_path / name)
    else:
        docx.Document().save(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="is not a history"):
        pdbench.history(scored_run.folder, tmp_path / name)
    assert (tmp_path / name).read_bytes() == before
