"""The summary of a study, and of a check, in the terminal. The words and tables are the document's own."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.padding import Padding
from rich.table import Table as Grid
from rich.text import Text

from pdbench.record.manifest import Manifest
from pdbench.record.results import Results
from pdbench.reporting.document import ReportTable
from pdbench.reporting.formatting import printable
from pdbench.reporting.frame import data, summary
from pdbench.reporting.lookup import Lookup

WIDEST = 120
NARROWEST_NAMES = 12
LONGEST_HEADING_WORD = 24
GAP = 2  # characters between columns
FINDINGS_SHOWN = 10


def print_summary(results: Results) -> None:
    study = Lookup(results, whole_only=True)
    screen = _Screen()
    screen.line(results.record.title, "bold")
    screen.line(summary.subtitle(study), "dim")
    screen.table(summary.fitness(study))
    for decision in summary.verdicts(study).decisions:
        screen.bullets(f"{decision.use} verdict: {decision.outcome.lower()}\n{decision.headline}", decision.reasons)
    league = summary.league(study)
    while league.width > 1 and max(map(_least_width, league.parts())) > screen.console.width:
        league.width -= 1
    screen.table(league)
    urgent = summary.findings(results.record, "attention")
    if (more := len(urgent) - FINDINGS_SHOWN) > 0:
        urgent[FINDINGS_SHOWN:] = [f"The report has {more} more."]
    screen.bullets(summary.URGENT, urgent, "bold yellow")
    screen.line("")
    screen.line(data.overview(results.record))
    screen.bullets("", [f"{rows:,}: {reason}" for reason, rows in results.record.exclusions.items()])
    screen.line("")
    places = {"Run folder": results.folder, "Report": results.folder and results.folder / "report.html"}
    for name, place in (places | {"MLflow": results.link}).items():
        if place:
            screen.line(f"{name}: {place}", unbroken=True)


def print_check(record: Manifest) -> None:
    screen = _Screen()
    screen.line(record.title, "bold")
    screen.line(data.overview(record))
    for table in (data.windows(record), *data.left_out(record)):
        screen.table(table)
    screen.bullets(summary.URGENT, summary.findings(record, "attention"), "bold yellow")
    screen.bullets("Notes", summary.findings(record, "note"))
    screen.line("\nThe config and the data can be run. Nothing was trained.")


def _text(words: str, style: str = "") -> Text:
    """Return text that is never read as markup, with signs that every terminal and script understands."""
    return Text(printable(words).replace("−", "-"), style)


def _number_width(table: ReportTable, position: int) -> int:
    """Return the characters that a column of numbers needs. Its heading may wrap, but never a number."""
    words = [min(len(word), LONGEST_HEADING_WORD) for word in table.columns[position].label.split()]
    cells = [row.cells[position] for row in table.rows]
    return max(words + [len(line) for cell in cells for line in (cell.text, cell.below)], default=0)


def _least_width(table: ReportTable) -> int:
    """Return the characters that a table of names and numbers needs."""
    numbers = range(table.keys, len(table.columns))
    return NARROWEST_NAMES + sum(GAP + _number_width(table, position) for position in numbers)


def _grid(table: ReportTable) -> Grid:
    grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, (column, numeric) in enumerate(zip(table.columns, table.numeric(), strict=True)):
        if numeric:
            grid.add_column(_text(column.label), justify="right", overflow="fold", width=_number_width(table, position))
        else:
            grid.add_column(_text(column.label), overflow="fold")
    for row in table.rows:
        grid.add_row(*(_text(cell.text) + _text(cell.below and f"\n{cell.below}", "dim") for cell in row.cells))
    return grid


class _Screen:
    def __init__(self) -> None:
        self.console = Console(highlight=False)
        self.console.width = min(self.console.width, WIDEST)

    def line(self, words: str, style: str = "", unbroken: bool = False) -> None:
        self.console.print(_text(words, style), soft_wrap=unbroken or not self.console.is_terminal)

    def bullets(self, title: str, items: Iterable[str], style: str = "bold") -> None:
        """Indent each item on a terminal. Piped, it stays on one line, so that it can be searched."""
        for position, item in enumerate(items):
            if title and not position:
                self.line(f"\n{title}", style)
            if self.console.is_terminal:
                grid = Grid.grid("", "", padding=(0, 1))
                grid.columns[1].overflow = "fold"
                grid.add_row("-", _text(item))
                self.console.print(Padding.indent(grid, 2))
            else:
                self.line(f"  - {item}")

    def table(self, table: ReportTable) -> None:
        if not table.rows:
            return
        self.line(f"\n{table.title}", "bold")
        if table.sentence:
            self.line(table.sentence, "dim")
        blank_lines = 1 if table.sentence else 0
        for part in table.parts():
            self.console.print(Padding(_grid(part), (blank_lines, 0, 0, 0), expand=False))
        for note in table.footnotes():
            self.line(note, "dim")
