"""Conversion between names and RDF terms. Terms are held in N-Triples syntax."""

import re
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
lazy import pyoxigraph

from kbtools.core.arrow import combine_chunks, join, map_matching
from kbtools.kb.ontology.terms import NAMESPACES, expand_term
from kbtools.kb.schema import RELATION_PREFIX
from kbtools.language.names import normalize_node_names

CONCEPTNET = "http://api.conceptnet.io"
CONCEPTNET_HOST = r"(?:https?://(?:api\.)?conceptnet\.io)"
CONCEPT = rf"^{CONCEPTNET_HOST}?/c/(?P<language>[^/]+)/(?P<term>[^/]+)"
LABEL = expand_term("rdfs:label")
STATEMENT_PARTS = [expand_term("rdf:subject"), expand_term("rdf:predicate"), expand_term("rdf:object")]
COLUMN_PREDICATES = {
    "weight": expand_term("rdf:value"),
    "origin_run": expand_term("dcterms:provenance"),
    "origin_source": expand_term("dcterms:source"),
    "origin_model": expand_term("dcterms:creator"),
    "origin_sentence": expand_term("prov:value"),
}
OTHER_COLUMNS = "urn:kbtools:column:"


def node_slugs(names: pa.Array) -> pa.Array:
    """Return names in lower case, with underscores for spaces. Letters of any script stay unescaped."""

    def escape(name: str) -> str:
        return re.sub(r"[^\w '.-]|_|^\.(?=\.?$)", lambda match: "%" + match[0].encode().hex("%").upper(), name)

    lower_case_names = normalize_node_names(pc.utf8_lower(names))
    return pc.replace_substring(map_matching(lower_case_names, r"[^a-z0-9 '-]", escape), " ", "_")


def literals(texts: pa.Array) -> pa.Array:
    escaped = map_matching(texts, r'["\\\x00-\x1f]', lambda text: str(pyoxigraph.Literal(text))[1:-1])
    return join('"', escaped, '"')


def literal_text(term: str) -> str:
    """Return the lexical form of a literal."""

    def unescape(match: re.Match[str]) -> str:
        is_code = match[1] in "tbnrf" or len(match[1]) > 1
        return match[0].encode().decode("unicode_escape") if is_code else match[1]

    return re.sub(r"\\(u[0-9a-fA-F]{4}|U00[0-9a-fA-F]{6}|.)", unescape, term[1 : term.rindex('"')])


def find_labels(terms: pa.Array, labels: pa.Table) -> list[str | None]:
    """Return the label of each term: an English one, or else one with no language tag."""
    suffixes = ('"@en$', r'"@en-[\w-]+$', '"$')
    ranked = pa.concat_tables(labels.filter(pc.match_substring_regex(labels["label"], suffix)) for suffix in suffixes)
    chosen = combine_chunks(ranked["label"]).take(pc.index_in(terms, ranked["subject"]))
    return [label and literal_text(label).strip() for label in chosen.to_pylist()]


def find_predicate_labels(terms: pa.Array, labels: pa.Table) -> list[str | None]:
    """Like `find_labels`, but Wikidata puts the label of `wdt:P31` on `wd:P31`."""
    entity_terms = pc.replace_substring(terms, NAMESPACES["wdt"], NAMESPACES["wd"])
    pairs = zip(find_labels(terms, labels), find_labels(entity_terms, labels), strict=True)
    return [label or entity_label for label, entity_label in pairs]


def name_predicate(term: str, label: str | None) -> str:
    """Return the local name of a predicate, or its label if the local name is an identifier such as `P31`."""
    local_name = get_local_name(term)
    return label if label and re.search(r"\d$", local_name) else local_name


def get_local_name(term: str) -> str:
    """Return the last segment of an IRI, or the term of a ConceptNet URI."""
    iri = term[1:-1]
    if concept := re.match(CONCEPT, iri):
        return unquote(concept["term"].replace("_", " "))
    if RELATION_PREFIX.match(iri):
        return unquote(RELATION_PREFIX.sub("", iri))
    if match := re.search(r"/r/(dbpedia/\w+)$", iri):
        return match[1]
    return unquote(re.split(r"[/#]" if "/" in iri else "[:#]", iri.rstrip("/#"))[-1]).strip() or iri
