"""Small files that would fill the memory if they were read as they ask to be."""

import bz2
import gzip
import lzma
import struct
import zipfile

import openpyxl
import pyarrow as pa
import pytest

from capped import run_capped
from pdbench.data.sources.extents import measure_sheets
from pdbench.support.errors import InputError

HEADER = b"pd,bad\n0.1,0\n0.2,1\n"
READ = """
import sys
from pdbench.config.data import Source
from pdbench.data.sources.files import read_table
from pdbench.data.sources.header import Wanted
from pdbench.support.errors import InputError
for path in sys.argv[1:]:
    try:
        table = read_table(path, Wanted({"pd": (), "bad": ()}), Source())
        print(table.rows, "rows", *(finding.message for finding in table.findings))
    except InputError as error:
        print(error)
"""


def outcomes(*paths):
    done = run_capped("-c", READ, *paths, megabytes=700, seconds=30)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def packed(path, filler, megabytes=2_000):
    """Each of these formats may be several packed pieces end to end, so only one megabyte is packed."""
    zstandard = pa.Codec("zstd").compress
    pack = {".bz2": bz2.compress, ".xz": lzma.compress, ".zst": zstandard}.get(path.suffix, gzip.compress)
    path.write_bytes(bytes(pack(HEADER)) + bytes(pack(filler * (10**6 // len(filler)))) * megabytes)
    return path


def test_blank_lines_are_refused_however_they_are_packed(tmp_path):
    paths = [packed(tmp_path / f"loans.csv.{suffix}", b"\n") for suffix in ("gz", "bz2", "xz", "zst")]
    (plain := tmp_path / "loans.csv").write_bytes(HEADER + b"\r\n" * 10**7)
    with zipfile.ZipFile(tmp_path / "loans.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(plain, "loans.csv")
    said = outcomes(*paths, plain, tmp_path / "loans.zip")
    assert ["more empty rows than the limit" in each for each in said] == [True] * 6


def test_other_fillers_are_refused_too(tmp_path):
    fillers = {
        b",\n": "more empty rows",
        b'"",""\r': "more empty rows",
        b"  \n": "more empty rows",
        b"x": "a line over the limit",
        b",": "a line over the limit",
        b"0,0\n": "unpacks to over the limit",
        b"," * 9_999 + b"\n": "unpacks to over the limit",
    }
    paths = [packed(tmp_path / f"{at}.csv.gz", filler, 300) for at, filler in enumerate(fillers)]
    paths += [packed(tmp_path / "loans.rds", b"\0", 300), packed(tmp_path / "wide.csv.gz", b"," * 999_999 + b"\n", 50)]
    for said, cause in zip(outcomes(*paths), [*fillers.values(), "unpacks to", "fields"], strict=True):
        assert cause in said


def test_a_spreadsheets_million_empty_rows_are_read_unless_they_are_wide(tmp_path):
    for width in (25, 500):
        rows = [line + b"," * (width - 2) for line in HEADER.splitlines()]
        (tmp_path / f"{width}.csv").write_bytes(b"\n".join(rows) + b"\n" * 2**20)
    narrow, wide = outcomes(tmp_path / "25.csv", tmp_path / "500.csv")
    assert narrow == "2 rows" and "more empty rows" in wide


def workbook(path, **sheets):
    """Each sheet is given as its number of loans and a far cell."""
    book = openpyxl.Workbook()
    for name, (loans, far) in sheets.items():
        sheet = book.create_sheet(name)
        for row in [("pd", "bad"), *[(0.1, 0)] * loans] if loans else [("Notes",)]:
            sheet.append(row)
        sheet["XFD1048575"].number_format = "0.0"  # a format alone is no value
        if far:
            sheet[far] = "x"
    book.save(path)
    return path


def test_a_far_cell_costs_nothing_on_another_sheet_and_is_named_on_the_loans_own(tmp_path):
    unused, used, rival = outcomes(
        workbook(tmp_path / "unused.xlsx", Notes=(0, "XFD1048576"), More=(0, "CV1000000"), Loans=(20, None)),
        workbook(tmp_path / "used.xlsx", Cover=(0, None), Loans=(20, "XFD1048576")),
        workbook(tmp_path / "rival.xlsx", Sample=(5, None), Loans=(20, "XFD9000")),
    )
    assert unused.startswith("20 rows The sheet 'Notes' has a far cell")
    assert "the sheet 'Loans' of used.xlsx reaches row 1,048,576 and column 16,384" in used
    assert "the sheet 'Loans' of rival.xlsx reaches row 9,000" in rival


def ods_sheet(gap):
    value = '<table:table-cell office:value-type="float" office:value="1"/>'
    empty = f'<table:table-cell table:number-columns-repeated="{gap}"/>'
    blank_rows = '<table:table-row table:number-rows-repeated="{}">' + empty + "</table:table-row>"
    rows = [f"<table:table-row>{value}</table:table-row>", f"<table:table-row>{empty}{value}</table:table-row>"]
    return f'<table:table table:name="a">{blank_rows.format(gap).join(rows)}{blank_rows.format(10**6)}</table:table>'


def xlsb_sheet(gap):
    def number(row, column):
        return struct.pack("<BBI13x", 0, 17, row) + struct.pack("<BBIId", 5, 16, column, 0, 1.0)

    return b"\x91\x01\0" + number(0, 0) + number(gap + 1, gap) + b"\x92\x01\0"


@pytest.mark.parametrize(("member", "sheet"), [("content.xml", ods_sheet), ("xl/worksheets/sheet1.bin", xlsb_sheet)])
def test_a_far_cell_is_found_in_other_kinds_of_workbook(member, sheet, tmp_path):
    def measured(gap):
        with zipfile.ZipFile(tmp_path / "loans", "w") as archive:
            archive.writestr(member, sheet(gap))
        return measure_sheets(tmp_path / "loans")

    assert measured(100) == {}
    with pytest.raises(InputError, match="reaches row 9,002 and column 9,001 with at most 2 values"):
        measured(9_000)


def test_a_far_cell_is_found_in_the_old_kind_of_workbook(tmp_path):
    def measured(rows, columns):
        (path := tmp_path / "loans.xls").write_bytes(struct.pack("<512xHHIIHHH", 0x200, 14, 0, rows, 0, columns, 0))
        return measure_sheets(path)

    assert measured(5_000, 30) == {}
    with pytest.raises(InputError, match="reaches row 65,536 and column 256"):
        measured(65_536, 256)
