"""A slice of the test loans, and the rows of the long tables that are measured on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdbench.analyses.slicing.periods import periods_of
from pdbench.config import Config
from pdbench.metrics.periods import Periods, with_level
from pdbench.metrics.rowwise import plain
from pdbench.metrics.sample import Reasons, Sample, Undefined
from pdbench.metrics.scores import Scores
from pdbench.metrics.uncertainty import Estimate, Intervals, Statistic
from pdbench.schema.evidence import WHOLE, Curve, Evidence, MetricRow, Place
from pdbench.schema.loans import Dates, Flags, Ints, Loans, Rows
from pdbench.schema.predictions import Predictions

NO_PDS = Undefined("a rank gives no PDs")
Names = tuple[str, str, str | None]
"""A model, a metric and any baseline."""


def intervals_of(config: Config) -> Intervals:
    evaluation = config.evaluation
    resamples = evaluation.resamples if evaluation.intervals == "bootstrap" else None
    return Intervals(evaluation.confidence, resamples, config.seed)


def sample_of(loans: Loans, rows: Rows, fold: Ints | None = None) -> Sample:
    weight, obligor = (None if column is None else column[rows] for column in (loans.weight, loans.obligor))
    return Sample(loans.defaulted[rows], weight, obligor, None if fold is None else fold[rows])


def groups(levels: pd.Categorical) -> Iterator[tuple[str, Ints]]:
    """Yield each level that occurs, with its rows in order."""
    order = np.argsort(levels.codes, kind="stable")
    counts = np.bincount(levels.codes, minlength=len(levels.categories))
    for level, rows in zip(levels.categories, np.split(order, counts.cumsum()[:-1]), strict=True):
        if len(rows):
            yield str(level), rows


@dataclass
class Slice:
    """Some of the predictions. What is measured on them gathers in `evidence`."""

    predictions: Predictions
    config: Config
    rows: Rows = field(default_factory=lambda: slice(None))
    place: Place = WHOLE
    evidence: Evidence = field(default_factory=Evidence)

    @cached_property
    def sample(self) -> Sample:
        return sample_of(self.predictions.loans, self.rows, self.predictions.fold.codes)

    @cached_property
    def intervals(self) -> Intervals:
        return intervals_of(self.config)

    @cached_property
    def periods(self) -> Periods | None:
        """Return the periods over which a difference between models may vary. A thin slice shows no more than luck."""
        dates = self.predictions.loans.date
        if dates is None or self.why_thin:
            return None
        champion = self.predictions.champion
        residuals = self.sample.outcome if champion in self.predictions.ranks else self.scores(champion).residual
        return with_level(self.calendar(dates), residuals, self.sample)

    def calendar(self, dates: Dates) -> Periods:
        return periods_of(dates[self.rows], self.sample, self.config.data.horizon_months)

    @cached_property
    def why_thin(self) -> str | None:
        least = self.config.evaluation.min_defaults
        if min(self.sample.effective_by_class) >= least:
            return None
        goods, bads = self.sample.obligors_by_class
        if min(goods, bads) >= least:
            return self._why_outweighed(least)
        kind = "defaults" if bads <= goods else "good loans"
        counted = kind if self.sample.obligor is None else f"obligors with {kind}"
        return f"too few {counted} to judge: {min(goods, bads)}, against a minimum of {least}"

    def _why_outweighed(self, least: int) -> str:
        sample = self.sample
        data = self.config.data
        goods, bads = sample.effective_by_class
        kind, members = ("defaults", sample.defaulted) if bads <= goods else ("good loans", ~sample.defaulted)
        weights = sample.by_obligor(sample.weights * members)
        causes = {
            f"the weights in '{data.weight}'": bool(np.ptp(sample.weights[members])),
            f"the rows that share one '{data.obligor}'": sample.obligor is not None,
        }
        cause = " and ".join(cause for cause, applies in causes.items() if applies)
        return (
            f"too few {kind} to judge: {cause} leave them worth {min(goods, bads):.1f} equal obligors, against a "
            f"minimum of {least}, and the largest obligor holds {weights.max() / weights.sum():.0%} of them"
        )

    def release(self) -> None:
        """Give up the arrays that were worked out for this slice."""
        self.__dict__.pop("sample", None)

    def scores(self, model: str) -> Scores:
        return Scores(self.predictions.scores[model][self.rows], self.sample)

    def record(
        self, model: str, metric: str, measured: Statistic | Estimate | float | Undefined, baseline: str | None = None
    ) -> None:
        """Add a metric's row: a statistic gets its interval, and an `Undefined` gives the reason it has no value."""
        names = (model, metric, baseline)
        if isinstance(measured, Undefined):
            self._record(names, Estimate(None), np.array(str(measured)))
        elif isinstance(measured, Statistic):
            estimate = self.intervals.estimate(measured, self.sample, self.periods if baseline else None)
            self._record(names, estimate, measured.undefined)
        else:
            self._record(names, measured if isinstance(measured, Estimate) else Estimate(plain(measured)), None)

    def _record(self, names: Names, estimate: Estimate, undefined: Reasons) -> None:
        self.evidence.metrics.append(self.row(names, estimate, "" if undefined is None else str(undefined)))

    def row(self, names: Names, estimate: tuple[Any, ...], undefined: str) -> MetricRow:
        sample = self.sample
        if undefined:
            return MetricRow(*names, self.place, sample.n, sample.n_defaults, None, status="undefined", note=undefined)
        note = self.why_thin
        return MetricRow._make(
            (*names, self.place, sample.n, sample.n_defaults, *estimate, "thin" if note else "ok", note)
        )

    def measure(
        self,
        model: str,
        metric: str,
        function: Callable[..., Statistic | Estimate | float],
        *arguments: Any,
        baseline: str | None = None,
    ) -> None:
        """Record what the function returns, or the reason that it is undefined."""
        try:
            self.record(model, metric, function(*arguments), baseline)
        except Undefined as reason:
            self.record(model, metric, reason, baseline)

    def draw(
        self,
        model: str,
        curve: str,
        x: Any,
        y: Any,
        band: Any = (None, None),
        n: Any = None,
        baseline: str | None = None,
        shown: Flags | None = None,
    ) -> None:
        """Add a curve, or its points that are `shown`. `band` holds the lower and the upper end at each point."""
        arrays = [each if each is None or shown is None else each[shown] for each in (x, y, *band, n)]
        self.evidence.curves.append(Curve(model, curve, baseline, self.place, *arrays))
