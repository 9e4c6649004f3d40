"""Removing a PDF's navigation: running headers and footers, page numbers, and entries in a table of contents."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kbtools.text.documents.layout import has_final_punctuation
from kbtools.text.documents.pdf.spans import BASELINE_TOLERANCE, Page, Span

MARGIN_SHARE = 0.2  # Of the page's height. TeX prints a page number this far from the edge.
NARROW_MARGIN_SHARE = 0.065  # Body text starts further in.
SMALL_PRINT_MARGIN_SHARE = 0.1
MIN_SEPARATION = 1.7  # From the body, in ems between baselines.
MAX_ROW_COUNT = 3
MAX_SIZE_RATIO = 1.1  # To the body's font. A chapter's heading is larger.

_NUMBER = r"(?:\d+|\b(?:x{0,3}(?:ix|iv|v?i{1,3}|v)|x{1,3})\b)"
_PAGE_NUMBER = re.compile(rf"[-–—\[( ]*{_NUMBER}(?: ?(?:/|of) ?\d+)?[-–—\]) ]*|.*\b(?:Page|page|PAGE) \d+(?: of \d+)?")
_LEADER = re.compile(r"(?:\. ?){5} ?\w{0,5}(?:, \d+)*$")
_OUTER_NUMBER = re.compile(r"^\d{1,5}\b|\b\d{1,5}$")


class _Candidate(NamedTuple):
    """A row of spans at the top or bottom of a page, set off from the rest."""

    spans: list[Span]
    page_index: int
    edge_distance: float  # As a share of the page's height.

    @property
    def text(self) -> str:
        return " ".join(span.text for span in sorted(self.spans, key=lambda span: span.left))

    @property
    def position(self) -> int:
        return round(self.spans[0].baseline)

    def get_keys(self) -> set[object]:
        """What stays the same from page to page: the wording, or the offset of the printed page number."""
        wording = self.text if has_final_punctuation(self.text) else re.sub(r"\d+", "0", self.text)
        offsets = (int(number) - self.page_index for number in _OUTER_NUMBER.findall(self.text))
        return {(self.position, key) for key in (wording, *offsets)}


def remove_running_text(pages: Sequence[Page], body_size: float) -> list[Span]:
    """The spans of all pages but those in the margins."""
    candidates = [candidate for index, page in enumerate(pages) for candidate in _find_candidates(page, index)]
    key_counts = Counter(key for candidate in candidates for key in candidate.get_keys())
    is_running = [_is_running(candidate, key_counts, body_size, len(pages)) for candidate in candidates]
    # A header that names the current section differs on some pages, but keeps its position.
    running_counts = Counter(c.position for c, running in zip(candidates, is_running, strict=True) if running)
    removed = set()
    for candidate, running in zip(candidates, is_running, strict=True):
        is_in_position = running_counts[candidate.position] > max(1, len(pages) / 2)
        if running or (is_in_position and candidate.spans[0].size <= MAX_SIZE_RATIO * body_size):
            removed.update(candidate.spans)
    return [span for page in pages for span in page.spans if span not in removed]


def remove_contents_entries(spans: Sequence[Span]) -> list[Span]:
    """Remove the lines in which dots lead to a page number."""
    positions = {(span.page, round(span.baseline)) for span in spans if _LEADER.search(span.text)}
    return [span for span in spans if (span.page, round(span.baseline)) not in positions]


def _is_running(candidate: _Candidate, key_counts: Counter[object], body_size: float, page_count: int) -> bool:
    size = max(span.size for span in candidate.spans)
    if _PAGE_NUMBER.fullmatch(candidate.text) or any(_is_page_label(span.text) for span in candidate.spans):
        return True
    repeat_count = max(key_counts[key] for key in candidate.get_keys())
    if size > MAX_SIZE_RATIO * body_size:
        return repeat_count == page_count > 2 and candidate.edge_distance < SMALL_PRINT_MARGIN_SHARE
    if has_final_punctuation(candidate.text):
        return repeat_count > max(1, page_count / 2)
    margin_share = SMALL_PRINT_MARGIN_SHARE if size < body_size else NARROW_MARGIN_SHARE
    return repeat_count > 1 or (page_count <= 2 and candidate.edge_distance < margin_share)


def _is_page_label(text: str) -> bool:
    return bool(re.fullmatch(r"Page \d+( of \d+)?", text))


def _find_candidates(page: Page, page_index: int) -> Iterator[_Candidate]:
    rows: list[list[Span]] = []
    for span in sorted(page.spans, key=lambda span: span.baseline):
        if not rows or span.baseline - rows[-1][0].baseline > BASELINE_TOLERANCE * span.size:
            rows.append([])
        rows[-1].append(span)
    for edge, inward_rows in ((0.0, rows), (page.height, rows[::-1])):
        distances = [abs(row[0].baseline - edge) for row in inward_rows[: MAX_ROW_COUNT + 1]]
        for index, distance in enumerate(distances[:MAX_ROW_COUNT]):
            if distance > MARGIN_SHARE * page.height:
                break
            if index + 1 < len(distances):
                size = min(inward_rows[index][0].size, inward_rows[index + 1][0].size)
                is_set_off = distances[index + 1] - distance > MIN_SEPARATION * size
            else:
                is_set_off = False
            if is_set_off or _PAGE_NUMBER.fullmatch(inward_rows[index][0].text):
                for row, row_distance in zip(inward_rows[: index + 1], distances, strict=False):
                    yield _Candidate(row, page_index, row_distance / page.height)
                break
