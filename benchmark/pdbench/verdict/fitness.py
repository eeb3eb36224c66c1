"""Each model against the standards of one use. A light needs evidence; without it a model is not assessed."""

from dataclasses import dataclass
from typing import NamedTuple

from pdbench.schema.evidence import MetricRow
from pdbench.verdict.use import Use
from pdbench.verdict.yardstick import AMBER, GREEN, NOT_ASSESSED, RED, WORST_FIRST, Yardstick, yardsticks

FORMATS = {"number": "z.3f", "loss": "z.5f", "rate": "z.2%", "ratio": "z,.2f", "p_value": ".2g"}


class Rating(NamedTuple):
    """One model against one standard."""

    metric: str
    light: str
    reason: str
    repairable: bool = False
    """Whether a calibration map would mend a red light."""
    lately: bool = False
    """Whether it is amber only for its latest cohort."""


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
    def slipped_lately(self) -> bool:
        return any(each.lately for each in self.ratings)

    @property
    def may_not_rank(self) -> bool:
        return any(each.light == NOT_ASSESSED and each.metric == "gini" for each in self.ratings)

    @property
    def reason(self) -> str:
        """Return what set its light, as clauses."""
        return "; ".join(dict.fromkeys(each.reason for each in self.ratings if each.light == self.light))


def rate_all(use: Use, models: list[str], recalibrated: str | None) -> dict[str, Fitness]:
    """Rate every model, the champion first. Its recalibrated twin shows what else a map would mend in it."""
    fitness = {model: _rate(use, model) for model in models}
    if recalibrated:
        passed = (each.metric for each in fitness[recalibrated].ratings if each.light in (GREEN, AMBER))
        mended = {metric for metric in passed if use.catalogue[metric].judges != "order"}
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
    return Fitness([_rating(use, model, each) for each in yardsticks(use) if _applies(use, model, each)])


def _applies(use: Use, model: str, yardstick: Yardstick) -> bool:
    """A fall needs an earlier value, and the champion has no difference from itself."""
    if yardstick.name in ("gini_fall", "reconciled"):
        return bool(use.overall(model, yardstick.name))
    return model != use.champion or not yardstick.metric.paired


def _rating(use: Use, model: str, yardstick: Yardstick) -> Rating:
    name, metric = yardstick.name, yardstick.metric
    row = use.measured(model, name)
    if not row:
        return Rating(name, NOT_ASSESSED, f"{metric.label} is not measured in this study")
    if row.status == "thin":
        return Rating(name, NOT_ASSESSED, str(row.note))
    if row.value is None:
        return Rating(name, NOT_ASSESSED, f"{metric.label}: {row.note}")
    of_calibration = metric.judges == "calibration"
    if of_calibration and use.overall(model, "cross_fit_cost"):
        return Rating(name, NOT_ASSESSED, "its level was fitted on the test loans")
    light = _light(use, row, row.value, yardstick)
    reason = f"{metric.label} is {_with_interval(row, metric.unit)}"
    if light != RED and (lately := _red_lately(use, model, yardstick)):
        return Rating(name, AMBER, f"{reason}, but {lately}", lately=True)
    if light == NOT_ASSESSED:
        reason += ", too uncertain to rate"
    elif light != GREEN:
        reason += f", {yardstick.beyond(light, f'the {light} limit of ')}"
    if light == AMBER and yardstick.is_past(RED, row.value):
        reason += ", and not surely unfit"
    return Rating(name, light, reason, repairable=of_calibration or name == "reconciled")


def _red_lately(use: Use, model: str, yardstick: Yardstick) -> str | None:
    """Say so if the latest cohort would be red by itself, since good years can hide it in the whole."""
    place = use.latest_alarm(model)
    row = use.at(place, model, yardstick.name) if place else None
    if not row or row.status != "ok" or row.value is None or _light(use, row, row.value, yardstick) != RED:
        return None
    measured = _with_interval(row, yardstick.metric.unit)
    return f"{measured} in the latest cohort, {row.place.segment}, {yardstick.beyond(RED, 'the red limit of ')}"


def _light(use: Use, row: MetricRow, value: float, yardstick: Yardstick) -> str:
    lower, upper = _interval(use, row, value)
    has_test = row.p_value is not None and yardstick.metric.unit != "p_value"
    significant = has_test and row.p_value is not None and row.p_value < use.alpha
    unsound = yardstick.excludes_sound(lower, upper)
    if has_test and row.lower is None:  # as for PSI, whose test is its only evidence
        unsound = unsound and significant
    if unsound and yardstick.is_past(RED, value):
        return RED
    not_red = yardstick.excludes_red(lower, upper)
    surely_fell = yardstick.name == "gini_fall" and significant
    if yardstick.is_past(AMBER, value) and (unsound or not_red or surely_fell):
        return AMBER
    return GREEN if not_red else NOT_ASSESSED


def _interval(use: Use, row: MetricRow, value: float) -> tuple[float, float]:
    if row.lower is None or row.upper is None:
        return value, value
    if row.metric != "observed_to_expected":
        return row.lower, row.upper
    # Defaults come in whole numbers. Without half of one to spare, small sound books are red too often.
    rarer = use.overall(row.model, "rarer_obligors")
    half_a_default = value / (2 * ((rarer and rarer.value) or 1))
    return row.lower - half_a_default, row.upper + half_a_default


def _with_interval(row: MetricRow, unit: str) -> str:
    style = FORMATS.get(unit, "z,.0f")
    interval = "" if row.lower is None else f" ({row.lower:{style}} to {row.upper:{style}})"
    return f"{row.value:{style}}{interval}".replace("-", "−")
