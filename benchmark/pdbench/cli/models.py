"""The subcommands that put a study's saved models to work."""

from pathlib import Path
from typing import Annotated

import typer

import pdbench
from pdbench.cli.endings import summarise
from pdbench.cli.options import (
    AcceptShift,
    AllowClass,
    DataFile,
    NoMlflow,
    Out,
    Reading,
    RunFolder,
    TrackingUri,
    reading_keys,
)
from pdbench.support.errors import InputError


def score(
    folder: RunFolder,
    data: DataFile,
    model: Annotated[str, typer.Option(metavar="NAME", help="A model of that study.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file to write.")],
    fold: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the last.")] = None,
    raw: Annotated[bool, typer.Option("--raw", help="Add raw_score, the score before any calibration map.")] = False,
    reading: Reading = None,
    accept_shift: AcceptShift = None,
    reasons: Annotated[
        int | None,
        typer.Option(metavar="N", help="Add reason_1 to reason_N: the features that count most against a loan."),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="average|cutoff", help="For reasons: all applicants, the default, or those at the cut-off."
        ),
    ] = None,
    applicants: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For reasons: those applicants. Default: the study's loans.")
    ] = None,
    allow_class: AllowClass = None,
) -> None:
    """Write PDs from a saved model, in the input's row order."""
    from pdbench.study.score import Reasons, score_file

    if reasons is None and (against or applicants):
        raise InputError("--against and --applicants say what reasons are measured from. Add --reasons 4.")
    wanted = None if reasons is None else Reasons(reasons, against or "average", applicants)
    lines = score_file(
        folder,
        data,
        model,
        out,
        fold=fold,
        raw=raw,
        reading=reading_keys(reading),
        accept_shift=accept_shift or (),
        reasons=wanted,
        allow_classes=allow_class or (),
    )
    print(*lines, sep="\n")


def export(
    folder: RunFolder,
    model: Annotated[str, typer.Option(metavar="NAME", help="A `woe_logistic` model of that study.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, for points.csv and score.sql.")],
    fold: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the last.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Do not round the points.")] = False,
) -> None:
    """Write a trained scorecard as a table of whole points and as SQL, and say what rounding costs."""
    print(*pdbench.export(folder, model, out, fold=fold, exact=exact), sep="\n")


def monitor(
    folder: RunFolder,
    data: DataFile,
    out: Out = None,
    observed_until: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="Last day on which defaults were recorded. Default: DATA's last date."),
    ] = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Save a refitted copy of each model that has shifted.")
    ] = False,
    scores: Annotated[Path | None, typer.Option(metavar="FILE", help="DATA's scores, if in a second file.")] = None,
    reading: Reading = None,
    accept_shift: AcceptShift = None,
    allow_class: AllowClass = None,
    no_mlflow: NoMlflow = False,
    tracking_uri: TrackingUri = None,
) -> None:
    """Judge a study's frozen models on newer loans."""
    options = {
        "out": out,
        "observed_until": observed_until,
        "refit": refit,
        "scores": scores,
        "reading": reading_keys(reading),
        "accept_shift": accept_shift or (),
        "allow_classes": allow_class or (),
        "tracking_uri": tracking_uri,
    }
    summarise(lambda: pdbench.monitor(folder, data, mlflow=not no_mlflow, **options))
