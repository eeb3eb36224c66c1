"""The `pdbench` command. Each subcommand imports what it needs when it runs."""

import io
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import pdbench
from pdbench.errors import InputError, PublishError

if TYPE_CHECKING:
    from pdbench.results import Results

BAD_INPUT, NOT_PUBLISHED = 2, 3

ConfigFile = Annotated[Path, typer.Argument(metavar="CONFIG", help="The study's YAML file.")]
RunFolder = Annotated[Path, typer.Argument(metavar="DIR", help="A run folder.")]
DataFile = Annotated[Path, typer.Argument(metavar="DATA", help="A file, folder or glob of loans.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="The run folder. Default: a new one under reports/.")]
NoMlflow = Annotated[bool, typer.Option("--no-mlflow", help="Write the run folder and publish nothing.")]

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
def check(config: ConfigFile) -> None:
    """Validate a config and its data, and train nothing."""
    manifest = pdbench.check(config)
    from pdbench.reporting.terminal import print_check

    print_check(manifest)


@app.command()
def run(
    config: ConfigFile,
    out: Out = None,
    no_mlflow: NoMlflow = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train every model, reusing no earlier fit.")] = False,
) -> None:
    """Run a study."""
    _summarise(lambda: pdbench.run(config, out=out, mlflow=not no_mlflow, fresh=fresh))


def _summarise(work: Callable[[], "Results"]) -> None:
    """Print the summary of a run, even one that could not be published."""
    try:
        results, failure = work(), None
    except PublishError as error:
        results, failure = error.results, error
    from pdbench.reporting.terminal import print_summary

    print_summary(results)
    if failure:
        raise failure


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected stream on Windows cannot hold every name
    try:
        app(prog_name="pdbench")
    except (InputError, PublishError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(
            BAD_INPUT if isinstance(error, InputError) else NOT_PUBLISHED if isinstance(error, PublishError) else 1
        )
