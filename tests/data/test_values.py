from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pdbench.config.data import Source
from pdbench.data.parsing.dates import read_dates
from pdbench.data.parsing.features import read_feature
from pdbench.data.parsing.ids import read_ids
from pdbench.data.parsing.levels import read_levels
from pdbench.data.parsing.numbers import read_amounts
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.schema.loans import SAS_MISSING
from pdbench.support.errors import InputError


def column(cells, **options):
    return read_table(pd.DataFrame({"x": cells}), Wanted({"x": ()}), Source(**options)).column("x")


def numbers(cells, **options):
    return read_amounts(column(cells, **options)).values.tolist()


@pytest.mark.parametrize(
    ("written", "value"),
    {
        "13.5%": 0.135,
        "13,5 %": 0.135,
        "$60,000.00": 60_000,
        "$60,000": 60_000,
        "-$1,200.50": -1200.5,
        "1.234,56": 1234.56,
        "1 234,56 €": 1234.56,
        "CHF 1'234.5": 1234.5,
        "1,234,567": 1_234_567,
        "12,34,567": 1_234_567,
        "(250.00)": -250,
        "−3": -3,
        "1.250,00-": -1250,
        "79 248,73 kr": 79_248.73,
        "PLN 1,200.50": 1200.5,
        "0,123": 0.123,
        "1.234": 1.234,
        "1,5E-3": 0.0015,
        " 007 ": 7,
    }.items(),
)
def test_a_written_number_is_read_exactly(written, value):
    assert numbers([written]) == [value]


@pytest.mark.parametrize("cells", [["1.5", "2,5"], ["5%", "0.07"], ["$5", "€5"], ["1,23,4"], ["--1"], ["(1"], ["5k"]])
def test_numbers_that_disagree_or_are_malformed_are_refused(cells):
    with pytest.raises(InputError, match="'x' must"):
        numbers(cells)


def test_money_with_three_decimals_is_asked_about_and_never_divided_by_a_thousand():
    with pytest.raises(InputError, match=r"two ways \('€45.000' in row 1\).*`decimal:"):
        numbers(["€45.000", "€900"])
    assert numbers(["€45.000", "€900"], decimal=",") == [45_000, 900]


def test_1_comma_234_alone_needs_the_decimal_key():
    with pytest.raises(InputError, match=r"'x' can be read two ways \('1,234' in row 1\).*`decimal:"):
        numbers(["1,234", "12"])
    assert numbers(["1,234", "12"], decimal=".") == [1234, 12]
    assert numbers(["1,234", "12"], decimal=",") == [1.234, 12]
    assert numbers(["1,234", "1,5"]) == [1.234, 1.5]
    assert numbers(["1.234"], decimal=",") == [1234]


def test_amounts_that_contradict_the_decimal_key_are_never_silently_a_category():
    with pytest.raises(InputError, match=r"must have the decimal mark ','.*'0.25' in row 1"):
        read_feature(column(["0.25", "0.5", "0.75"], decimal=","))


def test_1_point_234_follows_the_rest_of_a_semicolon_file(tmp_path):
    def read(other):
        (path := tmp_path / "x.csv").write_text(f"x;y\n1.234;{other}\n")
        return read_amounts(read_table(path, Wanted({"x": ()}), Source()).column("x")).values[0]

    assert (read("0,5"), read("0.5")) == (1234, 1.234)
    with pytest.raises(InputError, match="two ways"):
        read("5")


@given(
    st.lists(st.integers(-(10**13), 10**13), min_size=1, max_size=6),
    st.integers(0, 4),
    st.sampled_from([("", "."), (",", "."), (".", ","), ("", ","), (" ", ","), ("'", ".")]),
    st.sampled_from(["{}", "€{}", "{} EUR", " {} ", "{}%"]),
)
def test_any_formatted_number_comes_back_exactly_or_is_asked_about(units, places, marks, around):
    amounts = [Decimal(each).scaleb(-places) for each in units]
    cells = [around.format(f"{each:,f}".translate({ord(","): marks[0], ord("."): marks[1]})) for each in amounts]
    expected = [float(each / 100 if "%" in around else each) for each in amounts]
    assert numbers(cells, decimal=marks[1]) == expected
    if marks[0] != "." or places:  # with no other sign, 1.234 is just over one
        try:
            assert numbers(cells) == expected
        except InputError as error:
            assert "`decimal:" in str(error)


