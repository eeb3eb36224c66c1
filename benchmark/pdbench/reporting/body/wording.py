"""Keep the body's text short, however long the names and the messages are."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pdbench.reporting.document import Block, Bullets, Chart, Facts, Paragraph, ReportTable, Row, VerdictBox, Verdicts
from pdbench.reporting.labels import any_of
from pdbench.support.phrases import in_words

LONGEST_ITEM = 420  # characters
SENTENCE_END = re.compile(r"(?<=[.;]) ")


def listed(names: Sequence[str], most: int) -> str:
    """Return the names as in 'a, b and 3 more'."""
    return in_words(names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"])


def capped(items: Sequence[str], most: int) -> list[str]:
    """Return the first items, and where the others are. One alone is not worth a pointer."""
    if len(items) <= most + 1:
        return list(items)
    return [*items[:most], f"The annex has {len(items) - most:,} more."]


def clipped(text: str) -> str:
    """Cut a long message after a whole sentence or clause, if it has one that fits."""
    if len(text) <= LONGEST_ITEM:
        return text
    *whole, rest = SENTENCE_END.split(text[:LONGEST_ITEM])
    kept = " ".join(whole).rstrip(".;") + "." if whole else f"{rest}…"
    return f"{kept} The annex has this in full."


class Abbreviations:
    """Puts models' short labels in place of their names. Facts keep the names whole."""

    def __init__(self, labels: dict[str, str]) -> None:
        self.labels = labels
        self.long_name = re.compile(any_of(name for name, label in labels.items() if label != name))

    def in_text(self, text: str) -> str:
        return self.long_name.sub(lambda name: self.labels[name[0]], text)

    def in_block(self, block: Block) -> Block:
        match block:
            case Facts():
                return block
            case Paragraph():
                return Paragraph(self.in_text(block.text))
            case Bullets():
                return replace(block, items=self._in_items(block.items))
            case Verdicts():
                return Verdicts([*map(self._in_box, block.decisions)])
            case Chart():
                return replace(block, sentence=self.in_text(block.sentence))
            case ReportTable():
                columns = [column._replace(label=self.in_text(column.label)) for column in block.columns]
                rows = [*map(self._in_row, block.rows)]
                return replace(block, sentence=self.in_text(block.sentence), columns=columns, rows=rows)
        return block

    def _in_box(self, box: VerdictBox) -> VerdictBox:
        return box._replace(headline=self.in_text(box.headline), reasons=self._in_items(box.reasons))

    def _in_items(self, items: list[str]) -> list[str]:
        return [clipped(self.in_text(item)) for item in items]

    def _in_row(self, row: Row) -> Row:
        cells = [
            cell._replace(value=self.in_text(cell.value)) if isinstance(cell.value, str) else cell for cell in row.cells
        ]
        return Row(cells, row.model)
