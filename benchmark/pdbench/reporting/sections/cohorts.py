"""Calibration over time, and whether a gap is a shift in level or a bend in the curve."""

from collections.abc import Iterator
from math import ceil

from pdbench.evidence import ALL, COHORT
from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph
from pdbench.reporting.formatting import count, figure
from pdbench.reporting.layouts import COUNTS, extremes, measured, record_table, trends
from pdbench.reporting.lookup import Lookup, Where

LIGHTS = {"shift": "amber", "bend": "red"}
RATES = {"mean_pd": ("Mean PD", "rate"), "default_rate": ("Default rate", "rate")}
FIT = {"shift": ("Shift", "ratio"), "slope": ("Slope", "ratio"), "diagnosis": ("Diagnosis", "plain")}
MOST_DEFAULT_CURVES, ALARMS_EACH = 6, 8


def blocks(study: Lookup) -> Iterator[Block]:
    cohorts = study.levels(COHORT)
    yield Paragraph(
        "If a shift in log-odds alone repairs a cohort's PDs, the base rate moved: refit the map. If the curve bends, "
        "the model has drifted: investigate and retrain. Diagnoses allow for the number of cohorts and segments."
    )
    if cohorts:
        yield _rates(study, cohorts)
    yield _default_curves(study, cohorts)
    yield from _diagnoses(study)
    columns = {"model": ("Model", "plain"), "saved_as": ("Saved as", "plain"), "first_cohort": ("From", "plain")}
    columns |= {"last_cohort": ("To", "plain")} | COUNTS | {"default_rate": RATES["default_rate"]}
    columns |= {"mean_pd_before": ("Mean PD before", "rate"), "mean_pd_after": ("Mean PD after", "rate")}
    yield record_table("Refitted maps", study.table("refits"), columns, "The study's own models are untouched.")


def _rates(study: Lookup, cohorts: list[Where]) -> Chart:
    rates = measured(study, "default_rate", study.champion, cohorts)
    series = [each._replace(lower=None, upper=None) for each in trends(study, "mean_pd", cohorts)]
    series += [rates._replace(label="Default rate", model=None, style="observed")] if len(rates.x) else []
    ratios = study.across("observed_to_expected", study.champion, cohorts)
    if ratios:
        sentence = f"For the champion, observed over expected {extremes(ratios, 'ratio')}."
    elif len(rates.x):
        sentence = f"The default rate {extremes(study.across('default_rate', study.champion, cohorts), 'rate')}."
    else:
        sentence = "No cohort is mature, so there is no default rate to compare."
    names = Axis("Cohort", categories=[where.segment for where in cohorts])
    return Chart(
        "Mean PD against default rate, by cohort", sentence, names, Axis("Mean PD or default rate", "rate"), series
    )


def _default_curves(study: Lookup, cohorts: list[Where]) -> Chart:
    curves = [
        curve._replace(label=where.segment, model=None, style="ordered")
        for where in cohorts
        for curve in study.curves("default_curve", where)
    ]
    step = ceil(len(curves) / MOST_DEFAULT_CURVES) or 1
    shown, sentence = curves[::-step][::-1], ""  # evenly spaced, ending with the newest
    if shown:
        sentence = (
            f"The newest cohort, {shown[-1].label}, has reached {figure(shown[-1].y[-1], 'rate')} after "
            f"{count(shown[-1].x[-1], 'month')}. {len(shown)} of {count(len(curves), 'cohort')} are drawn."
        )
    x, y = Axis("Months on book", "count"), Axis("Cumulative default rate", "rate")
    return Chart("Default curves by months on book", sentence, x, y, shown)


def _diagnoses(study: Lookup) -> Iterator[Block]:
    def shown(row: dict[str, str]) -> dict[str, object]:
        tone, overall = LIGHTS.get(row["diagnosis"]), row["segment_by"] == ALL
        action = f"{row['diagnosis'].title()}: {row['action']}" if tone else None
        segment = "all" if overall else f"{row['segment_by']}: {row['segment']}"
        return {**row, "diagnosis": Cell(row["diagnosis"], note=action, tone=tone), "segment": segment}

    cohort = {"cohort": ("Cohort", "plain")}
    champion = [shown(row) for row in study.table("cohorts", model=study.champion, segment_by=ALL)]
    columns = cohort | COUNTS | RATES | {"gini": ("Gini", "number")} | FIT
    sentence = (
        "A shift is in log-odds, and positive where risk is understated. A bend is a slope away from 1, or curvature. "
        "“Unchanged” means only that no change was shown."
    )
    yield record_table("The champion by cohort", champion, columns, sentence, limit=130)

    alarms = [row for diagnosis in ("bend", "shift") for row in study.table("cohorts", diagnosis=diagnosis)]
    alarms.sort(key=lambda row: -row["n"])
    leading = [row for model in study.models for row in [row for row in alarms if row["model"] == model][:ALARMS_EACH]]
    columns = {"model": ("Model", "plain")} | cohort | {"segment": ("Segment", "plain")}
    columns |= {"n_defaults": COUNTS["n_defaults"]} | RATES | FIT
    sentence = f"{len(alarms):,} of {len(study.tables.get('cohorts', ())):,} combinations of model, cohort and segment."
    if len(leading) < len(alarms):
        sentence += f" Each model's {ALARMS_EACH} largest are shown; the Excel report has them all."
    if any(row["diagnosis"] == "bend" for row in leading):
        sentence += " A bend with a slope near 1 is curvature, or is shared with the wider book."
    yield record_table("Shifts and bends", [shown(row) for row in leading], columns, sentence)
