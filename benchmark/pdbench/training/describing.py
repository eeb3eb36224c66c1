"""What the run folder says about each model: its record, its tables, and findings about its fits."""

import pandas as pd

from pdbench.config import Config
from pdbench.config.models import Calibrated, External, ModelSpec, Scored, Trained
from pdbench.models.calibration.recipe import PARTS, describe_calibrated
from pdbench.models.external.model import ExternalModel
from pdbench.models.outside.scored import describe_scored
from pdbench.models.saved import SavedModel
from pdbench.record.manifest import ModelEntry
from pdbench.schema.findings import CLASS_WEIGHT, CROSS_FITTED, NOT_SAVED, UNSEEN_LEVELS, WRONG_SIGNS, Finding
from pdbench.training.fits import Fit


def is_rank(spec: ModelSpec) -> bool:
    return isinstance(spec, Scored) and spec.kind == "rank"


def record(
    config: Config, spec: ModelSpec, fits: dict[str, Fit], saved: list[SavedModel], external: ExternalModel | None
) -> ModelEntry:
    """Return the manifest's entry for a model, from its fit on each fold."""
    role = "champion" if spec is config.champion else "challenger" if spec.name in config.models else "recalibrated"
    return ModelEntry(
        name=spec.name,
        type=spec.type,
        role=role,
        base=spec.base if isinstance(spec, Calibrated) else None,
        gives_pds=not is_rank(spec),
        saved=bool(saved),
        folder=saved[-1].location if saved else None,
        description=f"Frozen model: {external.description}" if external else _description(config, spec),
        sha256=external.sha256 if external else None,
        reused_folds=[fold for fold, fit in fits.items() if fit.reused],
    )


def tables(fits: dict[str, dict[str, Fit]]) -> dict[str, pd.DataFrame]:
    """Return the tables of each model and fold, stacked by name."""
    parts: dict[str, list[pd.DataFrame]] = {}
    for model, folds in fits.items():
        for fold, fit in folds.items():
            for name, table in fit.tables.items():
                parts.setdefault(name, []).append(table.assign(model=model, fold=fold)[["model", "fold", *table]])
    return {name: pd.concat(each, ignore_index=True) for name, each in parts.items()}


def findings(config: Config, fits: dict[str, dict[str, Fit]]) -> list[Finding]:
    """Say which trained models inflate PDs, met levels they were not trained on, or cannot be saved."""
    found = []
    for name in (name for name, spec in config.models.items() if isinstance(spec, Trained | External)):
        own = list(fits[name].values())
        if own[-1].bad_weight != 1:
            found.append(_class_weight(config, name, own[-1].bad_weight))
        found += _kept_signs(name, own[-1].tables)
        found += _dropped_signs(name, fits[name], config.decision.gini_margin)
        counts = {feature: sum(fit.unseen[feature] for fit in own) for feature in own[0].unseen}
        if unseen := [f"{feature} ({count:,})" for feature, count in counts.items() if count]:
            message = f"{name} scored test loans with levels that were rare or absent in training: {', '.join(unseen)}."
            found.append(Finding(UNSEEN_LEVELS, message, max(counts, key=counts.__getitem__), name, "note"))
        if reason := next((fit.not_saved for fit in own if fit.not_saved), None):
            message = f"{name} is judged like any other model, but it could not be saved for later use: {reason}"
            found.append(Finding(NOT_SAVED, message, model=name))
    return found


def cross_fitting(config: Config, name: str, folds: list[str], fold_count: int) -> Finding:
    where = "" if len(folds) == fold_count else f" in fold{'s' if len(folds) > 1 else ''} {', '.join(folds)}"
    message = (
        f"There is no calibration window with at least {config.evaluation.min_defaults} defaults and as many goods"
        f"{where}, so {name} is cross-fitted on the test loans: each of {PARTS} parts gets a Platt map fitted on the "
        "others. It therefore knows the test period's default rate, which no challenger does. Its saved map is "
        "fitted on all the test loans."
    )
    return Finding(CROSS_FITTED, message, model=name, severity="note")


def _kept_signs(name: str, tables: dict[str, pd.DataFrame]) -> list[Finding]:
    """Say which wrong signs a scorecard keeps."""
    if "selection" not in tables:
        return []
    slopes = tables["coefficients"].iloc[1:]
    if not (kept := slopes.feature[slopes.coefficient > 0].tolist()):
        return []
    message = f"{name} gives more points to the riskier bins of {_some(kept)}, as the other features call for."
    return [Finding(WRONG_SIGNS, message, kept[0], name, "note")]


def _dropped_signs(name: str, fits: dict[str, Fit], margin: float) -> list[Finding]:
    """Say what dropping wrong signs cost in the fold where it cost most, if that is more than the margin."""
    costs = {fold: fit.tables["sign_cost"].iloc[0] for fold, fit in fits.items() if "sign_cost" in fit.tables}
    material = {fold: cost.gini_cost for fold, cost in costs.items() if cost.measured_on == "holdout"}
    if not material or max(material.values()) <= margin:
        return []
    fold = max(material, key=material.__getitem__)
    cost, selection = costs[fold], fits[fold].tables["selection"]
    dropped = selection.feature[selection.reason.str.startswith("wrong sign")].tolist()
    where = f" in fold {fold}" if len(fits) > 1 else ""
    message = (
        f"{name} drops {_some(dropped)} for a wrong sign{where}. On the training window's holdout, dropping costs "
        f"{cost.gini_cost:.3f} of Gini (95% interval {cost.lower:.3f} to {cost.upper:.3f}), more than the margin of "
        f"{margin:g}. To judge the alternative, add a scorecard with `params: {{wrong_signs: keep}}`."
    )
    return [Finding(WRONG_SIGNS, message, dropped[0], name, "attention" if cost.lower > 0 else "note")]


def _some(features: list[str], most: int = 5) -> str:
    return ", ".join(features[:most]) + (f" and {len(features) - most:,} more" if len(features) > most else "")


def _class_weight(config: Config, name: str, weight: float) -> Finding:
    corrected = [spec.name for spec in config.models.values() if isinstance(spec, Calibrated) and spec.base == name]
    remedy = (
        f"Compare it with {', '.join(corrected)}, where this is corrected."
        if corrected
        else f"Add a `calibrated` model with `base: {name}` and `method: prior` to correct them."
    )
    message = f"{name} was trained with defaults weighted {weight:.3g} times, so its raw PDs are biased. {remedy}"
    return Finding(CLASS_WEIGHT, message, model=name, severity="note" if corrected else "attention")


def _description(config: Config, spec: ModelSpec) -> str:
    if isinstance(spec, Scored):
        return describe_scored(spec)
    if isinstance(spec, Calibrated):
        return describe_calibrated(spec)
    assert isinstance(spec, Trained)
    count = len(config.features_of(spec.name))
    tuned = f", tuned in {spec.tune.trials} trials" if spec.tune else ""
    return f"{spec.learner}, from {count} feature{'s' if count > 1 else ''}{tuned}"
