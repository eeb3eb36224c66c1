"""Shift or bend, for the whole book, each cohort, each segment, and each segment of each cohort.

A model's chance of any false alarm is held to one minus the confidence level. That allowance is shared among the four
kinds of cell, Holm's correction divides each share among its cells, and an alarm must also be large enough to matter.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from pdbench.config import Config
from pdbench.evaluation.cohorts import cohort_codes, cohorts_of
from pdbench.evaluation.slices import Slice
from pdbench.evidence import ALL, Evidence, Finding
from pdbench.loans import Flags, Floats, Ints
from pdbench.metrics import holm
from pdbench.metrics.drift import Cells, Drift, Drifting, gini_by_cell
from pdbench.metrics.sample import Sample
from pdbench.metrics.scores import Scores
from pdbench.predictions import Predictions

SHIFT, BEND, UNCHANGED, NOT_JUDGED = "shift", "bend", "unchanged", "not judged"
ACTIONS = {
    SHIFT: "Refit the calibration map.",
    BEND: "Investigate and retrain.",
    UNCHANGED: "None.",
    NOT_JUDGED: "None: too few defaults, or no PDs.",
}
FOLLOW_UP = 0.2  # the share of the allowance for a single further test
OTHERS_NAMED = 2


class Division(NamedTuple):
    """The loans divided one way."""

    cells: Cells
    keys: pd.DataFrame
    """Each cell's cohort, segment_by and segment."""
    kind: int
    """0 for the whole book, 1 by cohort, 2 by segment, 3 by both."""


class Judged(NamedTuple):
    shifted: Flags
    bent: Flags
    p_shift: Floats
    p_bend: Floats


def diagnose(predictions: Predictions, config: Config) -> Evidence:
    whole = Slice(predictions, config)
    divisions, tables, evidence = list(_divisions(whole)), [], Evidence()
    keys = pd.concat([division.keys for division in divisions], ignore_index=True)
    for model in predictions.scores:
        scores = whole.scores(model)
        columns = {"gini": np.concatenate([gini_by_cell(scores, division.cells) for division in divisions])}
        if model in predictions.ranks:
            columns |= dict.fromkeys(["mean_pd", "shift", "slope", "p_shift", "p_bend"], np.full(len(keys), np.nan))
            columns["diagnosis"] = np.full(len(keys), NOT_JUDGED)
        else:
            columns |= _diagnose_model(scores, divisions, config)
        tables.append(pd.concat([keys, pd.DataFrame(columns)], axis=1))
        if model != predictions.recalibrated:
            evidence.findings += _findings(model, tables[-1], model == predictions.champion)
    table = pd.concat(tables, ignore_index=True)
    table.insert(0, "model", np.repeat(list(predictions.scores), len(keys)))
    evidence.tables["cohorts"] = table.assign(action=table["diagnosis"].map(ACTIONS))
    return evidence


def diagnose_one(pds: Floats, sample: Sample, config: Config) -> tuple[Drift, Judged]:
    """Judge some loans as a single cell, as a follow-up to the planned tests."""
    cell = Cells(np.zeros(sample.n, np.intp), sample)
    drift = Drifting(Scores(pds, sample)).measure(cell, config.evaluation.min_defaults)
    return drift, _judge(drift, np.zeros(1, int), config, FOLLOW_UP)


def _divisions(whole: Slice) -> Iterator[Division]:
    loans, sample = whole.predictions.loans, whole.sample
    cohorts, undivided = cohorts_of(loans, whole.config), ([ALL], np.zeros(sample.n, np.int32))
    by_time = [undivided, (list(cohorts), cohort_codes(cohorts))] if cohorts else [undivided]
    by_segment = [
        (name, (loans.segments[name].categories, loans.segments[name].codes)) for name in whole.config.data.segments
    ]
    for position, (column, (levels, level)) in enumerate([(ALL, undivided), *by_segment]):
        for timed, (labels, cohort) in enumerate(by_time):
            codes = cohort * len(levels) + level
            occurs = np.bincount(codes) > 0
            cells, (when, where) = (
                Cells((occurs.cumsum() - 1)[codes], sample),
                np.divmod(np.flatnonzero(occurs), len(levels)),
            )
            keys = {"cohort": np.array(labels)[when], "segment_by": column, "segment": np.array(levels)[where]}
            counts = {
                "n": cells.n,
                "n_defaults": cells.sum(sample.outcome).astype(int),
                "default_rate": cells.default_rate,
            }
            yield Division(cells, pd.DataFrame(keys | counts), timed + 2 * (position > 0))


