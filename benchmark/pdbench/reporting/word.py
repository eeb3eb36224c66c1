"""The document as a Word file: real headings, numbered captions and editable tables."""

import datetime
import io
import zipfile
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import docx
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.opc.exceptions import PackageNotFoundError
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Length, Mm, Pt

from pdbench.reporting import charts, word_layout
from pdbench.reporting.document import (
    Block,
    Bullets,
    Chart,
    Document,
    Facts,
    Listing,
    Paragraph,
    Passage,
    ReportSection,
    ReportTable,
    Verdicts,
)
from pdbench.reporting.formatting import printable
from pdbench.reporting.templating import template
from pdbench.reporting.word_styles import STYLES, define_style, plain_bullets
from pdbench.support.errors import InputError

# The settings that the schema puts after `updateFields`.
LATER_SETTINGS = ["w:hdrShapeDefaults", "w:footnotePr", "w:endnotePr", "w:compat", "w:docVars", "w:rsids", "m:mathPr"]
INDENT = 6  # millimetres, of each level of a list
LABELS = 24  # millimetres, of the labels before facts
FIRST_ID = 100_000  # of bookmarks: past any that a template uses


def render(document: Document, template_path: Path | None = None) -> bytes:
    """Return the `.docx`. A template keeps its styles, page set-up, header, footer and any cover page."""
    file = _blank() if template_path is None else open_template(template_path)
    for name in STYLES:
        if template_path is None or name not in file.styles:
            define_style(file, name)
    properties = file.core_properties
    properties.title = printable(document.title)[:255]
    properties.author = "pdbench"
    properties.comments = ""
    properties.created = properties.modified = datetime.datetime.fromisoformat(document.created)
    writer = _Writer(file, document)
    writer.paragraph(document.title, "Title")
    writer.paragraph(document.subtitle, "Subtitle")
    summary, *others = document.sections
    for block in summary.blocks:  # the title is its heading
        writer.write(block, 2)
    writer.contents(others)  # after the summary, which has the first page to itself
    for section in others:
        writer.write(section, 1)
    _ask_for_page_numbers(file)
    return _saved(file)


def open_template(path: Path, place: str = "") -> Any:
    try:
        return docx.Document(str(path))
    except (PackageNotFoundError, zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError):
        found = "is not one" if path.exists() else "does not exist"
        problem = f"expected a Word document (.docx), but {path} {found}. Save the template as a .docx and name that."
        raise InputError(problem, () if place else ("output", "word_template"), place) from None


def _blank() -> Any:
    file = docx.Document()
    page = file.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = Mm(19)
    page.top_margin = page.bottom_margin = Mm(17)
    page.footer_distance = Mm(9)
    footer = page.footer.paragraphs[0]
    footer.alignment = WD_ALIGN_PARAGRAPH.RIGHT
    _add_field(footer, "PAGE", "1")
    plain_bullets(file)
    return file


def _ask_for_page_numbers(file: Any) -> None:
    """Have Word fill in the contents' page numbers on opening. Only a word processor knows where pages break."""
    settings = file.settings.element
    if settings.find(qn("w:updateFields")) is None:
        settings.insert_element_before(OxmlElement("w:updateFields", {qn("w:val"): "true"}), *LATER_SETTINGS)


def _last_picture_id(file: Any) -> int:
    """Return the highest id of a template's pictures, among them those of its headers, which python-docx overlooks."""
    parts = (part.element for part in file.part.package.iter_parts() if hasattr(part, "element"))
    return max((int(each.get("id")) for part in parts for each in part.iter(qn("wp:docPr"))), default=0)


def _element(paragraph: Any) -> Any:
    """Return a paragraph's XML, for what python-docx has no method for."""
    return paragraph.paragraph_format.element


def _add_field(paragraph: Any, instruction: str, shown: str) -> None:
    field = OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    field.append(paragraph.add_run(shown).element)
    _element(paragraph).append(field)


def _anchor(section: ReportSection) -> str:
    return f"_Ref_{section.id.replace('-', '_')}"[:40]  # as long as Word allows


def _add_bookmark(paragraph: Any, name: str, number: int) -> None:
    identity = {qn("w:id"): str(FIRST_ID + number)}
    paragraph.runs[0].element.addprevious(OxmlElement("w:bookmarkStart", identity | {qn("w:name"): name}))
    _element(paragraph).append(OxmlElement("w:bookmarkEnd", identity))


def _saved(file: Any) -> bytes:
    """Return the file without the clock times of its parts, so that equal studies give equal bytes."""
    stamped, plain = io.BytesIO(), io.BytesIO()
    file.save(stamped)
    with zipfile.ZipFile(stamped) as source, zipfile.ZipFile(plain, "w") as target:
        for name in source.namelist():
            target.writestr(zipfile.ZipInfo(name), source.read(name), zipfile.ZIP_DEFLATED)
    return plain.getvalue()


