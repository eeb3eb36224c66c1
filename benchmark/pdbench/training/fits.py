"""One fit of one model on one fold: the unit of work, the same on a local thread and on a Dask worker."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdbench.config.models import Trained
from pdbench.models.base import pack
from pdbench.models.external.model import Files
from pdbench.schema.loans import Feature, Features, Floats, Loans, Rows
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError, Key
from pdbench.training import reuse
from pdbench.training.splits import positions

if TYPE_CHECKING:
    from pdbench.models.partitions import Workers
    from pdbench.schema.lifetime import HazardTraining

CHUNK = 250_000
"""Loans read and predicted at a time."""
WORKER_CELLS = 5_000_000
"""Loans times features at a time, where workers are short of memory."""


@dataclass(frozen=True)
class Fit:
    """A model's output on one fold. A scored model has only `scores`."""

    scores: dict[str, Floats]
    """By window: test, calibration and reference."""
    files: Files = field(default_factory=dict)
    not_saved: str | None = None
    """Why there are no `files`."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    unseen: dict[str, int] = field(default_factory=dict)
    bad_weight: float = 1.0
    reused: bool = False


@dataclass(frozen=True)
class Job:
    spec: Trained
    key: Key
    fold: str
    features: Features
    names: list[str]
    train: Rows
    loans: Loans
    """The training window."""
    windows: dict[str, Rows]
    """The rows to predict."""
    explain: bool
    """Whether to make the costly explanations too."""
    seed: int
    gap_months: int
    store: Path | None
    """The folder of finished fits, unless reuse is off."""
    histories: "HazardTraining | None" = None
    """What a `hazard` model learns from, row for row with `loans`."""

    @property
    def described(self) -> list[Feature]:
        return [self.features.described[name] for name in self.names]

    @property
    def cells(self) -> int:
        return len(self.loans) * len(self.names)

    @property
    def effort(self) -> int:
        """Return a rough cost, good only for starting long fits first."""
        trials = self.spec.tune.trials if self.spec.tune else 1
        return self.cells * trials * self.spec.effort

    def frame(self, rows: Rows) -> pd.DataFrame:
        return self.features.window(rows, self.names)


Finished = Generator[tuple[Job, Fit], None, None]


def run_job(job: Job, threads: Callable[[], int], spread: Any = None, workers: "Workers | None" = None) -> Fit:
    """Fit, or reuse a finished fit, then predict and explain. `threads` says how many cores are free just now.

    Given `workers`, they hold the training window and make the predictions.
    """
    from pdbench.models.estimator import CannotSave

    not_saved = None
    columns = (job.features.window(job.train, [name])[name].array for name in job.names)
    decided_by = (job.spec, job.described, columns, job.loans, job.seed, job.gap_months, job.histories, bool(workers))
    entry = job.store and job.store / reuse.key(*decided_by)
    if found := entry and reuse.fetch(entry, job.spec.type):
        estimator, files = found
    else:
        estimator = _fit(job, threads, spread, workers)
        try:
            files = pack(estimator)
        except CannotSave as reason:
            files = {}
            not_saved = str(reason)
        if entry and files:
            reuse.keep(entry, files)
    scores, unseen = _predict(job, estimator, workers)
    tables = _explain(job, estimator)
    used = estimator.settings_ | ({"partitions": workers.partitions} if workers else {})
    settings = [(name, str(value)) for name, value in sorted(used.items())]
    tables["settings"] = pd.DataFrame(settings, columns=["setting", "value"], dtype="str")
    return Fit(scores, files, not_saved, tables, unseen, estimator.bad_weight_, bool(found))


def _fit(job: Job, threads: Callable[[], int], spread: Any, workers: "Workers | None") -> Any:
    from pdbench.models.fitting import fit_across, fit_hazards, fit_model

    try:
        if workers:
            return fit_across(job.spec, job.described, workers, job.seed)
        frame = job.frame(job.train)
        if job.histories:
            return fit_hazards(job.spec, job.described, frame, job.histories, job.seed, threads)
        return fit_model(
            job.spec,
            job.described,
            frame,
            job.loans,
            seed=job.seed,
            gap_months=job.gap_months,
            threads=threads,
            spread=spread,
        )
    except InputError as error:
        raise InputError(f"in fold {job.fold}, {error.problem}", (*job.key, *error.key)) from None


def _predict(job: Job, estimator: Any, workers: "Workers | None") -> tuple[dict[str, Floats], dict[str, int]]:
    """Return each window's PDs, and by feature the test loans with a level that training did not see."""
    scores = {}
    unseen = dict.fromkeys(job.names, 0)
    for window, rows in job.windows.items():
        predict = partial(_predict_chunk, estimator, job.features, job.names, window == "test")
        chunks = list(_chunks(rows, min(WORKER_CELLS // len(job.names), CHUNK) if workers else CHUNK))
        parts = workers.gather(predict, chunks) if workers else list(map(predict, chunks))
        scores[window] = np.concatenate([np.empty(0), *(pds for pds, _ in parts)])
        for name, count in (each for _, counts in parts for each in counts.items()):
            unseen[name] += count
    return scores, unseen


def _predict_chunk(
    estimator: Any, features: Features, names: list[str], count_unseen: bool, rows: Rows
) -> tuple[Floats, dict[str, int]]:
    chunk = features.window(rows, names)
    return estimator.predict_proba(chunk)[:, 1], estimator.unseen(chunk) if count_unseen else {}


def _explain(job: Job, estimator: Any) -> dict[str, pd.DataFrame]:
    if not job.explain:
        return estimator.explain()
    reference = job.windows["reference"]
    obligor = job.loans.obligor
    if obligor is not None:
        obligor = obligor[np.searchsorted(positions(job.train), positions(reference))]
    return estimator.explain(job.frame(reference), obligor=obligor)


def _chunks(rows: Rows, size: int) -> Iterator[Rows]:
    if isinstance(rows, slice):
        return slices(rows.stop, size, start=rows.start)
    return (rows[part] for part in slices(len(rows), size))
