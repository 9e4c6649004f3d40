"""Lemmas and word forms with no part of speech, for models and metrics. Entity linking uses `inflection` instead.

Trained weights depend on the exact results of `get_word_forms`, and stored completers on those of `lemma_key`.
"""

import re
from collections import defaultdict
from functools import cache, lru_cache
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import map_unique, to_string_array
from kbtools.language.inflection import get_word_list, get_word_mapping, load_spacy_table
from kbtools.language.names import normalize_node_name
from kbtools.language.phrase_keys import ARTICLE_PATTERN

ARTICLES = frozenset({"a", "an", "the"})
_ARTICLE = re.compile(r"(?<!\S)(?<!vitamin )(a|an|the) ")  # Not at the end, as in "plan a".


class Forms(NamedTuple):
    """A word and its other forms. A form is empty if it does not exist or equals the word."""

    same: str
    base: str
    s: str
    ing: str
    participle: str


@cache
def _load_lemmas() -> dict[str, str]:
    own_lemmas = {word: word for word in get_word_list("own_lemmas")}
    return load_spacy_table("lemma_lookup") | own_lemmas | get_word_mapping("lemmas")


@cache
def _load_forms_by_lemma() -> dict[str, list[str]]:
    forms_by_lemma = defaultdict(list)
    for word, lemma in _load_lemmas().items():
        if word != lemma:
            forms_by_lemma[lemma].append(word)
    return dict(forms_by_lemma)


def lemmatize_word(word: str) -> str:
    """Return the lemma of a lower-case word. A word that the table lacks loses a plural "s"."""
    if lemma := _load_lemmas().get(word):
        return lemma.lower()
    is_regular_plural = len(word) > 4 and word.endswith("s") and not word.endswith(("ss", "us", "is", "'s"))
    return word[:-1] if is_regular_plural and word not in _load_forms_by_lemma() else word


def lemma_key(phrase: str) -> str:
    """The form in which phrases that differ only by inflection or articles are equal.

    >>> lemma_key("Making the Cakes")
    'make cake'
    """
    return " ".join(map(lemmatize_word, _ARTICLE.sub("", normalize_node_name(phrase)).split()))


def lemma_keys(keys: pa.Array) -> pa.Array:
    """Return `lemma_key` of each of the normalized names `keys`. Each distinct word is looked up once."""
    word_lists = pc.split_pattern(keys, " ")
    lemmas = map_unique(word_lists.values, lambda words: to_string_array(map(lemmatize_word, words.to_pylist())))
    lemmatized = pc.binary_join(pa.ListArray.from_arrays(word_lists.offsets, lemmas), " ")
    has_article = pc.match_substring_regex(keys, ARTICLE_PATTERN)
    replacements = to_string_array(map(lemma_key, keys.filter(has_article).to_pylist()))
    return pc.replace_with_mask(lemmatized, has_article, replacements)


@lru_cache(maxsize=100_000)
def get_word_forms(word: str) -> Forms:
    """Return the forms of `word` that a decoder may copy.

    >>> get_word_forms("eats")
    Forms(same='eats', base='eat', s='', ing='eating', participle='eaten')
    """
    base = get_word_mapping("verb_lemmas").get(word) or lemmatize_word(word)
    forms = _load_forms_by_lemma().get(base, [])
    s_form = next((form for form in forms if form.endswith("s") and not form.endswith("ings")), "")
    ing_form = min((form for form in forms if form.endswith("ing")), key=len, default="")
    past_forms = [form for form in forms if ing_form and not form.endswith(("s", "ing", "er", "est"))]
    participle = max(past_forms, key=_rank_as_participle, default="")
    return Forms(word, *(form if form != word else "" for form in (base, s_form, ing_form, participle)))


def _rank_as_participle(form: str) -> tuple[bool, bool, bool]:
    """Where past tense and participle differ, the participle ends in "n" (eaten, done) or has a "u" (sung)."""
    return form.endswith(("n", "ne")), "u" in form, form.endswith("ed")
