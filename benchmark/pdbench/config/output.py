"""The `output:` and `execution:` sections."""

import os
import re
from typing import Annotated, Literal, Self

from pydantic import Field, field_validator, model_validator

from pdbench.config.section import Name, OneOrMore, Section
from pdbench.support.errors import InputError
from pdbench.support.redaction import redact

Format = Literal["html", "word", "excel", "ecb"]
DATABRICKS = re.compile(
    r"databricks\b|https?://[^/]*\.(databricks\.(com|us|mil|azure\.(cn|us))|azuredatabricks\.net)\.?([:/]|$)", re.I
)


def check_tracking_uri(uri: str, place: str = "") -> str:
    """Return the address, if it is one that pdbench publishes to. It is never quoted, since it may hold a password."""
    if DATABRICKS.match(redact(uri)):
        problem = (
            "names Databricks, whose rules for experiments and registered models pdbench does not follow. "
            "Name an MLflow server or a `sqlite:///` file instead, or publish nothing."
        )
        raise InputError(problem, place=place)
    if not re.match(r"(?!file:)[\w+-]+://|arn:", uri):
        problem = "expected an address such as `https://host` or `sqlite:///mlflow.db`. Add its first part."
        raise InputError(problem, place=place)
    return uri


class Mlflow(Section):
    """Where and what to publish."""

    enabled: bool = True
    """Whether `pdbench run` publishes at all."""
    tracking_uri: str | None = None
    """A tracking server, or a `sqlite:///` file. Default: `MLFLOW_TRACKING_URI`, or else the local store."""
    experiment: Name = "pdbench"
    """The experiment's name."""
    log_predictions: bool = False
    """Also upload `predictions.parquet`, which holds one row a loan."""
    register_as: Name | None = Field(default=None, alias="register")
    """Register the saved models under this name, with `champion` and `challenger` aliases."""
    move_aliases: bool = False
    """Let this study take an alias that already points to another version."""

    @field_validator("tracking_uri")
    @classmethod
    def _an_address(cls, uri: str | None) -> str | None:
        return None if uri is None else check_tracking_uri(uri)


class Output(Section):
    """Reports and tracking."""

    formats: Annotated[list[Format], OneOrMore] = ["html"]
    """Reports to write. HTML is always among them. `ecb` is the workbook of the ECB's validation tests."""
    word_template: str | None = None
    """A `.docx` whose styles, header, footer and cover page the Word report takes. Relative to the config."""
    mlflow: Mlflow = Mlflow()


class Execution(Section):
    """Where fits run. No number depends on this section, except that trees grown in `partitions` differ a little."""

    jobs: int | None = Field(None, ge=1, le=1024)
    """Cores to use: fits run side by side or, with `dask: local`, worker processes. Default: every core."""
    dask: str | None = None
    """Address of a dask.distributed scheduler, or `local` to start one."""
    partitions: int | None = Field(None, ge=2, le=1024)
    """With `dask`, share each scorecard and XGBoost fit among the workers, in this many parts. Default: only if a
    training window would not fit in a worker's memory limit."""
    reuse_fits: bool = True
    """Reuse a finished fit when its data, settings and versions are unchanged."""

    @model_validator(mode="after")
    def _partitions_need_workers(self) -> Self:
        if self.partitions and not self.dask:
            raise InputError("needs workers. Add `dask`, or remove this key.", ("partitions",))
        return self

    @property
    def threads(self) -> int:
        """Return `jobs`, or else the number of cores this process may use."""
        return self.jobs or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
