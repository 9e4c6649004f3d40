"""How far a knowledge base is one of everyday common sense, the domain that the judge was trained on."""

import numpy as np

from kbtools.augment.filtering.wording import load_word_lists
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker
from kbtools.kb.schema import get_conceptnet_relations


def measure_everyday_share(kb: KnowledgeBase) -> float:
    """Return a number from 0, for a specialist knowledge base, to about 1, for ConceptNet.

    It is the share of some everyday nouns that are nodes, times the share of triples in ConceptNet's relations.
    Only original triples count, so augmenting leaves it unchanged.
    """
    originals = kb.view(~kb.generated)
    if not len(originals):
        return 0.0
    node_ids = get_linker(kb).link(load_word_lists()["everyday_nouns"])
    is_node = (node_ids >= 0) & (originals.degrees[node_ids] > 0)
    is_conceptnet_relation = np.isin(kb.relations.names.to_pylist(), list(get_conceptnet_relations()))
    return float(is_node.mean() * is_conceptnet_relation[originals.relation_ids].mean())
