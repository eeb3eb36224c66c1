"""Score every loan with each frozen model that is to be reconciled, in the units that production records."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdbench.config import Config
from pdbench.config.models import MadeElsewhere
from pdbench.config.reconcile import Reconcile
from pdbench.data.production import unit_of
from pdbench.models.calibration.maps import INSIDE
from pdbench.models.outside.scored import in_own_units
from pdbench.models.points.model import PointsModel
from pdbench.models.saved import SavedModel
from pdbench.schema.loans import Book, Floats, Loans
from pdbench.schema.replicas import Replica
from pdbench.support.chunks import slices
from pdbench.support.errors import under
from pdbench.training.fits import CHUNK

# Half of the last digit of a whole score, or of a PD in basis points.
TOLERANCES = {"points": 0.5, "pd": 0.00005, "percent": 0.005, "rank": 0.0}


def replicate(config: Config, book: Book, models: Mapping[str, SavedModel]) -> dict[str, Replica]:
    replicas = {}
    for spec, rule in config.reconcile:
        with under(config.key_of(spec.name)):
            replicas[spec.name] = _replica(spec, rule, models[spec.name], book)
    return replicas


def _replica(spec: MadeElsewhere, rule: Reconcile, model: SavedModel, book: Book) -> Replica:
    production = book.loans.production[spec.name]
    unit = unit_of(spec, rule, production)
    card = model.base.estimator if model.base.external and isinstance(model.base.estimator, PointsModel) else None
    raw = book.loans.scores[spec.name] if model.scored else _scores(model, card, book)
    pds = card.pds_of(raw) if card else raw
    scale = rule if rule.pdo else spec
    points = raw if card else _as_points(pds, scale) if getattr(scale, "pdo", None) else None
    own = (
        in_own_units(model.scored, raw) if model.scored and unit == "rank" else pds * (100 if unit == "percent" else 1)
    )
    point_gaps = None
    if points is not None:
        own = points if unit == "points" else own
        recorded = production if unit == "points" else _as_points(production / (100 if unit == "percent" else 1), scale)
        point_gaps = recorded - points
    own = np.where(np.arange(len(own)) < _first_in_production(spec, rule, book.loans), np.nan, own)
    tolerance = _default_tolerance(unit, production) if rule.tolerance is None else rule.tolerance
    replica = Replica(rule.column, unit, tolerance, own, production, point_gaps)
    return replace(replica, bins=card.binned(book)) if card and replica.mismatched.any() else replica


def _default_tolerance(unit: str, production: Floats) -> float:
    """A PD that was stored with fewer digits cannot be compared more closely than it was rounded."""
    recorded = production[~np.isnan(production)]
    if unit in ("pd", "percent") and len(recorded) and np.ptp(recorded):
        for coarser in (100, 10):
            steps = recorded / (2 * coarser * TOLERANCES[unit])
            if np.allclose(steps, steps.round(), rtol=0, atol=1e-4):
                return round(coarser * TOLERANCES[unit], 6)
    return TOLERANCES[unit]


def _scores(model: SavedModel, card: PointsModel | None, book: Book) -> Floats:
    """Return a table's scores, or another model's PDs."""

    def score(frame: pd.DataFrame) -> Floats:
        return card.scores(card.conformed(frame)) if card else model.apply(frame, None, {})

    names = [feature.name for feature in model.features]
    return np.concatenate([score(book.features.window(rows, names)) for rows in slices(len(book.loans), CHUNK)])


def _as_points(pds: Floats, scale: Any) -> Floats:
    pds = np.clip(pds, *INSIDE)
    pdo = -scale.pdo if getattr(scale, "higher_is", None) == "riskier" else scale.pdo
    return np.asarray(scale.points + pdo * np.log2((1 - pds) / pds / scale.odds))


def _first_in_production(spec: MadeElsewhere, rule: Reconcile, loans: Loans) -> int:
    """Loans that a model was developed on were scored by its forerunner."""
    if loans.date is None or not (rule.since or spec.developed_until):
        return 0
    since = np.datetime64(rule.since) if rule.since else np.datetime64(spec.developed_until) + np.timedelta64(1, "D")
    return int(np.searchsorted(loans.date, since))
