"""Reading a table as users save it: with or without a header, in any column order, under a title."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.arrow import map_matching
from kbtools.core.errors import InputError
from kbtools.core.files import get_extension
from kbtools.kb.formats import atomic, conceptnet, kgtk, neo4j
from kbtools.kb.formats.column_inference import infer_columns
from kbtools.kb.formats.headers import (
    ENTITY_ROLES,
    PAIR,
    add_neutral_relation,
    assign_roles,
    describe_unknown_header,
    get_column_order,
    match_roles,
)
from kbtools.kb.formats.unnamed_columns import infer_label_column
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.language.names import ROLES
from kbtools.tables.cells import Cells
from kbtools.tables.delimited import read_delimited
from kbtools.tables.headers import build_named_table, is_default_header, rename_columns, select_body
from kbtools.tables.sheets import WORKBOOK_EXTENSIONS, read_workbook

MAX_TITLE_ROW_COUNT = 30


def read_table(path: Path, options: ReadOptions, roles: Sequence[str] = ROLES) -> TripleTable:
    """Return every row as text, with the columns that have `roles` under those names."""
    if get_extension(path) in WORKBOOK_EXTENSIONS:
        cells = _choose_sheet(path, options, roles)
    else:
        cells = read_delimited(path, options.encoding, len(roles))
    if roles == ROLES and not options.columns:
        for index, row in enumerate(cells.first_rows[:MAX_TITLE_ROW_COUNT]):
            if atomic.is_header(row):
                return atomic.read_wide_table(cells, index)
            if neo4j.is_header(row):
                return neo4j.read_export(cells, index)
            if sum(map(bool, row)) >= len(ROLES):
                break
    header_index = _find_header(cells, options, roles)
    if header_index is not None:
        rows = _read_with_header(cells, header_index, options, roles)
    elif options.columns and not get_column_order(options, roles):
        raise InputError(path, describe_unknown_header(cells.first_rows[0], roles))
    else:
        rows = _read_without_header(cells, options, roles)
    if cells.separator == ";" and "weight" in rows.table.column_names:
        rows = rows.with_columns(weight=_replace_decimal_commas(rows.table["weight"]))
    return rows


def _replace_decimal_commas(weights: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Spreadsheets separate with semicolons where the comma is the decimal mark, which settles `1,234`."""
    if weights.type != pa.string() or pc.any(pc.match_substring_regex(weights, r"\.\d*$")).as_py():
        return weights
    return map_matching(weights, r"^[^,]*,\d*$", lambda text: text.replace(".", "").replace(",", "."))


def _choose_sheet(path: Path, options: ReadOptions, roles: Sequence[str]) -> Cells:
    sheets = read_workbook(path)
    wide_sheets = {name: cells for name, cells in sheets.items() if cells.widths.max() >= len(roles)}
    tables = {
        name: cells
        for name, cells in (wide_sheets or sheets).items()
        if _find_header(cells, options, roles) is not None or any(_is_fact(row, options) for row in cells.first_rows)
    }
    tables = tables or wide_sheets or (sheets if options.columns else {})
    if not tables:
        raise InputError(path, f"no sheet has the columns {', '.join(roles)}.")
    if len(tables) > 1:
        raise InputError(path, f"the sheets {', '.join(tables)} each hold a table. Save the one you mean by itself.")
    ((chosen_name, chosen_cells),) = tables.items()
    other_sheets = {name: cells for name, cells in sheets.items() if name != chosen_name}
    reason = f'only the sheet "{chosen_name}" is read, not {format_examples(f'"{name}"' for name in other_sheets)}'
    report_omitted(path, sum(map(len, other_sheets.values())), "row", reason)
    return chosen_cells


def _is_fact(row: list[str], options: ReadOptions) -> bool:
    return sum(map(bool, row)) >= len(ROLES) and any(cell in options.schema for cell in row)


