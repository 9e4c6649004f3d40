"""Review by identity. Runs use only the rule checks, so no model is loaded."""

import json
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.augment.review.coercion import is_unedited
from kbtools.core.accounting import collect_notices

pytestmark = pytest.mark.usefixtures("without_model_checks")

RELEASED = Path(__file__).parents[1] / "released" / "76ccacb"
TURTLE_PREFIXES = "@prefix : <http://example.org/> . @prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . "
CANDIDATES = """head,relation,tail,weight,citation,sentence
tapir,IsA,mammal,2,book B,Tapirs are mammals.
quokka,AtLocation,australia,3,book E,
cat,NotIsA,pet,1,book F,Cats are not pets.
"""


def edit_sheet(source, head, /, target="edited.xlsx", *, action="edit", **cells):
    """Set `cells` in the row of `head`, or in a copy of it, or delete the row."""
    workbook = openpyxl.load_workbook(source)
    sheet = workbook.active
    names = [cell.value for cell in sheet[1]]
    row = next(row for row in sheet.iter_rows(min_row=2) if row[names.index("head")].value == head)
    if action == "delete":
        sheet.delete_rows(row[0].row)
    elif action == "copy":
        sheet.append([cell.value for cell in row])
        row = sheet[sheet.max_row]
    for name, value in cells.items():
        row[names.index(name)].value = value
    workbook.save(target)
    return target


def apply_review(kb, sheet):
    return kbtools.augment_kb(kb, reviewed=sheet)


def describe_kb(kb):
    return kb.to_arrow().to_pylist(), kb.labels.to_pylist(), kb.rejected, kb.reviews


@pytest.fixture
def old_kb():
    return KnowledgeBase.from_triples([("cat", "IsA", "pet")])


@pytest.fixture
def new_kb(old_kb, write_file):
    kbtools.augment_kb(old_kb, triples=write_file("new.csv", CANDIDATES)).save("out")
    return kbtools.load("out/kb.parquet")


@pytest.fixture(params=["old_kb", "new_kb"])
def either_kb(request, new_kb):
    return request.getfixturevalue(request.param)


NAMES = st.sampled_from(["cat", "cats", "Pet", "US", "us", "007", "=1+1", 'a "b"', "a\tb\nc", "é | ü", "TRUE", "null"])
ROWS = st.fixed_dictionaries(
    {"head": NAMES, "relation": st.sampled_from(["IsA", "NotIsA", "Synonym", "likes"]), "tail": NAMES},
    optional={
        "weight": st.floats(0, 9),
        "score": st.floats(0, 1),
        "note": NAMES | st.integers(0, 9),
        "sentence": NAMES,
    },
)


@settings(max_examples=15)
@given(rows=st.lists(ROWS, min_size=1, max_size=8))
def test_unedited_sheet_turns_the_old_kb_into_the_new_one_exactly(old_kb, write_file, rows):
    result = kbtools.augment_kb(old_kb, triples=write_file("new.jsonl", "\n".join(map(json.dumps, rows))))
    result.save("out", force=True)
    for sheet in ("out/review.xlsx", "out/decisions.tsv"):
        assert describe_kb(apply_review(old_kb, sheet).kb) == describe_kb(result.kb)
        assert describe_kb(apply_review(result.kb, sheet).kb) == describe_kb(result.kb)


def test_edited_and_overruled_rows_keep_their_columns(either_kb):
    sheet = edit_sheet(edit_sheet("out/review.xlsx", "tapir", tail="ungulate"), "cat", verdict="accepted")
    facts = apply_review(either_kb, sheet).kb.filter(generated=True).to_pandas()
    assert set(facts[["tail", "weight", "citation"]].itertuples(index=False, name=None)) == {
        ("ungulate", 2, "book B"),
        ("australia", 3, "book E"),
        ("pet", 1, "book F"),
    }


def test_second_edit_replaces_the_first_and_repeating_it_changes_nothing(either_kb):
    first = apply_review(either_kb, edit_sheet("out/review.xlsx", "tapir", tail="herbivore"))
    first.save("first")
    for source in ("edited.xlsx", "first/review.xlsx"):
        second_kb = apply_review(first.kb, edit_sheet(source, "tapir", "second.xlsx", tail="ungulate")).kb
        assert list(second_kb.filter(nodes=["tapir"])) == [("tapir", "IsA", "ungulate")]
        assert describe_kb(apply_review(second_kb, "second.xlsx").kb) == describe_kb(second_kb)


