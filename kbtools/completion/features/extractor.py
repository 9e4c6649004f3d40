"""The registry of feature groups, and the extraction of named features into a matrix."""

from collections.abc import Sequence

import numpy as np

from kbtools.completion.context import QueryContext
from kbtools.completion.features import graph, kernel_pooling, lexical, models, neighbors
from kbtools.completion.features.base import FeatureInput
from kbtools.completion.retrieval import Candidates
from kbtools.core.arrow import FloatArray

FEATURE_GROUPS = {
    "query": graph.QUERY,
    "names": lexical.NAMES,
    "descriptions": lexical.DESCRIPTIONS,
    "bi_encoder": models.BI_ENCODER,
    "inverse_query": models.INVERSE_QUERY,
    "proposal": models.PROPOSAL,
    "paths": graph.PATHS,
    "mentions": graph.MENTIONS,
    "neighbors": neighbors.NEIGHBORS,
    "same_relation": kernel_pooling.SAME_RELATION,
    "other_relations": kernel_pooling.OTHER_RELATIONS,
}
ALL_FEATURE_NAMES = tuple(name for group in FEATURE_GROUPS.values() for name in group.names)


def select_feature_names(*, has_descriptions: bool, has_proposals: bool) -> tuple[str, ...]:
    """Return the features of a new completer."""
    excluded_names = set[str]()
    if not has_descriptions:
        excluded_names.update(lexical.DESCRIPTIONS.names)
    if not has_proposals:
        excluded_names.update(models.PROPOSAL.names)
    return tuple(name for name in ALL_FEATURE_NAMES if name not in excluded_names)


class FeatureExtractor:
    """Computes only the groups that contain one of `names`."""

    def __init__(self, names: Sequence[str]) -> None:
        self._columns = {name: column for column, name in enumerate(names)}
        self._groups = [group for group in FEATURE_GROUPS.values() if not self._columns.keys().isdisjoint(group.names)]

    def extract(self, context: QueryContext, candidates: Candidates) -> FloatArray:
        """Return [candidate, feature]."""
        inputs = FeatureInput(context, candidates)
        features = {name: values for group in self._groups for name, values in group.compute(inputs).items()}
        matrix = np.empty((len(candidates.ids), len(self._columns)), np.float32)
        for name, column in self._columns.items():
            matrix[:, column] = features[name]
        return matrix
