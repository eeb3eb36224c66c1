"""The body of the report: what a committee reads, in at most ten pages and a dozen tables."""

from collections.abc import Callable, Iterable

from pdbench.reporting.document import Block
from pdbench.reporting.frame import summary
from pdbench.reporting.lookup import Lookup

Writer = Callable[[Lookup], Iterable[Block]]

# Each section's id, which links and reviews rely on, its title, and what writes it.
OUTLINE: dict[str, tuple[str, list[Writer]]] = {
    "summary": ("Summary", [summary.blocks]),
    "changes": ("What changed", []),
    "decision": ("Grounds for the decision", []),
    "ranking": ("Ranking", []),
    "accuracy": ("Loss and payout", []),
    "calibration": ("Calibration", []),
    "backtests": ("Back-tests", []),
    "stability": ("Stability", []),
    "data": ("Data", []),
    "findings": ("Findings and limits", []),
}
