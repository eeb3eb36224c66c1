"""Draw the document's charts.

Lines and text go straight onto a figure, with margins reckoned from label lengths: matplotlib's axes, ticks and
measured layout would take three times as long, and the report is part of every study.
"""

import io
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pdbench.reporting import palette
from pdbench.reporting.document import Axis, Chart, Series
from pdbench.reporting.formatting import breadth, printable, shortened
from pdbench.reporting.scales import Scale

# In inches.
WIDTH, PLOT_HEIGHT, TALLEST_PLOT, LINE_HEIGHT, KEY, EDGE = 5.8, 2.6, 7, 0.2, 0.34, 0.1
CHARACTER = 0.074
MOST_MARKERS = 30
SETTINGS: dict[Any, Any] = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"} | {
    "svg.fonttype": "none",
    "svg.hashsalt": "pdbench",
    "text.parse_math": False,
    "text.color": palette.MUTED,
    "font.size": 9,
    "savefig.dpi": 170,
    "text.hinting": "no_hinting",  # it adds nothing at this resolution, and is slow
}
# matplotlib's own font has no Chinese, Japanese or Korean. These do, on Linux, Windows and macOS.
FALLBACK_FONTS = ["Noto Sans CJK JP", "Droid Sans Fallback", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS"]
NO_METADATA = {"svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]), "png": {"Software": None}}

Pen = dict[str, Any]


class _Key(NamedTuple):
    """An entry of the legend."""

    name: str
    pen: Pen
    x: float
    line: int


def draw(charts: Sequence[Chart], models: Sequence[str], image_format: str) -> list[bytes]:
    """Return each chart as `svg` or `png`. In SVG, a model's lines and key have the id `model-<position>`."""
    installed = font_manager.get_font_names() if image_format == "png" else []  # the reader's fonts draw an SVG's text
    fonts, images = ["DejaVu Sans", *(name for name in FALLBACK_FONTS if name in installed)], []
    with matplotlib.rc_context(SETTINGS | {"font.family": fonts}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        for chart in charts:
            image = io.BytesIO()
            _Drawing(chart, models).figure.savefig(image, format=image_format, metadata=NO_METADATA[image_format])
            images.append(image.getvalue())
    return images


class _Drawing:
    def __init__(self, chart: Chart, models: Sequence[str]) -> None:
        pens = [_pen(chart.series, position, models) for position in range(len(chart.series))]
        shifts, legend = _shifts(chart), list(_legend(chart, pens))
        values = [part for series in chart.series for part in (series.y, series.lower, series.upper)]
        x = Scale.of(chart.x, [series.x for series in chart.series], chart.horizontal)
        y = Scale.of(chart.y, values, chart.horizontal)
        self.horizontal = chart.horizontal
        self.across, self.up = (y, x) if chart.horizontal else (x, y)

        self.left = self.up.widest * CHARACTER + (0.35 if self.up.axis.label else 0.15)
        self.bottom = 0.5 if self.across.axis.label else 0.3
        self.width = WIDTH - self.left - 0.3
        self.height = _height_of_rows(x, shifts) if chart.horizontal else PLOT_HEIGHT
        top = self.bottom + self.height + EDGE + LINE_HEIGHT * (legend[-1].line + 1 if legend else 0)
        self.figure = Figure((WIDTH, top + EDGE))

        self._frame()
        for series, pen, shift in zip(chart.series, pens, shifts, strict=True):
            self._plot(series, pen, shift)
        for key in legend:
            self._key(key, top - LINE_HEIGHT * key.line)

    def _line(self, x: Any, y: Any, pen: Pen) -> None:
        self.figure.add_artist(Line2D(x, y, transform=self.figure.dpi_scale_trans, **pen))

    def _text(self, x: float, y: float, text: str, **look: Any) -> None:
        self.figure.text(x, y, text, transform=self.figure.dpi_scale_trans, **look)

    def _key(self, key: _Key, y: float) -> None:
        self._line(key.x + np.array([0, 0.14, 0.28]), [y] * 3, key.pen | {"markevery": [1], "markersize": 4})
        self._text(key.x + KEY, y, key.name, va="center_baseline", color=palette.INK, gid=key.pen["gid"])

    def _frame(self) -> None:
        left, bottom, right, top = self.left, self.bottom, self.left + self.width, self.bottom + self.height
        grid = []
        for value, text in self.across.ticks.items():
            x = left + self.width * self.across.place(value)
            self._text(x, bottom - 0.18, text, ha="center")
            grid += [] if self.across.axis.categories else [(x, bottom), (x, top), (np.nan, np.nan)]
        for value, text in self.up.ticks.items():
            y = bottom + self.height * self.up.place(value)
            self._text(left - 0.06, y, text, ha="right", va="center")
            grid += [(left, y), (right, y), (np.nan, np.nan)]
        x, y = np.reshape(grid, (-1, 2)).T
        self._line(x, y, {"color": palette.RULE, "linewidth": 0.6, "zorder": 1})
        self._text((left + right) / 2, EDGE, _title(self.across.axis), ha="center")
        self._text(0.13, (bottom + top) / 2, _title(self.up.axis), ha="center", va="center", rotation=90)

    def _plot(self, series: Series, pen: Pen, shift: float) -> None:
        def line(x: Any, y: Any, **changes: Any) -> None:
            x, y = (y, x) if self.horizontal else (x, y)
            x, y = self.left + self.width * self.across.place(x), self.bottom + self.height * self.up.place(y)
            self._line(x, y, pen | changes)

        x = np.asarray(series.x, float) + shift
        if series.lower is not None:
            # One line broken by NaNs draws every interval.
            ends = np.array([series.lower, series.upper, np.full(len(x), np.nan)], float).T.ravel()
            whisker = {"linewidth": 1.3} if series.style == "points" else {"linewidth": 0.8, "alpha": 0.5}
            line(x.repeat(3), ends, marker="", dashes=(), **({} if series.style == "span" else whisker))
        if series.style == "points":
            line(x, series.y, linewidth=0)
        elif series.style != "span":
            line(x, series.y)


def _name(text: str) -> str:
    return printable(shortened(text, 66))


def _title(axis: Axis) -> str:
    return _name(axis.label) + {"linear": "", "log": " (log scale)", "root": " (square-root scale)"}[axis.scale]


def _legend(chart: Chart, pens: list[Pen]) -> Iterator[_Key]:
    """Yield a key for each series that the axis does not name, wrapping like text."""
    x, line = EDGE, 0
    for series, pen in zip(chart.series, pens, strict=True):
        if (name := _name(series.label)) and series.label not in chart.x.categories:
            width = KEY + 0.15 + CHARACTER * breadth(name)
            if x > EDGE and x + width > WIDTH:
                x, line = EDGE, line + 1
            yield _Key(name, pen, x, line)
            x += width


def _pen(drawn: list[Series], position: int, models: Sequence[str]) -> Pen:
    series, grey = drawn[position], str(np.linspace(0.2, 0.75, len(drawn))[-1 - position])  # darker from first to last
    size = 5 if series.style == "points" else 4 if len(series.x) <= MOST_MARKERS or series.style == "ordered" else 2
    pen: Pen = {"gid": None, "color": grey, "linewidth": 1.5, "markersize": size, "solid_capstyle": "butt"}
    match series.style:
        case "guide":
            return pen | {"color": palette.MUTED, "linewidth": 0.7, "dashes": (3, 3) if series.label else ()}
        case "observed":
            return pen | {"color": "black", "marker": "o", "markerfacecolor": "white", "linestyle": ":", "zorder": 3}
        case "span":
            return pen | {"linewidth": 9}
        case "ordered":
            return pen | {"marker": palette.look(position).marker, "markevery": max(len(series.x) // 6, 1)}
    number = models.index(series.model)
    colour, marker, dashes = palette.look(number)
    pen |= {"gid": f"model-{number}", "color": colour, "dashes": () if series.style == "points" else dashes}
    # A calibrated model often lies exactly on its base, which is drawn wider so that it still shows.
    covered = min(sum(_coincide(series, later) for later in drawn[position + 1 :]), 3)
    pen |= {"linewidth": 1.5 + 1.1 * covered, "markersize": size + 1.8 * covered, "zorder": 2 - covered / 10}
    return pen if series.style == "line" else pen | {"marker": marker}


def _coincide(one: Series, other: Series) -> bool:
    alike = one.style == other.style != "points" and len(one.x) == len(other.x)
    return alike and np.allclose([one.x, one.y], [other.x, other.y], equal_nan=True)


def _shifts(chart: Chart) -> list[float]:
    """Set side by side the points that share a category, so that one model does not hide another."""
    marked = [i for i, series in enumerate(chart.series) if series.style == "points"]
    places = [x for i in marked for x in chart.series[i].x]
    reach = 0.45 if len(set(places)) < len(places) else 0
    shifts = dict(zip(marked, np.linspace(-reach, reach, len(marked) + 2)[1:-1], strict=True))
    return [shifts.get(i, 0) for i in range(len(chart.series))]


def _height_of_rows(categories: Scale, shifts: list[float]) -> float:
    """Return the height that gives each category room for its name, and for the points side by side in it."""
    lines = max(text.count("\n") + 1 for text in categories.ticks.values())
    row, rows = max(0.06 + 0.14 * lines, 0.11 * (len(set(shifts)) + 2 * any(shifts))), len(categories.axis.categories)
    return min(max(row * rows, 0.3 * min(rows, 5)), TALLEST_PLOT)
