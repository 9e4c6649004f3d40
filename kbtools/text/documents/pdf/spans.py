"""From the characters of a page to spans: runs of words on one baseline, in the order in which they are drawn.

Word processors, browsers and TeX draw text in reading order, a column or a table cell at a time.
"""

import ctypes
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from kbtools.core.accounting import report_omitted
from kbtools.text.documents.cleaning import format_superscript
from kbtools.text.documents.layout import BULLET

# Distances are in ems: multiples of the font size.
BASELINE_TOLERANCE = 0.55
MIN_SUPERSCRIPT_RISE = 0.2
MAX_SUPERSCRIPT_SIZE = 0.9
MIN_SPACE_WIDTH = 0.1
MAX_USUAL_SPACE_WIDTH = 0.6  # As in a monospaced font.
MAX_SPACE_RATIO = 1.15  # To the line's other spaces.
MAX_SENTENCE_SPACE_WIDTH = 1.0  # TeX widens the space after punctuation.
MAX_SPACE_WIDTH = 3.0  # Justification stretches a space up to this.
JUSTIFICATION_TOLERANCE = 0.05  # The spaces of a justified line are equally wide.
MAX_BULLET_GAP_WIDTH = 5.0

_WORD = re.compile(r"[^\s\x02\ufffe]+[\x02\ufffe]?")  # PDFium reports a hyphen at the end of a line as one of these.
_BOLD_FONT = re.compile(rb"bold|black|heavy|demi|-medi\b|cmbx|sfbx", re.IGNORECASE)
_MONOSPACED_FONT = re.compile(rb"mono(?!type)|monl|courier|consol|cmtt|sftt", re.IGNORECASE)
_SECTION_NUMBER = re.compile(r"\d+(\.\d+)+\.?")


class Span(NamedTuple):
    """Coordinates are in points, from the top left of the page."""

    text: str
    page: int
    left: float
    right: float
    baseline: float
    size: float
    is_bold: bool
    is_monospaced: bool


class Page(NamedTuple):
    spans: list[Span]
    height: float


class _Word(NamedTuple):
    span: Span
    quadrant: int  # The direction of the text, in quarter turns; -1 if it is oblique, like a watermark.
    follows_space: bool  # A space character, as opposed to a gap that PDFium reports as one.
    is_attached: bool  # To the previous word, as a superscript is.


def extract_page(page: pypdfium2.PdfPage, page_number: int, source: object) -> Page:
    """Text that runs in another direction than most of the page's, such as a stamp in the margin, is left out."""
    text_page = page.get_textpage()
    all_words = list(_WordReader(text_page, page.get_bbox(), page_number).read_words())
    text_page.close()
    words = [word for word in all_words if math.isfinite(word.span.left + word.span.right + word.span.baseline)]
    report_omitted(source, len(all_words) - len(words), "word", f"no valid position on page {page_number}")
    quadrants = Counter(word.quadrant for word in words).most_common(1)
    quadrant = quadrants[0][0] if quadrants else 0
    left, bottom, right, top = page.get_bbox()
    height = right - left if quadrant % 2 else top - bottom
    return Page(_merge_words([word for word in words if word.quadrant == quadrant]), height)


def join_spans(spans: Sequence[Span], text: str | None = None) -> Span:
    """One span with the baseline and font size of the longest."""
    return max(spans, key=lambda span: len(span.text))._replace(
        text=" ".join(span.text for span in spans) if text is None else text,
        left=spans[0].left,
        right=spans[-1].right,
        is_bold=all(span.is_bold for span in spans if any(map(str.isalpha, span.text))),
        is_monospaced=all(span.is_monospaced for span in spans),
    )


def is_on_same_line(previous: Span, span: Span) -> bool:
    return span.page == previous.page and _is_level(previous, span) and span.left > previous.left


def find_dominant_size(spans: Iterable[Span]) -> float:
    character_counts = Counter[float]()
    for span in spans:
        character_counts[span.size] += len(span.text)
    return character_counts.most_common(1)[0][0]


