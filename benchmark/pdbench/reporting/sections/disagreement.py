"""The slices in which a challenger gains or loses most, and the features behind its difference."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell, Paragraph, ReportTable
from pdbench.reporting.lookup import Lookup
from pdbench.reporting.tables import DEFAULTS, FEATURE, LOANS, MODEL, SHARE, Field, field_table, metric_fields

DRIVERS_EACH = 5


def blocks(study: Lookup) -> Iterator[Block]:
    yield _slices(study)
    yield _drivers(study)


def _slices(study: Lookup) -> ReportTable | Paragraph:
    found = []
    for model in study.challengers:
        found += sorted(
            study.table("disagreement", model=model), key=lambda row: (row["direction"], -abs(row["found_uplift"]))
        )
    found.sort(key=lambda row: not row["confirmed"])
    rows = [row | {"loss_uplift": Cell(row["uplift"], "loss", row["lower"], row["upper"])} for row in found]
    confirmed = sum(bool(row["confirmed"]) for row in found)
    if not confirmed:
        return Paragraph("No slice in which a challenger seemed to gain or lose most was confirmed on other obligors.")
    sentence = (
        "Slices were found on one half of the test obligors and are measured here on the other. A negative uplift is "
        f"a gain. {confirmed} of {len(found)} held up, allowing for their number."
    )
    names = [MODEL, Field("slice", "Slice"), Field("direction", "On the first half")]
    fields = [*names, LOANS, DEFAULTS, *metric_fields(study, "loss_uplift"), Field("confirmed", "Confirmed")]
    return field_table("Where challengers gain and lose most", rows, fields, sentence)


def _drivers(study: Lookup) -> ReportTable:
    drivers = []
    for model in study.challengers:
        drivers += sorted(study.table("drivers", model=model), key=lambda row: -row["share"])[:DRIVERS_EACH]
    sentence = (
        "A model's log-odds differ from the champion's by more for some loans than for others. "
        "Each share is the part of that variance which the feature explains."
    )
    return field_table("Features behind the difference", drivers, [MODEL, FEATURE, SHARE], sentence, bar=SHARE)


SECTIONS = {"Where models differ": blocks}
