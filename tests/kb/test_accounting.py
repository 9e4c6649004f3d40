"""Every input row becomes a fact, or is reported as merged or left out."""

import csv
import io
import json
import random
import zipfile
from collections import Counter
from compression import bz2, gzip, lzma, zstd
from pathlib import Path
from typing import NamedTuple

import networkx as nx
import openpyxl
import pandas as pd
import pytest

import kbtools
from kbtools import KnowledgeBase
from kbtools.augment.candidates import read_candidates
from kbtools.core.accounting import collect_notices
from kbtools.kb.rows import ReadOptions
from kbtools.language.names import compute_node_identity

NAMES = ["bee", "Bee", "US", "us", "ice_cream", "café", "null", "7"]
RELATIONS = ["IsA", "HasA", "UsedFor"]


class Row(NamedTuple):
    head: str
    relation: str
    tail: str
    label: int  # 0 for a row that is no fact, which each format expresses in its own way.


def format_csv(rows, delimiter=","):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    return buffer.getvalue()


def format_workbook(rows):
    workbook = openpyxl.Workbook()
    for row in [Row._fields, *rows]:
        workbook.active.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def format_uris(row):
    return f"/r/{row.relation}", f"/c/en/{row.head}", f"/c/{'en' if row.label else 'fr'}/{row.tail}/n"


def format_api_page(rows):
    edges = [
        {key: {"@id": uri} for key, uri in zip(("rel", "start", "end"), format_uris(row), strict=True)} for row in rows
    ]
    return json.dumps({"@id": "/c/en/bee", "edges": edges})


def format_graphml(rows):
    keys = '<key id="r" for="edge" attr.name="relation"/><key id="l" for="edge" attr.name="label" attr.type="int"/>'
    edges = (
        f'<edge source="{head}" target="{tail}"><data key="r">{relation}</data><data key="l">{label}</data></edge>'
        for head, relation, tail, label in rows
    )
    return f"<graphml>{keys}<graph>{''.join(edges)}</graph></graphml>"


def format_node_link(rows):
    links = [{"source": row.head, "target": row.tail, "relation": row.relation, "label": row.label} for row in rows]
    return json.dumps({"nodes": [], "links": links})


def format_neo4j(rows):
    edges = [("", head, tail, relation, label) for head, relation, tail, label in rows]
    return format_csv([("_id", "_start", "_end", "_type", "label"), *edges])


def format_atomic(rows):
    events = [(row.head, json.dumps([row.tail if row.label else "none"])) for row in rows]
    return format_csv([("event", "xNeed"), *events])


def format_openke(rows):
    lines = (f"{NAMES.index(row.head)} {NAMES.index(row.tail)} {RELATIONS.index(row.relation)}\n" for row in rows)
    return f"{len(rows)}\n{''.join(lines)}"


def format_ntriples(rows):
    return "".join(f"<x:{row.head}> <x:{row.relation}> <x:{row.tail}> .\n" for row in rows)


def format_jsonld(rows):
    return json.dumps([{"@id": f"x:{row.head}", f"x:{row.relation}": {"@id": f"x:{row.tail}"}} for row in rows])


def format_rdf_xml(rows):
    descriptions = (
        f'<r:Description r:about="x:{row.head}"><{row.relation} r:resource="x:{row.tail}"/></r:Description>'
        for row in rows
    )
    return f'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns="x:">{"".join(descriptions)}</r:RDF>'


def format_n3(rows):
    return "".join(format_ntriples([row]) if row.label else f"{{ {format_ntriples([row])} }} .\n" for row in rows)


def format_obo_graphs(rows):
    edges = [{"sub": f"X:{row.head}", "pred": row.relation, "obj": f"X:{row.tail}"} for row in rows]
    return json.dumps({"graphs": [{"edges": edges}]})