@given(st.lists(st.text("0123456789.,-+%$()eE '", max_size=7) | st.text(max_size=5), min_size=1, max_size=4))
def test_any_text_is_a_number_with_the_same_digits_or_a_message(cells):
    with suppress(InputError):
        for cell, value in zip(cells, numbers(cells), strict=True):
            if np.isfinite(value) and "e" not in cell.lower():
                assert "".join(filter(str.isdigit, f"{value:.12f}")).strip("0") == "".join(
                    filter(str.isdigit, cell)
                ).strip("0")
    with suppress(InputError):
        assert len(read_feature(column(cells))[1]) == len(cells)


def test_stray_text_in_numbers_is_never_silently_a_category():
    cells = ["1200", "n/a", "3400.5", "90", "NULL"]
    with pytest.raises(InputError, match=r"'n/a' in row 2.*`missing_values`.*`categorical`"):
        read_feature(column(cells))
    settled = column(cells, missing_values=["N/A", "90"])
    assert np.isnan(read_feature(settled)[1]).tolist() == [False, True, False, True, True]
    assert sum(settled.table.changes.values()) == 3
    assert read_feature(column(cells), categorical=True)[0].kind == "categorical"


@pytest.mark.parametrize(
    "cells", [[" 36 months", " 60 months"], ["10+ years", "n/a", "< 1 year"], ["NA", "EU"], [True, False]]
)
def test_words_with_digits_in_them_are_categories(cells):
    feature, values = read_feature(column(cells))
    assert feature.kind == "categorical" and list(values) == [str(cell).strip() for cell in cells]


def test_infinities_become_missing_and_are_counted_and_sas_codes_are_special():
    source = column(["1", "inf", "-Inf", ".A", "."])
    feature, values = read_feature(source, (-9.0,))
    np.testing.assert_array_equal(values, [1, np.nan, np.nan, SAS_MISSING[".A"], np.nan])
    assert feature.special == (-9.0, SAS_MISSING[".A"])
    assert source.table.changes["x: infinite values read as missing"] == 2


@pytest.mark.parametrize("cells", [["Jan-1970", "Feb-1970"], pd.to_datetime(["1970-01-01", "1970-02-01"])])
def test_a_date_used_as_a_feature_is_days_since_1970(cells):
    assert read_feature(column(cells))[1].tolist() == [0, 31]


@pytest.mark.parametrize(
    "cells", [[1, 2], [1.0, 2.0], ["1.0", " 2"], [1, "2.00"], pd.Categorical([1.0, 2.0], [2.0, 1.0, 3.0])]
)
def test_level_names_do_not_depend_on_the_type(cells):
    assert list(read_levels(column(cells))) == ["1", "2"]


def test_codes_that_differ_as_text_stay_apart():
    assert list(read_levels(column(["01", "1", "1.10", "1.1"])).categories) == ["01", "1", "1.1", "1.10"]


@pytest.mark.parametrize("cells", [[[1], [2]], [b"\xff", b"a"], pd.to_timedelta([1, 2], "D"), [{"a": 1}, {"a": 2}]])
def test_a_column_of_another_type_is_a_message(cells):
    with pytest.raises(InputError, match="'x' must hold"):
        numbers(cells)


