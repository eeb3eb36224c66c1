"""What the measured slices show that a league table hides."""

from collections import defaultdict

from pdbench.config import Config
from pdbench.metrics import holm
from pdbench.schema.evidence import ALL, POOLED, Finding, MetricRow, segment_names
from pdbench.schema.predictions import Predictions

MATERIAL_RATIO = 1.1


def slice_findings(rows: list[MetricRow], predictions: Predictions, config: Config) -> list[Finding]:
    findings, ratios, segments = [], defaultdict(list), segment_names(config.data.segments)
    for row in rows:
        if row.fold != POOLED or row.model == predictions.recalibrated:
            continue
        if row.metric == "observed_to_expected" and row.segment_by in segments and row.status == "ok":
            ratios[row.model, row.segment_by].append(row)
        if row.metric == "clipped" and row.segment_by == ALL and row.value:
            message = f"{row.value:,.0f} of {row.model}'s PDs lie within 1e-6 of 0 or 1, and were clipped for log loss."
            findings.append(Finding("clipped", message, model=row.model, severity="note"))
    for (model, column), levels in ratios.items():
        if errors := _opposite_errors(levels, 1 - config.evaluation.confidence):
            findings.append(Finding("opposite_errors", errors, segments[column], model))
    return findings


def _opposite_errors(segments: list[MetricRow], alpha: float) -> str | None:
    adjusted = holm([row.p_value or 0.0 for row in segments])
    wrong = sorted((row.value or 0.0, row.segment) for row, p in zip(segments, adjusted, strict=True) if p < alpha)
    if not wrong or wrong[0][0] > 1 / MATERIAL_RATIO or wrong[-1][0] < MATERIAL_RATIO:
        return None
    (low, overstated), (high, understated) = wrong[0], wrong[-1]
    return (
        f"{segments[0].model} errs in opposite directions by {segments[0].segment_by}: defaults are {high:.2f} times "
        f"those expected in {understated} and {low:.2f} times in {overstated}. The overall level hides this."
    )
