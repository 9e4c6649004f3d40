from pathlib import Path
from random import Random

import numpy as np
import pytest
import torch

import kbtools
from kbtools import Completer, KnowledgeBase, Triple
from kbtools.completion.config import CrossEncoderConfig
from kbtools.completion.query import Query
from kbtools.completion.reranker import Reranker
from kbtools.nn.encoders import DEFAULT_ENCODER


@pytest.fixture(scope="module")
def test_triples(sample_kb):
    return Random(0).sample(list(sample_kb), 100)


@pytest.fixture(scope="module")
def train_kb(sample_kb, test_triples):
    return sample_kb - KnowledgeBase.from_triples(test_triples)


@pytest.fixture(scope="module")
def completer(train_kb):
    return kbtools.fit_completer(train_kb, candidates=["honey dipper"], quick=True)


def test_held_out_triples_rank_high_and_cross_encoder_reranking_improves_mrr(completer, test_triples, monkeypatch):
    metrics = kbtools.evaluate_completion(completer, test_triples[:40])
    assert metrics["hits_at_10"] > 40
    predictor = completer.model.predictor
    config = predictor.config.model_copy(update={"cross_encoder": CrossEncoderConfig(top_k=0)})
    monkeypatch.setattr(predictor, "config", config)
    assert metrics["mrr"] - 3 > kbtools.evaluate_completion(completer, test_triples[:40])["mrr"] > 20


def test_the_classifier_separates_true_triples_from_corruptions(completer, test_triples):
    pairs = zip(test_triples, reversed(test_triples), strict=True)
    cases = [(triple, True) for triple in test_triples]
    cases += [(Triple(triple.head, triple.relation, other.tail), False) for triple, other in pairs]
    assert kbtools.evaluate_classification(completer, cases)["accuracy"] > 80


def test_the_full_completer_ranks_oov_proposals_and_projects_embeddings(run_cli, train_kb, test_triples, monkeypatch):
    monkeypatch.setattr("kbtools.completion.config.MAX_EMBEDDING_SIZE", 24)  # Makes MiniLM need a projection.
    kbtools.save(KnowledgeBase.from_triples(Random(0).sample(list(train_kb), 100)), "kb.tsv")
    kbtools.save(KnowledgeBase.from_triples(test_triples[:10]), "valid.tsv")
    run_cli("fit-completer", "kb.tsv", "--valid", "valid.tsv", "--encoder", DEFAULT_ENCODER, "-o", "full")
    Path("q.tsv").write_text("trout\tAtLocation\t?\nladle\tUsedFor\t?\notter\tCapableOf\t?")
    rows = run_cli("complete", "kb.tsv", "--queries", "q.tsv", "--completer", "full", "--top-k", 999).rows
    assert any("DualTKB" in row["why"] and row["tail"] not in Path("kb.tsv").read_text() for row in rows)
    entities = Completer.load("full", kbtools.load("kb.tsv")).model.predictor.index.entities
    oov_name = f"the {entities.names[0]}"
    (vector,) = entities.create_vector_lookup([oov_name])([oov_name])
    assert len(vector) == 24
    assert np.argmax(entities.vectors @ vector) == 0


def test_a_constant_scorer_has_the_mrr_of_the_middle_rank(completer, train_kb, test_triples, monkeypatch):
    monkeypatch.setattr(Reranker, "score", lambda _, features: np.full(len(features), -np.inf))
    metrics = kbtools.evaluate_completion(completer, test_triples)
    assert metrics["hits_at_10"] == 0
    assert metrics["mrr"] == pytest.approx(100 * 2 / len(train_kb.nodes), abs=0.02)


def test_answers_are_new_ordered_and_explained(completer):
    for answers in completer.complete([("bee", "AtLocation", "?"), ("?", "used for", "chopping carrots")], top_k=5):
        scores = [answer.score for answer in answers]
        assert len(scores) == 5
        assert 0 < scores[-1] <= scores[0] < 1
        assert scores == sorted(scores, reverse=True)
        assert all(answer.why and answer.triple not in completer.kb for answer in answers)
    assert "knife" in [answer.triple.head for answer in answers]


def test_an_oov_anchor_gets_a_true_answer(completer):
    (answers,) = completer.complete([("?", "UsedFor", "slicing paper")], top_k=5)
    assert {"knife", "scissors"} & {answer.triple.head for answer in answers}


