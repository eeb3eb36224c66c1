"""From a file to the rows of a table of points."""

import hashlib
import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config.data import Source
from pdbench.config.section import suggest
from pdbench.data.parsing.numbers import read_amounts
from pdbench.data.sources.decimal_marks import suggested_mark
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted, name_key
from pdbench.data.sources.table import Table
from pdbench.models.points.base_score import BASE, base_in_notes
from pdbench.models.points.bins import Bin, question
from pdbench.models.points.labels import CUT_SHORT
from pdbench.models.points.spec import PointsTable
from pdbench.models.points.unquoted import with_quotes
from pdbench.support.errors import Advice, InputError

KEY = ("table",)
HEADERS = {
    "feature": ("feature", "variable", "characteristic", "predictor", "factor"),
    "bin": ("bin", "bins", "attribute", "band", "range", "interval", "category", "value"),
    "points": ("points", "scorecard points", "score points", "partial score", "score"),
}
ALSO_LEVELS = ("base", "basic", "baseline", "starting", "offset", "constant")
MOST_ROWS = 20_000
LARGEST_FILE = 50 * 2**20
MOST_POINTS = 1e12


class Rows(NamedTuple):
    base: float
    bins: dict[str, list[Bin]]
    """By feature. One whose points are all blank, as a dropped feature's are in a study's table, has none."""
    decimal: str | None
    sha256: str


def read_rows(spec: PointsTable, path: Path) -> Rows:
    table, sha256 = _read(spec, path)
    names = {role: _header(table, role, path.name) for role in HEADERS}
    cells = pd.DataFrame({role: _texts(table, name) for role, name in names.items()})
    numbers = table.parts[0].row_numbers
    cells["row"] = np.arange(table.rows) + 1 if numbers is None else numbers
    is_header = cells["points"].map(name_key) == name_key(names["points"])
    wanted = ~is_header.to_numpy() & _of_one_fit(spec, table)
    column = table.hiding(~wanted).column(names["points"], KEY)
    cells["points"] = read_amounts(column, Advice("Correct them.")).values
    column.require(~(cells["points"].abs() > MOST_POINTS).to_numpy(), "hold finite points", "Correct them.")
    base, bins = _by_feature(cells[wanted])
    if not any(bins.values()):
        raise InputError(f"{path.name} gives points to no bin. Check that it is the right file.", KEY)
    decimal = spec.decimal or _mark_of_bins(table, _texts(table, names["points"]), cells["bin"])
    if base is None:
        base = base_in_notes(_notes(table, names), bins, spec, decimal or table.decimal or ".")
    return Rows(base, bins, decimal, sha256)


def _notes(table: Table, names: dict[str, str]) -> list[list[str]]:
    """Return the first rows, without the table's own three columns."""
    part = table.parts[0]
    own = Wanted(dict.fromkeys(names.values(), KEY)).locate(part.header, part.name).values()
    top = next((at for at, row in enumerate(part.top_rows) if list(row) == list(part.header)), 0)
    return [
        ["" if number >= top and at in own else cell.strip() for at, cell in enumerate(row)]
        for number, row in enumerate(part.top_rows)
    ]


def _mark_of_bins(table: Table, points: list[str], bins: pd.Series) -> str | None:
    """The points show the mark, since a bin `1,2` may be a list. Beside 12,5, a bin `1.250` may still be English."""
    mark = suggested_mark([points], otherwise="." if table.decimal == "." else None)
    return None if mark == "," and bins.str.contains(r"\d[.,]\d{3}(?!\d)").any() else mark


def _read(spec: PointsTable, path: Path) -> tuple[Table, str]:
    """Return the table, and the SHA-256 of its file."""
    if not path.is_file():
        raise InputError(f"there is no file {path}. A path in a config is relative to it.", KEY)
    too_large = InputError(f"{path.name} is over the limit of {MOST_ROWS:,} rows or 50 MiB. Is it the data file?", KEY)
    if path.stat().st_size > LARGEST_FILE:
        raise too_large
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path.name} cannot be read: {error.strerror}.", KEY) from None
    if path.suffix.lower() in (".csv", ".txt") and (mended := with_quotes(content)) != content:
        with TemporaryDirectory() as folder:
            (copy := Path(folder, path.name)).write_bytes(mended)
            table = _table(spec, copy)
            # Columns are fetched late, from a file that must not have changed.
            part = table.parts[0]
            part.columns = {name: partial(pa.chunked_array, fetch()) for name, fetch in part.columns.items()}
    else:
        table = _table(spec, path)
    if table.rows > MOST_ROWS:
        raise too_large
    return table, hashlib.sha256(content).hexdigest()


