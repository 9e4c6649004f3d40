"""GraphML, including nested graphs and the labels of yEd."""

import io
import re
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

lazy import networkx as nx

from kbtools.core.accounting import report_omitted
from kbtools.core.errors import InputError, require
from kbtools.core.files import MAX_GIGABYTES, open_bytes, validate_size
from kbtools.kb.encoded import EncodedGraph
from kbtools.kb.formats.graphs import Edge, build_triple_table, to_networkx
from kbtools.kb.formats.rdf_syntax import DECLARATION_BYTES, find_declared_encoding
from kbtools.kb.rows import ReadOptions, TripleTable

MAX_DEPTH = 500
_ILLEGAL_XML_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


class Key(NamedTuple):
    """The declaration of an attribute."""

    name: str
    type_name: str
    domain: str
    default: str | None

    def parse(self, text: str) -> object:
        match self.type_name:
            case "int" | "integer" | "long" if text.strip():
                return int(text)
            case "float" | "double" if text.strip():
                return float(text)
            case "boolean":
                return _BOOLEANS.get(text.strip().lower(), text)
        return text or None


def read_graphml(path: Path, options: ReadOptions) -> TripleTable:
    """Return the edges of all graphs in `path`. An undirected edge keeps the order of its source and target."""
    keys: dict[str, Key] = {}
    nodes: dict[str, dict[str, Any]] = {}
    edges: list[Edge] = []
    hyperedge_count = 0
    depth = 0
    try:
        with open_bytes(path) as stream:
            validate_size(path, MAX_GIGABYTES)
            encoding = options.encoding or find_declared_encoding(stream.read(DECLARATION_BYTES))
            stream.seek(0)
            # expat decodes no multi-byte encoding but UTF-8 and UTF-16.
            needs_decoding = encoding and not encoding.lower().startswith("utf")
            document = io.TextIOWrapper(stream, encoding) if needs_decoding else stream
            for event, element in iterparse(document, ("start", "end")):
                tag = _get_local_name(element)
                depth += 1 if event == "start" else -1
                if depth > MAX_DEPTH:
                    raise InputError(path, f"is nested more than {MAX_DEPTH} levels deep.")
                if event == "start":
                    if depth == 1 and tag != "graphml":
                        raise InputError(path, f"not valid GraphML: the root element is <{tag}>.")
                elif tag == "key":
                    keys[element.attrib["id"]] = _parse_key(element)
                elif tag == "node":
                    nodes[element.attrib["id"]] = _parse_attributes(element, "node", keys)
                    element.clear()
                elif tag == "edge":
                    attributes = _parse_attributes(element, "edge", keys)
                    edges.append(
                        Edge(element.attrib["source"], element.attrib["target"], attributes, element.get("id"))
                    )
                    element.clear()
                    validate_size(path, MAX_GIGABYTES, stream.tell())
                elif tag == "hyperedge":
                    hyperedge_count += 1
    except KeyError as error:
        raise InputError(path, f"not valid GraphML: the attribute {error} is missing.") from error
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(path, f"not valid GraphML: {error}.") from error
    report_omitted(path, hyperedge_count, "hyperedge", "a fact joins exactly two nodes")
    return build_triple_table(str(path), nodes, _interpret_edge_ids(edges, options), options)


def _interpret_edge_ids(edges: list[Edge], options: ReadOptions) -> list[Edge]:
    """networkx writes an edge's key, which may be its relation, as its id. Other programs write unique ids."""
    ids = [edge.key for edge in edges if edge.key]
    if any(re.search(r"\d", edge_id) for edge_id in ids):
        return [edge._replace(key=None) for edge in edges]
    if len(set(ids)) < len(ids) or all(edge_id in options.schema for edge_id in ids):
        return edges
    return [Edge(edge.source, edge.target, {"id": edge.key, **edge.attributes}) for edge in edges]


def _get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _parse_key(element: Element) -> Key:
    default = next((child.text for child in element if _get_local_name(child) == "default"), None)
    name = element.get("attr.name") or element.get("yfiles.type") or element.attrib["id"]
    return Key(name, element.get("attr.type", "string"), element.get("for", "all"), default)


def _parse_attributes(element: Element, domain: str, keys: dict[str, Key]) -> dict[str, Any]:
    attributes = {
        key.name: key.parse(key.default) for key in keys.values() if key.default and key.domain in (domain, "all")
    }
    if "label" in element.attrib:
        attributes["label"] = element.attrib["label"]
    for child in element:
        if _get_local_name(child) != "data":
            continue
        if len(child):
            # yEd nests the label in the element that describes the drawing.
            labels = (part.text for part in child.iter() if _get_local_name(part) in ("NodeLabel", "EdgeLabel"))
            if label := next(filter(str.strip, filter(None, labels)), None):
                attributes["label"] = label.strip()
        else:
            # Neo4j's APOC declares no keys by default.
            key = keys.get(child.attrib["key"]) or Key(child.attrib["key"], "string", domain, None)
            attributes[key.name] = key.parse(child.text or "")
    return {name: value for name, value in attributes.items() if value is not None}


def write_graphml(kb: EncodedGraph, output: IO[bytes]) -> None:
    graph = to_networkx(kb)
    numbered_graph = nx.MultiDiGraph()  # GraphML requires unique edge ids.
    numbered_graph.add_nodes_from(graph.nodes(data=True))
    for index, (head, tail, attributes) in enumerate(graph.edges(data=True)):
        values = {name: value if isinstance(value, int | float) else str(value) for name, value in attributes.items()}
        is_legal = not _ILLEGAL_XML_CHARACTER.search("".join([head, tail, *values, *map(str, values.values())]))
        require(is_legal, f"GraphML can't hold the control code in the fact on {head!r}. Use another format.")
        numbered_graph.add_edges_from([(head, tail, f"e{index}", values)])
    nx.write_graphml(numbered_graph, output)
