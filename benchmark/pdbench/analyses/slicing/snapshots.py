"""The reference dates over which a panel's amounts are averaged."""

import pandas as pd

from pdbench.analyses.slicing.slices import Slice
from pdbench.schema.evidence import POOLED


def reference_dates(part: Slice) -> int:
    """Return what to divide a slice's totals by: 1, unless the loans are a panel.

    One default makes a horizon of rows bad, so a sum over snapshots would count its loss many times. A segment takes
    the dates of its whole fold, so that segments add up.
    """
    predictions = part.predictions
    snapshot = predictions.loans.snapshot
    if snapshot is None:
        return 1
    if part.place.fold != POOLED:
        snapshot = snapshot[predictions.fold == part.place.fold]
    return len(pd.unique(snapshot))
