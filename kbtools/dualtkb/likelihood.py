"""The likelihood of candidate answers: log p(triple | the triple with its head or its tail masked).

The answers' actions form a trie, so the decoder runs once for each distinct prefix. A score only falls with depth, so
pruning the prefixes below a threshold changes no score above it.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch

from kbtools.core.arrow import BoolArray, FloatArray, IntArray
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.prefixes import Prefixes, create_empty_prefix, encode_set_step
from kbtools.dualtkb.sequence_actions import encode_actions, get_copy_forms
from kbtools.dualtkb.set_actions import Aligner
from kbtools.dualtkb.sources import Source, split_words
from kbtools.dualtkb.tokens import EOS_TOKEN, MASK_TOKEN, MAX_WORDS, UNK_TOKEN, Tokens, tokenize_node, tokenize_path
from kbtools.language.names import Triple
from kbtools.nn.device import copy_to_device, scale_token_budget

PREFIXES_PER_BATCH = 256
NO_ACTION = -1


class Template(NamedTuple):
    """The actions before and after those of the answer."""

    before: list[int]
    after: list[int]


class AnswerSet:
    """Candidate answers, tokenized once for all queries."""

    def __init__(self, network: Seq2Seq, answers: Sequence[str]) -> None:
        self.network = network
        with torch.no_grad():
            self.entry_embeddings = network.compute_entry_embeddings()
        phrases = [self._tokenize(answer) for answer in answers]
        self.lengths = np.array(list(map(len, phrases)), int)
        self.offsets = self.lengths.cumsum() - self.lengths
        id_by_word = {word: word_id for word_id, word in enumerate(dict.fromkeys(chain(*phrases)))}
        self.word_ids = np.array([id_by_word[word] for word in chain(*phrases)], int)
        self._spellings = defaultdict(list)
        for word, word_id in id_by_word.items():
            self._spellings[word.lower()].append((word, word_id))
        no_source = Source.from_tokens([])
        self._generation_actions = np.array([self._encode_word(word, no_source) for word in id_by_word], int)

    def _tokenize(self, name: str) -> Tokens:
        tokens = tokenize_node(name)
        return list(chain(*map(split_words, tokens))) if self.network.has_set_decoder else tokens

    def _encode_word(self, word: str, source: Source) -> int:
        """The action that training has for `word` as a phrase of its own, or NO_ACTION."""
        vocabulary = self.network.vocabulary
        if self.network.has_set_decoder:
            steps = Aligner(source, vocabulary).align_phrase(word, source.sentences[0])
            return encode_set_step(steps[0], vocabulary) if steps and len(steps) == 1 else NO_ACTION
        action = self._encode_sequence([word, EOS_TOKEN], source)[0]
        return NO_ACTION if action == vocabulary.ids[UNK_TOKEN] else action

    def _encode_sequence(self, tokens: Tokens, source: Source) -> list[int]:
        copyable_words = source.words if self.network.architecture.copying else []
        return encode_actions(self.network.vocabulary, tokens, copyable_words)

    def encode_words(self, source: Source) -> IntArray:
        """[word]: the action that writes each word of the answers. Only the words of `source` can be copied."""
        actions = self._generation_actions.copy()
        for form in set(chain(*map(get_copy_forms, source.words))):
            for word, word_id in self._spellings.get(form, ()):
                actions[word_id] = self._encode_word(word, source)
        return actions

    def encode_template(self, query: Triple, source: Source) -> Template | None:
        """None if the model cannot write a completion of `query`."""
        vocabulary = self.network.vocabulary
        if query.relation not in vocabulary.relations or len(source) > MAX_WORDS:
            return None
        if not self.network.has_set_decoder:
            tokens = tokenize_path([query])
            actions = self._encode_sequence(tokens, source)
            index = tokens.index(MASK_TOKEN) if query.tail else len(tokens) - 1
            return Template(actions[:index], actions[index + 1 :])
        steps = Aligner(source, vocabulary).align_phrase(query.head or query.tail, source.sentences[0])
        if not steps:
            return None
        end = vocabulary.ids[EOS_TOKEN]
        anchor = [*(encode_set_step(step, vocabulary) for step in steps), end]
        return Template(anchor, [end]) if query.head else Template([], [end, *anchor])


class QueryScorer:
    """Scores `answers` as the head or the tail of `query`, whichever is empty."""

    def __init__(self, answers: AnswerSet, query: Triple) -> None:
        self._answers = answers
        self._relation = query.relation
        self._source = Source.from_tokens(tokenize_path([query]))
        self._actions = answers.encode_words(self._source)[answers.word_ids]
        self._batch_size = scale_token_budget(answers.network.device, PREFIXES_PER_BATCH)
        template = answers.encode_template(query, self._source)
        self._template = template or Template([], [])
        self.is_writable: BoolArray = (answers.lengths > 0) & (template is not None)
        self.is_writable[np.arange(len(answers.lengths)).repeat(answers.lengths)[self._actions == NO_ACTION]] = False

    @torch.no_grad()
    def score(self, answer_ids: IntArray | None = None, min_score: float = -np.inf) -> FloatArray:
        """[answer]: -inf for an answer that is not writable, is not among `answer_ids` or is below `min_score`."""
        scores = np.full(len(self.is_writable), -np.inf, np.float32)
        rows = np.flatnonzero(self.is_writable) if answer_ids is None else answer_ids[self.is_writable[answer_ids]]
        if len(rows):
            prefix, scores[rows] = self._root
            self._score_subtries(prefix, np.zeros_like(rows), rows, 0, scores, min_score)
        return np.where(scores >= min_score, scores, -np.inf)

    @cached_property
    def _root(self) -> tuple[Prefixes, float]:
        """The prefix that all answers share, and its score."""
        network = self._answers.network
        prefix = create_empty_prefix(network, self._source, self._relation, self._answers.entry_embeddings)
        score = 0.0
        for action in self._template.before:
            score += prefix.log_probs[0, action].item()
            prefix = prefix.extend(*copy_to_device([[0], [action]], network.device))
        return prefix, score

    def _score_subtries(
        self, prefixes: Prefixes, parents: IntArray, rows: IntArray, depth: int, scores: FloatArray, min_score: float
    ) -> None:
        """Add the remaining actions to `scores[rows]`, depth first so that memory is bounded by the batch size.

        `parents` gives the prefix of each row, which holds its first `depth` actions.
        """
        device = prefixes.log_probs.device
        after = np.array(self._template.after)
        after_indices = depth - self._answers.lengths[rows]
        word_actions = self._actions.take(self._answers.offsets[rows] + depth, mode="clip")
        actions = np.where(after_indices < 0, word_actions, after.take(after_indices, mode="clip"))
        action_count = prefixes.log_probs.size(1)
        edges = parents * action_count + actions
        scores[rows] += prefixes.log_probs.take(copy_to_device(edges, device)).cpu().numpy()

        is_live = (after_indices < len(after) - 1) & (scores[rows] >= min_score)
        child_edges, children = np.unique(edges[is_live], return_inverse=True)
        rows = rows[is_live]
        for start in range(0, len(child_edges), self._batch_size):
            stop = start + self._batch_size
            batch = prefixes.extend(*copy_to_device(np.stack(divmod(child_edges[start:stop], action_count)), device))
            is_in_batch = (children >= start) & (children < stop)
            self._score_subtries(batch, children[is_in_batch] - start, rows[is_in_batch], depth + 1, scores, min_score)
