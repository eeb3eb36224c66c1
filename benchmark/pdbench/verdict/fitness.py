"""Each model against the standards of one use. A light needs evidence; without it a model is not assessed."""

from dataclasses import dataclass
from typing import NamedTuple

from pdbench.config.standards import Standard
from pdbench.schema.catalogue import METRICS, OF_CALIBRATION, OF_ORDER, PAIRED_METRICS
from pdbench.schema.evidence import MetricRow
from pdbench.verdict.use import Use

RED, AMBER, NOT_ASSESSED, GREEN = WORST_FIRST = "red", "amber", "not assessed", "green"
FORMATS = {"number": "z.3f", "loss": "z.5f", "rate": "z.2%", "ratio": "z,.2f", "p_value": ".2g"}


class Rating(NamedTuple):
    """One model against one standard."""

    metric: str
    light: str
    reason: str
    repairable: bool = False
    """Whether a calibration map would mend a red light."""


@dataclass(frozen=True)
class Fitness:
    """One model against every standard of a use."""

    ratings: list[Rating]

    @property
    def light(self) -> str:
        return min((each.light for each in self.ratings), key=WORST_FIRST.index, default=NOT_ASSESSED)

    @property
    def beyond_repair(self) -> bool:
        """Return whether it is red in a way that no calibration map mends."""
        return any(each.light == RED and not each.repairable for each in self.ratings)

    @property
    def may_not_rank(self) -> bool:
        return any(each.light == NOT_ASSESSED and each.metric == "gini" for each in self.ratings)

    @property
    def reason(self) -> str:
        """Return what set its light, as clauses."""
        return "; ".join(dict.fromkeys(each.reason for each in self.ratings if each.light == self.light))


class Limits(NamedTuple):
    """A standard, on a scale on which higher is worse."""

    amber: float
    red: float
    sound: float
    """Red takes an interval that lies wholly past this."""


def rate_all(use: Use, models: list[str], recalibrated: str | None) -> dict[str, Fitness]:
    """Rate every model, the champion first. Its recalibrated twin shows what else a map would mend in it."""
    fitness = {model: _rate(use, model) for model in models}
    if recalibrated:
        mended = {each.metric for each in fitness[recalibrated].ratings if each.light in (GREEN, AMBER)} - OF_ORDER
        own = fitness[use.champion].ratings
        fitness[use.champion] = Fitness(
            [each._replace(repairable=True) if each.metric in mended else each for each in own]
        )
    return fitness


def _rate(use: Use, model: str) -> Fitness:
    loss = use.overall(model, "log_loss")
    if not use.overall(model, "gini"):
        return Fitness([Rating("gini", NOT_ASSESSED, "no loan is mature")])
    if not use.ranking and (not loss or loss.value is None):
        return Fitness([Rating("log_loss", NOT_ASSESSED, "a rank gives no PDs")])
    return Fitness([_rating(use, model, metric, standard) for metric, standard in _standards(use, model).items()])


def standards_of(use: Use) -> dict[str, Standard]:
    return {metric: each for metric, each in use.config.standards.items() if each and each.use in (use.name, "both")}


def state_standard(metric: str, standard: Standard) -> str:
    """Return a phrase such as 'Gini is amber under 0.2 and red under 0.1'."""
    limits = {RED: standard.red} if standard.amber == standard.red else {AMBER: standard.amber, RED: standard.red}
    lights = " and ".join(f"{light} {_past(metric, standard, limit or 0)}" for light, limit in limits.items())
    return f"{METRICS[metric].label} is {lights}"


def _standards(use: Use, model: str) -> dict[str, Standard]:
    """Leave out what cannot apply: a fall with no earlier value, and the champion's difference from itself."""

    def applies(metric: str) -> bool:
        if metric == "gini_fall":
            return bool(use.overall(model, metric))
        return model != use.champion or metric not in PAIRED_METRICS

    return {metric: standard for metric, standard in standards_of(use).items() if applies(metric)}


