"""What the measured slices show that a league table hides."""

from collections import defaultdict

from pdbench.analyses.unit import Review
from pdbench.metrics import holm
from pdbench.schema.evidence import POOLED, WHOLE, Evidence, MetricRow, segment_names
from pdbench.schema.findings import OPPOSITE_ERRORS, Finding, Kind

MATERIAL_RATIO = 1.1
CLIPPED = Kind("clipped", "Some PDs lie within 1e-6 of 0 or 1, and were clipped for log loss.")


def slice_findings(review: Review, measured: Evidence) -> list[Finding]:
    config = review.config
    columns = segment_names(config.data.segments)
    findings = []
    ratios = defaultdict(list)
    for row in measured.metrics:
        if row.place.fold != POOLED or row.model == review.predictions.recalibrated:
            continue
        if row.metric == "observed_to_expected" and row.place.segment_by in columns and row.status == "ok":
            ratios[row.model, row.place.segment_by].append(row)
        if row.metric == "clipped" and row.place == WHOLE and row.value:
            message = f"{row.value:,.0f} of {row.model}'s PDs lie within 1e-6 of 0 or 1, and were clipped for log loss."
            findings.append(Finding(CLIPPED, message, model=row.model, severity="note"))
    for (model, segment_by), levels in ratios.items():
        if errors := _opposite_errors(levels, 1 - config.evaluation.confidence):
            findings.append(Finding(OPPOSITE_ERRORS, errors, columns[segment_by], model))
    return findings


def _opposite_errors(segments: list[MetricRow], alpha: float) -> str | None:
    adjusted = holm([row.p_value or 0.0 for row in segments])
    wrong = sorted(
        (row.value or 0.0, row.place.segment) for row, p in zip(segments, adjusted, strict=True) if p < alpha
    )
    if not wrong or wrong[0][0] > 1 / MATERIAL_RATIO or wrong[-1][0] < MATERIAL_RATIO:
        return None
    (low, overstated) = wrong[0]
    (high, understated) = wrong[-1]
    model = segments[0].model
    column = segments[0].place.segment_by
    return (
        f"{model} errs in opposite directions by {column}: defaults are {high:.2f} times "
        f"those expected in {understated} and {low:.2f} times in {overstated}. The overall level hides this."
    )
