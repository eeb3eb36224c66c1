"""The further predictions that challenge the models: on changed loans, from refits, and from a ladder of models."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import pandas as pd

from pdbench.schema.loans import Floats, Ints

Move = Literal["scenario", "up", "down", "noisy", "missing"]
RefitKind = Literal["seed", "resample"]


class Draw(NamedTuple):
    """A sample of the last fold's test loans."""

    positions: Ints
    """Among the predictions, in order."""
    weights: Floats
    """Their sampling weights, over their chance of being drawn."""


class Change(NamedTuple):
    move: Move
    name: str
    """Of the scenario, or of the input that was moved."""
    draw: Draw
    pds: dict[str, Floats | str]
    """By each model that reads what was changed: its PDs, or why it gave none."""


class Sweep(NamedTuple):
    """Loans with one input set to each of some rising values in turn."""

    name: str
    values: Floats
    draw: Draw
    pds: dict[str, Floats]
    """By model, a row a value."""
    loans: Ints
    """How many of the loans, as they are, lie nearest to each value."""


class Refit(NamedTuple):
    kind: RefitKind
    scores: dict[str, Floats]
    """On every test loan, by each model whose scores it changes."""
    coefficients: pd.DataFrame | None
    term_structures: Mapping[str, Floats] = {}
    """With `lifetime:`, the same models' cumulative PDs, a row a horizon."""


class Rung(NamedTuple):
    name: str
    pds: Floats
    model: str | None = None
    """The study's own model, if this is one."""


@dataclass(frozen=True)
class Trials:
    changes: list[Change] = field(default_factory=list)
    sweeps: list[Sweep] = field(default_factory=list)
    refits: list[Refit] = field(default_factory=list)
    coefficients: pd.DataFrame | None = None
    """The study's own, to set beside those of the refits."""
    ladder: list[Rung] = field(default_factory=list)
    not_done: list[str] = field(default_factory=list)
    """Sentences on what could not be tried, and why."""
