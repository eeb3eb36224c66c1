"""Fit each calibrated model's maps on a fold, and report on them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config.models import Calibrated
from pdbench.evidence import ALL, Evidence, Finding
from pdbench.loans import Floats, Ints, Loans
from pdbench.metrics import gini, log_loss_per_loan
from pdbench.models.calibration import PARTS, Calibration, Choice, Recipe, Window
from pdbench.models.calibration_maps import Map, prior_map

LOANS_FOR_PAIRS = 2_000


@dataclass(frozen=True)
class Calibrating:
    """One calibrated model on one fold."""

    spec: Calibrated
    recipe: Recipe
    fold: str
    loans: dict[str, Loans]
    """By window, like `scores`."""
    scores: dict[str, Floats]
    """The base model's."""

    def on_calibration_window(self, bad_weight: float) -> tuple[Calibration, dict[str, Floats], Evidence]:
        """Return the maps, each window's PDs, and the diagnostics."""
        by, sample, test = self.spec.by, self._window("calibration"), self._window("test")
        if self.spec.method == "prior":
            pooled = Choice(prior_map(self.spec.bad_oversampling or bad_weight))
        else:
            pooled = self.recipe.fit(sample)
        parts = {(ALL, ALL): (pooled, sample, test)}
        if by:
            fitted_in, tested_in = (self.loans[window].segments[by] for window in ("calibration", "test"))
            for level in fitted_in.remove_unused_categories().categories:
                own = sample.take(fitted_in == level)
                parts[by, level] = (self.recipe.fit(own, pooled.map), own, test.take(tested_in == level))
        segments = {level: choice.map for (_, level), (choice, *_) in list(parts.items())[1:]}
        calibration = Calibration(pooled.map, by, segments)
        pds = {window: calibration(scores, self.loans[window].segments) for window, scores in self.scores.items()}
        evidence = self._report(parts)
        if any(own != pooled.map for own in segments.values()):
            evidence.findings.append(self._reordering(test, pds["test"]))
        return calibration, pds, evidence

    def cross_fitted(self) -> tuple[Calibration, dict[str, Floats], Evidence]:
        """Like `on_calibration_window`, but each test loan's map is fitted on other test loans."""
        test = self._window("test")
        whole = Choice(self.recipe.fit(test).map, f"fitted on all test loans; the study's PDs come from {PARTS} parts")
        pds = {window: whole.map(scores) for window, scores in self.scores.items() if window != "test"}
        pds["test"] = self.recipe.cross_fitted(test, self.recipe.method)
        evidence = self._report({(ALL, ALL): (whole, test, test)}, pds["test"])
        return Calibration(whole.map), pds, evidence

    def _window(self, window: str) -> Window:
        return Window.of(self.scores[window], self.loans[window])

    def _report(
        self, parts: dict[tuple[str, str], tuple[Choice, Window, Window]], tested: Floats | None = None
    ) -> Evidence:
        maps, choices, flat = [], [], []
        for (by, level), (choice, sample, test) in parts.items():
            keys = {"model": self.spec.name, "fold": self.fold, "segment_by": by, "segment": level}
            after = choice.map(test.scores) if tested is None else tested
            before = np.full(len(after), np.nan) if self.recipe.rank else test.scores
            maps.append(keys | _shape(choice) | _fit_quality(choice.map, sample) | _test_quality(test, before, after))
            choices += [keys | candidate._asdict() for candidate in choice.candidates]
            flat += [level] if choice.map.flat and np.ptp(sample.scores) else []
        tables = {"calibration_maps": pd.DataFrame(maps).astype({"note": "str"})}
        tables |= {"calibration_choices": pd.DataFrame(choices)} if choices else {}
        return Evidence(tables=tables, findings=[self._flat_map(flat)] if flat and tested is None else [])

    def _flat_map(self, levels: list[str]) -> Finding:
        where = "" if levels[0] == ALL else f" for {self.spec.by} {', '.join(levels[:10])}"
        message = (
            f"In the calibration window of fold {self.fold}, defaults do not rise with the score of "
            f"{self.spec.base}{where}, so {self.spec.name} gives those loans nearly one PD."
        )
        return Finding("flat_map", message, self.spec.by, self.spec.name)

    def _reordering(self, test: Window, pds: Floats) -> Finding:
        rows = evenly_spread(len(pds), LOANS_FOR_PAIRS)
        was, now = test.scores[rows], pds[rows]
        swapped = ((was[:, None] < was) & (now[:, None] > now)).sum() / max(len(rows) * (len(rows) - 1) / 2, 1)
        message = (
            f"With a map for each {self.spec.by}, {self.spec.name} reverses the order that {self.spec.base} gives "
            f"to {swapped:.1%} of pairs of test loans in fold {self.fold}."
        )
        if test.rarer_class():
            before, after = (gini(test.defaulted, each, weights=test.weights) for each in (test.scores, pds))
            message += f" Gini goes from {before:.4f} to {after:.4f}."
        return Finding("reordered", message, self.spec.by, self.spec.name, "note")


def evenly_spread(count: int, at_most: int) -> Ints:
    """Return positions below `count`, evenly spaced, so that time-ordered loans are sampled from every period."""
    return np.arange(min(count, at_most)) * count // max(min(count, at_most), 1)


def _shape(choice: Choice) -> dict[str, Any]:
    fitted, lines = choice.map, np.nan if choice.map.knots else 1.0
    return {
        "method": fitted.method,
        "note": choice.note,
        **{name: lines * getattr(fitted, name) for name in ("intercept", "slope", "slope_high")},
        "blocks": float(len(fitted.knots)) or np.nan,
    }


def _fit_quality(fitted: Map, sample: Window) -> dict[str, Any]:
    brier = _mean((fitted(sample.scores) - sample.defaulted) ** 2, sample)
    return {"n": len(sample.scores), "n_defaults": int(sample.defaulted.sum()), "brier_in_sample": brier}


def _test_quality(test: Window, before: Floats, after: Floats) -> dict[str, float]:
    per_loan = {"brier_out_of_sample": (after - test.defaulted) ** 2, "test_default_rate": test.defaulted}
    for when, pds in (("before", before), ("after", after)):
        per_loan |= {f"test_mean_pd_{when}": pds, f"test_log_loss_{when}": log_loss_per_loan(test.defaulted, pds)}
    return {name: _mean(values, test) for name, values in per_loan.items()}


def _mean(values: Any, sample: Window) -> float:
    return float(np.average(values, weights=sample.weights)) if len(values) else np.nan
