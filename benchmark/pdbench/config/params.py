"""The `params:` of each trained model type. A value left out is chosen from the data."""

from pydantic import Field

from pdbench.config.section import Section


class ScorecardParams(Section):
    """Settings of a `woe_logistic` model."""

    max_bins: int | None = Field(None, ge=2, le=50)
    """Most bins a feature may have, besides those for missing and special values."""
    min_bin_share: float | None = Field(None, gt=0, le=0.5)
    """Smallest share of the training weight a bin may hold."""


class BoostingParams(Section):
    """Settings of an `xgboost` model, under XGBoost's own names."""

    n_estimators: int | None = Field(None, ge=1, le=100_000)
    """Number of trees. Giving it turns early stopping off."""
    max_depth: int | None = Field(None, ge=1, le=20)
    """Depth of each tree."""
    learning_rate: float | None = Field(None, gt=0, le=1)
    """Shrinkage of each tree."""
