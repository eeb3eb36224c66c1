"""Short labels for long names. No two names share one."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile

from pdbench.reporting.formatting import shortened

LONGEST_MODEL_NAME = 40
STUMPS = re.compile(r"(?:[_ ][^\W_]{0,11})?…(?:[^\W_]{0,11}[_ ])?")
WORD = re.compile(r"[^\W_]+|[\W_]")


def short_labels(names: Iterable[str], length: int) -> dict[str, str]:
    """Return each name's label, about this long at most. Names that would shorten alike keep the words that differ."""
    labels = {name: _between_words(name, length) for name in names}
    for alike in _sharing(labels):
        labels |= _by_difference(alike, length)
    for alike in _sharing(labels):
        labels |= {name: f"{labels[name]} ({number})" for number, name in enumerate(alike, 1)}
    return labels


def any_of(names: Iterable[str]) -> str:
    """Return a pattern for any of these names, standing as a word of its own."""
    longest_first = sorted(names, key=len, reverse=True)
    return rf"(?<!\w)(?:{'|'.join(map(re.escape, longest_first)) or '(?!)'})(?!\w)"


def _between_words(name: str, length: int) -> str:
    """Shorten a name, and drop the stumps of words on either side of the cut."""
    label = shortened(name, length)
    return label if label == name else STUMPS.sub("…", label)


def _sharing(labels: dict[str, str]) -> list[list[str]]:
    names = defaultdict(list)
    for name, label in labels.items():
        names[label].append(name)
    return [alike for alike in names.values() if len(alike) > 1]


def _in_common(lists: list[list[str]]) -> int:
    """Return how many words all the lists start with."""
    return sum(1 for _ in takewhile(lambda words: len(set(words)) == 1, zip(*lists, strict=False)))


def _by_difference(names: list[str], length: int) -> dict[str, str]:
    words = [WORD.findall(name) for name in names]
    before = _in_common(words)
    after = _in_common([each[before:][::-1] for each in words])
    opening = "".join(words[0][:before])
    if len(opening) > length // 3:
        opening = "".join(WORD.findall(opening[: length // 3 + 1])[:-1]).rstrip("_ ,-") + "…"
    differing = ("".join(each[before : len(each) - after]) for each in words)
    return {name: opening + shortened(own, length - len(opening)) for name, own in zip(names, differing, strict=True)}
