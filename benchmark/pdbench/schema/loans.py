"""The core types: loans with their outcomes, weights and obligors, and the features beside them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pdbench.schema.derived import SourceColumns
from pdbench.schema.findings import Finding
from pdbench.schema.provenance import PLAIN_SOURCE, Provenance

if TYPE_CHECKING:
    from pdbench.schema.lifetime import LifetimeData
    from pdbench.schema.roster import Roster

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
Ints = NDArray[np.integer[Any]]
Dates = NDArray[np.datetime64]
Rows = slice | Ints

MISSING_LEVEL = "(missing)"
# SAS's special missing values travel as numbers no real amount takes, each exact in float32.
SAS_MISSING = {f".{letter}": -(2.0**100) * (32 + i) for i, letter in enumerate("_ABCDEFGHIJKLMNOPQRSTUVWXYZ")}
SAS_NAMES = {code: name for name, code in SAS_MISSING.items()}


def evenly_spread(count: int, at_most: int) -> Ints:
    """Return positions below `count`, evenly spaced, so that time-ordered loans are sampled from every period."""
    return np.arange(min(count, at_most)) * count // max(min(count, at_most), 1)


@dataclass(frozen=True)
class Loans:
    """Everything about each row but its features, in an order that does not depend on the file's.

    Dated loans are sorted by date, so a time window is a slice.
    """

    row: Ints
    """Position among the source's data rows, from 0."""
    defaulted: Flags
    date: Dates | None = None
    weight: Floats | None = None
    obligor: Ints | None = None
    """Codes from 0, in the order of the sorted labels."""
    exposure: Floats | None = None
    lgd: Floats | None = None
    realised_loss: Floats | None = None
    default_date: Dates | None = None
    mature: Flags | None = None
    """Set only when immature cohorts were kept for monitoring; `defaulted` means nothing where it is false."""
    sample: pd.Categorical | None = None
    """With `split.column`: train, calibration or test."""
    segments: dict[str, pd.Categorical] = field(default_factory=dict)
    """Levels are text and never null. Holds `data.segments` and every `by:` column."""
    scores: dict[str, Floats] = field(default_factory=dict)
    """By scored model: its PDs or, for a rank, a score on which higher is riskier."""
    labels: dict[str, Any] = field(default_factory=dict)
    """The id and obligor columns as the source has them, by column name."""
    last_day: Dates | None = None
    """Where only a month, quarter or year is known, its last day. `date` is then its first."""
    loan: Ints | None = None
    """Set for a split with no full gap, if some rows are the same loan: a code for each loan, -1 for unknown."""
    snapshot: Ints | None = None
    """Set for a panel: a code for each row's reference date."""
    production: dict[str, Floats] = field(default_factory=dict)
    """By reconciled model: what production recorded, NaN for nothing."""

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: Rows | Flags) -> Self:
        def pick(column: Any) -> Any:
            if isinstance(column, dict):
                return {name: values[rows] for name, values in column.items()}
            return None if column is None else column[rows]

        return type(self)(**{each.name: pick(getattr(self, each.name)) for each in fields(self)})


class Written(NamedTuple):
    """How the source held a feature."""

    dtype: Literal["float64", "whole", "digits", "flag", "text", "category"]
    """`digits` is text that was read as numbers."""
    levels: dict[str, Any]
    """Each level as it was written, such as " 36 months" for "36 months". None where pandas would read a blank."""


@dataclass(frozen=True)
class Feature:
    name: str
    kind: Literal["numeric", "categorical"]
    special: tuple[float, ...] = ()
    """Codes that are not amounts: the config's, and any of `SAS_MISSING` that the column holds."""
    dates: bool | None = field(default=None, compare=False)
    """Whether the numbers are dates, as days since 1970. None for a category, and in format 1."""
    written: Written | None = field(default=None, compare=False, repr=False)
    """Set only in a study, for the inputs of external models."""

    def to_json(self) -> dict[str, Any]:
        record = {"name": self.name, "kind": self.kind, "special": list(map(float, self.special))}
        # A saved model's fingerprint covers this record, so what an older one lacks must stay out of it.
        return record if self.dates is None else record | {"dates": self.dates}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return cls(record["name"], record["kind"], tuple(record["special"]), record.get("dates"))


class Features(Protocol):
    """The feature matrix, row for row beside `Loans`, wherever it is held."""

    @property
    def described(self) -> dict[str, Feature]: ...

    def window(self, rows: Rows, names: Sequence[str]) -> pd.DataFrame:
        """Return float64 columns (NaN is missing, never infinite) and categoricals of text with sorted levels."""


@dataclass(frozen=True)
class Book:
    """What was read, and an account of every row that was left out or changed."""

    loans: Loans
    features: Features
    rows_read: int
    exclusions: dict[str, int]
    """Rows left out, by reason. With the loans, they add up to `rows_read`."""
    changes: dict[str, int]
    """Values read as something other than what was written, by description."""
    findings: list[Finding]
    sha256: str
    files: dict[str, str]
    """SHA-256 of each file read, by absolute path. Empty for a DataFrame."""
    provenance: Provenance = PLAIN_SOURCE
    loans_read: int | None = None
    """With `count`: the loans that the rows read stand for. `exclusions` then counts loans, and adds up to this."""
    sources: SourceColumns = field(default_factory=SourceColumns)
    """The source's own columns behind the models' derived inputs."""
    lifetime: "LifetimeData | None" = None
    roster: "Roster | None" = None
