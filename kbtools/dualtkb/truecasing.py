"""A decoder may lower-case a name that starts a sentence. This restores its capital."""

import re

from tokenizers import Tokenizer

from kbtools.language.inflection import is_common_word
from kbtools.language.names import Triple

# DeBERTa numbers its tokens by descending frequency. A name's lower case ranks at least this many times lower.
MIN_RANK_RATIO = 4
MISSING_TOKEN_RANK = 300_000


def restore_initial_capital(triple: Triple, sentence: str, tokenizer: Tokenizer) -> Triple:
    """Only DeBERTa's `tokenizer` tells a name of one word from a noun."""
    words = re.match(r"(\w+)(?: (\w+))?", sentence)
    if not words or not words[1].istitle():
        return triple
    opens_longer_name = (words[2] or "").istitle() and len(words[2]) > 1
    if not (opens_longer_name or _is_name(words[1], tokenizer)):
        return triple
    lower_case = re.compile(rf"^{re.escape(words[1].lower())}\b")
    return Triple(lower_case.sub(words[1], triple.head), triple.relation, lower_case.sub(words[1], triple.tail))


def _is_name(word: str, tokenizer: Tokenizer) -> bool:
    rank, lower_case_rank = (tokenizer.token_to_id(f"▁{form}") for form in (word, word.lower()))
    if rank is None or (lower_case_rank is None and is_common_word(word.lower())):
        return False
    return MIN_RANK_RATIO * rank < (lower_case_rank or MISSING_TOKEN_RANK)
