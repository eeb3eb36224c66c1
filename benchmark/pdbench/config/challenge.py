"""The `challenge:` section."""

from typing import Annotated

from pydantic import Field

from pdbench.config.data import Expression
from pdbench.config.models import Direction
from pdbench.config.section import Name, Names, Section

MOST_INPUTS = 100
Changes = Annotated[dict[Name, Expression], Field(min_length=1, max_length=MOST_INPUTS)]


class Challenge(Section):
    """Tests of how the models behave: changed inputs, refits, weak spots and the price of simplicity."""

    scenarios: dict[Name, Changes] = Field({}, max_length=50)
    """Per scenario, the columns that it changes, each with a SQL expression over the loan as it really is."""
    directions: dict[Name, Direction] = {}
    """Per input, the direction in which PD should move as it rises. Default: that of any model's `monotone`."""
    inputs: Names = Field([], max_length=MOST_INPUTS)
    """The inputs to move one by one. Default: the first 100 that a model uses, those with a direction first."""
    loans: int = Field(20_000, ge=1_000, le=1_000_000)
    """The most test loans that are scored under each scenario. Single inputs are moved on a part of them."""
    refits: int = Field(10, ge=0, le=200)
    """How often the trained models are fitted again: half under other seeds, half on resampled obligors too."""
    ladder: bool = True
    """Whether to fit a scorecard, monotone trees without interactions and free trees, and compare them."""
    prefer_simpler: bool = False
    """Whether the verdict names a simpler challenger that passed, where the best is within the margin of it."""
