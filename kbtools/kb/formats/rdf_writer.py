"""Writing RDF. Statements are assembled a column at a time."""

from collections.abc import Iterator
from functools import cache
from typing import IO
from urllib.parse import quote

import pyarrow as pa
import pyarrow.compute as pc
lazy import pyoxigraph
lazy import rdflib

from kbtools.core.arrow import concatenate_strings, join, map_matching, to_string_array
from kbtools.core.errors import require
from kbtools.kb.encoded import EncodedGraph
from kbtools.kb.formats import minting
from kbtools.kb.ontology import iris
from kbtools.kb.ontology.terms import NAMESPACES, expand_term
from kbtools.tables.text import format_column

TRIPLES_PER_BLOCK = 200_000  # Bounds memory.
TURTLE_PREFIXES = ("rdf", "rdfs", "xsd", "owl", "skos", "prov", "dcterms")


def write_rdf(kb: EncodedGraph, out: IO[bytes], suffix: str, base_iri: str | None, provenance: bool) -> None:
    if suffix == ".nt":
        out.writelines(_generate_blocks(kb, base_iri, provenance, {}))
    elif suffix == ".ttl":
        namespaces = minting.resolve_namespaces(kb, base_iri)
        prefixes = {"c": namespaces.nodes, "r": namespaces.relations} | {p: NAMESPACES[p] for p in TURTLE_PREFIXES}
        out.write("".join(f"@prefix {name}: <{iri}> .\n" for name, iri in prefixes.items()).encode() + b"\n")
        out.writelines(_generate_blocks(kb, base_iri, provenance, prefixes))
    else:
        _require_no_triple_terms(kb, "JSON-LD")
        pyoxigraph.serialize(generate_quads(kb, base_iri, provenance), out, pyoxigraph.RdfFormat.JSON_LD)


def generate_quads(kb: EncodedGraph, base_iri: str | None, provenance: bool) -> Iterator[pyoxigraph.Quad]:
    for block in _generate_blocks(kb, base_iri, provenance, {}):
        yield from pyoxigraph.parse(block.to_pybytes(), pyoxigraph.RdfFormat.N_TRIPLES, lenient=True)


def to_rdflib(kb: EncodedGraph, base_iri: str | None, provenance: bool) -> rdflib.Graph:
    _require_no_triple_terms(kb, "rdflib")
    graph = rdflib.Graph()
    convert_term = cache(_convert_to_rdflib_term)  # rdflib is slow to construct a term, and most terms recur.
    for subject, predicate, value, _ in generate_quads(kb, base_iri, provenance):
        graph.store.add((convert_term(subject), convert_term(predicate), convert_term(value)), graph)
    return graph


def _convert_to_rdflib_term(term: pyoxigraph.NamedNode | pyoxigraph.BlankNode | pyoxigraph.Literal) -> rdflib.Node:
    if isinstance(term, pyoxigraph.NamedNode):
        return rdflib.URIRef(term.value)
    if isinstance(term, pyoxigraph.BlankNode):
        return rdflib.BNode()
    # To rdflib, a plain literal and an xsd:string are different terms.
    if term.language or term.datatype.value == NAMESPACES["xsd"] + "string":
        return rdflib.Literal(term.value, lang=term.language)
    return rdflib.Literal(term.value, datatype=term.datatype.value)


def _require_no_triple_terms(kb: EncodedGraph, target: str) -> None:
    count = pc.starts_with(kb.nodes.terms, "<<").true_count
    require(not count, f"{target} cannot hold RDF 1.2 triple terms, and {kb.name} has {count:,}. Use .ttl or .nt.")


