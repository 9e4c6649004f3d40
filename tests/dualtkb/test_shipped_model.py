import pytest

import kb_data
import kbtools


def test_extraction_gives_zero_one_or_several_facts_and_negations(run_cli, write_file):
    lines = [
        "Ferrets are mammals.",
        "Did you feed the ferret?",
        "",
        "Newts have tails and eat worms.",
        "Moles cannot fly.",
    ]
    rows = run_cli("translate", write_file("text.txt", "\n".join(lines)), "--to", "path").rows
    assert [(row["line"], row["head"], row["relation"], row["tail"]) for row in rows] == [
        ("1", "ferrets", "IsA", "mammals"),
        ("4", "newts", "HasA", "tails"),
        ("4", "newts", "CapableOf", "eat worms"),
        ("5", "moles", "NotCapableOf", "fly"),
    ]
    assert all(0.5 < float(row["score"]) <= 1 for row in rows)


def test_unseen_words_are_copied_intact(model):
    assert list(model.text_to_graph(["A żorblax contains mRNA-7."])) == [("żorblax", "HasA", "mRNA-7")]
    assert "żorblax" in model.paths_to_text([("żorblax", "IsA", "tool")])[0].lower()


@pytest.mark.xfail(strict=True, reason='With no context, "The X" is often read as one particular X, and scores low.')
def test_definite_subject_is_read_as_a_kind(model):
    assert list(model.text_to_graph(["The żorblax contains mRNA-7."])) == [("żorblax", "HasA", "mRNA-7")]


def test_generation_gives_a_sentence_for_every_row_or_path(run_cli, write_file):
    rows = run_cli("translate", write_file("kb.csv", "otter,IsA,animal\n\notter,is a,animal\n"), "--to", "text").rows
    assert rows == [{"line": line, "text": "An otter is an animal."} for line in "13"]
    run_cli("extract-paths", "sample", "--from", "cow", "--to", "ice cream", "--top-k", 3, "-o", "paths.jsonl")
    texts = [row["text"].lower() for row in run_cli("translate", "paths.jsonl", "--to", "text").rows]
    assert len(texts) == 3
    assert all("cow" in text and "ice cream" in text for text in texts)


def test_graph_round_trips_through_text(model):
    kb = kbtools.KnowledgeBase.from_triples(
        [("harp", "HasA", "strings"), ("harp", "IsA", "instrument"), ("moth", "CapableOf", "fly")]
    )
    assert model.text_to_graph([model.graph_to_text(kb)]) == kb


@pytest.mark.parametrize(
    "triples",
    [
        [("smoking", "Causes", "cancer"), ("smoking", "UsedFor", "relaxation")],
        [("wheel", "PartOf", "car"), ("engine", "PartOf", "car")],
        [("oven", "AtLocation", "kitchen"), ("baker", "HasA", "oven"), ("baker", "CapableOf", "knead dough")],
    ],
)
def test_text_for_forks_and_joins_translates_back_to_its_facts(model, triples):
    (paths,) = model.text_to_paths(model.paths_to_text([triples]))
    assert len(paths) == len(triples)
    assert all(any(kbtools.agree(path.triples[0], kbtools.Triple(*triple)) for path in paths) for triple in triples)


def test_over_long_fact_is_not_dropped(model):
    tail = " ".join(f"word{index}" for index in range(100))
    assert model.paths_to_text([("list", "HasA", tail)]) == [f"List has {tail}."]


def test_relation_option_restricts_the_output(run_cli, write_file):
    rows = run_cli(
        "translate", write_file("text.txt", "Newts have tails and eat worms."), "--to", "path", "--relation", "has a"
    ).rows
    assert [row["tail"] for row in rows] == ["tails"]


def test_completion_fills_only_the_gap(model):
    (paths,) = model.complete([("otter", "IsA", "?")], top_k=5)
    assert {(path.source, *path.relations) for path in paths} == {("otter", "IsA")}
    assert {"animal", "mammal"} & {path.target for path in paths}


def test_the_weights_fit_their_limit():
    assert (kb_data.DUALTKB / "model.safetensors").stat().st_size <= 30_000_000


@pytest.mark.parametrize("sentence", ["Vinegar reacts with chalk.", "Graphite conducts heat.", "Cedar repels fleas."])
def test_a_plain_verb_is_extracted_with_confidence(model, sentence):
    ((path,),) = model.text_to_paths([sentence])
    assert path.relations == ("CapableOf",)
    assert path.score > 0.8


def test_pronouns_and_definite_references_are_resolved(model):
    text = "The okapi is a mammal. It has striped legs. The animal lives in rainforests."
    assert list(model.text_to_graph([text])) == [
        ("okapi", "IsA", "mammal"),
        ("okapi", "HasA", "striped legs"),
        ("okapi", "AtLocation", "rainforests"),
    ]


def test_every_item_of_a_long_list_is_extracted(model):
    items = ["carrots", "leeks", "celery", "onions", "beans", "barley", "peas", "potatoes"]
    (paths,) = model.text_to_paths([f"Minestrone is made of {', '.join(items[:-1])} and {items[-1]}."])
    assert [path.target for path in paths] == items


@pytest.mark.parametrize(
    ("relation", "expected"), [("capital of", ("Lima", "Peru")), ("has capital", ("Peru", "Lima"))]
)
def test_input_relation_has_the_direction_of_its_wording(model, relation, expected):
    (paths,) = model.text_to_paths(["Lima is the capital of Peru."], relations=[relation, "currency"])
    assert [(path.nodes, path.relations) for path in paths] == [(expected, (relation,))]


@pytest.mark.parametrize(
    ("triples", "phrases"),
    [
        ([("drink", "AtLocation", "backpack")], ["drink is"]),
        ([("creature", "RelatedTo", "describe")], ["describe."]),
        ([("pie", "EtymologicallyRelatedTo", "magpie")], ["etymologically"]),
        ([("package", "AtLocation", "mail box"), ("mail", "AtLocation", "mail box")], ["package is", "mail is"]),
    ],
)
def test_generation_keeps_each_node_and_relation(model, triples, phrases):
    (text,) = model.paths_to_text([triples])
    assert all(phrase in text.lower() for phrase in phrases), text


def test_pronoun_has_one_antecedent(model):
    text = "The quince is a fruit. It has yellow skin. Beavers live in rivers. They have webbed feet."
    assert [head for head, _, tail in model.text_to_graph([text]) if "feet" in tail] == ["beavers"]


@pytest.mark.parametrize("verb", ["swim", "sing", "dive", "feed", "rebound", "catch fish"])
def test_ability_is_the_infinitive_of_its_verb(model, verb):
    assert list(model.text_to_graph([f"Seals can {verb}."])) == [("seals", "CapableOf", verb)]


@pytest.mark.parametrize(
    ("sentence", "relation", "tails"),
    [
        ("Antibiotics do not treat colds, flu or bronchitis.", "treats", []),
        ("Sydney is not the capital of Australia.", "capital of", []),
        ("The parser doesn't depend on Redis.", "depends on", []),
        ("No vaccine prevents the common cold.", "prevents", []),
        ("Mint never attracts ants, but it attracts bees.", "attracts", ["bees"]),
        ("Aspirin, which is not a steroid, treats pain or fever.", "treats", ["pain", "fever"]),
        ("Ibuprofen treats not only pain but also fever.", "treats", ["pain", "fever"]),
        ("Wax does not dissolve in water.", "does not dissolve in", ["water"]),
    ],
)
def test_denied_input_relation_is_not_asserted(model, sentence, relation, tails):
    assert [path.target for path in model.text_to_paths([sentence], relations=[relation])[0]] == tails
