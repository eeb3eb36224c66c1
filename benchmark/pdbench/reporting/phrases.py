"""Parts of the sentences that say what a chart or table shows."""

from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup


def compared(study: Lookup, use: str, figures: dict[str, str]) -> str:
    """Return the champion's and the leading challenger's figures, as in '0.31 for old and 0.39 for new'."""
    models = [model for model in (study.champion, study.leader(use)) if model in figures] or list(figures)[:1]
    return " and ".join(f"{figures[model]} for {model}" for model in models)


def extremes(values: dict[str, float], unit: str) -> str:
    """Return a phrase about named values, such as 'is lowest for 2021 (0.31) and highest for 2023 (0.39)'."""
    if not values:
        return "cannot be judged by cohort on so few defaults"
    low, high = (pick(values, key=values.__getitem__) for pick in (min, max))
    least, most = figure(values[low], unit), figure(values[high], unit)
    if least == most:
        return f"is {least} for {'each' if len(values) > 1 else low}"
    return f"is lowest for {low} ({least}) and highest for {high} ({most})"
