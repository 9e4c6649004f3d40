import json
import random
import re
from contextlib import suppress

import pytest
import rdflib
from rdflib.compare import isomorphic

import kbtools
from kbtools import EntityLinker, KBToolsError, KnowledgeBase, Relation, Schema
from kbtools.kb.concept_view import get_concept_view

EXAMPLE = rdflib.Namespace("http://example.org/")
ZOO = """
<http://example.org/zoo> a owl:Ontology ; rdfs:comment "Animals" .
:Animal a owl:Class ; rdfs:label "animal"@en ; rdfs:subClassOf owl:Thing .
:Mammal a owl:Class ; rdfs:label "mammal"@en ; rdfs:subClassOf :Animal ; rdfs:comment "To do" .
:Bird a owl:Class ; rdfs:label "bird"@en, "fowl"@en, "Vogel"@de ; rdfs:subClassOf :Animal .
:SeaOtter a owl:Class ; rdfs:label "Enhydra lutris" ; rdfs:subClassOf :Mammal ,
    [ a owl:Restriction ; owl:onProperty :eats ; owl:someValuesFrom :Urchin ] ,
    [ a owl:Restriction ; owl:onProperty :eats ; owl:allValuesFrom :Animal ] .
:Kelp a owl:Class ; rdfs:comment "To do" .
:Grazer owl:equivalentClass [ owl:intersectionOf ( :Animal [ owl:onProperty :eats ; owl:someValuesFrom :Grass ] ) ] .
[] a owl:AllDisjointClasses ; owl:members ( :Mammal :Bird :Urchin ) .
:eats a owl:ObjectProperty, owl:AsymmetricProperty ; rdfs:label "Feeds On" ; skos:altLabel "preys on" ;
    rdfs:domain :Animal ; rdfs:range [ owl:unionOf ( :Animal :Grass ) ] ; owl:inverseOf :eatenBy .
:hunts rdfs:subPropertyOf :eats .
:hasMother a owl:FunctionalProperty . :siblingOf a owl:SymmetricProperty, owl:TransitiveProperty .
:legCount a owl:DatatypeProperty ; rdfs:range xsd:integer .
:Rosa a :SeaOtter ; :nickname "Rosie"@en .
"""
OBO = r"""format-version: 1.2
ontology: plant

[Term]
id: PO:1
name: organ {source="x"} ! A comment
domain: PO:3
custom_tag: Yahoo!

[Term]
id: PO:2
name: leaf
def: "A \"flat\" organ." [PMID:1]
synonym: "frond" EXACT []
synonym: "greenery" BROAD []
is_a: PO:1 {is_inferred="true"} ! organ
relationship: part_of PO:3 ! shoot

[Term]
id: PO:3
name: shoot

[Typedef]
id: part_of
name: part of
is_transitive: true
domain: PO:1

[Instance]
id: PO:9
name: specimen
instance_of: PO:2
"""


def link_names(kb, *phrases):
    return [kb.nodes[node_id] if node_id >= 0 else None for node_id in EntityLinker(kb).link(phrases)]


def add_triples(kb, *triples):
    return kb | KnowledgeBase.from_triples(EntityLinker(kb).link_triples(triples))


def test_axioms_become_the_schema(load_turtle):
    schema = load_turtle(ZOO).schema
    animal = str(EXAMPLE.Animal)
    grass = str(EXAMPLE.Grass)
    assert schema["subClassOf"].hierarchy == "subclass"
    assert schema["type"].hierarchy == "instance"
    assert schema["disjointWith"].disjoint
    assert schema["eats"].head_constraints == schema["hunts"].domain == schema["eatenBy"].range == ((animal,),)
    assert schema["eats"].tail_constraints == ((animal, grass),)
    assert (schema.get_inverse("eats"), schema.get_inverse("eatenBy")) == ("eatenBy", "eats")
    assert schema["hasMother"].functional
    assert schema["siblingOf"].symmetric and schema["siblingOf"].transitive
    assert schema["legCount"].range == ()
    assert [schema.wording(name) for name in ("eats", "hasMother", "hasDNASequence", "born_in")] == [
        "feeds on",
        "has mother",
        "has dna sequence",
        "born in",
    ]


