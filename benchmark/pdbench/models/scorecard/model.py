"""Logistic regression on weights of evidence."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from pdbench.config.models import Range
from pdbench.config.section import check_known
from pdbench.models.estimator import Columns, Estimator, Records, Threads, check_monotone, take
from pdbench.models.grid import Grid, as_text
from pdbench.models.partitions import PartitionedColumns, Workers
from pdbench.models.sample import MANY_DEFAULTS, DevelopmentSample
from pdbench.models.scorecard.binning import CELLS, Bins, Rules, fit_bins, fixed_grid
from pdbench.models.scorecard.points import Points
from pdbench.models.scorecard.regression import Regression, RegressionFit
from pdbench.models.scorecard.signs import NEGLIGIBLE, cost_of_dropping, thinned
from pdbench.models.scorecard.spec import ScorecardParams, Trend, WrongSigns
from pdbench.models.scorecard.tables import BINS, COEFFICIENTS, ROUNDING, SELECTION, SIGN_COST
from pdbench.schema.loans import Feature, Floats
from pdbench.support.errors import InputError

MIN_BIN_SHARE = 0.005  # a rare flag can be decisive, and shrinkage guards against thin bins that are not


def default_settings(events: float) -> dict[str, Any]:
    """Return the settings for a training window with this effective number of defaults."""
    return {
        "max_bins": 12 if events < MANY_DEFAULTS else 20,
        "min_bin_share": MIN_BIN_SHARE,
        "trend": "auto",
        "shrinkage": 2.0,
        "min_iv": round(min(0.02, 3 / events), 5),
        "max_correlation": 0.95,
        "wrong_signs": "drop",
        "ridge": 10.0,
        "optimism": 1.0,
        "points": 600.0,
        "odds": 50.0,
        "pdo": 20.0,
    }


@dataclass(repr=False, eq=False, kw_only=True)
class WoeLogistic(Estimator):
    """A scorecard: optimal bins, a selection of features, and logistic regression on their WOE.

    The arguments are those of a `woe_logistic` model in the config; one left as None is chosen from the data.
    A bin that training had fewer than ten obligors for gets a WOE of 0: average risk.
    """

    max_bins: int | None = None
    min_bin_share: float | None = None
    trend: Trend | None = None
    shrinkage: float | None = None
    min_iv: float | None = None
    max_correlation: float | None = None
    wrong_signs: WrongSigns | None = None
    ridge: float | None = None
    optimism: float | None = None
    points: float | None = None
    odds: float | None = None
    pdo: float | None = None
    bins: Mapping[str, Sequence[Any]] | None = None
    monotone: Mapping[str, str] | None = None

    table_schemas: ClassVar = (SELECTION, COEFFICIENTS, BINS, SIGN_COST, ROUNDING)
    _ranges: ClassVar = {
        "max_bins": Range(low=3, high=20),
        "min_bin_share": Range(low=0.005, high=0.15, log=True),
        "shrinkage": Range(low=0.5, high=50.0, log=True),
        "optimism": Range(low=0.0, high=2.0),
        "ridge": Range(low=0.3, high=100.0, log=True),
    }
    _saved: ClassVar = Estimator._saved | {"bins_": list[Bins], "intercept_": float, "coefficients_": dict[str, float]}

    def check(self, features: list[Feature]) -> None:
        super().check(features)
        check_monotone(self.monotone or {}, features)
        fixed = self._given(ScorecardParams).get("bins", {})
        kinds = {each.name: each.kind for each in features}
        check_known(fixed, kinds, "params", "bins")
        for name, bins in fixed.items():
            key = ("params", "bins", name)
            if (kinds[name] == "categorical") != isinstance(bins[0], list):
                example = "edges, such as [20, 35, 50]" if kinds[name] == "numeric" else "groups, such as [[A, B], [C]]"
                raise InputError(f"'{name}' is {kinds[name]}, so its bins must be {example}.", key)
            if name in (self.monotone or {}):
                raise InputError(
                    f"fixed bins are never joined, so '{name}' cannot also be `monotone`. Remove one.", key
                )

    def woe(self, X: Any) -> pd.DataFrame:
        """Return the WOE of every feature, selected or not."""
        pairs = zip(self._read(X), self.bins_, strict=True)
        woe = {bins.grid.name: bins.woe_of_cell.take(cells) for cells, bins in pairs}
        return pd.DataFrame(woe, index=X.index if isinstance(X, pd.DataFrame) else None)

    @property
    def used_features(self) -> set[str]:
        return set(self.coefficients_)

    def _grid(self, feature: Feature, column: pd.Series) -> Grid:
        if (fixed := (self.bins or {}).get(feature.name)) is not None:
            return fixed_grid(feature, column, fixed)
        return Grid.fit(feature, column, CELLS, self.min_bin_share or MIN_BIN_SHARE)

    def _listed_levels(self, feature: Feature) -> set[str]:
        groups = (self.bins or {}).get(feature.name, ()) if feature.kind == "categorical" else ()
        return {as_text(level) for group in groups for level in group}

    def _learn(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> dict[str, Any]:
        settings = default_settings(sample.events) | self._given(ScorecardParams)
        self.bins_, fit = self._regress(settings, columns, sample, threads)
        self.intercept_, *slopes = fit.coefficients.tolist()
        self.coefficients_ = {self.grids_[j].name: slope for j, slope in zip(fit.kept, slopes, strict=True)}
        self.tables_ = {"selection": self._selection(fit), "coefficients": self._coefficients(fit)}
        self._fit = fit
        return settings

    def learn_across(self, workers: Workers, features: list[Feature], threads: Threads) -> None:
        of_features = workers.by_feature(self._quantised, features)
        grids = workers.gather(itemgetter(0), of_features)
        columns = PartitionedColumns(workers, workers.by_partition(of_features), len(features))
        del of_features
        self.grids_ = grids
        self.learn(columns, columns.sample, threads).examine(columns, columns.sample, threads)

    def examine(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> None:
        rows, sample = thinned(sample)
        columns = take(columns, rows)
        cells = dict(zip(self.feature_names_in_, columns, strict=True))
        self.tables_["rounding"] = [self.scorecard_points().cost_of_rounding(cells, sample)]
        dropped = len(self._fit.with_wrong_signs[0]) - len(self._fit.kept)
        if dropped and self.settings_["wrong_signs"] == "drop":
            self.tables_["sign_cost"] = [{"dropped": dropped} | self._cost_of_signs(columns, sample, threads)]

    def scorecard_points(self) -> Points:
        """Return the points of the features that were kept."""
        bins = {each.grid.name: each for each in self.bins_}
        kept = [bins[name] for name in self.coefficients_]
        return Points.of(kept, list(self.coefficients_.values()), self.intercept_, self.settings_)

    def _cost_of_signs(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> dict[str, Any]:
        """Measure what dropping the wrong signs costs, by binning and fitting again without the holdout."""
        cost = cost_of_dropping(self.bins_, self._fit, columns, sample)
        measured_on = "training loans"
        if cost["gini_cost"] >= NEGLIGIBLE and (holdouts := sample.holdouts(1, self.random_state)):
            fitted, judged = holdouts[0]
            # Where no fit settles on fewer loans, the model itself is still sound.
            with suppress(InputError):
                bins, fit = self._regress(self.settings_, take(columns, fitted), sample.take(fitted), threads)
                cost = cost_of_dropping(bins, fit, take(columns, judged), sample.take(judged))
                measured_on = "holdout"
        return {"measured_on": measured_on, **cost}

    def _regress(
        self, settings: dict[str, Any], columns: Columns, sample: DevelopmentSample, threads: Threads
    ) -> tuple[list[Bins], RegressionFit]:
        rules = Rules(settings["max_bins"], settings["min_bin_share"], settings["shrinkage"], settings["trend"])
        binned = []
        for grid, cells in zip(self.grids_, columns, strict=True):
            threads()
            own = replace(rules, trend=(self.monotone or {}).get(grid.name, rules.trend))
            binned.append(fit_bins(grid, cells, sample, own, (self.bins or {}).get(grid.name)))
        regression = Regression(binned, columns, sample, self.bad_weight_, settings["ridge"], settings["optimism"])
        # A wrong sign would turn a declared direction round.
        undeclared = {j for j, grid in enumerate(self.grids_) if grid.name not in (self.monotone or {})}
        any_sign = undeclared if settings["wrong_signs"] == "keep" else set()
        fit = regression.fit(settings["min_iv"], settings["max_correlation"], rules.shrinkage > 0, any_sign)
        return regression.bins, fit

    def _pds(self, columns: Columns) -> Floats:
        log_odds = np.full(len(columns[0]), self.intercept_)
        for _, term in self._terms(columns):
            log_odds += term
        return expit(log_odds)

    def _terms(self, columns: Columns) -> Iterator[tuple[str, Floats]]:
        place = {grid.name: j for j, grid in enumerate(self.grids_)}
        for name, coefficient in self.coefficients_.items():
            yield name, (coefficient * self.bins_[place[name]].woe_of_cell).take(columns[place[name]])

    def contributions(self, X: Any) -> dict[str, Floats]:
        """Return each selected feature's term in the log-odds of default."""
        selected = [grid.cells(column) if grid.name in self.coefficients_ else None for grid, column in self._select(X)]
        return dict(self._terms(selected))

    def explain(self, X: Any = None, *, obligor: Any = None) -> dict[str, pd.DataFrame]:
        """Return the tables `bins` (with points), `selection` and `coefficients`."""
        tables = super().explain(X)
        bins = pd.DataFrame([row for each in self.bins_ for row in each.records()])
        points = dict(zip(self.coefficients_, self.scorecard_points().of_bins, strict=True))
        bins["points"] = np.concatenate(
            [points.get(each.grid.name, np.full(len(each.woe), np.nan)) for each in self.bins_]
        )
        bins["position"] = range(len(bins))
        return {"bins": bins} | tables

    def _selection(self, fit: RegressionFit) -> Records:
        rows = [
            {"feature": bins.grid.name, "iv": bins.iv, "trend": bins.trend, "kept": j not in fit.reasons}
            | {"reason": fit.reasons.get(j, "")}
            for j, bins in enumerate(self.bins_)
        ]
        return sorted(rows, key=lambda row: -row["iv"])

    def _coefficients(self, fit: RegressionFit) -> Records:
        columns = {
            "feature": ["(intercept)", *self.coefficients_],
            "coefficient": fit.coefficients,
            "standard_error": fit.standard_errors,
            "p_value": 2 * ndtr(-np.abs(fit.coefficients) / np.maximum(fit.standard_errors, 1e-300)),
            "vif": [np.nan, *fit.vif],
        }
        return pd.DataFrame(columns).to_dict("records")
