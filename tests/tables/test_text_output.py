"""Users' text is never interpreted by a spreadsheet or a terminal."""

import csv
import io
import json
import sys

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbtools
from kbtools import KBToolsError, KnowledgeBase
from kbtools.core.accounting import collect_notices
from kbtools.tables.writers import save_tables

TITLE_SEQUENCE = "\x1b]0;title\x07\x9b"


def read_csv_cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


@given(
    st.lists(
        st.text("=+-@'\",;a1\r\n\t", min_size=1, max_size=5).filter(lambda text: text == text.strip()),
        min_size=1,
        max_size=4,
    )
)
def test_csv_holds_no_formula_and_round_trips(tmp_path, names):
    kb = KnowledgeBase.from_triples((name, "IsA", name) for name in names)
    kbtools.save(kb, tmp_path / "kb.csv")
    cells = [cell for row in read_csv_cells(tmp_path / "kb.csv") for cell in row]
    assert all(cell[0] not in "=+-@" or (cell[0] == "-" and cell[1:].isdigit()) for cell in cells)
    assert list(kbtools.load(tmp_path / "kb.csv")) == list(kb)


@given(st.lists(st.text('",a ', min_size=1, max_size=6).filter(str.strip), min_size=1, max_size=4))
def test_quotes_round_trip_through_tsv(tmp_path, names):
    kb = KnowledgeBase.from_triples((name, "IsA", name) for name in names)
    kbtools.save(kb, tmp_path / "kb.tsv")
    assert list(kbtools.load(tmp_path / "kb.tsv")) == list(kb)


def test_negative_numbers_stay_numbers_in_csv(tmp_path):
    frame = pd.DataFrame({"head": ["-40"], "relation": "IsA", "tail": "-ing", "weight": -1e-07})
    kbtools.save(KnowledgeBase.from_pandas(frame), tmp_path / "kb.csv")
    head, _, tail, weight = read_csv_cells(tmp_path / "kb.csv")[1]
    assert (head, tail, float(weight)) == ("-40", "'-ing", -1e-07)


def test_overlong_cell_is_truncated_in_results_and_refused_in_a_kb(tmp_path):
    with collect_notices() as notices:
        save_tables([pa.table({"text": ["a" * 40_000]})], tmp_path / "results.xlsx")
    assert len(openpyxl.load_workbook(tmp_path / "results.xlsx").active["A2"].value) == 32_767
    assert "Truncated 1 value of text" in str(*notices)
    with pytest.raises(KBToolsError, match="too long for a cell"):
        kbtools.save(KnowledgeBase.from_triples([("a" * 40_000, "IsA", "b")]), tmp_path / "kb.xlsx")


def test_characters_that_the_locale_lacks_are_escaped(run_cli, write_file, monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(buffer := io.BytesIO(), "ascii", write_through=True))
    run_cli("stats", write_file("kb.tsv", "café\tIsA\tplace\n"))
    assert b"caf\\xe9" in buffer.getvalue()


@pytest.mark.parametrize("arguments", [["stats"], ["stats", "--json"], ["export"]])
def test_control_characters_do_not_reach_a_terminal(run_cli, write_file, capsys, monkeypatch, arguments):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    names = [f"{TITLE_SEQUENCE} US", f"{TITLE_SEQUENCE} us"]
    write_file("kb.tsv", f"head\trelation\ttail\t{TITLE_SEQUENCE}\n{names[0]}\t{TITLE_SEQUENCE}r\t{names[1]}\tx\n")
    result = run_cli(*arguments, "kb.tsv")
    for text in (*result, run_cli("export", "kb.tsv", "--around", TITLE_SEQUENCE, fails=True)):
        assert "title" in text
        assert not any(code in text for code in ("\x1b]", "\x07", "\x9b"))
    if "--json" in arguments:
        assert list(json.loads(result.out)["hubs"]) == names
