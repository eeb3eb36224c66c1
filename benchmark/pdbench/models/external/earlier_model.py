"""A model that an earlier run saved, with its derivations and calibration maps, as a model of this study."""

import datetime
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.models.external.model import ExternalModel, Input, holds_code, model_path
from pdbench.models.external.spec import Saved
from pdbench.models.index import model_folder
from pdbench.models.profiles import rows_to_profile
from pdbench.models.saved import SavedModel
from pdbench.record.development import fitted_until, fitted_windows
from pdbench.record.results import Results
from pdbench.record.run_folder import load
from pdbench.schema.findings import SEEN_LOANS, UNLIKE_DEVELOPMENT, Finding
from pdbench.schema.loans import Book, Flags, Floats, Loans, evenly_spread
from pdbench.support.errors import InputError, under
from pdbench.support.scratch import scratch_folder

RECORD = "model.json"
SEPARATOR = "--"  # a model's files lie in one folder, so this stands for the slash
ROWS_COMPARED = 2_000


class EarlierModel(ExternalModel):
    source: Results | None = None
    """The earlier run, while the study that names it is being prepared."""

    @classmethod
    def open(cls, spec: Saved, config: Config) -> Self:
        folder = model_path(config, spec.run)
        with under(("run",)):
            try:
                source = load(folder)
                saved = SavedModel.load(model_folder(folder, spec.model or spec.name, spec.fold), trusted=True)
            except InputError as error:  # the place is to be the config's line
                raise InputError(str(error)) from None
        if holds_code(saved.base.files) and not spec.allow_code:
            raise InputError(
                f"'{saved.name}' is held as a pickle or an MLflow model, and loading it would run its code with your "
                "rights. If you trust whoever made that run, add `allow_code: true`."
            )
        until = fitted_until(source.record, saved.name, saved.fold)
        model = cls.of_saved(
            saved,
            description=f"{saved.name} of fold {saved.fold}, saved by run {source.record.id[:8]}",
            developed_until=until and str(until),
            horizons=[source.record.settings.data.horizon_months, config.data.horizon_months],
        )
        model.source = source
        return model

    @classmethod
    def of_saved(cls, saved: SavedModel, **settings: Any) -> Self:
        if not saved.gives_pds:
            raise InputError(f"'{saved.name}' only ranks loans. Name a calibrated model of it.")
        with scratch_folder() as scratch:
            replace(saved, id_column=None, lifetime=None, references={}).save(folder := scratch / "model")
            paths = (path for path in folder.rglob("*") if path.is_file())
            files = {SEPARATOR.join(path.relative_to(folder).parts): path.read_bytes() for path in paths}
        return cls.of(files, **settings)

    @cached_property
    def saved(self) -> SavedModel:
        with scratch_folder() as folder:
            (folder / "estimator").mkdir()
            for name, content in self.files.items():
                inner = name.removeprefix(f"estimator{SEPARATOR}")
                Path(folder, "estimator" if inner != name else "", Path(inner).name).write_bytes(content)
            # Whoever opened these files was asked about any code in them.
            return SavedModel.load(folder, trusted=holds_code(self.files))

    @property
    def description(self) -> str:
        return str(self.settings["description"])

    @property
    def developed_until(self) -> datetime.date | None:
        day = self.settings["developed_until"]
        return datetime.date.fromisoformat(day) if day else None

    @cached_property
    def inputs(self) -> Mapping[str, Input]:
        saved = self.saved
        texts = saved.text_columns
        inputs = {name: Input("categorical" if name in texts else None) for name in saved.inputs}
        levels = saved.levels
        own = (each for each in saved.features if each.name in inputs)
        return inputs | {each.name: Input(each.kind, tuple(sorted(levels.get(each.name, ())))) for each in own}

    def settled(self, book: Book) -> Self:
        model = self.with_settings(dates=[name for name in self.inputs if book.features.described[name].dates])
        if self.source and not self.developed_until and (trained := _untested_rows(self.source, self.saved)):
            return model.with_settings(seen_rows=trained if model._holds_same_loans(book, self.source) else None)
        return model

    def seen(self, loans: Loans) -> Flags | None:
        if not (runs := self.settings.get("seen_rows")):
            return None
        return np.searchsorted(runs, loans.row, "right") % 2 == 1

    def findings(self, name: str, book: Book) -> Iterator[Finding]:
        if self.settings.get("seen_rows", []) is None:
            message = (
                f"{name} may have been fitted on some of these loans, and would then look better than it is. Its own "
                "study had no dates, so make sure that the data holds only new loans."
            )
            yield Finding(SEEN_LOANS, message, model=name)
        own, judged = self.settings.get("horizons", (None, None))
        if own != judged:
            message = f"{name} was built for defaults within {own} months, and is judged on those within {judged}."
            yield Finding(UNLIKE_DEVELOPMENT, message, model=name)
        rows = rows_to_profile(np.arange(len(book.loans)), book.loans.obligor)
        loans = self._as_read(self.conformed(book.features.window(rows, list(self.inputs))))
        for column, shift in self.saved.score(loans, accept_shift=self.saved.watched).shifts.items():
            message = f"The loans are unlike those that {name} was fitted on: '{column}' {shift}. Check that column."
            yield Finding(UNLIKE_DEVELOPMENT, message, column, name)

    @property
    def contributions(self) -> Callable[[pd.DataFrame], dict[str, Floats]] | None:
        """Return the saved model's own way to give reasons, if it has one."""
        if self.saved.scored or not (own := getattr(self.saved.base.estimator, "contributions", None)):
            return None
        return lambda frame: own(replace(self.saved, profiles={}).score(self._as_read(self.conformed(frame))).frame)

    @property
    def affordable_loans(self) -> int | None:
        return None if self.saved.scored else getattr(self.saved.base.estimator, "affordable_loans", None)

    def _pds(self, frame: pd.DataFrame) -> Floats:
        """Shifts are looked for once, in `findings`, and then against this study's own profiles."""
        pds = replace(self.saved, profiles={}).predict(self._as_read(frame))
        if np.isnan(pds).any():
            raise InputError(f"'{self.saved.terms[0]}' has loans with no score. Leave them out with `data.where`.")
        return pds

    def _as_read(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(**{name: pd.to_datetime(frame[name], unit="D") for name in self.settings["dates"]})

    def _holds_same_loans(self, book: Book, source: Results) -> bool:
        """Tell the earlier run's data by its test loans' PDs, whatever the format and the columns added since."""
        tested = source.predictions[source.predictions["fold"] == self.saved.fold]
        if book.sha256 == source.record.data.sha256 and book.files:
            return True
        rows = np.flatnonzero(np.isin(book.loans.row, tested["row"]))
        rows = rows[evenly_spread(len(rows), ROWS_COMPARED)]
        recorded = tested.drop_duplicates("row").set_index("row")[f"pd:{self.saved.name}"]
        pds = self.pds(book.features.window(rows, list(self.inputs)))
        if len(rows) and np.isclose(pds, recorded[book.loans.row[rows]]).mean() > 0.9:
            return True
        _refuse_shared_ids(book.loans, tested, source.record.settings.data.id)
        return False


def _untested_rows(source: Results, saved: SavedModel) -> list[int]:
    """Return where runs of the rows that a model may have been fitted on start and stop, in turn."""
    record = source.record
    windows = fitted_windows(record, saved.name)
    if not windows and saved.base.type != "saved":  # which was kept from loans in that run too
        return []
    seen = np.ones(record.data.rows_read, np.int8)
    if "test" not in windows and not record.settings.data.count:  # a group's loans are on both sides
        seen[source.predictions.loc[source.predictions["fold"] == saved.fold, "row"]] = 0
    return np.flatnonzero(np.diff(seen, prepend=0, append=0)).tolist()


def _refuse_shared_ids(loans: Loans, tested: pd.DataFrame, id_column: str | None) -> None:
    if id_column in loans.labels and id_column in tested:
        ids = pd.Series(loans.labels[id_column]).astype(str)
        if tested[id_column].astype(str).isin(ids).mean() > 0.5:
            raise InputError(
                f"by '{id_column}', the data holds the loans of the model's own study, and with no dates those that "
                "it was fitted on cannot be told. Give newer loans only, or that study's file as it was."
            )
