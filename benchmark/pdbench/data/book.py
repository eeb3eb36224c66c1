"""From a config to its loans, with an account of every row left out."""

import hashlib
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdbench.config import Config
from pdbench.config.models import Calibrated, Scored
from pdbench.data.amounts import read_money, read_weights
from pdbench.data.features import read_feature, read_known_feature
from pdbench.data.files import hash_files, read_table
from pdbench.data.header import Wanted, fold
from pdbench.data.identity import Joined, as_written, join_scores, loan_codes, obligor_codes
from pdbench.data.levels import id_codes, read_ids, read_levels, read_segment, without_unused
from pdbench.data.order import canonical_order, hash_rows
from pdbench.data.outcomes import IMMATURE, NO_OUTCOME, Outcomes, read_outcomes
from pdbench.data.scores import check_direction, read_scores
from pdbench.data.separation import sample_rows
from pdbench.data.stores import FeaturesInMemory, FeaturesOnDisk
from pdbench.data.table import Table, by_row
from pdbench.errors import InputError, Key
from pdbench.evidence import Finding
from pdbench.loans import Book, Feature, Flags, Floats, Ints, Loans

SAMPLES = ("train", "calibration", "test")
NOTABLE_SHARE = 0.01  # of rows, left out for a reason that may bias the rest


class Tally:
    """The rows still kept, and the count of those left out, each under the first reason that applies."""

    def __init__(self, rows: int) -> None:
        self.kept = np.ones(rows, bool)
        self.exclusions: dict[str, int] = {}

    def exclude(self, reason: str, rows: Flags) -> None:
        if count := int(np.count_nonzero(rows & self.kept)):
            self.exclusions[reason] = count
            self.kept &= ~rows
        if not self.kept.any():
            reasons = ", ".join(f"{reason}: {count:,}" for reason, count in self.exclusions.items())
            fix = "Check `observed_until` and `horizon_months`." if reason == IMMATURE else "Check the data."
            raise InputError(f"no loan is left to judge, since every row is excluded ({reasons}). {fix}", ("data",))

    def findings(self) -> list[Finding]:
        return [
            Finding(
                "exclusions",
                f"{count:,} of {len(self.kept):,} rows are left out ({reason}). "
                "If they differ from the rest, as loans still running do, the results are biased.",
            )
            for reason, count in self.exclusions.items()
            if reason != IMMATURE and count > NOTABLE_SHARE * len(self.kept)
        ]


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
    origin = frame if frame is not None else source or _path(config, data.path, ("data", "path"))
    table = read_table(origin, _wanted(config, keep_immature), data)
    second = _second_file(config, table, replaced=source is not None)
    tally, outcomes = Tally(table.rows), read_outcomes(data, table)
    mature = _exclude_unjudged(outcomes, tally, keep_immature)
    weight = read_weights(table.column(data.weight, ("data", "weight")), tally.kept) if data.weight else None
    if weight is not None:
        tally.exclude("zero weight", weight == 0)
    ids = loan_codes(table.column(data.id), outcomes.date, tally.kept) if data.id else None
    joined = join_scores(data, table, outcomes.date, second) if second else None
    scores = _read_scores(config, table, joined, tally)
    loans = Loans(
        row=np.arange(table.rows),
        defaulted=outcomes.defaulted,
        date=outcomes.date,
        weight=weight,
        obligor=id_codes(read_ids(table.column(data.obligor))) if data.obligor else None,
        default_date=outcomes.default_date,
        mature=mature,
        sample=None if keep_immature else _read_sample(config, table, tally.kept),
        segments={name: read_segment(table.column(name, key)) for name, key in _segments(config).items()},
        scores=scores,
        labels={name: as_written(table.column(name)) for name in (data.id, data.obligor) if name},
        **read_money(data, table, tally.kept, outcomes.defaulted),  # type: ignore[arg-type]
    )
    features = _read_features(config, table, spill, described)
    order = _order(config, loans, ids, features, tally.kept)
    for name, feature in features.described.items():
        values = features.get(name)[order]
        features.put(feature, without_unused(values) if feature.kind == "categorical" else values)
    loans, clustering = _arranged(config, loans.take(order), None if ids is None else ids[order])
    if loans.scores and not keep_immature:  # a frozen model that has turned is a result of monitoring, not bad input
        bads, goods = sample_rows(loans)
        for model in _scored(config):
            check_direction(model, config.key_of(model.name), *(loans.scores[model.name][rows] for rows in (bads, goods)))
    files = hash_files([*table.files, *(second.files if second else ())])
    hashes = [*([] if frame is None else [_content_hash(loans, features)]), *files.values()]
    sha256 = hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()
    findings = [*outcomes.findings, *tally.findings(), *(joined.findings if joined else ()), *clustering]
    changes = {**(second.changes if second else {}), **table.changes}
    return Book(loans, features, table.rows, tally.exclusions, changes, findings, sha256, files)


def _path(config: Config, path: str | None, key: Key) -> Path:
    if not path:
        raise InputError("no file is named. Add `path:` or, in Python, pass a DataFrame as `data`.", key)
    return config.folder / Path(path).expanduser()


def _scored(config: Config) -> list[Scored]:
    return [model for model in config.models.values() if isinstance(model, Scored)]


def _segments(config: Config) -> dict[str, Key]:
    models = config.models.values()
    maps = {each.by: (*config.key_of(each.name), "by") for each in models if isinstance(each, Calibrated) and each.by}
    return dict.fromkeys(config.data.segments, ("data", "segments")) | maps


def _feature_key(config: Config, name: str) -> Key:
    if name in config.data.features:
        return ("data", "features", config.data.features.index(name))
    return (*config.key_of(next(model for model in config.models if name in config.features_of(model))), "features")


