"""The subcommands that publish, audit and report on finished runs."""

from pathlib import Path
from typing import Annotated

import typer

import pdbench
from pdbench.cli.endings import FAILED, hint_at_ui
from pdbench.cli.options import AllowClass, RunFolder, TrackingUri
from pdbench.tracking.mlflow import UI_PORT


def publish(
    folder: RunFolder,
    tracking_uri: TrackingUri = None,
) -> None:
    """Publish a run folder to MLflow. Repeating it adds no duplicate."""
    link = pdbench.publish(folder, tracking_uri)
    print(f"Published: {link}")
    hint_at_ui(link)


def ui(
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port, on loopback.")] = UI_PORT,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Print the link and open nothing.")] = False,
    tracking_uri: Annotated[
        str | None, typer.Option(metavar="URI", help="A database, such as sqlite:///team.db. Default: the local store.")
    ] = None,
) -> None:
    """Open MLflow on the local store, or on another database."""
    from pdbench.tracking.publishing import serve_ui

    serve_ui(port, browser=not no_browser, tracking_uri=tracking_uri)


def verify(
    folder: RunFolder,
    data: Annotated[Path | None, typer.Option(metavar="FILE", help="The study's data, if moved or exported.")] = None,
    study: Annotated[Path | None, typer.Option(metavar="DIR", help="A monitor run's study, if it has moved.")] = None,
    allow_class: AllowClass = None,
    allow_query: Annotated[
        bool, typer.Option("--allow-query", help="Run the query that the folder records, on your database.")
    ] = False,
) -> None:
    """Check a run's hashes and rerun it, or rescore one of another release. Exit 1 if anything differs."""
    verification = pdbench.verify(folder, data, study=study, allow_classes=allow_class or (), allow_query=allow_query)
    print(verification)
    raise typer.Exit(0 if verification.ok else FAILED)


def diff(
    a: Annotated[Path, typer.Argument(help="The earlier run folder.")],
    b: Annotated[Path, typer.Argument(help="The later one.")],
) -> None:
    """Show what changed between two runs: verdict, config, data and metrics."""
    print(pdbench.diff(a, b))


def report(
    folder: RunFolder,
    formats: Annotated[
        list[str] | None,
        typer.Option("--format", metavar="html|word|excel|ecb", help="May be repeated. Default: all but ecb."),
    ] = None,
    template: Annotated[Path | None, typer.Option(metavar="FILE", help="A .docx to write the Word report on.")] = None,
    review: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The validator's review. Default: the one last rendered.")
    ] = None,
) -> None:
    """Render a run folder's reports again, training nothing."""
    print(*pdbench.report(folder, formats or [], template=template, review=review), sep="\n")


def review(
    folder: RunFolder,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new YAML file. Default: print it.")] = None,
    previous: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The last review, or its run folder. Default: looked for beside DIR."),
    ] = None,
) -> None:
    """Draft the validator's part of the report: model details, conclusion, commentary, findings and sign-off."""
    text = pdbench.review(folder, out, previous=previous)
    if out:
        print(f'Wrote {out}. Fill it in, then: pdbench report "{folder}" --review "{out}"')
    else:
        typer.echo(text.encode(), nl=False)


def history(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .html, .docx or .xlsx file to write.")],
) -> None:
    """Write one page over many runs: each model's standing, and its course from review to review."""
    pdbench.history(folders, out)
    print(out)
