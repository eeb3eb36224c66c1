"""The whole config, and the checks that span its sections."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from pydantic import Field, PrivateAttr, ValidationInfo, field_serializer, field_validator, model_validator

from pdbench.config import limits
from pdbench.config.challenge import Challenge
from pdbench.config.data import Data, Split
from pdbench.config.judging import Decision, Evaluation
from pdbench.config.lifetime import Lifetime, check_model
from pdbench.config.models import Calibrated, Direction, External, MadeElsewhere, ModelSpec, Scored, Trained
from pdbench.config.output import Execution, Output
from pdbench.config.reconcile import Reconcile
from pdbench.config.section import Section, check_known, suggest
from pdbench.config.standards import Standards, check_metric, with_defaults
from pdbench.schema.catalogue import METRICS, Metric
from pdbench.support.errors import InputError, Key


class Origin:
    """Where a config came from: the folder its paths start in, and the line of each key."""

    def __init__(self, folder: Path = Path(), name: str = "", lines: dict[Key, int] | None = None) -> None:
        self.folder = folder
        self.name = name
        self.lines = lines or {}

    def locate(self, error: InputError) -> InputError:
        """Return the error with the file and line of its key, or of the nearest section that is written there."""
        prefixes = (error.key[:length] for length in range(len(error.key), 0, -1))
        line = next((f":{self.lines[key]}" for key in prefixes if key in self.lines), "")
        return InputError(error.problem, error.key, error.place or f"{self.name}{line}")


class Config(Section):
    """A champion/challenger study."""

    title: str = Field("Challenger study", max_length=300)
    """Heads the report and names the MLflow run."""
    data: Data
    split: Split | None = None
    """Not needed when no model is trained."""
    champion: ModelSpec
    """The model in use today."""
    challengers: list[ModelSpec] = Field([], max_length=limits.MODELS - 1)
    """The models that might replace it."""
    lifetime: Lifetime | None = None
    evaluation: Evaluation = Evaluation()
    standards: Standards = Field({}, validate_default=True)
    """Per catalogue metric, the limits that every model is rated against; `null` drops a default one. Default: `gini`
    0.20 and 0.10, `gini_fall` 0.05 and 0.10, `observed_to_expected` 1.10 and 1.25."""
    decision: Decision = Decision()
    challenge: Challenge | None = None
    """Tests how the models behave. The key alone turns it on with every default, and `false` turns it off."""
    output: Output = Output()
    execution: Execution = Execution()
    seed: int = Field(0, ge=0, lt=2**31)
    """Seeds everything random."""

    _origin: Origin = PrivateAttr(default_factory=Origin)

    @property
    def models(self) -> dict[str, ModelSpec]:
        """Return every model by name, the champion first."""
        return {model.name: model for model in (self.champion, *self.challengers)}

    @property
    def features(self) -> list[str]:
        """Return `data.features` and every feature that only some model lists."""
        readers = (model for model in self.models.values() if isinstance(model, Trained | External))
        own = (name for model in readers for name in model.features or ())
        return list(dict.fromkeys([*self.data.features, *own]))

    @property
    def hazards(self) -> list[str]:
        """Return the names of the `hazard` models."""
        return [name for name, model in self.models.items() if model.type == "hazard"]

    @property
    def own_scale(self) -> bool:
        """Return whether the config gives a master scale, or the champion's grades do."""
        return bool(self.evaluation.grades or (isinstance(self.champion, Scored) and self.champion.scale))

    @property
    def directions(self) -> dict[str, Direction]:
        """Return the way PD should move with each input. Where models' `monotone` disagree, none is declared."""
        declared = [pair for model in self.models.values() for pair in getattr(model, "monotone", {}).items()]
        agreed = {name: way for name, way in declared if len({each for other, each in declared if other == name}) == 1}
        return agreed | (self.challenge.directions if self.challenge else {})

    @property
    def reconcile(self) -> list[tuple[MadeElsewhere, Reconcile]]:
        """Return each frozen model that is compared with production, and how."""
        frozen = (model for model in self.models.values() if isinstance(model, MadeElsewhere))
        return [(model, model.reconcile) for model in frozen if model.reconcile]

    def twins(self, shown: Iterable[tuple[str, str | None]]) -> list[str]:
        """Return the challengers that are the champion in its other form: as approved, or as production recorded it.

        `shown` has further such pairs, which only the data shows.
        """
        scored = [model for model in self.models.values() if isinstance(model, Scored)]
        named = [
            (model.name, each.name) for model, rule in self.reconcile for each in scored if each.column == rule.column
        ]
        pairs = [set(pair) for pair in (*named, *shown)]
        return [model.name for model in self.challengers if {self.champion.name, model.name} in pairs]

    @property
    def own_metrics(self) -> dict[str, Metric]:
        return _entries(self.evaluation)

    @property
    def catalogue(self) -> dict[str, Metric]:
        """Return pdbench's metrics and the bank's own, by name."""
        return METRICS | self.own_metrics

    @property
    def folder(self) -> Path:
        """Return the folder that relative paths start in."""
        return self._origin.folder

    def key_of(self, name: str) -> Key:
        """Return where in the config a model is written."""
        position = list(self.models).index(name)
        return ("challengers", position - 1) if position else ("champion",)

    def root_of(self, name: str) -> Scored | External | Trained:
        """Return the model itself or, for a calibrated one, its base."""
        model = self.models[name]
        return self.root_of(model.base) if isinstance(model, Calibrated) else model

    def features_of(self, name: str) -> list[str]:
        """Return the features a model's PDs are computed from: none for a scored one.

        Those of an external model are known once it is opened, and in every recorded config.
        """
        root = self.root_of(name)
        if isinstance(root, External):
            return root.features or []
        series = self.lifetime.series if self.lifetime and root.type == "hazard" else []
        return [] if isinstance(root, Scored) else [*(root.features or self.data.features), *series]

    @contextmanager
    def located_errors(self) -> Iterator[None]:
        """Add the config's file and line to an `InputError` raised inside."""
        try:
            yield
        except InputError as error:
            raise self._origin.locate(error) from None

    @field_validator("data", mode="before")
    @classmethod
    def _whole_derivations(cls, given: Any) -> Any:
        """YAML reads `{a: coalesce(x, 0)}` as two keys, the second with no value."""
        derive = given.get("derive") if isinstance(given, dict) else None
        if isinstance(derive, dict) and None in derive.values():
            name = next(name for name, expression in derive.items() if expression is None)
            fix = "Between { and }, a comma ends an expression: write each derivation on a line of its own."
            raise InputError(f"expected a name and its expression, but found only {name!r:.80}. {fix}", ("derive",))
        return given

    @field_validator("challenge", mode="before", json_schema_input_type=Challenge | bool | None)
    @classmethod
    def _challenge_alone(cls, given: Any) -> Any:
        """Whoever writes the key with nothing under it wants the challenge."""
        if given is None or isinstance(given, bool | str):
            return {"none": {}, "true": {}, "false": None}.get(str(given).lower(), given)
        return given

    @field_serializer("challenge", mode="wrap")
    def _challenge_or_false(self, challenge: Challenge | None, written: Any) -> Any:
        return written(challenge) if challenge else False

    @field_validator("standards")
    @classmethod
    def _with_default_standards(cls, given: Standards, info: ValidationInfo) -> Standards:
        if "evaluation" not in info.data:  # it has an error of its own
            return given
        return with_defaults(given, METRICS | _entries(info.data["evaluation"]))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        names = [model.name for model in (self.champion, *self.challengers)]
        for position, name in enumerate(names):
            if name in names[:position]:
                raise InputError(f"two models are called '{name}'. Rename one.", ("challengers", position - 1, "name"))
        self._check_lifetime()
        for model in self.models.values():
            if isinstance(model, Calibrated):
                self._check_calibrated(model)
            if isinstance(model, Trained):
                self._check_trained(model)
        if self.split and self.split.test_from and not self.data.date:
            raise InputError("a time split needs each loan's date. Add `data.date`.", ("split", "test_from"))
        if all(model.features for model in self.models.values() if isinstance(model, External)):
            self.check_columns()
        for name in self.evaluation.backtests.initial_gini.keys() - names:
            where = ("evaluation", "backtests", "initial_gini", name)
            raise InputError(f"no model is called '{name}'. {suggest(name, names)}", where)
        if len(self.own_metrics) < len(self.evaluation.metrics):
            raise InputError("two of them have one name. Give one a `name` of its own.", ("evaluation", "metrics"))
        for position, rule in enumerate(self.decision.rules):
            check_metric(rule.metric, self.catalogue, "decision", "rules", position, "metric")
        return self

    def check_columns(self) -> None:
        """Check what `data` says of single features. Every external model's must be known."""
        check_known(self.data.categorical, self.features, "data", "categorical")
        scores = [model.column for model in self.models.values() if isinstance(model, Scored)]
        if not (self.data.derive or self.data.where or self.data.default_when or self.data.exit_when):
            # Otherwise a code may be that of a column in an expression, which is parsed with the data.
            check_known(self.data.special_values, [*self.features, *scores], "data", "special_values")

    def _check_lifetime(self) -> None:
        for model in self.models.values():
            if model.type == "hazard" or (isinstance(model, Scored) and model.term_structure):
                check_model(model, self.lifetime, self.data, self.key_of(model.name))
            if self.lifetime and re.search(r"@\d+$", model.name):
                problem = "ends as a horizon's column does, such as `pd:model@24`. Rename it."
                raise InputError(problem, (*self.key_of(model.name), "name"))
        if self.lifetime:
            self.lifetime.check_against(self.data, self.features, reads_economy=bool(self.hazards))

    def _check_trained(self, model: Trained) -> None:
        key, features = self.key_of(model.name), model.features or self.data.features
        if not features:
            raise InputError(f"'{model.name}' has nothing to learn from. List columns in `data.features`.", key)
        if not self.split:
            raise InputError(f"'{model.name}' is trained, so the study needs a `split:` section.", key)
        where = (*key, "features") if model.features else ("data", "features")
        for position, feature in enumerate(features):
            if feature == self.data.outcome:
                raise InputError(f"'{feature}' is the outcome, so it cannot be a feature. Remove it.", where)
            if feature in features[:position]:
                raise InputError(f"'{feature}' is listed twice. Remove one.", where)
        check_known(getattr(model, "monotone", ()), features, *key, "monotone")

    def _check_calibrated(self, model: Calibrated) -> None:
        key = self.key_of(model.name)
        bases = {name: base for name, base in self.models.items() if not isinstance(base, Calibrated)}
        if model.base not in bases:
            problem = f"'{model.base}' is not a trained or scored model of this study. {suggest(model.base, bases)}"
            raise InputError(problem, (*key, "base"))
        base = bases[model.base]
        if model.method != "prior":
            if not self.split or self.split.calibration_months == 0:
                raise InputError(f"'{model.name}' needs a calibration window. Add one under `split:`.", key)
        elif not isinstance(base, Trained) and (getattr(base, "kind", "") == "rank" or not model.bad_oversampling):
            problem = "`prior` undoes a known inflation of PDs. Give a base with PDs, and `bad_oversampling`."
            raise InputError(problem, (*key, "method"))


def _entries(evaluation: Evaluation) -> dict[str, Metric]:
    return {metric.key: metric.entry for metric in evaluation.metrics}
