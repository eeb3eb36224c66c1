"""One challenger against the champion, for one use: the gain, how sure it is, and what stands in its way."""

import math
from dataclasses import dataclass, field

from pdbench.config.judging import Rule
from pdbench.config.models import External, Scored
from pdbench.data.derivation import Derivations
from pdbench.metrics import holm
from pdbench.metrics.uncertainty import ROUNDING
from pdbench.schema.evidence import POOLED, Place
from pdbench.schema.findings import LEAK
from pdbench.verdict.challenge import fragile_lead
from pdbench.verdict.fitness import Fitness
from pdbench.verdict.use import Gain, Use


@dataclass
class Contest:
    model: str
    fitness: Fitness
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

    @property
    def is_ahead(self) -> bool:
        """Return whether it measured better than every baseline, however slightly."""
        return bool(self.gains) and all(gain.value > 0 for gain in self.gains)

    def is_better(self, use: Use) -> bool:
        """Return whether it beats every baseline significantly and by the margin."""
        return self.adjusted_p < use.alpha and self.is_ahead and all(gain.value >= use.margin for gain in self.gains)

    def is_ruled_out(self, use: Use) -> bool:
        return self.gain is not None and self.gain.upper < use.margin + ROUNDING


def hold_contests(use: Use, challengers: dict[str, Fitness], recalibrated: str | None) -> list[Contest]:
    """Return each challenger's contest, the largest gain first."""
    contests = [_contest(use, model, fitness, recalibrated) for model, fitness in challengers.items()]
    assessed = [contest for contest in contests if contest.gain]
    # Beating both baselines is one claim, and it is only as sure as its weaker half.
    weakest = [max(gain.p_value for gain in contest.gains) for contest in assessed]
    for contest, adjusted in zip(assessed, holm(weakest), strict=True):
        contest.adjusted_p = float(adjusted)
    return sorted(contests, key=lambda contest: -round(contest.gain.value, 10) if contest.gain else math.inf)


def _contest(use: Use, model: str, fitness: Fitness, recalibrated: str | None) -> Contest:
    row = use.overall(model, use.metric, use.champion)
    contest = Contest(model, fitness, use.gain(row), (row and row.note) or "too few loans")
    if not row or not contest.gain:
        return contest
    if recalibrated:
        contest.over_recalibrated = _over_recalibrated(use, model, recalibrated)
    contest.obstacles += _unfit(use, model, fitness)
    contest.obstacles += (
        f"{model} uses {column}, a suspected leak. Remove it or, if it is known on the loan's date, list it under "
        "`decision.reviewed_features`."
        for column in leaks_of(use, model)
    )
    contest.obstacles += filter(None, (_broken_rule(use, model, rule) for rule in use.rules))
    contest.obstacles += fragile_lead(use, model)
    gains = {_slice_name(row.place): use.gain(row) for row in use.slices(model)}
    contest.not_judged = [name for name, gain in gains.items() if not gain]
    judged = {name: gain for name, gain in gains.items() if gain}
    for (name, gain), adjusted in zip(judged.items(), holm([gain.p_value for gain in judged.values()]), strict=True):
        if adjusted < use.alpha and gain.value <= -use.margin:
            contest.obstacles.append(
                f"In {name}, {model} {use.describe(gain, use.champion)}, which blocks its promotion."
            )
    return contest


def state_rule(use: Use, rule: Rule) -> str:
    bounds = {"at least": rule.at_least, "at most": rule.at_most}
    limits = " and ".join(f"{side} {bound:g}" for side, bound in bounds.items() if bound is not None)
    return f"{use.catalogue[rule.metric].label} must be {limits}"


def _slice_name(place: Place) -> str:
    return f"{place.segment_by} = {place.segment}" if place.fold == POOLED else f"fold {place.fold}"


def leaks_of(use: Use, model: str) -> list[str]:
    """Return the model's inputs, and the columns behind them, that are suspected leaks and have not been reviewed."""
    config = use.config
    root = use.config.root_of(model)
    inputs = {root.column} if isinstance(root, Scored) else set(config.features_of(model))
    inputs |= {root.name} if isinstance(root, External) else set()  # what it rests on cannot be seen
    inputs |= {getattr(config.models[model], "by", None) or ""}
    derivations = Derivations(config.data.derive)
    unreviewed = inputs - set(config.decision.reviewed_features)
    inputs |= {*derivations.behind(unreviewed), *derivations.sources(unreviewed)}
    suspects = dict.fromkeys(finding.column or "" for finding in use.findings if finding.kind == LEAK)
    return [column for column in suspects if column in inputs and column not in config.decision.reviewed_features]


def _over_recalibrated(use: Use, model: str, recalibrated: str) -> Gain | None:
    """Return the lead over the champion recalibrated, less what cross-fitting cost that benchmark."""
    row = use.overall(model, use.metric, recalibrated)
    cost = use.overall(recalibrated, "cross_fit_cost")
    if not row or not (gain := use.gain(row)):
        return None
    lead = gain.less((cost.value or 0) / use.baseline_loss(row)) if cost else gain
    return lead if lead.lower > 0 else lead._replace(p_value=max(lead.p_value, use.alpha))


def _unfit(use: Use, model: str, fitness: Fitness) -> list[str]:
    if fitness.beyond_repair:
        return [f"{model} is unfit for {use.name}: {fitness.reason}."]
    gini = use.overall(model, "gini")
    if gini and gini.lower is not None and gini.lower <= 0:
        return [f"The interval of the Gini of {model} reaches 0, so it is not shown to order loans at all."]
    return []


def _broken_rule(use: Use, model: str, rule: Rule) -> str | None:
    row = use.measured(model, rule.metric)
    if not row or row.status != "ok" or row.value is None:
        why = row.note if row else "this study does not measure it"
        return f"{state_rule(use, rule)}, and that could not be assessed for {model}: {why}."
    too_low = rule.at_least is not None and row.value < rule.at_least
    too_high = rule.at_most is not None and row.value > rule.at_most
    return f"{state_rule(use, rule)}, and {model} has {row.value:.4g}." if too_low or too_high else None
