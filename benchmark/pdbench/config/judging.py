"""The `evaluation:` and `decision:` sections."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pdbench.config import limits
from pdbench.config.lifetime import Capital
from pdbench.config.own_metrics import OwnMetric
from pdbench.config.section import Name, Names, OneOrMore, Section
from pdbench.config.standards import Uses
from pdbench.config.supervisory import Supervisory
from pdbench.support.errors import InputError


class Ece(Section):
    """The bins behind ECE and reliability curves."""

    bins: int = Field(10, ge=1, le=100)
    """Number of bins."""
    binning: Literal["quantile", "uniform"] = "quantile"
    """Equal shares of loans, never splitting tied PDs, or equal widths."""


class Payout(Section):
    """The stakes of the payout game."""

    per_bad: float = Field(100, ge=0)
    """Won by the model with the higher PD when a loan defaults."""
    per_good: float = Field(50, ge=0)
    """Won by the model with the lower PD when it does not."""
    currency: str = Field("", max_length=20)
    """Shown beside every amount."""
    binning: Literal["quantile", "uniform"] = "quantile"
    """Bands of the payout curves: equal shares of loans, or 0.05 wide."""


class Money(Section):
    """The economics of approving a loan."""

    margin: float | None = Field(None, gt=0)
    """Earned on a good loan, as a share of its exposure. Default: the margin that breaks even at the cut-off."""
    cutoff: float | None = Field(None, gt=0, lt=1)
    """Loans with a PD at or below this are approved. Default: the break-even PD, margin / (margin + LGD), or
    with no margin the PD at twice the test loans' odds of default."""
    approval_rate: float = Field(0.8, gt=0, lt=1)
    """The share approved by both models when swap sets are counted."""


class Limits(Section):
    """Where a traffic light changes."""

    amber: float = Field(gt=0)
    """Past this the light is amber."""
    red: float = Field(gt=0)
    """Past this it is red."""


class Backtests(Section):
    """Back-tests by grade, and their traffic lights."""

    purpose: Literal["capital", "provisions", "pricing"] = "capital"
    """`capital` tests only for understated risk; `provisions` and `pricing` test both ways."""
    correlation: float = Field(0.05, gt=0, lt=1)
    """Asset correlation assumed by the Vasicek test and the correlated Pluto-Tasche bound."""
    year_correlation: float = Field(0.3, ge=0, le=0.9)
    """Correlation of one year's economy with the next: in that bound, and the least in a long-run rate's margin."""
    bound_confidence: float = Field(0.9, ge=0.5, lt=1)
    """Level of the Pluto-Tasche bounds."""
    initial_gini: dict[Name, Annotated[float, Field(ge=-1, le=1)]] = {}
    """Per model, its Gini (2·AUC − 1) when first validated: the baseline of `gini_fall` and of the AUC test.
    Default: for `monitor`, its Gini on the study's test loans; in a study, the AUC test takes the training window's."""
    p_value: Limits = Limits(amber=0.05, red=0.01)
    """A test's light changes when its p-value falls below these."""
    psi: Limits = Limits(amber=0.10, red=0.25)
    """PSI's light changes when it rises above these, and above what sampling explains."""
    concentration: Limits = Limits(amber=0.5, red=0.7)
    """The concentration index's light changes when it rises above these."""

    @model_validator(mode="after")
    def _amber_comes_first(self) -> Self:
        if not self.p_value.red <= self.p_value.amber < 1:
            raise InputError("expected fractions with `red` at or below `amber`, such as 0.01 and 0.05.", ("p_value",))
        for key in ("psi", "concentration"):
            if getattr(self, key).red < getattr(self, key).amber:
                raise InputError("`red` must be at or above `amber`. Swap them.", (key,))
        return self


class Cohorts(Section):
    """The cohort monitor."""

    period: Literal["month", "quarter", "year"] | None = None
    """Length of a cohort. Default: the shortest that gives at most 36 cohorts, with 50 defaults each on average."""
    shift_tolerance: float = Field(0.1, ge=0)
    """The smallest shift or curvature that matters, in log-odds: 0.1 moves the odds of default by about a tenth."""
    bend_tolerance: float = Field(0.2, ge=0)
    """The smallest distance of the calibration slope from 1 that matters."""
    refit_defaults: int = Field(300, ge=1)
    """`monitor --refit` uses the fewest latest mature cohorts that hold this many defaults."""


class Evaluation(Section):
    """How PDs are measured."""

    ece: Ece = Ece()
    payout: Payout = Payout()
    money: Money = Money()
    backtests: Backtests = Backtests()
    supervisory: Supervisory = Supervisory()
    cohorts: Cohorts = Cohorts()
    capital: Capital | None = None
    metrics: Annotated[list[OwnMetric], OneOrMore] = Field([], max_length=20)
    """Functions of the bank's own, measured on every slice like pdbench's."""
    grades: dict[Name, float] | None = Field(None, min_length=2, max_length=limits.GRADES)
    """The master scale: the upper PD of each grade, rising to 1."""
    min_defaults: int = Field(20, ge=1)
    """Slices with fewer effective defaulted obligors are shown, not judged."""
    confidence: float = Field(0.95, ge=0.5, lt=1)
    """Level of every interval; tests are at one minus this."""
    intervals: Literal["formula", "bootstrap"] = "formula"
    """One-pass formulas, or an obligor bootstrap as a cross-check."""
    resamples: int = Field(500, ge=50, le=limits.RESAMPLES)
    """Resamples of the bootstrap."""

    @field_validator("grades")
    @classmethod
    def _rising_to_one(cls, grades: dict[str, float] | None) -> dict[str, float] | None:
        uppers = list(grades.values()) if grades else [1.0]
        if uppers[-1] != 1 or any(low >= high for low, high in pairwise([0.0, *uppers])):
            raise InputError(f"upper PDs must be fractions that rise from grade to grade and end at 1, not {uppers}.")
        return grades


class Rule(Section):
    """A limit that a challenger must meet on the whole test sample to be promoted."""

    metric: str
    """A name from the metric catalogue, or of the bank's own."""
    at_least: float | None = None
    """The lowest value allowed."""
    at_most: float | None = None
    """The highest value allowed."""
    use: Uses = "both"
    """The verdict it applies to."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise InputError("a rule needs a limit. Add `at_least` or `at_most`.")
        return self


class Decision(Section):
    """What it takes to replace the champion."""

    gini_margin: float = Field(0.01, ge=0, lt=1)
    """The smallest gain in Gini that matters."""
    log_loss_margin: float = Field(0.0025, ge=0, lt=1)
    """The smallest fall in log loss that matters, as a share of the champion's, raw or recalibrated."""
    rules: list[Rule] = Field([], max_length=100)
    """Further limits, such as `{metric: gini, at_least: 0.4}`."""
    reviewed_features: Names = []
    """Suspected leaks that were checked and found to be known on the loan's date."""
