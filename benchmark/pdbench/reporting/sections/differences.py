"""The slices in which a challenger gains or loses most, and the features behind its difference."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.tables import DEFAULTS, FEATURE, LOANS, MODEL, SHARE, Field, measure, record_table

DRIVERS_EACH = 5
SLICES = [MODEL, Field("slice", "Slice"), Field("direction", "On the first half"), LOANS, DEFAULTS]
SLICES += [measure("loss_uplift"), Field("confirmed", "Confirmed")]


def blocks(study: Lookup) -> Iterator[Block]:
    found = [
        row | {"loss_uplift": Cell(row["uplift"], "loss", row["lower"], row["upper"])}
        for row in sorted(study.table("disagreement"), key=lambda row: not row["confirmed"])
    ]
    confirmed = sum(bool(row["confirmed"]) for row in found)
    sentence = (
        "Slices were found on one half of the test obligors and are measured here on the other. A negative uplift is "
        f"a gain. {confirmed} of {len(found)} held up, allowing for their number."
    )
    yield record_table("Where challengers gain and lose most", found, SLICES, sentence)

    drivers = [row for model in study.challengers for row in study.table("drivers", model=model)[:DRIVERS_EACH]]
    sentence = (
        "A model's log-odds differ from the champion's by more for some loans than for others. "
        "Each share is the part of that variance which the feature explains."
    )
    yield record_table("Features behind the difference", drivers, [MODEL, FEATURE, SHARE], sentence, bar=SHARE)
