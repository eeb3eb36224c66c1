"""Guess what each column of an unknown file is for, from its name and its values."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdbench.data.dates import holds_dates, read_dates
from pdbench.data.features import read_feature
from pdbench.data.levels import label_key, read_levels
from pdbench.data.numbers import NO_VALUE
from pdbench.data.table import Column
from pdbench.errors import InputError

# Each is matched against whole words of a column's name.
OUTCOME = (
    r"^(is )?(default(ed)?|bad)( flag)?$|target",
    r"default(ed)?|bad|dflt|charged? ?off",
    "outcome|status|label|y|performance|class",
)
EARLIER = r"prior|prev\w*|past|hist\w*|ever|on file"
REVERSED = r"good|paid|repaid"
DATE = r"date|dt|d|month|period|vintage|cohort|yyyymm|datum"
LOAN_DATE = r"orig\w*|issued?|approv\w*|appl\w*|snapshot|report\w*|as ?of|obs\w*|start|disburs\w*|vintage|cohort"
LATER_DATE = r"last|next|end|matur\w*|clos\w*|birth|dob|earliest|first"
DEFAULT_DATE = r"default\w*|charge[d ]*off|writ\w+ ?off"
ID = r"id|key|uuid|ref|reference|(loan|account|acct|contract|customer|client|application) (no|nr|num|number)"
OBLIGOR = r"customer|cust|borrower|obligor|client|member|counterparty"
PD = r"pd|prob|proba|probability"
WEIGHT = r"^(sampl\w+ )?(weight|wgt)$"
EXPOSURE = r"^(exposure|ead|balance|amount|loan amo?u?nt)$"

BAD_LABEL = re.compile(r"charged?.?off|chgoff|\bdefault(ed)?\b|^bad$|writ\w+.off")
GOOD_LABEL = re.compile(r"fully paid|paid (in full|off)|\b(no|non|not).?default|^((re)?paid|pif|good|performing)$")
FLAGS = ({"0", "1"}, {"false", "true"}, {"no", "yes"}, {"n", "y"})  # each sorts with its "no" first
MOST_LABELS, MOST_LEVELS = 20, 200
FREE_TEXT_LENGTH = 60


@dataclass
class Profile:
    column: Column

    @cached_property
    def words(self) -> str:
        return " ".join(re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", self.column.name)).lower()

    def named(self, pattern: str) -> bool:
        return re.search(rf"\b(?:{pattern})\b", self.words) is not None

    @cached_property
    def values(self) -> Any:
        """Return days, numbers or a categorical, or the error that says why the column is none of them."""
        if self.named(DATE):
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
    def counts(self) -> pd.Series:
        """Return how often each value occurs, blanks aside."""
        return pd.Series(self.values).value_counts()

    @property
    def filled(self) -> float:
        return float(self.counts.sum() / len(self.values))

    def is_loan_date(self) -> bool:
        later = self.named(f"{LATER_DATE}|{DEFAULT_DATE}")
        return self.kind == "date" and self.filled > 0.9 and len(self.counts) > 1 and not later

    def is_named_loan_date(self) -> bool:
        return self.named(LOAN_DATE) and self.is_loan_date()

    def is_outcome(self, words: str, bad: Sequence[str]) -> bool:
        return self.named(words) and not self.named(EARLIER) and self.as_target(bad) is not None

    def as_target(self, given_bad: Sequence[str] = ()) -> str | dict[str, Any] | None:
        """Return the column as a config's `target`, if it holds a flag or labels that say default and good."""
        if self.kind == "date" or (self.kind != "unreadable" and not 2 <= len(self.counts) <= MOST_LABELS):
            return None
        levels = read_levels(self.column).categories
        labels = {label_key(level): level for level in levels if level.lower() not in NO_VALUE}
        if given_bad:
            bad = labels.keys() & map(label_key, given_bad)
            good = labels.keys() - bad
        elif labels.keys() in FLAGS:
            no, yes = sorted(labels)
            bad, good = ({no}, {yes}) if self.named(REVERSED) and not self.named("bad|not") else ({yes}, {no})
            if bad <= {"1", "true"}:
                return self.column.name
        else:
            good = set(filter(GOOD_LABEL.search, labels))
            bad = set(filter(BAD_LABEL.search, labels)) - good
        lists = {"bad": bad, "good": good, "exclude": labels.keys() - bad - good}
        listed = {kind: [labels[key] for key in sorted(keys)] for kind, keys in lists.items() if keys}
        return {"column": self.column.name, **listed} if bad and good and len(labels) <= MOST_LABELS else None

    def is_id(self) -> bool:
        if self.kind == "date":
            return False
        named = self.named(f"{ID}|^({OBLIGOR})$")
        if self.kind == "unreadable":
            return named
        rows, count = len(self.values), len(self.counts)
        named = named and count > min(MOST_LEVELS, rows / 20)  # a branch_id with a few values is a category
        if self.kind == "category":
            return named
        values = self.counts.index.to_numpy()
        return bool((values % 1 == 0).all() and (named or (count == rows and np.ptp(values) < 2 * rows)))

    def is_pd(self) -> bool:
        return self.kind == "number" and self.named(PD) and len(self.counts) > 2 and self.within(0, 100)

    def within(self, low: float, high: float) -> bool:
        return self.kind == "number" and bool(low <= self.counts.index.min() and self.counts.index.max() <= high)

    def special_values(self) -> list[int]:
        """Return up to three negative whole numbers in a column of otherwise positive amounts."""
        if self.kind != "number":
            return []
        negative = self.counts[(self.counts.index < 0) & (self.counts.index > -1e30)]
        codes = len(negative) <= 3 < len(self.counts) - len(negative) and (negative.index % 1 == 0).all()
        return sorted(map(int, negative.index)) if codes and (negative > 0.005 * len(self.values)).all() else []

    def unfit_as_feature(self) -> str | None:
        """Return why the column should not be a feature, if so."""
        if self.is_id():
            return "an identifier"
        if isinstance(self.values, InputError):
            return self.values.problem
        if len(self.counts) + (self.filled < 1) < 2:
            return "the same for every loan"
        if self.kind == "date":
            return "a date, which a model cannot carry forward; derive an age from it if it was known in time"
        if self.kind == "category":
            if len(self.counts) > min(MOST_LEVELS, max(20, len(self.values) / 5)):
                return f"free text or an identifier, with {len(self.counts):,} different values"
            if len(self.counts) > 20 and np.mean([len(level) for level in self.counts.index]) > FREE_TEXT_LENGTH:
                return "free text"
        return None
