"""Whether PDs match the default rates that followed, and the maps that were fitted to make them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pdbench.reporting.document import Block, Cell, Chart, Paragraph, ReportTable, section
from pdbench.reporting.formatting import capitalised, figure
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.phrases import compared, of_any_challenger
from pdbench.reporting.sections.performance import layout
from pdbench.reporting.series import axis, diagonal
from pdbench.reporting.tables import DEFAULTS, FOLD, LOANS, MODEL, SEGMENT, Field, field_table, model_table, slice_table
from pdbench.schema import catalogue
from pdbench.schema.evidence import ALL, WHOLE, Place

HEAT = {"heat3": 4, "heat2": 2.5, "heat1": 0}  # the least multiple of the noise floor
METHODS = ["none", "intercept", "platt", "beta", "isotonic", "pooled"]  # the order of their columns
MAP = [MODEL, FOLD, SEGMENT]
FIT = [
    Field("method", "Method"),
    LOANS,
    DEFAULTS,
    Field("intercept", "Intercept", "number"),
    Field("slope", "Slope", "number"),
    Field("slope_high", "Upper slope", "number"),
    Field("blocks", "Blocks", "count"),
]
EFFECTS = [
    Field("brier_in_sample", "Brier, where fitted", "loss"),
    Field("brier_out_of_sample", "Brier, test", "loss"),
    Field("test_default_rate", "Default rate", "rate"),
    Field("test_mean_pd_before", "Mean PD before", "rate"),
    Field("test_mean_pd_after", "Mean PD after", "rate"),
    Field("test_log_loss_before", "Log loss before", "loss"),
    Field("test_log_loss_after", "Log loss after", "loss"),
]


def blocks(study: Lookup) -> Iterator[Block]:
    if study.values("ece"):
        yield from _measured(study)
    yield section("Calibration maps", _maps(study))


def _measured(study: Lookup) -> Iterator[Block]:
    yield Paragraph(
        "A calibrated model's PDs match the default rates that follow. Even a perfect model has some expected "
        "calibration error (ECE) by chance, so each ECE is shown beside that noise floor."
    )
    yield reliability(study)
    sentence = (
        "Observed / expected above 1 means that risk is understated. The intercept is the shift in log-odds that "
        "would correct it."
    )
    yield model_table(study, "Level of the PDs", layout.LEVEL, sentence)
    sentence = "A small p-value means that the ECE is more than noise. A slope below 1 means that PDs are too extreme."
    yield model_table(study, "Shape of the PDs", [*layout.SHAPE, *layout.unplaced(catalogue.CALIBRATION)], sentence)
    if study.parts:
        yield ece_table(study, "ECE by segment and model", study.parts)


def ece_table(study: Lookup, title: str, parts: list[Place]) -> ReportTable:
    sentence = (
        "Grey cells are within what chance alone gives (noise), or too thin to judge. Orange cells are darker the "
        "further they are above that, and give observed over expected defaults (O/E). By chance, "
        f"{1 - study.confidence:.0%} of a calibrated model's cells would be orange."
    )
    return slice_table(study, title, partial(_ece, study), [WHOLE, *parts], sentence)


@of_any_challenger
def reliability(study: Lookup, place: Place = WHOLE) -> Chart:
    series = [each._replace(style="marked") for each in study.curves("reliability", place)]
    scale: Any = "log" if all(np.min([each.x, each.y, each.lower]) > 0 for each in series) else "root"
    ratios = compared(study, "pricing", study.figures("observed_to_expected", place))
    sentence = (
        "Points above the diagonal are PDs that understate risk, and bars are intervals. "
        f"Overall, observed over expected defaults is {ratios}."
    )
    x = axis(study, "mean_pd")._replace(scale=scale)
    y = axis(study, "default_rate")._replace(scale=scale)
    return Chart("Reliability curves", sentence, x, y, [*series, diagonal("Calibrated", series)])


def _ece(study: Lookup, model: str, place: Place) -> Cell:
    row = study.row("ece", model, place)
    noise = study.value("ece_noise", model, place)
    if not row or row.value is None or noise is None:
        return Cell()
    cell = Cell(row.value, "rate", status=row.status, note=row.note)
    if not study.significant(row):
        return cell._replace(tone="noise", detail=f"noise {figure(noise, 'rate')}")
    tone = next(tone for tone, least in HEAT.items() if row.value >= least * noise)
    return cell._replace(tone=tone, detail=f"O/E {study.cell('observed_to_expected', model, place).text}")


def _maps(study: Lookup) -> Iterator[Block]:
    maps = _named(study, "calibration_maps")
    sentence = "A map turns a model's PDs into calibrated ones. Loans and defaults are those it was fitted on."
    yield field_table("The maps", [_fit(row) for row in maps], MAP + FIT, sentence, width=9)
    sentence = "All but the first Brier score are measured on the test loans."
    yield field_table("What each map changed", maps, MAP + EFFECTS, sentence, width=9)
    yield _choices(_named(study, "calibration_choices"))


def _named(study: Lookup, table: str) -> list[StoredRow]:
    """Return a table of maps, without the fold or the segment where all its rows have the same one."""
    rows = study.table(table)
    varying = {"fold": study.folds, "segment": any(row["segment_by"] != ALL for row in rows)}
    return [row | {field: None for field, varies in varying.items() if not varies} for row in rows]


def _fit(row: StoredRow) -> StoredRow:
    upper_slope = row["slope_high"] if row["method"] == "beta" else None  # only a beta map has two
    return row | {"method": Cell(row["method"], detail=row["note"]), "slope_high": upper_slope}


def _choices(trials: list[StoredRow]) -> ReportTable:
    maps: dict[tuple[Any, ...], StoredRow] = {}
    methods = {}
    for trial in ordered_by(trials, "method", METHODS):
        methods[trial["method"]] = Field(f"by {trial['method']}", capitalised(trial["method"]))
    for trial in trials:
        method = methods[trial["method"]]
        row = maps.setdefault(tuple(trial[field.name] for field in MAP), dict(trial))
        row[method.name] = Cell(trial["log_loss"], "loss", detail="chosen" if trial["chosen"] else None)
    sentence = "Each method's log loss, cross-validated inside the calibration window. A simpler map is preferred."
    return field_table("How each method was chosen", [*maps.values()], [*MAP, *methods.values()], sentence, limit=40)
