"""Economic series from a second file, as they were known in each month."""

from pathlib import Path

import numpy as np
import pandas as pd

from pdbench.config.lifetime import Economy
from pdbench.data.parsing.dates import Spans, read_spans
from pdbench.data.parsing.numbers import read_amounts
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.table import Table
from pdbench.schema.lifetime import STALE_MONTHS, EconomicSeries, calendar_months
from pdbench.schema.loans import Dates, Floats, Ints
from pdbench.support.errors import InputError, Key

SECTION = ("lifetime", "economy")
LATER_SERIES = 3  # months by which one series may run on after another has stopped


def read_economy(economy: Economy, path: Path) -> tuple[EconomicSeries, Table]:
    names = list(dict.fromkeys(economy.series))
    keys: dict[str, Key] = {economy.date: (*SECTION, "date")} | dict.fromkeys(names, (*SECTION, "series"))
    table = read_table(path, Wanted(keys, ()), economy, SECTION)
    dated = table.column(economy.date)
    periods = read_spans(dated)
    dated.require(~np.isnat(periods.first), "name a period in every row", "Fill them in, or remove those rows.")
    published = _last_months(periods) + 1 + economy.lag_months
    repeated = pd.Series(published).duplicated().to_numpy()
    dated.require(~repeated, "name each month, quarter or year once", "Keep one row for each, such as its mean.")
    figures = pd.DataFrame({name: _figures(table, name) for name in names}, published).sort_index()
    first = max(figures[name].first_valid_index() for name in names)
    last = min(figures[name].last_valid_index() for name in names)
    if last < first:
        raise InputError("have no period in common. Supply more figures, or fewer series.", (*SECTION, "series"))
    monthly = figures.reindex(range(published.min(), published.max() + 1)).ffill()
    last = min(last + LATER_SERIES, published.max())
    return EconomicSeries(names, int(first), monthly.loc[first:last].to_numpy()), table


def known_on(economy: EconomicSeries, dates: Dates, key: Key, fix: str) -> dict[str, Floats]:
    """Return each series as it was known on each date, and refuse a date that they do not reach."""
    months = calendar_months(dates)
    figures = economy.known_in(months)
    if (lacking := np.isnan(figures).any(axis=1)).any():
        first = np.datetime64(economy.first_month, "M")
        days = dates[lacking].astype("M8[D]")
        raise InputError(
            f"the economic series are known from {first} to {first + len(economy.figures) - 1}, and stand for "
            f"{STALE_MONTHS} months after that, but {lacking.sum():,} loans are dated outside those months "
            f"({days.min()} to {days.max()}). {fix}",
            key,
        )
    return {name: np.ascontiguousarray(column) for name, column in zip(economy.names, figures.T, strict=True)}


def _last_months(periods: Spans) -> Ints:
    """Return the month in which each period ends. Statistics offices name a quarter by its first day."""
    months = calendar_months(periods.last)
    gaps = np.diff(np.unique(months))
    if len(gaps) and (periods.first == periods.first.astype("M8[M]")).all():
        return np.maximum(months, calendar_months(periods.first) + gaps.min() - 1)
    return months


def _figures(table: Table, name: str) -> Floats:
    column = table.column(name)
    values = read_amounts(column).values
    column.require(~np.isinf(values), "hold finite figures", "Correct them, or leave them blank.")
    if np.isnan(values).all():
        raise InputError(f"'{name}' holds no figure. Fill it in, or remove it.", column.key)
    column.count("blanks read as the latest earlier figure", np.isnan(values))
    return values
