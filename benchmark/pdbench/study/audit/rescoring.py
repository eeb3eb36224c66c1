"""Score a run's loans again with its saved models, and compare with its predictions. Nothing is fitted."""

from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.database import Sql
from pdbench.data.derivation import apply_where, read_derived
from pdbench.data.joining import join_scores
from pdbench.data.parsing.dates import read_dates
from pdbench.data.parsing.features import read_known_feature
from pdbench.data.parsing.levels import read_segment
from pdbench.data.roles import wanted_columns
from pdbench.data.scores import read_scores
from pdbench.data.sources.files import read_table
from pdbench.models.index import load_model
from pdbench.models.saved import SavedModel
from pdbench.record.manifest import ModelEntry
from pdbench.record.manifest_file import read_manifest
from pdbench.record.results import Results
from pdbench.record.run_folder import PREDICTIONS
from pdbench.schema.findings import CROSS_FITTED
from pdbench.schema.loans import Floats, Ints
from pdbench.study.audit.sources import RESULT_CHANGED, LoanSource
from pdbench.support.errors import InputError

RELATIVE_TOLERANCE = 1e-6  # trees sum in float32


class Rescored(NamedTuple):
    problems: list[str]
    notes: list[str]


class Scorer:
    """Gives a saved model chosen rows of the source. No role is read, so nothing is asked about dates or outcomes."""

    def __init__(self, config: Config, source: LoanSource) -> None:
        data = config.data
        wanted = wanted_columns(config, newer=True)
        self.table = apply_where(data, read_derived(partial(read_table, source, options=data), wanted, data, {}))
        dates = read_dates(self.table.column(data.date)) if data.scores and data.date else None
        self.second_file = join_scores(config, self.table, dates)

    def scores(self, model: SavedModel, rows: Ints) -> Floats:
        levels = model.levels
        looked_up = model.lifetime.look_up(self.table, rows) if model.lifetime else {}
        features: dict[str, Any] = dict(looked_up)
        for feature in (each for each in model.features if each.name not in looked_up):
            column = self.table.column(feature.name)
            features[feature.name] = read_known_feature(column, feature, levels.get(feature.name, ()))[rows]
        segments = {}
        if model.by:
            segments[model.by] = read_segment(self.table.column(model.by), levels[model.by])[rows]
        return model.apply(pd.DataFrame(features), self._given_scores(model, rows), segments)

    def _given_scores(self, model: SavedModel, rows: Ints) -> Floats | None:
        if not model.scored:
            return None
        chosen = np.zeros(self.table.rows, bool)
        chosen[rows] = True
        if self.second_file and model.scored.column not in self.table.names:
            return self.second_file.scores(model.scored, (), chosen)[rows]
        return read_scores(self.table.column(model.scored.column), model.scored, chosen)[rows]


def rescore(
    recorded: Results, config: Config, source: LoanSource, monitored: Path | None, allowed: Collection[str] = ()
) -> Rescored:
    """Compare each model's predictions, fold by fold. A monitor run's models are in the folder of `monitored`."""
    record = recorded.record
    folder = recorded.folder or Path()
    judged = {model.name for model in record.models}
    scorer = Scorer(config.changed(challengers=[each for each in config.challengers if each.name in judged]), source)
    if scorer.table.rows != record.data.rows_read:
        problem = (
            f"The data has changed: it has {scorer.table.rows:,} rows, and the run read {record.data.rows_read:,}."
        )
        return Rescored([problem], [])
    if isinstance(source, Sql) and scorer.table.provenance.query_sha256 != record.data.query_sha256:
        return Rescored([RESULT_CHANGED], [])
    if wrong_layout := _wrong_layout(recorded):
        return Rescored([wrong_layout], [])

    holder = read_manifest(monitored) if monitored else record
    saved = {model.name for model in holder.models if model.saved}
    cross_fitted = {finding.model for finding in record.findings if finding.kind == CROSS_FITTED}
    rescored = Rescored([], [])
    matched = 0
    for model in record.models:
        if model.name not in saved:
            rescored.notes.append(f"{model.name} was not saved, so its predictions were checked by their hash alone.")
            continue
        for fold, loans in recorded.predictions.groupby("fold", observed=True):
            try:
                fitted = load_model(
                    monitored or folder, model.name, None if monitored else str(fold), allow_classes=allowed
                )
            except InputError as error:
                rescored.problems.append(str(error))
                continue
            scores = scorer.scores(fitted, loans["row"].to_numpy())
            wrong = np.count_nonzero(~np.isclose(scores, loans[_column(model)], rtol=RELATIVE_TOLERANCE, atol=0))
            if not wrong:
                matched += len(loans)
            elif model.name in cross_fitted and model.role == "recalibrated":
                rescored.notes.append(
                    f"{model.name} was cross-fitted in fold {fold}, so its saved map did not give its predictions. "
                    "Both were checked by their hashes alone."
                )
            else:
                rescored.problems.append(
                    f"{PREDICTIONS} differs from the saved model {model.name} of fold {fold}, "
                    f"in {wrong:,} of {len(loans):,} loans."
                )
    if not rescored.problems:
        rescored.notes.append(f"The saved models give the same {matched:,} predictions.")
    return rescored


def _column(model: ModelEntry) -> str:
    return f"pd:{model.name}" if model.gives_pds else f"score:{model.name}"


def _wrong_layout(recorded: Results) -> str | None:
    """Say so if the predictions are not of the manifest's models and test windows."""
    predictions = recorded.predictions
    record = recorded.record
    if absent := {"row", "fold", *map(_column, record.models)}.difference(predictions.columns):
        return f"{PREDICTIONS} lacks the columns {', '.join(sorted(absent))}."
    tested = {window.fold: window.n for window in record.windows if window.window == "test" and window.n}
    in_data = predictions["row"].isin(range(record.data.rows_read)).all()
    if not in_data or predictions["fold"].astype(str).value_counts().to_dict() != tested:
        return f"{PREDICTIONS} does not hold the test loans that the manifest counts."
    return None
