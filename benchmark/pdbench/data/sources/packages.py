"""The files of SAS, SPSS and Stata, with their dates, value labels and kinds of missing value."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config.data import Source
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.table import Part, to_arrow
from pdbench.schema.loans import Floats

DAY = 86_400
ToDates = Callable[[Floats], pd.Series]


def _from_seconds(epoch: str, seconds: float, counts: Floats) -> pd.Series:
    return pd.Series(np.datetime64(epoch, "s") + np.floor(counts * seconds).astype("m8[s]"))


def _from_months(months: int, counts: Floats) -> pd.Series:
    return pd.Series((np.datetime64("1960-01") + (np.floor(counts) * months).astype("m8[M]")).astype("M8[s]"))


def _month_names(counts: Floats) -> pd.Series:
    """As 2020-01, which says that the day is not known."""
    return _from_months(1, counts).dt.strftime("%Y-%m")


def _from_weeks(counts: Floats) -> pd.Series:
    """Stata gives every year 52 weeks."""
    return _from_months(12, counts / 52) + (counts % 52 * 7 * DAY).astype("m8[s]")


# Whole names of formats, with any width: a bank's own DTIFMT. or DATEBAND. is no date.
WIDTH = r"\d*\.?\d*"
SAS_DATES: dict[str, ToDates] = {
    r"(?i)(DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|MDYAMPM|EURDFDT|(B|E|IS)8601D[TNXZ]"
    rf"|NLDATM(AP|DT|MD|MN|WN|WZ|YM|YQ|YR|YW|W|Z)?[LMS]?){WIDTH}": partial(_from_seconds, "1960-01-01", 1),
    r"(?i)(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN|EURDFD[DE]"
    rf"|(B|E|IS)8601DA|NLDATE(MD|MN|WN|YM|YQ|YR|YW|W)?[LMS]?){WIDTH}": partial(_from_seconds, "1960-01-01", DAY),
}
SPSS_DATES: dict[str, ToDates] = {
    f"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR){WIDTH}": partial(_from_seconds, "1582-10-14", 1),
}
STATA_DATES: dict[str, ToDates] = {
    "%-?t[cC].*": partial(_from_seconds, "1960-01-01", 0.001),
    "%-?t?d.*": partial(_from_seconds, "1960-01-01", DAY),
    "%-?tw.*": _from_weeks,
    "%-?tm.*": _month_names,
    "%-?tq.*": partial(_from_months, 3),
    "%-?th.*": partial(_from_months, 6),
}
# By ending: pyreadstat's function, the options that it takes, and the formats of dates.
PACKAGES = {
    ".sas7bdat": ("read_sas7bdat", ("encoding", "user_missing"), SAS_DATES),
    ".xpt": ("read_xport", ("encoding",), SAS_DATES),
    ".sav": ("read_sav", ("encoding", "user_missing"), SPSS_DATES),
    ".zsav": ("read_sav", ("encoding", "user_missing"), SPSS_DATES),
    ".por": ("read_por", (), SPSS_DATES),
    ".dta": ("read_dta", ("encoding", "user_missing"), STATA_DATES),
}


def read_package(path: Path, wanted: Wanted, options: Source) -> Part:
    import pyreadstat

    function, takes, date_formats = PACKAGES[path.suffix.lower()]
    settings = {"encoding": options.encoding, "user_missing": True}
    read = partial(getattr(pyreadstat, function), str(path), **{key: settings[key] for key in takes})
    header = read(metadataonly=True)[1].column_names
    names = {name: header[at] for name, at in wanted.locate(header, path.name).items()}
    frame, meta = read(usecols=list(names.values()), disable_datetime_conversion=True)
    part = Part(path.name, {}, len(frame), header=header)
    for name, own in names.items():
        declared = _declared_missing(frame[own], meta.missing_ranges.get(own, ()))
        cells = frame[own].mask(declared) if declared.any() else frame[own]
        part.changes[f"{name}: values that the file declares missing"] = int(declared.sum())
        shown_as = meta.original_variable_types[own] or ""
        to_dates = next((each for form, each in date_formats.items() if re.fullmatch(form, shown_as)), None)
        part.columns[name] = partial(_values, cells, meta.readstat_variable_types[own], to_dates, options)
        if not to_dates and (labels := meta.variable_value_labels.get(own)):
            part.labels[name] = partial(_labels, cells, labels, meta.missing_user_values.get(own, ()))
    return part


def _declared_missing(cells: pd.Series, ranges: Any) -> pd.Series:
    declared = pd.Series(False, cells.index)
    for each in ranges:
        declared |= cells.between(each["lo"], each["hi"])
    return declared


def _values(cells: pd.Series, stored_as: str, to_dates: ToDates | None, options: Source) -> pa.ChunkedArray:
    if stored_as == "string":
        return to_arrow(cells)
    if to_dates:
        return to_arrow(to_dates(pd.to_numeric(cells, errors="coerce").to_numpy(float)))
    if not pd.api.types.is_numeric_dtype(cells):
        return to_arrow([_special(cell) if isinstance(cell, str) else cell for cell in cells], options.decimal)
    return to_arrow(cells.astype("float32") if stored_as == "float" else cells)  # which shows what it has rounded


def _special(letter: str) -> str:
    """SAS's special missing value .A arrives as "A", and Stata's .a as "a"."""
    return f".{letter.upper()}"


def _labels(cells: pd.Series, labels: dict[Any, str], letters: list[str]) -> pa.ChunkedArray:
    times = Counter(labels.values())
    names = {
        code: f"{label} ({str(code).removesuffix('.0')})" if times[label] > 1 else label
        for code, label in labels.items()
    }
    names |= {letter: _special(letter) for letter in letters}
    return to_arrow([names.get(cell) or None for cell in cells.tolist()]).cast(pa.string())
