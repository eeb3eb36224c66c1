"""The exact search for the best way to join neighbouring cells into bins."""

from collections.abc import Mapping

import numpy as np

from pdbench.schema.loans import Floats, Ints

PHASES = {"increasing": (1,), "decreasing": (-1,), "peak": (1, -1), "valley": (-1, 1), "none": (0,)}
"""The directions in which risk moves from bin to bin, in order. 0 is either."""


def best_partition(gain: Floats, risk: Floats, max_bins: int, trends: Mapping[str, float]) -> tuple[list[int], str]:
    """Return the first cell of each bin, and the trend, of the partition whose gains add up to the most.

    `gain[i, j]` and `risk[i, j]` belong to a bin of cells i to j - 1; a gain of -inf forbids that bin.
    `trends` gives the allowed trends, each with a cost to take off the total. Where no partition is
    allowed the answer is one bin. Ties go to the earlier trend, then to fewer bins.
    """
    search = _Search(gain, risk, max_bins)
    totals = {trend: search.totals(PHASES[trend])[:, :, -1].max() - cost for trend, cost in trends.items()}
    highest = max(totals.values())
    trend = next(trend for trend, total in totals.items() if total >= highest - 1e-12)
    return (search.starts(PHASES[trend]) if np.isfinite(highest) else [0]), trend


class _Search:
    """A dynamic programme whose state is the number of bins so far and the cells of the last one."""

    def __init__(self, gain: Floats, risk: Floats, max_bins: int) -> None:
        self.gain = gain
        self.risk = risk
        self.max_bins = min(max_bins, len(gain) - 1)
        self.found: dict[tuple[int, ...], Floats] = {}
        self.sorted: dict[int, tuple[Ints, Ints]] = {}

    def totals(self, phases: tuple[int, ...]) -> Floats:
        """Return, at [k, i, j], the best total of k + 1 bins of which the last is cells i to j - 1."""
        if phases in self.found:
            return self.found[phases]
        totals = np.full((self.max_bins, *self.gain.shape), -np.inf)
        totals[0, 0] = self.gain[0]
        if len(phases) > 1:
            totals = self.totals(phases[:-1]).copy()
        order, allowed = self._predecessors(phases[-1])
        running = np.full((len(self.gain) + 1, len(self.gain)), -np.inf)
        for bins in range(1, self.max_bins):
            np.maximum.accumulate(totals[bins - 1].take(order), axis=0, out=running[1:])
            np.maximum(totals[bins], running.take(allowed) + self.gain, out=totals[bins])
        self.found[phases] = totals
        return totals

    def _predecessors(self, direction: int) -> tuple[Ints, Ints]:
        """Sort the bins that end at each cell by risk: a bin may follow the first so many. Indices are flat."""
        if direction not in self.sorted:
            signed = direction * self.risk
            cell = np.arange(len(self.gain))
            allowed = (signed[:, :, None] < signed + (direction == 0)).view(np.uint8).sum(axis=0, dtype=np.int16)
            self.sorted[direction] = (
                np.argsort(signed, axis=0) * len(cell) + cell,
                allowed * np.intp(len(cell)) + cell[:, None],
            )
        return self.sorted[direction]

    def starts(self, phases: tuple[int, ...]) -> list[int]:
        end = len(self.gain) - 1
        finals = self.totals(phases)[:, :, end]
        last, start = np.argwhere(finals >= finals.max() - 1e-12)[0].tolist()
        starts = [start]
        for bins in range(last, 0, -1):
            if len(phases) > 1 and self.totals(phases[:-1])[bins, start, end] == self.totals(phases)[bins, start, end]:
                phases = phases[:-1]
            may_precede = phases[-1] * self.risk[:, start] < phases[-1] * self.risk[start, end] + (phases[-1] == 0)
            end = start
            start = int(np.where(may_precede, self.totals(phases)[bins - 1, :, end], -np.inf).argmax())
            starts.append(start)
        return starts[::-1]
