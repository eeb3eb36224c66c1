import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import pdbench
import unwritten
from capped import run_capped
from pdbench.metrics.disclosure import shown_cells


def loans(rows=4_000):
    rng = np.random.default_rng(0)
    x = rng.normal(size=rows)
    book = {"x": x, "old": expit(-2.2 + x), "bad": rng.random(rows) < expit(-2.2 + x), "who": np.arange(rows)}
    book["day"] = pd.Timestamp("2019-01-01") + pd.to_timedelta(np.arange(rows) * 1461 // rows, "D")
    return pd.DataFrame(book | {"employer": rng.choice(["large", "middling", "small"], rows, p=[0.6, 0.3, 0.1])})


def compare(book, **options):
    return pdbench.compare(book, target="bad", champion="old", challengers=[], segments="employer", **options)


def segments(results):
    rows = results.metrics.query("segment_by == 'employer' and fold == 'pooled'")
    return dict(zip(rows["segment"], rows["n"], strict=True))


def test_a_level_of_one_obligor_is_in_no_published_file_however_many_rows_it_has(tmp_path):
    book = loans()
    book.loc[book.index % 100 == 0, ["employer", "who"]] = "Acme Trust", -1
    config = {
        "data": {"date": "day", "target": "bad", "obligor": "who", "observed_until": "2025-01", "segments": "employer"},
        "split": {"test_from": "2021-01-01", "test_months": 12, "folds": 2},
        "champion": {"name": "old", "type": "scored", "column": "old"},
        "challengers": [{"name": "card", "type": "woe_logistic", "features": ["x", "employer"]}],
    }
    results = pdbench.run(config, book, out=tmp_path / "run", mlflow=False)
    tables = [results.metrics, results.curves, *results.tables.values()]
    published = [table.to_csv() for table in tables] + [str(results.manifest), str(results.verdict)]
    assert not any("Acme" in text for text in [*published, (results.folder / "report.html").read_text("utf-8")])
    assert (results.predictions["employer"] == "Acme Trust").any()


def test_rare_levels_are_pooled_and_the_others_are_as_they_were():
    book = loans()
    book.loc[:11, "employer"] = [f"firm {number}" for number in range(12)]
    results = compare(book)
    assert segments(results) == book["employer"][12:].value_counts().to_dict() | {"(rare levels)": 12}
    assert any("12 of the levels of employer" in each["message"] for each in results.manifest["findings"])


def test_one_rare_level_cannot_be_had_by_taking_the_others_from_the_whole():
    book = loans()
    book.loc[0, "employer"] = "Acme"
    counts = book["employer"].value_counts()
    expected = {"large": counts["large"], "middling": counts["middling"], "small + (rare levels)": counts["small"] + 1}
    assert segments(compare(book)) == expected


def test_a_cohort_of_a_few_obligors_is_joined_to_its_neighbour():
    book = loans()
    book.loc[0, "day"] = pd.Timestamp("2018-06-01")
    results = compare(book, date="day", observed_until="2025-01", evaluation={"cohorts": {"period": "year"}})
    cohorts = results.tables["cohorts"].query("model == 'old' and segment_by == 'all' and cohort != 'all'")
    assert cohorts["cohort"].tolist() == ["2018 to 2019", "2020", "2021", "2022"]
    assert cohorts["n"].sum() == len(book)
    assert min(table["n"].min() for table in (results.tables["cohorts"], results.tables["periods"])) >= 10


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from([0, 1, 4, 9, 10, 30]), min_size=4, max_size=4), min_size=2, max_size=5))
def test_no_shown_cell_and_no_remainder_of_a_total_holds_under_ten_obligors(table):
    sizes = np.array(table)
    times, levels = (
        pd.Categorical.from_codes(np.repeat(index.ravel(), sizes.ravel()), range(count))
        for index, count in zip(np.indices(sizes.shape), sizes.shape, strict=True)
    )
    shown = shown_cells(times, levels, None)
    assert (sizes[shown] >= 10).all()
    for line, seen in [*zip(sizes, shown, strict=True), *zip(sizes.T, shown.T, strict=True)]:
        assert not (seen.any() and 0 < line[~seen].sum() < 10)
    if not ((sizes > 0) & (sizes < 10)).any():
        assert (shown == (sizes > 0)).all()


def many_segments(rows, risk):
    rng = np.random.default_rng(0)
    book = pd.DataFrame({f"s{number}": rng.integers(0, 500, rows) for number in range(20)})
    pds = expit(risk + rng.normal(size=rows))
    return book.assign(bad=rng.random(rows) < pds, old=pds), list(book)


def test_more_segments_that_can_be_judged_than_can_be_measured_are_refused_by_check():
    book, columns = many_segments(60_000, 0.0)
    champion, challenger = ({"name": name, "type": "scored", "column": "old"} for name in ("old", "new"))
    config = {"data": {"target": "bad", "segments": columns}, "champion": champion, "challengers": [challenger]}
    with pytest.raises(pdbench.InputError, match=r"data\.segments: make 10,000 slices"):
        pdbench.check(config, book)


def test_twenty_columns_of_five_hundred_thin_levels_are_cheap(tmp_path):
    book, columns = many_segments(30_000, -3.0)
    book.assign(day=pd.Timestamp("2019-01-01") + pd.to_timedelta(book.index % 1_000, "D")).to_parquet(
        tmp_path / "loans.parquet"
    )
    data = {"path": "loans.parquet", "target": "bad", "date": "day", "observed_until": "2025-01", "segments": columns}
    config = {"data": data, "champion": {"name": "old", "type": "scored", "column": "old"}}
    (tmp_path / "study.yaml").write_text(json.dumps(config))
    done = run_capped("-m", "pdbench", "run", "study.yaml", "--no-mlflow", "--out", "run", cwd=tmp_path, seconds=90)
    assert done.returncode == 0, done.stderr
    shown = pdbench.load(tmp_path / "run").metrics.query(
        "metric == 'gini' and model == 'old' and segment_by in @columns"
    )
    assert len(shown) < 600 and (shown.groupby("segment_by")["n"].sum() == len(book)).all()


def test_a_champions_grade_of_one_customer_is_set_apart_by_no_table_or_curve():
    book = loans().assign(amount=1_000.0)
    book["grade"] = pd.qcut(book["old"], 3, labels=list("ABC")).astype(str)
    book.loc[book["bad"].idxmax(), ["grade", "amount"]] = "D", 765_432
    champion = {
        "name": "old",
        "type": "scored",
        "column": "grade",
        "kind": "grade",
        "scale": {"A": 0.03, "B": 0.1, "C": 0.25, "D": 0.6},
    }
    results = unwritten.study(
        pdbench.load_config({"data": {"target": "bad", "exposure": "amount", "lgd": 1}, "champion": champion}), book
    )
    assert results.tables["grades"].query("model == 'old'")["grade"].tolist() == ["A", "B", "C + D"]
    assert results.curves.query("curve == 'reliability'")["n"].min() >= 10
    steps = results.curves.query("curve == 'profit_by_cutoff'").groupby("model")["y"].diff().dropna()
    assert not np.isclose(steps, -765_432).any()
