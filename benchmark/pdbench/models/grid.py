"""Turn a feature into small whole numbers, once, without looking at outcomes. Every model starts from these cells."""

import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.config.section import check_known
from pdbench.metrics.quantiles import starts_between_ties
from pdbench.models.obligors import Obligors
from pdbench.schema.loans import MISSING_LEVEL, SAS_NAMES, Feature, Floats, Ints
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError

QUANTILE_SAMPLE = 100_000
LEVELS_IN_A_LABEL = 60
PAST_THE_TAIL = (1.0, 1.02, 1.05)  # a sample's quantile may fall a little short
CACHED_ROWS = 16_384
FLAG_DIGITS = {"False": "0", "True": "1"}  # a later export may write a flag either way
NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty")


@dataclass(frozen=True)
class Grid:
    """The cells of a feature: its intervals or levels, then missing, then each special value, then unseen."""

    name: str
    edges: tuple[float, ...] = ()
    """An interval holds its lower edge and not its upper one."""
    levels: tuple[str, ...] | None = None
    special: tuple[float, ...] = ()

    @classmethod
    def fit(cls, feature: Feature, column: pd.Series, intervals: int, tail: float | None = None) -> Self:
        """Return the levels that occur, or about that many intervals of equal count.

        `tail` adds edges just past that share of all rows from either end, where the best smallest bin ends.
        """
        special = tuple(dict.fromkeys(feature.special))
        if feature.kind == "numeric":
            ordered, share = _ordered_amounts(amounts(column, feature.name), special)
            ends = np.multiply(PAST_THE_TAIL, tail * len(ordered) / share) if tail and share else np.zeros(0)
            return cls(feature.name, _quantile_edges(ordered, intervals, ends), special=special)
        codes, labels = _factorise(column)
        occurs = np.bincount(codes + np.intp(1), minlength=len(labels) + 1)[1:] > 0
        levels = {label for label, seen in zip(labels, occurs, strict=True) if seen} - set(map(as_text, special))
        return cls(feature.name, levels=tuple(sorted(levels)), special=special)

    def without_rare_levels(self, column: pd.Series, obligors: Obligors, listed: Collection[str] = ()) -> Self:
        """Forget the levels of a few obligors, unless the user listed them: an employer's name points to a person."""
        if not self.levels:
            return self
        thin = obligors.thin(self.cells(column), np.arange(self.unseen + 1))
        kept = (level for level, rare in zip(self.levels, thin, strict=False) if level in listed or not rare)
        return replace(self, levels=tuple(kept))

    @property
    def missing(self) -> int:
        """Return the cell of missing values, which is also the number of intervals or levels."""
        return len(self.edges) + 1 if self.levels is None else len(self.levels)

    @property
    def unseen(self) -> int:
        """Return the last cell: rare levels, and levels and SAS missing codes that training did not have."""
        return self.missing + len(self.special) + 1

    def cells(self, column: pd.Series) -> Ints:
        small = np.min_scalar_type(self.unseen)
        special = dict(zip(self.special, range(self.missing + 1, self.unseen), strict=True))
        if self.levels is not None:
            codes, labels = _factorise(column)
            known = {level: cell for cell, level in enumerate(self.levels)}
            known = {digit: known[word] for word, digit in FLAG_DIGITS.items() if word in known} | known
            known |= {as_text(value): cell for value, cell in special.items()}
            return np.array([*(known.get(label, self.unseen) for label in labels), self.missing], small).take(codes)
        values = amounts(column, self.name)
        edges = np.array(self.edges)[:, None]
        cells = np.empty(len(values), small)
        # Counting the edges below is five times faster than a binary search, whose branches cannot be predicted.
        for rows in slices(len(values), CACHED_ROWS):
            (values[rows] >= edges).view(np.uint8).sum(axis=0, dtype=small, out=cells[rows])
        cells += np.isnan(values) * small.type(self.missing)
        if (values <= max(SAS_NAMES)).any():
            cells[_is_sas_code(values)] = self.unseen
        for value, cell in special.items():
            cells[values == value] = cell
        return cells

    def count_unseen(self, column: pd.Series) -> int:
        if self.levels is None and not _is_sas_code(amounts(column, self.name)).any():
            return 0
        return int((self.cells(column) == self.unseen).sum())

    def label(self, cells: Collection[int]) -> str:
        """Describe neighbouring intervals, a group of levels, or one cell of another kind."""
        first, last = min(cells), max(cells)
        if first >= self.missing:
            return [MISSING_LEVEL, *map(as_text, self.special), "(unseen)"][first - self.missing]
        if self.levels is not None:
            named = sorted(cells)[:LEVELS_IN_A_LABEL]
            more = len(cells) - LEVELS_IN_A_LABEL
            return ", ".join(self.levels[cell] for cell in named) + (f" and {more:,} more" if more > 0 else "")
        bounds = (-math.inf, *self.edges, math.inf)
        return f"{'[' if first else '('}{as_text(bounds[first])}, {as_text(bounds[last + 1])})"

    def kind(self, cell: int) -> str:
        if cell < self.missing:
            return "interval" if self.levels is None else "category"
        return {self.missing: "missing", self.unseen: "unseen"}.get(cell, "special")


