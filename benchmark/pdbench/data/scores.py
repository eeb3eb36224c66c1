"""A frozen model's column, as PDs or as a rank on which higher is riskier."""

import numpy as np

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.data.levels import label_key, read_levels
from pdbench.data.numbers import NO_VALUE, STRAY_FIX, read_amounts
from pdbench.data.roles import scored_models
from pdbench.data.separation import Separation, sample_rows
from pdbench.data.table import Column, by_row
from pdbench.errors import InputError
from pdbench.loans import Flags, Floats, Loans

# A useless or constant score is a valid model, so only a Gini this low, and this many standard errors, is refused.
REVERSED_GINI, REVERSED_Z = -0.1, -4.0
# A safe book may have no PD above 1%, so it must also have this many defaults, and this many times those expected.
FRACTIONS_DEFAULTS, FRACTIONS_RATIO = 5, 30


def read_scores(column: Column, model: Scored, matters: Flags) -> Floats:
    """Return NaN where there is no score. Only the rows that matter must hold a valid one."""
    if model.scale is not None:
        return _graded(column, model.scale, matters)
    numbers = read_amounts(column, f"{STRAY_FIX} If they are grades, add `kind: grade` and a `scale`.")
    values = numbers.values
    ignored = ~matters | np.isnan(values)
    if model.kind in ("pd", "percent"):
        top = 100 if model.kind == "percent" and not numbers.percent else 1
        if not (valid := ignored | ((values >= 0) & (values <= top))).all():
            low, high = values[~ignored].min(), values[~ignored].max()
            other = "percentages, add `kind: percent`" if low >= 0 and high <= 100 else "scores, add `kind: rank`"
            expected = "hold percentages between 0 and 100" if model.kind == "percent" else "hold PDs between 0 and 1"
            column.refuse(~valid, expected, f"The values run from {low:g} to {high:g}. If they are {other}.")
        return values / top
    column.require(ignored | np.isfinite(values), "hold finite numbers", "Correct them, or leave them blank.")
    if model.points is None or model.odds is None or model.pdo is None:
        return 0.0 - values if model.higher_is == "safer" else values
    with np.errstate(over="ignore"):
        return 1 / (1 + model.odds * np.exp2((values - model.points) / model.pdo))


def check_against_outcomes(config: Config, loans: Loans) -> None:
    """Refuse a score that the outcomes show to be upside down, or in fractions where the config says percent."""
    if not loans.scores or not all(map(len, sides := sample_rows(loans))):
        return
    for model in scored_models(config):
        scores, key = loans.scores[model.name], config.key_of(model.name)
        apart = Separation.of(*(np.sort(scores[rows]) for rows in sides))
        if apart.gini < min(REVERSED_GINI, REVERSED_Z * apart.noise):
            raise InputError(_reversed(model, apart.gini), (*key, "column"))
        if model.kind == "percent" and _were_fractions(scores, loans):
            raise InputError(
                f"'{model.column}' holds no value above 1, and as percentages they are far below the default rate. "
                "A workbook stores 2.5% as 0.025. If they are such fractions, use `kind: pd`.",
                (*key, "kind"),
            )


def _were_fractions(pds: Floats, loans: Loans) -> bool:
    rate, mean_pd = (np.average(values, weights=loans.weight) for values in (loans.defaulted, pds))
    return bool(pds.max() <= 0.01 and loans.defaulted.sum() >= FRACTIONS_DEFAULTS and rate > FRACTIONS_RATIO * mean_pd)


def _reversed(model: Scored, gini: float) -> str:
    fixes = {
        "rank": f"Set `higher_is: {'riskier' if model.higher_is == 'safer' else 'safer'}`.",
        "grade": "Check that `scale` gives the worse grades the higher PDs.",
        "points": "More points must mean less risk. If they mean more, use `kind: rank` with `higher_is: riskier`.",
    }
    fix = "If it is the chance of repaying, supply one minus it, or use `kind: rank` with `higher_is: safer`."
    return (
        f"'{model.column}' runs the wrong way: the loans it calls safer default more often (Gini {gini:.2f}). "
        f"{fixes.get(model.kind, fix)} If the score is right, check that `target` marks defaults, not good loans."
    )


def _graded(column: Column, scale: dict[str, float], matters: Flags) -> Floats:
    grades = read_levels(column)
    blank = dict.fromkeys(map(label_key, [*NO_VALUE, *column.table.options.missing_values]), np.nan)
    by_key = blank | {label_key(grade): value for grade, value in scale.items()}
    # An exact match comes first, for scales on which "aa" and "AA" differ.
    of_grade = [scale.get(grade, by_key.get(label_key(grade), -1.0)) for grade in grades.categories]
    pds = by_row(np.array(of_grade, float), grades.codes, np.nan)
    column.require(~matters | (pds != -1), "hold only grades that have a PD", "Add each to `scale`.")
    return pds
