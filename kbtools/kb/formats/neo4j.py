"""Neo4j's CSV export (APOC), which holds nodes and relationships in one table."""

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import to_mask, to_string_array
from kbtools.kb.formats.graph_nodes import name_nodes
from kbtools.kb.rows import TERM_COLUMNS, TripleTable
from kbtools.language.names import ROLES
from kbtools.tables.cells import Cells
from kbtools.tables.headers import build_named_table, rename_columns, select_body

EDGE_COLUMNS = ("_start", "_type", "_end")


def is_header(row: list[str]) -> bool:
    return {"_id", *EDGE_COLUMNS} <= set(row)


def read_export(cells: Cells, header_index: int) -> TripleTable:
    """Return the relationships. A node is named by its `name`, `title` or `label` property, or else by its id."""
    body = select_body(cells, header_index)
    header = cells.first_rows[header_index]
    index_by_role = dict(zip(ROLES, map(header.index, EDGE_COLUMNS), strict=True))
    table = build_named_table(body, rename_columns(header, index_by_role, TERM_COLUMNS), has_header=True)
    is_node = to_mask(pc.and_(pc.is_valid(table["_id"]), pc.is_null(table["head"])))
    nodes = table.filter(is_node).to_pylist()
    attributes = {node.pop("_id"): {key: value for key, value in node.items() if value is not None} for node in nodes}
    edges = TripleTable(cells.source, table, body.lines).filter(~is_node)
    heads = edges.column("head")
    tails = edges.column("tail")
    names = name_nodes(cells.source, attributes, {*heads, *tails} - {None})
    columns = {
        name: column
        for name, column in zip(table.column_names, edges.table.columns, strict=True)
        if name in ROLES or column.null_count < len(column)
    }
    columns["head"] = to_string_array(map(names.get, heads))
    columns["tail"] = to_string_array(map(names.get, tails))
    return TripleTable(cells.source, pa.table(columns), edges.lines)
