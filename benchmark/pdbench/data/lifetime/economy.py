"""Economic series from a second file, as they were known in each month."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from pdbench.config.lifetime import Economy, Scenario
from pdbench.data.parsing.dates import Spans, read_spans
from pdbench.data.parsing.numbers import read_amounts
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.table import Column, Table
from pdbench.schema.lifetime import STALE_MONTHS, EconomicSeries, calendar_months
from pdbench.schema.loans import Dates, Floats, Ints
from pdbench.support.errors import InputError, Key

SECTION = ("lifetime", "economy")
LATER_SERIES = 3  # months by which one series may run on after another has stopped
PERCENT = 100
FAR = 10  # times a series' largest figure, by which a level may lie outside its range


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
    _account_for_gaps(dated, figures.loc[first:], economy.lag_months)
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


def in_other_units(economy: EconomicSeries, name: str, levels: Floats) -> str | None:
    """Return why levels of a series seem not to be in its units. One that is merely unprecedented passes."""
    history = economy.figures[:, economy.names.index(name)]
    low, high = history.min(), history.max()
    if low == high:  # such a series moves no PD
        return None
    beyond = np.maximum(low - levels, levels - high)
    size = np.abs(history).max()
    # Where a series has been near 0, a hundredth of any level is one that it may well take.
    are_fractions = (beyond > (high - low) / 10) & (np.abs(levels) * PERCENT <= 2 * size) & (levels != 0)
    if not len(odd := levels[are_fractions | (beyond > FAR * size)]):
        return None
    return f"seems to be in other units: it has {odd[0]:g}, but the study's file runs from {low:g} to {high:g}"


def check_scenarios(economy: EconomicSeries, scenarios: Mapping[str, Scenario]) -> None:
    for name, scenario in scenarios.items():
        for series, levels in scenario.series.items():
            doubt = in_other_units(economy, series, np.array([*levels.values()]))
            if doubt and series not in scenario.accept_shift:
                raise InputError(
                    f"{doubt}. Give levels, not changes, in the file's units. If these are meant, add "
                    f"`accept_shift: [{series}]` to the scenario.",
                    ("lifetime", "scenarios", name, "series", series),
                )


def _account_for_gaps(dated: Column, figures: pd.DataFrame, lag_months: int) -> None:
    """Count the periods that have no row, and refuse a gap that is longer than a figure stands."""
    steps = np.diff(figures.index)
    if not len(steps):
        return
    absent = int((steps // steps.min() - 1).sum())
    dated.count("periods with no row, given the latest earlier figures", np.ones(absent, bool))
    for name in figures:
        published = figures[name].dropna().index.to_numpy()
        if len(gaps := np.flatnonzero(np.diff(published) > STALE_MONTHS + steps.min())):
            start, end = (published[gaps[0] : gaps[0] + 2] - 1 - lag_months).astype("M8[M]")
            raise InputError(
                f"'{name}' has no figure between {start} and {end}, and one stands for only {STALE_MONTHS} months. "
                "Fill the gap, or remove the rows before it.",
                (*SECTION, "series"),
            )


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
