"""The files of SPSS, Stata, R and Spark, and those that are not read."""

import datetime
import gzip
import pickle
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

from pdbench.config.data import Source
from pdbench.data.parsing.features import read_feature, read_known_feature
from pdbench.data.parsing.ids import read_ids
from pdbench.data.parsing.levels import read_levels
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.schema.loans import SAS_MISSING, Feature
from pdbench.support.errors import InputError


def column(path, name="x", **options):
    return read_table(path, Wanted({name: ()}), Source(**options)).column(name)


WRITERS = {
    "sav": pyreadstat.write_sav,
    "zsav": lambda loans, path: pyreadstat.write_sav(loans, path, compress=True),
    "dta": pyreadstat.write_dta,
    "DTA": lambda loans, path: loans.to_stata(path, write_index=False, convert_dates={"opened": "td"}),
    "por": pyreadstat.write_por,
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_spss_and_stata_files_give_the_same_book(suffix, loans, read, contents, tmp_path):
    if suffix == "por":  # which holds only ASCII
        loans["region"] = loans["region"].str.replace("ô", "o")
    WRITERS[suffix](loans, path := tmp_path / f"loans.{suffix}")
    assert_frame_equal(contents(read(path)), contents(read(loans)))


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_codes_that_all_have_labels_are_a_category_and_others_stay_amounts(suffix, tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 3, np.nan], "income": [900, 999, 1500, 20]})
    labels = {"x": {1: "own", 2: "other", 3: "other"}, "income": {999: "refused"}}
    WRITERS[suffix](frame, path := tmp_path / f"loans.{suffix}", variable_value_labels=labels)
    assert read_feature(column(path))[1].tolist() == ["own", "other (2)", "other (3)", np.nan]
    assert read_feature(column(path, "income"))[1].tolist() == [900, 999, 1500, 20]
    on_codes = read_known_feature(column(path), Feature("x", "categorical"), ["1", "2", "3"])
    assert on_codes.tolist() == ["1", "2", "3", np.nan]


def test_each_file_of_a_folder_has_its_own_value_labels(tmp_path):
    for name, homes in {"a.dta": ["own", "rent"], "b.dta": ["rent"]}.items():  # rent is code 1, then code 0
        pd.DataFrame({"x": pd.Categorical(homes)}).to_stata(tmp_path / name)
    assert read_levels(column(tmp_path)).tolist() == ["own", "rent", "rent"]


@pytest.mark.parametrize(
    "target", ["bad", {"column": "bad", "bad": "Charged Off", "good": "Paid"}, {"column": "bad", "bad": 1, "good": 0}]
)
def test_an_outcome_with_value_labels_is_named_by_label_or_by_code(target, loans, read, tmp_path):
    labels = {"bad": {0: "Paid", 1: "Charged Off"}}
    pyreadstat.write_sav(loans, path := tmp_path / "loans.sav", variable_value_labels=labels)
    assert (read(path, target=target).loans.defaulted == read(loans).loans.defaulted).all()


def test_what_spss_declares_missing_is_missing_and_counted(tmp_path):
    frame = pd.DataFrame({"x": [5, -9, 997, 999, np.nan], "home": ["own", "?", "NA", "own", "own"]})
    ranges = {"x": [-9, {"lo": 997, "hi": 999}], "home": ["?"]}
    pyreadstat.write_sav(frame, path := tmp_path / "loans.sav", missing_ranges=ranges)
    np.testing.assert_array_equal(read_feature(column(path))[1], [5, *[np.nan] * 4])
    assert column(path).table.changes == {"x: values that the file declares missing": 3}
    assert read_levels(column(path, "home")).tolist() == ["own", np.nan, "NA", "own", "own"]


def test_statas_extended_missing_values_stay_apart(tmp_path):
    frame, path = pd.DataFrame({"x": [1.5, "a", "z", 40.0]}), tmp_path / "loans.dta"
    pyreadstat.write_dta(frame, path, missing_user_values={"x": ["a", "z"]}, variable_value_labels={"x": {"a": "no"}})
    feature, values = read_feature(column(path))
    assert values.tolist() == [1.5, SAS_MISSING[".A"], SAS_MISSING[".Z"], 40] and len(feature.special) == 2


@pytest.mark.parametrize(
    ("unit", "day"),
    {
        "tc": "2020-08-13",
        "td": "1959-12-30",
        "tw": "2020-01-15",
        "tm": "2020-08",
        "tq": "1959-10",
        "th": "2020-07",
    }.items(),
)
def test_stata_counts_dates_in_many_units(unit, day, tmp_path):
    frame = pd.DataFrame({"x": pd.to_datetime([day, None])})
    frame.to_stata(path := tmp_path / "loans.dta", convert_dates={"x": unit})
    assert column(path).values.to_pylist() == [day if unit == "tm" else pd.Timestamp(day), None]