def test_schema_survives_parquet_and_a_user_field_wins(load_turtle):
    kb = load_turtle(ZOO)
    kbtools.save(kb, "kb.parquet")
    assert kbtools.load("kb.parquet").schema == kb.schema
    relation = kbtools.load("kb.parquet", schema=Schema({"eats": Relation(reads="devours")})).schema["eats"]
    assert (relation.reads, relation.inverse) == ("devours", "eatenBy")


def test_concept_view_has_entailed_edges_and_no_declarations(load_turtle):
    triples = set(get_concept_view(load_turtle(ZOO)))
    assert triples == {
        ("mammal", "subClassOf", "animal"),
        ("bird", "subClassOf", "animal"),
        ("Enhydra lutris", "subClassOf", "mammal"),
        ("Enhydra lutris", "eats", "Urchin"),
        ("Grazer", "subClassOf", "animal"),
        ("Grazer", "eats", "Grass"),
        ("mammal", "disjointWith", "bird"),
        ("mammal", "disjointWith", "Urchin"),
        ("bird", "disjointWith", "Urchin"),
        ("Rosa", "type", "Enhydra lutris"),
        ("Rosa", "nickname", "Rosie"),
    }


def test_paths_follow_restrictions_and_avoid_declarations(load_turtle):
    kb = load_turtle(ZOO)
    assert (
        kbtools.find_paths(kb, "sea otter", "urchins", relations=["eats"])[0].text == "Enhydra lutris feeds on Urchin"
    )
    assert len(kbtools.find_paths(kb, "mammal", "kelp")) == 0
    assert not any("Class" in path.nodes for path in kbtools.sample_paths(kb, 20))


def test_ontology_is_exported_isomorphic(load_turtle):
    kb = load_turtle(ZOO)
    kbtools.find_paths(kb, "bird", "mammal")
    assert isomorphic(kb.to_rdflib(), rdflib.Graph().parse("kb.ttl"))


def test_labels_and_local_names_are_aliases(load_turtle):
    names = link_names(load_turtle(ZOO), "fowls", "sea otter", str(EXAMPLE.Bird), "Vogel", "class")
    assert names == ["bird", "Enhydra lutris", "bird", None, None]


def test_skos_labels_name_and_link_nodes(load_turtle):
    kb = load_turtle(
        ':c1 skos:prefLabel "cereal" . :c2 skos:prefLabel "maize" ; skos:altLabel "corn" ; skos:broader :c1 .'
    )
    assert kbtools.find_paths(kb, "corn", "cereal")[0].nodes == ("maize", "cereal")
    assert kbtools.ground(kb, "Corn is a cereal.") == ["maize", "cereal"]
    assert EntityLinker(kb).link_triples([("corn", "IsA", "cereals")]) == [("maize", "broader", "cereal")]


def test_opaque_predicate_is_named_by_its_label(load_turtle):
    kb = load_turtle(':R_07 rdfs:label "grows on"@en . :petal :R_07 :flower .')
    assert list(kb) == list(kb.filter(relations=["R_07"])) == [("petal", "grows on", "flower")]


def test_homonyms_link_only_by_iri(load_turtle):
    kb = load_turtle(':p1 rdfs:label "Paris" ; :in :France . :p2 rdfs:label "Paris" ; :in :Texas .')
    linker = EntityLinker(kb)
    assert linker.find_ambiguous(["Paris", "Texas"]).tolist() == [True, False]
    assert len(set(linker.compute_keys(["Paris", str(EXAMPLE.p1), str(EXAMPLE.p2)]).to_pylist())) == 3
    (triple,) = linker.link_triples([(str(EXAMPLE.p2), str(EXAMPLE["in"]), str(EXAMPLE.Texas))])
    assert triple == (str(EXAMPLE.p2), "in", "Texas")
    assert linker.get_terms([triple.head, "Rome"]) == [f"<{EXAMPLE.p2}>", None]
    with pytest.raises(KBToolsError, match=r"example.org/p1.*example.org/p2"):
        kbtools.find_paths(kb, "Paris", "Texas")


