import datetime
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pdbench.config.data import Source
from pdbench.data.parsing.dates import add_months, read_dates, read_spans
from pdbench.data.parsing.features import read_feature
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.support.errors import InputError

MONTHS = pd.date_range("2019-01-01", periods=24, freq="MS")
EVERY_DAY = pd.date_range("2019-01-01", "2021-12-31")


def column(cells, **options):
    source = pd.DataFrame({"x": cells}) if not hasattr(cells, "suffix") else cells
    return read_table(source, Wanted({"x": ()}), Source(**options)).column("x")


def days(cells, **options):
    return read_dates(column(cells, **options)).tolist()


@pytest.mark.parametrize(
    ("written", "day"),
    [
        *((each, "2020-01-31") for each in ("31JAN2020", "20200131", 20200131, "31.01.2020", "1/31/20 4:05 PM")),
        *((each, "2020-01-31") for each in ("31JAN2020:23:59:59", "January 31, 2020", "2020/1/31", "31-Jan-20")),
        *(
            (each, "2020-11-01")
            for each in ("Nov-2020", "202011", 202011.0, "2020-11", "11/2020", "NOV20", "01.11.2020")
        ),
        ("2020Q2", "2020-04-01"),
        (pd.Timestamp("2020-01-31 23:30", tz="America/New_York"), "2020-01-31"),
        (pd.Period("2020-11"), "2020-11-01"),
    ],
)
def test_a_written_date_is_read_as_its_own_day(written, day):
    assert days([written]) == [datetime.date.fromisoformat(day)]


def test_day_and_month_that_cannot_be_told_apart_need_the_format_key():
    cells = ["01/02/2020", "01/03/2020"]
    with pytest.raises(
        InputError, match=r"'01/02/2020' in row 1.*`date_format: '%d/%m/%Y'` or `date_format: '%m/%d/%Y'`"
    ):
        days(cells)
    assert days(cells, date_format="%m/%d/%Y")[0] == datetime.date(2020, 1, 2)
    assert days([*cells, "13/03/2020"])[0] == datetime.date(2020, 2, 1)


@pytest.mark.parametrize("cells", [["13/01/2020", "01/13/2020"], ["2020-02-30"], ["202013"], [43861], ["soon"]])
def test_impossible_dates_and_bare_day_counts_are_refused(cells):
    with pytest.raises(InputError, match="must hold dates"):
        days(cells)


def test_day_counts_are_read_once_their_origin_is_named():
    assert days([43861.5], date_format="excel") == days([21945], date_format="sas") == [datetime.date(2020, 1, 31)]


def test_placeholder_dates_are_missing():
    assert days(["9999-12-31", "1900-01-01", "", "NULL"]) == [None] * 4


DAYS = st.lists(st.dates(datetime.date(1969, 1, 1), datetime.date(2068, 12, 31)), min_size=1, max_size=5)


@given(
    DAYS,
    st.sampled_from(
        [
            "%Y-%m-%d",
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%Y%m%d",
            "%d%b%Y",
            "%y-%m-%d",
            "%m/%d/%y",
            "%y.%m.%d",
            "%y/%m/%d",
        ]
    ),
)
def test_any_formatted_date_comes_back_exactly_or_is_asked_about(expected, layout):
    cells = [day.strftime(layout) for day in expected]
    assert days(cells, date_format=layout, latest_year=2068) == expected
    try:
        assert days(cells, latest_year=2068) == expected
    except InputError as error:
        assert f"`date_format: '{layout}'`" in str(error)


@given(st.lists(st.text("0123456789-/.:JanQT ", max_size=10) | st.text(max_size=5), min_size=1, max_size=3))
def test_any_text_is_a_date_whose_year_was_written_or_a_message(cells):
    with suppress(InputError):
        assert all(day is None or f"{day:%y}" in cell for cell, day in zip(cells, days(cells), strict=True))


@given(DAYS, st.integers(1, 120))
def test_adding_months_agrees_with_pandas(start, months):
    expected = [(pd.Timestamp(day) + pd.DateOffset(months=months)).date() for day in start]
    assert add_months(np.array(start, "M8[D]"), months).tolist() == expected


@pytest.mark.parametrize(
    ("written", "last"),
    [
        (2020, "2020-12-31"),
        ("2020Q1", "2020-03-31"),
        (pd.Period("2020Q3"), "2020-09-30"),
        ("Feb-2020", "2020-02-29"),
        (202004, "2020-04-30"),
        ("2020-04-01", "2020-04-01"),
    ],
)
def test_a_period_ends_on_its_last_day(written, last):
    assert str(read_spans(column([written])).last[0]) == last


@given(DAYS, st.sampled_from(["%m%d%Y", "%d%m%Y", "%d%m%y", "%m%d%y", "%y%m%d"]))
def test_a_date_saved_as_a_number_gets_its_leading_zeros_back(expected, layout):
    assert days([int(day.strftime(layout)) for day in expected], date_format=layout, latest_year=2068) == expected


@pytest.mark.parametrize(("cells", "layout"), [([20201101, 2020111], "%Y%m%d"), ([1112020, 112020], "%m%d%Y")])
def test_digits_that_lack_more_than_a_leading_zero_are_refused(cells, layout):
    with pytest.raises(InputError, match="must hold dates"):
        days(cells, date_format=layout)


