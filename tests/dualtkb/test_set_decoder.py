"""A tiny set decoder, trained on a toy language with pronouns, lists and input relations."""

import json
from random import Random

import pytest

import kbtools
from kbtools import KBToolsError
from kbtools.dualtkb.relations import MAX_RELATIONS_PER_WINDOW, RelationRequest

ANIMALS = ["ant", "bat", "cow", "dog", "eel", "fox", "gnu", "hen"]
FOODS = ["fig", "ham", "jam", "nut", "oat", "pea", "pie", "rye"]
VERBS = ["eats", "hates", "sells"]


def build_passage(random):
    animal = random.choice(ANIMALS)
    neighbor = random.choice(ANIMALS)
    foods = random.sample(FOODS, random.randint(1, 7))
    verb = random.choice(VERBS)
    relations = random.sample(VERBS, 2)
    return {
        "sentences": [f"The {animal} is near big {neighbor}.", f"It {verb} {', '.join(foods)}."],
        "triples": [
            [[animal, "Near", f"big {neighbor}"]],
            [[animal, verb, food] for food in foods if verb in relations],
        ],
        "relations": relations,
    }


@pytest.fixture(scope="module")
def set_model(tmp_path_factory):
    directory = tmp_path_factory.mktemp("set_model")
    random = Random(0)
    (directory / "passages.jsonl").write_text("".join(json.dumps(build_passage(random)) + "\n" for _ in range(2000)))
    return kbtools.train(
        directory / "model",
        passages=directory / "passages.jsonl",
        model={"encoder": "transformer", "width": 64, "dropout": 0, "paths": "set"},
        steps=400,
        passage_batch_size=16,
        learning_rate=3e-3,
    )


def extract(model, text, **options):
    return [path.triples[0] for path in model.text_to_paths([text], **options)[0]]


def test_pronouns_lists_and_input_relations_are_learned(set_model):
    random = Random(1)
    correct_count = 0
    for passage in (build_passage(random) for _ in range(30)):
        triples = extract(set_model, " ".join(passage["sentences"]), relations=[*passage["relations"], "Near"])
        correct_count += triples == [tuple(triple) for sentence in passage["triples"] for triple in sentence]
    assert correct_count >= 28


def test_input_relation_is_written_under_its_name(set_model):
    triples = extract(set_model, "The cow is near big hen. It sells jam.", relations={"P1": "hates", "P2": "sells"})
    assert triples == [("cow", "P2", "jam")]


def test_scores_do_not_depend_on_the_batch(set_model):
    texts = ["The cow is near big hen. It sells jam.", "The ant is near big bat. It eats fig, ham, nut, oat, pie."]
    relations = ["sells", "eats", "Near"]
    together = set_model.text_to_paths(texts, relations=relations)[0]
    (alone,) = set_model.text_to_paths(texts[:1], relations=relations)
    assert [path.score for path in together] == pytest.approx([path.score for path in alone], abs=0.01)
    assert len(alone) == 2


def test_empty_text_gives_no_paths(set_model):
    assert set_model.text_to_paths(["", "  "]) == [[], []]


def test_passages_need_a_set_decoder(write_file):
    passages = write_file("passages.jsonl", json.dumps(build_passage(Random(0))))
    with pytest.raises(KBToolsError, match='paths = "set"'):
        kbtools.train("model", passages=passages, model={"encoder": "gru", "width": 32})


def test_passage_with_too_few_label_lists_is_refused(write_file):
    passages = write_file("passages.jsonl", json.dumps({"sentences": ["One.", "Two."], "triples": [[]]}))
    with pytest.raises(KBToolsError, match="line 1: expected one or more sentences"):
        kbtools.train("model", passages=passages, model={"encoder": "gru", "paths": "set"})


def test_retrieval_bounds_the_relations_and_finds_the_stated_one():
    wordings = {f"P{index}": f"catalog code {index}" for index in range(100)} | {"P1376": "capital of"}
    (names,) = RelationRequest([], wordings).retrieve([["Nairobi is the capital of Kenya."]])
    assert len(names) == MAX_RELATIONS_PER_WINDOW
    assert "P1376" in names
