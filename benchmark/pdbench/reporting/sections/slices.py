"""Folds and segments: any one in full, at the reader's choice, and the main metrics of all of them."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Explorer, Row, SliceView
from pdbench.reporting.formatting import count
from pdbench.reporting.lookup import WHOLE, Lookup, Where
from pdbench.reporting.tables import metric_cell, metric_label, slice_table
from pdbench.schema.evidence import ALL, POOLED

TABLES = [
    ["gini", "gini_difference", "gini_difference:p", "ks", "pr_auc"],
    ["log_loss", "loss_uplift", "loss_uplift:p", "loss_uplift_goods", "loss_uplift_bads"],
    ["mean_pd", "default_rate", "observed_to_expected", "ece", "ece_noise"],
    ["normalised_cross_entropy", "brier", "calibration_slope", "payout"],
]
MOST_MODEL_SLICES = 1_800  # at about 900 bytes each, this keeps the page small


def explorer(study: Lookup) -> Iterator[Block]:
    if not study.values("default_rate"):
        return
    folds, segments = [POOLED, *study.folds], [WHOLE, *study.segments]
    groups = [kept for table in TABLES if (kept := [metric for metric in table if _is_measured(study, metric)])]
    metrics = [metric for table in groups for metric in table]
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
        absent = "This slice is empty, or among the smallest. To keep the page small, those are in metrics.parquet."
    yield Explorer(
        ["All folds", *study.folds],
        ["All segments", *(where.name for where in study.segments)],
        [[metric_label(metric) for metric in table] for table in groups],
        {places[where]: _slice(study, where, metrics) for where in kept_slices},
        absent,
    )


def tables(study: Lookup) -> Iterator[Block]:
    by = " and ".join(["fold"] * bool(study.folds) + ["segment"] * bool(study.segments))
    within = "Gini within a segment is lower than overall where its loans are alike in risk."
    yield slice_table(study.without_benchmark(), f"Gini by {by}", "gini", study.parts, within if study.segments else "")
    if study.values("loss_uplift"):
        yield slice_table(study, f"Loss uplift by {by}", "loss_uplift", study.parts, "A negative uplift is a gain.")
    title, sentence = study.in_currency(f"Provision shortfall by {by}"), "Realised loss minus each model's provisions."
    yield slice_table(study, title, "provision_shortfall", study.parts, sentence, beside="realised_loss")


def _is_measured(study: Lookup, metric: str) -> bool:
    return any(metric_cell(study, metric, model).text for model in study.models)


def _slice(study: Lookup, where: Where, metrics: list[str]) -> SliceView:
    loans, defaults = study.sizes[where]
    sentence = f"{where.name}: {count(loans, 'loan')} with {count(defaults, 'default')}."
    rows = [Row([metric_cell(study, metric, model, where) for metric in metrics], model) for model in study.models]
    return SliceView(sentence, rows, study.curves("reliability", where))