def _wanted(config: Config, monitoring: bool) -> Wanted:
    data = config.data
    keys = {name: _feature_key(config, name) for name in config.features} | _segments(config)
    for role in ("realised_loss", "lgd", "exposure", "weight", "obligor", "id", "default_date", "date"):
        if isinstance(name := getattr(data, role), str):
            keys[name] = ("data", role)
    if data.target:
        keys[data.target.column] = ("data", "target")
    if config.split and config.split.column and not monitoring:
        keys[config.split.column] = ("split", "column")
    scores = {model.column: (*config.key_of(model.name), "column") for model in _scored(config)}
    return Wanted(scores | keys, optional=scores.keys() - keys.keys() if data.scores else ())


def _exclude_unjudged(outcomes: Outcomes, tally: Tally, keep_immature: bool) -> Flags | None:
    """Leave out the loans with no usable outcome or, when keeping those not known yet, return which are mature."""
    mature = np.ones(len(tally.kept), bool)
    for reason, rows in outcomes.unjudged.items():
        if keep_immature and reason in (IMMATURE, NO_OUTCOME):
            mature &= ~rows
        else:
            tally.exclude(reason, rows & mature)
    return mature if keep_immature else None


def _second_file(config: Config, table: Table, replaced: bool) -> Table | None:
    """Return the file of scores, unless data that replaces the study's brings every score itself."""
    data, key = config.data, ("data", "scores")
    columns = {model.column for model in _scored(config)}
    absent = columns - set(table.names)
    if not data.scores or not data.id or (replaced and not absent):
        return None
    keys = {name: table.keys[name] for name in sorted(columns)} | {name: key for name in (data.id, data.date) if name}
    wanted = Wanted(keys, optional=keys.keys() - absent - {data.id})
    second = read_table(_path(config, data.scores.path, (*key, "path")), wanted, data.scores, key)
    if not replaced and (twice := sorted((columns - absent) & set(second.names))):
        raise InputError(f"'{twice[0]}' is in both files. Rename or remove one of them.", table.keys[twice[0]])
    return second


def _read_scores(config: Config, table: Table, joined: Joined | None, tally: Tally) -> dict[str, Floats]:
    scores = {}
    for model in sorted(_scored(config), key=lambda model: model.missing == "error"):  # exclusions come first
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
    return {model.name: scores[model.name] for model in _scored(config)}


def _read_sample(config: Config, table: Table, kept: Flags) -> pd.Categorical | None:
    if not config.split or not config.split.column:
        return None
    column = table.column(config.split.column)
    levels = read_levels(column)
    codes = by_row(pd.Index(SAMPLES).get_indexer([fold(name) for name in levels.categories]), levels.codes, -1)
    column.require((codes >= 0) | ~kept, "hold train, calibration or test", "Relabel or remove those rows.")
    return pd.Categorical.from_codes(codes, SAMPLES)


def _read_features(
    config: Config, table: Table, spill: Path | None, described: dict[str, Feature] | None
) -> FeaturesInMemory:
    features = FeaturesOnDisk(spill) if spill else FeaturesInMemory()
    for name in config.features:
        column = table.column(name, _feature_key(config, name))
        table.release(name)
        if described and name in described:
            features.put(described[name], read_known_feature(column, described[name]))
        else:
            special = tuple(config.data.special_values.get(name, ()))
            features.put(*read_feature(column, special, categorical=name in config.data.categorical))
    pa.default_memory_pool().release_unused()
    return features


def _judged_by(loans: Loans) -> list[Any]:
    """Return every column known on the loan's date, but for features and ids."""
    optional = (loans.weight, loans.exposure, loans.sample)
    return [*(each for each in optional if each is not None), *loans.scores.values(), *loans.segments.values()]


def _outcomes(loans: Loans) -> list[Any]:
    optional = (loans.lgd, loans.mature, loans.defaulted, loans.default_date, loans.realised_loss)
    return [each for each in optional if each is not None]


def _order(config: Config, loans: Loans, ids: Ints | None, features: FeaturesInMemory, kept: Flags) -> Ints:
    """Lead with the shared features alone, so that adding a model or a segment leaves earlier fits reusable."""
    leading = sorted(config.data.features or config.features)

    def tie_breaks(rows: Ints) -> list[Any]:
        tied = loans.take(rows)
        content = chain((features.get(name, rows) for name in sorted(config.features)), _judged_by(tied))
        named = [codes[rows] for codes in (ids, loans.obligor) if codes is not None]
        return [*named, hash_rows(content, len(rows)), hash_rows(_outcomes(tied), len(rows))]

    content = map(features.get, leading) if leading else loans.scores.values()
    return canonical_order(kept, loans.date, content, tie_breaks)


def _arranged(config: Config, loans: Loans, ids: Ints | None) -> tuple[Loans, list[Finding]]:
    """Return the kept loans with compact obligor codes and levels, and dates in a unit that pandas holds."""
    obligor, findings = obligor_codes(config.data, loans.obligor, ids)
    date, default_date = (None if days is None else days.astype("M8[s]") for days in (loans.date, loans.default_date))
    segments = {name: without_unused(levels) for name, levels in loans.segments.items()}
    return replace(loans, obligor=obligor, date=date, default_date=default_date, segments=segments), findings


def _content_hash(loans: Loans, features: FeaturesInMemory) -> str:
    """Stand in for a file's hash when the loans came as a DataFrame."""
    keys = [each for each in (loans.date, loans.obligor) if each is not None]
    columns = chain(keys, _judged_by(loans), _outcomes(loans), map(features.get, features.described))
    return hashlib.sha256(hash_rows(columns, len(loans)).tobytes()).hexdigest()
