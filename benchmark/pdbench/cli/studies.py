"""The subcommands that draft, check and run a study."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import pdbench
from pdbench.cli.endings import ENDINGS, status_of, summarise
from pdbench.cli.options import ConfigFile, DataFile, NoMlflow, Out, Reading, reading_keys
from pdbench.support.errors import InputError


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
        reading=reading_keys(reading),
    )
    if not out:
        typer.echo(text.encode(), nl=False)  # as UTF-8, whatever the stream's own encoding can hold
        return
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(text, encoding="utf-8")
    print(f"Wrote {out}. Review it, then: pdbench run {out}")


def check(config: ConfigFile) -> None:
    """Validate a config and its data, and train nothing."""
    manifest = pdbench.check(config)
    from pdbench.record.manifest import Manifest
    from pdbench.reporting.terminal import print_check

    print_check(Manifest.model_validate(manifest))


def run(
    configs: Annotated[list[Path], typer.Argument(metavar="CONFIG...", help="The YAML file of each study.")],
    out: Out = None,
    no_mlflow: NoMlflow = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train every model, reusing no earlier fit.")] = False,
) -> None:
    """Run a study, or several: each then has a folder under --out, and one that fails does not stop the rest."""
    from pdbench.api import folders_for

    def study(config: Path, folder: Path | None) -> None:
        summarise(lambda: pdbench.run(config, out=folder, mlflow=not no_mlflow, fresh=fresh))

    if len(configs) == 1:
        study(configs[0], out)
        return
    statuses = []
    for config, folder in zip(configs, folders_for(configs, out), strict=True):
        print(f"==> {config}", flush=True)
        statuses.append(status_of(partial(study, config, folder)))
        print(flush=True)
    for config, status in zip(configs, statuses, strict=True):
        print(f"{config}: {ENDINGS[status]}")
    raise typer.Exit(min(filter(None, statuses), default=0))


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