def test_an_inflected_name_is_linked_to_its_node(farm_completer):
    assert farm_completer.complete([("bees", "CapableOf", "?")]) == farm_completer.complete([("bee", "CapableOf", "?")])
    assert farm_completer.score([("cats", "CapableOf", "jumping")]) == farm_completer.score(
        [("cat", "CapableOf", "jump")]
    )


def test_names_that_differ_in_an_inner_capital_are_distinct_entities():
    triples = [("US", "IsA", "country"), ("us", "IsA", "pronoun"), ("DNA", "IsA", "molecule")]
    triples += [("Peru", "IsA", "country"), ("them", "IsA", "pronoun")]
    completer = kbtools.fit_completer(KnowledgeBase.from_triples(triples), quick=True)
    entities = completer.model.predictor.index.entities
    assert [entities.names[entities.get_id(name)] for name in ("US", "Us", "dna")] == ["US", "us", "DNA"]


def test_fitting_is_deterministic_and_preserves_the_global_state_of_torch(farm_completer, farm_kb, tmp_path):
    torch.rand(1)
    rng_state = torch.get_rng_state()
    thread_count = torch.get_num_threads()
    kbtools.fit_completer(farm_kb, quick=True).save(tmp_path)
    queries = [("bee", "CapableOf", "?"), ("cow", "IsA", "bird")]
    assert Completer.load(tmp_path, farm_kb).complete(queries) == farm_completer.complete(queries)
    assert torch.equal(torch.get_rng_state(), rng_state)
    assert torch.get_num_threads() == thread_count


def test_a_small_kb_with_custom_relations_is_completed(run_cli, write_file):
    people = "ann bob cy dee eli flo gus hal ivy jo kim lou max ned oz pam".split()
    towns = ["oslo", "lima", "pune", "graz"]
    rows = []
    for index, person in enumerate(people):
        town = towns[index % 4]
        rows += [f"{person},lives_in,{town}", f"{person},works_at,{town} mill", f"{person},knows,{people[index - 4]}"]
    write_file("kb.csv", "\n".join([*rows, "quin,works_at,lima mill", "ann,owns,boat"]))
    write_file("q.csv", "head,relation,tail\nquin,lives_in,?\nbob,owns,?\nann,lives_in,oslo\n")
    completed, unsupported, scored = run_cli("complete", "kb.csv", "--queries", "q.csv", "--top-k", 1).rows
    assert (completed["line"], completed["tail"]) == ("2", "lima")
    assert (unsupported["score"], unsupported["why"][:9]) == ("", "no answer")
    assert 0.5 < float(scored["score"]) <= 1
    assert "Fitting" not in run_cli("augment-kb", "kb.csv", "--complete", 3, "-o", "out").err
    assert len(run_cli("export", "out/decisions.tsv").rows) == 3
    assert "Added 0 facts" in run_cli("augment-kb", "out/kb.parquet", "--complete", 3, "-o", "again").err


@pytest.mark.parametrize("size", [5, 9])
def test_a_minimal_kb_with_self_loops_and_singleton_relations_is_fitted(size):
    triples = [(f"node {n}", "IsA" if n % 4 else f"lone {n}", f"node {n + 1}") for n in range(size)]
    triples += [("a", "RelatedTo", "b"), ("b", "RelatedTo", "a"), *((f"x{n}", "IsA", f"x{n}") for n in range(7))]
    completer = kbtools.fit_completer(KnowledgeBase.from_triples(triples), quick=True)
    (answers,) = completer.complete([("stranger", "IsA", "?")], top_k=1000)
    assert len(answers) > size
    assert all(0 <= answer.score <= 1 for answer in answers)


def test_isolated_candidates_do_not_change_the_order_of_nodes(train_kb):
    kb = KnowledgeBase.from_triples(Random(0).sample(list(train_kb), 120))
    decoys = [f"{prefix} {name}" for prefix in ("small", "wild", "a") for name in kb.nodes.names.to_pylist()]

    def get_top_nodes(extra_candidates):
        completer = kbtools.fit_completer(kb, quick=True, candidates=extra_candidates)
        ((_, candidates, scores, _),) = completer.rank([Query("otter", "IsA", is_inverse=False)])
        names = (candidates.names[row] for row in np.argsort(-scores))
        return [name for name in names if name not in decoys][:5]

    assert get_top_nodes(decoys) == get_top_nodes([])
