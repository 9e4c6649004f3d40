import json

import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kbtools
from kbtools import KBToolsError, KnowledgeBase

FORMATS = ["tsv", "csv", "jsonl", "parquet", "nt", "ttl", "jsonld", "graphml", "xlsx", "tsv.gz", "ttl.gz"]
SPECIAL_NAMES = [
    '"',
    '"a"',
    "a'b",
    "50%",
    "%41",
    "#",
    "<b>",
    "🐝",
    "null",
    "007",
    "7",
    "=1+1",
    "a,b;c|d",
    "a\\",
    "a/b",
    "..",
    "___",
    "é",
    "猫",
]
names = st.sampled_from(SPECIAL_NAMES) | st.text(
    st.characters(categories=["L", "N", "P", "S", "Zs"]), min_size=1, max_size=6
).filter(str.strip)
kbs = st.lists(st.tuples(names, st.sampled_from(["IsA", "dbpedia/genre"]) | names, names), min_size=1, max_size=8).map(
    KnowledgeBase.from_triples
)


@pytest.mark.parametrize("suffix", FORMATS)
@settings(max_examples=40)
@given(kb=kbs)
def test_special_names_round_trip(tmp_path, suffix, kb):
    kbtools.save(kb, tmp_path / f"kb.{suffix}")
    assert sorted(kbtools.load(tmp_path / f"kb.{suffix}")) == sorted(kb)


@given(kb=kbs)
def test_library_objects_and_layouts_round_trip(tmp_path, kb):
    kbtools.save(kb, tmp_path / "kgtk.tsv", layout="kgtk")
    kbtools.save(kb, tmp_path / "own.ttl", base_iri="http://example.org/kb")
    for copy in (
        KnowledgeBase.from_pandas(kb.to_pandas()),
        KnowledgeBase.from_networkx(kb.to_networkx()),
        KnowledgeBase.from_rdflib(kb.to_rdflib()),
        kbtools.load(tmp_path / "kgtk.tsv"),
        kbtools.load(tmp_path / "own.ttl"),
    ):
        assert sorted(copy) == sorted(kb)
    kbtools.save(kb, tmp_path / "pykeen.tsv", layout="pykeen")
    pykeen_frame = pd.read_csv(tmp_path / "pykeen.tsv", sep="\t", dtype=str, header=None, keep_default_na=False)
    assert list(pykeen_frame.itertuples(index=False, name=None)) == list(kb)


@pytest.mark.parametrize("suffix", FORMATS)
def test_weights_and_extra_columns_round_trip(tmp_path, suffix):
    frame = pd.DataFrame(
        {"head": ["a", "b"], "relation": "IsA", "tail": "c", "weight": [0.1 + 0.2, None], "my note": [None, 'say "hi"']}
    )
    kbtools.save(KnowledgeBase.from_pandas(frame), tmp_path / f"kb.{suffix}", provenance=True)
    restored = kbtools.load(tmp_path / f"kb.{suffix}").to_pandas().sort_values("head", ignore_index=True)
    pd.testing.assert_frame_equal(restored[frame.columns], frame)


@pytest.mark.parametrize("suffix", ["tsv", "csv", "jsonl", "parquet", "nt"])
def test_english_conceptnet_round_trips(public_data, tmp_path, suffix):
    kb = kbtools.load(public_data / "graph/conceptnet_en.tsv")
    kbtools.save(kb, tmp_path / f"kb.{suffix}")
    assert len(kb) == 314_959
    assert list(kbtools.load(tmp_path / f"kb.{suffix}")) == list(kb)


def test_only_tsv_flattens_line_breaks(tmp_path):
    kb = KnowledgeBase.from_triples([("a\tb", "IsA", "c\nd")])
    for suffix, expected in (("tsv", ("a b", "IsA", "c d")), ("csv", kb[0]), ("nt", kb[0]), ("jsonl", kb[0])):
        kbtools.save(kb, tmp_path / f"kb.{suffix}")
        assert list(kbtools.load(tmp_path / f"kb.{suffix}")) == [expected]


def test_a_formula_stays_text_in_a_workbook(tmp_path):
    kbtools.save(KnowledgeBase.from_triples([("=1+1", "IsA", "#N/A")]), tmp_path / "kb.xlsx")
    assert [cell.data_type for cell in openpyxl.load_workbook(tmp_path / "kb.xlsx").active[2]] == ["s"] * 3


def test_parquet_is_a_standard_table_with_a_format_version(tmp_path, sample_kb):
    kbtools.save(sample_kb, tmp_path / "kb.parquet")
    assert pd.read_parquet(tmp_path / "kb.parquet").iloc[:, :3].equals(sample_kb.to_pandas())
    table = pq.read_table(tmp_path / "kb.parquet")
    pq.write_table(table.set_column(0, "head", table["tail"]), tmp_path / "edited.parquet")
    assert all(head == tail for head, _, tail in kbtools.load(tmp_path / "edited.parquet"))
    metadata = json.loads(pq.read_metadata(tmp_path / "kb.parquet").metadata[b"kbtools"])
    newer = {"kbtools": json.dumps(metadata | {"format_version": metadata["format_version"] + 1})}
    pq.write_table(pq.read_table(tmp_path / "kb.parquet").replace_schema_metadata(newer), tmp_path / "new.parquet")
    with pytest.raises(KBToolsError, match="newer kbtools"):
        kbtools.load(tmp_path / "new.parquet")


@given(kbs, kbs)
def test_knowledge_bases_combine_as_sets(a, b):
    assert len(a | b) == len(a) + len(b) - len(a & b)
    assert (a - b) | (a & b) == a
    assert all(fact not in b for fact in a - b)
    assert all(fact in b for fact in a & b)
