"""From a config to its loans, with an account of every row left out."""

import hashlib
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config import Config
from pdbench.config.data import Data
from pdbench.config.models import External
from pdbench.data import roles
from pdbench.data.amounts import check_money_has_one_unit, read_money, read_weights
from pdbench.data.copies import check_not_mostly_copies, same_loans
from pdbench.data.derivation import apply_where, read_derived, tally_of
from pdbench.data.derived_inputs import check_expressions, study_sources
from pdbench.data.exclusions import Tally, no_score_from
from pdbench.data.grouping_signs import check_target_is_no_count, check_weight_is_no_count
from pdbench.data.groups import expand_groups, rows_in_source, source_rows_of
from pdbench.data.inputs import Levels
from pdbench.data.joining import Joined, join_scores
from pdbench.data.order import canonical_order, hash_content
from pdbench.data.outcomes import check_flag_marks_defaults, check_maturity, compare_filtered, read_outcomes
from pdbench.data.panels.snapshots import Owners
from pdbench.data.parsing.dates import check_not_dates_in_digits
from pdbench.data.parsing.features import read_feature, read_known_feature
from pdbench.data.parsing.ids import as_written, check_repeats, obligor_codes
from pdbench.data.parsing.levels import alike_levels, read_levels, read_segment, without_unused
from pdbench.data.parsing.written import as_source_has_it
from pdbench.data.production import read_production
from pdbench.data.protected import check_protected
from pdbench.data.roster import read_roster
from pdbench.data.scores import check_against_outcomes, read_scores
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import name_key
from pdbench.data.sources.rows import refuse_bare_total
from pdbench.data.sources.table import Table, by_row
from pdbench.data.stores import FeaturesInMemory, FeaturesOnDisk
from pdbench.schema.derived import KeptColumns, Kinds
from pdbench.schema.findings import Finding
from pdbench.schema.loans import Book, Feature, Flags, Floats, Ints, Loans
from pdbench.support.errors import Advice, InputError, Setting

SAMPLES = ("train", "calibration", "test")
UNSCORED_FIX = Advice(
    "Supply the missing scores or, to leave those loans out for every model, add {}.", Setting("missing", "exclude")
)


class Known(NamedTuple):
    """What an earlier study settled, for judging its frozen models on newer loans."""

    features: dict[str, Feature]
    levels: Levels
    kinds: Kinds | None = None


