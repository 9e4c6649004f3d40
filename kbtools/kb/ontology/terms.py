"""The standard vocabularies, and which triples and nodes use them. Terms are in N-Triples syntax."""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import BoolArray, IntArray, to_mask, to_string_array
from kbtools.kb.vocabulary import Vocabulary

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "rdfs": "http://www.w3.org/2000/01/rdf-schema#",
    "xsd": "http://www.w3.org/2001/XMLSchema#",
    "owl": "http://www.w3.org/2002/07/owl#",
    "skos": "http://www.w3.org/2004/02/skos/core#",
    "prov": "http://www.w3.org/ns/prov#",
    "dcterms": "http://purl.org/dc/terms/",
    "obo": "http://purl.obolibrary.org/obo/",
    "oboInOwl": "http://www.geneontology.org/formats/oboInOwl#",
    "wd": "http://www.wikidata.org/entity/",
    "wdt": "http://www.wikidata.org/prop/direct/",
}


class EncodedTriples(Protocol):
    """The columns of a `KnowledgeBase`."""

    nodes: Vocabulary
    relations: Vocabulary
    head_ids: IntArray
    relation_ids: IntArray
    tail_ids: IntArray
    labels: pa.Table


def expand_term(prefixed_name: str) -> str:
    """Return the term for a prefixed name such as `rdfs:label`."""
    prefix, local_name = prefixed_name.split(":")
    return f"<{NAMESPACES[prefix]}{local_name}>"


def expand_terms(prefixed_names: str) -> list[str]:
    return [expand_term(name) for name in prefixed_names.split()]


ENGLISH_LITERAL = r'"(@en(-[\w-]+)?)?$'
# Broad, narrow and related synonyms are left out: they name other concepts.
ALIAS_PREDICATES = expand_terms(
    "skos:prefLabel skos:altLabel skos:hiddenLabel oboInOwl:hasExactSynonym obo:IAO_0000118"
)
# The predicates of these namespaces are metadata, except for CONCEPT_PREDICATES.
METADATA_NAMESPACES = "rdfs owl skos oboInOwl"
CONCEPT_PREDICATES = expand_terms(
    "rdfs:subClassOf rdfs:member owl:equivalentClass owl:disjointWith owl:sameAs owl:differentFrom skos:broader "
    "skos:narrower skos:broaderTransitive skos:narrowerTransitive skos:related skos:member skos:exactMatch "
    "skos:closeMatch skos:broadMatch skos:narrowMatch skos:relatedMatch"
)


def match_terms(terms: pa.Array, expected_terms: Iterable[str]) -> BoolArray:
    return to_mask(pc.is_in(terms, to_string_array(expected_terms)))


def match_namespaces(terms: pa.Array, prefixes: str) -> BoolArray:
    namespaces = "|".join(NAMESPACES[prefix] for prefix in prefixes.split())
    return to_mask(pc.match_substring_regex(terms, f"^<({namespaces})"))


def find_triples(kb: EncodedTriples, predicates: Iterable[str]) -> BoolArray:
    """Return which triples have one of `predicates`."""
    return match_terms(kb.relations.terms, predicates)[kb.relation_ids]


def find_instances(kb: EncodedTriples, class_names: str) -> IntArray:
    """Return the ids of the nodes whose rdf:type is one of the prefixed `class_names`."""
    has_class = match_terms(kb.nodes.terms, expand_terms(class_names))[kb.tail_ids]
    return kb.head_ids[find_triples(kb, expand_terms("rdf:type")) & has_class]


def find_builtin_nodes(kb: EncodedTriples) -> BoolArray:
    """Return which nodes belong to a standard vocabulary, as `owl:Class` does."""
    return match_namespaces(kb.nodes.terms, "rdf rdfs xsd owl skos")


def find_metadata_triples(kb: EncodedTriples) -> BoolArray:
    """Return which triples are annotations, property axioms or parts of class expressions."""
    annotation_properties = kb.nodes.terms.take(find_instances(kb, "owl:AnnotationProperty")).drop_null().to_pylist()
    is_metadata = match_namespaces(kb.relations.terms, METADATA_NAMESPACES)
    is_metadata = is_metadata | match_terms(kb.relations.terms, [*annotation_properties, *ALIAS_PREDICATES])
    return (is_metadata & ~match_terms(kb.relations.terms, CONCEPT_PREDICATES))[kb.relation_ids]


def find_metadata_nodes(kb: EncodedTriples) -> BoolArray:
    """Return which nodes are not concepts: built-in terms, and literals that occur only in metadata."""
    is_metadata = np.zeros(len(kb.nodes), bool)
    if kb.nodes.has_terms:
        is_metadata |= to_mask(pc.starts_with(kb.nodes.terms, '"'))
        is_metadata[kb.tail_ids[~find_metadata_triples(kb)]] = False
        is_metadata |= find_builtin_nodes(kb)
    return is_metadata


def find_aliases(kb: EncodedTriples) -> tuple[IntArray, pa.Array]:
    """Return the node id and the text of each synonym that is in English or has no language tag."""
    is_alias = find_triples(kb, ALIAS_PREDICATES)
    is_alias[is_alias] = to_mask(pc.match_substring_regex(kb.nodes.terms.take(kb.tail_ids[is_alias]), ENGLISH_LITERAL))
    return kb.head_ids[is_alias], kb.nodes.names.take(kb.tail_ids[is_alias])


def group_tails(kb: EncodedTriples, predicate_names: str) -> dict[int, list[int]]:
    """Return the tail ids by head id, of the triples with one of the prefixed `predicate_names`."""
    mask = find_triples(kb, expand_terms(predicate_names))
    tails: dict[int, list[int]] = {}
    for head_id, tail_id in zip(kb.head_ids[mask].tolist(), kb.tail_ids[mask].tolist(), strict=True):
        tails.setdefault(head_id, []).append(tail_id)
    return tails


class RdfLists:
    """The RDF collections of a knowledge base."""

    def __init__(self, kb: EncodedTriples) -> None:
        self._first = group_tails(kb, "rdf:first")
        self._rest = group_tails(kb, "rdf:rest")

    def get_cells(self, list_id: int) -> list[int]:
        """Return the cells of a list, each once even if the list is cyclic."""
        cells: dict[int, None] = {}
        while list_id in self._first and list_id not in cells:
            cells[list_id] = None
            list_id = self._rest.get(list_id, [-1])[0]
        return list(cells)

    def get_members(self, list_id: int) -> list[int]:
        return [self._first[cell][0] for cell in self.get_cells(list_id)]
