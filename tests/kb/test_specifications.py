"""Each format is read as its specification, or the program that writes it, defines."""

import bz2
import gzip
import json
import lzma
import os
import pickle
from compression import zstd
from threading import Thread

import openpyxl
import pandas as pd
import pytest

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.core.accounting import collect_notices

GRAPHML = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml">
<key id="r" for="edge" attr.name="relation" attr.type="string"/><key id="k" for="edge" attr.name="keywords"/>
<key id="g" yfiles.type="nodegraphics"/>{}</graphml>"""
EDGE = '<edge source="{}" target="{}" directed="false"><data key="r">IsA</data></edge>'
API_EDGE = {"rel": {"@id": "/r/IsA"}, "start": {"@id": "/c/en/bee"}, "end": {"@id": "/c/en/insect"}}
BEE = [("bee", "IsA", "insect")]
YED_NODE = '<node id="n0"><data key="g"><y:ShapeNode><y:NodeLabel>bee</y:NodeLabel></y:ShapeNode></data></node>'


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("kb.tsv", "node1\tlabel\tnode2\nbee\tIsA\tinsect\n#wasp\tIsA\tmammal\t!\nwasp\tIsA\t\n", BEE),
        ("kb.tsv", 'node1\tlabel\tnode2\n"caf\\xe9\\t\\N{HONEYBEE}"\tIsA\ta\\|b\n', [("café\t🐝", "IsA", "a|b")]),
        ("kb.tsv", "node1\tlabel\tnode2\nbee\tIsA\tinsect|'animal'@en\n", [*BEE, ("bee", "IsA", "animal")]),
        ("kb.tsv", "node1\tlabel\tnode2\tnode1;label\nQ1\tIsA\tinsect\t'abeille'@fr|'bee'@en\n", BEE),
        ("kb.tsv", "node1\tlabel\tnode2\nQ1\tIsA\tinsect\nQ1\tlabel\t'bee'@en\n", BEE),
        (
            "kb.graphml",
            GRAPHML.format(
                f'<graph\nedgedefault="undirected"><node id="insect"/>{EDGE.format("bee", "insect")}</graph>'
            ),
            BEE,
        ),
        (
            "kb.graphml",
            GRAPHML.format(
                f'<graph><node id="a"><graph>{EDGE.format("bee", "insect")}</graph></node></graph>'
                f"<graph>{EDGE.format('a', 'b')}</graph>"
            ),
            [*BEE, ("a", "IsA", "b")],
        ),
        ("kb.graphml", GRAPHML.format(f"<graph>{YED_NODE}{EDGE.format('n0', 'insect')}</graph>"), BEE),
        (
            "kb.graphml",
            GRAPHML.format('<graph><edge id="e0" source="a" target="b"/></graph>'),
            [("a", "RelatedTo", "b")],
        ),
        ("kb.json", json.dumps({"@context": ["x"], "@id": "/c/en/bee", "features": [{"edges": [API_EDGE]}]}), BEE),
        (
            "kb.json",
            json.dumps({"entities": ["bee", "insect"], "edges": ["is a"], "relations": [["bee", "is a", "insect"]]}),
            BEE,
        ),
        ("kb.json", json.dumps([["tail", "relation", "head"], ["insect", "IsA", "bee"]]), BEE),
        ("kb.csv", "_id,_labels,name,_start,_end,_type\n0,:A,bee,,,\n1,:A,insect,,,\n,,,0,1,IS_A\n", BEE),
        (
            "kb.csv",
            'event,oEffect,oReact\nPersonX bakes,"[""none""]","[""glad""]"\n',
            [("PersonX bakes", "oReact", "glad")],
        ),
        ("kb.tsv", "PersonX bakes\toEffect\tnone\nnull\tSynonym\tnone\n", [("null", "Synonym", "none")]),
    ],
)
def test_format_gives_the_specified_facts(write_file, name, content, expected):
    assert list(kbtools.load(write_file(name, content))) == expected


def test_columns_names_the_relation_attribute_of_a_graph(write_file):
    file = write_file(
        "kb.graphml", GRAPHML.format('<graph><edge source="a" target="b"><data key="k">eats</data></edge></graph>')
    )
    assert list(kbtools.load(file, columns="relation=keywords")) == [("a", "eats", "b")]
    with pytest.raises(KBToolsError, match="--columns relation=keywords"):
        kbtools.load(file)


def test_kgtk_layout_keeps_wikidata_ids_distinct(write_file):
    rows = "node1\tlabel\tnode2\tnode1;label\nQ308\tP31\tQ634\t'Mercury'@en\nQ925\tP31\tQ634\t'Mercury'@en\n"
    kb = kbtools.load(write_file("kb.tsv", rows))
    kbtools.save(kb, "copy.tsv", layout="kgtk")
    assert len(kb.nodes) == 3
    assert kbtools.load("copy.tsv").to_pandas().equals(kb.to_pandas())


def test_api_page_reports_further_pages(write_file):
    with collect_notices() as notices:
        kbtools.load(
            write_file("kb.json", json.dumps({"@id": "/c/en/bee", "edges": [API_EDGE], "view": {"nextPage": "/p2"}}))
        )
    assert "further pages exist" in str(*notices)


def test_openke_ids_are_resolved_by_the_files_beside_them(write_file):
    file = write_file("train2id.txt", "1\n0 1 0\n")
    with pytest.raises(KBToolsError, match=r"OpenKE.*entity2id\.txt"):
        kbtools.load(file)
    write_file("entity2id.txt", "2\nbee\t0\ninsect\t1\n")
    write_file("relation2id.txt", "1\nIsA\t0\n")
    assert list(kbtools.load(file)) == BEE


@pytest.mark.parametrize("value", ['12" long', '"quoted"', "two\nlines", "a\tb", '"a", b\nc'])
def test_tsv_quoted_by_pandas_is_unquoted(tmp_path, value):
    triples = [*BEE, (value, "HasA", "tail"), ("head", "HasA", value)]
    pd.DataFrame(triples, columns=["head", "relation", "tail"]).to_csv(tmp_path / "kb.tsv", sep="\t", index=False)
    assert list(kbtools.load(tmp_path / "kb.tsv")) == triples


def test_stray_quotes_do_not_join_tsv_rows(write_file):
    assert len(kbtools.load(write_file("kb.tsv", 'Title\nhead\trelation\ttail\na\tIsA\t"b\nc\tHasA\t12"\n'))) == 2


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma), ("zst", zstd)])
def test_compressed_files_are_read_written_and_checked(write_file, suffix, module):
    data = module.compress(b"bee\tIsA\tinsect\n")
    kb = kbtools.load(write_file(f"kb.tsv.{suffix}", data))
    assert list(kb) == list(kbtools.load(write_file("no_suffix.tsv", data))) == BEE
    kbtools.save(kb, copy := write_file(f"copy.csv.{suffix}", ""))
    assert module.decompress(copy.read_bytes()) == b"head,relation,tail\nbee,IsA,insect\n"
    with pytest.raises(KBToolsError, match="damaged or truncated"):
        kbtools.load(write_file(f"kb.tsv.{suffix}", data[:-6]))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX")
@pytest.mark.parametrize("extension", ["tsv", "csv.gz", "jsonl", "parquet"])
def test_pipe_is_read_once_and_whole(tmp_path, sample_kb, extension):
    kbtools.save(sample_kb, file := tmp_path / f"kb.{extension}")
    os.mkfifo(pipe := tmp_path / "pipe")
    Thread(target=pipe.write_bytes, args=(file.read_bytes(),), daemon=True).start()
    assert list(kbtools.load(pipe)) == list(sample_kb)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("kb.gexf", '<?xml version="1.0"?>\n<gexf>', "GEXF"),
        ("kb.gml", "graph [\n  node [\n", "GML"),
        ("kb.dot", "digraph G {\n a -> b [label=x, color=y];", "Graphviz"),
        ("kb.txt", "@prefix : <http://e.org/> .\n:a :b :c, :d, :e .", r"Turtle.*\.ttl"),
        ("kb.zip", b"PK\x03\x04", "zip archive"),
        ("kb.pkl", pickle.dumps(BEE), "pickle"),
        ("kb.json", '{"a": 1}', "found the keys a"),
        ("kb.json", '[["\\ud800", "IsA", "b"]]', "lone surrogate"),
        ("kb.json", '{"nodes": [{"id": null}], "links": []}', "id = null"),
        ("kb.json", "[" * 20_000 + "]" * 20_000, "nested"),
        ("kb.jsonl", '{"head": ' * 20_000 + "1" + "}" * 20_000, "nested"),
        ("kb.graphml", GRAPHML.format('<graph><node id="a">' * 20_000 + "</node></graph>" * 20_000), "nested"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_unreadable_file_gets_an_error_that_names_the_cause(write_file, name, content, message):
    with pytest.raises(KBToolsError, match=f"{name}.*{message}"):
        kbtools.load(write_file(name, content))


def test_brackets_in_json_strings_are_not_nesting(write_file):
    assert len(kbtools.load(write_file("kb.json", json.dumps([['\\"' + "[" * 2000, "IsA", "b"]])))) == 1


def test_sheet_with_a_distant_cell_is_not_allocated_densely(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["head", "relation", "tail"])
    workbook.active.append(BEE[0])
    workbook.active["XFD1048576"] = " "
    workbook.save(tmp_path / "kb.xlsx")
    assert list(kbtools.load(tmp_path / "kb.xlsx")) == BEE


def test_column_named_like_an_id_column_survives_parquet(tmp_path):
    frame = pd.DataFrame({"head": ["a"], "relation": "IsA", "tail": "b", "_head_id": 7})
    kbtools.save(KnowledgeBase.from_pandas(frame), tmp_path / "kb.parquet")
    pd.testing.assert_frame_equal(kbtools.load(tmp_path / "kb.parquet").to_pandas(), frame)


def test_merged_json_arrays_keep_the_escape_of_a_lone_surrogate(write_file):
    rows = 'head\trelation\ttail\tsources\nbee\tIsA\tinsect\t["a"]\nbee\tIsA\tinsect\t["\\ud800"]\n'
    assert kbtools.load(write_file("kb.tsv", rows)).to_pandas().sources.tolist() == ['["a", "\\ud800"]']
