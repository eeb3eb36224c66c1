"""A chart's axis fitted to its data: the range, the ticks and their text."""

import textwrap
from collections.abc import Sequence
from math import ceil
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import dates, ticker

from pdbench.reporting.document import Axis
from pdbench.reporting.formatting import breadth, day, printable, shortened

MARGIN, CLOSEST_TICKS = 0.04, 0.1  # shares of the range
CHARACTERS_ACROSS, LONGEST_LINE, CATEGORIES_DOWN = 62, 35, 50
MULTIPLES = {"bn": 1e9, "m": 1e6, "k": 1e3}


class Scale(NamedTuple):
    axis: Axis
    start: float
    end: float
    ticks: dict[float, str]

    @classmethod
    def of(cls, axis: Axis, parts: Sequence[Any], horizontal: bool) -> Self:
        """Fit the axis to the values. A horizontal chart's categories run down, and leave room for fewer ticks."""
        if axis.categories:
            ends = [-0.5, len(axis.categories) - 0.5]
            start, end = ends[::-1] if horizontal else ends
            return cls(axis, start, end, _category_ticks(axis.categories, horizontal))
        values = np.concatenate([np.asarray(part, float) for part in parts if part is not None])
        if axis.scale == "log" and not (values > 0).any():
            axis = axis._replace(scale="linear")
        spread = _spread(values, axis)
        low, high = (float(end(spread[np.isfinite(spread)])) for end in (np.min, np.max))
        room = MARGIN * (high - low) if high - low > 1e-9 else max(0.1 * abs(high), 0.001)
        room += 2 * (axis.unit == "date")
        scale = cls(axis, low - room, high + room, {})
        return scale._replace(
            ticks=scale._date_ticks() if axis.unit == "date" else scale._number_ticks(5 if horizontal else 6)
        )

    def place(self, values: Any) -> Any:
        """Return where values lie, from 0 to 1."""
        return (_spread(values, self.axis) - self.start) / (self.end - self.start)

    @property
    def widest(self) -> float:
        return max((breadth(line) for text in self.ticks.values() for line in text.splitlines()), default=0)

    def _date_ticks(self) -> dict[float, str]:
        days = dates.AutoDateLocator(minticks=2, maxticks=6).tick_values(*dates.num2date([self.start, self.end]))
        layout = "%Y-%m" if self.end - self.start > 150 else "%Y-%m-%d"
        return {x: day(x).strftime(layout) for x in days if self.start <= x <= self.end}

    def _number_ticks(self, most: int) -> dict[float, str]:
        """Return the round numbers that lie in the range and do not crowd each other."""
        low, high = self.start, self.end
        if self.axis.scale != "linear":
            low, high = (10**low, 10**high) if self.axis.scale == "log" else (max(low, 0) ** 2, high**2)
        values, ticks, last = _round_numbers(self.axis, low, high, most), {}, -1.0
        for value, place in zip(values, self.place(values), strict=True):
            if max(0, last + CLOSEST_TICKS) <= place <= 1:
                ticks[value], last = _tick_text(value, self.axis.unit, max(-low, high)), place
        return ticks


def _round_numbers(axis: Axis, low: float, high: float, most: int) -> Any:
    """Return even steps or, where a scale that is not linear has a wide range, steps such as 1, 2, 5, 10."""
    if axis.scale == "linear" or high <= 6 * low:
        locator = ticker.MaxNLocator(most, min_n_ticks=3, steps=[1, 2, 5, 10], integer=axis.unit == "count")
        return locator.tick_values(low, high)
    steps = (1,) if axis.scale == "log" and high > 300 * low else (1, 2, 5)
    values = [step * 10.0**power for power in range(-7, 2) for step in steps]
    return values if axis.scale == "log" else [0, *(value for value in values if value >= high / 200)]


def _category_ticks(names: Sequence[str], side: bool) -> dict[float, str]:
    if side:
        length = 56 if len(names) <= CATEGORIES_DOWN // 2 else 28  # two lines, where there is room for them
        texts, room = [_wrapped(printable(shortened(name, length))) for name in names], CATEGORIES_DOWN
    else:
        texts, room = list(names), CHARACTERS_ACROSS // (max(map(len, names)) + 3)
    return dict(list(enumerate(texts))[:: ceil(len(texts) / room)])


def _wrapped(name: str) -> str:
    """Break a long name in two, after a space or an underscore if there is one to hand."""
    letters = int(LONGEST_LINE * len(name) / breadth(name)) if name else 1
    lines = textwrap.wrap(name.replace("_", "_ "), letters)
    return "\n".join(filter(None, [*lines[:1], " ".join(lines[1:])])).replace("_ ", "_")


def _spread(values: Any, axis: Axis) -> Any:
    with np.errstate(divide="ignore", invalid="ignore"):  # what has no logarithm is not drawn
        return {"linear": np.positive, "log": np.log10, "root": np.sqrt}[axis.scale](np.asarray(values, float))


def _tick_text(value: float, unit: str, largest: float) -> str:
    suffix, multiple = next((each for each in MULTIPLES.items() if value and largest >= 2 * each[1]), ("", 1))
    if unit in ("rate", "share"):
        suffix, multiple = "%", 0.01
    return (np.format_float_positional(round(value / multiple, 10) + 0.0, trim="-") + suffix).replace("-", "−")
