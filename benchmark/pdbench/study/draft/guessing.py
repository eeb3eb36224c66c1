"""What a column of an unknown file looks like, by its name and its values."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdbench.data.parsing.dates import DIGIT_LAYOUTS, holds_dates, read_dates
from pdbench.data.parsing.features import read_feature
from pdbench.data.parsing.numbers import HIGHEST_SAS_CODE
from pdbench.data.sources.table import Column
from pdbench.schema.loans import Flags, Ints
from pdbench.support.errors import InputError

# Each is matched against whole words of a column's name.
DATE = r"\w*(?<!up)(?<!i)(?<!man)date|\w*datum|dt|d$|timestamp|vintage|cohort|yyyymm\w*|fecha|дата|\w*日期|\w*日付"
PERIOD = r"month|period|quarter|year"
CLOCK = rf"{PERIOD}|time|months|mob|age|t"
BARE_DATE = r"date|dt|d|datum|data|fecha|дата|日期|日付|yyyymm(dd)?"
DURATION = r"since|days|months|years|age|to|from|before|after|until"
LOAN_DATE = (
    r"orig\w*|issued?|approv\w*|appl\w*|snapshot|report\w*|as ?of|obs\w*|start\w*|disburs\w*|vintage|cohort|"
    r"open\w*|book\w*|fund\w*|grant\w*|(loan|contract|decision|ref\w*) (date|dt|month)"
)
OTHER_DATE = (
    r"last|latest|next|end\w*|matur\w*|clos\w*|\w*birth\w*|born|dob|earliest|first|due|pa(y\w*|id)|pymnt|updated?|"
    r"employ\w*|since|default\w*|charge[d ]*off|writ\w+ ?off"
)
LOAN = r"loan|account|acct|contract|facility|agreement"
OBLIGOR = r"customer|cust|cif|borrower|obligor|client|member|counterparty|party"
ID = rf"id|key|uuid|ref|reference|({LOAN}|{OBLIGOR}|application)( seq\w*)? ?(id|no|nr|num|number)|^({OBLIGOR})$"
PD = r"pd|(prob\w*|pred\w*|p) (of )?(def\w*|bad)|(default|bad) prob\w*|^(prob|proba|probability)$"
PREDICTION = rf"{PD}|prob|proba|probability|pred|predict\w*|pred?def|fitted|[py] ?hat|logit"
RATIO = r"rate|ratio|util\w*|ltv|dti|pct|percent\w*|share|to|apr|yield|interest"
PERSONAL = (
    rf"^(({OBLIGOR}|applicant|home|work|mobile|cell) )?((first|last|middle|full|given|family|sur|fore) ?name|name|ssn|"
    r"social security|nino|tin|(tax|national) id|passport|(tele)?phone|tel|mobile|e ?mail|address|iban)"
    r"( (no|nr|num|number|address|\d))?$"
)
CHAMPION = r"champ\w*|prod|production|current|incumbent|existing|live|old"
CHALLENGER = r"chall\w*|new|candidate|proposed|alt|alternative"
WEIGHT = r"^(sampl\w+ )?(weight|wgt)$"
EXPOSURE = r"^(exposure|ead|balance|amount|loan amo?u?nt)$"

MOST_LEVELS = 200
FREE_TEXT_LENGTH = 60
MOST_KINDS = 10  # a `phone` with so few values says what kind it is, or whether there is one
# Numbers that all lie in one of these are dates. No amount keeps to so narrow a range.
DATE_RANGES = {
    "year": (1900, 2100),
    "year and month": DIGIT_LAYOUTS["%Y%m"],
    "year, month and day": DIGIT_LAYOUTS["%Y%m%d"],
    "a spreadsheet's days": (33_000, 50_000),
    "seconds since 1970": (8e8, 2.1e9),
    "milliseconds since 1970": (8e11, 2.1e12),
}
SAMPLED = 5_000
CHANCE_MEETINGS = 20  # so many rows would share a value and a period by chance, where in a panel none do


@dataclass(eq=False)
class ColumnGuess:
    column: Column

    @property
    def name(self) -> str:
        return self.column.name

    @cached_property
    def words(self) -> str:
        """Return the name in lower case, with a space wherever a word or a number begins."""
        spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", self.name)
        return " ".join(re.findall(r"[^\W\d_]+|\d+", spaced)).lower()

    def named(self, pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", self.words) is not None

    def spelt_with(self, words: str, others: str) -> bool:
        """Return whether the name has one of the words, and none but the others, which leave its meaning alone."""
        return self.named(words) and not re.sub(rf"\b(?:{words}|{others})\b", "", self.words).strip()

    @cached_property
    def values(self) -> Any:
        """Return days, numbers or a categorical, or the error that says why the column is none of them."""
        if self.named(f"{DATE}|{PERIOD}"):
            with suppress(InputError):  # 202001 is a date only by its name
                if not np.isnat(days := read_dates(self.column)).all():
                    return days
        try:
            return read_dates(self.column) if holds_dates(self.column) else read_feature(self.column)[1]
        except InputError as error:
            return error

    @property
    def kind(self) -> str:
        if isinstance(self.values, np.ndarray):
            return "date" if self.values.dtype.kind == "M" else "number"
        return "category" if isinstance(self.values, pd.Categorical) else "unreadable"

    @cached_property
    def codes(self) -> Ints:
        """Return a code for each value, in order of appearance, and -1 for a blank."""
        return pd.factorize(self._cells)[0]

    @cached_property
    def counts(self) -> pd.Series:
        """Return how often each value occurs, blanks aside."""
        return self._cells.value_counts()

    @property
    def _cells(self) -> pd.Series:
        return self.column.values.to_pandas() if self.kind == "unreadable" else pd.Series(self.values)

    @property
    def filled(self) -> float:
        return float(self.counts.sum() / self.column.table.rows)

    def within(self, low: float, high: float) -> bool:
        return self.kind == "number" and bool(low <= self.counts.index.min() and self.counts.index.max() <= high)

    def is_discrete(self) -> bool:
        return self.kind != "number" or bool((self.counts.index % 1 == 0).all())

    def is_date(self) -> bool:
        """Return whether it holds dates, even as day counts or in a layout that has yet to be settled."""
        if self.kind == "date" or (self.kind == "unreadable" and holds_dates(self.column)):
            return True
        if self.named(DATE) and not self.named(DURATION):
            return len(self.counts) > 2
        if self.kind != "number":
            return False
        given = self.counts.index[self.counts.index > 0]  # 0 stands for no date
        return len(given) > 1 and any(low <= given.min() and given.max() <= high for low, high in DATE_RANGES.values())

    def may_be_loan_date(self) -> bool:
        by_name_only = self.kind == "number" or self.named("year")  # such as the year a car was made
        dated = self.is_date() and (not by_name_only or self.named(DATE) or self.is_named_loan_date())
        return dated and self.filled > 0.9 and len(self.counts) > 1 and not self.named(OTHER_DATE)

    def is_named_loan_date(self) -> bool:
        return self.named(f"{LOAN_DATE}|^({BARE_DATE}|{PERIOD})$")

    def is_id(self) -> bool:
        rows = self.column.table.rows
        count = len(self.counts)
        if self.kind == "date" or not self.is_discrete():
            return False
        many = count > min(MOST_LEVELS, rows / 20)  # a branch_id with a few values is a category
        if many and self.named(ID) and not self.named("days|months|years"):
            return True
        return self.kind == "number" and count == rows and np.ptp(self.values) < 2 * rows

    def repeats(self) -> bool:
        return bool(self.counts.max() > 1)

    def comes_once_in_each(self, period: "ColumnGuess") -> bool:
        """Return whether its values repeat but, beyond all chance, hardly ever within a period: a panel's loans."""
        rows = (self.codes >= 0) & (self.codes < SAMPLED) & (period.codes >= 0)
        own = self.codes[rows]
        periods = period.codes[rows]
        by_chance = _pairs(own) * _pairs(periods) / max(_pairs(np.zeros_like(own)), 1)
        return by_chance >= CHANCE_MEETINGS * max(_pairs(own * len(period.counts) + periods), 1)

    def is_pd(self) -> bool:
        return self.named(PD) and self.within(0, 100) and not self.is_discrete()

    def tracks(self, rows: Ints, defaulted: Flags) -> bool:
        """Return whether, as a fitted PD would, it is about the default rate in its lower and its upper half."""
        if not self.within(0, 1) or len(self.counts) <= 2 or self.named(RATIO):
            return False
        loans = pd.DataFrame({"value": self.values[rows], "defaulted": defaulted}).dropna()
        halves = loans.groupby(loans["value"] > loans["value"].median()).sum()
        ratios = halves["defaulted"] / halves["value"]
        return len(halves) == 2 and bool(ratios.between(0.5, 2).all() and ratios.max() < 1.5 * ratios.min())

    def moves_with(self, date: "ColumnGuess") -> bool:
        """Return whether it is the calendar under another name, as a day count or a serial number is."""
        if self.kind != "number" or len(self.counts) <= 2:
            return False
        step = len(self.values) // SAMPLED + 1
        both = pd.DataFrame({"own": self.values[::step], "date": date.values[::step]}).dropna()
        return bool(len(both) > 20 and abs(both.rank().corr().iloc[0, 1]) > 0.98)

    def special_values(self) -> list[int]:
        """Return up to three negative whole numbers in a column of otherwise positive amounts."""
        if self.kind != "number":
            return []
        negative = self.counts[(self.counts.index < 0) & (self.counts.index > HIGHEST_SAS_CODE)]
        codes = len(negative) <= 3 < len(self.counts) - len(negative) and (negative.index % 1 == 0).all()
        return sorted(map(int, negative.index)) if codes and (negative > 0.005 * len(self.values)).all() else []

    def unfit_as_feature(self, date: "ColumnGuess | None") -> str | None:
        """Return why the column should not be a feature, if so."""
        if self.is_id():
            return "an identifier"
        if self.named(PERSONAL) and len(self.counts) > MOST_KINDS:
            return "it names or identifies a person"
        if len(self.counts) + (self.filled < 1) < 2:
            return "the same for every loan"
        if self.is_date() or (date and self.moves_with(date)):
            return "a date, which a model cannot carry forward; derive an age from it if it was known in time"
        if self.named(r"^(time|period|(orig\w*|first|mat\w*) time)$"):
            return "a count of periods, which may follow the calendar"
        if isinstance(self.values, InputError):
            return self.values.problem
        if self.named(PREDICTION) or (self.named("score") and self.within(0, 1)):
            return "named like a model's output, which may have been fitted on these outcomes"
        if self.kind == "category":
            if {"train", "test"} <= {level.lower() for level in self.counts.index}:
                return "it marks a sample; to split by it, write `split: {column: NAME}`"
            if len(self.counts) > min(MOST_LEVELS, max(20, len(self.values) / 5)):
                return f"free text or an identifier, with {len(self.counts):,} different values"
            if len(self.counts) > 20 and np.mean([len(level) for level in self.counts.index]) > FREE_TEXT_LENGTH:
                return "free text"
        return None


def _pairs(codes: Ints) -> float:
    """Return how many pairs of rows have the same code."""
    rows_each = np.unique(codes, return_counts=True)[1].astype(float)
    return float(rows_each @ (rows_each - 1) / 2)
