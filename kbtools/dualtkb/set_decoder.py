"""A decoder that writes a set of triples as a prefix tree, with one root for each sentence and relation.

Every branch has a sigmoid of its own. So a list of any length shares its head and relation, the order of triples is
irrelevant, and the product of the probabilities along a path is the probability of that triple. A node is encoded
from its prefix alone, so all nodes are scored in parallel and there is no cache.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from kbtools.dualtkb.set_actions import END, FIRST_WORD_ACTION, FORM_COUNT, get_form_flags
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import RELATION_PREFIX
from kbtools.dualtkb.vocabulary import Vocabulary
from kbtools.nn.batching import pad_token_ids
from kbtools.nn.device import copy_to_device
from kbtools.nn.layers import Attention, FeedForward
from kbtools.nn.packing import Packing

# Attention and the pointer are biased by a slot's zone and by its distance from the last copied word.
ZONES = OTHER_RELATION, OWN_RELATION, CONTEXT, SENTENCE, IN_HEAD, IN_TAIL = range(6)
DISTANCE_BOUNDARIES = [-17, -9, -5, -3, -2, -1, 0, 1, 2, 3, 4, 6, 9, 14, 22]
DISTANCE_COUNT = len(DISTANCE_BOUNDARIES) + 1
POSITION_CLASS_COUNT = len(ZONES) * DISTANCE_COUNT
MAX_LENGTH_FEATURE = 8
HEAD_SIZE = 64
INITIAL_LOGIT = -6.0  # Nearly every branch is absent.
MASKED_LOGIT = -1e4  # Finite, because a binary cross-entropy multiplies it by zero.


class Memory(NamedTuple):
    """The encoded sources. Slot 0 stands for a whole source, and slot i + 1 for word i."""

    hidden_states: Tensor  # [source, slot, hidden]
    keys_and_values: list[tuple[Tensor, Tensor]]
    pointer_keys: Tensor  # [source, hidden, slot]
    form_logits: Tensor  # [source, slot, form], masked where a word lacks the form
    is_uncopyable: Tensor  # [source, 1, slot]
    base_zones: Tensor  # [source, 1, slot]: CONTEXT or OTHER_RELATION
    slots: Tensor  # [slot]: 0, 1, 2 and so on
    distance_buckets: Tensor  # [last copied slot, slot]
    sentence_bounds: Tensor  # [source, sentence, 2], as slots
    sentence_states: Tensor  # [source, sentence, hidden]
    relation_bounds: Tensor  # [source, relation, 2], empty for a built-in relation
    relation_states: Tensor  # [source, relation, hidden]
    entry_embeddings: Tensor  # [entry, embedding]


class Nodes(NamedTuple):
    """Nodes of the prefix trees."""

    sentences: Tensor  # [source, node]
    relations: Tensor  # [source, node]
    prefixes: Tensor  # [source, node, step], actions padded with -1


class SetDecoderLayer(nn.Module):
    def __init__(self, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.head_count = max(1, hidden_size // HEAD_SIZE)
        self.position_bias = nn.Linear(hidden_size, self.head_count * POSITION_CLASS_COUNT)
        self.attention = Attention(hidden_size, self.head_count, dropout)
        self.feed_forward = FeedForward(hidden_size, 3 * hidden_size, dropout)
        with torch.no_grad():
            self.position_bias.bias.view(self.head_count, len(ZONES), -1)[:, SENTENCE:] += 2

    def forward(self, hidden_states: Tensor, keys: Tensor, values: Tensor, classes: Tensor, mask: Tensor) -> Tensor:
        """`classes` and `mask` are [source, 1, node, slot]: each slot's position class, and whether it is hidden."""
        packing = Packing(classes.size(0), classes.size(2))
        # [source, head, node, class]
        class_biases = self.attention.split_heads(self.position_bias(hidden_states), packing)
        bias = class_biases.gather(3, classes.expand(-1, self.head_count, -1, -1)).masked_fill(mask, -torch.inf)
        return self.feed_forward(self.attention(hidden_states, keys, values, bias, packing))


