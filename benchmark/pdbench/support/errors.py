"""The two failures a user is told about without a traceback."""

from typing import Any

from pdbench.support.redaction import redact

Key = tuple[str | int, ...]


class InputError(ValueError):
    """The config or the data is wrong. The message says what was expected, what was found and what to do.

    `key` is the config key at fault, such as `("challengers", 0, "column")`; `place` is its file and line.
    A password in an address that the message quotes is left out.
    """

    def __init__(self, problem: str, key: Key = (), place: str = "") -> None:
        problem, place = redact(problem), redact(place)
        super().__init__(problem, key, place)
        self.problem, self.key, self.place = problem, key, place

    def __str__(self) -> str:
        dotted = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.key).lstrip(".")
        where = f"{self.place} {dotted}".strip()
        return f"{where}: {self.problem}" if where else self.problem


class PublishError(RuntimeError):
    """The run folder is complete, but MLflow did not take it."""

    results: Any = None
    """What `pdbench.run` would have returned."""
