"""The rows of an HTML table. A page has tens of thousands of cells, which a template would write four times slower."""

from html import escape

from markupsafe import Markup

from pdbench.reporting.document import Cell, ReportTable

LONGEST_UNBROKEN = 10  # characters: a date


def rows(table: ReportTable, positions: dict[str, int]) -> Markup:
    """Return the table's rows. The cells and rows of a model carry its position, so that a reader can hide them."""

    def mark(model: str | None) -> str:
        return "" if model is None else f' data-models="{positions[model]}"'

    numeric = table.numeric()[1:]
    marks = [mark(column.model) for column in table.columns[1:]]
    lines = []
    for row in table.rows:
        name, *others = row.cells
        key = "" if row.model is None else f'<i class="key m{positions[row.model]}"></i>'
        detail = f"<small>{escape(name.detail)}</small>" if name.detail else ""
        heading = f'<th scope="row"><span>{key}{_breakable(name.text)}</span>{detail}</th>'
        lines.append(f"<tr{mark(row.model)}>{heading}{''.join(map(_cell, others, numeric, marks))}</tr>")
    return Markup("\n".join(lines))


def breakable(text: str) -> Markup:
    """Let a name break after its underscores."""
    return Markup(_breakable(text))


def _breakable(text: str) -> str:
    return escape(text).replace("_", "_<wbr>")


def _cell(cell: Cell, numeric: bool, mark: str) -> str:
    classes = "n" if numeric else "t"
    text = cell.text
    if not numeric and len(text) <= LONGEST_UNBROKEN and " " not in text and not cell.detail:
        classes += " whole"
    if cell.status != "ok":
        classes += " faint"
    if cell.tone:
        classes += f" {escape(cell.tone)}"
    title = f' title="{escape(cell.footnote)}"' if cell.note else ""
    bar = "" if cell.bar is None else f'<span class="bar"><i style="width:{cell.bar:.0%}"></i></span>'
    below = cell.below
    small = f"<small> {escape(below)}</small>" if below else ""
    return f'<td class="{classes}"{mark}{title}>{bar}{_breakable(text)}{small}</td>'