@pytest.mark.parametrize("tail", ["Australia", "pets"])
def test_typed_spelling_is_kept(either_kb, tail):
    reviewed_kb = apply_review(either_kb, edit_sheet("out/review.xlsx", "quokka", tail=tail)).kb
    assert list(reviewed_kb.filter(nodes=["quokka"])) == [("quokka", "AtLocation", tail)]


def test_undo_reverts_a_review(either_kb):
    sheet = edit_sheet(edit_sheet("out/review.xlsx", "tapir", verdict="rejected"), "quokka", action="copy", tail="zoo")
    result = apply_review(either_kb, sheet)
    kbtools.save(result.kb, "reviewed.parquet")
    reviewed_kb = kbtools.load("reviewed.parquet")
    assert {triple.tail for triple in reviewed_kb} == {"pet", "australia", "zoo"}
    assert result.run in reviewed_kb.stats()["runs"]
    restored_kb = kbtools.undo(reviewed_kb, result.run)
    assert (restored_kb, restored_kb.rejected, restored_kb.reviews) == (either_kb, (), {})
    assert sorted(restored_kb.weights) == sorted(either_kb.weights)


def test_reviews_of_one_fact_are_undone_in_reverse_order(new_kb):
    first = apply_review(new_kb, edit_sheet("out/review.xlsx", "tapir", tail="herbivore"))
    second = apply_review(first.kb, edit_sheet("out/review.xlsx", "tapir", tail="ungulate"))
    with pytest.raises(KBToolsError, match=f"later review {second.run}"):
        kbtools.undo(second.kb, first.run)
    assert kbtools.undo(kbtools.undo(second.kb, second.run), first.run) == new_kb


def test_deleted_row_and_overruled_rejection_are_reported(new_kb):
    rejecting_kb = apply_review(new_kb, edit_sheet("out/review.xlsx", "tapir", verdict="rejected")).kb
    with collect_notices() as notices:
        reviewed_kb = apply_review(rejecting_kb, edit_sheet("out/review.xlsx", "quokka", action="delete")).kb
    assert (reviewed_kb, reviewed_kb.rejected) == (new_kb, ())
    assert "lacks 1 row" in str(notices[0])
    assert "overrules 1 earlier rejection: tapir | IsA | mammal" in str(notices[1])


def test_sheet_of_another_kb_is_refused_and_one_of_an_extended_kb_is_not(old_kb, new_kb):
    other_kb = KnowledgeBase.from_triples([("oak", "IsA", "tree")])
    with pytest.raises(KBToolsError, match="made for another KB"):
        apply_review(other_kb, "out/review.xlsx")
    assert apply_review(old_kb | other_kb, "out/review.xlsx").kb == new_kb | other_kb


@pytest.mark.parametrize("record", ["text", "v1_AAAA", "v1_eJyLjgUAARUAuQ=="])
def test_damaged_record_is_refused(new_kb, record):
    with pytest.raises(KBToolsError, match=r"line \d: the record is damaged"):
        apply_review(new_kb, edit_sheet("out/review.xlsx", "tapir", record=record))


def test_iris_and_literal_types_survive_review(write_file):
    turtle = ':FR rdfs:label "Paris" ; :in :France . :TX rdfs:label "Paris" ; :in :Texas .'
    kb = kbtools.load(write_file("kb.ttl", TURTLE_PREFIXES + turtle))
    candidates = write_file("new.ttl", TURTLE_PREFIXES + ':TX rdfs:label "Paris" ; :population 24171 .')
    result = kbtools.augment_kb(kb, triples=candidates)
    result.save("out")
    assert describe_kb(apply_review(kb, "out/review.xlsx").kb) == describe_kb(result.kb)
    fact = apply_review(result.kb, edit_sheet("out/review.xlsx", "Paris", tail=25000)).kb.to_arrow().to_pylist()[-1]
    assert fact["head_term"] == "<http://example.org/TX>"
    assert fact["tail_term"] == '"25000"^^<http://www.w3.org/2001/XMLSchema#integer>'

    rejecting_kb = apply_review(result.kb, edit_sheet("out/review.xlsx", "Paris", verdict="rejected")).kb
    assert kbtools.augment_kb(rejecting_kb, triples=candidates).counts == {"rejected": 1}
    assert kbtools.augment_kb(rejecting_kb, triples=[("http://example.org/FR", "population", "24171")]).added
    with pytest.raises(KBToolsError, match='several resources are called "paris"'):
        apply_review(kb, edit_sheet("out/review.xlsx", "Paris", head="paris"))


