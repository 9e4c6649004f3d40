"""What a decoder can write without copying, and how words become the encoder's token ids.

Copying is by whole words, so a word that the tokenizer does not know is still written intact.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import (
    BOS_TOKEN,
    COPY_TOKEN,
    EOS_TOKEN,
    MASK_TOKEN,
    RELATION_DELIMITER,
    RELATION_PREFIX,
    TRIPLE_SEPARATOR,
    UNK_TOKEN,
    Tokens,
    expand_relation_tokens,
    is_special,
)

SPECIAL_TOKENS = [EOS_TOKEN, TRIPLE_SEPARATOR, BOS_TOKEN, COPY_TOKEN, UNK_TOKEN]
MAX_IDS_PER_WORD = 6
SENTENCEPIECE_SPACE = "▁"


class EncoderInput(NamedTuple):
    """Slot 0 holds the special tokens, and slot i + 1 the tokens of word i."""

    token_ids: list[int]
    token_slots: list[int]
    slot_count: int


class Vocabulary:
    """Entries are the special tokens, then the built-in relations, then the common words."""

    def __init__(self, relations: Sequence[str], words: Sequence[str], tokenizer: Tokenizer, cased: bool) -> None:
        self.relations = list(relations)
        self.words = list(words)
        self.tokenizer = tokenizer
        self.cased = cased
        self.symbols = SPECIAL_TOKENS + [RELATION_PREFIX + name for name in relations]
        self.entries = self.symbols + self.words
        self.ids = {entry: index for index, entry in enumerate(self.entries)}
        self.encode_word = lru_cache(maxsize=100_000)(self._encode_word)

        template = tokenizer.encode("a")
        self.prefix_ids = template.ids[: template.special_tokens_mask.index(0)]
        self.suffix_ids = template.ids[len(template.ids) - template.special_tokens_mask[::-1].index(0) :]
        mask_spelling = "[MASK]" if tokenizer.token_to_id("[MASK]") else "_"
        self._spellings = {RELATION_DELIMITER: "|", TRIPLE_SEPARATOR: ";", MASK_TOKEN: mask_spelling}

    def __len__(self) -> int:
        return len(self.entries)

    def encode_source(self, source: Source) -> EncoderInput:
        token_ids = [*self.prefix_ids]
        token_slots = [0] * len(token_ids)
        for index, word in enumerate(source.words):
            word_ids = self.encode_word(word, index in source.attached)
            token_ids += word_ids
            token_slots += [index + 1] * len(word_ids)
        return EncoderInput(token_ids + self.suffix_ids, token_slots + [0] * len(self.suffix_ids), len(source) + 1)

    def _encode_word(self, word: str, is_attached: bool = False) -> list[int]:
        """The encoder's token ids. `is_attached` means that no space precedes the word."""
        text = " ".join(expand_relation_tokens([word])).replace(RELATION_DELIMITER, "").strip()
        text = self._spellings.get(word) or (text if self.cased else text.lower())
        encoding = self.tokenizer.encode(" " + text, add_special_tokens=False)
        ids = encoding.ids or self.encode_word(MASK_TOKEN)
        if is_attached and encoding.tokens[:1] == [SENTENCEPIECE_SPACE]:
            ids = ids[1:] or ids
        elif is_attached and encoding.tokens:
            ids = [self.tokenizer.token_to_id(encoding.tokens[0].removeprefix(SENTENCEPIECE_SPACE)) or ids[0], *ids[1:]]
        return ids if len(ids) <= MAX_IDS_PER_WORD else ids[: MAX_IDS_PER_WORD - 2] + ids[-2:]


def find_common_words(sequences: Iterable[Tokens], word_count: int) -> list[str]:
    counts = Counter(token.lower() for tokens in sequences for token in tokens if not is_special(token))
    return [word for word, _ in counts.most_common(word_count)]


def build_tokenizer(words: Sequence[str]) -> Tokenizer:
    """For an encoder that is not pretrained: `words` are whole tokens, and any other word is split into letters."""
    letters = sorted({*"".join(words), *"abcdefghijklmnopqrstuvwxyz0123456789|;"})
    tokens = dict.fromkeys(["[UNK]", "[CLS]", "[MASK]", *words, *letters, *(f"##{letter}" for letter in letters)])
    tokenizer = Tokenizer(models.WordPiece({token: index for index, token in enumerate(tokens)}, unk_token="[UNK]"))
    tokenizer.add_special_tokens(["[MASK]"])
    tokenizer.normalizer = normalizers.Lowercase()
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = processors.TemplateProcessing(single="[CLS] $A", special_tokens=[("[CLS]", 1)])
    return tokenizer
