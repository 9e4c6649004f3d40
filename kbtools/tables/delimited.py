"""Parsing TSV, CSV and other delimited text, one block at a time."""

import csv
import io
import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import IntArray, map_matching
from kbtools.core.errors import InputError
from kbtools.core.files import MAX_TEXT_GIGABYTES, buffer_pipes, iter_text_blocks
from kbtools.tables.cells import ROW_TYPE, SAMPLE_ROW_COUNT, Cells, RowBatch

SEPARATORS = "\t;,|"
# pandas and spreadsheets quote a TSV cell that holds a quotation mark or a comma. Other quotes are part of the value.
QUOTED_TSV_CELL_PATTERN = r'^"(?:[^"]|"")*(?:""|,)(?:[^"]|"")*"$'
# In CSV, an apostrophe precedes text that a spreadsheet would evaluate.
FORMULA_PATTERN = r"'*[-+=@]"
_FULLY_QUOTED_TSV_LINE = re.compile(r'\s*"(?:[^"\t]|"")*"(\t"(?:[^"\t]|"")*")+(\t[\d.]+)*(?![^\r\n])')
_QUOTED_CSV_FIELD = re.compile(r'(?<=[,;|])"(?:[^"]++|"")*+"(?![^,;|\r\n])|(?<![^\r\n])"(?:[^"]++|"")*+"(?=[,;|])')


def read_delimited(path: Path, encoding: str | None, min_field_count: int) -> Cells:
    """Detect the separator and the quoting of `path`, whose rows are expected to have `min_field_count` fields."""
    with buffer_pipes():
        with closing(iter_text_blocks(path, encoding, translate_newlines=False)) as blocks:
            prefix = next(blocks, "")[:1_000_000]
        separator = _detect_separator(prefix, min_field_count)
        # Where lines end in a bare line feed, a carriage return between quotes is part of a value.
        translate_newlines = not re.match(r"[^\r\n]*\n", prefix)

        def parse_quoted() -> Cells:
            return Cells.from_batches(path, _parse_quoted(path, encoding, separator, translate_newlines), separator)

        if separator != "\t" or _FULLY_QUOTED_TSV_LINE.match(prefix):
            cells = parse_quoted()
        else:
            cells = Cells.from_batches(path, _split_at_tabs(path, encoding), separator)
            # A quoted cell that holds a tab or a line break shows as irregular rows.
            if (irregular_count := _count_irregular_rows(cells)) and _has_unclosed_quote(cells):
                with suppress(InputError):
                    quoted_cells = parse_quoted()
                    cells = quoted_cells if _count_irregular_rows(quoted_cells) < irregular_count else cells
    if not len(cells):
        raise InputError(path, "the file is empty.")
    return cells


def _detect_separator(text: str, min_field_count: int) -> str:
    """Return the separator that gives most lines of `text` the same number of fields, at least `min_field_count`."""
    all_lines = re.findall(r"[^\r\n]+", _QUOTED_CSV_FIELD.sub("field", text))
    lines = list(islice(filter(str.strip, all_lines), SAMPLE_ROW_COUNT))
    if 2 * sum("\t" in line for line in lines) >= len(lines):
        return "\t"  # Unlike the other separators, tabs are rare inside values.

    def score_separator(separator: str) -> tuple[bool, int]:
        unquoted_lines = lines if separator == "\t" else [re.sub(r'"[^"]*"', "", line) for line in lines]
        frequencies = np.bincount([line.count(separator) + 1 for line in unquoted_lines])  # [field count]
        is_sufficient = 2 * int(frequencies[min_field_count:].sum()) > len(lines)
        return is_sufficient, int(frequencies[min_field_count if is_sufficient else 2 :].max(initial=0))

    return max(SEPARATORS, key=score_separator)


def _split_block(block: str, separator: str) -> RowBatch:
    """Split at every line feed and separator. Line numbers are relative to `block`."""
    rows = pc.split_pattern(pc.split_pattern(pa.array([block.removesuffix("\n")]), "\n").values, separator)
    return rows, np.arange(1, len(rows) + 1)


def _map_cells(rows: pa.ListArray, pattern: str, function: Callable[[str], str]) -> pa.ListArray:
    return pa.ListArray.from_arrays(rows.offsets, map_matching(rows.values, pattern, function))


def _split_at_tabs(path: Path, encoding: str | None) -> Iterator[RowBatch]:
    line_count = 0
    for block in iter_text_blocks(path, encoding):
        rows, line_numbers = _split_block(block, "\t")
        if '"' in block:
            rows = _map_cells(rows, QUOTED_TSV_CELL_PATTERN, lambda cell: cell[1:-1].replace('""', '"'))
        yield rows, line_count + line_numbers
        line_count += len(rows)


def _parse_quoted(path: Path, encoding: str | None, separator: str, translate_newlines: bool) -> Iterator[RowBatch]:
    csv.field_size_limit(max(MAX_TEXT_GIGABYTES * 10**9, csv.field_size_limit()))
    blocks = iter_text_blocks(path, encoding, translate_newlines=translate_newlines)
    line_count = 0
    for block in blocks:
        if '"' in block or "\r" in block:
            rows, line_numbers, block_line_count = _parse_records(block, blocks, separator, path, line_count)
        else:
            rows, line_numbers = _split_block(block, separator)
            block_line_count = len(rows)
        if separator != "\t":
            rows = _map_cells(rows, f"^'{FORMULA_PATTERN}", lambda cell: cell[1:])
        yield rows, line_count + line_numbers
        line_count += block_line_count


def _parse_records(
    block: str, next_blocks: Iterator[str], separator: str, path: Path, line_offset: int
) -> tuple[pa.ListArray, IntArray, int]:
    """Return the records of `block`, their line numbers and the line count.

    If a quoted value continues past the end of `block`, the next of `next_blocks` is consumed too.
    """
    records = []
    end_lines = [0]

    def iter_lines() -> Iterator[str]:
        yield from io.StringIO(block, newline="")
        while reader.line_num > end_lines[-1] and (next_block := next(next_blocks, "")):
            yield from io.StringIO(next_block, newline="")

    reader = csv.reader(iter_lines(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for record in reader:
            records.append(record)
            end_lines.append(reader.line_num)
    except csv.Error as error:
        problem = "a quoted value doesn't end where it should. Write a quotation mark inside one as two."
        raise InputError(path, problem, line_offset + end_lines[-1] + 1) from error
    return pa.array(records, ROW_TYPE), np.array(end_lines[:-1]) + 1, end_lines[-1]


def _count_irregular_rows(cells: Cells) -> int:
    """Return how many rows differ from the most frequent field count. A single field is never regular."""
    return len(cells) - int(np.bincount(pc.list_value_length(cells.rows).to_numpy())[2:].max(initial=0))


def _has_unclosed_quote(cells: Cells) -> bool:
    return any(pc.match_substring_regex(rows.values, r'^"(?:[^"]|"")*$').true_count for rows in cells.rows.chunks)
