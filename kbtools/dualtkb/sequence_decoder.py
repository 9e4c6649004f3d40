"""An autoregressive pointer-generator. It writes all text, and the paths of the paper's architecture.

Attribute names are keys in stored weights.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from kbtools.dualtkb.sequence_actions import FORM_COUNT, get_form_flags
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import BOS_TOKEN, COPY_TOKEN
from kbtools.dualtkb.vocabulary import Vocabulary
from kbtools.nn.batching import pad_token_ids
from kbtools.nn.device import copy_to_device
from kbtools.nn.layers import HEAD_SIZE, Attention, FeedForward, build_causal_bias, build_padding_bias
from kbtools.nn.packing import Packing

type LayerCache = list[Tensor]  # Updated in place. Every tensor's first axis is the batch.

MAX_POSITIONS = 128


class SequenceExample(NamedTuple):
    source: Source
    actions: list[int]


class Memory(NamedTuple):
    """The encoded source. Slot 0 stands for all of it, and slot i + 1 for word i."""

    hidden_states: Tensor  # [batch, slot, hidden]
    padding_bias: Tensor  # [batch, 1, 1, slot]
    pointer_keys: Tensor  # [batch, hidden, word]
    form_logits: Tensor  # [batch, 1, word, form], -inf where a word lacks the form
    keys_and_values: list[tuple[Tensor, Tensor]]

    def select(self, rows: Tensor) -> Memory:
        keys_and_values = [(keys[rows], values[rows]) for keys, values in self.keys_and_values]
        return Memory._make([*(tensor[rows] for tensor in self[:-1]), keys_and_values])


class Steps(NamedTuple):
    """The steps that one call of the decoder computes: whole sequences, or one position of each with a cache."""

    packing: Packing
    rows: Tensor  # [token]
    positions: Tensor  # [token], or [1] with a cache
    causal_bias: Tensor  # [step, position]


class CachedSelfAttention(Attention):
    def resize_cache(self, cache: LayerCache, memory: Memory, length: int) -> LayerCache:
        """Keys and values [batch, head, length, head_size]."""
        cache = cache or [tensor[:, :, :0] for tensor in memory.keys_and_values[0]]
        return [functional.pad(tensor, (0, 0, 0, length - tensor.size(2))) for tensor in cache]

    def advance(self, hidden_states: Tensor, steps: Steps, cache: LayerCache) -> Tensor:
        keys, values = self.project_keys_and_values(hidden_states, steps.packing)
        if cache:
            keys = cache[0].index_copy_(2, steps.positions, keys)
            values = cache[1].index_copy_(2, steps.positions, values)
        return self(hidden_states, keys, values, steps.causal_bias, steps.packing)


class CachedGRU(nn.GRU):
    def resize_cache(self, cache: LayerCache, memory: Memory, length: int) -> LayerCache:
        """The last state [batch, hidden]."""
        return cache or [memory.hidden_states.new_zeros(len(memory.hidden_states), self.hidden_size)]

    def advance(self, hidden_states: Tensor, steps: Steps, cache: LayerCache) -> Tensor:
        outputs, last_state = self(steps.packing.pad(hidden_states), cache[0][None] if cache else None)
        if cache:
            cache[0].copy_(last_state[0])
        return hidden_states + steps.packing.pack(outputs)


class DecoderLayer(nn.Module):
    """Self-attention or a GRU over the output so far, then cross-attention over the source."""

    def __init__(self, recurrent: bool, hidden_size: int, dropout: float) -> None:
        super().__init__()
        head_count = hidden_size // HEAD_SIZE
        self.history: CachedGRU | CachedSelfAttention
        if recurrent:
            self.history = CachedGRU(hidden_size, hidden_size, batch_first=True)
        else:
            self.history = CachedSelfAttention(hidden_size, head_count, dropout)
        self.attention = Attention(hidden_size, head_count, dropout)
        self.feed_forward = FeedForward(hidden_size, 2 * hidden_size, dropout)

    def forward(
        self, hidden_states: Tensor, steps: Steps, cache: LayerCache, keys: Tensor, values: Tensor, bias: Tensor
    ) -> Tensor:
        hidden_states = self.history.advance(hidden_states, steps, cache)
        return self.feed_forward(self.attention(hidden_states, keys, values, bias, steps.packing))


class SequenceDecoder(nn.Module):
    action_slots: Tensor  # [action]: the slot that it copies, or 0.
    action_entries: Tensor  # [action]: the entry that it writes, or COPY_TOKEN.

    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        recurrent: bool,
        copying: bool,
        hidden_size: int,
        layer_count: int,
        dropout: float,
        encoder_size: int,
        embedding_size: int,
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.copying = copying
        copy_indices = torch.arange(-len(vocabulary), FORM_COUNT * MAX_POSITIONS)
        action_entries = torch.where(copy_indices < 0, copy_indices + len(vocabulary), vocabulary.ids[COPY_TOKEN])
        self.register_buffer("action_slots", (copy_indices // FORM_COUNT + 1).clamp(min=0), persistent=False)
        self.register_buffer("action_entries", action_entries, persistent=False)
        self.read_memory = nn.Sequential(nn.Linear(encoder_size, hidden_size), nn.LayerNorm(hidden_size))
        self.read_entry = nn.Linear(embedding_size, hidden_size)
        self.read_copy = nn.Linear(hidden_size, hidden_size)
        self.position = nn.Embedding(MAX_POSITIONS, hidden_size)
        self.slot = nn.Embedding(MAX_POSITIONS, hidden_size)
        self.norm = nn.LayerNorm(hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(DecoderLayer(recurrent, hidden_size, dropout) for _ in range(layer_count))
        self.write = nn.Linear(hidden_size, embedding_size)
        self.point = nn.Linear(hidden_size, hidden_size)
        self.form_wanted = nn.Linear(hidden_size, FORM_COUNT)
        self.form_offered = nn.Linear(hidden_size, FORM_COUNT)
        self.entry_bias = nn.Parameter(torch.zeros(len(vocabulary)))
        with torch.no_grad():
            # With sinusoidal embeddings "the next word" is a rotation, which the pointer learns quickly.
            angles = torch.arange(MAX_POSITIONS)[:, None] * torch.logspace(0, -2, hidden_size // 2)
            self.slot.weight.copy_(0.5 * torch.cat([angles.sin(), angles.cos()], dim=1))
            self.position.weight.copy_(0.5 * self.slot.weight)

    def get_layers(self) -> Sequence[DecoderLayer]:
        return cast(Sequence[DecoderLayer], self.layers)

    def start(self, sources: Sequence[Source], encoded: Tensor) -> Memory:
        """`encoded` is the encoder's output, [batch, slot, encoder_size]."""
        device = encoded.device
        batch_size, slot_count, _ = encoded.shape
        packing = Packing(batch_size, slot_count)
        hidden_states = self.read_memory(encoded) + self.slot.weight[:slot_count]
        slot_states = packing.pack(hidden_states)
        word_counts = copy_to_device([[len(source)] for source in sources], device)
        form_flags = pad_token_ids([list(map(get_form_flags, source.words)) for source in sources], device, fill=0)
        form_bits = copy_to_device([1 << form if self.copying else 0 for form in range(FORM_COUNT)], device)
        form_logits = packing.pad(self.form_offered(slot_states))[:, 1:].float()
        return Memory(
            hidden_states,
            build_padding_bias(torch.arange(slot_count, device=device) <= word_counts),
            hidden_states[:, 1:].mT / hidden_states.size(-1) ** 0.5,
            form_logits.masked_fill(form_flags[..., None] & form_bits == 0, -torch.inf)[:, None],
            [layer.attention.project_keys_and_values(slot_states, packing) for layer in self.get_layers()],
        )

    def resize_caches(self, caches: Sequence[LayerCache], memory: Memory, length: int) -> list[LayerCache]:
        """Caches for `length` positions, which start with the contents of `caches`, if there are any."""
        layers = self.get_layers()
        pairs = zip(layers, caches or [[]] * len(layers), strict=True)
        return [layer.history.resize_cache(cache, memory, length) for layer, cache in pairs]

    def forward(
        self,
        previous: Tensor,
        steps: Steps,
        memory: Memory,
        entry_embeddings: Tensor,
        caches: Sequence[LayerCache] = (),
    ) -> Tensor:
        """From the action before each step [token], the logits of the next [token, action]."""
        hidden_states = (
            self.read_entry(functional.embedding(self.action_entries[previous], entry_embeddings))
            + self.read_copy(memory.hidden_states[steps.rows, self.action_slots[previous]])
            + self.position(steps.positions.clamp(max=MAX_POSITIONS - 1))
        )
        hidden_states = self.dropout(self.norm(hidden_states))  # [token, hidden]
        for index, (layer, (keys, values)) in enumerate(zip(self.layers, memory.keys_and_values, strict=True)):
            hidden_states = layer(
                hidden_states, steps, caches[index] if caches else [], keys, values, memory.padding_bias
            )

        packing = steps.packing
        entry_queries = self.write(hidden_states)
        scale = entry_embeddings.size(1) ** -0.5
        entry_logits = functional.linear(entry_queries * scale, entry_embeddings, self.entry_bias)  # [token, entry]
        word_logits = torch.bmm(packing.pad(self.point(hidden_states)), memory.pointer_keys)  # [batch, step, word]
        form_logits = memory.form_logits + packing.pad(self.form_wanted(hidden_states), 1, -1)
        copy_logits = packing.pack(word_logits[..., None] + form_logits)  # [token, word * form]
        return torch.cat([entry_logits.float(), copy_logits], dim=-1)

    def compute_losses(self, examples: Sequence[SequenceExample], encoded: Tensor, entry_embeddings: Tensor) -> Tensor:
        """[example]: −log p(actions | source)."""
        device = encoded.device
        start_action = self.vocabulary.ids[BOS_TOKEN]
        actions = copy_to_device([action for example in examples for action in example.actions], device)
        previous = [action for example in examples for action in (start_action, *example.actions[:-1])]
        packing = Packing.from_lengths([len(example.actions) for example in examples], device)
        steps = Steps(packing, *packing.compute_coordinates(device), build_causal_bias(packing.length, device))
        memory = self.start([example.source for example in examples], encoded)
        logits = self(copy_to_device(previous, device), steps, memory, entry_embeddings)
        token_losses = functional.cross_entropy(logits, actions, reduction="none")
        return token_losses.new_zeros(len(examples)).index_add(0, steps.rows, token_losses)
