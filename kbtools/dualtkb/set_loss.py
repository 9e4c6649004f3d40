"""The set decoder's loss: a binary cross-entropy for every branch of the reference prefix trees."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kbtools.core.arrow import IntArray
from kbtools.dualtkb.set_actions import END, FIRST_WORD_ACTION, Aligner
from kbtools.dualtkb.set_decoder import Nodes, SetDecoder
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.vocabulary import Vocabulary
from kbtools.language.names import Triple
from kbtools.nn.device import copy_to_device


class SetExample(NamedTuple):
    """A source and its reference prefix trees."""

    source: Source
    relations: Sequence[str]
    nodes: IntArray  # [node, 2 + step]: sentence, relation, and the prefix padded with -1
    edges: IntArray  # [edge, 3]: node, action and form


def build_set_example(
    source: Source, triples: Sequence[Sequence[Triple]], relations: Sequence[str], vocabulary: Vocabulary
) -> SetExample:
    """`triples` has a list for each sentence. Each sentence and relation gets a root, most of them with no edge."""
    aligner = Aligner(source, vocabulary)
    roots = product(range(len(source.sentences)), range(len(relations)))
    node_ids: dict[tuple[int, ...], int] = {root: index for index, root in enumerate(roots)}
    edges = set()
    for sentence, sentence_triples in enumerate(triples):
        for triple in (triple for triple in sentence_triples if triple.relation in relations):
            node: tuple[int, ...] = (sentence, relations.index(triple.relation))
            for step in aligner.align_triple(triple, source.sentences[sentence]) or ():
                edges.add((node_ids.setdefault(node, len(node_ids)), *step))
                node += (step.action,)
    width = max(3, *map(len, node_ids))
    nodes = np.array([node + (-1,) * (width - len(node)) for node in node_ids])
    return SetExample(source, relations, nodes, np.array(sorted(edges), np.int64).reshape(-1, 3))


def compute_set_losses(
    decoder: SetDecoder, examples: Sequence[SetExample], encoded: Tensor, entry_embeddings: Tensor
) -> Tensor:
    """[example]: −log p(triples | source)."""
    device = encoded.device
    padded_nodes = np.full((len(examples), *np.max([example.nodes.shape for example in examples], axis=0)), -1)
    for row, example in enumerate(examples):
        padded_nodes[row, : example.nodes.shape[0], : example.nodes.shape[1]] = example.nodes
    table = copy_to_device(padded_nodes, device)
    is_node = table[..., 0] >= 0
    nodes = Nodes(table[..., 0].clamp(min=0), table[..., 1].clamp(min=0), table[..., 2:])
    sources = [example.source for example in examples]
    memory = decoder.start(sources, [example.relations for example in examples], encoded, entry_embeddings)
    hidden_states, logits = decoder(nodes, memory)

    # [edge, 4]: row, node, action and form.
    edge_rows = np.repeat(np.arange(len(examples)), [len(example.edges) for example in examples])
    edges = np.column_stack([edge_rows, np.concatenate([example.edges for example in examples])])
    is_generation = edges[:, 2] >= FIRST_WORD_ACTION
    is_copy = (edges[:, 2] != END) & ~is_generation

    rows, node_ids, actions, _ = copy_to_device(edges, device).T
    labels = torch.zeros_like(logits)
    labels[rows, node_ids, actions.clamp(max=logits.size(-1) - 1)] = labels.new_ones(())
    node_losses = functional.binary_cross_entropy_with_logits(logits, labels, reduction="none").sum(-1)
    losses = (node_losses * is_node).sum(-1)

    rows, node_ids, slots, forms = copy_to_device(edges[is_copy], device).T
    form_logits = decoder.form_query(hidden_states[rows, node_ids]) + memory.form_logits[rows, slots]
    losses = losses.index_add(0, rows, functional.cross_entropy(form_logits, forms, reduction="none"))

    rows, node_ids, actions, _ = copy_to_device(edges[is_generation], device).T
    word_log_probs = decoder.compute_word_log_probs(hidden_states[rows, node_ids], memory)
    return losses.index_add(0, rows, functional.nll_loss(word_log_probs, actions - FIRST_WORD_ACTION, reduction="none"))
