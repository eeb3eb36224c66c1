"""Numbers and ranges as people write them in a table of points: `[25, 35)`, `25-34`, `<=25`, `35+`, `low - 25`."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import NamedTuple

from pdbench.data.sources.decimal_marks import WHOLE_PART
from pdbench.schema.loans import SAS_MISSING

DIGITS = r"(?:\d(?:[\d.,']*\d)?(?: \d{3})*(?:[.,]\d+)?|\.\d+)"
AMOUNT = rf"[-+]?{DIGITS}(?:e[-+]?\d{{1,3}})?(?: ?%|k)?"
LOWEST = "-inf(?:inity)?|low(?:est)?|min"
HIGHEST = r"\+?inf(?:inity)?|high(?:est)?|max"
A = f"(?P<a>{AMOUNT}|{LOWEST})"
B = f"(?P<b>{AMOUNT}|{HIGHEST})"
NAME = r"(?:[^\W\d][\w .]*? ?)"
SPELLINGS = {
    "[−–—‑]": "-",
    "≤|=<": "<=",
    "≥|=>": ">=",
    "∞": "inf",
    "’": "'",
    r"[$€£¥₹] ?|(?<=\d) ?(?:years?|yrs?|months?|days?)\b": "",
    r"\b(?:less than or equal to|at most|up to and including|up to)(?= [-+.\d])": "<=",
    r"\b(?:(?:greater|more) than or equal to|at least)(?= [-+.\d])": ">=",
    r"\b(?:less than|fewer than|under|below)(?= [-+.\d])": "<",
    r"\b(?:more than|greater than|over|above)(?= [-+.\d])": ">",
    r" (?:or|and|&) (?:more|over|above|higher|older|up)$| plus$": "+",
    r"^(.*) (?:or|and|&) (?:less|fewer|under|below|lower|younger)$": r"<=\1",
    r"^between (.*) and ": r"\1 to ",
    r"^from (.* to )": r"\1",
}
# `lo` and `hi` hold the sign that says whether the end is in the range. Without one, the range only implies so.
FORMS = [
    rf"(?P<lo>[\[(\]]) ?{A} ?(?:{between}) ?{B} ?(?P<hi>[\])\[])" for between in (", |;|~|\\.\\.|to", ",", "-")
] + [
    rf"{A} ?(?P<lo><=?) ?{NAME}(?P<hi><=?) ?{B}",
    rf"{NAME}?(?P<lo>>=?) ?{A} ?(?:and|&|,|to|-)? ?{NAME}?(?P<hi><=?) ?{B}",
    rf"(?:(?P<lo>>=?) ?)?{A} ?(?:-|to|~|\.\.) ?(?:(?P<hi><=?) ?)?{B}",
    rf"{A} ?(?P<lo><) ?- ?(?:(?P<hi><) ?)?{B}",
    rf"{NAME}?(?P<hi><=?) ?{B}",
    rf"{NAME}?(?P<lo>>=?) ?{A}",
    rf"{A} ?(?P<lo><=?) ?{NAME}",
    rf"{A} ?\+",
]
HELD = {"lo": ("[", "<=", ">="), "hi": ("]", "<=")}
LONGEST = 120  # characters; a longer text is no range, and would keep the patterns busy


class End(NamedTuple):
    value: float
    held: bool = True
    implied: bool = False
    """Whether it is held only for want of a sign, as the ends of `25-35` are."""
    unit: float = 1.0
    """The value of its last written digit."""


class Range(NamedTuple):
    lower: End
    upper: End


class TwoReadings(Exception):
    """A number such as 1.250, in a table that does not show its decimal mark."""


def tidy(text: str) -> str:
    text = " ".join(text.casefold().split())
    for written, meant in SPELLINGS.items():
        text = re.sub(written, meant, text)
    return text


def written_ends(text: str) -> dict[str, str | None] | None:
    """Return the ends `a` and `b` of a range and their signs `lo` and `hi`, or None if the text is no range."""
    if len(text) > LONGEST:
        return None
    text = tidy(text)
    return next((match.groupdict() for form in FORMS if (match := re.fullmatch(form, text))), None)


def read_range(text: str, mark: str | None) -> Range | None:
    if not (written := written_ends(text)):
        return None
    lower, upper = written.get("a") or "low", written.get("b") or "high"
    if upper.endswith("%") and lower[-1].isdigit():  # as in 10-20%
        lower += "%"
    ends = []
    for number, side in ((lower, "lo"), (upper, "hi")):
        if not (end := read_number(number, mark)):
            return None
        sign = written.get(side)
        ends.append(end._replace(held=not sign or sign in HELD[side], implied=not sign))
    return Range(*ends)


def read_code(text: str, mark: str | None) -> End | None:
    """Return the one value that a text such as `-9`, `= 0` or SAS's `.A` names."""
    if text.upper() in SAS_MISSING:
        return End(SAS_MISSING[text.upper()])
    text = tidy(text).lstrip("= ") if len(text) <= LONGEST else ""
    is_list = mark != "," and "," in text and not _readings(text).get(".")
    return read_number(text, mark) if re.fullmatch(AMOUNT, text) and not is_list else None


def read_number(text: str, mark: str | None) -> End | None:
    if re.fullmatch(f"{LOWEST}|{HIGHEST}", text):
        return End(-math.inf if re.fullmatch(LOWEST, text) else math.inf)
    readings = _readings(text)
    if len(set(readings.values())) > 1:
        if mark is None:
            raise TwoReadings(text)
        readings = {mark: readings[mark]}
    for digits in readings.values():
        number = Decimal(digits).scaleb({"%": -2, "k": 3}.get(text[-1], 0))
        unit = 10.0 ** min(int(number.as_tuple().exponent), 0)
        return End(float(number), unit=unit)
    return None


def shown_mark(texts: Iterable[str]) -> str | None:
    """Return the decimal mark that the ends of these ranges show, if they show one."""
    ends = (each.get(end) for each in map(written_ends, texts) if each for end in "ab")
    marks = {mark for readings in map(_readings, filter(None, ends)) if len(readings) == 1 for mark in readings}
    return marks.pop() if len(marks) == 1 else None


def _readings(text: str) -> dict[str, str]:
    """Return the number in plain digits under each decimal mark that fits it."""
    match = re.fullmatch(r"([-+]?)([\d.,' ]+?)(e[-+]?\d+)?(?: ?%|k)?", text)
    if not match:
        return {}
    sign, digits, exponent = match.groups("")
    return {
        mark: sign + re.sub(rf"[^\d{mark}]", "", digits).replace(",", ".") + exponent
        for mark, whole in WHOLE_PART.items()
        if re.fullmatch(rf"(?:{whole})(?:[{mark}]\d*)?|[{mark}]\d+", digits)
    }
