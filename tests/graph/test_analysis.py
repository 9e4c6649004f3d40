import networkx as nx
import pandas as pd
import pytest

import kbtools
from kbtools import KBToolsError, KnowledgeBase


def test_analyses_match_networkx(sample_kb):
    kb = sample_kb.filter(relations=["IsA", "HasA", "MadeOf"])
    graph = kb.to_networkx()
    assert kbtools.degrees(kb).set_index("node").degree.to_dict() == dict(graph.degree)
    groups = [set(group.node) for _, group in kbtools.components(kb).groupby("component")]
    assert sorted(map(sorted, groups)) == sorted(map(sorted, nx.weakly_connected_components(graph)))
    assert len(groups[0]) == max(map(len, groups))
    for around in ([], ["bee", "cow"]):
        expected = nx.pagerank(graph, personalization=dict.fromkeys(around, 1) or None, tol=1e-12, max_iter=1000)
        assert kbtools.pagerank(kb, around=around).set_index("node").pagerank.to_dict() == pytest.approx(
            expected, abs=1e-7
        )
    assert set(kbtools.subgraph(kb, ["bee"], 2)) == {
        (head, relation, tail) for head, tail, relation in nx.ego_graph(graph, "bee", 2, undirected=True).edges
    }


def test_relation_statistics_and_sequences():
    kb = KnowledgeBase.from_triples([("a", "IsA", "c"), ("b", "IsA", "c"), ("a", "HasA", "b")])
    assert kbtools.relation_stats(kb).to_numpy().tolist() == [["IsA", 2, 2, 1, 1], ["HasA", 1, 1, 1, 1]]
    counts = kbtools.relation_sequences(kbtools.find_paths_batch(kb, [("a", "b")] * 2))
    assert sorted(counts.to_numpy().tolist()) == [["HasA", 2], ["IsA ^IsA", 2]]


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_weighted_personalization_matches_networkx(sample_kb, container):
    weights = {"bee": 9, "cow": 1, "dog": 0}
    expected = nx.pagerank(sample_kb.to_networkx(), personalization=weights, tol=1e-12, max_iter=1000)
    actual = kbtools.pagerank(sample_kb, around=container(weights)).set_index("node").pagerank
    assert actual.to_dict() == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("around", [{"bee": -1}, {"bee": 0}, {"bee": float("nan")}, {"bee": "1"}, [None]])
def test_invalid_personalization_raises(sample_kb, around):
    with pytest.raises(KBToolsError, match="around"):
        kbtools.pagerank(sample_kb, around=around)