def _rating(use: Use, model: str, metric: str, standard: Standard) -> Rating:
    row, label = use.measured(model, metric), METRICS[metric].label
    if not row:
        return Rating(metric, NOT_ASSESSED, f"{label} is not measured in this study")
    if row.status != "ok" or row.value is None:
        return Rating(metric, NOT_ASSESSED, row.note if row.status == "thin" and row.note else f"{label}: {row.note}")
    if metric in OF_CALIBRATION and use.overall(model, "cross_fit_cost"):
        return Rating(metric, NOT_ASSESSED, "its level was fitted on the test loans")
    light, measured = _light(use, row, standard), f"{label} is {_with_interval(row)}"
    if light == GREEN:
        return Rating(metric, light, measured)
    if light == NOT_ASSESSED:
        return Rating(metric, light, f"{measured}, too uncertain to rate")
    limit = standard.red if light == RED else standard.amber
    named = f"the {light} limit of "
    past_red = _badness(metric, standard, row.value) > _limits(metric, standard).red
    doubt = ", and not surely unfit" if light == AMBER and past_red else ""
    return Rating(
        metric, light, f"{measured}, {_past(metric, standard, limit or 0, named)}{doubt}", metric in OF_CALIBRATION
    )


def _light(use: Use, row: MetricRow, standard: Standard) -> str:
    assert row.value is not None
    limits, value = _limits(row.metric, standard), _badness(row.metric, standard, row.value)
    best, worst = _reach(use, row, standard)
    tested = row.p_value is not None and METRICS[row.metric].unit != "p_value"
    significant = tested and row.p_value is not None and row.p_value < use.alpha
    # A metric with a test and no interval, as PSI is, has that test as its evidence.
    unsound = best > limits.sound and (row.lower is not None or significant or not tested)
    if value > limits.red and unsound:
        return RED
    if value > limits.amber and (unsound or worst <= limits.red or (row.metric == "gini_fall" and significant)):
        return AMBER
    return GREEN if worst <= limits.red else NOT_ASSESSED


def _reach(use: Use, row: MetricRow, standard: Standard) -> tuple[float, float]:
    """Return the best and the worst value in the row's interval, on the scale on which higher is worse."""
    assert row.value is not None
    lower, upper = (row.value if end is None else end for end in (row.lower, row.upper))
    if row.metric == "observed_to_expected":
        # Defaults come in whole numbers. Without half of one to spare, small sound books are red too often.
        rarer = use.overall(row.model, "rarer_obligors")
        half_a_default = row.value / (2 * ((rarer and rarer.value) or 1))
        lower, upper = lower - half_a_default, upper + half_a_default
    ideal = {"one": 1.0, "zero": 0.0}.get(METRICS[row.metric].better, lower)
    values = [_badness(row.metric, standard, each) for each in (lower, upper, min(max(ideal, lower), upper))]
    return min(values), max(values)


def _limits(metric: str, standard: Standard) -> Limits:
    amber, red = (_badness(metric, standard, limit or 0) for limit in (standard.amber, standard.red))
    return Limits(amber, red, sound={"one": 1.0, "zero": 0.0}.get(METRICS[metric].better, amber))


def _badness(metric: str, standard: Standard, value: float) -> float:
    better = METRICS[metric].better
    if better == "one":
        return max(value, 1 / value) if value > 0 else float("inf")
    if better == "zero":
        return abs(value)
    return -value if _is_floor(metric, standard) else value


def _is_floor(metric: str, standard: Standard) -> bool:
    better = METRICS[metric].better
    return better == "higher" or (better == "neither" and standard.red < (standard.amber or 0))


def _past(metric: str, standard: Standard, limit: float, named: str = "") -> str:
    better = METRICS[metric].better
    if better == "one":
        return f"outside {named}{1 / limit:.2f} to {limit:.2f}"
    written = f"{100 * limit:g}%" if METRICS[metric].unit == "rate" else f"{limit:,.10g}"
    if better == "zero":
        return f"beyond {named}±{written}"
    return f"{'under' if _is_floor(metric, standard) else 'over'} {named}{written}"


def _with_interval(row: MetricRow) -> str:
    style = FORMATS.get(METRICS[row.metric].unit, "z,.0f")
    interval = "" if row.lower is None else f" ({row.lower:{style}} to {row.upper:{style}})"
    return f"{row.value:{style}}{interval}".replace("-", "−")