def _find_header(cells: Cells, options: ReadOptions, roles: Sequence[str]) -> int | None:
    """Return the index of the row that names the columns."""
    rows = cells.first_rows
    for index, row in enumerate(rows[:MAX_TITLE_ROW_COUNT]):
        full_indices = [other for other in range(index) if len(rows[other]) == len(row) and all(rows[other])]
        if not match_roles(row, options, roles):
            may_name_edges = roles == ROLES and not full_indices and not _is_fact(row, options)
            if may_name_edges and match_roles(row, options, ENTITY_ROLES):
                return index
            continue
        if full_indices and not {roles[0], "subject", "node1"} & set(map(str.lower, row)):
            return None  # Words such as "start" and "end" under other rows are data.
        values_below = {cell for other_row in rows[index + 1 :] for cell in other_row}
        for other in full_indices:
            if len(full_indices) > 2 or _is_fact(rows[other], options) or values_below & set(rows[other]):
                raise cells.make_error(other, "a row stands above the header. Move it below.")
        return index
    return None


def _read_with_header(cells: Cells, header_index: int, options: ReadOptions, roles: Sequence[str]) -> TripleTable:
    header = cells.first_rows[header_index]
    body = select_body(cells, header_index)
    names = list(map(str.lower, header))
    is_kgtk = roles == ROLES and "node1" in names and (cells.separator == "\t" or "node1;label" in names)
    if is_kgtk:
        body = kgtk.drop_comments(body)
        header = [name.lower() if name.lower().endswith(";label") else name for name in header]
    if order := get_column_order(options, roles):
        rows = _build_ordered_rows(body, order, header, roles)
    else:
        table = build_named_table(body, header, has_header=True)
        rows = assign_roles(TripleTable(cells.source, table, body.lines), options, roles)
    return kgtk.decode_edges(rows) if is_kgtk else rows


def _build_ordered_rows(cells: Cells, order: list[str], header: Sequence[str], roles: Sequence[str]) -> TripleTable:
    """Name the first columns by `order`, and the others by `header`."""
    header = [*header, *[""] * (len(order) - len(header))]
    names = rename_columns(header, {name: index for index, name in enumerate(order)}, TERM_COLUMNS)
    rows = TripleTable(cells.source, build_named_table(cells, names, has_header=any(header)), cells.lines)
    return add_neutral_relation(rows) if roles == ROLES and "relation" not in order else rows


def _read_without_header(cells: Cells, options: ReadOptions, roles: Sequence[str]) -> TripleTable:
    cells = _drop_titles(cells, options, roles)
    second_row = cells.first_rows[1] if len(cells) > 1 else []
    has_default_header = is_default_header(cells.first_rows[0]) and not all(map(str.isdecimal, second_row))
    if has_default_header:
        cells = select_body(cells, 0)

    # Where values can be quoted, a row with more fields than most has a stray separator.
    field_counts = pc.list_value_length(cells.rows) if cells.separator.strip() else cells.widths
    width = max(len(roles), min(int(np.bincount(field_counts, minlength=1).argmax()), int(cells.widths.max(initial=0))))
    if order := get_column_order(options, roles) or (list(roles) if roles == PAIR else None):
        rows = _build_ordered_rows(cells, order, [""] * width, roles)
        if len(order) == len(ROLES) and roles == ROLES and "column_4" in rows.table.column_names:
            return infer_label_column(rows, ["column_4"], options)
        return rows
    if not len(cells):
        raise InputError(cells.source, "holds no facts.")
    if conceptnet.is_dump_row(cells.first_rows[0]):
        return conceptnet.read_dump_cells(cells)
    rows = TripleTable(cells.source, build_named_table(cells, [""] * width, has_header=False), cells.lines)
    return infer_columns(rows, options, may_have_header=not has_default_header)


def _drop_titles(cells: Cells, options: ReadOptions, roles: Sequence[str]) -> Cells:
    """Remove the leading rows that have one cell or are comments."""
    is_title = [sum(map(bool, row)) < 2 or row[0].startswith("# ") for row in cells.first_rows]
    title_count = [*is_title, False].index(False)
    for index, row in enumerate(cells.first_rows[:title_count]):
        has_relation = set(" ".join(row).split()[1:]) & set(options.schema.relations)
        lacks_separators = not row[0].startswith("#") and (roles == PAIR or has_relation)
        if lacks_separators or title_count == len(cells.first_rows):
            problem = f"expected the columns {', '.join(roles)}, with tabs, commas or semicolons between them."
            raise cells.make_error(index, problem)
    return cells.omit(np.arange(len(cells)) < title_count, "titles or comments above the table")
