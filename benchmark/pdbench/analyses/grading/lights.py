"""Traffic lights, and the table of back-tests that carries them."""

from collections.abc import Callable
from typing import NamedTuple

import pandas as pd

from pdbench.analyses.slicing.slices import Slice
from pdbench.config import Config
from pdbench.config.judging import Limits
from pdbench.metrics.backtests import Backtest
from pdbench.metrics.sample import Undefined
from pdbench.metrics.uncertainty import Estimate
from pdbench.schema.tables import MODEL, TableSchema, number, text


class Light(NamedTuple):
    """A row of the table of back-tests."""

    model: str
    grade: str
    test: str
    statistic: float | None = None
    p_value: float | None = None
    light: str | None = None
    note: str | None = None
    detectable: float | None = None


def light_above(value: float, limits: Limits) -> str:
    return "red" if value > limits.red else "amber" if value > limits.amber else "green"


def light_below(p_value: float, limits: Limits) -> str:
    return "red" if p_value < limits.red else "amber" if p_value < limits.amber else "green"


class Battery:
    """One model's back-tests. Each becomes a metric of its slice, and a row of the table with its light."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.rows: list[Light] = []

    def run(
        self,
        part: Slice,
        test: str,
        function: Callable[[], Backtest | float],
        *,
        floor: float = 0.0,
        catches: Callable[[], float] | None = None,
        if_green: str | None = None,
    ) -> None:
        """Record the test, or why it is undefined. The light takes the p-value to be at least `floor`.

        `catches` gives the smallest fault that the light would show, and `if_green` is a note on a green one.
        """
        try:
            result = function()
        except Undefined as reason:
            self.skip(part, test, reason)
            return
        statistic, p_value = result if isinstance(result, Backtest) else (None, result)
        part.record(self.model, test, Estimate(p_value, p_value=p_value))
        light = light_below(max(p_value, floor), part.config.evaluation.backtests.p_value)
        row = Light(self.model, part.place.segment, test, statistic, p_value, light)
        row = row._replace(note=if_green) if light == "green" else row
        try:
            self.rows.append(row._replace(detectable=catches() if catches else None))
        except Undefined as reason:
            self.rows.append(row._replace(note=f"This test {reason}"))

    def skip(self, part: Slice, test: str, reason: Undefined) -> None:
        part.record(self.model, test, reason)
        self.rows.append(Light(self.model, part.place.segment, test, note=str(reason)))

    def index(self, part: Slice, name: str, value: float, limits: Limits) -> None:
        part.record(self.model, name, value)
        self.rows.append(Light(self.model, part.place.segment, name, value, light=light_above(value, limits)))


def backtests_table(batteries: list[Battery]) -> pd.DataFrame:
    return pd.DataFrame([row for battery in batteries for row in battery.rows])


def is_two_sided(config: Config) -> bool:
    return config.evaluation.backtests.purpose != "capital"


def level_of(config: Config) -> float:
    """Return the chance of an amber or red light for understated risk, when the PDs are true."""
    return config.evaluation.backtests.p_value.amber / (2 if is_two_sided(config) else 1)


LIGHTS = TableSchema(
    "backtests",
    "Each back-test, with its traffic light.",
    {
        **MODEL,
        "grade": text("The grade, or `all`."),
        "test": text("Its metric's name."),
        "statistic": number("The test statistic, or the index."),
        "p_value": number("One-sided or two-sided, by the purpose of the back-tests."),
        "light": text("`green`, `amber` or `red`."),
        "note": text("Why the test is undefined, or what it could not have caught."),
        "detectable": number(
            "The true default rate, as a multiple of the PD, at which the light would leave green four times in five. "
            "For `auc_test`, the fall in Gini."
        ),
    },
)
