"""Whether a generated sentence keeps the wording of the triples that it is for."""

from collections.abc import Sequence
from itertools import pairwise

from kbtools.dualtkb.tokens import Tokens, tokenize_node, tokenize_path
from kbtools.dualtkb.variants import MIN_KEYWORD_LENGTH
from kbtools.kb.schema import Schema
from kbtools.language.morphology import ARTICLES, get_word_forms, lemmatize_word
from kbtools.language.names import Triple

PASSIVE_AUXILIARIES = ("be", "get")
_SCHEMA = Schema()


def is_faithful(triples: Sequence[Triple], sentence: Tokens) -> bool:
    """Every node's words must be consecutive, and a sentence for one triple must have no decoding loop."""
    words = _list_content_words(sentence)
    for head, relation, tail in triples:
        has_action = _SCHEMA[relation].actions != "neither"
        is_verbal_tail = has_action or relation.endswith("HasProperty")
        if not (_has_phrase(words, head, has_action) and _has_phrase(words, tail, is_verbal_tail)):
            return False
    return len(triples) > 1 or _count_repeats(words) <= _count_repeats(_list_content_words(tokenize_path(triples)))


def has_wording(relation: str, sentence: Tokens) -> bool:
    """Whether the sentence has the longer words of the relation's wording, in any inflection."""
    lemmas = set(map(lemmatize_word, _list_content_words(sentence)))
    wording = _list_content_words(tokenize_node(_SCHEMA.wording(relation)))
    return all(lemmatize_word(word) in lemmas for word in wording if len(word) >= MIN_KEYWORD_LENGTH)


def _list_content_words(tokens: Tokens) -> list[str]:
    return [word for word in map(str.lower, tokens) if word not in ARTICLES]


def _has_phrase(words: Sequence[str], phrase: str, is_verbal: bool) -> bool:
    phrase_words = _list_content_words(tokenize_node(phrase))
    forms = [_list_forms(word, previous, is_verbal) for previous, word in pairwise(["", *phrase_words])]
    return any(
        all(word in allowed for word, allowed in zip(words[start:], forms, strict=False))
        for start in range(len(words) - len(forms) + 1)
    )


def _list_forms(word: str, previous_word: str, is_verbal: bool) -> set[str]:
    """The inflections that keep a word's meaning. Only a leading verb may change: "drink" is not "drinking"."""
    forms = get_word_forms(word)
    allowed = {word, "is", "are"} if word == "be" else {word}
    if not forms.ing:  # Otherwise the word may be a verb: "become tire" is not "become tires".
        allowed.add(forms.s)
    if is_verbal and not previous_word:
        allowed |= {forms.base, forms.ing, forms.participle}
    if previous_word in PASSIVE_AUXILIARIES and forms.participle.endswith("ed"):
        allowed.add(forms.participle)
    return allowed


def _count_repeats(words: Sequence[str]) -> int:
    bigrams = list(pairwise(words))
    return len(bigrams) - len(set(bigrams))
