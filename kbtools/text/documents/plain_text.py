"""Reading plain text, which may be wrapped prose or have one statement a line."""

import math
import re
from collections.abc import Sequence
from itertools import groupby, pairwise

from kbtools.text.documents.blocks import Block, Line
from kbtools.text.documents.layout import BULLET, has_final_punctuation, is_hyphenated, is_unfinished, mark_headings
from kbtools.text.documents.lexicon import load_word_list
lazy from kbtools.text.documents.markdown import read_markdown

MIN_WRAP_WIDTH = 35  # Characters.
MIN_FULL_SHARE = 0.85  # Of the width. Text that was wrapped by hand or in a proportional font is uneven.
MIN_WRAPPED_LENGTH = 50  # Of a line in lines that have no common width.
MAX_LINES_PER_SENTENCE = 6

_SENTENCE_END = re.compile(r"\w\w[.!?]( [A-Z]|$)")
_INNER_SENTENCE_END = re.compile(r"\w\w[.!?] [A-Z]")
_UNDERLINE = re.compile(r"={3,}|-{3,}|~{3,}")
_MARKED_HEADING = re.compile(r"#{1,6} (.+)|={2,6} ?(.+?) ?={2,6}")
_TABLE_DELIMITER = re.compile(r"[-:| ]*-[: ]*\|[: ]*-[-:| ]*")


def read_plain_text(text: str, *, reflow: bool = False, has_headings: bool = True) -> list[Block]:
    """With `reflow`, a single line break never ends a sentence, but before a bullet."""
    lines = (Line(" ".join(line.split()), number) for number, line in enumerate(text.split("\n"), 1))
    blocks: list[Block] = []
    isolated_indices = []
    for is_filled, group in groupby(lines, key=lambda line: bool(line.text)):
        if not is_filled:
            continue
        paragraph = list(group)
        if has_headings and (heading := _match_heading(paragraph)):
            blocks.append(Block("heading", [heading]))
            is_underlined = heading == paragraph[0]
            paragraph = paragraph[2 if is_underlined else 1 :]
        if len(paragraph) > 2 and _TABLE_DELIMITER.fullmatch(paragraph[1].text):
            blocks += _read_pipe_table(paragraph)
            continue
        if has_headings and len(paragraph) == 1 and not BULLET.match(paragraph[0].text):
            isolated_indices.append(len(blocks))
        blocks += _split_lines(paragraph, reflow)
    return mark_headings(blocks, isolated_indices)


def _match_heading(lines: Sequence[Line]) -> Line | None:
    first = lines[0]
    if has_final_punctuation(first.text) and not first.text.endswith("?"):
        return None
    if len(lines) > 1 and _UNDERLINE.fullmatch(lines[1].text):
        return first
    match = _MARKED_HEADING.fullmatch(first.text)
    return first._replace(text=match[1] or match[2]) if match else None


def _read_pipe_table(lines: Sequence[Line]) -> list[Block]:
    blocks = read_markdown("\n".join(line.text for line in lines))
    offset = lines[0].number - 1
    return [Block(kind, [line._replace(number=line.number + offset) for line in rows]) for kind, rows in blocks]


def _split_lines(lines: Sequence[Line], reflow: bool) -> list[Block]:
    """Group consecutive lines into paragraphs and list items, without their bullets."""
    texts = [line.text for line in lines]
    wrap_width = _find_wrap_width(texts)
    paragraphs: list[list[Line]] = []
    is_item = False
    for index, line in enumerate(lines):
        bullet = BULLET.match(line.text) if " " in line.text else None
        following = texts[index : index + MAX_LINES_PER_SENTENCE]
        if not paragraphs or bullet or not (reflow or _is_wrapped(paragraphs[-1], following, is_item, wrap_width)):
            paragraphs.append([])
            is_item = bool(bullet)
        paragraphs[-1].append(line._replace(text=line.text[bullet.end() :]) if bullet else line)
    return [Block("paragraph", paragraph) for paragraph in paragraphs]


def _find_wrap_width(texts: Sequence[str]) -> float:
    """The width at which the lines were wrapped, or infinity if too few of their breaks are forced by any."""
    width = max(map(len, texts), default=0)
    breaks = [pair for pair in pairwise(texts) if not has_final_punctuation(pair[0]) and not BULLET.match(pair[1])]
    full_count = sum(_is_full(line, next_line, width) for line, next_line in breaks)
    return width if width >= MIN_WRAP_WIDTH and 2 * full_count >= len(breaks) else math.inf


def _is_full(line: str, next_line: str, wrap_width: float) -> bool:
    return len(line) + 1 + len(next_line.partition(" ")[0]) >= MIN_FULL_SHARE * wrap_width


def _is_wrapped(paragraph: Sequence[Line], following: Sequence[str], is_item: bool, wrap_width: float) -> bool:
    """Whether `following` continues `paragraph`. Statements listed one a line lack prose's capitals or periods."""
    previous = paragraph[-1].text
    line = following[0]
    if not (is_item or paragraph[0].text.lstrip("\"'“(")[:1].isupper()):
        return False
    if not _is_full(previous, line, wrap_width):
        return _continues_in_lower_case([previous, *following])
    if previous.endswith(":"):
        return has_final_punctuation(line) or len(line) >= MIN_FULL_SHARE * len(previous)
    is_prose = len(paragraph) > 1 or any(map(_INNER_SENTENCE_END.search, (previous, line)))
    if has_final_punctuation(previous):
        # The sentence splitter decides, as the period may be an abbreviation's.
        return is_prose or line[0].islower() or ". " in previous or _ends_in_abbreviation(previous)
    if line.partition(" ")[0].rstrip(",") in load_word_list("sentence_starters"):
        return is_prose and is_unfinished(previous)
    if is_prose or is_unfinished(previous):
        return True
    if line[0].isupper():
        is_name_end = " " not in line and has_final_punctuation(line)
        return is_name_end or _continues_in_lower_case(following)
    is_long_sentence = len(following) == MAX_LINES_PER_SENTENCE
    return is_item or is_long_sentence or any(has_final_punctuation(text) or ". " in text for text in following)


def _ends_in_abbreviation(line: str) -> bool:
    return line.rpartition(" ")[2].lstrip("(").removesuffix(".") in load_word_list("prefix_abbreviations")


def _continues_in_lower_case(lines: Sequence[str]) -> bool:
    """Whether long lines continue in lower case up to the end of a sentence."""
    for previous, line in pairwise(lines):
        is_open = is_unfinished(previous) or previous[-1].isalnum()
        is_long = len(previous) >= MIN_WRAPPED_LENGTH or is_hyphenated(previous)
        if not (is_open and is_long and line[0].islower()):
            return False
        if _SENTENCE_END.search(previous) or _SENTENCE_END.search(line):
            return True
    return False
