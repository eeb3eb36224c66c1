"""An `xgboost` model in the config."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from pdbench.config.models import Direction, Trained
from pdbench.config.params import Penalty, Share
from pdbench.config.section import Name, Section


class BoostingParams(Section):
    """Settings of an `xgboost` model, mostly under XGBoost's own names."""

    n_estimators: int | None = Field(default=None, ge=1, le=100_000)
    """Number of trees. Giving it turns early stopping off or, beside `early_stopping_rounds`, caps it."""
    additive_start: float | None = Field(default=None, ge=0, le=1)
    """Share of a smooth additive model that the trees start from. 0 is plain XGBoost, as with `n_estimators` alone."""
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


class Boosting(Trained):
    """Gradient-boosted trees."""

    type: Literal["xgboost"]
    params: BoostingParams = BoostingParams()
    monotone: dict[Name, Direction] = Field({})
    """Per feature, the direction in which PD must move."""

    estimator: ClassVar = "pdbench.models.boosting.model:BoostedTrees"
    packages: ClassVar = ("xgboost", "xgboost-cpu")

    @property
    def learner(self) -> str:
        params = self.params
        is_plain = params.additive_start == 0 or (params.n_estimators and not params.additive_start)
        return "XGBoost" if is_plain else "XGBoost with an additive start"

    @property
    def partitions(self) -> bool:
        """Which rows `subsample` draws would depend on which worker holds them."""
        return not (self.tune or self.params.subsample)

    def arguments(self) -> dict[str, Any]:
        return self.params.model_dump() | {"monotone": self.monotone}
