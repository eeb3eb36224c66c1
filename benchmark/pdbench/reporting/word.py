"""The document as a Word file: real headings, numbered captions and editable tables."""

import datetime
import io
import re
import zipfile
from pathlib import Path
from typing import Any

import docx
import numpy as np
from docx.enum.style import WD_STYLE_TYPE
from docx.opc.exceptions import PackageNotFoundError
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls, qn
from docx.shared import Inches, Length, Mm, Pt, RGBColor

from pdbench.reporting import charts
from pdbench.reporting.document import (
    Block,
    Bullets,
    Chart,
    Document,
    Listing,
    Paragraph,
    ReportSection,
    ReportTable,
    Verdicts,
)
from pdbench.reporting.formatting import printable
from pdbench.reporting.palette import INK, MUTED, NAVY
from pdbench.reporting.templating import template
from pdbench.support.errors import InputError

# Size, colour, bold, points before and after, and whether it stays with the next paragraph.
BUILT_IN_STYLES = {
    "Normal": (9.5, INK, False, 0, 6, False),
    "Title": (20, NAVY, True, 0, 4, True),
    "Subtitle": (9.5, MUTED, False, 0, 4, True),
    "Heading 1": (14, NAVY, True, 16, 6, True),
    "Heading 2": (11.5, NAVY, True, 10, 3, True),
    "Heading 3": (10, NAVY, True, 8, 3, True),
    "Caption": (9.5, INK, True, 10, 2, True),
    "List Bullet": (9.5, INK, False, 0, 3, False),
    "TOC Heading": (14, NAVY, True, 16, 6, True),
    "toc 1": (9.5, NAVY, False, 0, 2, False),
}
OWN_STYLES = {
    "Caption Text": (9, MUTED, False, 0, 4, True),
    "Table Text": (8, INK, False, 0, 0, False),
    "Table Detail": (7, MUTED, False, 0, 0, False),
    "Table Note": (8, MUTED, False, 2, 0, False),
    "Listing": (8, INK, False, 0, 0, False),
}
STYLES = BUILT_IN_STYLES | OWN_STYLES
LONGEST_HEADING, LONGEST_WORD, LONGEST_COLUMN = 14, 23, 70  # characters; anything longer wraps
CHARACTER = 84  # twips, in Table Text
BOLD_SCALE, DETAIL_SCALE = 1.15, 0.87  # widths against Table Text's
FIRST_BOOKMARK = 100_000  # past any id that a template uses
BREAK = "\N{ZERO WIDTH SPACE}"


def render(document: Document, template_path: Path | None = None) -> bytes:
    """Return the `.docx`. A template keeps its styles, page set-up, header, footer and any cover page."""
    file = _blank() if template_path is None else open_template(template_path)
    for name in STYLES:
        if template_path is None or name not in file.styles:
            _define_style(file, name)
    properties = file.core_properties
    properties.title, properties.author, properties.comments = printable(document.title)[:255], "pdbench", ""
    properties.created = properties.modified = datetime.datetime.fromisoformat(document.created)
    writer = _Writer(file, document)
    writer.paragraph(document.title, "Title")
    writer.paragraph(document.subtitle, "Subtitle")
    summary, *others = (section for section in document.sections if not section.interactive)
    writer.write(summary, 1)
    writer.contents(others)  # after the summary, which has the first page to itself
    for section in others:
        writer.write(section, 1)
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
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(20)
    footer = page.footer.paragraphs[0]
    footer.alignment = 2
    _add_field(footer, "PAGE", "1")
    return file


def _define_style(file: Any, name: str) -> None:
    size, colour, bold, before, after, keep = STYLES[name]
    if name not in file.styles:
        added = file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=name not in OWN_STYLES)
        added.base_style = file.styles.default(WD_STYLE_TYPE.PARAGRAPH)
        if name.startswith("Heading"):
            added.element.get_or_add_pPr().append(OxmlElement("w:outlineLvl", {qn("w:val"): str(int(name[-1]) - 1)}))
    style = file.styles[name]
    if style.element.rPr is not None:
        style.element.rPr.clear()  # its theme font would win over the one named here
    font, spacing = style.font, style.paragraph_format
    font.size, font.bold, font.color.rgb = Pt(size), bold, RGBColor.from_string(colour[1:])
    font.name = {"Normal": "Arial", "Listing": "Courier New"}.get(name)
    spacing.space_before, spacing.space_after, spacing.keep_with_next = Pt(before), Pt(after), keep
    spacing.line_spacing = 1.05


def _add_field(paragraph: Any, instruction: str, shown: str) -> None:
    field = OxmlElement("w:fldSimple", {qn("w:instr"): instruction})
    field.append(paragraph.add_run(shown).element)
    paragraph._p.append(field)


def _anchor(section: ReportSection) -> str:
    return "_Toc_" + "_".join(re.findall(r"\w+", section.title))


