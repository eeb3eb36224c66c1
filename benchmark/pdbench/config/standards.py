"""The `standards:` section: what makes a model fit for use."""

from collections.abc import Mapping
from typing import Literal

from pdbench.config.section import Section, suggest
from pdbench.schema.catalogue import Metric, why_no_limit
from pdbench.support.errors import InputError

FRACTIONS = {"gini", "gini_fall", "gini_difference", "gini_graded", "train_gini", "ks", "pr_auc"}
Uses = Literal["ranking", "pricing", "lifetime", "both"]


class Standard(Section):
    """The limits of one metric on the whole test sample. Those of a ratio also hold as their reciprocals."""

    red: float
    """Past this, on evidence, a model is unfit."""
    amber: float | None = None
    """Past this it needs watching. Default: the red limit."""
    use: Uses | None = None
    """The use it applies to. Default: both for a metric of ranking or stability, and pricing for any other.
    What applies to pricing applies to `lifetime` too, at each horizon."""


Standards = dict[str, Standard | None]
DEFAULT_STANDARDS: Standards = {
    "gini": Standard.model_construct(red=0.10, amber=0.20),
    "gini_fall": Standard.model_construct(red=0.10, amber=0.05),
    "observed_to_expected": Standard.model_construct(red=1.25, amber=1.10),
}


def with_defaults(given: Standards, catalogue: Mapping[str, Metric]) -> Standards:
    """Return the bank's standards beside the default ones that it does not mention, checked and filled in."""
    return {metric: _completed(metric, standard, catalogue) for metric, standard in (DEFAULT_STANDARDS | given).items()}


def check_metric(metric: str, catalogue: Mapping[str, Metric], *key: str | int) -> None:
    """Refuse a metric that cannot be a limit on a model."""
    if metric not in catalogue:
        raise InputError(f"no metric is called '{metric}'. {suggest(metric, catalogue)}", key)
    if reason := why_no_limit(metric):
        raise InputError(f"'{metric}' cannot be a limit: {reason}", key)


def _completed(metric: str, standard: Standard | None, catalogue: Mapping[str, Metric]) -> Standard | None:
    check_metric(metric, catalogue, metric)
    if standard is None:
        return None
    red = standard.red
    amber = standard.red if standard.amber is None else standard.amber
    better, unit = catalogue[metric].better, catalogue[metric].unit
    if (unit in ("rate", "p_value") or metric in FRACTIONS) and max(red, amber) > 1:
        raise InputError(f"expected fractions, such as 0.3 for 30%, but found {max(red, amber):g}.", (metric,))
    if better in ("one", "zero") and min(red, amber) <= 0:
        raise InputError("expected limits above 0. They hold on both sides.", (metric,))
    if better == "one":
        red, amber = max(red, 1 / red), max(amber, 1 / amber)
    if better == "neither" and red == amber:
        raise InputError("could be a floor or a ceiling. Add `amber`, on the sound side of `red`.", (metric,))
    if red != amber and better != "neither" and (red < amber) != (better == "higher"):
        raise InputError("`red` must be the worse of the two limits. Swap them.", (metric,))
    return Standard(
        red=red, amber=amber, use=standard.use or ("both" if catalogue[metric].judges == "order" else "pricing")
    )
