"""Graph statistics of a knowledge base, as data frames."""

import math
from collections.abc import Collection, Mapping
from numbers import Real

import numpy as np
import pandas as pd
lazy import scipy.sparse.csgraph
lazy import scipy.sparse.linalg

from kbtools.core.arrow import FloatArray, IntArray
from kbtools.core.errors import require
from kbtools.graph.paths import Paths
from kbtools.graph.validation import find_node_ids, parse_name, validate_integer, validate_kb, validate_number
from kbtools.kb.base import KnowledgeBase


def neighbours(kb: KnowledgeBase, node: str) -> pd.DataFrame:
    """Return one row for each triple of `node`, in descending order of weight.

    >>> neighbours(KnowledgeBase.from_triples([("bee", "IsA", "insect")]), "insect")
      neighbour relation  forward  weight
    0       bee      IsA    False     1.0
    """
    (node_id,) = find_node_ids(kb, "node", parse_name("node", node))
    indices = np.flatnonzero((kb.head_ids == node_id) | (kb.tail_ids == node_id))
    is_forward = kb.head_ids[indices] == node_id
    neighbor_ids = np.where(is_forward, kb.tail_ids[indices], kb.head_ids[indices])
    columns = {
        "neighbour": kb.nodes.names.take(neighbor_ids).to_pandas(),
        "relation": kb.relations.names.take(kb.relation_ids[indices]).to_pandas(),
        "forward": is_forward,
        "weight": kb.weights[indices],
    }
    return _sort_descending(pd.DataFrame(columns), "weight")


def subgraph(kb: KnowledgeBase, nodes: Collection[str], hops: int = 1) -> KnowledgeBase:
    """Return the subgraph induced by all nodes within `hops` hops of `nodes`, in either direction."""
    validate_integer("hops", hops, 0)
    node_ids = find_node_ids(kb, "nodes", nodes)
    is_included = np.zeros(len(kb.nodes), bool)
    is_included[node_ids] = True
    for _ in range(hops):
        is_boundary = is_included[kb.head_ids] != is_included[kb.tail_ids]
        if not is_boundary.any():
            break
        is_included[kb.head_ids[is_boundary]] = True
        is_included[kb.tail_ids[is_boundary]] = True
    return kb.select(is_included[kb.head_ids] & is_included[kb.tail_ids])


def degrees(kb: KnowledgeBase) -> pd.DataFrame:
    """Return the degree, out-degree and in-degree of each node, in descending order of degree."""
    validate_kb(kb)
    out_degrees = np.bincount(kb.head_ids, minlength=len(kb.nodes))
    in_degrees = np.bincount(kb.tail_ids, minlength=len(kb.nodes))
    frame = _build_node_frame(kb, degree=out_degrees + in_degrees, out_degree=out_degrees, in_degree=in_degrees)
    return _sort_descending(frame, "degree")


def components(kb: KnowledgeBase) -> pd.DataFrame:
    """Return each node's weakly connected component and its size. Component 0 is the largest."""
    validate_kb(kb)
    _, component_ids = scipy.sparse.csgraph.connected_components(_build_matrix(kb, np.ones(len(kb))), directed=False)
    sizes = np.bincount(component_ids)
    ranks = np.argsort(np.argsort(-sizes, kind="stable"))
    frame = _build_node_frame(kb, component=ranks[component_ids], size=sizes[component_ids])
    return frame.sort_values("component", kind="stable", ignore_index=True)


def pagerank(
    kb: KnowledgeBase, *, damping: float = 0.85, around: Collection[str] | Mapping[str, float] = ()
) -> pd.DataFrame:
    """Return the weighted PageRank of each node, along edges from head to tail, in descending order.

    `around` is the personalization: a collection of nodes, or a mapping or `Series` from node to restart weight.
    """
    validate_kb(kb)
    validate_number("damping", damping, 0, 1)
    require(damping < 1, f"damping must be less than 1, got {damping}.")
    restart_weights = _build_restart_weights(kb, around)
    weights = kb.weights.clip(min=0)
    out_weights = np.bincount(kb.head_ids, weights, len(kb.nodes))
    transitions = _build_matrix(kb, weights / np.where(out_weights, out_weights, 1)[kb.head_ids]).T
    system = scipy.sparse.eye_array(len(kb.nodes)) - damping * transitions
    ranks, _ = scipy.sparse.linalg.gmres(system, restart_weights, rtol=1e-9)
    return _sort_descending(_build_node_frame(kb, pagerank=ranks / ranks.sum()), "pagerank")


def _build_restart_weights(kb: KnowledgeBase, around: object) -> FloatArray:
    if around is None or (isinstance(around, Collection) and not len(around)):
        return np.ones(len(kb.nodes))
    restart_weights = np.zeros(len(kb.nodes))
    if isinstance(around, Mapping) or (isinstance(around, pd.Series) and pd.api.types.is_numeric_dtype(around)):
        names, weights = zip(*around.items(), strict=True)
        for name, weight in zip(names, weights, strict=True):
            require(
                isinstance(weight, Real) and 0 <= float(weight) < math.inf,
                f"around[{name!r}] must be a finite weight of at least 0, got {weight!r}.",
            )
        require(any(weights), "around must have a weight above 0.")
        np.add.at(restart_weights, find_node_ids(kb, "around", names), np.array(weights, float) / max(weights))
    else:
        restart_weights[find_node_ids(kb, "around", around)] = 1
    return restart_weights


def relation_stats(kb: KnowledgeBase) -> pd.DataFrame:
    """Return for each relation its counts of triples, distinct heads and distinct tails, and its mean weight."""
    validate_kb(kb)
    triples = pd.DataFrame({"head": kb.head_ids, "tail": kb.tail_ids, "weight": kb.weights})
    stats = triples.groupby(kb.relation_ids).agg(
        facts=("head", "size"), heads=("head", "nunique"), tails=("tail", "nunique"), weight=("weight", "mean")
    )
    stats.insert(0, "relation", kb.relations.names.to_pandas())
    return _sort_descending(stats, "facts")


def relation_sequences(paths: Paths) -> pd.DataFrame:
    """Count the paths with each sequence of relations. `^` marks an inverse step, as in SPARQL."""
    require(isinstance(paths, Paths), f"paths must be a Paths object, got {type(paths).__name__}.")
    counts = pd.DataFrame(paths.edge_types).value_counts()
    names = [prefix + name for name in paths.relation_names.to_pylist() for prefix in ("", "^")]
    sequences = [" ".join(names[edge_type] for edge_type in row if edge_type >= 0) for row in counts.index]
    return pd.DataFrame({"relations": sequences, "paths": counts.to_numpy()})


def _build_matrix(kb: KnowledgeBase, values: FloatArray) -> scipy.sparse.csr_array:
    return scipy.sparse.csr_array((values, (kb.head_ids, kb.tail_ids)), shape=(len(kb.nodes),) * 2)


def _build_node_frame(kb: KnowledgeBase, **columns: IntArray | FloatArray) -> pd.DataFrame:
    return pd.DataFrame({"node": kb.nodes.names.to_pandas(), **columns})


def _sort_descending(frame: pd.DataFrame, column: str) -> pd.DataFrame:
    return frame.sort_values(column, ascending=False, kind="stable", ignore_index=True)
