"""The groups of a protected column that are measured."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.slices import Slice, groups
from pdbench.analyses.unit import Review
from pdbench.metrics.disclosure import pool_levels
from pdbench.metrics.quantiles import starts_between_ties
from pdbench.schema.evidence import POOLED, Place, segment_names
from pdbench.schema.findings import POOLED_LEVELS, Finding
from pdbench.schema.loans import MISSING_LEVEL

MOST_GROUPS = 20
BANDS = 5
FEWEST_TO_COMPARE = 100
"""Obligors. A smaller group is shown, but its luck sets no reference and no finding."""


@dataclass(frozen=True)
class Grouping:
    """One protected column, over the test loans."""

    column: str
    levels: pd.Categorical
    parts: dict[str, Slice]
    findings: list[Finding]

    @classmethod
    def of(cls, review: Review, column: str) -> Self:
        config, predictions = review.config, review.predictions
        levels = predictions.loans.segments[column].remove_unused_categories()
        findings: list[Finding] = []
        if column not in config.data.segments:  # a segment's levels are already those that may be shown
            levels, findings = _shown_levels(column, levels, review)
        [name] = segment_names([column])
        parts = {level: Slice(predictions, config, rows, Place(POOLED, name, level)) for level, rows in groups(levels)}
        return cls(column, levels, parts, findings)

    @cached_property
    def large(self) -> list[str]:
        """Return the groups that are compared with each other. There are none, or at least two."""
        large = [level for level, part in self.parts.items() if part.sample.equivalent_obligors >= FEWEST_TO_COMPARE]
        return large if len(large) > 1 else []


def _shown_levels(column: str, levels: pd.Categorical, review: Review) -> tuple[pd.Categorical, list[Finding]]:
    said = []
    if len(levels.categories) > MOST_GROUPS and (banded := _in_bands(levels)) is not None:
        levels = banded
        said.append(f"The protected column {column} holds numbers, so its groups are bands of about equal size.")
        said.append("For other groups, protect a column of `data.derive`.")
    sizes = np.bincount(levels.codes, minlength=len(levels.categories))
    surplus = np.argsort(np.argsort(-sizes, kind="stable")) >= MOST_GROUPS
    levels, count = pool_levels(levels, review.predictions.loans.obligor, surplus)
    if count:
        which = f"groups of {column}, {count:,} in all, are" if count > 1 else f"group of {column} is"
        said.append(f"The smallest {which} shown as '{levels.categories[-1]}'.")
    return levels, [Finding(POOLED_LEVELS, " ".join(said), column, severity="note")] if said else []


def _in_bands(levels: pd.Categorical) -> pd.Categorical | None:
    """Return numbers, such as ages, in bands. Each is named by its inner edges, since an extreme is one person's."""
    numbers = pd.to_numeric(levels.categories, errors="coerce").to_numpy(float)
    if (np.isnan(numbers) & (levels.categories != MISSING_LEVEL)).any():
        return None
    values = numbers[levels.codes]
    ascending = np.sort(values[~np.isnan(values)])
    edges = ascending[starts_between_ties(ascending, BANDS)]
    inner = [f"{low:g} to under {high:g}" for low, high in pairwise(edges)]
    labels = [f"under {edges[0]:g}", *inner, f"{edges[-1]:g} and over", MISSING_LEVEL]
    codes = np.where(np.isnan(values), len(labels) - 1, np.searchsorted(edges, values, "right"))
    return pd.Categorical.from_codes(codes, labels).remove_unused_categories()
