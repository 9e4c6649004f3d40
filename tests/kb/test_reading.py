import gzip
import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import kbtools
from kbtools import KBToolsError
from kbtools.language.names import normalize_node_name

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = json.loads((INPUTS / "expected.json").read_text(encoding="utf-8"))
FACTS = [("bee", "IsA", "insect"), ("wasp", "HasA", "sting"), ("ant", "AtLocation", "nest")]


@pytest.mark.parametrize("name", EXPECTED)
def test_load_parses_real_world_files(name):
    if expected_words := EXPECTED[name].get("error"):
        with pytest.raises(KBToolsError) as raised:
            kbtools.load(INPUTS / name)
        assert all(word in str(raised.value) for word in expected_words)
    else:
        facts = [
            [normalize_node_name(head), relation, normalize_node_name(tail)]
            for head, relation, tail in kbtools.load(INPUTS / name)
        ]
        assert sorted(facts) == sorted(EXPECTED[name]["triples"])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("", "{h}|{r}|{t}\n"),
        ("", "{h}, {r}, {t}\r"),
        ("", "{h}\t{t}\t{r}\t\t\n\n"),
        ("", "7\t{h}\t{r}\t{t}\n"),
        ("My facts\n", "{h};{r};{t}\n"),
        ("sep=;\nHEAD;RELATION;TAIL\n", "{h};{r};{t}\n"),
        ("Facts, third draft, unchecked\nhead,relation,tail\n", "{h},{r},{t}\n"),
        ('"Object"\t"Predicate"\t"Subject"\n', '"{t}"\t"{r}"\t"{h}"\n'),
        ("", "e1\t{h}\t{r}\t{t}\n"),
        ("source,relation,target,start,end\n", "{h},{r},{t},2009,2017\n"),
        (":START_ID,:END_ID,:TYPE\n", "{h},{t},{r}\n"),
        ("| head | relation | tail |\n|---|---|---|\n", "| {h} | {r} | {t} |\n"),
        ("", '"{h}"\t"{r}"\t"{t}"\t2\n'),
        ("", "{r}\t{h}\t{t}\t1\n{r}\t{t}\t{h}\t-1\n"),
        ("sujet,relation,objet\n", "{h},{r},{t}\n"),
        ("", "head\trelation\ttail\n{h}\t{r}\t{t}\n"),
    ],
)
def test_layouts_give_the_same_facts(write_file, header, row):
    text = header + "".join(row.format(h=h, r=r, t=t) for h, r, t in FACTS)
    assert list(kbtools.load(write_file("kb.csv", text))) == FACTS
    assert list(kbtools.load(write_file("KB.TXT.GZ", gzip.compress(text.encode("utf-16"))))) == FACTS


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", b"bee\tIsA\tinsect\ncaf\xe9\tIsA\tplace", "line 2.*--encoding"),
        ("a.tsv", "head\trelation\ttail\n", "no facts"),
        ("a.tsv", "just some words\nand some more\n", "expected the columns"),
        ("a.csv", 'head,relation,tail\n"bee,IsA,insect\nant,IsA,insect\n', "line 2.*quoted"),
        ("a.csv", "bee,IsA,insect\nant,IsA,insect\npens, ink,IsA,tool\n", "line 3.*4 fields"),
        ("a.csv", "Thing,Link,Other\nbee,IsA,insect\nant,IsA,insect\n", "header or a fact.*--columns"),
        ("a.tsv", "head\trelation\ttail\tweight\nbee\tIsA\tinsect\theavy\n", "line 2.*not a number"),
        ("a.tsv", "head\trelation\ttail\tweight\nbee\tIsA\tinsect\t1,234\n", "line 2.*decimals or thousands"),
        ("a.tsv", "/c/fr/chat\t/r/IsA\t/c/fr/animal\n", "--language"),
        ("a.jsonl", '{"head": "a", "relation": "r", "tail": "b"}\n\n{"head": "a"}', "line 3.*missing"),
        ("a.jsonl", '{"head": "a", "relation": "r", "tail": "b"}\n{"head', "line 2.*JSON"),
        ("a.ttl", "<http://a> <http://b> .", "line 1.*Turtle"),
        ("a.csv", "source,target,link\na,b,x\nb,c,y\n", "--columns"),
        ("a.tsv", "dog IsA animal\ncat\tIsA\tanimal\n", "line 1.*expected the columns"),
        ("a.tsv", "cat\teats\tfish\nhead\trelation\ttail\ndog\teats\tmeat\n", "line 1.*above the header"),
        ("a.tsv", "".join(f"a{n}\tb{n}\tlikes\n" for n in range(6)), "which column holds the relation"),
        ("a.csv", "Drug,Interaction,Disease\n" + "".join(f"d{n},treats,x{n}\n" for n in range(30)), "header or a fact"),
        ("a.jsonl", '{"head": "a", "relation": "r", "tail": ["b", "c"]}', "line 1.*a list"),
        ("a.json", '{"@context": ["x"], "edges": []}', "no facts"),
        ("a.rdf", '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">', "not whole XML"),
        ("a.csv", "relation,tail,weight\nIsA,insect,1\nHasA,wing,2\n", "no column for the head"),
        ("a.parquet", "PAR1 and no more", "Parquet"),
        ("a.xlsx", "not a workbook", "workbook"),
        ("a.graphml", "<graphml", "GraphML"),
    ],
)
def test_invalid_file_error_names_the_file_and_the_cause(write_file, name, content, message):
    with pytest.raises(KBToolsError, match=f"{name}.*{message}"):
        kbtools.load(write_file(name, content))


