"""Hand a trained scorecard over: its table of points, and its score as SQL."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from pdbench.models.grid import as_text
from pdbench.models.index import load_model
from pdbench.models.saved import SavedModel
from pdbench.models.scorecard.points import Points
from pdbench.models.scorecard.sql import score_expression
from pdbench.record.manifest_file import read_manifest
from pdbench.record.run_folder import new_folder, staged
from pdbench.schema.loans import SAS_NAMES
from pdbench.study.score import refuse_inside_run_folder
from pdbench.support.errors import InputError

TABLE = "points.csv"
SQL = "score.sql"
PathLike = str | os.PathLike[str]


def export(folder: PathLike, model: str, out: PathLike, *, fold: str | None = None, exact: bool = False) -> list[str]:
    """Write a study's scorecard into the new folder `out`, as `points.csv` and `score.sql`. Return what to tell IT.

    Points are whole numbers unless `exact`. The fold is by default the last.
    """
    saved = load_model(folder, model, fold)
    _check_is_a_scorecard(saved, Path(folder))
    refuse_inside_run_folder(Path(out))
    points = saved.base.estimator.scorecard_points()
    points = points if exact else points.whole()
    codes = [float(each) for each in saved.options.missing_values if re.fullmatch(r"-?\d+\.?\d*", each)]
    about = [_scale(points), *([] if exact else _cost_of_rounding(saved))]
    table = points.table()
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    table["feature"] = table["feature"].str.replace(r"^(?=[-+=@])", "'", regex=True)
    table["points"] = table["points"].map(as_text)
    with staged(target := new_folder(out, model)) as stage:
        table.to_csv(stage / TABLE, index=False, encoding="utf-8-sig", lineterminator="\n")
        comments = "".join(f"-- {line}\n" for line in about)
        (stage / SQL).write_bytes((comments + score_expression(points, codes)).encode())
    return [f"Wrote {TABLE} and {SQL} of {model}, fold {saved.fold}, into {target}", *about, *_inputs(saved)]


def _check_is_a_scorecard(model: SavedModel, folder: Path) -> None:
    if model.base.type != "woe_logistic" or model.calibrations:
        cards = [each.name for each in read_manifest(folder).models if each.type == "woe_logistic"]
        what = "has a calibration map, which points cannot hold" if model.calibrations else "is no trained scorecard"
        fix = f"Choose from: {', '.join(cards)}." if cards else "Only a `woe_logistic` model can be exported."
        raise InputError(f"'{model.name}' {what}. {fix}", place=str(folder))


def _scale(points: Points) -> str:
    anchor, odds, pdo = (as_text(float(points.scale[key])) for key in ("points", "odds", "pdo"))
    formula = f"PD = 1 / (1 + {odds} * POWER(2, (score - {anchor}) / {float(pdo)}))"
    return f"{formula}. In a config, that is points: {anchor}, odds: {odds}, pdo: {pdo}."


def _cost_of_rounding(model: SavedModel) -> Iterator[str]:
    tables = model.base.estimator.tables_
    if "rounding" not in tables:
        yield "What rounding costs was not measured when this model was fitted. Run the study again to learn it."
    for cost in tables.get("rounding", ()):
        yield (
            "On training loans, rounding moves a score by {mean_score_change:.2f} points on average and at most "
            "{largest_score_change:.2f}. It changes Gini by {gini_change:+z.5f} "
            "and log loss by {log_loss_change:+z.3%}."
        ).format(**cost)


def _inputs(model: SavedModel) -> Iterator[str]:
    """Say what a column must hold, where that is not simply the data's own value."""
    estimator = model.base.estimator
    used = [feature for feature in model.features if feature.name in estimator.used_features]
    derived = model.derived.derivations.behind(feature.name for feature in used)
    yield from (f"The column '{name}' must be derived first, as {model.derived.expressions[name]}" for name in derived)
    for feature in used:
        if feature.dates:
            yield f"The column '{feature.name}' must hold days since 1970-01-01."
        if SAS_NAMES.keys() & set(feature.special):
            yield f"SQL has no special missing values: those of '{feature.name}' have their bins in {TABLE} only."
    if estimator.bad_weight_ != 1:
        yield f"Defaults were weighted {estimator.bad_weight_:.3g} times in training, so these PDs are biased."
