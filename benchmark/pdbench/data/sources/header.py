"""Find the columns a config names, whatever their spacing and letter case, and the row that holds them."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from pdbench.config.section import suggest
from pdbench.support.errors import Advice, InputError, Key, Setting

HEAD_ROWS = 200  # searched for the header
MOST_LOANS_ABOVE = 3  # a title's rows may happen to look like loans, but not more than these
WORD = re.compile(r"\W*[^\W\d]")
Rows = Sequence[Sequence[str]]


def name_key(text: str) -> str:
    """Return the form in which headers and labels are compared."""
    return " ".join(text.replace("_", " ").casefold().split())


@dataclass(frozen=True, order=True)
class Header:
    """A row that may be the header. A larger one is likelier."""

    names: int = 0
    """How many of the wanted names it holds."""
    full_width: bool = False
    words: int = 0
    row: int | None = field(default=None, compare=False)
    """Its position, or None if every row is a loan."""


@dataclass(frozen=True)
class Wanted:
    """The columns to read, each with the config key that names it. With none, every column is read."""

    keys: dict[str, Key] = field(default_factory=dict)
    optional: Collection[str] = ()
    derived: Collection[str] = ()
    """Columns that are computed, not read. A misspelt name may have meant one of them."""

    def locate(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Return each column's position. An exact match wins over one that differs in case or spacing."""
        if not self.keys:
            counts = Counter(name.strip() for name in header)
            return {name.strip(): at for at, name in enumerate(header) if name.strip() and counts[name.strip()] == 1}
        alike: dict[str, list[int]] = {}
        for at, name in enumerate(header):
            alike.setdefault(name_key(name), []).append(at)
        positions = {}
        for name, key in self.keys.items():
            near = alike.get(name_key(name), [])
            found = [at for at in near if header[at].strip() == name] or near
            if len(found) > 1:
                columns = " and ".join(str(at + 1) for at in found)
                raise InputError(f"columns {columns} of {file} are all called '{name}'. Rename all but one.", key)
            if found:
                positions[name] = found[0]
            elif name not in self.optional:
                choices = [each[:80] for each in header if each.strip()]
                raise InputError(f"{file} has no column '{name}'. {suggest(name, [*choices, *self.derived])}", key)
        return positions

    def count_in(self, row: Sequence[str]) -> int:
        """Return how many of the wanted names the row holds."""
        return len({name_key(name) for name in self.keys} & {name_key(cell) for cell in set(row)})

    def find_header(self, rows: Rows) -> Header:
        """Return the first row with the most wanted names or, failing that, the full-width row with the most words."""
        named = []
        for at, row in enumerate(rows):
            named.append(self.count_in(row))
            if named[at] == len(self.keys) > 1:
                return Header(named[at], row=at)
        width = usual_width(rows)
        loans = _loan_rows(rows)
        half_filled = _half_filled(rows)
        candidates = [
            Header(named[at], width > 1 and abs(len(row) - width) <= 1, _count_words(row), at)
            for at, row in enumerate(rows)
            if named[at] > 1 or (at not in loans and (named[at] or _filled(row) > half_filled))
        ]
        best = max(candidates, default=Header())
        if best.row is None or (not best.names and sum(at < best.row for at in loans) > MOST_LOANS_ABOVE):
            return Header()
        return best


def require_header(name: str, rows: Rows, top: int | None) -> tuple[int, dict[str, int]]:
    """Return the header's position and, as a change, the few rows of its title that could be loans."""
    if top is None:
        problem = f"{name} has no header: its first rows hold values, where the names of its columns were expected."
        raise InputError(f"{problem} Add a first row that names each column.", ("path",))
    above = sum(at < top and len(rows[at]) >= len(rows[top]) for at in _loan_rows(rows)) if top else 0
    if above > MOST_LOANS_ABOVE:
        problem = f"{name} has {above} rows like its loans above the header, which is row {top + 1}."
        raise InputError(f"{problem} Move the header to the top, or remove those rows.", ("path",))
    return top, {"rows like loans above the header skipped": above}


def usual_width(rows: Rows) -> int:
    return _usual([len(row) for row in rows])


def _usual(counts: list[int]) -> int:
    """Return the commonest count but 0, and the largest of equally common ones."""
    times = Counter(filter(None, counts))
    return max(times, key=lambda count: (times[count], count), default=0)


def _count_words(row: Sequence[str]) -> int:
    return len({name_key(cell) for cell in row if WORD.match(cell)})


def _filled(row: Sequence[str]) -> int:
    return sum(map(bool, map(str.strip, row)))


def _half_filled(rows: Rows) -> float:
    """Return the number of filled cells up to which a row is a title or a note."""
    return _usual([_filled(row) for row in rows]) / 2


def _loan_rows(rows: Rows) -> set[int]:
    """Return the rows whose cells are like the others of their columns, as a header's and a title's are not."""
    distinct = list(dict.fromkeys(tuple(map(str.strip, row)) for row in rows))  # a header may be repeated
    columns = [Counter(filter(None, cells)) for cells in zip_longest(*distinct)]
    of_figures = [_holds_figures(column) for column in columns]
    half_filled = _half_filled(rows)

    def is_loan(row: Sequence[str]) -> bool:
        cells = [(at, cell) for at, cell in enumerate(map(str.strip, row)) if cell]
        repeats = sum(columns[at][cell] > 1 for at, cell in cells)
        figures = sum(of_figures[at] and not WORD.match(cell) for at, cell in cells)
        names = sum(of_figures[at] and columns[at][cell] == 1 and bool(WORD.match(cell)) for at, cell in cells)
        if len(cells) <= half_filled:
            return False
        if names:  # a loan may have stray text, and a header may name columns 2019 and 2020
            return repeats > 0 and figures > names
        return figures > 0 or repeats > len(cells) / 2

    return {at for at, row in enumerate(rows) if is_loan(row)}


def _holds_figures(column: Counter[str]) -> bool:
    return sum(times for cell, times in column.items() if not WORD.match(cell)) > column.total() / 2


def unreadable_columns(header: Sequence[str]) -> dict[str, str]:
    """Return the columns that cannot be asked for by name, each with the reason."""
    places: dict[str, list[str]] = {}
    for at, name in enumerate(header, 1):
        places.setdefault(name.strip(), []).append(str(at))
    unnamed = {f"column {at}": "has no name" for at in places.pop("", ())}
    twins = {name: " and ".join(at) for name, at in places.items() if len(at) > 1}
    return unnamed | {name: f"columns {at} share this name. Rename all but one" for name, at in twins.items()}


def named_sheets(file: str, sheets: list[str], sheet: str | None) -> list[str]:
    """Return the sheets that may hold the loans: the one that the user named, or all."""
    if sheet and sheet not in sheets:
        raise InputError(f"{file} has no sheet '{sheet}'. {suggest(sheet, sheets)}", ("sheet",))
    return [sheet] if sheet else sheets


def choose_sheet(file: str, sheets: dict[str, tuple[int, int]], called: str = "sheets") -> str:
    """Return the sheet with the most wanted names, or else the most rows. Each is given as those two counts."""
    best = max(sheets, key=sheets.__getitem__)
    most_names, _ = sheets[best]
    rivals = [sheet for sheet, (names, _) in sheets.items() if names == most_names > 0]
    if len(rivals) > 1:
        problem = f"the {called} {', '.join(map(repr, rivals))} of {file} all hold the named columns."
        fix = Advice(" Choose one, as in {}.", Setting("sheet", shlex.quote(rivals[0])))
        raise InputError(problem + fix, ("sheet",))
    return best
