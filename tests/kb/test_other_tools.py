"""Files as other tools write them, and as spreadsheets save them again."""

import datetime
import io
import json
from pathlib import Path

import openpyxl
import pytest

import kbtools
from kbtools import KBToolsError
from kbtools.core.accounting import collect_notices

GRAPHML = '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{}</graphml>'
PEOPLE = [{"id": 1, "label": "Person", "name": "Ada"}, {"id": 2, "label": "Person", "name": "Ben"}]


def format_node_link(nodes, **edge):
    return json.dumps({"nodes": nodes, "edges": [edge | {"relation": "knows"}]})


def format_workbook(*rows):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(buffer := io.BytesIO())
    return buffer.getvalue()


def load_with_notices(path, **options):
    with collect_notices() as notices:
        return kbtools.load(path, **options), "\n".join(map(str, notices))


EQUIVALENT_FILES = {
    "indices.json": format_node_link([{"id": "Ada"}, {"id": "Ben"}], source=0, target=1),
    "names.json": format_node_link([{"name": "Ada"}, {"name": "Ben"}], source="Ada", target="Ben"),
    "text_ids.json": format_node_link(PEOPLE, source="1", target="2"),
    "vis.json": format_node_link(PEOPLE, **{"from": 1, "to": 2}),
    "entities.json": json.dumps({"entities": PEOPLE, "relations": [{"head": 1, "tail": 2, "type": "knows"}]}),
    "spark.json": '{"head": "Ada", "relation": "knows", "tail": "Ben"}\n' * 2,
    "apoc.graphml": GRAPHML.format('<edge source="Ada" target="Ben"><data key="label">knows</data></edge>'),
    "tinkerpop.graphml": GRAPHML.format('<edge source="Ada" target="Ben"><data key="labelE">knows</data></edge>'),
    "sjis.graphml": (
        '<?xml version="1.0" encoding="Shift_JIS"?><!-- 犬 -->'
        + GRAPHML.format('<edge source="Ada" target="Ben" label="knows"/>')
    ).encode("shift_jis"),
    "neo4j.csv": "Export\n_id,name,_start,_end,_type\n0,Ada,,,\n1,Ben,,,\n,,0,1,knows\n",
    "kgtk.tsv": 'NODE1\tLABEL\tNODE2\nAda\tknows\tBen|"""Ben"""\n',
    "semicolon_dump.csv": '/a/[x];/r/knows;/c/en/Ada;/c/en/Ben;"{""weight"": 2.0}"\n',
    "dump.csv": '"/a/[/r/knows/,x]",/r/knows,/c/en/Ada,/c/en/Ben/n,"{""weight"": 2.0}"\n',
}


@pytest.mark.parametrize("name", EQUIVALENT_FILES)
def test_equivalent_files_give_the_same_fact(write_file, name):
    assert list(kbtools.load(write_file(name, EQUIVALENT_FILES[name]))) == [("Ada", "knows", "Ben")]


@pytest.mark.parametrize(
    "labels",
    ["true false unknown", "1 0 #N/A", "WAHR FALSCH WAHR", "1.00 0E+00 1", "1 \uff10 1", "correct incorrect unsure"],
)
def test_false_rows_are_left_out_in_any_spelling(write_file, labels):
    rows = "".join(f"a,IsA,{tail},{label}\n" for tail, label in zip("bcd", labels.split(), strict=True))
    kb, notices = load_with_notices(write_file("kb.csv", f"head,relation,tail,label\n{rows}"))
    assert [triple.tail for triple in kb] == ["b", "d"]
    assert "1 row: marked as false" in notices


@pytest.mark.parametrize(("true", "false"), [("True", "False"), ("1.0", "0.0"), ("0.7,1", "0.2,0")])
def test_unnamed_flag_is_a_label_only_beside_conceptnet_relations(write_file, true, false):
    content = f"owl,IsA,bird,{true}\nowl,IsA,fish,{false}\n"
    assert list(kbtools.load(write_file("kb.csv", content))) == [("owl", "IsA", "bird")]
    with pytest.raises(KBToolsError, match="ROLE is label"):
        kbtools.load(write_file("kb.csv", content.replace("IsA", "eats")))


