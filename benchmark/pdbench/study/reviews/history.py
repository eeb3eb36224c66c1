"""`pdbench history`: one page over any run folders."""

import datetime
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pdbench.record.manifest import MANIFEST
from pdbench.record.manifest_file import REPORTS
from pdbench.record.run_folder import load
from pdbench.reporting import render_alone
from pdbench.reporting.history import COURSE, Course, Visit, history_document, tested_period
from pdbench.reporting.lookup import Lookup
from pdbench.study.reviews.lineage import Run, by_model, run_folders_in
from pdbench.support.errors import InputError
from pdbench.support.files import write_atomically

SUFFIXES = (".html", ".docx", ".xlsx")


def history(
    folders: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], out: str | os.PathLike[str] | None = None
) -> pd.DataFrame:
    """Return a row for each model of each run, and write the history to `out`: a `.html`, `.docx` or `.xlsx` file.

    Each of `folders` is a run folder, or a folder of them. A row has the run, the model's fitness, the verdict, and
    Gini, observed over expected and PSI.
    """
    target = None if out is None else _target(Path(out))
    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    courses = [Course([*map(_visit, runs)]) for runs in by_model(_runs([Path(each) for each in given]))]
    table = pd.DataFrame([row for course in courses for row in _rows(course)])
    if target:
        content = render_alone(history_document(courses, datetime.date.today()), target.suffix.lower(), {"runs": table})
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, content)
    return table


def _target(out: Path) -> Path:
    if out.suffix.lower() not in SUFFIXES or out.is_dir():
        raise InputError(f"expected a file that ends in {', '.join(SUFFIXES)}, but found '{out}'.", place="--out")
    if REPORTS.fullmatch(out.name.lower()) and out.with_name(MANIFEST).exists():
        raise InputError(f"{out} is a run's own report. Choose another name.", place="--out")
    return out


def _runs(given: list[Path]) -> list[Run]:
    """Return each run once. Of copies, one that has a review is taken."""
    folders, passed_over = [], []
    for path in given:
        if not path.exists():
            raise InputError("does not exist. Give run folders, or a folder of them.", place=str(path))
        found = [path] if (path / MANIFEST).exists() else run_folders_in(path)
        folders += found
        passed_over += [] if found else [str(path)]
    if not folders:
        raise InputError(
            f"found no run folder in {', '.join(passed_over) or 'an empty list'}. Give one that `run` wrote."
        )
    if passed_over:
        print(f"Passed over, since they hold no run: {', '.join(passed_over)}", file=sys.stderr)
    runs = sorted((Run.of(folder.resolve()) for folder in folders), key=lambda run: run.review is not None)
    return list({run.record.id: run for run in runs}.values())


def _visit(run: Run) -> Visit:
    return Visit(Lookup(load(run.folder, predictions=False), whole_only=True), run.review, run.folder.name)


def _rows(course: Course) -> Iterator[dict[str, Any]]:
    for visit in course.visits:
        study = visit.study
        record = study.record
        run = {"subject": course.name, "run": record.id, "folder": visit.folder, "kind": record.kind}
        run |= {"created": record.created, "tested": tested_period(record)}
        verdicts = {f"verdict_{use}": verdict["outcome"] for use, verdict in study.verdict.items()}
        for model in record.models:
            metrics = {metric: study.value(metric, model.name) for metric in COURSE}
            lights = {f"fitness_{use}": light for use, light in visit.lights(model.name).items()}
            findings = {"open_findings": len(visit.review.open_findings) if visit.review else None}
            yield run | {"model": model.name, "role": model.role} | metrics | lights | verdicts | findings