def describe(
    frame: pd.DataFrame, categorical: Collection[str], special: Mapping[str, Iterable[float]]
) -> list[Feature]:
    """Return the features of a frame from outside a study: numbers and flags are numeric, the rest categories."""
    check_known(categorical, frame.columns, "categorical")
    check_known(special, frame.columns, "special_values")
    features = []
    for name, column in frame.items():
        if column.dtype.kind in "mM":
            raise InputError(f"'{name}' holds dates, which no later loan repeats. Turn it into an age, or drop it.")
        numeric = name not in categorical and pd.api.types.infer_dtype(column) in NUMBERS
        features.append(
            Feature(name, "numeric" if numeric else "categorical", tuple(map(float, special.get(name, ()))))
        )
    return features


def amounts(column: pd.Series, name: str) -> Floats:
    if column.dtype == np.float64:
        return column.to_numpy()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' must hold numbers, as it did in training: {error}.") from None


def is_amount(values: Floats, special: Collection[float]) -> Any:
    ordinary = np.isfinite(values) & ~_is_sas_code(values)
    for value in special:
        ordinary &= values != value
    return ordinary


def as_text(value: Any) -> str:
    """Name a level or a bound, so that the code 3 is the same level as an integer, a float or text."""
    if isinstance(value, float | np.floating):
        return SAS_NAMES.get(float(value)) or str(value).removesuffix(".0")
    return str(value)


def _is_sas_code(values: Floats) -> Any:
    return (values <= max(SAS_NAMES)) & (values >= min(SAS_NAMES))


def _factorise(column: pd.Series) -> tuple[Ints, list[str]]:
    """Return each row's position among the labels, -1 for missing."""
    is_coded = isinstance(column.dtype, pd.CategoricalDtype)
    codes, labels = (column.array.codes, column.array.categories) if is_coded else pd.factorize(column)
    return codes, [as_text(label) for label in labels.tolist()]


def _ordered_amounts(values: Floats, special: Collection[float]) -> tuple[Floats, float]:
    """Return evenly spaced amounts, sorted, and about what share of the values are amounts."""
    step = len(values) // QUANTILE_SAMPLE + 1
    sample = np.ascontiguousarray(values[::step])
    ordinary = is_amount(sample, special)
    if step == 1 or ordinary.mean() > 0.2:
        return np.sort(sample[ordinary]), float(ordinary.mean())
    rare = values[is_amount(values, special)]
    return np.sort(rare[:: len(rare) // QUANTILE_SAMPLE + 1]), len(rare) / len(values)


def _quantile_edges(ordered: Floats, intervals: int, ends: Floats) -> tuple[float, ...]:
    starts = starts_between_ties(ordered, intervals)
    changes = np.flatnonzero(ordered[1:] > ordered[:-1]) + 1
    if len(changes) >= intervals:
        past_the_low_end = np.searchsorted(changes, ends)
        before_the_high_end = np.searchsorted(changes, len(ordered) - ends, side="right") - 1
        starts = np.union1d(starts, changes.take(np.r_[past_the_low_end, before_the_high_end], mode="clip"))
    return tuple(map(_between, ordered[starts - 1].tolist(), ordered[starts].tolist()))


def _between(below: float, above: float) -> float:
    """Return a number with few digits that is more than `below` and at most `above`."""
    edge = round(below / 2 + above / 2, 1 - math.floor(math.log10(min(above - below, 1e300))))
    return edge if below < edge <= above else above
