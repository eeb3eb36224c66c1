"""Draw the document's charts. Margins are reckoned from label lengths, as measuring them would double the cost."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from itertools import cycle
from typing import Any

import matplotlib
import numpy as np
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pdbench.reporting import palette
from pdbench.reporting.document import Axis, Chart, Series
from pdbench.reporting.formatting import day, printable, shortened

# In inches.
WIDTH, PLOT_HEIGHT, CATEGORY_HEIGHT, LINE_HEIGHT, CHARACTER, KEY, EDGE = 5.8, 2.6, 0.34, 0.2, 0.074, 0.3, 0.1
MOST_CATEGORIES_NAMED = 24
MOST_MARKERS = 30
SETTINGS: dict[Any, Any] = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"} | {
    "svg.fonttype": "none",
    "svg.hashsalt": "pdbench",
    "text.parse_math": False,
    "text.color": palette.INK,
    "font.size": 9,
    "axes.titley": 1,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.labelcolor": palette.MUTED,
    "axes.xmargin": 0.03,
    "grid.color": palette.RULE,
    "grid.linewidth": 0.6,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.labelcolor": palette.MUTED,
    "ytick.labelcolor": palette.MUTED,
    "xtick.major.pad": 0,
    "ytick.major.pad": 0,
    "savefig.dpi": 200,
}
NO_METADATA = {"svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]), "png": {"Software": None}}


def draw(charts: Sequence[Chart], models: Sequence[str], image_format: str) -> list[bytes]:
    """Return each chart as `svg` or `png`. In SVG, a model's lines and key have the id `model-<position>`."""
    images = []
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the reader's own fonts draw the text of an SVG
        for chart in charts:
            image = io.BytesIO()
            _figure(chart, models).savefig(image, format=image_format, metadata=NO_METADATA[image_format])
            images.append(image.getvalue())
    return images


def _figure(chart: Chart, models: Sequence[str]) -> Figure:
    across, up = (chart.y, chart.x) if chart.horizontal else (chart.x, chart.y)
    figure = Figure()
    axes = figure.add_axes((0, 0, 1, 1), frameon=False, xscale=_scale(across), yscale=_scale(up))
    pens, shifts = list(_pens(chart.series, models)), _shifts(chart)
    for series, pen, shift in zip(chart.series, pens, shifts, strict=True):
        _plot(axes, series, pen, shift, chart.horizontal)
    axes.autoscale()
    if chart.x.categories:
        last = len(chart.x.categories) - 0.5
        axes.set(ylim=(last, -0.5)) if chart.horizontal else axes.set(xlim=(-0.5, last))
    _mark(axes.xaxis, across, axes.get_xlim(), side=False)
    widest = _mark(axes.yaxis, up, axes.get_ylim(), side=True)

    pen_of = {series.label: pen for series, pen in zip(chart.series, pens, strict=True)}
    named = [(_name(label), pen) for label, pen in pen_of.items() if label and label not in chart.x.categories]
    legend = list(_flow([name for name, _ in named]))
    plot_height = PLOT_HEIGHT
    if chart.horizontal:
        plot_height = min(max(CATEGORY_HEIGHT, 0.11 * len(set(shifts))) * len(up.categories) + 0.15, 7)
    left, bottom = widest * CHARACTER + (0.35 if up.label else 0.12), 0.5 if across.label else 0.3
    height = bottom + plot_height + 2 * EDGE + LINE_HEIGHT * (legend[-1][1] + 1 if legend else 0)
    figure.set_size_inches(WIDTH, height)
    axes.set_position((left / WIDTH, bottom / height, 1 - (left + 0.3) / WIDTH, plot_height / height))
    inches = figure.dpi_scale_trans
    axes.xaxis.set_label_coords((left + WIDTH - 0.3) / 2, 0.22, inches)
    axes.yaxis.set_label_coords(0.2, bottom + plot_height / 2, inches)
    for (name, pen), (x, line) in zip(named, legend, strict=True):
        y = height - EDGE - LINE_HEIGHT * line
        figure.add_artist(Line2D([x, x + 0.11, x + 0.22], [y] * 3, transform=inches, **(pen | {"markevery": [1]})))
        figure.text(x + KEY, y, name, transform=inches, va="center_baseline", gid=pen["gid"])
    return figure


def _scale(axis: Axis) -> str | None:
    return "log" if axis.log else None


def _name(text: str) -> str:
    return printable(shortened(text, 66))


def _flow(names: list[str]) -> Iterator[tuple[float, int]]:
    """Yield the offset and line of each entry of a legend that wraps like text."""
    x, line = EDGE, 0
    for name in names:
        width = KEY + len(name) * CHARACTER + 0.15
        if x > EDGE and x + width > WIDTH:
            x, line = EDGE, line + 1
        yield x, line
        x += width


