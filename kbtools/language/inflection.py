"""Inflection of English nouns and verbs, from one table for each part of speech.

The functions that take a word expect it in lower case, and those that return a base form are idempotent.
"""

import gzip
import json
import re
import tomllib
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

lazy import spacy_lookups_data

import kb_data

CACHE_SIZE = 100_000  # Words.
MIN_COMPOUND_PART_LENGTH = 3
MAX_COMPOUND_LENGTH = 40
# The stem needs a vowel, which excludes a lower-cased acronym such as "https".
_UNKNOWN_PLURAL = re.compile(r"(?=.*[aeiouy].*.)[^\W\d_]{2,}[^\W\d_siu]s")
_UNKNOWN_PLURAL_SUFFIXES = (("ies", "y"), ("sses", "ss"), ("shes", "sh"), ("ches", "ch"), ("xes", "x"), ("s", ""))
_LATIN_PLURAL_SUFFIXES = ("a", "i", "ae")


class InflectionTable(NamedTuple):
    base_forms: frozenset[str]
    exceptions: dict[str, str]  # From an irregular form to its base form.
    suffix_rules: list[tuple[str, str]]


@cache
def load_spacy_table(name: str) -> Any:
    """Read an English table of spacy-lookups-data, without the cost of importing spaCy."""
    return json.loads(gzip.decompress(Path(f"{spacy_lookups_data.en[name]}.gz").read_bytes()))


@cache
def _load_corrections() -> dict[str, Any]:
    return tomllib.loads(kb_data.MORPHOLOGY.read_text(encoding="utf-8"))


@cache
def get_word_list(name: str) -> frozenset[str]:
    """Return a word list of `kb_data/morphology.toml`."""
    return frozenset(_load_corrections()[name].split())


def get_word_mapping(name: str) -> dict[str, str]:
    """Return a table of `kb_data/morphology.toml`."""
    return _load_corrections()[name]


@cache
def _load_table(part_of_speech: str) -> InflectionTable:
    base_forms = frozenset(load_spacy_table("lemma_index")[part_of_speech])
    # An irregular form that is also a base form is read as the base form: "stamina" is not the plural of "stamen".
    irregular_forms = load_spacy_table("lemma_exc")[part_of_speech]
    exceptions = {form: bases[0] for form, bases in irregular_forms.items() if form not in base_forms}
    if part_of_speech == "noun":
        base_forms |= get_word_list("extra_nouns")
        exceptions |= get_word_mapping("irregular_plurals")
        exceptions |= {word: word for word in get_word_list("invariant_nouns") | get_word_list("function_words")}
    else:
        exceptions |= get_word_mapping("verb_lemmas")
    # The rule that removes "es" from any verb would make "james" a form of "jam".
    rules = [rule for rule in load_spacy_table("lemma_rules")[part_of_speech] if rule != ["es", ""]]
    rules += [(f"{ending}es", ending) for ending in ("s", "x", "z", "ch", "sh", "o")]
    return InflectionTable(base_forms, exceptions, rules)


@cache
def _load_irregular_plurals() -> dict[str, str]:
    return {base: form for form, base in _load_table("noun").exceptions.items() if form != base}


@cache
def _load_common_words() -> frozenset[str]:
    lemmas = load_spacy_table("lemma_lookup")
    return frozenset(lemmas).union(lemmas.values(), get_word_list("function_words"))


def is_common_word(word: str) -> bool:
    """Return whether `word` is ordinary English, as "us" is and "dna" is not."""
    return word in _load_common_words()


def _find_base_form(word: str, table: InflectionTable) -> str | None:
    """Return the base form of `word`, or None if `table` has no entry for it."""
    if word in table.exceptions:
        return table.exceptions[word]
    stems = (word.removesuffix(suffix) + ending for suffix, ending in table.suffix_rules if word.endswith(suffix))
    candidates = list(dict.fromkeys(stem for stem in stems if stem in table.base_forms))
    is_base_form = word in table.base_forms
    if not candidates:
        return word if is_base_form else None
    if not is_base_form and (len(candidates) == 1 or word.endswith("ies")):
        return candidates[0]  # The first rule removes only the "s": "cookies" is "cookie", not "cooky".
    # The flat lemma table has no parts of speech, but it breaks ties: "eggs" is a plural, and "genus" is not.
    lemma = load_spacy_table("lemma_lookup").get(word)
    if lemma in candidates:
        return lemma
    return word if is_base_form else candidates[0]


