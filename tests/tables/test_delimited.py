import csv
import io
import random

import pytest

from kbtools import KBToolsError
from kbtools.tables.delimited import read_delimited


@pytest.mark.parametrize("block_size", [40, 100, 10_000])
@pytest.mark.parametrize("line_terminator", ["\n", "\r\n", "\r"])
def test_rows_and_line_numbers_do_not_depend_on_the_block_size(write_file, monkeypatch, block_size, line_terminator):
    monkeypatch.setattr("kbtools.core.files.BLOCK_SIZE", block_size)
    rng = random.Random(0)
    values = [*["bee"] * 20, "a, b", 'say "hi"', "many\n" * 30 + "lines"]
    rows = [["head", "relation", "tail"]] * 3 + [rng.choices(values, k=3) for _ in range(100)]
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator=line_terminator).writerows(rows)
    cells = read_delimited(write_file("kb.csv", buffer.getvalue()), None, 3)
    assert cells.rows.to_pylist() == rows
    assert cells.lines[-1] == len(rows) + str(rows[:-1]).count("many")


def test_decoding_error_names_its_line_in_a_later_block(write_file, monkeypatch):
    monkeypatch.setattr("kbtools.core.files.BLOCK_SIZE", 100)
    with pytest.raises(KBToolsError, match=r"line 5001.*--encoding"):
        read_delimited(write_file("kb.csv", b"a,b,c\n" * 5000 + b"caf\xe9,b,c\n"), None, 3)
