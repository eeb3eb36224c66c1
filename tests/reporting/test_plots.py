"""`results.plot`: what is on the Axes is what the run folder's tables hold."""

from dataclasses import replace
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib import dates, pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal

import pdbench
from pdbench.support.errors import InputError
from reporting import studies

WHOLE = "fold == 'pooled' and segment_by == 'all'"
AGAINST_CHAMPION = "(baseline.isna() or baseline == 'old')"


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def compared():
    loans = studies.book(600).assign(branch=lambda loans: loans["region"].replace("west", "east"))
    return pdbench.compare(loans, target="defaulted", champion="old", challengers="new", segments=["region", "branch"])


def line(ax, label):
    (found,) = [each for each in ax.lines if each.get_label() == label]
    return found


def intervals(ax, label):
    """Return the ends of a series' intervals, as (x, y) pairs. They are drawn just before the series."""
    lines = list(ax.lines)
    ends = lines[lines.index(line(ax, label)) - 1].get_xydata()
    return ends[0::3], ends[1::3]


def names(labels):
    return [label.get_text() for label in labels]


@pytest.mark.parametrize(
    ("method", "arguments", "curve"),
    [
        ("cap", {}, "cap"),
        ("reliability", {}, "reliability"),
        ("loss_curves", {}, "loss_goods"),
        ("loss_curves", {"of": "bads"}, "loss_bads"),
        ("payout", {}, "payout_total"),
        ("payout", {"of": "goods"}, "payout_goods"),
        ("payout", {"of": "bads"}, "payout_bads"),
    ],
)
def test_a_curve_is_that_of_the_fold_and_segment_asked_for(full, ax, method, arguments, curve):
    assert getattr(full.plot, method)(ax=ax, fold="2022-07", segment="west", **arguments) is ax
    rows = full.curves.query("curve == @curve and model == 'trees' and fold == '2022-07' and segment == 'west'")
    assert_array_equal(line(ax, "trees").get_xydata(), rows[["x", "y"]])
    assert "region: west, fold 2022-07" in ax.get_title()


@pytest.mark.parametrize("by", ["cutoff", "approval"])
def test_profit_is_the_profit_curve(full, ax, by):
    full.plot.profit(by, ax=ax)
    rows = full.curves.query(f"curve == 'profit_by_{by}' and model == 'trees' and {WHOLE}")
    assert_array_equal(line(ax, "trees").get_xydata(), rows[["x", "y"]])


def test_reliability_has_the_intervals_of_the_whole_sample(full, ax):
    full.plot.reliability(ax=ax)
    rows = full.curves.query(f"curve == 'reliability' and model == 'old' and {WHOLE}")
    lower, upper = intervals(ax, "old")
    assert_array_equal(lower, rows[["x", "lower"]])
    assert_array_equal(upper, rows[["x", "upper"]])


@pytest.mark.parametrize(("method", "metric"), [("cohorts", "mean_pd"), ("gini_by_cohort", "gini"), ("psi", "psi")])
def test_a_trend_is_the_metric_of_each_cohort(full, ax, method, metric):
    getattr(full.plot, method)(ax=ax)
    rows = full.metrics.query("metric == @metric and model == 'trees' and fold == 'pooled' and segment_by == 'cohort'")
    rows = rows.sort_values("segment")
    assert_array_equal(line(ax, "trees").get_ydata(), rows["value"])
    assert names(ax.get_xticklabels()) == list(rows["segment"].iloc[ax.get_xticks()])


@pytest.mark.parametrize(("metric", "stored"), [("gini", "gini_difference"), ("log_loss", "loss_uplift")])
def test_gain_by_period_is_the_periods_table(full, ax, metric, stored):
    full.plot.gain_by_period(metric, ax=ax)
    rows = full.tables["periods"].query("metric == @stored and model == 'trees' and baseline == 'old'")
    assert_array_equal(line(ax, "trees").get_ydata(), rows.sort_values("period")["value"])


@pytest.mark.parametrize(("method", "metric"), [("gini_gain", "gini_difference"), ("uplift", "loss_uplift")])
def test_a_contest_has_a_row_for_each_model_asked_for(full, ax, method, metric):
    getattr(full.plot, method)(ax=ax, models=["trees"])
    (row,) = full.overall().query("metric == @metric and model == 'trees'").itertuples()
    assert names(ax.get_yticklabels()) == ["trees"]
    assert_array_equal(line(ax, "trees").get_xydata(), [[row.value, 0]])
    assert_array_equal(intervals(ax, "trees"), [[[row.lower, 0]], [[row.upper, 0]]])


