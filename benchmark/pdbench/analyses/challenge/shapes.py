"""How PDs respond to one input across its range: cliffs, and moves against a declared direction."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pdbench.analyses.challenge.decisions import distinct_models, drawn_sample
from pdbench.analyses.slicing.slices import intervals_of
from pdbench.analyses.unit import Review
from pdbench.config.models import Trained
from pdbench.metrics.logistic import log_odds
from pdbench.metrics.sample import Floats, Sample
from pdbench.metrics.shares import Share, for_many
from pdbench.metrics.uncertainty import ROUNDING, Intervals, mean_of
from pdbench.schema.evidence import FEWEST_OBLIGORS, Evidence
from pdbench.schema.findings import Finding, Kind
from pdbench.schema.tables import MODEL, TableSchema, count, flag, number, text
from pdbench.schema.trials import Sweep

# Every fitted curve wiggles, and every scorecard has steps. These say what is more than that.
REVERSAL, REVERSAL_END_TO_END = math.log(1.4), math.log(1.1)
REVERSED_SHARE = 0.1
CLIFF, CLIFF_IF_SMOOTH = math.log(2.5), math.log(1.5)
STANDS_OUT = 2
ANY_JUMP = math.log(1e6)  # a bound beyond this says only that the stretch held no loans
FEWEST_VALUES = 10  # an input with fewer moves in steps by nature
NAMED = 3

REVERSED = Kind("reversed_effect", "A model's PDs move against an input's declared direction.")
CLIFF_FOUND = Kind("cliff", "A small move of one input changes a model's odds of default far more than any other.")
INPUT = {"input": text("A feature, or a column that one is derived from.")}
RESPONSES = TableSchema(
    "responses",
    "The mean PD of a sample of the last fold's test loans, with one input set to each of its usual values.",
    {
        **MODEL,
        **INPUT,
        "value": number("The input's value: a common one, or a rounded quantile."),
        "mean_pd": number("Weighted mean of the PDs."),
        "position": count("The value's place, from 0."),
    },
)
SHAPES = TableSchema(
    "shapes",
    "What the response to each numeric input looks like.",
    {
        **MODEL,
        **INPUT,
        "direction": text("The declared one, if any."),
        "against": number("Share of loans whose odds move materially against it."),
        "against_lower": number("Lower end of its interval."),
        "against_upper": number("Upper end of its interval."),
        "reversed": flag(f"Whether that share is surely over {REVERSED_SHARE:.0%}, allowing for the number of curves."),
        "jump": number("The largest factor by which the odds change over two neighbouring steps of the input."),
        "jump_from": number("The input's value before that jump."),
        "jump_to": number("Its value after."),
        "jump_by_chance": number("The factor, up or down, that a trained model's sampling error could leave there."),
        "cliff": flag("Whether it is over that, twice any other and, beyond the trend, surely 2.5, or 1.5 if smooth."),
    },
)


@dataclass(frozen=True)
class _Curves:
    """Each loan's log-odds along one input, a row a value."""

    values: Floats
    log_odds: Floats
    sample: Sample
    information: Floats | None
    """What the training loans near each value say of its log-odds, as 1 / variance. None if it was not trained here."""

    def against(self, direction: str, intervals: Intervals, together: Intervals) -> dict[str, Any]:
        rising = self.log_odds if direction == "increasing" else -self.log_odds
        fall = (np.maximum.accumulate(rising) - rising).max(axis=0)
        wrong = (fall >= REVERSAL) | (rising[0] - rising[-1] >= REVERSAL_END_TO_END)
        share = Share.of(wrong.astype(float), self.sample)
        lower, upper = share.limits(intervals)
        surely = share.limits(together)[0] > REVERSED_SHARE
        return {"against": share.value, "against_lower": lower, "against_upper": upper, "reversed": surely}

    def steepest(self, together: Intervals) -> dict[str, Any]:
        """Trees spread a jump over the cell that holds it, so it is read over two steps."""
        if len(self.values) < FEWEST_VALUES:
            return {}
        curve = self.log_odds @ self.sample.weights / self.sample.total
        jumps = curve[2:] - curve[:-2]
        at = int(np.abs(jumps).round(9).argmax())
        own = np.sign(jumps[at]) * (self.log_odds[at + 2] - self.log_odds[at])
        least = together.estimate(mean_of(own, self.sample), self.sample).lower or 0
        ends = {"jump_from": self.values[at], "jump_to": self.values[at + 2]}
        chance = for_many(together, len(jumps)).z * self._error_of_fit(curve, at)
        cliff = bool(abs(jumps[at]) > chance) and self._is_cliff(curve, at, least)
        by_chance = math.exp(chance) if 0 < chance < ANY_JUMP else None
        return {"jump": math.exp(jumps[at]), **ends, "jump_by_chance": by_chance, "cliff": cliff}

    def _error_of_fit(self, curve: Floats, at: int) -> float:
        """Return the standard error of a log odds ratio between the stretches on either side of the jump.

        A stretch runs on until the curve has moved by half the jump. A thin bin in a tail rests on a few defaults.
        """
        if self.information is None:
            return 0.0
        half = abs(curve[at + 2] - curve[at]) / 2
        variance = 0.0
        for side in (slice(at, None, -1), slice(at + 2, None)):
            level = np.logical_and.accumulate(np.abs(curve[side] - curve[side][0]) <= half)
            variance += 1 / max(self.information[side][level].sum(), ROUNDING)
        return math.sqrt(variance)

    def _is_cliff(self, curve: Floats, at: int, least: float) -> bool:
        """`least` is the lower end of the jump's interval."""
        steps = np.abs(np.diff(curve))
        jumps = np.abs(curve[2:] - curve[:-2])
        elsewhere = np.delete(jumps, slice(max(at - 1, 0), at + 2)).max()
        # Quantiles lie further apart in the tails, the more so if the input is skewed, so any curve jumps more there.
        places = ndtri(np.arange(1, len(curve) + 1) / (len(curve) + 1))
        trend = (steps.sum() - jumps[at]) * (places[at + 2] - places[at]) / np.ptp(places)
        if_straight = steps.sum() * (self.values[at + 2] - self.values[at]) / np.ptp(self.values)
        limit = CLIFF_IF_SMOOTH if np.mean(steps > ROUNDING) > 0.5 else CLIFF
        return bool(least - trend > limit and jumps[at] > STANDS_OUT * max(elsewhere, if_straight))


