import shutil

import pytest

import kbtools
from kbtools import KnowledgeBase
from kbtools.kb import io, sparql_store
from kbtools.kb.formats import rdf_writer

ALL_TRIPLES = "SELECT * { ?s ?p ?o } ORDER BY ?s ?p ?o"
TABLE = "head\trelation\ttail\tweight\nbee\tIsA\tinsect\t2\nbee\tlives in\thive\t1\nBee\tIsA\tinsect\t1\n"
TURTLE = """@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
:bee :legs 6; :near [ :name "hive" ]; rdfs:label "Biene"@de, "bee"@en ."""


@pytest.fixture(autouse=True)
def store_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("KBTOOLS_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sparql_store, "MIN_CACHED_TRIPLE_COUNT", 0)
    monkeypatch.setattr(io, "MIN_CACHED_BYTES", 0)
    return tmp_path / "cache" / "sparql"


def query_file(file, **options):
    return kbtools.query(kbtools.load(file), ALL_TRIPLES, **options).to_numpy().tolist()


@pytest.mark.parametrize(("name", "content"), [("kb.tsv", TABLE), ("kb.ttl", TURTLE)])
@pytest.mark.parametrize("provenance", [False, True])
def test_second_query_reads_the_cache_and_equals_one_in_memory(write_file, monkeypatch, name, content, provenance):
    file = write_file(name, content)
    first = query_file(file, provenance=provenance)
    with monkeypatch.context() as patch:
        patch.delattr(rdf_writer, "generate_quads")
        assert query_file(file, provenance=provenance) == first
    monkeypatch.setattr(sparql_store, "MIN_CACHED_TRIPLE_COUNT", 100)
    assert query_file(file, provenance=provenance) == first


@pytest.mark.parametrize(
    ("name", "content", "old", "new"),
    [
        ("kb.tsv", TABLE, "hive", "nest"),
        ("kb.tsv", TABLE, "\t2", "\t3"),
        ("kb.tsv", TABLE, "lives", "sleeps"),
        ("kb.ttl", TURTLE, "Biene", "Imme"),
        ("kb.ttl", TURTLE, "example.org", "example.com"),
    ],
)
def test_changed_kb_is_not_answered_from_the_cache(write_file, name, content, old, new):
    before = query_file(write_file(name, content), provenance=True)
    after = query_file(write_file(name, content.replace(old, new)), provenance=True)
    assert str(after).count(new.strip()) > str(before).count(new.strip())


def test_damaged_or_unwritable_cache_changes_no_result(write_file, store_directory):
    file = write_file("kb.tsv", TABLE)
    expected = query_file(file)
    for table_file in store_directory.glob("*/*.sst"):
        table_file.write_bytes(bytes(table_file.stat().st_size))
    assert query_file(file) == expected
    shutil.rmtree(store_directory)
    store_directory.write_text("")
    assert query_file(file) == expected


def test_open_store_survives_its_eviction(store_directory):
    kbs = [KnowledgeBase.from_triples([("bee", "IsA", f"kind{index}")]) for index in range(6)]
    for kb in kbs:
        kbtools.query(kb, "ASK {}")
    assert len(list(store_directory.iterdir())) == sparql_store.MAX_CACHED_STORE_COUNT
    assert kbtools.query(kbs[0], "SELECT ?name { c:bee r:IsA/rdfs:label ?name }")["name"].tolist() == ["kind0"]
