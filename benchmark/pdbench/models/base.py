"""What gives a saved model its raw score, and a fitted estimator as the files that it is held as."""

import hashlib
import json
import shlex
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import pandas as pd

from pdbench.config.models import External, Scored, spec_class
from pdbench.models.external.model import ExternalModel, Files, holds_code, model_class, permission_for
from pdbench.models.storage import read_files, write_files
from pdbench.schema.loans import Feature, Floats
from pdbench.support.errors import InputError
from pdbench.support.scratch import scratch_folder


@dataclass(frozen=True)
class Base:
    """What gives the raw score: a column of the data, or a fitted estimator or external model held as its files."""

    type: str
    scored: Scored | None = None
    features: tuple[Feature, ...] = ()
    files: Files = field(default_factory=dict, repr=False)
    opened: ExternalModel | None = field(default=None, repr=False, compare=False)
    """The external model of these files, if it is already open."""
    trusted: bool = field(default=False, compare=False)
    """Whether the user has allowed any code in these files to run."""

    @property
    def external(self) -> bool:
        return issubclass(spec_class(self.type), External)

    @cached_property
    def estimator(self) -> Any:
        if self.opened:
            return self.opened
        if holds_code(self.files) and not self.trusted:
            name = permission_for(self.files)
            raise InputError(
                f"{name} is held as a pickle or an MLflow model, and loading it would run its code with your rights. "
                f"If you trust whoever made this run, add `--allow-class {shlex.quote(name)}` "
                f"(`allow_classes={[name]}` in Python)."
            )
        return model_class(self.type).load(self.files) if self.external else unpack(self.type, self.files)

    @property
    def grids(self) -> list[Any]:
        """Return the cells of each feature of a model that pdbench fitted."""
        return [] if self.scored or self.external else self.estimator.grids_

    @cached_property
    def fingerprint(self) -> str:
        files = {name: hashlib.sha256(content).hexdigest() for name, content in self.files.items()}
        return hashlib.sha256(json.dumps([self.to_json(), files], sort_keys=True).encode()).hexdigest()

    def raw(self, frame: pd.DataFrame, scores: Floats | None) -> Floats:
        if scores is not None:
            return scores
        return self.estimator.pds(frame) if self.external else self.estimator.predict_proba(frame)[:, 1].copy()

    def to_json(self) -> dict[str, Any]:
        scored = self.scored and self.scored.model_dump(mode="json", exclude_defaults=True)
        features = [feature.to_json() for feature in self.features]
        return {"type": self.type, "scored": scored, "features": features}

    @classmethod
    def from_json(cls, record: dict[str, Any], files: Files) -> Self:
        features = tuple(map(Feature.from_json, record["features"]))
        return cls(record["type"], record["scored"] and Scored(**record["scored"]), features, files)


def pack(estimator: Any) -> Files:
    """Return the files an estimator saves itself as."""
    with scratch_folder() as folder:
        estimator.save(folder)
        return read_files(folder)


def unpack(model_type: str, files: Files) -> Any:
    from pdbench.models.fitting import estimator_class

    with scratch_folder() as folder:
        write_files(files, folder)
        return estimator_class(model_type).load(folder)
