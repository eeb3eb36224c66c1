"""The evidence that bears on one use of a model: ranking, or pricing."""

import math
from typing import NamedTuple

from pdbench.config import Config
from pdbench.metrics.uncertainty import ROUNDING
from pdbench.schema.evidence import ALL, COHORT, POOLED, WHOLE, Evidence, MetricKey, MetricRow, Place, segment_names
from pdbench.schema.findings import BEND, SHIFT

SAME_ORDER = 0.001  # of Gini, at both ends of the interval: leaves room for the ties that a cap or rounding makes


class Variation(NamedTuple):
    """How a difference between two models ran over the periods of the test window."""

    period: str
    periods: int
    periods_ahead: int
    economy_share: float
    """The part of its variance that comes from the periods, which more loans would not reduce."""


class Gain(NamedTuple):
    """A paired difference turned so that positive is better: Gini, or a share of the baseline's log loss."""

    value: float
    lower: float
    upper: float
    p_value: float
    variation: Variation | None = None

    def less(self, cost: float) -> "Gain":
        return self._replace(value=self.value - cost, lower=self.lower - cost, upper=self.upper - cost)


class Use:
    """The rows of the metrics table that bear on ranking, or on pricing."""

    loss = "log_loss"
    uplift = "loss_uplift"

    def __init__(self, name: str, config: Config, evidence: Evidence) -> None:
        self.name = name
        self.config = config
        self.champion = config.champion.name
        self.ranking = name == "ranking"
        self.metric = "gini_difference" if self.ranking else self.uplift
        self.margin = config.decision.gini_margin if self.ranking else config.decision.log_loss_margin
        self.alpha = 1 - config.evaluation.confidence
        self.rules = [rule for rule in config.decision.rules if self.covers(rule.use)]
        self.findings = evidence.findings
        self.tables = evidence.tables
        self.catalogue = config.catalogue
        # Of the many rows of segments, only those that can block are looked up.
        wanted = (self.metric, self.loss)
        rows = [row for row in evidence.metrics if row.place.segment_by in (ALL, COHORT) or row.metric in wanted]
        self._rows = {row.key: row for row in rows}
        self._segments = segment_names(config.data.segments)
        self._slices = [row for row in rows if row.metric == self.metric and self._can_block(row)]
        self._cohorts = None
        if (cells := evidence.tables.get("cohorts")) is not None:
            whole_cohorts = (cells["segment_by"] == ALL) & (cells["cohort"] != ALL)
            self._cohorts = cells[whole_cohorts & (cells["diagnosis"] != "not judged")].sort_values("cohort")
        economy = list(evidence.tables["economy"].itertuples()) if "economy" in evidence.tables else []
        self.period: str | None = economy[0].period if economy else None
        self.periods: int | None = max((row.periods for row in economy), default=None)
        self._variations = {
            (row.model, row.baseline): Variation(row.period, row.periods, row.periods_ahead, row.economy_share)
            for row in economy
            if row.metric == self.metric
        }

    @property
    def loss_name(self) -> str:
        return self.catalogue[self.loss].label.lower()

    def covers(self, use: str | None) -> bool:
        """Return whether a standard or rule for that use applies to this one."""
        return use in (self.name, "both")

    def latest_alarm(self, model: str) -> Place | None:
        """Return the model's latest judged cohort, if the diagnosis finds a shift or a bend there."""
        if self._cohorts is None:
            return None
        cells = self._cohorts[self._cohorts["model"] == model]
        if len(cells) < 2 or cells["diagnosis"].iloc[-1] not in (SHIFT, BEND):
            return None
        return Place.of_cohort(cells["cohort"].iloc[-1])

    def at(self, place: Place, model: str, metric: str) -> MetricRow | None:
        return self._rows.get(MetricKey(model, metric, place=place))

    def _can_block(self, row: MetricRow) -> bool:
        """Return whether the row is against the champion, in a segment over all folds or a fold over all segments."""
        if row.baseline != self.champion or row.place.horizon:
            return False
        return row.place.segment_by in self._segments if row.place.fold == POOLED else row.place.segment_by == ALL

    def overall(self, model: str, metric: str, baseline: str | None = None) -> MetricRow | None:
        return self._rows.get(MetricKey(model, metric, baseline))

    def measured(self, model: str, metric: str) -> MetricRow | None:
        """Return a model's own metric or, if that is a paired one, its row against the champion."""
        return self.overall(model, metric) or self.overall(model, metric, self.champion)

    def slices(self, model: str) -> list[MetricRow]:
        """Return the model against the champion in each segment and each fold."""
        return [row for row in self._slices if row.model == model]

    def gain(self, row: MetricRow | None) -> Gain | None:
        """Return the row as a gain, or None if it is too thin to judge or undefined."""
        if not row or row.status != "ok" or row.value is None or row.lower is None or row.upper is None:
            return None
        assert row.p_value is not None
        variation = self._variations.get((row.model, row.baseline)) if row.place == WHOLE else None
        if self.ranking:
            return Gain(row.value, row.lower, row.upper, row.p_value, variation)
        loss = self.baseline_loss(row)
        return Gain(-row.value / loss, -row.upper / loss, -row.lower / loss, row.p_value, variation)

    def orders_as_champion(self, model: str) -> bool:
        row = self.overall(model, "gini_difference", self.champion)
        ends = (row.lower, row.upper) if row else (None,)
        return all(end is not None and abs(end) < SAME_ORDER for end in ends)

    def baseline_loss(self, row: MetricRow) -> float:
        assert row.baseline
        return self._rows[MetricKey(row.baseline, self.loss, place=row.place)].value or math.inf

    def amount(self, gain: float) -> str:
        finer = 0 < abs(gain) < (5e-4 if self.ranking else 5e-5)  # so that a small gain does not read as none
        return f"{abs(gain):.{(3 if self.ranking else 2) + finer}{'f' if self.ranking else '%'}}"

    def describe(self, gain: Gain, baseline: str) -> str:
        """Return a phrase such as 'has a Gini 0.031 higher than old (95% interval: 0.020 to 0.042 higher)'."""
        what = "Gini" if self.ranking else self.loss_name
        if max(abs(gain.lower), abs(gain.upper)) < ROUNDING:
            return f"has the same {what} as {baseline}"

        def change(amount: float) -> str:
            return f"{self.amount(amount)} {'higher' if (amount > 0) == self.ranking else 'lower'}"

        near, far = sorted((gain.lower, gain.upper), key=abs)
        interval = f"{self.amount(near) if near * far > 0 else change(near)} to {change(far)}"
        return f"has a {what} {change(gain.value)} than {baseline} ({100 * (1 - self.alpha):.4g}% interval: {interval})"
