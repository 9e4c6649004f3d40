"""The word lists that the readers consult."""

import tomllib
from functools import cache
from itertools import chain

import kb_data
from kbtools.language.inflection import load_spacy_table


@cache
def load_word_list(name: str) -> frozenset[str]:
    """One list of `segmentation.toml`."""
    return frozenset(tomllib.loads(kb_data.SEGMENTATION.read_text(encoding="utf-8"))[name].split())


@cache
def load_verbs() -> frozenset[str]:
    return frozenset(load_spacy_table("lemma_index")["verb"])


@cache
def load_dictionary() -> frozenset[str]:
    """English words in lower case, with their inflections."""
    lemmas = chain.from_iterable(load_spacy_table("lemma_index").values())
    return frozenset(chain(lemmas, load_spacy_table("lemma_lookup"), load_word_list("connectives")))
