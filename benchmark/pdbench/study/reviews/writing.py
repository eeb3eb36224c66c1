"""Write a drafted review as commented YAML. Each blank is ready to be typed into."""

import textwrap
from collections.abc import Iterator, Mapping
from typing import Any

import yaml

from pdbench.config.review import RatedFinding, ReviewFile
from pdbench.reporting.document import Document
from pdbench.reporting.formatting import printable
from pdbench.reporting.frame.review import FIXED, places_of

WIDTH = 110
ASKED = ("id", "text", "now", "severity", "owner", "due", "status", "response", "raised", "source")
"""The keys of a finding, in the order in which a validator reads them."""
UNLESS_BLANK = ("now", "raised", "source")
HOW = (
    "Fill in what applies, then: pdbench report DIR --review THIS_FILE. After `|`, type on the lines below, indented "
    "further than the key: any sign is safe there. Elsewhere, put quotes around a value that holds `:` or `#`."
)


def review_text(review: ReviewFile, document: Document, verdict: Mapping[str, Any]) -> str:
    ours = " ".join(f"{use.title()}: {each['outcome']}. {each['headline']}" for use, each in verdict.items())
    lines = [
        *_comment(f"The validator's review of: {document.title}"),
        *_comment(HOW),
        "",
        "model:",
        *_entries(review.model.model_dump(), "  "),
        "",
        *_comment(f"Yours is shown beside pdbench's, and may differ from it. {ours}"),
        "conclusion:",
        "  # A few words, such as: Approved with conditions",
        "  outcome:",
        "  # Markdown. Its first paragraph goes on page one.",
        "  text: |",
        "",
        "# Markdown, shown at the end of each section. Any name under `sections` may be added.",
        "commentary:",
        *(line for each in document.body for line in (f"  {each.id}: |", "")),
        "# severity: high, medium or low (pdbench proposes one). status: open, closed or accepted. due: YYYY-MM-DD.",
        "# Add your own, with at least `text`. The next draft for this model starts from those that are still open.",
        "findings:",
        *(line for finding in review.findings for line in _finding(finding)),
        "",
        "# body, annex or omit. The report names what was omitted.",
        "sections:",
        *_entries(_places(review, document), "  "),
        "",
        "sign_off:",
        "  # These two tie the review to its run. Leave them as they are.",
        *_entries(review.sign_off.model_dump(exclude={"signatories"}), "  "),
        "  signatories:",
        *(line for each in review.sign_off.signatories for line in _item(each.model_dump(), "    ")),
    ]
    return "\n".join(lines) + "\n"


def _places(review: ReviewFile, document: Document) -> dict[str, str]:
    places = places_of(document)
    return {name: review.sections.get(name) or place for name, place in places.items() if name not in FIXED}


def _finding(finding: RatedFinding) -> list[str]:
    values = {key: getattr(finding, key) for key in ASKED}
    return _item({key: value for key, value in values.items() if value or key not in UNLESS_BLANK}, "  ")


def _item(values: dict[str, Any], indent: str) -> list[str]:
    first, *rest = _entries(values, f"{indent}  ")
    return [f"{indent}- {first.lstrip()}", *rest]


def _entries(values: Mapping[str, Any], indent: str) -> Iterator[str]:
    for key, value in values.items():
        entry = yaml.dump({key: value}, Dumper=_Dumper, allow_unicode=True, width=WIDTH) if value else f"{key}:"
        yield from (f"{indent}{line}".rstrip() for line in entry.rstrip("\n").split("\n"))


class _Dumper(yaml.SafeDumper):
    """Writes sentences as a block, in which they can be edited with no thought for quotes."""


def _text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    style = ">" if len(text) > WIDTH // 2 and " " in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style if text.isprintable() else '"')


_Dumper.add_representer(str, _text)


def _comment(text: str) -> list[str]:
    return textwrap.wrap(printable(" ".join(text.split())), WIDTH + 8, initial_indent="# ", subsequent_indent="# ")
