"""Features that are read from the graph around the anchor."""

import numpy as np

from kbtools.completion.features.base import FeatureGroup, FeatureInput, Features
from kbtools.completion.propagation import MentionScores, PathScores


def _compute_query_features(inputs: FeatureInput) -> Features:
    context = inputs.context
    # Two features, since the edge type itself is not exact in the float16 of training examples.
    relation_id, is_inverse = divmod(context.edge_type, 2)
    return {
        "relation_id": relation_id,
        "is_inverse": is_inverse,
        "anchor_degree": len(context.anchor_edges),
        "known_answer_count": len(context.known_answer_edges),
        "known_answer_cubed_weight": np.sum(context.index.graph.weights[context.known_answer_edges] ** 3),
    }


def _compute_path_features(inputs: FeatureInput) -> Features:
    return {name: inputs.gather(scores) for name, scores in inputs.context.path_scores._asdict().items()}


def _compute_mention_features(inputs: FeatureInput) -> Features:
    columns = inputs.context.mention_scores._asdict() | {"mention_count": inputs.context.index.mention_counts}
    return {name: inputs.gather(scores) for name, scores in columns.items()}


QUERY = FeatureGroup(
    ("relation_id", "is_inverse", "anchor_degree", "known_answer_count", "known_answer_cubed_weight"),
    _compute_query_features,
)
PATHS = FeatureGroup(PathScores._fields, _compute_path_features)
MENTIONS = FeatureGroup((*MentionScores._fields, "mention_count"), _compute_mention_features)
