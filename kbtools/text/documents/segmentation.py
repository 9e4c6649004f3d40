"""Splitting blocks into sentences, and numbering their sections."""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from kbtools.text.documents.blocks import Block
from kbtools.text.documents.cleaning import collect_words, join_lines, normalize_text, remove_citations
from kbtools.text.documents.lexicon import load_dictionary, load_word_list
from kbtools.text.documents.sentence import Sentence

CONTEXT_LENGTH = 60  # Characters on either side of a candidate boundary.

_CANDIDATE = re.compile(r"""(?<![.!?])([.!?]+|[。؟।])(["'”’)\]]*)( ?)""")
_OPENING_MARKS = "\"'“‘(["
_INITIALS = re.compile(r"(?:[^\W\d_]\.)*[^\W\d_]")
_NEXT_WORD = re.compile(r"""["'“‘(\[]*(\w*)(\.?)""")
_CAPITALIZED_WORD = re.compile(r"(?:[A-Z][a-z]+|[AI](?= [a-z]))(?=[ ,'’-])")
_STRAY_PUNCTUATION = re.compile(r"^[-•] |(?<=[^.]\.)\.$")  # An inline bullet; a period that followed a citation.
_CODE = re.compile(r"[/\\@_=]|\w\.\w")


def split_blocks(blocks: Sequence[Block], source: str) -> Iterator[Sentence]:
    """The sentences of one document. Sections that have sentences are numbered from 0."""
    texts_by_block = [[normalize_text(line.text) for line in block.lines] for block in blocks]
    has_hyphenation = any(text.endswith("-") for texts in texts_by_block for text in texts[:-1])
    document_words = collect_words(" ".join(map(" ".join, texts_by_block))) if has_hyphenation else set()
    heading = ""
    section = -1
    starts_section = True
    for block, texts in zip(blocks, texts_by_block, strict=True):
        text, line_offsets = remove_citations(*join_lines(texts, document_words))
        if block.kind == "heading":
            heading = text.strip()
            starts_section = True
            continue
        starts = [0] if block.kind == "row" else find_sentence_starts(text)
        for start, stop in pairwise([*starts, len(text)]):
            sentence = _STRAY_PUNCTUATION.sub("", " ".join(text[start:stop].split()))
            if not any(map(str.isalnum, sentence)):
                continue
            if starts_section:
                section += 1
                starts_section = False
            line = block.lines[bisect_right(line_offsets, start) - 1]
            yield Sentence(sentence, source, line.number, line.page, heading, section)


def find_sentence_starts(text: str) -> list[int]:
    """The offsets at which the sentences of a paragraph start.

    >>> find_sentence_starts("Dr. J. Lee studies vitamin C. Limes have it.They are sour.")
    [0, 30, 44]
    """
    starts = [0]
    for match in _CANDIDATE.finditer(text):
        before = text[max(starts[-1], match.start() - CONTEXT_LENGTH) : match.start()].split(" ")
        after = text[match.end() : match.end() + CONTEXT_LENGTH]
        if not after:
            continue
        if not match[1].isascii():
            is_boundary = True
        elif match[3]:
            is_boundary = _is_boundary(before, match[1] + match[2], after)
        else:
            is_boundary = _is_boundary_without_space(before[-1], after) and _is_boundary(before, match[1], after)
        if is_boundary:
            starts.append(match.end())
    return starts


def _is_boundary(words_before: list[str], punctuation: str, after: str) -> bool:
    word = words_before[-1].lstrip(_OPENING_MARKS)
    next_match = _NEXT_WORD.match(after)
    assert next_match
    next_word, next_period = next_match.groups()
    if punctuation != ".":  # As in: "Why?" he asked.
        return not next_word.islower() or (punctuation in ("?", "!") and word.islower())
    if word in load_word_list("prefix_abbreviations"):
        return False
    if word in load_word_list("number_abbreviations"):
        return not next_word[:1].isdigit()
    if word in load_word_list("suffix_abbreviations"):
        return next_word[:1].isupper()
    if word.isdigit() and len(words_before) == 1:  # The number of an item or a section.
        return False
    if word in load_word_list("abbreviations") or _INITIALS.fullmatch(word):
        is_label = len(word) == 1 and "".join(words_before[-2:-1]).lower() in load_word_list("label_nouns")
        is_unit = len(word) == 1 and word.islower() and "".join(words_before[-2:-1])[-1:].isdigit()
        if is_label or is_unit:
            return next_word[:1].isupper()
        is_initial = len(next_word) == 1 and next_period
        return next_word in load_word_list("sentence_starters") and not is_initial
    return bool(word) or next_word[:1].isupper()


def _is_boundary_without_space(word: str, after: str) -> bool:
    """Whether a space was lost, as in "skills.The", as opposed to "Amazon.Com" or "java.util.Date"."""
    next_word = _CAPITALIZED_WORD.match(after)
    if not next_word or len(word) < 2 or _CODE.search(word):
        return False
    if next_word[0] in load_word_list("sentence_starters"):
        return True
    dictionary = load_dictionary()
    return word.strip(_OPENING_MARKS + ")]") in dictionary or (
        len(next_word[0]) > 3 and next_word[0].lower() in dictionary
    )
