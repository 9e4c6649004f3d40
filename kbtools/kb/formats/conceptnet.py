"""ConceptNet's URIs, its assertions dump and its API responses."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyarrow.csv

from kbtools.core.accounting import report_omitted, report_warning
from kbtools.core.arrow import BoolArray, dictionary_encode, join, map_unique, replace_dictionary, to_mask
from kbtools.core.errors import InputError
from kbtools.core.files import BLOCK_SIZE, decompress, open_raw
from kbtools.core.progress import show_progress
from kbtools.kb.ontology import iris
from kbtools.kb.rows import ReadOptions, TripleTable, merge_labels
from kbtools.tables.cells import Cells
from kbtools.tables.headers import build_named_table

COLUMN_BY_FIELD = {"dataset": "dataset", "license": "license", "surfaceText": "surface_text", "sources": "sources"}
LANGUAGE_PATTERN = "[a-z]{2,3}(-[a-zA-Z0-9]+)*"
_DUMP_START = re.compile(rb"(\xef\xbb\xbf)?\s*/a/\[[^\t\n]*\t/r/[^\t\n]*\t[^\t\n]*\t[^\t\n]*\t\{")
DUMP_COLUMNS = ["id", "relation", "head", "tail", "details"]
_DUMP_ERRORS = (pa.ArrowException, ValueError, TypeError, AttributeError, OverflowError, RecursionError)
_LINK_REASON = "ExternalURL links to other sites"


def _match_language(uris: pa.Array, language: str) -> pa.Array:
    """Return which of `uris` are concepts in `language`: a code, several joined by commas, or `all`."""
    codes = "|".join(re.escape(code.strip()) for code in language.lower().split(","))
    pattern = LANGUAGE_PATTERN if codes == "all" else codes
    return pc.match_substring_regex(uris, rf"^{iris.CONCEPTNET_HOST}?/c/({pattern})/[^/]")


def _describe_language_filter(language: str) -> str:
    return f'not between two concepts in "{language}"; choose with --language'


def _validate_not_empty(rows: TripleTable, language: str) -> TripleTable:
    if not len(rows.table):
        raise InputError(rows.source, f'no edge joins two concepts in "{language}". Choose with --language.')
    return rows


def resolve_uris(rows: TripleTable, language: str) -> TripleTable:
    """Replace each concept URI by its term, and remove rows in other languages and links to other sites.

    A name such as `/c/src/main` is no URI unless its row has another URI, or `src` is a requested language.
    """
    entities = [dictionary_encode(rows.table[role]) for role in ("head", "tail")]
    if not len(rows.table) or not any(pc.match_substring(column.dictionary, "/c/").true_count for column in entities):
        return rows

    def match_rows(codes: str) -> BoolArray:
        """Return [head/tail, row]."""
        return np.stack([to_mask(map_unique(column, lambda uris: _match_language(uris, codes))) for column in entities])

    relations = rows.table["relation"]
    has_relation_uri = to_mask(map_unique(relations, lambda names: pc.match_substring(names, "/r/")))
    is_link = to_mask(map_unique(relations, lambda names: pc.ends_with(names, "/r/ExternalURL")))
    is_uri = match_rows("all")
    is_foreign = (is_uri.all(axis=0) | has_relation_uri) & (is_uri & ~match_rows(language)).any(axis=0)
    rows = rows.omit(is_link, _LINK_REASON).omit(is_foreign[~is_link], _describe_language_filter(language))
    _validate_not_empty(rows, language)

    columns = {}
    label_tables = []
    for role in ("head", "tail"):
        uris = dictionary_encode(rows.table[role])
        concepts = pc.if_else(_match_language(uris.dictionary, language), uris.dictionary, None)
        parts = pc.extract_regex(concepts, iris.CONCEPT)
        names = pc.coalesce(pc.replace_substring(pc.struct_field(parts, "term"), "_", " "), uris.dictionary)
        names = pc.if_else(pc.utf8_is_space(names), pc.replace_substring(names, " ", "_"), names)
        columns[role] = replace_dictionary(uris, names)
        if language != "en":  # Only their IRIs distinguish the French "chat" from the English one.
            languages = pc.struct_field(parts, "language")
            terms = join(f"<{iris.CONCEPTNET}/c/", languages, "/", iris.node_slugs(names), ">")
            columns[f"{role}_term"] = terms.take(uris.indices)
            label_tables.append(pa.table({"subject": terms, "label": join(iris.literals(names), "@", languages)}))
    if label_tables:
        columns["relation_term"] = pa.nulls(len(rows.table), pa.string())
        labels = merge_labels(label_tables)
        is_used = pc.is_in(labels["subject"], pa.concat_arrays([columns["head_term"], columns["tail_term"]]))
        rows = replace(rows, labels=labels.filter(is_used))
    return rows.with_columns(**columns)


def is_dump(prefix: bytes) -> bool:
    return bool(_DUMP_START.match(prefix))


def read_dump(path: Path, options: ReadOptions) -> TripleTable:
    """Stream the dump, and hold only the rows in `options.language`."""
    tables = []
    line_chunks = []
    row_count = 0
    link_count = 0
    with (
        open_raw(path) as raw_stream,
        decompress(raw_stream, path) as stream,
        show_progress(f"Reading {path.name}", path.stat().st_size or None) as update_progress,
    ):
        try:
            for batch in pyarrow.csv.open_csv(
                stream,
                pyarrow.csv.ReadOptions(column_names=DUMP_COLUMNS, block_size=BLOCK_SIZE, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter="\t", quote_char=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=DUMP_COLUMNS[1:], column_types=dict.fromkeys(DUMP_COLUMNS, pa.string())
                ),
            ):
                is_link = pc.equal(batch["relation"], "/r/ExternalURL")
                is_selected = pc.and_(*(_match_language(batch[role], options.language) for role in ("head", "tail")))
                is_selected = pc.and_not(is_selected, is_link)
                selected = batch.filter(is_selected)
                columns = {role: selected[role] for role in ("head", "relation", "tail")}
                tables.append(pa.table(columns | _parse_details(selected["details"])))
                line_chunks.append(row_count + 1 + np.flatnonzero(to_mask(is_selected)))
                row_count += len(batch)
                link_count += is_link.true_count
                update_progress(raw_stream.tell())
        except _DUMP_ERRORS as error:
            raise InputError(path, f"not a whole ConceptNet dump: {str(error)[:200]}") from error
    rows = TripleTable(str(path), pa.concat_tables(tables), np.concatenate(line_chunks))
    report_omitted(path, link_count, "row", _LINK_REASON)
    report_omitted(path, row_count - link_count - len(rows.table), "row", _describe_language_filter(options.language))
    return _validate_not_empty(rows, options.language)


def is_dump_row(row: list[str]) -> bool:
    return len(row) > 3 and row[0].lower().startswith("/a/[") and row[1].lower().startswith("/r/")


def read_dump_cells(cells: Cells) -> TripleTable:
    """Read a part of the dump that pandas or a spreadsheet has saved, with quotes or another separator."""
    table = build_named_table(cells, DUMP_COLUMNS, has_header=False)
    try:
        details = _parse_details(table["details"].fill_null("{}"))
    except _DUMP_ERRORS as error:
        raise InputError(cells.source, f"not a whole ConceptNet dump: {str(error)[:200]}") from error
    return TripleTable(cells.source, table.drop_columns(["id", "details"]), cells.lines).with_columns(**details)


def _parse_details(column: pa.Array) -> dict[str, pa.Array]:
    """Return the fields of the dump's JSON column, whose values repeat heavily."""
    codes = dictionary_encode(column)
    records = [json.loads(text) for text in codes.dictionary.to_pylist()]
    columns = {"weight": pa.array([record.get("weight") for record in records], pa.float64())}
    for field, name in COLUMN_BY_FIELD.items():
        values = (record.get(field) for record in records)
        texts = [json.dumps(value) if isinstance(value, list) else value for value in values]
        columns[name] = dictionary_encode(pa.array(texts, pa.string()))
    return {name: values.take(codes.indices) for name, values in columns.items()}


def extract_api_edges(document: Any, path: Path) -> list[Any] | None:
    """Return the edges of an API response, plain or grouped by feature; None if `document` is something else."""
    if not isinstance(document, dict) or not re.match(r"/[a-z]+\b", str(document.get("@id"))):
        return None
    groups = document["features"] if isinstance(document.get("features"), list) else [document]
    if not all(isinstance(group, dict) and isinstance(group.get("edges"), list) for group in groups):
        return [document] if isinstance(document.get("rel"), dict) else None
    views = [group["view"] for group in groups if isinstance(group.get("view"), dict)]
    for key in ("previousPage", "nextPage"):
        if page := next((view[key] for view in views if key in view), None):
            report_warning(path, f"is one page of an API response, and further pages exist: its {key} is {page}")
    return [edge for group in groups for edge in group["edges"]]


def flatten_api_edge(record: dict[str, Any]) -> dict[str, Any]:
    """Replace the nodes of an API edge by their URIs, as their labels are for display. Other records are unchanged."""
    if not isinstance(record.get("rel"), dict):
        return record
    return {
        COLUMN_BY_FIELD.get(key, key): value.get("@id", value) if isinstance(value, dict) else value
        for key, value in record.items()
        if not key.startswith("@")
    }
