"""Reviewing a run in report.html, in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import kbtools

pytestmark = [
    pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on the PATH"),
    pytest.mark.usefixtures("without_model_checks"),
]
CANDIDATES = """head,relation,tail,sentence,citation
harp,HasA,pedal,Harps have pedals.,book A
oboe,HasA,keys,Oboes have keys.,book B
penguin,CapableOf,fly,Penguins fly.,book C
007,IsA,=spy,,book D
"""


@pytest.fixture
def page(run_cli, write_file):
    write_file("kb.csv", "bee,IsA,insect\npenguin,NotCapableOf,fly\n")
    run_cli("augment-kb", "kb.csv", "--triples", write_file("new.csv", CANDIDATES), "-o", "out")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(Path("out/report.html").resolve().as_uri())
        yield page


def press_on_row(page, text, key):
    page.locator("tbody tr", has_text=text).focus()
    page.keyboard.press(key)


def save_review(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("review.jsonl")
    return "review.jsonl"


def test_keyboard_review_survives_a_reload_and_applies(page, run_cli):
    assert page.locator("tbody tr", has_text="harp").locator("mark").all_inner_texts() == ["Harps", "pedals"]
    press_on_row(page, "harp", "r")
    press_on_row(page, "Penguins", "a")
    press_on_row(page, "007", "r")
    press_on_row(page, "007", "u")
    press_on_row(page, "oboe", "e")
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("double reed")
    page.keyboard.press("Enter")
    page.reload()
    assert page.inner_text("#progress") == "3 of 4 reviewed"

    run_cli("augment-kb", "out/kb.parquet", "--reviewed", save_review(page), "-o", "final")
    final = kbtools.load("final/kb.parquet")
    expected = {("oboe", "HasA", "double reed"), ("penguin", "CapableOf", "fly"), ("007", "IsA", "=spy")}
    assert set(final - kbtools.load("kb.csv")) == expected
    assert set(final.rejected) == {("harp", "HasA", "pedal")}
    assert "book B" in run_cli("export", "final/kb.parquet").out


def test_unedited_review_reproduces_the_run(page, run_cli):
    run_cli("augment-kb", "kb.csv", "--reviewed", save_review(page), "-o", "final")
    assert run_cli("export", "final/kb.parquet").out == run_cli("export", "out/kb.parquet").out
