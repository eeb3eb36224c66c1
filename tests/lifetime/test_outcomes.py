"""Histories from dates and from snapshots, and the input that is refused."""

import numpy as np
import pandas as pd
import pytest

import pdbench
from pdbench.config import load_config
from pdbench.data import read_book
from pdbench.data.lifetime.economy import in_other_units
from pdbench.schema.lifetime import DEFAULT, EXIT, RUNNING, VANISHED, EconomicSeries

HAZARD = {"name": "term", "type": "hazard", "learner": "woe_logistic"}
PANEL = {"date": "month_end", "id": "loan_id", "default_when": "dpd >= 90", "exit_when": "status = 'prepaid'"}
PRODUCTION = {"name": "production", "type": "scored", "column": "pd_production"}


def by_row(book):
    histories = book.lifetime.followed.histories
    return dict(
        zip(
            book.loans.row.tolist(), zip(histories.months.tolist(), histories.fate.tolist(), strict=False), strict=False
        )
    )


def test_histories_from_days_are_those_of_the_calendar(config):
    rng = np.random.default_rng(1)
    opened = pd.Timestamp("2016-01-01") + pd.to_timedelta(rng.integers(0, 1800, 400), "D")
    ends = [
        pd.Series(opened + pd.to_timedelta(rng.integers(1, 1500, 400), "D")).where(rng.random(400) < 0.4)
        for _ in range(2)
    ]
    frame = pd.DataFrame(
        {"loan": range(400), "opened": opened, "defaulted_on": ends[0], "repaid_on": ends[1], "true_12": 0.1}
    )
    book = read_book(load_config(config({"features": []})), frame)
    for row, found in by_row(book).items():
        start, default, repaid = frame.iloc[row, 1:4]
        expected = None
        repaid_first = pd.notna(repaid) and (pd.isna(default) or repaid.to_period("M") < default.to_period("M"))
        for month in range(1, 99):
            if (day := start + pd.DateOffset(months=month)) > pd.Timestamp("2022-07-31"):
                expected = month - 1, RUNNING
            elif (repaid if repaid_first else default) <= day:
                expected = month, EXIT if repaid_first else DEFAULT
            if expected:
                break
        assert found == expected
    assert (book.lifetime.followed.histories.defaulted_by(12) == book.loans.defaulted).all()


def test_histories_from_a_panel_are_those_of_following_each_loan(months):
    frame = months[(months["loan_id"] < 150) & ~((months["loan_id"] % 5 == 0) & (months["month_end"] > "2022-03"))]
    frame = frame.reset_index(drop=True)
    book = read_book(load_config({"data": PANEL, "lifetime": {"horizons": [24]}, "champion": PRODUCTION}), frame)
    expected = {}
    for _, own in frame.groupby("loan_id"):
        fates = np.select([own["dpd"] >= 90, own["status"] == "prepaid"], [DEFAULT, EXIT], 0).tolist()
        last = RUNNING if own["month_end"].iloc[-1] == frame["month_end"].max() else VANISHED
        for at, row in enumerate(own.index):
            events = ((ahead, fate) for ahead, fate in enumerate(fates[at:]) if fate)
            expected[row] = next(events, (len(own) - 1 - at, last))
    found = by_row(book)
    assert {fate for _, fate in found.values()} == {RUNNING, DEFAULT, EXIT, VANISHED}
    assert found == {row: expected[row] for row in found}
    assert len(book.lifetime.followed.date) - len(book.loans) == book.exclusions["vanished before its horizon ended"]


def test_loans_that_enter_late_are_not_judged_and_teach_the_hazard_without_bias(loans, config, judge):
    """The records begin in 2018, so earlier loans are in the file only if they lasted until then."""
    ended = loans["defaulted_on"].fillna(loans["repaid_on"])
    is_old = (loans["opened"] < "2018") & (loans["loan"] % 4 > 0)
    survivors = loans[~(is_old & (ended <= "2018-01-01"))].assign(
        seen=pd.Series(pd.Timestamp("2018-01-01"), loans.index).where(is_old)
    )
    lifetime = {"horizons": [12, 36]}
    careful, naive = (
        judge(config(lifetime=lifetime | keys, challengers=[HAZARD]), survivors)
        for keys in ({"entry_date": "seen"}, {})
    )
    assert careful.record.exclusions == {"first seen a month or more after its date": survivors["seen"].notna().sum()}
    truth = careful.predictions["pd:flat"].mean()
    assert careful.predictions["pd:term@12"].mean() == pytest.approx(truth, rel=0.12)
    assert naive.predictions["pd:term@12"].mean() < 0.75 * truth


