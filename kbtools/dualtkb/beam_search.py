"""Beam search with a sequence decoder, constrained by a grammar. A beam of one is greedy search."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.sequence_actions import FORM_COUNT, decode_action
from kbtools.dualtkb.sequence_decoder import LayerCache, Steps
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import BOS_TOKEN, EOS_TOKEN, TRIPLE_SEPARATOR, Language, Tokens
from kbtools.dualtkb.vocabulary import SPECIAL_TOKENS, Vocabulary
from kbtools.nn.device import copy_to_device, copy_to_host
from kbtools.nn.layers import build_causal_bias
from kbtools.nn.packing import Packing

MIN_SYNC_INTERVAL = 4  # Steps between two tests for the end, each of which waits for the device.

ACTION_TYPES = WORD, RELATION, SEPARATOR, EOS, FORBIDDEN = range(5)
GRAMMAR_STATES = FINISHED, INITIAL, BEFORE_HEAD, IN_HEAD, BEFORE_TAIL, IN_TAIL = range(6)

# Text is one word or more. A path is any number of triples, so the output always parses.
GRAMMARS = {
    Language.TEXT: {INITIAL: {WORD: IN_TAIL}, BEFORE_HEAD: {WORD: IN_TAIL}, IN_TAIL: {WORD: IN_TAIL, EOS: FINISHED}},
    Language.PATH: {
        INITIAL: {WORD: IN_HEAD, EOS: FINISHED},
        BEFORE_HEAD: {WORD: IN_HEAD},
        IN_HEAD: {WORD: IN_HEAD, RELATION: BEFORE_TAIL},
        BEFORE_TAIL: {WORD: IN_TAIL},
        IN_TAIL: {WORD: IN_TAIL, SEPARATOR: BEFORE_HEAD, EOS: FINISHED},
    },
}
_NON_FINAL_RULES = {WORD: IN_TAIL, RELATION: IN_TAIL, SEPARATOR: BEFORE_HEAD}
UNCONSTRAINED_PATHS = {
    INITIAL: _NON_FINAL_RULES | {EOS: FINISHED},
    BEFORE_HEAD: _NON_FINAL_RULES,
    IN_TAIL: _NON_FINAL_RULES | {EOS: FINISHED},
}


class Hypothesis(NamedTuple):
    tokens: Tokens  # Ends with EOS_TOKEN, unless it reached the length limit.
    log_probs: list[float]

    @property
    def log_prob(self) -> float:
        return sum(self.log_probs)

    @property
    def body(self) -> Tokens:
        return [token for token in self.tokens if token != EOS_TOKEN]


def _build_transitions(vocabulary: Vocabulary, grammar: dict[int, dict[int, int]], word_count: int) -> IntArray:
    """[state, action]: the next state, or -1 where the action is not allowed."""
    action_types = np.full(len(vocabulary) + FORM_COUNT * word_count, WORD)
    action_types[: len(SPECIAL_TOKENS)] = FORBIDDEN
    action_types[len(SPECIAL_TOKENS) : len(vocabulary.symbols)] = RELATION
    action_types[vocabulary.ids[TRIPLE_SEPARATOR]] = SEPARATOR
    action_types[vocabulary.ids[EOS_TOKEN]] = EOS
    rules = grammar | {FINISHED: {EOS: FINISHED}}
    table = [[rules.get(state, {}).get(action_type, -1) for action_type in ACTION_TYPES] for state in GRAMMAR_STATES]
    return np.array(table).take(action_types, axis=1)


class _Beams:
    """The state of a search, on the device. A row is one hypothesis: [source, beam], flattened."""

    def __init__(
        self,
        network: Seq2Seq,
        sources: Sequence[Source],
        encoded: Tensor,
        language: Language,
        beam: int,
        max_lengths: IntArray,
        initial_state: int,
    ) -> None:
        device = network.device
        vocabulary = network.vocabulary
        word_count = max(map(len, sources))
        row_count = len(sources) * beam
        step_count = int(max_lengths.max())
        is_constrained = network.architecture.grammar or language == Language.TEXT
        grammar = GRAMMARS[language] if is_constrained else UNCONSTRAINED_PATHS
        transitions = _build_transitions(vocabulary, grammar, word_count)

        self.beam = beam
        self.decoder = network.get_sequence_decoder(language)
        self.entry_embeddings = network.compute_entry_embeddings()
        self.transitions = copy_to_device(transitions.clip(min=FINISHED), device)
        self.grammar_bias = _build_bias(transitions >= 0, device)
        self.repetition_bias = _build_bias(np.array(GRAMMAR_STATES)[:, None] == FINISHED, device)
        self.min_length_limit = int(max_lengths.min())
        self.has_separators = language == Language.PATH

        self.memory = self.decoder.start(sources, encoded)
        if beam > 1:
            self.memory = self.memory.select(torch.arange(row_count, device=device) // beam)
        self.caches: list[LayerCache] = []
        self.cache_length = 0
        self.max_lengths = copy_to_device(max_lengths.repeat(beam), device)
        self.scores = _build_bias(np.arange(row_count)[:, None] % beam == 0, device)  # [row, 1]
        self.grammar_states = torch.full((row_count,), initial_state, device=device)
        self.previous = torch.full((row_count, 1), vocabulary.ids[BOS_TOKEN], device=device)
        self.is_copied = torch.zeros(row_count, word_count + 1, dtype=torch.bool, device=device)  # [row, slot]
        self.actions = torch.zeros(row_count, step_count, dtype=torch.int64, device=device)
        self.log_probs = torch.zeros(row_count, step_count, device=device)

    def advance(self, start: int, stop: int) -> None:
        """Write the positions from `start` to `stop`, with constant shapes and no synchronization."""
        device = self.actions.device
        packing = Packing(len(self.actions), 1)
        rows = torch.arange(packing.batch_size, device=device)
        positions = torch.arange(start, stop, device=device).split(1)
        causal_biases = build_causal_bias(self.cache_length, device)[start:stop].split(1)
        previous = self.previous.flatten()
        for length, position, causal_bias in zip(range(start + 1, stop + 1), positions, causal_biases, strict=True):
            steps = Steps(packing, rows, position, causal_bias)
            logits = self.decoder(previous, steps, self.memory, self.entry_embeddings, self.caches)
            self.previous, log_probs = self._select_actions(self._constrain(logits).log_softmax(-1))
            previous = self.previous.flatten()
            self.actions.index_copy_(1, position, self.previous)
            self.log_probs.index_copy_(1, position, log_probs)
            self.grammar_states = self.transitions[self.grammar_states, previous]
            self.is_copied.scatter_(1, self.decoder.action_slots[self.previous], True)
            if self.has_separators:
                self.is_copied &= (self.grammar_states != BEFORE_HEAD)[:, None]
            if length >= self.min_length_limit:
                self.grammar_states.masked_fill_(self.max_lengths <= length, FINISHED)

    def _constrain(self, logits: Tensor) -> Tensor:
        """Against loops: copy a word once in a sentence or triple, and never repeat the previous action."""
        copy_logits = logits[:, len(self.entry_embeddings) :].view(len(logits), -1, FORM_COUNT)
        copy_logits.masked_fill_(self.is_copied[:, 1:, None], -torch.inf)
        logits.scatter_add_(1, self.previous, self.repetition_bias[self.grammar_states])
        return logits.add_(self.grammar_bias.index_select(0, self.grammar_states))

    def _select_actions(self, log_probs: Tensor) -> tuple[Tensor, Tensor]:
        """The next action of each row and its log-probability, [row, 1]. Each row takes over its parent's history."""
        beam = self.beam
        if beam == 1:
            top_log_probs, top_actions = log_probs.max(-1, keepdim=True)
            return top_actions, top_log_probs
        # Each row proposes `beam` actions, and each source keeps the best `beam` of its beam * beam proposals.
        top_log_probs, top_actions = log_probs.topk(beam)
        scores, proposals = (self.scores + top_log_probs).view(-1, beam * beam).topk(beam)  # [source, beam]
        source_offsets = beam * beam * torch.arange(len(scores), device=scores.device)
        proposals = (proposals + source_offsets[:, None]).view(-1, 1)  # [row, 1]
        self._select_histories(proposals[:, 0] // beam)
        self.scores = scores.view(-1, 1)
        return top_actions.take(proposals), top_log_probs.take(proposals)

    def _select_histories(self, rows: Tensor) -> None:
        self.caches = [[tensor.index_select(0, rows) for tensor in cache] for cache in self.caches]
        self.grammar_states = self.grammar_states[rows]
        self.is_copied = self.is_copied[rows]
        self.actions = self.actions[rows]
        self.log_probs = self.log_probs[rows]

    def keep_sources(self, is_kept: BoolArray) -> None:
        rows = copy_to_device(np.flatnonzero(is_kept.repeat(self.beam)), self.actions.device)
        self._select_histories(rows)
        self.memory = self.memory.select(rows)
        self.max_lengths = self.max_lengths[rows]
        self.scores = self.scores[rows]
        self.previous = self.previous[rows]

    def resize_caches(self, length: int) -> None:
        self.cache_length = length
        self.caches = self.decoder.resize_caches(self.caches, self.memory, length)

    def read(self) -> list[FloatArray]:
        """The grammar states, scores, actions and log-probabilities, each [source, beam, ...]."""
        arrays = copy_to_host([self.grammar_states, self.scores, self.actions, self.log_probs])
        return [array.reshape(len(array) // self.beam, self.beam, -1) for array in arrays]


def _build_bias(is_allowed: BoolArray, device: torch.device) -> Tensor:
    return copy_to_device(np.where(is_allowed, 0, -np.inf).astype(np.float32), device)


@torch.no_grad()
def beam_search(
    network: Seq2Seq,
    sources: Sequence[Source],
    language: Language,
    beam: int = 1,
    *,
    encoded: Tensor | None = None,
    allow_empty: bool = True,
    max_length_ratio: int = 4,
    max_sync_count: int | None = None,
    fixed_shapes: bool | None = None,
) -> list[list[Hypothesis]]:
    """The `beam` most likely translations of each source into `language`, best first.

    With `fixed_shapes`, the default on a GPU, the cache is allocated once and every step has the same shapes. Otherwise
    each synchronization drops the finished sources and extends the cache, which saves arithmetic.
    """
    if encoded is None:
        encoded = network.encode(sources)
    if fixed_shapes is None:
        fixed_shapes = network.device.type == "cuda"
    max_lengths = np.array([max_length_ratio * len(source) + 8 for source in sources])
    step_count = int(max_lengths.max())
    interval = max(MIN_SYNC_INTERVAL, math.ceil(step_count / (max_sync_count or step_count)))
    beams = _Beams(network, sources, encoded, language, beam, max_lengths, INITIAL if allow_empty else BEFORE_HEAD)
    if fixed_shapes:
        beams.resize_caches(step_count)

    source_indices = np.arange(len(sources))
    results: list[list[Hypothesis]] = [[] for _ in sources]
    for start, stop in pairwise([*range(0, step_count - MIN_SYNC_INTERVAL + 1, interval), step_count]):
        if not fixed_shapes:
            beams.resize_caches(stop)
        beams.advance(start, stop)
        grammar_states, scores, actions, log_probs = beams.read()
        is_finished = (grammar_states == FINISHED).all(axis=(1, 2))
        if fixed_shapes and not is_finished.all():
            continue
        for row, rank, _ in np.argwhere(is_finished[:, None, None] & np.isfinite(scores)).tolist():
            index = source_indices[row]
            row_actions = actions[row, rank, : max_lengths[index]].astype(int).tolist()
            results[index].append(
                _build_hypothesis(network.vocabulary, sources[index], row_actions, log_probs[row, rank])
            )
        if is_finished.all():
            break
        if is_finished.any():
            beams.keep_sources(~is_finished)
            source_indices = source_indices[~is_finished]
    return results


def _build_hypothesis(vocabulary: Vocabulary, source: Source, actions: list[int], log_probs: FloatArray) -> Hypothesis:
    end_action = vocabulary.ids[EOS_TOKEN]
    length = actions.index(end_action) + 1 if end_action in actions else len(actions)
    tokens = [decode_action(vocabulary, action, source.words) for action in actions[:length]]
    return Hypothesis(tokens, log_probs[:length].tolist())
