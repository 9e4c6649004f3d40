"""The two languages as token sequences.

Text is words. A path is the words of a head, a relation token and the words of a tail, with TRIPLE_SEPARATOR between
triples. Special tokens start with a tab, which no word contains.
"""

import re
from collections.abc import Iterable
from enum import StrEnum

from kbtools.language.names import Triple, split_relation_name

type Tokens = list[str]


class Language(StrEnum):
    TEXT = "text"
    PATH = "path"


EOS_TOKEN = "\tend"
TRIPLE_SEPARATOR = "\tnext"
BOS_TOKEN = "\tstart"
COPY_TOKEN = "\tcopied"
UNK_TOKEN = "\tunknown"
MASK_TOKEN = "\tmask"
RELATION_DELIMITER = "\tbar"
RELATION_PREFIX = "\t:"
MAX_WORDS = 80  # In one input of a sequence decoder.

_PUNCTUATION = r'.,;:!?()\[\]"“”—'
_WORD = re.compile(rf"[^\s{_PUNCTUATION}]+(?:(?:[.:]|(?<=\d),(?=\d))[^\s{_PUNCTUATION}]+)*|\S")
_ARTICLE_BEFORE_VOWEL = re.compile(
    r"(?<!\S)(?<!vitamin )a (?=(?i:[aeiou]|hour|honest|hono|heir|x-))"
    r"(?!(?i:eu|ewe|onc?e\b|uni[cfoqstv]|u[bfkrst][aeiou]|(?:and|are|as|at|in|is|of|on|or)\b))"
)
_SENTENCE_BOUNDARY = re.compile(r"(?<=[a-z]{3}[.!?])\s+(?=[A-Z])")


def is_special(token: str) -> bool:
    return token.startswith("\t")


def tokenize_text(text: str) -> Tokens:
    """
    >>> tokenize_text("C++ isn't 1,000 years old.")
    ['C++', "isn't", '1,000', 'years', 'old', '.']
    """
    return _WORD.findall(text.replace("’", "'"))


def tokenize_sentence(sentence: str) -> Tokens:
    """A sentence-initial capital is dropped, so that it is not copied into a triple."""
    tokens = tokenize_text(sentence)
    if tokens and tokens[0][1:] == tokens[0][1:].lower():
        tokens[0] = tokens[0].lower()
    return tokens


def detokenize_phrase(tokens: Iterable[str]) -> str:
    def remove_spaces(match: re.Match[str]) -> str:
        return f'"{match[1]}"' if match[1] else ""

    return re.sub(r'(?<=[(\[“]) | (?=[.,;:!?)\]”])|" (.*?) "', remove_spaces, " ".join(tokens))


def detokenize_sentence(tokens: Tokens) -> str:
    """The decoder writes "a" for both indefinite articles, since it has not yet chosen the next word."""
    text = _ARTICLE_BEFORE_VOWEL.sub("an ", detokenize_phrase(tokens))
    return text[:1].upper() + text[1:] if tokens and tokens[0].islower() else text


def tokenize_node(name: str) -> Tokens:
    return tokenize_text(re.sub(r"(?<=[^\s_])_(?=[^\s_])", " ", name))


def tokenize_path(triples: Iterable[Triple]) -> Tokens:
    """An empty head or tail becomes MASK_TOKEN."""
    tokens: Tokens = []
    for head, relation, tail in triples:
        head_words = tokenize_node(head) or [MASK_TOKEN]
        tail_words = tokenize_node(tail) or [MASK_TOKEN]
        tokens += [TRIPLE_SEPARATOR, *head_words, RELATION_PREFIX + relation, *tail_words]
    return tokens[1:]


def parse_path(tokens: Tokens) -> list[tuple[Triple, slice]]:
    """Each well-formed, terminated triple, with the span of its tokens and of the separator before it."""
    triples = []
    start = 0
    for stop in (index for index, token in enumerate(tokens) if token in (TRIPLE_SEPARATOR, EOS_TOKEN)):
        match [index for index in range(start, stop) if tokens[index].startswith(RELATION_PREFIX)]:
            case [middle] if start < middle < stop - 1:
                triple = Triple(
                    detokenize_phrase(tokens[start:middle]),
                    tokens[middle].removeprefix(RELATION_PREFIX),
                    detokenize_phrase(tokens[middle + 1 : stop]),
                )
                triples.append((triple, slice(max(start - 1, 0), stop)))
        start = stop + 1
    return triples


def expand_relation_tokens(tokens: Tokens) -> Tokens:
    """Replace each relation token by the words of its name, so that the encoder can read an unseen relation."""
    expanded: Tokens = []
    for token in tokens:
        if token.startswith(RELATION_PREFIX):
            name = token.removeprefix(RELATION_PREFIX)
            expanded += [RELATION_DELIMITER, *split_relation_name(name).split(), RELATION_DELIMITER]
        else:
            expanded.append(token)
    return expanded


def split_line(text: str) -> list[str]:
    """The sentences of a line, split only where the boundary is certain."""
    return [sentence for sentence in _SENTENCE_BOUNDARY.split(text) if sentence.strip()]


def split_long_input(tokens: Tokens, max_length: int = MAX_WORDS) -> list[Tokens]:
    """Parts of at most `max_length` tokens, each cut after its strongest punctuation mark."""
    parts = []
    start = 0
    while len(tokens) - start > max_length:
        limit = start + max_length
        stops = (
            stop for marks in (".!?", ";:", ",") for stop in range(limit, start + 4, -1) if tokens[stop - 1] in marks
        )
        stop = next(stops, limit)
        parts.append(tokens[start:stop])
        start = stop
    return [*parts, tokens[start:]] if tokens else []


def tokenize_line(text: str) -> list[Tokens]:
    """A line as inputs that a sequence decoder can read."""
    return [part for sentence in split_line(text) for part in split_long_input(tokenize_sentence(sentence))]
