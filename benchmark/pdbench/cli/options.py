"""The arguments and options that subcommands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The study's YAML file.")]
RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A file, folder or glob of loans.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: a new one under reports/.")]
NoMlflow = Annotated[bool, typer.Option("--no-mlflow", help="Write the run folder and publish nothing.")]
Reading = Annotated[
    list[str] | None,
    typer.Option(
        "--read", metavar="KEY=VALUE", help="Settles an ambiguous file, as in footer_rows=1. May be repeated."
    ),
]
TrackingUri = Annotated[
    str | None,
    typer.Option(metavar="URI", help="The MLflow store. A server that only the run folder names is never contacted."),
]
AcceptShift = Annotated[
    list[str] | None,
    typer.Option(metavar="COLUMN", help="A column whose change from the study's loans is real. May be repeated."),
]
AllowClass = Annotated[
    list[str] | None,
    typer.Option(metavar="PATH", help="A class, metric or model:NAME of the run folder, to be run. May be repeated."),
]


def reading_keys(pairs: list[str] | None) -> dict[str, Any]:
    """A key that is given several times, as `missing_values` may be, holds a list."""
    values: dict[str, list[str]] = {}
    for key, _, value in (each.partition("=") for each in pairs or ()):
        values.setdefault(key, []).append(value)
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()}
