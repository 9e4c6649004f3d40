"""Loading and saving, in the format that a file's extension names."""

import io
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Literal, get_args

import kb_data
from kbtools.core.accounting import Notice, collect_notices, emit_notice
from kbtools.core.cache import compute_file_hash, load_or_build
from kbtools.core.errors import InputError, require
from kbtools.core.files import (
    MAX_GIGABYTES,
    MAX_TEXT_GIGABYTES,
    StrPath,
    buffer_pipes,
    get_extension,
    open_bytes,
    read_bytes,
    to_path,
    validate_size,
)
from kbtools.core.output import open_atomic_file
from kbtools.core.progress import show_progress
from kbtools.core.replacement import recover_directory
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.formats import conceptnet, foreign, kgtk, openke, parquet, records
from kbtools.kb.formats.headers import PAIR
from kbtools.kb.formats.losses import RDF_EXTENSIONS, report_export_losses
from kbtools.kb.formats.normalize import extract_facts, get_required_column
from kbtools.kb.formats.table import read_table
from kbtools.kb.rows import LABEL_COLUMN, ReadOptions, TripleTable
from kbtools.kb.schema import Schema, get_conceptnet_relations
from kbtools.language.names import ROLES, Triple
from kbtools.tables import writers
from kbtools.tables.sheets import WORKBOOK_EXTENSIONS
lazy from kbtools.kb.formats import graphml, obo, rdf_reader, rdf_writer
lazy from kbtools.tables.workbook import write_workbook

type Layout = Literal["kbtools", "pykeen", "kgtk"]
type Format = Literal["parquet", "json", "jsonl", "rdf", "obo", "graphml", "workbook", "dump", "openke", "table"]

OUTPUTS = (*writers.WRITERS, *RDF_EXTENSIONS, ".graphml")
FORMAT_BY_EXTENSION: dict[str, Format] = {
    ".parquet": "parquet",
    ".obo": "obo",
    ".graphml": "graphml",
    **dict.fromkeys([".json", ".jsonld"], "json"),
    **dict.fromkeys([".jsonl", ".ndjson"], "jsonl"),
    **dict.fromkeys([".nt", ".nq", ".ttl", ".trig", ".n3", ".rdf", ".owl", ".xml"], "rdf"),
    **dict.fromkeys(WORKBOOK_EXTENSIONS, "workbook"),
}
READER_VERSION = 3  # Increment it when the same file would be parsed differently.
MIN_CACHED_BYTES = 1 << 20  # Smaller files parse about as fast as their cached copy would load.
PREFIX_BYTES = 4096


def load(
    file: StrPath,
    *,
    encoding: str | None = None,
    columns: str | Sequence[str] | None = None,
    language: str = "en",
    schema: Schema | StrPath | None = None,
) -> KnowledgeBase:
    """Read a knowledge base from any supported file. The name `sample` gives the one that ships.

    Rows that are merged or left out are reported as warnings of the logger `kbtools`.

    >>> ("bee", "IsA", "insect") in load("sample")
    True
    """
    path = kb_data.SAMPLE_KB if file == "sample" else to_path("file", file)
    options = ReadOptions.of(schema, encoding=encoding, columns=columns, language=language)
    recover_directory(path.parent)
    with buffer_pipes():
        file_format = detect_format(path)
        # The content of an OpenKE file does not determine its facts, as the names are in other files.
        if file_format in ("parquet", "openke") or not path.is_file() or path.stat().st_size < MIN_CACHED_BYTES:
            return _parse_kb(path, str(file), options)
    if file_format != "dump":
        validate_size(path, MAX_TEXT_GIGABYTES if file_format in ("table", "json", "jsonl") else MAX_GIGABYTES)
    key = (READER_VERSION, compute_file_hash(path), str(file), path.resolve(), options, get_conceptnet_relations())
    build = partial(_parse_with_notices, path, str(file), options)
    kb, notices = load_or_build("kb", key, build, _serialize, partial(_deserialize, source=str(file)))
    for notice in notices:
        emit_notice(notice)
    return kb


def _parse_kb(path: Path, name: str, options: ReadOptions) -> KnowledgeBase:
    rows = read_rows(path, options)
    if not len(rows.table) and not rows.is_native:
        raise InputError(path, "holds no facts.")
    return KnowledgeBase.from_rows(replace(rows, source=name))


def _parse_with_notices(path: Path, name: str, options: ReadOptions) -> tuple[KnowledgeBase, list[Notice]]:
    """The notices are cached with the facts, so that every load reports the same."""
    try:
        with collect_notices() as notices:
            return _parse_kb(path, name, options), notices
    except InputError:
        for notice in notices:
            emit_notice(notice)
        raise


def _serialize(entry: tuple[KnowledgeBase, list[Notice]]) -> bytes:
    kb, notices = entry
    buffer = io.BytesIO()
    parquet.write_native(kb.rows(), buffer)
    return json.dumps(notices).encode() + b"\n" + buffer.getvalue()


