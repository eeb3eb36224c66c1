"""One challenger against the champion, for one use: the gain, how sure it is, and what stands in its way."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from pdbench.catalogue import METRICS
from pdbench.config import Config
from pdbench.config.judging import Rule
from pdbench.config.models import Scored
from pdbench.evidence import ALL, POOLED, Finding, MetricRow, segment_names
from pdbench.metrics import holm
from pdbench.metrics.uncertainty import ROUNDING

SAME_ORDER = 0.001  # of Gini, at both ends of the interval: leaves room for the ties that a cap or rounding makes


class Gain(NamedTuple):
    """A paired difference turned so that positive is better: Gini, or a share of the champion's log loss."""

    value: float
    lower: float
    upper: float
    p_value: float

    def less(self, cost: float) -> "Gain":
        return self._replace(value=self.value - cost, lower=self.lower - cost, upper=self.upper - cost)


class Use:
    """The rows of the metrics table that bear on ranking, or on pricing."""

    def __init__(self, name: str, config: Config, rows: list[MetricRow]) -> None:
        self.name, self.config, self.champion = name, config, config.champion.name
        self.ranking = name == "ranking"
        self.metric = "gini_difference" if self.ranking else "loss_uplift"
        self.margin = config.decision.gini_margin if self.ranking else config.decision.log_loss_margin
        self.alpha = 1 - config.evaluation.confidence
        self.rules = [rule for rule in config.decision.rules if rule.use in (name, "both")]
        self._rows = {row[:6]: row for row in rows}
        judged = (row for row in rows if row.metric == self.metric and row.baseline == self.champion)
        segments = segment_names(config.data.segments)
        self._slices = [
            row for row in judged if (row.segment_by in segments if row.fold == POOLED else row.segment_by == ALL)
        ]

    def overall(self, model: str, metric: str, baseline: str | None = None) -> MetricRow | None:
        return self._rows.get((model, baseline, POOLED, ALL, ALL, metric))

    def slices(self, model: str) -> list[MetricRow]:
        """Return the model against the champion in each segment and each fold."""
        return [row for row in self._slices if row.model == model]

    def gain(self, row: MetricRow | None) -> Gain | None:
        """Return the row as a gain, or None if it is too thin to judge or undefined."""
        if not row or row.status != "ok" or row.value is None or row.lower is None or row.upper is None:
            return None
        assert row.p_value is not None
        if self.ranking:
            return Gain(row.value, row.lower, row.upper, row.p_value)
        loss = self.champion_loss(row)
        return Gain(-row.value / loss, -row.upper / loss, -row.lower / loss, row.p_value)

    def orders_as_champion(self, model: str) -> bool:
        row = self.overall(model, "gini_difference", self.champion)
        ends = (row.lower, row.upper) if row else (None,)
        return all(end is not None and abs(end) < SAME_ORDER for end in ends)

    def champion_loss(self, row: MetricRow) -> float:
        return self._rows[self.champion, None, row.fold, row.segment_by, row.segment, "log_loss"].value or math.inf

    def amount(self, gain: float) -> str:
        finer = 0 < abs(gain) < (5e-4 if self.ranking else 5e-5)  # so that a small gain does not read as none
        return f"{abs(gain):.{(3 if self.ranking else 2) + finer}{'f' if self.ranking else '%'}}"

    def describe(self, gain: Gain, baseline: str) -> str:
        """Return a phrase such as 'has a Gini 0.031 higher than old (95% interval: 0.020 to 0.042 higher)'."""
        what = "Gini" if self.ranking else "log loss"
        if max(abs(gain.lower), abs(gain.upper)) < ROUNDING:
            return f"has the same {what} as {baseline}"

        def change(amount: float) -> str:
            return f"{self.amount(amount)} {'higher' if (amount > 0) == self.ranking else 'lower'}"

        near, far = sorted((gain.lower, gain.upper), key=abs)
        interval = f"{self.amount(near) if near * far > 0 else change(near)} to {change(far)}"
        return f"has a {what} {change(gain.value)} than {baseline} ({100 * (1 - self.alpha):.4g}% interval: {interval})"


