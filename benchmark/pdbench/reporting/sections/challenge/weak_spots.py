"""The slices in which each model errs most."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import LOANS, MODEL, Field, field_table


def blocks(study: Lookup) -> Iterator[Block]:
    found = sorted(study.table("weak_spots"), key=lambda row: not row["confirmed"])
    rows = [row | _cells(row, study.champion) for row in found]
    fields = [
        MODEL,
        Field("slice", "Slice"),
        Field("fault", "On the first half"),
        LOANS,
        Field("observed_to_expected", "Observed / expected"),
        Field("gini", "Gini"),
        Field("confirmed", "Confirmed"),
    ]
    sentence = (
        "Each model is first recalibrated over all test loans, so only local errors show. Slices were found on half "
        f"of the obligors and are measured here on the other. {sum(row['confirmed'] for row in found)} of {len(found)} "
        "held up as material, allowing for their number."
    )
    yield field_table("Where each model errs most", rows, fields, sentence)


def _cells(row: StoredRow, champion: str) -> dict[str, Cell]:
    def cell(name: str, unit: str) -> Cell:
        beside = Cell(row[f"champion_{name}"], unit).text
        detail = f"champion {beside}" if beside and row["model"] != champion else None
        return Cell(row[name], unit, row.get(f"{name}_lower"), row.get(f"{name}_upper"), detail=detail)

    return {"observed_to_expected": cell("observed_to_expected", "ratio"), "gini": cell("gini", "number")}
