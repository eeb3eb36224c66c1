"""The Word and Excel reports, read back by other libraries, and the command that adds them."""

import io
import re
import shutil
import subprocess
import sys
import zipfile
from functools import cache

import docx
import openpyxl
import pytest
from docx.oxml.ns import qn
from matplotlib import font_manager
from matplotlib.textpath import TextPath

import pdbench
from pdbench.reporting import axes, charts, excel, word_layout, write_reports
from pdbench.reporting.document import Axis, Chart, Document, ReportTable, Series
from pdbench.reporting.sections import build_document
from pdbench.study.report import render_again
from pdbench.support.errors import InputError
from reporting import studies


def paragraphs(word, style):
    return ["".join(each._p.xpath(".//w:t/text()")) for each in word.paragraphs if each.style.name == style]


def league_sheet(book):
    return next(sheet for sheet in book if sheet.title.endswith("League table"))


@pytest.fixture
def folder(study, tmp_path):
    return shutil.copytree(study("alone").folder, tmp_path / "run")


@pytest.fixture
def template(tmp_path):
    """A bank's template, with a header and a cover line, that lacks most of Word's usual styles."""
    bank = docx.Document()
    bank.sections[0].header.paragraphs[0].text = "Model Risk"
    bank.add_paragraph("Cover page")
    bank.styles["Heading 1"].font.name = "Georgia"
    for name in ("Caption", "Heading 2", "List Bullet", "Title"):
        bank.styles[name].delete()
    bank.save(tmp_path / "bank.docx")
    return tmp_path / "bank.docx"


def test_word_has_real_headings_numbered_captions_pictures_and_editable_tables(full):
    word = docx.Document(full.folder / "report.docx")
    document = build_document(full)
    assert paragraphs(word, "Heading 1") == [each.title for each in document.sections[1:]]
    assert paragraphs(word, "Caption") == [block.caption for block in document.find((ReportTable, Chart))]
    assert len(word.inline_shapes) == len(document.find(Chart))
    gini = full.overall().query("metric == 'gini' and model == 'old'").iloc[0]
    assert word.tables[1].cell(1, 1).text == f"{gini.value:.3f}\n{gini.lower:.3f} to {gini.upper:.3f}"


def test_excel_has_a_sheet_for_each_table_and_chart_with_unrounded_numbers(full):
    book = openpyxl.load_workbook(full.folder / "report.xlsx", read_only=True)
    captions = [sheet["A1"].value for sheet in book.worksheets[2:]]
    expected = [block.caption for block in build_document(full).find((ReportTable, Chart))]
    assert captions[: len(expected)] == expected
    header, champion, *_ = league_sheet(book).iter_rows(min_row=4, values_only=True)
    gini = full.overall().query("metric == 'gini' and model == 'old'").iloc[0]
    cells = dict(zip(header, champion, strict=True))
    shown = [cells["Gini"], cells["Gini, lower"], cells["Gini, upper"]]
    assert shown == pytest.approx([gini.value, gini.lower, gini.upper], rel=1e-14)

    sheet = next(sheet for sheet in book if "Reliability curves" in sheet.title)
    drawn = [row[2] for row in sheet.iter_rows(min_row=5, values_only=True) if row[0] == "old"]
    curve = full.curves.query("curve == 'reliability' and model == 'old' and fold == 'pooled' and segment == 'all'")
    assert drawn == pytest.approx(list(curve["y"]), rel=1e-14)
    assert book["All metrics"].max_row == 4 + len(full.metrics)


def test_a_table_too_long_for_a_sheet_goes_on_in_further_sheets_and_loses_no_row(full, monkeypatch):
    monkeypatch.setattr(excel, "ROWS_A_SHEET", 200)
    metrics = full.metrics[:450].assign(status="thin")
    content = excel.render(Document("", "", full.manifest["created"], [], {}), {"metrics": metrics})
    sheets = openpyxl.load_workbook(io.BytesIO(content)).worksheets[2:]
    assert [sheet.title for sheet in sheets] == ["All metrics", "All metrics 2", "All metrics 3"]
    assert sheets[2]["A2"].value.startswith("Rows 401 to 450 of the 450")
    assert [row[5] for sheet in sheets for row in list(sheet.values)[4:]] == list(metrics["metric"])


def test_the_contents_link_to_each_section_and_have_a_field_for_its_page(full):
    word = docx.Document(full.folder / "report.docx")
    body = word.element.body
    marked = {mark.get(qn("w:name")): mark.getparent().text for mark in body.xpath(".//w:bookmarkStart")}
    links = body.xpath("./w:sdt//w:hyperlink")
    annex = [each.title for each in build_document(full).annex if not each.interactive]
    assert [link.text for link in links] == paragraphs(word, "Heading 1") + annex
    assert all(marked[link.get(qn("w:anchor"))] == link.text for link in links)
    fields = [field.split()[:2] for field in body.xpath("./w:sdt//w:fldSimple/@w:instr")]
    assert fields == [["PAGEREF", link.get(qn("w:anchor"))] for link in links]
    assert "updateFields" in word.settings.element.xml


