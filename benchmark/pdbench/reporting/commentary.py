"""The validator's Markdown as blocks of the document. It stays text: nothing in it runs, loads or links."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, blockquote
from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode as Node

from pdbench.reporting.document import Cell, Heading, Passage, ReportTable, Row, Span

BULLET = "•"
TABLE_TITLE = "From the validator's commentary"
MORE_THAN = re.compile(r">(=|\s?[-+−$€£¥]?\.?\d)")
PATH = re.compile(r"(?<=\b[A-Za-z]:)\\[^\s`]*|\\\\?[^\W_][^\s`]*")
AFTER_PATH = ".,;:!?)*_"


class _Parser(MarkdownIt):
    """An address is only ever printed, so it is kept as it was typed."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


@cache
def _parser() -> MarkdownIt:
    # A reference, such as `[1]: the policy`, would vanish.
    parser = _Parser("commonmark", {"html": False}).enable("table").disable(["reference", "entity"])
    parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
    parser.inline.ruler.before("escape", "path", _path)
    return parser


def _quote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """The sign of `> 90 days` opens no quotation: without it the sentence would say something else."""
    if MORE_THAN.match(state.src, state.bMarks[line] + state.tShift[line], state.eMarks[line]):
        return False
    return blockquote(state, line, end, silent)


def _path(state: StateInline, silent: bool) -> bool:
    """The backslashes of a Windows path escape nothing. A closing mark after the path is not part of it."""
    if not (found := PATH.match(state.src, state.pos, state.posMax)):
        return False
    path = found[0].rstrip(AFTER_PATH)
    if not silent:
        state.pending += path
    state.pos += len(path)
    return True


def passages(markdown: str) -> list[Passage | ReportTable]:
    """Return the blocks of a text. One of which Markdown would drop a word, such as a surplus cell, is shown as typed.

    >>> [block.text for block in passages("See [the *policy*](https://bank.example/pd).\\n\\n- <b>one</b>")]
    ['See the policy (https://bank.example/pd).', '• <b>one</b>']
    """
    lines = markdown.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    shown: list[Passage | ReportTable] = []
    for node in Node(_parser().parse(markdown)).children:
        typed = "\n".join(lines[slice(*node.map or (0, 0))])
        blocks = list(_blocks(node))
        whole = node.type == "fence" or _letters(map(_words, blocks)) >= _letters([typed])
        shown += blocks if whole else [Passage([Span(typed)], "code")]
    return shown


def _letters(texts: Iterable[str]) -> int:
    return sum(each.isalnum() for text in texts for each in text)


def _words(block: Passage | ReportTable) -> str:
    if isinstance(block, Passage):
        return block.text
    cells = [cell.text for row in block.rows for cell in row.cells]
    return " ".join([*(column.label for column in block.columns), *cells])


def _blocks(node: Node, style: str = "plain", depth: int = 0, marker: str = "") -> Iterator[Passage | ReportTable]:
    match node.type:
        case "paragraph" | "heading":
            yield Passage(list(_spans(node.children)), "heading" if node.type == "heading" else style, depth, marker)
        case "fence" | "code_block":
            yield Passage([Span(node.content.rstrip("\n"))], "code", depth, marker)
        case "table" if len(node.children) > 1:
            yield _table(node)
        case "bullet_list" | "ordered_list":
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                yield from _blocks(item, style, depth + 1, f"{number}." if node.type == "ordered_list" else BULLET)
        case "blockquote" | "list_item":
            inner_style = "quote" if node.type == "blockquote" else style
            for position, inner in enumerate(node.children):
                yield from _blocks(inner, inner_style, depth, "" if position else marker)


def _table(node: Node) -> ReportTable:
    header, *rows = ([_plain(cell) for cell in row.children] for part in node.children for row in part.children)
    cells = [Row([Cell(text) for text in row]) for row in rows]
    return ReportTable(TABLE_TITLE, [*map(Heading, header)], cells, limit=len(rows))


def _plain(node: Node) -> str:
    return "".join(span.text for span in _spans(node.children))


def _spans(nodes: Iterable[Node], **look: Any) -> Iterator[Span]:
    for node in nodes:
        match node.type:
            case "em" if _multiplies(node):
                yield from [Span("*", **look), *_spans(node.children, **look), Span("*", **look)]
            case "em" | "strong":
                yield from _spans(node.children, **look | {"italic" if node.type == "em" else "bold": True})
            case "link" | "image":
                yield from _spans(node.children, **look)
                address = " ".join(str(node.attrs[key]) for key in ("href", "src", "title") if node.attrs.get(key))
                if address and node.markup != "autolink":
                    yield Span(f" ({address})", **look)
            case "softbreak" | "hardbreak":
                yield Span(" " if node.type == "softbreak" else "\n", **look)
            case "inline":
                yield from _spans(node.children, **look)
            case _:
                yield Span(node.content, code=node.type == "code_inline", **look)


def _multiplies(emphasis: Node) -> bool:
    """Whether the stars are those of `PD*LGD*EAD`."""
    before = emphasis.previous_sibling
    last = before.content[-1:] if before and before.type == "text" else ""
    return last.isalnum() or last in ("%", ")")
