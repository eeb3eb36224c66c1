"""The contest over all horizons, each horizon's metrics, and predicted against observed curves."""

from collections.abc import Iterator, Sequence

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph, ReportTable, Series, section
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.lookup import Lookup, StoredRow, place_name
from pdbench.reporting.phrases import compared
from pdbench.reporting.series import by_period, level
from pdbench.reporting.tables import DEFAULTS, LOANS, MODEL, Field, field_table, metric_fields, model_table, slice_table
from pdbench.schema.evidence import POOLED, RATING_GRADE, WHOLE, Place

HORIZON = Field("horizon", "Months", "count")
METRICS = ["gini", "log_loss", "loss_uplift", "ece", "observed_to_expected"]
MOST_CURVES = 4
MONTHS = Axis("Months after the loan's date", "count")
CUMULATIVE = Axis("Cumulative default rate or PD", "rate")


def horizons_of(study: Lookup) -> list[int]:
    return study.settings.lifetime.horizons if study.settings.lifetime else []


def blocks(study: Lookup) -> Iterator[Block]:
    yield Paragraph(
        "A PD over several years is the chance of default by then, where a loan that is repaid first can no longer "
        "default. Each horizon is judged on the test loans that have been followed for that long."
    )
    sentence = (
        "Each loan counts through the longest horizon that it has reached. A negative uplift is a gain over the "
        "champion, and its interval allows for the economy."
    )
    yield model_table(study, "Log loss over all horizons", ["lifetime_log_loss", "lifetime_uplift"], sentence)
    yield _by_horizon(study)
    yield _curves(study, WHOLE, "Predicted and observed default over time")
    yield _ratios(study)
    yield by_period(study, "lifetime_uplift", study.leader("lifetime"))
    yield section("By vintage", _groups(study, "vintage", study.cohorts))
    grades = [Place(POOLED, RATING_GRADE, row["grade"]) for row in study.master_scale()]
    yield section("By the champion's grade", _groups(study, "grade", grades))
    yield section("By fold and segment", _parts(study))


def _metrics_at(study: Lookup, model: str, place: Place) -> StoredRow:
    counted = study.row("default_rate", model, place)
    sizes = {"n": counted.n, "n_defaults": counted.n_defaults} if counted else {}
    cells = {metric: study.cell(metric, model, place) for metric in METRICS}
    return {"model": model, "horizon": place.horizon, "slice": place_name(place)} | sizes | cells


def _by_horizon(study: Lookup) -> ReportTable:
    places = [WHOLE._replace(horizon=months) for months in horizons_of(study)]
    rows = [_metrics_at(study, model, place) for model in study.models for place in places]
    fields = [MODEL, HORIZON, LOANS, DEFAULTS, *metric_fields(study, *METRICS)]
    return field_table("Each horizon", rows, fields, "Uplift is against the champion at the same horizon.")


def _parts(study: Lookup) -> Iterator[Block]:
    yield slice_table(study, "Lifetime uplift by fold and segment", "lifetime_uplift", study.parts)
    places = [part._replace(horizon=months) for part in study.parts for months in horizons_of(study)]
    fields = [Field("slice", "Slice"), HORIZON, LOANS, DEFAULTS, *metric_fields(study, *METRICS)]
    for model in study.without_benchmark().models:
        rows = [row for place in places if "n" in (row := _metrics_at(study, model, place))]
        yield field_table(f"Each horizon of {model}, by fold and segment", rows, fields)


def _ratios(study: Lookup) -> Chart:
    places = [WHOLE._replace(horizon=months) for months in horizons_of(study)]
    places = [place for place in places if study.values("observed_to_expected", place)]
    series = []
    for model in study.without_benchmark().models:
        rows = [study.row("observed_to_expected", model, place) for place in places]
        if points := [(at, row.value) for at, row in enumerate(rows) if row and row.value is not None]:
            positions, values = zip(*points, strict=True)
            series.append(Series(model, positions, values, model=model, style="marked"))
    sentence = "Above 1, a model understates risk."
    if places:
        ratios = compared(study, "lifetime", study.figures("observed_to_expected", places[-1]))
        sentence += f" At {places[-1].horizon} months the ratio is {ratios}."
    x = Axis("Horizon in months", categories=[str(place.horizon) for place in places])
    y = Axis("Observed / expected", "ratio")
    return Chart("Observed over expected defaults, by horizon", sentence, x, y, [*series, level(1, "", len(places))])


def _observed(study: Lookup, place: Place) -> Series | None:
    return next(iter(study.curves("cumulative_default", place)), None)


def _curves(study: Lookup, place: Place, title: str) -> Chart:
    predicted = [each._replace(style="marked") for each in study.without_benchmark().curves("cumulative_pd", place)]
    if not (observed := _observed(study, place)):
        return Chart(title, "", MONTHS, CUMULATIVE, [])
    repaid = study.curves("cumulative_exit", place)[0].y[-1]
    sentence = f"After {count(observed.x[-1], 'month')}, {figure(observed.y[-1], 'rate')} had defaulted"
    sentence += f" and {figure(repaid, 'share')} had been repaid." if repaid else "."
    sentence += " The observed curve is Aalen and Johansen's. The models' points are at the horizons."
    last = len(observed.x) - 1
    marked = [*range(0, last, 3 * max(round(last / 36), 1)), last]  # a mark a month would blot out the line
    series = [
        *predicted,
        Series("Observed", observed.x[marked], observed.y[marked], n=observed.n[marked], style="observed"),
    ]
    return Chart(title, sentence, MONTHS, CUMULATIVE, series)


def _groups(study: Lookup, kind: str, places: Sequence[Place]) -> Iterator[Block]:
    observed = {place: curve for place in places if (curve := _observed(study, place))}
    models = study.without_benchmark().models
    rows = [row for place, curve in observed.items() for row in _against_observed(study, place, curve)]
    fields = [Field("group", kind.title()), HORIZON, Field("observed", "Observed", "rate")]
    fields += [Field(f"pd:{model}", model, "rate") for model in models]
    sentence = "Cumulative default against each model's mean PD. A horizon that the loans have not reached has no rate."
    yield field_table(f"Predicted and observed by {kind}", rows, fields, sentence)
    largest = sorted(observed, key=lambda place: -observed[place].n.max())[:MOST_CURVES]
    for place in (place for place in observed if place in largest):
        yield _curves(study, place, f"Predicted and observed default of {kind} {place.segment}")


def _against_observed(study: Lookup, place: Place, observed: Series) -> Iterator[StoredRow]:
    predicted = study.curves("cumulative_pd", place)
    for point, months in enumerate(horizons_of(study), 1):
        rate = Cell(float(observed.y[months]), "rate") if months < len(observed.y) else Cell()
        pds = {f"pd:{each.model}": float(each.y[point]) for each in predicted}
        yield {"group": place.segment, "horizon": months, "observed": rate} | pds
