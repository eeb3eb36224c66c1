"""The `lifetime` use: the contest is over all horizons together, and the standards hold at each."""

from copy import copy
from typing import Self

from pdbench.config import Config
from pdbench.schema.evidence import WHOLE, Evidence, MetricKey, MetricRow, Place
from pdbench.verdict.fitness import Fitness, rate_all
from pdbench.verdict.use import Use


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
        """Rate every model at each horizon that enough loans have reached or, with none, at the first."""
        assert self.config.lifetime
        views = {months: self._at(months) for months in self.config.lifetime.horizons}
        judged = [months for months, view in views.items() if view._can_judge()] or [min(views)]
        once = rate_all(self, models, recalibrated)
        ratings = {
            model: [each for each in own.ratings if each.metric not in self.by_horizon] for model, own in once.items()
        }
        for months in judged:
            for model, own in rate_all(views[months], models, recalibrated).items():
                measured = (each for each in own.ratings if each.metric in self.by_horizon)
                ratings[model] += (each._replace(reason=f"at {months} months, {each.reason}") for each in measured)
        return {model: Fitness(own or once[model].ratings) for model, own in ratings.items()}

    def _at(self, months: int) -> Self:
        view = copy(self)
        view.place = WHOLE._replace(horizon=months)
        return view

    def _can_judge(self) -> bool:
        row = self.at(self.place, self.champion, "gini")
        return bool(row and row.status == "ok")
