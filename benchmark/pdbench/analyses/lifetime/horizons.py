"""The usual metrics at each horizon, on the loans that were followed for that long."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from pdbench.analyses.slicing.slices import NO_PDS, Slice
from pdbench.analyses.unit import Review
from pdbench.config import Config
from pdbench.metrics import calibration
from pdbench.metrics.statistics import needs_pds, statistics
from pdbench.metrics.survival import weights_for_vanishing
from pdbench.schema.evidence import FEWEST_OBLIGORS, WHOLE, MetricRow
from pdbench.schema.lifetime import VANISHED, TermStructures
from pdbench.schema.loans import Flags, Floats
from pdbench.schema.predictions import Predictions

ALWAYS = ("gini", "gini_difference", "log_loss", "loss_uplift", "mean_pd")


class View(NamedTuple):
    """The test loans with the outcomes and PDs of another horizon, which only some of them have reached."""

    predictions: Predictions
    config: Config
    judged: Flags

    @classmethod
    def of(cls, review: Review, months: Any, scores: dict[str, Floats]) -> "View":
        """`months` is one horizon, or one for each loan."""
        predictions, config = review.predictions, review.config
        histories = lifetime_of(review).histories
        weight = predictions.loans.weight
        judged = histories.followed >= months
        if (stands_for := _standing_for_vanished(lifetime_of(review), months, weight)) is not None:
            judged &= stands_for > 0
            weight = stands_for if weight is None else stands_for * weight
        loans = replace(predictions.loans, defaulted=histories.defaulted_by(months), weight=weight)
        config = config.changed(data=config.data.changed(horizon_months=int(np.max(months))))
        return cls(replace(predictions, loans=loans, scores=scores), config, judged)

    def within(self, part: Slice, horizon: int | None = None) -> Slice | None:
        """Return those of a slice's loans that are judged here, unless they are a few customers."""
        rows = np.arange(len(self.judged))[part.rows] if isinstance(part.rows, slice) else part.rows
        rows = rows[self.judged[rows]]
        if len(rows) < FEWEST_OBLIGORS:
            return None
        own = Slice(self.predictions, self.config, rows, part.place._replace(horizon=horizon), part.evidence)
        return own if own.sample.obligors >= FEWEST_OBLIGORS else None


def _standing_for_vanished(lifetime: TermStructures, months: Any, weight: Floats | None) -> Floats | None:
    """Rows that vanished too soon to be test loans need standing in for as much as those that vanished later."""
    early = lifetime.partly_seen.take(lifetime.partly_seen.histories.entry == 0)
    histories = lifetime.histories.joined(early.histories)
    if not (histories.fate == VANISHED).any():
        return None
    tested = len(lifetime.histories.months)
    months = np.r_[np.broadcast_to(months, tested), early.histories.months]
    return weights_for_vanishing(histories, months, None if weight is None else np.r_[weight, early.weight])[:tested]


def lifetime_of(review: Review) -> TermStructures:
    assert review.predictions.lifetime
    return review.predictions.lifetime


class Horizons:
    def __init__(self, review: Review) -> None:
        self.review = review
        config, lifetime = review.config, lifetime_of(review)
        self.views = {}
        for position, months in enumerate(lifetime.horizons):
            pds = {model: values[position] for model, values in lifetime.pds.items()}
            self.views[months] = View.of(review, months, review.predictions.scores | pds)
        self.metrics = {*ALWAYS, *(name for name, standard in config.standards.items() if standard)}

    def measure(self, part: Slice) -> None:
        for months, view in self.views.items():
            if own := view.within(part, months):
                self._measure(own)
            elif part.place == WHOLE:
                part.evidence.metrics += self._not_reached(months)

    def _measure(self, part: Slice) -> None:
        predictions = part.predictions
        champion = part.scores(predictions.champion)
        default_rate = part.intervals.rate(part.sample)
        for model in predictions.scores:
            scores = champion if model == predictions.champion else part.scores(model)
            part.record(model, "default_rate", default_rate)
            self._measure_catalogue(part, model, None, scores)
            if model != predictions.champion:
                self._measure_catalogue(part, model, predictions.champion, scores, champion)
            if part.place._replace(horizon=None) == WHOLE:
                part.record(model, "rarer_obligors", min(part.sample.effective_by_class))
            if model not in predictions.ranks:
                part.measure(model, "observed_to_expected", calibration.observed_to_expected, scores, part.intervals)
                bins = calibration.Reliability(
                    scores, part.config.evaluation.ece.bins, part.config.evaluation.ece.binning
                )
                part.record(model, "ece", bins.ece(part.intervals))
                part.record(model, "ece_noise", bins.noise)

    def _measure_catalogue(self, part: Slice, model: str, baseline: str | None, *scores: Any) -> None:
        only_ranks = not part.predictions.ranks.isdisjoint({model, baseline})
        for metric, function in statistics(paired=baseline is not None).items():
            if metric in self.metrics and only_ranks and needs_pds(metric):
                part.record(model, metric, NO_PDS, baseline)
            elif metric in self.metrics:
                part.measure(model, metric, function, *scores, baseline=baseline)

    def _not_reached(self, months: int) -> Iterator[MetricRow]:
        note = f"too few test loans have been followed for {months} months"
        for model in self.review.predictions.scores:
            for metric in ("default_rate", "gini", "log_loss", "observed_to_expected"):
                yield MetricRow(
                    model, metric, None, WHOLE._replace(horizon=months), 0, 0, None, status="undefined", note=note
                )
