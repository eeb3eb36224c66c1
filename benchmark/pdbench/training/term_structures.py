"""Every model's PDs over the horizons of a lifetime study: as the economy was known, and along each path."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from pdbench.config import Config
from pdbench.config.lifetime import ACTUAL, Scenario
from pdbench.data.lifetime.terms import Terms
from pdbench.models.base import Base
from pdbench.models.saved import SavedModel
from pdbench.schema.lifetime import Followed, TermStructures, calendar_months
from pdbench.schema.loans import Book, Floats, Ints
from pdbench.schema.predictions import Predictions
from pdbench.support.chunks import slices
from pdbench.training.fits import CHUNK

ByHorizon = dict[int, Floats]


def terms_of(config: Config, book: Book, model: SavedModel) -> Terms:
    assert config.lifetime and config.data.date and book.lifetime
    economy = book.lifetime.economy if model.base.type == "hazard" else None
    return Terms(config.data.horizon_months, config.lifetime.horizons, config.data.date, economy)


def saved_with_terms(config: Config, book: Book, model: SavedModel) -> SavedModel:
    return replace(model, lifetime=terms_of(config, book, model))


def with_term_structures(
    config: Config, book: Book, predictions: Predictions, by_fold: Sequence[Mapping[str, SavedModel]]
) -> Predictions:
    """`by_fold` holds each fold's models. One that is not among them is the champion recalibrated."""
    assert config.lifetime and book.lifetime
    horizons, loans = config.lifetime.horizons, len(predictions.loans)
    names = [None, *_path_names(config, book)]
    by_path: dict[str | None, dict[str, Floats]] = {name: {} for name in names}
    for models, part in _parts(predictions, by_fold):
        of_bases: dict[str, list[ByHorizon | None]] = {}
        for name, pds in predictions.pds.items():
            model = models.get(name) or models[predictions.champion]
            terms = terms_of(config, book, model)
            if (base := model.base.fingerprint) not in of_bases:
                of_bases[base] = _of_base(config, book, model.base, terms, predictions.rows[part])
            as_known, *on_paths = of_bases[base]
            own = [terms.of(pds[part], as_known), *(_moved(terms, pds[part], as_known, each) for each in on_paths)]
            for path, values in zip(names, own, strict=False):
                by_path[path].setdefault(name, np.empty((len(horizons), loans)))[:, part] = values
    histories = book.lifetime.followed.histories.take(predictions.rows)
    paths = {name: pds for name, pds in by_path.items() if name}
    lifetime = TermStructures(horizons, by_path[None], histories, _partly_seen(book, predictions), paths)
    return replace(predictions, lifetime=lifetime)


def _parts(
    predictions: Predictions, by_fold: Sequence[Mapping[str, SavedModel]]
) -> Iterator[tuple[Mapping[str, SavedModel], slice]]:
    ends = np.searchsorted(predictions.fold.codes, np.arange(len(by_fold) + 1))
    for models, start, stop in zip(by_fold, ends, ends[1:], strict=False):
        yield from ((models, rows) for rows in slices(stop, CHUNK, start=start))


def _path_names(config: Config, book: Book) -> list[str]:
    assert config.lifetime and book.lifetime
    return [*config.lifetime.scenarios, ACTUAL] if book.lifetime.economy else []


def _of_base(config: Config, book: Book, base: Base, terms: Terms, rows: Ints) -> list[ByHorizon | None]:
    """Return a base's own term structure, if it has one, and then those along the paths, if it reads the economy."""
    assert config.lifetime and book.lifetime
    if base.scored and base.scored.term_structure:
        return [{months: pds[rows] for months, pds in book.lifetime.given[base.scored.name].items()}]
    if base.type != "hazard":
        return [None]
    frame = book.features.window(rows, [feature.name for feature in base.features])
    paths = []
    if economy := terms.economy:
        as_known = base.estimator.economy_of(frame)
        paths = [_path(scenario, economy.names, as_known) for scenario in config.lifetime.scenarios.values()]
        cohort = calendar_months(book.lifetime.followed.date[rows])
        paths.append(lambda month: economy.known_in(cohort + month - 1))
    structures = base.estimator.term_structures(frame, terms.with_own, paths)
    return [dict(zip(terms.with_own, each, strict=True)) for each in structures]


def _path(scenario: Scenario, names: list[str], as_known: Floats) -> Callable[[int], Floats]:
    def figures_in(month: int) -> Floats:
        figures = as_known.copy()
        for name, levels in scenario.series.items():
            months = [0, *sorted(levels)]
            share_known = np.interp(month, months[:2], [1, 0])
            ahead = np.interp(month, months, [0, *(levels[each] for each in months[1:])])
            figures[:, names.index(name)] = share_known * as_known[:, names.index(name)] + ahead
        return figures

    return figures_in


def _moved(terms: Terms, pds: Floats, as_known: ByHorizon | None, on_path: ByHorizon | None) -> Floats:
    """Return the PDs along a path, with each loan's hazard calibrated by the same factor as when it is not on one."""
    assert as_known and on_path
    before, after = (np.log1p(-np.clip(each, 1e-12, 1 - 1e-12)) for each in (as_known[terms.months], pds))
    with np.errstate(divide="ignore"):
        return -np.expm1(np.log1p(-np.array([on_path[months] for months in terms.horizons])) * (after / before))


def _partly_seen(book: Book, predictions: Predictions) -> Followed:
    assert book.lifetime and predictions.loans.date is not None
    further = book.lifetime.followed.take(slice(len(book.loans), None))
    if not len(predictions.loans):
        return further.take(slice(0))
    first, last = predictions.loans.date[[0, -1]]
    return further.take((further.date >= first) & (further.date <= last))
