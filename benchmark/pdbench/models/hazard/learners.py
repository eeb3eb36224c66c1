"""How the features move one hazard, in each band of the horizon. Its level by month is no concern of theirs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import repeat
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pdbench.metrics.logistic import fit_logistic, log_odds
from pdbench.models.estimator import Columns, Records, Threads
from pdbench.models.grid import is_amount
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Feature, Floats, Ints

BANDS = np.array([0, 6, 12, 24, 36, 60, 120, 240, 600])
"""Months. The effect of a feature is constant from one to the next."""
BAND = "(months ahead)"
BAND_RIDGE = 10.0  # as if a feature's weight differed between bands by about a third
# A split must gain more than chance gives the best of some thousand. That takes the place of a search on holdouts.
BOOSTING: dict[str, Any] = {
    "additive_start": 1.0,
    "gamma": 18.0,
    "max_depth": 4,
    "learning_rate": 0.35,
    "colsample_bynode": 1.0,
    "max_bin": 128,
    "good_groups": 1,
}


def band_of(months: Any) -> Any:
    return np.searchsorted(BANDS, months) - 1


def aged(frame: pd.DataFrame, age: Feature | None, bands: Any) -> pd.DataFrame:
    """Return the loans as old as they are in the middle of a band."""
    if not age:
        return frame
    ages = frame[age.name].to_numpy(float)
    later = ages + (BANDS[bands] + BANDS[bands + 1]) / 2
    return frame.assign(**{age.name: np.where(is_amount(ages, age.special), later, ages)})


@dataclass
class RelativeRisk:
    """A learner's terms, weighed anew in each band, since what was known on a loan's date fades."""

    learner: Any
    weights: list[list[float]] = field(default_factory=list)
    """A row a band, and a column a term."""

    estimator: ClassVar[str]

    def log_odds(self, frame: pd.DataFrame, bands: Any) -> Floats:
        """Return each loan's log-odds in its band, against others of that band."""
        (cells,) = self.learner.cells_of_versions([_in_band(frame, self._learnt(bands))], ())
        return np.einsum("ij,ji->i", np.array(self.weights).take(self._learnt(bands), axis=0), self._terms(cells))

    def in_each_band(self, frame: pd.DataFrame, age: Feature | None, last_band: int) -> Iterator[Floats]:
        """Yield all loans' log-odds band by band. Their terms are made again only if the band can change them."""
        bands = range(last_band + 1)
        differing = {BAND, age and age.name} & self.learner.used_features
        frames = (_in_band(aged(frame, age, band), self._learnt(band)) for band in bands)
        terms = map(self._terms, self.learner.cells_of_versions(frames, differing))
        for band, own in zip(bands, terms if differing else repeat(next(terms)), strict=False):
            yield np.einsum("j,ji->i", self.weights[self._learnt(band)], own)

    def fit(
        self, frame: pd.DataFrame, features: list[Feature], bands: Ints, sample: DevelopmentSample, threads: Threads
    ) -> None:
        raise NotImplementedError

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        """Return how far each feature moves these loans' log-odds in a band."""
        raise NotImplementedError

    def _terms(self, cells: Columns) -> Floats:
        raise NotImplementedError

    def _learnt(self, bands: Any) -> Any:
        """Past the last band that was learnt, that one holds."""
        return np.minimum(bands, len(self.weights) - 1)

    def _by_band(self, cells: Columns, bands: Ints, sample: DevelopmentSample, pooled: Floats) -> Floats:
        """Refit the terms' weights in each band, pulled towards the `pooled` ones. One may fade away, but not turn."""
        terms = np.vstack([np.ones(len(bands)), self._terms(cells)])
        start = np.r_[0.0, pooled]
        ridge = np.r_[1e-6, np.full(len(pooled), BAND_RIDGE)]
        weights = sample.fitting_weights()
        fits = (
            fit_logistic(terms.take(rows, axis=1), sample.defaulted[rows], weights[rows], start=start, ridge=ridge)
            for rows in (np.flatnonzero(bands == band) for band in range(bands.max() + 1))
        )
        slopes = np.array([fit.coefficients[1:] for fit in fits])
        return np.where(slopes * pooled > 0, slopes, 0.0)


class Trees(RelativeRisk):
    """The band is one more feature, and the only term is the trees' log-odds."""

    estimator = "pdbench.models.boosting.model:BoostedTrees"

    def fit(
        self, frame: pd.DataFrame, features: list[Feature], bands: Ints, sample: DevelopmentSample, threads: Threads
    ) -> None:
        columns = self.learner.quantise(_in_band(frame, bands), [*features, Feature(BAND, "numeric")], sample)
        self.learner.learn(columns, sample, threads)
        slopes = self._by_band(columns, bands, sample, np.ones(1))
        # On their own loans, trees look as if they should be steeper in every band.
        self.weights = (slopes / max(slopes[bands].mean(), 1.0)).tolist()

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        parts = self.learner.contributions(_in_band(frame, band))
        (weight,) = self.weights[band]
        return [{"feature": name, "effect": weight * _spread(part)} for name, part in parts.items() if name != BAND]

    def _terms(self, cells: Columns) -> Floats:
        return log_odds(self.learner.pds_of_cells(cells))[None]


class Scorecard(RelativeRisk):
    """One set of bins serves every band, and each feature's WOE is a term."""

    estimator = "pdbench.models.scorecard.model:WoeLogistic"

    def fit(
        self, frame: pd.DataFrame, features: list[Feature], bands: Ints, sample: DevelopmentSample, threads: Threads
    ) -> None:
        columns = self.learner.quantise(frame, features, sample)
        self.learner.learn(columns, sample, threads)
        self.weights = self._by_band(columns, bands, sample, np.array([*self.learner.coefficients_.values()])).tolist()

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        (cells,) = self.learner.cells_of_versions([frame], ())
        terms = zip(self.learner.coefficients_, self.weights[band], self._terms(cells), strict=True)
        return [{"feature": name, "coefficient": slope, "effect": _spread(slope * woe)} for name, slope, woe in terms]

    def _terms(self, cells: Columns) -> Floats:
        binned = {bins.grid.name: (bins, own) for bins, own in zip(self.learner.bins_, cells, strict=True)}
        terms = np.empty((len(self.learner.coefficients_), len(cells[0])))
        for term, name in zip(terms, self.learner.coefficients_, strict=True):
            bins, own = binned[name]
            term[:] = bins.woe_of_cell.take(own)
        return terms


RISKS: dict[str, type[RelativeRisk]] = {"xgboost": Trees, "woe_logistic": Scorecard}


def new_risk(
    learner: str, params: Mapping[str, Any], monotone: Mapping[str, str], seed: int, trees: int
) -> RelativeRisk:
    if learner == "xgboost":
        searches = params.keys() & {"learning_rate", "early_stopping_rounds"}
        params = BOOSTING | ({} if searches else {"n_estimators": trees}) | dict(params)
    risk = RISKS[learner]
    return risk(resolve_name(risk.estimator)(**params, monotone=monotone, random_state=seed))


def _in_band(frame: pd.DataFrame, bands: Any) -> pd.DataFrame:
    return frame.assign(**{BAND: np.broadcast_to(bands, len(frame)).astype(float)})


def _spread(parts: Floats) -> float:
    return float(np.abs(parts - parts.mean()).mean())