def test_value_longer_than_a_cell_survives_review(old_kb, write_file):
    text = "".join(chr(0x4E00 + index * index % 20_011) for index in range(40_000))
    result = kbtools.augment_kb(
        old_kb, triples=write_file("new.csv", f"head,relation,tail,note\ncat,says,{text},{text[::-1]}")
    )
    result.save("out")
    assert describe_kb(apply_review(old_kb, "out/review.xlsx").kb) == describe_kb(result.kb)


@pytest.mark.parametrize(
    ("original", "resaved", "edited"),
    [
        ("007", "7", "8"),
        ("1.50", "1.5", "1.51"),
        ("50%", "0.5", "5%"),
        ("12345678901234567890", "1.23457E+19", "12345678901234"),
        ("true", "TRUE", "false"),
        ("1/2", "02-Jan", "1/3"),
        ("2020-03-04", "3/4/2020", "2020-04-03"),
        ("2020-03-04", "2020-03-04 00:00:00", "3/5/2020"),
        ("MARCH1", "1-Mar", "MARCH2"),
        ("-ing", "#NAME?", "-ed"),
        ("=1+1", "2", "=1+2"),
    ],
)
def test_spreadsheet_coercion_is_no_edit(original, resaved, edited):
    assert is_unedited(resaved, original)
    assert not is_unedited(edited, original)


def test_resaved_decisions_change_nothing(old_kb, write_file):
    result = kbtools.augment_kb(old_kb, triples=[("SEPT2", "has code", "007")])
    result.save("out")
    text = Path("out/decisions.tsv").read_text().replace("\tSEPT2\t", "\t2-Sep\t").replace("\t007\t", "\t7\t")
    assert describe_kb(apply_review(result.kb, write_file("resaved.tsv", text.encode("utf-16"))).kb) == describe_kb(
        result.kb
    )


def test_reviewed_facts_are_exported_as_training_pairs(new_kb, run_cli):
    sheet = edit_sheet("out/review.xlsx", "tapir", tail="mammals")
    run_cli("augment-kb", "out/kb.parquet", "--reviewed", sheet, "--pairs", "pairs.tsv", "-o", "final")
    (pair,) = kbtools.read_sentence_pairs("pairs.tsv")
    assert (pair.sentence, pair.triples) == ("Tapirs are mammals.", [("tapir", "IsA", "mammals")])


def test_released_sheets_apply():
    run_kb = kbtools.load(RELEASED / "run/kb.parquet")
    assert describe_kb(apply_review(run_kb, RELEASED / "run/review.xlsx").kb) == describe_kb(run_kb)
    assert apply_review(kbtools.load(RELEASED / "base.parquet"), RELEASED / "run/review.xlsx").kb == run_kb
    result = apply_review(run_kb, RELEASED / "reviewed.tsv")
    expected_kb = kbtools.load(RELEASED / "reviewed.parquet")
    expected_rows = list(map(json.loads, (RELEASED / "reviewed.expected.jsonl").read_text().splitlines()))
    assert result.kb.to_arrow().to_pylist() == expected_kb.to_arrow().to_pylist() == expected_rows
    assert result.kb.rejected == expected_kb.rejected == (("goat", "CapableOf", "eat hay"),)
    assert kbtools.undo(result.kb, result.run) == run_kb
    candidates = [("goats", "CapableOf", "eating hay"), ("Ada", "BornIn", "Paris")]
    assert kbtools.augment_kb(expected_kb, triples=candidates).counts == {"rejected": 1, "contradiction": 1}
