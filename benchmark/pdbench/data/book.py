"""From a config to its loans, with an account of every row left out."""

import hashlib
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config import Config
from pdbench.data import roles
from pdbench.data.amounts import read_money, read_weights
from pdbench.data.exclusions import Tally
from pdbench.data.features import read_feature, read_known_feature
from pdbench.data.files import hash_files, read_table
from pdbench.data.header import fold
from pdbench.data.identity import as_written, id_codes, loan_codes, obligor_codes, read_ids
from pdbench.data.joining import Joined, join_scores
from pdbench.data.levels import alike_levels, read_levels, read_segment, without_unused
from pdbench.data.order import canonical_order, hash_content
from pdbench.data.outcomes import read_outcomes
from pdbench.data.scores import check_directions, read_scores
from pdbench.data.stores import FeaturesInMemory, FeaturesOnDisk
from pdbench.data.table import FOOTER_FIX, Table, by_row
from pdbench.errors import InputError
from pdbench.evidence import Finding
from pdbench.loans import Book, Feature, Flags, Floats, Ints, Loans

SAMPLES = ("train", "calibration", "test")


def read_book(
    config: Config,
    frame: pd.DataFrame | None = None,
    *,
    spill: Path | None = None,
    source: Path | None = None,
    described: dict[str, Feature] | None = None,
    keep_immature: bool = False,
) -> Book:
    """Return the loans in an order that does not depend on the source's: by date, then by a hash of their content.

    `frame` or `source` replaces `data.path`. With `spill`, features are held in Parquet files in that folder.
    For judging frozen models on newer loans, `described` fixes each feature's kind, and `keep_immature` keeps the
    loans whose outcome is not known yet.
    """
    data = config.data
    origin = frame if frame is not None else source or roles.path_of(config, data.path, ("data",))
    # Newer data may have no footer, and its last loans must not be taken for one.
    options = data.model_copy(update={"footer_rows": 0}) if keep_immature else data
    table = read_table(origin, roles.wanted_columns(config, with_sample=not keep_immature), options)
    tally = Tally(table.rows)
    loans, findings = read_outcomes(data, table, tally, keep_immature)
    joined = join_scores(config, table, loans.date, replaced=keep_immature or source is not None)
    loans = _with_roles(config, loans, table, joined, tally)
    panel = keep_immature or data.obligor == data.id  # newer loans may be little more than one snapshot
    ids = loan_codes(table.column(data.id), loans.date, tally.kept, panel=panel) if data.id else None
    features = _read_features(config, table, spill, described or {})
    _refuse_total(table, loans, features, tally.kept)

    order = canonical_order(config, loans, ids, features, tally.kept)
    loans, clustering = _arranged(config, loans, ids, features, order)
    if not keep_immature:  # a frozen model that has turned is a result of monitoring, not bad input
        check_directions(config, loans)

    files, changes = hash_files(table.files), dict(table.changes)
    hashes = [*files.values()] or [hash_content(loans, features)]
    if joined:
        files |= (second := hash_files(joined.table.files))
        hashes += second.values()
        changes |= {f"file of scores, {change}": count for change, count in joined.table.changes.items()}
        findings += joined.findings
    sha256 = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
    categories = (name for name, feature in features.described.items() if feature.kind == "categorical")
    levels = loans.segments | {name: features.get(name, slice(0, 1)) for name in categories}
    findings += [*tally.findings(), *clustering, *alike_levels(levels)]
    return Book(loans, features, table.rows, tally.exclusions, changes, findings, sha256, files)


def _with_roles(config: Config, loans: Loans, table: Table, joined: Joined | None, tally: Tally) -> Loans:
    """Add all but the features. Weights and scores come first, as they may leave rows out."""
    data = config.data
    return replace(
        loans,
        weight=read_weights(table.column(data.weight, ("data", "weight")), tally) if data.weight else None,
        scores=_read_scores(config, table, joined, tally),
        obligor=id_codes(read_ids(table.column(data.obligor))) if data.obligor else None,
        sample=_read_sample(config, table, tally.kept),
        segments={name: read_segment(table.column(name, key)) for name, key in roles.segment_keys(config).items()},
        labels={name: as_written(table.column(name)) for name in (data.id, data.obligor) if name},
        **read_money(data, table, tally.kept, loans.defaulted),
    )


def _read_scores(config: Config, table: Table, joined: Joined | None, tally: Tally) -> dict[str, Floats]:
    models, scores = roles.scored_models(config), {}
    for model in sorted(models, key=lambda model: model.missing == "error"):  # exclusions come first
        key = (*config.key_of(model.name), "column")
        if joined and model.column not in table.names:
            used = np.bincount(joined.rows[tally.kept] + 1, minlength=joined.table.rows + 1)[1:] > 0
            values = by_row(read_scores(joined.table.column(model.column, key), model, used), joined.rows, np.nan)
            shown, expected = table.column(str(config.data.id), key), f"match a '{model.column}' in the file of scores"
        else:
            shown, expected = table.column(model.column, key), "hold a score for every loan"
            values = read_scores(shown, model, tally.kept)
        if model.missing == "exclude":
            tally.exclude(f"no score from {model.name}", np.isnan(values))
        fix = "Supply the missing scores or, to leave those loans out for every model, add `missing: exclude`."
        shown.require(~np.isnan(values) | ~tally.kept, expected, fix)
        scores[model.name] = values
    return {model.name: scores[model.name] for model in models}


def _read_sample(config: Config, table: Table, kept: Flags) -> pd.Categorical | None:
    name = config.split and config.split.column
    if not name or table.keys.get(name) != ("split", "column"):
        return None
    column = table.column(name)
    levels = read_levels(column)
    codes = by_row(pd.Index(SAMPLES).get_indexer([fold(level) for level in levels.categories]), levels.codes, -1)
    column.require((codes >= 0) | ~kept, "hold train, calibration or test", "Relabel or remove those rows.")
    return pd.Categorical.from_codes(codes, SAMPLES)


def _read_features(config: Config, table: Table, spill: Path | None, described: dict[str, Feature]) -> FeaturesInMemory:
    """Convert one column at a time, letting go of the source's copy, so that the matrix is never held twice."""
    features, keys = FeaturesOnDisk(spill) if spill else FeaturesInMemory(), roles.feature_keys(config)
    for name in config.features:
        column = table.column(name, keys[name])
        table.release(name)
        if name in described:
            features.put(described[name], read_known_feature(column, described[name]))
        else:
            special = tuple(config.data.special_values.get(name, ()))
            features.put(*read_feature(column, special, categorical=name in config.data.categorical))
    pa.default_memory_pool().release_unused()
    return features


def _refuse_total(table: Table, loans: Loans, features: FeaturesInMemory, kept: Flags) -> None:
    """A last row of sums with no label would otherwise pass for a loan whose outcome or date is missing."""
    if kept[-1] or table.parts[-1].row_numbers is None:
        return
    amounts = (features.get(name) for name, feature in features.described.items() if feature.kind == "numeric")
    for values in chain(amounts, loans.scores.values(), [] if loans.exposure is None else [loans.exposure]):
        if np.count_nonzero(values > 0) > 10 and values[-1] > 0 and np.isclose(values[-1], np.nansum(values[:-1])):
            problem = f"{table.place(table.rows - 1)} holds the total of the rows above it, so it is not a loan."
            raise InputError(f"{problem} Remove it. {FOOTER_FIX}", ("data", "path"))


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
