"""Forced decoding of one source with either path decoder, for a batch of prefixes of equal length.

Both decoders get one action code: an entry of the vocabulary, or after those a source word in one of its forms.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from kbtools.dualtkb import sequence_decoder, set_decoder
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.set_actions import END, FIRST_WORD_ACTION, FORM_COUNT, Step
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import BOS_TOKEN, EOS_TOKEN, Language
from kbtools.dualtkb.vocabulary import Vocabulary
from kbtools.nn.layers import build_causal_bias
from kbtools.nn.packing import Packing

type Prefixes = SequencePrefixes | SetPrefixes


def create_empty_prefix(network: Seq2Seq, source: Source, relation: str, entry_embeddings: Tensor) -> Prefixes:
    encoded = network.encode([source])
    if network.has_set_decoder:
        memory = network.get_set_decoder().start([source], [[relation]], encoded, entry_embeddings)
        return SetPrefixes(network.get_set_decoder(), memory, torch.full((1, 1), -1, device=network.device))
    decoder = network.get_sequence_decoder(Language.PATH)
    start_actions = torch.tensor([network.vocabulary.ids[BOS_TOKEN]], device=network.device)
    return SequencePrefixes(decoder, decoder.start([source], encoded), entry_embeddings, start_actions, [], 0)


def encode_set_step(step: Step, vocabulary: Vocabulary) -> int:
    if step.action == END:
        return vocabulary.ids[EOS_TOKEN]
    if step.action >= FIRST_WORD_ACTION:
        return step.action - FIRST_WORD_ACTION
    return len(vocabulary) + FORM_COUNT * (step.action - 1) + step.form


class SequencePrefixes:
    """`log_probs` [prefix, action] are those of the next action."""

    def __init__(
        self,
        decoder: sequence_decoder.SequenceDecoder,
        memory: sequence_decoder.Memory,
        entry_embeddings: Tensor,
        last_actions: Tensor,
        caches: Sequence[sequence_decoder.LayerCache],
        length: int,
    ) -> None:
        self._decoder = decoder
        self._memory = memory
        self._entry_embeddings = entry_embeddings
        self._length = length
        rows = torch.arange(len(last_actions), device=last_actions.device)
        repeated_memory = memory.select(torch.zeros_like(rows))
        self._caches = decoder.resize_caches(caches, repeated_memory, length + 1)
        causal_bias = build_causal_bias(length + 1, rows.device)[-1:]
        steps = sequence_decoder.Steps(Packing(len(rows), 1), rows, rows.new_tensor([length]), causal_bias)
        self.log_probs = decoder(last_actions, steps, repeated_memory, entry_embeddings, self._caches).log_softmax(-1)

    def extend(self, parents: Tensor, actions: Tensor) -> SequencePrefixes:
        caches = [[tensor[parents] for tensor in cache] for cache in self._caches]
        return SequencePrefixes(self._decoder, self._memory, self._entry_embeddings, actions, caches, self._length + 1)


class SetPrefixes:
    """`log_probs` [prefix, action] are those of the branches, so their probabilities need not sum to 1."""

    def __init__(self, decoder: set_decoder.SetDecoder, memory: set_decoder.Memory, prefixes: Tensor) -> None:
        self._decoder = decoder
        self._memory = memory
        self._prefixes = prefixes  # [prefix, step], in the set decoder's own actions.
        roots = prefixes.new_zeros(1, len(prefixes))
        (hidden_states,), (logits,) = decoder(set_decoder.Nodes(roots, roots, prefixes[None]), memory)
        branches = functional.logsigmoid(logits)
        entries = branches[:, -1:] + decoder.compute_word_log_probs(hidden_states, memory)
        entries[:, decoder.vocabulary.ids[EOS_TOKEN]] = branches[:, END]
        forms = (decoder.form_query(hidden_states)[:, None] + memory.form_logits[:, 1:]).log_softmax(-1)
        self.log_probs = torch.cat([entries, (branches[:, 1:-1, None] + forms).flatten(1)], dim=1)

    def extend(self, parents: Tensor, actions: Tensor) -> SetPrefixes:
        vocabulary = self._decoder.vocabulary
        slots = (actions - len(vocabulary)) // FORM_COUNT + 1
        steps = torch.where(actions < len(vocabulary), actions + FIRST_WORD_ACTION, slots)
        steps = steps.masked_fill(actions == vocabulary.ids[EOS_TOKEN], END)
        return SetPrefixes(self._decoder, self._memory, torch.cat([self._prefixes[parents], steps[:, None]], dim=1))
