"""The interface of a feature group."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from kbtools.completion.context import QueryContext
from kbtools.completion.retrieval import Candidates
from kbtools.core.arrow import FloatArray

type Features = Mapping[str, ArrayLike]  # By name: one value for each candidate, or one for all.


@dataclass(frozen=True)
class FeatureInput:
    context: QueryContext
    candidates: Candidates

    @cached_property
    def vectors(self) -> FloatArray:
        """The frozen embeddings of the candidates."""
        ids = self.candidates.ids
        oov_vectors = self.context.get_vectors(self.candidates.oov_names)
        return np.concatenate([self.context.index.entities.vectors[ids[ids >= 0]], oov_vectors])

    def gather(self, values: FloatArray) -> FloatArray:
        """Return the candidates' entries of `values` [entity]; 0 for an OOV candidate."""
        return np.where(self.candidates.ids >= 0, values[self.candidates.ids], 0)


class FeatureGroup(NamedTuple):
    """Features that are computed together. `compute` returns exactly `names`."""

    names: tuple[str, ...]
    compute: Callable[[FeatureInput], Features]
