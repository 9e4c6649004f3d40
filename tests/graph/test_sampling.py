import pytest

import kbtools
from kbtools import KBToolsError, KnowledgeBase


def test_walks_are_simple_paths_of_the_graph_with_their_scores(sample_kb):
    walks = kbtools.sample_paths(sample_kb, 500, min_hops=2, max_hops=4)
    triples = set(sample_kb)
    assert len(walks) == 500
    assert {len(walk.relations) for walk in walks} == {2, 3, 4}
    assert all(len(set(walk.nodes)) == len(walk.nodes) and triples.issuperset(walk.triples) for walk in walks)
    assert [walk.score for walk in walks] == kbtools.score_paths(sample_kb, walks)


def test_walks_depend_on_the_seed_and_not_on_the_threads(sample_kb, monkeypatch):
    def sample_steps(seed, thread_count):
        monkeypatch.setattr("os.process_cpu_count", lambda: thread_count)
        return kbtools.sample_paths(sample_kb, 50_000, seed=seed).steps.tobytes()

    assert sample_steps(1, thread_count=1) == sample_steps(1, thread_count=5) != sample_steps(2, thread_count=1)


def test_filters_and_held_out_edges_are_respected(sample_kb):
    held_out = sample_kb.filter(nodes=["bee"])
    degrees = kbtools.degrees(sample_kb).set_index("node").degree
    options = {"relations": ["IsA", "HasA"], "directed": True, "max_degree": 20}
    for walk in kbtools.sample_paths(sample_kb, 3000, hold_out=[(tail, head) for head, _, tail in held_out], **options):
        assert "bee" not in walk.nodes
        assert all(walk.forward) and set(walk.relations) <= {"IsA", "HasA"}
        assert max(degrees[node] for node in walk.nodes) <= 20


def test_an_impossible_length_is_an_error():
    with pytest.raises(KBToolsError, match="no walk of 2 hops"):
        kbtools.sample_paths(KnowledgeBase.from_triples([("a", "IsA", "b")]), 1, min_hops=2)
