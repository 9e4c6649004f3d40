"""The workbook in which a person reviews a run."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.augment.decisions import Verdict
from kbtools.core.output import open_atomic_file
from kbtools.tables.workbook import CELL_CHARACTERS, write_workbook

COLUMN_WIDTHS = {
    "verdict": 15,
    "head": 24,
    "relation": 16,
    "tail": 32,
    "score": 8,
    "sentence": 56,
    "reason": 42,
    "witness": 42,
    "nearest": 42,
    "source": 24,
    "line": 7,
    "model": 12,
    "offered": 42,
    "page": 7,
    "id": 15,
}


def write_review_sheet(decisions: pa.Table, path: Path) -> None:
    """Doubtful rows come first. A triple that a reviewer has already rejected is not offered again."""
    table = decisions.filter(pc.field("verdict") != Verdict.REJECTED.value).sort_by([("doubt", "descending")])
    # Text that exceeds a cell is truncated. The record holds all of it, and continues in further hidden columns.
    columns = {name: table[name] for name in COLUMN_WIDTHS}
    record_length = pc.max(pc.utf8_length(table["record"])).as_py() or 1
    for part, start in enumerate(range(0, record_length, CELL_CHARACTERS), 1):
        name = "record" if part == 1 else f"record_{part}"
        columns[name] = pc.utf8_slice_codeunits(table["record"], start, start + CELL_CHARACTERS)
    widths = dict.fromkeys(columns, 0) | COLUMN_WIDTHS
    with open_atomic_file(path) as stream:
        write_workbook([pa.table(columns)], stream, widths, {"verdict": list(map(str, Verdict))})