def read_book(
    config: Config,
    frame: pd.DataFrame | None = None,
    *,
    spill: Path | None = None,
    source: Path | None = None,
    known: Known | None = None,
) -> Book:
    """Return the loans in an order that does not depend on the source's: by date, then by a hash of their content.

    `frame` or `source` replaces `data.path`. With `spill`, features are held in Parquet files in that folder.
    With `known`, the loans are newer than a study's, and those whose outcome is not known yet are kept.
    """
    data = config.data
    newer = known is not None
    known = known or Known({}, {})
    if not newer:
        check_money_has_one_unit(data)
        check_expressions(config)
        check_protected(config)
    origin = frame if frame is not None else source or data.sql or roles.path_of(config, data.path, ("data",))
    settled = (known.kinds or {}) if newer else None
    wanted = roles.wanted_columns(config, newer=newer)
    table = read_derived(lambda columns: read_table(origin, columns, data), wanted, data, settled)
    table = expand_groups(data, apply_where(data, table), newer=newer)
    if not newer:
        check_target_is_no_count(data, table)
    tally = tally_of(table)
    owners = Owners.read(data, table)
    histories = owners.histories(table) if data.date else table
    loans, findings, panel = read_outcomes(data, histories, owners, tally, keep_immature=newer)
    _require_outcomes(data, table, loans, tally.kept)
    lifetime = None
    if config.lifetime:
        from pdbench.data.lifetime.reading import LifetimeReader

        lifetime = LifetimeReader(config, histories, loans, owners, panel, tally, newer=newer)
    joined = join_scores(config, table, loans.date)
    loans = _with_roles(config, loans, table, joined, tally, known.levels)
    money = read_money(data, table, tally, loans.defaulted, panel, histories)
    loans = replace(loans, obligor=owners.obligors, **money)
    ids = owners.ids
    if data.id and ids is not None:
        meant = bool(panel) or newer or data.obligor == data.id  # newer loans may be little more than one snapshot
        check_repeats(table.column(data.id), ids, loans.date, tally.kept, panel=meant)
    roster = read_roster(config, table, histories, loans, panel, tally)
    sources = study_sources(config, table)
    kept = _columns_to_change(config, table)
    features = _read_features(config, table, spill, known)
    amounts = chain(
        map(features.get, features.described), loans.scores.values(), sources.values.values(), [loans.exposure]
    )
    refuse_bare_total(table, amounts, ("data",))
    if lifetime:
        lifetime.set_aside(table, joined, loans, features)

    order = canonical_order(config, loans, ids, features, tally.kept)
    every_row = loans if loans.obligor is not None else replace(loans, obligor=ids)
    loans, clustering = _arranged(config, loans, ids, features, order)
    if not newer:
        check_weight_is_no_count(data, loans, features)
    if not data.id and not data.obligor and not data.count:
        check_not_mostly_copies(loans, features)
    if not newer:  # a frozen model that has turned is a result of monitoring, not bad input
        check_flag_marks_defaults(data, loans)
        check_against_outcomes(config, loans)
        findings += check_maturity(config, every_row, tally)
        findings += compare_filtered(data, table, owners)
        if config.split and not config.split.waits_for(data.horizon_months) and not data.count:
            loans = replace(loans, loan=same_loans(loans, None if ids is None else ids[order], features))
    categories = (name for name, feature in features.described.items() if feature.kind == "categorical")
    levels = loans.segments | {name: features.get(name, slice(0, 1)) for name in categories}
    findings += table.findings
    findings += [*(joined.findings if joined else ()), *tally.findings(), *clustering, *alike_levels(levels)]
    changes = dict(table.changes) | (joined.changes if joined else {})
    sha256, files = _hashes(loans, features, table, joined)
    book = Book(
        replace(loans, row=source_rows_of(table, loans.row)),
        features,
        rows_in_source(table),
        tally.exclusions,
        changes,
        findings,
        sha256,
        files,
        sources=replace(sources, values=sources.at(order), kept=kept and kept._replace(order=order)),
        provenance=table.provenance,
        roster=replace(roster, in_book=order),
        loans_read=table.rows if data.count else None,
    )
    return lifetime.finish(book, features, order) if lifetime else book


def _columns_to_change(config: Config, table: Table) -> KeptColumns | None:
    if not config.challenge:
        return None
    from pdbench.data.what_if import keep_columns

    return keep_columns(config, table)


def _require_outcomes(data: Data, table: Table, loans: Loans, kept: Flags) -> None:
    """Newer loans may come without the columns of their outcome only while none is mature."""
    for name in roles.outcome_columns(data):
        if name not in table.names and (mature := np.count_nonzero(kept[loans.mature])):
            raise InputError(
                f"the data has no column '{name}', but {mature:,} loans are old enough to have an outcome. Add it.",
                table.keys[name],
            )


def _hashes(
    loans: Loans, features: FeaturesInMemory, table: Table, joined: Joined | None
) -> tuple[str, dict[str, str]]:
    """Return one SHA-256 for all the data, and that of each file."""
    own = table.hashes()
    scores = joined.table.hashes() if joined else {}
    hashes = [*(own.values() or [table.provenance.query_sha256 or hash_content(loans, features)]), *scores.values()]
    of_all = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
    return of_all, own | scores


