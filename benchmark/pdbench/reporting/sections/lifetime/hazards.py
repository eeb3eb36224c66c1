"""What each `hazard` model learned."""

from collections.abc import Iterator

from pdbench.reporting.document import Axis, Block, Chart, ReportTable, Series, section
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import FEATURE, FEATURES_SHOWN, Field, field_table

CAUSE = Field("cause", "Hazard of")


def blocks(study: Lookup) -> Iterator[Block]:
    for model in (each.name for each in study.record.models if each.type == "hazard"):
        yield section(f"The hazards of {model}", _learned(study, model), model)


def _learned(study: Lookup, model: str) -> Iterator[Block]:
    for cause in ("default", "exit"):
        yield _level(model, cause, [row for row in study.fitted("hazards", model) if row["cause"] == cause])
    effects = sorted(study.fitted("hazard_effects", model), key=lambda row: row["first_month"])
    sentence = "How far each feature moves a loan's log-odds on average, in each band of months."
    yield _by_band(f"Effects of the features of {model}", effects, "effect", sentence)
    sentence = "Each multiplies its feature's weight of evidence (WOE) in the log-odds of a month in that band."
    yield _by_band(f"Coefficients of {model}", effects, "coefficient", sentence)
    bins = sorted(study.fitted("hazard_bins", model), key=lambda row: row["cause"])
    yield field_table(f"Bins of {model}", bins, [CAUSE, FEATURE, Field("bin", "Bin"), Field("woe", "WOE", "number")])
    fields = [CAUSE, Field("series", "Series"), Field("slope", "Log-odds for one unit")]
    yield field_table(f"The economy in {model}", study.fitted("hazard_economy", model), fields)


def _level(model: str, cause: str, runs: list[StoredRow]) -> Chart:
    runs = sorted(runs, key=lambda row: row["first_month"])
    months = [(row["first_month"] + row["last_month"]) / 2 for row in runs]
    sentence = ""
    if runs:
        peak = max(runs, key=lambda row: row["hazard"])
        sentence = (
            f"In training it peaks at {figure(peak['hazard'], 'rate')} around month {peak['first_month']}. It was seen "
            f"up to month {runs[-1]['last_month']}, and is held level after that."
        )
    series = [Series(model, months, [row["hazard"] for row in runs], model=model, style="marked")]
    x, y = Axis("Months after the loan's date", "count"), Axis("Share of running loans, a month", "rate")
    return Chart(f"Hazard of {cause} behind {model}", sentence, x, y, series)


def _by_band(title: str, effects: list[StoredRow], column: str, sentence: str) -> ReportTable:
    rows: dict[tuple[str, str], StoredRow] = {}
    bands: dict[int, Field] = {}
    for each in (each for each in effects if each[column] is not None):
        first = each["first_month"]
        band = bands.setdefault(first, Field(str(first), f"Months {first} to {each['last_month']}", "number"))
        rows.setdefault((each["cause"], each["feature"]), dict(each))[band.name] = each[column]
    ordered = sorted(rows.values(), key=lambda row: (row["cause"], -row["effect"]))
    return field_table(title, ordered, [CAUSE, FEATURE, *bands.values()], sentence, limit=2 * FEATURES_SHOWN)
