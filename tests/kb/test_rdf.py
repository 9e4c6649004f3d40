from pathlib import Path

import pytest
import rdflib
from rdflib.compare import isomorphic

import kbtools
from kbtools import KBToolsError, KnowledgeBase

TURTLE = """
@prefix : <http://example.org/> . @prefix other: <http://example.com/ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
:b1 rdfs:label "bank"@en, "Ufer"@de ; a :Place ; :near [ :width 3.50, "007"^^xsd:integer ; :name "Thames" ] .
:b2 rdfs:label "bank"@en ; :name "Red", "red", "red"@en, "", " x\\n\\u0001" ; other:name "Red" ; :steps (:b1 :Place) .
:near rdfs:label "is near" . :alone rdfs:label "in no fact" .
"""


@pytest.mark.parametrize("suffix", ["ttl", "nt", "jsonld"])
def test_rdf_round_trip_through_parquet_is_isomorphic(write_file, suffix):
    kbtools.save(kbtools.load(write_file("in.ttl", TURTLE)), "kb.parquet")
    kbtools.save(kbtools.load("kb.parquet"), f"out.{suffix}")
    assert isomorphic(rdflib.Graph().parse(f"out.{suffix}"), rdflib.Graph().parse("in.ttl"))


def test_two_iris_with_one_label_stay_two_nodes(write_file):
    kb = kbtools.load(write_file("in.ttl", TURTLE))
    assert kb.to_networkx().number_of_nodes() == len(kb.nodes)
    assert kb.to_networkx().number_of_edges() == len(kb)
    with pytest.raises(KBToolsError, match=r"example.org/b1.*example.org/b2"):
        kbtools.neighbours(kb, "bank")
    assert "Place" in kbtools.neighbours(kb, "http://example.org/b1").neighbour.tolist()


def test_new_triples_link_to_existing_resources(write_file):
    kb = kbtools.load(write_file("in.ttl", TURTLE)) | KnowledgeBase.from_triples([("place", "near", "home")])
    place = rdflib.URIRef("http://example.org/Place")
    near = rdflib.URIRef("http://example.org/near")
    assert kb.to_rdflib().value(place, near) == rdflib.URIRef("http://example.org/home")


def test_blank_nodes_of_two_files_are_not_merged(write_file):
    one, other = (kbtools.load(write_file(f"{n}.ttl", f"_:x <http://e.org/p> <http://e.org/{n}> .")) for n in "ab")
    assert len((one | other).nodes) == 4


def test_filter_drops_the_labels_of_removed_nodes(write_file):
    text = kbtools.load(write_file("in.ttl", TURTLE)).filter(relations=["steps"]).to_rdflib().serialize()
    assert "bank" in text
    assert "Ufer" not in text


def test_edited_name_overrides_the_term_column(write_file):
    kbtools.save(
        kbtools.load(write_file("in.nt", "<http://e.org/a> <http://e.org/in> <http://e.org/Texas> .")), "kb.tsv"
    )
    edited = write_file("edited.tsv", Path("kb.tsv").read_text().replace("\tTexas", "\tOhio"))
    assert "Ohio" in kbtools.load(edited).to_rdflib().serialize()


def test_rdf_xml_loads(write_file):
    rdflib.Graph().parse(data="<http://e.org/ice_cream> <http://e.org/holds> 'milk' .").serialize("kb.rdf", "xml")
    assert list(kbtools.load("kb.rdf")) == [("ice_cream", "holds", "milk")]


def test_sparql_supports_select_ask_and_construct(sample_kb):
    assert "insect" in kbtools.query(sample_kb, "SELECT ?x { c:bee r:IsA/rdfs:label ?x }").x.tolist()
    assert kbtools.query(sample_kb, "ASK { c:bee r:IsA c:piano }").answer.tolist() == [False]
    assert (
        len(kbtools.query(sample_kb, "CONSTRUCT WHERE { ?s r:IsA ?o }"))
        == sample_kb.stats()["facts_by_relation"]["IsA"]
    )
    assert kbtools.query(sample_kb, 'SELECT ?service { BIND("service <x>" AS ?service) }').service[0] == "service <x>"
    with pytest.raises(KBToolsError, match=r"Not a valid"):
        kbtools.query(sample_kb, "DELETE WHERE { ?s ?p ?o }")
