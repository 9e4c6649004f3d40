"""Mapping the node and relation ids of a knowledge base to those that a graph neural network expects."""

import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

import kb_data
from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.arrow import BoolArray, IntArray
from kbtools.core.errors import require
from kbtools.graph.validation import parse_names
from kbtools.kb.base import KnowledgeBase


@dataclass(frozen=True)
class IdMapping:
    """Arrays indexed by the ids of a knowledge base. An output id of -1 excludes the node or relation."""

    node_ids: IntArray
    relation_ids: IntArray
    is_inverted: BoolArray  # [relation]: its head and tail are swapped in the output.
    relation_names: list[str]  # By output id.
    merges_relations: bool

    def restrict(self, kb: KnowledgeBase) -> KnowledgeBase:
        """Return a view of the triples of `kb` whose relation and nodes have output ids, and report the others."""
        has_relation = self.relation_ids[kb.relation_ids] >= 0
        has_nodes = (self.node_ids[kb.head_ids] >= 0) & (self.node_ids[kb.tail_ids] >= 0)
        if has_relation.all() and has_nodes.all():
            return kb
        require(has_relation.any(), f'layout="qagnn" needs the relations of ConceptNet, and {kb.name} has none.')
        require(has_nodes.any(), f"The vocabulary contains the head and tail of no fact in {kb.name}.")
        excluded_names = format_examples(kb.relations.names.filter(self.relation_ids < 0).to_pylist())
        source = f"subgraphs of {kb.name}"
        report_omitted(source, np.sum(~has_relation), "fact", f"no merged relation includes {excluded_names}")
        report_omitted(source, np.sum(has_relation & ~has_nodes), "fact", "the vocabulary lacks the head or the tail")
        return kb.view(has_relation & has_nodes)

    def map_edges(self, heads: IntArray, tails: IntArray, relation_ids: IntArray) -> IntArray:
        """Return the distinct output edges as [head/tail/relation, edge]."""
        edges = np.stack([heads, tails, self.relation_ids[relation_ids]])
        if not self.merges_relations:
            return edges
        edges[:2] = np.where(self.is_inverted[relation_ids], edges[1::-1], edges[:2])
        codes = np.ravel_multi_index(tuple(edges), edges.max(axis=1, initial=0) + 1)
        return edges[:, np.unique(codes, return_index=True)[1]]


@cache
def load_merged_relations() -> dict[str, list[str]]:
    """Return the members of each merged relation, in the order of their ids. `^` marks an inverted member."""
    return tomllib.loads(kb_data.MERGED_RELATIONS.read_text(encoding="utf-8"))


def build_id_mapping(kb: KnowledgeBase, vocabulary: Sequence[str] | None, *, merge_relations: bool) -> IdMapping:
    node_ids = np.arange(len(kb.nodes), dtype=np.int32) if vocabulary is None else _index_vocabulary(kb, vocabulary)
    names = kb.relations.names.to_pylist()
    if not merge_relations:
        return IdMapping(node_ids, np.arange(len(names), dtype=np.int32), np.zeros(len(names), bool), names, False)
    groups = load_merged_relations()
    id_by_member = {member: index for index, members in enumerate(groups.values()) for member in members}
    relation_ids = np.array([id_by_member.get(name, id_by_member.get(f"^{name}", -1)) for name in names], np.int32)
    is_inverted = np.array([f"^{name}" in id_by_member for name in names], bool)
    return IdMapping(node_ids, relation_ids, is_inverted, list(groups), True)


def _index_vocabulary(kb: KnowledgeBase, vocabulary: Sequence[str]) -> IntArray:
    """Return for each node the index of the first entry of `vocabulary` that names it, or -1."""
    require(not isinstance(vocabulary, str), f"vocabulary must be a sequence of names, got the string {vocabulary!r}.")
    node_ids, first_indices = np.unique(kb.nodes.find(parse_names("vocabulary", vocabulary)), return_index=True)
    indices = np.full(len(kb.nodes), -1, np.int32)
    indices[node_ids[node_ids >= 0]] = first_indices[node_ids >= 0]
    return indices
