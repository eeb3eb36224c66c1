"""What each model is, and what it learned."""

from collections.abc import Iterator

from pdbench.reporting.document import Axis, Block, Bullets, Chart, Paragraph, Series, section
from pdbench.reporting.formatting import count, shortened
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.phrases import extremes
from pdbench.reporting.series import level
from pdbench.reporting.tables import (
    DEFAULT_RATE,
    DEFAULTS,
    FEATURE,
    FEATURES_SHOWN,
    LOANS,
    MODEL,
    P_VALUE,
    Field,
    measure,
    record_table,
)

DEPENDENCE_SHOWN, BINS_SHOWN, BINS_DRAWN, TRIALS_SHOWN = 4, 150, 14, 10
IV, SHAP = Field("iv", "Information value", "number"), Field("mean_abs_shap", "Mean absolute SHAP value", "number")
SELECTION = [FEATURE, IV, Field("trend", "Trend"), Field("kept", "Kept"), Field("reason", "Why not")]
COEFFICIENTS = [FEATURE, Field("coefficient", "Coefficient", "number")]
COEFFICIENTS += [Field("standard_error", "Standard error", "number"), P_VALUE, Field("vif", "VIF", "ratio")]
BINS = [FEATURE, Field("bin", "Bin"), LOANS, DEFAULTS, DEFAULT_RATE]
BINS += [Field("woe", "WOE", "number"), IV._replace(label="IV"), Field("points", "Points", "ratio")]
TRIALS = [Field("trial", "Trial", "count"), Field("state", "State"), measure("log_loss"), Field("settings", "Settings")]


def blocks(study: Lookup) -> Iterator[Block]:
    described = [
        model | {"model": name, "role": "benchmark" if name == study.benchmark else model["role"]}
        for name, model in study.described.items()
    ]
    saved = [Field("saved", "Saved")] if study.manifest["kind"] == "study" else []
    yield record_table("Models", described, [MODEL, Field("role", "Role"), Field("description", "What it is"), *saved])
    for model in study.models:
        yield section(model, _explanation(study, model), model)


def _explanation(study: Lookup, model: str) -> Iterator[Block]:
    if not (settings := study.table("settings", model=model)):
        return
    fold = settings[-1]["fold"]

    def rows(table: str) -> list[StoredRow]:
        return study.table(table, model=model, fold=fold)

    if study.folds:
        yield Paragraph(f"As fitted for the last fold, {fold}. The Excel report has each fold's settings.")
    yield from _scorecard(model, rows("selection"), rows("coefficients"), rows("bins"))
    yield from _shap(model, rows("importance"), rows("dependence"))
    trials = sorted(rows("tuning"), key=lambda trial: (trial["log_loss"] is None, trial["log_loss"]))
    yield record_table(f"Tuning of {model}", trials, TRIALS, "Best first.", limit=TRIALS_SHOWN)
    chosen = "; ".join(f"{row['setting']}: {row['value']}" for row in rows("settings"))
    yield Bullets("Settings", [chosen])


def _scorecard(
    model: str, selection: list[StoredRow], coefficients: list[StoredRow], bins: list[StoredRow]
) -> Iterator[Block]:
    selection.sort(key=lambda row: (not row["kept"], -(row["iv"] or 0)))
    kept = {row["feature"]: position for position, row in enumerate(selection) if row["kept"]}
    sentence = f"It keeps {len(kept):,} of {count(len(selection), 'feature')}."
    yield record_table(f"Features of {model}", selection, SELECTION, sentence, bar=IV, limit=FEATURES_SHOWN)

    sentence = (
        "Each multiplies its feature's weight of evidence (WOE) in the log-odds of default. A higher WOE is safer, so "
        "they should be negative. A variance inflation factor (VIF) near 1 means little overlap with other features."
    )
    yield record_table(f"Coefficients of {model}", coefficients, COEFFICIENTS, sentence, limit=FEATURES_SHOWN)

    used = [row | {"bin": shortened(row["bin"], 300)} for row in bins if row["feature"] in kept]
    used.sort(key=lambda row: kept[row["feature"]])
    sentence = "Training loans in each bin of the features kept. A loan's score is the sum of its bins' points."
    if any(row["overlap"] for row in used):
        sentence += " Loans that lack several features are counted once, so those bins' WOE is fitted, not measured."
    if any(row["n"] is None for row in used):
        sentence += (
            " A bin without counts has under ten obligors: it scores as average risk, and is counted in the largest."
        )
    yield record_table(f"Bins and points of {model}", used, BINS, sentence, limit=BINS_SHOWN)


def _shap(model: str, importance: list[StoredRow], dependence: list[StoredRow]) -> Iterator[Block]:
    importance.sort(key=lambda row: -row[SHAP.name])
    sentence = "How far each feature moves a training loan's log-odds, on average (TreeSHAP)."
    title = f"Importance of the features of {model}"
    yield record_table(title, importance, [FEATURE, SHAP], sentence, bar=SHAP, limit=FEATURES_SHOWN)

    for row in importance[:DEPENDENCE_SHOWN]:
        if bins := [each for each in dependence if each["feature"] == row["feature"]]:
            yield _dependence(model, row["feature"], bins)


def _dependence(model: str, feature: str, bins: list[StoredRow]) -> Chart:
    largest = sorted(bins, key=lambda row: -row["n"])[:BINS_DRAWN]
    shown = [row for row in bins if row in largest]
    by_value = {row["bin"]: row["mean_shap"] for row in shown}
    sentence = f"The effect on the log-odds {extremes(by_value, 'ratio')}."
    if len(shown) < len(bins):
        sentence += f" Only the {len(shown)} commonest values are drawn."
    effects, loans = ([row[field] for row in shown] for field in ("mean_shap", "n"))
    series = [Series(model, range(len(shown)), effects, n=loans, model=model, style="points"), level(0, "", len(shown))]
    x, y = Axis("", categories=[row["bin"] for row in shown]), Axis("Mean SHAP value; right is riskier", "number")
    return Chart(f"Dependence of {model} on {feature}", sentence, x, y, series, horizontal=True)