def format_ods(rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    body = "".join(
        f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in [Row._fields, *rows]
    )
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{body}</table:table>')
    return buffer.getvalue()


FORMATTERS = {
    "header.tsv": lambda rows: format_csv([Row._fields, *rows], "\t"),
    "header.csv": lambda rows: format_csv([Row._fields, *rows]),
    "cn100k.txt": lambda rows: format_csv([(r, h, t, label) for h, r, t, label in rows], "\t"),
    "kgtk.tsv": lambda rows: format_csv(
        [("node1", "label", "node2"), *((h, r, t if label else "") for h, r, t, label in rows)], "\t"
    ),
    "sheet.xlsx": format_workbook,
    "frame.parquet": lambda rows: pd.DataFrame(rows).to_parquet(),
    "records.jsonl": lambda rows: "".join(json.dumps(row._asdict()) + "\n" for row in rows),
    "records.json": lambda rows: json.dumps([row._asdict() for row in rows]),
    "lists.json": json.dumps,
    "dump.csv": lambda rows: "".join("\t".join(["/a/[x]", *format_uris(row), "{}\n"]) for row in rows),
    "api.json": format_api_page,
    "links.json": format_node_link,
    "graph.graphml": format_graphml,
    "neo4j.csv": format_neo4j,
    "atomic.csv": format_atomic,
    "sheet.ods": format_ods,
    "graph.n3": format_n3,
    **{
        f"header.csv.{suffix}": lambda rows, codec=codec: codec.compress(format_csv([Row._fields, *rows]).encode())
        for suffix, codec in {"gz": gzip, "bz2": bz2, "xz": lzma, "zst": zstd}.items()
    },
}
# These formats cannot mark a row as false.
UNLABELLED_FORMATTERS = {
    "kggen.json": lambda rows: json.dumps({"entities": [], "relations": [row[:3] for row in rows]}),
    "train2id.txt": format_openke,
    "graph.nt": format_ntriples,
    "graph.ttl": format_ntriples,
    "graph.jsonld": format_jsonld,
    "graph.nq": lambda rows: "".join(f"<x:{h}> <x:{r}> <x:{t}> <x:graph_{h}> .\n" for h, r, t, _ in rows),
    "graph.trig": lambda rows: f"<x:graph> {{ {format_ntriples(rows)} }}",
    "graph.rdf": format_rdf_xml,
    "turtle.owl": format_ntriples,
    "obo_graphs.json": format_obo_graphs,
}


def generate_rows(seed):
    rng = random.Random(seed)
    rows = [Row(rng.choice(NAMES), rng.choice(RELATIONS), rng.choice(NAMES), rng.choice([0, 1, 1])) for _ in range(60)]
    return [Row("bee", "IsA", "us", 1), *rows]


def count_reported_rows(notices):
    return sum((Counter({notice.action: notice.amount}) for notice in notices if notice.unit == "row"), Counter())


@pytest.mark.parametrize("name", FORMATTERS | UNLABELLED_FORMATTERS)
def test_rows_equal_facts_plus_merged_plus_left_out(write_file, name):
    write_file("entity2id.txt", "".join(f"{entity}\t{index}\n" for index, entity in enumerate(NAMES)))
    write_file("relation2id.txt", "".join(f"{relation}\t{index}\n" for index, relation in enumerate(RELATIONS)))
    for seed in range(5):
        rows = [row for row in generate_rows(seed) if row.label or name in FORMATTERS]
        with collect_notices() as notices:
            kb = kbtools.load(write_file(name, (FORMATTERS | UNLABELLED_FORMATTERS)[name](rows)))
        counts = count_reported_rows(notices)
        assert len(rows) == len(kb) + counts["merged"] + counts["left out"]
        assert counts["left out"] == sum(not row.label for row in rows)


def assert_rows_are_accounted_for(path, row_count):
    with collect_notices() as notices:
        kb = kbtools.load(path)
    assert row_count == len(kb) + count_reported_rows(notices).total()


@pytest.mark.parametrize("seed", range(5))
def test_obo_clauses_equal_facts_plus_merged_plus_left_out(write_file, seed):
    lines = []
    for head, relation, tail, label in generate_rows(seed):
        qualifier = "" if label else ' {cardinality="0"}'
        lines += ["[Term]", f"id: X:{head}", f"name: {head}", f"relationship: {relation} X:{tail}{qualifier}"]
    assert_rows_are_accounted_for(write_file("kb.obo", "\n".join(lines)), len(lines) - lines.count("[Term]"))


@pytest.mark.parametrize("seed", range(3))
def test_saved_files_account_for_labels_and_provenance(write_file, seed):
    kb = kbtools.load(write_file("kb.csv", format_csv([Row._fields, *generate_rows(seed)])))
    kbtools.save(kb, "kb.parquet")
    assert_rows_are_accounted_for("kb.parquet", len(kb))
    kbtools.save(kb, "kb.nt", provenance=True)
    assert_rows_are_accounted_for("kb.nt", len(Path("kb.nt").read_bytes().splitlines()))


@pytest.mark.parametrize("seed", range(3))
def test_rows_equal_candidates_plus_left_out(write_file, seed):
    rows = generate_rows(seed)
    with collect_notices() as notices:
        candidates = read_candidates(write_file("new.csv", format_csv([Row._fields, *rows])), ReadOptions())
    assert len(candidates) == sum(row.label for row in rows) == len(rows) - count_reported_rows(notices).total()


@pytest.mark.parametrize("seed", range(3))
def test_frames_and_graphs_account_for_every_row(seed):
    rows = generate_rows(seed)
    graph = nx.MultiDiGraph((row.head, row.tail, {"relation": row.relation, "label": row.label}) for row in rows)
    expected = {(compute_node_identity(h), r, compute_node_identity(t)) for h, r, t, label in rows if label}
    with collect_notices() as notices:
        from_frame = KnowledgeBase.from_pandas(pd.DataFrame(rows))
    assert len(from_frame) == len(expected) == len(rows) - count_reported_rows(notices).total()
    with collect_notices() as notices:
        from_graph = KnowledgeBase.from_networkx(graph)
    assert from_graph == from_frame
    assert len(from_graph) == len(rows) - count_reported_rows(notices).total()


def test_command_reports_each_step_that_removes_facts(run_cli, write_file):
    write_file(
        "kb.tsv", "Title\nhead\trelation\ttail\tweight\na\tIsA\tb\t2\na\tIsA\tb\t1\nc\tHasA\td\t2\ne\tIsA\tf\t0.1\n"
    )
    write_file("more.tsv", "a\tIsA\tb\ng\tIsA\th\n")
    write_file("minus.tsv", "g\tIsA\th\n")
    result = run_cli(
        "export", "kb.tsv", "--merge", "more.tsv", "--minus", "minus.tsv", "--relation", "IsA", "--min-weight", 1
    )
    assert len(result.rows) == 1
    assert result.err.splitlines() == [
        "kb.tsv: left out 1 row: above the header (line 1).",
        "kb.tsv: merged 1 row: repeats of an earlier fact.",
        "more.tsv: merged 1 fact: already in the KB.",
        "kb.tsv: left out 1 fact: also in minus.tsv.",
        "kb.tsv: left out 1 fact: not of the chosen relations.",
        "kb.tsv: left out 1 fact: weight below 1.0.",
    ]


def test_cached_load_repeats_the_notices(run_cli, write_file):
    write_file("kb.tsv", "a very long name for a bee\tIsA\tinsect\n" * 30_000)
    assert (
        run_cli("stats", "kb.tsv").err
        == run_cli("stats", "kb.tsv").err
        == "kb.tsv: merged 29,999 rows: repeats of an earlier fact.\n"
    )


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["-o", "out.tsv"], ["1 relation definition", "line breaks"]),
        (["-o", "out.ttl"], ["1 relation definition", "1 column: RDF holds origin_run only with --provenance"]),
        (["-o", "out.tsv", "--layout", "pykeen"], ["1 column"]),
        ([], ["1 relation definition"]),
    ],
)
def test_export_reports_what_its_format_cannot_hold(run_cli, write_file, arguments, expected):
    write_file("kb.csv", 'head,relation,tail,origin_run\nAda,BornIn,"London,\nEngland",1a2b\n')
    result = run_cli(
        "export", "kb.csv", "--schema", write_file("schema.toml", "BornIn.functional = true"), "-o", "kb.parquet"
    )
    assert result.err == "Wrote 1 fact to kb.parquet.\n"
    messages = run_cli("export", "kb.parquet", *arguments).err
    assert all(text in messages for text in expected)
