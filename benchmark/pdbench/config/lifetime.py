"""The `lifetime:` section, and `evaluation.capital`."""

import math
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pdbench.config import limits
from pdbench.config.data import Data, Source
from pdbench.config.models import Model, Scored
from pdbench.config.section import Name, Names, OneOrMore, Section, suggest
from pdbench.support.errors import InputError, Key

Horizon = Annotated[int, Field(ge=1, le=limits.HORIZON_MONTHS)]
AS_KNOWN, WEIGHTED, ACTUAL = "as known", "weighted", "actual path"
"""The names that tables give to the economy on each loan's date, the scenarios together, and what really followed."""


class Economy(Source):
    """A second file of economic series, with a row a month, quarter or year. Only `hazard` models read it."""

    path: str
    """The file, relative to the config."""
    date: Name
    """The column that names each row's period."""
    series: Names = Field(min_length=1, max_length=limits.SERIES)
    """The columns of figures."""
    lag_months: int = Field(1, ge=0, le=36)
    """Whole months from the end of a period until its figure is published."""


class Scenario(Section):
    """A course of the economy after each loan's date."""

    weight: float = Field(ge=0, le=1)
    """Its probability. The weights of all scenarios add up to 1."""
    series: dict[Name, dict[Horizon, float]] = {}
    """Per series, its level so many months ahead, as `{12: 7.5, 36: 6}`. Months between lie on straight lines from
    the level known on the loan's date. A series that is left out stays at that level."""
    accept_shift: Names = []
    """Series whose levels here are meant, though they look as if in other units than the file's."""


class Lifetime(Section):
    """Judge PDs over several horizons, with repayment as a competing risk."""

    horizons: Annotated[list[Horizon], OneOrMore] = Field(min_length=1, max_length=limits.HORIZONS)
    """Months, such as `[12, 24, 36]`."""
    age: Name | None = None
    """The feature that holds each row's months on book. A `hazard` model moves it on through the horizon."""
    entry_date: Name | None = None
    """With one row a loan: the day on which it was first seen, if that is later than `data.date`."""
    economy: Economy | None = None
    scenarios: dict[Name, Scenario] = Field({}, max_length=limits.SCENARIOS)
    """Courses of the economy, by name, under which expected loss is given."""

    @property
    def series(self) -> list[str]:
        return list(dict.fromkeys(self.economy.series)) if self.economy else []

    @property
    def moving(self) -> list[str]:
        """Return the features that are meant to change over time."""
        return [*self.series, *filter(None, [self.age])]

    @field_validator("horizons")
    @classmethod
    def _in_order(cls, horizons: list[int]) -> list[int]:
        return sorted(set(horizons))

    @model_validator(mode="after")
    def _scenarios_are_whole(self) -> Self:
        if not self.scenarios:
            return self
        if not self.economy:
            raise InputError("move economic series, and there are none. Add `economy:` beside them.", ("scenarios",))
        for name, scenario in self.scenarios.items():
            self._check_scenario(name, scenario)
        if not math.isclose(total := sum(each.weight for each in self.scenarios.values()), 1, abs_tol=0.0015):
            raise InputError(f"expected weights that add up to 1, but they come to {total:g}.", ("scenarios",))
        return self

    def _check_scenario(self, name: str, scenario: Scenario) -> None:
        if name in (AS_KNOWN, WEIGHTED, ACTUAL):
            raise InputError("is a name that pdbench gives to a row of its own. Choose another.", ("scenarios", name))
        longest = self.horizons[-1]
        for series, levels in scenario.series.items():
            key = ("scenarios", name, "series", series)
            if series not in self.series:
                raise InputError(f"is not among `economy.series`. {suggest(series, self.series)}", key)
            if (reach := max(levels, default=0)) < longest:
                problem = f"ends after {reach} months, short of the {longest}-month horizon."
                raise InputError(f"{problem} Add its level at month {longest}.", key)

    def check_against(self, data: Data, features: list[str], *, reads_economy: bool) -> None:
        if self.economy and not reads_economy:
            problem = "is read only by `hazard` models, and there is none. Add one, or remove it."
            raise InputError(problem, ("lifetime", "economy"))
        if data.target:
            raise InputError(
                "needs the time of each default, which `data.target` does not give. Use `data.default_date` or, in a "
                "panel, `data.default_when`.",
                ("lifetime",),
            )
        if self.age and self.age not in features:
            raise InputError(f"is not among the features. {suggest(self.age, features)}", ("lifetime", "age"))
        for name in self.series:
            if name in features or name in data.derive:
                problem = f"'{name}' is also a feature or a derived column of the loans. Rename one of them."
                raise InputError(problem, ("lifetime", "economy", "series"))


def check_model(model: Model, lifetime: Lifetime | None, data: Data, key: Key) -> None:
    """Check a `hazard` model, or a scored one with a `term_structure`."""
    key = (*key, "term_structure" if isinstance(model, Scored) else "type")
    if not lifetime:
        raise InputError("needs horizons to be judged over. Add `lifetime: {horizons: [12, 24, 36]}`.", key)
    if not isinstance(model, Scored):
        return
    if model.kind == "rank":
        raise InputError("is of PDs, and a `rank` gives none. Remove it, or change `kind`.", key)
    if (own := model.term_structure.get(data.horizon_months, model.column)) != model.column:
        problem = f"gives '{own}' for {data.horizon_months} months, but `column` holds the PDs of that horizon."
        raise InputError(f"{problem} Remove the entry, or change `data.horizon_months`.", key)


class Capital(Section):
    """Risk-weighted assets by the Basel IRB formulas."""

    asset_class: Literal["retail_mortgage", "retail_revolving", "retail_other", "corporate"]
    """The class whose correlation and floors apply."""
    maturity_years: float | None = Field(None, ge=1, le=5)
    """For `corporate`: the effective maturity. Default: 2.5."""
    sales_millions: float | None = Field(None, gt=0)
    """For `corporate`: the borrowers' yearly sales in millions of euros. Under 50, they lower the correlation."""
    pd_floor: float | None = Field(None, ge=0.0001, le=0.05)
    """The lowest PD used. Default: 0.001 for `retail_revolving`, and otherwise 0.0005."""
    lgd_floor: float | None = Field(None, ge=0, le=1)
    """The lowest LGD used. Default: 0.05 for `retail_mortgage`, and otherwise none."""

    @property
    def floors(self) -> tuple[float, float]:
        """Return the lowest PD and the lowest LGD."""
        lowest_pd = 0.001 if self.asset_class == "retail_revolving" else 0.0005
        lowest_lgd = 0.05 if self.asset_class == "retail_mortgage" else 0.0
        return self.pd_floor or lowest_pd, lowest_lgd if self.lgd_floor is None else self.lgd_floor

    @model_validator(mode="after")
    def _keys_match_class(self) -> Self:
        for key in ("maturity_years", "sales_millions"):
            if getattr(self, key) and self.asset_class != "corporate":
                raise InputError("applies only to `asset_class: corporate`. Remove it.", (key,))
        return self
