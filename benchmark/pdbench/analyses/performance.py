"""Each model's metrics and curves on one slice, alone and against the champion."""

import numpy as np

from pdbench.analyses.segment_errors import CLIPPED, slice_findings
from pdbench.analyses.slicing.slices import NO_PDS, Slice
from pdbench.analyses.slicing.snapshots import reference_dates
from pdbench.analyses.unit import Analysis, Need
from pdbench.metrics import accuracy, calibration, money
from pdbench.metrics.disclosure import without_slivers
from pdbench.metrics.logistic import fit_logistic, pds_of
from pdbench.metrics.rowwise import TINY, Floats, Ints, column, sums_from
from pdbench.metrics.scores import Scores, log_loss_per_loan
from pdbench.metrics.statistics import needs_pds, statistics
from pdbench.metrics.uncertainty import Statistic, total_of
from pdbench.schema import catalogue
from pdbench.schema.evidence import WHOLE
from pdbench.schema.findings import OPPOSITE_ERRORS

PAYOUT_BANDS = 20


def measure_slice(part: Slice) -> None:
    predictions = part.predictions
    champion, recalibrated = predictions.champion, predictions.recalibrated
    baselines = {name: part.scores(name) for name in (champion, recalibrated) if name}
    default_rate = part.intervals.rate(part.sample)
    # The whole sample is charted, so its curves are finer than a segment's.
    shares = np.linspace(0, 1, 101 if isinstance(part.rows, slice) else 21)
    for model in predictions.scores:
        scores = baselines.get(model) or part.scores(model)
        part.record(model, "default_rate", default_rate)
        _measure_catalogue(part, model, scores)
        _draw_cap(part, model, scores, shares)
        if model in predictions.ranks:
            part.record(model, "ece", NO_PDS)
        else:
            _measure_pds(part, model, scores, shares)
        if model != champion:
            _compare(part, model, scores, champion, baselines[champion])
        if recalibrated and model in predictions.challengers and model not in predictions.ranks:
            part.measure(
                model, "loss_uplift", accuracy.loss_uplift, scores, baselines[recalibrated], baseline=recalibrated
            )
    if part.place == WHOLE:
        _measure_whole(part)


def _measure_whole(whole: Slice) -> None:
    predictions = whole.predictions
    for model in predictions.scores:
        whole.record(model, "rarer_obligors", min(whole.sample.effective_by_class))
    if predictions.recalibrated and predictions.cross_fitted:
        cross_fit_cost(whole, predictions.recalibrated)


def cross_fit_cost(whole: Slice, recalibrated: str) -> None:
    """Record what the recalibrated champion lost by being cross-fitted, which is no merit of a challenger's."""
    champion = whole.scores(whole.predictions.champion)
    sample = whole.sample
    best = np.empty(sample.n)
    for rows in sample.folds:
        terms = np.stack([np.ones(rows.stop - rows.start), champion.log_odds[rows]])
        fit = fit_logistic(terms, sample.outcome[rows], sample.weights[rows], offset=terms[1])
        best[rows] = pds_of(fit.coefficients @ terms + terms[1])
    cost = sample.mean(whole.scores(recalibrated).loss - log_loss_per_loan(sample.defaulted, best))
    whole.record(recalibrated, "cross_fit_cost", max(cost, 0.0))


def _measure_catalogue(part: Slice, model: str, *scores: Scores, baseline: str | None = None) -> None:
    """Measure each metric that the catalogue has a function for: the model's own or, given a baseline, the paired."""
    only_ranks = bool({model, baseline} & part.predictions.ranks)
    for metric, function in statistics(paired=baseline is not None).items():
        if only_ranks and needs_pds(metric):
            part.record(model, metric, NO_PDS, baseline)
        else:
            part.measure(model, metric, function, *scores, baseline=baseline)


def _draw_cap(part: Slice, model: str, scores: Scores, shares: Floats) -> None:
    if part.sample.has_defaults:
        passed = money.defaults_by_approval_rate(scores, 1 - shares)
        part.draw(model, "cap", shares, 1 - passed / passed[..., :1])


