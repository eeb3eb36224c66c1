"""The Python interface. It imports little, so a bad config fails fast and MLflow starts beside the heavy imports."""

from __future__ import annotations

import datetime
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pdbench.config import ConfigLike, load_config
from pdbench.tracking.publishing import published

if TYPE_CHECKING:
    import pandas as pd

    from pdbench.record.results import Results


def run(
    config: ConfigLike,
    data: pd.DataFrame | None = None,
    *,
    out: str | os.PathLike[str] | None = None,
    mlflow: bool = True,
    fresh: bool = False,
) -> Results:
    """Run a study from a YAML file or a mapping, write its run folder, and publish it.

    `data` replaces `data.path`. `fresh` reuses no earlier fit. Bad input raises `InputError`; if only publishing
    fails, `PublishError` carries the results.
    """
    checked = load_config(config)

    def write() -> Results:
        from pdbench.study.runner import write_study

        return write_study(checked, data, None if out is None else Path(out), fresh)

    return published(checked, write, mlflow)


def check(config: ConfigLike, data: pd.DataFrame | None = None) -> dict[str, Any]:
    """Validate a config and its data without training, and return its windows, counts and findings."""
    checked = load_config(config)
    from pdbench.study import runner

    return runner.check(checked, data)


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
    from pdbench.study.runner import study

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
    return study(load_config(config), frame)
