"""What a reader finds in a report of any format."""

import re
from html import unescape

import docx
import openpyxl


def words_of(report):
    if report.suffix == ".xlsx":
        sheets = openpyxl.load_workbook(report, read_only=True)
        return "\n".join(str(value) for sheet in sheets for row in sheet.values for value in row)
    markup = docx.Document(report).element.xml if report.suffix == ".docx" else report.read_text("utf-8")
    return unescape(re.sub(r"<[^>]*>", "", re.sub(r">\s*\n\s*<", "><", markup)))
