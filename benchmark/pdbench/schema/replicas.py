"""A frozen model's own output beside production's, on the loans of a book."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pdbench.schema.loans import Flags, Floats, Ints

UNITS = {"points": "points", "pd": "of PD", "percent": "percentage points", "rank": "units"}


def amount(size: float, unit: str) -> str:
    """Return a difference between two outputs in words, such as "0.00005 of PD"."""
    return f"{np.format_float_positional(size, 3, fractional=False, trim='-')} {UNITS[unit]}"


class Binned(NamedTuple):
    """One characteristic of a table of points."""

    of_loans: Ints
    labels: Sequence[str]
    points: Floats
    missing: int
    """The bin of blanks, or -1."""
    zero: int
    """The bin of the amount 0, or -1."""


@dataclass(frozen=True)
class Replica:
    """Each array has an entry for every loan of the book."""

    column: str
    unit: str
    """`points`, `pd`, `percent` or `rank`: that of `own`, `production` and `tolerance`."""
    tolerance: float
    own: Floats
    """NaN for a loan from before production ran the model."""
    production: Floats
    """NaN where it recorded none."""
    point_gaps: Floats | None = None
    """For a model on a scale of points: production's score less its own, whatever the column's unit."""
    bins: dict[str, Binned] = field(default_factory=dict)
    """For a table of points that some loan does not reconcile with."""

    @cached_property
    def gaps(self) -> Floats:
        return self.production - self.own

    @cached_property
    def compared(self) -> Flags:
        return ~np.isnan(self.gaps)

    @cached_property
    def unscored(self) -> Flags:
        return ~np.isnan(self.own) & np.isnan(self.production)

    @cached_property
    def mismatched(self) -> Flags:
        """A difference of just the tolerance is within it, whichever way the arithmetic rounds."""
        return np.abs(self.gaps) > self.tolerance + 1e-9 * np.abs(self.own)
