"""Keep single customers out of what is published: no segment or cohort is shown with only a few obligors.

Hiding such a cell is not enough, since the whole less the other cells gives it back. So what is hidden in any total
must itself hold enough obligors.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Ints, Loans

RARE = "(rare levels)"


def count_obligors(codes: Ints, count: int, obligor: Ints | None) -> Ints:
    """Return how many obligors have a row with each code."""
    if obligor is not None:
        codes = np.unique(obligor.astype(np.int64) * count + codes) % count
    return np.bincount(codes, minlength=count)


def obligors_in(rows: Ints, obligor: Ints | None) -> int:
    return len(rows) if obligor is None else len(np.unique(obligor[rows]))


def pool_levels(levels: pd.Categorical, obligor: Ints | None, also: Flags | bool = False) -> tuple[pd.Categorical, int]:
    """Return the levels with the rare ones, and those marked in `also`, as one; and how many were pooled."""
    sizes = count_obligors(levels.codes, len(levels.categories), obligor)
    pooled = (sizes > 0) & ((sizes < FEWEST_OBLIGORS) | also)
    if not pooled.any():
        return levels, 0
    label = RARE
    rare = int(pooled.sum())
    others = np.flatnonzero((sizes > 0) & ~pooled)
    if len(others) and obligors_in(np.flatnonzero(pooled[levels.codes]), obligor) < FEWEST_OBLIGORS:
        smallest = others[sizes[others].argmin()]
        pooled[smallest] = True
        label = f"{levels.categories[smallest]} + {RARE}"
    kept = levels.categories[~pooled].tolist()
    while label in kept:
        label += "*"
    codes = np.where(pooled, len(kept), (~pooled).cumsum() - 1)
    return pd.Categorical.from_codes(codes[levels.codes], [*kept, label]), rare


def shown_cells(
    times: pd.Categorical, levels: pd.Categorical, obligor: Ints | None, unwanted: Flags | None = None
) -> Flags:
    """Return which cells of a table of periods by levels may be shown beside its totals, a row a period."""
    shape = len(times.categories), len(levels.categories)
    cells = times.codes.astype(np.int64) * shape[1] + levels.codes
    sizes = count_obligors(cells, shape[0] * shape[1], obligor).reshape(shape)
    shown = sizes >= FEWEST_OBLIGORS
    if unwanted is not None:
        shown &= ~unwanted
    # Where obligors repeat, the hidden cells of a total may all be the same few.
    together = np.sum if obligor is None else np.max
    while _hide_more(sizes, shown, together) | _hide_more(sizes.T, shown.T, together):
        pass
    return shown


def without_small_spans(spans: dict[str, slice], loans: Loans) -> dict[str, slice]:
    """Return consecutive spans of loans, with each that has few obligors joined to a neighbour."""
    names = list(spans)
    ends = list(spans.values())
    runs: list[list[int]] = []
    start = 0
    for last, rows in enumerate(ends):
        if _has_enough(loans, slice(ends[start].start, rows.stop)):
            runs.append([start, last])
            start = last + 1
    if start < len(ends):
        runs[-1:] = [[runs[-1][0] if runs else 0, len(ends) - 1]]
    return {
        names[first] if first == last else f"{names[first]} to {names[last]}": slice(ends[first].start, ends[last].stop)
        for first, last in runs
    }


def _hide_more(sizes: Ints, shown: Flags, together: Callable[..., Ints]) -> bool:
    """In each row whose hidden cells hold few obligors, hide the smallest shown cell too. Return whether any was."""
    hidden = together(sizes * ~shown, axis=1)
    exposed = np.flatnonzero((hidden > 0) & (hidden < FEWEST_OBLIGORS) & shown.any(axis=1))
    shown[exposed, np.where(shown, sizes, np.inf)[exposed].argmin(axis=1)] = False
    return bool(len(exposed))


def _has_enough(loans: Loans, rows: slice) -> bool:
    if loans.obligor is None:
        return rows.stop - rows.start >= FEWEST_OBLIGORS
    obligors = loans.obligor[rows]
    return any(len(np.unique(some)) >= FEWEST_OBLIGORS for some in (obligors[:1000], obligors))


def without_slivers(edges: Ints, wanted: int) -> Ints:
    """Return the edges of bands of sorted loans, with each band of a few loans joined to a neighbour.

    Ties leave such a sliver where a grade has only a few loans. In a sample so small that all the `wanted` bands are
    thin, no one grade stands out, and they are left as they are.
    """
    sizes = np.diff(edges)
    large = edges[..., -1] >= wanted * FEWEST_OBLIGORS
    if not (large & ((sizes > 0) & (sizes < FEWEST_OBLIGORS)).any(-1)).any():
        return edges
    kept = edges.copy()
    for at in range(1, edges.shape[-1] - 1):
        room = np.minimum(edges[..., at] - kept[..., at - 1], edges[..., -1] - edges[..., at])
        kept[..., at] = np.where(large & (room < FEWEST_OBLIGORS), kept[..., at - 1], edges[..., at])
    return np.unique(kept) if kept.ndim == 1 else kept  # in a stack, a band that was joined to another stays, empty
