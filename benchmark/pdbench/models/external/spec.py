"""Model files, MLflow models, earlier studies' models and fitted estimators in the config."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from pdbench.config.models import External
from pdbench.config.output import check_tracking_uri
from pdbench.config.section import Name, Names

ESTIMATOR_PACKAGES = ("skops", "lightgbm", "catboost", "cloudpickle")


class Classifier(External):
    """Another library's classifier."""

    default_class: Names = Field([])
    """Its class, or classes, for a default. Default: those under `data.target.bad`, or else 1 or true."""

    may_reveal_loans: ClassVar = True
    if_reversed: ClassVar = "If its other class is the default, name that class under `default_class`."


class Onnx(Classifier):
    """An ONNX file. Needs the extra `onnx`."""

    type: Literal["onnx"]
    path: str = Field(min_length=1)
    """The `.onnx` file."""
    output: Name | None = None
    """The output that holds probabilities, if several could."""

    scorer: ClassVar = "pdbench.models.external.onnx_model:OnnxModel"
    packages: ClassVar = ("onnx", "onnxruntime")


class Pmml(Classifier):
    """A PMML file. Needs the extra `pmml`, and Java."""

    type: Literal["pmml"]
    path: str = Field(min_length=1)
    """The `.pmml` file."""
    output: Name | None = None
    """The output field that holds the PD. Default: the probability of `default_class`."""

    scorer: ClassVar = "pdbench.models.external.pmml_model:PmmlModel"
    packages: ClassVar = ("pypmml",)


class Logged(Classifier):
    """A model in MLflow. Running the config loads it, and so runs any code that it holds."""

    type: Literal["mlflow"]
    uri: str = Field(min_length=1)
    """`models:/name@alias`, `models:/name/3`, `runs:/id/path`, or the folder of an MLflow model."""
    tracking_uri: str | None = None
    """The server or `sqlite:///` file that holds it. Default: where the study is published."""
    output: Name | None = None
    """The column of its result that holds the PD, if there are several."""

    scorer: ClassVar = "pdbench.models.external.mlflow_model:MlflowModel"
    packages: ClassVar = ESTIMATOR_PACKAGES

    @field_validator("tracking_uri")
    @classmethod
    def _is_an_address(cls, uri: str | None) -> str | None:
        return uri and check_tracking_uri(uri)


class Python(Classifier):
    """A fitted estimator or Pipeline, passed under its name to `pdbench.run(config, models=...)`."""

    type: Literal["python"]

    scorer: ClassVar = "pdbench.models.external.python_model:PythonModel"
    packages: ClassVar = ESTIMATOR_PACKAGES


class Saved(External):
    """A model of an earlier run. It is not judged on loans that it was fitted on."""

    type: Literal["saved"]
    run: str = Field(min_length=1)
    """That run's folder."""
    model: Name | None = None
    """Its name there. Default: its name here."""
    fold: Name | None = None
    """Default: the last."""
    allow_code: bool = False
    """Load it even if it is held as a pickle or an MLflow model, which can run any code."""

    scorer: ClassVar = "pdbench.models.external.earlier_model:EarlierModel"
    packages: ClassVar = (*ESTIMATOR_PACKAGES, *Onnx.packages, *Pmml.packages, "duckdb")
    may_reveal_loans: ClassVar = True
    if_reversed: ClassVar = "Check that its columns mean what they did in its own study."
