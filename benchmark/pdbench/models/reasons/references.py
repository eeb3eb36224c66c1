"""What a saved model keeps of the applicants that loans are set against. It holds no single loan."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdbench.metrics.disclosure import count_obligors
from pdbench.metrics.quantiles import quantiles
from pdbench.metrics.scores import sort
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Floats, Ints, evenly_spread

Against = Literal["average", "cutoff"]
FEWEST_APPLICANTS = 100
NEAR_THE_CUTOFF = 0.05  # of the applicants
TYPICAL = 10


@dataclass(frozen=True)
class Applicants:
    """The loans from which a reference is made."""

    rows: Ints
    weight: Floats | None = None
    obligor: Ints | None = None

    def take(self, rows: Ints) -> "Applicants":
        weight = None if self.weight is None else self.weight[rows]
        return Applicants(self.rows[rows], weight, None if self.obligor is None else self.obligor[rows])

    def at_most(self, count: int) -> "Applicants":
        return self.take(evenly_spread(len(self.rows), count))

    def just_approved(self, pds: Floats, cutoff: float) -> "Applicants":
        """Return those at the cut-off or just under it. Where too few are approved, the nearest others make it up."""
        nearest_first = sort(np.abs(pds - cutoff) + (pds > cutoff))[0]
        return self.take(nearest_first[: max(FEWEST_APPLICANTS, round(NEAR_THE_CUTOFF * len(pds)))])

    @property
    def obligors(self) -> int:
        return len(self.rows) if self.obligor is None else len(np.unique(self.obligor))


@dataclass(frozen=True)
class Reference:
    """One of the two is filled, by feature."""

    means: dict[str, float] = field(default_factory=dict)
    """The applicants' mean contribution, in log-odds."""
    typical: dict[str, list[float | str | None]] = field(default_factory=dict)
    """For a model with no contributions of its own: the values of some made-up applicants."""

    @classmethod
    def of_contributions(cls, contributions: Mapping[str, Floats], applicants: Applicants) -> "Reference":
        return cls({name: float(np.average(each, weights=applicants.weight)) for name, each in contributions.items()})

    @classmethod
    def of_values(cls, frame: pd.DataFrame, applicants: Applicants) -> "Reference":
        """Deal each feature's quantiles out afresh, so that no made-up applicant resembles a real one."""
        random = np.random.default_rng(0)
        typical = {name: _quantiles(frame[name], applicants) for name in frame}
        return cls(typical={name: [each[at] for at in random.permutation(TYPICAL)] for name, each in typical.items()})


def _quantiles(column: pd.Series, applicants: Applicants) -> list[Any]:
    """Return the middle value of each tenth. One that few obligors share is rounded or, if a level, replaced."""
    codes, values = pd.factorize(column, sort=True, use_na_sentinel=False)
    order = np.argsort(codes, kind="stable")
    reached = None if applicants.weight is None else np.r_[0, applicants.weight[order].cumsum()]
    middles = quantiles(codes[order], (np.arange(TYPICAL) + 0.5) / TYPICAL, reached).astype(int)
    obligors = count_obligors(codes, len(values), applicants.obligor)

    def shown(code: int) -> float | str | None:
        value = values[code]
        if pd.isna(value):
            return None
        if obligors[code] >= FEWEST_OBLIGORS:
            return value if isinstance(value, str) else float(value)
        if isinstance(value, str):
            return shown(int(obligors.argmax())) if obligors.max() >= FEWEST_OBLIGORS else None
        return float(f"{value:.3g}")

    return [shown(code) for code in middles]
