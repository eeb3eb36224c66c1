"""Which runs are about one model."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple, Self

from pdbench.config import Config
from pdbench.config.review import ReviewFile
from pdbench.record.manifest import MANIFEST, Manifest
from pdbench.record.manifest_file import read_manifest
from pdbench.record.reviews import recorded_review
from pdbench.reporting.history import tested_period

UNTITLED = Config.model_fields["title"].default


class Run(NamedTuple):
    folder: Path
    record: Manifest
    review: ReviewFile | None

    @classmethod
    def of(cls, folder: Path) -> Self:
        record = read_manifest(folder)
        return cls(folder, record, recorded_review(folder, record))

    @property
    def model_id(self) -> str:
        return self.review.model.id if self.review else ""

    @property
    def study_id(self) -> str:
        return self.record.study.id if self.record.study else self.record.id

    @property
    def order(self) -> tuple[str, bool, str]:
        """By when it was run. Within one second, a study comes before its monitor runs."""
        return self.record.created, self.record.kind == "monitor", tested_period(self.record)


def run_folders_in(parent: Path) -> list[Path]:
    """A hidden folder is a run that is still being written."""
    return sorted(manifest.parent for manifest in parent.glob(f"[!.]*/{MANIFEST}"))


def by_model(runs: Iterable[Run]) -> list[list[Run]]:
    """Return each model's runs, the earliest first.

    A review's `model.id` decides. A run without one goes with its study's runs, or else with those of the same title
    and champion: of these it takes the id that was last given or, before any was, the first.
    """
    ordered = sorted(runs, key=lambda run: run.order)
    names: dict[str, tuple[str, ...]] = {}
    for run in ordered:
        names.setdefault(run.study_id, _name(run.record))
    identified = [run for run in ordered if run.model_id]
    models: dict[str | tuple[str, ...], list[Run]] = {}
    for run in ordered:
        of_study = [each for each in identified if each.study_id == run.study_id]
        kin = of_study or [each for each in identified if names[each.study_id] == names[run.study_id]]
        earlier = [each for each in kin if each.order <= run.order]
        model_id = run.model_id or (earlier[-1].model_id if earlier else kin[0].model_id if kin else "")
        models.setdefault(model_id or names[run.study_id], []).append(run)
    return list(models.values())


def _name(record: Manifest) -> tuple[str, ...]:
    """Without a title, a champion's name says too little: every portfolio has its `production`."""
    if record.title != UNTITLED:
        return record.title, record.champion.name
    return record.champion.name, *(sorted(record.data.files) or [record.data.sha256])
