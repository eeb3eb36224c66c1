"""The validation tools of sections 2.5.2 to 2.5.5, each as rows of a table."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.special import ndtr

from pdbench.analyses.ecb.customers import NO_RATING, Customers
from pdbench.analyses.ecb.samples import Graded, Summary
from pdbench.metrics import backtests, ecb, power
from pdbench.metrics.sample import Undefined
from pdbench.schema.evidence import ALL
from pdbench.schema.loans import Flags, Floats

Row = dict[str, Any]
ENDS = ("default", "other model", "terminated")
NO_VARIANCE = "The AUC has no variance: it needs two defaults, two other customers, and grades that overlap."
NO_END = (
    "The data has no grades a year after the start, so only the moves to default are known. The rest needs snapshots "
    "of the same customers a year apart, with `data.id` or `data.obligor`, and the champion's rating in both."
)


def process(customers: Customers) -> Iterator[Row]:
    """Yield who was left out, the portfolio, its exclusions, the sample, and what befell some of the sample."""
    marks = customers.ratings.roster.marks
    portfolio, sample = customers.portfolio, customers.sample
    for reason, members in customers.left_out.items():
        yield {"item": reason, "n": members.sum()}
    yield {"item": "portfolio", "n": portfolio.sum()}
    for reason, members in customers.excluded.items():
        if reason == "deficient":
            yield _counted(reason, members, portfolio)
        else:
            rated = customers.pds[members & (customers.pds != NO_RATING)]
            risk = {"mean_pd": rated.mean() if len(rated) else None, "n_defaults": customers.defaulted[members].sum()}
            yield _counted(reason, members, portfolio) | risk if reason in marks else {"item": reason}
    yield {"item": "sample", "n": sample.sum()}
    technical = customers.technical if "technical_default" in marks else None
    for item, known in (("override", customers.overridden), ("technical_default", technical)):
        yield {"item": item} if known is None else _counted(item, known & sample, sample)
    if customers.ratings.roster.step:
        yield _counted("unrated_at_end", customers.unrated_at_end & sample, sample)


def _counted(item: str, members: Flags, among: Flags) -> Row:
    return {"item": item, "n": members.sum(), "share": members.sum() / among.sum()}


def predictive_ability(graded: Graded, level: float) -> Iterator[Row]:
    """Yield the portfolio, then every grade of the scale."""
    exposure = graded.customers.exposure
    amounts = np.full(len(graded.n), np.nan) if exposure is None else graded.total(exposure)
    by_grade = np.column_stack([graded.n, graded.defaults, graded.total(graded.customers.pds), amounts])
    names = [ALL, *graded.scale.uppers]
    for name, (n, defaults, expected, amount) in zip(names, [by_grade.sum(axis=0), *by_grade], strict=True):
        row = {"grade": name, "n": n, "n_defaults": defaults, "exposure": amount}
        yield row | _jeffreys(n, defaults, min(expected / n, 1), level) if n else row


def _jeffreys(n: float, defaults: float, mean_pd: float, level: float) -> Row:
    row: Row = {"mean_pd": mean_pd, "p_value": backtests.jeffreys(n, defaults, mean_pd)}
    if backtests.jeffreys(n, 0, mean_pd) < level:
        return row | {"note": "So few defaults are expected that this test rejects even when there is none"}
    try:
        return row | {"detectable": power.jeffreys(n, mean_pd, level)}
    except Undefined as reason:
        return row | {"note": f"This test {reason}"}


def discriminatory_power(current: Summary, initial: Summary | None, level: float) -> Row:
    if current.auc is None or not current.auc_variance:
        return {"auc_note": NO_VARIANCE}
    if initial is None or initial.auc is None:
        return {"auc_note": "There is no initial AUC. Give `evaluation.supervisory.initial.auc`."}
    error = math.sqrt(current.auc_variance)
    statistic, p_value = backtests.auc_test(initial.auc, current.auc, error)
    return {"auc_statistic": statistic, "auc_p_value": p_value, "auc_detectable": power.fall(error, level)}


def migration(graded: Graded) -> tuple[Row, list[Row]]:
    """Return the bandwidths, and every cell of the matrix of K grades by K + 3 ends."""
    customers = graded.customers
    grades = list(graded.scale.uppers)
    size = len(grades)
    if not (customers.ratings.of(customers.at_end) != NO_RATING).any():
        counts = np.full((size, size + len(ENDS)), np.nan)
        counts[:, size] = graded.defaults
        return {"migration_note": NO_END}, _cells(grades, counts, graded.n)
    end = np.select(
        [customers.defaulted, customers.other_model, customers.end_pds == NO_RATING],
        size + np.arange(len(ENDS)),
        graded.scale.grade(customers.end_pds).codes.astype(np.intp),
    )
    counts = np.zeros((size, size + len(ENDS)))
    np.add.at(counts, (graded.grade, end[customers.sample]), 1)
    upper, lower = backtests.bandwidths(counts[:, :size])
    return {"upper_bandwidth": upper, "lower_bandwidth": lower}, _cells(grades, counts, graded.n)


def _cells(grades: list[str], counts: Floats, n: Floats) -> list[Row]:
    z = np.full(counts.shape, np.nan)
    z[:, : len(grades)] = ecb.migration_z(counts[:, : len(grades)], n)
    shares = counts / np.where(n > 0, n, np.nan)[:, None]
    ends = [*grades, *ENDS]
    return [
        {"from_grade": grades[cell[0]], "to": ends[cell[1]], "n": counts[cell], "share": shares[cell]}
        | {"z": z[cell], "p_value": ndtr(z[cell])}
        for cell in np.ndindex(counts.shape)
    ]


def concentration(graded: Graded, initial: Summary | None, level: float) -> Row:
    exposure = graded.customers.exposure
    row: Row = {} if exposure is None else {"herfindahl_by_exposure": backtests.concentration(graded.total(exposure))}
    if initial is None or initial.cv is None:
        note = "There is no initial concentration. Give `evaluation.supervisory.initial.grades`."
        return row | {"herfindahl_note": note}
    size = len(graded.n)
    try:
        row["herfindahl_p_value"] = ecb.herfindahl_test(ecb.variation(graded.n), initial.cv, size).p_value
    except Undefined as reason:
        return row | {"herfindahl_note": f"The test is undefined, since {reason}."}
    row["herfindahl_lowest_p"] = lowest = ecb.lowest_herfindahl_p(initial.cv, size)
    if lowest >= level:
        row["herfindahl_note"] = (
            f"This test could not have rejected at {level:g}: with {size} grades and this initial value, no spread of "
            f"the customers gives a p-value below {lowest:.3f}."
        )
    return row
