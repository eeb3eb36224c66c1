"""Calibration over time, and whether a gap is a shift in level or a bend in the curve."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph, ReportTable, section
from pdbench.reporting.formatting import capitalised, count, figure
from pdbench.reporting.lookup import Lookup, StoredRow, place_name
from pdbench.reporting.phrases import over_cohorts
from pdbench.reporting.series import bare, cohort_axis, trends
from pdbench.reporting.tables import DEFAULTS, LOANS, MODEL, SEGMENT, Field, field_table, metric_fields
from pdbench.schema.evidence import ALL, POOLED, Place

ALARM_LIGHTS = {"shift": "amber", "bend": "red"}
DIAGNOSES = {"shift": "level off", "bend": "shape off", "unchanged": "not shown"}  # the last is format 1's word
COHORT = Field("cohort", "Cohort")
FIT = [Field("shift", "Shift", "ratio"), Field("slope", "Slope", "ratio"), Field("diagnosis", "Diagnosis")]
MOST_DEFAULT_CURVES = 6
ALARMS_EACH = 8
COHORTS_EACH = 5  # of those, where segments vie for the room


def blocks(study: Lookup) -> Iterator[Block]:
    yield Paragraph(
        "PDs are off in level (a shift) if raising or lowering them all would correct them. They are off in shape (a "
        "bend) if low and high PDs need different corrections. Diagnoses allow for the number of cohorts and segments."
    )
    yield rates(study)
    yield default_curves(study)
    yield _alarms(study)
    yield _by_cohort(study, study.champion, "The champion by cohort")
    for model in study.challengers:
        yield section(f"{model}, by cohort", [_by_cohort(study, model, f"{model} by cohort")], model, folded=True)
    yield _refits(study)


def rates(study: Lookup) -> Chart:
    cohorts = study.cohorts
    observed = [
        each._replace(label=study.catalogue["default_rate"].label, model=None, style="observed")
        for each in trends(study, "default_rate", cohorts)[:1]
    ]
    if study.value("observed_to_expected", study.champion) is not None:
        sentence = f"For the champion, observed over expected defaults {over_cohorts(study, 'observed_to_expected')}."
    elif observed:
        sentence = f"The default rate {over_cohorts(study, 'default_rate')}."
    else:
        sentence = "No cohort is mature, so there is no default rate to compare."
    if observed:
        sentence += " Bars are the default rate's intervals."
    series = [*map(bare, trends(study, "mean_pd", cohorts)), *observed]
    y = Axis("Mean PD or default rate", "rate")
    return Chart("Mean PD against default rate, by cohort", sentence, cohort_axis(cohorts), y, series)


def default_curves(study: Lookup) -> Chart:
    curves = [
        curve._replace(label=cohort.segment, model=None, style="ordered")
        for cohort in study.cohorts
        for curve in study.curves("default_curve", cohort)
    ]
    step = ceil(len(curves) / MOST_DEFAULT_CURVES) or 1
    newest = len(curves) - 1
    shown = curves[newest % step :: step]  # evenly spaced, ending with the newest
    sentence = ""
    if shown:
        sentence = (
            f"The newest cohort, {shown[-1].label}, has reached {figure(shown[-1].y[-1], 'rate')} after "
            f"{count(shown[-1].x[-1], 'month')}. {len(shown)} of {count(len(curves), 'cohort')} are drawn."
        )
    x = Axis("Months on book", "count")
    y = Axis("Cumulative default rate", "rate")
    return Chart("Default curves by months on book", sentence, x, y, shown)


def worst_first(cells: list[StoredRow]) -> list[StoredRow]:
    """Return cells by the gap between default rate and mean PD or, for a rank, by Gini. Judged ones come first."""

    def order(cell: StoredRow) -> tuple[bool, float]:
        if cell["mean_pd"] is None:
            return cell["gini"] is None, cell["gini"] or 0
        return cell["diagnosis"] == "not judged", -abs(cell["default_rate"] - cell["mean_pd"])

    return sorted(cells, key=order)


def _by_cohort(study: Lookup, model: str, title: str) -> ReportTable:
    rows = [_diagnosed(row) for row in study.table("cohorts", model=model, segment_by=ALL)]
    fields = [COHORT, LOANS, DEFAULTS, *metric_fields(study, "mean_pd", "default_rate", "gini"), *FIT]
    sentence = (
        "A shift is in log-odds, and positive where risk is understated. A slope of 1 is right. "
        "“Not shown” is no proof that the PDs are right: a small cohort hides a large gap."
    )
    return field_table(title, rows, fields, sentence, limit=130)


def _alarms(study: Lookup) -> ReportTable | Paragraph:
    alarms = [row for kind in ALARM_LIGHTS for row in study.table("cohorts", diagnosis=kind)]
    if not alarms:
        return Paragraph("No model's PDs are shown to be off in any cohort or segment.")
    shown = [row for model in study.models for row in _gravest([row for row in alarms if row["model"] == model])]
    judged = np.count_nonzero(study.tables["cohorts"]["diagnosis"] != "not judged")
    sentence = f"Found in {len(alarms):,} of the {judged:,} combinations of model, cohort and segment judged."
    if len(shown) < len(alarms):
        sentence += " Each model's worst and newest are shown; the run folder has them all."
    if any(row["diagnosis"] == "bend" for row in shown):
        sentence += " Where the shape is off and the slope near 1, the errors are uneven, or are the wider book's."
    fields = [MODEL, COHORT, SEGMENT, DEFAULTS, *metric_fields(study, "mean_pd", "default_rate"), *FIT]
    return field_table("Where the PDs are off", [_diagnosed(row) for row in shown], fields, sentence, limit=len(shown))


def _gravest(alarms: list[StoredRow]) -> list[StoredRow]:
    """Return the newest cohort among a model's alarms, its worst cohorts, and then its worst segments."""
    cohorts = [row for row in alarms if row["segment_by"] == ALL]
    newest = sorted(cohorts, key=lambda row: (row["cohort"] != ALL, row["cohort"]))[-1:]
    worst = [row for row in worst_first(cohorts) if row not in newest]
    segments = worst_first([row for row in alarms if row["segment_by"] != ALL])
    return [*newest, *worst][: max(ALARMS_EACH - len(segments), COHORTS_EACH)] + segments[: ALARMS_EACH - COHORTS_EACH]


def _refits(study: Lookup) -> ReportTable:
    names = [MODEL, Field("saved_as", "Saved as"), Field("first_cohort", "From"), Field("last_cohort", "To")]
    observed = [LOANS, DEFAULTS, *metric_fields(study, "default_rate")]
    levels = [Field("mean_pd_before", "Mean PD before", "rate"), Field("mean_pd_after", "Mean PD after", "rate")]
    sentence = "The study's own models are untouched."
    return field_table("Refitted maps", study.table("refits"), names + observed + levels, sentence)


def _diagnosed(row: StoredRow) -> StoredRow:
    tone = ALARM_LIGHTS.get(row["diagnosis"])
    diagnosis = DIAGNOSES.get(row["diagnosis"]) or row["diagnosis"]
    action = f"{capitalised(diagnosis)}: {row['action']}" if tone else None
    segment = ALL if row["segment_by"] == ALL else place_name(Place(POOLED, row["segment_by"], row["segment"]))
    return row | {"diagnosis": Cell(diagnosis, note=action, tone=tone), "segment": segment}


SECTIONS = {"Cohorts": blocks}
