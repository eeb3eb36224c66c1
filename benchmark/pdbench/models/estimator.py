"""What the trained models share: the scikit-learn contract, columns by name, and saving without pickle."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd
from pydantic import TypeAdapter
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted

from pdbench.config.models import Range
from pdbench.config.params import checked
from pdbench.config.section import Section, check_known, suggest
from pdbench.models.classifiers import GOOD_AND_DEFAULT, PdClassifier, as_frame, read_labels
from pdbench.models.grid import Grid, describe
from pdbench.models.partitions import Workers
from pdbench.models.sample import DevelopmentSample, Holdout
from pdbench.schema.loans import Feature, Floats, Rows
from pdbench.schema.tables import TableSchema
from pdbench.support.chunks import slices
from pdbench.support.errors import InputError

FORMAT_VERSION = 1
BATCH = 32_768
# Trials share one encoded and weighted copy of the data, which these settings shape.
NOT_TUNABLE = (
    *("categorical", "special_values", "bins", "monotone", "max_bin", "good_groups"),
    *("class_weight", "scale_pos_weight", "random_state", "n_jobs"),
)
Columns = list[Any]
"""One array a feature, as `Estimator.quantise` makes them."""
Threads = Callable[[], int]
"""Asked between steps of a fit how many threads it may use. It may raise, to stop the fit."""
Records = list[dict[str, Any]]


class CannotSave(Exception):
    """The fitted model cannot be written in a form that is safe to open. The message says why."""


@dataclass(repr=False, eq=False, kw_only=True)
class Estimator(PdClassifier):
    """A PD model. A subclass supplies `_grid`, `_learn` and `_pds`, and lists what to save in `_saved`."""

    categorical: Sequence[str] | None = None
    special_values: Mapping[str, Sequence[float]] | None = None
    class_weight: Literal["balanced"] | float | Mapping[int, float] | None = None
    random_state: int = 0

    table_schemas: ClassVar[tuple[TableSchema, ...]] = ()
    """The tables that `explain` gives. A study adds their columns `model` and `fold`."""
    _ranges: ClassVar[dict[str, Range]] = {}
    """What `tune` searches by default."""
    _saved: ClassVar[dict[str, Any]] = {
        "grids_": list[Grid],
        "bad_weight_": float,
        "settings_": dict[str, Any],
        "tables_": dict[str, Records],
    }

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, obligor: Any = None, date: Any = None) -> Self:
        """Fit to a DataFrame or array, where `y` is 1 for a default. The order of the rows does not matter.

        `sample_weight` holds sampling weights: only their ratios count. Rows of one `obligor` are not taken as
        independent. With a `date`, settings are chosen on later loans than were fitted on.
        """
        frame = as_frame(X)
        classes, defaulted = read_labels(y)
        if isinstance(self.class_weight, Mapping) and tuple(classes) != GOOD_AND_DEFAULT:
            raise InputError("weights by class need the outcome as 1 for a default and 0 otherwise.", ("class_weight",))
        sample = DevelopmentSample.of(len(frame), defaulted, sample_weight, obligor, date)
        features = describe(frame, self.categorical or (), self.special_values or {})
        self.check(features)
        given = (sample.defaulted, sample.sampling_weights, sample.obligor, sample.date)
        content = pd.util.hash_pandas_object(frame, index=False).to_numpy()
        order = np.lexsort([*(key for key in given if key is not None), content])
        sample = sample.take(order)
        self.learn(self.quantise(frame, features, sample, order), sample, self._threads)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> Floats:
        """Return two float64 columns, the second of which is the PD. A DataFrame's columns are found by name."""
        pds = self.pds_of_cells(self._read(X))
        return np.c_[1 - pds, pds]

    def pds_of_cells(self, columns: Columns) -> Floats:
        """Return the PDs of what `quantise` or `cells_of_versions` gave."""
        pds = np.empty(len(columns[0]))
        for rows in batches(len(pds)):
            pds[rows] = self._pds(take(columns, rows))
        return pds

    def cells_of_versions(self, frames: Iterable[pd.DataFrame], differing: Collection[str]) -> Iterator[Columns]:
        """Yield the cells of each version of the same loans, reading again only the features that differ."""
        cells: dict[str, Any] = {}
        for frame in frames:
            for grid, column in self._select(frame):
                if grid.name in differing or grid.name not in cells:
                    cells[grid.name] = self._cells(grid, column)
            yield list(cells.values())

    def unseen(self, X: Any) -> dict[str, int]:
        """Count, for each feature that has any, the rows with a level or SAS missing code that the model lacks."""
        counts = {grid.name: grid.count_unseen(column) for grid, column in self._select(X)}
        return {name: count for name, count in counts.items() if count}

    def explain(self, X: Any = None, *, obligor: Any = None) -> dict[str, pd.DataFrame]:
        """Return tables in which no cell is of under ten obligors. Some need loans, `X`, to average over."""
        check_is_fitted(self)
        return {name: pd.DataFrame(records) for name, records in self.tables_.items()}

    def save(self, folder: Path | str) -> None:
        check_is_fitted(self)
        state = {name: TypeAdapter(kind).dump_python(getattr(self, name)) for name, kind in self._saved.items()}
        record = {"format_version": FORMAT_VERSION, "params": self._public_params(), "state": state}
        if tuple(self.classes_) != GOOD_AND_DEFAULT:
            record["classes"] = self.classes_
        try:
            text = json.dumps(record, ensure_ascii=False, default=lambda value: np.asarray(value).tolist())
        except (TypeError, ValueError):
            raise CannotSave("its arguments are not all numbers, text, lists and mappings") from None
        Path(folder).mkdir(parents=True, exist_ok=True)
        Path(folder, "estimator.json").write_text(text, encoding="utf-8")

    @classmethod
    def load(cls, folder: Path | str) -> Self:
        """Return what `save` wrote. No code in the folder is run."""
        path = Path(folder, "estimator.json")
        try:
            record = json.loads(path.read_text(encoding="utf-8"))
            if record["format_version"] != FORMAT_VERSION:
                raise ValueError(f"its format is version {record['format_version']}, not {FORMAT_VERSION}")
            model = cls(**record["params"])
            for name, kind in cls._saved.items():
                setattr(model, name, TypeAdapter(kind).validate_python(record["state"][name]))
            model.classes_ = np.array(record.get("classes", GOOD_AND_DEFAULT))
            model._load_files(Path(folder))
        except (OSError, ValueError, KeyError, TypeError) as error:
            reason = str(error).partition("\n")[0]
            raise InputError(f"cannot be loaded as a {cls.__name__}: {reason}", place=str(folder)) from error
        return model

    @property
    def feature_names_in_(self) -> Any:
        return np.array([grid.name for grid in self.grids_], object)

    @property
    def used_features(self) -> set[str]:
        """Return the features that can move a PD."""
        return {grid.name for grid in self.grids_}

    @property
    def n_features_in_(self) -> int:
        return len(self.grids_)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "settings_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.string = True
        return tags

    # The steps of `fit`. A study calls them itself, since its rows are already checked and in order.

    def check(self, features: list[Feature]) -> None:
        """Raise `InputError` for settings that cannot work with these features."""
        weight = self.class_weight
        by_class = isinstance(weight, Mapping) and {str(label) for label in weight} <= {"0", "1"}
        weights = weight.values() if isinstance(weight, Mapping) and by_class else [weight]
        positive = all(isinstance(each, int | float) and 0 < each < np.inf for each in weights)
        if weight not in (None, "balanced") and not positive:
            problem = f"expected 'balanced' or a positive number, or one for each of 0 and 1, found {weight!r}."
            raise InputError(problem, ("class_weight",))

    def quantise(
        self, frame: pd.DataFrame, features: list[Feature], sample: DevelopmentSample, order: Rows = slice(None)
    ) -> Columns:
        """Lay a grid over each feature and return its cells. Outcomes play no part, so holdouts may share them.

        `order` puts the frame's rows in the order of the sample's.
        """
        quantised = [self._quantised(feature, frame, sample, order) for feature in features]
        self.grids_: list[Grid] = [grid for grid, _ in quantised]
        return [cells for _, (cells,) in quantised]

    def _quantised(
        self, feature: Feature, frame: pd.DataFrame, sample: DevelopmentSample, order: Rows = slice(None)
    ) -> tuple[Grid, Columns]:
        column = frame[feature.name].iloc[order]
        grid = self._grid(feature, column).without_rare_levels(column, sample.obligors, self._listed_levels(feature))
        return grid, [self._cells(grid, column)]

    def learn(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> Self:
        """Fit to what `quantise` returned, and set `bad_weight_`, `tables_` and `settings_`."""
        self._begin(sample)
        self.settings_: dict[str, Any] = self._learn(columns, sample, threads)
        return self

    def learn_across(self, workers: Workers, features: list[Feature], threads: Threads) -> None:
        """Quantise, learn and examine on a window that no one process holds. Only a type that `partitions` can."""
        raise NotImplementedError

    def _begin(self, sample: DevelopmentSample) -> None:
        self.classes_ = np.array(GOOD_AND_DEFAULT)
        self.bad_weight_ = self._bad_weight(sample)
        self.tables_: dict[str, Records] = {}

    def examine(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> None:
        """After `learn`, add to `tables_` what a study reports about the fit, and a tuning trial has no use for."""

    def with_settings(self, settings: dict[str, Any]) -> Self:
        """Return an unfitted copy with these settings changed. They must be ones that tuning can search."""
        tunable = [name for name in self.get_params(deep=False) if name not in NOT_TUNABLE]
        for name in settings:
            if name not in tunable:
                raise InputError(f"this is not a setting that can be searched. {suggest(name, tunable)}")
        return clone(self).set_params(**settings)

    def is_open(self, name: str) -> bool:
        return getattr(self, name, None) is None

    def open_settings(self) -> dict[str, Range]:
        """Return the range that tuning searches by default for each setting that was left open."""
        return {name: values for name, values in self._ranges.items() if self.is_open(name)}

    def validator(
        self, columns: Columns, sample: DevelopmentSample, holdout: Holdout
    ) -> Callable[[Self, Threads], float]:
        """Return a function that gives the holdout log loss of a model like this one with other settings."""
        fit, judge = holdout

        def log_loss(model: Self, threads: Threads) -> float:
            model.grids_ = self.grids_
            pds = model.learn(take(columns, fit), sample.take(fit), threads)._pds(take(columns, judge))
            return sample.take(judge).log_loss(pds, model.bad_weight_)

        return log_loss

    def _grid(self, feature: Feature, column: pd.Series) -> Grid:
        """Return the cells that a feature is reduced to."""
        raise NotImplementedError

    def _listed_levels(self, feature: Feature) -> set[str]:
        return set()

    def _learn(self, columns: Columns, sample: DevelopmentSample, threads: Threads) -> dict[str, Any]:
        """Fit, and return the resolved settings."""
        raise NotImplementedError

    def _pds(self, columns: Columns) -> Floats:
        raise NotImplementedError

    def _cells(self, grid: Grid, column: pd.Series) -> Any:
        return grid.cells(column)

    def _bad_weight(self, sample: DevelopmentSample) -> float:
        if isinstance(self.class_weight, Mapping):
            return weight_of_a_default(self.class_weight)
        goods, bads = sample.totals
        return float(goods / bads if self.class_weight == "balanced" else self.class_weight or 1)

    def _given(self, params: type[Section]) -> dict[str, Any]:
        """Return the settings that were not left open, checked by the config's own schema."""
        return checked(params, {name: getattr(self, name) for name in params.model_fields})

    def _threads(self) -> int:
        return 1

    def _public_params(self) -> dict[str, Any]:
        return self.get_params(deep=False)

    def _load_files(self, folder: Path) -> None:
        """Read whatever `save` wrote beside the JSON."""

    def _read(self, X: Any) -> Columns:
        return [self._cells(grid, column) for grid, column in self._select(X)]

    def _select(self, X: Any) -> list[tuple[Grid, pd.Series]]:
        check_is_fitted(self)
        frame = as_frame(X)
        names = self.feature_names_in_.tolist()
        if not isinstance(X, pd.DataFrame):
            if frame.shape[1] != len(names):
                expected = f"{type(self).__name__} is expecting {len(names)} features as input"
                raise InputError(f"X has {frame.shape[1]} features, but {expected}.")
            frame.columns = names
        if absent := [f"'{name}'" for name in names if name not in frame]:
            raise InputError(f"the model needs columns that the data lacks: {', '.join(absent)}. Add them.")
        return [(grid, frame[grid.name]) for grid in self.grids_]


def check_monotone(monotone: Mapping[str, str], features: list[Feature]) -> None:
    kinds = {feature.name: feature.kind for feature in features}
    check_known(monotone, kinds, "monotone")
    for name, direction in monotone.items():
        if kinds[name] == "categorical":
            raise InputError(f"'{name}' is categorical, and its levels have no order. Remove it.", ("monotone", name))
        if direction not in ("increasing", "decreasing"):
            raise InputError(f"expected 'increasing' or 'decreasing', found {direction!r}.", ("monotone", name))


def weight_of_a_default(by_class: Mapping[Any, float]) -> float:
    """Return the weight of class 1 against class 0. In a config or a saved model, the labels are text."""
    by_label = {str(label): weight for label, weight in by_class.items()}
    return float(by_label.get("1", 1) / by_label.get("0", 1))


def take(columns: Columns, rows: Rows) -> Columns:
    return [column[rows] for column in columns]


def batches(rows: int) -> Iterator[slice]:
    return slices(rows, BATCH)
