"""The slices in which a challenger gains or loses most, and the features behind its difference."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell
from pdbench.reporting.layouts import COUNTS, record_table
from pdbench.reporting.lookup import Lookup

DRIVERS_EACH = 5


def blocks(study: Lookup) -> Iterator[Block]:
    found = [
        row | {"uplift": Cell(row["uplift"], "loss", row["lower"], row["upper"])}
        for row in sorted(study.table("disagreement"), key=lambda row: not row["confirmed"])
    ]
    columns = {"model": ("Model", "plain"), "slice": ("Slice", "plain"), "direction": ("Found as", "plain")} | COUNTS
    columns |= {"uplift": ("Loss uplift", "loss"), "confirmed": ("Confirmed", "plain")}
    sentence = (
        "Slices were found on one half of the test obligors and are measured here on the other. "
        f"{sum(bool(row['confirmed']) for row in found)} of {len(found)} held up. One that did not may be chance."
    )
    yield record_table("Where challengers gain and lose most", found, columns, sentence)

    drivers = [row for model in study.rivals for row in study.table("drivers", model=model)[:DRIVERS_EACH]]
    columns = {"model": ("Model", "plain"), "feature": ("Feature", "plain"), "share": ("Share", "share")}
    sentence = "The leading features' shares of the variance of the gap in log-odds between the model and the champion."
    yield record_table("How much of the difference features explain", drivers, columns, sentence, bar="share")
