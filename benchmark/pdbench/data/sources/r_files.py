"""R's data frames, from .rds, .rda and .RData files."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config.data import Source
from pdbench.data.sources.formats import EXPORT_FIX, recognise_file
from pdbench.data.sources.header import Wanted, choose_sheet, named_sheets
from pdbench.data.sources.table import Part, to_arrow
from pdbench.data.sources.unpacking import blocks
from pdbench.support.errors import InputError

SECONDS = {"secs": 1, "mins": 60, "hours": 3_600, "days": 86_400, "weeks": 604_800}


class Frame(NamedTuple):
    header: list[str]
    columns: dict[str, Any]
    rows: int


def read_r(path: Path, wanted: Wanted, options: Source) -> Part:
    frames = _frames(path, options.encoding)
    frames = {name: frames[name] for name in named_sheets(path.name, list(frames), options.sheet)}
    fits = {name: (wanted.count_in(frame.header), frame.rows) for name, frame in frames.items()}
    frame = frames[choose_sheet(path.name, fits, "data frames")]
    part = Part(path.name, {}, frame.rows, header=frame.header)
    for name, at in wanted.locate(frame.header, path.name).items():
        part.columns[name] = partial(_values, name, frame.columns[frame.header[at]], frame.rows)
    return part


def _frames(path: Path, encoding: str | None) -> dict[str, Frame]:
    try:
        import rdata
    except ImportError:
        problem = f"{path.name} is an R file, and reading one needs an extra."
        raise InputError(f"{problem} Run: pip install 'pdbench[r]'", ("path",)) from None
    _, packing = recognise_file(path)  # R packs its files without saying so in their names
    with warnings.catch_warnings(action="ignore"):  # of each class that it does not know, such as a tibble's
        parsed = rdata.parser.parse_data(b"".join(blocks(path, packing)))
        held = rdata.conversion.convert(parsed, CLASSES, default_encoding=encoding or parsed.extra.encoding or "utf_8")
    objects = held if isinstance(held, dict) else {path.stem: held}
    if frames := {str(name): each for name, each in objects.items() if isinstance(each, Frame)}:
        return frames
    raise InputError(f"{path.name} holds no data frame. {EXPORT_FIX}", ("path",))


def _values(name: str, column: Any, rows: int) -> pa.ChunkedArray:
    if isinstance(column, np.ndarray) and column.shape in ((rows,), (rows, 1)):  # `scale` makes the second
        column = _series(column.ravel())
    if not isinstance(column, pd.Series):
        raise InputError(f"'{name}' must hold numbers, dates or text, but holds a list or a matrix. Convert it.")
    return to_arrow(column)


def _series(vector: Any) -> pd.Series:
    if np.ma.is_masked(vector):
        return pd.Series(pd.array(vector.data)).mask(vector.mask)
    return pd.Series(np.asarray(vector))


def _frame(columns: Any, attributes: Any) -> Frame:
    """The library's own keeps only the last of two columns with one name."""
    row_names = attributes["row.names"]
    rows = abs(row_names[1]) if np.ma.is_masked(row_names) else len(row_names)  # R writes 1 to n as NA, -n
    return Frame([str(name) for name in attributes.get("names", ())], columns, int(rows))


def _factor(codes: Any, attributes: Any) -> pd.Series:
    names = np.array([None, *attributes["levels"]], object)
    return pd.Series(names[np.ma.filled(codes, 0)], dtype="category")


def _elapsed(counts: Any, unit: str) -> np.ndarray:
    seconds = _series(counts).to_numpy(float, na_value=np.nan) * SECONDS[unit]
    return np.floor(np.where(np.isfinite(seconds), seconds, np.nan)).astype("m8[s]")


def _dates(days: Any, attributes: Any) -> pd.Series:
    return pd.Series(np.datetime64(0, "s") + _elapsed(days, "days"))


def _instants(seconds: Any, attributes: Any) -> pd.Series:
    zone = str(attributes.get("tzone", [""])[0]) or "UTC"
    return pd.Series(np.datetime64(0, "s") + _elapsed(seconds, "secs")).dt.tz_localize("UTC").dt.tz_convert(zone)


def _durations(counts: Any, attributes: Any) -> pd.Series:
    return pd.Series(_elapsed(counts, attributes["units"][0]))


def _long_integers(doubles: Any, attributes: Any) -> pd.Series:
    """bit64 keeps them in the bits of doubles."""
    integers = np.asarray(doubles, np.float64).view(np.int64)
    return _series(np.ma.masked_equal(integers, np.iinfo(np.int64).min))


CLASSES: dict[str | bytes, Any] = {
    "data.frame": _frame,
    "factor": _factor,
    "Date": _dates,
    "POSIXct": _instants,
    "difftime": _durations,
    "integer64": _long_integers,
}
