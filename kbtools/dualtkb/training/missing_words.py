"""The words that a model needs in order to write the targets that it is fine-tuned on."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.pairs import Pair
from kbtools.dualtkb.sequence_actions import get_copy_forms
from kbtools.dualtkb.sources import split_words
from kbtools.dualtkb.tokens import Language, Tokens, expand_relation_tokens, is_special, tokenize_path, tokenize_text

MIN_PAIR_COUNT = 2  # A word of only one pair is often a typing error.
MAX_WORD_COUNT = 2000


def find_missing_words(network: Seq2Seq, pairs_by_target: Mapping[Language, Sequence[Pair]]) -> list[str]:
    """The most frequent target words that are neither in the vocabulary nor in their sources.

    A sequence decoder would be trained to write such a word as unknown, and a set decoder to omit its triple.
    """
    counts = Counter[str]()
    for language, pairs in pairs_by_target.items():
        for pair in pairs:
            source, target = _tokenize_pair(pair, language, network.has_set_decoder)
            words = {token.lower() for token in target if not is_special(token)}
            if network.architecture.copying:
                words.difference_update(*map(get_copy_forms, source))
            counts.update(sorted(word for word in words if word not in network.vocabulary.ids))
    return [word for word, count in counts.most_common(MAX_WORD_COUNT) if count >= MIN_PAIR_COUNT]


def _tokenize_pair(pair: Pair, target_language: Language, has_set_decoder: bool) -> tuple[Tokens, Tokens]:
    """The source and the target."""
    path = tokenize_path(pair.triples)
    if target_language == Language.TEXT:
        return expand_relation_tokens(path), tokenize_text(pair.sentence)
    if has_set_decoder:
        return split_words(pair.sentence), list(chain(*(split_words(token) for token in path if not is_special(token))))
    return tokenize_text(pair.sentence), path
