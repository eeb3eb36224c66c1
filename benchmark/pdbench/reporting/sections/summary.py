"""The first screen: the verdicts, the league table and what needs attention. And the study's limits."""

from collections.abc import Iterator
from typing import Any

from pdbench.reporting.document import Block, Bullets, Decision, Row, Table, Verdicts
from pdbench.reporting.formatting import count
from pdbench.reporting.layouts import model_table
from pdbench.reporting.lookup import WHOLE, Lookup

PURPOSES = {"ranking": "Judged on the order of loans", "pricing": "Judged on the PDs themselves"}
LEAGUE = ["gini", "gini_difference", "log_loss", "loss_uplift", "ece", "observed_to_expected"]
ROLES = {"champion": "champion", "recalibrated": "benchmark"}
REASONS_FIRST, FINDINGS_FIRST = 3, 5


def blocks(study: Lookup) -> Iterator[Block]:
    yield verdicts(study)
    yield league(study)
    urgent = findings(study.manifest, "attention")
    if (more := len(urgent) - FINDINGS_FIRST) > 1:
        urgent[FINDINGS_FIRST:] = [f"{more} more are listed under “Limits of this study”."]
    yield Bullets("Findings that need attention", urgent, urgent=True)


def limits(study: Lookup) -> Iterator[Block]:
    yield Bullets("What it cannot show", study.manifest["limits"])
    if len(urgent := findings(study.manifest, "attention")) > FINDINGS_FIRST + 1:
        yield Bullets("Further findings that need attention", urgent[FINDINGS_FIRST:], urgent=True)
    yield Bullets("Notes", findings(study.manifest, "note"))


def subtitle(study: Lookup) -> str:
    manifest, parts = study.manifest, []
    if manifest["kind"] == "monitor":
        parts.append(f"Monitoring of “{manifest['study']['title']}”")
    if study.values("default_rate"):
        loans, defaults = study.sizes[WHOLE]
        parts.append(f"{count(loans, 'test loan')} with {count(defaults, 'default')}")
    else:
        parts.append("No loan is mature yet")
    if tested := [window for window in manifest["windows"] if window["window"] == "test" and window["start"]]:
        parts.append(f"{tested[0]['start']} to {tested[-1]['end']}")
    return " · ".join([*parts, f"Champion: {study.champion}", f"Run on {manifest['created'][:10]}"])


def verdicts(study: Lookup) -> Verdicts:
    return Verdicts([_decision(use, verdict) for use, verdict in study.verdict.items()])


def _decision(use: str, verdict: dict[str, Any]) -> Decision:
    reasons = verdict["reasons"]
    end = len(reasons) - (verdict["outcome"] == "inconclusive")  # its last reason says what would settle it
    secondary = range(REASONS_FIRST, end) if end > REASONS_FIRST + 1 else range(0)
    return Decision(use.title(), PURPOSES[use], verdict["outcome"].title(), verdict["headline"], reasons, secondary)


def league(study: Lookup) -> Table:
    sentence = f"Each estimate has its {study.confidence * 100:.4g}% interval."
    sentence += " Higher Gini and lower log loss are better."
    if study.rivals:
        sentence += " Differences and uplifts are against the champion; a negative uplift is a gain."
    if study.with_role("recalibrated"):
        sentence += " The benchmark is the champion recalibrated."
    table = model_table(study, "League table", LEAGUE, sentence, len(LEAGUE))
    for position, ((name, *cells), model) in enumerate(table.rows):
        role = ROLES.get(study.described[name.value]["role"])
        table.rows[position] = Row([name._replace(detail=role), *cells], model)
    return table


def findings(manifest: dict[str, Any], severity: str) -> list[str]:
    return list(dict.fromkeys(each["message"] for each in manifest["findings"] if each["severity"] == severity))
