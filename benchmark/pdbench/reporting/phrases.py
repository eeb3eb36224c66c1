"""Parts of the sentences that say what a chart or table shows."""

from collections.abc import Callable
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from pdbench.reporting.document import Chart, ReportTable
from pdbench.reporting.formatting import figure
from pdbench.reporting.lookup import Lookup

Others = ParamSpec("Others")
Captioned = TypeVar("Captioned", Chart, ReportTable)


def of_any_challenger(
    build: Callable[Concatenate[Lookup, Others], Captioned],
) -> Callable[Concatenate[Lookup, Others], Captioned]:
    """Give a chart or table that quotes the leading challenger the same sentence about each of the challengers."""

    @wraps(build)
    def with_sentences(study: Lookup, /, *args: Others.args, **kwargs: Others.kwargs) -> Captioned:
        block = build(study, *args, **kwargs)
        if len(study.challengers) > 1:
            for model in study.challengers:
                block.sentences[model] = build(study.with_only(model), *args, **kwargs).sentence
        return block

    return with_sentences


def compared(study: Lookup, use: str, figures: dict[str, str]) -> str:
    """Return the champion's and the leading challenger's figures, as in '0.31 for old and 0.39 for new'."""
    models = [model for model in (study.champion, study.leader(use)) if model in figures] or list(figures)[:1]
    return " and ".join(f"{figures[model]} for {model}" for model in models) or "undefined"


def over_cohorts(study: Lookup, metric: str) -> str:
    """Return a phrase about the champion's metric in the cohorts that are not too thin to judge."""
    rows = [row for cohort in study.cohorts if (row := study.row(metric, study.champion, cohort))]
    judged = {row.place.segment: row.value for row in rows if row.status == "ok" and row.value is not None}
    if not judged:
        return "cannot be judged by cohort on so few defaults"
    thin = ", leaving out cohorts too thin to judge" if len(judged) < len(rows) else ""
    return extremes(judged, study.catalogue[metric].unit) + thin


def extremes(values: dict[str, float], unit: str) -> str:
    """Return a phrase about named values, such as 'runs from 0.31 for 2021 to 0.39 for 2023'."""
    low = min(values, key=values.__getitem__)
    high = max(values, key=values.__getitem__)
    least = figure(values[low], unit)
    most = figure(values[high], unit)
    if least == most:
        return f"is {least} for {'each' if len(values) > 1 else low}"
    return f"runs from {least} for {low} to {most} for {high}"


def by_parts(study: Lookup) -> str:
    """Return what the study's parts are, such as 'by fold and segment'. It is empty if there are none."""
    kinds = [kind for kind, parts in (("fold", study.folds), ("segment", study.segments)) if parts]
    return f"by {' and '.join(kinds)}" if kinds else ""
