"""The `evaluation.supervisory:` section."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pdbench.config import limits
from pdbench.config.data import Expression, FirstDay, LastDay
from pdbench.config.section import Name, Section
from pdbench.support.errors import InputError, Key

SUPERVISORY: Key = ("evaluation", "supervisory")
MARKS = ("outdated", "transferred", "deficient", "override", "technical_default", "other_model")


class Initial(Section):
    """The champion at its initial validation. The ECB's tests take these values as fixed."""

    auc: float | None = Field(None, gt=0, le=1)
    """AUC on the grades, above 0.5. Default: that of the champion's `initial_gini`."""
    auc_variance: float | None = Field(None, ge=0)
    """Its variance, which is reported and not used."""
    grades: list[Annotated[float, Field(ge=0)]] | None = Field(None, min_length=2, max_length=limits.GRADES)
    """Customers in each grade, safest first."""
    cv: float | None = Field(None, ge=0)
    """Instead of `grades`: the coefficient of variation of those counts, on today's number of grades."""
    customers: int | None = Field(None, ge=1)
    """Customers in the sample. Default: the sum of `grades`."""
    start: FirstDay | None = None
    """First day of the sample's period."""
    end: LastDay | None = None
    """Its last day."""

    @model_validator(mode="after")
    def _one_concentration(self) -> Self:
        if self.grades and self.cv is not None:
            raise InputError("says the same as `grades`. Give only one of the two.", ("cv",))
        if self.grades and not any(self.grades):
            raise InputError("holds no customer. Give the count in each grade, safest first.", ("grades",))
        return self

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.auc is not None and self.auc <= 0.5:
            problem = f"expected an AUC above 0.5, which is chance, but found {self.auc:g}."
            raise InputError(f"{problem} If that is a Gini, write {(1 + self.auc) / 2:g}.", ("auc",))
        if self.start and self.end and self.end < self.start:
            raise InputError(f"expected a day after `start`, {self.start}, but found {self.end}. Swap them.", ("end",))
        return self


class Supervisory(Section):
    """What a supervisor's tests of the champion need beyond its grades and outcomes. Every key is optional."""

    start: FirstDay | None = None
    """The month of the snapshot that opens the ECB's one-year period. Default: the latest with a year of outcomes."""
    outdated_when: Expression | None = None
    """The SQL condition, or 0/1 column, for a rating or financial statement that is out of date."""
    transferred_when: Expression | None = None
    """The same, for a rating taken over from a third party."""
    deficient_when: Expression | None = None
    """The same, for an exclusion owed to the rating process. A customer with no rating is one already."""
    override_when: Expression | None = None
    """The same, for an overridden rating. Default: where `before_overrides` differs from the final one."""
    technical_default_when: Expression | None = None
    """The same, for a default that is only technical. With `data.default_when` it marks the months in default."""
    other_model_when: Expression | None = None
    """The same, for a customer that has moved to another model or method by the end of the period."""
    before_overrides: Name | None = None
    """A column of the `scored` champion's own output, written like its final one. A blank means no override."""
    initial: Initial = Initial()

    @property
    def conditions(self) -> dict[str, str]:
        """Return the conditions that are given, by what they mark."""
        return {mark: condition for mark in MARKS if (condition := getattr(self, f"{mark}_when"))}
