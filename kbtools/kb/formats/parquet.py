"""Parquet: the native format, and the tables of other programs."""

import base64
import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from kbtools.core.arrow import combine_chunks
from kbtools.core.errors import InputError
from kbtools.kb.formats.headers import assign_roles
from kbtools.kb.rows import ReadOptions, TripleTable
from kbtools.kb.schema import Relation, Schema
from kbtools.language.names import ROLES, Triple
from kbtools.tables.headers import rename_columns

FORMAT_VERSION = 1
METADATA_KEY = b"kbtools"
ID_COLUMNS = ["_head_id", "_tail_id"]
MAX_INT32 = 2**31 - 1


def write_native(rows: TripleTable, output: IO[bytes]) -> None:
    """Write the rows of a knowledge base.

    The names, which any program can read, are followed by two columns of node ids, and the node table is in the
    metadata. Rebuilding it from the names would take most of the time of loading.
    """
    table = rows.table
    entities = [combine_chunks(table[role]) for role in ("head", "tail")]
    id_names = rename_columns(ID_COLUMNS, {}, reserved_names=table.column_names)
    metadata = {
        "format_version": FORMAT_VERSION,
        "schema": {name: asdict(relation) for name, relation in rows.schema.own.items()},
        "rejected": rows.rejected,
        "reviews": rows.reviews,
        "coded": [field.name for field in table.schema if pa.types.is_dictionary(field.type)],
        "id_columns": id_names,
        "labels": _serialize_table(rows.labels),
        "nodes": _serialize_table(pa.table({"name": entities[0].dictionary})),
    }
    for name, column in zip(id_names, entities, strict=True):
        table = table.append_column(name, column.indices)
    with pq.ParquetWriter(
        output,
        table.schema,
        store_schema=False,  # Other programs should see plain strings.
        use_dictionary=rows.table.column_names,
        dictionary_pagesize_limit=MAX_INT32,
        write_statistics=False,
        write_page_checksum=True,
    ) as writer:
        writer.write_table(table, row_group_size=MAX_INT32)
        writer.add_key_value_metadata({METADATA_KEY: json.dumps(metadata)})


def read_parquet(data: bytes, source: str, options: ReadOptions, roles: Sequence[str] = ROLES) -> TripleTable:
    try:
        rows = _read_rows(data, source)
    except (pa.ArrowException, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(source, f"not a whole Parquet file: {error}") from error
    if rows.is_native and not options.columns and roles == ROLES:
        return rows
    return assign_roles(replace(rows, is_native=False), options, roles)


def _read_rows(data: bytes, source: str) -> TripleTable:
    footer = pq.ParquetFile(pa.BufferReader(data), thrift_string_size_limit=MAX_INT32).metadata
    metadata = json.loads((footer.metadata or {}).get(METADATA_KEY, "{}"))
    if metadata.get("format_version", 0) > FORMAT_VERSION:
        raise InputError(source, "was written by a newer kbtools. Upgrade to read it.")
    # pyarrow keeps this metadata when it saves an edited table, but adds its own, and then the ids are stale.
    is_native = bool(metadata) and list(footer.metadata) == [METADATA_KEY]
    names = footer.schema.to_arrow_schema().names
    encoded_names = [name for name in metadata.get("coded", []) if name in names]
    file = pq.ParquetFile(
        pa.BufferReader(data), metadata=footer, read_dictionary=encoded_names, page_checksum_verification=True
    )
    if is_native:
        rows = TripleTable(source, _read_native_table(file, names, metadata), is_native=True)
        rows = replace(rows, labels=_deserialize_table(metadata["labels"]))
    else:
        table = file.read()
        table.validate(full=True)
        id_names = metadata.get("id_columns", ID_COLUMNS) if metadata else ()
        rows = TripleTable(source, table.select([index for index, name in enumerate(names) if name not in id_names]))
    if not metadata:
        return rows
    return replace(
        rows,
        schema=Schema({name: Relation(**fields) for name, fields in metadata["schema"].items()}),
        rejected=tuple(map(Triple._make, metadata["rejected"])),
        reviews=metadata.get("reviews", {}),
    )


def _read_native_table(file: pq.ParquetFile, names: list[str], metadata: dict[str, Any]) -> pa.Table:
    """Read the id columns in place of the head and the tail. Columns are found by index, as names may collide."""
    if names[: len(ROLES)] != list(ROLES):
        raise ValueError(f"its first columns are not {', '.join(ROLES)}.")
    indices = [1, *range(len(ROLES), len(names))]
    if len(set(names)) < len(names):
        table = file.read().select(indices)
    else:
        selected_names = [names[index] for index in indices]
        table = file.read(selected_names).select(selected_names)
    relations, *extras, head_ids, tail_ids = table.columns
    nodes = combine_chunks(_deserialize_table(metadata["nodes"])["name"])
    heads, tails = (pa.DictionaryArray.from_arrays(combine_chunks(ids), nodes) for ids in (head_ids, tail_ids))
    return pa.table([heads, relations, tails, *extras], names[:-2])


def _serialize_table(table: pa.Table) -> str:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd", use_dictionary=False, write_page_checksum=True)
    return base64.b64encode(buffer.getvalue()).decode()


def _deserialize_table(text: str) -> pa.Table:
    return pq.ParquetFile(pa.BufferReader(base64.b64decode(text)), page_checksum_verification=True).read()
