"""Find the columns a config names, whatever their spacing and letter case, and the row that holds them."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pdbench.config.section import suggest
from pdbench.errors import InputError, Key

HEAD_ROWS = 200  # searched for the header


def fold(text: str) -> str:
    """Return the form in which headers and labels are compared."""
    return " ".join(text.replace("_", " ").casefold().split())


class Fit(NamedTuple):
    """How much a row looks like the header. A larger one is likelier."""

    names: int = 0
    full_width: bool = False
    words: int = 0


@dataclass(frozen=True)
class Wanted:
    """The columns to read, each with the config key that names it. With none, every column is read."""

    keys: dict[str, Key] = field(default_factory=dict)
    optional: Collection[str] = ()

    def locate(self, header: Sequence[str], file: str) -> dict[str, int]:
        """Return each column's position. An exact match wins over one that differs in case or spacing."""
        if not self.keys:
            counts = Counter(name.strip() for name in header)
            return {name.strip(): at for at, name in enumerate(header) if name.strip() and counts[name.strip()] == 1}
        alike: dict[str, list[int]] = {}
        for at, name in enumerate(header):
            alike.setdefault(fold(name), []).append(at)
        positions = {}
        for name, key in self.keys.items():
            near = alike.get(fold(name), [])
            found = [at for at in near if header[at].strip() == name] or near
            if len(found) > 1:
                columns = " and ".join(str(at + 1) for at in found)
                raise InputError(f"columns {columns} of {file} are all called '{name}'. Rename all but one.", key)
            if found:
                positions[name] = found[0]
            elif name not in self.optional:
                choices = [each[:80] for each in header if each.strip()]
                raise InputError(f"{file} has no column '{name}'. {suggest(name, choices)}", key)
        return positions

    def find_header(self, rows: Sequence[Sequence[str]]) -> tuple[Fit, int]:
        """Return how well the likeliest header fits, and its position.

        It is the first row with the most wanted names or, failing that, the full-width row with the most words.
        """
        names = {fold(name) for name in self.keys}
        widths = Counter(len(row) for row in rows if row)
        usual = max(widths, key=widths.__getitem__, default=0)

        def fit(row: Sequence[str]) -> Fit:
            words = {fold(cell) for cell in row if re.match(r"\W*[^\W\d]", cell)}
            return Fit(len(names.intersection(map(fold, row))), len(row) == usual > 1, len(words))

        best = Fit(), 0
        for at, row in enumerate(rows):
            best = max(best, (fit(row), at), key=lambda each: each[0])
            if names and best[0].names == len(names):
                break
        return best
