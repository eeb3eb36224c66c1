"""How the features move one hazard, in each band of the horizon. Its level by month is no concern of theirs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from pdbench.metrics.logistic import fit_logistic, log_odds
from pdbench.models.estimator import Records, Threads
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
        bands = np.broadcast_to(bands, len(frame))
        return np.einsum("ij,ji->i", np.array(self.weights)[bands], self._terms(frame, bands))

    def fit(
        self, frame: pd.DataFrame, features: list[Feature], bands: Ints, sample: DevelopmentSample, threads: Threads
    ) -> None:
        raise NotImplementedError

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        """Return how far each feature moves these loans' log-odds in a band."""
        raise NotImplementedError

    def _terms(self, frame: pd.DataFrame, bands: Ints) -> Floats:
        raise NotImplementedError

    def _by_band(self, frame: pd.DataFrame, bands: Ints, sample: DevelopmentSample, pooled: Floats) -> Floats:
        """Refit the terms' weights in each band, pulled towards the `pooled` ones. One may fade away, but not turn."""
        terms = np.vstack([np.ones(len(bands)), self._terms(frame, bands)])
        start = np.r_[0.0, pooled]
        ridge = np.r_[1e-6, np.full(len(pooled), BAND_RIDGE)]
        weights = sample.fitting_weights()
        fits = (
            fit_logistic(terms[:, rows], sample.defaulted[rows], weights[rows], start=start, ridge=ridge)
            for rows in (bands == band for band in range(bands.max() + 1))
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
        slopes = self._by_band(frame, bands, sample, np.ones(1))
        # On their own loans, trees look as if they should be steeper in every band.
        self.weights = (slopes / max(slopes[bands].mean(), 1.0)).tolist()

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        parts = self.learner.contributions(_in_band(frame, band))
        (weight,) = self.weights[band]
        return [{"feature": name, "effect": weight * _spread(part)} for name, part in parts.items() if name != BAND]

    def _terms(self, frame: pd.DataFrame, bands: Ints) -> Floats:
        return log_odds(self.learner.predict_proba(_in_band(frame, bands))[:, 1])[None]


class Scorecard(RelativeRisk):
    """One set of bins serves every band, and each feature's WOE is a term."""

    estimator = "pdbench.models.scorecard.model:WoeLogistic"

    def fit(
        self, frame: pd.DataFrame, features: list[Feature], bands: Ints, sample: DevelopmentSample, threads: Threads
    ) -> None:
        self.learner.learn(self.learner.quantise(frame, features, sample), sample, threads)
        self.weights = self._by_band(frame, bands, sample, np.array([*self.learner.coefficients_.values()])).tolist()

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        terms = zip(self.learner.coefficients_, self.weights[band], self._terms(frame, np.array(band)), strict=True)
        return [{"feature": name, "coefficient": slope, "effect": _spread(slope * woe)} for name, slope, woe in terms]

    def _terms(self, frame: pd.DataFrame, bands: Ints) -> Floats:
        return self.learner.woe(frame)[list(self.learner.coefficients_)].to_numpy().T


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
