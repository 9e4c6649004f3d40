"""The network: one encoder that both languages share, and a decoder for each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Literal, cast

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
from torch.nn import functional

from kbtools.core.errors import require
from kbtools.dualtkb.sequence_decoder import SequenceDecoder
from kbtools.dualtkb.set_decoder import SetDecoder
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import Language, tokenize_sentence
from kbtools.dualtkb.vocabulary import EncoderInput, Vocabulary, build_tokenizer
from kbtools.nn.deberta import DEBERTA, load_deberta
from kbtools.nn.device import copy_to_device
from kbtools.nn.encoders import DEFAULT_ENCODER, Encoder, GRUEncoder, TransformerEncoder, load_pretrained
from kbtools.nn.layers import HEAD_SIZE


@dataclass(frozen=True)
class Architecture:
    encoder: str = DEFAULT_ENCODER  # "gru", "transformer", or a Hugging Face name or directory.
    decoder: Literal["transformer", "gru"] = "transformer"  # The layers of a sequence decoder.
    width: int = 256  # The hidden size of the decoders, and of an encoder that is not pretrained.
    layers: int = 2
    frozen_layers: int = 1  # Of a pretrained encoder, whose embeddings are frozen too.
    dropout: float = 0.1
    words: int = 4000  # How many the decoders can write without copying.
    paths: Literal["sequence", "set"] = "sequence"  # Only a set decoder reads context and input relations.
    copying: bool = True  # Without it the decoders write only their `words`, as in the paper.
    grammar: bool = True  # Without it a path may be malformed, and is then discarded.

    __pydantic_config__ = {"extra": "forbid"}  # noqa: RUF012

    def __post_init__(self) -> None:
        is_multiple = self.width > 0 and self.width % HEAD_SIZE == 0
        require(is_multiple, f"model.width must be a positive multiple of {HEAD_SIZE}, got {self.width}.")
        require(self.layers > 0, f"model.layers must be at least 1, got {self.layers}.")
        require(0 <= self.dropout < 1, f"model.dropout must be at least 0 and below 1, got {self.dropout}.")
        require(
            self.paths == "sequence" or (self.copying and self.grammar),
            'model.copying and model.grammar can be false only with model.paths = "sequence".',
        )

    @property
    def is_pretrained(self) -> bool:
        return self.encoder not in ("gru", "transformer")


class Seq2Seq(nn.Module):
    entry_token_ids: Tensor
    entry_offsets: Tensor

    def __init__(self, architecture: Architecture, relations: Sequence[str], words: Sequence[str]) -> None:
        super().__init__()
        self.architecture = architecture
        self.has_set_decoder = architecture.paths == "set"
        self.encoder, tokenizer = _build_encoder(architecture, words)
        self.vocabulary = Vocabulary(relations, words, tokenizer, cased=self.has_set_decoder)

        token_ids = [self.vocabulary.encode_word(entry) for entry in self.vocabulary.entries]
        offsets = [0, *accumulate(map(len, token_ids[:-1]))]
        self.register_buffer("entry_token_ids", torch.tensor(list(chain(*token_ids))), persistent=False)
        self.register_buffer("entry_offsets", torch.tensor(offsets), persistent=False)
        embedding_size = self.encoder.embedding.embedding_dim
        self.symbols = nn.Parameter(0.5 * torch.randn(len(self.vocabulary.symbols), embedding_size))

        settings: dict[str, Any] = {
            "hidden_size": architecture.width,
            "layer_count": architecture.layers,
            "dropout": architecture.dropout,
            "encoder_size": self.encoder.hidden_size,
            "embedding_size": embedding_size,
        }
        sequence_settings = settings | {"recurrent": architecture.decoder == "gru", "copying": architecture.copying}
        self.decoders = nn.ModuleDict()
        self.decoders[Language.TEXT] = SequenceDecoder(self.vocabulary, **sequence_settings)
        if self.has_set_decoder:
            self.decoders[Language.PATH] = SetDecoder(self.vocabulary, **settings)
        else:
            self.decoders[Language.PATH] = SequenceDecoder(self.vocabulary, **sequence_settings)

    @property
    def device(self) -> torch.device:
        return self.symbols.device

    def get_sequence_decoder(self, language: Language) -> SequenceDecoder:
        return cast(SequenceDecoder, self.decoders[language])

    def get_set_decoder(self) -> SetDecoder:
        return cast(SetDecoder, self.decoders[Language.PATH])

    def get_trainable_parameters(self) -> Mapping[str, Tensor]:
        return {name: tensor for name, tensor in self.named_parameters() if tensor.requires_grad}

    def compute_entry_embeddings(self) -> Tensor:
        """[entry, embedding]: the mean of the encoder's embeddings of each entry, which adds no weights to ship."""
        means = functional.embedding_bag(self.entry_token_ids, self.encoder.embedding.weight, self.entry_offsets)
        offsets = functional.pad(self.symbols, (0, 0, 0, len(self.vocabulary.words)))
        return functional.layer_norm(means, means.shape[1:]) + offsets

    def build_sentence_source(self, sentence: str) -> Source:
        """A sentence as the path decoder reads it."""
        return Source.from_text([sentence]) if self.has_set_decoder else Source.from_tokens(tokenize_sentence(sentence))

    def encode(self, sources: Sequence[Source]) -> Tensor:
        """[source, slot, hidden]. Slot 0 is the mean of the special tokens, and slot i + 1 that of word i's tokens."""
        return self.encode_inputs(list(map(self.vocabulary.encode_source, sources)))

    def encode_inputs(self, inputs: Sequence[EncoderInput]) -> Tensor:
        """As `encode`, for sources that are tokenized. They may differ widely in length."""
        slot_count = max(item.slot_count for item in inputs)
        row_offsets = np.repeat(slot_count * np.arange(len(inputs)), [len(item.token_ids) for item in inputs])
        token_bags = row_offsets + np.fromiter(chain(*(item.token_slots for item in inputs)), np.int64)
        order = token_bags.argsort(kind="stable")
        bag_offsets = token_bags[order].searchsorted(np.arange(len(inputs) * slot_count))
        hidden_states = self.encoder.encode_packed([item.token_ids for item in inputs])  # [token, hidden]
        means = functional.embedding_bag(
            copy_to_device(order, self.device), hidden_states.float(), copy_to_device(bag_offsets, self.device)
        )
        return means.view(len(inputs), slot_count, -1)

    def extend_vocabulary(self, relations: Sequence[str], words: Sequence[str]) -> Seq2Seq:
        """A copy that also has these built-in relations and, if its encoder is pretrained, these words.

        The tokenizer of any other encoder is built from the words, so new ones would change its token ids.
        """
        all_relations = list(dict.fromkeys([*self.vocabulary.relations, *relations]))
        all_words = list(dict.fromkeys([*self.vocabulary.words, *(words if self.architecture.is_pretrained else ())]))
        extended = Seq2Seq(self.architecture, all_relations, all_words)
        old_count = len(self.vocabulary.symbols)
        new_count = len(extended.vocabulary.symbols)
        weights = self.state_dict()
        for name, initial in extended.state_dict().items():
            if initial.shape != (trained := weights[name]).shape:
                rows = torch.cat([trained[:old_count], initial[old_count:new_count], trained[old_count:]])
                weights[name] = torch.cat([rows, initial[len(rows) :]])
        extended.load_state_dict(weights)
        return extended


def _build_encoder(architecture: Architecture, words: Sequence[str]) -> tuple[Encoder, Tokenizer]:
    encoder: Encoder
    if architecture.is_pretrained:
        # Stored sequence models hold DeBERTa's weights under transformers' names.
        if architecture.encoder == DEBERTA and architecture.paths == "set":
            encoder, tokenizer = load_deberta(DEBERTA, architecture.dropout)
        else:
            encoder, tokenizer = load_pretrained(architecture.encoder, architecture.dropout)
        encoder.freeze(architecture.frozen_layers)
        return encoder, tokenizer
    tokenizer = build_tokenizer(words)
    width = architecture.width
    sizes = (tokenizer.get_vocab_size(), width, architecture.layers)
    if architecture.encoder == "gru":
        return GRUEncoder(*sizes, architecture.dropout), tokenizer
    return TransformerEncoder(*sizes, width // HEAD_SIZE, 4 * width, architecture.dropout), tokenizer
