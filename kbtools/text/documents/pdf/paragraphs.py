"""Grouping the lines of a PDF into paragraphs, list items and headings."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from kbtools.text.documents.blocks import Block, Line
from kbtools.text.documents.layout import BULLET, has_final_punctuation, is_title, is_unfinished
from kbtools.text.documents.lexicon import load_word_list
from kbtools.text.documents.pdf.spans import Span, is_on_same_line, is_typewritten, join_spans

# Distances are in ems.
DEFAULT_LINE_SPACING = 1.2
MAX_LINE_SPACING = 2.5  # Double spacing.
SPACING_TOLERANCE = 0.2
MIN_COLUMN_WIDTH = 10.0
MAX_INDENT = 4.0
SIZE_TOLERANCE = 0.06  # A share of the font size.
MIN_HEADING_SIZE_RATIO = 1.12
MAX_HEADING_WORDS = 25
NEIGHBOR_LINE_COUNT = 8

_CAPTION = re.compile(r"(?:Figure|Fig\.|Table|TABLE) \d+")


class ParagraphBuilder:
    """Collects blocks in reading order. A paragraph continues past footnotes, captions and tables that interrupt it."""

    def __init__(self, spans: Sequence[Span], body_size: float) -> None:
        self._body_size = body_size
        self._is_body_bold = 2 * sum(len(s.text) for s in spans if s.is_bold) > sum(len(s.text) for s in spans)
        self._is_body_monospaced = is_typewritten(spans)
        self._line_spacing = _estimate_line_spacing(spans)
        self._items: list[list[Span] | Block] = []
        self._interrupted: list[Span] = []

    def add_blocks(self, blocks: Sequence[Block]) -> None:
        self._items += blocks

    def add_spans(self, spans: Sequence[Span]) -> None:
        lines = _merge_lines(spans)
        paragraph: list[Span] = []
        is_previous_full = False
        for index, line in enumerate(lines):
            if not (paragraph and self._continues(paragraph, line, is_previous_full)):
                if self._resumes(line):
                    paragraph = self._interrupted
                else:
                    paragraph = []
                    self._items.append(paragraph)
            paragraph.append(line)
            is_previous_full = _is_full(lines, index)
            if self._has_body_size(line) and not _CAPTION.match(paragraph[0].text):
                is_open = is_previous_full and not has_final_punctuation(line.text)
                self._interrupted = paragraph if is_open else []

    def build_blocks(self) -> list[Block]:
        blocks = []
        for item in self._items:
            if isinstance(item, Block):
                blocks.append(item)
            elif self._is_body_monospaced or not all(span.is_monospaced for span in item):  # Or else it is code.
                blocks.append(self._build_block(item))
        return blocks

    def _build_block(self, spans: Sequence[Span]) -> Block:
        lines = [Line(span.text, 0, span.page) for span in spans]
        text = " ".join(span.text for span in spans)
        is_large = spans[0].size >= MIN_HEADING_SIZE_RATIO * self._body_size
        is_bold = not self._is_body_bold and all(span.is_bold for span in spans)
        is_short = len(text.split()) <= MAX_HEADING_WORDS and not text.endswith((".", ":"))
        bullet = BULLET.match(text)
        is_item = bullet and not text[0].isdigit()
        if is_short and (is_large or (is_bold and not is_item and (is_title(text) or text.endswith("?")))):
            return Block("heading", lines)
        if bullet:
            lines[0] = lines[0]._replace(text=lines[0].text[bullet.end() :])
        return Block("paragraph", lines)

    def _has_body_size(self, line: Span) -> bool:
        return abs(line.size - self._body_size) <= SIZE_TOLERANCE * self._body_size

    def _resumes(self, line: Span) -> bool:
        if not self._interrupted or not self._has_body_size(line) or BULLET.match(line.text):
            return False
        last = self._interrupted[-1]
        is_interrupted = self._items[-1] is not self._interrupted
        return is_interrupted and not line.is_bold and (line.text[0].islower() or is_unfinished(last.text))

    def _continues(self, paragraph: Sequence[Span], line: Span, is_previous_full: bool) -> bool:
        previous = paragraph[-1]
        size = previous.size
        if abs(line.size - size) > SIZE_TOLERANCE * size:
            return False
        distance = (line.baseline - previous.baseline) / size
        is_same_column = line.page == previous.page and distance > 0
        is_large = size >= MIN_HEADING_SIZE_RATIO * self._body_size
        spacing = max(self._line_spacing, DEFAULT_LINE_SPACING) if is_large else self._line_spacing
        if is_same_column and distance > spacing + SPACING_TOLERANCE:
            return is_previous_full and is_unfinished(previous.text) and line.text[0].islower()
        if BULLET.match(line.text):
            # A wrapped line may start with a dash or a number.
            is_hanging = is_same_column and abs(line.left - previous.left) < 1 and not BULLET.match(previous.text)
            is_symbol = not line.text[0].isascii() and line.text[0] != "–"
            return is_hanging and is_previous_full and not is_symbol and not has_final_punctuation(previous.text)
        if is_large:
            return is_same_column and not line.text[0].isdigit() and (is_previous_full or line.text[0].islower())
        is_wide = previous.right - previous.left >= MIN_COLUMN_WIDTH * size
        if is_unfinished(previous.text) and (is_wide or previous.text[-1] != ","):
            return True
        if line.text[0].islower() and is_wide and not has_final_punctuation(previous.text):
            return is_previous_full or paragraph[0].text[0].isupper()
        if not is_previous_full or line.is_monospaced != previous.is_monospaced:
            return False
        if line.is_bold != previous.is_bold and (len(paragraph) == 1 or has_final_punctuation(previous.text)):
            return False
        if has_final_punctuation(previous.text):
            return not previous.text.endswith(":") or (line.text[0].islower() and line.left <= previous.left + 1)
        # One statement a line, without periods.
        is_starter = line.text.split()[0] in load_word_list("sentence_starters")
        return len(paragraph) > 1 or not is_starter


def _merge_lines(spans: Sequence[Span]) -> list[Span]:
    groups: list[list[Span]] = []
    for span in spans:
        if not (groups and is_on_same_line(groups[-1][-1], span)):
            groups.append([])
        groups[-1].append(span)
    return [group[0] if len(group) == 1 else join_spans(group) for group in groups]


def _estimate_line_spacing(spans: Sequence[Span]) -> float:
    """The usual distance in ems between two lines of a sentence."""
    distances = Counter(
        round((line.baseline - previous.baseline) / line.size, 1)
        for previous, line in pairwise(spans)
        if line.text[0].islower() and previous.right - previous.left >= MIN_COLUMN_WIDTH * previous.size
        if 0.8 < (line.baseline - previous.baseline) / line.size < MAX_LINE_SPACING and previous.text[-1] not in ".:"
    )
    return distances.most_common(1)[0][0] if distances else DEFAULT_LINE_SPACING


def _is_full(lines: Sequence[Span], index: int) -> bool:
    """Whether the next line's first word would not have fitted on the line at `index`."""
    line = lines[index]
    if line.right - line.left < MIN_COLUMN_WIDTH * line.size:
        return False
    neighbors = lines[max(0, index - NEIGHBOR_LINE_COUNT) : index + NEIGHBOR_LINE_COUNT]
    column_right = max(
        other.right
        for other in neighbors
        if other.page == line.page and other.size == line.size and abs(other.left - line.left) < MAX_INDENT * line.size
    )
    following = lines[min(index + 1, len(lines) - 1)]
    character_width = (following.right - following.left) / len(following.text)
    word_width = character_width * (len(following.text.split()[0]) + 1)
    return line.right + word_width + line.size > column_right