def test_uplift_by_class_is_the_uplift_on_goods_and_on_bads(full, ax):
    full.plot.uplift_by_class(ax=ax, fold="2022-01")
    rows = full.metrics.query(f"model == 'trees' and fold == '2022-01' and segment_by == 'all' and {AGAINST_CHAMPION}")
    values = rows.set_index("metric")["value"]
    assert names(ax.get_yticklabels()) == ["Goods", "Bads"]
    assert_array_equal(line(ax, "trees").get_xdata(), values[["loss_uplift_goods", "loss_uplift_bads"]])


def test_ece_by_segment_sets_each_ece_beside_its_noise_floor(full, ax):
    full.plot.ece_by_segment(ax=ax, fold="2022-07")
    rows = full.metrics.query("model == 'old' and fold == '2022-07' and segment_by == 'region'")
    values = rows.pivot(index="segment", columns="metric", values="value")
    assert [name.rstrip("†") for name in names(ax.get_yticklabels())] == [f"region: {each}" for each in values.index]
    assert_array_equal(line(ax, "old").get_xdata(), values["ece"])
    assert_array_equal(intervals(ax, "old")[1][:, 0], values["ece_noise"])


def test_the_timeline_spans_each_test_window(full, ax):
    full.plot.timeline(ax=ax)
    starts = [str(day.date()) for day in dates.num2date(line(ax, "Test").get_xdata()[::3])]
    assert starts == [window["start"] for window in full.manifest["windows"] if window["window"] == "test"]


def test_importance_is_largest_first(full, ax):
    full.plot.importance(ax=ax)
    rows = full.tables["importance"].query("fold == '2022-07'").sort_values("mean_abs_shap", ascending=False)
    assert names(ax.get_yticklabels()) == list(rows["feature"])
    assert_array_equal(line(ax, "trees").get_xdata(), rows["mean_abs_shap"])


def test_dependence_is_the_mean_shap_value_of_each_bin(full, ax):
    full.plot.dependence("x", ax=ax)
    rows = full.tables["dependence"].query("fold == '2022-07' and feature == 'x'")
    assert names(ax.get_yticklabels()) == list(rows["bin"])
    assert_array_equal(line(ax, "trees").get_xdata(), rows["mean_shap"])


@pytest.mark.parametrize(("show", "fold"), [("woe", None), ("default_rate", "2022-01")])
def test_binning_stacks_defaults_on_goods_under_the_woe_or_default_rate(full, ax, show, fold):
    assert full.plot.binning("x", show=show, fold=fold, ax=ax) is ax
    rows = full.tables["bins"].query(f"feature == 'x' and fold == '{fold or '2022-07'}'")
    goods, defaults = ax.containers
    assert names(ax.get_xticklabels()) == list(rows["bin"])
    assert_array_equal(goods.datavalues, rows["n"] - rows["n_defaults"])
    assert_array_equal(defaults.datavalues, rows["n_defaults"])
    assert_array_equal([bar.get_y() for bar in defaults], goods.datavalues)
    (measure,) = ax.figure.axes[1].lines
    places, values = measure.get_xydata().T
    assert_array_equal(values[~np.isnan(places)], rows[show])


def test_a_bin_whose_counts_are_withheld_says_so_and_has_no_bar(full, ax):
    bins = full.tables["bins"].query("feature == 'x' and fold == '2022-07'").astype({"n": float, "n_defaults": float})
    bins.loc[bins.index[1], ["n", "n_defaults", "default_rate"]] = np.nan
    replace(full, tables=full.tables | {"bins": bins}).plot.binning("x", ax=ax)
    assert [name.endswith("(withheld)") for name in names(ax.get_xticklabels())] == list(bins["n"].isna())
    assert [round(bar.get_center()[0]) for bar in ax.containers[0]] == [0, *range(2, len(bins))]


def test_a_model_keeps_its_colour_when_others_are_left_out(full):
    everyone, alone = Figure().subplots(2)
    full.plot.cap(ax=everyone)
    full.plot.cap(ax=alone, models="trees")
    assert names(alone.get_legend().get_texts()) == ["trees", "Random order"]
    assert line(alone, "trees").get_color() == line(everyone, "trees").get_color() != line(everyone, "old").get_color()


