"""Put the validator's review into a finished document. It adds words and moves sections, and changes no number."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pdbench.config.review import Conclusion, RatedFinding, ReviewFile
from pdbench.config.section import suggest
from pdbench.reporting.commentary import passages
from pdbench.reporting.document import (
    Block,
    Cell,
    Document,
    Facts,
    Heading,
    Paragraph,
    Passage,
    ReportSection,
    ReportTable,
    Row,
    Span,
    VerdictBox,
    Verdicts,
)

PAGE_ONE = "summary"
FINDINGS = "findings"
FIXED = (PAGE_ONE, FINDINGS)
"""The sections that stay in the body, whatever a review says."""
FINDINGS_IN_BODY = 8
ON_PAGE_ONE = 300  # characters of a conclusion or a finding
LONGEST_OUTCOME = 40
TONES = {"high": "red", "medium": "amber"}
CONCLUSION = "The validator's conclusion"
FINDING_COLUMNS = [Heading(label) for label in ("Id, raised", "Severity", "Finding", "Owner", "Due", "Status")]


def with_review(document: Document, review: ReviewFile) -> Document:
    places = places_of(document)
    _check_sections(review, list(places))
    places |= {name: place for name, place in review.sections.items() if place}
    page_one, *others = (*document.body, *document.annex)
    others = [_commented(_with_findings(each, review) if each.id == FINDINGS else each, review) for each in others]
    body = [
        replace(page_one, blocks=list(_page_one(page_one.blocks, review))),
        ReportSection(CONCLUSION, _conclusion_in_full(review), id="conclusion"),
        *(replace(each, folded=False) for each in others if places[each.id] == "body"),
        _sign_off(review, [each for each in others if places[each.id] == "omit"]),
    ]
    annex = [
        ReportSection("Further findings", list(_further_findings(review)), folded=True, id="annex-further-findings"),
        *(replace(each, folded=True) for each in others if places[each.id] == "annex"),
    ]
    return replace(document, body=[each for each in body if each.blocks], annex=[each for each in annex if each.blocks])


def places_of(document: Document) -> dict[str, str]:
    """Return `body` or `annex` for the id of each section."""
    return {each.id: "body" for each in document.body} | {each.id: "annex" for each in document.annex}


def _check_sections(review: ReviewFile, known: list[str]) -> None:
    """Refuse commentary that would be shown nowhere, and a choice that could not be followed."""
    for key, entries in (("commentary", review.commentary), ("sections", review.sections)):
        for name, given in entries.items():
            if given and name not in known:
                raise review.error(f"this report has no such section. {suggest(name, known)}", key, name)
    for name, place in review.sections.items():
        if name in FIXED and place not in (None, "body"):
            raise review.error("this section always stays in the body. Remove the line.", "sections", name)
        if place == "omit" and review.commentary.get(name):
            problem = "has commentary, which would be left out with it. Move the text, or choose `annex`."
            raise review.error(problem, "sections", name)


def _page_one(blocks: Sequence[Block], review: ReviewFile) -> Iterator[Block]:
    yield _identity(review)
    for block in blocks:
        yield replace(block, decisions=[*block.decisions, _box(review)]) if isinstance(block, Verdicts) else block


def _identity(review: ReviewFile) -> Passage:
    model = review.model
    details = {"Model id": model.id, "Owner": model.owner, "Tier": model.tier, "Purpose": model.purpose}
    details = {"Review": "signed" if review.is_signed else "not yet signed"} | details
    spans = []
    for label, value in details.items():
        if value:
            spans += [Span(" · "), Span(f"{label}: ", bold=True), Span(" ".join(value.split()))]
    return Passage(spans[1:])


def _box(review: ReviewFile) -> VerdictBox:
    """Return the validator's conclusion and open findings, to stand beside pdbench's decisions."""
    findings = review.open_findings
    still_open = f"Open findings: {tally(findings)}."
    if findings:
        still_open += f" The gravest: {opening(findings[0].text)}"
    outcome = review.conclusion.outcome or ("Conclusion" if review.conclusion.text else "No conclusion yet")
    lines = [gist(review.conclusion), still_open]
    if len(outcome) > LONGEST_OUTCOME:
        outcome, lines = "Conclusion", [outcome, *lines]
    headline, *reasons = filter(None, lines)
    return VerdictBox("Validator", "", outcome, headline, reasons, range(0))


def outcome_of(review: ReviewFile) -> str:
    """Return the validator's conclusion in the fewest words."""
    return review.conclusion.outcome or opening(gist(review.conclusion)) or "no conclusion"


