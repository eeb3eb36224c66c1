"""A `woe_logistic` model in the config."""

from itertools import pairwise
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, field_validator

from pdbench.config.models import Direction, Trained
from pdbench.config.params import Penalty, Share
from pdbench.config.section import Name, Section
from pdbench.support.errors import InputError

Trend = Literal["auto", "monotone", "increasing", "decreasing", "peak", "valley", "none"]
WrongSigns = Literal["drop", "keep"]
Edges = Annotated[list[float], Field(min_length=1, max_length=200)]
Groups = Annotated[list[Annotated[list[str], Field(min_length=1)]], Field(min_length=1, max_length=200)]


class ScorecardParams(Section):
    """Settings of a `woe_logistic` model."""

    max_bins: int | None = Field(default=None, ge=2, le=50)
    """Most bins a feature may have, besides those for missing and special values."""
    min_bin_share: float | None = Field(default=None, gt=0, le=0.5)
    """Smallest share of the training weight a bin may hold."""
    trend: Trend | None = None
    """Shape of the default rate across a numeric feature's bins. `auto`: monotone, or one clear peak or valley."""
    shrinkage: Penalty | None = None
    """Defaults added to each bin, with goods at the average odds. 0 gives textbook WOE and the highest IV."""
    min_iv: Penalty | None = None
    """Features of lower information value are dropped."""
    max_correlation: Share | None = None
    """Of two features whose WOE is more correlated than this, the one of lower IV is dropped."""
    wrong_signs: WrongSigns | None = None
    """Whether to `keep` features whose coefficient reverses their own trend. Default: `drop`, and measure the cost."""
    ridge: Penalty | None = None
    """L2 penalty that pulls the coefficients towards nine tenths of their mean."""
    optimism: Penalty | None = None
    """Penalty on a coefficient's size for each degree of freedom that its bins took from the same loans."""
    points: float | None = None
    """The score at which the odds are `odds` goods to one bad. Default: 600."""
    odds: float | None = Field(default=None, gt=0)
    """Goods per bad at `points`. Default: 50."""
    pdo: float | None = Field(default=None, gt=0)
    """Points that double the odds. Default: 20."""
    bins: dict[Name, Edges | Groups] | None = None
    """Per feature, fixed bins: rising edges, as `[20, 35]`, or groups of levels, as `[[own], [rent, other]]`.
    Selection never drops such a feature."""

    @field_validator("bins")
    @classmethod
    def _bins_do_not_overlap(cls, bins: dict[str, Any] | None) -> Any:
        for name, fixed in (bins or {}).items():
            if isinstance(fixed[0], list):
                if sum(map(len, fixed)) > len({level for group in fixed for level in group}):
                    raise InputError("a level is listed twice. Put each in one group.", (name,))
            elif any(lower >= upper for lower, upper in pairwise(fixed)):
                raise InputError(f"edges must rise, but found {fixed}. Sort them and remove repeats.", (name,))
        return bins


class Scorecard(Trained):
    """Logistic regression on weights of evidence."""

    type: Literal["woe_logistic"]
    params: ScorecardParams = ScorecardParams()
    monotone: dict[Name, Direction] = Field({})
    """Per feature, the direction in which PD must move. Default: the trend is chosen from the data."""

    estimator: ClassVar = "pdbench.models.scorecard.model:WoeLogistic"
    effort: ClassVar = 1

    @property
    def learner(self) -> str:
        return "Scorecard: logistic regression on weights of evidence"

    @property
    def partitions(self) -> bool:
        return not self.tune

    def arguments(self) -> dict[str, Any]:
        return self.params.model_dump() | {"monotone": self.monotone}
