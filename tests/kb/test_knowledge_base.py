"""Node identity, merging, and the container protocols of `KnowledgeBase`."""

import copy
import json
import pickle

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.language.names import compute_node_identity, normalize_node_name

PREFIXES = "@prefix : <http://e.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .\n"
CASE_TRIPLES = [("US", "IsA", "country"), ("us", "IsA", "pronoun"), ("1 mW", "HasA", "1 MW"), ("DNA", "IsA", "acid")]


def test_inner_capitals_distinguish_nodes_and_are_reported(run_cli, write_file):
    result = run_cli("export", write_file("kb.tsv", "".join("\t".join(triple) + "\n" for triple in CASE_TRIPLES)))
    assert [tuple(row.values()) for row in result.rows] == CASE_TRIPLES
    assert "US and us, 1 mW and 1 MW" in result.err


def test_initial_capitals_do_not_distinguish_nodes():
    assert len(KnowledgeBase.from_triples([("T-Shirt Shop", "IsA", "place"), ("t-shirt_shop", "IsA", "Place")])) == 1


@given(st.text("aAéÉßİΣς1 _-'", max_size=8))
def test_node_identity_is_idempotent_and_refines_the_lookup_key(name):
    identity = compute_node_identity(name)
    assert compute_node_identity(identity) == identity
    assert normalize_node_name(identity).casefold() == normalize_node_name(name).casefold()


def test_lookup_ignores_case_where_one_node_fits():
    kb = KnowledgeBase.from_triples(CASE_TRIPLES)
    for _ in range(10):  # Later lookups use an index.
        assert [kb.nodes[node_id] for node_id in kb.node_ids(["US", "Us", "dna", "COUNTRY"])] == [
            "US",
            "us",
            "DNA",
            "country",
        ]
        assert kb.nodes.find(["1 mw"]).tolist() == [-1]


@pytest.mark.parametrize("extension", ["parquet", "tsv", "ttl", "graphml"])
def test_case_variants_stay_distinct_in_every_format(tmp_path, extension):
    kbtools.save(KnowledgeBase.from_triples(CASE_TRIPLES), tmp_path / f"kb.{extension}")
    assert sorted(kbtools.load(tmp_path / f"kb.{extension}")) == sorted(CASE_TRIPLES)


def test_merged_fact_keeps_every_value():
    columns = {"citation": ["PMID1", "PMID2", "PMID1"], "year": [1999, 2004, None], "page": [None, 7, 7]}
    columns |= {"sources": ['["a"]', '["b"]', '["a"]'], "weight": [1, 3, 2]}
    kb = KnowledgeBase.from_pandas(pd.DataFrame({"head": "aspirin", "relation": "Treats", "tail": "pain"} | columns))
    (row,) = kb.to_arrow().to_pylist()
    assert (row["citation"], row["year"], row["page"], row["weight"]) == ("PMID1; PMID2", "1999; 2004", 7, 3)
    assert json.loads(row["sources"]) == ["a", "b"]
    assert (kb | kb).to_arrow().to_pylist() == [row]


def test_original_fact_never_becomes_generated():
    triple = {"head": ["tapir"], "relation": "IsA", "tail": "mammal"}
    original = KnowledgeBase.from_pandas(pd.DataFrame(triple | {"weight": 0.5}))
    generated = KnowledgeBase.from_pandas(pd.DataFrame(triple | {"origin_run": "1a2b", "origin_source": "notes:1"}))
    for merged in (original | generated, generated | original):
        assert (merged.generated.tolist(), merged.weights.tolist()) == ([False], [0.5])
        assert merged.extras["origin_source"].null_count == 1


def test_difference_compares_iris_where_both_sides_have_them(write_file):
    towns = kbtools.load(
        write_file("two.ttl", PREFIXES + ':p1 rdfs:label "Ely"; a :City . :p2 rdfs:label "Ely"; a :City .')
    )
    first_town = kbtools.load(write_file("one.ttl", PREFIXES + ':p1 rdfs:label "Ely"; a :City .'))
    assert (towns - first_town).to_pandas()["head_term"].tolist() == ["<http://e.org/p2>"]
    assert first_town == KnowledgeBase.from_triples(first_town)


def test_in_accepts_a_node_or_a_triple(sample_kb):
    assert "bee" in sample_kb
    assert "no such node" not in sample_kb
    assert ("Bee", "is a", "insect") in sample_kb


def test_slices_and_masks_select_facts(sample_kb):
    frame = sample_kb.to_pandas()
    assert list(sample_kb[5:0:-2]) == list(sample_kb)[5:0:-2]
    assert sample_kb[-1] == list(sample_kb)[-1]
    mask = frame["relation"] == "IsA"
    assert sample_kb[mask] == sample_kb.select(mask.tolist()) == sample_kb.filter(relations=["IsA"])
    assert sample_kb[mask.astype("boolean")] == sample_kb[mask.sort_values()] == sample_kb[mask]


def test_filter_by_an_empty_collection_is_empty(sample_kb):
    assert list(sample_kb.filter(nodes=[])) == list(sample_kb.filter(relations=[])) == []
    assert sample_kb.filter(exclude_relations=[]) == sample_kb


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda kb: None in kb, "got None"),
        (lambda kb: ("bee", "IsA") in kb, "head, relation, tail"),
        (lambda kb: kb.filter(nodes=[None]), "string, got None"),
        (lambda kb: kb.filter(relations=3), "string, got 3"),
        (lambda kb: kb.filter(min_weight="1"), "min_weight"),
        (lambda kb: kb["bee"], "filter"),
        (lambda kb: kb[[0, 1]], "booleans"),
        (lambda kb: kbtools.load(None), "file must be a path"),
        (lambda kb: kbtools.save("kb.tsv", kb), "kb must be a KnowledgeBase"),
        (lambda kb: KnowledgeBase.from_pandas([]), "frame must be a pandas.DataFrame"),
        (lambda kb: KnowledgeBase.from_triples([("a", "b")]), "head, relation, tail"),
    ],
)
def test_argument_of_a_wrong_type_is_a_clear_error(sample_kb, call, message):
    with pytest.raises(KBToolsError, match=message):
        call(sample_kb)


def test_kb_and_paths_can_be_pickled_after_use(sample_kb):
    paths = kbtools.find_paths(sample_kb, "bee", "honey")
    kbtools.query(sample_kb, "ASK { ?s ?p ?o }")
    restored_kb, restored_paths = pickle.loads(pickle.dumps((sample_kb, paths)))
    assert restored_kb == copy.deepcopy(sample_kb) == sample_kb
    assert list(restored_paths) == list(kbtools.find_paths(restored_kb, "bee", "honey")) == list(paths)


@pytest.mark.parametrize("call", [lambda kb: kbtools.load("missing.tsv"), lambda kb: kb.node_ids("beee")])
def test_errors_can_be_pickled(sample_kb, call):
    with pytest.raises(KBToolsError) as raised:
        call(sample_kb)
    restored = pickle.loads(pickle.dumps(raised.value))
    assert (type(restored), str(restored)) == (raised.type, str(raised.value))


def test_boolean_is_not_an_index(sample_kb):
    with pytest.raises(KBToolsError, match="an integer, a slice or a boolean mask, got True"):
        sample_kb[True]
