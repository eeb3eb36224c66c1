"""The two failures a user is told about without a traceback, and the advice that one of them carries."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from pdbench.support.redaction import redact

Key = tuple[str | int, ...]


class Setting(NamedTuple):
    """A key that an error advises, with its value if there is one to advise."""

    key: str
    value: object = None

    def in_config(self) -> str:
        return f"`{self.key}`" if self.value is None else f"`{self.key}: {self.value}`"


class Advice:
    """Words that name settings, which a config and a command line spell differently. Plain text is joined with `+`.

    >>> advice = "Row 9 is a total. " + Advice("Add {}.", Setting("footer_rows", 1))
    >>> advice.spelt(Setting.in_config)
    'Row 9 is a total. Add `footer_rows: 1`.'
    """

    def __init__(self, words: str, *settings: Setting) -> None:
        """Each `{}` in `words` stands for the next setting."""
        opening, *texts_after = words.split("{}")
        self.parts: list[str | Setting] = [opening]
        for setting, text in zip(settings, texts_after, strict=True):
            self.parts += [setting, text]

    def __add__(self, other: "str | Advice") -> "Advice":
        joined = Advice("")
        joined.parts = self.parts + (other.parts if isinstance(other, Advice) else [other])
        return joined

    def __radd__(self, text: str) -> "Advice":
        return Advice("") + text + self

    @property
    def keys(self) -> set[str]:
        return {part.key for part in self.parts if isinstance(part, Setting)}

    def spelt(self, spell: Callable[[Setting], str]) -> str:
        return "".join(spell(part) if isinstance(part, Setting) else part for part in self.parts)


class InputError(ValueError):
    """The config or the data is wrong. The message says what was expected, what was found and what to do.

    `key` is the config key at fault, such as `("challengers", 0, "column")`; `place` is its file and line.
    `problem` spells advice as a config does; `advice` is the same message, for a command to spell its own way.
    A password in an address that the message quotes is left out.
    """

    def __init__(self, problem: str | Advice, key: Key = (), place: str = "") -> None:
        self.advice = Advice("") + problem
        self.problem = redact(self.advice.spelt(Setting.in_config))
        self.key = key
        self.place = redact(place)
        super().__init__(self.problem, self.key, self.place)

    def __str__(self) -> str:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key).lstrip(".")
        where = f"{self.place} {dotted}".strip()
        return f"{where}: {self.problem}" if where else self.problem


@contextmanager
def under(key: Key) -> Iterator[None]:
    """Take the key of an `InputError` raised inside as relative to this section of the config."""
    try:
        yield
    except InputError as error:
        raise InputError(error.advice, (*key, *error.key), error.place) from None


class PublishError(RuntimeError):
    """The run folder is complete, but MLflow did not take it."""

    results: Any = None
    """What `pdbench.run` would have returned."""
