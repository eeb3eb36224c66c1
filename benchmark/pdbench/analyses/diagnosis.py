"""Shift or bend, for the whole book, each cohort, each segment, and each segment of each cohort.

A model's chance of any false alarm is held to one minus the confidence level. That allowance is shared among the four
kinds of cell, Holm's correction divides each share among its cells, and an alarm must also be large enough to matter.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.cohorts import cohort_codes, cohorts_of
from pdbench.analyses.slicing.slices import Slice
from pdbench.analyses.unit import Analysis, Need, Review
from pdbench.config import Config
from pdbench.metrics import holm
from pdbench.metrics.disclosure import shown_cells
from pdbench.metrics.drift import Cells, Drift, Drifting
from pdbench.metrics.ranking import gini_by_cell
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.schema.evidence import ALL, Evidence, segment_names
from pdbench.schema.findings import BEND, SHIFT, Finding
from pdbench.schema.loans import Flags, Floats, Ints
from pdbench.schema.tables import DEFAULT_RATE, MODEL, SEGMENT, SIZE, TableSchema, number, text

NOT_SHOWN, NOT_JUDGED = "not shown", "not judged"
FOLLOW_UP = 0.2  # the share of the allowance for a single further test
OTHERS_NAMED = 2
# On a large book some cell is nearly always a little off. An alarm needs attention only at this many times its
# tolerance, and in this share of the loans or in the latest cohort.
GRAVE, WIDESPREAD = 2, 0.1

Columns = dict[str, Any]


class Division(NamedTuple):
    """The loans divided one way."""

    cells: Cells
    columns: Columns
    """What the table says of each cell whatever the model."""
    by_cohort: bool
    by_segment: bool
    shown: Flags
    """The cells that hold enough obligors to be published."""

    @property
    def family(self) -> int:
        """Return a number for each of the four kinds of cell, 0 being the whole book."""
        return self.by_cohort + 2 * self.by_segment


class Judged(NamedTuple):
    shifted: Flags
    bent: Flags
    p_shift: Floats
    p_bend: Floats


def diagnose(review: Review) -> Evidence:
    predictions, config = review.predictions, review.config
    whole = Slice(predictions, config)
    tables = []
    evidence = Evidence()
    divisions = list(_divisions(whole))
    shared = _stacked([division.columns for division in divisions])
    shown = np.concatenate([division.shown for division in divisions])
    for model in predictions.scores:
        scores = whole.scores(model)
        count = len(shared["n"])
        table = {"model": np.full(count, model, object)} | shared
        table["gini"] = np.concatenate([gini_by_cell(scores, each.cells.codes, each.cells.count) for each in divisions])
        if model in predictions.ranks:
            table |= dict.fromkeys(
                ["mean_pd", "shift", "slope", "curvature", "p_shift", "p_bend"], np.full(count, np.nan)
            )
            table["diagnosis"] = np.full(count, NOT_JUDGED)
        else:
            table |= _diagnose_model(scores, divisions, config)
        tables.append({name: column[shown] for name, column in table.items()})
        if model != predictions.recalibrated:
            evidence.findings += _findings(model, tables[-1], config)
    evidence.tables["cohorts"] = pd.DataFrame(_stacked(tables))
    return evidence


def diagnose_one(pds: Floats, sample: Sample, config: Config) -> tuple[Drift, Judged]:
    """Judge some loans as a single cell, as a follow-up to the planned tests."""
    cell = Cells(np.zeros(sample.n, np.intp), sample)
    drift = Drifting(Scores(pds, sample)).measure(cell, config.evaluation.min_defaults)
    return drift, _judge(drift, np.zeros(1, int), config, FOLLOW_UP)


def _stacked(tables: list[Columns]) -> Columns:
    return {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}


def _divisions(whole: Slice) -> Iterator[Division]:
    loans = whole.predictions.loans
    sample = whole.sample
    undivided = np.zeros(whole.sample.n, np.int32)
    cohorts = cohorts_of(loans, whole.config)
    by_time = [([ALL], undivided), *([(list(cohorts), cohort_codes(cohorts))] if cohorts else [])]
    segments = ((name, loans.segments[column]) for name, column in segment_names(whole.config.data.segments).items())
    by_segment = [(ALL, [ALL], undivided), *((name, each.categories.tolist(), each.codes) for name, each in segments)]
    for position, (column, levels, level) in enumerate(by_segment):
        for timed, (labels, cohort) in enumerate(by_time):
            codes = cohort * len(levels) + level
            occurs = np.bincount(codes) > 0
            cells = Cells((occurs.cumsum(dtype=np.int32) - 1).take(codes), sample)
            when, where = np.divmod(np.flatnonzero(occurs), len(levels))
            columns = {
                "cohort": np.array(labels, object)[when],
                "segment_by": np.full(cells.count, column, object),
                "segment": np.array(levels, object)[where],
                "n": cells.n,
                "n_defaults": cells.sum(sample.outcome).astype(np.int64),
                "default_rate": cells.default_rate,
            }
            shown = np.ones(cells.count, bool)
            if timed and position:
                crossed = pd.Categorical.from_codes(cohort, labels), pd.Categorical.from_codes(level, levels)
                shown = shown_cells(*crossed, loans.obligor)[when, where]
            yield Division(cells, columns, bool(timed), bool(position), shown)


def _diagnose_model(pds: Scores, divisions: list[Division], config: Config) -> Columns:
    drifting = Drifting(pds)
    sizes = [division.cells.count for division in divisions]
    # Across cohorts, a bend is judged once each cohort has its own level.
    least = config.evaluation.min_defaults
    cohorts = next((each for each in divisions if each.by_cohort and not each.by_segment), None)
    repaired = drifting.repaired(cohorts.cells, drifting.measure(cohorts.cells, least)) if cohorts else None
    starts = [None if division.by_cohort else repaired for division in divisions]
    measured = [drifting.measure(each.cells, least, start) for each, start in zip(divisions, starts, strict=True)]
    drift = Drift(*map(np.concatenate, zip(*measured, strict=True)))
    shifted, bent, p_shift, p_bend = _judge(drift, np.repeat([each.family for each in divisions], sizes), config)
    # A small cell shows a moved level long before it shows a bend, so it is called a shift only if intercepts
    # repair the whole book, and the moved cells taken together.
    for division, own, start, end in zip(divisions, measured, starts, np.cumsum(sizes), strict=True):
        cells = division.cells
        span = slice(end - cells.count, end)
        moved = shifted[span] & ~bent[span]
        if bent[0] or (moved.sum() > 1 and _bent(drifting, cells, moved, drifting.repaired(cells, own, start), config)):
            bent[span] |= moved
    p_values = {"p_shift": np.where(drift.judged, p_shift, np.nan), "p_bend": np.where(drift.judged, p_bend, np.nan)}
    diagnosis = np.select([bent, shifted, drift.judged], [BEND, SHIFT, NOT_SHOWN], NOT_JUDGED)
    fitted = {"mean_pd": drift.mean_pd, "shift": drift.shift, "slope": drift.slope, "curvature": drift.curvature}
    return fitted | p_values | {"diagnosis": diagnosis}


def _judge(drift: Drift, kinds: Ints, config: Config, allowance: float = 1.0) -> Judged:
    """Cells that are not judged still count in the correction, since it was their outcomes that left them out."""
    settings = config.evaluation.cohorts
    alpha = 1 - config.evaluation.confidence
    shares = {kind: 1 if kind else 2 for kind in set(kinds.tolist())}  # the whole book has the most to show

    def adjusted(p_values: Floats, share: float) -> Floats:
        result = np.empty(len(kinds))
        for kind, own in shares.items():
            result[kinds == kind] = holm(p_values[kinds == kind]) * sum(shares.values()) / own
        return np.minimum(result / (share * allowance), 1)

    p_shift, p_slope, p_curvature = map(adjusted, (drift.p_shift, drift.p_slope, drift.p_curvature), (0.5, 0.3, 0.2))
    sloped = (p_slope < alpha) & (np.abs(drift.slope - 1) >= settings.bend_tolerance)
    curved = (p_curvature < alpha) & (drift.curvature >= settings.shift_tolerance)
    shifted = (p_shift < alpha) & (np.abs(drift.shift) >= settings.shift_tolerance)
    return Judged(shifted, sloped | curved, p_shift, np.minimum(p_slope, p_curvature))


def _bent(drifting: Drifting, cells: Cells, chosen: Flags, repaired: Floats, config: Config) -> bool:
    """Return whether the chosen cells, taken together, are still bent after the repair."""
    chosen_first = Cells((~chosen).astype(np.intp).take(cells.codes), cells.sample)
    together = drifting.measure(chosen_first, config.evaluation.min_defaults, repaired)
    return bool(_judge(Drift(*(each[:1] for each in together)), np.zeros(1, int), config, FOLLOW_UP).bent[0])


def _findings(model: str, table: Columns, config: Config) -> Iterator[Finding]:
    """Yield at most one finding of each kind. Of the grave cells or else of all, it names the largest and surest."""
    grave = _grave(table, config)
    for kind in (BEND, SHIFT):
        alarmed = table["diagnosis"] == kind
        if not alarmed.any():
            continue
        cells = np.flatnonzero(alarmed & grave if (alarmed & grave).any() else alarmed)
        largest = cells[table["n"][cells].argmax()]
        surest = [at for at in cells[table[f"p_{kind}"][cells].argsort(kind="stable")] if at != largest]
        chosen = [largest, *surest[:OTHERS_NAMED]]
        named = [SimpleNamespace(**{name: column[at] for name, column in table.items()}) for at in chosen]
        first, *others = named
        places = [_place(cell) for cell in others]
        if more := int(alarmed.sum()) - len(named):
            places.append(f"{more:,} other {'cohort or segment' if more == 1 else 'cohorts and segments'}")
        message = _fault(model, first, kind, config)
        if places:
            message += f" Its PDs are also off in {', and in '.join(places)}."
        column = None if first.segment_by == ALL else first.segment_by
        yield Finding(kind, message, column, model, "attention" if grave[largest] else "note")


def _grave(table: Columns, config: Config) -> Flags:
    settings = config.evaluation.cohorts
    whole_cohorts = table["segment_by"] == ALL
    off = np.fmax(np.abs(table["shift"]), table["curvature"]) >= GRAVE * settings.shift_tolerance
    off |= np.abs(table["slope"] - 1) >= GRAVE * settings.bend_tolerance
    judged = table["cohort"][whole_cohorts & (table["diagnosis"] != NOT_JUDGED)]
    latest = whole_cohorts & np.isin(table["cohort"], judged[-1:])
    return off & (latest | (table["n"] >= WIDESPREAD * table["n"][0]))


def _place(cell: Any) -> str:
    places = {f"{cell.segment_by} = {cell.segment}": cell.segment_by, f"cohort {cell.cohort}": cell.cohort}
    return " of ".join(place for place, key in places.items() if key != ALL) or "the whole book"


def _fault(model: str, cell: Any, kind: str, config: Config) -> str:
    """Say what is wrong in one cell, as a committee would."""
    place = _place(cell)
    level = f"{cell.default_rate:.2%} of the loans defaulted, against a mean PD of {cell.mean_pd:.2%}"
    verb = "understates" if cell.default_rate > cell.mean_pd else "overstates"
    if kind == SHIFT:
        return f"{model} {verb} risk in {place}: {level}."
    lasting = "Raising or lowering all its PDs would not correct that."
    if abs(cell.slope - 1) >= config.evaluation.cohorts.bend_tolerance:
        fault = "exaggerates" if cell.slope < 1 else "understates"
        fault = "reverses" if cell.slope < 0 else fault
        slope = f"slope {cell.slope:.2f}, where 1 is right".replace("-", "−")
        return f"{model} {fault} the differences in risk between loans in {place} ({slope}). {lasting}"
    if cell.p_bend < 1 - config.evaluation.confidence:
        return f"{model} is off by different amounts for low, middle and high risks in {place}: {level}. {lasting}"
    return f"{model} {verb} risk in {place}: {level}. {lasting}"  # only its level moved, but in a bent book


COHORTS = TableSchema(
    "cohorts",
    "The diagnosis of the whole book, each cohort, each segment, and each segment of each cohort.",
    {
        **MODEL,
        "cohort": text("The cohort, or `all`."),
        **SEGMENT,
        **SIZE,
        **DEFAULT_RATE,
        "gini": number("Gini within the cell."),
        "mean_pd": number("Weighted mean of the PDs."),
        "shift": number("The change in log-odds that matches the default rate."),
        "slope": number("The calibration slope."),
        "curvature": number("Root mean square gap, in log-odds, between the best curve and the best line."),
        "p_shift": number("Adjusted for all of a model's cells."),
        "p_bend": number("Adjusted likewise."),
        "diagnosis": text("`shift`, `bend`, `not shown` or `not judged`."),
        "action": text("What would mend it, given the model's fitness."),
    },
)
ANALYSIS = Analysis(
    name="diagnosis",
    question="Where the PDs are off, has their level shifted or their curve bent?",
    needs=[Need.OUTCOMES, Need.TIME],
    tables=[COHORTS],
    findings=[SHIFT, BEND],
    run=diagnose,
)
