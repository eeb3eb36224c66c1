"""The predictions: everything before them makes PDs, and everything after them judges PDs."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pdbench.schema.loans import Floats, Ints, Loans

if TYPE_CHECKING:
    from pdbench.schema.lifetime import TermStructures


@dataclass(frozen=True)
class Reference:
    """Each model's scores on a fixed sample of one fold's training window: the baseline of stability."""

    loans: Loans
    scores: dict[str, Floats]
    rows: Ints
    """Each loan's position in the book."""


@dataclass(frozen=True)
class Predictions:
    """Every model's scores on the same test loans, fold after fold."""

    loans: Loans
    rows: Ints
    """Each loan's position in the book, and so among the features."""
    fold: pd.Categorical
    scores: dict[str, Floats]
    """By model, the champion first: PDs, unless the model is in `ranks`."""
    champion: str
    ranks: frozenset[str] = frozenset()
    """Models that only order loans, with higher riskier."""
    recalibrated: str | None = None
    """Name of the champion recalibrated, which is not a challenger."""
    cross_fitted: bool = False
    """Whether that recalibration was cross-fitted on the test loans, for want of a calibration window."""
    references: dict[str, Reference] = field(default_factory=dict)
    """By fold. Empty when the study has no training window."""
    lifetime: "TermStructures | None" = None

    @property
    def pds(self) -> dict[str, Floats]:
        return {name: scores for name, scores in self.scores.items() if name not in self.ranks}

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.scores if name not in (self.champion, self.recalibrated)]

    def table(self, *, date: str | None, weight: str | None, exposure: str | None) -> pd.DataFrame:
        """Return a row a loan, in the source's order within each fold, under the source's column names."""
        loans = self.loans
        own = {"row": loans.row, "fold": self.fold, "defaulted": loans.defaulted.astype(np.int8)}
        scores = {f"{'score' if name in self.ranks else 'pd'}:{name}": values for name, values in self.scores.items()}
        scores |= self.lifetime.columns() if self.lifetime else {}
        roles = {date: loans.date, weight: loans.weight, exposure: loans.exposure}
        given = loans.labels | {name: values for name, values in roles.items() if name and values is not None}
        given |= {name: levels for name, levels in loans.segments.items() if name not in given}
        renamed = {f"data:{name}" if name in own or name in scores else name: values for name, values in given.items()}
        places = self.fold.codes.astype(np.int64) * (int(loans.row.max(initial=0)) + 1) + loans.row
        order = np.argsort(places, kind="stable")  # the loans of a group share a row
        return pd.DataFrame({name: values.take(order) for name, values in (own | renamed | scores).items()}, copy=False)
