"""Reading OBO flat files and OBO Graphs JSON as RDF, with OBO's standard IRIs.

A relationship becomes a direct edge between two classes, which is how OBO tools present an existential restriction.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import pyoxigraph

from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.arrow import to_string_array
from kbtools.core.errors import InputError
from kbtools.core.files import read_text
from kbtools.kb.formats.rdf_reader import build_triple_table
from kbtools.kb.ontology.terms import NAMESPACES, expand_term
from kbtools.kb.rows import ReadOptions, TripleTable

# The tags whose value is an id.
LINK_PREDICATES = {
    "is_a": "rdfs:subClassOf",
    "instance_of": "rdf:type",
    "disjoint_from": "owl:disjointWith",
    "equivalent_to": "owl:equivalentClass",
    "inverse_of": "owl:inverseOf",
    "domain": "rdfs:domain",
    "range": "rdfs:range",
    "type": "rdf:type",
    "inverseOf": "owl:inverseOf",
    "subPropertyOf": "rdfs:subPropertyOf",
}
PROPERTY_CLASSES = {
    "is_transitive": "owl:TransitiveProperty",
    "is_symmetric": "owl:SymmetricProperty",
    "is_asymmetric": "owl:AsymmetricProperty",
    "is_functional": "owl:FunctionalProperty",
    "is_inverse_functional": "owl:InverseFunctionalProperty",
}
TEXT_PREDICATES = {
    "name": "rdfs:label",
    "comment": "rdfs:comment",
    "def": "oboInOwl:hasDefinition",
    "xref": "oboInOwl:hasDbXref",
    "alt_id": "oboInOwl:hasAlternativeId",
    "namespace": "oboInOwl:hasOBONamespace",
    "subset": "oboInOwl:inSubset",
}
ENTITY_CLASSES = {"CLASS": "owl:Class", "PROPERTY": "owl:ObjectProperty", "INDIVIDUAL": "owl:NamedIndividual"}
OMITTED_AXIOMS = ("logicalDefinitionAxioms", "equivalentNodesSets", "propertyChainAxioms")
STANZA_TYPES = {"[Term]": "CLASS", "[Typedef]": "PROPERTY", "[Instance]": "INDIVIDUAL"}
PARENT_PREDICATES = {"CLASS": "rdfs:subClassOf", "PROPERTY": "rdfs:subPropertyOf", "INDIVIDUAL": "rdf:type"}
HEADER_TAGS = ("format-version", "ontology", "idspace", "import")
ESCAPES = {"n": "\n", "t": "\t", "W": " "}
TYPE = expand_term("rdf:type")

# A comment starts at an unquoted "!" that follows a space.
_CLAUSE = re.compile(r'(?P<tag>[\w-]+):(?P<value>(?:[^"\\\s]++|\\.?|"(?:[^"\\]++|\\.)*+"|"|\s(?!!))*+)')
_QUOTED_TEXT = re.compile(r'"(?P<text>(?:[^"\\]++|\\.)*+)"\s*(?P<scope>EXACT|BROAD|NARROW|RELATED)?')
_TRAILING_MODIFIERS = re.compile(r"\s\{[^{}=]+=[^{}]*\}$")
_CITATIONS = re.compile(r'"(?:[^"\\]++|\\.)*+"[^["]*\[[^]]')
_ZERO_CARDINALITY = re.compile(r'\{[^{}]*\b(?:maxC|c)ardinality="?0\b')

type TermTriple = tuple[str, str, str]


class _Stanza(NamedTuple):
    entity_type: str
    line_number: int
    clauses: list[tuple[str, str, int]]  # Tag, value and line number.

    def get_values(self, expected_tag: str) -> list[str]:
        return [value for tag, value, _ in self.clauses if tag == expected_tag]


class _IdResolver:
    """Converts OBO ids to terms: `GO:0005575` is `obo:GO_0005575`, and `part_of` is `obo:ONTOLOGY#part_of`."""

    def __init__(self, ontology: str, id_spaces: dict[str, str]) -> None:
        self._local_namespace = f"{NAMESPACES['obo']}{quote(ontology)}#"
        self._id_spaces = {prefix: NAMESPACES[prefix] for prefix in ("rdf", "rdfs", "xsd", "owl")} | id_spaces

    def resolve(self, identifier: str) -> str:
        prefix, colon, local_id = identifier.partition(":")
        if local_id.startswith("//"):
            iri = identifier
        elif colon:
            iri = self._id_spaces.get(prefix, f"{NAMESPACES['obo']}{quote(prefix)}_") + quote(local_id, safe="/:")
        else:
            iri = self._local_namespace + quote(identifier)
        return str(pyoxigraph.NamedNode(iri))


def read_obo(path: Path, options: ReadOptions) -> TripleTable:
    """Read an OBO 1.2 or 1.4 file. Its imports are not followed."""
    header, *stanzas = _parse_stanzas(path, options.encoding)
    import_count = len(header.get_values("import"))
    report_omitted(path, import_count, "import", "reading never fetches. Merge the files yourself")
    metadata_tags = [tag for tag, _, _ in header.clauses if tag not in HEADER_TAGS]
    report_omitted(path, len(metadata_tags), "header clause", format_examples(dict.fromkeys(metadata_tags)))
    values = [value for stanza in stanzas for _, value, _ in stanza.clauses]
    qualified_count = sum(bool(_TRAILING_MODIFIERS.search(value) or _CITATIONS.match(value)) for value in values)
    report_omitted(path, qualified_count, "clause annotation", "qualifiers and citations are not read")
    id_spaces = {fields[0]: fields[1] for value in header.get_values("idspace") if len(fields := value.split()) > 1}
    resolver = _IdResolver(next(iter(header.get_values("ontology")), "ontology"), id_spaces)
    return _build_table(path, (triple for stanza in stanzas for triple in _convert_stanza(stanza, resolver, path)))


def _parse_stanzas(path: Path, encoding: str | None) -> list[_Stanza]:
    """Return the header, followed by the stanzas. fastobo is not used, as it panics on an unexpected tag."""
    stanzas = [_Stanza("", 1, [])]
    for line_number, line in enumerate(map(str.strip, read_text(path, encoding).split("\n")), 1):
        if not line or line.startswith("!"):
            continue
        if clause := _CLAUSE.match(line):
            stanzas[-1].clauses.append((clause["tag"], clause["value"].strip(), line_number))
        elif (name := line.partition("!")[0].strip()) in STANZA_TYPES:
            stanzas.append(_Stanza(STANZA_TYPES[name], line_number, []))
        else:
            raise InputError(path, f'not valid OBO: expected "tag: value" or {", ".join(STANZA_TYPES)}.', line_number)
    return stanzas


def _convert_stanza(stanza: _Stanza, resolver: _IdResolver, path: Path) -> Iterator[TermTriple]:
    ids = stanza.get_values("id")
    if len(ids) != 1:
        raise InputError(path, f"not valid OBO: a stanza needs one id, and this has {len(ids)}.", stanza.line_number)
    for tag, value, line_number in stanza.clauses:
        if tag in ("relationship", "intersection_of") and _ZERO_CARDINALITY.search(value):
            report_omitted(path, 1, "row", f"a cardinality of 0 denies the relationship (line {line_number})")
            continue
        try:
            predicate, object_term = _convert_clause(tag, value, stanza.entity_type, resolver)
            yield resolver.resolve(ids[0]), predicate, object_term
        except ValueError as error:
            raise InputError(path, f'not valid OBO: "{tag}: {value[:60]}": {error}.', line_number) from error


def _convert_clause(tag: str, value: str, entity_type: str, resolver: _IdResolver) -> tuple[str, str]:
    """Return the predicate and the object of a clause."""
    if tag == "id":
        return TYPE, expand_term(ENTITY_CLASSES[entity_type])
    if tag in PROPERTY_CLASSES and value == "true":
        return TYPE, expand_term(PROPERTY_CLASSES[tag])
    if tag in ("relationship", "intersection_of", *LINK_PREDICATES):
        # Each conjunct of an intersection also holds by itself.
        match tag, value.partition("{")[0].split():
            case "relationship" | "intersection_of", [relation, target]:
                return resolver.resolve(relation), resolver.resolve(target)
            case "is_a" | "intersection_of", [target]:
                return expand_term(PARENT_PREDICATES[entity_type]), resolver.resolve(target)
            case _, [target] if tag in LINK_PREDICATES:
                return expand_term(LINK_PREDICATES[tag]), resolver.resolve(target)
        raise ValueError("wrong number of ids")
    text = _TRAILING_MODIFIERS.sub("", value)
    if tag in ("def", "synonym", "exact_synonym") and (quoted := _QUOTED_TEXT.match(value)):
        text = quoted["text"]
        if tag != "def":
            scope = "EXACT" if tag == "exact_synonym" else quoted["scope"] or "RELATED"
            tag = f"has{scope.title()}Synonym"
    return _create_annotation(tag, re.sub(r"\\(.)", lambda escape: ESCAPES.get(escape[1], escape[1]), text))


def _create_annotation(tag: str, text: str) -> tuple[str, str]:
    predicate = TEXT_PREDICATES.get(tag, f"oboInOwl:{quote(tag)}")
    return expand_term(predicate), str(pyoxigraph.Literal(text.strip()))


def read_obo_graphs(path: Path, document: dict[str, Any]) -> TripleTable:
    """Read the nodes, edges, synonyms, definitions, domains and ranges of an OBO Graphs document."""
    try:
        omitted_count = sum(len(graph.get(key, ())) for graph in document["graphs"] for key in OMITTED_AXIOMS)
        report_omitted(path, omitted_count, "axiom", f"{', '.join(OMITTED_AXIOMS)} are not read")
        nodes = (node for graph in document["graphs"] for node in graph.get("nodes", ()))
        value_count = sum(len(node.get("meta", {}).get("basicPropertyValues", ())) for node in nodes)
        report_omitted(path, value_count, "annotation", "basicPropertyValues are not read")
        return _build_table(path, (triple for graph in document["graphs"] for triple in _convert_graph(graph)))
    except KeyError as error:
        raise InputError(path, f"not valid OBO Graphs JSON: a record lacks the key {error}.") from error
    except (TypeError, AttributeError, ValueError) as error:
        raise InputError(path, f"not valid OBO Graphs JSON: {error}.") from error


def _convert_graph(graph: dict[str, Any]) -> Iterator[TermTriple]:
    resolver = _IdResolver(re.sub(r".*/|\.\w+$", "", graph.get("id", "ontology")), {})
    for node in graph.get("nodes", ()):
        subject = resolver.resolve(node["id"])
        metadata = node.get("meta", {})
        yield subject, TYPE, expand_term(ENTITY_CLASSES[node.get("type", "CLASS")])
        annotations = [("name", node.get("lbl")), ("def", metadata.get("definition", {}).get("val"))]
        annotations += [(synonym["pred"], synonym["val"]) for synonym in metadata.get("synonyms", ())]
        annotations += [("xref", xref["val"]) for xref in metadata.get("xrefs", ())]
        annotations += [("comment", comment) for comment in metadata.get("comments", ())]
        annotations += [("subset", subset) for subset in metadata.get("subsets", ())]
        annotations += [("is_obsolete", "true")] if metadata.get("deprecated") else []
        yield from ((subject, *_create_annotation(tag, text)) for tag, text in annotations if text)
    for edge in graph.get("edges", ()):
        name = edge["pred"]
        predicate = expand_term(LINK_PREDICATES[name]) if name in LINK_PREDICATES else resolver.resolve(name)
        yield resolver.resolve(edge["sub"]), predicate, resolver.resolve(edge["obj"])
    for axiom in graph.get("domainRangeAxioms", ()):
        for key in ("domain", "range"):
            for class_id in axiom.get(f"{key}ClassIds", ()):
                yield resolver.resolve(axiom["predicateId"]), expand_term(f"rdfs:{key}"), resolver.resolve(class_id)


def _build_table(path: Path, triples: Iterable[TermTriple]) -> TripleTable:
    rows = list(triples)
    return build_triple_table(str(path), *(to_string_array(row[index] for row in rows) for index in range(3)))
