import datetime
import math

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pdbench.config.data import Data
from pdbench.data.expressions import answers, columns_of, evaluate, holds
from pdbench.data.formulas import engine, vocabulary
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.support.errors import InputError

KEY = ("data", "derive", "new")
day = datetime.date


def table_of(source, **keys):
    source = pd.DataFrame(source) if isinstance(source, dict) else source
    return read_table(source, Wanted(), Data(target="bad", **keys))


def computed(table, expression):
    return evaluate(table, expression, KEY).to_pylist()


def test_columns_are_found_by_the_parser_and_not_in_texts_or_comments():
    expression = """case when "loan amount" > 0 and note <> 'grade' then ln(bureau.score) end -- income"""
    assert columns_of(expression) == ["loan amount", "note", "bureau.score"]


def test_a_condition_that_is_null_does_not_hold_and_is_told_apart_from_a_false_one():
    table = table_of({"dpd": [0, None, 90], "flag": [1, 0, None]})
    assert holds(table, "dpd >= 90", KEY).tolist() == [False, False, True]
    assert answers(table, "dpd >= 90", KEY).unknown.tolist() == [False, True, False]
    assert holds(table, "flag", KEY).tolist() == [True, False, False]
    with pytest.raises(InputError, match=r"'dpd' must be true or false.*90.*row 3"):
        holds(table, "dpd", KEY)


amounts = st.one_of(st.none(), st.integers(-3, 3), st.floats(-1e6, 1e6).map(lambda amount: round(amount, 2)))


@settings(max_examples=20)
@given(st.lists(st.tuples(amounts, amounts), min_size=1, max_size=20))
def test_a_ratio_equals_a_plain_loop_and_each_division_by_zero_is_counted(rows):
    table = table_of(pd.DataFrame(rows, columns=["debt", "income"], dtype=float))
    assert computed(table, "debt / income") == [None if debt is None or not by else debt / by for debt, by in rows]
    assert table.changes.get("new: divisions by zero left missing", 0) == sum(by == 0 for _, by in rows)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("1 / x > 0", [True, None, False]),
        ("x // 4", [2, 0, 0]),
        ("5 % x", [5, None, 0]),
        ("ln(x)", [pytest.approx(math.log(9)), None, None]),
        ("sqrt(x)", [3, 0, None]),
        ("exp(1000 * x)", [None, 1, 0]),
        ("opened + interval (x) month", [day(2020, 10, 1), day(2020, 2, 1), day(2020, 2, 1)]),
        ("make_date(2020, 2 + x, 1)", [day(2020, 11, 1), day(2020, 2, 1), day(2020, 1, 1)]),
        ("opened >= '2020-02-01'", [False, True, True]),
        ("opened >= 202003", [False, False, True]),
        ("status = 'RA' or status >= 3", [False, True, True]),
        ("try_cast(status as integer)", [0, None, 3]),
        ("x || ' months'", ["9 months", "0 months", "-1 months"]),
        ("coalesce(x, 'none')", ["9", "0", "-1"]),
        ("7", [7, 7, 7]),
    ],
)
def test_expressions_give_what_an_analyst_expects(expression, expected):
    table = table_of({"x": [9, 0, -1], "opened": [202001, 202002, 202003], "status": ["0", "RA", "3"]})
    assert computed(table, expression) == expected


def test_a_special_code_can_be_tested_for_but_is_never_an_amount():
    table = table_of({"income": [100, -999, 0]}, special_values={"income": [-999]})
    assert computed(table, "income * 2") == [200, None, 0]
    assert computed(table, "income < 50") == [False, None, True]
    assert computed(table, "trim(income)::double") == [100, None, 0]
    assert computed(table, "nullif(income, 0)") == [100, None, None]
    assert computed(table, "case when income = -999 then 1 else income end") == [100, 1, 0]
    assert table.changes["income: special codes taken as missing in expressions"] == 1


@pytest.mark.parametrize("ending", ["csv", "xlsx", "parquet"])
def test_every_format_gives_the_same_values(tmp_path, ending):
    path = tmp_path / f"loans.{ending}"
    typed = pd.DataFrame(
        {
            "amount": [1234.5, None, 20.0],
            "rate": [0.135, 0.07, 0.2],
            "opened": pd.to_datetime(["2020-01-31", "2020-02-15", None]),
            "branch": ["007", "120", "010"],
            "staff": [True, False, True],
        }
    )
    if ending == "csv":
        rows = ["1.234,50;13,5%;31.01.2020;007;TRUE", "k.A.;7%;15.02.2020;120;FALSE", "20,00;20%;;010;TRUE"]
        path.write_text("\n".join([";".join(typed), *rows]))
    else:
        (typed.to_excel if ending == "xlsx" else typed.to_parquet)(path, index=False)
    table = table_of(path, missing_values=["k.A."])
    assert computed(table, "amount * rate") == [1234.5 * 0.135, None, 4]
    assert computed(table, "opened - date '2020-01-01'") == [30, 45, None]
    assert computed(table, "branch") == ["007", "120", "010"]
    assert computed(table, "branch = '007' and staff") == [True, False, False]
    assert computed(table, "staff * 2") == [2, 0, 2]


