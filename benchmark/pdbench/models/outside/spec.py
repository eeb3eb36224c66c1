"""An `sklearn` model in the config."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from pdbench.config.models import Trained


class Sklearn(Trained):
    """Any scikit-learn classifier. Running the config imports the named class."""

    type: Literal["sklearn"]
    class_path: str = Field(alias="class", pattern=r"^\w+(\.\w+)+$")
    """Dotted path of the class, such as `lightgbm.LGBMClassifier`."""
    params: dict[str, Any] = Field({})
    """Arguments of the class."""

    estimator: ClassVar = "pdbench.models.outside.classifier:SklearnModel"
    packages: ClassVar = ("skops", "lightgbm", "catboost", "interpret-core")
    free_params: ClassVar = True
    may_reveal_loans: ClassVar = True

    @property
    def user_class(self) -> str:
        return self.class_path

    @property
    def learner(self) -> str:
        return self.class_path

    def arguments(self) -> dict[str, Any]:
        return {"class_path": self.class_path, "params": self.params}
