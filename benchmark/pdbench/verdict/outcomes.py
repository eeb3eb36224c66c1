"""From the models' fitness and their contests to one outcome for a use."""

from dataclasses import dataclass

from pdbench.verdict import challenge, reasons
from pdbench.verdict.contest import Contest
from pdbench.verdict.fitness import Fitness
from pdbench.verdict.outlook import Outlook, to_judge_at_all, to_settle
from pdbench.verdict.use import Gain, Use
from pdbench.verdict.yardstick import RED

NO_OUTLOOK = Outlook("")


@dataclass(frozen=True)
class Outcome:
    name: str
    model: str | None
    headline: str
    reasons: list[str]
    gain: Gain | None = None
    """The difference whose course over the periods the verdict quotes."""
    outlook: Outlook = NO_OUTLOOK


class Judge:
    """The contests come with the largest gain first."""

    def __init__(
        self, use: Use, fitness: dict[str, Fitness], contests: list[Contest], recalibrated: str | None
    ) -> None:
        self.use = use
        self.fitness = fitness
        self.contests = contests
        self.recalibrated = recalibrated
        self.champion = use.champion
        self.refit = use.gain(use.overall(recalibrated, use.metric, use.champion)) if recalibrated else None

    def decide(self) -> Outcome:
        use = self.use
        champion = self.fitness[self.champion]
        if passed := [each for each in self.contests if each.is_better(use) and not each.obstacles]:
            return self._replace(passed)
        if champion.beyond_repair:
            return self._redevelop()
        if champion.light == RED or self._refit_helps():
            return self._recalibrate()
        if undecided := [each for each in self.contests if not each.is_ruled_out(use)]:
            return self._undecided(undecided)
        return self._unproven() if champion.may_not_rank else self._keep()

    def _replace(self, passed: list[Contest]) -> Outcome:
        """Of the challengers that passed, one that is fit as it is comes before one that needs a new map."""
        use, champion = self.use, self.champion
        best = min(passed, key=lambda contest: contest.fitness.light == RED)
        simpler = challenge.simpler_than(use, best, passed)
        winner = simpler if simpler and use.config.challenge and use.config.challenge.prefer_simpler else best
        model = winner.model
        said = [*reasons.account(use, winner), *reasons.basis(use, model, winner.gain)]
        said += challenge.price_of_simplicity(use, best, simpler, winner)
        said += [*self._standing(model), *reasons.slices_cleared(use, winner)]
        if others := [each.model for each in passed if each not in (best, simpler) and each.fitness.light != RED]:
            than = "" if winner is best else f" than {best.model}"
            said.append(f"Also passed every rule, with no larger gain{than}: {reasons.listed(others)}.")
        for each in passed:
            said += self._standing(each.model) if each is not winner and each.fitness.light == RED else []
        said += self._accounts([each for each in self.contests if each not in passed])
        if not use.ranking and use.orders_as_champion(model):
            if winner.fitness.light == RED:
                return self._recalibrate()
            same = f"{model} orders loans as {champion} does, so it is {champion} on a better PD scale."
            headline = f"Keep {champion}, but recalibrate it as {model} does."
            return Outcome("recalibrate", model, headline, [same, *said], winner.gain)
        if winner.fitness.light == RED:
            return Outcome(
                "recalibrate", model, f"Replace {champion} with {model}, once recalibrated.", said, winner.gain
            )
        return Outcome("promote", model, f"Replace {champion} with {model}.", said, winner.gain)

    def _redevelop(self) -> Outcome:
        champion, use = self.champion, self.use
        rest = ", and no challenger has earned its place" if self.contests else ""
        said = [*self._standing(champion), *self._basis(), *self._accounts(self.contests)]
        return Outcome(
            "redevelop", champion, f"Redevelop {champion}: it is unfit for {use.name}{rest}.", said, self._lead
        )

    def _recalibrate(self) -> Outcome:
        champion, benchmark, use = self.champion, self.recalibrated, self.use
        said = self._standing(champion) or reasons.level(use)
        model = champion
        headline = f"Keep {champion}, but recalibrate it on the latest mature loans."
        if benchmark and self.refit and self._refit_helps():
            said.insert(0, f"Recalibrated, {champion} {use.describe(self.refit, 'it has now')}.")
            if self.fitness[benchmark].light == RED:
                said.append(f"The map from the calibration window is not enough: {self.fitness[benchmark].reason}.")
            else:
                model = benchmark
                headline = f"Keep {champion}, but recalibrate it."
        said += [*reasons.basis(use, benchmark or champion, self.refit), *self._accounts(self.contests)]
        return Outcome("recalibrate", model, headline, said, self.refit)

    def _keep(self) -> Outcome:
        headline = f"Keep {self.champion}"
        said = self._status_quo()
        if self.fitness[self.champion].slipped_lately:
            headline += " for now, but its latest cohort falls short of the standards."
        elif self.contests:
            headline += ": no challenger is materially better."
        else:
            headline += "."
        if not self.contests:
            said.insert(0, "It has no challenger for this use.")
        return Outcome("keep", self.champion, headline, said, self._lead)

    def _unproven(self) -> Outcome:
        gini = self.use.overall(self.champion, "gini")
        thin = not gini or gini.status != "ok"
        outlook = to_judge_at_all(self.use) if thin else Outlook("More defaults would show whether it is.")
        headline = f"The test sample cannot show that {self.champion} is fit for {self.use.name}."
        return Outcome("inconclusive", None, headline, self._status_quo(), self._lead, outlook)

    def _undecided(self, undecided: list[Contest]) -> Outcome:
        use, champion = self.use, self.champion
        leader = min(undecided, key=lambda each: (not each.is_better(use), bool(each.obstacles), not each.is_ahead))
        if leader.is_better(use):
            headline = f"{leader.model} measures better overall, but is blocked."
            outlook = Outlook("More defaults alone would not settle this.")
        elif not leader.gain:
            headline = "The test sample is too thin to judge."
            outlook = to_judge_at_all(use)
        else:
            outlook = to_settle(use, leader.gains, len(self.contests))
            headline = f"No challenger is shown to be better than {champion}, nor is one ruled out."
            if leader.is_ahead and not leader.obstacles:
                headline = f"{leader.model} may be better than {champion}, but the evidence is too weak."
        return Outcome("inconclusive", None, headline, self._status_quo(leader), leader.gain, outlook)

    def _status_quo(self, leader: Contest | None = None) -> list[str]:
        """Return the reasons for changing nothing, the leading challenger's first."""
        first = [leader] if leader else self.contests[:1]
        said = [*self._accounts(first), *self._basis(leader)]
        if not (leader and not leader.gain):  # then the account has said why nothing can be assessed
            said += self._standing(self.champion)
        said += self._accounts([each for each in self.contests if each not in first])
        if self.refit:
            said.append(f"Recalibrating {self.champion} does not significantly lower its log loss.")
        return said

    @property
    def _lead(self) -> Gain | None:
        leader = self._leader()
        return leader.gain if leader else None

    def _leader(self) -> Contest | None:
        """Return the challenger with the largest gain, of those that could be used."""
        return next((each for each in self.contests if not each.fitness.beyond_repair), None)

    def _basis(self, leader: Contest | None = None) -> list[str]:
        if leader := leader or self._leader():
            return reasons.basis(self.use, leader.model, leader.gain)
        return reasons.basis(self.use, self.champion, None)

    def _refit_helps(self) -> bool:
        return bool(self.refit and self.refit.value > 0 and self.refit.p_value < self.use.alpha)

    def _standing(self, model: str) -> list[str]:
        return reasons.standing(self.use, model, self.fitness[model])

    def _accounts(self, contests: list[Contest]) -> list[str]:
        return [sentence for contest in contests for sentence in reasons.account(self.use, contest)]
