"""What an analysis is given, and what it declares."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

import pandas as pd

from pdbench.analyses.slicing.slices import Slice
from pdbench.config import Config
from pdbench.schema.evidence import Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Features, Loans, Rows
from pdbench.schema.predictions import Predictions
from pdbench.schema.replicas import Replica
from pdbench.schema.roster import Roster
from pdbench.schema.tables import TableSchema
from pdbench.schema.trials import Trials


class EarlierGini(NamedTuple):
    """A model's Gini when it was trained or validated."""

    gini: float
    standard_error: float = 0.0
    out_of_sample: bool = True


class EarlierStudy(NamedTuple):
    """What a study left behind for judging its models on newer loans."""

    stability_bins: pd.DataFrame
    ginis: dict[str, EarlierGini]
    recalibrated: str | None
    """The name of its champion recalibrated."""
    own_code: dict[str, str | None]
    """The hash of the source of each of the bank's own metrics."""
    ecb_samples: pd.DataFrame | None = None
    """Its table of that name."""
    leads: pd.DataFrame | None = None
    """Likewise."""
    trained_on: tuple[int, int] = (0, 0)
    """The good loans and the defaults in its last training window."""


class Need(Enum):
    """What an analysis may not be able to do without."""

    OUTCOMES = "mature outcomes"
    DATES = "dates"
    DEFAULT_DATES = "the date of each default"
    TIME = "dates, or an earlier study that the loans follow"
    FEATURES = "features"
    IMMATURE = "loans whose outcome is not known yet"


@dataclass(frozen=True)
class Review:
    """The predictions to be judged, in a study and a monitor run alike."""

    config: Config
    predictions: Predictions
    """On the loans whose outcome is known."""
    with_immature: Predictions
    """On every loan that was scored."""
    features: Features
    earlier: EarlierStudy | None = None
    importable: Collection[str] | None = None
    """Where the config may be a stranger's, the only functions that it may have imported."""
    book: Loans | None = None
    """Every loan that has features, tested or not."""
    windows: Sequence[dict[str, Rows]] = ()
    """For each fold, the rows of the book that were used to `train`, for `calibration` and to `test`."""
    roster: Roster | None = None
    trials: Trials | None = None
    """The further predictions that `challenge:` asks for."""
    replicas: Mapping[str, Replica] = field(default_factory=dict)
    """By reconciled model: its output beside production's, on the book."""

    def has(self, need: Need) -> bool:
        loans = self.with_immature.loans
        return {
            Need.OUTCOMES: len(self.predictions.loans) > 0,
            Need.DATES: loans.date is not None,
            Need.DEFAULT_DATES: loans.default_date is not None,
            Need.TIME: loans.date is not None or self.earlier is not None,
            Need.FEATURES: bool(self.windows and self.features.described),
            Need.IMMATURE: len(self.predictions.loans) < len(loans),
        }[need]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """One way of judging predictions. It runs when its needs are met, and yields only what it declares."""

    name: str
    question: str
    needs: Sequence[Need] = ()
    metrics: Sequence[str] = ()
    tables: Sequence[TableSchema] = ()
    findings: Sequence[Kind] = ()
    run: Callable[[Review], Evidence] | None = None
    """Does the work on the whole review."""
    on_slices: Callable[[Review], Callable[[Slice], None]] | None = None
    """Returns what to record on the whole test sample, each fold and each segment."""
    takes_stacks: bool = False
    """Whether that can be given many small slices at once, as a `SliceStack`."""
    conclude: Callable[[Review, Evidence], list[Finding]] | None = None
    """Draws findings from all that the analysis has measured."""

    def checked(self, evidence: Evidence, own_metrics: Sequence[str] = ()) -> Evidence:
        """Return the evidence with its tables in their declared form. What is undeclared is a fault in the code."""
        schemas = {table.name: table for table in self.tables}
        undeclared = {row.metric for row in evidence.metrics} - {*self.metrics, *own_metrics}
        undeclared |= evidence.tables.keys() - schemas.keys()
        undeclared |= {finding.kind for finding in evidence.findings} - set(self.findings)
        if undeclared:
            raise TypeError(f"the analysis {self.name} does not declare {sorted(undeclared)}")
        tables = {name: schemas[name].conform(table) for name, table in evidence.tables.items()}
        private = {name: tables.pop(name) for name in list(tables) if schemas[name].private}
        return replace(evidence, tables=tables, private_tables=private)
