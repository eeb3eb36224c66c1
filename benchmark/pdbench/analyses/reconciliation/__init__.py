"""Whether production computes each frozen model as it was approved, and if not, where and why."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.reconciliation.groups import Dimension
from pdbench.analyses.reconciliation.overwritten import FEWEST_OUTPUTS, codes, limits
from pdbench.analyses.reconciliation.tables import CAUSES, MISMATCHES, RECONCILIATION
from pdbench.analyses.reconciliation.tracing import Cause, dimensions_of, trace, untraced_by, written
from pdbench.analyses.reconciliation.wording import describe
from pdbench.analyses.slicing.cohorts import cohorts_of
from pdbench.analyses.slicing.slices import Slice, groups
from pdbench.analyses.unit import Analysis, Review
from pdbench.metrics.disclosure import obligors_in, pool_levels
from pdbench.schema.evidence import ALL, COHORT, FEWEST_OBLIGORS, Evidence, MetricRow, Place, segment_names
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.loans import Loans, Rows
from pdbench.schema.replicas import Replica, amount

MISMATCH = Kind("mismatch", "Production's scores differ from those of the approved model.")
NOT_RECONCILED = Kind("not_reconciled", "Production recorded no score for some loans, so they could not be compared.")
WORST_LOANS = 1_000
CAUSES_SAID = 4
SAME_ORDER = 0.999  # the rank correlation that a few overrides leave


def reconcile(review: Review) -> Evidence:
    loans = review.book
    assert loans is not None
    evidence = Evidence()
    for model, replica in review.replicas.items():
        shares = pd.DataFrame(_shares(review, loans, replica))
        shares = shares.assign(model=model, same_as=_same_as(review.config.champion.name, loans, model, replica))
        evidence += Evidence(tables={"reconciliation": shares}, findings=_unscored(model, replica))
        if replica.mismatched.any():
            evidence += _mismatches(review, loans, model, replica)
    for part in _further_slices(review):
        _record(review, part)
        evidence += part.evidence
    return evidence


def _same_as(champion: str, loans: Loans, model: str, replica: Replica) -> str | None:
    """Production often records a score and a PD. They are one model if they never order two loans differently."""
    if not replica.mismatched.any():
        return None
    for other in [name for name in loans.scores if name != model and champion in (name, model)]:
        both = replica.compared & ~np.isnan(loans.scores[other])
        recorded, scores = replica.production[both], loans.scores[other][both]
        if min(len(pd.unique(recorded)), len(pd.unique(scores))) < FEWEST_OUTPUTS:
            continue
        agreement = pd.Series(recorded).rank().corr(pd.Series(scores).rank())
        in_order = scores[np.lexsort((scores, np.sign(agreement) * recorded))]
        if abs(agreement) > SAME_ORDER or (np.diff(in_order) >= 0).all():
            return other
    return None


def _on_slices(review: Review) -> Callable[[Slice], None]:
    return lambda part: _record(review, part)


def _record(review: Review, part: Slice) -> None:
    """The share needs no defaults, so it is never thin."""
    rows = part.predictions.rows[part.rows]
    for model, replica in review.replicas.items():
        if compared := np.count_nonzero(replica.compared[rows]):
            share = 1 - np.count_nonzero(replica.mismatched[rows]) / compared
            sizes = part.sample.n, part.sample.n_defaults
            part.evidence.metrics.append(MetricRow(model, "reconciled", None, part.place, *sizes, float(share)))


def _further_slices(review: Review) -> Iterator[Slice]:
    """Yield the cohorts and, where no loan is mature yet, the whole."""
    config, mature, every = review.config, review.predictions, review.with_immature
    for cohort, rows in (cohorts_of(mature.loans, config) if len(mature.loans) else {}).items():
        yield Slice(mature, config, rows, Place.of_cohort(cohort))
    if every.loans.mature is not None:
        for cohort, rows in ({ALL: slice(None)} | cohorts_of(every.loans, config)).items():
            if not every.loans.mature[rows].any():
                yield Slice(every, config, rows, Place.of_cohort(cohort))


def _shares(review: Review, book: Loans, replica: Replica) -> Iterator[dict[str, Any]]:
    live = np.flatnonzero(~np.isnan(replica.own))
    loans = book.take(live)
    cells: list[tuple[str, str, Rows]] = [(ALL, ALL, slice(None))]
    if len(live):
        cells += [(COHORT, cohort, rows) for cohort, rows in cohorts_of(loans, review.config).items()]
        for name, column in segment_names(review.config.data.segments).items():
            pooled, _ = pool_levels(loans.segments[column], loans.obligor)
            cells += [(name, level, rows) for level, rows in groups(pooled)]
    for segment_by, segment, rows in cells:
        flags = (replica.compared, replica.mismatched, replica.unscored)
        compared, mismatches, unscored = (np.count_nonzero(each[live[rows]]) for each in flags)
        yield {
            "segment_by": segment_by,
            "segment": segment,
            "n": compared,
            "mismatches": mismatches,
            "reconciled": 1 - mismatches / compared if compared else np.nan,
            "unscored": unscored,
            "unit": replica.unit,
            "tolerance": replica.tolerance,
        }


def _unscored(model: str, replica: Replica) -> list[Finding]:
    if not replica.compared.any():
        message = f"{model} was not reconciled: no loan since it went live has a value of '{replica.column}'."
    elif unscored := np.count_nonzero(replica.unscored):
        message = f"Production recorded no '{replica.column}' for {unscored:,} of the loans that {model} scores."
    else:
        return []
    return [Finding(NOT_RECONCILED, message, replica.column, model)]


def _mismatches(review: Review, loans: Loans, model: str, replica: Replica) -> Evidence:
    features = review.config.features_of(model) or list(review.features.described)
    causes = _causes(replica, dimensions_of(review, loans, replica, features))
    described = [describe(cause, replica) for cause in causes]
    shown = [at for at, cause in enumerate(causes) if obligors_in(cause.explained, loans.obligor) >= FEWEST_OBLIGORS]
    tables = {"mismatches": _worst(review, loans, replica, features, list(zip(causes, described, strict=True)))}
    if shown:
        tables["mismatch_causes"] = pd.DataFrame([described[at] for at in shown])

    untraced = untraced_by([causes[at] for at in shown], replica)
    mismatches, compared = np.count_nonzero(replica.mismatched), np.count_nonzero(replica.compared)
    said = [
        f"Production differs from the approved model, {model}, on {mismatches:,} of {compared:,} loans "
        f"({100 * mismatches / compared:.3g}%), by more than {amount(replica.tolerance, replica.unit)}.",
        *(described[at]["explanation"] for at in shown[:CAUSES_SAID]),
    ]
    if len(shown) > CAUSES_SAID:
        said.append(f"There are {len(shown)} causes in all.")
    if untraced.any():
        said.append(f"{np.count_nonzero(untraced):,} of them are traced to no cause that ten obligors share.")
    said.append("The run folder lists the worst loans.")
    column = next(filter(None, (described[at]["feature"] for at in shown)), replica.column)
    finding = Finding(MISMATCH, " ".join(said), column, model)
    return Evidence(tables={name: table.assign(model=model) for name, table in tables.items()}, findings=[finding])


def _causes(replica: Replica, dimensions: list[Dimension]) -> list[Cause]:
    """A cap hides a loan's other errors, so its loans are set aside. A code comes last, as it may have a cause."""
    causes = list(limits(replica))
    rest = replica.production.copy()
    for cause in causes:
        rest[cause.explained] = np.nan
    causes += trace(replace(replica, production=rest), dimensions)
    return [*causes, *codes(replica, untraced_by(causes, replica))]