def _add_bookmark(paragraph: Any, name: str, number: int) -> None:
    identity = {qn("w:id"): str(FIRST_BOOKMARK + number)}
    paragraph.runs[0].element.addprevious(OxmlElement("w:bookmarkStart", identity | {qn("w:name"): name}))
    paragraph._p.append(OxmlElement("w:bookmarkEnd", identity))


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
        self.file, self.styles = file, {name: file.styles[name] for name in STYLES}
        self.sections = document.sections
        self.images = charts.draw(document.find(Chart), document.models, "png")
        page = file.sections[-1]
        self.width = Length((page.page_width or Mm(210)) - (page.left_margin or 0) - (page.right_margin or 0))
        self.bullet = "" if self.styles["List Bullet"].element.xpath(".//w:numPr") else "• "

    def paragraph(self, text: str, style: str = "Normal") -> Any:
        paragraph = self.file.add_paragraph(printable(text))
        paragraph._p.style = self.styles[style].style_id  # by name, every paragraph would search all the styles
        return paragraph

    def write(self, block: Block, level: int) -> None:
        heading = f"Heading {min(level, 3)}"
        match block:
            case ReportSection():
                title = self.paragraph(block.title, heading)
                if level == 1:
                    _add_bookmark(title, _anchor(block), self.sections.index(block))
                for inner in block.blocks:
                    self.write(inner, level + 1)
            case Verdicts():
                for decision in block.decisions:
                    self.paragraph(f"{decision.use}: {decision.outcome}", heading)
                    self.paragraph(decision.headline).runs[0].bold = True
                    self._bullets(decision.reasons)
            case Bullets():
                self.paragraph(block.title, heading)
                self._bullets(block.items)
            case Listing():
                self.paragraph(block.title, heading)
                self.paragraph(block.text, "Listing")
            case Paragraph():
                self.paragraph(block.text).paragraph_format.keep_with_next = True
            case ReportTable():
                self._table(block)
            case Chart():
                self._chart(block)

    def contents(self, sections: list[ReportSection]) -> None:
        """Add a table of contents whose entries are links.

        Only a word processor knows where pages break, and asking it to find out makes Word prompt the reader. So the
        entries have no page numbers until the field is updated.
        """
        entries = {_anchor(section): section.title for section in sections}
        self.file.paragraphs[-1]._p.addnext(self._xml("contents", entries=entries))

    def _bullets(self, items: list[str]) -> None:
        for item in items:
            self.paragraph(self.bullet + item, "List Bullet")

    def _caption(self, kind: str, block: ReportTable | Chart) -> None:
        caption = self.paragraph(f"{kind} ", "Caption")
        _add_field(caption, f"SEQ {kind} \\* ARABIC", str(block.number))
        caption.add_run(printable(f". {block.title}"))

    def _chart(self, chart: Chart) -> None:
        self._caption("Figure", chart)
        image, width = io.BytesIO(self.images[chart.number - 1]), min(self.width, Inches(charts.WIDTH * 0.86))
        # In one paragraph, no page break can part the sentence from its picture.
        paragraph = self.paragraph(f"{chart.sentence}\n", "Caption Text")
        paragraph.paragraph_format.keep_together, paragraph.paragraph_format.keep_with_next = True, False
        picture = paragraph.add_run().add_picture(image, width=width)
        picture._inline.docPr.set("descr", printable(f"{chart.title}. {chart.sentence}"))

    def _table(self, table: ReportTable) -> None:
        self._caption("Table", table)
        if table.sentence:
            self.paragraph(table.sentence, "Caption Text")
        *earlier, last = table.parts()
        for part in earlier:  # Word would join two tables with no paragraph between them
            self._grid(part, self.paragraph(f"\nTable {table.number}, further columns", "Caption Text"), noted=False)
        notes = table.footnotes()
        self._grid(last, self.paragraph("\n".join(notes), "Table Note"), noted=bool(notes))

    def _grid(self, table: ReportTable, following: Any, noted: bool) -> None:
        """Put a table before a paragraph. If that holds its notes, no page break parts them."""
        table.columns = [column._replace(label=_breakable(column.label, LONGEST_HEADING)) for column in table.columns]
        widths = _widths(table, self.width.twips)
        following._p.addprevious(self._xml("table", table=table, widths=widths, noted=noted, breakable=_breakable))

    def _xml(self, name: str, **values: Any) -> Any:
        xml = template(f"{name}.xml.jinja").render(styles=self.styles, namespaces=nsdecls("w"), **values)
        return parse_xml(printable(xml).strip())


def _breakable(name: str, longest: int = LONGEST_WORD) -> str:
    """Let a name too long for a narrow column break after its underscores."""
    return name.replace("_", f"_{BREAK}") if max(map(len, name.split(" "))) > longest else name


def _widths(table: ReportTable, total: int) -> list[int]:
    """Give each column room for its longest word; then fit each interval on one line; then widen the text."""
    widths, wanted = np.array([_needs(table, position) for position in range(len(table.columns))]).T
    numeric = np.array(table.numeric())
    indents = 1.5 * np.append(False, numeric[:-1] & ~numeric[1:])  # text is set off from a number before it
    widths, wanted = widths + indents, wanted + indents
    for columns in (numeric, True):
        lacking = np.maximum(wanted - widths, 0) * columns
        widths += lacking * np.clip((total / CHARACTER - widths.sum()) / max(lacking.sum(), 1), 0, 1)
    return np.round(total * widths / widths.sum()).astype(int).tolist()


def _needs(table: ReportTable, position: int) -> tuple[float, float]:
    """Return the characters that a column needs to break no word, and those it needs to wrap no cell."""
    label, cells = table.columns[position].label, [row.cells[position] for row in table.rows]
    longest = max(max(len(cell.text), DETAIL_SCALE * len(cell.below)) for cell in cells)
    heading = BOLD_SCALE * max(map(len, label.replace(BREAK, " ").split(" ")))
    word = max(len(word) for cell in cells for word in cell.text.split(" "))
    least, wanted = max(heading, word, longest / 3), max(longest, len(label) / 4)
    return min(least, LONGEST_WORD) + 2, min(wanted, LONGEST_COLUMN) + 2
