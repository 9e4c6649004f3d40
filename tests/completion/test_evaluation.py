import json
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest

import kbtools
from kbtools import KBToolsError, Triple

TEST_TRIPLES = [Triple("bee", "CapableOf", "fly"), Triple("dog", "IsA", "animal"), Triple("dog", "Herds", "cow")]


def test_per_query_ranks_and_relation_metrics_agree_with_the_totals(farm_completer, run_cli, released_directory):
    farm_completer.save("completer")
    kbtools.save(kbtools.KnowledgeBase.from_triples(TEST_TRIPLES), "test.tsv")
    arguments = ("--completer", "completer", "--ranks", "ranks.jsonl", "--by-relation", "--json")
    metrics = json.loads(run_cli("evaluate", "completion", released_directory / "base.tsv", "test.tsv", *arguments).out)
    rows = list(map(json.loads, Path("ranks.jsonl").read_text().splitlines()))
    expected_queries = [(*triple, missing) for triple in TEST_TRIPLES for missing in ("tail", "head")]
    assert [(row["head"], row["relation"], row["tail"], row["missing"]) for row in rows] == expected_queries
    assert [row["retrieved"] for row in rows] == [True] * 4 + [False] * 2
    assert metrics["mrr"] == pytest.approx(fmean(100 / row["rank"] for row in rows), abs=0.01)
    for relation, relation_metrics in metrics.pop("by_relation").items():
        expected_mrr = fmean(100 / row["rank"] for row in rows if row["relation"] == relation)
        assert relation_metrics["mrr"] == pytest.approx(expected_mrr, abs=0.01)
    assert metrics == kbtools.evaluate_completion(farm_completer, TEST_TRIPLES)


def test_node_scores_give_the_order_of_the_answers(farm_completer, farm_kb):
    queries = [("bee", "CapableOf", "?"), ("?", "IsA", "animal"), ("dog", "Herds", "?")]
    scores = farm_completer.score_nodes(queries)
    assert scores.shape == (3, len(farm_kb.nodes))
    assert np.isfinite(scores[:2]).all()
    assert np.isnan(scores[2]).all()
    tail_answers, head_answers, _ = farm_completer.complete(queries, top_k=5)
    top_names = [[farm_kb.nodes[node_id] for node_id in np.argsort(-row)[:5]] for row in scores[:2]]
    assert top_names == [[a.triple.tail for a in tail_answers], [a.triple.head for a in head_answers]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"kb": "sample"}, "kb must be a KnowledgeBase, got str"),
        ({"valid": [None]}, "Each of valid must be .* got None"),
        ({"valid": [("bee", "IsA", None)]}, "Each of valid must be"),
        ({"candidates": [None]}, "candidates: a name must be a string, got None"),
        ({"descriptions": {"bee": None}}, "descriptions must map strings to strings, got 'bee': None"),
    ],
)
def test_argument_of_a_wrong_type_is_refused_before_fitting(farm_kb, arguments, message):
    with pytest.raises(KBToolsError, match=message):
        kbtools.fit_completer(**{"kb": farm_kb} | arguments)


def test_invalid_arguments_are_named(farm_completer):
    with pytest.raises(KBToolsError, match="top_k must be at least 1, got 0"):
        farm_completer.complete([("bee", "IsA", "?")], top_k=0)
    with pytest.raises(KBToolsError, match="got 'bee'"):
        farm_completer.complete(("bee", "IsA", "?"))
    with pytest.raises(KBToolsError, match="not both"):
        farm_completer.complete([("?", "IsA", "?")])
    with pytest.raises(KBToolsError, match="queries needs"):
        farm_completer.score_nodes([("bee", "IsA", "insect")])
    with pytest.raises(KBToolsError, match="test has no triples"):
        kbtools.evaluate_completion(farm_completer, [])
