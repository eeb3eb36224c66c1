"""The body of the report: what a committee reads, in at most ten pages and a dozen tables.

It speaks of the champion and the leading challenger, and every list in it is capped. The annex has the rest.
"""

from collections.abc import Callable, Iterable

from pdbench.reporting.body import changes, checks, comparison, decision, matters
from pdbench.reporting.document import Block
from pdbench.reporting.lookup import Lookup

Writer = Callable[[Lookup], Iterable[Block]]

# Each section's id, which links and reviews rely on, its title, and what writes it.
# What the analyses add to a section follows the blocks of its first writer.
OUTLINE: dict[str, tuple[str, list[Writer]]] = {
    "summary": ("Summary", [decision.models, changes.in_brief, decision.decisions, decision.fitness, matters.foremost]),
    "changes": ("What changed", [changes.blocks]),
    "decision": ("Grounds for the decision", [decision.method, decision.grounds]),
    "ranking": ("Ranking", [comparison.ranking_blocks]),
    "accuracy": ("Loss and payout", [comparison.accuracy_blocks]),
    "calibration": ("Calibration", [comparison.calibration_blocks]),
    "backtests": ("Back-tests", [checks.backtest_blocks]),
    "stability": ("Stability", [checks.stability_blocks]),
    "data": ("Data", [checks.data_blocks]),
    "findings": ("Findings and limits", [matters.others]),
}
