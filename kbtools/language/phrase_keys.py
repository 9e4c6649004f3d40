"""Keys under which two spellings of a phrase are equal, computed for a whole column at a time."""

import re
import unicodedata
from enum import Enum, StrEnum, auto
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import dictionary_encode, map_matching
from kbtools.language.inflection import get_word_list, lemmatize_verb, singularize_noun
from kbtools.language.names import compute_node_identities

ARTICLE_PATTERN = r"(?i)(^| )(an?|the) "
_NEEDS_SPLITTING = r"[^ -,.-^`-~]|[a-z][A-Z]|[A-Z]{3}[a-z]{2}|^ | $|  "
_IRI = re.compile(r"(?:[a-zA-Z][a-zA-Z0-9+.-]*://|urn:|_:)\S*")
_WORD_BOUNDARY = re.compile(
    r"""(?=[A-Z_-])(?:
        (?<=[a-z]{2})(?=[A-Z])               # seaOtter, but not mW or McCoy
      | (?<=[A-Z]{2})(?=[A-Z][a-z]{2})       # DNAPolymerase
      | (?<=[^\W\d_])-(?=[^\W\d_])           # A hyphen between letters
      | (?<=[^\s_])_+ | (?<!_)_+(?=[^\s_])   # Underscores, except the free-standing blank ___
    )""",
    re.VERBOSE,
)


class Slot(StrEnum):
    """The part of speech that a position in a triple holds."""

    NOUN = "noun"
    VERB = "verb"  # A verb phrase, such as "make honey".
    UNKNOWN = "unknown"


class Normalization(Enum):
    """The differences that a key ignores, short of inflection."""

    EXACT = auto()
    LOWER_CASE = auto()
    SPELLING = auto()  # Spacing, underscores, hyphens, CamelCase and a capital at the start of a word.
    ARTICLES = auto()  # Those of SPELLING, and articles.


type KeyLevel = Normalization | Slot  # A slot's key ignores ARTICLES and the slot's inflections.


def split_words(phrase: str) -> str:
    """Separate the words of `phrase` by single spaces, and keep their case. An IRI is one word.

    >>> split_words("SeaOtter"), split_words(" DNA_polymerase "), split_words("paints ___ red")
    ('Sea Otter', 'DNA polymerase', 'paints ___ red')
    """
    if ":" in phrase and _IRI.fullmatch(phrase):
        return phrase
    return " ".join(_WORD_BOUNDARY.sub(" ", unicodedata.normalize("NFC", phrase)).split())


class PhraseKeys:
    """The keys of a column of phrases at each level of normalization, computed on first use.

    A capitalized word is taken for a name and is not inflected, unless `inflect_capitalized` is true.

    >>> keys = PhraseKeys(pa.array(["the paintings", "MakingHoney", "making honey", "Windows"]))
    >>> keys[Normalization.SPELLING].to_pylist()
    ['the paintings', 'making honey', 'making honey', 'windows']
    >>> keys[Slot.NOUN].to_pylist()
    ['painting', 'making honey', 'making honey', 'windows']
    >>> keys[Slot.VERB].to_pylist()
    ['paint', 'making honey', 'make honey', 'windows']
    """

    def __init__(self, phrases: pa.Array, *, inflect_capitalized: bool = False) -> None:
        self._phrases = phrases
        self._inflect_capitalized = inflect_capitalized
        self._keys: dict[KeyLevel, pa.Array] = {Normalization.EXACT: phrases}

    def __getitem__(self, level: KeyLevel) -> pa.Array:
        if level not in self._keys:
            self._keys[level] = self._compute_keys(level)
        return self._keys[level]

    def _compute_keys(self, level: KeyLevel) -> pa.Array:
        if level is Normalization.LOWER_CASE:
            return pc.utf8_lower(self._phrases)
        irregular = self._split_irregular_phrases
        if level in (Slot.VERB, Slot.UNKNOWN):
            irregular = pc.replace_substring_regex(irregular, "^to ", "")
        if level is not Normalization.SPELLING:
            is_verb_phrase = level is Slot.VERB
            irregular = map_matching(
                irregular, ARTICLE_PATTERN, partial(remove_articles, is_verb_phrase=is_verb_phrase)
            )
        if isinstance(level, Normalization) or self._inflect_capitalized:
            irregular = compute_node_identities(irregular)
        keys = pc.replace_with_mask(self._phrases, self._is_irregular, irregular)
        if isinstance(level, Normalization):
            return keys
        keys = _inflect_phrases(keys, level)
        return pc.replace_with_mask(keys, self._is_irregular, compute_node_identities(keys.filter(self._is_irregular)))

    @cached_property
    def _is_irregular(self) -> pa.Array:
        """Most phrases are lower-case words with no article, which only inflection changes."""
        return pc.match_substring_regex(self._phrases, r"[^a-z0-9 ]|^ | $|  |^to |(^| )(an?|the) ")

    @cached_property
    def _split_irregular_phrases(self) -> pa.Array:
        return map_matching(self._phrases.filter(self._is_irregular), _NEEDS_SPLITTING, split_words)


def compute_concept_keys(phrases: pa.Array, level: KeyLevel, *, inflect_capitalized: bool = False) -> pa.Array:
    """Return the keys of `phrases` at one level."""
    return PhraseKeys(phrases, inflect_capitalized=inflect_capitalized)[level]


def remove_articles(phrase: str, *, is_verb_phrase: bool) -> str:
    """Keep an article that ends the phrase, one that begins a title ("The Who") and a letter ("vitamin a")."""
    words = phrase.split(" ")
    articles = get_word_list("articles")
    remaining = []
    for index, word in enumerate(words[:-1]):
        is_article = word in articles or (index == 0 and word.istitle() and words[1].islower())
        follows_verb = is_verb_phrase and index == 1 and lemmatize_verb(words[0] + "s") == words[0]
        is_letter = word == "a" and index > 0 and words[index - 1].lower() in get_word_list("letter_prefixes")
        if not is_article or word.lower() not in articles or (is_letter and not follows_verb):
            remaining.append(word)
    return " ".join([*remaining, words[-1]])


def _inflect_phrases(phrases: pa.Array, slot: Slot) -> pa.Array:
    """Reduce nouns to the singular, and verbs to the infinitive: the first word of a verb phrase, or any word."""
    if not len(phrases):
        return phrases
    word_lists = pc.split_pattern(phrases, " ")
    words = dictionary_encode(word_lists.values)
    # `codes` index into the concatenation of one converted copy of the distinct words for each function.
    functions = [_lemmatize_noun_or_verb if slot is Slot.UNKNOWN else singularize_noun]
    codes = words.indices.to_numpy().copy()
    if slot is Slot.VERB:
        # "leaves" alone is the plural of "leaf"; in "leaves home" it is a verb.
        functions += [_lemmatize_noun_or_verb, _lemmatize_verb_or_noun]
        offsets = word_lists.offsets.to_numpy()
        codes[offsets[:-1]] += len(words.dictionary) * np.where(np.diff(offsets) == 1, 1, 2)
    base_forms = pa.concat_arrays([map_matching(words.dictionary, r"^\p{Ll}+$", function) for function in functions])
    return pc.binary_join(pa.ListArray.from_arrays(word_lists.offsets, base_forms.take(codes)), " ")


def _lemmatize_noun_or_verb(word: str) -> str:
    return lemmatize_verb(singularize_noun(word))


def _lemmatize_verb_or_noun(word: str) -> str:
    return _lemmatize_noun_or_verb(lemmatize_verb(word))