def is_typewritten(spans: Sequence[Span]) -> bool:
    """Whether the body's font is monospaced. Otherwise monospaced text is code."""
    return 10 * sum(span.is_monospaced for span in spans) > 9 * len(spans)


def _merge_words(words: Sequence[_Word]) -> list[Span]:
    lines: list[list[_Word]] = []
    for word in words:
        if not (lines and _is_level(lines[-1][-1].span, word.span)):
            lines.append([])
        lines[-1].append(word)
    for line in lines:
        line.sort(key=lambda word: word.span.left)  # A glyph from a fallback font is drawn after the rest of its line.
    usual_space = _estimate_space_width(lines)
    groups = (group for line in lines for group in _split_line(line, usual_space))
    return [span for span in map(_build_span, groups) if span.text]


def _estimate_space_width(lines: Sequence[Sequence[_Word]]) -> float:
    """The usual width of a gap between words that has no space character. TeX writes none, and a browser all."""
    spaces = [
        (round(gap, 2), word.follows_space)
        for line in lines
        for gap, word in zip(_measure_gaps(line), line[1:], strict=True)
        if MIN_SPACE_WIDTH < gap < MAX_SENTENCE_SPACE_WIDTH
    ]
    gap_counts = Counter(gap for gap, is_character in spaces if not is_character)
    if 2 * gap_counts.total() <= len(spaces):
        return MIN_SPACE_WIDTH
    return min(gap_counts.most_common(1)[0][0], MAX_USUAL_SPACE_WIDTH)


def _measure_gaps(words: Sequence[_Word]) -> list[float]:
    size = max(word.span.size for word in words)
    return [(word.span.left - previous.span.right) / size for previous, word in pairwise(words)]


def _is_level(previous: Span, span: Span) -> bool:
    return abs(span.baseline - previous.baseline) < BASELINE_TOLERANCE * max(previous.size, span.size)


