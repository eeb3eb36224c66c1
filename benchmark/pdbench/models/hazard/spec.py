"""A `hazard` model in the config."""

from typing import Any, ClassVar, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from pdbench.config.models import Direction, Trained
from pdbench.config.section import Name
from pdbench.models.boosting.spec import Boosting, BoostingParams
from pdbench.models.scorecard.spec import ScorecardParams
from pdbench.support.errors import InputError

Learner = Literal["xgboost", "woe_logistic"]


class Hazard(Trained):
    """Monthly hazards of default and of exit, which give PDs over every horizon of `lifetime:`."""

    type: Literal["hazard"]
    learns_with: Learner = Field("xgboost", alias="learner")
    """What learns how the features move each hazard."""
    params: BoostingParams | ScorecardParams | None = None
    """Settings of that learner."""
    monotone: dict[Name, Direction] = Field({})
    """Per feature, the direction in which the PDs must move. The hazard of exit is held to the opposite one."""

    estimator: ClassVar = "pdbench.models.hazard.model:HazardModel"
    packages: ClassVar = Boosting.packages

    @property
    def learner(self) -> str:
        learner = "XGBoost" if self.learns_with == "xgboost" else "a scorecard"
        return f"Monthly hazards of default and exit, by {learner}"

    def arguments(self) -> dict[str, Any]:
        params = self.params.model_dump(exclude_none=True) if self.params else {}
        return {"learner": self.learns_with, "params": params, "monotone": self.monotone}

    @field_validator("params", mode="before")
    @classmethod
    def _of_the_learner(cls, given: Any, info: ValidationInfo) -> Any:
        kind = ScorecardParams if info.data.get("learns_with") == "woe_logistic" else BoostingParams
        return None if given is None else kind.model_validate(given)

    @model_validator(mode="after")
    def _nothing_that_it_cannot_use(self) -> Self:
        if self.tune:
            raise InputError("does not apply to a `hazard` model. Remove it, and give settings in `params`.", ("tune",))
        if self.class_weight:
            problem = "does not apply to a `hazard` model, which sets its own level. Remove it."
            raise InputError(problem, ("class_weight",))
        return self