def _measure_pds(part: Slice, model: str, pds: Scores, shares: Floats) -> None:
    sample = part.sample
    settings = part.config.evaluation.ece
    part.measure(model, "observed_to_expected", calibration.observed_to_expected, pds, part.intervals)
    part.record(model, "clipped", accuracy.clipped(pds))
    for metric, value in accuracy.decomposition(pds).items():
        part.record(model, metric, value)
    bins = calibration.Reliability(pds, settings.bins, settings.binning)
    part.record(model, "ece", bins.ece(part.intervals))
    part.record(model, "ece_noise", bins.noise)
    shown = _shown_bands(pds, bins.bands, settings.bins, settings.binning)
    if not np.array_equal(shown, bins.bands):
        bins = calibration.Reliability(pds, bands=shown)
    part.draw(
        model, "reliability", bins.mean_pd, bins.default_rate, bins.band(part.intervals), n=bins.n, shown=bins.n > 0
    )
    for curve, bad, occurs in (("loss_goods", False, sample.has_goods), ("loss_bads", True, sample.has_defaults)):
        if occurs:
            losses, naive = accuracy.loss_curve(pds, bad, shares)
            part.draw(model, curve, shares, losses)
            part.draw(model, f"{curve}_naive", np.array([0.0, 1.0]), column(naive).repeat(2, axis=-1))


def _shown_bands(pds: Scores, bands: Ints, count: int, binning: str) -> Ints:
    if binning != "quantile":
        return bands
    below = pds.loans_below(bands)
    kept = without_slivers(below, count)
    # In a stack, places in the sort are not counts of loans.
    return kept if bands.ndim == 1 else np.maximum.accumulate(np.where(kept == below, bands, 0), axis=-1)


def _compare(part: Slice, model: str, scores: Scores, baseline: str, other: Scores) -> None:
    _measure_catalogue(part, model, scores, other, baseline=baseline)
    if {model, baseline} & part.predictions.ranks:
        part.record(model, "payout", NO_PDS, baseline)
    else:
        _play_payout(part, model, scores, baseline, other)


def _play_payout(part: Slice, model: str, pds: Scores, baseline: str, other: Scores) -> None:
    sample = part.sample
    rules = part.config.evaluation.payout
    dates = reference_dates(part)

    def total(winnings: Floats) -> Statistic:
        return total_of(winnings / dates, sample)._replace(null=0.0)

    won = money.winnings(pds, other, rules.per_bad, rules.per_good)
    part.record(model, "payout", total(won), baseline)
    matched = money.level_matched_winnings(pds, other, rules.per_bad, rules.per_good)
    part.record(model, "payout_level_matched", total(matched), baseline)

    _draw_payout(part, model, pds, baseline, won.take(pds.sorted[0]), dates)


def _draw_payout(part: Slice, model: str, pds: Scores, baseline: str, won: Floats, dates: int) -> None:
    """`won` is each loan's winnings, safest first."""
    binning = part.config.evaluation.payout.binning
    bands = _shown_bands(pds, pds.bands(PAYOUT_BANDS, binning), PAYOUT_BANDS, binning)
    bins = calibration.Reliability(pds, bands=bands)
    starts = bands[..., :-1]
    goods, bads = pds.sorted_by_class
    n_bads = sums_from(np.sign(bads), starts)
    won_on_goods, won_on_bads = sums_from(won * goods, starts), sums_from(won * bads, starts)
    running = (won_on_goods + won_on_bads).cumsum(-1) / dates
    part.draw(model, "payout_total", bins.mean_pd, running, n=bins.n, baseline=baseline, shown=bins.n > 0)
    for curve, n, weights, sums in (
        ("payout_goods", bins.n - n_bads, goods, won_on_goods),
        ("payout_bads", n_bads, bads, won_on_bads),
    ):
        mean = sums / np.maximum(sums_from(weights, starts), TINY)
        part.draw(model, curve, bins.mean_pd, mean, n=n, baseline=baseline, shown=n > 0)


ANALYSIS = Analysis(
    name="performance",
    question="How well does each model order loans and price them, alone and against the champion?",
    needs=[Need.OUTCOMES],
    metrics=[
        *catalogue.RANKING,
        *catalogue.ACCURACY,
        *catalogue.PARTS,
        *catalogue.UPLIFT,
        *catalogue.CALIBRATION,
        *(name for name, metric in catalogue.METRICS.items() if metric.function),
    ],
    findings=[CLIPPED, OPPOSITE_ERRORS],
    on_slices=lambda review: measure_slice,
    takes_stacks=True,
    conclude=slice_findings,
)
