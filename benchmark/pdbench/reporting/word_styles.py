"""The paragraph styles of the Word report."""

from typing import Any, NamedTuple

from docx.enum.style import WD_STYLE_TYPE
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Pt, RGBColor

from pdbench.reporting import word_layout
from pdbench.reporting.palette import INK, MUTED, NAVY


class TextStyle(NamedTuple):
    """A paragraph's style. Its size and the space before and after it are in points."""

    size: float
    colour: str = INK
    bold: bool = False
    before: float = 0
    after: float = 0
    keep_with_next: bool = False
    font: str | None = None


BUILT_IN_STYLES = {
    "Normal": TextStyle(9, after=5, font="Arial"),
    "Title": TextStyle(16, NAVY, bold=True, after=4, keep_with_next=True),
    "Subtitle": TextStyle(9, MUTED, after=4, keep_with_next=True),
    "Heading 1": TextStyle(13, NAVY, bold=True, before=14, after=4, keep_with_next=True),
    "Heading 2": TextStyle(11, NAVY, bold=True, before=8, after=2, keep_with_next=True),
    "Heading 3": TextStyle(10, NAVY, bold=True, before=8, after=3, keep_with_next=True),
    "Caption": TextStyle(9, bold=True, before=8, after=2, keep_with_next=True),
    "List Bullet": TextStyle(9, after=2),
    "TOC Heading": TextStyle(13, NAVY, bold=True, after=4, keep_with_next=True),
    "toc 1": TextStyle(9, NAVY, after=1),
}
OWN_STYLES = {
    "Caption Text": TextStyle(8.5, MUTED, after=4, keep_with_next=True),
    "Decision": TextStyle(9.5, bold=True, after=2, keep_with_next=True),
    "Fact": TextStyle(9, after=1),
    "Table Text": TextStyle(word_layout.TEXT_SIZE),
    "Table Detail": TextStyle(word_layout.DETAIL_SIZE, MUTED),
    "Table Note": TextStyle(8, MUTED, before=2),
    "Listing": TextStyle(8, font="Courier New"),
}
STYLES = BUILT_IN_STYLES | OWN_STYLES


def plain_bullets(file: Any) -> None:
    """Draw bullets in the text's own font, since not every machine has Symbol, and set the items apart."""
    for level in file.part.numbering_part.element.xpath(".//w:lvl[w:numFmt/@w:val='bullet']"):
        level.find(qn("w:lvlText")).set(qn("w:val"), "•")
        level.remove(level.find(qn("w:rPr")))
    for spacing in file.styles["List Bullet"].element.xpath(".//w:contextualSpacing"):
        spacing.getparent().remove(spacing)


def define_style(file: Any, name: str) -> None:
    wanted = STYLES[name]
    if name not in file.styles:
        added = file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=name not in OWN_STYLES)
        added.base_style = file.styles.default(WD_STYLE_TYPE.PARAGRAPH)
        if name.startswith("Heading"):
            added.element.get_or_add_pPr().append(OxmlElement("w:outlineLvl", {qn("w:val"): str(int(name[-1]) - 1)}))
    style = file.styles[name]
    if style.element.rPr is not None:
        style.element.rPr.clear()  # its theme font would win over the one named here
    style.font.name = wanted.font
    style.font.size = Pt(wanted.size)
    style.font.bold = wanted.bold
    style.font.color.rgb = RGBColor.from_string(wanted.colour.removeprefix("#"))
    spacing = style.paragraph_format
    spacing.space_before = Pt(wanted.before)
    spacing.space_after = Pt(wanted.after)
    spacing.keep_with_next = wanted.keep_with_next
    spacing.line_spacing = 1.05
