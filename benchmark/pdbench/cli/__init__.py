"""The `pdbench` command. Each subcommand imports what it needs when it runs."""

import atexit
import gc
import io
import sys
from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

import pdbench
from pdbench.cli import models, records, studies
from pdbench.cli.endings import status_of

app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)

# In the order of `--help`.
COMMANDS: tuple[Callable[..., None], ...] = (
    studies.init,
    studies.check,
    studies.run,
    studies.demo,
    records.publish,
    records.ui,
    records.verify,
    records.diff,
    models.score,
    models.export,
    records.report,
    records.review,
    records.history,
    models.monitor,
)
for command in COMMANDS:
    app.command()(command)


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


def main() -> None:
    # Imports make a million lasting objects, and searching them for cycles took a tenth of a small study.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a redirected stream on Windows cannot hold every name
    sys.exit(status_of(partial(app, prog_name="pdbench")))