def _worst(
    review: Review, book: Loans, replica: Replica, features: list[str], causes: list[tuple[Cause, dict[str, Any]]]
) -> pd.DataFrame:
    rows = np.flatnonzero(replica.mismatched)
    rows = np.sort(rows[np.argsort(-np.abs(replica.gaps[rows]), kind="stable")[:WORST_LOANS]])
    loans = book.take(rows)
    explanations = np.full(len(rows), None)
    for cause, described in reversed(causes):
        explanations[np.isin(rows, cause.explained)] = described["explanation"]
    inputs: list[list[str]] = [[] for _ in rows]
    for name, values in review.features.window(rows, features).items():
        binned = replica.bins.get(str(name))
        for own, row, value in zip(inputs, rows, values, strict=True):
            points = f" ({binned.points[binned.of_loans[row]]:g})" if binned else ""
            own.append(f"{name} = {'blank' if pd.isna(value) else written(value)}{points}")
    table = {
        "row": loans.row,
        "id": loans.labels.get(review.config.data.id or ""),
        "date": None if loans.date is None else np.datetime_as_string(loans.date, "D"),
        "replica": replica.own[rows],
        "production": replica.production[rows],
        "gap": replica.gaps[rows],
        "explanation": explanations,
        "inputs": ["; ".join(own) for own in inputs],
    }
    return pd.DataFrame(table).sort_values("gap", key=abs, ascending=False, kind="stable", ignore_index=True)


ANALYSIS = Analysis(
    name="reconciliation",
    question="Does production compute each frozen model as it was approved?",
    metrics=["reconciled"],
    tables=[RECONCILIATION, CAUSES, MISMATCHES],
    findings=[MISMATCH, NOT_RECONCILED],
    run=reconcile,
    on_slices=_on_slices,
)
