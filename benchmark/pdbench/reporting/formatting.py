"""Numbers and users' text as a reader sees them, the same in every format."""

import datetime
import re
from typing import NamedTuple

EPOCH = datetime.date(1970, 1, 1)
SMALLEST_P_VALUE = 0.001
BETTER = {"higher": "higher", "lower": "lower", "zero": "nearer 0", "one": "nearer 1", "neither": None}
# Characters that XML refuses, that steer a terminal, or that reverse the text after them.
UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Style(NamedTuple):
    python: str
    excel: str


STYLES = {
    "number": Style("z,.3f", "0.000"),
    "loss": Style("z.5f", "0.00000"),
    "rate": Style("z.2%", "0.00%"),
    "share": Style("z.1%", "0.0%"),
    "ratio": Style("z,.2f", "0.00"),
    "p_value": Style(".3f", f'[<{SMALLEST_P_VALUE}]"<{SMALLEST_P_VALUE}";0.000'),
    "variance": Style(".3e", "0.000E+00"),
    "money": Style("z,.0f", "#,##0"),
    "count": Style("z,.0f", "#,##0"),
    "plain": Style("z,.6g", "General"),
}


def figure(value: float, unit: str, size: float = 0) -> str:
    """Return a number at the precision of its unit. Numbers read together share the `size` of the largest."""
    size = size or abs(value)
    if unit == "p_value" and value < SMALLEST_P_VALUE:
        return f"<{SMALLEST_P_VALUE}"
    if unit == "rate" and 0 < size < 0.001:  # the best grades' PDs would all read 0.00% or 0.01%
        return f"{value:z.3%}".replace("-", "−")
    if unit == "money" and size < 100 and size != round(size):  # a book without exposures counts in loans
        unit = "ratio"
    return format(value, STYLES[unit].python).replace("-", "−")


def day(days: float) -> datetime.date:
    """Return the date that a chart's axis holds as days since 1970."""
    return EPOCH + datetime.timedelta(days=int(days))


def count(number: float, noun: str) -> str:
    return f"{number:,.0f} {noun}{'' if number == 1 else 's'}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def shortened(text: str, length: int) -> str:
    """Cut the middle to fit a width in average letters, since long names tend to differ at one end or the other."""
    text = " ".join(text.split())
    if breadth(text) <= length + 1:
        return text
    half = int(length * len(text) / breadth(text)) // 2
    return f"{text[:half]}…{text[-(half - 1) :]}"


def breadth(text: str) -> float:
    """Return a line's width in average letters. Capitals and the scripts of East Asia are wider."""
    return sum(1.8 if each > "\u2e7f" else 1.3 if each.isupper() else 1 for each in text)


def printable(text: str) -> str:
    return UNPRINTABLE.sub("\ufffd", text)
