"""Training examples: a tokenized source, and its target as a decoder's actions. Building one needs no tensor."""

from collections.abc import Sequence
from functools import lru_cache
from random import Random
from typing import NamedTuple

from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.pairs import Pair, Passage
from kbtools.dualtkb.sequence_actions import encode_actions
from kbtools.dualtkb.sequence_decoder import SequenceExample
from kbtools.dualtkb.set_loss import SetExample, build_set_example
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import MASK_TOKEN, Tokens, is_special, split_line, tokenize_path, tokenize_sentence
from kbtools.dualtkb.vocabulary import EncoderInput
from kbtools.language.names import Triple

CACHED_PAIR_COUNT = 20_000  # For each direction.


class Example(NamedTuple):
    input: EncoderInput
    target: SequenceExample | SetExample


def build_text_example(network: Seq2Seq, source: Source, tokens: Tokens) -> Example:
    """An example for either sequence decoder."""
    actions = encode_actions(network.vocabulary, tokens, source.words if network.architecture.copying else [])
    return Example(network.vocabulary.encode_source(source), SequenceExample(source, actions))


def build_path_example(network: Seq2Seq, source: Source, triples: Sequence[Triple]) -> Example:
    """`source` is one sentence."""
    if not network.has_set_decoder:
        return build_text_example(network, source, tokenize_path(triples))
    vocabulary = network.vocabulary
    return Example(
        vocabulary.encode_source(source), build_set_example(source, [triples], vocabulary.relations, vocabulary)
    )


class ExampleBuilder:
    """The examples of the REC and SUP terms. Pairs are tokenized and aligned once, while they fit the cache."""

    def __init__(self, network: Seq2Seq, masking_rate: float) -> None:
        self.network = network
        self.masking_rate = masking_rate
        self._get_text_to_path = lru_cache(CACHED_PAIR_COUNT)(self._encode_text_to_path)
        self._get_path_to_text = lru_cache(CACHED_PAIR_COUNT)(self._encode_path_to_text)

    def build_text_to_path(self, pair: Pair) -> Example:
        return self._get_text_to_path(pair.sentence, *pair.triples)

    def build_path_to_text(self, pair: Pair) -> Example:
        return self._get_path_to_text(pair.sentence, *pair.triples)

    def _encode_text_to_path(self, sentence: str, *triples: Triple) -> Example:
        # Inference gives a set decoder a root for each sentence of a line, so training must too.
        if self.network.has_set_decoder and len(sentences := split_line(sentence)) > 1:
            return self.build_passage(Passage.from_unaligned(sentences, triples))
        return build_path_example(self.network, self.network.build_sentence_source(sentence), triples)

    def _encode_path_to_text(self, sentence: str, *triples: Triple) -> Example:
        return build_text_example(self.network, Source.from_tokens(tokenize_path(triples)), tokenize_sentence(sentence))

    def build_passage(self, passage: Passage) -> Example:
        vocabulary = self.network.vocabulary
        source = passage.build_source()
        relations = passage.list_labelled_relations(vocabulary.relations)
        return Example(
            vocabulary.encode_source(source), build_set_example(source, passage.triples, relations, vocabulary)
        )

    def build_masked_text(self, tokens: Tokens, random: Random) -> Example:
        return build_text_example(self.network, Source.from_tokens(self._mask_words(tokens, random)), tokens)

    def build_masked_path(self, triples: Sequence[Triple], random: Random) -> Example:
        """Half the time a whole head or tail is masked, which is how the model learns to complete a path."""
        if random.random() < 0.5:
            tokens = self._mask_words(tokenize_path(triples), random)
        else:
            masked = list(triples)
            index = random.randrange(len(masked))
            masked[index] = masked[index]._replace(**{random.choice(["head", "tail"]): ""})
            tokens = tokenize_path(masked)
        return build_path_example(self.network, Source.from_tokens(tokens), triples)

    def _mask_words(self, tokens: Tokens, random: Random) -> Tokens:
        rate = self.masking_rate
        return [MASK_TOKEN if not is_special(token) and random.random() < rate else token for token in tokens]
