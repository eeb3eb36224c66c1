"""What each model is, and what it learned."""

from collections.abc import Iterator
from math import inf

from pdbench.reporting.document import Axis, Block, Bullets, Chart, Paragraph, ReportTable, Series, section
from pdbench.reporting.formatting import count, shortened
from pdbench.reporting.lookup import Lookup, StoredRow, ordered_by
from pdbench.reporting.phrases import extremes
from pdbench.reporting.series import level
from pdbench.reporting.tables import (
    DEFAULTS,
    FEATURE,
    FEATURES_SHOWN,
    LOANS,
    MODEL,
    P_VALUE,
    Field,
    field_table,
    metric_fields,
)

DEPENDENCE_SHOWN = 4
BINS_SHOWN = 150
BINS_DRAWN = 14
TRIALS_SHOWN = 10
IV = Field("iv", "Information value", "number")
SHAP = Field("mean_abs_shap", "Mean absolute SHAP value", "number")
SELECTION = [FEATURE, IV, Field("trend", "Trend"), Field("kept", "Kept"), Field("reason", "Why not")]
COEFFICIENTS = [
    FEATURE,
    Field("coefficient", "Coefficient", "number"),
    Field("standard_error", "Standard error", "number"),
    P_VALUE,
    Field("vif", "VIF", "ratio"),
]
SCORING = [Field("woe", "WOE", "number"), IV._replace(label="IV"), Field("points", "Points", "ratio")]


def blocks(study: Lookup) -> Iterator[Block]:
    described = [
        {
            "model": model.name,
            "role": "benchmark" if model.name == study.benchmark else model.role,
            "description": model.description,
            "saved": model.saved,
            "label": study.labels[model.name] if study.labels[model.name] != model.name else None,
        }
        for model in study.record.models
    ]
    saved = [Field("saved", "Saved")] if study.record.kind == "study" else []
    fields = [MODEL, Field("label", "Short name"), Field("role", "Role"), Field("description", "What it is"), *saved]
    yield field_table("Models", described, fields)
    for model in study.models:
        yield section(model, _explanation(study, model), model)


def _explanation(study: Lookup, model: str) -> Iterator[Block]:
    yield _approved_points(study, model)
    if (fold := study.last_fitted(model)) is None:
        return
    if study.folds:
        yield Paragraph(f"As fitted for the last fold, {fold}. The run folder has each fold's settings.")
    yield from _scorecard(study, model)
    yield from _shap(study, model)
    yield _tuning(study, model)
    chosen = "; ".join(f"{row['setting']}: {row['value']}" for row in study.fitted("settings", model))
    yield Bullets("Settings", [chosen])


def _approved_points(study: Lookup, model: str) -> ReportTable:
    rows = study.table("points", model=model)
    last = [row for row in rows if row["fold"] == rows[-1]["fold"]]
    fields = [FEATURE, Field("bin", "Bin"), Field("points", "Points")]
    return field_table(f"Points of {model}", last, fields, "Its table, as it was read.", limit=BINS_SHOWN)


def _tuning(study: Lookup, model: str) -> ReportTable:
    trials = sorted(study.fitted("tuning", model), key=lambda row: (row["log_loss"] or inf, row["trial"]))
    loss = metric_fields(study, "log_loss")
    fields = [Field("trial", "Trial", "count"), Field("state", "State"), *loss, Field("settings", "Settings")]
    return field_table(f"Tuning of {model}", trials, fields, "Best first.", limit=TRIALS_SHOWN)


def _scorecard(study: Lookup, model: str) -> Iterator[Block]:
    selection = sorted(study.fitted("selection", model), key=lambda row: (not row["kept"], -(row["iv"] or 0)))
    kept = [row["feature"] for row in selection if row["kept"]]
    sentence = f"It keeps {len(kept):,} of {count(len(selection), 'feature')}."
    yield field_table(f"Features of {model}", selection, SELECTION, sentence, bar=IV, limit=FEATURES_SHOWN)

    coefficients = ordered_by(study.fitted("coefficients", model), "feature", ["(intercept)", *kept])
    sentence = (
        "Each multiplies its feature's weight of evidence (WOE) in the log-odds of default. A higher WOE is safer, so "
        "they should be negative. A variance inflation factor (VIF) near 1 means little overlap with other features."
    )
    yield field_table(f"Coefficients of {model}", coefficients, COEFFICIENTS, sentence, limit=FEATURES_SHOWN)

    bins = ordered_by(study.fitted("bins", model), "feature", kept)
    used = [row | {"bin": shortened(row["bin"], 300)} for row in bins if row["feature"] in kept]
    sentence = "Training loans in each bin of the features kept. A loan's score is the sum of its bins' points."
    if any(row["overlap"] for row in used):
        sentence += " Loans that lack several features are counted once, so those bins' WOE is fitted, not measured."
    if any(row["n"] is None for row in used):
        sentence += (
            " A bin without counts has under ten obligors: it scores as average risk, and is counted in the largest."
        )
    fields = [FEATURE, Field("bin", "Bin"), LOANS, DEFAULTS, *metric_fields(study, "default_rate"), *SCORING]
    yield field_table(f"Bins and points of {model}", used, fields, sentence, limit=BINS_SHOWN)


def _shap(study: Lookup, model: str) -> Iterator[Block]:
    importance = sorted(study.fitted("importance", model), key=lambda row: -row[SHAP.name])
    sentence = "How far each feature moves a training loan's log-odds, on average (TreeSHAP)."
    title = f"Importance of the features of {model}"
    yield field_table(title, importance, [FEATURE, SHAP], sentence, bar=SHAP, limit=FEATURES_SHOWN)

    effects = study.fitted("dependence", model)
    for row in importance[:DEPENDENCE_SHOWN]:
        yield dependence(model, row["feature"], [each for each in effects if each["feature"] == row["feature"]])


def dependence(model: str, feature: str, bins: list[StoredRow]) -> Chart:
    largest = sorted(bins, key=lambda row: -row["n"])[:BINS_DRAWN]
    shown = [row for row in bins if row in largest]
    by_value = {row["bin"]: row["mean_shap"] for row in shown}
    sentence = f"The effect on the log-odds {extremes(by_value, 'ratio')}." if shown else ""
    if len(shown) < len(bins):
        sentence += f" Only the {len(shown)} commonest values are drawn."
    effects = [row["mean_shap"] for row in shown]
    loans = [row["n"] for row in shown]
    series = [Series(model, range(len(shown)), effects, n=loans, model=model, style="points"), level(0, "", len(shown))]
    x = Axis("", categories=[row["bin"] for row in shown])
    y = Axis("Mean SHAP value; right is riskier", "number")
    return Chart(f"Dependence of {model} on {feature}", sentence, x, y, series, horizontal=True)
