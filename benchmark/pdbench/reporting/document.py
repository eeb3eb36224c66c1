"""The one document that is rendered as HTML, Word and Excel. It holds plain text and numbers, never markup."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Any, Literal, NamedTuple, TypeVar

from pdbench.reporting.formatting import figure

Item = TypeVar("Item")
THIN_MARK = "†"
NOTE_PREFIXES = {"thin": f"{THIN_MARK} Thin: ", "undefined": "Undefined: "}
MOST_FOOTNOTES = 4
# A light is a shape and a word as well as a colour.
LIGHTS = {"green": "●", "amber": "▲", "red": "■"}
FILLS = {
    "green": "#e3f1ec",
    "amber": "#fdf0cf",
    "red": "#f8dcd0",
    "noise": "#f0f1f3",
    "heat1": "#fdeccd",
    "heat2": "#f9cd8e",
    "heat3": "#f0a35e",
}


class Cell(NamedTuple):
    value: Any = None
    """Text, or a number in `unit`."""
    unit: str = "plain"
    lower: float | None = None
    upper: float | None = None
    status: str = "ok"
    note: str | None = None
    """Why the number is thin or undefined, or how to read it."""
    tone: str | None = None
    """A key of `FILLS`."""
    detail: str | None = None
    """A few words under the value."""
    bar: float | None = None
    """Length of a bar beside the value, from 0 to 1."""

    @property
    def is_number(self) -> bool:
        return self.status == "undefined" or isinstance(self.value, int | float)

    @property
    def size(self) -> float:
        """The larger end of the interval, which sets the precision of both ends and of the estimate."""
        return max(abs(self.lower or 0), abs(self.upper or 0))

    @property
    def text(self) -> str:
        if self.value is None:
            return "undefined" if self.status == "undefined" else ""
        text = self.value if isinstance(self.value, str) else figure(self.value, self.unit, self.size)
        shape = f"{LIGHTS[self.tone]}\N{NO-BREAK SPACE}" if self.tone in LIGHTS else ""
        mark = THIN_MARK if self.status == "thin" else ""
        return shape + text + mark

    @property
    def interval(self) -> str:
        if self.lower is None or self.upper is None:
            return ""
        size = self.size
        return f"{figure(self.lower, self.unit, size)} to {figure(self.upper, self.unit, size)}"

    @property
    def light(self) -> str | None:
        """The name of a number's traffic light. Text says what it means by itself."""
        return self.tone if self.tone in LIGHTS and self.is_number else None

    @property
    def below(self) -> str:
        if not (self.tone or self.detail):
            return self.interval
        return "; ".join(filter(None, [self.interval, self.light, self.detail]))

    @property
    def footnote(self) -> str:
        return f"{NOTE_PREFIXES.get(self.status, '')}{self.note.rstrip('.')}." if self.note else ""

    def __str__(self) -> str:
        """The estimate and its interval, for a sentence."""
        return f"{self.text} ({self.interval})" if self.interval else self.text


class Heading(NamedTuple):
    label: str
    model: str | None = None


class Row(NamedTuple):
    cells: Sequence[Cell]
    model: str | None = None


@dataclass
class ReportTable:
    title: str
    columns: list[Heading]
    rows: list[Row]
    sentence: str = ""
    keys: int = 1
    """How many leading columns name a row. They are repeated when a wide table is split."""
    width: int = 5
    """How many other columns fit across a page."""
    limit: int = 100
    """How many rows a page shows. The workbook has them all."""
    number: int = 0
    sentences: dict[str, str] = field(default_factory=dict)
    """The sentence for a reader who has singled out a challenger, by that challenger."""

    @property
    def caption(self) -> str:
        return f"Table {self.number}. {self.title}"

    def with_columns(self, others: Sequence[int]) -> "ReportTable":
        """Return a copy with only the columns that name a row, and those at these positions."""
        kept = [*range(self.keys), *others]
        rows = [Row([row.cells[i] for i in kept], row.model) for row in self.rows]
        return replace(self, columns=[self.columns[i] for i in kept], rows=rows)

    def parts(self) -> Iterator["ReportTable"]:
        """Yield the rows that a page shows, in tables of similar width that each fit across it."""
        shown = replace(self, rows=self.rows[: self.limit])
        for positions in evenly_split(range(self.keys, len(self.columns)), self.width) or [[]]:
            yield shown.with_columns(positions)

    def numeric(self) -> list[bool]:
        return [any(row.cells[i].is_number for row in self.rows) for i in range(len(self.columns))]

    def footnotes(self) -> list[str]:
        cells = (cell for row in self.rows[: self.limit] for cell in row.cells if cell.note)
        notes = list(dict.fromkeys(cell.footnote for cell in cells))
        if len(notes) > 2:  # "Thin: too few defaults: 3, against 20" is one note once each slice's own counts are cut
            notes = list(dict.fromkeys(": ".join(note.split(": ")[:2]).rstrip(".") + "." for note in notes))
        if len(notes) > MOST_FOOTNOTES:
            notes[MOST_FOOTNOTES:] = ["The run folder has the note on each cell."]
        if len(self.rows) > self.limit:
            notes.append(f"The first {self.limit:,} of {len(self.rows):,} rows. The run folder has them all.")
        return notes


def evenly_split(items: Sequence[Item], most: int) -> list[Sequence[Item]]:
    """Return the fewest runs of at most this many items, of similar length."""
    if not items:
        return []
    runs = ceil(len(items) / most)
    length = ceil(len(items) / runs)
    return [items[start : start + length] for start in range(0, len(items), length)]


