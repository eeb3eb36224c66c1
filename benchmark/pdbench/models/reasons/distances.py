"""Each feature's part in a loan's distance from the reference, and the features that weigh most against it."""

import os
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, Protocol, get_args

import numpy as np
import pandas as pd

from pdbench.metrics.logistic import log_odds
from pdbench.models.reasons.references import FEWEST_APPLICANTS, Against, Applicants, Reference
from pdbench.models.reasons.shapley import loans_at_once, sampled_shapley
from pdbench.schema.loans import Feature, Floats, Ints
from pdbench.support.errors import InputError

MOST_REASONS = 20
MOST_APPLICANTS = 30_000
BATCH = 32_768
GIVE_APPLICANTS = "Give applicants: `--applicants FILE` or, in Python, `model.among(applicants, cutoff=...)`."
NEGLIGIBLE = 1e-9  # in log-odds


class Explained(Protocol):
    """A model's base. Its estimator may have `contributions`, and `affordable_loans` if those are costly."""

    @property
    def features(self) -> tuple[Feature, ...]: ...

    @property
    def estimator(self) -> Any: ...

    def raw(self, frame: pd.DataFrame, scores: None) -> Floats: ...


def sampled(base: Explained, applicants: Applicants, share_of_effort: float = 1.0) -> Applicants:
    affordable = getattr(base.estimator, "affordable_loans", None) or MOST_APPLICANTS
    return applicants.at_most(max(round(affordable * share_of_effort), FEWEST_APPLICANTS))


def references_of(base: Explained, read: Callable[[Ints], pd.DataFrame], groups: list[Applicants]) -> list[Reference]:
    """Return the reference of each group. `read` gives the features of some rows."""
    if not _has_contributions(base):
        return [Reference.of_values(read(group.rows), group) for group in groups]
    contributions = base.estimator.contributions(read(np.concatenate([group.rows for group in groups])))
    ends = pairwise(np.cumsum([0, *(len(group.rows) for group in groups)]))
    return [
        Reference.of_contributions({name: each[start:stop] for name, each in contributions.items()}, group)
        for group, (start, stop) in zip(groups, ends, strict=True)
    ]


def references_among(base: Explained, frame: pd.DataFrame, pds: Any, cutoff: float | None) -> dict[str, Reference]:
    if len(frame) < FEWEST_APPLICANTS:
        problem = f"a reference for reasons takes at least {FEWEST_APPLICANTS} applicants, not {len(frame):,}."
        raise InputError(f"{problem} {GIVE_APPLICANTS}")
    applicants = Applicants(np.arange(len(frame)))
    groups = {"average": applicants} | ({} if cutoff is None else {"cutoff": applicants.just_approved(pds, cutoff)})
    references = references_of(base, frame.take, [sampled(base, group) for group in groups.values()])
    return dict(zip(groups, references, strict=True))


def chosen(model: str, references: Mapping[str, Reference], against: str) -> Reference:
    if against not in get_args(Against):
        raise InputError(f"expected reasons against 'average' or 'cutoff', but found {against!r:.40}.")
    if against not in references:
        raise InputError(f"'{model}' was saved without a reference for such reasons. {GIVE_APPLICANTS}")
    return references[against]


def distances(base: Explained, reference: Reference, frame: pd.DataFrame) -> pd.DataFrame:
    """Return a column a feature, in log-odds. A row adds up to the loan's log-odds minus the reference's mean."""
    names = _names(reference)
    parts = _in_batches(base, reference, frame, lambda batch: batch)
    return pd.DataFrame(np.concatenate([np.empty((0, len(names))), *parts]), columns=names)


def reasons(base: Explained, reference: Reference, frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """Return `reason_1` onwards. A feature on which the loan is no worse than the reference is never a reason."""
    parts = _in_batches(base, reference, frame, lambda batch: _largest(batch, count))
    codes = np.concatenate([np.empty((0, count), np.int16), *parts])
    names = pd.Index(_names(reference), dtype="str")
    return pd.DataFrame({f"reason_{at + 1}": pd.Categorical.from_codes(codes[:, at], names) for at in range(count)})


def check_count(count: int) -> None:
    if not isinstance(count, int | np.integer) or not 1 <= count <= MOST_REASONS:
        raise InputError(f"expected from 1 to {MOST_REASONS} reasons, but found {count!r:.40}.")


def check_explainable(model: str, base: Explained) -> None:
    if not base.features:
        raise InputError(
            f"'{model}' is a column of scores, so what lies behind them is unknown and it has no reasons. "
            "Give the study the model itself: a table of points, or a model file."
        )


def _has_contributions(base: Explained) -> bool:
    return bool(getattr(base.estimator, "contributions", None))


def _names(reference: Reference) -> list[str]:
    """Sorted, so that a tie goes the same way before and after saving."""
    return sorted(reference.means or reference.typical)


def _in_batches(
    base: Explained, reference: Reference, frame: pd.DataFrame, keep: Callable[[Floats], Any]
) -> Iterator[Any]:
    """Yield what is kept of each batch's distances, a row a loan."""
    names = _names(reference)
    size = loans_at_once(len(frame), len(names)) if reference.typical else BATCH

    def work(start: int) -> Any:
        batch = frame.iloc[start : start + size]
        if reference.typical:
            typical = {name: reference.typical[name] for name in names}
            parts = sampled_shapley(lambda loans: log_odds(base.raw(loans, None)), batch, typical)
        else:
            parts = base.estimator.contributions(batch)
        table = np.empty((len(names), len(batch)))
        for row, name in zip(table, names, strict=True):
            np.subtract(parts[name], reference.means.get(name, 0.0), out=row)
        return keep(np.ascontiguousarray(table.T))

    # Another library's model may not bear two threads.
    with ThreadPoolExecutor(1 if reference.typical else os.cpu_count()) as pool:
        yield from pool.map(work, range(0, len(frame), size))


def _largest(table: Floats, count: int) -> Ints:
    """Return for each loan the columns of its largest positive distances, and -1 once there are no more."""
    codes = np.full((len(table), count), -1, np.int16)
    loans = np.arange(len(table))
    for at in range(min(count, table.shape[1])):
        largest = table.argmax(axis=1)
        codes[:, at] = np.where(table[loans, largest] > NEGLIGIBLE, largest, -1)
        table[loans, largest] = -np.inf
    return codes
