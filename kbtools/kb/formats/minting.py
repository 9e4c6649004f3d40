"""Creating RDF terms for the nodes and relations that have none."""

import itertools
import re
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy import pyoxigraph

from kbtools.core.arrow import BoolArray, dictionary_encode, join, map_matching, to_mask, to_string_array
from kbtools.core.errors import KBToolsError
from kbtools.kb.encoded import EncodedGraph
from kbtools.kb.ontology import iris, terms
from kbtools.kb.schema import get_conceptnet_relations
from kbtools.language.phrase_keys import ARTICLE_PATTERN, remove_articles

NAMESPACE_SAMPLE_SIZE = 10_000
LEXICAL_FORMS = {
    r"(integer|int|long|short|Integer)>$": r"^\d+$",
    r"(decimal|double|float)>$": r"^[-+]?\d+(\.\d+)?$",
    r"#date>$": r"^\d{4}-\d\d-\d\d$",
    r"#gYear>$": r"^\d{4}$",
    r"#boolean>$": r"^(true|false)$",
    r"^@": "",
}


class Namespaces(NamedTuple):
    """The namespaces of new IRIs."""

    nodes: str
    relations: str
    statements: str
    uses_camel_case: bool = False  # In the local names of nodes.

    @property
    def prefixes(self) -> dict[str, str]:
        return {"c": self.nodes, "r": self.relations, "a": self.statements}


CONCEPTNET_NAMESPACES = Namespaces(f"{iris.CONCEPTNET}/c/en/", f"{iris.CONCEPTNET}/r/", f"{iris.CONCEPTNET}/a/")


def resolve_namespaces(kb: EncodedGraph, base_iri: str | None) -> Namespaces:
    """Return the namespaces under `base_iri`; without one, those of the KB's own IRIs, or else ConceptNet's."""
    if base_iri is None:
        return kb.get_or_build_index("namespaces", lambda: _infer_namespaces(kb))
    try:
        pyoxigraph.NamedNode(base_iri)
    except ValueError as error:
        raise KBToolsError(f'"{base_iri}" is no base IRI: {error}. Try http://example.org/kb/.') from error
    base = base_iri if base_iri.endswith(("/", "#", ":")) else base_iri + "/"
    return Namespaces(f"{base}c/", f"{base}r/", f"{base}a/")


def _infer_namespaces(kb: EncodedGraph) -> Namespaces:
    head_ids = kb.head_ids[~kb.generated]
    if not kb.nodes.has_terms or 2 * kb.nodes.terms.take(head_ids).null_count > len(head_ids):
        return CONCEPTNET_NAMESPACES
    is_concept = ~terms.find_builtin_nodes(kb)
    is_concept[terms.find_instances(kb, "owl:Ontology owl:AnnotationProperty")] = False
    node_namespace, local_names = _find_main_namespace(kb.nodes.terms.filter(is_concept))
    if node_namespace is None or re.match(iris.CONCEPTNET_HOST, node_namespace):
        return CONCEPTNET_NAMESPACES
    if re.search("[/#:]c/$", node_namespace):
        return resolve_namespaces(kb, node_namespace.removesuffix("c/"))
    predicates = to_string_array(f"<{relation.iri}>" for relation in kb.schema.inferred.values() if relation.iri)
    # Only the owner of a namespace may add to it, so a borrowed vocabulary such as FOAF gets no new predicates.
    has_own_host = to_mask(pc.starts_with(predicates, "<" + "/".join(node_namespace.split("/")[:3])))
    relation_namespace, _ = _find_main_namespace(predicates.filter(has_own_host))
    camel_case_count = pc.match_substring_regex(local_names, r"^\p{Lu}[^_]*\p{Ll}[^_]*$").true_count
    uses_camel_case = 2 * camel_case_count >= len(local_names)
    return Namespaces(node_namespace, relation_namespace or node_namespace, f"{node_namespace}a/", uses_camel_case)


def _find_main_namespace(all_terms: pa.Array) -> tuple[str | None, pa.Array]:
    """Return the most frequent namespace among the IRIs of `all_terms`, and the local names in it."""
    sample = all_terms.filter(pc.match_substring_regex(all_terms, "^<[^<]"))[:NAMESPACE_SAMPLE_SIZE]
    if not len(sample):
        return None, sample
    parts = pc.extract_regex(sample, r"^<(?P<namespace>.*[/#]|.*:)(?P<local_name>.*)>$")
    namespaces = dictionary_encode(parts.field("namespace"))
    codes = namespaces.indices.to_numpy()
    main_code = np.bincount(codes).argmax()
    return namespaces.dictionary[main_code].as_py(), parts.field("local_name").filter(codes == main_code)


def _standardize_for_conceptnet(name: str) -> str:
    """ConceptNet's URIs split words at hyphens, and drop articles and a leading "to"."""
    return re.sub(r"(?<=\w)-(?=\w)", " ", remove_articles(name.lower(), is_verb_phrase=True).removeprefix("to "))


def _convert_to_camel_case(slug: str) -> str:
    return "".join(word[:1].upper() + word[1:] for word in slug.split("_"))


