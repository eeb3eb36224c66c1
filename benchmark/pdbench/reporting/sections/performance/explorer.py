"""Any one fold or segment in full, at the reader's choice."""

from collections.abc import Iterator, Sequence

from pdbench.reporting.document import Block, Explorer, Row, SliceView, evenly_split
from pdbench.reporting.formatting import count
from pdbench.reporting.lookup import Lookup, place_name
from pdbench.reporting.sections.performance import layout
from pdbench.reporting.tables import Shown, metric_cell, metric_label
from pdbench.schema.evidence import ALL, POOLED, WHOLE, Place

MOST_MODEL_SLICES = 1_800  # at about 900 bytes each, this keeps the page small
METRICS_ACROSS = 5


def blocks(study: Lookup) -> Iterator[Block]:
    if not study.values("default_rate"):
        return
    tables = _tables(study)
    metrics = [metric for table in tables for metric in table]
    positions = {
        segment._replace(fold=fold): (fold_number, segment_number)
        for fold_number, fold in enumerate([POOLED, *study.folds])
        for segment_number, segment in enumerate([WHOLE, *study.segments])
    }
    # Past the limit, whole folds and whole segments come first, and then the slices with most defaults.
    present = sorted(
        (place for place in positions if place in study.sizes),
        key=lambda place: (place.segment_by != ALL, place.fold != POOLED, -study.sizes[place].defaults),
    )
    kept = present[: MOST_MODEL_SLICES // len(study.models)]
    absent = "This slice has no loans."
    if len(kept) < len(present):
        absent = "This slice is empty, or among the smallest. To keep the page small, those are in metrics.parquet."
    yield Explorer(
        folds=["All folds", *study.folds],
        segments=["All segments", *map(place_name, study.segments)],
        columns=[[metric_label(study, metric) for metric in table] for table in tables],
        slices={positions[place]: _view(study, place, metrics) for place in kept},
        absent=absent,
    )


def _tables(study: Lookup) -> list[Sequence[Shown]]:
    """Return the metrics of each table that were measured. The catalogue's others, and the bank's own, come last."""
    further: list[Shown] = [*layout.unplaced(study.catalogue), *study.settings.own_metrics]
    tables: list[Sequence[Shown]] = []
    for table in [*layout.EXPLORER, further]:
        measured = [each for each in table if any(metric_cell(study, each, model).text for model in study.models)]
        tables += evenly_split(measured, METRICS_ACROSS)
    return tables


def _view(study: Lookup, place: Place, metrics: list[Shown]) -> SliceView:
    size = study.sizes[place]
    sentence = f"{place_name(place)}: {count(size.loans, 'loan')} with {count(size.defaults, 'default')}."
    rows = [Row([metric_cell(study, metric, model, place) for metric in metrics], model) for model in study.models]
    return SliceView(sentence, rows, study.curves("reliability", place))
