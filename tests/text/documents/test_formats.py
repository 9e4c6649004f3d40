"""One text gives the same sentences, headings and sections in every format."""

import csv
import json
from pathlib import Path
from random import Random

import openpyxl
import pandas as pd
import pytest

import kbtools

INPUTS = Path(__file__).parent / "inputs"
SENTENCES = [
    "Otters are mammals.",
    "They live in rivers, lakes and estuaries across most of Europe, Asia and North America.",
    "Dr. J. R. Whitfield described the well-known species in 1911.",
    "An adult weighs approx. 9 kg, and eats about 1.5 kg of fish a day.",
    "Is the fur waterproof?",
    'Trappers called it "soft gold".',
    "Oranges are rich in vitamin C.",
    "The U.S. Fish and Wildlife Service protects several populations (e.g. those of California).",
    "It hunts at night, when eels, crayfish and frogs leave their shelters and move along the river bed to feed.",
]
HEADINGS = ["Otters", "Diet and habitat", "Feeding habits", "The Sea Otter"]
ITEMS = [
    "roots",
    "dry grass",
    "Reeds",
    "branches that floods have left along the undercut banks of slow lowland rivers",
]
TABLE = [["Name", "Type", "Habitat"], ["Otter", "mammal", "rivers"], ["Heron", "", "marshes"], ["Eel", "fish", ""]]
ROWS = ["Otter; Type: mammal; Habitat: rivers", "Heron; Habitat: marshes", "Eel; Type: fish"]


def generate_document(random):
    """A document, and the text, heading and section of each of its sentences."""
    document = []
    expected = []
    for section, heading in enumerate(random.sample(HEADINGS, 3)):
        document.append(("heading", heading))
        texts = []
        for _ in range(random.randint(1, 2)):
            sentences = random.sample(SENTENCES, random.randint(1, 5))
            document.append(("paragraph", " ".join(sentences)))
            texts += sentences
        if random.random() < 0.5:
            items = random.sample(ITEMS, 3)
            document += [("paragraph", "A den is made of:"), ("list", items)]
            texts += ["A den is made of:", *items]
        if random.random() < 0.5:
            document.append(("table", TABLE))
            texts += ROWS
        expected += [(text, heading, section) for text in texts]
    return document, expected


def read_contexts(path):
    return [(sentence.text, sentence.heading, sentence.section) for sentence in kbtools.read_sentences([path])]


@pytest.mark.parametrize("extension", [".txt", ".md", ".html", ".docx", ".pdf"])
def test_generated_documents_read_back(write_file, renderers, extension):
    for seed in range(40):
        document, expected = generate_document(Random(seed))
        assert read_contexts(write_file(f"guide{extension}", renderers[extension](document))) == expected, seed


def test_generated_two_column_pdfs_read_back(write_file, renderers):
    for seed in range(40):
        document, expected = generate_document(Random(seed))
        pdf = renderers[".pdf"](document, column_count=2, lines_per_column=16)
        assert read_contexts(write_file("guide.pdf", pdf)) == expected, seed


@pytest.mark.parametrize("name", ["libreoffice.pdf", "libreoffice.docx", "chromium.pdf"])
def test_other_programs_files_equal_their_markdown_source(name):
    expected = read_contexts(INPUTS / "guide.md")
    assert ("Otter; Type: mammal; Habitat: rivers, lakes", "Otters", 0) in expected
    assert read_contexts(INPUTS / name) == expected


def test_plain_text_that_libreoffice_saved_as_docx_is_not_code():
    assert len(read_contexts(INPUTS / "plain_text.docx")) == 3


