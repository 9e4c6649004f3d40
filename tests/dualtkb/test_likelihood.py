"""Ranking by likelihood, with untrained networks: the laws don't depend on the weights."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch

import kbtools
from kbtools import DualTKB, KBToolsError, KnowledgeBase, Triple
from kbtools.dualtkb import likelihood
from kbtools.dualtkb.examples import build_path_example
from kbtools.dualtkb.losses import Batch, compute_dual_losses
from kbtools.dualtkb.network import Architecture, Seq2Seq
from kbtools.dualtkb.set_search import search_triples
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import tokenize_path

WORDS = ["bee", "cow", "make", "honey", "milk", "big"]
ANSWERS = [*WORDS, "make honey", "make milk", "big cow", "big otter", "otters", "make big honey"]
ARCHITECTURES = {
    "transformer": {},
    "gru": {"decoder": "gru"},
    "no copying": {"copying": False},
    "set": {"paths": "set"},
}


def build_model(name):
    torch.manual_seed(0)
    architecture = Architecture("transformer", width=32, **ARCHITECTURES[name])
    return DualTKB(Seq2Seq(architecture, ["CapableOf", "IsA"], WORDS).eval())


def fill_query(query, answer):
    return Triple(*(answer if part == "?" else part for part in query))


def build_source(query):
    return Source.from_tokens(tokenize_path([fill_query(query, "")]))


@pytest.fixture(autouse=True)
def small_float32_batches(monkeypatch):
    monkeypatch.setattr(likelihood, "PREFIXES_PER_BATCH", 2)
    monkeypatch.setattr("kbtools.nn.device.has_bf16", lambda device: False)


@pytest.mark.parametrize("name", ["transformer", "gru", "no copying"])
@pytest.mark.parametrize("query", [("big otter", "CapableOf", "?"), ("?", "CapableOf", "make honey")])
def test_sequence_score_is_minus_the_reconstruction_loss(name, query):
    model = build_model(name)
    (scores,) = model.score_answers([query], ANSWERS)
    for answer, score in zip(ANSWERS, scores, strict=True):
        is_copyable = name != "no copying" and "otter" in query[0]
        if "otter" in answer and not is_copyable:
            assert score == -np.inf
        else:
            example = build_path_example(model.network, build_source(query), [fill_query(query, answer)])
            loss = compute_dual_losses(model.network, Batch({"rec_bb": [example]}))["rec_bb"]
            assert score == pytest.approx(-loss.item(), abs=1e-3)


@pytest.mark.parametrize("query", [("zq", "IsA", "?"), ("?", "IsA", "zq")])
def test_set_score_is_that_of_the_search_times_the_probability_of_the_copied_form(query):
    model = build_model("set")
    with torch.no_grad():
        decoder = model.network.get_set_decoder()
        decoder.gates.bias.zero_()
        decoder.pointer_bias.bias.zero_()
    (leaves,) = search_triples(model.network, [build_source(query)], [["IsA"]], min_probability=1e-4, beam=2000)
    anchor_slot = 1 + build_source(query).words.index("zq")
    expected = {}
    for leaf in leaves:
        if query[2] == "?" and leaf.head_actions == (anchor_slot,):
            expected[leaf.triple.tail] = leaf.log_prob
        elif query[0] == "?" and leaf.tail_actions == (anchor_slot,):
            expected[leaf.triple.head] = leaf.log_prob
    answers = [answer for answer in ANSWERS if answer in expected]
    assert len(answers) > 3
    with torch.no_grad():
        decoder.form_query.bias[0] += 50  # The word itself is certain.
    assert model.score_answers([query], answers)[0] == pytest.approx([expected[name] for name in answers], abs=1e-3)


@pytest.mark.parametrize("name", ["transformer", "set"])
def test_pruned_ranks_equal_the_filtered_ranks_of_all_scores(name):
    model = build_model(name)
    kb = KnowledgeBase.from_triples([("bee", "IsA", "cow"), ("milk", "IsA", "big cow")])
    test = [Triple(*parts) for parts in product(["bee", "big otter"], ["IsA", "Herds"], ["big cow", "honey"])]
    also_true = [Triple("bee", "is_a", "milk")]
    true_triples = {*kb, *test, ("bee", "IsA", "milk")}
    rows = kbtools.rank_by_likelihood(model, kb, test, also_true, candidates=ANSWERS).ranks.to_pylist()
    assert len(rows) == 2 * len(test)
    for row in rows:
        query = tuple("?" if role == row["missing"] else row[role] for role in Triple._fields)
        (scores,) = model.score_answers([query], ANSWERS)
        target_score = scores[ANSWERS.index(row[row["missing"]])]
        negative_scores = scores[[fill_query(query, answer) not in true_triples for answer in ANSWERS]]
        assert row["rank"] == 1 + sum(negative_scores > target_score) + sum(negative_scores == target_score) / 2
        assert row["retrieved"] == np.isfinite(target_score)


def test_command_ranks_by_the_model(run_cli, write_file):
    build_model("set").save("model")
    kb = write_file("kb.tsv", "bee\tIsA\tcow\n")
    test = write_file("test.tsv", "cow\tCapableOf\tmake milk\nwasp\tIsA\tbee\n")
    write_file("phrases.txt", "honey\nbig cow\n")
    arguments = ("evaluate", "completion", kb, test, "--candidates", "phrases.txt")
    metrics = json.loads(run_cli(*arguments, "--model", "model", "--ranks", "ranks.jsonl", "--json").out)
    report = kbtools.rank_by_likelihood(
        DualTKB.load("model"), kbtools.load(kb), kbtools.load(test), candidates=["honey", "big cow"]
    )
    assert metrics == report.metrics
    assert metrics["writable"] == 75
    assert list(map(json.loads, Path("ranks.jsonl").read_text().splitlines())) == report.ranks.to_pylist()
    assert "--candidates needs --model" in run_cli(*arguments, fails=True)
    assert "not both" in run_cli(*arguments, "--model", "model", "--completer", "completer", fails=True)


def test_invalid_arguments_are_named():
    model = build_model("set")
    kb = KnowledgeBase.from_triples([("bee", "IsA", "cow")])
    assert model.score_answers([("bee", "IsA", "?")], []).shape == (1, 0)
    assert model.score_answers([("bee", "IsA", "?")], [""]).tolist() == [[-np.inf]]
    with pytest.raises(KBToolsError, match="answers must be a sequence of strings, got 'cow'"):
        model.score_answers([("bee", "IsA", "?")], "cow")
    with pytest.raises(KBToolsError, match="test has no triples"):
        kbtools.rank_by_likelihood(model, kb, [])
    with pytest.raises(KBToolsError, match="use rank_by_likelihood"):
        kbtools.rank_test_triples(model, kb)


def test_best_completion_of_a_set_decoder_does_not_depend_on_top_k(model):
    queries = [("bee", "CapableOf", "?"), ("knife", "UsedFor", "?"), ("ice cream", "HasProperty", "?")]
    best_nodes = [[paths[0].nodes for paths in model.complete(queries, top_k=top_k)] for top_k in (1, 5)]
    assert best_nodes[0] == best_nodes[1]