def economy(tmp_path, periods, lag_months=1):
    pd.DataFrame({"period": periods, "rate": np.arange(len(periods))}).to_csv(tmp_path / "economy.csv", index=False)
    return {"path": str(tmp_path / "economy.csv"), "date": "period", "series": "rate", "lag_months": lag_months}


@pytest.mark.parametrize("written", ["{0.year}-Q{0.quarter}", "{0.start_time:%Y-%m-%d}", "{0.end_time:%Y-%m-%d}"])
def test_a_quarters_figure_is_known_only_once_it_is_published_however_it_is_dated(written, loans, config, tmp_path):
    quarters = pd.period_range("2014Q1", "2021Q4", freq="Q")
    lifetime = {"horizons": [24], "economy": economy(tmp_path, [written.format(each) for each in quarters])}
    book = read_book(load_config(config(lifetime=lifetime, challengers=[HAZARD])), loans)
    known = pd.Series(book.features.get("rate"), book.loans.date).groupby(level=0).first()
    assert [str(quarters[int(known[day])]) for day in ("2016-04-01", "2016-05-01")] == ["2015Q4", "2016Q1"]


def refusal(config, frame=None):
    with pytest.raises(pdbench.InputError) as raised:
        pdbench.check(config, frame)
    return str(raised.value)


def test_an_exit_before_the_start_names_its_row(loans, config):
    frame = loans.assign(repaid_on=loans["repaid_on"].mask(loans["loan"] == 7, pd.Timestamp("2014-03-01")))
    message = refusal(config(), frame)
    assert "data.exit_date" in message and "before the loan's 'opened'" in message and "2014-03-01" in message


def test_a_term_structure_that_falls_names_its_columns(loans, config):
    champion = {"name": "own", "type": "scored", "column": "true_12", "term_structure": {24: "true_36", 36: "true_24"}}
    message = refusal(config(champion=champion), loans)
    assert "champion.term_structure" in message and "'true_24' (36 months) at least 'true_36' (24 months)" in message


def test_an_economy_that_does_not_reach_the_loans_is_refused(loans, config, tmp_path):
    lifetime = {"horizons": [24], "economy": economy(tmp_path, [f"2016-{month:02}" for month in range(1, 13)])}
    assert "known from 2016-03 to 2017-02" in refusal(config(lifetime=lifetime, challengers=[HAZARD]), loans)


def test_defaults_that_follow_an_exit_are_counted_and_flagged(loans, config):
    closed = (loans["defaulted_on"] - pd.DateOffset(months=1)).where(loans["loan"] % 2 == 0)
    closed = closed.where(closed > loans["opened"])
    clean, book = (
        read_book(load_config(config()), frame)
        for frame in (loans, loans.assign(repaid_on=loans["repaid_on"].fillna(closed)))
    )
    cancelled = closed.notna().iloc[book.loans.row].sum()
    assert cancelled <= book.changes["defaulted_on: defaults in a later month than the exit, read as none"]
    assert ["default_after_exit" in {each.kind for each in read.findings} for read in (clean, book)] == [False, True]


def test_missing_periods_of_the_economy_are_counted_and_a_long_gap_is_refused(loans, config, tmp_path):
    quarters = pd.period_range("2014Q1", "2021Q4", freq="Q").astype(str)

    def without(rows):
        lifetime = {"horizons": [24], "economy": economy(tmp_path, quarters.delete(rows))}
        return config(lifetime=lifetime, challengers=[HAZARD])

    changes = read_book(load_config(without([5, 6, 20])), loans).changes
    assert changes["file of the economy, period: periods with no row, given the latest earlier figures"] == 3
    assert "'rate' has no figure between 2015-03 and 2016-09" in refusal(without(range(5, 10)), loans)


