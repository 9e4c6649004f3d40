"""Reading RDF. Terms and labels are preserved, and nothing is fetched."""

import re
from collections.abc import Iterable, Iterator
from itertools import compress
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyoxigraph
from pyoxigraph import RdfFormat
lazy import rdflib

from kbtools.core.accounting import report_merged, report_omitted
from kbtools.core.arrow import dictionary_encode, map_matching, map_unique, to_mask, to_string_array
from kbtools.core.cache import compute_hash
from kbtools.core.errors import InputError
from kbtools.kb.formats.rdf_syntax import read_document
from kbtools.kb.ontology import iris
from kbtools.kb.ontology.terms import expand_term
from kbtools.kb.rows import TERM_COLUMNS, ReadOptions, TripleTable
from kbtools.language.names import ROLES

_BLANK_NODE_OR_TEXT = re.compile(r'(_:\S+)|"(?:[^"\\]|\\.)*"|<[^<>\s]*>')


def read_rdf(path: Path, options: ReadOptions) -> TripleTable:
    text, syntax = read_document(path, options.encoding)
    return _parse(text, syntax, str(path), path.resolve().as_uri())


def from_rdflib(graph: rdflib.Graph) -> TripleTable:
    return _parse(graph.serialize(format="nt"), RdfFormat.N_TRIPLES, "the graph", None)


def _parse(text: str, syntax: RdfFormat, source: str, base_iri: str | None) -> TripleTable:
    try:
        quads = pyoxigraph.parse(text, syntax, base_iri=base_iri)
        statements = to_string_array(_format_triples(quads, syntax, source))
    except SyntaxError as error:
        problem = f"not valid {syntax.name}: {error.msg}"
        if "LoadDocumentCallback" in error.msg:
            problem = "its JSON-LD context is remote, and reading never fetches. Paste the context into it."
        elif syntax == RdfFormat.N3 and "regular RDF" in error.msg:
            problem = f"holds N3 rules or variables, which are not facts: {error.msg}. Remove them."
        raise InputError(source, problem, error.lineno) from error
    parts = pc.split_pattern(statements, " ", max_splits=2)
    return build_triple_table(source, *(pc.list_element(parts, index) for index in range(3)))


def _format_triples(quads: Iterable[pyoxigraph.Quad], syntax: RdfFormat, source: str) -> Iterator[str]:
    """Yield the asserted triples in N-Triples syntax. Named graphs are merged, and N3 formulas are left out."""
    if syntax == RdfFormat.N3:
        quads = list(quads)
        formulas = {quad.graph_name for quad in quads} - {pyoxigraph.DefaultGraph()}
        asserted = [quad for quad in quads if formulas.isdisjoint((quad.graph_name, quad.subject, quad.object))]
        report_omitted(source, len(quads) - len(asserted), "row", "in or about an N3 formula, which is only quoted")
        quads = asserted
    if syntax in (RdfFormat.N_QUADS, RdfFormat.TRIG, RdfFormat.JSON_LD):
        graph_names = set()
        for quad in quads:
            graph_names.add(quad.graph_name)
            yield str(quad.triple)
        named_graph_count = len(graph_names - {pyoxigraph.DefaultGraph()})
        report_merged(source, named_graph_count, "named graph", "a knowledge base is one graph")
    else:
        yield from (str(quad.triple) for quad in quads)


def build_triple_table(source: str, subjects: pa.Array, predicates: pa.Array, objects: pa.Array) -> TripleTable:
    """Return the table for three columns of terms: labels become names, and provenance becomes columns."""
    subjects, objects = _canonicalize_terms(source, subjects, objects)
    is_literal = to_mask(pc.starts_with(objects, '"'))
    literals = pa.table({"subject": subjects, "label": objects})
    import_count = pc.equal(predicates, expand_term("owl:imports")).true_count
    report_omitted(source, import_count, "owl:imports target", "reading never fetches. Merge the files yourself")
    is_label = is_literal & to_mask(pc.equal(predicates, iris.LABEL))
    is_preferred_label = is_literal & to_mask(pc.equal(predicates, expand_term("skos:prefLabel")))
    labels = literals.filter(is_label)
    all_labels = pa.concat_tables([labels, literals.filter(is_preferred_label)])
    report_merged(source, len(labels), "row", "labels, which name their nodes")
    triples = _fold_statements(source, pa.table([subjects, predicates, objects], TERM_COLUMNS).filter(~is_label))
    head_terms, relation_terms, tail_terms = (triples[name] for name in TERM_COLUMNS)
    names = [
        map_unique(head_terms, lambda terms: _name_nodes(terms, all_labels)),
        map_unique(relation_terms, lambda terms: _name_predicates(terms, all_labels)),
        map_unique(tail_terms, lambda terms: _name_nodes(terms, all_labels)),
    ]
    table = pa.table([*names, *triples.columns], [*ROLES, *triples.column_names])
    return TripleTable(source, table, labels=labels)


