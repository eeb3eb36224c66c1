"""Judge a study's frozen models on newer loans."""

from __future__ import annotations

import datetime
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pdbench.config.data import Data, Source
from pdbench.config.reading import Reading, for_new_file
from pdbench.record.run_folder import recorded_config
from pdbench.support.errors import InputError
from pdbench.tracking.destination import Destination
from pdbench.tracking.publishing import published

if TYPE_CHECKING:
    import pandas as pd

    from pdbench.record.results import Results


def monitor(
    folder: str | os.PathLike[str],
    data: pd.DataFrame | str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    observed_until: datetime.date | str | None = None,
    refit: bool = False,
    scores: str | os.PathLike[str] | None = None,
    reading: Reading = None,
    accept_shift: Sequence[str] = (),
    mlflow: bool = True,
    tracking_uri: str | None = None,
) -> Results:
    """Judge the models saved in a study's run folder on `data`, write a new run folder, and publish it.

    `observed_until` is the last day on which defaults were recorded. Without it, the youngest cohorts are immature
    unless the data shows otherwise. `refit` saves a new copy of each model whose level has shifted. `scores` is
    a second file, as the study's `data.scores` was. `reading` holds keys that settle how `data` is read, such as
    `{"footer_rows": 1}`. An evident change of units or an emptied column stops the run, unless the column is in
    `accept_shift`. A server that the study records is contacted only if `tracking_uri` or `MLFLOW_TRACKING_URI`
    names it.
    """
    study, until = Path(folder).resolve(), _day(observed_until)
    config = recorded_config(study)
    config = config.changed(data=for_new_file(config.data, reading).changed(scores=_second_file(config.data, scores)))
    destination = Destination.of_run(study, tracking_uri) if mlflow and config.output.mlflow.enabled else None

    def write() -> Results:
        from pdbench.study.monitoring.review import write_review

        source = Path(data).resolve() if isinstance(data, str | os.PathLike) else data
        return write_review(study, config, source, out, until, refit, accept_shift)

    return published(config, write, mlflow, destination)


def _second_file(study: Data, path: str | os.PathLike[str] | None) -> Source | None:
    if path is None:
        return None
    if not study.id:
        raise InputError("is joined to the loans by id, but the study has no `data.id`.", place="--scores")
    return for_new_file(study.scores or Source(), None).changed(path=str(Path(path).resolve()))


def _day(given: datetime.date | str | None) -> datetime.date | None:
    try:
        return None if given is None else datetime.datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise InputError(f"expected a date such as 2025-12-31, but found '{given}'.", ("observed_until",)) from None
