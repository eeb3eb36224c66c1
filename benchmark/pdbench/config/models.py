"""The champion and its challengers: the list of model types, and what each type declares.

A model is scored, external, trained or calibrated. Each external or trained type is a subclass of `External` or
`Trained` under `pdbench.models`. It is listed here by name only, and imported when a config is first checked. So that
this stays quick, the module that holds it imports nothing above `pdbench.config`, and no learner.
"""

import json
import operator
from functools import reduce
from pkgutil import resolve_name
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, GetPydanticSchema, model_validator

from pdbench.config import limits
from pdbench.config.data import LastDay
from pdbench.config.reconcile import Reconcile
from pdbench.config.section import Name, Names, OneOrMore, Section
from pdbench.support.errors import InputError

MODEL_TYPES = {
    "scored": "pdbench.config.models:Scored",
    "scorecard": "pdbench.models.points.spec:PointsTable",
    "onnx": "pdbench.models.external.spec:Onnx",
    "pmml": "pdbench.models.external.spec:Pmml",
    "mlflow": "pdbench.models.external.spec:Logged",
    "saved": "pdbench.models.external.spec:Saved",
    "python": "pdbench.models.external.spec:Python",
    "woe_logistic": "pdbench.models.scorecard.spec:Scorecard",
    "xgboost": "pdbench.models.boosting.spec:Boosting",
    "sklearn": "pdbench.models.outside.spec:Sklearn",
    "hazard": "pdbench.models.hazard.spec:Hazard",
    "calibrated": "pdbench.config.models:Calibrated",
}
Method = Literal["auto", "prior", "intercept", "platt", "beta", "isotonic", "isotonic_step"]
Direction = Literal["increasing", "decreasing"]
KEYS_OF_KIND = {"points": ("points", "odds", "pdo"), "grade": ("scale",), "rank": ("higher_is",)}


class Model(Section):
    name: Name
    """What the model is called in every table and chart."""

    packages: ClassVar[tuple[str, ...]] = ()
    """What else its fits may depend on. Runs record their versions, and a published model requires them."""
    free_params: ClassVar[bool] = False
    """Whether `params` goes to another library as it is. Its values are then typed by YAML, and may be secrets."""
    may_reveal_loans: ClassVar[bool] = False
    """Whether a fit can give away its training rows, as a deep tree does. It is then published only if registered."""

    @property
    def user_class(self) -> str | None:
        """Return the class that the config names and a run imports, if any. `verify` asks before it does."""
        return None


class MadeElsewhere(Model):
    """A frozen model, which pdbench judges and never fits."""

    developed_until: LastDay | None = None
    """Last day, or month, of the loans that the model was built on. No model is judged on loans up to then."""
    reconcile: Reconcile | None = None
    """Compare it with what production recorded."""


class External(MadeElsewhere):
    """A frozen model that computes its PDs from columns of the data."""

    features: Names | None = Field(None, max_length=limits.FEATURES)
    """The columns that it reads, in its own order. Needed only if the model does not name them."""
    type: str

    scorer: ClassVar[str]
    """Its subclass of `pdbench.models.external.model.ExternalModel`, as `module:Class`."""
    if_reversed: ClassVar[str] = "Check which way it runs."
    """What to do if it gives the chance of repaying."""


class Scored(MadeElsewhere):
    """A frozen model whose output is a column of the data."""

    type: Literal["scored"]
    column: Name
    """The column of scores."""
    kind: Literal["pd", "percent", "points", "grade", "rank"] = "pd"
    """What the column holds. A `rank` gets ranking metrics only, or is the base of a calibrated model."""
    points: float | None = None
    """For `points`: the score at which the odds are `odds` goods to one bad."""
    odds: float | None = Field(None, gt=0)
    """For `points`: goods per bad at `points`."""
    pdo: float | None = Field(None, gt=0)
    """For `points`: points that double the odds."""
    scale: dict[str, Annotated[float, Field(ge=0, le=1)]] | None = Field(None, max_length=limits.GRADES)
    """For `grade`: the PD of each grade."""
    higher_is: Literal["safer", "riskier"] | None = None
    """For `rank`: which way the score runs."""
    missing: Literal["error", "exclude"] = "error"
    """What to do about loans with no score: stop, or leave them out for every model and count them."""
    special_values: Annotated[list[float], OneOrMore] = []
    """Codes that mean no score, besides any that `data.special_values` lists for the column."""
    real_values: Annotated[list[float], OneOrMore] = []
    """Values that look like such codes, but are scores."""
    term_structure: dict[Annotated[int, Field(ge=1, le=limits.HORIZON_MONTHS)], Name] = {}
    """With `lifetime:`, the column of cumulative PDs for each further horizon, as `{24: pd_24}`. They are of the same
    `kind`. Default: `column` extended at a constant hazard."""

    @model_validator(mode="after")
    def _keys_match_kind(self) -> Self:
        for kind, keys in KEYS_OF_KIND.items():
            for key in keys:
                if kind == self.kind and getattr(self, key) is None:
                    raise InputError(f"`kind: {kind}` needs {', '.join(f'`{k}`' for k in keys)}. Add `{key}`.")
                if kind != self.kind and getattr(self, key) is not None:
                    raise InputError(f"applies only to `kind: {kind}`. Add that, or remove this key.", (key,))
        return self


