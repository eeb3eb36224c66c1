"""Give a matplotlib axis the scale, locator and formatter that suit a chart's axis."""

import textwrap
from collections.abc import Sequence
from functools import partial
from math import ceil
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from pdbench.reporting.document import Axis
from pdbench.reporting.formatting import breadth, printable
from pdbench.reporting.labels import short_labels

SCALE_NOTES = {"linear": "", "log": " (log scale)", "root": " (square-root scale)"}
MULTIPLES = {"bn": 1e9, "m": 1e6, "k": 1e3}
CLOSEST_TICKS = 0.1  # of an axis's length
ROUNDING_ERROR = 1e-9
MOST_NAMES = 50
LONGEST_LINE = 35  # letters
LETTERS_A_TICK = 5  # matplotlib allows three ems for each tick along the bottom


class RootLocator(ticker.LogLocator):
    """Zero, and those of 1, 2, 3, 5, 10 and so on that a square-root scale sets far enough apart."""

    def __init__(self) -> None:
        super().__init__(subs=(1, 2, 3, 5), numticks=10)

    def tick_values(self, vmin: float, vmax: float) -> Any:
        closest = CLOSEST_TICKS * (_root(vmax) - _root(vmin))
        ticks = [0.0]
        for value in super().tick_values(vmax / 200, vmax):
            if _root(value) - _root(ticks[-1]) >= closest:
                ticks.append(value)
        return ticks

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        return ticker.Locator.nonsingular(self, v0, v1)  # unlike a logarithm, a root has a place for zero


def set_numbers(ax: Axes, side: str, axis: Axis, most_steps: int) -> str:
    """Fit the `x` or `y` side to the numbers or dates drawn on it. Returns what its label must add about its scale."""
    own = getattr(ax, f"{side}axis")
    low, high = own.get_data_interval()
    scale = "linear" if axis.scale == "log" and high < ROUNDING_ERROR else axis.scale
    set_scale = getattr(ax, f"set_{side}scale")
    if scale == "log":
        set_scale("log", nonpositive="mask")
        low = own.get_minpos()
    elif scale == "root":
        set_scale("function", functions=(_root, _square))

    own.set_minor_locator(ticker.NullLocator())
    if axis.unit == "date":
        locator = dates.AutoDateLocator(minticks=2, maxticks=most_steps + 2)
        own.set_major_locator(locator)
        own.set_major_formatter(dates.AutoDateFormatter(locator))
    else:
        own.set_major_locator(_locator(scale, axis.unit, low, high, most_steps))
        own.set_major_formatter(partial(_tick_text, axis.unit))

    if room := _room_around(axis.unit, low, high):
        ax.set(**{f"{side}lim": (low - room, high + room)})
    return SCALE_NOTES[scale]


def set_names_down(ax: Axes, names: Sequence[str], **font: Any) -> None:
    """Name the categories down the side, the first at the top."""
    length = 56 if len(names) <= MOST_NAMES // 2 else 28  # two lines, where there is room for them
    places = range(0, len(names), ceil(len(names) / MOST_NAMES))
    labels = short_labels(names, length)
    ax.set_yticks(places, [_wrapped(printable(labels[names[place]])) for place in places], **font)
    ax.set_ylim(len(names) - 0.5, -0.5)


def set_names_across(ax: Axes, names: Sequence[str], every_name: bool, **font: Any) -> None:
    """Name the categories along the bottom. Where they would crowd, either slant them or skip some."""
    labels = short_labels(names, 28)
    texts = [printable(labels[name]) for name in names]
    room = LETTERS_A_TICK * ax.xaxis.get_tick_space() // (max(map(breadth, texts)) + 1.5)
    if every_name and len(texts) > room:
        font |= {"rotation": 40, "horizontalalignment": "right", "rotation_mode": "anchor"}
        room = MOST_NAMES
    step = ceil(len(texts) / max(room, 1))
    ax.set_xticks(range(0, len(texts), step), texts[::step], **font)
    ax.set_xlim(-0.5, len(texts) - 0.5)


def _room_around(unit: str, low: float, high: float) -> float:
    """Return the room to leave on each side of values so close that their ticks would all read the same, or else 0."""
    if unit == "date":
        return 2 if 0 <= high - low < 4 else 0
    if not 0 <= high - low < ROUNDING_ERROR:
        return 0
    return 0.001 if abs(high) < ROUNDING_ERROR else 0.1 * abs(high)


def _locator(scale: str, unit: str, low: float, high: float, most_steps: int) -> ticker.Locator:
    """Return even steps or, where a scale that is not linear has a wide range, steps such as 1, 2, 5, 10."""
    if scale == "linear" or high <= 6 * low:
        return ticker.MaxNLocator(most_steps, min_n_ticks=3, steps=[1, 2, 5, 10], integer=unit == "count")
    if scale == "root":
        return RootLocator()
    return ticker.LogLocator(subs=(1,) if high > 300 * low else (1, 2, 5), numticks=9)


def _root(values: Any) -> Any:
    return np.sign(values) * np.sqrt(np.abs(values))  # an axis's margin reaches below zero


def _square(values: Any) -> Any:
    return np.sign(values) * np.square(values)


def _tick_text(unit: str, value: float, _position: int | None) -> str:
    if unit in ("rate", "share"):
        suffix, multiple = "%", 0.01
    else:
        suffix, multiple = next(((name, size) for name, size in MULTIPLES.items() if abs(value) >= size), ("", 1))
    number = round(value / multiple, 10) + 0.0  # adding zero drops the sign of −0
    return ticker.Formatter.fix_minus(np.format_float_positional(number, trim="-") + suffix)


def _wrapped(name: str) -> str:
    """Break a long name in two, after a space or an underscore if there is one to hand."""
    letters = int(LONGEST_LINE * len(name) / breadth(name)) if name else 1
    first, *rest = textwrap.wrap(name.replace("_", "_ "), letters) or [""]
    return f"{first}\n{' '.join(rest)}".strip().replace("_ ", "_")