def test_new_triples_use_the_predicates_and_namespace_of_the_ontology(load_turtle):
    triples = [
        ("honey badger", "IsA", "mammals"),
        ("Kit", "IsA", "sea otter"),
        ("honey badger", "preys on", "birds"),
        ("honey badger", "digs for", "grub"),
        ("Rosa", "leg count", "4"),
        ("Kit", "nickname", "Kitty"),
    ]
    kbtools.save(add_triples(load_turtle(ZOO), *triples), "out.ttl")
    graph = rdflib.Graph().parse("out.ttl")
    assert set(graph) >= {
        (EXAMPLE.HoneyBadger, rdflib.RDFS.subClassOf, EXAMPLE.Mammal),
        (EXAMPLE.HoneyBadger, rdflib.RDFS.label, rdflib.Literal("honey badger", "en")),
        (EXAMPLE.Kit, rdflib.RDF.type, EXAMPLE.SeaOtter),
        (EXAMPLE.HoneyBadger, EXAMPLE.eats, EXAMPLE.Bird),
        (EXAMPLE.HoneyBadger, EXAMPLE.digsFor, EXAMPLE.Grub),
        (EXAMPLE.Rosa, EXAMPLE.legCount, rdflib.Literal(4)),
        (EXAMPLE.Kit, EXAMPLE.nickname, rdflib.Literal("Kitty", "en")),
    }
    assert "conceptnet" not in graph.serialize(format="nt")


def test_minted_iri_never_equals_an_existing_one(load_turtle):
    kb = load_turtle(':bank rdfs:label "river bank" ; :near :river .') | KnowledgeBase.from_triples(
        [("bank", "near", "town")]
    )
    assert kb.to_rdflib().value(None, EXAMPLE.near, EXAMPLE.town) == EXAMPLE.bank_2


def test_obo_gives_names_synonyms_edges_and_axioms(write_file):
    kb = kbtools.load(write_file("plant.obo", OBO))
    assert set(get_concept_view(kb)) == {
        ("leaf", "subClassOf", "organ"),
        ("leaf", "PartOf", "shoot"),
        ("specimen", "type", "leaf"),
    }
    assert ("leaf", "hasDefinition", 'A "flat" organ.') in kb
    assert ("organ", "custom_tag", "Yahoo!") in kb
    assert link_names(kb, "fronds", "PO:2", "greenery") == ["leaf", "leaf", None]
    assert kb.schema["PartOf"].domain == (("http://purl.obolibrary.org/obo/PO_1",),)


def test_obo_graphs_json_gives_the_same_edges(write_file):
    nodes = [{"id": "PO:1", "lbl": "organ"}, {"id": "http://purl.obolibrary.org/obo/PO_2", "lbl": "leaf"}]
    document = {"graphs": [{"nodes": nodes, "edges": [{"sub": "PO:2", "pred": "is_a", "obj": "PO:1"}]}]}
    kb = kbtools.load(write_file("plant.json", json.dumps(document)))
    assert list(get_concept_view(kb)) == [("leaf", "subClassOf", "organ")]


@pytest.mark.parametrize("name", ["kb.ttl", "kb.obo"])
def test_mutated_ontology_loads_or_raises_a_clear_error(load_turtle, write_file, name):
    generator = random.Random(0)
    tokens = re.findall(r"\s+|[\w:]+|.", ZOO if name == "kb.ttl" else OBO)
    for _ in range(50):
        mutated = list(tokens)
        mutated[generator.randrange(len(tokens))] = generator.choice(tokens)
        with suppress(KBToolsError):
            kb = load_turtle("".join(mutated)) if name == "kb.ttl" else kbtools.load(write_file(name, "".join(mutated)))
            assert get_concept_view(kb).nodes is kb.nodes


def test_kgtk_label_and_alias_edges_name_and_link_nodes(write_file):
    edges = ["Q1 label 'maize'@en", "Q1 alias 'corn'@en|'Mais'@de", "Q2 label 'cereal'@en", "Q1 P279 Q2"]
    kb = kbtools.load(write_file("kb.tsv", "\n".join(["node1 label node2", *edges]).replace(" ", "\t")))
    assert link_names(kb, "corn", "Q1", "Mais") == ["maize", "maize", None]
    assert EntityLinker(kb).link_triples([("oat", "IsA", "cereals")]) == [("oat", "P279", "cereal")]