class SetDecoder(nn.Module):
    def __init__(
        self,
        vocabulary: Vocabulary,
        *,
        hidden_size: int,
        layer_count: int,
        dropout: float,
        encoder_size: int,
        embedding_size: int,
    ) -> None:
        super().__init__()
        self.vocabulary = vocabulary
        self.memory_projection = nn.Sequential(nn.Linear(encoder_size, hidden_size), nn.LayerNorm(hidden_size))
        self.sentence_projection = nn.Linear(hidden_size, hidden_size)
        self.wording_projection = nn.Linear(encoder_size, hidden_size)
        self.entry_projection = nn.Linear(embedding_size, hidden_size)
        self.relation_projection = nn.Linear(embedding_size, hidden_size)
        self.prefix_projection = nn.Linear(4 * hidden_size, hidden_size)
        self.length_embedding = nn.Embedding(2 * MAX_LENGTH_FEATURE, hidden_size)
        self.norm = nn.LayerNorm(hidden_size)
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(SetDecoderLayer(hidden_size, dropout) for _ in range(layer_count))
        self.pointer_query = nn.Linear(hidden_size, hidden_size)
        self.pointer_key = nn.Linear(hidden_size, hidden_size)
        self.pointer_bias = nn.Linear(hidden_size, POSITION_CLASS_COUNT)
        self.gates = nn.Linear(hidden_size, 2)  # END, and generating from the vocabulary.
        self.form_query = nn.Linear(hidden_size, FORM_COUNT)
        self.form_key = nn.Linear(hidden_size, FORM_COUNT)
        self.word_query = nn.Linear(hidden_size, embedding_size)
        self.entry_bias = nn.Parameter(torch.zeros(len(vocabulary)))
        with torch.no_grad():
            self.length_embedding.weight.mul_(0.5)
            self.pointer_bias.bias.fill_(INITIAL_LOGIT)
            self.pointer_bias.bias.view(len(ZONES), -1)[:, DISTANCE_BOUNDARIES.index(1)] += 4
            self.gates.bias.copy_(torch.tensor([0.0, INITIAL_LOGIT]))

    def start(
        self, sources: Sequence[Source], relations: Sequence[Sequence[str]], encoded: Tensor, entry_embeddings: Tensor
    ) -> Memory:
        """`relations` are those to write for each source: input relations of that source, or built-in ones."""
        device = encoded.device
        hidden_states = self.memory_projection(encoded)
        sentence_bounds = _build_bounds([source.sentences for source in sources], device)
        pairs = list(zip(sources, relations, strict=True))
        wordings = [[source.relations.get(name, range(0)) for name in names] for source, names in pairs]
        relation_bounds = _build_bounds(wordings, device)
        entry_ids = [[self.vocabulary.ids.get(RELATION_PREFIX + name, 0) for name in names] for names in relations]
        symbol_states = self.relation_projection(entry_embeddings[: len(self.vocabulary.symbols)])
        relation_states = torch.where(
            relation_bounds[..., 1:] > relation_bounds[..., :1],
            self.wording_projection(_pool_spans(encoded, relation_bounds)),
            functional.embedding(pad_token_ids(entry_ids, device, fill=0), symbol_states),
        )
        form_flags = pad_token_ids([[0, *map(get_form_flags, source.words)] for source in sources], device, fill=0)
        has_form = (form_flags[..., None] >> torch.arange(FORM_COUNT, device=device) & 1).bool()
        packing = Packing(encoded.size(0), encoded.size(1))
        slot_states = packing.pack(hidden_states)
        slots = torch.arange(packing.length, device=device)
        is_text = slots > copy_to_device([[[source.text_start]] for source in sources], device)
        layers = cast(Sequence[SetDecoderLayer], self.layers)
        return Memory(
            hidden_states,
            [layer.attention.project_keys_and_values(slot_states, packing) for layer in layers],
            packing.pad(self.pointer_key(slot_states)).mT / hidden_states.size(-1) ** 0.5,
            packing.pad(self.form_key(slot_states)).float().masked_fill(~has_form, MASKED_LOGIT),
            ~(is_text & has_form[:, None, :, 0]),
            torch.where(is_text, CONTEXT, OTHER_RELATION),
            slots,
            torch.bucketize(slots - slots[:, None], copy_to_device(DISTANCE_BOUNDARIES, device)),
            sentence_bounds,
            self.sentence_projection(_pool_spans(hidden_states, sentence_bounds)),
            relation_bounds,
            relation_states,
            entry_embeddings,
        )

    def forward(self, nodes: Nodes, memory: Memory) -> tuple[Tensor, Tensor]:
        """The nodes' states [source, node, hidden], and their branches' logits [source, node, slot + 1].

        Branch 0 is END, branch i copies slot i, and the last branch generates a word.
        """
        prefixes = nodes.prefixes
        slots = memory.slots
        packing = Packing(prefixes.size(0), prefixes.size(1))
        rows = torch.arange(packing.batch_size, device=prefixes.device)[:, None]
        sentence_starts, sentence_stops = memory.sentence_bounds[rows, nodes.sentences].split(
            1, -1
        )  # [source, node, 1]

        # What each prefix holds: [source, node, step], and as masks [source, node, slot].
        is_tail_step = (prefixes == END).cumsum(-1) > 0
        is_writing_tail = is_tail_step[..., -1:]
        is_word = prefixes > END
        is_copy = is_word & (prefixes < FIRST_WORD_ACTION)
        is_in_head = _mark_slots(prefixes, is_copy & ~is_tail_step, len(slots))
        is_in_tail = _mark_slots(prefixes, is_copy & is_tail_step, len(slots))
        phrase_lengths = (is_word & (is_tail_step == is_writing_tail)).sum(-1, keepdim=True)
        copy_counts, last_copy_steps = is_copy.cumsum(-1).max(-1, keepdim=True)
        has_copy = copy_counts > 0
        last_slots = torch.where(has_copy, prefixes.gather(-1, last_copy_steps), sentence_starts - 1)

        # The position class of each slot, as seen from each node: [source, node, slot].
        is_after_sentence = slots >= sentence_stops
        zones = memory.base_zones.masked_fill(slots >= sentence_starts, SENTENCE)
        zones.masked_fill_(_mark_spans(memory.relation_bounds[rows, nodes.relations], slots), OWN_RELATION)
        zones.masked_fill_(is_in_head, IN_HEAD).masked_fill_(is_in_tail, IN_TAIL)
        classes = memory.distance_buckets[last_slots[..., 0]].add_(zones, alpha=DISTANCE_COUNT)

        next_slots = torch.minimum(last_slots + 1, sentence_stops - 1).clamp(min=0)
        adjacent_slots = torch.cat([last_slots * has_copy, next_slots], dim=-1).flatten(1)
        prefix_features = [
            _pool_slots(memory.hidden_states, is_in_head),
            _pool_slots(memory.hidden_states, is_in_tail),
            _gather_rows(memory.hidden_states, adjacent_slots).view(*prefixes.shape[:2], -1),
        ]
        length_ids = phrase_lengths.clamp(max=MAX_LENGTH_FEATURE - 1).add(is_writing_tail, alpha=MAX_LENGTH_FEATURE)
        root_states = _gather_rows(memory.relation_states, nodes.relations)
        root_states = root_states + _gather_rows(memory.sentence_states, nodes.sentences)
        hidden_states = (
            packing.pack(root_states)
            + self.prefix_projection(packing.pack(torch.cat(prefix_features, dim=-1)))
            + self.entry_projection(_embed_generated_words(packing.pack(prefixes), memory.entry_embeddings))
            + self.length_embedding(length_ids.flatten())
        )
        hidden_states = self.dropout(self.norm(hidden_states))  # [source * node, hidden]
        attention_inputs = (classes[:, None], is_after_sentence[:, None])
        for layer, (keys, values) in zip(self.layers, memory.keys_and_values, strict=True):
            hidden_states = layer(hidden_states, keys, values, *attention_inputs)

        copy_logits = torch.bmm(packing.pad(self.pointer_query(hidden_states)), memory.pointer_keys).float()
        copy_logits = copy_logits + packing.pad(self.pointer_bias(hidden_states)).float().gather(2, classes)
        is_blocked = torch.where(is_writing_tail, is_in_tail, is_in_head) | is_after_sentence | memory.is_uncopyable
        end_logits, generation_logits = packing.pad(self.gates(hidden_states)).float().split(1, dim=-1)
        logits = [
            end_logits.masked_fill(phrase_lengths == 0, MASKED_LOGIT),
            copy_logits.masked_fill(is_blocked, MASKED_LOGIT)[..., 1:],
            generation_logits,
        ]
        return packing.pad(hidden_states), torch.cat(logits, dim=-1)

    def compute_word_log_probs(self, hidden_states: Tensor, memory: Memory) -> Tensor:
        """[..., entry]: which word a node generates, given that it generates one."""
        queries = self.word_query(hidden_states) / memory.entry_embeddings.size(1) ** 0.5
        logits = functional.linear(queries, memory.entry_embeddings, self.entry_bias).float()
        logits[..., : len(self.vocabulary.symbols)].fill_(MASKED_LOGIT)
        return logits.log_softmax(-1)


