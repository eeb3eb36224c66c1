"""How one model treats the groups of one protected column."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

import numpy as np

from pdbench.analyses.protected.groups import FEWEST_TO_COMPARE, Grouping
from pdbench.analyses.slicing.slices import NO_PDS, Slice, sample_of
from pdbench.metrics import calibration, ranking, shares
from pdbench.metrics.sample import Floats, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.shares import Share
from pdbench.metrics.uncertainty import Estimate, Intervals

SMALL = f"too few obligors to compare: under {FEWEST_TO_COMPARE}"


class Decisions(NamedTuple):
    """How much of each test loan a model approves. Loans tied at an approval rate are approved in equal part."""

    at_cutoff: Floats | None
    """None for a rank."""
    at_equal_rates: Floats


class Extreme(NamedTuple):
    """The group that fares worst on one measure. The interval allows for its having been picked."""

    metric: str
    group: str
    reference: str | None
    estimate: Estimate


@dataclass
class Treatment:
    grouping: Grouping
    model: str
    decisions: Decisions

    @cached_property
    def approved(self) -> dict[str, dict[str, Share]]:
        """Return each group's approval rate, by the name of the ratio that it is for."""
        decisions = {"approval_ratio": self.decisions.at_cutoff, "approval_ratio_equal": self.decisions.at_equal_rates}
        parts = self.grouping.parts
        return {
            metric: {level: Share.of(approved[part.rows], part.sample) for level, part in parts.items()}
            for metric, approved in decisions.items()
            if approved is not None
        }

    @cached_property
    def goods_declined(self) -> dict[str, Share]:
        declined = {}
        for level, part in self.grouping.parts.items():
            loans = part.predictions.loans
            goods = np.asarray(part.rows)[~part.sample.defaulted]
            if self.decisions.at_cutoff is not None and len(goods):
                declined[level] = Share.of(1 - self.decisions.at_cutoff[goods], sample_of(loans, goods))
        return declined

    @cached_property
    def scores(self) -> dict[str, Scores]:
        return {level: part.scores(self.model) for level, part in self.grouping.parts.items()}

    @property
    def gives_pds(self) -> bool:
        return self.decisions.at_cutoff is not None

    def record(self) -> None:
        """Add each group's rows to its slice."""
        for level, part in self.grouping.parts.items():
            self._record_decisions(level, part)
            if self.grouping.column not in part.config.data.segments:  # a segment has these already
                self._record_accuracy(level, part)

    def extremes(self, intervals: Intervals) -> Iterator[Extreme]:
        """Yield the worst group on each measure, among those large enough to compare."""
        large = self.grouping.large
        of_pairs = shares.for_many(intervals, len(large) * (len(large) - 1) / 2)
        for metric, rates in self.approved.items():
            with suppress(Undefined):
                yield self._widest(metric, rates, shares.ratio, min, of_pairs)
        with suppress(Undefined):
            yield self._widest("goods_declined_gap", self.goods_declined, shares.gap, max, of_pairs)
        judged = {level: self.scores[level] for level in large if not self.grouping.parts[level].why_thin}
        of_groups = shares.for_many(intervals, len(judged))
        ginis = {}
        for level, scores in judged.items():
            with suppress(Undefined):
                ginis[level, None] = of_groups.estimate(ranking.gini(scores), scores.sample)
        if ginis:
            yield _extreme("lowest_group_gini", ginis, min)
        if errors := self.observed_to_expected(of_groups):
            level = max(errors, key=lambda each: abs(np.log(errors[each].value)))
            yield Extreme("group_observed_to_expected", level, None, errors[level]._replace(p_value=None))

    def observed_to_expected(self, intervals: Intervals) -> dict[str, Estimate]:
        """Return it for each group that is large enough to compare, and has enough defaults."""
        errors = {}
        for level in self.grouping.large if self.gives_pds else ():
            if not self.grouping.parts[level].why_thin:
                with suppress(Undefined):
                    errors[level] = calibration.observed_to_expected(self.scores[level], intervals)
        return errors

    def _widest(
        self, metric: str, rates: dict[str, Share], compare: Callable[..., Estimate], worst: Callable, at: Intervals
    ) -> Extreme:
        pairs = {}
        for group, reference in permutations([level for level in self.grouping.large if level in rates], 2):
            with suppress(Undefined):
                pairs[group, reference] = compare(rates[group], rates[reference], at)
        if not pairs:
            raise Undefined(SMALL)
        return _extreme(metric, pairs, worst)

    def _record_decisions(self, level: str, part: Slice) -> None:
        model, intervals = self.model, part.intervals
        first = len(part.evidence.metrics)
        for metric, rates in self.approved.items():
            reference = max(self.grouping.large or rates, key=lambda each: rates[each].value)
            if level == reference and rates[level].value:
                part.record(model, metric, 1.0)
            else:
                part.measure(model, metric, shares.ratio, rates[level], rates[reference], intervals)
        if self.gives_pds:
            part.record(model, "group_approval_rate", self.approved["approval_ratio"][level].estimate(intervals))
            declined = self.goods_declined.get(level)
            part.record(
                model, "goods_declined", declined.estimate(intervals) if declined else Undefined("only defaults")
            )
        else:
            part.record(model, "approval_ratio", NO_PDS)
        # Approvals need no defaults, so a group's size says whether these rows are thin.
        note = None if level in self.grouping.large else SMALL
        for at, row in enumerate(part.evidence.metrics[first:], first):
            if row.value is not None:
                part.evidence.metrics[at] = row._replace(status="thin" if note else "ok", note=note)

    def _record_accuracy(self, level: str, part: Slice) -> None:
        model, scores = self.model, self.scores[level]
        part.record(model, "default_rate", part.intervals.rate(part.sample))
        part.measure(model, "gini", ranking.gini, scores)
        if self.gives_pds:
            part.measure(model, "observed_to_expected", calibration.observed_to_expected, scores, part.intervals)
        else:
            part.record(model, "observed_to_expected", NO_PDS)


def _extreme(metric: str, estimates: dict, worst: Callable) -> Extreme:
    """The worst of several values lies between the worst of their lower ends and the worst of their upper ends."""
    (group, reference), chosen = worst(estimates.items(), key=lambda each: each[1].value)
    lower = worst(each.lower for each in estimates.values())
    upper = worst(each.upper for each in estimates.values())
    return Extreme(metric, group, reference, Estimate(chosen.value, lower, upper))
