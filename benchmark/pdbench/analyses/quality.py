"""Each feature in each window, and the dates on which its recording changed."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.periods import spans
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.metrics.breaks import find_breaks
from pdbench.metrics.quantiles import quantiles
from pdbench.metrics.stability import PsiBins
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Feature, Flags, Floats, Ints, evenly_spread
from pdbench.schema.tables import FEATURE, TableSchema, count, flag, number, text

BREAK = Kind("break", "A feature's distribution changed abruptly on some date, as when its recording changes.")
READ_CELLS = 3_000_000  # loans times features: bounds the work on large books
LEAST_READ = 20_000  # loans
TAIL = 0.01
FAR_OUT = 3  # interquartile ranges, as in Tukey's outer fences
EVIDENT_CHANGE = 0.05  # in the share that is missing or special
MOST_BREAKS = 3  # for each feature
LISTED = 3


@dataclass(frozen=True)
class Readings:
    """One feature on the loans that were read, in order of date."""

    feature: Feature
    values: Any

    def take(self, rows: Flags | slice) -> "Readings":
        return Readings(self.feature, self.values[rows])

    @property
    def missing(self) -> float:
        return float(pd.isna(self.values).mean())

    @property
    def special(self) -> float:
        return float(np.isin(self.values, self.feature.special).mean()) if self.feature.kind == "numeric" else 0.0

    @property
    def amounts(self) -> Floats:
        """Return the values that are neither missing nor special, sorted."""
        return np.sort(self.values[~np.isnan(self.values) & ~np.isin(self.values, self.feature.special)])


def measure_quality(review: Review) -> Evidence:
    features, loans = review.features, review.book
    assert loans is not None
    in_window = {name: np.zeros(len(loans), bool) for name in review.windows[0]}
    for fold in review.windows:
        for name, members in fold.items():
            in_window[name][members] = True
    used = np.flatnonzero(np.logical_or.reduce(list(in_window.values())))
    rows = used[evenly_spread(len(used), max(READ_CELLS // len(features.described), LEAST_READ))]
    windows = {name: members[rows] for name, members in in_window.items()}
    obligors = {name: _obligors(loans.obligor, rows[members]) for name, members in windows.items()}
    windows = {name: members for name, members in windows.items() if obligors[name] >= FEWEST_OBLIGORS}
    months = spans(None if loans.date is None else loans.date[rows], "month")
    profiles: list[dict[str, Any]] = []
    breaks: list[dict[str, Any]] = []
    moving = review.config.lifetime.moving if review.config.lifetime else []
    for name, feature in features.described.items():
        column = features.window(rows, [name])[name]
        readings = Readings(feature, column.array if feature.kind == "categorical" else column.to_numpy())
        profiles += _profiles(readings, windows, obligors)
        if months and not feature.dates and name not in moving:  # a date moves on by its nature
            breaks += _breaks(readings, months, windows.get("train"), review)
    tables = {"quality": profiles, "breaks": breaks}
    return Evidence(
        tables={name: pd.DataFrame(each) for name, each in tables.items() if each}, findings=list(_findings(breaks))
    )


def _obligors(obligor: Ints | None, rows: Ints) -> int:
    return len(rows) if obligor is None else len(np.unique(obligor[rows]))


def _profiles(readings: Readings, windows: dict[str, Flags], obligors: dict[str, int]) -> Iterator[dict[str, Any]]:
    """Yield a row a window. Outliers and new levels are judged by the first window."""
    parts = {name: readings.take(members) for name, members in windows.items()}
    for name, part in parts.items():
        first = next(iter(parts.values()))
        profile = {"feature": readings.feature.name, "window": name, "n": len(part.values), "missing": part.missing}
        if readings.feature.kind == "categorical":
            yield profile | _levels(part.values, first.values)
        else:
            yield profile | {"special": part.special} | _range(part, first, obligors[name])


def _levels(levels: pd.Categorical, first: pd.Categorical) -> dict[str, Any]:
    codes = levels.codes[levels.codes >= 0]
    is_new = np.bincount(first.codes[first.codes >= 0], minlength=len(levels.categories)) == 0
    return {"levels": np.count_nonzero(np.bincount(codes)), "outliers": np.count_nonzero(is_new[codes]) / len(levels)}


def _range(part: Readings, first: Readings, obligors: int) -> dict[str, float]:
    """The ends are percentiles with ten obligors beyond them, since the very largest value is one customer's."""
    amounts = part.amounts
    with_amounts = obligors * len(amounts) / len(part.values)
    if with_amounts < 2 * FEWEST_OBLIGORS:
        return {}
    tail = max(TAIL, FEWEST_OBLIGORS / with_amounts)
    low, median, high = quantiles(amounts, np.array([tail, 0.5, 1 - tail])).tolist()
    profile = {"low": low, "median": median, "high": high}
    quartiles = quantiles(amounts if part is first else first.amounts, np.array([0.25, 0.75]))
    if len(quartiles) and (reach := FAR_OUT * np.ptp(quartiles)):
        far_out = (amounts < quartiles[0] - reach) | (amounts > quartiles[1] + reach)
        profile["outliers"] = np.count_nonzero(far_out) / len(part.values)
    return profile


