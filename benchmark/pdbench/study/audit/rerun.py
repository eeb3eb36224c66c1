"""Run again what a manifest records, and say how the results differ."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.database import Sql
from pdbench.record.manifest import MANIFEST, Invocation
from pdbench.record.results import Results
from pdbench.record.run_folder import tables_by_file
from pdbench.schema.findings import ENCODING
from pdbench.study.audit.difference import changes, decisions, describe, differs
from pdbench.study.audit.sources import LoanSource
from pdbench.support.errors import InputError

SCIKIT_LEARN_CLASS = re.compile(r"sklearn\.[a-z][a-z_]*\.[A-Z]\w*")


def refuse_imports(config: Config, invocation: Invocation, allowed: Collection[str]) -> None:
    """Refuse a rerun that would import code which only the folder vouches for."""
    functions = [metric.function for metric in config.evaluation.metrics]
    if invocation.command == "monitor":  # which imports no class, and only the functions that it was allowed then
        functions = [function for function in functions if function in invocation.allow_classes]
    else:
        _refuse_classes(config, allowed)
    if refused := [function for function in dict.fromkeys(functions) if function not in allowed]:
        options = " ".join(f"--allow-class {function}" for function in refused)
        raise InputError(
            f"the hashes match, but a rerun would import and call {', '.join(refused)}. "
            f"If you trust that code, add `{options}`.",
            ("evaluation", "metrics"),
            MANIFEST,
        )


def _refuse_classes(config: Config, allowed: Collection[str]) -> None:
    for model in config.models.values():
        path = model.user_class
        if path and path not in allowed and not SCIKIT_LEARN_CLASS.fullmatch(path):
            raise InputError(
                f"the hashes match, but a rerun would import and call {path} with the arguments "
                f"{getattr(model, 'params', {})}. If you trust both, add `--allow-class {path}`.",
                (*config.key_of(model.name), "class"),
                MANIFEST,
            )


def rerun(
    config: Config, invocation: Invocation, source: LoanSource, folder: Path, allowed: Collection[str]
) -> Results:
    """Return the results of the same command, with no fit reused. `folder` is the study's, and holds its models."""
    from pdbench.study import runner
    from pdbench.study.external import kept_in
    from pdbench.study.fitting import Study
    from pdbench.study.monitoring.frozen import Frozen
    from pdbench.study.monitoring.newer_loans import Monitoring

    loans = None if isinstance(source, Sql) else source
    if invocation.command == "monitor" and loans is not None:
        frozen = Frozen.load(folder, invocation.accept_shift, allowed)
        return runner.run(Monitoring(config, invocation, frozen, loans))
    return runner.run(Study(config, invocation.changed(fresh=True), loans, kept=kept_in(folder, config, allowed)))


def without_its_source(run: Results) -> Results:
    """Return results that can be compared with those of the same rows, in another order and format."""
    loans = run.predictions.drop(columns="row")
    figures = loans.select_dtypes("float")
    keys = loans.drop(columns=figures.columns).astype("str").join(figures)
    order = keys.sort_values(list(keys.columns)).index
    findings = [each for each in run.record.findings if each.kind != ENCODING]
    record = run.record.changed(findings=findings, changes={})
    return replace(run, record=record, predictions=loans.loc[order].reset_index(drop=True))


def differences(recorded: Results, again: Results) -> Iterator[str]:
    """Yield a sentence for each table, count or text that the rerun does not repeat."""
    recorded_tables = tables_by_file(recorded)
    new_tables = tables_by_file(again)
    for name in recorded_tables | new_tables:
        if how := _table_difference(recorded_tables.get(name), new_tables.get(name)):
            yield f"{name} differs from the rerun: {how}."
    for line in describe(changes(_facts(recorded), _facts(again))):
        yield f"The rerun differs in {line}"
    if json.dumps(recorded.verdict) != json.dumps(again.verdict):
        yield "The rerun differs in the text of the verdict."
    if recorded.record.findings != again.record.findings:
        yield "The rerun differs in the text of the findings."


def _facts(run: Results) -> dict[str, Any]:
    return run.record.data_facts(with_hash=False) | {"verdict": decisions(run)}


def _table_difference(recorded: pd.DataFrame | None, again: pd.DataFrame | None) -> str | None:
    """Say how two tables differ, without quoting a row."""
    if recorded is None or again is None:
        return f"only the {'rerun' if recorded is None else 'run folder'} has it"
    if apart := set(recorded.columns).symmetric_difference(again.columns):
        return f"only one has the columns {', '.join(sorted(apart))}"
    if len(recorded) != len(again):
        return f"it has {len(recorded):,} rows, and the rerun {len(again):,}"
    counts = {column: np.count_nonzero(differs(recorded[column], again[column])) for column in recorded.columns}
    return ", ".join(f"{column} in {count:,} of {len(again):,} rows" for column, count in counts.items() if count)
