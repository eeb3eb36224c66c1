"""The workbook's long sheets, read back by two other libraries."""

import io

import numpy as np
import openpyxl
import pandas as pd

from pdbench.reporting import excel, sheet_rows
from pdbench.reporting.document import Document

TEXTS = ["=1+1", " padded ", "<r>a & b</r>", "_x0041_", "Москва 北京", "00123", None]
NUMBERS = [0.1 + 0.2, -1e-300, 2.5e21, np.nan, 3.0, 0.0, 1 / 3]


def workbook():
    table = pd.DataFrame({"text": TEXTS, "number": NUMBERS, "count": range(7), "flag": [True, False] * 3 + [True]})
    return excel.render(Document("", "", "2024-01-01T00:00:00", [], {}), {"odd": table})


def test_every_value_comes_back_as_it_was(monkeypatch):
    monkeypatch.setattr(sheet_rows, "ROWS_AT_ONCE", 3)
    rows = pd.read_excel(
        io.BytesIO(workbook()), "All odd", engine="calamine", header=3, dtype=object, na_filter=False
    ).values
    texts, numbers, counts, flags = zip(*rows, strict=True)
    assert texts == (*TEXTS[:-1], "")
    assert numbers == (*NUMBERS[:3], "", *NUMBERS[4:])
    assert counts == tuple(range(7))
    assert flags[:2] == (True, False)


def test_text_is_never_a_formula_and_the_sheet_knows_its_size():
    sheet = openpyxl.load_workbook(io.BytesIO(workbook()), read_only=True)["All odd"]
    assert sheet.calculate_dimension() == "A1:D11"
    assert sheet["A5"].data_type == "s"
