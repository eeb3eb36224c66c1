"""The `params:` of each trained model type. A value left out is chosen from the data."""

from itertools import pairwise
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, field_validator

from pdbench.config.section import Name, Section
from pdbench.support.errors import InputError

Trend = Literal["auto", "monotone", "increasing", "decreasing", "peak", "valley", "none"]
Share = Annotated[float, Field(gt=0, le=1)]
Penalty = Annotated[float, Field(ge=0, le=1e9)]
Edges = Annotated[list[float], Field(min_length=1, max_length=200)]
Groups = Annotated[list[Annotated[list[str], Field(min_length=1)]], Field(min_length=1, max_length=200)]


def checked(params: type[Section], given: dict[str, Any]) -> dict[str, Any]:
    """Return the settings that are not None, holding a Python caller to the same rules as a config."""
    try:
        return params(**given).model_dump(exclude_none=True)
    except ValidationError as errors:
        error = errors.errors()[0]
        problem = getattr(error.get("ctx", {}).get("error"), "problem", f"{error['msg']}, not {error['input']!r:.80}.")
        raise InputError(problem, ("params", *error["loc"][:1])) from None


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
    """Per feature, fixed bins: rising edges, as `[20, 35]`, or groups of levels, as `[[own], [rent, other]]`."""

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


class BoostingParams(Section):
    """Settings of an `xgboost` model, under XGBoost's own names."""

    n_estimators: int | None = Field(default=None, ge=1, le=100_000)
    """Number of trees. Giving it turns early stopping off or, beside `early_stopping_rounds`, caps it."""
    early_stopping_rounds: int | None = Field(default=None, ge=1, le=10_000)
    """Trees without a gain on the holdouts after which the search for `n_estimators` ends."""
    max_depth: int | None = Field(default=None, ge=1, le=20)
    """Depth of each tree."""
    learning_rate: Share | None = None
    """Shrinkage of each tree."""
    min_child_weight: Penalty | None = None
    """Least sum of PD × (1 − PD) in a leaf: about its expected number of defaults."""
    reg_lambda: Penalty | None = None
    """L2 penalty on leaf values."""
    reg_alpha: Penalty | None = None
    """L1 penalty on leaf values."""
    gamma: Penalty | None = None
    """Least gain for which a leaf is split."""
    max_delta_step: Penalty | None = None
    """Largest value of a leaf before shrinkage. 0 is no limit."""
    subsample: Share | None = None
    """Share of the loans that each tree sees. Giving it turns `good_groups` off."""
    good_groups: int | None = Field(default=None, ge=1, le=64)
    """Groups of goods that take turns, reweighted, beside all the defaults. Saves time on large books; 1 is off."""
    colsample_bytree: Share | None = None
    """Share of the columns that each tree may use."""
    colsample_bylevel: Share | None = None
    """Share of those that each level may use."""
    colsample_bynode: Share | None = None
    """Share of those that each split may use."""
    max_leaves: int | None = Field(default=None, ge=0, le=100_000)
    """Most leaves in a tree. 0 is no limit. Without `max_depth`, trees grow leaf by leaf to any depth."""
    grow_policy: Literal["depthwise", "lossguide"] | None = None
    """Split level by level, or the leaf that gains most."""
    max_bin: int | None = Field(default=None, ge=2, le=1024)
    """Most values that a feature is reduced to."""
    scale_pos_weight: float | None = Field(default=None, gt=0)
    """XGBoost's name for `class_weight`. Give one or the other."""