def _as_written(value: Any) -> Any:
    """A setting to search has no type in the schema, so `2`, `2.0` and `true` in a file mean what they do in JSON."""
    try:
        return json.loads(value) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


AsWritten = BeforeValidator(_as_written)


class Range(Section):
    """Values to search. They are whole numbers if both ends are written as such."""

    low: Annotated[int | float, AsWritten]
    """The smallest value."""
    high: Annotated[int | float, AsWritten]
    """The largest value."""
    log: bool = False
    """Search on a logarithmic scale."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low >= self.high or (self.log and self.low <= 0):
            raise InputError("`low` must be below `high`, and above 0 with `log: true`.")
        return self


class Tune(Section):
    """A seeded Optuna search on time-ordered folds inside the training window."""

    trials: int = Field(30, ge=1, le=limits.TRIALS)
    """The trial budget."""
    folds: int = Field(3, ge=1, le=10)
    """Validation folds inside the training window."""
    space: dict[Name, Range | Annotated[list[Annotated[Any, AsWritten]], Field(min_length=1)]] = {}
    """Per setting, a list of choices or `{low, high, log}`. Default: the usual settings that `params` leaves open."""


class Trained(Model):
    """A model that is fitted on each fold's training window."""

    features: Names | None = Field(None, max_length=limits.FEATURES)
    """This model's inputs. Default: `data.features`."""
    class_weight: Literal["balanced"] | Annotated[float, Field(gt=0)] | None = None
    """Extra weight of a default in training. It inflates PDs; a `prior` calibration undoes that."""
    tune: Tune | None = None
    """Search for the settings that `params` leaves open."""
    type: str

    estimator: ClassVar[str]
    """Its subclass of `pdbench.models.estimator.Estimator`, as `module:Class`."""
    effort: ClassVar[int] = 5
    """The rough cost of a fit, where a scorecard's is 1. Long fits are started first."""

    @property
    def learner(self) -> str:
        """Return what the report calls this kind of model."""
        return self.type

    @property
    def partitions(self) -> bool:
        """Return whether one fit can be shared among a cluster's workers."""
        return False

    def arguments(self) -> dict[str, Any]:
        """Return the estimator's arguments, besides `class_weight` and `random_state`."""
        return {}


class Calibrated(Model):
    """Another model's output, mapped to PDs on the calibration window."""

    type: Literal["calibrated"]
    base: Name
    """The model to calibrate. Its one fit is shared."""
    method: Method = "auto"
    """The kind of map. `auto` takes the lowest cross-validated log loss, with a charge for flexibility."""
    by: Name | None = None
    """A column with one map per level. Thin levels get Platt or the pooled map."""
    bad_oversampling: float | None = Field(None, gt=0)
    """For `prior`: the factor by which the base model's sample inflated the odds. Default: its `class_weight`."""
    floor: float | None = Field(None, gt=0, lt=0.5)
    """For `isotonic_step`: the lowest PD, and one minus the highest. Default: 0.0003."""
    long_run_rate: float | None = Field(None, gt=0, lt=1)
    """After the map, shift the log-odds until the calibration window's mean PD is this default rate."""

    @model_validator(mode="after")
    def _keys_match_method(self) -> Self:
        for key, method in (("bad_oversampling", "prior"), ("floor", "isotonic_step")):
            if getattr(self, key) and self.method != method:
                raise InputError(f"applies only to `method: {method}`. Add that, or remove this key.", (key,))
        if self.long_run_rate and self.method in ("prior", "isotonic_step"):
            problem = f"moves the level that `{self.method}` fixes. Use `method: intercept`, or another smooth map."
            raise InputError(problem, ("long_run_rate",))
        if self.by and self.method == "prior":
            raise InputError("`prior` is one formula for every segment. Remove `by`, or use another method.", ("by",))
        return self


def spec_class(model_type: str) -> type[Model]:
    """Return the class that declares a model type."""
    if model_type not in MODEL_TYPES:
        raise InputError(f"this pdbench has no model type '{model_type}'. Upgrade pdbench.")
    return resolve_name(MODEL_TYPES[model_type])


def spec_classes() -> list[type[Model]]:
    return [spec_class(model_type) for model_type in MODEL_TYPES]


def _schema_of_every_type(_: Any, handler: Any) -> Any:
    union = reduce(operator.or_, spec_classes())
    return handler.generate_schema(Annotated[union, Field(discriminator="type")])


ModelSpec = Annotated[Scored | External | Trained | Calibrated, GetPydanticSchema(_schema_of_every_type)]