class Axis(NamedTuple):
    label: str
    unit: str = "plain"
    """A key of `formatting.STYLES`, or `date` for days since 1970."""
    scale: Literal["linear", "log", "root"] = "linear"
    """A square root spreads out small PDs and, unlike a logarithm, has a place for zero."""
    categories: Sequence[str] = ()
    """Names of the positions 0, 1, 2 and so on."""


class Series(NamedTuple):
    label: str
    x: Any
    y: Any
    lower: Any = None
    upper: Any = None
    n: Any = None
    model: str | None = None
    style: Literal["line", "marked", "points", "span", "bars", "ordered", "observed", "guide"] = "line"
    """`span` is a bar from `lower` to `upper`; `bars` rise from `lower`, or zero, to `y`; `ordered` lines darken from
    first to last; `observed` is what happened; `guide` is a line to read the others against."""


@dataclass
class Chart:
    title: str
    sentence: str
    x: Axis
    y: Axis
    series: list[Series]
    horizontal: bool = False
    """Run the categories of `x` down the side."""
    number: int = 0
    sentences: dict[str, str] = field(default_factory=dict)
    """As for a table."""

    @property
    def caption(self) -> str:
        return f"Figure {self.number}. {self.title}"


@dataclass
class Paragraph:
    text: str


class Span(NamedTuple):
    text: str
    bold: bool = False
    italic: bool = False
    code: bool = False


@dataclass(init=False)
class Passage(Paragraph):
    """A paragraph of the validator's own, with emphasis. A format that has none shows its `text`."""

    spans: Sequence[Span]
    style: Literal["plain", "heading", "quote", "code"]
    depth: int
    """How many lists it lies within."""
    marker: str
    """What opens an item of a list, such as `•` or `2.`."""

    def __init__(self, spans: Sequence[Span], style: Any = "plain", depth: int = 0, marker: str = "") -> None:
        self.text = f"{marker} {''.join(span.text for span in spans)}".lstrip()
        self.spans = spans
        self.style = style
        self.depth = depth
        self.marker = marker


@dataclass(init=False)
class Facts(Paragraph):
    """Labels and their values. An empty value is a line to write on."""

    pairs: Sequence[tuple[str, str]]

    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        self.text = "\n".join(f"{label}: {value}" for label, value in pairs)
        self.pairs = pairs


@dataclass
class Bullets:
    title: str
    items: list[str]
    urgent: bool = False


@dataclass
class Listing:
    """Text whose spacing matters."""

    title: str
    text: str


class VerdictBox(NamedTuple):
    use: str
    purpose: str
    outcome: str
    headline: str
    reasons: list[str]
    secondary: range
    """Positions of the reasons that a crowded first screen can fold away."""


@dataclass
class Verdicts:
    decisions: list[VerdictBox]


@dataclass
class Explorer:
    """Headline metrics and reliability curves of any fold and segment, for a format that can offer a choice."""

    folds: list[str]
    segments: list[str]
    columns: list[list[str]]
    """Labels of the cells of a row, a list for each table that the row is split into."""
    slices: dict[tuple[int, int], "SliceView"]
    """By position in `folds` and in `segments`."""
    absent: str
    """What to say of a slice that is not here."""


class SliceView(NamedTuple):
    sentence: str
    rows: list[Row]
    reliability: list[Series]


@dataclass(eq=False)
class ReportSection:
    title: str
    blocks: list["Block"]
    model: str | None = None
    folded: bool = False
    """Closed at first, where a format can open it."""
    id: str = ""
    """What links and reviews call it. Only the sections of the body and of the annex have one."""

    @property
    def interactive(self) -> bool:
        return any(isinstance(block, Explorer) for block in self.blocks)


Block = ReportSection | ReportTable | Chart | Paragraph | Bullets | Listing | Verdicts | Explorer


def section(title: str, blocks: Iterable[Block], model: str | None = None, folded: bool = False) -> ReportSection:
    """Return a section of the blocks that have something to show. Paragraphs alone introduce nothing."""
    kept = [block for block in blocks if has_content(block)]
    return ReportSection(title, [] if all(isinstance(block, Paragraph) for block in kept) else kept, model, folded)


def slug(title: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", title.lower().replace("'", "")))


def has_content(block: Block) -> bool:
    """Whether there is anything to show. A chart of guides alone has nothing."""
    match block:
        case (
            ReportSection(blocks=content)
            | ReportTable(rows=content)
            | Bullets(items=content)
            | Verdicts(decisions=content)
        ):
            return bool(content)
        case Chart(series=series):
            return any(each.style != "guide" and len(each.x) for each in series)
    return True


@dataclass
class Document:
    title: str
    subtitle: str
    created: str
    models: list[str]
    """The champion first. A model's position here fixes its colour."""
    challengers: dict[str, list[str]]
    """The models a reader can single out, each with those to show beside it."""
    body: list[ReportSection] = field(default_factory=list)
    """What a committee reads. The first section is page one."""
    annex: list[ReportSection] = field(default_factory=list)

    @property
    def sections(self) -> list[ReportSection]:
        annex = [ReportSection("Annex", [*self.annex], id="annex")] if self.annex else []
        return [*self.body, *annex]

    def __post_init__(self) -> None:
        for kind in (ReportTable, Chart):
            for number, block in enumerate(self.find(kind), 1):
                block.number = number

    def find(self, kind: Any) -> list[Any]:
        """Return the blocks of a type, in reading order."""
        return [block for block in _walk(self.sections) if isinstance(block, kind)]


def _walk(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        if isinstance(block, ReportSection):
            yield from _walk(block.blocks)
