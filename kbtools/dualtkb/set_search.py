"""Breadth-first search of the set decoder's prefix trees, pruned by probability."""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.set_actions import END, FIRST_WORD_ACTION, MAX_ACTIONS, Step, decode_phrase
from kbtools.dualtkb.set_decoder import Nodes
from kbtools.dualtkb.sources import Source
from kbtools.language.names import Triple
from kbtools.nn.batching import pad_token_ids
from kbtools.nn.device import copy_to_host

MIN_PROBABILITY = 0.03
MAX_BEAM = 256  # Live prefixes of one source: more than it has words, so that no list is cut short.
SYNC_DEPTHS = (4, 6, 8, 12, 16)  # Where search_best_triples tests for the end. A triple has four actions or more.


class Leaf(NamedTuple):
    """One complete triple of a prefix tree."""

    sentence: int
    triple: Triple
    head_actions: tuple[int, ...]
    tail_actions: tuple[int, ...]
    head_log_prob: float
    log_prob: float


class _Level(NamedTuple):
    """The branches that a search keeps at one depth, [source, branch]."""

    nodes: Nodes
    forms: Tensor
    head_scores: Tensor
    leaf_scores: Tensor  # -inf unless the branch completes a triple
    live_scores: Tensor  # -inf if it does


@torch.no_grad()
def search_triples(
    network: Seq2Seq,
    sources: Sequence[Source],
    relations: Sequence[Sequence[str]],
    *,
    min_probability: float = MIN_PROBABILITY,
    beam: int = MAX_BEAM,
) -> list[list[Leaf]]:
    """For each source, its triples in its `relations` with at least `min_probability`, most likely first."""
    encoded = network.encode(sources)
    levels = _expand_levels(network, sources, relations, encoded, min_probability, beam, fixed_beam=False)
    return _collect_leaves(levels, sources, relations, network.vocabulary.entries)


@torch.no_grad()
def search_best_triples(
    network: Seq2Seq, sources: Sequence[Source], encoded: Tensor, *, min_probability: float, beam: int
) -> list[list[Triple]]:
    """The first triple of `search_triples` in the built-in relations, if any, with few synchronizations."""
    relations = [network.vocabulary.relations] * len(sources)
    levels = []
    for level in _expand_levels(network, sources, relations, encoded, min_probability, beam, fixed_beam=True):
        levels.append(level)
        if len(levels) in SYNC_DEPTHS:
            # Scores only fall with depth.
            best_scores = torch.cat([level.leaf_scores for level in levels], dim=1).amax(1, keepdim=True)
            if (level.live_scores <= best_scores).all():
                break
    leaves = _collect_leaves(levels, sources, relations, network.vocabulary.entries)
    return [[leaf.triple for leaf in row[:1]] for row in leaves]


def _expand_levels(
    network: Seq2Seq,
    sources: Sequence[Source],
    relations: Sequence[Sequence[str]],
    encoded: Tensor,
    min_probability: float,
    beam: int,
    *,
    fixed_beam: bool,
) -> Iterator[_Level]:
    """With `fixed_beam`, no step waits for the device to find what can be pruned, and the caller ends the search."""
    device = network.device
    decoder = network.get_set_decoder()
    memory = decoder.start(sources, relations, encoded, network.compute_entry_embeddings())
    rows = torch.arange(len(sources), device=device)[:, None]
    slot_count = memory.hidden_states.size(1)
    min_log_prob = math.log(min_probability)

    roots = [
        [index for root in product(range(len(source.sentences)), range(len(names))) for index in root]
        for source, names in zip(sources, relations, strict=True)
    ]
    sentences, relation_indices = pad_token_ids(roots, device).unflatten(1, (-1, 2)).unbind(-1)
    scores = torch.where(sentences >= 0, 0.0, -torch.inf)  # [source, node]
    head_scores = scores
    prefixes = torch.full((*scores.shape, 1), -1, device=device)  # Step 0 is padding.
    forms = prefixes
    nodes = Nodes(sentences.clamp(min=0), relation_indices.clamp(min=0), prefixes)
    for _ in range(MAX_ACTIONS):
        hidden_states, logits = decoder(nodes, memory)
        branch_scores, generation_scores = (scores[..., None] + functional.logsigmoid(logits)).split(slot_count, -1)
        if fixed_beam or generation_scores.max() > min_log_prob:
            word_scores = generation_scores + decoder.compute_word_log_probs(hidden_states, memory)
            branch_scores = torch.cat([branch_scores, word_scores], dim=-1)  # [source, node, action]

        # Each source keeps its best branches, from all of its trees.
        branch_count = beam if fixed_beam else min(beam, int((branch_scores > min_log_prob).sum((1, 2)).max()))
        if not branch_count:
            break
        scores, branches = branch_scores.flatten(1).topk(branch_count)  # [source, branch]
        scores = scores.masked_fill(scores <= min_log_prob, -torch.inf)
        parents = branches // branch_scores.size(-1)
        actions = branches % branch_scores.size(-1)
        form_logits = decoder.form_query(hidden_states[rows, parents])
        form_logits = form_logits + memory.form_logits[rows, actions.clamp(max=slot_count - 1)]
        actions = torch.where(actions < slot_count, actions, actions + (FIRST_WORD_ACTION - slot_count))

        parent_prefixes = nodes.prefixes[rows, parents]
        is_writing_tail = (parent_prefixes == END).any(-1)
        prefixes = torch.cat([parent_prefixes, actions[..., None]], dim=-1)
        forms = torch.cat([forms[rows, parents], form_logits.argmax(-1, keepdim=True)], dim=-1)
        head_scores = torch.where(is_writing_tail, head_scores.gather(1, parents), scores)
        nodes = Nodes(nodes.sentences.gather(1, parents), nodes.relations.gather(1, parents), prefixes)

        is_leaf = is_writing_tail & (actions == END)
        leaf_scores = scores.masked_fill(~is_leaf, -torch.inf)
        scores = scores.masked_fill(is_leaf, -torch.inf)
        yield _Level(nodes, forms, head_scores, leaf_scores, scores)


def _collect_leaves(
    levels: Iterable[_Level], sources: Sequence[Source], relations: Sequence[Sequence[str]], entries: Sequence[str]
) -> list[list[Leaf]]:
    tables = []  # [source, branch, field]. float32 holds every action exactly.
    for (sentences, relation_indices, prefixes), forms, head_scores, leaf_scores, _ in levels:
        scalars = torch.stack([leaf_scores, head_scores, sentences, relation_indices], dim=-1)
        tables.append(torch.cat([scalars, prefixes, forms], dim=-1))
    leaves: list[list[Leaf]] = [[] for _ in sources]
    for table in copy_to_host(tables):
        is_leaf = np.isfinite(table[..., 0])
        for row, fields in zip(is_leaf.nonzero()[0].tolist(), table[is_leaf], strict=True):
            score, head_score = fields[:2].tolist()
            sentence, relation = fields[2:4].astype(int).tolist()
            prefix, prefix_forms = fields[4:].astype(int).reshape(2, -1).tolist()
            steps = list(map(Step, prefix, prefix_forms, strict=True))
            middle = prefix.index(END)
            head = decode_phrase(steps[1:middle], sources[row], entries)
            tail = decode_phrase(steps[middle + 1 : -1], sources[row], entries)
            triple = Triple(head, relations[row][relation], tail)
            head_actions = tuple(prefix[1:middle])
            leaves[row].append(Leaf(sentence, triple, head_actions, tuple(prefix[middle + 1 : -1]), head_score, score))
    return [sorted(row, key=lambda leaf: -leaf.log_prob) for row in leaves]
