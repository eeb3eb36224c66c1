"""The Python interface. It imports little, so a bad config fails fast and MLflow starts beside the heavy imports."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdbench.config import ConfigLike, load_config
from pdbench.config.data import Data, Source
from pdbench.config.reading import Reading, for_new_file
from pdbench.record.manifest import Invocation
from pdbench.support.errors import InputError
from pdbench.tracking.destination import Destination
from pdbench.tracking.publishing import published

if TYPE_CHECKING:
    import pandas as pd

    from pdbench.record.results import Results


def run(
    config: ConfigLike,
    data: pd.DataFrame | None = None,
    *,
    models: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = True,
    fresh: bool = False,
) -> Results:
    """Run a study from a YAML file or a mapping, write its run folder, and publish it.

    `data` replaces `data.path` or `data.sql`. `models` holds the fitted estimator of each model of `type: python`, by
    name. `fresh` reuses no earlier fit. Bad input raises `InputError`; if only publishing fails, `PublishError` carries
    the results.
    """
    checked = load_config(config)

    def write() -> Results:
        from pdbench.record.run_folder import new_folder
        from pdbench.study import runner
        from pdbench.study.fitting import Study

        study = Study(checked, Invocation(command="run", fresh=fresh), data, {} if models is None else models)
        return runner.run(study, new_folder(out, checked.title))

    return published(checked, write, mlflow)


def run_all(
    configs: Iterable[ConfigLike],
    *,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = True,
    fresh: bool = False,
) -> list[Results | Exception]:
    """Run several studies in turn, and return for each its results or the error that stopped it.

    One that fails does not stop the rest. Each run folder goes under `out`, named after its config's file.
    """
    outcomes: list[Results | Exception] = []
    listed = [configs] if isinstance(configs, str) else list(configs)
    for config, folder in zip(listed, folders_for(listed, out), strict=True):
        try:
            outcomes.append(run(config, out=folder, mlflow=mlflow, fresh=fresh))
        except Exception as error:
            outcomes.append(error)
    return outcomes


def folders_for(configs: Sequence[ConfigLike], out: str | os.PathLike[str] | None) -> list[Path | None]:
    """Return where each of several studies goes. Configs that share a name, in any letter case, are numbered."""
    if out is None:
        return [None] * len(configs)
    stems = [Path(each).stem if isinstance(each, str | os.PathLike) else "study" for each in configs]
    distinct = len({stem.lower() for stem in stems}) == len(stems)
    return [Path(out, stem if distinct else f"{number}-{stem}") for number, stem in enumerate(stems, 1)]


def check(
    config: ConfigLike, data: pd.DataFrame | None = None, *, models: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Validate a config and its data without training, and return its windows, counts and findings."""
    checked = load_config(config)
    from pdbench.study.fitting import Study

    return Study(checked, Invocation(command="check"), data, {} if models is None else models).check().to_json()


def compare(
    frame: pd.DataFrame,
    *,
    target: str | Mapping[str, Any],
    champion: str,
    challengers: str | Sequence[str],
    date: str | None = None,
    observed_until: datetime.date | str | None = None,
    obligor: str | None = None,
    weight: str | None = None,
    segments: str | Sequence[str] = (),
    **sections: Any,
) -> Results:
    """Judge PD columns of a DataFrame, and write nothing. Models are named after their columns.

    With `date`, the verdict allows for variation between periods. Further keywords are sections of a config,
    such as `decision={"gini_margin": 0.02}`.
    """
    from pdbench.study import runner
    from pdbench.study.fitting import Study

    def model(column: str, name: str) -> dict[str, str]:
        return {"name": name, "type": "scored", "column": column}

    columns = [challengers] if isinstance(challengers, str) else challengers
    roles = {"target": target, "date": date, "observed_until": observed_until, "obligor": obligor, "weight": weight}
    config = {
        **sections,
        "data": roles | {"segments": segments} | sections.get("data", {}),
        "champion": model(champion, champion),
        "challengers": [model(column, f"{column}_again" if column == champion else column) for column in columns],
    }
    return runner.run(Study(load_config(config), Invocation(command="compare"), frame))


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
    allow_classes: Sequence[str] = (),
    mlflow: bool = True,
    tracking_uri: str | None = None,
) -> Results:
    """Judge the models saved in a study's run folder on `data`, write a new run folder, and publish it.

    `observed_until` is the last day on which defaults were recorded. Without it, the youngest cohorts are immature
    unless the data shows otherwise. `refit` saves a new copy of each model whose level has shifted. `scores` is
    a second file, as the study's `data.scores` was. `reading` holds keys that settle how `data` is read, such as
    `{"footer_rows": 1}`. An evident change of units or an emptied column stops the run, unless the column is in
    `accept_shift`. A server that the study records is contacted only if `tracking_uri` or `MLFLOW_TRACKING_URI`
    names it, and a function under its `evaluation.metrics` is imported only if it is in `allow_classes`. A model
    that is held as a pickle or an MLflow model is loaded only if `model:` and its name is there.
    """
    from pdbench.record.manifest_file import recorded_config
    from pdbench.record.run_folder import new_folder

    study = Path(folder).resolve()
    invocation = Invocation(
        command="monitor",
        observed_until=_day(observed_until),
        refit=refit,
        accept_shift=_names(accept_shift),
        allow_classes=_names(allow_classes),
    )
    config = recorded_config(study)
    newer = for_new_file(config.data, reading).changed(sql=None, scores=_second_file(config.data, scores))
    config = config.changed(data=newer)
    destination = Destination.of_run(study, tracking_uri) if mlflow and config.output.mlflow.enabled else None

    def write() -> Results:
        from pdbench.study import runner
        from pdbench.study.monitoring.frozen import Frozen
        from pdbench.study.monitoring.newer_loans import Monitoring

        frozen = Frozen.load(study, invocation.accept_shift, invocation.allow_classes)
        target = new_folder(out, f"monitor {config.title}")
        if target.is_relative_to(study):
            raise InputError(
                "is in the study's folder, which is never changed. Choose another `--out`.", place=str(target)
            )
        loans = Path(data).resolve() if isinstance(data, str | os.PathLike) else data
        return runner.run(Monitoring(config, invocation, frozen, loans), target)

    return published(config, write, mlflow, destination)


def _second_file(study: Data, path: str | os.PathLike[str] | None) -> Source | None:
    if path is None:
        return None
    if not study.id:
        raise InputError("is joined to the loans by id, but the study has no `data.id`.", place="--scores")
    return for_new_file(study.scores or Source(), None).changed(path=str(Path(path).resolve()))


def _names(given: str | Sequence[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _day(given: datetime.date | str | None) -> datetime.date | None:
    try:
        return None if given is None else datetime.datetime.fromisoformat(str(given)).date()
    except ValueError:
        raise InputError(f"expected a date such as 2025-12-31, but found '{given}'.", ("observed_until",)) from None
