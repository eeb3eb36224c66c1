"""One feature of a table of points, and the bin that each of its values falls in.

`25-34` is a range for a column of amounts and a level for a column of text, so labels are read when the column is seen.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pandas as pd

from pdbench.data.parsing.levels import label_key, level_name
from pdbench.models.grid import FLAG_DIGITS, as_text
from pdbench.models.points import labels
from pdbench.models.points.bins import NO_BIN, Bin, question
from pdbench.models.points.labels import Item
from pdbench.models.points.number_line import Lookup, NumberLine
from pdbench.models.points.ranges import read_code, shown_mark, written_ends
from pdbench.schema.loans import Floats, Ints

Listings = dict[str, set[int]]
"""The bins that list each level."""


@dataclass(frozen=True)
class Characteristic:
    name: str
    bins: tuple[Bin, ...]
    special: tuple[float, ...] = ()
    """The codes that a bin called `Special` stands for."""
    decimal: str | None = "."
    """The decimal mark, where its own ranges do not show one."""
    edges: str | None = None

    @cached_property
    def points(self) -> Floats:
        return np.array([each.points for each in self.bins])

    @cached_property
    def has_ranges(self) -> bool:
        return any(not item.quoted and written_ends(item.text) for item in chain(self._items, *self._spoken))

    @cached_property
    def levels(self) -> list[str]:
        """Return the levels that it lists, or none if it may be a rule for amounts."""
        items = (item for each in self.bins for item in labels.loosely_listed(each.label))
        texts = [level_name(item.text) for item in items if not item.is_one_of(labels.WORDS)]
        all_numbers = all(text in FLAG_DIGITS or read_code(text, ".") or read_code(text, ",") for text in texts)
        return [] if self.has_ranges or all_numbers else list(dict.fromkeys([*texts, *self._surely_listed]))

    @cached_property
    def number_line(self) -> NumberLine:
        mark = shown_mark(item.text for item in self._items) or self.decimal
        return NumberLine(self.name, self.bins, mark, self.edges)

    @property
    def bin_of_zero(self) -> int:
        return int(self._lookup.bins_of(pd.Series([0.0]))[0])

    def bin_called(self, groups: list[tuple[str, ...]], levels: Collection[str] = ()) -> int:
        """Return the bin that lists a word of the first group or, failing that, of the next.

        Where "other" or "NA" is one of the column's `levels`, a bin of that name stands for that level alone.
        """
        held = {level.casefold() for level in levels}
        for group in groups:
            words = tuple(word for word in group if word not in held or group is groups[0])
            if found := [at for at, items in enumerate(self._spoken) if any(item.is_one_of(words) for item in items)]:
                return self._only(found, group[0])
        return NO_BIN

    def bins_of(self, column: pd.Series) -> Ints:
        """Return each loan's bin, and ask about a value that has none."""
        cells, bin_of_cell = self._cells(column)
        found = bin_of_cell.take(cells)
        if len(found) and found.min() == NO_BIN:
            raise self._uncovered(column[found == NO_BIN])
        return found

    def points_of(self, column: pd.Series) -> Floats:
        """Return each loan's points in one look-up, with NaN for a value that has no bin."""
        cells, bin_of_cell = self._cells(column)
        return np.append(self.points, np.nan).take(bin_of_cell).take(cells)

    def unmatched(self, levels: list[str]) -> tuple[dict[str, Bin], list[str]]:
        """Return the listed levels that a column lacks, each with its bin, and the column's that no bin lists."""
        known, held = set(levels), set(map(_key, levels))
        absent = {
            item.text: each
            for each in self.bins
            for item in labels.as_spoken(each.label, known)
            if not item.is_one_of(labels.WORDS) and _key(level_name(item.text)) not in held
        }
        listed = {_key(level) for level in self._listed_by(lambda label: labels.as_spoken(label, known))}
        other = self.bin_called(labels.FOR_OTHER, levels)
        found = zip(levels, self._match(tuple(levels)), strict=False)
        return absent, [level for level, number in found if number == other and _key(level) not in listed]

    def _cells(self, column: pd.Series) -> tuple[Ints, Ints]:
        """Return each loan's level or interval, and the bin of each of those."""
        if not isinstance(values := column.array, pd.Categorical):
            return self._lookup.grid.cells(column), self._lookup.bin_of_cell
        levels = tuple(values.categories.tolist())
        if levels not in self._of_levels:  # every batch has the same
            self._of_levels[levels] = self._match(levels)
        return values.codes, self._of_levels[levels]

    @cached_property
    def _of_levels(self) -> dict[tuple[str, ...], Ints]:
        return {}

    @cached_property
    def _items(self) -> list[Item]:
        return [item for each in self.bins for item in labels.listed(each.label)]

    @cached_property
    def _spoken(self) -> list[list[Item]]:
        return [[*labels.loosely_listed(each.label), *labels.as_spoken(each.label)] for each in self.bins]

    @cached_property
    def _special_codes(self) -> dict[float, int]:
        number = self.bin_called([labels.SPECIAL])
        return {} if number == NO_BIN else dict.fromkeys(self.special, number)

    @cached_property
    def _lookup(self) -> Lookup:
        missing, other = map(self.bin_called, (labels.FOR_MISSING, labels.FOR_OTHER))
        return self.number_line.lookup(self._special_codes, missing, other)

    @cached_property
    def _surely_listed(self) -> Listings:
        listings = self._listed_by(labels.listed)
        for level, numbers in listings.items():
            self._only(numbers, level)
        return listings

    def _listed_by(self, split: Callable[[str], list[Item]]) -> Listings:
        listings: Listings = {}
        for number, each in enumerate(self.bins):
            for item in split(each.label):
                if not item.is_one_of((*labels.MISSING, *labels.OTHER)):
                    listings.setdefault(level_name(item.text), set()).add(number)
        return listings

    def _match(self, levels: tuple[str, ...]) -> Ints:
        """Return the bin of each level, and last that of a blank. The surest reading of the labels goes first."""
        held = set(levels)
        ways = [
            {as_text(code): {number} for code, number in self._special_codes.items()},
            self._surely_listed,
            self._listed_by(lambda label: [Item(label)]),
            self._listed_by(lambda label: [] if label in held else labels.loosely_listed(label)),
            self._listed_by(lambda label: labels.as_spoken(label, held)),
        ]
        respelt = _other_spellings(ways, held)
        found = np.full(len(levels), NO_BIN, np.int32)
        for at, level in enumerate(levels):
            if numbers := next((way[level] for way in ways if level in way), None) or respelt.get(_key(level)):
                found[at] = self._only(numbers, level)
        unlisted = found == NO_BIN
        found[unlisted] = self.bin_called(labels.FOR_OTHER, levels)
        amounts = pd.to_numeric(pd.Series([FLAG_DIGITS.get(level, level) for level in levels]), errors="coerce")
        if self.has_ranges and unlisted.any() and amounts.notna().all():  # amounts that were read as levels
            found[unlisted] = self._lookup.bins_of(amounts[unlisted].astype(float))
        return np.append(found, np.int32(self.bin_called(labels.FOR_MISSING, levels)))

    def _only(self, numbers: Iterable[int], value: str) -> int:
        first, *further = sorted(numbers)
        if further:
            problem = f"{self.bins[first]} and {self.bins[further[0]]} overlap: both hold {value!r:.60}."
            raise question(self.name, f"{problem} Which bin is meant? Give each value one bin.")
        return first

    def _uncovered(self, values: pd.Series) -> Exception:
        rows = f"rows {self.bins[0].row} to {self.bins[-1].row}"
        first = values.iloc[0]
        loan = f"first in row {values.index[0] + 1:,} of the loans" if values.index.name == "row" else "in the loans"
        if pd.isna(first):
            return question(self.name, f"no bin in {rows} holds a blank ({loan}). What does it score? Add `(missing)`.")
        if values.dtype == "category":
            problem = f"no bin in {rows} holds the level {first!r:.60} ({loan})."
            return question(self.name, f"{problem} What does it score? List it in a bin, or add a bin `(other)`.")
        near = " and ".join(map(str, self.number_line.around(first))) or rows
        problem = f"no bin holds the value {as_text(first)} ({loan}), which lies beside {near}."
        return question(self.name, f"{problem} What does it score? Widen a bin, as in [25, 35), or add one.")


def _other_spellings(ways: list[Listings], held: set[str]) -> Listings:
    """A listed level that the column lacks may be there in other letter case, as `Rent` is `RENT`."""
    spellings: Listings = {}
    for way in reversed(ways):
        own: Listings = {}
        for level in way.keys() - held:
            own.setdefault(_key(level), set()).update(way[level])
        spellings |= own
    return spellings


def _key(level: str) -> str:
    """A spreadsheet saves the code 007 as 7, and a flag is written as a word or as a digit."""
    key = label_key(FLAG_DIGITS.get(level, level))
    return key.lstrip("0") if key.isdigit() else key