def judge_sweeps(review: Review, sweeps: list[Sweep]) -> Evidence:
    config = review.config
    intervals = intervals_of(config)
    together = for_many(intervals, sum(len(sweep.pds) for sweep in sweeps))
    responses, shapes = [], []
    trained = [name for name in config.models if isinstance(config.root_of(name), Trained)]
    learnt = _information_in_training(review) if trained and sweeps else 0.0
    for name, values, draw, by_model, loans in sweeps:
        sample = drawn_sample(review.predictions.loans, draw)
        for model, pds in by_model.items() if sample.obligors >= FEWEST_OBLIGORS else ():
            keys = {"model": model, "input": name}
            means = pds @ sample.weights / sample.total
            responses += [
                keys | {"value": values[at], "mean_pd": mean, "position": at} for at, mean in enumerate(means)
            ]
            parts = loans * means * (1 - means) + ROUNDING
            curves = _Curves(values, log_odds(pds), sample, learnt * parts / parts.sum() if model in trained else None)
            direction = config.directions.get(name)
            against = curves.against(direction, intervals, together) if direction else {}
            row = keys | {"direction": direction, "reversed": False, "cliff": False}
            shapes.append(row | against | curves.steepest(together))
    if not shapes:
        return Evidence()
    findings = [each for model in distinct_models(config) for each in _findings(model, shapes)]
    return Evidence(tables={"responses": pd.DataFrame(responses), "shapes": pd.DataFrame(shapes)}, findings=findings)


def _information_in_training(review: Review) -> float:
    """Return 1 / the variance of the training window's log-odds. Obligors repeat there as in the judged loans."""
    if review.earlier:
        goods, bads = review.earlier.trained_on
    else:
        assert review.book is not None
        defaulted = review.book.defaulted[review.windows[-1]["train"]]
        goods, bads = int((~defaulted).sum()), int(defaulted.sum())
    judged = review.predictions.loans
    sample = Sample(judged.defaulted, obligor=judged.obligor)
    rows = (sample.n - sample.n_defaults, sample.n_defaults)
    repeats = np.maximum(rows, 1) / np.maximum(sample.obligors_by_class, 1)
    return float(1 / (repeats / np.maximum((goods, bads), 1)).sum())


def _findings(model: str, shapes: list[dict[str, Any]]) -> Iterator[Finding]:
    own = [row for row in shapes if row["model"] == model]
    for row in sorted((row for row in own if row["reversed"]), key=lambda row: -row["against"])[:NAMED]:
        should, does = ("rise", "falls") if row["direction"] == "increasing" else ("fall", "rises")
        message = (
            f"The PD of {model} should {should} as {row['input']} rises, but somewhere it {does} materially for "
            f"{row['against']:.0%} of loans ({row['against_lower']:.0%} to {row['against_upper']:.0%})."
        )
        yield Finding(REVERSED, message, row["input"], model)
    for row in sorted((row for row in own if row["cliff"]), key=lambda row: -abs(math.log(row["jump"])))[:NAMED]:
        verb, factor = ("multiplied", row["jump"]) if row["jump"] > 1 else ("divided", 1 / row["jump"])
        message = (
            f"{model} has a cliff in {row['input']}: from {row['jump_from']:,.10g} to {row['jump_to']:,.10g}, the odds "
            f"of default are {verb} by {factor:.1f}. Similar loans on either side get very different PDs."
        )
        yield Finding(CLIFF_FOUND, message, row["input"], model)
