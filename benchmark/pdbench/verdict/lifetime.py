"""The `lifetime` use: the contest is over all horizons together, and the standards hold at each."""

from copy import copy
from typing import Self

from pdbench.config import Config
from pdbench.schema.evidence import WHOLE, Evidence, MetricKey, MetricRow, Place
from pdbench.verdict.fitness import Fitness, Rating, rate_all
from pdbench.verdict.use import Use
from pdbench.verdict.yardstick import NOT_ASSESSED, WORST_FIRST


class LifetimeUse(Use):
    loss = "lifetime_log_loss"
    uplift = "lifetime_uplift"

    def __init__(self, config: Config, evidence: Evidence) -> None:
        super().__init__("lifetime", config, evidence)
        self.place = WHOLE
        self.by_horizon = {row.metric for row in evidence.metrics if row.place.horizon} - {"rarer_obligors"}

    def covers(self, use: str | None) -> bool:
        """Provisions rest on the PDs themselves, so what holds for pricing holds for them."""
        return use != "ranking"

    def overall(self, model: str, metric: str, baseline: str | None = None) -> MetricRow | None:
        return self._rows.get(MetricKey(model, metric, baseline, self.place)) or super().overall(
            model, metric, baseline
        )

    def latest_alarm(self, model: str) -> Place | None:
        return None

    def orders_as_champion(self, model: str) -> bool:
        """The same order with another term structure is no mere recalibration."""
        return False

    def rate_all(self, models: list[str], recalibrated: str | None) -> dict[str, Fitness]:
        """Give each standard its worst light over the horizons that enough loans have reached."""
        assert self.config.lifetime
        views = {months: self._at(months) for months in self.config.lifetime.horizons}
        judged = [months for months, view in views.items() if view._can_judge()] or [min(views)]
        once = rate_all(self, models, recalibrated)
        at = {months: rate_all(views[months], models, recalibrated) for months in reversed(judged)}

        def worst(model: str, rating: Rating) -> Rating:
            if rating.metric not in self.by_horizon:
                return rating
            unreached = Rating(rating.metric, NOT_ASSESSED, "too few test loans have been followed for that long")
            lights = {months: _on(rating.metric, own[model]) or unreached for months, own in at.items()}
            months = min(lights, key=lambda each: WORST_FIRST.index(lights[each].light))
            return lights[months]._replace(reason=f"at {months} months, {lights[months].reason}")

        return {model: Fitness([worst(model, each) for each in own.ratings]) for model, own in once.items()}

    def _at(self, months: int) -> Self:
        view = copy(self)
        view.place = WHOLE._replace(horizon=months)
        return view

    def _can_judge(self) -> bool:
        row = self.at(self.place, self.champion, "gini")
        return bool(row and row.status == "ok")


def _on(metric: str, fitness: Fitness) -> Rating | None:
    return next((each for each in fitness.ratings if each.metric == metric), None)
