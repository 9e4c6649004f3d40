"""Horn rules whose bodies are paths of one or two edges, with confidences counted from the graph."""

import numpy as np
import scipy.sparse

from kbtools.core.arrow import FloatArray, IntArray
from kbtools.graph.adjacency import CSRGraph
from kbtools.graph.search import Queries, find_paths_batch
from kbtools.kb.base import KnowledgeBase

TRIPLE_SAMPLE_SIZE = 100_000
PATHS_PER_TRIPLE = 50
SMOOTHING = 20  # Added to each body count, so that a rare body has a low confidence.


class PathRules:
    """A rule's confidence is its support (the paths that connect the entities of a triple) over its body count."""

    def __init__(self, kb: KnowledgeBase, graph: CSRGraph, canonical_edge_types: IntArray) -> None:
        type_count = len(canonical_edge_types)
        sample = np.random.default_rng(0).permutation(len(kb))[:TRIPLE_SAMPLE_SIZE]
        pairs = np.stack([kb.head_ids[sample], kb.tail_ids[sample]], axis=1)
        paths = find_paths_batch(kb, Queries(pairs, np.arange(len(sample) + 1)), max_hops=2, top_k=PATHS_PER_TRIPLE)
        head_types = 2 * kb.relation_ids[sample][paths.queries]
        first_types, second_types = paths.edge_types.T
        is_one_hop = second_types < 0
        is_nontrivial = ~is_one_hop | (canonical_edge_types[first_types] != head_types)

        def encode_bodies(first: IntArray, second: IntArray) -> IntArray:
            columns = np.where(is_one_hop, 0, canonical_edge_types[second] + 1)
            return (canonical_edge_types[first] * (type_count + 1) + columns)[is_nontrivial]

        # Each path also supports the inverse rule, whose body is the reversed path.
        rule_heads = np.concatenate([head_types[is_nontrivial], canonical_edge_types[head_types ^ 1][is_nontrivial]])
        forward_bodies = encode_bodies(first_types, second_types)
        inverse_bodies = encode_bodies(np.where(is_one_hop, first_types, second_types) ^ 1, first_types ^ 1)
        sample_weights = np.full(len(rule_heads), len(kb) / max(len(sample), 1))
        self._supports = scipy.sparse.csr_array(
            (sample_weights, (rule_heads, np.concatenate([forward_bodies, inverse_bodies]))),
            shape=(type_count, type_count * (type_count + 1)),
        )

        sources = graph.sources

        def count_edges(edge_types: IntArray) -> scipy.sparse.csr_array:
            shape = (len(graph.offsets), type_count)
            return scipy.sparse.csr_array((np.ones(len(sources)), (sources, edge_types)), shape=shape)

        incoming = count_edges(graph.reverse_edge_types)
        outgoing = count_edges(graph.edge_types)
        self._body_counts = np.column_stack([outgoing.sum(axis=0), (incoming.T @ outgoing).toarray()])

    def compute_confidences(self, edge_type: int) -> FloatArray:
        """Return [first edge type, second edge type + 1] for the rules that imply `edge_type`. Column 0 is one hop."""
        supports = self._supports[[edge_type]]
        confidences = np.zeros(self._body_counts.shape, np.float32)
        confidences.flat[supports.indices] = supports.data / (self._body_counts.flat[supports.indices] + SMOOTHING)
        return confidences