def _diagnose_model(pds: Scores, divisions: list[Division], config: Config) -> dict[str, Any]:
    drifting, sizes = Drifting(pds), [division.cells.count for division in divisions]
    measured = [drifting.measure(division.cells, config.evaluation.min_defaults) for division in divisions]
    drift = Drift(*map(np.concatenate, zip(*measured, strict=True)))
    shifted, bent, p_shift, p_bend = _judge(drift, np.repeat([each.kind for each in divisions], sizes), config)
    # A small cell shows a moved level long before it shows a bend, so it is called a shift only if intercepts
    # repair the whole book, and the moved cells taken together.
    for division, own, end in zip(divisions, measured, np.cumsum(sizes), strict=True):
        span = slice(end - division.cells.count, end)
        if shifted[span].any() and (
            bent[0] or _bent_together(pds, division.cells, own, shifted[span] & ~bent[span], config)
        ):
            bent[span] |= shifted[span]
    p_values = {"p_shift": np.where(drift.judged, p_shift, np.nan), "p_bend": np.where(drift.judged, p_bend, np.nan)}
    diagnosis = np.select([bent, shifted, drift.judged], [BEND, SHIFT, UNCHANGED], NOT_JUDGED)
    return {"mean_pd": drift.mean_pd, "shift": drift.shift, "slope": drift.slope} | p_values | {"diagnosis": diagnosis}


def _judge(drift: Drift, kinds: Ints, config: Config, allowance: float = 1.0) -> Judged:
    """Cells that are not judged still count in the correction, since it was their outcomes that left them out."""
    settings, alpha = config.evaluation.cohorts, 1 - config.evaluation.confidence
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


def _bent_together(pds: Scores, cells: Cells, drift: Drift, chosen: Flags, config: Config) -> bool:
    """Return whether the chosen cells are still bent once each has its own intercept."""
    if cells.count == 1 or not chosen.any():
        return False
    rows, sample = np.flatnonzero(chosen[cells.codes]), pds.sample
    part = Sample(
        sample.defaulted[rows], sample.weights[rows], None if sample.obligor is None else sample.obligor[rows]
    )
    return bool(diagnose_one(expit(pds.log_odds[rows] + drift.shift[cells.codes[rows]]), part, config)[1].bent[0])


def _findings(model: str, table: pd.DataFrame, champion: bool) -> Iterator[Finding]:
    """Yield at most one finding of each kind. It names the largest cell and, for the champion, the surest others."""
    for kind in (BEND, SHIFT):
        cells = table[table["diagnosis"] == kind]
        if cells.empty:
            continue
        largest = cells["n"].idxmax()
        surest = cells[f"p_{kind}"].drop(largest).nsmallest(OTHERS_NAMED if champion else 0).index
        named = list(cells.loc[[largest, *surest]].itertuples())
        places = "; ".join(f"{_place(cell)} ({_size(cell, kind)})" for cell in named)
        if more := len(cells) - len(named):
            places += f"; and {more:,} more of the cohorts and segments"
        column = None if named[0].segment_by == ALL else named[0].segment_by
        if kind == BEND:
            fault, action = "have bent", "No change of level repairs this: investigate and retrain."
        else:
            by = f", with a map for each {column}" if column else ""
            fault, action = "have shifted in level", f"An intercept repairs this: refit the calibration map{by}."
        message = f"The PDs of {model} {fault} in {places}. {action}"
        yield Finding(kind, message, column, model, "attention" if champion else "note")


def _place(cell: Any) -> str:
    keys = ((cell.segment_by, cell.segment, cell.segment_by), ("cohort", cell.cohort, cell.cohort))
    return " of ".join(f"{column} {level}" for column, level, key in keys if key != ALL) or "the whole book"


def _size(cell: Any, kind: str) -> str:
    level = f"default rate {cell.default_rate:.2%} against a mean PD of {cell.mean_pd:.2%}"
    return level if kind == SHIFT or np.isnan(cell.slope) else f"slope {cell.slope:.2f}, {level}"
