"""Search for the slices in which a per-loan quantity stands out.

Slices are found on one half of the test obligors and measured on the other, so a lucky find is not confirmed.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse

from pdbench.analyses.slicing.conditions import SearchedColumn, searched_column, within
from pdbench.analyses.slicing.slices import intervals_of, sample_of
from pdbench.analyses.unit import Review
from pdbench.metrics.uncertainty import holm, mean_of
from pdbench.schema.evidence import FEWEST_OBLIGORS
from pdbench.schema.loans import Flags, Floats, Ints

SEARCHED_CELLS = 1_500_000  # loans times columns: bounds the search on large and wide books
SLICES_EACH_WAY = 3
LEAST_SHARE = 0.02

Condition = tuple[SearchedColumn, str]


class Found(NamedTuple):
    """A slice that stood out among the searched loans."""

    sign: int
    """-1 where the quantity is low, and 1 where it is high."""
    label: str
    mean: float
    """Of the quantity, among the searched loans."""
    held: Ints
    """Its rows among the predictions, of the obligors that were not searched."""


class _Best(NamedTuple):
    z: float
    condition: Condition
    mean: float


class SliceSearch:
    """Every condition on every feature and segment. `searched` and `held` are rows of the predictions."""

    def __init__(self, review: Review, names: Sequence[str], searched: Ints, held: Ints) -> None:
        self.review = review
        self.searched = searched
        self.held = held
        self.weights = sample_of(review.predictions.loans, searched).weights
        special = {name: feature.special for name, feature in review.features.described.items()}
        values = {name: self._read(name, searched) for name in names}
        self.columns = [searched_column(name, column, special.get(name, ())) for name, column in values.items()]
        self.bins = {column.name: column.bin_of(values[column.name]) for column in self.columns}
        """Each searched loan's bin, by column."""
        self._held_bins: dict[str, Ints] = {}
        self._conditions = [(column, label) for column in self.columns for label in column.conditions]
        starts = np.cumsum([0, *(column.bins for column in self.columns)])
        start_of = dict(zip(self.bins, starts, strict=False))
        cells = np.stack([self.bins[name] + start for name, start in start_of.items()], axis=1)
        pointers = np.arange(0, cells.size + 1, len(self.columns))
        self._one_hot = sparse.csr_array((np.ones(cells.size), cells.ravel(), pointers), (len(searched), starts[-1]))
        spans = [(start_of[column.name], column.conditions[label]) for column, label in self._conditions]
        self._first = np.array([start + span.start for start, span in spans], int)
        self._after = np.array([start + span.stop for start, span in spans], int)

    @classmethod
    def of(cls, review: Review) -> Self | None:
        """Return the search, or None where there is no column to search or there are too few loans."""
        config, loans = review.config, review.predictions.loans
        names = list(dict.fromkeys([*review.features.described, *config.data.segments]))
        if not names:
            return None
        obligor = np.arange(len(loans)) if loans.obligor is None else loans.obligor
        draw = np.random.default_rng(config.seed).random(obligor.max() + 1)[obligor]
        searched_share = min(0.5, max(SEARCHED_CELLS / len(names), 10_000) / len(loans))
        searched = np.flatnonzero(draw < searched_share)
        held = np.flatnonzero(draw >= 0.5)
        if min(len(searched), len(held)) < 2 * config.evaluation.min_defaults:
            return None
        return cls(review, names, searched, held)

    def find(self, values: Floats, among: Flags | None = None, signs: Sequence[int] = (-1, 1)) -> Iterator[Found]:
        """Yield the slices, one or two conditions deep, whose mean stands furthest from the overall one.

        `values` and `among` have an entry for each test loan. A slice's own mean must have the sign that is sought.
        """
        rows = np.arange(len(self.searched)) if among is None else np.flatnonzero(among[self.searched])
        if not len(rows):
            return
        terms = self._terms(values[self.searched], rows)
        least_weight = LEAST_SHARE * self.weights[rows].sum()
        for sign in signs:
            for conditions, mean in self._slices(terms, rows, sign, least_weight):
                inside = np.logical_and.reduce([self._held_members(*condition) for condition in conditions])
                held = self.held[inside]
                label = " and ".join(label for _, label in conditions)
                yield Found(sign, label, mean, held if among is None else held[among[held]])

    def measure(self, found: Found, values: Floats) -> dict[str, Any] | None:
        """Return the slice's mean among the held-out obligors, tested against 0. None if they are too few to show."""
        config = self.review.config
        sample = sample_of(self.review.predictions.loans, found.held)
        if sample.obligors < FEWEST_OBLIGORS:
            return None
        estimate = intervals_of(config).estimate(mean_of(values[found.held], sample)._replace(null=0.0), sample)
        return {
            "slice": found.label,
            "n": sample.n,
            "n_defaults": sample.n_defaults,
            "found": found.mean,
            **estimate._asdict(),
            "judged": min(sample.effective_by_class) >= config.evaluation.min_defaults,
        }

    def _read(self, name: str, rows: Ints) -> Any:
        features, predictions = self.review.features, self.review.predictions
        if name in features.described:
            return features.window(predictions.rows[rows], [name])[name].array
        return predictions.loans.segments[name][rows]

    def _held_members(self, column: SearchedColumn, label: str) -> Flags:
        if column.name not in self._held_bins:
            self._held_bins[column.name] = column.bin_of(self._read(column.name, self.held)).astype(np.int8)
        return within(self._held_bins[column.name], column.conditions[label])

    def _terms(self, values: Floats, rows: Ints) -> Floats:
        """Return what is summed over each condition's loans, a column each."""
        excess = (values - np.average(values[rows], weights=self.weights[rows])) * self.weights
        defaulted = self.review.predictions.loans.defaulted[self.searched]
        return np.stack([excess, excess**2, values * self.weights, self.weights, defaulted], axis=1)

    def _slices(
        self, terms: Floats, rows: Ints, sign: int, least_weight: float
    ) -> Iterator[tuple[list[Condition], float]]:
        sums = self._sums(terms, rows)
        used: set[str] = set()
        for _ in range(SLICES_EACH_WAY):
            if not (first := self._best(sums, sign, least_weight, used)):
                return
            column, label = first.condition
            inside = rows[within(self.bins[column.name][rows], column.conditions[label])]
            used.add(column.name)
            second = self._best(self._sums(terms, inside), sign, least_weight, used)
            if second and second.z > first.z + 0.5:  # a second condition must earn its place
                used.add(second.condition[0].name)
                yield [first.condition, second.condition], second.mean
            else:
                yield [first.condition], first.mean

    def _sums(self, terms: Floats, rows: Ints) -> Floats:
        """Return the sum of each term over the rows that meet each condition."""
        one_hot = self._one_hot if len(rows) == len(terms) else self._one_hot[rows]
        running = np.vstack([np.zeros(terms.shape[1]), (one_hot.T @ terms[rows]).cumsum(axis=0)])
        return running[self._after] - running[self._first]

    def _best(self, sums: Floats, sign: int, least_weight: float, used: set[str]) -> _Best | None:
        excess, squares, total, weight, defaults = sums.T
        eligible = (defaults >= self.review.config.evaluation.min_defaults) & (weight >= least_weight)
        eligible &= sign * total > 0
        eligible &= np.array([column.name not in used for column, _ in self._conditions], bool)
        z = np.where(eligible, sign * excess / np.sqrt(np.maximum(squares, 1e-18)), 0)
        if not len(z) or z[best := z.argmax()] < 1:
            return None
        return _Best(float(z[best]), self._conditions[best], float(total[best] / weight[best]))


def confirm(measured: list[dict[str, Any]], confidence: float) -> pd.DataFrame:
    """Return the measured slices as a table, `confirmed` where Holm's correction leaves the sign that was found."""
    table = pd.DataFrame(measured).astype(dict.fromkeys(["lower", "upper", "p_value"], float))
    as_found = np.sign(table["value"]) == np.sign(table["found"])
    significant = holm(table["p_value"].fillna(1.0)) < 1 - confidence
    table["confirmed"] = table.pop("judged") & as_found & significant
    return table
