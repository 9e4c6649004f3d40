"""Encoders turn token ids [batch, length] into hidden states [batch, length, hidden]. Padding is -1."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any, cast

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn
lazy import transformers

from kbtools.core.errors import require
from kbtools.nn.batching import batch_by_token_budget, pad_token_ids
from kbtools.nn.device import copy_to_device, scale_token_budget
from kbtools.nn.layers import EncoderLayer, build_padding_bias
from kbtools.nn.packing import Packing
from kbtools.nn.pretrained import (
    LAYER_NAMES,
    TOKENIZER_FILE,
    WEIGHTS_FILE,
    find_local_directory,
    find_model_directory,
    has_model_file,
    load_config,
    load_tokenizer,
    load_weights,
    translate_load_errors,
)

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
MAX_POSITIONS = 512
PADDED_TOKENS_PER_BATCH = 768


class Encoder(nn.Module):
    embedding: nn.Embedding
    hidden_size: int
    max_length: int = MAX_POSITIONS  # In tokens.

    def freeze(self, layer_count: int) -> None:
        """Stop training the embeddings and the lowest `layer_count` layers."""
        stacks = (module for module in self.modules() if isinstance(module, nn.ModuleList))
        embeddings = (module for module in self.modules() if isinstance(module, nn.Embedding))
        for module in (*embeddings, *list(next(stacks, ()))[:layer_count]):
            module.requires_grad_(False)

    def encode_packed(self, rows: Sequence[Sequence[int]]) -> Tensor:
        """[token, hidden] for the concatenated `rows` of token ids, which may differ widely in length."""
        device = self.embedding.weight.device
        outputs: dict[int, Tensor] = {}
        for indices in batch_by_token_budget(rows, scale_token_budget(device, PADDED_TOKENS_PER_BATCH)):
            hidden_states = self(pad_token_ids([rows[index] for index in indices], device))
            outputs.update(zip(indices, hidden_states, strict=True))
        return torch.cat([outputs[index][: len(row)] for index, row in enumerate(rows)])


class PackedEncoder(Encoder):
    """A stack of EncoderLayer, which computes padding only in attention."""

    layers: nn.ModuleList

    def embed(self, token_ids: Tensor, packing: Packing) -> Tensor:
        raise NotImplementedError

    def forward(self, token_ids: Tensor) -> Tensor:
        packing = Packing(token_ids.size(0), token_ids.size(1))
        return packing.pad(self._run_layers(self.layers, token_ids.clamp(min=0).flatten(), token_ids >= 0, packing))

    def encode_first_tokens(self, token_ids: Tensor) -> Tensor:
        """`self(token_ids)[:, 0]`, without the last feed-forward layer's work on the other tokens."""
        packing = Packing(token_ids.size(0), token_ids.size(1))
        is_present = token_ids >= 0
        *layers, last_layer = cast(Sequence[EncoderLayer], self.layers)
        hidden_states = self._run_layers(layers, token_ids.clamp(min=0).flatten(), is_present, packing)
        hidden_states = last_layer.apply_attention(hidden_states, build_padding_bias(is_present), packing)
        return last_layer.feed_forward(packing.pad(hidden_states)[:, 0])

    def encode_packed(self, rows: Sequence[Sequence[int]]) -> Tensor:
        device = self.embedding.weight.device
        lengths = list(map(len, rows))
        token_ids = copy_to_device(np.fromiter(chain(*rows), np.int64), device)
        is_present = copy_to_device(np.arange(max(lengths)) < np.array(lengths)[:, None], device)
        return self._run_layers(self.layers, token_ids, is_present, Packing.from_lengths(lengths, device))

    def _run_layers(
        self, layers: Iterable[nn.Module], token_ids: Tensor, is_present: Tensor, packing: Packing
    ) -> Tensor:
        hidden_states = self.embed(token_ids, packing)
        bias = build_padding_bias(is_present)
        for layer in layers:
            hidden_states = layer(hidden_states, bias, packing)
        return hidden_states


