"""Make the findings say what the verdict says, so that a reader is given one course of action."""

from dataclasses import replace

import pandas as pd

from pdbench.config import Config
from pdbench.record.results import Verdict
from pdbench.schema.findings import BACKTEST, BEND, OPPOSITE_ERRORS, SHIFT, UNSTABLE, Finding

DRIFT = (SHIFT, BEND)
OF_THE_MODEL_IN_USE = (*DRIFT, OPPOSITE_ERRORS, BACKTEST, UNSTABLE)
REDEVELOP = "Redevelop the model."
REMEDIES = {
    "shift": "Refit the calibration map.",
    "bend": "Refit the calibration map, with a new slope.",
    "not shown": "None.",
    "not judged": "None: too few defaults, or no PDs.",
}


def aligned(findings: list[Finding], verdict: Verdict, config: Config) -> list[Finding]:
    """Give each shift and bend its action. A fault in the PDs of a model that is not to be used is only a note."""
    used = _model_in_use(verdict, config)
    result = []
    for finding in findings:
        if finding.kind in DRIFT and finding.model == used:
            finding = replace(finding, message=f"{finding.message} {_action(finding, verdict, config)}")
        elif finding.kind in OF_THE_MODEL_IN_USE and finding.model != used:
            finding = replace(finding, severity="note")
        result.append(finding)
    return result


def with_actions(cohorts: pd.DataFrame, verdict: Verdict) -> pd.DataFrame:
    """Return the table of cohorts with what would mend each cell."""
    hopeless = cohorts["model"].isin(verdict["pricing"]["beyond_repair"]) & cohorts["diagnosis"].isin(DRIFT)
    return cohorts.assign(action=cohorts["diagnosis"].map(REMEDIES).mask(hopeless, REDEVELOP))


def _model_in_use(verdict: Verdict, config: Config) -> str:
    """Return the model whose PDs are used once the verdict is followed."""
    named = verdict["pricing"]["model"]
    return named if named in config.models else config.champion.name


def _action(finding: Finding, verdict: Verdict, config: Config) -> str:
    outcome = verdict["pricing"]["outcome"]
    column = finding.column
    has_maps = column == getattr(config.models[str(finding.model)], "by", None)
    by = f"a map for each {column}" if column and not has_maps else ""
    if outcome == "redevelop":
        return "No calibration map would make it fit: redevelop it."
    if outcome == "recalibrate":
        needs = " and ".join(filter(None, ["a new slope" if finding.kind == BEND else "", by]))
        return f"As the verdict says, refit the calibration map{f', with {needs}' if needs else ''}."
    remedy = f", or try {by}" if by else ""
    return f"Over the whole test sample this does not change the verdict. Check it at the next review{remedy}."