def test_ids_that_stata_stored_as_short_floats_are_refused(tmp_path):
    pd.DataFrame({"x": np.float32([123_456_789, 123_456_790])}).to_stata(path := tmp_path / "loans.dta")
    with pytest.raises(InputError, match="'x' must hold whole ids"):
        read_ids(column(path))


@pytest.mark.parametrize("shown_as", ["DTI.", "DTIFMT.", "DATEBAND.", "YYMMFLAG8.", "JULIANA.", "WORDDATA.", "BEST12."])
def test_a_sas_format_that_only_starts_like_a_dates_holds_numbers(shown_as, tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [20.5]}), path := tmp_path / "x.xpt", variable_format={"x": shown_as})
    assert column(path).values.to_pylist() == [20.5]


@pytest.mark.parametrize(
    ("shown_as", "count"),
    {"YYMMDD10.": 2, "DDMMYYP10.": 2, "E8601DA.": 2, "YYQ6.": 2, "DATETIME22.3": 172_800, "DTDATE9.": 172_800}.items(),
)
def test_sas_formats_of_days_and_of_seconds_are_told_apart(shown_as, count, tmp_path):
    pyreadstat.write_xport(pd.DataFrame({"x": [count]}), path := tmp_path / "x.xpt", variable_format={"x": shown_as})
    assert column(path).values.to_pylist() == [datetime.datetime(1960, 1, 3)]


def test_int96_timestamps_are_instants_in_utc_however_far_off(tmp_path):
    instants = [
        datetime.datetime(*each, tzinfo=datetime.UTC) for each in ((9999, 12, 31), (1, 1, 1), (2020, 1, 31, 23))
    ]
    pq.write_table(pa.table({"x": instants}), path := tmp_path / "x.parquet", flavor="spark", store_schema=False)
    assert pq.read_metadata(path).schema.column(0).physical_type == "INT96"
    assert column(path).values.to_pylist() == instants


def test_times_of_several_zones_keep_their_own_days(tmp_path):
    midnights = [pd.Timestamp("2020-02-01", tz=zone) for zone in ("America/New_York", "Asia/Tokyo", None)]
    for at, midnight in enumerate(midnights):
        pd.DataFrame({"x": [midnight]}).to_parquet(tmp_path / f"{at}.parquet")
    for source in (tmp_path, pd.DataFrame({"x": midnights})):
        assert [text[:16] for text in column(source).values.to_pylist()] == ["2020-02-01 00:00"] * 3


def r_vector(kind, cells, **attributes):
    """Return a vector in R's text format, as `saveRDS(ascii = TRUE)` writes it. A list's cells are vectors."""
    flags = {"logical": 10, "integer": 13, "double": 14, "character": 16, "list": 19}[kind]
    if kind == "character":
        cells = ["9\n-1" if cell is None else f"262153\n{len(cell)}\n{cell}" for cell in cells]
    lines = [flags + 512 * bool(attributes) + 256 * ("class_" in attributes), len(cells)]
    lines += ["NA" if cell is None else cell for cell in cells]
    for name, value in attributes.items():
        name = name.rstrip("_").replace("_", ".")
        vector = value if isinstance(value, str) else r_vector("character", value)
        lines += [1026, 1, 262153, len(name), name, vector]
    return "\n".join(map(str, [*lines, 254] if attributes else lines))


def rds(path, *columns, names=("x",)):
    rows = r_vector("integer", [None, -2])
    frame = r_vector("list", columns, names=names, class_=["tbl_df", "tbl", "data.frame"], row_names=rows)
    path.write_bytes(gzip.compress(f"A\n2\n262400\n131840\n{frame}\n".encode()))
    return path


TOKYO = {"class_": ["POSIXct", "POSIXt"], "tzone": ["Asia/Tokyo"]}
R_COLUMNS = {
    "logical": (r_vector("logical", [1, None]), True),
    "integer": (r_vector("integer", [7, None]), 7),
    "double": (r_vector("double", [0.5, None]), 0.5),
    "text": (r_vector("character", ["NA", None]), "NA"),
    "factor": (r_vector("integer", [2, None], levels=["own", "rent"], class_=["ordered", "factor"]), "rent"),
    "Date": (r_vector("double", [18292, None], class_=["Date"]), pd.Timestamp("2020-01-31")),
    "IDate": (r_vector("integer", [18292, None], class_=["IDate", "Date"]), pd.Timestamp("2020-01-31")),
    "POSIXct": (r_vector("double", [54_000, None], **TOKYO), pd.Timestamp("1970-01-02", tz="Asia/Tokyo")),
    "difftime": (r_vector("double", [2, None], class_=["difftime"], units=["weeks"]), pd.Timedelta(days=14)),
    "integer64": (r_vector("double", [2.0, -0.0], class_=["integer64"]), 2**62),
}