class GRUEncoder(Encoder):
    def __init__(self, vocabulary_size: int, hidden_size: int, layer_count: int, dropout: float) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.embedding = nn.Embedding(vocabulary_size, hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.gru = nn.GRU(hidden_size, hidden_size // 2, layer_count, batch_first=True, bidirectional=True)

    def forward(self, token_ids: Tensor) -> Tensor:
        inputs = self.dropout(self.embedding(token_ids.clamp(min=0)))
        lengths = (token_ids >= 0).sum(1).cpu()
        packed = nn.utils.rnn.pack_padded_sequence(inputs, lengths, batch_first=True, enforce_sorted=False)
        return nn.utils.rnn.pad_packed_sequence(self.gru(packed)[0], batch_first=True)[0] + inputs


class TransformerEncoder(PackedEncoder):
    def __init__(
        self,
        vocabulary_size: int,
        hidden_size: int,
        layer_count: int,
        head_count: int,
        intermediate_size: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.hidden_size = hidden_size
        self.embedding = nn.Embedding(vocabulary_size, hidden_size)
        self.position = nn.Embedding(MAX_POSITIONS, hidden_size)
        self.norm = nn.LayerNorm(hidden_size, eps=1e-12)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(
            EncoderLayer(hidden_size, head_count, intermediate_size, dropout) for _ in range(layer_count)
        )

    def embed(self, token_ids: Tensor, packing: Packing) -> Tensor:
        _, positions = packing.compute_coordinates(token_ids.device)
        return self.dropout(
            self.norm(self.embedding(token_ids) + self.position(positions.clamp(max=MAX_POSITIONS - 1)))
        )


class HuggingFaceEncoder(Encoder):
    def __init__(self, name: str) -> None:
        super().__init__()
        with _silence_transformers():
            model, report = transformers.AutoModel.from_pretrained(name, dtype=torch.float32, output_loading_info=True)
        # transformers would fill these with random values.
        missing = sorted(key for key in report["missing_keys"] if not key.startswith(("pooler.", "decoder.")))
        require(not missing, f'The encoder "{name}" lacks {len(missing)} tensors, such as {"".join(missing[:1])}.')
        self.model = model.get_encoder() if model.config.is_encoder_decoder else getattr(model, "text_model", model)
        self.embedding = self.model.get_input_embeddings()
        self.hidden_size = self.model.config.hidden_size
        position_count = getattr(self.model.config, "max_position_embeddings", 0)
        if position_count > 0:  # RoBERTa's family reserves two positions.
            self.max_length = position_count - 2

    def forward(self, token_ids: Tensor) -> Tensor:
        return self.model(input_ids=token_ids.clamp(min=0), attention_mask=token_ids >= 0).last_hidden_state


@contextmanager
def _silence_transformers() -> Iterator[None]:
    """It would list every unused weight of the task head."""
    verbosity = transformers.logging.get_verbosity()
    shows_progress = transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if shows_progress:
            transformers.logging.enable_progress_bar()


def load_pretrained(name: str, dropout: float = 0.0) -> tuple[Encoder, Tokenizer]:
    """Any encoder that transformers loads, by name or directory.

    A plain BERT, which the default is, has the shape of our own Transformer and is loaded into it:
    importing transformers would add three seconds to every command.
    """
    # Building a model draws initial weights, which must not advance the caller's generator.
    with translate_load_errors(name), torch.random.fork_rng(devices=[]):
        config = load_config(name)
        is_readable = _is_plain_bert(config) and all(has_model_file(name, f) for f in (TOKENIZER_FILE, WEIGHTS_FILE))
        if is_readable and (encoder := _build_bert(config, load_weights(name, LAYER_NAMES), dropout)):
            return encoder, load_tokenizer(name)
        # Given a name, transformers asks the hub for updates, even about a cached model.
        directory = find_local_directory(name)
        try:
            return _load_with_transformers(str(directory or name))
        except OSError:
            if directory is None or find_model_directory(name):
                raise
        return _load_with_transformers(name)  # An interrupted download left only some shards in the cache.


def _load_with_transformers(source: str) -> tuple[Encoder, Tokenizer]:
    with _silence_transformers():
        wrapper = transformers.AutoTokenizer.from_pretrained(source)
    tokenizer = getattr(wrapper, "backend_tokenizer", None)
    if tokenizer is None or len(wrapper) <= len(wrapper.all_special_tokens) + 1:
        raise ValueError("it has no tokenizer that the tokenizers library can run")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return HuggingFaceEncoder(source), tokenizer


def _is_plain_bert(config: dict[str, Any]) -> bool:
    return (
        config.get("architectures") == ["BertModel"]
        and config.get("hidden_act") == "gelu"
        and config.get("max_position_embeddings") == MAX_POSITIONS
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def _build_bert(config: dict[str, Any], weights: dict[str, Tensor], dropout: float) -> TransformerEncoder | None:
    """None if the tensors have other names, as in old checkpoints."""
    encoder = TransformerEncoder(
        config["vocab_size"],
        config["hidden_size"],
        config["num_hidden_layers"],
        config["num_attention_heads"],
        config["intermediate_size"],
        dropout,
    )
    if not encoder.state_dict().keys() <= weights.keys():
        return None
    # Every input is one segment, so its embedding is a constant.
    weights["position.weight"] = weights["position.weight"] + weights["embeddings.token_type_embeddings.weight"][0]
    encoder.load_state_dict({key: weights[key] for key in encoder.state_dict()})
    for module in encoder.modules():
        if isinstance(module, nn.LayerNorm):
            module.eps = config.get("layer_norm_eps", module.eps)
    return encoder
