from typing import Any, ClassVar, Literal

from pydantic import Field

from pdbench.config.models import Trained


class LevelRates(Trained):
    """The default rate of each level, or each fifth, of the first feature."""

    type: Literal["level_rates"]
    prior_loans: float | None = Field(None, gt=0)
    """Loans at the average default rate that are added to each level. Default: 20."""

    estimator: ClassVar = "pdbench.models.level_rates.model:LevelRatesModel"

    def arguments(self) -> dict[str, Any]:
        return {"prior_loans": self.prior_loans}