@pytest.mark.parametrize("kind", R_COLUMNS)
def test_each_kind_of_r_column_keeps_its_meaning_and_its_na(kind, tmp_path):
    vector, first = R_COLUMNS[kind]
    assert column(rds(tmp_path / "loans.rds", vector)).values.to_pylist() == [first, None]


def test_r_columns_that_are_twins_or_lists_are_refused(tmp_path):
    one = r_vector("integer", [1, 2])
    with pytest.raises(InputError, match="columns 1 and 2"):
        column(rds(tmp_path / "loans.rds", one, one, names=["x", "x"]))
    with pytest.raises(InputError, match="holds a list"):
        column(rds(tmp_path / "loans.rds", r_vector("list", [one, one])))


def test_an_r_workspace_gives_the_data_frame_with_the_columns(loans, read, refusal, contents, tmp_path):
    import rdata

    plain = loans.astype({"opened": str}).astype({"opened": object, "loan_id": object, "region": object})
    objects = {"seed": 1, "lookup": pd.DataFrame({"code": np.arange(500.0)}), "loans": plain}
    rdata.write_rda(path := tmp_path / "work.RData", objects, compression="xz")
    assert_frame_equal(contents(read(path)), contents(read(loans)))
    rdata.write_rda(path, objects | {"sample": plain[:30]})
    assert "the data frames 'loans', 'sample'" in refusal(path)
    assert read(path, sheet="sample").rows_read == 30
    rdata.write_rda(path, {"seed": 1})
    assert "holds no data frame" in refusal(path)


def test_without_its_extra_an_r_file_says_what_to_install(refusal, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rdata", None)
    assert "pip install 'pdbench[r]'" in refusal(rds(tmp_path / "loans.rds", r_vector("integer", [1, 2])))


def to_sqlite(loans, path):
    with closing(sqlite3.connect(path)) as database:
        loans.to_sql("loans", database)


OTHERS = {
    "loans.db": (to_sqlite, "is an SQLite database"),
    "loans.parquet": (to_sqlite, "starts as an SQLite database"),
    "loans.pkl": (lambda loans, path: path.write_bytes(pickle.dumps(loans)), "is a Python pickle"),
    "loans.json": (lambda loans, path: loans.to_json(path, orient="records", date_format="iso"), "is a JSON file"),
    "loans.xls": (lambda loans, path: loans.to_html(path), "starts as an XML or HTML file"),
    "loans.csv": (pd.DataFrame.to_parquet, "ends in .parquet"),
    "loans.dat": (pyreadstat.write_sav, "holds an SPSS file"),
    "loans.dta.gz": (lambda loans, path: loans.to_stata(path), "holds a Stata file"),
    "loans.txt": (lambda loans, path: loans.to_csv(path, compression="gzip"), "ends in .gz"),
    "loans.bin": (lambda loans, path: path.write_bytes(loans[["pd", "bad"]].to_records().tobytes()), "a binary file"),
}


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_that_is_not_read_is_called_what_it_is(name, loans, refusal, tmp_path):
    write, said = OTHERS[name]
    write(loans, path := tmp_path / name)
    assert said in refusal(path) and "encoding" not in refusal(path)


LOGS = {"Delta": "_delta_log/0.json", "Hudi": ".hoodie/hoodie.properties", "Iceberg": "metadata/v1.metadata.json"}


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize(
    "named", ["lake", "lake/t", "lake/t/data", "lake/t/*/*.parquet", "lake/t/data/0.parquet", "to"]
)
def test_a_table_with_a_log_of_deleted_rows_is_refused_from_any_path(kind, named, loans, refusal, tmp_path):
    for file in (tmp_path / "lake/t" / LOGS[kind], tmp_path / "lake/t/data/0.parquet"):
        file.parent.mkdir(parents=True)
        loans.to_parquet(file)
    (tmp_path / "to").symlink_to(tmp_path / "lake/t/data")
    assert f"{kind} table" in refusal(tmp_path / named)


@pytest.mark.parametrize("copy", ["loans.csv.gz", "loans.parquet", "mine.dta"])
def test_a_folder_that_may_hold_its_loans_twice_is_asked_about(copy, loans, read, refusal, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / copy).touch()
    assert "may hold the same loans" in refusal(tmp_path) and "/*.csv`" in refusal(tmp_path)
    assert read(tmp_path / "*.csv").rows_read == 120


def test_numbered_parts_are_no_copies(loans, read, tmp_path):
    for at in (0, 1):
        loans[at::2].to_csv(tmp_path / f"loans.{at}.gz", index=False)
    assert read(tmp_path).rows_read == 120
