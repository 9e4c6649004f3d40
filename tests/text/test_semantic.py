import json
import runpy

import pytest

import kb_data
import kbtools
from kbtools import Path


def test_semantic_ranking_prefers_a_path_that_stays_on_topic(sample_kb):
    ranker = kbtools.SemanticRanker()
    paths = [Path(["river", middle, "boat"], ["RelatedTo"] * 2, [True] * 2) for middle in ("canoe", "tax", "salmon")]
    canoe, tax, _ = kbtools.score_paths(sample_kb, paths, ranker=ranker)
    assert canoe > tax
    eating = kbtools.score_paths(sample_kb, paths, ranker=ranker, context="Which fish is eaten smoked?")
    rowing = kbtools.score_paths(sample_kb, paths, ranker=ranker, context="Who paddles a kayak?")
    assert eating[2] - eating[0] > rowing[2] - rowing[0]
    best = kbtools.find_paths(sample_kb, "cow", "ice cream", ranker=ranker, top_k=3)
    assert best == kbtools.find_paths(sample_kb, "cow", "ice cream", ranker=ranker, top_k=None)[:3]
    assert [path.score for path in best] == pytest.approx(kbtools.score_paths(sample_kb, best, ranker=ranker), abs=0.02)


def test_ranker_name_selects_the_default_semantic_ranker(sample_kb):
    expected = kbtools.find_paths(sample_kb, "bee", "honey", ranker=kbtools.SemanticRanker())
    assert kbtools.find_paths(sample_kb, "bee", "honey", ranker="semantic") == expected


@pytest.mark.parametrize(("noun", "action"), [("farmer", "grow crops"), ("dog", "bark"), ("lawyer", "swim")])
def test_a_detour_through_an_inflection_ranks_below_the_direct_edge(sample_kb, noun, action):
    paths = [
        Path([noun, action], ["CapableOf"], [True]),
        Path([noun, f"{noun}s", action], ["FormOf", "CapableOf"], [False, True]),
        Path([action, f"{noun}s", noun], ["CapableOf", "RelatedTo"], [False, True]),
    ]
    direct_score, *detour_scores = kbtools.score_paths(sample_kb, paths, ranker="semantic", context=f"The {noun}s?")
    assert direct_score > max(detour_scores)


def test_the_pipeline_reproduces_the_stored_coefficients(public_data, tmp_path):
    pipeline = runpy.run_path(kb_data.DIRECTORY.parent / "pipelines/fit_semantic_ranker.py")
    pipeline["fit_semantic_ranker"](public_data, tmp_path / "ranker.json")
    actual = json.loads((tmp_path / "ranker.json").read_text())
    expected = json.loads(kb_data.SEMANTIC_RANKER.read_text())
    assert actual["cross_validated_agreement"] >= 0.66
    for name, coefficients in expected["model"].items():
        assert actual["model"][name] == pytest.approx(coefficients, abs=0.02)


@pytest.mark.parametrize("expected", ["x1", "x2"])
def test_descriptions_rank_nodes_with_opaque_names(run_cli, write_file, expected):
    texts = dict.fromkeys(["x1", "x2"], "a tax on income") | {expected: "a canoe for paddling on a river"}
    edges = [(head, tail) for name in texts for head, tail in [("river", name), (name, "boat")]]
    write_file("kb.csv", "\n".join(f"{head},RelatedTo,{tail}" for head, tail in edges))
    write_file("descriptions.tsv", "\n".join(f"{name}\t{text}" for name, text in texts.items()))
    statements = [f":{head} :near :{tail} ." for head, tail in edges]
    statements += [f':{name} <http://www.w3.org/2000/01/rdf-schema#comment> "{text}" .' for name, text in texts.items()]
    write_file("kb.ttl", "\n".join(["@prefix : <http://example.org/> .", *statements]))
    for arguments in (["kb.csv", "--descriptions", "descriptions.tsv"], ["kb.ttl"]):
        rows = run_cli("extract-paths", *arguments, "--from", "river", "--to", "boat", "--rank", "semantic").rows
        assert json.loads(rows[0]["nodes"])[1] == expected
