"""The main measures of every fold and segment."""

from collections.abc import Iterator

from pdbench.reporting.document import Block
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.phrases import by_parts
from pdbench.reporting.sections.money import basis
from pdbench.reporting.tables import slice_table


def blocks(study: Lookup) -> Iterator[Block]:
    by = by_parts(study)
    sentence = (
        "Gini within a segment is lower than overall where its loans are alike in risk." if study.segments else ""
    )
    yield slice_table(study.without_benchmark(), f"Gini {by}", "gini", study.parts, sentence)
    if study.values("loss_uplift"):
        yield slice_table(study, f"Loss uplift {by}", "loss_uplift", study.parts, "A negative uplift is a gain.")
    title = study.in_currency(f"Provision shortfall {by}")
    sentence = "Realised loss minus each model's provisions." + basis(study, profit=False)
    yield slice_table(study, title, "provision_shortfall", study.parts, sentence, beside="realised_loss")
