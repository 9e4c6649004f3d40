"""The options of a reader, and its result: every row of the input, with its line number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, SupportsIndex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.arrow import BoolArray, IntArray, decode_dictionaries, to_mask, to_string_array
from kbtools.core.errors import InputError, require
from kbtools.core.files import StrPath, to_path
from kbtools.kb.schema import Schema
from kbtools.language.names import ROLES, Triple
from kbtools.tables.records import concatenate_tables

TERM_COLUMNS = ("head_term", "relation_term", "tail_term")
LABEL_COLUMN = "\ttruth"  # Whether each row is true. Cells are trimmed, so no header can have this name.
NO_LABELS = pa.schema({"subject": pa.string(), "label": pa.string()}).empty_table()


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    columns: str | Sequence[str] | None = None  # "tail,-,head,relation", or "head=From,tail=To".
    language: str = "en"  # Of ConceptNet URIs: one code, several joined by commas, or "all".
    schema: Schema = field(default_factory=Schema)
    expects_labels: bool = False  # Take a 0/1 column for truth labels, and keep the false rows.

    def __post_init__(self) -> None:
        require(isinstance(self.encoding, str | None), f"encoding must be a string, got {self.encoding!r}.")
        require(isinstance(self.language, str), f'language must be a string such as "en,fr", got {self.language!r}.')

    @classmethod
    def of(cls, schema: Schema | StrPath | None = None, **options: Any) -> ReadOptions:
        """Like the constructor, but `schema` may be the path of a TOML file."""
        if not isinstance(schema, Schema):
            schema = Schema.read(to_path("schema", schema)) if schema else Schema()
        return cls(schema=schema, **options)


@dataclass(frozen=True)
class TripleTable:
    """Rows of triples, with duplicates, and the metadata that came with them."""

    source: str
    table: pa.Table
    lines: IntArray | None = None  # None if the input has no lines.
    labels: pa.Table = field(default_factory=lambda: NO_LABELS)  # rdfs:label statements, as terms.
    schema: Schema = field(default_factory=Schema)
    rejected: tuple[Triple, ...] = ()  # Triples that a reviewer rejected, which are not proposed again.
    reviews: dict[str, Any] = field(default_factory=dict)  # By run, the JSON that `undo` needs to revert a review.
    is_native: bool = False  # The rows of a saved knowledge base, which are facts as they stand.

    @property
    def line_numbers(self) -> IntArray:
        """Each row's line number, or else its 1-based index."""
        return np.arange(1, len(self.table) + 1) if self.lines is None else self.lines

    def make_error(self, row_index: SupportsIndex, problem: str) -> InputError:
        """Return an error that locates the row."""
        if self.lines is None:
            return InputError(f"{self.source}, row {int(row_index) + 1}", problem)
        return InputError(self.source, problem, int(self.lines[int(row_index)]))

    def filter(self, mask: BoolArray) -> TripleTable:
        if mask.all():
            return self
        return replace(self, table=self.table.filter(mask), lines=self.line_numbers[mask])

    def omit(self, mask: BoolArray, reason: str) -> TripleTable:
        """Remove the rows that `mask` marks, and report them with `reason`."""
        locations = f"{'row' if self.lines is None else 'line'} {format_examples(self.line_numbers[mask])}"
        report_omitted(self.source, np.count_nonzero(mask), "row", f"{reason} ({locations})")
        return self.filter(~mask)

    def drop_negatives(self) -> TripleTable:
        """Remove `LABEL_COLUMN` and the rows that it marks as false."""
        if LABEL_COLUMN not in self.table.column_names:
            return self
        is_false = to_mask(pc.is_in(self.table[LABEL_COLUMN], to_string_array(["0", "-1"])))
        return replace(self, table=self.table.drop_columns([LABEL_COLUMN])).omit(is_false, "marked as false")

    def with_columns(self, **columns: pa.Array) -> TripleTable:
        """Replace or append `columns`."""
        existing_columns = dict(zip(self.table.column_names, self.table.columns, strict=True))
        return replace(self, table=pa.table(existing_columns | columns))

    def rename_columns(self, name_by_role: Mapping[str, str]) -> TripleTable:
        """Name each column of `name_by_role` after its role."""
        return replace(self, table=self.table.rename_columns({name: role for role, name in name_by_role.items()}))

    def column(self, name: str) -> list[Any]:
        return decode_dictionaries(self.table.select([name]))[name].to_pylist()

    def triples(self) -> list[Triple]:
        return list(map(Triple, *map(self.column, ROLES), strict=True))

    def __add__(self, other: TripleTable) -> TripleTable:
        """Concatenate the rows. A column whose two types differ becomes text."""
        return TripleTable(
            self.source,
            concatenate_tables([self.table, other.table]),
            labels=merge_labels([self.labels, other.labels]),
            schema=Schema(other.schema.own | self.schema.own),
            rejected=tuple(dict.fromkeys(self.rejected + other.rejected)),
            reviews=self.reviews | other.reviews,
        )


def merge_labels(tables: Sequence[pa.Table]) -> pa.Table:
    """Return the distinct rows of label tables."""
    return pa.concat_tables(tables).drop_null().group_by(NO_LABELS.column_names, use_threads=False).aggregate([])