def test_row_of_header_aliases_below_facts_is_a_fact(write_file):
    assert len(kbtools.load(write_file("a.tsv", "cat\teats\tfish\nsource\ttype\ttarget\nx\teats\ty\n"))) == 3


@pytest.mark.parametrize(
    "document",
    [
        [["bee", "IsA", "insect"]],
        {"triples": [{"s": "bee", "p": "IsA", "o": "insect"}]},
        {
            "nodes": [{"id": 0, "label": "insect"}, {"id": 1, "label": "bee"}],
            "links": [{"source": 1, "target": 0, "type": "IsA"}],
        },
    ],
)
def test_json_layouts_give_the_same_facts(write_file, document):
    assert list(kbtools.load(write_file("a.json", json.dumps(document)))) == FACTS[:1]


def test_columns_option_resolves_an_ambiguous_table(write_file):
    file = write_file("a.csv", "Thing,Link,Other\nbee,IsA,insect\n")
    assert list(kbtools.load(file, columns="head=Other,relation=Link,tail=Thing")) == [("insect", "IsA", "bee")]
    file = write_file("b.csv", "note,insect,bee,kind\n")
    assert list(kbtools.load(file, columns="-,tail,head,relation")) == [("bee", "kind", "insect")]


def test_an_unknown_relation_is_found_in_any_column(write_file):
    rows = "".join(f"n{n}\tn{n + 1}\tlink{n % 2}\n" for n in range(30))
    assert kbtools.load(write_file("a.tsv", rows))[0] == ("n0", "link0", "n1")


def test_duplicates_keep_the_first_spelling_and_the_highest_weight(write_file):
    rows = "head,relation,tail,weight,note\nIce_Cream,IsA,food,1,a\nbee,IsA,insect,,b\nice  cream,is a,Food,3,c\n"
    frame = kbtools.load(write_file("a.csv", rows)).to_pandas().fillna(0)
    assert frame.to_numpy().tolist() == [["Ice_Cream", "IsA", "food", 3, "a; c"], ["bee", "IsA", "insect", 0, "b"]]


def test_a_workbook_may_have_a_cover_sheet_but_not_two_tables(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these facts"])
    for name in ("one", "two"):
        sheet = book.create_sheet(name)
        for row in [("head", "relation", "tail"), *FACTS]:
            sheet.append(row)
        book.save(tmp_path / f"{name}.xlsx")
    assert list(kbtools.load(tmp_path / "one.xlsx")) == FACTS
    with pytest.raises(KBToolsError, match=r"one, two"):
        kbtools.load(tmp_path / "two.xlsx")


def test_dump_nodes_of_different_languages_are_distinct(write_file):
    edges = [("en/chat/n", "en/talk"), ("fr/chat", "fr/animal"), ("fr/chat/n", "en/cat"), ("ja/猫", "ja/動物")]
    dump = write_file("dump.csv", "".join(f'/a/[x]\t/r/IsA\t/c/{a}\t/c/{b}\t{{"weight": 2.5}}\n' for a, b in edges))
    assert list(kbtools.load(dump)) == [("chat", "IsA", "talk")]
    assert list(kbtools.load(dump, language="ja")) == [("猫", "IsA", "動物")]
    both = kbtools.load(dump, language="en,fr")
    assert (len(both), len(both.nodes), set(both.weights)) == (3, 5, {2.5})
    kbtools.save(both, "both.nt")
    assert (
        '<http://api.conceptnet.io/c/fr/chat> <http://www.w3.org/2000/01/rdf-schema#label> "chat"@fr'
        in Path("both.nt").read_text()
    )


def test_schema_adds_relations_and_is_stored_in_parquet(write_file):
    schema = write_file("schema.toml", 'MarriedTo = { reads = "is the spouse of", symmetric = true }')
    kbtools.save(
        kbtools.load(write_file("a.tsv", "ann\tmarried_to\tbob\nbob\tmarried to\tann"), schema=schema), "a.parquet"
    )
    assert [path.text for path in kbtools.find_paths(kbtools.load("a.parquet"), "ann", "bob")] == [
        "ann is the spouse of bob"
    ]
    with pytest.raises(KBToolsError, match=r"symetric"):
        kbtools.Schema.read(write_file("bad.toml", "X = { symetric = true }"))


def test_data_frame_with_a_missing_value_is_refused():
    with pytest.raises(KBToolsError, match=r"row 2.*tail"):
        kbtools.KnowledgeBase.from_pandas(pd.DataFrame({"head": ["a", "b"], "relation": "r", "tail": ["c", None]}))


def test_an_unknown_header_still_names_the_other_columns(write_file):
    kb = kbtools.load(
        write_file("a.csv", "Thing,Relationship,Value,Year,Notes\nsaw,is a,tool,1990,mine\nawl,is a,tool,2001,")
    )
    assert {name: column[0].as_py() for name, column in kb.extras.items()} == {"Year": "1990", "Notes": "mine"}
    assert kb.weights.tolist() == [1, 1]