@pytest.mark.parametrize(
    ("extension", "first_row"), [(".csv", 2), (".tsv", 2), (".jsonl", 1), (".parquet", 1), (".xlsx", 2)]
)
def test_each_row_of_a_text_column_is_a_section(write_file, extension, first_row):
    texts = [" ".join(SENTENCES[:2]), f"{SENTENCES[5]}\n\n{SENTENCES[3]}", SENTENCES[6]]
    frame = pd.DataFrame({"id": [7, 8, 9], "title": ["Otter", "Fur", "Orange"], "summary": texts})
    path = write_file(f"rows{extension}", "")
    match extension:
        case ".csv" | ".tsv":
            frame.to_csv(path, index=False, sep="," if extension == ".csv" else "\t", quoting=csv.QUOTE_MINIMAL)
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, frame.to_dict("records"))))
        case ".parquet":
            frame.to_parquet(path)
        case ".xlsx":
            frame.to_excel(path, index=False)
    sentences = kbtools.read_sentences([path])
    assert [(s.text, s.heading, s.section, s.line - first_row) for s in sentences] == [
        (SENTENCES[0], "Otter", 0, 0),
        (SENTENCES[1], "Otter", 0, 0),
        (SENTENCES[5], "Fur", 1, 1),
        (SENTENCES[3], "Fur", 1, 1),
        (SENTENCES[6], "Orange", 2, 2),
    ]
    assert sentences[0].format_location() == f"rows{extension}, row {first_row}"


def test_text_column_is_required_only_where_ambiguous(write_file):
    path = write_file("a.csv", "question,answer\nWhat do otters eat?,Otters eat fish.\n")
    with pytest.raises(kbtools.KBToolsError, match=r'"question", "answer".*text_column \(--text-column\)'):
        kbtools.read_sentences([path])
    assert [sentence.text for sentence in kbtools.read_sentences([path], text_column="Answer")] == ["Otters eat fish."]
    with pytest.raises(kbtools.KBToolsError, match='no column "body"'):
        kbtools.read_sentences([path], text_column="body")
    with pytest.raises(kbtools.KBToolsError, match="--triples"):
        kbtools.read_sentences([write_file("kb.tsv", "otter\tIsA\tmammal\nbee\tIsA\tinsect\n")])


@pytest.mark.parametrize(
    "content",
    [
        'text\n"Otters eat fish, crabs and eels."\nBees sting.\n',
        "text\nOtters eat fish, crabs and eels.\nBees sting.\n",
        '"Otters eat fish, crabs and eels."\nBees sting.\n',
        '1,"Otters eat fish, crabs and eels."\n2,Bees sting.\n',
        "id;text\n1;Otters eat fish, crabs and eels.\n2;Bees sting.\n",
    ],
)
def test_csv_variants_lose_no_text(write_file, content):
    texts = [sentence.text for sentence in kbtools.read_sentences([write_file("a.csv", content)])]
    assert texts == ["Otters eat fish, crabs and eels.", "Bees sting."]


def test_unquoted_separator_in_a_text_cell_is_an_error(write_file):
    with pytest.raises(kbtools.KBToolsError, match="line 3: found 3 fields"):
        kbtools.read_sentences([write_file("a.csv", "id,text\n1,Bees sting.\n2,Otters eat fish, and eels.\n")])


def test_sheets_without_text_are_reported(write_file, caplog):
    workbook = openpyxl.Workbook()
    for row in (["x", "y"], [1, 2]):
        workbook.active.append(row)
    sheet = workbook.create_sheet("notes")
    for row in (["id", "text"], [1, "Bees sting."], [2, None]):
        sheet.append(row)
    workbook.save(path := write_file("a.xlsx", ""))
    assert [sentence.format_location() for sentence in kbtools.read_sentences([path])] == ["a.xlsx, sheet 2, row 2"]
    assert "1 sheet" in caplog.text
    assert "1 row" in caplog.text


def test_command_reads_the_chosen_text_column(run_cli, write_file):
    write_file("a.csv", "question,answer\nWhat are otters?,Otters are mammals.\n")
    assert "--text-column" in run_cli("augment-kb", "sample", "--text", "a.csv", "-o", "out", fails=True)
    run_cli("augment-kb", "sample", "--text", "a.csv", "--text-column", "answer", "-o", "out")
    assert "otter\tIsA\tmammal" in Path("out/added.tsv").read_text()