def _split_line(words: Sequence[_Word], usual_space: float) -> Iterator[Sequence[_Word]]:
    """Split at the gaps that are wider than a space, and so may lie between a table's cells."""
    gaps = _measure_gaps(words)
    spaces = sorted(gap for gap in gaps if gap > MIN_SPACE_WIDTH)
    median_space = spaces[len(spaces) // 2] if len(spaces) > 2 else math.inf
    is_justified = bool(spaces) and median_space - spaces[0] < JUSTIFICATION_TOLERANCE
    max_gap = MAX_SPACE_RATIO * max(usual_space, median_space if is_justified else 0)
    has_marker = BULLET.fullmatch(words[0].span.text) or _SECTION_NUMBER.fullmatch(words[0].span.text)
    start = 0
    for index, gap in enumerate(gaps, 1):
        if has_marker and index == 1:
            limit = MAX_BULLET_GAP_WIDTH
        elif words[index].follows_space:
            limit = MAX_SPACE_WIDTH
        elif words[index - 1].span.text.endswith((".", ",", ":", ";")):
            limit = max(max_gap, MAX_SENTENCE_SPACE_WIDTH)
        else:
            limit = min(max_gap, MAX_SPACE_WIDTH)
        if gap > limit:
            yield words[start:index]
            start = index
    yield words[start:]


def _build_span(words: Sequence[_Word]) -> Span:
    spans = [word.span for word in words]
    size = find_dominant_size(spans)
    baseline = next(span.baseline for span in reversed(spans) if span.size == size)
    parts = []
    for previous, word in zip([spans[0], *spans], words, strict=False):
        is_attached = word.is_attached or abs(word.span.left - previous.right) < MIN_SPACE_WIDTH * size
        is_raised = baseline - word.span.baseline > MIN_SUPERSCRIPT_RISE * size
        if is_raised and word.span.size < MAX_SUPERSCRIPT_SIZE * size:
            text = format_superscript(word.span.text)
            parts.append(f" {text}" if word.follows_space else text)
        else:
            parts.append(word.span.text if is_attached and not word.follows_space else f" {word.span.text}")
    text = "".join(parts).strip()
    if text.startswith("o ") and spans[0].is_monospaced and not spans[-1].is_monospaced:
        text = "•" + text[1:]  # Word's second-level bullet is a Courier "o".
    return join_spans(spans, text)._replace(size=size, baseline=baseline)


class _WordReader:
    """Asks PDFium for the geometry of only the first and last character of most words, as each call is slow."""

    def __init__(self, text_page: pypdfium2.PdfTextPage, box: tuple[float, float, float, float], number: int) -> None:
        self._handle = text_page.raw
        self._box = box
        self._page_number = number
        self._matrix = pdfium.FS_MATRIX()
        self._rectangle = pdfium.FS_RECTF()
        self._x = ctypes.c_double()
        self._y = ctypes.c_double()
        self._font_name = ctypes.create_string_buffer(256)

    def read_words(self) -> Iterator[_Word]:
        codes = (pdfium.FPDFText_GetUnicode(self._handle, i) for i in range(pdfium.FPDFText_CountChars(self._handle)))
        text = "".join(chr(code) if 0 < code <= 0x10FFFF else "\ufffd" for code in codes)
        for match in _WORD.finditer(text):
            start, stop = match.span()
            follows_space = start > 0 and not pdfium.FPDFText_IsGenerated(self._handle, start - 1)
            if text[start].isalpha() and text[start:stop].rstrip(".,;:").isalpha():
                yield self._read_word(match[0], start, stop, follows_space, is_attached=False)
                continue
            for _, group in groupby(range(start, stop), self._get_size):
                first, *_ = indices = list(group)
                end = indices[-1] + 1
                yield self._read_word(text[first:end], first, end, follows_space and first == start, first > start)

    def _get_size(self, index: int) -> float:
        pdfium.FPDFText_GetMatrix(self._handle, index, self._matrix)
        scale = math.hypot(self._matrix.c, self._matrix.d)
        return max(0.1, round(abs(pdfium.FPDFText_GetFontSize(self._handle, index)) * scale, 1))

    def _read_word(self, text: str, start: int, stop: int, follows_space: bool, is_attached: bool) -> _Word:
        size = self._get_size(start)
        turns = math.atan2(self._matrix.b, self._matrix.a) / (math.pi / 2)
        quadrant = round(turns) % 4 if math.isfinite(turns) and abs(turns - round(turns)) < 0.1 else -1
        pdfium.FPDFText_GetCharOrigin(self._handle, start, self._x, self._y)
        left, baseline = self._rotate(self._x.value, self._y.value, quadrant)
        box = self._rectangle
        pdfium.FPDFText_GetLooseCharBox(self._handle, stop - 1, box)
        right = max(self._rotate(box.left, box.top, quadrant)[0], self._rotate(box.right, box.bottom, quadrant)[0])
        self._font_name.value = b""
        pdfium.FPDFText_GetFontInfo(self._handle, start, self._font_name, len(self._font_name), None)
        is_bold = bool(_BOLD_FONT.search(self._font_name.value))
        is_monospaced = bool(_MONOSPACED_FONT.search(self._font_name.value))
        if not text.isascii():  # PDFium reports a character beyond U+FFFF as two surrogates.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        text = text.replace("\x02", "-").replace("\ufffe", "-")
        span = Span(text, self._page_number, left, right, baseline, size, is_bold, is_monospaced)
        return _Word(span, quadrant, follows_space, is_attached)

    def _rotate(self, x: float, y: float, quadrant: int) -> tuple[float, float]:
        """The position from the top left, once the page is turned so that its text is upright."""
        left, bottom, right, top = self._box
        match quadrant:
            case 1:
                return y - bottom, x - left
            case 2:
                return right - x, y - bottom
            case 3:
                return top - y, right - x
        return x - left, top - y