def test_requested_label_column_must_be_boolean(write_file):
    with pytest.raises(KBToolsError, match='line 3: the label "bad" is neither'):
        kbtools.load(write_file("kb.csv", "head,relation,tail,ok\na,r,b,1\na,r,c,bad\n"), columns="label=ok")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b,0.5\nb,c,0.2\nc,a,0.7\n", "head,tail,weight"),
        ("born_in,ada,london\nborn_in,ben,paris\nlives_in,cleo,oslo\n", "which column holds the relation"),
        ("Species,Breeding,Wingspan\nowl,nesting,wide\ncow,calving,none\n", "a header or a fact"),
        ("INSERT INTO t VALUES (1,'a','b');\n", "is SQL"),
        ("t(bee,isa,insect).\n", "is Prolog"),
        ("- head: a\n  relation: r\n  tail: b, c, d\n", "is YAML"),
        ("<http://e.org/a>\t<http://e.org/b>\t<http://e.org/c>\t.\n", "is N-Triples"),
        ('{"graphs": [{"edges": [{"source": "a", "target": "b"}]}]}', "is JSON Graph Format"),
        ('{"elements": {"edges": []}}', "is Cytoscape"),
    ],
)
def test_ambiguous_or_foreign_file_is_refused(write_file, content, expected):
    with pytest.raises(KBToolsError, match=expected):
        kbtools.load(write_file("kb.txt", content))


def test_unique_graphml_edge_id_is_a_column(write_file):
    kb = kbtools.load(write_file("kb.graphml", GRAPHML.format('<edge id="ab" source="a" target="b"/>')))
    assert kb.to_arrow().to_pylist() == [{"head": "a", "relation": "RelatedTo", "tail": "b", "id": "ab"}]


def test_unread_json_keys_are_reported(write_file):
    content = json.dumps({"triples": [["a", "IsA", "b"]], "negatives": [["a", "IsA", "c"]]})
    assert '1 item: only "triples" is read, not "negatives"' in load_with_notices(write_file("kb.json", content))[1]


def test_workbook_date_before_1900_is_kept(write_file):
    content = format_workbook(["head", "relation", "tail"], ["Ada", "BornOn", datetime.date(1815, 12, 10)])
    assert list(kbtools.load(write_file("kb.xlsx", content))) == [("Ada", "BornOn", "1815-12-10")]


def test_xls_keeps_typed_cells_and_damage_gives_one_message(write_file, capfd):
    """xlwt wrote the file, which has a stray cell in row 65,001."""
    content = (Path(__file__).parent / "typed_cells.xls").read_bytes()
    kb, notices = load_with_notices(write_file("kb.xls", content))
    assert list(kb) == [("Ada", "BornOn", "1815-12-10"), ("Ada", "DiedAt", "36")]
    assert "1 row: marked as false" in notices
    with pytest.raises(KBToolsError, match="not a readable workbook"):
        kbtools.load(write_file("kb.xls", content[:1500]))
    assert not capfd.readouterr().err


def test_both_workbook_readers_decode_escapes(write_file):
    for time_of_day in ("00:00:00", "00:00:01"):  # The first makes openpyxl read the file.
        kb = kbtools.KnowledgeBase.from_triples([("a\r\nb", "IsA", "due_x0020_date"), ("c", "At", time_of_day)])
        kbtools.save(kb, "kb.xlsx")
        assert list(kbtools.load("kb.xlsx")) == list(kb)


def test_unknown_property_of_a_statement_stays_a_fact(write_file):
    kbtools.save(kbtools.load(write_file("kb.csv", "bee,IsA,insect,2.5\n")), "kb.nt", provenance=True)
    text = Path("kb.nt").read_text()
    statement = next(line.split()[0] for line in text.splitlines() if "a/%5B" in line)
    kb = kbtools.load(write_file("kb.nt", f'{text}{statement} <http://e.org/checkedBy> "Ada" .\n'))
    assert [triple.relation for triple in kb] == ["IsA", "checkedBy"]
    assert kb.weights[0] == 2.5
