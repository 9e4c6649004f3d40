"""Encoder inputs. A set decoder reads several sentences at once, after their context and the requested relations."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kbtools.dualtkb.tokens import RELATION_DELIMITER, Tokens, expand_relation_tokens, split_long_input

MAX_WINDOW_WORDS = 170  # Punctuation marks count as words.
MAX_CONTEXT_WORDS = 70
MAX_SENTENCE_WORDS = MAX_WINDOW_WORDS - MAX_CONTEXT_WORDS
MAX_CONTEXT_DISTANCE = 30  # Sentences. Further on, a section's first sentence seldom names the subject.
MAX_WORDING_WORDS = 10
LINE_END = "•"  # Follows a heading or list item, which has no punctuation to end it.

# Hyphens, slashes and possessives split, because a node can be "Tamil" of "Tamil-language".
_WORD = re.compile(r"\d+(?:[.,]\d+)+|(?<=\w)['’]s\b|[\w\u0300-\u036f]+(?:['’](?!s\b)\w+)*|\S")
_LEAD_IN = re.compile(r"(:|\b(includes?|are|as))$")
_FINAL_PUNCTUATION = re.compile(r"""[.!?:;,]["'”’)\]]*$""")


@dataclass(frozen=True)
class Source:
    """One input of the encoder. Ranges are indices into `words`."""

    words: Tokens
    sentences: Sequence[range]  # The sentences to translate.
    relations: Mapping[str, range] = field(default_factory=dict)  # The wording of each input relation.
    text_start: int = 0  # The first word after the wordings.
    attached: frozenset[int] = frozenset()  # Words with no space before them.

    def __len__(self) -> int:
        return len(self.words)

    @classmethod
    def from_tokens(cls, tokens: Tokens) -> Source:
        words = expand_relation_tokens(tokens)
        return cls(words, [range(len(words))])

    @classmethod
    def from_text(
        cls, sentences: Sequence[str], context: Sequence[str] = (), wordings: Mapping[str, str] | None = None
    ) -> Source:
        """`wordings` maps the name of each input relation to the words by which the encoder reads it."""
        words: Tokens = []
        relations = {}
        for name, wording in (wordings or {}).items():
            start = len(words)
            words += split_words(wording)[:MAX_WORDING_WORDS]
            relations[name] = range(start, len(words))
            words.append(RELATION_DELIMITER)
        text_start = len(words)
        spans = []
        attached = set()
        for sentence in map(normalize_case, (*context, *sentences)):
            start = len(words)
            for match in _WORD.finditer(sentence):
                if match.start() and not sentence[match.start() - 1].isspace():
                    attached.add(len(words))
                words.append(match[0])
            spans.append(range(start, len(words)))
            if not _FINAL_PUNCTUATION.search(sentence):
                words.append(LINE_END)
        return cls(words, spans[len(context) :], relations, text_start, frozenset(attached))


class Window(NamedTuple):
    """Consecutive sentences that fit one input, and the earlier text that they may refer to."""

    context: list[str]
    sentences: list[str]
    sentence_indices: list[int]  # An index repeats where a long sentence was split.


def split_words(text: str) -> Tokens:
    """
    >>> split_words("Lee's Tamil-language film isn't 2.5 hours.")
    ['Lee', "'s", 'Tamil', '-', 'language', 'film', "isn't", '2.5', 'hours', '.']
    """
    return _WORD.findall(text)


def normalize_case(sentence: str) -> str:
    """Capitals carry no information in a sentence that has nothing else. A list item may be an acronym."""
    is_upper_case = sentence.isupper() and len(sentence.split()) > 1 and re.search("[A-Z]{4}", sentence)
    return sentence.capitalize() if is_upper_case else sentence


def split_into_windows(sentences: Sequence[str], heading: str = "") -> Iterator[Window]:
    """Cover the sentences of one section with windows of at most MAX_WINDOW_WORDS."""
    parts = [(index, part) for index, sentence in enumerate(sentences) for part in _split_long_sentence(sentence)]
    texts = [text for _, text in parts]
    lengths = [len(split_words(text)) for text in texts]
    headings = _split_long_sentence(heading, MAX_CONTEXT_WORDS // 3)[:1]
    heading_length = sum(len(split_words(text)) for text in headings)
    lead_ins = _find_lead_ins(texts)
    start = 0
    while start < len(parts):
        context = _select_context(lengths, start, lead_ins[start], MAX_CONTEXT_WORDS - heading_length)
        length = heading_length + sum(lengths[index] for index in context)
        stop = start
        while stop < len(parts) and length + lengths[stop] <= MAX_WINDOW_WORDS:
            length += lengths[stop]
            stop += 1
        sentence_indices = [index for index, _ in parts[start:stop]]
        yield Window([*headings, *(texts[index] for index in context)], texts[start:stop], sentence_indices)
        start = stop


def _find_lead_ins(texts: Sequence[str]) -> list[int | None]:
    """For each text, the lead-in of the list that it may belong to. Items may be sentences, up to a distance."""
    lead_ins: list[int | None] = []
    lead_in = None
    for index, text in enumerate(texts):
        lead_ins.append(lead_in)
        if _LEAD_IN.search(text):
            lead_in = index
        elif lead_in is not None and index - lead_in > MAX_CONTEXT_DISTANCE and _FINAL_PUNCTUATION.search(text):
            lead_in = None
    return lead_ins


def _select_context(lengths: Sequence[int], start: int, lead_in: int | None, word_budget: int) -> list[int]:
    """In order of priority: the lead-in, the previous sentence, the section's first, and two more recent ones."""
    opening = 0 if start <= MAX_CONTEXT_DISTANCE else None
    selected = []
    for index in dict.fromkeys([lead_in, start - 1, opening, start - 2, start - 3]):
        if index is not None and 0 <= index < start and lengths[index] <= word_budget:
            word_budget -= lengths[index]
            selected.append(index)
    return sorted(selected)


def _split_long_sentence(sentence: str, max_length: int = MAX_SENTENCE_WORDS) -> list[str]:
    matches = list(_WORD.finditer(sentence))
    parts = []
    start = 0
    for words in split_long_input([match[0] for match in matches], max_length):
        parts.append(sentence[matches[start].start() : matches[start + len(words) - 1].end()])
        start += len(words)
    return parts
