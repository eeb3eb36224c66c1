"""How the models behave: under changed inputs, under refits, in their weak spots, and beside simpler ones."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Paragraph
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.sections.challenge import changes, ladder, refits, weak_spots


def in_brief(study: Lookup) -> Iterator[Block]:
    if sentences := list(filter(None, (part.in_brief(study) for part in (changes, refits, ladder)))):
        yield Paragraph(" ".join(sentences))


SECTIONS = {
    "Scenarios and sensitivity": changes.blocks,
    "Refits": refits.blocks,
    "Weak spots": weak_spots.blocks,
    "The price of simplicity": ladder.blocks,
}
BODY = {"stability": in_brief}
