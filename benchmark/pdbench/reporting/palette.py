"""One look for each model, in every chart and table."""

import colorsys
from typing import NamedTuple

# The champion's navy, then colours from Okabe and Ito's and Paul Tol's schemes for colour-blind readers.
COLOURS = ["#1b2f5b", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#cc79a7", "#0072b2", "#882255", "#999933", "#8c8c8c"]
COLOURS += ["#7a3fd1", "#6b4423", "#ee3377", "#114d1f", "#44d0c4", "#f2c9a0"]
GOLDEN_TURN = 0.381966  # hues this far apart never repeat
MARKERS = "osD^vPX"
DASHES = [(9, 1.5), (4.5, 1.5), (6, 1.5, 1.2, 1.5), (1.8, 1.8)]
STACK = ["#b8c7dc", "#d55e00"]  # goods, and defaults on top of them
INK = "#1c2430"
MUTED = "#5a6472"
RULE = "#dfe3e8"
NAVY = COLOURS[0]


class Look(NamedTuple):
    colour: str
    marker: str
    dashes: tuple[float, ...]


def look(position: int) -> Look:
    """Return the look of the model at this position. Dashes let a line show through another that lies on it."""
    dashes = DASHES[(position - 1) % len(DASHES)] if position else ()
    return Look(_colour(position), MARKERS[position % len(MARKERS)], dashes)


def _colour(position: int) -> str:
    if position < len(COLOURS):
        return COLOURS[position]
    shades = colorsys.hls_to_rgb(position * GOLDEN_TURN % 1, 0.35 + 0.1 * (position % 3), 0.6)
    return "#" + "".join(f"{round(255 * shade):02x}" for shade in shades)
