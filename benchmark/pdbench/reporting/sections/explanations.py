"""What each model is, and what it learned."""

from collections.abc import Iterator
from typing import Any

from pdbench.reporting.document import Axis, Block, Bullets, Chart, Paragraph, Series, section
from pdbench.reporting.formatting import count, shortened
from pdbench.reporting.layouts import COUNTS, extremes, level, record_table
from pdbench.reporting.lookup import Lookup

FEATURE = {"feature": ("Feature", "plain")}
FEATURES_SHOWN, DEPENDENCE_SHOWN, BINS_DRAWN, TRIALS_SHOWN = 40, 4, 14, 10


def blocks(study: Lookup) -> Iterator[Block]:
    described = [model | {"model": name} for name, model in study.described.items()]
    columns = {"model": ("Model", "plain"), "role": ("Role", "plain"), "description": ("What it is", "plain")}
    saved = {"saved": ("Saved", "plain")} if study.manifest["kind"] == "study" else {}
    yield record_table("Models", described, columns | saved)
    for model in study.models:
        yield section(model, _explanation(study, model), model)


def _explanation(study: Lookup, model: str) -> Iterator[Block]:
    if not (settings := study.table("settings", model=model)):
        return
    fold = settings[-1]["fold"]

    def rows(table: str) -> list[dict[str, Any]]:
        return study.table(table, model=model, fold=fold)

    if study.folds:
        yield Paragraph(f"As fitted for the last fold, {fold}. The Excel report has each fold's settings.")
    yield from _scorecard(model, rows("selection"), rows("coefficients"), rows("bins"))
    yield from _shap(model, rows("importance"), rows("dependence"))
    trials = sorted(rows("tuning"), key=lambda trial: (trial["log_loss"] is None, trial["log_loss"]))
    columns = {"trial": ("Trial", "count"), "state": ("State", "plain"), "log_loss": ("Log loss", "loss")}
    columns["settings"] = ("Settings", "plain")
    yield record_table(f"Tuning of {model}", trials, columns, "Best first.", limit=TRIALS_SHOWN)
    chosen = "; ".join(f"{row['setting']}: {row['value']}" for row in rows("settings"))
    yield Bullets("Settings", [chosen])


def _scorecard(model: str, selection: list[Any], coefficients: list[Any], bins: list[Any]) -> Iterator[Block]:
    selection.sort(key=lambda row: (not row["kept"], -(row["iv"] or 0)))
    kept = {row["feature"]: position for position, row in enumerate(selection) if row["kept"]}
    columns = FEATURE | {"iv": ("Information value", "number"), "trend": ("Trend", "plain")}
    columns |= {"kept": ("Kept", "plain"), "reason": ("Why not", "plain")}
    sentence = f"It keeps {len(kept):,} of {count(len(selection), 'feature')}."
    yield record_table(f"Features of {model}", selection, columns, sentence, bar="iv", limit=FEATURES_SHOWN)

    columns = FEATURE | {"coefficient": ("Coefficient", "number"), "standard_error": ("Standard error", "number")}
    columns |= {"p_value": ("p-value", "p_value"), "vif": ("VIF", "ratio")}
    sentence = "They add up to the log-odds of default, and a higher WOE is safer, so slopes are negative."
    yield record_table(f"Coefficients of {model}", coefficients, columns, sentence, limit=FEATURES_SHOWN)

    used = [row | {"bin": shortened(row["bin"], 300)} for row in bins if row["feature"] in kept]
    used.sort(key=lambda row: kept[row["feature"]])
    columns = FEATURE | {"bin": ("Bin", "plain")} | COUNTS | {"default_rate": ("Default rate", "rate")}
    columns |= {"woe": ("WOE", "number"), "iv": ("IV", "number"), "points": ("Points", "ratio")}
    sentence = "Training loans in each bin of the features kept, with its weight of evidence (WOE) and points."
    yield record_table(f"Bins and points of {model}", used, columns, sentence, limit=150)


def _shap(model: str, importance: list[Any], dependence: list[Any]) -> Iterator[Block]:
    importance.sort(key=lambda row: -row["mean_abs_shap"])
    columns = FEATURE | {"mean_abs_shap": ("Mean absolute SHAP value", "number")}
    sentence = "How far each feature moves a training loan's log-odds, on average (TreeSHAP)."
    title = f"Importance of the features of {model}"
    yield record_table(title, importance, columns, sentence, bar="mean_abs_shap", limit=FEATURES_SHOWN)

    for row in importance[:DEPENDENCE_SHOWN]:
        if bins := [each for each in dependence if each["feature"] == row["feature"]]:
            yield _dependence(model, row["feature"], bins)


def _dependence(model: str, feature: str, bins: list[Any]) -> Chart:
    largest = sorted(bins, key=lambda row: -row["n"])[:BINS_DRAWN]
    shown = [row for row in bins if row in largest]
    by_value = {f"“{row['bin']}”": row["mean_shap"] for row in shown}
    sentence = f"The effect on the log-odds {extremes(by_value, 'ratio')}."
    if len(shown) < len(bins):
        sentence += f" Only the {len(shown)} commonest values are drawn."
    effects, loans = ([row[field] for row in shown] for field in ("mean_shap", "n"))
    series = [Series(model, range(len(shown)), effects, n=loans, model=model, style="points"), level(0, "", len(shown))]
    x, y = Axis("", categories=[row["bin"] for row in shown]), Axis("Mean SHAP value; right is riskier", "number")
    return Chart(f"Dependence of {model} on {feature}", sentence, x, y, series, horizontal=True)
