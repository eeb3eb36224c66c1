"""What a calibrated model's maps look like on one fold, and what they did to its test loans."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config.models import Calibrated
from pdbench.metrics import gini, log_loss_per_loan
from pdbench.metrics.disclosure import pool_levels, shown_cells
from pdbench.models.calibration.recipe import Choice
from pdbench.schema.evidence import ALL, Evidence
from pdbench.schema.findings import FLAT_MAP, REORDERED, Finding
from pdbench.schema.loans import Floats, Loans, evenly_spread
from pdbench.schema.predictions import Predictions

LOANS_FOR_PAIRS = 2_000
FITTED_FIGURES = ["n", "n_defaults", "brier_in_sample"]


@dataclass(frozen=True)
class Mapped:
    """A window's loans, with their scores before and after the maps."""

    loans: Loans
    before: Floats
    after: Floats

    def within(self, by: str, level: str) -> "Mapped":
        rows = np.flatnonzero(self.loans.segments[by] == level)
        return Mapped(self.loans.take(rows), self.before[rows], self.after[rows])

    def mean(self, values: Any) -> float:
        return float(np.average(values, weights=self.loans.weight)) if len(values) else np.nan

    @property
    def brier(self) -> float:
        return self.mean((self.after - self.loans.defaulted) ** 2)


def diagnose(
    spec: Calibrated, fold: str, pooled: Choice, segments: dict[str, Choice], fitted: Mapped, test: Mapped, rank: bool
) -> Evidence:
    """Return the rows of `calibration_maps` and `calibration_choices`, and findings about flat or reordering maps."""
    by = spec.by or ALL
    own = ((by, level, each, fitted.within(by, level), test.within(by, level)) for level, each in segments.items())
    maps, choices, flat = [], [], []
    for segment_by, level, choice, inside, outside in [(ALL, ALL, pooled, fitted, test), *own]:
        keys = {"model": spec.name, "fold": fold, "segment_by": segment_by, "segment": level}
        maps.append(keys | _shape(choice) | _quality(inside, outside, rank))
        choices += [keys | candidate._asdict() for candidate in choice.candidates]
        flat += [level] if choice.map.flat and np.ptp(inside.before) else []
    table = pd.DataFrame(maps)
    if spec.by:
        shown = _pooled(fitted.loans, spec.by)
        table = _withheld(table, FITTED_FIGURES, (table.index > 0) & ~table["segment"].isin(shown.categories))
    evidence = Evidence(tables={"calibration_maps": table.astype({"note": "str"}).where(table.notna())})
    if choices:
        evidence.tables["calibration_choices"] = pd.DataFrame(choices)
    if flat and fitted.loans is not test.loans:  # on the test loans, Gini says as much
        evidence.findings.append(_flat_map(spec, fold, flat))
    if any(choice.map != pooled.map for choice in segments.values()):
        evidence.findings.append(_reordering(spec, fold, test))
    return evidence


def withhold_test_figures(maps: pd.DataFrame, predictions: Predictions) -> pd.DataFrame:
    """Blank the test figures of the segments that the study's own metrics would not show in that fold."""
    loans, folds = predictions.loans, predictions.fold
    figures = [name for name in maps if name.startswith("test_") or name == "brier_out_of_sample"]
    for by in loans.segments.keys() & set(maps["segment_by"]) - {ALL}:
        levels = _pooled(loans, by)
        shown = pd.MultiIndex.from_product([folds.categories, levels.categories])
        shown = shown[shown_cells(folds, levels, loans.obligor).ravel()]
        cells = pd.MultiIndex.from_frame(maps[["fold", "segment"]])
        maps = _withheld(maps, figures, (maps["segment_by"] == by) & ~cells.isin(shown))
    return maps


def _pooled(loans: Loans, by: str) -> pd.Categorical:
    levels = loans.segments[by]
    return pool_levels(levels, loans.obligor, np.zeros(len(levels.categories), bool))[0]


def _withheld(table: pd.DataFrame, figures: list[str], rows: pd.Series) -> pd.DataFrame:
    return table.assign(**{name: table[name].mask(rows) for name in figures})


def _shape(choice: Choice) -> dict[str, Any]:
    fitted = choice.map
    line = {name: np.nan if fitted.knots else getattr(fitted, name) for name in ("intercept", "slope", "slope_high")}
    return {"method": fitted.method, "note": choice.note} | line | {"blocks": float(len(fitted.knots) or np.nan)}


def _quality(fitted: Mapped, test: Mapped, rank: bool) -> dict[str, float]:
    defaulted = test.loans.defaulted
    quality = {"n": len(fitted.loans), "n_defaults": int(fitted.loans.defaulted.sum()), "brier_in_sample": fitted.brier}
    quality |= {"brier_out_of_sample": test.brier, "test_default_rate": test.mean(defaulted)}
    for when, pds in (("before", np.full(len(defaulted), np.nan) if rank else test.before), ("after", test.after)):
        quality[f"test_mean_pd_{when}"] = test.mean(pds)
        quality[f"test_log_loss_{when}"] = test.mean(log_loss_per_loan(defaulted, pds))
    return quality


def _flat_map(spec: Calibrated, fold: str, levels: list[str]) -> Finding:
    where = "" if levels[0] == ALL else f" for {spec.by} {', '.join(levels[:10])}"
    message = (
        f"In the calibration window of fold {fold}, defaults do not rise with the score of {spec.base}{where}, "
        f"so {spec.name} gives those loans nearly one PD."
    )
    return Finding(FLAT_MAP, message, spec.by, spec.name)


def _reordering(spec: Calibrated, fold: str, test: Mapped) -> Finding:
    rows = evenly_spread(len(test.loans), LOANS_FOR_PAIRS)
    defaulted = test.loans.defaulted
    was, now = test.before[rows], test.after[rows]
    swapped = ((was[:, None] < was) & (now[:, None] > now)).sum() / max(len(rows) * (len(rows) - 1) / 2, 1)
    message = (
        f"With a map for each {spec.by}, {spec.name} reverses the order that {spec.base} gives to {swapped:.1%} of "
        f"pairs of test loans in fold {fold}."
    )
    if defaulted.any() and not defaulted.all():
        before, after = (gini(defaulted, each, weights=test.loans.weight) for each in (test.before, test.after))
        message += f" Gini goes from {before:.4f} to {after:.4f}."
    return Finding(REORDERED, message, spec.by, spec.name, "note")
