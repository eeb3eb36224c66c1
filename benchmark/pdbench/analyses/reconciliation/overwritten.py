"""Faults that put one value in place of the model's output, whatever the loan's bins: a cap, a floor or a code."""

from collections.abc import Iterator

import numpy as np

from pdbench.analyses.reconciliation.groups import NEARLY_ALL, Group
from pdbench.analyses.reconciliation.tracing import Cause
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Ints
from pdbench.schema.replicas import Replica

FEWEST_OUTPUTS = 3  # with fewer, a wrong bin may look the same


def limits(replica: Replica) -> Iterator[Cause]:
    """Yield a cap and a floor, if production records its extreme for all the loans that the model puts beyond it."""
    recorded = replica.production[replica.compared]
    for kind, limit, side in (("cap", recorded.max(), 1), ("floor", recorded.min(), -1)):
        beyond = np.flatnonzero(replica.mismatched & (side * (replica.own - limit) > 0))
        held = beyond[replica.production[beyond] == limit]
        are_enough = len(held) >= max(FEWEST_OBLIGORS, NEARLY_ALL * len(beyond))
        if are_enough and np.ptp(recorded) and len(np.unique(replica.own[held])) >= FEWEST_OUTPUTS:
            yield _cause(replica, kind, beyond, held)


def codes(replica: Replica, untraced: Flags) -> Iterator[Cause]:
    """Yield each value that many loans have in production, and that the model cannot give, such as 0 or 9999."""
    own = replica.own[replica.compared]
    spread = np.ptp(own)
    impossible = (replica.production < own.min() - spread / 2) | (replica.production > own.max() + spread / 2)
    rows = np.flatnonzero(untraced & (impossible | (replica.production == 0)))
    values, counts = np.unique(replica.production[rows], return_counts=True)
    for value in values[counts >= max(FEWEST_OBLIGORS, len(rows) / 4)]:
        held = rows[replica.production[rows] == value]
        yield _cause(replica, "code", held, held)


def _cause(replica: Replica, kind: str, rows: Ints, held: Ints) -> Cause:
    gaps = replica.gaps if replica.point_gaps is None else replica.point_gaps
    return Cause(Group((), rows), held, float(np.median(gaps[held])), False, kind)