def _table(spec: PointsTable, path: Path) -> Table:
    headers = [*(name for names in HEADERS.values() for name in names), "model", "fold"]
    options = Source(sheet=spec.sheet, decimal=spec.decimal, encoding=spec.encoding, footer_rows=spec.footer_rows)
    try:
        return read_table(path, Wanted(dict.fromkeys(headers, KEY), optional=headers), options, ())
    except InputError as error:
        problem = error.problem.replace("a total, not a loan", "a total, not a bin")
        raise InputError(problem, KEY if error.key == ("path",) else error.key) from None


def _header(table: Table, role: str, file: str) -> str:
    if name := next((each for each in HEADERS[role] if each in table.names), None):
        return name
    found = ", ".join(f"{each!r:.40}" for each in table.parts[0].header[:12])
    raise InputError(f"{file} has no column '{role}', among {found}. Name its columns feature, bin and points.", KEY)


def _texts(table: Table, name: str) -> list[str]:
    """A leading apostrophe is how a spreadsheet is told that 1-5 is no date."""
    values = table.column(name).decoded().values.cast(pa.string()).fill_null("").to_pylist()
    return [re.sub(r"^'(?=[^']*$|[-+=@].*[^']$)", "", " ".join(text.split())) for text in values]


def _of_one_fit(spec: PointsTable, table: Table) -> np.ndarray:
    """A study's `bins` table holds every scorecard of every fold."""
    wanted = np.ones(table.rows, bool)
    for key, given in (("model", spec.model), ("fold", spec.fold)):
        if key not in table.names:
            if given:
                raise InputError(f"the table has no column '{key}'. Remove this key.", (key,))
            continue
        values = pd.Series(_texts(table, key)).replace("", np.nan).ffill().fillna("")
        choices = values[wanted].unique().tolist()
        if given and given not in choices:
            raise InputError(f"the table has no {key} '{given}'. {suggest(given, choices)}", (key,))
        if key == "model" and not given and len(choices) > 1:
            raise InputError(f"the table holds the models {', '.join(choices[:10])}. Name one as `model`.", KEY)
        wanted &= (values == (given or choices[-1])).to_numpy()
    return wanted


def _by_feature(cells: pd.DataFrame) -> tuple[float | None, dict[str, list[Bin]]]:
    """A feature may be named only on its first row, or on a row of its own above its bins."""
    bases: list[Bin] = []
    bins: dict[str, list[Bin]] = {}
    spelt: dict[str, str] = {}
    feature = ""
    for name, label, points, row in cells.itertuples(index=False):
        if _is_base(name, label):
            bases.append(_base(name, label, points, row))
            continue
        feature = spelt.setdefault(name_key(name), name) if name else feature
        if not label and np.isnan(points):
            _refuse_base_in_words(name, row)
            continue
        if not feature:
            raise InputError(f"row {row} names no feature, and no row above it does. Fill it in.", KEY)
        bins.setdefault(feature, []).append(Bin(label, points, row))
    if len(bases) > 1:
        raise InputError(f"rows {bases[0].row} and {bases[1].row} both give a base score. Keep one.", KEY)
    return bases[0].points if bases else None, {feature: _checked(feature, own) for feature, own in bins.items()}


def _is_base(name: str, label: str) -> bool:
    no_bin = label.casefold() in ("", "-", "–", "na", "n/a", "nan", "all", "(all)") or BASE.fullmatch(label)
    if name:
        return bool(BASE.fullmatch(name) and no_bin)
    return bool(BASE.fullmatch(label)) and label.casefold() not in ALSO_LEVELS


def _base(name: str, label: str, points: float, row: int) -> Bin:
    if np.isnan(points):
        raise InputError(f"the base score in row {row} has no points. Fill them in, or remove the row.", KEY)
    return Bin(name or label, points, row)


def _refuse_base_in_words(note: str, row: int) -> None:
    if BASE.match(note) and re.search(r"\s\d", note):
        raise InputError(f"row {row} seems to give a base score: {note!r:.60}. Put it in the column of points.", KEY)


def _checked(feature: str, bins: list[Bin]) -> list[Bin]:
    if all(np.isnan(each.points) for each in bins):
        return []
    for each in bins:
        if not each.label:
            fix = "Write `(missing)` if it is for blanks, or call the feature `base score` if every loan gets them."
            raise question(feature, f"row {each.row} has points but no bin. {fix}")
        if np.isnan(each.points):
            raise question(feature, f"{each} has no points. Fill them in, even if they are 0.")
        if CUT_SHORT.search(each.label):
            raise question(feature, f"{each} is cut short. List all its levels, joined by |.")
    return bins
