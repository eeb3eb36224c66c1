"""Page one's models, decision and fitness, and the grounds that page one has no room for."""

import re
from collections.abc import Iterator

from pdbench.reporting.body.wording import capped
from pdbench.reporting.document import Block, Bullets, Facts, Paragraph, VerdictBox, Verdicts
from pdbench.reporting.formatting import capitalised, count, shortened
from pdbench.reporting.frame import summary
from pdbench.reporting.lookup import Lookup
from pdbench.support.phrases import in_words

GROUNDS_EACH = 3
LONGEST_DESCRIPTION = 90
ROOM_FOR_REASONS = 750  # characters
FIT_FOR_USE = "fit for {use}"
FIRST_SENTENCE = re.compile(r".*?\.(?= (?:It|That|So) )")


def models(study: Lookup) -> Iterator[Block]:
    described = {model.name: shortened(model.description, LONGEST_DESCRIPTION) for model in study.record.models}
    leading = study.focused().challengers
    facts = [("Champion", _introduced(study, study.champion, described[study.champion]))]
    if len(leading) == 1:
        among = f", which leads the {len(study.challengers)} challengers" if len(study.challengers) > 1 else ""
        facts.append(("Challenger", _introduced(study, leading[0], described[leading[0]]) + among))
    elif leading:
        names = in_words(study.labels[model] for model in leading)
        among = f", which lead the {len(study.challengers)}" if len(study.challengers) > len(leading) else ""
        facts.append(("Challengers", names + among))
    yield Facts(facts)


def decisions(study: Lookup) -> Iterator[Block]:
    """Yield a box for each decision. Uses that come to the same one share it."""
    uses: dict[tuple[str, str], list[str]] = {}
    for use, verdict in study.verdict.items():
        headline = verdict["headline"].replace(f"fit for {use}", FIT_FOR_USE)
        uses.setdefault((verdict["outcome"], headline), []).append(use)
    main = _main_reasons(study)
    boxes: list[VerdictBox] = []
    for (outcome, headline), alike in uses.items():
        names = in_words(alike)
        headline = headline.replace(FIT_FOR_USE, f"fit for {names}")
        if boxes:
            headline = _without_shared_opening(headline, boxes[0].headline)
        if outcome == "inconclusive" and any(map(study.leader, alike)):
            headline += f" There are no grounds yet to replace {study.champion}."
        reasons = [*map(study.prose, main[alike[0]] if len(alike) == 1 else _by_use(main, alike))]
        purpose = summary.PURPOSES[alike[0]] if len(alike) == 1 else ""
        boxes.append(VerdictBox(capitalised(names), purpose, outcome.title(), headline, reasons, range(0)))
    yield Verdicts(boxes)


def fitness(study: Lookup) -> Iterator[Block]:
    table = summary.fitness(study.focused(), brief=True)
    table.sentence = (
        "Green meets the standards, amber needs watching, red is unfit. Gini measures how well loans are ordered, "
        "and log loss the error of the PDs. Observed / expected above 1 means understated risk."
    )
    yield table


def method(study: Lookup) -> Iterator[Block]:
    rated = "The champion is the model under review. It was rated against the standards"
    if not study.challengers:
        yield Paragraph(f"{rated}, and has no challenger. The annex has the rules.")
        return
    yield Paragraph(
        f"{rated}, and compared with {count(len(study.challengers), 'challenger')} on the same loans. A challenger "
        "replaces it only if it is not red, is better by a set margin and beyond chance, and is clearly worse in no "
        "segment. The annex has the rules, and the figures of every model."
    )


def grounds(study: Lookup) -> Iterator[Block]:
    main = _main_reasons(study)
    for use, verdict in study.verdict.items():
        further = [study.prose(reason) for reason in verdict["reasons"] if reason not in main[use]]
        yield Bullets(f"For {use}", capped(further, GROUNDS_EACH))


def _introduced(study: Lookup, model: str, description: str) -> str:
    label = study.labels[model]
    return f"{model} ({description})" + (f", here called {label}" if label != model else "")


def _by_use(reasons: dict[str, list[str]], uses: list[str]) -> list[str]:
    """Return one item for each use of a shared box, which says which use it is about."""
    texts = {use: " ".join(reasons[use]) for use in uses}
    if len(set(texts.values())) == 1:
        return [texts[uses[0]]]
    return [text if f"for {use}" in text else f"{use.title()}: {text}" for use, text in texts.items()]


def _without_shared_opening(headline: str, earlier: str) -> str:
    """Leave out a caveat that opens every headline, once it has been given."""
    caveat, colon, decision = headline.rpartition(": ")
    return decision if ". " in caveat and earlier.startswith(caveat + colon) else headline


def _main_reasons(study: Lookup) -> dict[str, list[str]]:
    """Return each use's reasons for page one. If they would crowd it, only their first sentences."""
    reasons = {use: _first_reasons(study, use) for use in study.verdict}
    if sum(len(reason) for each in reasons.values() for reason in each) <= ROOM_FOR_REASONS:
        return reasons
    return {use: [*map(_first_sentence, each)] for use, each in reasons.items()}


def _first_reasons(study: Lookup, use: str) -> list[str]:
    """Return the first reason and, if nothing was decided, what stands in the way."""
    verdict = study.verdict[use]
    reasons = verdict["reasons"]
    if verdict["outcome"] != "inconclusive":
        return reasons[:1]
    obstacles = verdict.get("blocked", {}).get(study.leader(use), [])
    to_settle = reasons[-1:] if verdict.get("defaults_needed") or verdict.get("periods_needed") else []
    return [*reasons[:1], *(obstacles[:1] or to_settle)]


def _first_sentence(reason: str) -> str:
    sentence = FIRST_SENTENCE.match(reason)
    return sentence[0] if sentence else reason
