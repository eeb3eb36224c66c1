"""The `pdbench` command. Each subcommand imports what it needs when it runs."""

import atexit
import gc
import io
import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import pdbench
from pdbench.support.errors import InputError, PublishError
from pdbench.support.redaction import redact
from pdbench.tracking.mlflow import UI_PORT

if TYPE_CHECKING:
    from pdbench.record.results import Results

FAILED = 1
BAD_INPUT = 2
NOT_PUBLISHED = 3
ENDINGS = {0: "done", FAILED: "failed", BAD_INPUT: "bad config or data", NOT_PUBLISHED: "saved, but not published"}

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

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"pdbench {pdbench.__version__}")
        raise typer.Exit


@app.callback()
def overview(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Should this PD model be replaced, for which use, and how sure are we?

    Exit 0: done. 2: bad config or data. 3: saved, but publishing failed.
    """


@app.command()
def init(
    data: DataFile,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A new YAML file. Default: print it.")] = None,
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The outcome, if no name says so.")] = None,
    bad: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="An outcome that means default.")] = None,
    good: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="One that means no default.")] = None,
    exclude: Annotated[list[str] | None, typer.Option(metavar="LABEL", help="One whose loans are left out.")] = None,
    date: Annotated[str | None, typer.Option(metavar="COLUMN", help='Each loan\'s date, or "" for none.')] = None,
    observed_until: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="Last day on which defaults were recorded.")
    ] = None,
    count: Annotated[
        str | None, typer.Option(metavar="COLUMN", help='Loans on each grouped row, or "" for one each.')
    ] = None,
    default_when: Annotated[str | None, typer.Option(metavar="SQL", help="In a panel, the rows in default.")] = None,
    exit_when: Annotated[
        str | None, typer.Option(metavar="SQL", help='In a panel, repaid rows, or "" for none.')
    ] = None,
    protected: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help='Measured and never a feature, or "" for none.')
    ] = None,
    reading: Reading = None,
) -> None:
    """Draft a commented config from a file of loans. Exit 2 with a question where two readings fit."""
    from pdbench.study.draft.drafting import draft_config

    if out and out.exists():
        raise InputError(f"{out} exists already. Choose another name, or remove it.")
    text = draft_config(
        data,
        out,
        target=target,
        bad=bad or (),
        good=good or (),
        exclude=exclude or (),
        date=date,
        observed_until=observed_until,
        count=count,
        default_when=default_when,
        exit_when=exit_when,
        protected=protected or None,
        reading=_keys(reading),
    )
    if not out:
        typer.echo(text.encode(), nl=False)  # as UTF-8, whatever the stream's own encoding can hold
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    print(f"Wrote {out}. Review it, then: pdbench run {out}")


@app.command()
def check(config: ConfigFile) -> None:
    """Validate a config and its data, and train nothing."""
    manifest = pdbench.check(config)
    from pdbench.record.manifest import Manifest
    from pdbench.reporting.terminal import print_check

    print_check(Manifest.model_validate(manifest))


@app.command()
def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="The YAML file of each study.")],
    out: Out = None,
    no_mlflow: NoMlflow = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train every model, reusing no earlier fit.")] = False,
) -> None:
    """Run a study, or several: each then has a folder under --out, and one that fails does not stop the rest."""
    from pdbench.api import folders_for

    def study(config: Path, folder: Path | None) -> None:
        _summarise(lambda: pdbench.run(config, out=folder, mlflow=not no_mlflow, fresh=fresh))

    if len(configs) == 1:
        study(configs[0], out)
        return
    statuses = []
    for config, folder in zip(configs, folders_for(configs, out), strict=True):
        print(f"==> {config}", flush=True)
        statuses.append(_status_of(partial(study, config, folder)))
        print(flush=True)
    for config, status in zip(configs, statuses, strict=True):
        print(f"{config}: {ENDINGS[status]}")
    raise typer.Exit(min(filter(None, statuses), default=0))


@app.command()
def demo(
    out: Out = None,
    no_mlflow: NoMlflow = False,
    lifetime: Annotated[bool, typer.Option("--lifetime", help="Run a study of PDs over three years instead.")] = False,
) -> None:
    """Simulate a loan book, write its config, and run the study."""
    from pdbench.study.demo import write_demo
    from pdbench.support.home import home

    config = write_demo(home() / "demo-data", lifetime=lifetime)
    print(f"The loans are simulated. They and the study's config are in {config.parent}", flush=True)
    run([config], out, no_mlflow)


@app.command()
def publish(
    folder: RunFolder,
    tracking_uri: TrackingUri = None,
) -> None:
    """Publish a run folder to MLflow. Repeating it adds no duplicate."""
    link = pdbench.publish(folder, tracking_uri)
    print(f"Published: {link}")
    _hint_at_ui(link)


@app.command()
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


@app.command()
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


@app.command()
def diff(
    a: Annotated[Path, typer.Argument(help="The earlier run folder.")],
    b: Annotated[Path, typer.Argument(help="The later one.")],
) -> None:
    """Show what changed between two runs: verdict, config, data and metrics."""
    print(pdbench.diff(a, b))


@app.command()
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
    options = (fold, raw, _keys(reading), accept_shift or (), wanted, allow_class or ())
    print("\n".join(score_file(folder, data, model, out, *options)))


@app.command()
def export(
    folder: RunFolder,
    model: Annotated[str, typer.Option(metavar="NAME", help="A `woe_logistic` model of that study.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder, for points.csv and score.sql.")],
    fold: Annotated[str | None, typer.Option(metavar="NAME", help="Default: the last.")] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Do not round the points.")] = False,
) -> None:
    """Write a trained scorecard as a table of whole points and as SQL, and say what rounding costs."""
    print(*pdbench.export(folder, model, out, fold=fold, exact=exact), sep="\n")


@app.command()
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


@app.command()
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


@app.command()
def history(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders, or folders of them.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .html, .docx or .xlsx file to write.")],
) -> None:
    """Write one page over many runs: each model's standing, and its course from review to review."""
    pdbench.history(folders, out)
    print(out)


@app.command()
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
        "reading": _keys(reading),
        "accept_shift": accept_shift or (),
        "allow_classes": allow_class or (),
        "tracking_uri": tracking_uri,
    }
    _summarise(lambda: pdbench.monitor(folder, data, mlflow=not no_mlflow, **options))