@pytest.mark.parametrize("layout", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d", "%y%m%d", "%y%m"])
def test_a_year_that_may_come_first_is_asked_about(layout):
    with pytest.raises(InputError, match=f"`date_format: '{layout}'`"):
        days(MONTHS.strftime(layout))
    assert days(MONTHS.strftime(layout), date_format=layout) == list(MONTHS.date)


@pytest.mark.parametrize("layout", ["%y/%m/%d", "%d/%m/%y", "%d.%m.%y", "%m/%d/%y", "%d-%b-%y"])
def test_a_field_that_takes_every_day_of_the_month_is_not_the_year(layout):
    assert days(EVERY_DAY.strftime(layout)) == list(EVERY_DAY.date)


def test_a_year_before_a_months_name_is_asked_about():
    with pytest.raises(InputError, match="`date_format: '%y-%b-%d'`"):
        days(EVERY_DAY.strftime("%y-%b-%d"))


def test_a_two_digit_year_far_ahead_is_asked_about_in_a_feature_too():
    births = ["29-Feb-68", "15-Mar-99", "01-Jan-02"]
    with pytest.raises(InputError, match=r"'29-Feb-68' in row 1.*`latest_year: "):
        read_feature(column(births))
    assert [day.year for day in days(births, latest_year=2025)] == [1968, 1999, 2002]
    assert [day.year for day in days(births, latest_year=2099)] == [2068, 2099, 2002]


def test_a_month_stored_as_a_decimal_is_restored_where_the_other_months_show_how():
    assert days(MONTHS.year + MONTHS.month / 100) == list(MONTHS.date)
    assert days([f"{day.year}.{day.month}" for day in MONTHS]) == list(MONTHS.date)
    merged = [float(f"{day.year}.{day.month}") for day in MONTHS]
    for options in ({}, {"date_format": "%Y.%m"}):
        with pytest.raises(InputError, match="January or October"):
            days(merged, **options)
    with pytest.raises(InputError, match="quarter"):
        days([2020.1, 2020.2, 2020.3, 2020.4])


STORED = {
    "typed": lambda utc: utc,
    "with no zone": lambda utc: utc.tz_localize(None),
    "as text": lambda utc: utc.strftime("%Y-%m-%dT%H:%M:%S.000Z"),
    "as text with an offset": lambda utc: utc.astype(str),
    "on a 12-hour clock": lambda utc: utc.strftime("%Y-%m-%d %I:%M %p"),
}


@pytest.mark.parametrize("stored", STORED)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "Asia/Kolkata", "Pacific/Auckland"])
def test_local_midnight_stored_in_utc_is_asked_about_and_settled_by_its_zone(zone, stored):
    cells = STORED[stored](MONTHS.tz_localize(zone).tz_convert("UTC"))
    with pytest.raises(InputError, match="`time_zone: "):
        days(cells)
    assert days(cells, time_zone=zone) == list(MONTHS.date)


def test_spark_timestamps_are_utc_and_may_hold_a_placeholder(tmp_path):
    never = pd.DatetimeIndex(np.array(["9999-12-31"], "M8[us]"))
    utc = MONTHS.tz_localize("Europe/Berlin").tz_convert(None).as_unit("us").append(never)
    pd.DataFrame({"x": utc}).to_parquet(
        tmp_path / "x.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert days(tmp_path / "x.parquet", time_zone="Europe/Berlin") == [*MONTHS.date, None]


@pytest.mark.parametrize(
    "cells",
    [
        MONTHS.tz_localize("UTC"),
        MONTHS.tz_localize("Asia/Tokyo"),
        MONTHS.tz_localize("America/New_York").tz_convert("UTC"),
        MONTHS.tz_localize("Europe/Berlin").astype(str),
        MONTHS + pd.Timedelta("23:59:59"),
        MONTHS.tz_localize("UTC") + pd.to_timedelta(np.arange(24), "h"),
        [day.tz_localize(zone) for day, zone in zip(MONTHS, ["America/Lima", "Asia/Tokyo"] * 12, strict=True)],
    ],
)
def test_times_whose_day_is_in_no_doubt_are_not_asked_about(cells):
    assert days(cells) == list(MONTHS.date)


def test_a_time_zone_moves_no_plain_date_and_joins_mixed_zones():
    assert days(MONTHS.tz_localize("UTC"), time_zone="America/Lima") == list(MONTHS.date)
    mixed = ["2020-01-31T23:00:00Z", "2020-02-01T00:00:00+01:00", "2020-01-31T18:00:00-05:00", "2020-02-01"] * 5
    with pytest.raises(InputError, match="`time_zone: "):
        days(mixed)
    assert set(days(mixed, time_zone="Europe/Berlin")) == {datetime.date(2020, 2, 1)}


def test_midnight_in_utc_shown_in_a_western_zone_is_asked_about():
    shown = MONTHS.tz_localize("UTC").tz_convert("America/New_York")
    with pytest.raises(InputError, match="`time_zone: UTC`"):
        days(shown)
    assert days(shown, time_zone="UTC") == list(MONTHS.date)
