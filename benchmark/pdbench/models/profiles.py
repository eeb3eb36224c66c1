"""What a model's inputs looked like when it was fitted, in round figures that describe no single customer."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd

from pdbench.models.grid import Grid, is_amount
from pdbench.models.obligors import Obligors
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Floats, Ints, evenly_spread

QUANTILES = (0.005, 0.25, 0.5, 0.75, 0.9, 0.995)
MOST_OBLIGORS, MOST_ROWS = 10_000, 50_000
COMMON_SHARE, MOST_COMMON = 0.01, 20
MOST_PARTITIONS, MOST_PARTS = 20, 50  # categories, and their levels, tried as the reason why a column is empty
ALWAYS = 0.99
EDGES_AS_QUANTILES = 30

InputValues: TypeAlias = Floats | pd.Categorical


@dataclass(frozen=True)
class Profile:
    """One column. Shares are of all obligors."""

    missing: float
    """The share that is blank or holds a special code."""
    sizes: tuple[float, ...] = ()
    """`QUANTILES` of the amounts other than zero, without their sign. Empty for a category, or too few amounts."""
    common: dict[str, float] = field(default_factory=dict)
    """The share of each of the commonest amounts or levels."""
    distinct: int = 0
    whole: bool = False
    """Whether every amount is a whole number."""
    rare: float = 0.0
    """The share with a level too rare for a model to know."""
    due_for: dict[str, list[str]] = field(default_factory=dict)
    """By category, the only levels whose loans fill this column, as mortgages do a property's value."""
    missing_where_due: float = 0.0
    negative: float | None = None
    """The share of the amounts other than zero that are negative. None where it is not known."""

    @classmethod
    def of(cls, values: InputValues, special: Collection[float] = ()) -> Self:
        """Summarise a column that has one row an obligor."""
        if isinstance(values, pd.Categorical):
            counts = np.bincount(values.codes[values.codes >= 0], minlength=len(values.categories))
            rare = _share(counts[counts < FEWEST_OBLIGORS].sum(), len(values))
            common = _common(values.categories, counts, len(values))
            return cls(_share(values.isna().sum(), len(values)), common=common, rare=rare)
        amounts = values[is_amount(values, special)]
        distinct, times = np.unique(amounts, return_counts=True)
        return cls(
            missing=_share(len(values) - len(amounts), len(values)),
            sizes=_sizes(amounts),
            common=_common(distinct + 0.0, times, len(values)),
            distinct=len(distinct),
            whole=bool((distinct % 1 == 0).all()),
            negative=_negative_share(amounts),
        )

    @classmethod
    def of_grid(cls, grid: Grid) -> Self:
        """Stand in for a model saved without profiles. Its edges are about quantiles; shares are guessed high."""
        if len(grid.edges) < EDGES_AS_QUANTILES:
            return cls(missing=0.5 if grid.edges or grid.levels else 1.0, common={"0.0": 0.25}, rare=0.25)
        sizes = np.quantile(np.abs([edge for edge in grid.edges if edge]), QUANTILES)
        return cls(missing=0.5, sizes=tuple(sizes.tolist()), common={"0.0": 0.25}, distinct=len(grid.edges))

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return replace(cls(**record), sizes=tuple(record["sizes"]))


def rows_to_profile(rows: Ints, obligor: Ints | None) -> Ints:
    """Return some of the rows, evenly spaced and no two of one obligor."""
    if obligor is not None:
        rows = rows[evenly_spread(len(rows), MOST_ROWS)]
        rows = rows[Obligors(obligor[rows]).one_row_each]
    return rows[evenly_spread(len(rows), MOST_OBLIGORS)]


def profile_columns(columns: Mapping[str, InputValues], special: Mapping[str, Collection[float]]) -> dict[str, Profile]:
    """Summarise columns that have one row an obligor. Too few obligors give no profile."""
    categories = ((name, values) for name, values in columns.items() if isinstance(values, pd.Categorical))
    partitions = dict(islice((each for each in categories if len(each[1].categories) <= MOST_PARTS), MOST_PARTITIONS))
    profiles = {}
    for name, values in columns.items():
        if len(values) >= 2 * FEWEST_OBLIGORS:
            codes = special.get(name, ())
            due_for = _due_for(lacking(values, (*codes, 0.0)), partitions)
            missing = lacking(values, codes)[where_due(due_for, columns, len(values))]
            share = _share(missing.sum(), len(missing))
            profiles[name] = replace(Profile.of(values, codes), due_for=due_for, missing_where_due=share)
    return profiles


def lacking(values: InputValues, special: Collection[float]) -> Flags:
    return values.isna() if isinstance(values, pd.Categorical) else ~is_amount(values, special)


def where_due(due_for: Mapping[str, list[str]], columns: Mapping[str, Any], rows: int) -> Flags:
    due = np.ones(rows, bool)
    for name, levels in due_for.items():
        due &= columns[name].isin(levels)
    return due


def columns_of(frame: pd.DataFrame) -> dict[str, InputValues]:
    return {name: column.array if column.dtype == "category" else column.to_numpy() for name, column in frame.items()}


def _share(count: int, total: int) -> float:
    return _rounded(count / total) if count >= FEWEST_OBLIGORS else 0.0


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def _sizes(amounts: Floats) -> tuple[float, ...]:
    """No quantile lies among the largest or the smallest few."""
    sizes = np.sort(np.abs(amounts[amounts != 0]))
    if len(sizes) < 2 * FEWEST_OBLIGORS:
        return ()
    places = np.multiply(QUANTILES, len(sizes)).astype(int).clip(FEWEST_OBLIGORS - 1, len(sizes) - FEWEST_OBLIGORS)
    return tuple(map(_rounded, sizes[places]))


def _negative_share(amounts: Floats) -> float:
    """A few customers of the other sign do not show."""
    negative = int((amounts < 0).sum())
    positive = int((amounts > 0).sum())
    if negative > positive:
        return 1 - _share(positive, negative + positive)
    return _share(negative, negative + positive)


def _common(values: Any, counts: Ints, total: int) -> dict[str, float]:
    common = np.flatnonzero(counts >= max(FEWEST_OBLIGORS, COMMON_SHARE * total))
    commonest = common[np.argsort(-counts[common], kind="stable")[:MOST_COMMON]]
    return {str(values[at]): _share(counts[at], total) for at in commonest}


def _due_for(empty: Flags, partitions: dict[str, pd.Categorical]) -> dict[str, list[str]]:
    found = {}
    for name, levels in partitions.items() if empty.sum() >= FEWEST_OBLIGORS else ():
        codes = levels.codes + np.intp(1)
        size = len(levels.categories) + 1
        loans, emptied = (np.bincount(codes, weights, size)[1:] for weights in (None, empty))
        named = loans >= FEWEST_OBLIGORS
        never_filled = emptied >= ALWAYS * loans
        if (named & never_filled).any():
            found[name] = levels.categories[named & ~never_filled].tolist()
    return found
