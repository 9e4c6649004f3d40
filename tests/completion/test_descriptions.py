import pytest

import kbtools
from kbtools import Completer, KBToolsError, KnowledgeBase
from kbtools.core.accounting import collect_notices
from kbtools.kb.descriptions import get_rdf_descriptions

DESCRIPTIONS_BY_CLASS = {
    "bird": ["a sparrow that sings", "an eagle with wide wings", "an owl", "a parrot with green feathers"],
    "fish": ["a salmon that swims upstream", "a trout in a stream", "a shark", "a cod of the northern sea"],
    "tool": ["a hammer for nails", "a saw for cutting wood", "a wrench", "a screwdriver for turning screws"],
    "fruit": ["a sweet red apple", "a ripe pear", "a banana", "a juicy peach with a stone"],
}
# The names carry no information, so only a description can tell an item's class.
ITEMS = [
    (f"item {index}", class_name, description)
    for index, (class_name, description) in enumerate(
        (class_name, texts[position]) for position in range(4) for class_name, texts in DESCRIPTIONS_BY_CLASS.items()
    )
]
TRAIN_ITEMS = ITEMS[:12]
TEST_ITEMS = ITEMS[12:]
TRIPLES = [(name, "InClass", class_name) for name, class_name, _ in TRAIN_ITEMS]
TRIPLES += [(name, "ListedIn", "catalog") for name, _, _ in ITEMS]
QUERIES = [(name, "InClass", "?") for name, _, _ in TEST_ITEMS]
EXPECTED_TRIPLES = [(name, "InClass", class_name) for name, class_name, _ in TEST_ITEMS]
PREFIXES = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
"""


def predict_classes(completer):
    return [answers[0].triple for answers in completer.complete(QUERIES, top_k=1)]


def test_descriptions_from_a_table_determine_the_answers_and_are_stored(run_cli, write_file):
    kb = KnowledgeBase.from_triples(TRIPLES)
    kbtools.save(kb, "kb.tsv")
    write_file("descriptions.tsv", "node\tdescription\n" + "".join(f"{name}\t{text}\n" for name, _, text in ITEMS))
    run_cli("fit-completer", "kb.tsv", "--quick", "--descriptions", "descriptions.tsv", "-o", "completer")
    assert predict_classes(Completer.load("completer", kb)) == EXPECTED_TRIPLES
    assert predict_classes(kbtools.fit_completer(kb, quick=True)) != EXPECTED_TRIPLES


def test_rdf_annotations_are_descriptions_and_not_candidates(write_file):
    lines = [f":{head.replace(' ', '_')} :{relation} :{tail} ." for head, relation, tail in TRIPLES]
    for index, (name, _, text) in enumerate(ITEMS):
        predicate = "rdfs:comment" if index % 2 else "skos:definition"
        lines.append(f':{name.replace(" ", "_")} rdfs:label "{name}" ; {predicate} "{text}" .')
    kb = kbtools.load(write_file("kb.ttl", PREFIXES + "\n".join(lines)))
    for _ in ("fitted", "cached"):
        completer = Completer.load(None, kb)
        assert predict_classes(completer) == EXPECTED_TRIPLES
        assert "an owl" not in completer.model.predictor.index.entities.names


def test_an_english_definition_is_preferred(write_file):
    turtle = ':a skos:definition "eins"@de, "one"@en-GB ; rdfs:comment "first" . :b skos:definition "zwei"@de ; '
    kb = kbtools.load(write_file("kb.ttl", f'{PREFIXES}{turtle}rdfs:comment "second", :a .'))
    assert get_rdf_descriptions(kb) == {"a": "one", "b": "second"}


@pytest.mark.parametrize(
    ("file_name", "content"),
    [
        ("a.tsv", "owl\ta bird, at night\n"),
        ("a.csv", 'id,Description,Node\n1,"a bird,",owl\n2,at night,owl\n3,,cod\n'),
        ("a.jsonl", '{"node": "owl", "description": "a bird, at night"}\n'),
    ],
)
def test_description_tables_are_read_in_several_layouts(write_file, file_name, content):
    assert kbtools.read_descriptions(write_file(file_name, content)) == {"owl": "a bird, at night"}


@pytest.mark.parametrize("content", ["", "owl\n", "node,description\nowl,a bird, at night\n"])
def test_a_malformed_description_table_is_an_error(write_file, content):
    with pytest.raises(KBToolsError, match=r"a\.csv.*(columns|empty)"):
        kbtools.read_descriptions(write_file("a.csv", content))


def test_descriptions_of_unknown_nodes_are_reported():
    kb = KnowledgeBase.from_triples(TRIPLES)
    with pytest.raises(KBToolsError, match=r"None of descriptions .* unicorn"):
        kbtools.fit_completer(kb, quick=True, descriptions={"unicorn": "a horse"})
    with collect_notices() as notices:
        kbtools.fit_completer(kb, quick=True, descriptions={"unicorn": "a horse", "Item_0": "a sparrow"})
    assert [(notice.amount, notice.unit) for notice in notices] == [(1, "description")]