@dataclass
class Contest:
    model: str
    gain: Gain | None
    unassessed: str = ""
    """Why there is no gain."""
    over_recalibrated: Gain | None = None
    adjusted_p: float = 1.0
    obstacles: list[str] = field(default_factory=list)
    """Sentences on what would block promotion however large the gain."""
    not_judged: list[str] = field(default_factory=list)

    @property
    def gains(self) -> list[Gain]:
        return [gain for gain in (self.gain, self.over_recalibrated) if gain]

    def is_better(self, use: Use) -> bool:
        """Return whether it beats every baseline significantly and by the margin."""
        return self.adjusted_p < use.alpha and all(gain.value >= use.margin and gain.value > 0 for gain in self.gains)

    def is_ruled_out(self, use: Use) -> bool:
        return self.gain is not None and self.gain.upper < use.margin + ROUNDING


def hold_contests(use: Use, challengers: list[str], recalibrated: str | None, findings: list[Finding]) -> list[Contest]:
    """Return each challenger's contest, the largest gain first."""
    contests = [_contest(use, model, recalibrated, findings) for model in challengers]
    assessed = [contest for contest in contests if contest.gain]
    # Beating both baselines is one claim, and it is only as sure as its weaker half.
    weakest = [max(gain.p_value for gain in contest.gains) for contest in assessed]
    for contest, adjusted in zip(assessed, holm(weakest), strict=True):
        contest.adjusted_p = float(adjusted)
    return sorted(contests, key=lambda contest: -round(contest.gain.value, 10) if contest.gain else math.inf)


def _contest(use: Use, model: str, recalibrated: str | None, findings: list[Finding]) -> Contest:
    row = use.overall(model, use.metric, use.champion)
    contest = Contest(model, use.gain(row), (row and row.note) or "too few loans")
    if not row or not contest.gain:
        return contest
    if recalibrated and (gain := use.gain(use.overall(model, use.metric, recalibrated))):
        cost = use.overall(recalibrated, "cross_fit_cost")
        contest.over_recalibrated = gain.less((cost.value or 0) / use.champion_loss(row)) if cost else gain
        if contest.over_recalibrated.lower <= 0:
            contest.over_recalibrated = contest.over_recalibrated._replace(p_value=max(gain.p_value, use.alpha))
    contest.obstacles += _leaks(use.config, model, findings)
    contest.obstacles += filter(None, (_broken_rule(use, model, rule) for rule in use.rules))
    gains = {_slice_name(row): use.gain(row) for row in use.slices(model)}
    contest.not_judged = [name for name, gain in gains.items() if not gain]
    judged = {name: gain for name, gain in gains.items() if gain}
    for (name, gain), adjusted in zip(judged.items(), holm([gain.p_value for gain in judged.values()]), strict=True):
        if adjusted < use.alpha and gain.value <= -use.margin:
            contest.obstacles.append(
                f"In {name}, {model} {use.describe(gain, use.champion)}, which blocks its promotion."
            )
    return contest


def state_rule(rule: Rule) -> str:
    bounds = {"at least": rule.at_least, "at most": rule.at_most}
    limits = " and ".join(f"{side} {bound:g}" for side, bound in bounds.items() if bound is not None)
    return f"{METRICS[rule.metric].label} must be {limits}"


def _slice_name(row: MetricRow) -> str:
    return f"{row.segment_by} = {row.segment}" if row.fold == POOLED else f"fold {row.fold}"


def _leaks(config: Config, model: str, findings: list[Finding]) -> list[str]:
    root = config.root_of(model)
    inputs = {root.column} if isinstance(root, Scored) else set(config.features_of(model))
    inputs |= {getattr(config.models[model], "by", None) or ""}
    suspects = dict.fromkeys(finding.column for finding in findings if finding.kind == "leak")
    return [
        f"{model} uses {column}, a suspected leak. Remove it or, if it is known on the loan's date, list it under "
        "`decision.reviewed_features`."
        for column in suspects
        if column in inputs and column not in config.decision.reviewed_features
    ]


def _broken_rule(use: Use, model: str, rule: Rule) -> str | None:
    row = use.overall(model, rule.metric) or use.overall(model, rule.metric, use.champion)
    if not row or row.status != "ok" or row.value is None:
        why = row.note if row else "this study does not measure it"
        return f"{state_rule(rule)}, and that could not be assessed for {model}: {why}."
    too_low = rule.at_least is not None and row.value < rule.at_least
    too_high = rule.at_most is not None and row.value > rule.at_most
    return f"{state_rule(rule)}, and {model} has {row.value:.4g}." if too_low or too_high else None
