"""Many small samples as one, with a row each, so that a metric costs one pass and not one call a sample."""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pdbench.metrics.rowwise import Floats, PerSample
from pdbench.metrics.sample import Sample


def likeness(sample: Sample) -> Hashable:
    """Return what samples must share to be stacked: all that decides which way a metric is worked out."""
    return sample.has_goods, sample.has_defaults, sample.why_one_class, sample.obligor is None, len(sample.folds)


class Stack(Sample):
    """Samples that are alike. Each fold is filled to one width with copies of its last loan, which weigh nothing."""

    present: NDArray[np.bool_]

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.samples = samples
        first = samples[0]
        self.has_goods = first.has_goods
        self.has_defaults = first.has_defaults
        self.why_one_class = first.why_one_class
        self.unweighted = False
        self.n = np.array([each.n for each in samples])
        self.n_defaults = np.array([each.n_defaults for each in samples])
        self.total = np.array([each.total for each in samples])
        self.obligors = np.array([each.obligors for each in samples])

        lengths = np.array([[rows.stop - rows.start for rows in each.folds] for each in samples])
        starts = lengths.cumsum().reshape(lengths.shape) - lengths
        widths = lengths.max(axis=0)
        fold = np.repeat(np.arange(len(widths)), widths)
        place = np.concatenate([np.arange(width) for width in widths])
        self.folds = [slice(*ends) for ends in pairwise([0, *widths.cumsum().tolist()])]
        self.present = place < lengths.take(fold, axis=1)
        self._source = starts.take(fold, axis=1) + np.minimum(place, lengths.take(fold, axis=1) - 1)

        self.defaulted = self.padded([each.defaulted for each in samples])
        self.weights: Floats = self.padded([each.weights for each in samples]) * self.present
        self.obligor = None if first.obligor is None else self.padded([each.obligor for each in samples])

    def padded(self, columns: Sequence[Any]) -> NDArray[Any]:
        """Return each sample's own column as a row."""
        return np.concatenate(columns).take(self._source)

    @cached_property
    def equivalent_obligors(self) -> PerSample:
        return np.array([each.equivalent_obligors for each in self.samples])

    @cached_property
    def degrees_of_freedom(self) -> PerSample:
        return np.array([each.degrees_of_freedom for each in self.samples])