def _with_roles(
    config: Config, loans: Loans, table: Table, joined: Joined | None, tally: Tally, levels: Levels
) -> Loans:
    """Add all but the features, obligors and money. Weights and scores come first, as they may leave rows out."""
    data = config.data
    return replace(
        loans,
        weight=read_weights(table.column(data.weight, ("data", "weight")), tally) if data.weight else None,
        scores=_read_scores(config, table, joined, tally),
        production=read_production(config, table, joined),
        sample=_read_sample(config, table, tally.kept),
        segments={
            name: read_segment(table.column(name, key), levels.get(name, ()))
            for name, key in roles.segment_keys(config).items()
        },
        labels={name: as_written(table.column(name)) for name in (data.id, data.obligor) if name},
    )


def _read_scores(config: Config, table: Table, joined: Joined | None, tally: Tally) -> dict[str, Floats]:
    models = roles.scored_models(config)
    scores = {}
    for model in sorted(models, key=lambda model: model.missing == "error"):  # exclusions come first
        key = (*config.key_of(model.name), "column")
        if joined and model.column not in table.names:
            shown = table.column(str(config.data.id), key)
            expected = f"match a '{model.column}' in the file of scores"
            values = joined.scores(model, key, tally.kept)
        else:
            shown = table.column(model.column, key)
            expected = "hold a score for every loan"
            values = read_scores(shown, model, tally.kept)
        if model.missing == "exclude":
            tally.exclude(no_score_from(model.name), np.isnan(values))
        shown.require(~np.isnan(values) | ~tally.kept, expected, UNSCORED_FIX)
        scores[model.name] = values
    return {model.name: scores[model.name] for model in models}


def _read_sample(config: Config, table: Table, kept: Flags) -> pd.Categorical | None:
    name = config.split and config.split.column
    if not name or table.keys.get(name) != ("split", "column"):
        return None
    column = table.column(name)
    levels = read_levels(column)
    codes = by_row(pd.Index(SAMPLES).get_indexer([name_key(level) for level in levels.categories]), levels.codes, -1)
    column.require((codes >= 0) | ~kept, "hold train, calibration or test", "Relabel or remove those rows.")
    return pd.Categorical.from_codes(codes, SAMPLES)


def _read_features(config: Config, table: Table, spill: Path | None, known: Known) -> FeaturesInMemory:
    """Convert one column at a time, letting go of the source's copy, so that the matrix is never held twice."""
    features = FeaturesOnDisk(spill) if spill else FeaturesInMemory()
    keys = roles.feature_keys(config)
    external = {name for each in config.models.values() if isinstance(each, External) for name in each.features or ()}
    for name in config.features:
        column = table.column(name, keys[name])
        table.release(name)
        if feature := known.features.get(name):
            features.put(feature, read_known_feature(column, feature, known.levels.get(name, ())))
        else:
            special = tuple(config.data.special_values.get(name, ()))
            feature, values = read_feature(column, special, categorical=name in config.data.categorical)
            if feature.kind == "numeric":
                check_not_dates_in_digits(column, values)
            if name in external:
                feature = replace(feature, written=as_source_has_it(column, values))
            features.put(feature, values)
    pa.default_memory_pool().release_unused()
    return features


def _arranged(
    config: Config, loans: Loans, ids: Ints | None, features: FeaturesInMemory, order: Ints
) -> tuple[Loans, list[Finding]]:
    """Put loans and features in order, with no code or level left over from rows that were left out."""
    for name, feature in features.described.items():
        values = features.get(name).take(order)
        features.put(feature, without_unused(values) if feature.kind == "categorical" else values)
    loans = loans.take(order)
    obligor, findings = obligor_codes(config.data, loans.obligor, None if ids is None else ids[order])
    # pandas has no unit of days.
    date, default_date = (None if days is None else days.astype("M8[s]") for days in (loans.date, loans.default_date))
    segments = {name: without_unused(levels) for name, levels in loans.segments.items()}
    return replace(loans, obligor=obligor, date=date, default_date=default_date, segments=segments), findings
