"""The shipped panel study and its how-to, run as they are written."""

import re
import runpy
import shlex
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pdbench
from pdbench.cli import app

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def months():
    return runpy.run_path(str(ROOT / "experiments/panels/simulate.py"))["simulate_panel"](2_000)


def test_the_how_to_goes_from_a_raw_table_to_a_verdict(months, tmp_path, monkeypatch):
    page = (ROOT / "docs/how-to/start-from-a-monthly-table.md").read_text()
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL))
    monkeypatch.chdir(tmp_path)
    Path("study.yaml").write_text(blocks["yaml"])
    with closing(sqlite3.connect("loans.db")) as database:
        months.to_sql("mortgage_months", database, index=False)
    for command, *words in map(shlex.split, blocks["sh"].splitlines()):
        if command == "export":
            monkeypatch.setenv(*words[0].split("=", 1))
        else:
            ran = CliRunner().invoke(app, words, catch_exceptions=False)
            assert ran.exit_code == 0
    printed = ran.output
    assert "already in default" in printed
    assert "ranking verdict: promote" in printed.lower()


def test_the_panel_study_runs_verifies_scores_and_monitors(months, tmp_path):
    (tmp_path / "data").mkdir()
    months[months["month_end"] < "2024-07"].to_csv(tmp_path / "data/mortgage_months.csv", index=False)
    results = pdbench.run(shutil.copy(ROOT / "configs/panel.yaml", tmp_path), mlflow=False)
    assert "leak" not in {finding.kind for finding in results.record.findings}
    report = (results.folder / "report.html").read_text()
    assert "averaged over its 6 reference dates" in report
    assert "second default counts like a first" in report
    assert CliRunner().invoke(app, ["verify", str(results.folder)], catch_exceptions=False).exit_code == 0

    tested = results.predictions
    nearer = np.sign(tested["pd:scorecard"] - tested["pd:production"])
    stakes = results.record.settings.evaluation.payout
    won = nearer * np.where(tested["defaulted"], stakes.per_bad, -stakes.per_good)
    payout = results.metrics.query("model == 'scorecard' and metric == 'payout' and segment_by == 'all'")
    assert payout["value"].item() == pytest.approx(won.groupby(tested["month_end"]).sum().mean())

    raw, scored = tmp_path / "raw.csv", tmp_path / "scored.csv"
    months.head(500).to_csv(raw, index=False)
    words = ["score", results.folder, raw, "--model", "scorecard", "--out", scored]
    CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert len(pd.read_csv(scored)) == 500
    monitored = pdbench.monitor(results.folder, months[months["month_end"] >= "2023-07"], mlflow=False)
    assert monitored.record.money.reference_dates == 6
    assert monitored.record.exclusions["immature cohort"] > 0
