"""A fitted scorecard's points, as they are and as whole numbers, and what rounding them costs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from pdbench.metrics import gini
from pdbench.models.points.labels import OTHER_LEVELS
from pdbench.models.sample import DevelopmentSample
from pdbench.models.scorecard.binning import Bins
from pdbench.schema.loans import Floats, Ints


@dataclass(frozen=True)
class Points:
    """A loan's score is `base` plus the points of its bin of each feature."""

    bins: list[Bins]
    of_bins: list[Floats]
    scale: Mapping[str, float]
    """`points`, `odds` and `pdo`."""
    base: float = 0.0

    @classmethod
    def of(cls, bins: list[Bins], slopes: list[float], intercept: float, scale: Mapping[str, float]) -> Self:
        """Share the intercept out equally among the features, if there are any."""
        factor = scale["pdo"] / math.log(2)
        base = scale["points"] - factor * (math.log(scale["odds"]) + intercept)
        of_bins = [
            base / len(bins) - factor * slope * np.array(each.woe) for each, slope in zip(bins, slopes, strict=True)
        ]
        return cls(bins, of_bins, scale, 0.0 if bins else base)

    def whole(self) -> Self:
        """Round each bin's points. The base score gives back what that took from the average training loan."""
        rounded = [np.round(points) + 0.0 for points in self.of_bins]
        lost = (
            np.average(exact - whole, weights=np.add(bins.goods, bins.bads))
            for bins, exact, whole in zip(self.bins, self.of_bins, rounded, strict=True)
        )
        return replace(self, of_bins=rounded, base=float(round(self.base + sum(lost))))

    def table(self) -> pd.DataFrame:
        """Return the columns `feature`, `bin` and `points`, as a `scorecard` model reads them."""
        rows = [("base score", "", self.base)]
        for bins, of_bins in zip(self.bins, self.of_bins, strict=True):
            for cells, points in zip(bins.cells_of_bins(), of_bins.tolist(), strict=True):
                label = OTHER_LEVELS if cells == [bins.grid.unseen] else bins.label(cells, "|")
                rows.append((bins.grid.name, label, points))
        return pd.DataFrame(rows, columns=["feature", "bin", "points"])

    def cost_of_rounding(self, cells: Mapping[str, Ints], sample: DevelopmentSample) -> dict[str, float]:
        """Return what `whole` changes for the loans that fall in these cells of each feature."""
        exact, whole = (each._scores(cells, len(sample)) for each in (self, self.whole()))
        exact_pds, whole_pds = self._pds(exact), self._pds(whole)
        exact_gini, whole_gini = (gini(sample.defaulted, -each, sample.sampling_weights) for each in (exact, whole))
        return {
            "gini_change": whole_gini - exact_gini,
            "log_loss_change": sample.log_loss(whole_pds) / sample.log_loss(exact_pds) - 1,
            "mean_score_change": float(np.average(np.abs(whole - exact), weights=sample.sampling_weights)),
            "largest_score_change": float(np.abs(whole - exact).max()),
        }

    def _scores(self, cells: Mapping[str, Ints], loans: int) -> Floats:
        scores = np.full(loans, self.base)
        for bins, points in zip(self.bins, self.of_bins, strict=True):
            scores += points.take(bins.bin_of_cell).take(cells[bins.grid.name])
        return scores

    def _pds(self, scores: Floats) -> Floats:
        return expit((self.scale["points"] - scores) * math.log(2) / self.scale["pdo"] - math.log(self.scale["odds"]))
