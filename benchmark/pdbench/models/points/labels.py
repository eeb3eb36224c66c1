"""What a bin's label lists: levels, ranges or codes, and the words for missing and for all other values."""

import re
from collections.abc import Container, Iterable
from typing import NamedTuple

from pdbench.schema.loans import MISSING_LEVEL

OTHER_LEVELS = "(other)"
MISSING = (MISSING_LEVEL,)
OTHER = (OTHER_LEVELS, "(unseen)", "(rare or unseen)")
# Each group counts only where no label is in an earlier one, since most of these words may be levels too.
FOR_MISSING = [MISSING, ("missing", "null", "is null", "blank", "empty", "no value"), ("na", "n/a", "nan", "#n/a", ".")]
FOR_OTHER = [
    OTHER,
    ("all other", "all others", "any other", "all else", "anything else", "otherwise", "else"),
    ("other", "others", "rest"),
]
SPECIAL = ("special", "(special)")
WORDS = tuple(word for words in (*FOR_MISSING, *FOR_OTHER, SPECIAL) for word in words)

IN_QUOTES = '"(?:[^"]|"")*"'
QUOTED = rf"{IN_QUOTES}|'(?:[^'\\]|\\.)*'"
# How NumPy and pandas print the levels of optbinning's bins.
ARRAY = re.compile(r"(?:<\w+>\s*)?\[(.*?)\](?:\s*(?:Length|Categories)\b.*)?", re.DOTALL)
CUT_SHORT = re.compile(r"""(?:['"],?\s+\.\.\.,?\s+['"])|(?:, .* and [\d,]+ more$)""")
NOT_PLAIN = re.compile(r"""[,;|/"]| or |^['=@]|^[-+](?![\d.]+$)|^\(.*\)$|^\[(?![a-z])| and [\d,]+ more$""")


class Item(NamedTuple):
    text: str
    quoted: bool = False
    """A quoted text is a level, whatever it looks like."""

    def is_one_of(self, words: tuple[str, ...]) -> bool:
        return not self.quoted and self.text.casefold() in words


def join_levels(levels: Iterable[str], separator: str) -> str:
    """Return a label from which `listed` and `loosely_listed` give the levels back.

    >>> print(join_levels(["own", "rent, furnished", "=1+1"], "|"))
    own|"rent, furnished"|"=1+1"
    """
    return separator.join(_quoted(level) if NOT_PLAIN.search(level) else level for level in levels)


def _quoted(level: str) -> str:
    return '"' + level.replace('"', '""') + '"'


def listed(label: str) -> list[Item]:
    """Return what the label surely lists: the items of an array, or those between bars."""
    return _of_array(label) or _split(label, r"\||%,%")


def loosely_listed(label: str) -> list[Item]:
    """Return what it lists if commas and semicolons are separators too, and no part of a level."""
    items = listed(label)
    return items if len(items) > 1 or items[0].quoted else _split(label, "[,;]")


def as_spoken(label: str, levels: Container[str] = ()) -> list[Item]:
    """Return what it lists at the very loosest, as in `own or rent` and `own/rent`. No known level is split."""
    items = []
    for item in [Item(label)] if label in levels else loosely_listed(label):
        is_whole = item.quoted or item.text in levels or item.is_one_of(WORDS)
        items += [item] if is_whole else _split(item.text, " or |/")
    return items


def _of_array(label: str) -> list[Item]:
    if not (array := ARRAY.fullmatch(label)):
        return []
    inside = re.sub(rf"np\.\w+\(({QUOTED}|[^()]*)\)", r"\1", array[1]).strip()
    if not re.sub(rf"{QUOTED}|[\s,]", "", inside):
        return [Item(re.sub(r"\\(.)", r"\1", each[1:-1]), True) for each in re.findall(QUOTED, inside)]
    words = re.split(r"[\s,]+", inside)
    is_interval = len(words) == 2 and "," in inside and label.endswith("]")
    if not is_interval and all(re.fullmatch(r"-?\d+\.?\d*|True|False", word) for word in words):
        return [Item(word.removesuffix(".")) for word in words]
    return []


def _split(label: str, separator: str) -> list[Item]:
    items = []
    for match in re.finditer(rf"\s*(?:({QUOTED})|((?:{IN_QUOTES}|.)*?))\s*(?:{separator}|$)", label, re.DOTALL):
        if quoted := match[1]:
            items.append(Item(quoted[1:-1].replace('""', '"'), True))
        elif match[2]:
            items.append(Item(match[2]))
    return items or [Item(label)]
