"""A tiny, valid input for each reader, and the call that reads it."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

import kbtools
from kbtools.augment.candidates import read_candidates
from kbtools.augment.review.sheet_reader import read_sheet
from kbtools.core.accounting import collect_notices
from kbtools.kb.rows import ReadOptions
from kbtools.tables.writers import save_tables

TABLE = 'head,relation,tail,weight,note\nbee,IsA,insect,2.5,"a, b"\nUS,HasA,flag,,=1\nbee,is a,insect,1,c\n'
API_EDGE = {"rel": {"@id": "/r/IsA"}, "start": {"@id": "/c/en/bee/n"}, "end": {"@id": "/c/en/insect"}, "weight": 2}
KB_SAMPLES = {
    "header.csv": TABLE,
    "semicolons.csv": "Title;;\nhead;relation;tail;weight;label\nbee;IsA;insect;1,5;1\nant;IsA;fish;2;0\n",
    "headerless.tsv": 'IsA\tbee\tinsect\t1\nHasA\tbee\t"12"" wing"\t0\nIsA\t/c/en/ant\t/c/fr/insecte\t1\n',
    "custom.tsv": "owl\teats\tmice\t0.5\nfox\thunts\tvoles\t0.25\nbee\tlives in\thive\t1\n",
    "edges.csv": "Source,Target,Type,Weight\nAda,Ben,Undirected,3\nBen,Cleo,Undirected,1\n",
    "kgtk.tsv": "node1\tlabel\tnode2\tnode1;label\nQ1\tP31\tQ2|Q3\t'bee'@en|'abeille'@fr\n#x\n\"caf\\xe9\"\tis\tb\t\n",
    "atomic.csv": 'event,oEffect,xNeed,split\nPersonX bakes,"[""none""]","[""flour"", ""an oven""]",trn\n',
    "neo4j.csv": '"_id","_labels","name","_start","_end","_type"\n"0",":A","otter",,,\n1,:A,crab,,,\n,,,0,1,EATS\n',
    "train2id.txt": "2\n0 1 0\n1 0 0\n",
    "dump.csv": '/a/[x]\t/r/IsA\t/c/en/bee/n\t/c/en/insect\t{"weight": 2.0, "sources": [{"a": "b"}], "dataset": "d"}\n'
    * 2,
    "api.json": json.dumps({"@id": "/c/en/bee", "edges": [API_EDGE], "view": {"nextPage": "/c/en/bee?offset=1"}}),
    "lists.json": json.dumps([["bee", "IsA", "insect", 0.5], ["ant", "IsA", "insect", 2]]),
    "kggen.json": json.dumps({"entities": ["a", "b"], "edges": ["eats"], "relations": [["a", "eats", "b"]]}),
    "links.json": json.dumps(
        {"nodes": [{"id": 0, "label": "bee"}, {"id": 1}], "links": [{"source": 0, "target": 1, "type": "IsA"}]}
    ),
    "terms.obo": "format-version: 1.2\n\n[Term]\nid: X:1\nname: organ\n\n"
    '[Term]\nid: X:2\nsynonym: "a" EXACT []\nis_a: X:1\n',
    "terms.rdf": '<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:e="http://e.org/">'
    '<r:Description r:about="http://e.org/bee"><e:makes>honey</e:makes></r:Description></r:RDF>',
    "graphs.json": json.dumps(
        {"graphs": [{"nodes": [{"id": "X:1", "lbl": "a"}], "edges": [{"sub": "X:2", "pred": "is_a", "obj": "X:1"}]}]}
    ),
    "quads.nq": '<x:a> <x:b> "c"@en <x:g> .\n_:n <x:b> <<( _:n <x:b> <x:c> )>> .\n',
    "graphs.trig": "@prefix : <x:> .\n:g { :a :b :c, (1 2) {| :d true |} }\n",
    "formula.n3": "@prefix : <x:> .\n:a :b [ :c 1.5 ] .\n{ :d :e :f } => { :g :h :i } .\n",
}
SAVED_KB_SAMPLES = "kb.jsonl kb.graphml kb.xlsx kb.parquet kb.nt kb.ttl kb.jsonld".split()
COMPRESSED_KB_SAMPLES = "kb.tsv.gz kb.tsv.bz2 kb.tsv.xz kb.tsv.zst".split()
QUESTION = {"stem": "Who stings?", "choices": [{"label": "A", "text": "bee"}, {"label": "B", "text": "cow"}]}
TEXT_ROWS = {"title": ["Bees", "Ants"], "text": ["Bees make honey, and wax.", "Ants dig. They sting."]}
QUESTION_ROWS = {"id": [1, 2], "question": ["Who stings?", "Who digs?"], "A": "bee", "B": "ant", "answer": ["A", "ant"]}
MARKDOWN_TABLE = "| a | b |\n|---|---|\n| c | 2 |\n"
OTHER_SAMPLES = {
    "document.txt": "Bees\n\nDr. Lee keeps bees [1]. They make ho-\nney.\n\n- wax\n- sting\n\n" + MARKDOWN_TABLE,
    "document.md": "---\na: b\n---\n# Bees\n\nBees *make* [honey](x).<br>\n\n- wax\n\n" + MARKDOWN_TABLE,
    "document.html": '<meta charset="utf-8"><nav>Home</nav><h1>Bees</h1><p>Bees make honey.<sup>2</sup><ul><li>wax</ul>'
    '<table><tr><th>a<th>b<tr><td colspan="2" rowspan="1">c</table>',
    "questions.jsonl": json.dumps({"id": "q", "answerKey": "A", "question": QUESTION}) + "\n",
    "candidates.tsv": "head\trelation\ttail\tscore\tsentence\nbee\tHasA\twing\t0,5\tBees fly.\na\tr\tb\thigh\t\n",
    "schema.toml": 'BornIn = { reads = "was born in", functional = true, domain = [["a"]] }\nA.negation = "B"\n',
}
TABLE_SAMPLES: dict[str, dict[str, Any]] = {
    **dict.fromkeys(["document.csv", "document.jsonl", "document.parquet", "document.xlsx"], TEXT_ROWS),
    **dict.fromkeys(["questions.csv", "questions.xlsx"], QUESTION_ROWS),
    "pandas.parquet": {"head": ["bee", "ant"], "relation": "IsA", "tail": "insect", "weight": [1.5, None]},
}
DOCX_MEMBERS = {
    "word/document.xml": '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"><w:body>'
    '<w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>Bees</w:t></w:r></w:p><w:p><w:r><w:t>Bees make honey.'
    '</w:t></w:r></w:p><w:tbl><w:tr><w:tc><w:tcPr><w:gridSpan w:val="2"/></w:tcPr><w:p><w:r><w:t>wax</w:t></w:r></w:p>'
    "</w:tc></w:tr></w:tbl></w:body></w:document>"
}
ODS_CELL = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
ODS_MEMBERS = {
    "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
    "META-INF/manifest.xml": "<manifest:manifest/>",
    "content.xml": '<office:document-content><table:table table:name="a">'
    + '<table:table-row table:number-rows-repeated="2">'
    + "".join(map(ODS_CELL.format, ["bee", "IsA", "insect"]))
    + '<table:table-cell table:number-columns-repeated="2" office:value-type="float" office:value="2.5"/>'
    "</table:table-row></table:table></office:document-content>",
}
# PDFium rebuilds the cross-reference table.
PDF = """%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Courier>>>>>>>>endobj
4 0 obj<<>>stream
BT /F 14 Tf 60 600 Td (Bees) Tj /F 10 Tf 0 -20 Td (Bees make) Tj 0 -12 Td (honey.) Tj 200 0 Td (wax) Tj ET
endstream endobj
trailer<</Root 1 0 R>>
"""
SAMPLE_NAMES = [
    *KB_SAMPLES,
    *SAVED_KB_SAMPLES,
    *COMPRESSED_KB_SAMPLES,
    *OTHER_SAMPLES,
    *TABLE_SAMPLES,
    *"kb.ods document.docx document.pdf review.tsv review.xlsx".split(),
]


def write_samples(directory: Path) -> None:
    """Write the files of `SAMPLE_NAMES`, none of which is refused."""
    name_files = {"entity2id.txt": "2\nbee\t0\nhive\t1\n", "relation2id.txt": "1\nnear\t0\n"}
    for name, text in (KB_SAMPLES | OTHER_SAMPLES | name_files | {"document.pdf": PDF}).items():
        (directory / name).write_text(text, encoding="utf-8")
    for name, columns in TABLE_SAMPLES.items():
        save_tables([pa.Table.from_pandas(pd.DataFrame(columns))], directory / name)
    for name, members in {"document.docx": DOCX_MEMBERS, "kb.ods": ODS_MEMBERS}.items():
        (directory / name).write_bytes(build_archive(members))
    with collect_notices():
        kb = kbtools.load(directory / "header.csv")
        for name in SAVED_KB_SAMPLES + COMPRESSED_KB_SAMPLES:
            kbtools.save(kb, directory / name, provenance=True)
        typed_sheet = directory / "typed.csv"
        typed_sheet.write_text("head,relation,tail,verdict\nbee,HasA,wing,accepted\n", encoding="utf-8")
        kbtools.augment_kb(_get_reviewed_kb(), reviewed=typed_sheet).save(directory / "run", force=True)
    (directory / "run/decisions.tsv").copy(directory / "review.tsv")
    (directory / "run/review.xlsx").copy(directory / "review.xlsx")


def build_archive(members: Mapping[str, str | bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content)
    return buffer.getvalue()


@cache
def _get_reviewed_kb() -> kbtools.KnowledgeBase:
    return kbtools.KnowledgeBase.from_triples([("bee", "IsA", "insect")])


def get_reader(sample: Path) -> Callable[[Path], object]:
    """Return the reader that the stem of `sample` names; by default that of a knowledge base."""
    readers: dict[str, Callable[[Path], object]] = {
        "document": kbtools.read_sentences,
        "questions": kbtools.read_questions,
        "candidates": lambda path: read_candidates(path, ReadOptions()),
        "review": lambda path: read_sheet(_get_reviewed_kb(), path, ReadOptions()),
        "schema": lambda path: kbtools.Schema.read(path).relations,
    }
    return readers.get(sample.stem, lambda path: kbtools.load(path).to_arrow().to_pylist())
