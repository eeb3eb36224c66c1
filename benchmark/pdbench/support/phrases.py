"""Phrases that findings, verdicts and reports share."""

from collections.abc import Iterable


def in_words(names: Iterable[str], conjunction: str = "and") -> str:
    """Return one name or more as a list within a sentence.

    >>> in_words(["a", "b", "c"], "or")
    'a, b or c'
    """
    *first, last = names
    return f"{', '.join(first)} {conjunction} {last}" if first else last