def test_pictures_share_no_id_with_a_templates_logo(study, tmp_path):
    (logo,) = charts.draw([Chart("", "", Axis(""), Axis(""), [Series("", [0, 1], [0, 1], style="guide")])], [], "png")
    bank = docx.Document()
    for part in (bank.sections[0].header, bank.sections[0].footer):
        part.paragraphs[0].add_run().add_picture(io.BytesIO(logo))
    bank.save(tmp_path / "bank.docx")
    write_reports(study("alone"), tmp_path, ["word"], tmp_path / "bank.docx")
    with zipfile.ZipFile(tmp_path / "report.docx") as parts:
        ids = {name: re.findall(rb'<wp:docPr id="(\d+)"', parts.read(name)) for name in parts.namelist()}
    ours = ids.pop("word/document.xml")
    logos = {each for found in ids.values() for each in found}
    assert logos and len(set(ours) - logos) == len(ours) > 3


@pytest.mark.parametrize("name", ["full", "crowded"])
def test_every_column_in_word_holds_its_longest_number_in_the_widest_usual_font(study, full, name):
    measure = cache(lambda text: TextPath((0, 0), text, size=8, prop="DejaVu Sans").get_extents().x1)
    page = 20 * 488
    for table in build_document(full if name == "full" else study(name)).find(ReportTable):
        for part, widths in word_layout.fitting_parts(table, page):
            assert sum(widths) == pytest.approx(page, abs=10)
            for position, width in enumerate(widths):
                numbers = [row.cells[position].text for row in part.rows if row.cells[position].is_number]
                assert not numbers or measure(max(numbers, key=len)) + 6 <= width / 20, table.title


def test_pictures_draw_chinese_where_the_machine_has_a_font_for_it():
    if not set(axes.FALLBACK_FONTS) & set(font_manager.get_font_names()):
        pytest.skip("no font for Chinese")
    named = [Chart("", "", Axis(name), Axis(""), [Series("", [0, 1], [0, 1], style="guide")]) for name in "北南"]
    north, south = charts.draw(named, [], "png")
    assert north != south  # without the font, both are the same box


def test_word_says_where_a_wide_table_goes_on(full):
    number = next(table.number for table in build_document(full).find(ReportTable) if len(list(table.parts())) > 1)
    assert f"Table {number}, further columns" in paragraphs(docx.Document(full.folder / "report.docx"), "Caption Text")


def test_awkward_names_stay_text_in_word_and_excel(awkward):
    names = studies.AWKWARD[:6]
    word = docx.Document(awkward.folder / "report.docx")
    assert names in [[cell.paragraphs[0].text for cell in table.columns[0].cells[1:7]] for table in word.tables]
    book = openpyxl.load_workbook(awkward.folder / "report.xlsx")
    assert [cell.value for cell in league_sheet(book)["A"][4:10]] == names
    assert not [cell for sheet in book for row in sheet.iter_rows() for cell in row if cell.data_type == "f"]


def test_no_report_holds_a_loans_id(full):
    assert full.predictions["loan"].str.startswith("LOAN0").all()
    assert b"LOAN0" not in (full.folder / "report.html").read_bytes()
    for name in ("report.docx", "report.xlsx"):
        with zipfile.ZipFile(full.folder / name) as parts:
            assert not any(b"LOAN0" in parts.read(part) for part in parts.namelist())


def test_the_command_writes_every_format_on_a_template_and_the_folder_still_verifies(folder, template):
    before = (folder / "metrics.parquet").stat().st_mtime_ns
    command = [sys.executable, "-m", "pdbench", "report", folder, "--template", template]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [str(folder / f"report.{suffix}") for suffix in ("html", "docx", "xlsx")]
    assert (folder / "metrics.parquet").stat().st_mtime_ns == before
    assert "report.docx" in pdbench.load(folder).manifest["files"]
    assert pdbench.verify(folder, studies.alone()[1]).ok

    word = docx.Document(folder / "report.docx")
    assert (word.sections[0].header.paragraphs[0].text, word.paragraphs[0].text) == ("Model Risk", "Cover page")
    assert word.styles["Heading 1"].font.name == "Georgia"
    assert paragraphs(word, "Heading 2")[0].startswith("Ranking")


def test_only_the_formats_asked_for_are_added(folder):
    render_again(folder, ["excel"], None)
    assert sorted(path.name for path in folder.glob("*report*")) == ["report.html", "report.xlsx"]


def test_a_wrong_format_or_template_is_refused_and_changes_nothing(folder, tmp_path):
    (tmp_path / "bank.docx").write_text("not a Word file")
    with pytest.raises(InputError, match="Did you mean 'excel'"):
        render_again(folder, ["exel"], None)
    with pytest.raises(InputError, match=r"--template: .*bank.docx is not one"):
        render_again(folder, [], tmp_path / "bank.docx")
    assert [path.name for path in folder.glob("*report*")] == ["report.html"]


def test_a_missing_template_stops_a_study_before_it_starts(tmp_path):
    config, loans = studies.alone()
    config["output"] = {"formats": ["word"], "word_template": str(tmp_path / "absent.docx")}
    with pytest.raises(InputError, match=r"output.word_template: .*absent.docx does not exist"):
        pdbench.run(config, loans, out=tmp_path / "run", mlflow=False)
    assert not (tmp_path / "run").exists()


def test_a_workbook_alone_leaves_a_sound_page_and_mends_a_damaged_one(study, tmp_path):
    folder = shutil.copytree(study("alone").folder, tmp_path / "run")
    page, chart = folder / "report.html", next(folder.glob("charts/*.svg"))
    content, written = page.read_bytes(), page.stat().st_ino
    assert render_again(folder, ["excel"], None) == [page, folder / "report.xlsx"]
    assert page.stat().st_ino == written
    chart.unlink()
    render_again(folder, ["excel"], None)
    assert chart.exists() and page.read_bytes() == content
