"""What every frozen model that scores raw columns shares: its files, its inputs, and scoring in batches."""

import copy
import datetime
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.models import External, spec_class
from pdbench.models.external.columns import as_levels, as_numbers
from pdbench.schema.findings import Finding
from pdbench.schema.loans import Book, Flags, Floats, Loans
from pdbench.schema.tables import TableSchema
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError
from pdbench.support.files import json_bytes

Files = dict[str, bytes]
SETTINGS = "settings.json"
# The only files whose loading runs code of their author's.
PICKLE = "model.pickle"
MLFLOW_FOLDER = "mlflow.zip"
LARGEST_FILE = 2**30


@dataclass(frozen=True)
class Input:
    """How a model takes one column."""

    kind: Literal["numeric", "categorical"] | None = None
    """None if it takes whichever the data holds."""
    levels: tuple[str, ...] = ()
    """The levels that it knows, if it tells."""


class ExternalModel:
    """A frozen model, built from bytes alone, so that a run folder holds all of it.

    A subclass supplies `open`, `inputs`, `description` and `_pds`.
    """

    table_schemas: ClassVar[tuple[TableSchema, ...]] = ()
    """The tables that `explain` gives. A study adds their columns `model` and `fold`."""
    batch: ClassVar[int] = 65_536
    """Loans scored at a time."""
    not_saved: str | None = None
    """Why the run folder cannot hold it."""

    def __init__(self, files: Files) -> None:
        self.files = files

    @classmethod
    def open(cls, spec: Any, config: Config) -> Self:
        """Read the model that the config names. An `InputError`'s key is relative to the model's section."""
        raise NotImplementedError

    @classmethod
    def load(cls, files: Files) -> "ExternalModel":
        """Return the model that a run folder holds."""
        return cls(files)

    @classmethod
    def of(cls, files: Files, **settings: Any) -> Self:
        """Return the model of these files, with whatever of the config it needs for scoring."""
        return cls(files | {SETTINGS: json_bytes(settings, indent=1)})

    @cached_property
    def settings(self) -> dict[str, Any]:
        return dict(json.loads(self.files[SETTINGS]))

    def with_settings(self, **settings: Any) -> Self:
        """Return a copy that keeps whatever has been loaded."""
        changed = copy.copy(self)
        changed.files = self.files | {SETTINGS: json_bytes(self.settings | settings, indent=1)}
        for name in ("settings", "columns", "inputs"):
            vars(changed).pop(name, None)
        return changed

    @property
    def sha256(self) -> str | None:
        """Return the hash of its one file or, for several, of their hashes. A setting gives that of an original."""
        if SETTINGS in self.files and "sha256" in self.settings:
            return self.settings["sha256"] or None
        hashes = [hashlib.sha256(self.files[name]).hexdigest() for name in sorted(self.files) if name != SETTINGS]
        return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()

    @property
    def inputs(self) -> Mapping[str, Input]:
        """Return the columns that it reads, in its own order."""
        raise NotImplementedError

    @property
    def description(self) -> str:
        """Return what it is, to follow "Frozen model: "."""
        raise NotImplementedError

    @property
    def levels(self) -> dict[str, set[str]]:
        return {name: set(each.levels) for name, each in self.inputs.items()}

    @property
    def used_features(self) -> list[str]:
        return list(self.inputs)

    @property
    def developed_until(self) -> datetime.date | None:
        """Return the last day of the loans that it was built on, if it tells."""
        return None

    def settled(self, book: Book) -> Self:
        """Return it with whatever it must keep of a study's data, to score other files alike."""
        return self

    def seen(self, loans: Loans) -> Flags | None:
        """Return the loans that it was built on, if it knows them though they have no dates."""
        return None

    def findings(self, name: str, book: Book) -> Iterable[Finding]:
        return ()

    def pds(self, frame: pd.DataFrame) -> Floats:
        """Return the PDs of loans whose columns are float64, or categoricals of text."""
        frame = self.conformed(frame)
        parts = (self._pds(frame.iloc[rows]) for rows in slices(len(frame), self.batch))
        return np.concatenate([np.empty(0), *parts])

    def conformed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return its inputs, each of the kind that it takes. Another model may have had the column read otherwise."""
        convert = {"numeric": as_numbers, "categorical": as_levels}
        columns = {
            name: convert[each.kind](frame[name]) if each.kind else frame[name] for name, each in self.inputs.items()
        }
        return pd.DataFrame(columns, copy=False)

    def unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        """Count, by column, the loans with a level that the model does not know."""
        known = {name: each.levels for name, each in self.inputs.items() if each.levels}
        columns = {name: as_levels(frame[name]) for name in known}
        return {name: int((each.notna() & ~each.isin(known[name])).sum()) for name, each in columns.items()}

    def check(self, book: Book) -> None:
        """Raise `InputError` if a study's loans are not what the model was made for."""

    def explain(self) -> dict[str, pd.DataFrame]:
        return {}

    def _pds(self, frame: pd.DataFrame) -> Floats:
        """Score one batch of conformed columns."""
        raise NotImplementedError


def model_class(model_type: str) -> type[ExternalModel]:
    spec = spec_class(model_type)
    assert issubclass(spec, External)
    return resolve_name(spec.scorer)


def holds_code(files: Iterable[str]) -> bool:
    """Return whether loading a model of these files would run code of its author's. Loaders go by the same names."""
    return any(name.endswith((PICKLE, MLFLOW_FOLDER)) for name in files)


def permission_for(files: Files) -> str:
    """Return what `--allow-class` calls a saved model that holds code. Models calibrated from it share that name."""
    return f"model:{json.loads(files.get(SETTINGS, '{}')).get('name')}"


def model_path(config: Config, path: str) -> Path:
    return config.folder / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises for a name such as ~$points.xlsx)


def read_model_file(config: Config, path: str, key: str = "path") -> bytes:
    """Return the content of a file that a model's section names under `key`."""
    file = model_path(config, path)
    if not file.is_file():
        raise InputError(f"there is no file {file}. Check the path.", (key,))
    if file.stat().st_size > LARGEST_FILE:
        raise InputError(f"{file.name} is over the limit of 1 GiB for a model. Is it the data file?", (key,))
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} cannot be read: {error.strerror}.", (key,)) from None
