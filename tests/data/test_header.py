"""Finding the header, with a config's names to look for and, as `init` must, without."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

from pdbench.config.data import Source
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.support.errors import InputError


def whole(path):
    return read_table(path, Wanted(), Source())


def lines(loans, **options):
    return loans.to_csv(index=False, **options).splitlines()


def saved(folder, rows):
    (path := folder / "loans.csv").write_text("\n".join(rows) + "\n", "utf-8")
    return path


HEADED = {
    "rows end in a separator": lambda header, rows: [header, *(f"{row}," for row in rows)],
    "rows end in three": lambda header, rows: [header, *(f"{row},,," for row in rows)],
    "the header ends in a separator": lambda header, rows: [f"{header},", *rows],
    "all end in a separator": lambda header, rows: [f"{row}," for row in (header, *rows)],
    "a padded title": lambda header, rows: ["Extract,,,,,,,", "As of,2021-01-31,,,,,,", header, *rows],
    "numbered columns": lambda header, rows: ["1,2,3,4,5,6,7,8", header, *rows],
    "a title with many commas": lambda header, rows: ["a, b, c, d, e, f, g, h, i, j, k, l", header, *rows],
}


@pytest.mark.parametrize("form", HEADED)
def test_the_header_is_found_with_and_without_names_to_look_for(form, loans, read, contents, tmp_path):
    header, *rows = lines(loans)
    path = saved(tmp_path, HEADED[form](header, rows))
    assert (whole(path).names, whole(path).rows) == (list(loans), 120)
    assert_frame_equal(contents(read(path)), contents(read(loans)))


def test_a_value_after_the_trailing_separator_is_refused(loans, refusal, tmp_path):
    header, *rows = lines(pd.concat([loans] * 2))
    path = saved(tmp_path, [header, *(f"{row}," for row in rows), f"{rows[0]},5"])
    assert "row 242 of loans.csv has a value beyond the header's 8 fields" in refusal(path)


def test_a_header_that_is_one_short_is_never_shifted_or_replaced_by_a_loan(loans, tmp_path):
    with pytest.raises(InputError, match="the header's 8 fields, but row 2 has 9"):
        whole(saved(tmp_path, loans.to_csv(index_label=False).splitlines()))


def test_a_header_may_have_fewer_words_than_a_loan(tmp_path):
    rows = [f"L{n},Name {n}x,own,{n % 2},{n},{2 * n},{3 * n}" for n in range(50)]
    assert whole(saved(tmp_path, ["id,,,bad,2019,2020,2021", *rows])).names == ["id", "bad", "2019", "2020", "2021"]


def test_a_column_may_be_named_as_one_of_its_values(tmp_path):
    rows = ["bad,home", *["bad,own", "good,rent", "good,own", "bad,rent"] * 10]
    assert (whole(saved(tmp_path, rows)).names, whole(saved(tmp_path, rows)).rows) == (["bad", "home"], 40)


UNHEADED = {
    "commas": (lambda loans: lines(loans, header=False), "has no header"),
    "decimal commas": (lambda loans: lines(loans, header=False, sep=";", decimal=","), "has no header"),
    "a title": (lambda loans: ["Loans of 2019", *lines(loans, header=False)], "has no header"),
    "a value like a name": (lambda loans: lines(loans.assign(bad=["bad", "good"] * 60), header=False), "has no header"),
    "stray text": (lambda loans: lines(loans.assign(term=["none", *range(119)]), header=False), "has no header"),
    "lined up": (lambda loans: loans.to_string(index=False).splitlines(), "fixed-width"),
    "with thousands": (lambda loans: loans.to_string(float_format="{:,.2f}".format).splitlines(), "fixed-width"),
    "spaces": (lambda loans: lines(loans, sep=" "), "space-separated"),
    "packed": (lambda loans: [f"L{row.loan_id}{row.term}{row.bad}" for row in loans.itertuples()], "fixed-width"),
}


@pytest.mark.parametrize("form", UNHEADED)
def test_a_headerless_or_fixed_width_file_is_called_so(form, loans, refusal, tmp_path):
    write, cause = UNHEADED[form]
    path = saved(tmp_path, write(loans))
    assert cause in refusal(path)
    with pytest.raises(InputError, match=cause):
        whole(path)


def test_a_headerless_sheet_is_called_so(loans, refusal, tmp_path):
    loans.to_excel(path := tmp_path / "loans.xlsx", header=False, index=False)
    assert "has no header" in refusal(path)


def test_loans_above_the_header_are_never_skipped_as_a_title(loans, read, refusal, tmp_path):
    header, *rows = lines(loans)
    assert "40 rows like its loans above the header" in refusal(saved(tmp_path, [*rows[:40], header, *rows[40:]]))
    few = read(saved(tmp_path, [*rows[:2], header, *rows[2:]]))
    assert few.changes == {"rows like loans above the header skipped": 2}


CELLS = {
    "amount": lambda n: f"{n * 37.5}",
    "name": lambda n: f"Name {n}",
    "home": lambda n: ["own", "rent", "NA"][n % 3],
    "day": lambda n: f"2020-01-{n % 28 + 1:02}",
    "sparse": lambda n: "" if n % 4 else str(n),
}


@given(st.lists(st.sampled_from(list(CELLS)), min_size=1, max_size=6), st.sampled_from(",;\t|"), st.booleans())
def test_no_loan_is_ever_the_header_and_no_header_a_loan(tmp_path_factory, kinds, separator, trailing):
    folder, names = tmp_path_factory.mktemp("any"), [*(f"{kind}{at}" for at, kind in enumerate(kinds)), "bad"]
    rows = [separator.join([*(CELLS[kind](n) for kind in kinds), str(n % 2)]) + separator * trailing for n in range(30)]
    table = whole(saved(folder, [separator.join(names), *rows]))
    assert (table.names, table.rows) == (names, 30)
    with pytest.raises(InputError, match="has no header"):
        whole(saved(folder, rows))


def test_columns_that_cannot_be_asked_for_are_listed(tmp_path):
    table = whole(saved(tmp_path, ["x,,x,bad", "1,2,3,0", "4,5,6,1"]))
    assert table.names == ["bad"] and list(table.unread) == ["column 2", "x"]
