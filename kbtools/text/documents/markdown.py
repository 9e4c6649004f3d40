"""Reading Markdown: CommonMark with tables, task lists, footnotes and front matter."""

import re
from collections.abc import Iterator, Sequence

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from kbtools.text.documents.blocks import Block, Line, Row, build_row_blocks
from kbtools.text.documents.cleaning import format_superscript
from kbtools.text.documents.layout import is_title, is_unfinished
lazy from kbtools.text.documents.html import read_html

MIN_WRAPPED_LENGTH = 60  # Characters.

_FRONT_MATTER = re.compile(r"\A(---|\+\+\+)\n[\w-]+ ?[:=].*?\n\1\n", re.DOTALL)
_MARKER = re.compile(r"^\[[ xX]\] |^\[\^\w+\]:|^\[![A-Z]+\]| \{#[\w-]+\}$")  # Task, footnote, alert, anchor.
_WIKI_LINK = re.compile(r"\[\[(?:[^\[\]|]*\|)?([^\[\]|]*)\]\]")


def read_markdown(text: str, *, reflow: bool = False) -> list[Block]:
    """Front matter, code blocks and images are left out."""
    text = _FRONT_MATTER.sub(lambda match: "\n" * match[0].count("\n"), text)
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(text)
    blocks: list[Block] = []
    for index, token in enumerate(tokens):
        line_number = token.map[0] + 1 if token.map else 0
        if token.type == "heading_open":
            blocks.append(Block("heading", _read_lines(tokens[index + 1], line_number)))
        elif token.type == "paragraph_open":
            lines = _read_lines(tokens[index + 1], line_number)
            if not token.level and len(lines) == 1 and _is_bold(tokens[index + 1]) and is_title(lines[0].text):
                blocks.append(Block("heading", lines))
            else:
                blocks += _split_paragraph(lines, reflow)
        elif token.type == "table_open":
            stop = next(stop for stop in range(index, len(tokens)) if tokens[stop].type == "table_close")
            header, *rows = _read_rows(tokens[index:stop])
            blocks += build_row_blocks(header.cells, rows)
        elif token.type == "html_block":
            blocks += read_html(token.content, first_line=line_number)
    return blocks


def _read_rows(tokens: Sequence[Token]) -> list[Row]:
    rows = []
    cells: list[str] = []
    for token in tokens:
        if token.type == "tr_open" and token.map:
            cells = []
            rows.append(Row(cells, token.map[0] + 1))
        elif token.type == "inline":
            cells.append(" ".join(line.text for line in _read_lines(token, 0)))
    return rows


def _split_paragraph(lines: Sequence[Line], reflow: bool) -> Iterator[Block]:
    """Markdown wraps its lines, but notes often have one fact a line and no periods."""
    start = 0
    for index in range(1, len(lines)):
        previous = lines[index - 1].text
        is_wrapped = not lines[index].text[:1].isupper() or len(previous) > MIN_WRAPPED_LENGTH
        if not (reflow or is_wrapped or is_unfinished(previous)):
            yield Block("paragraph", lines[start:index])
            start = index
    yield Block("paragraph", lines[start:])


def _is_bold(inline: Token) -> bool:
    nodes = SyntaxTreeNode(inline.children or []).children
    return [node.type for node in nodes if node.type != "text" or node.content] == ["strong"]


def _read_lines(inline: Token, first_line: int) -> list[Line]:
    parts = []
    previous = ""
    is_struck = False
    for token in inline.children or ():
        if token.type in ("s_open", "s_close"):
            is_struck = token.type == "s_open"
        elif token.type.endswith("break"):
            parts.append("\n")
        elif token.type == "html_inline":
            parts.append(" " if token.content.startswith("<br") else "")
        elif token.type != "image" and not is_struck:
            parts.append(format_superscript(token.content) if previous == "<sup>" else token.content)
        previous = token.content
    texts = _WIKI_LINK.sub(r"\1", "".join(parts)).split("\n")
    return [Line(_MARKER.sub("", text).strip(), number) for number, text in enumerate(texts, first_line)]
