"""Naming the nodes of a property graph."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping
from typing import Any

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.language.names import compute_node_identity
from kbtools.tables.cells import format_value

NAME_ATTRIBUTES = ("label", "name", "title")
MAX_CLASS_SHARE = 0.7  # Distinct labels per labelled node, up to which labels are classes.
MIN_CLASSIFIED_NODE_COUNT = 4


def name_nodes(
    source: str, attributes: Mapping[Any, Mapping[Any, Any]], connected_ids: Collection[Hashable]
) -> dict[Any, str]:
    """Return the name of each of `connected_ids`, and report the nodes and attributes that no fact will hold.

    Nodes that share a label stay distinct: each name then ends with the node's id.
    """
    name_attributes = _rank_name_attributes(attributes)
    labels = {}
    unused_attributes: dict[Any, None] = {}
    for node_id in connected_ids:
        values = attributes.get(node_id, {})
        key = next((key for key in name_attributes if values.get(key) not in (None, "")), None)
        labels[node_id] = format_value(values[key] if key else node_id)
        unused_attributes |= {
            other: None for other, value in values.items() if other != key and str(value) != labels[node_id]
        }
    isolated_ids = [node_id for node_id in attributes if node_id not in labels]
    report_omitted(source, len(isolated_ids), "node", f"no edge joins them ({format_examples(isolated_ids)})")
    reason = f"only edges have columns ({format_examples(sorted(map(str, unused_attributes)))})"
    report_omitted(source, len(unused_attributes), "node attribute", reason)

    identities = {node_id: compute_node_identity(label) for node_id, label in labels.items()}
    counts = Counter(identities.values())
    return {
        node_id: label if counts[identities[node_id]] == 1 or label == node_id else f"{label} ({node_id})"
        for node_id, label in labels.items()
    }


def _rank_name_attributes(attributes: Mapping[Any, Mapping[Any, Any]]) -> list[str]:
    """Return the attributes that may name a node, in order of precedence.

    In Neo4j and TinkerPop `label` is a class, which shows in its repeats. It then yields to the other attributes, and
    to ids that are words.
    """
    labels = [str(values["label"]) for values in attributes.values() if values.get("label") not in (None, "")]
    distinct_count = len(set(labels))
    if distinct_count > MAX_CLASS_SHARE * len(labels) or not labels:
        return list(NAME_ATTRIBUTES)
    has_word_ids = not any(re.search(r"\d", str(node_id)) for node_id in attributes)
    if has_word_ids and len(labels) >= max(MIN_CLASSIFIED_NODE_COUNT, 2 * distinct_count):
        return ["name", "title"]
    return ["name", "title", "label"]
