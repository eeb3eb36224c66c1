"""What a new analysis, a new metric and a bank's own metric need in order to be reported."""

import html
import os
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import docx
import openpyxl
import pytest

import pdbench
from pdbench.reporting import write_reports
from pdbench.reporting.document import Explorer, ReportTable
from pdbench.reporting.sections import build_document
from pdbench.reporting.terminal import print_summary
from reporting import studies

ANALYSIS = """
import pandas as pd

from pdbench.analyses.unit import Analysis, Need
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.tables import MODEL, TableSchema, count

TIES = TableSchema("ties", "How fine the PDs are.", {**MODEL, "distinct": count("Distinct PDs.")})
COARSE = Kind("coarse", "A model gives few distinct PDs.")


def count_ties(review):
    distinct = {model: len(set(pds)) for model, pds in review.predictions.scores.items()}
    table = pd.DataFrame(distinct.items(), columns=["model", "distinct"])
    findings = [Finding(COARSE, f"{model} gives only {n} distinct PDs.") for model, n in distinct.items() if n < 100]
    return Evidence(tables={"ties": table}, findings=findings)


ANALYSIS = Analysis(
    name="ties",
    question="How fine are the PDs?",
    needs=[Need.OUTCOMES],
    tables=[TIES],
    findings=[COARSE],
    run=count_ties,
)
"""
SECTION = """
from pdbench.reporting.tables import MODEL, Field, field_table


def blocks(study):
    yield field_table("Distinct PDs", study.table("ties"), [MODEL, Field("distinct", "Distinct", "count")])


SECTIONS = {"Ties": blocks}
"""
METRIC = """
from pdbench.metrics.uncertainty import mean_of


def absolute_error(scores):
    return mean_of(abs(scores.sample.outcome - scores.values), scores.sample)
"""
ENTRY = '"mae": Metric("Mean absolute error", "loss", "lower", "Mean of |y - PD|.", "mae.absolute_error"),'
RUN = """
import pickle, sys
import pdbench
from pdbench.reporting.sections import build_document

config, loans = pickle.load(sys.stdin.buffer)
document = build_document(pdbench.run(config, loans, out="run", mlflow=False))
with open("found.pickle", "wb") as file:
    pickle.dump((document, list(sys.modules)), file)
"""
OWN = """
import numpy as np


def mean_gap(defaulted, pds, weights):
    return np.average(defaulted - pds, weights=weights)
"""


def add_line(path, after, line):
    text = path.read_text(encoding="utf-8")
    assert text.count(after) == 1
    path.write_text(text.replace(after, f"{after}    {line}\n"), encoding="utf-8")


def table_of(document, title):
    return next(table for table in document.find(ReportTable) if table.title == title)


def column(table, label):
    position = [heading.label for heading in table.columns].index(label)
    return {row.cells[0].text: row.cells[position] for row in table.rows}


def explored(document, label, segment):
    """Return the champion's cell in the explorer."""
    (explorer,) = document.find(Explorer)
    position = [each for table in explorer.columns for each in table].index(label)
    return explorer.slices[0, explorer.segments.index(segment)].rows[0].cells[position]


@pytest.fixture(scope="module")
def loans():
    book = studies.book(1000)
    return book.assign(old=book["old"].round(2).clip(0.01))


@pytest.fixture(scope="module")
def extended(tmp_path_factory, loans):
    """Run a copy of the package that has one more analysis and one more metric, each added as the docs say."""
    folder = tmp_path_factory.mktemp("extended")
    package = shutil.copytree(Path(pdbench.__file__).parent, folder / "pdbench")
    (package / "analyses/ties.py").write_text(ANALYSIS)
    (package / "reporting/sections/ties.py").write_text(SECTION)
    add_line(package / "analyses/__init__.py", '    "money": None,\n', '"ties": None,')
    (package / "metrics/mae.py").write_text(METRIC)
    add_line(package / "schema/catalogue.py", "\nACCURACY = {\n", ENTRY)
    given = pickle.dumps((studies.config(), loans))
    environment = os.environ | {"PYTHONPATH": str(folder)}
    subprocess.run([sys.executable, "-c", RUN], input=given, cwd=folder, env=environment, check=True)
    document, modules = pickle.loads((folder / "found.pickle").read_bytes())
    return SimpleNamespace(document=document, modules=modules, page=(folder / "run/report.html").read_text("utf-8"))