def _keys(pairs: list[str] | None) -> dict[str, Any]:
    """A key that is given several times, as `missing_values` may be, holds a list."""
    values: dict[str, list[str]] = {}
    for key, _, value in (each.partition("=") for each in pairs or ()):
        values.setdefault(key, []).append(value)
    return {key: each if len(each) > 1 else each[0] for key, each in values.items()}


def _summarise(work: Callable[[], "Results"]) -> None:
    """Print the summary of a run, even one that could not be published."""
    try:
        results = work()
    except PublishError as error:
        _print_summary(error.results)
        raise
    _print_summary(results)
    _hint_at_ui(results.link)


def _print_summary(results: "Results") -> None:
    from pdbench.reporting.terminal import print_summary

    print_summary(results)


def _hint_at_ui(link: str | None) -> None:
    if command := getattr(link, "served_by", None):
        print(f"To follow the link, start `{command}`.")


def main() -> None:
    # Imports make a million lasting objects, and searching them for cycles took a tenth of a small study.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected stream on Windows cannot hold every name
    sys.exit(_status_of(partial(app, prog_name="pdbench")))


def _status_of(work: Callable[[], object]) -> int:
    """Do the work, say why if it fails, and return the exit status."""
    try:
        work()
    except InputError as error:
        return _failed(str(error), BAD_INPUT)
    except PublishError as error:
        return _failed(str(error), NOT_PUBLISHED)
    except OSError as error:
        return _failed(redact(str(error)), FAILED)
    except Exception:
        traceback.print_exc()
        return FAILED
    return 0


def _failed(message: str, status: int) -> int:
    print(f"Error: {message}", file=sys.stderr, flush=True)
    return status
