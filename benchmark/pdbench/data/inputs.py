"""What a saved model needs from new data, converted exactly as in a study."""

from collections.abc import Collection, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from pdbench.config.data import Source
from pdbench.config.models import Scored
from pdbench.data.derived_inputs import DerivedInputs, read_source_columns
from pdbench.data.exclusions import no_score_from
from pdbench.data.parsing.features import read_known_feature
from pdbench.data.parsing.ids import as_written
from pdbench.data.parsing.levels import read_segment
from pdbench.data.scores import read_scores
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.data.sources.rows import refuse_bare_total
from pdbench.schema.loans import Book, Feature, Floats

if TYPE_CHECKING:
    from pdbench.data.lifetime.terms import Terms

Levels = Mapping[str, Collection[str]]
"""By column, the levels that frozen models were fitted on."""


class Inputs(NamedTuple):
    frame: pd.DataFrame
    scores: Floats | None
    """NaN where a model with `missing: exclude` has no score."""
    by: pd.Categorical | None
    changes: dict[str, int]
    ids: Any = None
    """The id column as the source has it, if it was asked for and is there."""
    notes: tuple[str, ...] = ()
    """What was assumed in reading the file."""
    sources: Mapping[str, Floats | pd.Categorical] = {}
    """The file's own columns that derived inputs were computed from."""
    term_structure: Mapping[int, Floats] = {}
    """A scored model's own PDs, by horizon."""


def count_unscored(book: Book, model: Scored) -> int:
    """Return how many rows were left out of the book because the model has no score for them."""
    return book.exclusions.get(no_score_from(model.name), 0)


def read_inputs(
    source: Path | pd.DataFrame,
    features: list[Feature],
    scored: Scored | None,
    by: str | None,
    options: Source,
    id_column: str | None = None,
    levels: Levels | None = None,
    derived: DerivedInputs | None = None,
    lifetime: "Terms | None" = None,
) -> Inputs:
    """Return one row for each of the source's, in its order."""
    names = [feature.name for feature in features]
    names += filter(None, [scored.column if scored else None, by])
    names += scored.term_structure.values() if scored else ()
    optional = [id_column] if id_column and id_column not in names else []
    if lifetime and lifetime.economy:
        optional += [*lifetime.economy.names, *([] if lifetime.date in names else [lifetime.date])]
    derived = derived or DerivedInputs()
    wanted = Wanted(dict.fromkeys([*names, *optional], ()), optional)
    table = derived.read(partial(read_table, source, options=options, key=()), wanted)
    sources = read_source_columns(table, derived.derivations, names).values
    known = levels or {}
    looked_up = lifetime.look_up(table) if lifetime else {}
    columns = looked_up | {
        feature.name: read_known_feature(table.column(feature.name), feature, known.get(feature.name, ()))
        for feature in features
        if feature.name not in looked_up
    }
    scores = None
    if scored:
        column = table.column(scored.column)
        scores = read_scores(column, scored, np.ones(table.rows, bool))
        if scored.missing == "error":
            column.require(~np.isnan(scores), "hold a score for every loan", "Fill them in, or remove those rows.")
    refuse_bare_total(table, [*columns.values(), *sources.values(), scores])
    segments = read_segment(table.column(by), known.get(by, ())) if by else None
    ids = as_written(table.column(id_column)) if id_column in table.names else None
    frame = pd.DataFrame(columns, pd.RangeIndex(table.rows), copy=False)
    notes = tuple(each.message for each in table.findings)
    given = lifetime.read_given(table, scored, scores) if lifetime else {}
    return Inputs(frame, scores, segments, dict(table.changes), ids, notes, sources, given)
