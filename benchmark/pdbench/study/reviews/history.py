"""`pdbench history`: one page over any run folders."""

import datetime
import os
import sys
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from pdbench.record.manifest import MANIFEST
from pdbench.record.manifest_file import REPORTS
from pdbench.record.run_folder import load
from pdbench.reporting import render_alone
from pdbench.reporting.history import COURSE, TITLE, Course, Visit, history_document, tested_period
from pdbench.reporting.lookup import Lookup
from pdbench.study.reviews.lineage import Run, by_model, run_folders_in
from pdbench.support.errors import InputError
from pdbench.support.files import write_atomically

SUFFIXES = (".html", ".docx", ".xlsx")
PROPERTIES = "docProps/core.xml"


def history(
    folders: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], out: str | os.PathLike[str] | None = None
) -> pd.DataFrame:
    """Return a row for each model of each run, and write the history to `out`: a `.html`, `.docx` or `.xlsx` file.

    Each of `folders` is a run folder, or holds them up to two levels down. A row has the run, the model's fitness, the
    verdict, and Gini, observed over expected and PSI. Only an earlier history is written over.
    """
    target = None if out is None else _target(Path(out))
    given = [folders] if isinstance(folders, str | os.PathLike) else folders
    courses = [
        Course([*map(_visit, _in_order_of_loans(runs))]) for runs in by_model(_runs([Path(each) for each in given]))
    ]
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
    if out.is_file() and out.stat().st_size and not _is_history(out):
        raise InputError(f"{out} exists and is not a history, so it is kept. Choose another name.", place="--out")
    return out


def _is_history(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return f"<title>{TITLE}</title>".encode() in file.read_bytes()
    with zipfile.ZipFile(file) as parts:
        return PROPERTIES in parts.namelist() and f">{TITLE}</dc:title>".encode() in parts.read(PROPERTIES)


def _runs(given: list[Path]) -> list[Run]:
    """Return each run once. Of copies, one that has a review is taken."""
    folders, passed_over = [], []
    for path in given:
        if not path.exists():
            raise InputError("does not exist. Give run folders, or a folder of them.", place=str(path))
        found = _run_folders(path)
        folders += found
        passed_over += [] if found else [str(path)]
    if not folders:
        raise InputError(
            f"found no run folder in {', '.join(passed_over) or 'an empty list'}. Give one that `run` wrote."
        )
    if passed_over:
        print(f"Passed over, since they hold no run: {', '.join(passed_over)}", file=sys.stderr)
    runs = sorted((Run.of(folder.resolve()) for folder in folders), key=lambda run: run.review is not None)
    once: dict[str, Run] = {}
    for run in runs:
        copy = once.get(run.record.id)
        if copy and copy.review and run.review and copy.review.model_dump() != run.review.model_dump():
            raise InputError(f"{copy.folder} and {run.folder} are one run with two reviews. Give the one that holds.")
        once[run.record.id] = run
    return list(once.values())


def _run_folders(path: Path) -> list[Path]:
    """`run` puts several studies a level down, as in `reports/2027/cards`. MLflow's copies lie deeper still."""
    if (path / MANIFEST).exists():
        return [path]
    groups = [each for each in sorted(path.glob("[!.]*/")) if not (each / MANIFEST).exists()]
    return [folder for parent in (path, *groups) for folder in run_folders_in(parent)]


def _in_order_of_loans(runs: list[Run]) -> list[Run]:
    """Reorder each study's monitor runs among themselves, so that one made late on older loans is not the latest."""
    ordered = list(runs)
    for study_id in {run.study_id for run in runs}:
        places = [place for place, run in enumerate(runs) if run.study_id == study_id and _monitored_until(run)]
        for place, run in zip(places, sorted((runs[each] for each in places), key=_monitored_until), strict=True):
            ordered[place] = run
    return ordered


def _monitored_until(run: Run) -> str:
    """Return the last month that a monitor run judged, or nothing."""
    return tested_period(run.record).rpartition(" ")[2] if run.record.study else ""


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
