"""What the classifiers of other libraries share: their inputs' names and types, and finding the PD in their output."""

import importlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.data.parsing.levels import label_key
from pdbench.models.external.columns import as_levels
from pdbench.models.external.model import ExternalModel, Input
from pdbench.models.external.native import FILL_FIX, Native
from pdbench.models.external.spec import Classifier
from pdbench.schema.findings import UNSEEN_LEVELS, Finding
from pdbench.schema.loans import Book, Floats, evenly_spread
from pdbench.support.errors import InputError

ROUNDING = 1e-5  # of a probability that was summed in float32
SAMPLE = 10_000
LABELS = "the model gives labels, not probabilities. Supply one that gives the probability of each class."


class ForeignModel(ExternalModel):
    """A subclass supplies `_probabilities`, and the settings `columns` and `description`."""

    @cached_property
    def columns(self) -> dict[str, Native]:
        return {name: Native(**each) for name, each in self.settings["columns"].items()}

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        return {name: each.input for name, each in self.columns.items()}

    @property
    def levels(self) -> dict[str, set[str]]:
        """The study's levels count too, so that a new file's are spelt as the study's were."""
        return {name: known | self.columns[name].written.keys() for name, known in super().levels.items()}

    @property
    def description(self) -> str:
        return str(self.settings["description"])

    def settled(self, book: Book) -> Self:
        described = book.features.described
        return self.with_settings(
            columns=stored({name: each.settled(described[name]) for name, each in self.columns.items()})
        )

    def unseen(self, frame: pd.DataFrame) -> dict[str, int]:
        counts = {name: as_levels(frame[name]).value_counts() for name, each in self.columns.items() if each.known}
        return {
            name: sum(count for level, count in own.items() if self.columns[name].is_unknown(level))
            for name, own in counts.items()
        }

    def findings(self, name: str, book: Book) -> Iterator[Finding]:
        sample = book.features.window(evenly_spread(len(book.loans), SAMPLE), list(self.inputs))
        for column, count in self.unseen(sample).items():
            if (share := count / len(sample)) > 1 / 2:
                message = (
                    f"{name} does not know the level of '{column}' for {share:.0%} of the loans. Check its coding."
                )
                yield Finding(UNSEEN_LEVELS, message, column, name)
        for column, native in self.columns.items():
            values = book.features.window(slice(None), [column])[column] if native.blanks else pd.Series()
            if count := int(values.isin(native.blanks).sum()):
                message = f"{name} is given a missing '{column}' for {count:,} loans that have a text such as NA there."
                yield Finding(UNSEEN_LEVELS, message, column, name, "note")

    def _pds(self, frame: pd.DataFrame) -> Floats:
        columns = {name: each.values(frame[name]) for name, each in self.columns.items()}
        # pandas 3 would make its own type of text, which not every library takes.
        loans = pd.DataFrame({name: pd.Series(each, dtype=each.dtype) for name, each in columns.items()})
        with library_errors("the model could not score the loans", _advice(loans)):
            output = np.asarray(self._probabilities(loans))
        return _checked(output, loans)

    def _probabilities(self, loans: pd.DataFrame) -> Any:
        """Return the probability of default of each loan, whose columns are as the library has them."""
        raise NotImplementedError


def stored(columns: Mapping[str, Native]) -> dict[str, Any]:
    return {name: asdict(each) for name, each in columns.items()}


def columns_in_order(spec: Classifier, config: Config, count: int | None) -> list[str]:
    """Return the columns of a model that knows its inputs only by position."""
    names = spec.features or config.data.features
    if not names or count not in (None, len(names)):
        takes = f"takes {count:,} columns, and" if count else "takes columns, but"
        found = f", but {len(names):,} are listed" if names else ""
        problem = f"the model {takes} does not name them{found}. List them under its `features`, in its own order."
        raise InputError(problem, ("features",))
    return names


def in_order(names: Sequence[str]) -> str:
    """Return the part of a description by which a reader can check the order."""
    return f", given {', '.join(names[:12])}{' and others' if len(names) > 12 else ''} in that order"


def default_classes(classes: Sequence[Any], spec: Classifier, config: Config) -> list[int]:
    """Return the positions of the classes that mean default."""
    keys = [_class_key(each) for each in classes]
    listed = ", ".join(map(str, classes[:20]))
    if spec.default_class:
        named = set(map(_class_key, spec.default_class))
        if not named < set(keys):
            raise InputError(f"expected some, and not all, of the model's classes: {listed}.", ("default_class",))
    elif sorted(keys) == ["0", "1"]:
        named = {"1"}
    else:
        named = set(map(_class_key, config.data.target.bad if config.data.target else ())).intersection(keys)
        if not named or named == set(keys):
            raise InputError(f"the model's classes are {listed}. Name that of a default under `default_class`.")
    return [position for position, key in enumerate(keys) if key in named]


def _class_key(label: Any) -> str:
    key = label_key(str(label))
    return {"false": "0", "true": "1"}.get(key, key)


def pds_of_classes(table: Any, positions: Sequence[int]) -> Floats:
    """Return the PDs from a table with a column for each class. A lone column is that of the second of two."""
    table = np.asarray(table)
    if table.dtype.kind != "f":
        raise InputError(LABELS)
    table = table.astype(float).reshape(len(table), -1)
    if table.shape[1] == 1:
        return table[:, 0] if list(positions) == [1] else 1 - table[:, 0]
    if (np.abs(table.sum(axis=1) - 1) > ROUNDING * table.shape[1]).any():
        raise InputError("the model's classes do not add up to 1, so it gives raw scores. Export its probabilities.")
    return table[:, positions].sum(axis=1)


def extra(module: str, name: str) -> Any:
    """Import a library that comes with one of pdbench's extras."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"needs an extra package. Run `pip install 'pdbench[{name}]'`.") from None


@contextmanager
def library_errors(problem: str, fix: str, *key: str) -> Iterator[None]:
    """Each library has its own errors, and a model can raise any."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        without_java_stack = str(error).partition("\n\tat ")[0]
        reason = " ".join(without_java_stack.split())[:400].rstrip(".")
        raise InputError(f"{problem} ({type(error).__name__}: {reason}). {fix}", key) from None


def _advice(loans: pd.DataFrame) -> str:
    if blank := [f"'{name}'" for name, column in loans.items() if column.isna().any()]:
        return f"If it cannot take the blanks in {', '.join(blank[:10])}: {FILL_FIX[0].lower()}{FILL_FIX[1:]}"
    return "Check that each column holds the types and levels that the model was built on."


def _checked(output: Any, loans: pd.DataFrame) -> Floats:
    if output.shape != (len(loans),):
        raise InputError(f"expected a PD for each of {len(loans):,} loans, but the model gave shape {output.shape}.")
    if output.dtype.kind != "f":
        raise InputError(LABELS)
    if (none := np.isnan(output)).any():
        raise InputError(
            f"the model gives no PD for {none.sum():,} of {len(loans):,} loans tried. {_advice(loans[none])}"
        )
    if output.min() < -ROUNDING or output.max() > 1 + ROUNDING:
        raise InputError(
            f"expected PDs between 0 and 1, but the model's output runs from {output.min():g} to {output.max():g}. "
            "If it gives points or log-odds, export its probabilities, or give its scores as a `scored` column."
        )
    return np.clip(output.astype(float), 0, 1)
