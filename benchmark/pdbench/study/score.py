"""Score a file of loans with a saved model."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from pdbench.config.reading import Reading, advice_as_options, for_new_file
from pdbench.data.sources.files import list_files
from pdbench.models.index import load_model
from pdbench.models.reasons import distances
from pdbench.models.saved import SavedModel, Scoring
from pdbench.record.manifest import MANIFEST
from pdbench.record.manifest_file import read_manifest
from pdbench.record.run_folder import VERDICT
from pdbench.reporting.formatting import count
from pdbench.support.errors import InputError
from pdbench.support.files import write_atomically

OUTPUTS = {"pd", "raw_score"}
WRITERS = {".csv": pyarrow.csv.write_csv, ".parquet": pyarrow.parquet.write_table}

REFERENCES = {"average": "the average of {}", "cutoff": "those of {} who are at the cut-off"}


class Reasons(NamedTuple):
    number: int
    against: str = "average"
    applicants: Path | None = None


def score_file(
    folder: Path,
    source: Path,
    name: str,
    out: Path,
    fold: str | None = None,
    raw: bool = False,
    reading: Reading = None,
    accept_shift: Sequence[str] = (),
    reasons: Reasons | None = None,
    allow_classes: Sequence[str] = (),
) -> list[str]:
    """Write each loan's id, where the input has it, its PD and, with `raw`, its raw score. Return lines to print.

    `reading` holds keys that settle how the file is read, such as `{"footer_rows": 1}`.
    """
    manifest = read_manifest(folder)
    applicants = list_files(reasons.applicants) if reasons and reasons.applicants else []
    _check_destination(out, [*list_files(source), *applicants, *map(Path, manifest.data.files)])
    model = load_model(folder, name, fold, allow_classes=allow_classes)
    if not raw and not model.gives_pds:
        raise InputError(f"'{name}' only ranks loans. Add `--raw`, or use a calibrated model of it.")
    model = replace(model, options=for_new_file(model.options, reading))
    said = []
    with advice_as_options():
        if reasons:
            cutoff = manifest.money.cutoff if manifest.money else None
            model, whose = _with_reference(model, reasons, source, cutoff, accept_shift)
            reference = model.reference(reasons.against)
            said.append(f"Reasons are against {REFERENCES[reasons.against].format(whose)}.")
        scoring = model.score(source, accept_shift=accept_shift)
    by_horizon = {f"pd@{months}": pds for months, pds in scoring.by_horizon.items()}
    outputs = {"pd": scoring.pds, **by_horizon, "raw_score": scoring.raw if raw else None}
    if reasons:
        outputs |= distances.reasons(model.base, reference, scoring.frame, reasons.number).items()
    id_column = f"{model.id_column}_id" if model.id_column in outputs else model.id_column
    columns = {id_column: scoring.ids} | outputs
    _write(pd.DataFrame({column: values for column, values in columns.items() if values is not None}), out)
    scored = f"Scored {len(scoring.raw):,} loans with {name} of fold {model.fold} into {out}"
    return [scored, *said, *_remarks(scoring)]


def _with_reference(
    model: SavedModel, reasons: Reasons, source: Path, cutoff: float | None, accept_shift: Sequence[str]
) -> tuple[SavedModel, str]:
    """Return the model, and whose loans its reference is of. One saved without any takes the loans being scored."""
    distances.check_count(reasons.number)
    if model.references and not reasons.applicants:
        return model, "the study's loans"
    applicants = reasons.applicants or source
    wanted = cutoff if reasons.against == "cutoff" else None
    return model.among(applicants, cutoff=wanted, accept_shift=accept_shift), f"the loans in {applicants.name}"


def refuse_inside_run_folder(out: Path) -> None:
    if any((folder / MANIFEST).is_file() and (folder / VERDICT).is_file() for folder in out.resolve().parents):
        raise InputError("would be part of the run folder that it is in. Choose another `--out`.", place=str(out))


def _check_destination(out: Path, inputs: list[Path]) -> None:
    if out.suffix.lower() not in WRITERS or out.is_dir():
        raise InputError("`--out` must be a file name that ends in .csv or .parquet.", place=str(out))
    refuse_inside_run_folder(out)
    if not out.exists():
        return
    if any(os.path.exists(path) and out.samefile(path) for path in inputs):  # noqa: PTH110 (never raises)
        raise InputError("is an input, of this command or of the study. Choose another `--out`.", place=str(out))
    if out.stat().st_size and not _holds_scores(out):
        problem = "exists, and is not an earlier output of `score`. Choose another `--out`, or remove it."
        raise InputError(problem, place=str(out))


def _holds_scores(path: Path) -> bool:
    """Tell by its columns whether `score` wrote a file: its outputs, after one id at most."""
    try:
        if path.suffix.lower() == ".parquet":
            columns = pyarrow.parquet.read_schema(path).names
        else:
            columns = list(pd.read_csv(path, nrows=0).columns)
    except ValueError:
        return False
    columns = [re.sub(r"^(pd@|reason_)\d+$", "pd", name) for name in columns]
    return bool(columns) and columns[-1] in OUTPUTS and set(columns[1:]) <= OUTPUTS


def _write(table: pd.DataFrame, out: Path) -> None:
    content = io.BytesIO()
    WRITERS[out.suffix.lower()](pa.Table.from_pandas(table, preserve_index=False), content)
    out.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(out, content.getvalue(), private=True)


def _remarks(scoring: Scoring) -> list[str]:
    counts = {
        f"{column}: a level unseen when the model was fitted, or rare then": n for column, n in scoring.unseen.items()
    }
    counts["no score, so no PD"] = int(np.isnan(scoring.raw).sum())
    loans = [f"{what} ({count(n, 'loan')})" for what, n in counts.items() if n]
    shifts = [f"Accepted as real: '{column}' {shift}" for column, shift in scoring.shifts.items()]
    changes = [f"{change} ({n:,})" for change, n in scoring.changes.items()]
    return [*shifts, *scoring.notes, *loans, *changes]
