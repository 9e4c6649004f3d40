from pathlib import Path

import pytest

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.core.accounting import collect_notices

RDF_XML = """<?xml version="1.0" encoding="{encoding}"?>
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://example.org/">{body}</rdf:RDF>"""
DEPTH = 20_000


def export_ntriples(kb):
    kbtools.save(kb, "out.nt")
    return Path("out.nt").read_text(encoding="utf-8")


@pytest.mark.parametrize(("encoding", "text"), [("ISO-8859-1", "café"), ("Shift_JIS", "蜂蜜"), ("UTF-16", "мёд")])
def test_xml_is_decoded_as_declared(write_file, encoding, text):
    body = f'<rdf:Description rdf:about="http://example.org/bee"><e:makes>{text}</e:makes></rdf:Description>'
    content = RDF_XML.format(encoding=encoding, body=body).encode(encoding)
    assert list(kbtools.load(write_file("kb.rdf", content))) == [("bee", "makes", text)]


@pytest.mark.parametrize(
    ("name", "content", "tail"),
    [
        ("kb.owl", "# A comment\n@prefix : <http://e.org/> . :bee :makes :honey .", "honey"),
        ("kb.owl", "<http://e.org/bee> <http://e.org/makes> <http://e.org/honey> .", "honey"),
        ("kb.nt", '<http://e.org/bee> <http://e.org/makes> "x\0y" .', "x\0y"),
        ("kb.jsonld", '[{"http://e.org/p": 1}, {"@id": "http://e.org/bee", "http://e.org/makes": "honey"}]', "honey"),
        (
            "kb.json",
            '{"@context": {"links": "http://e.org/makes"}, "@id": "http://e.org/bee", "links": ["wax"]}',
            "wax",
        ),
    ],
)
def test_valid_rdf_loads(write_file, name, content, tail):
    assert ("bee", "makes", tail) in kbtools.load(write_file(name, content))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("kb.owl", '<Ontology xmlns="http://www.w3.org/2002/07/owl#"><SubClassOf/></Ontology>', "OWL/XML"),
        ("kb.owl", "Prefix(:=<http://e.org/>)\nOntology(SubClassOf(:A :B))", "functional syntax"),
        ("kb.owl", "Prefix: : <http://e.org/>\nClass: A", "Manchester syntax"),
        ("kb.n3", "{ ?x <a:can> <a:fly> } => { ?x <a:is> <a:bird> } .", "N3 rules"),
        ("kb.obo", "[Term]\nname leaf", "line 2: not valid OBO"),
        ("kb.json", '{"graphs": [{"edges": [{"sub": "X:1"}]}]}', "lacks the key 'pred'"),
        ("kb.ttl", "<a:a> <a:b> " + "<<( <a:a> <a:b> " * DEPTH + "1" + " )>>" * DEPTH + " .", "nested more than"),
        ("kb.jsonld", '{"@id": "a:a", "a:b":' * 600 + "1" + "}" * 600, "nested more than"),
        ("kb.rdf", RDF_XML.format(encoding="UTF-8", body="<e:a><e:b>" * DEPTH + "</e:b></e:a>" * DEPTH), "nested more"),
    ],
    ids=lambda value: value[:20],
)
def test_unreadable_input_is_named(write_file, name, content, message):
    with pytest.raises(KBToolsError, match=message):
        kbtools.load(write_file(name, content))


def test_n3_formula_is_reported_and_not_asserted(load_turtle):
    with collect_notices() as notices:
        kb = load_turtle(":bee :makes :honey . { :pig :can :fly } => { :moon :madeOf :cheese } .", "kb.n3")
    assert list(kb) == [("bee", "makes", "honey")]
    assert [(notice.action, notice.amount) for notice in notices] == [("left out", 3)]


def test_named_graphs_and_imports_are_reported(load_turtle):
    with collect_notices() as notices:
        kb = load_turtle(":g1 { :bee :makes :honey } :g2 { :zoo owl:imports :animals }", "kb.trig")
    assert len(kb) == 2
    assert [(notice.unit, notice.amount) for notice in notices] == [("named graph", 2), ("owl:imports target", 1)]


def test_brackets_in_text_do_not_count_as_nesting(load_turtle):
    assert len(load_turtle(f':a :b "{"<<" * 200}", """\n"{"<<" * 200}""" . # {"<<" * 200}')) == 2


def test_blank_node_in_a_triple_term_stays_one_node(load_turtle):
    kb = load_turtle('_:person :owns "_:person" {| :source :survey |} .')
    output = export_ntriples(kb)
    (asserted,) = [line for line in output.splitlines() if "owns" in line and "<<" not in line]
    assert f"<<( {asserted.removesuffix(' .')} )>>" in output
    assert '"_:person"' in asserted
    assert export_ntriples(kbtools.load("kb.ttl")) == output
    with pytest.raises(KBToolsError, match="JSON-LD cannot hold"):
        kbtools.save(kb, "out.jsonld")


def test_export_uses_conceptnet_uris_and_merges_no_nodes(write_file):
    names = ["T-shirt", "to sleep", "write a letter", "read a book", "read book", "vitamin a"]
    kb = KnowledgeBase.from_triples((name, "IsA", "thing") for name in names)
    output = export_ntriples(kb)
    for slug in ("t_shirt", "sleep", "write_letter", "read_a_book", "read_book", "vitamin_a"):
        assert f"/c/en/{slug}>" in output
    assert kbtools.load("out.nt") == kb


@pytest.mark.parametrize("base_iri", [None, "http://example.org/"])
def test_sparql_writes_a_space_in_a_relation_as_an_underscore(base_iri):
    kb = KnowledgeBase.from_triples([("Paris", "capital of", "France"), ("Rome", "lies_in", "Italy")])
    sparql = 'SELECT ?label ?text { ?x (r:capital_of|r:lies_in)/rdfs:label ?label BIND("r:capital_of" AS ?text) }'
    results = kbtools.query(kb, sparql, base_iri=base_iri)
    assert set(results.label) == {"France", "Italy"}
    assert set(results.text) == {"r:capital_of"}
    assert kbtools.query(kb, "ASK { c:paris r:capital%20of c:france }", base_iri=base_iri).answer[0]


@pytest.mark.parametrize(
    "pattern",
    [
        "{" * DEPTH + "}" * DEPTH,
        f"FILTER({'(' * DEPTH}1{')' * DEPTH})",
        f"FILTER({'!' * DEPTH}1)",
        "{} UNION " * DEPTH + "{}",
    ],
    ids=["groups", "parentheses", "operators", "unions"],
)
def test_deeply_nested_query_is_refused(sample_kb, pattern):
    with pytest.raises(KBToolsError, match=r"nested more than|the limit is"):
        kbtools.query(sample_kb, f"SELECT * {{ {pattern} }}")
