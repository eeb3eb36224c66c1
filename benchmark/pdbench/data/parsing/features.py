"""Decide whether each feature is a number or a category, and convert it."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdbench.data.parsing.dates import holds_dates, read_dates
from pdbench.data.parsing.levels import read_category
from pdbench.data.parsing.numbers import STRAY_FIX, Numbers, in_days, parse_numbers, sas_codes_in
from pdbench.data.sources.table import Column
from pdbench.schema.loans import Feature, Floats
from pdbench.support.errors import Advice, Setting

AMOUNTS_PER_STRAY = 19  # with this many, text is stray whatever it says


def read_feature(column: Column, special: tuple[float, ...] = (), *, categorical: bool = False) -> tuple[Feature, Any]:
    """Return what kind of feature the column is, and its values. A date becomes days since 1970."""
    if not categorical and (special or not _declared_a_category(column)):
        numbers = _numbers(column)
        if numbers.stray is None or special or mostly_numbers(column, numbers):
            fix = Advice(" If they are all codes, list the column under {}.", Setting("categorical"))
            values = _finite(column, numbers, fix)
            codes = [*special, *sas_codes_in(values)]
            return Feature(column.name, "numeric", tuple(dict.fromkeys(codes)), numbers.dates), values
    return Feature(column.name, "categorical"), read_category(column)


def read_known_feature(column: Column, feature: Feature, levels: Collection[str]) -> Floats | pd.Categorical:
    """Return the values of a feature whose kind an earlier study settled."""
    if feature.kind == "categorical":
        return read_category(column, levels)
    numbers = _days(column) if feature.dates else _numbers(column)
    if numbers.dates and feature.dates is False:
        fix = "They are dates, and the model was trained on numbers. Write them as the study's data did."
        column.require(np.isnan(numbers.values), "hold numbers", fix)
    values = _finite(column, numbers, " The model was trained on numbers.")
    if codes := [code for code in sas_codes_in(values) if code not in feature.special]:
        unseen = np.isin(values, codes)
        column.count("special missing values that the study did not have, read as missing", unseen)
        values[unseen] = np.nan
    return values


def _declared_a_category(column: Column) -> bool:
    """Labels on only some values, such as 999 for "refused", leave the others amounts."""
    if column.labels is not None:
        return column.labels.null_count == column.values.null_count < len(column.values)
    return bool(pa.types.is_dictionary(column.values.type) or pa.types.is_boolean(column.values.type))


def _numbers(column: Column) -> Numbers:
    column = column.decoded()
    if pa.types.is_duration(column.values.type):
        lengths = in_days(column.values)
        column.count("durations read as days", ~np.isnan(lengths))
        return Numbers(lengths)
    numbers = None if column.has_date_type else parse_numbers(column)
    if numbers and (numbers.stray is None or not holds_dates(column)):
        return numbers
    return _days(column)


def _days(column: Column) -> Numbers:
    days = read_dates(column)
    column.count("dates read as days since 1970", ~np.isnat(days))
    return Numbers(np.where(np.isnat(days), np.nan, days.view("i8")), dates=True)


def mostly_numbers(column: Column, numbers: Numbers) -> bool:
    """Tell amounts with stray text from categories some of which are digits, such as 504, ALP and PCLP."""
    assert numbers.stray is not None
    amounts = numbers.values[~np.isnan(numbers.values)]
    if len(amounts) >= AMOUNTS_PER_STRAY * numbers.stray.sum():
        return True
    words = pc.count_distinct(column.decoded().values.filter(numbers.stray)).as_py()
    return len(pd.unique(amounts)) >= max(words, 2)


def _finite(column: Column, numbers: Numbers, advice: str | Advice) -> Floats:
    if numbers.stray is not None:
        column.refuse(numbers.stray, "hold numbers", STRAY_FIX + advice)
    values = numbers.values + 0.0  # a copy, in which -0.0 is 0.0
    if not (finite := np.isfinite(values)).all():
        column.count("infinite values read as missing", np.isinf(values))
        values[np.flatnonzero(~finite)] = np.nan  # NaN has many bit patterns, and rows are hashed
    return values
