"""Draw a chart on a matplotlib Axes: the report's, or one in a notebook."""

from collections.abc import Sequence
from dataclasses import replace
from math import ceil
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from pdbench.reporting import palette, scales
from pdbench.reporting.document import Chart, Series
from pdbench.reporting.formatting import breadth, printable, shortened
from pdbench.reporting.labels import LONGEST_MODEL_NAME, short_labels

MOST_MARKERS = 30
LONGEST_NAME = 66
STEPS_UP = 8
TALLEST_PLOT = 7  # inches
# A legend's parts, in ems.
LETTER = 0.59
KEY_LENGTH = 2.2
KEY_GAP = 0.5
COLUMN_GAP = 1.2
LEGEND_ROW = 1.5
# matplotlib's own font has no Chinese, Japanese or Korean. These do, on Linux, Windows and macOS.
FALLBACK_FONTS = ["Noto Sans CJK JP", "Droid Sans Fallback", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"]

Properties = dict[str, Any]
"""Keyword arguments for matplotlib."""


def plain_text(fallbacks: bool = True) -> Properties:
    """Return the properties of text that may be a user's: it is never mathematics, and may be in any script."""
    installed = font_manager.get_font_names() if fallbacks else []
    families = [*matplotlib.rcParams["font.family"], *(name for name in FALLBACK_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


def set_grid(ax: Axes) -> None:
    ax.grid(color=palette.RULE, linewidth=0.6)
    ax.set_axisbelow(True)


def fitted(text: str) -> str:
    return printable(shortened(text, LONGEST_NAME))


def plot(ax: Axes, chart: Chart, models: Sequence[str], font: Properties) -> list[Any]:
    """Draw the series and the axes, and return the artists that need a key in a legend.

    A model's position in `models` fixes its look, and its artists have the id `model-<position>`.
    """
    keys = []
    labels = short_labels(models, LONGEST_MODEL_NAME)
    for position, (series, shift) in enumerate(zip(chart.series, _shifts(chart), strict=True)):
        artist = _plot_series(ax, series, shift, _pen(chart.series, position, models), chart.horizontal)
        if series.label:
            artist.set_label(labels.get(series.label, series.label))
            if series.label not in chart.x.categories:
                keys.append(artist)
    names = [labels.get(name, name) for name in chart.x.categories]
    _set_axes(ax, replace(chart, x=chart.x._replace(categories=names)), font)
    return keys


def add_legend(ax: Axes, keys: Sequence[Any], font: Properties, **layout: Any) -> None:
    # Given to `legend` itself, a name that starts with an underscore would be left out.
    legend = ax.legend(keys, ["key"] * len(keys), handlelength=KEY_LENGTH, handletextpad=KEY_GAP, **layout)
    for key, text in zip(keys, legend.get_texts(), strict=True):
        text.set(text=fitted(key.get_label()), **font)


def add_legend_above(ax: Axes, keys: Sequence[Any], font: Properties, width: float, side: str = "left") -> float:
    """Put a legend above the Axes, in as many columns as fit a width. Returns its height. Both are in inches."""
    if not keys:
        return 0
    em = font_manager.FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points() / 72
    names = [fitted(key.get_label()) for key in keys]
    # A browser may draw a wide script in a font that matplotlib lacks, and so cannot measure.
    gap = COLUMN_GAP + LETTER * max(breadth(name) - len(name) for name in names)
    columns = _columns(names, width / em, gap)
    corner = (0, 1) if side == "left" else (1, 1)
    layout = {"ncols": columns, "columnspacing": gap, "frameon": False, "borderpad": 0}
    add_legend(ax, keys, font, loc=f"lower {side}", bbox_to_anchor=corner, **layout)
    return em * (LEGEND_ROW * ceil(len(keys) / columns) + 0.5)


def height_of_rows(chart: Chart) -> float:
    """Return the inches that give each category down the side room for its name, and for the points that share it."""
    names = chart.x.categories
    two_lines = len(names) <= scales.MOST_NAMES // 2 and max(map(breadth, names)) > scales.LONGEST_LINE - 5
    for_name = 0.34 if two_lines else 0.2
    side_by_side = len(set(_shifts(chart)))
    for_points = 0.11 * (side_by_side + 2) if side_by_side > 1 else 0
    least = 0.3 * min(len(names), 5)
    return min(max(max(for_name, for_points) * len(names), least), TALLEST_PLOT)


def _columns(names: Sequence[str], width: float, gap: float) -> int:
    """Return the fewest columns that give a legend its fewest rows within a width, in ems."""
    widths = np.array([KEY_LENGTH + KEY_GAP + LETTER * len(name) + gap for name in names])
    for rows in range(1, len(names)):
        columns = ceil(len(names) / rows)
        if sum(column.max() for column in np.array_split(widths, columns)) <= width + COLUMN_GAP:
            return columns
    return 1


def _set_axes(ax: Axes, chart: Chart, font: Properties) -> None:
    steps_across = int(np.clip(ceil(ax.xaxis.get_tick_space() / 2), 3, 5 if chart.horizontal else 6))
    x_label = fitted(chart.x.label)
    if chart.horizontal:
        scales.set_names_down(ax, chart.x.categories, **font)
    elif chart.x.categories:
        every_name = any(series.style == "bars" for series in chart.series)
        scales.set_names_across(ax, chart.x.categories, every_name, **font)
    else:
        x_label += scales.set_numbers(ax, "x", chart.x, steps_across)
    side, steps = ("x", steps_across) if chart.horizontal else ("y", STEPS_UP)
    y_label = fitted(chart.y.label) + scales.set_numbers(ax, side, chart.y, steps)
    ax.set_xlabel(y_label if chart.horizontal else x_label, **font)
    ax.set_ylabel(x_label if chart.horizontal else y_label, **font)
    ax.autoscale_view()


def _plot_series(ax: Axes, series: Series, shift: float, pen: Properties, horizontal: bool) -> Any:
    """Draw a series with its intervals, and return the artist that stands for it."""

    def line(x: Any, y: Any, **changes: Any) -> Line2D:
        across, up = (y, x) if horizontal else (x, y)
        return ax.add_line(Line2D(across, up, **pen | changes))

    x = np.asarray(series.x, float) + shift
    if series.style == "bars":
        base = np.zeros(len(x)) if series.lower is None else series.lower
        return ax.bar(x, np.subtract(series.y, base), bottom=base, color=pen["color"])
    if series.lower is not None:
        # One line broken by NaNs draws every interval, far sooner than `errorbar`.
        ends = np.array([series.lower, series.upper, np.full(len(x), np.nan)], float).T.ravel()
        if series.style == "span":
            return line(x.repeat(3), ends)
        whisker = {"linewidth": 1.3} if series.style == "points" else {"linewidth": 0.8, "alpha": 0.5}
        line(x.repeat(3), ends, marker="", linestyle="-", **whisker)
    return line(x, np.asarray(series.y, float))


def _pen(drawn: list[Series], position: int, models: Sequence[str]) -> Properties:
    series = drawn[position]
    grey = str(np.linspace(0.2, 0.75, len(drawn))[-1 - position])  # darker from first to last
    pen: Properties = {"color": grey, "linewidth": 1.5, "markersize": 4, "solid_capstyle": "butt"}
    match series.style:
        case "guide":
            return pen | {"color": palette.MUTED, "linewidth": 0.7, "linestyle": (0, (3, 3)) if series.label else "-"}
        case "observed":
            return pen | {"color": "black", "marker": "o", "markerfacecolor": "white", "linestyle": ":", "zorder": 3}
        case "span":
            return pen | {"linewidth": 9}
        case "bars":
            return {"color": palette.STACK[position]}
        case "ordered":
            return pen | {"marker": palette.look(position).marker, "markevery": max(len(series.x) // 6, 1)}

    number = models.index(series.model)
    look = palette.look(number)
    pen |= {"gid": f"model-{number}", "color": look.colour, "marker": "" if series.style == "line" else look.marker}
    if series.style == "points":
        return pen | {"linestyle": "", "markersize": 5}
    size = 4 if len(series.x) <= MOST_MARKERS else 2
    # A calibrated model often lies exactly on its base, which is drawn wider so that it still shows.
    covered = min(sum(_coincide(series, later) for later in drawn[position + 1 :]), 3)
    return pen | {
        "linestyle": (0, look.dashes) if look.dashes else "-",
        "linewidth": 1.5 + 1.1 * covered,
        "markersize": size + 1.8 * covered,
        "zorder": 2 - covered / 10,
    }


def _coincide(one: Series, other: Series) -> bool:
    alike = one.style == other.style and len(one.x) == len(other.x)
    return alike and np.allclose([one.x, one.y], [other.x, other.y], equal_nan=True)


def _shifts(chart: Chart) -> list[float]:
    """Set side by side the points that share a category, so that one model does not hide another."""
    marked = [i for i, series in enumerate(chart.series) if series.style == "points"]
    places = [x for i in marked for x in chart.series[i].x]
    reach = 0.45 if len(set(places)) < len(places) else 0
    shifts = dict(zip(marked, np.linspace(-reach, reach, len(marked) + 2)[1:-1], strict=True))
    return [shifts.get(i, 0) for i in range(len(chart.series))]
