"""How the features move one hazard, in each band of the horizon. Its level by month is no concern of theirs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from pdbench.metrics.logistic import fit_logistic, log_odds
from pdbench.models.estimator import Estimator, Records, Threads
from pdbench.models.grid import is_amount
from pdbench.models.sample import DevelopmentSample
from pdbench.schema.loans import Feature, Floats, Ints

BANDS = np.array([0, 6, 12, 24, 36, 60, 120, 240, 600])
"""Months. The effect of a feature is constant from one to the next."""
BAND = "(months ahead)"
LEARNERS = {
    "xgboost": "pdbench.models.boosting.model:BoostedTrees",
    "woe_logistic": "pdbench.models.scorecard.model:WoeLogistic",
}
BAND_RIDGE = 10.0  # as if a feature's weight differed between bands by about a third
EXPLAINED_LOANS = 500


def band_of(months: Any) -> Any:
    return np.searchsorted(BANDS, months) - 1


def new_learner(name: str, params: Mapping[str, Any], monotone: Mapping[str, str], seed: int) -> Estimator:
    return resolve_name(LEARNERS[name])(**params, monotone=monotone, random_state=seed)


def boosting_settings(events: int) -> dict[str, Any]:
    """Return trees for this many events. Sampled loan-months are balanced, so one rule serves, and no search."""
    return {
        "max_depth": 2 if events < 1_000 else 3 if events < 5_000 else 4,
        "n_estimators": int(np.clip(np.sqrt(events) * 0.8, 25, 100)),
        "learning_rate": 0.15,
        "colsample_bynode": 0.5,
        "min_child_weight": float(np.clip(events / 100, 2, 30)),
        "good_groups": 1,
    }


def aged(frame: pd.DataFrame, age: Feature | None, bands: Any) -> pd.DataFrame:
    """Return the loans as old as they are in the middle of a band."""
    if not age:
        return frame
    ages = frame[age.name].to_numpy(float)
    later = ages + (BANDS[bands] + BANDS[bands + 1]) / 2
    return frame.assign(**{age.name: np.where(is_amount(ages, age.special), later, ages)})


@dataclass
class RelativeRisk:
    """A fitted learner. Trees take the band as a feature, and a scorecard weighs its features anew in each."""

    learner: Any
    coefficients: list[list[float]] | None = None
    """Of a scorecard: a row a band, and a column for each feature that it kept."""

    def fit(
        self, frame: pd.DataFrame, features: list[Feature], bands: Ints, sample: DevelopmentSample, threads: Threads
    ) -> None:
        learner = self.learner
        is_scorecard = hasattr(learner, "woe")
        if not is_scorecard:
            frame, features = frame.assign(**{BAND: bands.astype(float)}), [*features, Feature(BAND, "numeric")]
        learner.learn(learner.quantise(frame, features, sample), sample, threads)
        if is_scorecard:
            self.coefficients = self._by_band(self._woe(frame), bands, sample)

    def log_odds(self, frame: pd.DataFrame, bands: Any) -> Floats:
        """Return each loan's log-odds in its band, against others of that band."""
        bands = np.broadcast_to(bands, len(frame))
        if self.coefficients is None:
            return log_odds(self.learner.predict_proba(frame.assign(**{BAND: bands.astype(float)}))[:, 1])
        return np.einsum("ij,ji->i", np.array(self.coefficients)[bands], self._woe(frame))

    def effects(self, frame: pd.DataFrame, band: int) -> Records:
        """Return how far each feature moves these loans' log-odds in a band."""
        frame = frame.iloc[:: len(frame) // EXPLAINED_LOANS + 1]
        if self.coefficients is None:
            importance = self.learner.explain(frame.assign(**{BAND: float(band)}))["importance"]
            sizes = importance[importance.feature != BAND].rename(columns={"mean_abs_shap": "effect"})
            return sizes.to_dict("records")
        return [
            {"feature": name, "coefficient": slope, "effect": float(np.abs(slope * (woe - woe.mean())).mean())}
            for name, slope, woe in zip(
                self.learner.coefficients_, self.coefficients[band], self._woe(frame), strict=True
            )
        ]

    def _woe(self, frame: pd.DataFrame) -> Floats:
        return self.learner.woe(frame)[list(self.learner.coefficients_)].to_numpy().T

    def _by_band(self, woe: Floats, bands: Ints, sample: DevelopmentSample) -> list[list[float]]:
        """Refit the coefficients in each band, pulled towards the pooled ones. One may fade away, but not turn."""
        pooled = np.array(list(self.learner.coefficients_.values()))
        terms = np.vstack([np.ones(len(bands)), woe])
        start = np.r_[self.learner.intercept_, pooled]
        ridge = np.r_[1e-6, np.full(len(pooled), BAND_RIDGE)]
        weights = sample.fitting_weights()
        coefficients = []
        for rows in (bands == band for band in range(bands.max() + 1)):
            fit = fit_logistic(terms[:, rows], sample.defaulted[rows], weights[rows], start=start, ridge=ridge)
            slopes = fit.coefficients[1:]
            coefficients.append(np.where(slopes * pooled > 0, slopes, 0.0).tolist())
        return coefficients
