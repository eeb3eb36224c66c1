"""Turn a study's columns back into what another library's model was given: its types, spellings and blanks."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from pdbench.data.parsing.levels import level_names
from pdbench.data.parsing.written import PANDAS_BLANKS
from pdbench.models.external.model import Input
from pdbench.schema.loans import SAS_MISSING, Feature, Floats
from pdbench.support.errors import InputError

Dtype = Literal["float64", "float32", "int64", "int32", "whole", "flag", "date", "text", "category"]
"""`whole` is int64 where the values allow it, as pandas reads a file, and otherwise float64."""
TEXTUAL = ("text", "category")
FILL_FIX = "Fill them in as production does, under `data.derive`, or leave those loans out with `data.where`."


@dataclass(frozen=True)
class Native:
    """One column, as a model's own library has it."""

    dtype: Dtype | None = None
    """None until the data settles it, where the model does not tell."""
    known: list[Any] = field(default_factory=list)
    """The levels that the model knows, as it has them."""
    written: dict[str, Any] = field(default_factory=dict)
    """The study's levels, each as its source had it."""

    @cached_property
    def _known_by_level(self) -> dict[str, Any]:
        return {level: value for level, value in zip(level_names(self.known), self.known, strict=True) if level}

    @cached_property
    def _known_by_code(self) -> dict[str, Any]:
        """A code that has lost or gained leading zeros is the model's, if the model has only one like it."""
        codes = defaultdict(list)
        for level in filter(str.isdecimal, self._known_by_level):
            codes[level.lstrip("0")].append(self._known_by_level[level])
        return {code: alike[0] for code, alike in codes.items() if len(alike) == 1}

    def is_unknown(self, level: str) -> bool:
        """Return whether the model lists its levels, and this is neither one of them nor a blank."""
        known = level in self._known_by_level or level.lstrip("0") in self._known_by_code
        return bool(self._known_by_level) and not known and level not in self.blanks

    @property
    def input(self) -> Input:
        if self.dtype in TEXTUAL:
            return Input("categorical", tuple(self._known_by_level))
        return Input("numeric" if self.dtype else None)

    @cached_property
    def blanks(self) -> list[str]:
        """Return the levels, such as `NA`, that the model is given as missing."""
        if self.known:
            return [level for level in PANDAS_BLANKS if level not in self._known_by_level]
        return [level for level, written in self.written.items() if written is None]

    def settled(self, feature: Feature) -> Self:
        """Take from the study's data whatever the model did not tell."""
        source = feature.written
        assert source is not None
        dtype: Any = self.dtype or ("date" if feature.dates else source.dtype)
        if dtype == "digits":
            raise InputError(
                f"'{feature.name}' is text made of digits, and the model does not say whether it takes text or "
                "numbers. If text, list it under `data.categorical`. If numbers, give it as numbers, without leading "
                "zeros."
            )
        if self.dtype == "category" and not self.known and source.dtype != "category":
            raise InputError(
                f"the model knows the levels of '{feature.name}' only by their order, which the data does not hold. "
                "Give it as the categorical that the model was fitted on, in a DataFrame or a Parquet file."
            )
        return replace(self, dtype=dtype, written=source.levels if dtype in TEXTUAL else {})

    def values(self, column: pd.Series) -> Any:
        if self.dtype in TEXTUAL:
            return self._levels(column.array)
        numbers = column.to_numpy()
        numbers = np.where(numbers <= max(SAS_MISSING.values()), np.nan, numbers)
        if self.dtype == "date":
            return pd.to_datetime(numbers, unit="D")
        return self._numbers(numbers, str(column.name))

    def _numbers(self, numbers: Floats, name: str) -> Any:
        whole = bool((numbers == np.floor(numbers)).all())
        if self.dtype == "whole":
            return numbers.astype("int64") if whole else numbers
        if self.dtype == "flag":
            blank = np.isnan(numbers)
            if not np.isin(numbers[~blank], (0, 1)).all():
                raise InputError(f"the model takes '{name}' as true or false, but it holds other values than 0 and 1.")
            return np.where(blank, np.nan, (numbers == 1).astype(object)) if blank.any() else numbers == 1
        if self.dtype in ("int64", "int32"):
            if np.isnan(numbers).any():
                raise InputError(f"the model takes '{name}' as a whole number, but it has blanks. {FILL_FIX}")
            if not whole or np.abs(numbers).max(initial=0) > np.iinfo(self.dtype).max:
                fix = "Round them as production does, under `data.derive`."
                raise InputError(f"the model takes '{name}' as {self.dtype}, but it holds other numbers. {fix}")
        return numbers.astype(self.dtype)

    def _levels(self, levels: pd.Categorical) -> Any:
        spelt = [self._spelt(level) for level in levels.categories]
        values = np.array([*spelt, np.nan], object)[levels.codes]
        if self.dtype == "text":
            return values
        order = dict.fromkeys([*(self.known or self.written.values()), *pd.unique(values)])
        return pd.Categorical(values, [each for each in order if pd.notna(each)])

    def _spelt(self, level: str) -> Any:
        written = self.written.get(level, level)
        if level in self._known_by_level:
            return written if written in self.known else self._known_by_level[level]
        return np.nan if level in self.blanks else self._known_by_code.get(level.lstrip("0"), written)