@pytest.mark.parametrize(
    "kind", [pa.decimal128(38, 10), pa.decimal128(9, 0), pa.decimal128(18, 8), pa.decimal256(60, 30), None]
)
def test_decimals_of_any_scale_are_their_numbers_in_every_role(kind, loans, read, contents, tmp_path):
    loans = loans.assign(loan_id=range(120), opened=202001, weight=2, income=range(0, 240, 2))
    decimals = loans.copy()
    for name in ("loan_id", "opened", "weight", "income", "term", "bad"):
        cells = [Decimal(int(each)).quantize(Decimal("1e-10")) for each in loans[name]]
        decimals[name] = pd.array(cells, pd.ArrowDtype(kind) if kind else object)
    decimals.to_parquet(path := tmp_path / "loans.parquet")
    for source in (decimals, path):
        book = read(source, weight="weight")
        assert_frame_equal(contents(book), contents(read(loans)))
        assert set(book.loans.weight) == {2}


def test_decimals_keep_long_ids_and_small_fractions():
    assert read_ids(column([Decimal(10**24 + 1), Decimal("0E-10")])).to_pylist() == [str(10**24 + 1), "0"]
    assert numbers([Decimal("1.000E-7"), Decimal("0.1350000000")]) == [1e-7, 0.135]
    assert list(read_levels(column([Decimal("0E-10"), Decimal("1.5000000000")]))) == ["0", "1.5"]


@pytest.mark.parametrize("flags", [(".00", "1.00"), (",00", "1,00"), ("0E-10", "1.0000000000"), ("0.", "+1")])
def test_a_flag_as_a_database_writes_it_is_0_or_1(flags, loans, read):
    written = loans.assign(bad=[flags[each] for each in loans["bad"]])
    assert (read(written).loans.defaulted == read(loans).loans.defaulted).all()


@pytest.mark.parametrize(
    "cells",
    [
        [float(2**53 + 1), np.nan],
        np.float32([2**24 + 1]),
        [4.0e15 + 10 * n for n in range(9)],
        ["1.23457E+15", "17"],
        ["1,23457E+11"],
        ["1.2E+12"],
        ["1.23457e+06"],
        ["1.2345678901234568e+17"],
        ["9007199254740994.0"],
        ["A7", 1.2345678901234568e17],
    ],
)
def test_ids_that_a_float_has_rounded_are_refused(cells):
    with pytest.raises(InputError, match=r"'x' must hold whole ids.*as text or as integers"):
        read_ids(column(cells))


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        ([4.0e15 + 1, np.nan], [4 * 10**15 + 1, None]),
        ([2**63 - 1], [2**63 - 1]),
        (["99999", "1e+05", "1.234567890123E+12"], [99_999, 100_000, 1_234_567_890_123]),
        (["1,234,567", "1\u00a0234", "12"], [1_234_567, 1_234, 12]),
        (["12e45", "1E5", "007"], ["12e45", "1E5", "007"]),
    ],
)
def test_ids_that_have_lost_nothing_are_read(cells, ids):
    assert read_ids(column(cells)).to_pylist() == ids


def test_rounded_ids_are_refused_as_obligor_and_as_the_key_to_scores(loans, refusal, tmp_path):
    long = 10**17 + np.arange(120)
    assert refusal(loans.assign(who=long.astype(float)), obligor="who").startswith(
        "data.obligor: 'who' must hold whole"
    )
    loans.assign(loan_id=long)[["loan_id", "pd"]].to_excel(path := tmp_path / "scores.xlsx")
    said = refusal(loans.assign(loan_id=long).drop(columns="pd"), scores={"path": str(path)})
    assert said.startswith("data.scores: 'loan_id' must hold whole ids")


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_duration_is_days_whatever_its_unit_and_never_a_date(unit):
    durations = column(pd.to_timedelta([2020, 1.5, None], "D").as_unit(unit))
    np.testing.assert_array_equal(read_feature(durations)[1], [2020, 1.5, np.nan])
    assert durations.table.changes == {"x: durations read as days": 2}
    assert read_levels(durations).tolist() == ["2020 days", "1.5 days", np.nan]
    with pytest.raises(InputError, match="must hold dates"):
        read_dates(durations)