def test_only_a_plot_without_an_axes_opens_a_figure_and_none_changes_a_setting(compared, ax):
    figures = pyplot.get_fignums()
    pyplot.get_backend()  # choosing one is itself a change
    settings = dict(matplotlib.rcParams)
    compared.plot.reliability(ax=ax)
    assert pyplot.get_fignums() == figures
    figure = compared.plot.reliability().figure
    assert pyplot.get_fignums() == [*figures, figure.number]
    pyplot.close(figure)
    assert dict(matplotlib.rcParams) == settings


def test_names_are_never_read_as_mathematics(ax):
    bad = r"$\nonsense$"  # which mathtext would refuse to draw
    loans = studies.book(600, segments=[bad, "b"]).rename(columns={"new": bad})
    results = pdbench.compare(loans, target="defaulted", champion="old", challengers=bad, segments="region")
    results.plot.cap(ax=ax, segment=bad)
    results.plot.ece_by_segment(ax=ax.figure.add_subplot(212))
    ax.figure.draw_without_rendering()
    assert bad in names(ax.get_legend().get_texts()) and bad in ax.get_title()


def test_a_monitor_run_has_default_curves_before_it_has_a_cap(study, tmp_path, ax):
    loans = studies.with_default_dates()[1].query("date < '2020-06-01'")
    newer = loans.assign(**{name: loans[name] + pd.DateOffset(years=3) for name in ("date", "defaulted_on")})
    folder = study("with_default_dates").folder
    results = pdbench.monitor(folder, newer, out=tmp_path / "run", observed_until="2023-10-31", mlflow=False)
    results.plot.default_curves(ax=ax)
    newest = ax.lines[-1]
    rows = results.curves.query(f"curve == 'default_curve' and segment == '{newest.get_label()}'")
    assert_array_equal(newest.get_xydata(), rows[["x", "y"]])
    with pytest.raises(InputError, match="needs both goods and defaults"):
        results.plot.cap()


def test_a_folder_of_format_1_has_its_charts():
    plot = pdbench.load(Path(__file__).parents[1] / "record" / "format_1" / "run").plot
    for name in sorted(name for name in dir(plot) if not name.startswith("_")):
        feature = ["bureau_score"] if name in ("binning", "dependence") else []
        if name in ("gain_by_period", "default_curves"):
            with pytest.raises(InputError, match="have no chart"):
                getattr(plot, name)()
        else:
            assert getattr(plot, name)(*feature, ax=Figure().add_subplot()).has_data()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("cap", {"models": ["neu"]}, "models: expected one of 'old', 'new'.*found 'neu'"),
        ("payout", {"models": ["old"]}, r"models: expected a model that .* shows \('new'\)"),
        ("cap", {"fold": "2022-01"}, "fold: expected one of 'pooled'"),
        ("cap", {"segment": "north"}, "segment: expected one of 'region: north', 'branch: north', found 'north'"),
        ("loss_curves", {"of": "all"}, "of: expected one of 'goods', 'bads'"),
        ("binning", {"feature": "x"}, "needs a woe_logistic model"),
        ("dependence", {"feature": "x"}, "needs an xgboost model"),
        ("importance", {}, "needs an xgboost model"),
        ("cohorts", {}, "needs dated test loans"),
        ("timeline", {}, "needs a study with a split by date"),
    ],
)
def test_a_chart_that_cannot_be_drawn_says_why_and_opens_no_figure(compared, method, arguments, message):
    figures = pyplot.get_fignums()
    with pytest.raises(InputError, match=message):
        getattr(compared.plot, method)(**arguments)
    assert pyplot.get_fignums() == figures


def test_an_unknown_feature_or_the_wrong_kind_of_model_lists_the_choices(full):
    with pytest.raises(InputError, match=r"feature: expected one of 'x', 'z'.*found 'y'"):
        full.plot.binning("y")
    with pytest.raises(InputError, match="model: expected one of 'scorecard', found 'trees'"):
        full.plot.binning("x", model="trees")


@pytest.mark.parametrize("layout", [None, "constrained"])
def test_the_legend_and_title_are_within_the_figure_and_apart(full, layout):
    figure = Figure(layout=layout)
    ax = full.plot.cohorts(ax=figure.add_subplot())
    figure.draw_without_rendering()
    legend = ax.get_legend().get_window_extent()
    title = ax.title.get_window_extent()
    assert legend.y1 < title.y0 and title.y1 < figure.bbox.y1 and legend.x1 < figure.bbox.x1
