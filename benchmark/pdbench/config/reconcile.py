"""The `reconcile:` section of a frozen model."""

from typing import Literal, Self

from pydantic import Field, model_validator

from pdbench.config.data import FirstDay
from pdbench.config.section import Name, Section
from pdbench.support.errors import InputError


class Reconcile(Section):
    """A comparison, loan by loan, of a frozen model with the scores that production recorded."""

    column: Name
    """Production's output, in the data or in `data.scores`."""
    tolerance: float | None = Field(None, ge=0)
    """The largest difference that counts as equal, in the column's units. Default: 0.5 points, or 0.00005 of PD, or
    half the last digit of PDs that were stored with two or three decimals."""
    kind: Literal["pd", "percent", "points"] | None = None
    """What the column holds. Default: what the model gives, or PDs for a `scorecard` if it lies between 0 and 1."""
    points: float | None = None
    """For `points` beside a model that has no scale: the score at which the odds are `odds` goods to one bad."""
    odds: float | None = Field(None, gt=0)
    """With `points`: goods per bad there."""
    pdo: float | None = Field(None, gt=0)
    """With `points`: points that double the odds."""
    since: FirstDay | None = None
    """First day, or month, on which production ran the model. Default: the day after its `developed_until`."""

    @model_validator(mode="after")
    def _scale_is_whole(self) -> Self:
        given = [each is not None for each in (self.points, self.odds, self.pdo)]
        if any(given) and not (all(given) and self.kind == "points"):
            raise InputError("a scale needs all of `kind: points`, `points`, `odds` and `pdo`. Add the rest.")
        return self