def _find_singular(word: str) -> str | None:
    """Return the singular of a known noun, or of a compound that ends in one, such as "ladybugs"."""
    nouns = _load_table("noun")
    if word.endswith("ss"):
        return word
    if singular := _find_base_form(word, nouns):
        return singular
    if word.endswith("s") and len(word) <= MAX_COMPOUND_LENGTH:
        for index in range(MIN_COMPOUND_PART_LENGTH, len(word) - MIN_COMPOUND_PART_LENGTH):
            if is_common_word(word[:index]) and (singular := _find_base_form(word[index:], nouns)):
                return word[:index] + singular
    return None


def _strip_plural_suffix(word: str) -> str:
    if singular := _find_singular(word):
        return singular
    if not word.endswith("s") or not _UNKNOWN_PLURAL.fullmatch(word[-MAX_COMPOUND_LENGTH:]):
        return word
    return next(word.removesuffix(old) + new for old, new in _UNKNOWN_PLURAL_SUFFIXES if word.endswith(old))


def _find_fixed_point(function: Callable[[str], str], word: str) -> str:
    visited = set[str]()
    while word not in visited:
        visited.add(word)
        word = function(word)
    return word


@lru_cache(maxsize=CACHE_SIZE)
def singularize_noun(word: str) -> str:
    """Return the singular of `word`. A word that is in no table loses a regular plural suffix.

    >>> tuple(map(singularize_noun, ["buildings", "building", "hagfishes", "mice", "species", "https"]))
    ('building', 'building', 'hagfish', 'mouse', 'species', 'https')
    """
    may_be_plural = word.endswith(("s", "men")) or word in _load_table("noun").exceptions
    return _find_fixed_point(_strip_plural_suffix, word) if may_be_plural else word


@lru_cache(maxsize=CACHE_SIZE)
def get_other_number_forms(noun: str) -> tuple[str, ...]:
    """Return the singular of a plural; for a singular, the possible plurals, of which not all are English."""
    if (singular := singularize_noun(noun)) != noun:
        return (singular,)
    spellings = [_load_irregular_plurals().get(noun), noun + "s", noun + "es", noun[:-1] + "ies", noun[:-2] + "en"]
    return tuple(plural for plural in spellings if plural and plural != noun and singularize_noun(plural) == noun)


@lru_cache(maxsize=CACHE_SIZE)
def lemmatize_verb(word: str) -> str:
    """Return the infinitive of `word`, or `word` itself if it is no verb form.

    >>> tuple(map(lemmatize_verb, ["making", "ate", "leaves", "bore", "thing"]))
    ('make', 'eat', 'leave', 'bore', 'thing')
    """
    verbs = _load_table("verb")
    if not word.endswith(("s", "ed", "ing")) and word not in verbs.exceptions:
        return word
    return _find_fixed_point(lambda form: _find_base_form(form, verbs) or form, word)


def singularize_phrase(phrase: str) -> str:
    """Return a noun phrase of one or two words in the singular.

    A longer phrase is unchanged, as is one with a quantifier, or one that ends in a name, an unknown word or a
    Latin plural.

    >>> tuple(map(singularize_phrase, ["garden mice", "ladybugs", "rules of games", "jenkins", "Windows"]))
    ('garden mouse', 'ladybug', 'rules of games', 'jenkins', 'Windows')
    >>> tuple(map(singularize_phrase, ["cookies", "shelves", "data", "cuttings", "four legs"]))
    ('cookie', 'shelf', 'data', 'cutting', 'four legs')
    """
    *modifiers, noun = phrase.split(" ")
    has_quantifier = any(word.isdigit() or word in get_word_list("quantifiers") for word in modifiers)
    if len(modifiers) > 1 or has_quantifier or not noun.islower() or noun.endswith(_LATIN_PLURAL_SUFFIXES):
        return phrase
    return " ".join([*modifiers, singularize_noun(noun)]) if _find_singular(noun) else phrase
