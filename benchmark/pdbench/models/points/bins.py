"""One row of a table of points, and the questions that name it."""

from dataclasses import dataclass

from pdbench.support.errors import InputError

NO_BIN = -1


@dataclass(frozen=True)
class Bin:
    label: str
    points: float
    row: int
    """As a spreadsheet shows it."""

    def __str__(self) -> str:
        return f"{self.label!r:.80} in row {self.row}"


def question(feature: str, problem: str) -> InputError:
    return InputError(f"for '{feature}', {problem}", ("table",))
