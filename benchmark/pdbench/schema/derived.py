"""What is kept of the columns that derived inputs are computed from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Floats = NDArray[np.float64]

Kinds = dict[str, dict[str, str]]
"""By column, and by each way in which expressions use it: `number`, `date`, `text` or `truth`."""


class KeptColumns(NamedTuple):
    """Columns as the source holds them, from which changed loans are computed again."""

    values: Mapping[str, Any]
    labels: Mapping[str, Any]
    decimal: str | None
    kinds: Kinds
    order: NDArray[np.integer[Any]] = np.empty(0, int)
    """Each loan's row in them."""


@dataclass(frozen=True)
class SourceColumns:
    """The source's own columns behind the models' derived inputs, row for row beside the loans."""

    values: Mapping[str, Floats | pd.Categorical] = field(default_factory=dict)
    """Those of numbers and of text. A special code is NaN."""
    kinds: Kinds = field(default_factory=dict)
    kept: KeptColumns | None = None
    """Set for a config with `challenge:`."""

    def at(self, rows: slice | NDArray[np.integer[Any]]) -> dict[str, Floats | pd.Categorical]:
        return {name: values[rows] for name, values in self.values.items()}
