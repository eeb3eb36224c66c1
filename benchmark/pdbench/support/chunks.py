"""Go through many rows a part at a time."""

from collections.abc import Iterator


def slices(stop: int, size: int, *, start: int = 0) -> Iterator[slice]:
    """Return slices of `size` rows that cover `start` to `stop` in order. The last may be shorter.

    >>> [(rows.start, rows.stop) for rows in slices(6, 2, start=1)]
    [(1, 3), (3, 5), (5, 6)]
    """
    return (slice(first, min(first + size, stop)) for first in range(start, stop, size))
