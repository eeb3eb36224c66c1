"""Whether each feature is complete, in range and recorded the same way throughout."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell
from pdbench.reporting.formatting import day
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import FEATURE, FEATURES_SHOWN, Field, field_table

WINDOWS = ["train", "calibration", "test"]
RANGE = [Field("low", "Low"), Field("median", "Median"), Field("high", "High")]
SHARES = [Field("missing", "Missing", "share"), Field("special", "Special", "share")]
PROFILE = [
    FEATURE,
    Field("window", "Window"),
    *SHARES,
    *RANGE,
    Field("levels", "Levels", "count"),
    Field("outliers", "Outliers", "share"),
]
BREAKS = [
    FEATURE,
    Field("month", "From"),
    Field("change", "Change"),
    Field("psi", "PSI", "number"),
    Field("in_training", "Inside training"),
]


def blocks(study: Lookup) -> Iterator[Block]:
    breaks = sorted(study.table("breaks"), key=lambda row: (row["month"], row["feature"]))
    sentence = "A break is an abrupt change from one month to the next, as when a column's recording changes."
    yield field_table("Breaks in the data", breaks, BREAKS, sentence, limit=FEATURES_SHOWN)

    dates = {feature.name for feature in study.record.features if feature.dates}
    order = {feature.name: position for position, feature in enumerate(study.record.features)}
    rows = sorted(study.table("quality"), key=lambda row: (order[row["feature"]], WINDOWS.index(row["window"])))
    sentence = (
        "Low and high are the 1st and 99th percentiles. An outlier lies far outside the first window's quartiles, or "
        "has a level that it lacks."
    )
    if study.settings.data.date and not breaks:
        sentence += " No feature shows a break."
    shown = [_with_days(row) if row["feature"] in dates else row for row in rows]
    yield field_table("Each feature by window", shown, PROFILE, sentence, limit=len(WINDOWS) * FEATURES_SHOWN)


def _with_days(row: StoredRow) -> StoredRow:
    return row | {field.name: Cell(str(day(row[field.name]))) for field in RANGE if row[field.name] is not None}


SECTIONS = {"Data quality": blocks}
