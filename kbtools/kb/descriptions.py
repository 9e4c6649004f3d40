"""Node descriptions: free text about a node, from RDF annotations or from a table."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from kbtools.core.errors import InputError
from kbtools.core.files import StrPath, get_extension
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.formats.headers import PAIR
from kbtools.kb.io import read_columns
from kbtools.kb.ontology.terms import expand_terms, find_triples
from kbtools.kb.rows import ReadOptions
from kbtools.tables.delimited import read_delimited
from kbtools.tables.sheets import WORKBOOK_EXTENSIONS

# In order of preference.
DESCRIPTION_PREDICATES = expand_terms("skos:definition obo:IAO_0000115 oboInOwl:hasDefinition rdfs:comment")
COLUMNS = ("node", "description")


def get_rdf_descriptions(kb: KnowledgeBase) -> dict[str, str]:
    """Return a description for each node name that has one. English or untagged text is preferred."""
    choices = []
    for index in np.flatnonzero(find_triples(kb, DESCRIPTION_PREDICATES)):
        literal = kb.nodes.terms[kb.tail_ids[index]].as_py() or ""
        if literal.startswith('"'):
            language = literal.rpartition('"')[2].partition("-")[0]
            is_foreign = language.startswith("@") and language != "@en"
            preference = DESCRIPTION_PREDICATES.index(kb.relations.terms[kb.relation_ids[index]].as_py())
            choices.append((is_foreign, preference, kb.nodes[kb.head_ids[index]], kb.nodes[kb.tail_ids[index]]))
    return {name: text for _, _, name, text in sorted(choices, reverse=True)}


def drop_description_triples(kb: KnowledgeBase) -> KnowledgeBase:
    """Return `kb` without its description annotations; `kb` itself if it has none."""
    return kb.select(~find_triples(kb, DESCRIPTION_PREDICATES))


def read_descriptions(file: StrPath, encoding: str | None = None) -> dict[str, str]:
    """Read a table of `node` and `description`. A text table of just these two columns needs no header.

    The descriptions of a repeated node are joined.
    """
    path = Path(file)
    if get_extension(path) in (".parquet", ".jsonl", ".ndjson", *WORKBOOK_EXTENSIONS):
        table = read_columns(path, ReadOptions(encoding, columns="source=node,target=description"), PAIR)
        rows = list(zip(*map(table.column, PAIR), strict=True))
    else:
        rows = _read_delimited_rows(path, encoding)
    texts = defaultdict(list)
    for node, description in rows:
        if node is not None and description:
            texts[str(node)].append(str(description))
    return {node: " ".join(parts) for node, parts in texts.items()}


def _read_delimited_rows(path: Path, encoding: str | None) -> list[tuple[str | None, str | None]]:
    cells = read_delimited(path, encoding, len(COLUMNS))
    if not len(cells) or cells.widths.max() < len(COLUMNS):
        raise InputError(path, "expected the columns node and description, separated by tabs or commas.")
    header = [name.lower() for name in cells.first_rows[0]]
    has_header = set(COLUMNS) <= set(header)
    names = header if has_header else list(COLUMNS)
    if len(long_rows := np.flatnonzero(cells.widths > len(names))):
        problem = f"found {cells.widths[long_rows[0]]} fields for the columns {', '.join(names)}."
        raise cells.make_error(long_rows[0], f"{problem} Put quotes around a value that holds a separator.")
    nodes, descriptions = (cells.get_column(names.index(name)).to_pylist() for name in COLUMNS)
    return list(zip(nodes, descriptions, strict=True))[1 if has_header else 0 :]
