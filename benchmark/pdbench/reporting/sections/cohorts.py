"""Calibration over time, and whether a gap is a shift in level or a bend in the curve."""

from collections.abc import Iterator
from math import ceil

from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph, ReportTable
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.lookup import Lookup, StoredRow, place_name
from pdbench.reporting.phrases import over_cohorts
from pdbench.reporting.series import bare, cohort_axis, trends
from pdbench.reporting.tables import DEFAULTS, LOANS, MODEL, SEGMENT, Field, field_table, metric_fields
from pdbench.schema.evidence import ALL, POOLED, Place

ALARM_LIGHTS = {"shift": "amber", "bend": "red"}
COHORT = Field("cohort", "Cohort")
FIT = [Field("shift", "Shift", "ratio"), Field("slope", "Slope", "ratio"), Field("diagnosis", "Diagnosis")]
MOST_DEFAULT_CURVES = 6
ALARMS_EACH = 8


def blocks(study: Lookup) -> Iterator[Block]:
    yield Paragraph(
        "If a shift in log-odds alone repairs a cohort's PDs, the base rate moved. If the curve bends, a new level is "
        "not enough. Diagnoses allow for the number of cohorts and segments, and the verdict says what to do."
    )
    yield rates(study)
    yield default_curves(study)
    yield _champion(study)
    yield _alarms(study)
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


def _champion(study: Lookup) -> ReportTable:
    rows = [_diagnosed(row) for row in study.table("cohorts", model=study.champion, segment_by=ALL)]
    fields = [COHORT, LOANS, DEFAULTS, *metric_fields(study, "mean_pd", "default_rate", "gini"), *FIT]
    sentence = (
        "A shift is in log-odds, and positive where risk is understated. A bend is a slope away from 1, or curvature. "
        "“Not shown” is no proof that the PDs are right: a small cohort hides a large gap."
    )
    return field_table("The champion by cohort", rows, fields, sentence, limit=130)


def _alarms(study: Lookup) -> ReportTable:
    judged = [row for row in study.table("cohorts") if row["diagnosis"] != "not judged"]
    alarms = sorted((row for row in judged if row["diagnosis"] in ALARM_LIGHTS), key=lambda row: -row["n"])
    shown = []
    for model in study.models:
        shown += [row for row in alarms if row["model"] == model][:ALARMS_EACH]
    sentence = f"Found in {len(alarms):,} of the {len(judged):,} combinations of model, cohort and segment judged."
    if len(shown) < len(alarms):
        sentence += f" Each model's {ALARMS_EACH} with most loans are shown; the Excel report has them all."
    if any(row["diagnosis"] == "bend" for row in shown):
        sentence += " A bend with a slope near 1 is curvature, or is shared with the wider book."
    fields = [MODEL, COHORT, SEGMENT, DEFAULTS, *metric_fields(study, "mean_pd", "default_rate"), *FIT]
    return field_table("Shifts and bends", [_diagnosed(row) for row in shown], fields, sentence)


def _refits(study: Lookup) -> ReportTable:
    names = [MODEL, Field("saved_as", "Saved as"), Field("first_cohort", "From"), Field("last_cohort", "To")]
    observed = [LOANS, DEFAULTS, *metric_fields(study, "default_rate")]
    levels = [Field("mean_pd_before", "Mean PD before", "rate"), Field("mean_pd_after", "Mean PD after", "rate")]
    sentence = "The study's own models are untouched."
    return field_table("Refitted maps", study.table("refits"), names + observed + levels, sentence)


def _diagnosed(row: StoredRow) -> StoredRow:
    tone = ALARM_LIGHTS.get(row["diagnosis"])
    action = f"{row['diagnosis'].title()}: {row['action']}" if tone else None
    segment = ALL if row["segment_by"] == ALL else place_name(Place(POOLED, row["segment_by"], row["segment"]))
    diagnosis = "not shown" if row["diagnosis"] == "unchanged" else row["diagnosis"]  # as format 1 folders call it
    return row | {"diagnosis": Cell(diagnosis, note=action, tone=tone), "segment": segment}


SECTIONS = {"Cohorts": blocks}