def _pens(all_series: list[Series], models: Sequence[str]) -> Iterator[dict[str, Any]]:
    others = dict(zip(dict.fromkeys(each.label for each in all_series), cycle(palette.OTHERS)))
    for position, series in enumerate(all_series):
        pen: dict[str, Any] = {"gid": None, "linewidth": 1.5, "markersize": 4, "solid_capstyle": "butt"}
        if series.style == "guide":
            yield pen | {"color": palette.MUTED, "linewidth": 0.7, "dashes": (3, 3) if series.label else ()}
        elif series.style == "observed":
            yield pen | {"color": "black", "marker": "o", "markerfacecolor": "white", "linestyle": ":", "zorder": 3}
        elif series.style == "span":
            yield pen | {"color": others[series.label], "linewidth": 9}
        elif series.model is None:
            shade = 0.8 * (1 - (position + 1) / len(all_series))
            yield pen | {"color": str(shade), "marker": palette.look(position).marker, "markevery": 0.15}
        else:
            position = models.index(series.model)
            colour, marker, dashes = palette.look(position)
            pen |= {"color": colour, "gid": f"model-{position}"}
            yield pen | ({"dashes": dashes} if series.style == "line" else {"marker": marker})


def _shifts(chart: Chart) -> list[float]:
    """Set side by side the points that share a category, so that their intervals do not hide each other."""
    points = [position for position, series in enumerate(chart.series) if series.style == "points"]
    places = [x for position in points for x in chart.series[position].x]
    shifts = dict(zip(points, np.linspace(-0.45, 0.45, len(points) + 2)[1:-1], strict=True))
    return [shifts.get(i, 0) if len(set(places)) < len(places) else 0 for i in range(len(chart.series))]


def _plot(axes: Axes, series: Series, pen: dict[str, Any], shift: float, horizontal: bool) -> None:
    def line(x: Any, y: Any, **changes: Any) -> None:
        axes.add_line(Line2D(*((y, x) if horizontal else (x, y)), clip_on=False, **(pen | changes)))

    x = np.asarray(series.x, float) + shift
    if series.lower is not None:
        # One line broken by NaNs draws every interval.
        ends = np.array([series.lower, series.upper, np.full(len(x), np.nan)], float).T.ravel()
        whisker = {"linewidth": 1.3} if series.style == "points" else {"linewidth": 0.8, "alpha": 0.5}
        line(x.repeat(3), ends, marker="", dashes=(), **({} if series.style == "span" else whisker))
    if series.style == "points":
        line(x, np.asarray(series.y, float), linewidth=0, markersize=5)
    elif series.style != "span":
        line(x, np.asarray(series.y, float), markersize=4 if len(x) <= MOST_MARKERS else 2)


def _mark(drawn: Any, axis: Axis, limits: tuple[float, float], *, side: bool) -> int:
    """Put ticks and a label on an axis, and return the length of its widest line of text."""
    ticks = _category_ticks(axis.categories, side) if axis.categories else _number_ticks(axis, *limits)
    drawn.set_major_locator(ticker.FixedLocator(list(ticks)))
    drawn.set_major_formatter(ticker.FixedFormatter(list(ticks.values())))
    drawn.set_minor_locator(ticker.NullLocator())
    drawn.set_label_text(_name(axis.label))
    if axis.categories:
        drawn.grid(False)
    return max((len(line) for text in ticks.values() for line in text.splitlines()), default=0)


def _category_ticks(names: Sequence[str], side: bool) -> dict[float, str]:
    texts = [
        "\n".join(textwrap.wrap(printable(shortened(name, 56)), 30, max_lines=2, placeholder="…")) for name in names
    ]
    room = MOST_CATEGORIES_NAMED if side else int((WIDTH - 1.2) / (CHARACTER * (max(map(len, texts)) + 3))) or 1
    return dict(list(enumerate(texts))[:: -(-len(texts) // room)])


def _number_ticks(axis: Axis, low: float, high: float) -> dict[float, str]:
    if axis.unit == "date":
        locator = dates.AutoDateLocator(minticks=2, maxticks=6)
        places = locator.tick_values(dates.num2date(low), dates.num2date(high))
        return {x: str(day(x))[: 7 if high - low > 150 else 10] for x in places if low <= x <= high}
    if axis.log and high > 6 * low > 0:
        places = ticker.LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,), numticks=8).tick_values(low, high)
    else:
        places = ticker.MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(low, high)
    return {x: _tick_text(x, axis.unit, max(-low, high)) for x in places if low <= x <= high}


def _tick_text(value: float, unit: str, largest: float) -> str:
    scale, suffix = next((each for each in ((1e9, "bn"), (1e6, "m"), (1e3, "k")) if largest >= 2 * each[0]), (1, ""))
    if unit in ("rate", "share"):
        scale, suffix = 0.01, "%"
    digits = np.format_float_positional(round(value / scale, 10) + 0.0, trim="-")
    return f"{digits}{suffix if value or suffix == '%' else ''}".replace("-", "−")
