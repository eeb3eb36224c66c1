import datetime
import hashlib
import re
import struct

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pandas.testing import assert_frame_equal

import unwritten
from pdbench.config import limits, load_config
from pdbench.config.data import Source
from pdbench.data import read_book
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.schema.loans import SAS_MISSING


def text(loans, **options):
    return loans.to_csv(index=False, lineterminator="\n", **options)


def shown(loans, **formats):
    return loans.assign(**{name: loans[name].map(show, na_action="ignore") for name, show in formats.items()})


def continental(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


TEXTS = {
    "clean": text,
    "semicolons and decimal commas": lambda loans: text(loans, sep=";", decimal=","),
    "quoted decimal commas": lambda loans: text(loans, decimal=","),
    "tabs": lambda loans: text(loans, sep="\t"),
    "bars": lambda loans: text(loans, sep="|"),
    "Windows line ends": lambda loans: text(loans).replace("\n", "\r\n"),
    "a title": lambda loans: 'Extract of "bad" loans, final\n\nregion,all\n' + text(loans),
    "empty rows": lambda loans: text(loans).replace("\n00007", "\n\n,,,,,,,\n  \n00007") + "\n\n",
    "headers in capitals": lambda loans: text(loans.rename(columns=lambda name: f" {name.upper().replace('_', ' ')} ")),
    "a wrapped header": lambda loans: text(loans.rename(columns={"loan_id": "loan\nid"})),
    "padded values": lambda loans: text(shown(loans, region=" {} ".format, term=" {}".format, bad="{} ".format)),
    "padded ids": lambda loans: text(shown(loans, loan_id="{}  ".format)),
    "no-break spaces": lambda loans: text(loans).replace("North East", "North\u00a0East"),
    "text padded with NULs": lambda loans: text(loans).replace("North East", "North East\0\0"),
    "percentages": lambda loans: text(shown(loans, rate="{:.1%}".format, pd="{:.2%}".format)),
    "dollars": lambda loans: text(shown(loans, income="${:,.2f}".format)),
    "continental amounts": lambda loans: text(shown(loans, income=continental), sep=";", decimal=","),
    "R's NA": lambda loans: text(loans, na_rep="NA"),
    "whole numbers as floats": lambda loans: text(loans.astype({"term": float, "bad": float})),
    "true and false": lambda loans: text(shown(loans, bad={0: "FALSE", 1: "TRUE"}.get)),
    "free text over lines": lambda loans: text(loans.assign(note='said "no",\nthen left')),
    **{
        layout: lambda loans, layout=layout: text(loans, date_format=layout)
        for layout in ("%d%b%Y", "%Y%m%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%Y", "%Y-%m-%dT23:30:00-05:00")
    },
}


@pytest.mark.parametrize("form", TEXTS)
def test_text_as_people_save_it_gives_the_clean_book(form, loans, read, contents, tmp_path):
    (path := tmp_path / "loans.csv").write_bytes(TEXTS[form](loans).encode())
    book = read(path)
    assert_frame_equal(contents(book), contents(read(loans)), check_exact=True)
    assert (book.rows_read, book.exclusions) == (len(loans), {})
    assert list(book.loans.row) == list(read(loans).loans.row)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_each_usual_encoding_is_read_unasked(encoding, loans, read, contents, tmp_path):
    loans["region"] = loans["region"].replace("North East", "“½ €” — ß")
    (path := tmp_path / "loans.csv").write_bytes(text(loans, sep=";").encode(encoding))
    assert_frame_equal(contents(read(path)), contents(read(loans)))


@pytest.mark.parametrize(("encoding", "said"), {"utf-8": "UTF-8", "utf-16": "UTF-16", "cp1252": "Windows-1252"}.items())
def test_an_encoding_is_a_finding_only_where_it_was_assumed(encoding, said, loans, read, tmp_path):
    def findings(loans, **keys):
        (path := tmp_path / "loans.csv").write_bytes(text(loans).encode(encoding))
        return [each.message for each in read(path, **keys).findings if each.kind == "encoding"]

    assert f"read as {said}" in findings(loans)[0]
    assert findings(loans, encoding=encoding) == findings(loans.assign(region="plain")) == []


def test_a_letter_far_down_the_file_and_split_between_two_blocks_settles_the_encoding(tmp_path):
    above = b"x\n" + (b"a" * 1023 + b"\n") * (limits.LINE_BYTES // 1024 - 1)
    (path := tmp_path / "x.csv").write_bytes(above.ljust(limits.LINE_BYTES - 1, b"b") + "é\n".encode())
    assert read_table(path, Wanted({"x": ()}), Source()).column("x").values[-1].as_py().endswith("bé")


def test_another_encoding_can_be_named(loans, read, tmp_path):
    (path := tmp_path / "loans.csv").write_bytes(text(loans.assign(region="Łódź")).encode("cp1250"))
    assert list(read(path, encoding="cp1250").loans.segments["region"].categories) == ["Łódź"]


def test_utf_16_with_no_byte_order_mark_is_asked_about(loans, read, refusal, contents, tmp_path):
    (path := tmp_path / "loans.csv").write_bytes(text(loans).encode("utf-16-le"))
    assert "`encoding: utf-16-le`" in refusal(path)
    assert_frame_equal(contents(read(path, encoding="utf-16-le")), contents(read(loans)))


WRITERS = {
    **dict.fromkeys(("csv.gz", "csv.bz2", "csv.xz", "csv.zip"), lambda loans, path: loans.to_csv(path, index=False)),
    "parquet": lambda loans, path: loans.astype({"region": "category"}).to_parquet(path, row_group_size=50),
    "parquet.gzip": lambda loans, path: loans.to_parquet(path, compression="gzip"),
    **dict.fromkeys(("feather", "ftr"), pd.DataFrame.to_feather),
    "xlsx": lambda loans, path: loans.to_excel(path, index=False, startrow=3, startcol=1),
    "xpt": lambda loans, path: pyreadstat.write_xport(loans, path, variable_format={"opened": "DATETIME20."}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_book(suffix, loans, read, contents, tmp_path):
    WRITERS[suffix](loans, path := tmp_path / f"loans.{suffix}")
    book = read(path)
    assert_frame_equal(contents(book), contents(read(loans)))
    assert (
        book.files
        == {str(path.resolve()): hashlib.sha256(path.read_bytes()).hexdigest()}
        == {str(path.resolve()): book.sha256}
    )


@pytest.mark.parametrize("name", ["[2020] loans", "[2020] loans/part-*"])
def test_a_folder_or_glob_is_one_book_whatever_each_files_format(name, loans, read, contents, tmp_path):
    (folder := tmp_path / "[2020] loans").mkdir()
    loans[:50].to_parquet(folder / "part-1.parquet")
    loans[50:].iloc[:, ::-1].to_csv(folder / "part-2.csv", index=False)
    (folder / "_SUCCESS").touch()
    book = read(tmp_path / name)
    assert_frame_equal(contents(book), contents(read(loans)))
    assert len(book.files) == 2


def test_a_partitioned_folder_gives_back_its_partition_column(loans, read, contents, tmp_path):
    loans.to_parquet(tmp_path / "loans", partition_cols=["region"])
    assert_frame_equal(contents(read(tmp_path / "loans")), contents(read(loans)))


def test_a_folders_txt_files_are_data_only_where_it_has_no_other(loans, read, tmp_path):
    loans.to_csv(tmp_path / "all.txt", index=False, sep="\t")
    assert read(tmp_path).rows_read == 120
    loans[:50].to_csv(tmp_path / "some.csv", index=False)
    assert read(tmp_path).rows_read == 50


def test_an_error_in_a_folder_names_the_file(loans, refusal, tmp_path):
    loans[:50].to_csv(tmp_path / "a.csv", index=False)
    loans[50:].assign(bad=[0, 7] + [0] * 68).to_csv(tmp_path / "b.csv", index=False)
    assert "'7' in row 3 of b.csv" in refusal(tmp_path)


def test_the_sheet_with_the_columns_is_found_and_two_are_asked_about(loans, read, refusal, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "loans.xlsx") as workbook:
        pd.DataFrame({"notes": ["none"] * 500}).to_excel(workbook, sheet_name="Cover")
        loans.to_excel(workbook, sheet_name="All")
    assert read(path).rows_read == 120
    with pd.ExcelWriter(path, mode="a", engine="openpyxl") as workbook:
        loans[:30].to_excel(workbook, sheet_name="Sample")
    assert "`sheet: All`" in refusal(path)
    assert read(path, sheet="Sample").rows_read == 30
    assert "Did you mean 'Sample'?" in refusal(path, sheet="Sampel")


def test_a_workbook_column_may_mix_typed_cells_and_text(loans, read, contents, tmp_path):
    loans.to_excel(path := tmp_path / "loans.xlsx", index=False, na_rep="NA")
    workbook = openpyxl.load_workbook(path)
    for cell in (workbook.active["B2"], workbook.active["E2"]):
        cell.value = str(cell.value)
    workbook.save(path)
    assert_frame_equal(contents(read(path)), contents(read(loans)))


def test_a_workbooks_error_cells_are_read_as_its_csv_export_would_be(loans, read, refusal, tmp_path):
    loans.to_excel(path := tmp_path / "loans.xlsx", index=False)
    workbook = openpyxl.load_workbook(path)
    workbook.active["D3"], workbook.active["D5"] = "#N/A", "#DIV/0!"
    assert workbook.active["D5"].data_type == "e"
    workbook.save(path)
    assert "'rate' must hold numbers, but 1 of 120 values does not ('#DIV/0!' in row 5)" in refusal(path)
    assert read(path, missing_values=["#DIV/0!"]).changes == {"rate: markers such as NA read as missing": 2}


@pytest.mark.parametrize("shown_as", ["DATE9.", "MONYY7.", "YYMMN6."])
def test_sas_dates_are_days_since_1960(shown_as, loans, read, tmp_path):
    days = (loans["opened"] - datetime.datetime(1960, 1, 1)).dt.days.astype(float)
    pyreadstat.write_xport(
        loans.assign(opened=days), path := tmp_path / "loans.xpt", variable_format={"opened": shown_as}
    )
    assert (read(path).loans.date == read(loans).loans.date).all()


def test_a_ragged_row_is_named_and_never_padded(loans, refusal, tmp_path):
    (path := tmp_path / "loans.csv").write_text("Title\n" + text(loans).replace("\n00009,", "\n\n"), "utf-8")
    assert "must have the header's 8 fields, but row 13 has 7" in refusal(path)


def test_a_file_of_nothing_but_ragged_rows_is_refused(loans, refusal, tmp_path):
    (path := tmp_path / "loans.csv").write_text(text(loans[:1]) + "1,2\n" * 5000, "utf-8")
    assert "row 3 has 2" in refusal(path)


@pytest.mark.parametrize("footer", ["Total,,,,,,,", "120 rows selected", ",,,,,,,31", ",,{total},,,,,"])
def test_a_footer_is_refused_until_the_config_counts_it(footer, loans, read, refusal, contents, tmp_path):
    (path := tmp_path / "loans.csv").write_text(
        f"{text(loans)}{footer.format(total=loans['income'].sum())}\n\n", "utf-8"
    )
    assert "row 122" in refusal(path) and "`footer_rows: 1`" in refusal(path)
    assert_frame_equal(contents(read(path, footer_rows=1)), contents(read(loans)))


def test_a_total_is_refused_above_the_loans_and_before_a_note(loans, refusal, tmp_path):
    (path := tmp_path / "loans.csv").write_text(f"{text(loans)}Total,,,,,,,\nConfidential,,,,,,,\n", "utf-8")
    assert "row 122 of loans.csv is a total" in refusal(path)
    path.write_text(text(loans).replace("\n", "\nTotal,,,,,,,\n", 1), "utf-8")
    assert "row 2 of loans.csv is a total" in refusal(path)


def test_a_quote_that_swallows_rows_is_refused(loans, refusal, tmp_path):
    notes = ["fine"] * 100 + ["OPEN"] + ["fine"] * 19
    (path := tmp_path / "loans.csv").write_text(text(loans.assign(note=notes)).replace("OPEN", '"late'), "utf-8")
    assert "quote opened in row 102" in refusal(path)


@pytest.mark.parametrize("suffix", ["csv.gz", "csv.zip", "parquet", "feather", "xlsx", "xpt"])
def test_a_damaged_file_is_a_message(suffix, loans, refusal, tmp_path):
    WRITERS[suffix](loans, path := tmp_path / f"loans.{suffix}")
    path.write_bytes(path.read_bytes()[:300])
    assert refusal(path).startswith(f"data.path: loans.{suffix} cannot be read")


def test_absent_empty_and_doubled_things_are_named(loans, refusal, tmp_path):
    path = tmp_path / "loans.csv"
    assert "no data file was found" in refusal(path)
    path.touch()
    assert "is empty" in refusal(path)
    path.write_text(text(loans[:0]))
    assert "no rows" in refusal(path)
    assert (
        refusal(loans, features=["incme"])
        == "data.features[0]: the DataFrame has no column 'incme'. Did you mean 'income'?"
    )
    assert "Write a list in brackets, as in [income, rate]" in refusal(loans, features="income, rate")
    assert "columns 3 and 9" in refusal(pd.concat([loans, loans["income"]], axis=1))


def undated(path, target, features):
    champion = {"name": "scorecard", "type": "woe_logistic"}
    data = {"path": str(path), "target": target, "features": features}
    return read_book(load_config({"data": data, "split": {"random": 0.3}, "champion": champion}))


def test_the_two_hmeq_files_give_the_same_loans_in_the_same_order(real_data, contents):
    features = list(pd.read_csv(real_data / "hmeq.csv", nrows=1))[1:]
    sas, csv = (undated(real_data / name, "BAD", features) for name in ("hmeq.sas7bdat", "hmeq.csv"))
    assert (sas.loans.row == csv.loans.row).all() and sas.loans.defaulted.sum() == 1189
    assert_frame_equal(contents(sas), contents(csv), rtol=1e-9)  # the CSV holds 11 digits


def test_sas_special_missing_values_stay_apart(real_data, tmp_path):
    content = (real_data / "hmeq.sas7bdat").read_bytes()
    for mortgage, tag in ((25860.0, 2), (70053.0, 27)):  # a special value is a NaN that carries its letter
        content = content.replace(struct.pack("<d", mortgage), bytes([0, 0, 0, 0, 0, 255 - tag, 255, 255]), 1)
    (path := tmp_path / "hmeq.sas7bdat").write_bytes(content)
    book = undated(path, "BAD", ["MORTDUE"])
    values = book.features.window(np.argsort(book.loans.row), ["MORTDUE"])["MORTDUE"]
    assert list(values[:3]) == [SAS_MISSING[".A"], SAS_MISSING[".Z"], 13500.0] and values.isna().sum() == 518
    assert book.features.described["MORTDUE"].special == (SAS_MISSING[".A"], SAS_MISSING[".Z"])


def test_a_sas7bdat_column_with_a_date_format_holds_days_since_1960(real_data, tmp_path):
    # No library writes this format, so LOAN, the second column, is given the format MONYY by hand.
    content = bytearray((real_data / "hmeq.sas7bdat").read_bytes().replace(b"DEROG", b"MONYY", 1))
    formats = [match.start() for match in re.finditer(rb"\xfe\xfb\xff\xff", content)]
    name = content.index(b"MONYY") - content.index(b"\xfd\xff\xff\xff") - 4
    struct.pack_into("<3H", content, formats[-2] + 34, 0, name, 5)
    (path := tmp_path / "hmeq.sas7bdat").write_bytes(content)
    champion = {"name": "scorecard", "type": "woe_logistic"}
    data = {"path": str(path), "target": "BAD", "date": "LOAN", "features": ["CLAGE"]}
    loans = read_book(load_config({"data": data, "split": {"random": 0.3}, "champion": champion})).loans
    days = pd.read_csv(real_data / "hmeq.csv")["LOAN"].to_numpy()
    assert (loans.date == np.datetime64("1960-01-01") + days[loans.row].astype("m8[D]")).all()


def test_the_taiwan_workbook_is_read_from_its_second_row(real_data):
    book = undated(real_data / "taiwan_cards.xlsx", "default payment next month", ["LIMIT_BAL", "pay_0"])
    assert (len(book.loans), book.loans.defaulted.sum()) == (30_000, 6_636)


def test_sba_categories_that_are_partly_digits_are_categories(real_data):
    target = {"column": "LoanStatus", "bad": "chgoff", "good": "pif"}
    book = undated(real_data / "sba_504.csv.gz", target, ["DeliveryMethod", "GrossApproval"])
    assert [feature.kind for feature in book.features.described.values()] == ["categorical", "numeric"]
    assert book.loans.defaulted.sum() == 8_982


def test_a_study_of_either_hmeq_file_gives_the_same_figures(real_data):
    def metrics(name):
        data = {"path": str(real_data / name), "target": "BAD", "features": ["CLAGE", "DEBTINC", "DELINQ", "JOB"]}
        study = {"data": data, "split": {"random": 0.3}, "champion": {"name": "scorecard", "type": "woe_logistic"}}
        return unwritten.study(load_config(study), fresh=True).metrics

    assert_frame_equal(metrics("hmeq.sas7bdat"), metrics("hmeq.csv"), rtol=1e-9)