def test_a_column_that_is_still_empty_is_of_any_kind():
    table = table_of({"opened": ["2020-01-31"] * 2, "defaulted": ["", "NA"], "label": ["a", None]})
    assert computed(table, "coalesce(defaulted <= opened, false)") == [False, False]
    assert computed(table, "coalesce(defaulted, label)") == ["a", None]
    assert computed(table, "defaulted - opened") == [None, None]
    assert computed(table, "defaulted / 2") == [None, None]
    assert computed(table, "ln(defaulted) + round(defaulted, 1)") == [None, None]
    assert computed(table, "defaulted") == [None, None]


def test_no_test_for_a_blank_is_silently_false():
    columns = {"closed": ["9999-12-31", "2020-01-31"], "note": ["", "late"], "income": [-1, 5]}
    table = table_of(columns, missing_values=[-1])
    assert computed(table, "note = ''") == computed(table, "closed is null") == [True, False]
    for condition in ("closed = '9999-12-31'", "closed <> date '9999-12-31'", "income = -1"):
        with pytest.raises(InputError, match=r"is read as missing\. Write IS NULL"):
            computed(table, condition)


def test_padded_amounts_are_ordered_as_numbers():
    table = table_of({"dpd": ["030", "000"], "before": ["9", "120"]})
    assert computed(table, "greatest(dpd, before)") == [30, 120]


def test_a_label_in_another_letter_case_than_the_files_is_asked_about():
    table = table_of({"status": ["Prepaid", "Current"]})
    with pytest.raises(InputError, match="tested for 'prepaid', but holds only 'Prepaid'"):
        holds(table, "status = 'prepaid'", KEY)
    assert holds(table, "lower(status) = 'prepaid'", KEY).tolist() == [True, False]


def test_rows_keep_their_order_across_many_batches():
    numbers = np.random.default_rng(0).permutation(300_000)
    assert np.array_equal(evaluate(table_of({"x": numbers}), "x + 1", KEY).to_numpy(), numbers + 1)


def nested(pattern, times):
    expression = "x"
    for _ in range(times):
        expression = pattern.format(expression)
    return expression


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("x / avg(x)", "aggregate"),
        ("count(*)", "aggregate"),
        ("geomean(x)", "not allowed"),
        ("lead(x) over (order by x)", "window"),
        ("row_number() over ()", "window"),
        ("(select 1)", "subquery"),
        ("(from range(3))", "subquery"),
        ("x in (values (1))", "subquery"),
        ("x from range(3)", "one expression"),
        ("x; set threads = 2", "one (SQL )?expression"),
        ("x, x", "one expression"),
        ("x limit 1", "one expression"),
        ("distinct x", "one expression"),
        ("x) + (x", "one SQL expression"),
        ("columns('x')", "Name each column"),
        ("unnest([1, 2])", "not allowed"),
        ("random()", "not allowed"),
        ("uuid()", "not allowed"),
        ("now()", "not allowed"),
        ("current_date", "run to run"),
        ("age(x)", "run to run"),
        ("getenv('HOME')", "not allowed|no function"),
        ("current_setting('threads')", "not allowed"),
        ("system.main.ln(x)", "plain call"),
        ("x::timestamptz", "casts to"),
        ("$1", "not allowed"),
        ("repeat('x', 2000000000)", "not allowed"),
        ("lpad(x, 2000000000, '0')", "could make text"),
        ("lpad(x, x, '0')", "written out"),
        ("lpad(x, 1000, '0')", "more than 200 characters"),
        pytest.param(nested("replace({}, '1', '1111111111')", 12), "could make text", id="growing text"),
        pytest.param(" + ".join(["length(lpad(x, 40000, '0'))"] * 50), "could make text", id="many long texts"),
        pytest.param(nested("nullif({}, 1)", 40), "too deeply", id="doubling call"),
        pytest.param(nested("case {} when 1 then 1 when 2 then 2 end", 40), "too deeply", id="doubling case"),
        pytest.param(nested("({})", 2000), "too deeply", id="brackets"),
        pytest.param(nested("{} + x", 500), "too deeply", id="long sum"),
        ("sqr(x)", "Did you mean 'sqrt'"),
        ("opened - interval 1 day - opened::timestamp", "date_diff"),
        ("opened * x", "'opened' holds dates, 'x' holds numbers"),
        ("make_date(2020, x, 1)", "from 'x' in row 2"),
    ],
)
def test_what_is_not_allowed_or_cannot_be_computed_is_refused_under_its_key(expression, message):
    with pytest.raises(InputError, match=message) as refusal:
        computed(table_of({"x": [1, 13, 2], "opened": ["2020-01-31"] * 3}), expression)
    assert refusal.value.key == KEY


def test_duckdb_itself_reaches_no_file_and_cannot_be_unlocked(tmp_path):
    note = tmp_path / "note.txt"
    note.write_text("private")
    statements = [f"from read_text('{note}')", f"copy (select 1) to '{tmp_path / 'out.csv'}'", f"load '{note}'"]
    for statement in [*statements, "set enable_external_access = true", "set memory_limit = '1TB'"]:
        with pytest.raises(duckdb.Error, match=r"disabled|locked"), engine.connect() as connection:
            connection.execute(statement).fetchall()
    assert not (tmp_path / "out.csv").exists()


def test_duckdb_calls_no_allowed_function_an_aggregate_or_volatile():
    query = "select function_name from duckdb_functions() where function_type = 'aggregate' or stability = 'VOLATILE'"
    with engine.connect() as connection:
        unsafe = {name for (name,) in connection.execute(query).fetchall()}
    assert {"sum", "random"} <= unsafe
    assert not unsafe & vocabulary.FUNCTIONS
