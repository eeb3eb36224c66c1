"""The bank's own metrics, from the numbers stored. Its functions are never imported here."""

from collections.abc import Iterator

from pdbench.reporting.document import Block
from pdbench.reporting.formatting import BETTER, capitalised
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import by_parts
from pdbench.reporting.tables import slice_table
from pdbench.schema.evidence import WHOLE


def blocks(study: Lookup) -> Iterator[Block]:
    for name, metric in study.settings.own_metrics.items():
        sentence = metric.definition
        if better := BETTER[metric.better]:
            sentence += f" {capitalised(better)} is better."
        title = f"{metric.label} {by_parts(study)}".strip()
        yield slice_table(study, title, name, [WHOLE, *study.parts], sentence)


SECTIONS = {"The bank's own metrics": blocks}
