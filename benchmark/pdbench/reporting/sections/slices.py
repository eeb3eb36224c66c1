"""Every headline metric, and the reliability curve, on a fold and segment of the reader's choice."""

from collections.abc import Iterator

from pdbench.evidence import ALL, POOLED
from pdbench.reporting.document import Block, Explorer, Row, Slice
from pdbench.reporting.formatting import count
from pdbench.reporting.layouts import metric_cell, metric_label, slice_name
from pdbench.reporting.lookup import WHOLE, Lookup, Where

TABLES = [
    ["gini", "gini_difference", "gini_difference:p", "ks", "pr_auc"],
    ["log_loss", "loss_uplift", "loss_uplift:p", "loss_uplift_goods", "loss_uplift_bads"],
    ["mean_pd", "default_rate", "observed_to_expected", "ece", "ece_noise"],
    ["normalised_cross_entropy", "brier", "calibration_slope", "payout"],
]
MOST_MODEL_SLICES = 1_800  # at about 900 bytes each, this keeps the page small


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("default_rate"):
        return
    folds, segments = [POOLED, *study.folds], [WHOLE, *study.segments]
    tables = [kept for table in TABLES if (kept := [metric for metric in table if _is_measured(study, metric)])]
    metrics = [metric for table in tables for metric in table]
    places = {
        where._replace(fold=fold): (fold_number, segment_number)
        for fold_number, fold in enumerate(folds)
        for segment_number, where in enumerate(segments)
    }
    # Past the limit, whole folds and whole segments come first, and then the slices with most defaults.
    present = sorted(
        filter(study.sizes.get, places),
        key=lambda where: (where.segment_by != ALL, where.fold != POOLED, -study.sizes[where][1]),
    )
    kept_slices = present[: MOST_MODEL_SLICES // len(study.models)]
    absent = "This slice has no loans."
    if len(kept_slices) < len(present):
        absent = (
            "This slice is empty, or among the smallest. To keep the page small, those are only in the Excel report."
        )
    yield Explorer(
        ["All folds", *study.folds],
        ["All segments", *map(slice_name, study.segments)],
        [[metric_label(metric) for metric in table] for table in tables],
        {places[where]: _slice(study, where, metrics) for where in kept_slices},
        absent,
    )


def _is_measured(study: Lookup, metric: str) -> bool:
    return any(metric_cell(study, metric, model).text for model in study.models)


def _slice(study: Lookup, where: Where, metrics: list[str]) -> Slice:
    loans, defaults = study.sizes[where]
    fold = f", fold {where.fold}" if where.fold != POOLED and where.segment_by != ALL else ""
    sentence = f"{slice_name(where)}{fold}: {count(loans, 'loan')} with {count(defaults, 'default')}."
    rows = [Row([metric_cell(study, metric, model, where) for metric in metrics], model) for model in study.models]
    return Slice(sentence, rows, study.curves("reliability", where))
