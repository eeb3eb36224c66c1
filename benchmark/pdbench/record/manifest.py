"""The manifest: what was studied, how it was asked for, on which data, and with what result files."""

import datetime
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from pdbench.config import Config
from pdbench.record.configs import typed_config
from pdbench.schema.findings import Severity
from pdbench.schema.provenance import Provenance

FORMAT_VERSION = 2
MANIFEST = "manifest.json"


def _a_time(text: str) -> str:
    return datetime.datetime.fromisoformat(text).isoformat()


class Entry(BaseModel):
    """A part of the manifest."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True, defer_build=True, protected_namespaces=())

    def changed(self, **fields: Any) -> Self:
        return self.model_copy(update=fields)


class SparseEntry(Entry):
    """One that is written without the fields that do not apply."""

    @model_serializer(mode="wrap")
    def _as_recorded(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if value is not None}


class Invocation(Entry):
    """The command, and the options that bear on its results."""

    command: Literal["run", "check", "compare", "monitor"]
    """The command, or the Python function of that name."""
    fresh: bool = False
    """Whether no earlier fit could be reused."""
    observed_until: datetime.date | None = None
    """The last day of recorded defaults, if it was given to `monitor`."""
    refit: bool = False
    """Whether shifted models were to be refitted."""
    accept_shift: list[str] = []
    """The columns whose change was called real."""
    allow_classes: list[str] = []
    """The functions that `monitor` was allowed to import."""


class DataEntry(SparseEntry):
    """The data that was read."""

    sha256: str
    """One hash for all of it."""
    files: dict[str, str]
    """The hash of each file, or Delta table, by absolute path. Empty for a DataFrame or a query."""
    rows_read: int
    """Data rows in the source."""
    loans: int
    """Rows left after the exclusions."""
    defaults: int
    """Defaults among them."""
    query_sha256: str | None = None
    """With `data.sql`: the hash of the query's result, whatever the order of its rows."""
    delta_version: int | None = None
    """The version of the Delta table that was read."""
    loans_read: int | None = None
    """With `count`: the loans that those rows stand for. Exclusions then count loans."""


class FeatureEntry(SparseEntry):
    """A feature, as it was read."""

    name: str
    """Its column."""
    kind: Literal["numeric", "categorical"]
    """How models take it."""
    special: list[float]
    """Codes that are not amounts."""
    dates: bool | None = None
    """Whether its numbers are dates, as days since 1970. Not recorded for a category, or in format 1."""


class FindingEntry(Entry):
    """Something a validator should read."""

    kind: str
    """One of the declared kinds."""
    message: str
    """Plain sentences."""
    column: str | None
    """The column that it is about."""
    model: str | None
    """The model that it is about."""
    severity: Severity
    """`attention` leads the report."""


class WindowEntry(Entry):
    """The loans of one window of one fold."""

    fold: str
    """The fold's name."""
    window: Literal["train", "calibration", "test", "hazard"]
    """What the loans were used for. `hazard` holds what `hazard` models train on, with the defaults known then."""
    start: str | None
    """The first day, as 2023-01-31."""
    end: str | None
    """The last day."""
    n: int
    """Loans."""
    n_defaults: int
    """Defaults."""


