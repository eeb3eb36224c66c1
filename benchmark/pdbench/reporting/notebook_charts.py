"""Charts of what the reports give as tables. Only notebooks draw them."""

from collections.abc import Sequence

import numpy as np

from pdbench.reporting.document import THIN_MARK, Axis, Chart, Series
from pdbench.reporting.lookup import Lookup, StoredRow, place_name
from pdbench.schema.evidence import POOLED

FEATURES_DRAWN = 20
BIN_MEASURES = {"woe": Axis("Weight of evidence", "number"), "default_rate": Axis("Default rate", "rate")}


def ece_by_segment(study: Lookup, fold: str) -> Chart:
    """Return each model's ECE in each segment, as a point on a line from zero to its noise floor."""
    places = [segment._replace(fold=fold) for segment in study.segments]
    places = [place for place in places if study.values("ece", place)]
    series = []
    for model in study.models:
        eces = np.array([study.value("ece", model, place) for place in places], float)
        floors = np.array([study.value("ece_noise", model, place) for place in places], float)
        if not np.isnan(eces).all():
            zeros = np.zeros(len(places))
            series.append(Series(model, range(len(places)), eces, zeros, floors, model=model, style="points"))

    thin = [any(study.cell("ece", model, place).status == "thin" for model in study.models) for place in places]
    segments = [place_name(place._replace(fold=POOLED)) for place in places]
    names = [name + THIN_MARK * is_thin for name, is_thin in zip(segments, thin, strict=True)]
    label = "ECE (points) and noise floor (lines)" + f"; {THIN_MARK} is thin" * any(thin)
    return Chart("ECE by segment", "", Axis("", categories=names), Axis(label, "rate"), series, horizontal=True)


def importance(rows: Sequence[StoredRow]) -> Chart:
    """Return the features that matter most to any model, from rows of the `importance` table."""
    ranked = sorted(rows, key=lambda row: -row["mean_abs_shap"])
    features = list(dict.fromkeys(row["feature"] for row in ranked))
    shown = features[:FEATURES_DRAWN]
    series = []
    for model in dict.fromkeys(row["model"] for row in rows):
        own = [row for row in ranked if row["model"] == model and row["feature"] in shown]
        positions = [shown.index(row["feature"]) for row in own]
        sizes = [row["mean_abs_shap"] for row in own]
        series.append(Series(model, positions, sizes, np.zeros(len(own)), sizes, model=model, style="points"))

    title = "Importance of the features"
    if len(shown) < len(features):
        title += f", the first {len(shown)} of {len(features):,}"
    y = Axis("Mean absolute SHAP value", "number")
    return Chart(title, "", Axis("", categories=shown), y, series, horizontal=True)


def bin_counts(title: str, bins: Sequence[StoredRow]) -> Chart:
    """Return each bin's goods, with its defaults on top. A bin whose counts are withheld has no bar."""
    counted = [position for position, row in enumerate(bins) if row["n"] is not None]
    loans = np.array([bins[position]["n"] for position in counted])
    goods = loans - [bins[position]["n_defaults"] for position in counted]
    series = [Series("Goods", counted, goods, style="bars"), Series("Defaults", counted, loans, goods, style="bars")]
    return Chart(title, "", _bin_axis(bins), Axis("Training loans", "count"), series)


def bin_measure(measure: str, bins: Sequence[StoredRow]) -> Chart:
    """Return each bin's WOE or default rate. A line joins the intervals, since only they have an order."""
    positions: list[float] = []
    values: list[float | None] = []
    for position, row in enumerate(bins):
        if row["kind"] != "interval":
            positions.append(np.nan)  # breaks the line
            values.append(None)
        positions.append(position)
        values.append(row[measure])
    y = BIN_MEASURES[measure]
    return Chart("", "", _bin_axis(bins), y, [Series(y.label, positions, values, style="observed")])


def _bin_axis(bins: Sequence[StoredRow]) -> Axis:
    return Axis("", categories=[row["bin"] + " (withheld)" * (row["n"] is None) for row in bins])
