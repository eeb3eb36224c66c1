"""Columns that may be protected, by their names. Which ones are depends on the law, so the draft asks."""

from collections.abc import Iterable

from pdbench.study.draft.guessing import OBLIGOR, ColumnGuess

LIKELY = (
    r"sex|gender|male|female|race|racial|ethnic\w*|religio\w*|nationality|national origin|citizenship|marital\w*|"
    r"marriage|married|disab(ility|led)|pregnan\w*|sexual orientation|geschlecht|sexe|sexo"
)
AGE = rf"^(({OBLIGOR}|applicant|person) )?age( (in )?(years|yrs|band|group))?$"
MOST_GROUPS = 500
LEFT_OUT = "it is listed as protected"


def likely(columns: Iterable[ColumnGuess]) -> list[ColumnGuess]:
    return [each for each in columns if each.named(LIKELY) and 1 < len(each.counts) <= MOST_GROUPS]


def protected_questions(assumed: list[str], features: Iterable[ColumnGuess]) -> list[str]:
    """Age is often lawful in a scorecard, so it stays a feature until the user says otherwise."""
    asked = []
    if assumed:
        asked.append(
            f"Are these protected: {', '.join(assumed)}? They are taken to be, so no model learns from them. "
            "If one is not, move it from protected to features, or answer with --protected."
        )
    if ages := [each.name for each in features if each.named(AGE)]:
        asked.append(f"Is {' or '.join(ages)} protected where you lend? If so, move it from features to protected.")
    return asked
