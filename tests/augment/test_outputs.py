import shutil
from pathlib import Path

import openpyxl
import pytest
from playwright.sync_api import sync_playwright

import kbtools

pytestmark = pytest.mark.usefixtures("without_model_checks")

MARKUP = "</script><img src=x onerror=document.title='run'>"


@pytest.fixture
def augmented_kb(run_cli, write_file):
    write_file("kb.csv", "bee,IsA,insect\npenguin,NotCapableOf,fly\n")
    rows = [
        "bees,HasA,wings",
        "bee,HasA,wing",
        "harp,HasA,pedals",
        "oboe,HasA,keys",
        "penguin,CapableOf,fly",
        f"=1+1,IsA,{MARKUP}",
    ]
    run_cli("augment-kb", "kb.csv", "--triples", write_file("new.csv", "\n".join(rows)), "-o", "one")
    return kbtools.load("one/kb.parquet")


def test_a_run_writes_its_files(augmented_kb, run_cli):
    assert {file.name for file in Path("one").iterdir()} == {
        "kb.parquet",
        "added.tsv",
        "decisions.tsv",
        "silent.tsv",
        "review.xlsx",
        "report.html",
    }
    assert Path("one/decisions.tsv").read_text().split()[:10] == [
        "line",
        "head",
        "relation",
        "tail",
        "verdict",
        "reason",
        "witness",
        "score",
        "source",
        "sentence",
    ]
    assert kbtools.load("one/added.tsv") == augmented_kb - kbtools.load("kb.csv")
    run_cli("augment-kb", "one/kb.parquet", "--triples", "new.csv", "-o", "two")
    assert Path("two/added.tsv").read_text() == "head\trelation\ttail\n"
    assert "not empty" in run_cli("augment-kb", "kb.csv", "--triples", "new.csv", "-o", "one", fails=True)
    assert "also an input" in run_cli(
        "augment-kb", "one/kb.parquet", "--triples", "new.csv", "-o", "one", "--force", fails=True
    )
    run_cli("augment-kb", "one/kb.parquet", "--undo", *augmented_kb.stats()["runs"], "-o", "undone")
    assert kbtools.load("undone/kb.parquet") == kbtools.load("kb.csv")


@pytest.mark.parametrize("file", ["one/review.xlsx", "one/decisions.tsv", "two/decisions.tsv"])
def test_unedited_sheet_changes_nothing(augmented_kb, run_cli, file):
    run_cli("augment-kb", "one/kb.parquet", "--triples", "new.csv", "-o", "two")
    assert kbtools.augment_kb(augmented_kb, reviewed=file).kb == augmented_kb


@pytest.mark.parametrize("kb_path", ["kb.csv", "one/kb.parquet"])
def test_a_review_overrules_edits_and_is_remembered(augmented_kb, run_cli, kb_path):
    workbook = openpyxl.load_workbook("one/review.xlsx")
    rows = {row[1].value: row for row in workbook.active.iter_rows(min_row=2)}
    assert rows["=1+1"][1].data_type == "s"
    assert "rejected" in workbook.active.data_validations.dataValidation[0].formula1
    rows["harp"][0].value = rows["=1+1"][0].value = "Rejected"
    rows["penguin"][0].value = "accepted"
    rows["oboe"][3].value = "double reed"
    workbook.save("reviewed.xlsx")
    run_cli("augment-kb", kb_path, "--reviewed", "reviewed.xlsx", "-o", "two")
    reviewed = kbtools.load("two/kb.parquet")
    assert set(reviewed.filter(generated=True)) == {
        ("bee", "HasA", "wing"),
        ("oboe", "HasA", "double reed"),
        ("penguin", "CapableOf", "fly"),
    }
    assert kbtools.augment_kb(reviewed, triples=[("harps", "HasA", "pedal")]).decisions.verdict.tolist() == ["rejected"]


def test_an_edited_fact_is_not_credited_to_the_model(write_file):
    rows = ["head,relation,tail,verdict,model,score,offered", "harp,HasA,strings,accepted,m,0.9,harp | HasA | keys"]
    rows += ["oboe,HasA,keys,accepted,m,0.9,oboe | HasA | keys"]
    result = kbtools.augment_kb(kbtools.load("sample"), reviewed=write_file("r.csv", "\n".join(rows)))
    assert result.kb.to_arrow()["origin_model"].to_pylist()[-2:] == [None, "m"]


def test_editing_a_duplicate_row_leaves_the_fact_that_it_repeated(augmented_kb, run_cli, write_file):
    run_cli("augment-kb", "one/kb.parquet", "--triples", "new.csv", "-o", "two")
    edited = Path("two/decisions.tsv").read_text().replace("\tpedals\tduplicate", "\tstrings\taccepted")
    reviewed_kb = kbtools.augment_kb(augmented_kb, reviewed=write_file("edited.tsv", edited)).kb
    assert list(reviewed_kb) == [*augmented_kb, ("harp", "HasA", "strings")]


def test_a_review_never_removes_an_original_fact_or_guesses_a_verdict(run_cli, write_file):
    write_file("kb.csv", "bee,IsA,insect\n")
    run_cli(
        "augment-kb",
        "kb.csv",
        "--reviewed",
        write_file("r.csv", "head,relation,tail,verdict\nbee,IsA,insect,rejected"),
        "-o",
        "a",
    )
    assert len(kbtools.load("a/kb.parquet")) == 1
    invalid_sheet = write_file("r.csv", "head,relation,tail,verdict\na,IsA,b,maybe")
    assert 'line 2: the verdict "maybe"' in run_cli(
        "augment-kb", "kb.csv", "--reviewed", invalid_sheet, "-o", "b", fails=True
    )


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH")
def test_the_report_in_a_browser(augmented_kb):
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := Path("one/report.html").resolve().as_uri())
        assert page.locator("tbody tr").count() == 6
        page.click("button.contradiction")
        assert "penguin | NotCapableOf | fly" in page.locator("tbody tr").inner_text()
        page.click("button.accepted")
        page.fill("input", "ONERROR")
        assert MARKUP in page.locator("tbody tr").inner_text()
        assert page.locator("img").count() == 0
        assert requests == [url]
