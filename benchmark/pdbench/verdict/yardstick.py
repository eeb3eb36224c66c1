"""One standard, and the light that it gives a measured value."""

from dataclasses import dataclass

from pdbench.config.standards import Standard
from pdbench.schema.catalogue import Metric
from pdbench.verdict.use import Use

RED, AMBER, NOT_ASSESSED, GREEN = WORST_FIRST = "red", "amber", "not assessed", "green"
IDEALS = {"one": 1.0, "zero": 0.0}


@dataclass(frozen=True)
class Yardstick:
    name: str
    metric: Metric
    standard: Standard

    def __str__(self) -> str:
        """Return a phrase such as 'Gini is amber under 0.2 and red under 0.1'."""
        lights = [RED] if self._limit(AMBER) == self._limit(RED) else [AMBER, RED]
        return f"{self.metric.label} is " + " and ".join(f"{light} {self.beyond(light)}" for light in lights)

    def is_past(self, light: str, value: float) -> bool:
        return self._badness(value) > self._badness(self._limit(light))

    def excludes_sound(self, lower: float, upper: float) -> bool:
        """Return whether an interval lies wholly off the ideal value or, where there is none, past the amber limit."""
        if (ideal := IDEALS.get(self.metric.better)) is not None:
            return not lower <= ideal <= upper
        return self.is_past(AMBER, lower) and self.is_past(AMBER, upper)

    def excludes_red(self, lower: float, upper: float) -> bool:
        return not self.is_past(RED, lower) and not self.is_past(RED, upper)

    def beyond(self, light: str, named: str = "") -> str:
        """Return a phrase such as 'under 0.1', with `named` before the limit."""
        limit = self._limit(light)
        if self.metric.better == "one":
            return f"outside {named}{1 / limit:.2f} to {limit:.2f}"
        written = f"{100 * limit:g}%" if self.metric.unit == "rate" else f"{limit:,.10g}"
        if self.metric.better == "zero":
            return f"beyond {named}±{written}"
        return f"{'under' if self._is_floor else 'over'} {named}{written}"

    def _limit(self, light: str) -> float:
        return self.standard.amber if light == AMBER and self.standard.amber is not None else self.standard.red

    def _badness(self, value: float) -> float:
        """Return the value on a scale on which higher is worse."""
        if self.metric.better == "one":
            return max(value, 1 / value) if value > 0 else float("inf")
        if self.metric.better == "zero":
            return abs(value)
        return -value if self._is_floor else value

    @property
    def _is_floor(self) -> bool:
        better = self.metric.better
        return better == "higher" or (better == "neither" and self._limit(RED) < self._limit(AMBER))


def yardsticks(use: Use) -> list[Yardstick]:
    return [
        Yardstick(name, use.catalogue[name], standard)
        for name, standard in use.config.standards.items()
        if standard and use.covers(standard.use)
    ]