class ModelEntry(Entry):
    """A model that was judged."""

    name: str
    """As in every table."""
    type: str
    """Its type in the config."""
    role: Literal["champion", "challenger", "recalibrated"]
    """`recalibrated` is the benchmark that pdbench adds."""
    base: str | None = None
    """The model that it calibrates."""
    gives_pds: bool = True
    """False for a rank."""
    saved: bool = False
    """Whether this run folder holds it."""
    folder: str | None = None
    """Where its last fold is saved."""
    description: str
    """What it is, in a line."""
    reused_folds: list[str] = []
    """The folds whose fit was reused."""
    sha256: str | None = None
    """Only for a model made elsewhere: the hash of its file or, if it has several, of theirs."""

    @model_serializer(mode="wrap")
    def _as_recorded(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {key: value for key, value in serialise(self).items() if key != "sha256" or value}


class MoneyEntry(SparseEntry):
    """The terms that amounts of money rest on."""

    cutoff: float
    """The highest PD approved."""
    margin: float
    """Earned on a good loan, as a share of its exposure."""
    lgd: float
    """The mean loss given default."""
    approval_rate: float
    """The share approved when swap sets are counted."""
    currency: str
    """Shown beside amounts."""
    assumed: list[str]
    """A sentence for each term that the config does not give."""
    reference_dates: int | None = None
    """For a panel: the number of dates over which amounts are averaged."""


class StudyEntry(Entry):
    """The study that a monitor run follows."""

    id: str
    """Its run id."""
    title: str
    """Its title."""
    folder: str
    """Where its run folder was."""


class Manifest(Entry):
    """`manifest.json`."""

    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    """The format that the folder was written in."""
    kind: Literal["study", "monitor"]
    """Whether models were fitted, or a study's were judged again."""
    id: str
    """Unique to the run."""
    created: Annotated[str, AfterValidator(_a_time)]
    """When it ran, in UTC."""
    title: str
    """From the config."""
    invocation: Invocation
    config: dict[str, Any]
    """With its defaults filled in, and its passwords and tokens removed."""
    config_folder: str
    """Where its relative paths start."""
    study: StudyEntry | None = None
    data: DataEntry
    features: list[FeatureEntry]
    """Every feature of any model."""
    exclusions: dict[str, int]
    """Rows left out, by reason."""
    changes: dict[str, int]
    """Values read as something other than what was written, by description."""
    windows: list[WindowEntry]
    """Each window that holds loans."""
    unused: dict[str, int]
    """Loans in no window, by reason."""
    out_of_time: bool
    """Whether the test loans follow those that were fitted on."""
    models: list[ModelEntry] = []
    """The champion first."""
    analyses: list[str] = []
    """The analyses that ran, in the report's order."""
    money: MoneyEntry | None = None
    findings: list[FindingEntry]
    """Those that need attention first."""
    limits: list[str] = []
    """What the study cannot show."""
    versions: dict[str, str]
    """Of Python, pdbench and the packages that numbers depend on."""
    files: dict[str, str] = {}
    """The SHA-256 of every other file in the folder."""

    @property
    def champion(self) -> ModelEntry:
        return self.models[0]

    def changed(self, **fields: Any) -> Self:
        copy = super().changed(**fields)
        if "config" in fields or "config_folder" in fields:
            vars(copy).pop("settings", None)  # cached from the old ones
        return copy

    @cached_property
    def settings(self) -> Config:
        """Return the recorded config, typed, with its paths starting where they did then."""
        return typed_config(self.config, Path(self.config_folder), strict=False)

    @property
    def sections_as_written(self) -> dict[str, Any]:
        """Return the config less its models. Unlike `settings`, it has no default of a later release."""
        return {name: section for name, section in self.config.items() if name not in ("champion", "challengers")}

    def model_as_written(self, name: str) -> dict[str, Any]:
        """Return a model's part of the config. That of a benchmark which pdbench adds is empty."""
        models = [self.config["champion"], *self.config["challengers"]]
        return next((model for model in models if model["name"] == name), {})

    def data_facts(self, *, with_hash: bool = True) -> dict[str, Any]:
        """Return what is said of the data, less the files' paths, which change when they are moved."""
        data = self.data.model_dump(exclude={"files"} if with_hash else {"files", "sha256", *Provenance._fields})
        return {"data": data} | self.model_dump(include={"exclusions", "unused", "changes", "windows"})

    def to_json(self) -> dict[str, Any]:
        """Return the manifest as `manifest.json` holds it, and as users index it."""
        return self.model_dump(mode="json", exclude=None if self.study else {"study"})