def _deserialize(data: bytes, source: str) -> tuple[KnowledgeBase, list[Notice]]:
    notices, _, table = data.partition(b"\n")
    kb = KnowledgeBase(parquet.read_parquet(table, source, ReadOptions()))
    return kb, list(map(Notice._make, json.loads(notices)))


def detect_format(path: Path) -> Format:
    """Return the format that the extension names; for other extensions and pipes, the one that the content shows."""
    file_format = FORMAT_BY_EXTENSION.get(get_extension(path))
    if file_format and file_format != "json":
        return file_format
    with open_bytes(path) as stream:
        prefix = stream.read(PREFIX_BYTES)
    if re.match(rb'\s*\{"[^\n]*\}\s*\n\s*\{', prefix):
        return "jsonl"  # Spark and pandas name it .json.
    if file_format:
        return file_format
    if prefix.startswith(b"PAR1\x15"):
        return "parquet"
    if conceptnet.is_dump(prefix):
        return "dump"
    if openke.is_id_file(prefix):
        return "openke"
    if re.match(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:|\s*\[\s*\[\s*"', prefix):
        return "json"
    foreign.validate_is_table(path, prefix)
    return "table"


def read_columns(path: Path, options: ReadOptions, roles: Sequence[str] = ROLES) -> TripleTable:
    """Return every row of a table in any format, unchanged but for the names of the columns that have `roles`."""
    with buffer_pipes():
        match detect_format(path):
            case "parquet":
                return parquet.read_parquet(read_bytes(path), str(path), options, roles)
            case "jsonl":
                return records.read_jsonl(path, options, roles)
        return read_table(path, options, roles)


def read_rows(path: Path, options: ReadOptions) -> TripleTable:
    """Return every fact of a file, with its line. Repeats are kept; rows marked as false are reported and removed."""
    with buffer_pipes():
        match detect_format(path):
            case "json":
                rows = records.read_json(path, options)
            case "rdf":
                rows = rdf_reader.read_rdf(path, options)
            case "obo":
                rows = obo.read_obo(path, options)
            case "graphml":
                rows = graphml.read_graphml(path, options)
            case "dump":
                rows = conceptnet.read_dump(path, options)
            case "openke":
                rows = openke.read_id_file(path, options)
            case _:
                rows = read_columns(path, options)
    return extract_facts(rows, options)


def read_labelled(file: StrPath, encoding: str | None = None) -> list[tuple[Triple, bool]]:
    """Triples with their truth: a fourth column of 1 and 0, named `label` if there is a header."""
    rows = read_rows(to_path("file", file), ReadOptions(encoding, expects_labels=True))
    labels = rows.column(LABEL_COLUMN) if LABEL_COLUMN in rows.table.column_names else []
    if not labels or None in labels:
        raise InputError(file, "expected a label of 1 or 0 beside each triple.")
    return [(triple, label == "1") for triple, label in zip(rows.triples(), labels, strict=True)]


def read_pairs(path: Path, encoding: str | None = None) -> list[tuple[str, str]]:
    """Return the `source` and `target` columns of a table."""
    rows = read_columns(path, ReadOptions(encoding), PAIR)
    if not len(rows.table):
        raise InputError(path, "holds no pairs.")
    sources, targets = (get_required_column(rows, role).to_pylist() for role in PAIR)
    return list(zip(sources, targets, strict=True))


def save(
    kb: KnowledgeBase,
    file: StrPath,
    *,
    base_iri: str | None = None,
    provenance: bool = False,
    layout: Layout = "kbtools",
) -> None:
    """Write a knowledge base in the format that the extension names, and report what that format cannot hold.

    In RDF, `base_iri` replaces ConceptNet's namespace and `provenance` adds each fact's other columns.
    `layout` shapes a TSV file for another tool.
    """
    require(isinstance(kb, KnowledgeBase), f"kb must be a KnowledgeBase, got {type(kb).__name__}.")
    path = to_path("file", file)
    extension = writers.validate_extension(path, OUTPUTS)
    layouts = get_args(Layout.__value__)
    require(layout in layouts, f"layout must be one of {', '.join(layouts)}, got {layout!r}.")
    require(layout == "kbtools" or extension in (".tsv", ".txt"), f"The {layout} layout is for .tsv files.")
    with open_atomic_file(path) as output, show_progress(f"Writing {path.name}"):
        if extension in RDF_EXTENSIONS:
            rdf_writer.write_rdf(kb, output, extension, base_iri, provenance)
        elif extension == ".graphml":
            graphml.write_graphml(kb, output)
        elif extension == ".parquet":
            parquet.write_native(kb.rows(), output)
        elif extension == ".xlsx":
            write_workbook([kb.to_arrow()], output, truncate=False)  # A truncated name would be another node.
        elif layout == "pykeen":
            # PyKEEN reads with pandas, for which any value that starts with a quotation mark is quoted.
            writers.write_tsv([kb.to_arrow().select(ROLES)], output, header=False, quote_pattern='^"')
        elif layout == "kgtk":
            writers.write_tsv([kgtk.encode_edges(kb)], output, quote_pattern=None)
        else:
            writers.WRITERS[extension]([kb.to_arrow()], output)
    report_export_losses(kb, path, extension, provenance=provenance, layout=layout)
