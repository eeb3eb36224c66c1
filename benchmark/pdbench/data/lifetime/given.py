"""The columns of a scored model's own term structure."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from pdbench.config.models import Scored
from pdbench.data.sources.table import Column
from pdbench.schema.loans import Flags, Floats

ROUNDING = 1e-9
Reader = Callable[[Scored], tuple[Column, Floats]]
"""Gives a scored model's PDs, with the column to point at if they are wrong."""


def read_term_structure(model: Scored, months: int, pds: Floats, read: Reader, matters: Flags) -> dict[int, Floats]:
    """Return the PDs by horizon. Among them are `pds`, those of the model's own column over so many `months`."""
    names = dict(sorted((model.term_structure | {months: model.column}).items()))
    by_horizon = {}
    shown = {}
    for horizon, name in names.items():
        if horizon == months:
            by_horizon[horizon] = pds
            continue
        shown[horizon], by_horizon[horizon] = read(model.changed(column=name))
        scored = ~np.isnan(by_horizon[horizon]) | np.isnan(pds) | ~matters
        shown[horizon].require(scored, f"give a '{name}' wherever there is a '{model.column}'", "Fill them in.")
    for shorter, longer in pairwise(names):
        falls = matters & (by_horizon[longer] < by_horizon[shorter] - ROUNDING)
        expected = (
            f"give a term structure that never falls, with '{names[longer]}' ({longer} months) at least "
            f"'{names[shorter]}' ({shorter} months)"
        )
        fix = "PDs must be cumulative. If each is of one year alone, add them up under `data.derive`."
        (shown.get(longer) or shown[shorter]).require(~falls, expected, fix)
    return by_horizon
