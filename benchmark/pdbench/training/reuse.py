"""Finished fits, kept as zip files named after everything that decides a fit."""

import hashlib
import io
import json
import platform
import sys
import uuid
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config.models import Trained
from pdbench.models.base import unpack
from pdbench.models.external.model import Files
from pdbench.record.versions import FITTING, installed
from pdbench.schema.loans import Feature, Loans
from pdbench.support.files import write_atomically

MAX_BYTES = 1_000_000_000
"""Past this, the fits that were used longest ago are removed."""


@cache
def software() -> dict[str, str]:
    """Return the versions that fits depend on. pdbench's own is a hash of all its source, as a checkout may differ."""
    source = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        source.update(path.read_text("utf-8").encode())  # as text, so that line endings do not count
    return installed(FITTING) | {"pdbench": source.hexdigest()[:16]}


def key(
    spec: Trained,
    features: list[Feature],
    columns: Iterable[Any],
    loans: Loans,
    seed: int,
    gap_months: int,
    histories: Any = None,
    partitioned: bool = False,
) -> str:
    """Return the file name of the fit of this model, whatever it is called, on exactly these loans."""
    origin = spec.user_class and _class_origin(spec.user_class)
    model = spec.model_dump(exclude={"name", "features"})
    python = [sys.version, platform.machine()]
    versions = software() | installed(spec.packages)
    settings = [model, features, seed, gap_months, versions, python, origin, partitioned]
    digest = hashlib.sha256(json.dumps(settings, default=repr).encode())
    # Obligor codes shift when any obligor joins the book, but only their order reaches a fit.
    obligor = None if loans.obligor is None else pd.factorize(loans.obligor, sort=True)[0]
    outcomes = (loans.defaulted, loans.date, loans.weight, obligor)
    for column in chain(outcomes, columns, histories.arrays() if histories else ()):
        if isinstance(column, pd.Categorical):
            digest.update(json.dumps(column.categories.tolist()).encode())
            column = column.codes
        values = np.ascontiguousarray(() if column is None else column)
        digest.update(f"{values.dtype}{values.shape}".encode())
        digest.update(values.view(np.uint8).data)
    return f"{digest.hexdigest()}.zip"


def fetch(entry: Path, model_type: str) -> tuple[Any, Files] | None:
    """Return the estimator and its files, or None if the entry is absent or damaged in any way."""
    try:
        with zipfile.ZipFile(entry) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        estimator = unpack(model_type, files)
    except Exception:  # zipfile checks each file's CRC, and damage elsewhere raises errors of many kinds
        return None
    with suppress(OSError):
        entry.touch()
    return estimator, files


def keep(entry: Path, files: Files) -> None:
    """Store a fit whole or not at all. A full or read-only disk costs only the reuse."""
    zipped = io.BytesIO()
    with zipfile.ZipFile(zipped, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    with suppress(OSError):
        entry.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(entry, zipped.getvalue(), private=True)
        _trim(entry.parent)


def _trim(store: Path) -> None:
    entries = [(path.stat(), path) for pattern in ("*.zip", "*.partial") for path in store.glob(pattern)]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total += status.st_size
        if total > MAX_BYTES:
            path.unlink()


def _class_origin(class_path: str) -> list[str]:
    """Return the version of the class's package and its module's source, which is all a user's own class has."""
    module, _, name = class_path.rpartition(".")
    try:
        defined_in = sys.modules[getattr(import_module(module), name).__module__]
        source = hashlib.sha256(Path(defined_in.__file__ or "").read_bytes()).hexdigest()
    except (ImportError, AttributeError, OSError):  # the fit reports a class that does not exist
        source = uuid.uuid4().hex
    return [str(getattr(sys.modules.get(module.partition(".")[0]), "__version__", "")), source]
