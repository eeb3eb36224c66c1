"""Say what a cause is, in the words of the table of points."""

from typing import Any

import numpy as np

from pdbench.analyses.reconciliation.groups import Condition
from pdbench.analyses.reconciliation.tracing import Cause
from pdbench.schema.loans import MISSING_LEVEL
from pdbench.schema.replicas import Binned, Replica, amount

SAME_POINTS = 0.51
LEAST_SHOWN = 0.1  # points
OVERWRITTEN = {
    "cap": "Where the model gives more than {0:g}, production records {0:g}: it has a cap",
    "floor": "Where the model gives less than {0:g}, production records {0:g}: it has a floor",
    "code": "Production records {0:g}, which the model never gives: it may be a code for no score",
}


def describe(cause: Cause, replica: Replica) -> dict[str, Any]:
    """Return the cause's row of `mismatch_causes`."""
    conditions = cause.group.conditions
    of_features = [each for each in conditions if each.dimension.role in ("bin", "level", "amount")]
    own = [each for each in of_features if each.dimension.name == of_features[0].dimension.name]
    in_bin = own[0] if own and own[0].dimension.role == "bin" else None
    kind, effect = _kind(own, conditions, replica), _effect(cause, replica)
    if cause.overwritten_by:
        kind = cause.overwritten_by
    elif in_bin and cause.is_constant and abs(cause.gap) >= LEAST_SHOWN:
        kind, effect = _in_a_bin(replica.bins[in_bin.dimension.name], own, cause.gap)
    since = [each for each in conditions if each.dimension.role == "date" and each.relation == "from"]
    where = " and ".join(map(_clause, [*own, *(each for each in conditions if each not in own)]))
    loans = f"{len(cause.explained):,} of {len(cause.group.rows):,} loans"
    said = f"{f'Where {where}' if where else 'Throughout'}, production {effect}"
    if cause.overwritten_by:
        said = OVERWRITTEN[kind].format(replica.production[cause.explained[0]])
    return {
        "cause": kind,
        "feature": own[0].dimension.name if own else None,
        "bin": in_bin.value if in_bin else " and ".join(map(_values, own)) or None,
        "since": str(since[0].value) if since else None,
        "n": len(cause.group.rows),
        "mismatches": len(cause.explained),
        "gap": cause.gap,
        "explanation": f"{said} ({loans}).",
    }


def _kind(own: list[Condition], conditions: tuple[Condition, ...], replica: Replica) -> str:
    if own:
        first = own[0]
        binned = replica.bins.get(first.dimension.name)
        is_missing = first.code == binned.missing if binned else first.value == MISSING_LEVEL
        return "missing" if is_missing else "values"
    return conditions[0].dimension.role if conditions else "all"


def _effect(cause: Cause, replica: Replica) -> str:
    recorded = replica.production[cause.explained]
    if not cause.is_constant and not np.ptp(recorded):
        return f"always records {recorded[0]:g}"
    unit = "points" if replica.point_gaps is not None else replica.unit
    by = f"{amount(abs(cause.gap), unit)} {'higher' if cause.gap > 0 else 'lower'}"
    return f"is {by}" if cause.is_constant else f"differs, and is typically {by}"


def _in_a_bin(binned: Binned, conditions: list[Condition], gap: float) -> tuple[str, str]:
    """Return the kind of error in one bin, and what production does. The first condition is the bin."""
    number = conditions[0].code
    given = binned.points[number] + gap
    effect = f"gives {_points(given)} points in place of {_points(binned.points[number])}"
    distances = np.abs(binned.points - given)
    distances[number] = np.inf
    alike = [at for at in np.argsort(np.abs(np.arange(len(distances)) - number)) if distances[at] < SAME_POINTS]
    like = f", as for '{binned.labels[alike[0]]}'" if alike else ""
    if len(conditions) > 1:
        if conditions[1].dimension.role == "level":
            return "level", effect + like
        return ("edge", f"{effect}{like}: the edge has moved") if alike else ("values", effect)
    if number != binned.missing:
        return "points", effect
    if binned.zero in alike:
        return "missing", f"{effect}, as for '{binned.labels[binned.zero]}': a missing value is scored as zero"
    return "missing", f"{effect}: a missing value earns zero points" if abs(given) < SAME_POINTS else effect + like


def _clause(condition: Condition) -> str:
    dimension = condition.dimension
    if dimension.role == "date":
        return f"the date is {'on or after' if condition.relation == 'from' else 'before'} {condition.value}"
    if dimension.role == "amount":
        return f"{dimension.name} is {_values(condition)}"
    return f"{dimension.name} is {'in ' * (dimension.role == 'bin')}'{' '.join(condition.value.split()):.100}'"


def _values(condition: Condition) -> str:
    if condition.relation == "is":
        return str(condition.value)
    return f"{'at least' if condition.relation == 'from' else 'below'} {condition.value:,.12g}"


def _points(points: float) -> str:
    return f"{round(points, 2 if abs(points) < 1 else 1) + 0.0:g}"
