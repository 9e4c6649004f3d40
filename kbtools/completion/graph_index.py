"""The training triples as a graph over the entities.

Each triple is two directed edges. An edge type is twice the relation id, plus one for the inverse direction. Both
directions of a symmetric relation have one canonical edge type.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.completion.entities import EntityTable
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.core.cache import compute_hash
from kbtools.graph.adjacency import CSRGraph, get_csr_graph
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.rows import TripleTable
from kbtools.language.names import ROLES

WEIGHT_RANGE = (0.1, 3)  # Relative to the median weight.


def canonicalize_kb(kb: KnowledgeBase) -> KnowledgeBase:
    """Return the triples that were not generated, by name alone, in an order that no file format affects."""
    sort_keys = pa.table(
        {
            "relation": kb.relations.names.take(kb.relation_ids),
            "head": kb.nodes.keys.take(kb.head_ids),
            "tail": kb.nodes.keys.take(kb.tail_ids),
            "cased head": kb.nodes.identities.take(kb.head_ids),
            "cased tail": kb.nodes.identities.take(kb.tail_ids),
        }
    )
    order = pc.sort_indices(sort_keys, [(name, "ascending") for name in sort_keys.column_names]).to_numpy()
    table = kb.to_arrow().select(ROLES).append_column("weight", pa.array(kb.weights))
    return KnowledgeBase(TripleTable(kb.name, table.take(order[~kb.generated[order]]), schema=kb.schema))


def compute_kb_hash(train_kb: KnowledgeBase) -> str:
    """Return a hash of the triples and weights of a canonicalized KB."""
    columns = (train_kb.head_ids, train_kb.relation_ids, train_kb.tail_ids, train_kb.weights)
    names = (train_kb.nodes.keys.to_pylist(), train_kb.relations.names.to_pylist())
    return compute_hash(*names, *(column.tobytes() for column in columns))


def normalize_weights(weights: FloatArray) -> FloatArray:
    positive_weights = weights[weights > 0]
    median = np.median(positive_weights) if len(positive_weights) else 1
    return (weights / median).clip(*WEIGHT_RANGE).astype(np.float32)


class GraphIndex:
    """The graph of `kb`, whose nodes must be the first of `entities`, and the statistics that all queries share."""

    def __init__(self, kb: KnowledgeBase, entities: EntityTable) -> None:
        self.kb = kb
        self.entities = entities
        is_symmetric = np.repeat([kb.schema[name].symmetric for name in kb.relations.names.to_pylist()], 2)
        self.canonical_edge_types = np.arange(len(is_symmetric), dtype=np.int32) & ~is_symmetric.astype(np.int32)
        graph = get_csr_graph(kb)
        self.graph = CSRGraph(
            np.pad(graph.offsets, (0, len(entities) - len(kb.nodes)), "edge"),
            graph.targets,
            self.canonical_edge_types[graph.edge_types],
            self.canonical_edge_types[graph.reverse_edge_types],
            normalize_weights(graph.weights),
        )
        self.edge_sources = self.graph.sources
        self.degrees = self.graph.degrees
        self.is_isolated = self.degrees == 0
        self.is_node = np.arange(len(entities)) < len(kb.nodes)
        # For each entity, the total degree of the entities whose names contain its name.
        superphrases = entities.superphrases
        mention_counts: IntArray = np.add.reduceat(self.degrees[superphrases.items], superphrases.offsets[:-1])
        self.mention_counts = mention_counts.astype(np.float32)
