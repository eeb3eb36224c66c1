"""Whether PDs match the default rates that followed, and the maps that were fitted to make them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pdbench.evidence import ALL
from pdbench.reporting.document import Axis, Block, Cell, Chart, Paragraph, Table, section
from pdbench.reporting.formatting import capitalised, figure
from pdbench.reporting.layouts import COUNTS, diagonal, extremes, model_table, record_table, slice_table
from pdbench.reporting.lookup import WHOLE, Lookup, Where

HEAT = {"heat3": 4, "heat2": 2.5, "heat1": 0}  # the least multiple of the noise floor
MAP = {"model": ("Model", "plain"), "fold": ("Fold", "plain"), "segment": ("Segment", "plain")}


def blocks(study: Lookup) -> Iterator[Block]:
    if study.values("ece"):
        yield Paragraph(
            "A calibrated model's PDs match the default rates that follow. Even a perfect model has some expected "
            "calibration error (ECE) by chance, so each ECE is shown beside that noise floor."
        )
        yield _reliability(study)
        level = ["mean_pd", "default_rate", "observed_to_expected", "observed_to_expected:p", "calibration_intercept"]
        yield model_table(
            study, "Level of the PDs", level, "Observed / expected above 1 means that risk is understated."
        )
        shape = ["ece", "ece_noise", "ece:p", "calibration_slope"]
        yield model_table(study, "Shape of the PDs", shape, "A slope below 1 means that the PDs are too extreme.")
    if study.values("ece") and study.parts:
        sentence = (
            "Grey cells are within noise or too thin to judge. Darker cells are further above their noise floor, and "
            f"give observed over expected defaults (O/E). By chance, {1 - study.confidence:.0%} of a calibrated "
            "model's cells would be shaded."
        )
        yield slice_table(study, "ECE by segment and model", partial(_ece, study), [WHOLE, *study.parts], sentence)
    yield section("Calibration maps", _maps(study))


def _reliability(study: Lookup) -> Chart:
    series = [each._replace(style="marked") for each in study.curves("reliability")]
    scale: Any = "log" if all(np.min([each.x, each.y, each.lower]) > 0 for each in series) else "root"
    ratios = study.values("observed_to_expected")
    sentence = (
        f"Points above the diagonal are PDs that understate risk. Overall, observed over expected "
        f"{extremes(ratios, 'ratio')}. Bars are intervals."
    )
    x, y = Axis("Mean PD", "rate", scale), Axis("Default rate", "rate", scale)

    return Chart("Reliability curves", sentence, x, y, [*series, diagonal("Calibrated", series)])


def _ece(study: Lookup, model: str, where: Where) -> Cell:
    row, noise = study.row("ece", model, where), study.value("ece_noise", model, where)
    if not row or row.value is None or noise is None:
        return Cell()
    cell = Cell(row.value, "rate", status=row.status, note=row.note)
    if not study.significant(row):
        return cell._replace(tone="noise", detail=f"noise {figure(noise, 'rate')}")
    tone = next(tone for tone, least in HEAT.items() if row.value >= least * noise)
    return cell._replace(tone=tone, detail=f"O/E {study.cell('observed_to_expected', model, where).text}")


def _maps(study: Lookup) -> Iterator[Block]:
    def named(table: str) -> list[dict[str, Any]]:
        rows = study.table(table)
        varying = {"fold": study.folds, "segment": any(row["segment_by"] != ALL for row in rows)}
        return [row | {field: None for field, varies in varying.items() if not varies} for row in rows]

    maps = named("calibration_maps")
    fits = {"intercept": ("Intercept", "number"), "slope": ("Slope", "number"), "slope_high": ("Upper slope", "number")}
    columns = MAP | {"method": ("Method", "plain")} | COUNTS | fits | {"blocks": ("Blocks", "count")}
    noted = [
        row
        | {"method": Cell(row["method"], detail=row["note"])}
        | ({} if row["method"] == "beta" else {"slope_high": None})  # only a beta map has a second slope
        for row in maps
    ]
    yield record_table("The maps", noted, columns, "Loans and defaults are those each map was fitted on.", width=9)
    effects = {
        "brier_in_sample": ("Brier, where fitted", "loss"),
        "brier_out_of_sample": ("Brier, test", "loss"),
        "test_default_rate": ("Default rate", "rate"),
        "test_mean_pd_before": ("Mean PD before", "rate"),
        "test_mean_pd_after": ("Mean PD after", "rate"),
        "test_log_loss_before": ("Log loss before", "loss"),
        "test_log_loss_after": ("Log loss after", "loss"),
    }
    sentence = "All but the first Brier score are measured on the test loans."
    yield record_table("What each map changed", maps, MAP | effects, sentence, width=9)
    yield _choices(named("calibration_choices"))


def _choices(trials: list[dict[str, Any]]) -> Table:
    maps: dict[Any, dict[str, Any]] = {}
    for trial in trials:
        key = tuple(trial[field] for field in MAP)
        score = Cell(trial["log_loss"], "loss", detail="chosen" if trial["chosen"] else None)
        maps.setdefault(key, dict(trial))[f"by {trial['method']}"] = score
    methods = {f"by {trial['method']}": (capitalised(trial["method"]), "loss") for trial in trials}
    sentence = "Each method's log loss, cross-validated inside the calibration window. A simpler map is preferred."
    return record_table("How each method was chosen", list(maps.values()), MAP | methods, sentence, limit=40)
