"""`results.plot`: a study's charts, drawn on a matplotlib Axes."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from matplotlib.axes import Axes

from pdbench.record.results import Results
from pdbench.reporting import axes, notebook_charts
from pdbench.reporting.document import Chart, has_content
from pdbench.reporting.frame import data
from pdbench.reporting.frame import models as fitted_models
from pdbench.reporting.lookup import Lookup, StoredRow, place_name
from pdbench.reporting.sections import cohorts, money, stability
from pdbench.reporting.sections.performance import accuracy, calibration, ranking
from pdbench.reporting.series import level
from pdbench.schema.evidence import POOLED, WHOLE, Place
from pdbench.support.errors import InputError

Models = str | Sequence[str] | None
MOST_LISTED = 20
ROOM_AROUND_ROWS = 1.6  # inches, for a new figure's title, legend and bottom axis

PDS = "a model that gives PDs, and test loans whose outcomes are known"
BOTH_CLASSES = "both goods and defaults among the test loans"
CHALLENGER = f"a challenger, and {BOTH_CLASSES}"
RIVAL_PDS = "a champion and a challenger that both give PDs, and test loans whose outcomes are known"
COHORTS = "dated test loans in more than one cohort"
TREES = "an xgboost model trained in this run"


class Plots:
    """A study's charts, for a notebook. Each method draws on an Axes and returns it.

    The methods share these arguments, as far as the data allow:

    - `ax`: the Axes to draw on. By default, that of a new pyplot figure.
    - `models`: the names of the models to draw. By default, all that the chart has. Each keeps its colour.
    - `fold`: a fold's name, such as `"2023-01"`. By default, all folds pooled.
    - `segment`: a segment as the report names it, such as `"region: north"`, or just `"north"` where only one
      column has that level. By default, all loans.

    A chart that the study cannot supply raises `InputError`, which says what it needs.
    """

    def __init__(self, results: Results) -> None:
        self._study = Lookup(results)

    def timeline(self, *, ax: Axes | None = None) -> Axes:
        """Draw the dates of each fold's training, calibration and test windows."""
        return self._draw(data.timeline(self._study), "a study with a split by date", ax)

    def cap(
        self, *, ax: Axes | None = None, models: Models = None, fold: str | None = None, segment: str | None = None
    ) -> Axes:
        """Draw the cumulative accuracy profile: the share of defaults caught in the riskiest share of loans."""
        place = self._place(fold, segment)
        return self._draw(ranking.cap(self._study, place), BOTH_CLASSES, ax, models, place)

    def gini_gain(self, *, ax: Axes | None = None, models: Models = None) -> Axes:
        """Draw each challenger's Gini less the champion's, with its interval and the margin for promotion."""
        return self._draw(ranking.gini_gain(self._study), CHALLENGER, ax, models)

    def gini_by_cohort(self, *, ax: Axes | None = None, models: Models = None) -> Axes:
        """Draw each model's Gini in each mature cohort, with the champion's intervals."""
        return self._draw(ranking.gini_by_cohort(self._study), f"{COHORTS}, whose outcomes are known", ax, models)

    def gain_by_period(
        self, metric: Literal["gini", "log_loss"] = "gini", *, ax: Axes | None = None, models: Models = None
    ) -> Axes:
        """Draw each challenger's Gini or log loss, less the champion's, in each period of the test window."""
        builders = {"gini": ranking.gini_gain_by_period, "log_loss": accuracy.uplift_by_period}
        chart = builders[_one_of("metric", metric, builders)](self._study)
        needs = "a challenger with that metric, and the `periods` table of a dated study with several periods"
        return self._draw(chart, needs, ax, models)

    def loss_curves(
        self,
        of: Literal["goods", "bads"] = "goods",
        *,
        ax: Axes | None = None,
        models: Models = None,
        fold: str | None = None,
        segment: str | None = None,
    ) -> Axes:
        """Draw the log loss of single loans, by percentile, among the goods or the bads."""
        place = self._place(fold, segment)
        chart = accuracy.loss_curves(self._study, _one_of("of", of, accuracy.CLASSES), place)
        return self._draw(chart, f"a model that gives PDs, and {of} among the test loans", ax, models, place)

    def uplift(self, *, ax: Axes | None = None, models: Models = None) -> Axes:
        """Draw each model's log loss less the champion's, with its interval and the margin for promotion."""
        return self._draw(accuracy.uplift(self._study), RIVAL_PDS, ax, models)

    def uplift_by_class(
        self, *, ax: Axes | None = None, models: Models = None, fold: str | None = None, segment: str | None = None
    ) -> Axes:
        """Draw each model's loss uplift on the goods and on the bads, with intervals. Negative is a gain."""
        place = self._place(fold, segment)
        return self._draw(accuracy.uplift_by_class(self._study, place), RIVAL_PDS, ax, models, place)

    def payout(
        self,
        of: Literal["total", "goods", "bads"] = "total",
        *,
        ax: Axes | None = None,
        models: Models = None,
        fold: str | None = None,
        segment: str | None = None,
    ) -> Axes:
        """Draw each challenger's payout by band of its PD: the running total, or the mean on goods or on bads."""
        place = self._place(fold, segment)
        if _one_of("of", of, ["total", *accuracy.CLASSES]) == "total":
            chart = accuracy.payout_total(self._study, place)
        else:
            chart = accuracy.payout_curves(self._study, of, place)
        return self._draw(chart, RIVAL_PDS, ax, models, place)

    def reliability(
        self, *, ax: Axes | None = None, models: Models = None, fold: str | None = None, segment: str | None = None
    ) -> Axes:
        """Draw the default rate, with its interval, against the mean PD in each band of PD."""
        place = self._place(fold, segment)
        return self._draw(calibration.reliability(self._study, place), PDS, ax, models, place)

    def ece_by_segment(self, *, ax: Axes | None = None, models: Models = None, fold: str | None = None) -> Axes:
        """Draw each model's ECE in each segment as a point, and its noise floor as a line from zero."""
        place = self._place(fold, None)
        chart = notebook_charts.ece_by_segment(self._study, place.fold)
        return self._draw(chart, f"`data.segments`, {PDS}", ax, models, place)

    def profit(
        self, by: Literal["cutoff", "approval"] = "cutoff", *, ax: Axes | None = None, models: Models = None
    ) -> Axes:
        """Draw each model's profit against the highest PD approved, or against the share of loans approved."""
        builders = {"cutoff": money.profit_by_cutoff, "approval": money.profit_by_approval}
        return self._draw(builders[_one_of("by", by, builders)](self._study), PDS, ax, models)

    def cohorts(self, *, ax: Axes | None = None, models: Models = None) -> Axes:
        """Draw each model's mean PD by cohort, against the default rate and its interval."""
        return self._draw(cohorts.rates(self._study), "dated test loans", ax, models)

    def default_curves(self, *, ax: Axes | None = None) -> Axes:
        """Draw the cumulative default rate by months on book, for up to six cohorts that end with the newest."""
        return self._draw(cohorts.default_curves(self._study), "`data.default_date` or `data.default_when`", ax)

    def psi(self, *, ax: Axes | None = None, models: Models = None) -> Axes:
        """Draw the population stability index of each model's PDs by cohort, with the amber limit."""
        needs = f"a training window or a monitored study to compare with, and {COHORTS}"
        return self._draw(stability.psi_by_cohort(self._study), needs, ax, models)

    def importance(self, *, ax: Axes | None = None, models: Models = None) -> Axes:
        """Draw the mean absolute SHAP value of up to 20 features, for boosted models as fitted for the last fold."""
        rows = [row for model in self._names(models) for row in self._study.fitted("importance", model)]
        return self._draw(notebook_charts.importance(rows), TREES + " among `models`" * bool(models), ax)

    def dependence(self, feature: str, *, model: str | None = None, ax: Axes | None = None) -> Axes:
        """Draw a feature's mean SHAP value by bin, as fitted for the last fold.

        `model` is a boosted model's name. By default it is the first in the study.
        """
        model, rows = self._feature_rows("dependence", TREES, feature, model)
        return self._draw(fitted_models.dependence(model, feature, rows), TREES, ax)

    def binning(
        self,
        feature: str,
        *,
        model: str | None = None,
        show: Literal["woe", "default_rate"] = "woe",
        fold: str | None = None,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the goods and defaults in each bin of a scorecard's feature, with the WOE or the default rate.

        `model` is by default the study's first scorecard, and `fold` its last. The counts are of training loans; a bin
        too small to disclose is marked "withheld" and has no bar. The WOE or the default rate is on a twin Axes.
        """
        _one_of("show", show, notebook_charts.BIN_MEASURES)
        needs = "a woe_logistic model trained in this run"
        model, bins = self._feature_rows("bins", needs, feature, model, fold)
        counts = notebook_charts.bin_counts(f"Bins of {feature} in {model}", bins)
        ax = ax or _new_axes(counts)
        font = axes.plain_text()
        twin = ax.twinx()
        measure = axes.plot(twin, notebook_charts.bin_measure(show, bins), [], font)
        twin.grid(False)
        subtitle = f"Fold {bins[0]['fold']}" if self._study.folds else ""
        _finish(ax, counts, [*axes.plot(ax, counts, [], font), *measure], subtitle)
        return ax

    def _draw(self, chart: Chart, needs: str, ax: Axes | None, models: Models = None, place: Place = WHOLE) -> Axes:
        subtitle = "" if place == WHOLE else place_name(place)
        title = f"{chart.title} ({subtitle})" if subtitle else chart.title
        if not _has_points(chart):
            raise InputError(f"These results have no chart “{title}”. It needs {needs}.")
        narrowed = _narrowed(chart, self._names(models))
        if not _has_points(narrowed):
            drawn = _listed([series.model for series in chart.series if series.model])
            raise InputError(f"expected a model that “{title}” shows ({drawn}), found {models!r}.", ("models",))
        if ax is None:
            ax = _new_axes(narrowed)
        elif not hasattr(ax, "plot"):
            raise InputError(f"expected one matplotlib Axes, such as axes[0], but found {type(ax).__name__}.", ("ax",))
        _finish(ax, narrowed, axes.plot(ax, narrowed, self._study.models, axes.plain_text()), subtitle)
        return ax

    def _names(self, models: Models) -> list[str]:
        if models is None:
            return self._study.models
        names = [models] if isinstance(models, str) else models
        return [_one_of("models", name, self._study.models) for name in names]

    def _place(self, fold: str | None, segment: str | None) -> Place:
        place = WHOLE if segment is None else self._segment(str(segment))
        if fold is None:
            return place
        return place._replace(fold=_one_of("fold", str(fold), [*self._study.folds, POOLED]))

    def _segment(self, name: str) -> Place:
        with_level = [place for place in self._study.segments if place.segment == name]
        if len(with_level) == 1:
            return with_level[0]
        segments = {place_name(place): place for place in with_level or self._study.segments}
        return segments[_one_of("segment", name, segments)]

    def _feature_rows(
        self, table: str, needs: str, feature: str, model: str | None, fold: str | None = None
    ) -> tuple[str, list[StoredRow]]:
        """Return a model's name, and a feature's rows in a table of what the models learned."""
        explained = [name for name in self._study.models if self._study.fitted(table, name)]
        if not explained:
            raise InputError(f"These results have no `{table}` table to draw. It needs {needs}.")
        model = explained[0] if model is None else _one_of("model", model, explained)
        rows = self._study.fitted(table, model)
        if fold is not None:
            folds = dict.fromkeys(row["fold"] for row in self._study.table(table, model=model))
            rows = self._study.table(table, model=model, fold=_one_of("fold", str(fold), folds))
        _one_of("feature", feature, dict.fromkeys(row["feature"] for row in rows))
        return model, [row for row in rows if row["feature"] == feature]


def _one_of(argument: str, value: str, choices: Collection[str]) -> str:
    if value in choices:
        return value
    if not choices:
        raise InputError(f"these results have none, so leave out {value!r}.", (argument,))
    raise InputError(f"expected one of {_listed(choices)}, found {value!r}.", (argument,))


def _listed(names: Collection[str]) -> str:
    return ", ".join(map(repr, list(names)[:MOST_LISTED])) + " and others" * (len(names) > MOST_LISTED)


def _has_points(chart: Chart) -> bool:
    """Whether anything but guides would show. A metric that is undefined throughout leaves only NaNs."""
    defined = [series for series in chart.series if series.y is None or not np.isnan(series.y).all()]
    return has_content(replace(chart, series=defined))


def _narrowed(chart: Chart, models: Collection[str]) -> Chart:
    """Return the chart without the other models. Where models are its categories, they lose their rows too."""
    kept = [series for series in chart.series if series.model is None or series.model in models]
    if not chart.x.categories or list(chart.x.categories) != [each.model for each in chart.series if each.model]:
        return replace(chart, series=kept)
    names = [series.model for series in kept if series.model]
    moved = [
        series._replace(x=[names.index(series.model)]) if series.model else level(series.y[0], series.label, len(names))
        for series in kept
    ]
    return replace(chart, x=chart.x._replace(categories=names), series=moved)


def _new_axes(chart: Chart) -> Axes:
    from matplotlib import pyplot  # which starts a backend, so not for those who bring their own Axes

    width, height = pyplot.rcParams["figure.figsize"]
    if chart.horizontal:
        height = axes.height_of_rows(chart) + ROOM_AROUND_ROWS
    return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()


def _finish(ax: Axes, chart: Chart, keys: Sequence[Any], subtitle: str) -> None:
    """Give the Axes its grid, legend and title. The legend goes above it only if the figure will make room."""
    font = axes.plain_text()
    axes.set_grid(ax)
    legend_height = 0.0
    if ax.figure.get_layout_engine():
        width, _ = ax.figure.dpi_scale_trans.inverted().transform(ax.bbox.size)
        side = "right" if chart.horizontal else "left"  # long names down the side leave the Axes narrow
        legend_height = axes.add_legend_above(ax, keys, font, width, side)
    elif keys:
        axes.add_legend(ax, keys, font, fontsize="small")
    title = f"{axes.fitted(chart.title)}\n{axes.fitted(subtitle)}".strip()
    ax.set_title(title, pad=72 * legend_height + 6, **font)
