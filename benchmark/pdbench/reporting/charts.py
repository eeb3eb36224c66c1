"""The document's charts as images.

The report is part of every study, so this is written for speed. One Axes serves every chart, since making one and its
ticks costs more than drawing them. Margins and the legend are laid out from the lengths of labels, since a layout
engine draws twice and matplotlib's legend takes a third of the time.
"""

import io
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pdbench.reporting import axes, palette
from pdbench.reporting.document import Chart
from pdbench.reporting.formatting import breadth

# In inches.
WIDTH = 5.8
PLOT_HEIGHT = 2.1
EDGE = 0.1
RIGHT_MARGIN = 0.3
LETTER = 0.074
LINE = 0.2
KEY = 0.28  # the length of a line in the legend
ROW = 0.185

SETTINGS: dict[Any, Any] = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"} | {
    "svg.fonttype": "none",
    "svg.hashsalt": "pdbench",
    "savefig.dpi": 170,
    "font.family": ["DejaVu Sans"],
    "font.size": 9,
    "text.hinting": "no_hinting",  # it adds nothing at this resolution, and is slow
    "text.color": palette.INK,
    "axes.labelcolor": palette.MUTED,
    "axes.titley": 1,  # or matplotlib measures the axes, to place a title that is not there
    "axes.xmargin": 0.04,
    "axes.ymargin": 0.04,
    "xtick.color": palette.MUTED,
    "ytick.color": palette.MUTED,
    "xtick.bottom": False,
    "ytick.left": False,
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "xtick.major.pad": 6,  # clear of the lowest label up the side
}
NO_METADATA = {"svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]), "png": {"Software": None}}


def draw(charts: Sequence[Chart], models: Sequence[str], image_format: str) -> list[bytes]:
    """Return each chart as `svg` or `png`. In SVG, a model's lines and key have the id `model-<position>`."""
    images = []
    with matplotlib.rc_context(SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        font = axes.plain_text(fallbacks=image_format == "png")  # the reader's fonts draw an SVG's text
        figure = Figure()
        ax = figure.add_axes((0, 0, 1, 1), frameon=False)
        axes.set_grid(ax)
        for chart in charts:
            _reset(figure, ax)
            keys = axes.plot(ax, chart, models, font)
            for line in ax.lines:
                line.set_clip_on(False)  # a clipping path's id would repeat from chart to chart
            places = _legend_places([axes.fitted(key.get_label()) for key in keys])
            legend_height = ROW * (max((row for _, row in places), default=-1) + 1.3)
            _arrange(figure, ax, axes.height_of_rows(chart) if chart.horizontal else PLOT_HEIGHT, legend_height)
            for key, (left, row) in zip(keys, places, strict=True):
                _add_key(figure, key, left, figure.get_figheight() - EDGE - ROW * (row + 0.4), font)
            image = io.BytesIO()
            figure.savefig(image, format=image_format, metadata=NO_METADATA[image_format])
            images.append(image.getvalue())
    return images


def _reset(figure: Figure, ax: Axes) -> None:
    """Take the last chart off. `Axes.clear` would throw the ticks away too."""
    for artist in [*ax.lines, *figure.artists, *figure.texts]:
        artist.remove()
    ax.relim()
    ax.set_xlim(1, 2, auto=True)  # any scale can start from these
    ax.set_ylim(1, 2, auto=True)
    if (ax.get_xscale(), ax.get_yscale()) != ("linear", "linear"):
        ax.set(xscale="linear", yscale="linear")
    figure.set_size_inches(WIDTH, PLOT_HEIGHT)
    ax.set_position((0.1, 0, 0.8, 1))  # near enough to tell how many names fit along the bottom


def _arrange(figure: Figure, ax: Axes, plot_height: float, legend_height: float) -> None:
    """Size the figure, and place the Axes, its labels and its legend."""
    labels = ax.yaxis.get_major_formatter().format_ticks(list(ax.get_yticks()))
    widest = max((breadth(line) for label in labels for line in label.splitlines()), default=0)
    left = LETTER * widest + 1.5 * EDGE + (LINE if ax.get_ylabel() else 0)
    bottom = EDGE + LINE + (LINE if ax.get_xlabel() else 0)
    width = WIDTH - left - RIGHT_MARGIN
    height = bottom + plot_height + legend_height + EDGE

    figure.set_size_inches(WIDTH, height)
    ax.set_position((left / WIDTH, bottom / height, width / WIDTH, plot_height / height))
    inches = figure.dpi_scale_trans
    ax.xaxis.set_label_coords(left + width / 2, LINE, inches)
    ax.yaxis.set_label_coords(LINE, bottom + plot_height / 2, inches)


def _legend_places(names: list[str]) -> list[tuple[float, int]]:
    """Return the left edge and the row of each key. They run across like words."""
    places = []
    left, row = EDGE, 0
    for name in names:
        width = KEY + EDGE / 2 + LETTER * breadth(name)
        if left > EDGE and left + width > WIDTH:
            left, row = EDGE, row + 1
        places.append((left, row))
        left += width + 1.5 * EDGE
    return places


def _add_key(figure: Figure, line: Line2D, left: float, middle: float, font: axes.Properties) -> None:
    sample = Line2D([left, left + KEY / 2, left + KEY], [middle] * 3)
    sample.update_from(line)
    sample.set(transform=figure.dpi_scale_trans, markevery=[1], gid=line.get_gid())
    figure.add_artist(sample)
    name = axes.fitted(str(line.get_label()))
    place = (left + KEY + EDGE / 2, middle - 0.04)
    figure.text(*place, name, transform=figure.dpi_scale_trans, gid=line.get_gid(), **font)
