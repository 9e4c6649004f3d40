"""ATOMIC's conventions: a column of JSON lists for each relation, and `none` for a missing answer."""

from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from kbtools.core.accounting import report_omitted
from kbtools.core.arrow import map_unique, to_mask, to_string_array
from kbtools.core.files import parse_json
from kbtools.kb.rows import TERM_COLUMNS, TripleTable
from kbtools.language.names import ROLES
from kbtools.tables.cells import Cells
from kbtools.tables.headers import build_named_table, rename_columns, select_body
from kbtools.tables.text import format_column

# The relations of the 2019 release, which are columns, and those of 2020 that also hold placeholders.
COLUMN_RELATIONS = "oEffect oReact oWant xAttr xEffect xIntent xNeed xReact xWant".split()
RELATIONS = to_string_array([*COLUMN_RELATIONS, *"xReason isAfter isBefore HinderedBy isFilledBy".split()])


def is_header(row: list[str]) -> bool:
    return row[0] == "event" and len(row) > 1 and row[1] in COLUMN_RELATIONS


def read_wide_table(cells: Cells, header_index: int) -> TripleTable:
    """Return a row for each item of each list. The other columns of its event are copied to it."""
    body = select_body(cells, header_index)
    names = rename_columns(cells.first_rows[header_index], {"head": 0}, ROLES + TERM_COLUMNS)
    table = build_named_table(body, names, has_header=True)
    relation_names = [name for name in table.column_names if name in COLUMN_RELATIONS]
    row_indices = []
    relations = []
    tails = []
    for row_index, lists in enumerate(zip(*(table[name].to_pylist() for name in relation_names), strict=True)):
        for relation, text in zip(relation_names, lists, strict=True):
            items = parse_json(text or "[]", Path(cells.source), int(body.lines[row_index]))
            if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
                raise body.make_error(row_index, f"expected a JSON list of strings in ATOMIC's column {relation}.")
            row_indices += [row_index] * len(items)
            relations += [relation] * len(items)
            tails += items
    report_omitted(cells.source, len(body) - len(set(row_indices)), "row", "events whose lists are all empty")
    indices = np.array(row_indices, int)
    rows = TripleTable(cells.source, table.drop_columns(relation_names).take(indices), body.lines[indices])
    return rows.with_columns(relation=to_string_array(relations), tail=to_string_array(tails))


def drop_placeholders(rows: TripleTable) -> TripleTable:
    """Remove the rows of ATOMIC's relations whose tail is `none` or empty. Such a node would join unrelated events."""
    is_atomic = to_mask(map_unique(rows.table["relation"], lambda names: pc.is_in(format_column(names), RELATIONS)))
    if not is_atomic.any():
        return rows
    tails = format_column(rows.table["tail"]).fill_null("")
    is_placeholder = to_mask(pc.match_substring_regex(tails, r"(?i)^\s*(none\.?)?\s*$"))
    return rows.omit(is_atomic & is_placeholder, 'ATOMIC\'s placeholder "none" is no tail')