class _Writer:
    def __init__(self, file: Any, document: Document) -> None:
        self.file = file
        self.styles = {name: file.styles[name] for name in STYLES}
        self.bookmarks = count()
        self.pictures = count(_last_picture_id(file) + 1)
        self.images = charts.draw(document.find(Chart), document.models, "png")
        page = file.sections[-1]
        self.width = Length((page.page_width or Mm(210)) - (page.left_margin or 0) - (page.right_margin or 0))
        self.bullet = "" if self.styles["List Bullet"].element.xpath(".//w:numPr") else "• "

    def paragraph(self, text: str, style: str = "Normal") -> Any:
        paragraph = self.file.add_paragraph(printable(word_layout.in_a_line(text)))
        _element(paragraph).style = self.styles[style].style_id  # by name, each paragraph would search all the styles
        return paragraph

    def write(self, block: Block, level: int) -> None:
        heading = f"Heading {min(level, 3)}"
        match block:
            case ReportSection() if not block.interactive:
                self._section(block, heading, level)
            case Verdicts():
                for decision in block.decisions:
                    self.paragraph(f"{decision.use}: {decision.outcome}", heading)
                    self.paragraph(decision.headline, "Decision")
                    self._bullets(decision.reasons)
            case Bullets():
                self.paragraph(block.title, heading)
                self._bullets(block.items)
            case Listing():
                self.paragraph(block.title, heading)
                self.paragraph(block.text, "Listing")
            case Facts():
                self._facts(block)
            case Passage():
                self._passage(block)
            case Paragraph():
                self.paragraph(block.text).paragraph_format.keep_together = True
            case ReportTable():
                self._table(block)
            case Chart():
                self._chart(block)

    def contents(self, blocks: Sequence[Block], of_annex: bool = False) -> None:
        """List the sections, each with a link and its page number."""
        sections = (each for each in blocks if isinstance(each, ReportSection) and not each.interactive)
        entries = {_anchor(section): section.title for section in sections}
        listing = self._xml("contents", entries=entries, of_annex=of_annex, width=self.width.twips)
        _element(self.file.paragraphs[-1]).addnext(listing)

    def _section(self, section: ReportSection, heading: str, level: int) -> None:
        title = self.paragraph(section.title, heading)
        if section.id:
            _add_bookmark(title, _anchor(section), next(self.bookmarks))
        if section.id == "annex":
            title.paragraph_format.page_break_before = True
            self.contents(section.blocks, of_annex=True)
        for inner in section.blocks:
            self.write(inner, level + 1)

    def _facts(self, facts: Facts) -> None:
        for position, (label, value) in enumerate(facts.pairs, 1):
            layout = self.paragraph(f"{label}\t{value or '_' * 50}", "Fact").paragraph_format
            layout.left_indent = Mm(LABELS)
            layout.first_line_indent = Mm(-LABELS)
            layout.space_after = None if position < len(facts.pairs) else Pt(4)
            layout.space_before = None if value else Pt(14)
            layout.keep_with_next = position < len(facts.pairs)

    def _passage(self, passage: Passage) -> None:
        paragraph = self.paragraph(passage.marker and f"{passage.marker}\t")
        layout = paragraph.paragraph_format
        layout.left_indent = Mm(INDENT * (passage.depth + (passage.style == "quote")))
        layout.first_line_indent = Mm(-INDENT) if passage.marker else None
        layout.keep_with_next = passage.style == "heading"
        for span in passage.spans:
            run = paragraph.add_run(printable(span.text))
            run.bold = span.bold or passage.style == "heading" or None
            run.italic = span.italic or passage.style == "quote" or None
            run.font.name = STYLES["Listing"].font if span.code or passage.style == "code" else None

    def _bullets(self, items: list[str]) -> None:
        for item in items:
            self.paragraph(self.bullet + item, "List Bullet")

    def _caption(self, kind: str, block: ReportTable | Chart) -> None:
        caption = self.paragraph(f"{kind} ", "Caption")
        _add_field(caption, f"SEQ {kind} \\* ARABIC", str(block.number))
        caption.add_run(printable(f". {block.title}"))

    def _chart(self, chart: Chart) -> None:
        self._caption("Figure", chart)
        image = io.BytesIO(self.images[chart.number - 1])
        # In one paragraph, no page break can part the sentence from its picture.
        paragraph = self.paragraph(f"{chart.sentence}\n", "Caption Text")
        paragraph.paragraph_format.keep_together = True
        paragraph.paragraph_format.keep_with_next = False
        run = paragraph.add_run()
        run.add_picture(image, width=min(self.width, Inches(charts.WIDTH * 0.86)))
        (description,) = run.element.xpath(".//wp:docPr")
        description.set("id", str(next(self.pictures)))
        description.set("descr", printable(f"{chart.title}. {chart.sentence}"))

    def _table(self, table: ReportTable) -> None:
        self._caption("Table", table)
        if table.sentence:
            self.paragraph(table.sentence, "Caption Text")
        *earlier, last = word_layout.fitting_parts(table, self.width.twips)
        for part in earlier:  # Word would join two tables with no paragraph between them
            self._grid(*part, self.paragraph(f"\nTable {table.number}, further columns", "Caption Text"), noted=False)
        notes = table.footnotes()
        following = self.paragraph("\n".join(notes), "Table Note")
        following.paragraph_format.line_spacing = None if notes else Pt(3)
        self._grid(*last, following, noted=bool(notes))

    def _grid(self, table: ReportTable, widths: list[int], following: Any, noted: bool) -> None:
        """Put a table before a paragraph. If that holds its notes, no page break parts them."""
        _element(following).addprevious(self._xml("table", table=table, widths=widths, noted=noted))

    def _xml(self, name: str, **values: Any) -> Any:
        xml = template(f"{name}.xml.jinja").render(styles=self.styles, namespaces=nsdecls("w"), **values)
        return parse_xml(printable(xml).strip())
