"""Summary statistics of a knowledge base."""

from collections import Counter
from html import escape
from typing import Any

import numpy as np

from kbtools.kb.encoded import EncodedGraph

PREVIEW_ROW_COUNT = 10


def format_size(kb: EncodedGraph) -> str:
    return f"{len(kb):,} facts, {len(kb.nodes):,} nodes, {len(kb.relations):,} relations"


def compute_statistics(kb: EncodedGraph) -> dict[str, Any]:
    triple_counts = np.bincount(kb.relation_ids)
    counts_by_relation: dict[str, int] = {}
    for relation_id in np.argsort(-triple_counts, kind="stable"):
        name = kb.relations[relation_id]  # Two predicates can share a name.
        counts_by_relation[name] = counts_by_relation.get(name, 0) + int(triple_counts[relation_id])
    hub_ids = np.argsort(-kb.degrees, kind="stable")[:PREVIEW_ROW_COUNT]
    runs = kb.extras["origin_run"].drop_null().cast("string").to_pylist() if kb.generated.any() else []
    return {
        "facts": len(kb),
        "nodes": len(kb.nodes),
        "relations": len(kb.relations),
        "generated": int(kb.generated.sum()),
        "self_loops": int((kb.head_ids == kb.tail_ids).sum()),
        "runs": dict.fromkeys(kb.reviews, 0) | Counter(runs),
        "facts_by_relation": counts_by_relation,
        "hubs": {kb.nodes[node_id]: int(kb.degrees[node_id]) for node_id in hub_ids},
    }


def render_html(kb: EncodedGraph) -> str:
    preview = kb.to_arrow().slice(0, PREVIEW_ROW_COUNT).to_pandas()
    return f"<p><b>{escape(kb.name)}</b>: {format_size(kb)}</p>{preview.to_html(index=False)}"
