"""Finding the concepts that a text mentions."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import batched
from typing import NamedTuple

lazy import spacy
lazy from spacy.language import Language
lazy from spacy.tokens import Doc, Token

from kbtools.core.errors import require
from kbtools.core.progress import track_progress
from kbtools.graph.validation import validate_kb
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker
from kbtools.language.inflection import get_word_list, is_common_word

MAX_MENTION_TOKENS = 10
MAX_TEXT_LENGTH = 100_000  # In characters.
TEXTS_PER_BATCH = 5000


class Mention(NamedTuple):
    text: str
    start: int  # In characters.
    nodes: tuple[int, ...]  # The linked node, then the node of highest degree among its inflections.


class Span(NamedTuple):
    start: int
    end: int
    token_count: int


@cache
def load_tokenizer() -> Language:
    return spacy.blank("en")


def ground(kb: KnowledgeBase, text: str) -> list[str]:
    """The concepts of a text: the longest matches, through inflections, and never a bare stop word.

    >>> kb = KnowledgeBase.from_triples([("ice cream", "MadeOf", "cream"), ("child", "IsA", "the")])
    >>> ground(kb, "The children want ice creams.")
    ['child', 'ice cream']
    """
    validate_kb(kb)
    require(isinstance(text, str), f"text must be a string, got {text!r}.")
    return list(dict.fromkeys(kb.nodes[mention.nodes[0]] for mention in extract_mentions(kb, [text])[0]))


def extract_mentions(
    kb: KnowledgeBase, texts: Sequence[str], max_tokens: int = MAX_MENTION_TOKENS
) -> list[list[Mention]]:
    """Return the mentions of each text, in order. Of overlapping mentions, the longest is kept."""
    max_length = max(map(len, texts), default=0)
    require(max_length <= MAX_TEXT_LENGTH, f"A sentence has over {MAX_TEXT_LENGTH:,} characters: {max_length:,}.")
    results = []
    for batch in track_progress(list(batched(texts, TEXTS_PER_BATCH, strict=False)), "Finding concepts"):
        documents = [load_tokenizer().make_doc(text) for text in batch]
        spans_by_text = [list(_generate_spans(document, max_tokens)) for document in documents]
        node_ids = iter(_link_spans(kb, documents, spans_by_text))
        for text, spans in zip(batch, spans_by_text, strict=True):
            matches = [(span, ids) for span, ids in zip(spans, node_ids, strict=False) if ids[0] >= 0]
            results.append(_select_longest_matches(text, matches))
    return results


def _link_spans(kb: KnowledgeBase, documents: list[Doc], spans_by_text: list[list[Span]]) -> list[list[int]]:
    """Link each span as it is written, or else with the capitals removed that do not mark a name."""
    phrases = list[str]()
    truecased_phrases = list[str]()
    for document, spans in zip(documents, spans_by_text, strict=True):
        text = document.text
        truecased_text = _truecase(document)
        phrases += [text[start:end] for start, end, _ in spans]
        truecased_phrases += [truecased_text[start:end] for start, end, _ in spans]
    linker = get_linker(kb)
    node_ids = linker.link_variants(phrases)
    retry_indices = [i for i in (node_ids[:, 0] < 0).nonzero()[0].tolist() if phrases[i] != truecased_phrases[i]]
    node_ids[retry_indices] = linker.link_variants([truecased_phrases[index] for index in retry_indices])
    return node_ids.tolist()


def _truecase(document: Doc) -> str:
    """Lower-case each word that begins a sentence, and each ordinary word in capitals or in a title."""
    is_title = document.text.istitle()

    def truecase_token(token: Token) -> str:
        starts_sentence = token.i == 0 or document[token.i - 1].text.strip() in ("", *'.!?:"“')
        is_emphasized = (token.is_upper or is_title) and is_common_word(token.lower_)
        is_ordinary = (starts_sentence and token.is_title) or is_emphasized
        return token.lower_ if is_ordinary and len(token.lower_) == len(token) else token.text

    return "".join(truecase_token(token) + token.whitespace_ for token in document)


def _select_longest_matches(text: str, matches: list[tuple[Span, list[int]]]) -> list[Mention]:
    covered_offsets = set[int]()
    selected = []
    for (start, end, _), node_ids in sorted(matches, key=lambda match: -match[0].token_count):
        if covered_offsets.isdisjoint(range(start, end)):
            covered_offsets.update(range(start, end))
            selected.append(Mention(text[start:end], start, tuple(dict.fromkeys(node_ids))))
    return sorted(selected, key=lambda mention: mention.start)


def _generate_spans(document: Doc, max_tokens: int) -> Iterator[Span]:
    """Yield every token sequence that has a content word and neither starts nor ends with a boundary stop word."""
    stop_words = get_word_list("span_boundary_stop_words")
    tokens = [
        (
            token.idx,
            token.idx + len(token),
            token.is_punct or token.is_space or token.lower_ in stop_words,
            token.is_stop,
        )
        for token in document
    ]
    for first_index, (start, _, is_invalid_start, _) in enumerate(tokens):
        if is_invalid_start:
            continue
        has_content = False
        for count, (_, end, is_invalid_end, is_stop) in enumerate(tokens[first_index : first_index + max_tokens], 1):
            has_content |= not (is_stop or is_invalid_end)
            if has_content and not is_invalid_end:
                yield Span(start, end, count)
