"""Recognizing a file that is no table by its first bytes, so that the error can name its format."""

import re
from pathlib import Path
from typing import Any

from kbtools.core.errors import InputError

_CONVERT = "which is not read. Export it as CSV, GraphML or Turtle"
_UNPACK = "Unpack it, and give the file inside"
BINARY_FORMATS = {
    rb"PK\x03\x04": f"a zip archive. {_UNPACK}; if it is a workbook, name it .xlsx or .ods",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar[\0 ]": f"an archive. {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "a Microsoft Office file. If it is a workbook, name it .xls",
    rb"SQLite format 3\0": f"an SQLite database, {_CONVERT}",
    rb"\x80[\x02-\x05]": f"a Python pickle, {_CONVERT}",
    rb"\x89HDF": f"HDF5, {_CONVERT}",
    rb"\x93NUMPY": f"a NumPy array, {_CONVERT}",
    rb"ARROW1\0": "an Arrow (Feather) file, which is not read. Save it as Parquet",
    rb"\$HDT": f"HDT, {_CONVERT}",
    rb"%PDF-": "a PDF document, not a knowledge base",
}
TEXT_FORMATS = {
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file itself with git lfs pull",
    rb"(?i:<!doctype html|<html)": "an HTML page, not a knowledge base",
    rb"(<[?!][^>]*>\s*)*<gexf": f"GEXF, {_CONVERT}",
    rb"(<[?!][^>]*>\s*)*<graphml": "GraphML. Name it .graphml",
    rb"<\?xml |<rdf:RDF": "XML. If it is RDF/XML, name it .rdf",
    rb"(@prefix|PREFIX) +[\w.-]*: *<|@base +<": "Turtle. Name it .ttl",
    rb"(<[^\s<>]+>|_:\w+) +<[^\s<>]+> +[^\t\n]+\.\r?(\n|\Z)": "N-Triples. Name it .nt",
    rb"(<\w+://[^\s<>]+>\t){2}[^\t\n]+[ \t]\.\r?(\n|\Z)": "N-Triples. Name it .nt",
    rb"format-version: *\d|\[Term\]\r?\n": "OBO. Name it .obo",
    rb"(Prefix|Ontology)\(": f"OWL functional syntax, {_CONVERT}",
    rb"(Prefix|Ontology): [^\t\n]*<": f"OWL Manchester syntax, {_CONVERT}",
    rb"(strict )?(di)?graph( [^\t\n,{]*)?\s*\{": f"Graphviz DOT, {_CONVERT}",
    rb"(Creator .*\s*)?graph\s*\[": f"GML, {_CONVERT}",
    rb"(?i:\*(vertices|network) )": f"a Pajek network, {_CONVERT}",
    rb"(CREATE|MERGE) \(": f"Cypher, {_CONVERT}",
    rb"%%MatrixMarket": f"Matrix Market, {_CONVERT}",
    rb"(--.*\s+)*(INSERT INTO|CREATE TABLE|DROP TABLE|BEGIN TRANSACTION;|PRAGMA \w+=)": f"SQL, {_CONVERT}",
    rb"(%.*\s+)*[a-z]\w*\([^\t\n]*\)\.\r?(\n|\Z)": f"Prolog, {_CONVERT}",
    rb"(---\s+)?(\w+:\s+)?- (\w+: [^\t\n]*\n +\w+: |\[[^\t\n]*\]\r?\n|- [^\t\n]*\n +- )": f"YAML, {_CONVERT}",
}


def validate_is_table(path: Path, prefix: bytes) -> None:
    """Refuse `path` if `prefix`, its first bytes, has the signature of another format."""
    text = prefix.removeprefix(b"\xef\xbb\xbf").lstrip()
    for formats, start in ((BINARY_FORMATS, prefix), (TEXT_FORMATS, text)):
        for signature, description in formats.items():
            if re.match(signature, start):
                raise InputError(path, f"is {description}.")
    if path.name.lower() in ("entity2id.txt", "relation2id.txt"):
        raise InputError(path, "lists OpenKE's names. Give a file of triples, such as train2id.txt.")


def validate_json_object(path: Path, document: dict[str, Any]) -> None:
    """Refuse `document` if it has the structure of a JSON format that is not read."""
    match document:
        case {"graph": {"edges": _}} | {"graphs": [{"edges": [{"source": _}, *_]}, *_]}:
            description = f"JSON Graph Format, {_CONVERT}"
        case {"elements": dict() | list()} if "edges" not in document:
            description = f"Cytoscape's JSON, {_CONVERT}"
        case {"adjacency": list(), "nodes": list()}:
            description = f"networkx's adjacency JSON, {_CONVERT}"
        case {"head": {"vars": _}, "results": _}:
            description = "a SPARQL result in JSON, which is not read. Request it as CSV"
        case {"entities": dict() as entities} if any("claims" in str(entity) for entity in entities.values()):
            description = "Wikidata's JSON, which is not read. Use its Turtle edition"
        case _:
            return
    raise InputError(path, f"is {description}.")
