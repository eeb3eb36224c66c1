"""Default rates year by year, their long-run average and its margin, and the PDs against both."""

from collections.abc import Iterator

from pdbench.reporting.document import Axis, Block, Cell, Chart, Heading, Paragraph, ReportTable, Row, Series, section
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.series import level
from pdbench.reporting.tables import Field, field_table
from pdbench.schema.evidence import ALL

FIELDS = [
    Field("grade", "Grade"),
    Field("years", "Years", "count"),
    Field("long_run_default_rate", "Long-run rate", "rate"),
    Field("margin", "Margin", "rate"),
    Field("mean_pd", "Mean PD", "rate"),
    Field("pd_covers", "The PD covers"),
    Field("p_value", "p-value", "p_value"),
    Field("estimated_correlation", "Asset correlation", "share"),
]
USUAL_CORRELATION = 0.3  # at most
UNUSUAL = " These years differ far more than a usual cycle makes them, as when risk has a trend, so both say little."
COVERS = {
    "rate and margin": "covers both",
    "rate": "covers the rate, but not the margin",
    "neither": "is below that rate",
}


def in_brief(study: Lookup) -> Iterator[Block]:
    if overall := _overall(study, study.champion):
        rate, margin, mean_pd = (
            figure(overall[name], "rate") for name in ("long_run_default_rate", "margin", "mean_pd")
        )
        yield Paragraph(
            f"Over {overall['years']} years the long-run default rate is {rate}, with a margin of {margin} for "
            f"estimation error. The mean PD of {study.champion}, {mean_pd}, {COVERS[overall['pd_covers']]}."
            + UNUSUAL
            * (overall["correlation"] > USUAL_CORRELATION)
        )


def blocks(study: Lookup) -> Iterator[Block]:
    models = [model for model in (study.champion, *study.challengers) if _overall(study, model)]
    if not models:
        for row in study.table("long_run", model=study.champion):
            yield Paragraph(f"A long-run default rate needs five whole years, and these loans fill {row['years']}.")
        return
    horizon = study.settings.data.horizon_months
    sentence = (
        "A long-run rate is the plain mean of the yearly rates, and holds only if these years have a fair mix of good "
        f"and bad ones. Its margin takes it to a one-sided {study.confidence:.0%} bound, in an economy that persists "
        "from year to year. A model that is a column of the data has all its years, and any other its test years."
    )
    if horizon != 12:
        sentence += f" Each rate is over {count(horizon, 'month')}, where a supervisor's is over twelve."
    yield Paragraph(sentence)
    for model in models:
        yield section(f"{model}, in the long run", _of_model(study, model), model, folded=model != study.champion)


def _of_model(study: Lookup, model: str) -> Iterator[Block]:
    order = [ALL, *(row["grade"] for row in study.master_scale())]
    rows = ordered_by(study.table("long_run", model=model), "grade", order)
    assumed = figure(study.settings.evaluation.backtests.correlation, "share")
    sentence = (
        "The p-value is the chance of so high a rate if the PD were right. The asset correlation is estimated where "
        f"there are ten years and enough defaults. The Vasicek test assumes {assumed}."
    )
    yield field_table(f"Long-run default rates of {model}", rows, FIELDS, sentence)
    if model == study.champion:
        yield _chart(study, rows[0])
    yield _by_year(model, study.table("yearly_rates", model=model), order)


def _chart(study: Lookup, overall: StoredRow) -> Chart:
    years = study.table("yearly_rates", model=study.champion, grade=ALL)
    places = range(len(years))
    series = [
        Series("Default rate", places, [row["default_rate"] for row in years], style="observed"),
        Series(study.champion, places, [row["mean_pd"] for row in years], model=study.champion),
        level(overall["long_run_default_rate"], "Long-run rate", len(years)),
    ]
    return Chart(
        "Default rate by year",
        "Each year's default rate and mean PD, over all grades.",
        Axis("Year", categories=[row["year"] for row in years]),
        Axis("Default rate", "rate"),
        series,
    )


def _by_year(model: str, rates: list[StoredRow], order: list[str]) -> ReportTable:
    cells = {(row["year"], row["grade"]): Cell(row["default_rate"], "rate") for row in rates}
    grades = [grade for grade in order if any(row["grade"] == grade for row in rates)]
    years = sorted({row["year"] for row in rates})
    rows = [Row([Cell(year), *(cells.get((year, grade), Cell()) for grade in grades)]) for year in years]
    columns = [Heading(text) for text in ("Year", *grades)]
    sentence = "A cell of under ten obligors is blank, as is any that would give one away. It still counts."
    return ReportTable(f"Default rates by year and grade of {model}", columns, rows, sentence, width=11)


def _overall(study: Lookup, model: str) -> StoredRow | None:
    return next((row for row in study.table("long_run", model=model, grade=ALL) if row["margin"] is not None), None)


SECTIONS = {"The long run": blocks}
BODY = {"backtests": in_brief}