def _breaks(
    readings: Readings, months: dict[str, slice], trained: Flags | None, review: Review
) -> Iterator[dict[str, Any]]:
    evaluation = review.config.evaluation
    bins = PsiBins.of(readings.values, readings.feature.special)
    starts = [*(rows.start for rows in months.values()), len(readings.values)]
    cells = np.repeat(np.arange(len(months)), np.diff(starts)) * len(bins) + bins(readings.values)
    counts = np.bincount(cells, minlength=len(months) * len(bins)).reshape(len(months), -1).astype(float)
    alpha = (1 - evaluation.confidence) / len(review.features.described)
    found = find_breaks(counts, evaluation.backtests.psi.red, alpha)[:MOST_BREAKS]
    for each in sorted(found, key=lambda each: each.at):
        first_after = starts[each.at]
        before = readings.take(slice(starts[each.start], first_after))
        after = readings.take(slice(first_after, starts[each.stop]))
        yield {
            "feature": readings.feature.name,
            "month": list(months)[each.at],
            "psi": each.psi,
            "change": _change(before, after),
            "in_training": bool(trained is not None and trained[:first_after].any() and trained[first_after:].any()),
        }


def _change(before: Readings, after: Readings) -> str:
    for what, then, now in (
        ("missing", before.missing, after.missing),
        ("special codes", before.special, after.special),
    ):
        if abs(now - then) >= EVIDENT_CHANGE:
            return f"{what}: from {then:.0%} to {now:.0%}"
    if before.feature.kind == "categorical":
        return "another mix of levels"
    if not len(before.amounts) or not len(after.amounts):
        return "another spread of values"
    old, new = (f"{float(f'{np.median(each.amounts):.3g}'):,.10g}" for each in (before, after))
    return "another spread of values" if old == new else f"median: from {old} to {new}"


def _findings(breaks: list[dict[str, Any]]) -> Iterator[Finding]:
    """A break in the training window needs attention: the models learnt from two meanings of one column."""
    for in_training in (True, False):
        found = sorted((each for each in breaks if each["in_training"] == in_training), key=lambda each: -each["psi"])
        if not found:
            continue
        listed = "; ".join(f"{each['feature']} in {each['month']} ({each['change']})" for each in found[:LISTED])
        listed += f"; and {len(found) - LISTED} more" if len(found) > LISTED else ""
        if in_training:
            advice = "Check that each means the same on both sides, or train from after it with `split.train_months`."
            yield Finding(BREAK, f"The data breaks inside the training window: {listed}. {advice}", found[0]["feature"])
        else:
            yield Finding(BREAK, f"The data breaks: {listed}.", found[0]["feature"], severity="note")


QUALITY = TableSchema(
    "quality",
    "Each feature in each window, unweighted. With several folds, a window holds the loans of any fold's.",
    {
        **FEATURE,
        "window": text("`train`, `calibration` or `test`."),
        "n": count("Loans read: all, or on a large book an even sample."),
        "missing": number("Share with no value."),
        "special": number("Share with a special code."),
        "low": number("The 1st percentile, or the value with ten obligors below it."),
        "median": number("The median."),
        "high": number("The 99th percentile, or the value with ten obligors above it."),
        "levels": number("For a category, the levels that occur."),
        "outliers": number(
            "Share over three interquartile ranges outside the first window's quartiles, or with a level that it lacks."
        ),
    },
)
BREAKS = TableSchema(
    "breaks",
    "Abrupt changes in a feature's distribution, up to three for each.",
    {
        **FEATURE,
        "month": text("The first month after the change."),
        "psi": number("Between the 300 or more loans on either side. It is past the red limit of PSI."),
        "change": text("What changed most plainly."),
        "in_training": flag("Whether models were trained on loans from both sides."),
    },
)
ANALYSIS = Analysis(
    name="quality",
    question="Is each feature complete, in range and recorded the same way throughout?",
    needs=[Need.FEATURES],
    tables=[QUALITY, BREAKS],
    findings=[BREAK],
    run=measure_quality,
)
