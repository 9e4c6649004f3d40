"""Lexical analysis of relation wordings and of phrases. The word lists are in `kb_data/filter_words.toml`."""

import re
import tomllib
from functools import cache, lru_cache
from itertools import permutations
from typing import Any, NamedTuple

import kb_data
from kbtools.language.inflection import MIN_COMPOUND_PART_LENGTH, lemmatize_verb, singularize_noun

MAX_ACRONYM_LENGTH = 8


@cache
def load_word_lists() -> dict[str, Any]:
    """Return the entries of the file, with each string split into its words."""
    entries = tomllib.loads(kb_data.FILTER_WORDS.read_text(encoding="utf-8"))
    return {name: value.split() if isinstance(value, str) else value for name, value in entries.items()}


def _rewrite(text: str, rule_list: str) -> str:
    for pattern, replacement in load_word_lists()[rule_list]:
        text = re.sub(pattern, replacement, text)
    return text


def split_negation(text: str) -> tuple[list[str], bool]:
    """Return the lower-case words of `text` without its negators, and whether it has any."""
    words = re.findall(r"[^\s,.;:!?-]+", _rewrite(text.lower(), "negation_rewrites"))
    remaining = [word for word in words if word not in load_word_lists()["negators"]]
    return remaining, len(remaining) < len(words)


class Predicate(NamedTuple):
    """What a relation's wording says."""

    lemma: str
    is_negated: bool
    is_passive: bool


def parse_wording(wording: str) -> Predicate:
    """
    >>> parse_wording("doesn't interact with")
    Predicate(lemma='interact with', is_negated=True, is_passive=False)
    >>> parse_wording("is inhibited by")
    Predicate(lemma='inhibit', is_negated=False, is_passive=True)
    """
    words, is_negated = split_negation(wording)
    words = [word for word in words if word not in load_word_lists()["auxiliaries"]] or words or [wording]
    verb = lemmatize_verb(words[0])
    is_passive = words[1:] == ["by"] and verb != words[0] and not words[0].endswith(("s", "ing"))
    return Predicate(verb if is_passive else " ".join([verb, *words[1:]]), is_negated, is_passive)


@lru_cache(maxsize=100_000)
def extract_content_words(phrase: str) -> tuple[str, ...]:
    """Return the base forms of the content words of `phrase`, with numerals as digits and American spelling."""
    numerals = load_word_lists()["numerals"]
    words = re.findall(r"\d+(?:[.,]\d+)*|[^\W\d_]+|[+#]+", phrase.lower())
    # The last word is always kept: it may be a letter, as in "vitamin A".
    content_words = [word for word in words[:-1] if word not in load_word_lists()["function_words"]]
    return tuple(
        str(numerals.index(word)) if word in numerals else _rewrite(singularize_noun(word), "spelling_rewrites")
        for word in [*content_words, *words[-1:]]
    )


class PhraseComparison(NamedTuple):
    is_variant: bool = False  # One is an acronym or a respelling of the other.
    is_distinct: bool = False  # Whatever their similarity, as "type 1 diabetes" and "type 2 diabetes" are.
    is_contrast: bool = False  # They share a word, and each has a word that the other lacks.


def compare_phrases(phrase: str, other_phrase: str) -> PhraseComparison:
    """Compare two phrases that the linker takes for different concepts.

    >>> compare_phrases("MRI", "magnetic resonance imaging").is_variant
    True
    >>> compare_phrases("vitamin B6", "vitamin B12").is_distinct
    True
    """
    words = extract_content_words(phrase)
    other_words = extract_content_words(other_phrase)
    identifiers = list(filter(_is_identifier, words))
    other_identifiers = list(filter(_is_identifier, other_words))
    # The linker keeps spellings apart that differ only in case or in signs, such as "mW" and "MW", on purpose.
    differs_in_sign = _remove_signs(phrase) == _remove_signs(other_phrase)
    if differs_in_sign or (identifiers and other_identifiers and identifiers != other_identifiers):
        return PhraseComparison(is_distinct=True)
    is_respelling = "".join(words) == "".join(other_words)
    if is_respelling or _is_acronym(phrase, other_phrase) or _is_acronym(other_phrase, phrase):
        return PhraseComparison(is_variant=True)
    parts = _split_compound(words, other_words)
    other_parts = _split_compound(other_words, words)
    return PhraseComparison(is_contrast=0 < len(parts & other_parts) < min(len(parts), len(other_parts)))


def _split_compound(words: tuple[str, ...], other_words: tuple[str, ...]) -> set[str]:
    """Return `words`, with the last split if it ends in the last of `other_words`, as "bandsaw" does in "saw"."""
    if words and other_words:
        modifier = words[-1].removesuffix(other_words[-1])
        if modifier != words[-1] and min(len(modifier), len(other_words[-1])) >= MIN_COMPOUND_PART_LENGTH:
            return {*words[:-1], modifier, other_words[-1]}
    return set(words)


def differ_by_gerund(phrase: str, other_phrase: str) -> bool:
    """Return whether two noun phrases differ only in that one ends in the gerund of the other: paint and painting."""
    for words, other_words in permutations(map(extract_content_words, (phrase, other_phrase))):
        if words != other_words and words and words[-1].endswith("ing"):
            return other_words == (*words[:-1], lemmatize_verb(words[-1]))
    return False


def _remove_signs(phrase: str) -> str:
    return re.sub(r"[^\w ]", "", phrase.lower())


def _is_identifier(word: str) -> bool:
    return len(word) == 1 or not word.isalpha() or word in load_word_lists()["identifiers"]


def _is_acronym(acronym: str, expansion: str) -> bool:
    """Return whether the letters of `acronym` occur in `expansion` in order, and include every content initial."""
    if not (acronym.isalpha() and len(acronym) <= MAX_ACRONYM_LENGTH and sum(map(str.isupper, acronym)) >= 2):
        return False
    initials = "".join(word[0] for word in extract_content_words(expansion))
    letters = acronym.lower()
    if len(initials) < 2 or initials[0] != letters[0]:
        return False
    return _is_subsequence(initials, letters) and _is_subsequence(letters, expansion.lower())


def _is_subsequence(letters: str, text: str) -> bool:
    remaining = iter(text)
    return all(letter in remaining for letter in letters)
