"""Graph edit distance between sets of triples."""

from collections.abc import Iterable
from operator import eq

import networkx as nx

from kbtools.language.morphology import lemma_key
from kbtools.language.names import Triple

TIMEOUT_SECONDS = 2  # The search is exponential; the few triples of a sentence take milliseconds.


def compute_graph_edit_distance(triples: Iterable[Triple], other_triples: Iterable[Triple]) -> float:
    """Return the fewest insertions, deletions and substitutions of nodes and edges that make the graphs equal.

    >>> compute_graph_edit_distance([Triple("bees", "IsA", "insects")], [Triple("bee", "IsA", "animal")])
    1.0
    """
    graphs = (_build_graph(triples), _build_graph(other_triples))
    return float(nx.graph_edit_distance(*graphs, node_match=eq, edge_match=eq, timeout=TIMEOUT_SECONDS))


def _build_graph(triples: Iterable[Triple]) -> nx.DiGraph:
    graph = nx.DiGraph()
    for head, relation, tail in triples:
        keys = (lemma_key(head), lemma_key(tail))
        graph.add_nodes_from((key, {"name": key}) for key in keys)
        graph.add_edge(*keys)
        graph.edges[keys][relation] = True
    return graph