def gist(conclusion: Conclusion) -> str:
    """Return as much of a conclusion as page one has room for, without its emphasis."""
    texts = (each.text for each in passages(conclusion.text) if isinstance(each, Passage) and each.style != "heading")
    first = next(texts, "")
    return first if len(first) <= ON_PAGE_ONE else opening(first)


def opening(text: str) -> str:
    """Return a text's first sentence."""
    sentence = re.split(r"(?<=[^\sA-Z]{2}[.!?])\s+(?=[A-Z])", " ".join(text.split()), maxsplit=1)[0]
    return textwrap.wrap(sentence, ON_PAGE_ONE)[0] + " …" if len(sentence) > ON_PAGE_ONE else sentence


def _conclusion_in_full(review: ReviewFile) -> list[Block]:
    """Return the conclusion, unless page one holds all of it, and the commentary for which page one has no room."""
    blocks = passages(review.conclusion.text)
    said = [getattr(block, "text", None) for block in blocks] == [gist(review.conclusion)]
    comments = passages(review.commentary.get(PAGE_ONE, ""))
    return [] if said and not comments else [*blocks, *comments]


def _commented(section: ReportSection, review: ReviewFile) -> ReportSection:
    if not (comments := passages(review.commentary.get(section.id, ""))):
        return section
    return replace(section, blocks=[*section.blocks, ReportSection("The validator's commentary", [*comments])])


def _with_findings(section: ReportSection, review: ReviewFile) -> ReportSection:
    """Put the rated findings in the place of pdbench's own, which open the section and which the annex has in full."""
    rated: Block = Paragraph("The validator lists no finding.")
    if findings := review.by_gravity:
        further = len(findings) - FINDINGS_IN_BODY
        sentence = (
            f"Open: {tally(review.open_findings)}. Closed or accepted: {len(findings) - len(review.open_findings)}."
        )
        sentence += f" The annex has the last {further:,}." if further > 0 else ""
        rated = _findings_table("The validator's findings", findings[:FINDINGS_IN_BODY], sentence)
    return replace(section, blocks=[rated, *section.blocks[1:]])


def _further_findings(review: ReviewFile) -> Iterator[Block]:
    if further := review.by_gravity[FINDINGS_IN_BODY:]:
        yield _findings_table("The validator's further findings", further)


def _findings_table(title: str, findings: Sequence[RatedFinding], sentence: str = "") -> ReportTable:
    return ReportTable(
        title, FINDING_COLUMNS, [Row(finding_cells(each)) for each in findings], sentence, limit=len(findings)
    )


def finding_cells(finding: RatedFinding) -> list[Cell]:
    """Return a cell for each of `FINDING_COLUMNS`."""
    remarks = {"This run": finding.now, "Response": finding.response}
    detail = " ".join(f"{label}: {remark}" for label, remark in remarks.items() if remark)
    tone = TONES.get(finding.severity or "") if finding.status == "open" else None
    return [
        Cell(finding.id, detail=str(finding.raised or "") or None),
        Cell(_rating(finding), tone=tone),
        Cell(finding.text, detail=detail or None),
        Cell(finding.owner),
        Cell(str(finding.due or "")),
        Cell(finding.status),
    ]


def _rating(finding: RatedFinding) -> str:
    return finding.severity or "not rated"


def tally(findings: Sequence[RatedFinding]) -> str:
    """Return a phrase such as '1 high, 2 medium', or 'none'."""
    return ", ".join(f"{number:,} {rating}" for rating, number in Counter(map(_rating, findings)).items()) or "none"


def _sign_off(review: ReviewFile, omitted: list[ReportSection]) -> ReportSection:
    """It is one block, so that no page break parts the signatures from what they sign."""
    sign_off = review.sign_off
    facts = [
        ("Run", sign_off.run),
        ("Manifest", f"SHA-256 {sign_off.manifest_sha256.lower()}"),
        ("It covers", "The data, the models and every result, each by its hash"),
        ("Review", f"SHA-256 {review.words_sha256}"),
    ]
    if omitted:
        titles = (f"{each.title} (annex)" if each.folded else each.title for each in omitted)
        facts.append(("Left out", f"By the validator's choice: {'; '.join(titles)}"))
    for each in sign_off.signatories:
        facts += [("Signature", ""), (each.role or "Name", each.name), ("Date", str(each.date or ""))]
    return ReportSection("Sign-off", [Facts(facts)], id="sign-off")
