import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbtools.completion.config import create_config
from kbtools.completion.features.base import FeatureInput
from kbtools.completion.features.extractor import ALL_FEATURE_NAMES, FEATURE_GROUPS
from kbtools.completion.query import Query
from kbtools.completion.reranker import REQUIRED_FEATURES
from kbtools.completion.retrieval import retrieve_candidates, select_top_k

QUERIES = [
    Query("bee", "CapableOf", is_inverse=False, proposals={"fly": 0.5, "collect pollen": 0.2}),
    Query("farm animal", "IsA", is_inverse=True),
    Query("cow", "IsA", is_inverse=False, fixed_answer="ruminant"),
]


@pytest.mark.parametrize("group", FEATURE_GROUPS.values(), ids=FEATURE_GROUPS)
def test_a_feature_group_returns_finite_values_for_exactly_its_names(farm_completer, group):
    def check_features(context):
        candidates = retrieve_candidates(context)
        features = group.compute(FeatureInput(context, candidates))
        assert set(features) == set(group.names)
        for values in features.values():
            assert np.isfinite(np.broadcast_to(values, len(candidates.ids))).all()

    assert len(list(farm_completer.model.predictor.map_contexts(check_features, QUERIES))) == len(QUERIES)


def test_feature_names_are_unique():
    assert len(set(ALL_FEATURE_NAMES)) == len(ALL_FEATURE_NAMES)


@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), min_size=1), st.integers(1, 6))
def test_select_top_k_equals_a_stable_sort(entries, top_k):
    scores, is_excluded = map(np.array, zip(*entries, strict=True))
    expected = [index for index in np.argsort(-scores, kind="stable") if scores[index] > -2 and not is_excluded[index]]
    assert select_top_k(scores.astype(np.float32), is_excluded, -2.0, top_k).tolist() == expected[:top_k]


@given(st.integers(5, 100_000))
def test_the_configuration_does_not_jump_at_any_kb_size(triple_count):
    smaller, larger = (create_config(triple_count + step, REQUIRED_FEATURES, quick=True) for step in (0, 1))
    assert abs(smaller.cross_encoder.top_k - larger.cross_encoder.top_k) <= 1
    assert smaller.schedule.model_dump() == pytest.approx(larger.schedule.model_dump(), abs=1)