def _generate_blocks(
    kb: EncodedGraph, base_iri: str | None, provenance: bool, prefixes: dict[str, str]
) -> Iterator[pa.Buffer]:
    """Yield N-Triples, or Turtle if there are `prefixes`."""
    namespaces = minting.resolve_namespaces(kb, base_iri)
    node_terms = minting.get_node_terms(kb, namespaces)
    relation_terms = minting.get_relation_terms(kb, namespaces)
    is_literal = pc.starts_with(node_terms, '"')
    require(not is_literal.take(kb.head_ids).true_count, "In RDF a literal can't be a head.")
    short_node_terms = _abbreviate_terms(node_terms, prefixes)
    short_relation_terms = _abbreviate_terms(relation_terms, prefixes)

    def abbreviate(term: str) -> str:
        return _abbreviate_terms(to_string_array([term]), prefixes)[0].as_py()

    for start in range(0, len(kb), TRIPLES_PER_BLOCK):
        block = slice(start, start + TRIPLES_PER_BLOCK)
        head_ids = kb.head_ids[block]
        relation_ids = kb.relation_ids[block]
        tail_ids = kb.tail_ids[block]
        parts = (
            short_node_terms.take(head_ids),
            short_relation_terms.take(relation_ids),
            short_node_terms.take(tail_ids),
        )
        yield _format_lines(*parts)
        if provenance and kb.extras:
            edge_terms = relation_terms.take(relation_ids), node_terms.take(head_ids), node_terms.take(tail_ids)
            statements = _create_statement_terms(edge_terms, namespaces)
            yield _format_lines(
                statements, abbreviate(expand_term("rdf:type")), abbreviate(expand_term("rdf:Statement"))
            )
            for predicate, part in zip(iris.STATEMENT_PARTS, parts, strict=True):
                yield _format_lines(statements, abbreviate(predicate), part)
            for name, column in kb.extras.items():
                predicate = iris.COLUMN_PREDICATES.get(name, f"<{iris.OTHER_COLUMNS}{quote(name, safe='')}>")
                datatype = "^^" + expand_term("xsd:double") if pa.types.is_floating(column.type) else ""
                values = join(iris.literals(format_column(column[block])), datatype)
                yield _format_lines(statements, abbreviate(predicate), values)

    is_minted = pc.and_not(pc.is_null(kb.nodes.terms), is_literal)
    minted_labels = join(iris.literals(kb.nodes.names.filter(is_minted)), "@en")
    yield _format_lines(short_node_terms.filter(is_minted), abbreviate(iris.LABEL), minted_labels)
    subjects, labels = (column.combine_chunks() for column in kb.labels.columns)
    yield _format_lines(_abbreviate_terms(subjects, prefixes), abbreviate(iris.LABEL), labels)


def _format_lines(subjects: pa.Array, predicates: pa.Array | str, objects: pa.Array | str) -> pa.Buffer:
    return concatenate_strings(join(subjects, " ", predicates, " ", objects, " .\n").drop_null())


def _create_statement_terms(edge_terms: tuple[pa.Array, ...], namespaces: minting.Namespaces) -> pa.Array:
    """Return ConceptNet's edge ids, such as `/a/[/r/IsA/,/c/en/bee/,/c/en/insect/]`, percent-encoded."""
    root = "<" + namespaces.statements.removesuffix("/a/")
    paths = (pc.utf8_rtrim(pc.replace_substring(terms, root, ""), ">") for terms in edge_terms)
    edges = map_matching(pc.binary_join_element_wise(*paths, "/,"), r"[^\w/,]", lambda edge: quote(edge, safe="/,"))
    return join(root + "/a/%5B", edges, "/%5D>")


def _abbreviate_terms(terms: pa.Array, prefixes: dict[str, str]) -> pa.Array:
    for name, namespace in prefixes.items():
        if (is_in_namespace := pc.starts_with(terms, "<" + namespace)).true_count:
            local_names = pc.utf8_slice_codeunits(terms, len(namespace) + 1, -1)
            can_abbreviate = pc.and_(is_in_namespace, pc.match_substring_regex(local_names, r"^\w+$"))
            terms = pc.if_else(can_abbreviate, join(f"{name}:", local_names), terms)
    return terms
