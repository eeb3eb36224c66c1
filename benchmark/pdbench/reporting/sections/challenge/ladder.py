"""What each step from a scorecard to free trees gains."""

from collections.abc import Iterator

from pdbench.reporting.document import Block, Cell
from pdbench.reporting.lookup import Lookup, StoredRow
from pdbench.reporting.tables import Field, field_table

COLUMNS = {
    "gini": "Gini",
    "step gini_difference": "Gini over the rung below",
    "step loss_uplift": "Loss uplift over the rung below",
    "champion gini_difference": "Gini over the champion",
    "champion loss_uplift": "Loss uplift over the champion",
}


def blocks(study: Lookup) -> Iterator[Block]:
    fields = [Field("rung", "Rung"), *(Field(name, label) for name, label in COLUMNS.items())]
    sentence = (
        "Three models with default settings, on the same features and loans. Monotone trees have no interactions, and "
        "move one way with each amount. A negative uplift is a gain."
    )
    yield field_table("From a scorecard to free trees", _rungs(study), fields, sentence)


def _rungs(study: Lookup) -> list[StoredRow]:
    rungs: dict[str, StoredRow] = {}
    for row in sorted(study.table("ladder"), key=lambda row: row["position"]):
        name = row["rung"] + (f" ({row['model']})" if row["model"] not in (None, row["rung"]) else "")
        cell = Cell(row["value"], study.catalogue[row["metric"]].unit, row["lower"], row["upper"])
        rungs.setdefault(name, {"rung": name})[f"{row['against'] or ''} {row['metric']}".strip()] = cell
    return list(rungs.values())


def in_brief(study: Lookup) -> str | None:
    steps = [rung[step] for rung in _rungs(study) if (step := "step gini_difference") in rung]
    if len(steps) < 2:
        return None
    return f"From a scorecard, monotone trees change the Gini by {steps[0]}, and free trees by a further {steps[1]}."