def _build_bounds(spans: Sequence[Sequence[range]], device: torch.device) -> Tensor:
    """[source, span, 2]: ranges of words as ranges of slots."""
    rows = [[bound + 1 for span in row for bound in (span.start, span.stop)] for row in spans]
    return pad_token_ids(rows, device, fill=1).unflatten(1, (-1, 2))


def _gather_rows(values: Tensor, indices: Tensor) -> Tensor:
    """values[source, indices[source, node]], as [source, node, feature]."""
    return values.gather(1, indices[..., None].expand(-1, -1, values.size(-1)))


def _mark_spans(bounds: Tensor, slots: Tensor) -> Tensor:
    starts, stops = bounds.split(1, -1)
    return (slots >= starts) & (slots < stops)


def _mark_slots(prefixes: Tensor, is_selected: Tensor, slot_count: int) -> Tensor:
    """[source, node, slot]: the slots that the selected steps copied. Other steps write False into slot 0."""
    mask = torch.zeros(*prefixes.shape[:2], slot_count, dtype=torch.bool, device=prefixes.device)
    return mask.scatter_(2, prefixes * is_selected, is_selected)


def _pool_slots(hidden_states: Tensor, mask: Tensor) -> Tensor:
    return torch.bmm(mask.to(hidden_states.dtype), hidden_states) / mask.sum(-1, keepdim=True).clamp(min=1)


def _pool_spans(hidden_states: Tensor, bounds: Tensor) -> Tensor:
    return _pool_slots(hidden_states, _mark_spans(bounds, torch.arange(hidden_states.size(1), device=bounds.device)))


def _embed_generated_words(prefixes: Tensor, entry_embeddings: Tensor) -> Tensor:
    """[node, embedding]: the sum of a prefix's generated words, each weighted half as much as the next."""
    step_counts = (prefixes >= 0).cumsum(-1)
    return functional.embedding_bag(
        (prefixes - FIRST_WORD_ACTION).clamp(min=0),
        entry_embeddings,
        mode="sum",
        per_sample_weights=(step_counts - step_counts[:, -1:]).exp2().to(entry_embeddings.dtype),
        padding_idx=0,
    )
