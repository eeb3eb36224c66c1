"""Page one's model, decision and fitness, and the grounds that page one has no room for."""

from collections.abc import Iterator

from pdbench.reporting.body import changes
from pdbench.reporting.body.wording import capped, listed
from pdbench.reporting.document import Block, Bullets, Facts, Paragraph, VerdictBox, Verdicts
from pdbench.reporting.formatting import capitalised, count, shortened
from pdbench.reporting.frame import summary
from pdbench.reporting.lookup import Lookup

UNFIT = "fit for {use}"
GROUNDS_EACH = 4
LONGEST_DESCRIPTION = 90


def opening(study: Lookup) -> Iterator[Block]:
    yield Facts(list(_models(study)))
    yield changes.in_brief(study)
    yield _decisions(study)


def fitness(study: Lookup) -> Iterator[Block]:
    table = summary.fitness(study.focused())
    table.sentence = (
        "Green meets the standards, amber needs watching, red is unfit. Gini is 0 for a random order of loans and 1 "
        "for a perfect one. Observed / expected is the defaults seen over those that the PDs predicted."
    )
    yield table


def grounds(study: Lookup) -> Iterator[Block]:
    yield Paragraph(_method(study))
    for use, verdict in study.verdict.items():
        further = [reason for reason in verdict["reasons"] if reason not in _main_reasons(study, use)]
        yield Bullets(f"For {use}", capped([*map(study.prose, further)], GROUNDS_EACH))


def _models(study: Lookup) -> Iterator[tuple[str, str]]:
    described = {model.name: model.description for model in study.record.models}
    leading = study.focused().challengers
    for model in [study.champion, *leading]:
        label = study.labels[model]
        fact = f"{model} ({shortened(described[model], LONGEST_DESCRIPTION)})"
        if label != model:
            fact += f", here called {label}"
        if model == study.champion:
            yield "Champion", fact
        elif len(leading) == len(study.challengers):
            yield "Challenger", fact
        else:
            uses = [use for use in study.verdict if study.leader(use) == model]
            which = f" for {listed(uses, len(uses))}" if len(leading) > 1 else ""
            yield "Challenger", f"{fact}, the leader of {len(study.challengers)}{which}"


def _decisions(study: Lookup) -> Verdicts:
    """Return a box for each decision. Uses that come to the same one share it."""
    uses: dict[tuple[str, str], list[str]] = {}
    for use, verdict in study.verdict.items():
        uses.setdefault((verdict["outcome"], verdict["headline"].replace(f"fit for {use}", UNFIT)), []).append(use)
    boxes = []
    for (outcome, headline), alike in uses.items():
        reasons = dict.fromkeys(study.prose(reason) for use in alike for reason in _main_reasons(study, use))
        purpose = summary.PURPOSES[alike[0]] if len(alike) == 1 else ""
        names = listed(alike, len(alike))
        headline = headline.replace(UNFIT, f"fit for {names}")
        boxes.append(VerdictBox(capitalised(names), purpose, outcome.title(), headline, list(reasons), range(0)))
    return Verdicts(boxes)


def _main_reasons(study: Lookup, use: str) -> list[str]:
    """Return the first reason and, if nothing was decided, what stands in the way."""
    verdict = study.verdict[use]
    reasons = verdict["reasons"]
    if verdict["outcome"] != "inconclusive":
        return reasons[:1]
    obstacles = verdict.get("blocked", {}).get(study.leader(use), [])
    to_settle = reasons[-1:] if verdict.get("defaults_needed") or verdict.get("periods_needed") else []
    return [*reasons[:1], *(obstacles[:1] or to_settle)]


def _method(study: Lookup) -> str:
    method = "The champion is the model under review. It was rated against the standards"
    if not study.challengers:
        return f"{method}, and has no challenger. The annex has the rules."
    return (
        f"{method}, and compared with {count(len(study.challengers), 'challenger')} on the same loans. A challenger "
        "replaces it only if it is fit, is better by a set margin and beyond chance, and is clearly worse in no "
        "segment. The annex has the rules, and the figures of every model."
    )
