"""Which of a run's loans a saved model learnt from."""

import datetime

from pdbench.config.models import Calibrated, Trained
from pdbench.record.manifest import Manifest
from pdbench.schema.findings import CROSS_FITTED


def fitted_windows(record: Manifest, name: str) -> set[str]:
    """Return the windows on which a model, or its base, was fitted."""
    if record.study:  # a monitor run saves only what it has refitted
        return {"test"}
    entry = next(each for each in record.models if each.name == name)
    spec = record.settings.models.get(name)
    if not entry.base:
        return {"train"} if isinstance(spec, Trained) else set()
    of_base = fitted_windows(record, entry.base)
    if any(each.kind == CROSS_FITTED and each.model == name for each in record.findings):
        return of_base | {"test"}
    return of_base if isinstance(spec, Calibrated) and spec.method == "prior" else of_base | {"calibration"}


def fitted_until(record: Manifest, name: str, fold: str) -> datetime.date | None:
    """Return the last day of the loans that a model was developed, fitted or calibrated on, if that is known."""
    windows = fitted_windows(record, name)
    own = (each for each in record.windows if each.window in windows and (record.study or each.fold == fold))
    days = [datetime.date.fromisoformat(each.end) for each in own if each.end]
    bases = {each.name: each.base for each in record.models}
    while base := bases.get(name):
        name = base
    developed = getattr(record.settings.models.get(name), "developed_until", None)
    return max(filter(None, [*days, developed]), default=None)
