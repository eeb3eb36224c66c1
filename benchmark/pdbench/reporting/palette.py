"""One look for each model, in every chart and table."""

from typing import NamedTuple

# The champion's navy, then colours from Okabe and Ito's and Paul Tol's schemes for colour-blind readers.
COLOURS = ["#1b2f5b", "#e69f00", "#009e73", "#56b4e9", "#d55e00", "#cc79a7", "#0072b2", "#882255", "#999933", "#8c8c8c"]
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
    lap, colour = divmod(position, len(COLOURS))
    dashes = DASHES[(position + lap - 1) % len(DASHES)] if position else ()
    return Look(COLOURS[colour], MARKERS[position % len(MARKERS)], dashes)
