"""The cells of a delimited file or a sheet, before any row is taken for a header."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import SupportsIndex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.arrow import BoolArray, IntArray, to_mask
from kbtools.core.errors import InputError

SAMPLE_ROW_COUNT = 200
ROW_TYPE = pa.list_(pa.string())

type RowBatch = tuple[pa.ListArray, IntArray]  # Rows and their line numbers.


@dataclass(frozen=True)
class Cells:
    """The non-empty rows, as lists of trimmed strings."""

    source: str
    rows: pa.ChunkedArray
    lines: IntArray
    widths: IntArray  # Up to each row's last non-empty cell.
    separator: str = ""  # Empty for a sheet.

    @classmethod
    def from_batches(cls, source: Path, batches: Iterable[RowBatch], separator: str = "") -> Cells:
        """Only one batch at a time is held in its untrimmed form."""
        chunks = []
        line_chunks = [np.empty(0, np.int32)]
        width_chunks = [np.empty(0, np.int32)]
        for rows, line_numbers in batches:
            values = pc.utf8_trim_whitespace(rows.values)
            offsets = rows.offsets.to_numpy()
            filled_indices = np.flatnonzero(to_mask(pc.not_equal(values, "")))
            row_indices = pc.list_parent_indices(rows).to_numpy()[filled_indices]
            widths = np.zeros(len(rows), np.int64)
            np.maximum.at(widths, row_indices, filled_indices - offsets[row_indices] + 1)
            chunks.append(pa.ListArray.from_arrays(offsets, values).filter(widths > 0))
            line_chunks.append(line_numbers[widths > 0].astype(np.int32))
            width_chunks.append(widths[widths > 0].astype(np.int32))
        all_rows = pa.chunked_array(chunks, ROW_TYPE)
        return cls(str(source), all_rows, np.concatenate(line_chunks), np.concatenate(width_chunks), separator)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def first_rows(self) -> list[list[str]]:
        """The first `SAMPLE_ROW_COUNT` rows, without trailing empty cells."""
        rows = self.rows[:SAMPLE_ROW_COUNT].to_pylist()
        return [row[:width] for row, width in zip(rows, self.widths, strict=False)]

    def skip(self, row_count: int) -> Cells:
        """Return the rows after the first `row_count`, without copying them."""
        return replace(self, rows=self.rows[row_count:], lines=self.lines[row_count:], widths=self.widths[row_count:])

    def filter(self, mask: BoolArray) -> Cells:
        if mask.all():
            return self
        return replace(self, rows=self.rows.filter(mask), lines=self.lines[mask], widths=self.widths[mask])

    def omit(self, mask: BoolArray, reason: str) -> Cells:
        """Remove the rows that `mask` marks, and report them with `reason`."""
        report_omitted(self.source, mask.sum(), "row", f"{reason} (line {format_examples(self.lines[mask])})")
        prefix_length = int(mask.sum())
        return self.skip(prefix_length) if mask[:prefix_length].all() else self.filter(~mask)

    def make_error(self, row_index: SupportsIndex, problem: str) -> InputError:
        return InputError(self.source, problem, int(self.lines[int(row_index)]))

    def get_column(self, index: int) -> pa.ChunkedArray:
        """Return the cell at `index` of each row. An empty or absent cell is null."""
        chunks = []
        for rows in self.rows.chunks:
            offsets = rows.offsets.to_numpy()
            cells = rows.values.take(pa.array(offsets[:-1] + index, mask=np.diff(offsets) <= index))
            chunks.append(pc.if_else(pc.equal(cells, ""), None, cells))
        return pa.chunked_array(chunks, pa.string())

    def find_filled_columns(self) -> list[int]:
        """Return the indices of the columns that have a non-empty cell."""
        indices: set[int] = set()
        for rows in self.rows.chunks:
            offsets = rows.offsets.to_numpy()
            column_indices = np.arange(offsets[0], offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
            indices.update(np.flatnonzero(np.bincount(column_indices[to_mask(pc.not_equal(rows.flatten(), ""))])))
        return sorted(map(int, indices))


def format_value(value: object) -> str:
    """Return a typed value as a spreadsheet shows it: 12, not 12.0."""
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)
