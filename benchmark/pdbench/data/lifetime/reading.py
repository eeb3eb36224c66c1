"""The steps that a lifetime study adds to reading a book."""

import hashlib
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.data import roles
from pdbench.data.exclusions import LATE_ENTRY, NO_WEIGHT, VANISHED, Tally, no_score_from
from pdbench.data.joining import Joined
from pdbench.data.lifetime.economy import SECTION, check_scenarios, known_on, read_economy
from pdbench.data.lifetime.given import read_term_structure
from pdbench.data.lifetime.histories import follow_loans
from pdbench.data.panels.snapshots import Owners, Snapshots
from pdbench.data.scores import read_scores
from pdbench.data.sources.table import Column, Table
from pdbench.data.stores import FeaturesInMemory
from pdbench.schema.lifetime import Followed, LifetimeData
from pdbench.schema.loans import Book, Feature, Floats, Ints, Loans
from pdbench.support.errors import InputError


class LifetimeReader:
    """It is made once the outcomes are read, and leaves out of the tally the loans that entered late."""

    def __init__(
        self,
        config: Config,
        table: Table,
        loans: Loans,
        owners: Owners,
        panel: Snapshots | None,
        tally: Tally,
        *,
        newer: bool,
    ) -> None:
        assert config.lifetime
        self.config = config
        self.lifetime = config.lifetime
        self.owners = owners
        self.tally = tally
        self.trains = bool(config.hazards) and not newer
        self.known_before = follow_loans(config.data, config.lifetime, table, loans, owners, panel, tally.kept)
        self.histories = self.known_before(None)
        tally.exclude(LATE_ENTRY, self.histories.entry > 0)

    def set_aside(self, table: Table, joined: Joined | None, loans: Loans, features: FeaturesInMemory) -> None:
        """Keep what is needed of the source's rows, before those that are not judged are dropped."""
        models = roles.scored_models(self.config)
        partly_seen = self.tally.left_out_for(VANISHED, LATE_ENTRY)
        partly_seen &= ~self.tally.met(NO_WEIGHT, *(no_score_from(model.name) for model in models))
        if loans.weight is not None:
            partly_seen &= np.isfinite(loans.weight) & (loans.weight > 0)
        self.loans = loans
        self.partly_seen = np.flatnonzero(partly_seen)
        self.their_features = features.window(self.partly_seen, list(features.described) if self.trains else [])
        self.given = {each.name: self._given(each, table, joined) for each in models if each.term_structure}

    def finish(self, book: Book, features: FeaturesInMemory, order: Ints) -> Book:
        """Return the book with its histories. `order` holds the source's rows that are its loans."""
        rows = np.r_[order, self.partly_seen]
        followed = self._followed(rows)
        if len(self.partly_seen):
            _append(features, self.their_features)
        if self.trains and self.lifetime.age and features.described[self.lifetime.age].kind != "numeric":
            raise InputError("must hold months on book, as numbers.", ("lifetime", "age"))
        split = self.config.split
        folds = range(split.folds) if self.trains and split and split.test_from else ()
        openings = [split.day(fold * (split.test_months or 0)) for fold in folds if split]
        known = {f"{day:%Y-%m}": self.known_before(day).take(rows) for day in openings}
        given = {model: {months: pds[order] for months, pds in own.items()} for model, own in self.given.items()}
        lifetime = LifetimeData(followed, known, given, None)
        if not self.lifetime.economy or not self.config.hazards:
            return replace(book, lifetime=lifetime)
        return self._with_economy(book, lifetime, features, len(rows) if self.trains else len(order))

    def _followed(self, rows: Ints) -> Followed:
        loans = self.loans
        assert loans.date is not None
        ids, obligors = self.owners
        obligor = None
        if ids is not None or obligors is not None:
            obligor = Snapshots.of(loans.date, self.owners).obligor[rows]
            obligor = obligor if np.bincount(obligor).max() > 1 else None
        weight = None if loans.weight is None else loans.weight[rows]
        return Followed(loans.date[rows], weight, obligor, self.histories.take(rows))

    def _given(self, model: Scored, table: Table, joined: Joined | None) -> dict[int, Floats]:
        key = (*self.config.key_of(model.name), "term_structure")
        kept = self.tally.kept

        def read(part: Scored) -> tuple[Column, Floats]:
            if joined and part.column not in table.names:
                return table.column(str(self.config.data.id), key), joined.scores(part, key, kept)
            column = table.column(part.column, key)
            return column, read_scores(column, part, kept)

        return read_term_structure(model, self.config.data.horizon_months, self.loans.scores[model.name], read, kept)

    def _with_economy(self, book: Book, lifetime: LifetimeData, features: FeaturesInMemory, rows: int) -> Book:
        """Add each series, as known on each loan's date, to the features."""
        source = self.lifetime.economy
        assert source
        economy, table = read_economy(source, roles.path_of(self.config, source.path, SECTION))
        check_scenarios(economy, self.lifetime.scenarios)
        fix = "Extend the file, or leave those loans out with `data.where`."
        for name, values in known_on(economy, lifetime.followed.date[:rows], SECTION, fix).items():
            features.put(Feature(name, "numeric", dates=False), values)
        files = table.hashes()
        return replace(
            book,
            lifetime=replace(lifetime, economy=economy),
            sha256=hashlib.sha256("".join([book.sha256, *files.values()]).encode()).hexdigest(),
            files=book.files | files,
            changes=book.changes | {f"file of the economy, {change}": n for change, n in table.changes.items()},
        )


def _append(features: FeaturesInMemory, further: pd.DataFrame) -> None:
    for name in further:
        parts = [features.get(name), further[name].array]
        feature = features.described[name]
        if feature.kind == "numeric":
            features.put(feature, np.concatenate(parts))
        else:
            joined = union_categoricals([parts[0], parts[1].remove_unused_categories()], sort_categories=True)
            features.put(feature, joined)