def _canonicalize_terms(source: str, subjects: pa.Array, objects: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Remove ConceptNet's sense suffixes, and give blank nodes deterministic ids that no other file has."""
    encoded = dictionary_encode(pa.concat_arrays([subjects, objects]))
    terms = pc.replace_substring_regex(encoded.dictionary, rf"^<({iris.CONCEPT[1:]})/.*>$", r"<\1>")
    sense_count = pc.not_equal(terms, encoded.dictionary).true_count
    report_merged(source, sense_count, "IRI", "the senses of a ConceptNet term are one node")
    may_hold_blank_node = "^(_:|<<)"
    named_terms = terms.filter(pc.invert(pc.match_substring_regex(terms, may_hold_blank_node)))
    file_hash = compute_hash(named_terms.to_pylist(), len(encoded))[:8]
    new_ids: dict[str, str] = {}

    def rename_blank_node(token: re.Match[str]) -> str:
        return new_ids.setdefault(token[1], f"_:b{len(new_ids) + 1}x{file_hash}") if token[1] else token[0]

    terms = map_matching(terms, may_hold_blank_node, lambda term: _BLANK_NODE_OR_TEXT.sub(rename_blank_node, term))
    canonical_terms = terms.take(encoded.indices)
    return canonical_terms[: len(subjects)], canonical_terms[len(subjects) :]


def _name_nodes(terms: pa.Array, labels: pa.Table) -> pa.Array:
    pairs = zip(terms.to_pylist(), iris.find_labels(terms, labels), strict=True)
    return to_string_array(label or _name_unlabeled_node(term) for term, label in pairs)


def _name_unlabeled_node(term: str) -> str:
    if term.startswith('"'):
        return iris.literal_text(term).strip() or '""'
    return term if term.startswith(("_:", "<<")) else iris.get_local_name(term)


def _name_predicates(terms: pa.Array, labels: pa.Table) -> pa.Array:
    predicate_labels = iris.find_predicate_labels(terms, labels)
    return to_string_array(map(iris.name_predicate, terms.to_pylist(), predicate_labels, strict=True))


def _fold_statements(source: str, triples: pa.Table) -> pa.Table:
    """Convert the rdf:Statement resources that `provenance=True` writes back into columns of their triples.

    What no column can hold stays a triple: a statement of no asserted triple, an unknown property, a second value.
    """
    is_statement = to_mask(pc.match_substring_regex(triples["head_term"], "a/%5B.*%5D>$"))
    if not is_statement.any():
        return triples
    rows = list(zip(*triples.to_pydict().values(), strict=True))
    properties_by_statement: dict[str, dict[str, str]] = {}
    for statement, predicate, value in compress(rows, is_statement):
        properties_by_statement.setdefault(statement, {}).setdefault(predicate, value)
    statement_by_triple = {
        tuple(map(properties.get, iris.STATEMENT_PARTS)): statement
        for statement, properties in properties_by_statement.items()
    }
    statements = [statement_by_triple.get(row, "") for row in rows]
    folded_properties = {statement: properties_by_statement[statement] for statement in statements if statement}
    predicates = dict.fromkeys(predicate for properties in folded_properties.values() for predicate in properties)
    predicate_by_column = {name: predicate for predicate in predicates if (name := _get_column_name(predicate))}
    folded_predicates = {*predicate_by_column.values(), *iris.STATEMENT_PARTS, expand_term("rdf:type")}
    is_kept = [
        predicate not in folded_predicates or folded_properties.get(subject, {}).get(predicate) != value
        for subject, predicate, value in rows
    ]
    report_merged(source, is_kept.count(False), "row", "provenance, which becomes columns of its facts")
    records = [folded_properties.get(statement, {}) for statement in compress(statements, is_kept)]
    triples = triples.filter(is_kept)
    for name, predicate in predicate_by_column.items():
        triples = triples.append_column(name, _parse_literals([record.get(predicate) for record in records]))
    return triples


def _get_column_name(predicate: str) -> str | None:
    if custom_column := re.fullmatch(f"<{iris.OTHER_COLUMNS}(.*)>", predicate):
        name = unquote(custom_column[1])
        return None if name in (*ROLES, *TERM_COLUMNS) else name
    return next((name for name, other in iris.COLUMN_PREDICATES.items() if other == predicate), None)


def _parse_literals(terms: list[str | None]) -> pa.Array:
    """Return numbers if every term is a valid xsd:double, and otherwise text."""
    texts = to_string_array(term and (iris.literal_text(term) if term[0] == '"' else term) for term in terms)
    try:
        return texts.cast(pa.float64()) if all(term.endswith("#double>") for term in terms if term) else texts
    except pa.ArrowInvalid:
        return texts