def get_node_terms(kb: EncodedGraph, namespaces: Namespaces) -> pa.Array:
    """Return a distinct term for every node."""
    existing_terms = pc.coalesce(kb.nodes.terms, _create_literals(kb)) if kb.nodes.has_terms else kb.nodes.terms
    if not existing_terms.null_count:
        return existing_terms
    is_new = to_mask(pc.is_null(existing_terms))
    names = kb.nodes.names.filter(is_new)
    slugs = iris.node_slugs(names)
    if namespaces == CONCEPTNET_NAMESPACES:
        slugs = iris.node_slugs(map_matching(names, f"{ARTICLE_PATTERN}|^to |-", _standardize_for_conceptnet))
    elif namespaces.uses_camel_case:
        slugs = map_matching(slugs, "", _convert_to_camel_case)
    reserved_terms = pa.concat_arrays([existing_terms, kb.relations.terms, *kb.labels["subject"].chunks]).drop_null()
    new_terms = join(f"<{namespaces.nodes}", slugs, ">")
    if (has_collision := _find_collisions(new_terms, reserved_terms)).any():
        # "write a letter" beside "write letter" keeps its article.
        new_terms = pc.if_else(has_collision, join(f"<{namespaces.nodes}", iris.node_slugs(names), ">"), new_terms)
        new_terms = _append_counters(new_terms, reserved_terms)
    return pc.replace_with_mask(existing_terms, pa.array(is_new), new_terms)


def _find_collisions(new_terms: pa.Array, reserved_terms: pa.Array) -> BoolArray:
    codes = dictionary_encode(pa.concat_arrays([new_terms, reserved_terms])).indices.to_numpy()
    return np.bincount(codes)[codes[: len(new_terms)]] > 1


def _append_counters(new_terms: pa.Array, reserved_terms: pa.Array) -> pa.Array:
    """Make `new_terms` distinct from each other and from `reserved_terms`, with suffixes such as `_2`."""
    has_collision = _find_collisions(new_terms, reserved_terms)
    if not has_collision.any():
        return new_terms
    used_terms = {*reserved_terms.to_pylist(), *new_terms.filter(~has_collision).to_pylist()}
    replacements = []
    for term in new_terms.filter(has_collision).to_pylist():
        candidates = (f"{term[:-1]}_{count}>" if count > 1 else term for count in itertools.count(1))
        replacements.append(next(candidate for candidate in candidates if candidate not in used_terms))
        used_terms.add(replacements[-1])
    return pc.replace_with_mask(new_terms, pa.array(has_collision), to_string_array(replacements))


def _create_literals(kb: EncodedGraph) -> pa.Array:
    """Return a literal for each new node that is only ever the value of a datatype property, and otherwise null."""
    literals = pa.nulls(len(kb.nodes), pa.string())
    is_new = to_mask(pc.is_null(kb.nodes.terms))
    if not is_new.any():
        return literals
    suffixes = _find_literal_suffixes(kb)
    is_value = np.isin(kb.relation_ids, list(suffixes))
    is_new[kb.head_ids] = False
    is_new[kb.tail_ids[~is_value]] = False
    for relation_id in np.unique(kb.relation_ids[is_new[kb.tail_ids]]).tolist():
        mask = is_new & (np.bincount(kb.tail_ids[kb.relation_ids == relation_id], minlength=len(is_new)) > 0)
        texts = kb.nodes.names.filter(mask)
        suffix = suffixes[relation_id]
        pattern = next((form for datatype, form in LEXICAL_FORMS.items() if re.search(datatype, suffix)), r"[^\s\S]")
        valid_suffixes = pc.if_else(pc.match_substring_regex(texts, pattern), suffix, "")
        literals = pc.replace_with_mask(literals, pa.array(mask), join(iris.literals(texts), valid_suffixes))
    return literals


def _find_literal_suffixes(kb: EncodedGraph) -> dict[int, str]:
    """Return the datatype or language suffix by relation id, for the relations whose tails are literals."""
    relation_ids = {term: index for index, term in enumerate(get_predicate_terms(kb).to_pylist())}
    ranges = terms.group_tails(kb, "rdfs:range")
    suffixes = {}
    for property_id in terms.find_instances(kb, "owl:DatatypeProperty").tolist():
        if (term := kb.nodes.terms[property_id].as_py()) in relation_ids:
            datatype = kb.nodes.terms[ranges[property_id][0]].as_py() if property_id in ranges else None
            suffixes[relation_ids[term]] = f"^^{datatype}" if datatype else ""
    is_literal = to_mask(pc.starts_with(kb.nodes.terms, '"'))[kb.tail_ids]
    is_resource = to_mask(pc.is_valid(kb.nodes.terms))[kb.tail_ids] & ~is_literal
    is_example = is_literal & ~np.isin(kb.relation_ids, kb.relation_ids[is_resource])
    literal_relation_ids, first_indices = np.unique(kb.relation_ids[is_example], return_index=True)
    examples = kb.nodes.terms.take(kb.tail_ids[is_example][first_indices]).to_pylist()
    for relation_id, example in zip(literal_relation_ids.tolist(), examples, strict=True):
        suffixes[relation_id] = example.rpartition('"')[2]
    return suffixes


def get_predicate_terms(kb: EncodedGraph) -> pa.Array:
    """Return the term of each relation that has one in the KB or in its schema, and otherwise null."""
    schema_iris = (kb.schema[name].iri for name in kb.relations.names.to_pylist())
    return pc.coalesce(kb.relations.terms, to_string_array(iri and f"<{iri}>" for iri in schema_iris))


def get_relation_terms(kb: EncodedGraph, namespaces: Namespaces) -> pa.Array:
    """Return a term for every relation."""

    def create_local_name(name: str) -> str:
        if not namespaces.relations.endswith("r/"):
            name = re.sub(r" (\w)", lambda match: match[1].upper(), name)
        return name if name in get_conceptnet_relations() else quote(name, safe="")

    local_names = to_string_array(map(create_local_name, kb.relations.names.to_pylist()))
    return pc.coalesce(get_predicate_terms(kb), join(f"<{namespaces.relations}", local_names, ">"))