def test_a_new_analysis_is_its_module_its_section_and_one_line(extended, loans):
    titles = [section.title for section in extended.document.annex]
    assert titles[titles.index("Money") + 1] == "Ties"
    distinct = loans["old"].nunique()
    assert column(table_of(extended.document, "Distinct PDs"), "Distinct")["old"].value == distinct
    assert "Distinct PDs</a></b>" in extended.page
    assert f"old gives only {distinct} distinct PDs." in extended.page


def test_the_section_of_an_analysis_that_did_not_run_is_not_imported(extended):
    imported = {name.removeprefix("pdbench.reporting.sections.") for name in extended.modules}
    assert {"ties", "money"} <= imported
    assert not {"own_metrics", "lifetime", "challenge"} & imported


def test_a_new_metric_is_in_its_groups_table_the_explorer_and_the_formulas(extended, loans):
    errors = (loans["defaulted"] - loans["old"]).abs()
    accuracy = table_of(extended.document, "Accuracy of the PDs")
    assert column(accuracy, "Mean absolute error")["old"].value == pytest.approx(errors.mean())
    in_the_north = explored(extended.document, "Mean absolute error", "region: north")
    assert in_the_north.value == pytest.approx(errors[loans["region"] == "north"].mean())
    assert "Mean of |y - PD|." in extended.page


def test_names_in_a_manifest_that_are_no_section_are_passed_over(study, tmp_path, monkeypatch):
    (tmp_path / "elsewhere.py").write_text("SECTIONS = {}")
    monkeypatch.syspath_prepend(tmp_path)
    results = study("alone")
    names = ["elsewhere", "..word", "performance.layout", "__init__", "", str(tmp_path / "elsewhere"), "money"]
    document = build_document(replace(results, record=results.record.changed(analyses=names)))
    assert [section.title for section in document.annex][1:4] == ["Data", "Money", "The models"]
    assert "elsewhere" not in sys.modules


@pytest.fixture(scope="module")
def own(tmp_path_factory, loans):
    """A study with a metric of the bank's own, whose function can no longer be imported."""
    folder = tmp_path_factory.mktemp("own")
    (folder / "bank_gaps.py").write_text(OWN)
    metric = {"function": "bank_gaps.mean_gap", "label": "Mean <gap>", "unit": "rate", "better": "zero"}
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        pdbench.run(studies.config(evaluation={"metrics": [metric]}), loans, out=folder / "run", mlflow=False)
    del sys.modules["bank_gaps"]
    return pdbench.load(folder / "run")


def test_a_banks_own_metric_is_in_the_league_the_explorer_its_section_and_the_formulas(own, loans):
    document = build_document(own)
    gaps = loans["defaulted"] - loans["old"]
    league = column(table_of(document, "League table"), "Mean <gap>")["old"]
    assert league.text == f"{gaps.mean():.2%}"
    assert league.lower < gaps.mean() < league.upper
    (section,) = (each for each in document.annex if each.title == "The bank's own metrics")
    by_segment = column(section.blocks[0], "old")
    for region, gap in gaps.groupby(loans["region"]).mean().items():
        assert by_segment[f"region: {region}"].value == pytest.approx(gap)
        assert explored(document, "Mean <gap>", f"region: {region}").value == pytest.approx(gap)
    assert "bank_gaps.mean_gap" in column(table_of(document, "Formulas"), "Definition")["Mean <gap>"].text


def test_a_banks_own_metric_is_in_every_format_without_its_function(own, tmp_path, capsys):
    gap = own.overall().query("metric == 'mean_gap' and model == 'old'").iloc[0]
    interval = f"{gap.lower:.2%} to {gap.upper:.2%}"
    write_reports(own, tmp_path, ["word", "excel"])
    print_summary(own)
    assert interval in capsys.readouterr().out

    page = (tmp_path / "report.html").read_text(encoding="utf-8").replace("<wbr>", "")
    word = "".join(docx.Document(tmp_path / "report.docx").element.xpath("//w:t/text()"))
    cells = [cell for sheet in openpyxl.load_workbook(tmp_path / "report.xlsx") for row in sheet.values for cell in row]
    for text in (html.unescape(page), " ".join(word.split())):
        assert interval.replace("-", "−") in text
    for text in (html.unescape(page), word, str(cells)):
        assert "Mean <gap> by segment" in text
        assert text.count("bank_gaps.mean_gap.") >= 2  # above its table, and among the formulas
    assert "<gap>" not in page
    assert pytest.approx(gap.lower) in cells
    assert "bank_gaps" not in sys.modules
