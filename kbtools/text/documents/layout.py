"""Inferring structure from wording where a format has no markup for it: wrapped lines, list items and headings."""

import re
from collections.abc import Sequence
from itertools import pairwise

from kbtools.text.documents.blocks import Block
from kbtools.text.documents.cleaning import SOFT_HYPHEN, remove_citations
from kbtools.text.documents.lexicon import load_verbs, load_word_list

MAX_HEADING_WORDS = 8

# Word stores the bullets of the Symbol and Wingdings fonts in the private use area.
BULLET = re.compile(
    r"(?:[•◦▪▫■□●○‣\u2043►▸➢✓\ue000-\uf8ff]\s*|(?:[-*+–·]|\d{1,3}[.)]|\(?[a-z]\)|\(\d{1,2}\))(?:\s+|$))"
)
_FINAL_PUNCTUATION = re.compile(r"""[.!?:]["'”’)]*$""")
_SECTION_NUMBER = re.compile(r"\d+(?:\.\d+)*\.? ")


def has_final_punctuation(text: str) -> bool:
    if text.endswith((".", "!", "?")) or text[-1:].isalpha():  # Most lines, for which no search is needed.
        return not text[-1].isalpha()
    return bool(_FINAL_PUNCTUATION.search(remove_citations(text)[0][-8:]))


def is_hyphenated(line: str) -> bool:
    return line.endswith(("-", SOFT_HYPHEN)) and line[-2:-1].isalpha()


def is_unfinished(line: str) -> bool:
    """Whether `line` ends in the middle of a word or a phrase."""
    return is_hyphenated(line) or line.endswith(",") or line.rpartition(" ")[2] in load_word_list("connectives")


def is_title(text: str) -> bool:
    """Whether `text` is a short phrase, as opposed to a statement that lacks its period.

    >>> is_title("Feeding habits"), is_title("Bees make honey")
    (True, False)
    """
    if number := _SECTION_NUMBER.match(text):
        text = text[number.end() :]
    words = text.split()
    if not 0 < len(words) <= MAX_HEADING_WORDS or not text[0].isupper():
        return False
    if has_final_punctuation(text) or is_unfinished(text) or ";" in text:
        return False
    if not load_word_list("auxiliaries").isdisjoint(word.lower() for word in words[1:]):
        return False
    is_title_case = not text.isupper() and all(word[0].isupper() for word in words if len(word) > 3)
    return (is_title_case and words[-1][0].isupper()) or not _has_finite_verb(text.lower().split())


def _has_finite_verb(words: Sequence[str]) -> bool:
    verbs = load_verbs()
    for index, (subject, word) in enumerate(pairwise(words), 1):
        is_plural = subject.endswith("s") and not subject.endswith(("ss", "'s", "’s"))
        is_inflected = word.endswith(("s", "ed")) and not verbs.isdisjoint((word[:-1], word[:-2]))
        if (is_plural and word in verbs) or (is_inflected and index < len(words) - 1):
            return True
    return False


def mark_headings(blocks: Sequence[Block], candidate_indices: Sequence[int]) -> list[Block]:
    """Make a heading of each candidate that is a title and is followed by prose, a table or another heading."""
    marked = list(blocks)
    for index in reversed(candidate_indices):
        if index + 1 < len(marked) and is_title(marked[index].text):
            following = marked[index + 1]
            if following.kind != "paragraph" or has_final_punctuation(following.text):
                marked[index] = Block("heading", marked[index].lines)
    return marked
