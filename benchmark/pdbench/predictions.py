"""The predictions: everything before them makes PDs, and everything after them judges PDs."""

from dataclasses import dataclass, field

import pandas as pd

from pdbench.loans import Floats, Loans


@dataclass(frozen=True)
class Reference:
    """Each model's scores on a fixed sample of one fold's training window: the baseline of stability."""

    loans: Loans
    scores: dict[str, Floats]


@dataclass(frozen=True)
class Predictions:
    """Every model's scores on the same test loans, fold after fold."""

    loans: Loans
    fold: pd.Categorical
    scores: dict[str, Floats]
    """By model, the champion first: PDs, unless the model is in `ranks`."""
    champion: str
    ranks: frozenset[str] = frozenset()
    """Models that only order loans, with higher riskier."""
    recalibrated: str | None = None
    """Name of the champion recalibrated, which is not a challenger."""
    references: dict[str, Reference] = field(default_factory=dict)
    """By fold. Empty when the study has no training window."""

    @property
    def pds(self) -> dict[str, Floats]:
        return {name: scores for name, scores in self.scores.items() if name not in self.ranks}

    @property
    def challengers(self) -> list[str]:
        return [name for name in self.scores if name not in (self.champion, self.recalibrated)]
