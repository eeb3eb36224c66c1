"""The three things that matter most, and the findings and limits that follow them."""

from collections.abc import Iterator

from pdbench.record.manifest import FindingEntry
from pdbench.reporting.body.wording import capped
from pdbench.reporting.document import Block, Bullets, Paragraph
from pdbench.reporting.formatting import figure
from pdbench.reporting.frame.summary import URGENT
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.sections import cohorts, money
from pdbench.schema.evidence import ALL

FOREMOST = 3
FINDINGS_SHOWN = 6
LIMITS_SHOWN = 6
# Kinds of finding, the gravest first. These put the whole study in doubt, so they come before any of its results.
DOUBTS = ["mismatch", "leak", "observed_until", "not_out_of_time", "shared_obligors", "exclusions"]
FAULTS = ["backtest", "bend", "shift", "opposite_errors", "unstable", "vanished_loans", "break", "short_gap"]
OF_THE_LEVEL = ("backtest", "shift")


def foremost(study: Lookup) -> Iterator[Block]:
    yield Bullets("What matters most", _foremost(study), urgent=True)


def others(study: Lookup) -> Iterator[Block]:
    said = _foremost(study)
    messages = dict.fromkeys(study.prose(each.message) for each in _findings(study, "attention"))
    further = [message for message in messages if message not in said]
    if not further:
        yield Paragraph("The study raised no further finding.")
    yield Bullets(f"Further {URGENT.lower()}", capped(further, FINDINGS_SHOWN), urgent=True)
    yield Bullets("What this study cannot show", capped([*map(study.prose, study.record.limits)], LIMITS_SHOWN))


def _foremost(study: Lookup) -> list[str]:
    """Return what casts doubt on the study, then what is wrong with the champion, then what a change is worth."""
    first_of_kind: dict[str, FindingEntry] = {}
    for finding in _findings(study, "attention"):
        first_of_kind.setdefault(finding.kind, finding)
    urgent = list(first_of_kind.values())
    shown = study.focused().models
    notes = [each for each in _findings(study, "note") if each.kind in FAULTS and each.model in shown]
    level = _level(study)
    # That sentence says most of what these would, so they wait their turn.
    echoes = [each for each in urgent + notes if level and each.kind in OF_THE_LEVEL and each.model == study.champion]
    candidates = [
        *(each.message for each in urgent if each.kind in DOUBTS),
        level,
        *(each.message for each in urgent if each not in echoes),
        _worth(study),
        _worst_segment(study),
        *(each.message for each in notes if each not in echoes),
        *(each.message for each in echoes if each.kind == "backtest"),
        *study.record.limits,
    ]
    return [study.prose(each) for each in dict.fromkeys(filter(None, candidates))][:FOREMOST]


def _findings(study: Lookup, severity: str) -> list[FindingEntry]:
    """Return the gravest first. Those about a model that the body leaves out come last."""
    ranks = {kind: rank for rank, kind in enumerate([*DOUBTS, *FAULTS])}
    shown = [None, *study.focused().models]

    def order(finding: FindingEntry) -> tuple[bool, int, bool]:
        return finding.model not in shown, ranks.get(finding.kind, len(ranks)), finding.model != study.champion

    return sorted((each for each in study.record.findings if each.severity == severity), key=order)


def _level(study: Lookup) -> str:
    """Say what it means that the champion's PDs are too low or too high, if the standards fault them for that."""
    champion = study.champion
    ratings = study.table("fitness", model=champion, metric="observed_to_expected")
    if not any(rating["light"] in ("amber", "red") for rating in ratings):
        return ""
    if not study.significant(study.row("observed_to_expected", champion)):
        return ""
    rate = study.cell("default_rate", champion)
    mean_pd = study.cell("mean_pd", champion)
    verb = "understates" if rate.value > mean_pd.value else "overstates"
    sentence = f"{champion} {verb} risk: {rate.text} of the loans defaulted, against a mean PD of {mean_pd.text}."
    shortfall = study.value("provision_shortfall", champion)
    if not shortfall or not study.settings.data.exposure:
        return sentence
    how = "fallen short of" if shortfall > 0 else "exceeded"
    amount = f"{figure(abs(shortfall), 'money')} {study.settings.evaluation.payout.currency}".strip()
    return f"{sentence} Its provisions would have {how} losses by {amount}.{money.basis(study, profit=False)}"


def _worst_segment(study: Lookup) -> str:
    """Name the segment in which the champion's PDs are furthest off in level, of those that the diagnosis faults."""
    cells = study.table("cohorts", model=study.champion, cohort=ALL)
    off = [cell for cell in cells if cell["segment_by"] != ALL and cell["diagnosis"] in cohorts.ALARM_LIGHTS]
    if not off:
        return ""
    worst = cohorts.worst_first(off)[0]
    return (
        f"{study.champion} is furthest off in the segment “{worst['segment_by']}: {worst['segment']}”, where "
        f"{figure(worst['default_rate'], 'rate')} of the loans defaulted, against a mean PD of "
        f"{figure(worst['mean_pd'], 'rate')}."
    )


def _worth(study: Lookup) -> str:
    leader = study.leader("pricing")
    return money.worth(study, leader) if leader and study.settings.data.exposure else ""