@pytest.mark.parametrize(
    ("history", "level", "is_doubted"),
    [
        ((4, 9), 0.085, True),
        ((0.04, 0.09), 8.5, True),
        ((-0.03, 0.04), -4, True),
        ((4, 9), 15, False),
        ((4.9, 5.2), 10, False),
        ((-3, 4), -9, False),
        ((0.25, 6), 0.05, False),
        ((1, 6), 0, False),
    ],
)
def test_a_level_in_other_units_is_told_from_an_unprecedented_one(history, level, is_doubted):
    series = EconomicSeries(["rate"], 0, np.array(history, float)[:, None])
    assert bool(in_other_units(series, "rate", np.array([level]))) == is_doubted


def test_a_scenario_in_other_units_is_refused_unless_it_is_meant(loans, config, tmp_path):
    source = economy(tmp_path, [str(year) for year in range(2012, 2022)])
    scenario = {"weight": 1, "series": {"rate": {24: 850}}}

    def under(scenario):
        return config(
            lifetime={"horizons": [24], "economy": source, "scenarios": {"bad": scenario}}, challengers=[HAZARD]
        )

    assert "lifetime.scenarios.bad.series.rate: seems to be in other units" in refusal(under(scenario), loans)
    assert read_book(load_config(under(scenario | {"accept_shift": "rate"})), loans).lifetime.economy


def test_rows_that_vanish_before_the_first_horizon_are_stood_in_for(months, judge):
    """Leaving them out would keep their like only where they defaulted in time."""
    months = months[months["month_end"] < "2023-01"]
    last_seen = np.random.default_rng(0).choice(months["month_end"].unique(), months["loan_id"].max() + 1)
    frame = months[(months["month_end"] <= last_seen[months["loan_id"]]) | (months["loan_id"] % 4 == 0)]
    results = judge({"data": PANEL, "lifetime": {"horizons": [12]}, "champion": PRODUCTION}, frame)
    whole = "segment_by == 'all' and fold == 'pooled' and model == 'production'"
    rates = results.metrics.query(f"{whole} and metric == 'default_rate'").set_index("horizon")["value"]
    curve = results.curves.query(f"{whole} and curve == 'cumulative_default'")["y"]
    assert rates.loc[12] == pytest.approx(curve.iloc[-1])
    assert rates.loc[12] < 0.9 * results.predictions["defaulted"].mean()


SERIES = {"horizons": [12, 36], "economy": {"path": "economy.csv", "date": "period", "series": "rate"}}


@pytest.mark.parametrize(
    ("sections", "said"),
    [
        (
            {"lifetime": SERIES | {"scenarios": {"bad": {"weight": 1, "series": {"rate": {24: 9}}}}}},
            "lifetime.scenarios.bad.series.rate: ends after 24 months, short of the 36-month horizon",
        ),
        ({"lifetime": SERIES | {"scenarios": {"a": {"weight": 0.5}, "b": {"weight": 0.2}}}}, "they come to 0.7"),
        ({"lifetime": SERIES, "challengers": []}, "is read only by `hazard` models"),
        ({"lifetime": None}, "type: needs horizons"),
        ({"lifetime": {"horizons": [0]}}, "lifetime.horizons"),
        ({"lifetime": {"horizons": [12], "age": "scor"}}, "Did you mean 'score'?"),
        ({"data": {"target": "bad", "default_date": None, "exit_date": None}}, "needs the time of each default"),
        ({"challengers": [HAZARD | {"params": {"max_depth": 3}}]}, "params.max_depth: unknown key"),
        ({"challengers": [HAZARD | {"tune": {}}]}, "does not apply to a `hazard` model"),
        ({"evaluation": {"capital": {"asset_class": "retail_other", "maturity_years": 3}}}, "applies only to"),
    ],
)
def test_a_config_that_cannot_work_names_the_place(sections, said, config):
    assert said in refusal(config(**{"challengers": [HAZARD]} | sections))
