"""Writing subgraphs as a table or as NumPy arrays."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.errors import require
from kbtools.core.files import StrPath, get_extension
from kbtools.core.output import open_atomic_file
from kbtools.tables.writers import save_tables

ARRAY_EXTENSION = ".npz"


def save_subgraphs(tables: Iterable[pa.Table], file: StrPath) -> None:
    """Write the result of `choice_subgraphs`: as flat arrays with offsets if `file` ends in .npz, else as a table."""
    path = Path(file)
    if get_extension(path) != ARRAY_EXTENSION:
        save_tables(tables, path)
        return
    array_tables = [table.drop_columns("relations") for table in tables]
    require(array_tables, "tables must not be empty.")
    with open_atomic_file(path) as stream:
        np.savez(stream, allow_pickle=False, **_convert_to_arrays(pa.concat_tables(array_tables)))


def _convert_to_arrays(table: pa.Table) -> dict[str, Any]:
    def flatten(column: pa.ChunkedArray) -> Any:
        return pc.list_flatten(column).to_numpy()

    def compute_offsets(column: pa.ChunkedArray) -> Any:
        return np.cumulative_sum(pc.list_value_length(column).to_numpy(), dtype=np.int64, include_initial=True)

    arrays = {
        "id": np.array(table["id"].to_pylist(), str),
        "choice": np.array(table["choice"].to_pylist(), str),
        "node_offsets": compute_offsets(table["node_ids"]),
        "edge_offsets": compute_offsets(table["edge_types"]),
        "edge_index": np.stack([flatten(pc.list_element(table["edge_index"], row)) for row in (0, 1)]),
        "is_answer": np.full(len(table), -1, np.int8),
    }
    for name in ("node_ids", "node_types", "node_scores", "edge_types"):
        if name in table.column_names:
            arrays[name] = flatten(table[name])
    if "is_answer" in table.column_names:
        arrays["is_answer"] = table["is_answer"].cast(pa.int8()).fill_null(-1).to_numpy()
    return arrays
