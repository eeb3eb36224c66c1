"""A frozen model's column, as PDs or as a rank on which higher is riskier."""

from typing import NoReturn

import numpy as np

from pdbench.config import Config
from pdbench.config.models import Scored
from pdbench.data.codes import evident_codes
from pdbench.data.parsing.levels import blank_keys, label_key, read_levels
from pdbench.data.parsing.numbers import STRAY_FIX, read_amounts
from pdbench.data.roles import scored_models
from pdbench.data.separation import Separation, sample_rows
from pdbench.data.sources.table import Column, by_row
from pdbench.schema.loans import Flags, Floats, Loans
from pdbench.support.errors import Advice, InputError, Setting

# A useless or constant score is a valid model, so only a Gini this low, and this many standard errors, is refused.
REVERSED_GINI = -0.1
REVERSED_Z = -4.0
# A safe book may have no PD above 1%, so it must also have this many defaults, and this many times those expected.
FRACTIONS_DEFAULTS = 5
FRACTIONS_RATIO = 30
FEW_LOANS = 20
OFF_THE_SCALE = -1.0  # stands for the PD of a grade that has none


def read_scores(column: Column, model: Scored, matters: Flags) -> Floats:
    """Return NaN where there is no score. Only the rows that matter must hold a valid one."""
    if model.scale is not None:
        return _graded(column, model.scale, model.special_values, matters)
    if_grades = Advice(" If they are grades, add {} and a {}.", Setting("kind", "grade"), Setting("scale"))
    numbers = read_amounts(column, STRAY_FIX + if_grades)
    coded = np.isin(numbers.values, model.special_values)
    column.count("special values read as no score", coded & matters)
    values = np.where(coded, np.nan, numbers.values)
    ignored = ~matters | np.isnan(values)
    _check_for_codes(column, model, values, ~ignored)
    if model.kind in ("pd", "percent"):
        top = 100 if model.kind == "percent" and not numbers.percent else 1
        if (outside := ~ignored & ((values < 0) | (values > top))).any():
            _refuse_as_pds(column, model, outside, values[~ignored])
        return values / top
    column.require(ignored | np.isfinite(values), "hold finite numbers", "Correct them, or leave them blank.")
    if model.points is None or model.odds is None or model.pdo is None:
        return 0.0 - values if model.higher_is == "safer" else values
    with np.errstate(over="ignore"):
        return 1 / (1 + model.odds * np.exp2((values - model.points) / model.pdo))


def check_against_outcomes(config: Config, loans: Loans) -> None:
    """Refuse a score that the outcomes show to be upside down, or in fractions where the config says percent."""
    if not loans.scores:
        return
    bads, goods = sample_rows(loans)
    if not len(bads) or not len(goods):
        return
    for model in scored_models(config):
        scores = loans.scores[model.name]
        key = config.key_of(model.name)
        apart = Separation.of(np.sort(scores[bads]), np.sort(scores[goods]))
        if apart.gini < min(REVERSED_GINI, REVERSED_Z * apart.noise):
            raise InputError(_reversed(model, apart.gini), (*key, "column"))
        if model.kind == "percent" and _were_fractions(scores, loans):
            raise InputError(
                f"'{model.column}' holds no value above 1, and as percentages they are far below the default rate. "
                "A workbook stores 2.5% as 0.025. If they are such fractions, use `kind: pd`.",
                (*key, "kind"),
            )


def _refuse_as_pds(column: Column, model: Scored, outside: Flags, scores: Floats) -> NoReturn:
    low, high = scores.min(), scores.max()
    if low >= 0 and high <= 100:
        other_kind = Advice("If they are percentages, add {}.", Setting("kind", "percent"))
    else:
        other_kind = Advice("If they are scores, add {}.", Setting("kind", "rank"))
    codes = Advice(" List any code for no score under the model's {}.", Setting("special_values"))
    expected = "hold percentages between 0 and 100" if model.kind == "percent" else "hold PDs between 0 and 1"
    column.refuse(outside, expected, f"The values run from {low:g} to {high:g}. " + other_kind + codes)


def _check_for_codes(column: Column, model: Scored, values: Floats, scored: Flags) -> None:
    if model.kind == "pd":  # a code is out of its range
        return
    scores = values[scored & np.isfinite(values)]
    if len(scores) < FEW_LOANS:
        if model.points is None or model.odds is None or model.pdo is None:
            return
        usual_odds = np.geomspace(1, 10_000, FEW_LOANS)  # the scale itself shows where scores lie
        scores = np.r_[scores, model.points + model.pdo * np.log2(usual_odds / model.odds)]
    codes = [code for code in evident_codes(scores) if code not in model.real_values]
    if model.kind == "percent":
        codes = [code for code in codes if not 0 <= code < 99 and code != 100]
    if (coded := scored & np.isin(values, codes)).any():
        listed = f"[{', '.join(f'{code:.15g}' for code in codes)}]"
        fix = Advice(
            "If they mean no score, add {} and {} to the model, or list them under {}. If they are scores, add {}.",
            Setting("special_values", listed),
            Setting("missing", "exclude"),
            Setting("missing_values"),
            Setting("real_values", listed),
        )
        column.refuse(coded, "hold scores, and no codes far outside the rest", fix)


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


def _graded(column: Column, scale: dict[str, float], codes: list[float], matters: Flags) -> Floats:
    grades = read_levels(column, known=scale)
    no_grade = blank_keys(column) | {label_key(f"{code:.15g}") for code in codes}
    blank = dict.fromkeys(no_grade, np.nan)
    by_key = blank | {label_key(grade): value for grade, value in scale.items()}
    # An exact match comes first, for scales on which "aa" and "AA" differ.
    of_grade = [scale.get(grade, by_key.get(label_key(grade), OFF_THE_SCALE)) for grade in grades.categories]
    pds = by_row(np.array(of_grade, float), grades.codes, np.nan)
    fix = Advice("Add each to {}.", Setting("scale"))
    column.require(~matters | (pds != OFF_THE_SCALE), "hold only grades that have a PD", fix)
    return pds
