from itertools import combinations, groupby, pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from pdbench.models import bin_feature
from pdbench.schema.loans import SAS_MISSING

SHAPES = {
    "increasing": [[1]],
    "decreasing": [[-1]],
    "monotone": [[1], [-1]],
    "peak": [[1], [-1], [1, -1]],
    "valley": [[1], [-1], [-1, 1]],
}


def best_iv_by_trying_everything(goods, bads, trend, max_bins, min_share):
    best = 0.0
    for cuts in (each for count in range(1, max_bins) for each in combinations(range(1, len(goods)), count)):
        spans = list(pairwise([0, *cuts, len(goods)]))
        g, b = (np.array([sum(counts[i:j]) for i, j in spans]) for counts in (goods, bads))
        moves = [move for move, _ in groupby(np.sign(np.diff(b / (g + b))))]
        if (g + b).min() >= min_share * (g + b).sum() and (trend == "none" or moves in SHAPES[trend]):
            best = max(best, ((g / g.sum() - b / b.sum()) * np.log(g / g.sum() / (b / b.sum()))).sum())
    return best


def draw(log_odds, seed=0):
    return np.random.default_rng(seed).random(len(log_odds)) < expit(log_odds)


@pytest.mark.parametrize("trend", [*SHAPES, "none"])
@given(
    cells=st.lists(st.tuples(st.integers(1, 30), st.integers(1, 30)), min_size=2, max_size=7),
    max_bins=st.integers(2, 5),
    min_share=st.sampled_from([0.01, 0.15, 0.3]),
)
def test_no_allowed_partition_has_a_higher_iv(trend, cells, max_bins, min_share):
    goods, bads = zip(*cells, strict=True)
    values = np.r_[np.repeat(range(len(cells)), goods), np.repeat(range(len(cells)), bads)]
    defaulted = np.arange(len(values)) >= sum(goods)
    bins = bin_feature(values, defaulted, trend=trend, max_bins=max_bins, min_bin_share=min_share)
    assert bins.iv == pytest.approx(best_iv_by_trying_everything(goods, bads, trend, max_bins, min_share), abs=1e-9)


@given(st.lists(st.floats() | st.sampled_from([0.0, -9.0, 0.1]), min_size=2, max_size=90))
def test_any_values_get_a_finite_woe_and_lie_in_the_interval_that_the_table_names(values):
    values = np.array(values)
    bins = bin_feature(values, np.arange(len(values)) % 2, special_values=[-9], min_bin_share=0.01, trend="none")
    table, woe = bins.table(), bins.transform(values)
    assert np.isfinite(table.woe).all() and table.n.sum() == len(values)
    for row in table[table.kind == "interval"].itertuples():
        lower, upper = map(float, row.bin[1:-1].split(", "))
        inside = (values >= lower) & ((values < upper) | (upper == np.inf)) & (values != -9)
        assert inside.sum() == row.n and (woe[inside] == row.woe).all()


def test_missing_and_each_special_code_are_scored_with_their_own_weighted_woe():
    rng = np.random.default_rng(0)
    codes = {"(missing)": np.nan, "-7": -7, "50": 50, ".A": SAS_MISSING[".A"]}
    state, weights = rng.integers(0, 6, 6000), rng.uniform(1, 9, 6000)
    values, defaulted = np.choose(state, [*codes.values(), *rng.uniform(0, 99, (2, 6000))]), draw(state / 2 - 2)
    bins = bin_feature(values, defaulted, weights=weights, special_values=[-7, 50, SAS_MISSING[".A"], -8])
    table = bins.table().set_index("bin")
    for number, (label, code) in enumerate(codes.items()):
        good, bad = (weights[rows & (state == number)].sum() / weights[rows].sum() for rows in (~defaulted, defaulted))
        assert bins.transform([code])[0] == table.woe[label] == pytest.approx(np.log(good / bad))
        assert table.n[label] == (state == number).sum()
    assert (table.n["-8"], table.woe["-8"]) == (0, 0)
    assert bins.transform([SAS_MISSING[".Z"]])[0] == table.woe["(missing)"]


def test_a_bin_of_one_class_has_a_finite_woe():
    woe = bin_feature([0] * 50 + [1] * 50, [0] * 50 + [1] * 50).transform([0, 1])
    assert woe == pytest.approx([np.log(50.5 / 0.5), -np.log(50.5 / 0.5)])


@pytest.mark.parametrize(
    ("shape", "trend"),
    [(lambda x: x, "increasing"), (lambda x: -x, "decreasing"), (abs, "valley"), (lambda x: -abs(x), "peak")],
)
def test_the_trend_is_read_from_the_data(shape, trend):
    values = np.random.default_rng(1).normal(size=5000)
    assert bin_feature(values, draw(shape(values) - 2)).trend == trend


def test_noise_is_seldom_taken_for_a_peak_or_a_valley():
    values = np.random.default_rng(99).normal(size=2000)
    trends = [bin_feature(values, draw(values / 5 - 2, seed)).trend for seed in range(40)]
    assert trends.count("peak") + trends.count("valley") <= 2


def test_levels_of_like_risk_share_a_bin_and_an_unseen_one_is_average():
    levels = pd.Series(np.random.default_rng(1).choice(list("abcdef"), 6000))
    bins = bin_feature(levels, draw(levels.isin(["a", "d", "e"]) * 2.0 - 2), max_bins=2)
    assert bins.table().bin.tolist() == ["b, c, f", "a, d, e", "(missing)", "(unseen)"]
    assert bins.transform(["z"]) == 0


def test_a_numeric_code_is_one_level_however_it_is_stored_and_a_special_one_stays_apart():
    codes = np.arange(600) % 3
    bins = bin_feature(codes, draw(codes - 1.0), categorical=True, special_values=[2])
    assert bins.transform([1]) == bins.transform([1.0]) == bins.transform(["1"]) != 0
    assert bins.table().set_index("bin").kind["2"] == "special"


def test_a_heavy_value_and_a_mostly_missing_feature_are_still_binned_in_a_large_book():
    rng = np.random.default_rng(1)
    amounts = np.where(rng.random(300_000) < 0.9, 0, rng.lognormal(size=300_000))
    assert bin_feature(amounts, draw((amounts > 0) - 2.0), max_bins=2).table().n[0] == (amounts == 0).sum()
    sparse = np.where(np.arange(300_000) % 8 == 1, rng.normal(size=300_000), np.nan)
    assert bin_feature(sparse, draw(np.nan_to_num(sparse)), min_bin_share=0.01).trend == "increasing"


def test_a_risky_tail_gets_a_bin_hardly_larger_than_the_smallest_allowed():
    values = np.random.default_rng(1).normal(size=200_000)
    values[::7] = np.nan
    bins = bin_feature(values, draw(4.0 * (values > 2) - 3), max_bins=2, min_bin_share=0.05)
    assert 0.05 <= bins.table().share[1] < 0.052
