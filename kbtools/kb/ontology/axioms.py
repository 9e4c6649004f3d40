"""Inferring a schema from the predicates and the property axioms of a knowledge base."""

import tomllib
from collections import defaultdict
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow.compute as pc

import kb_data
from kbtools.core.arrow import to_mask, to_string_array
from kbtools.kb.ontology import iris, terms
from kbtools.kb.ontology.terms import EncodedTriples, RdfLists, expand_term, find_instances, group_tails
from kbtools.kb.schema import Relation, Schema, get_conceptnet_relations
from kbtools.language.names import normalize_identifier, split_relation_name

CHARACTERISTICS = {
    "symmetric": "owl:SymmetricProperty",
    "asymmetric": "owl:AsymmetricProperty",
    "transitive": "owl:TransitiveProperty",
    "functional": "owl:FunctionalProperty",
    "inverse_functional": "owl:InverseFunctionalProperty",
}
PROPERTY_CLASSES = " ".join(["rdf:Property owl:ObjectProperty owl:DatatypeProperty", *CHARACTERISTICS.values()])

type Fields = dict[str, Any]  # Fields of a Relation.


@cache
def _load_standard_relations() -> dict[str, Fields]:
    """Return the logic of each standard predicate, by term and by normalized name."""
    entries = tomllib.loads(kb_data.ONTOLOGY_RELATIONS.read_text(encoding="utf-8")).values()
    by_term = {expand_term(name): entry["logic"] for entry in entries for name in entry["iris"]}
    return by_term | {normalize_identifier(name): entry["logic"] for entry in entries for name in entry["names"]}


def infer_schema(kb: EncodedTriples, schema: Schema) -> Schema:
    """Return `schema` with what `kb` states about its relations. A field that `schema` sets is kept."""
    standard = _load_standard_relations()
    fields_by_name: dict[str, Fields] = {}
    for name in kb.relations.names.to_pylist():
        if logic := standard.get(normalize_identifier(name)):
            fields_by_name[name] = logic
    if kb.relations.has_terms:
        fields_by_name |= _read_predicates(kb, schema)
    defaults = asdict(Relation())
    inferred = dict(schema.inferred)
    for name, fields in fields_by_name.items():
        unset = {key: value for key, value in fields.items() if getattr(schema[name], key) == defaults[key]}
        inferred[name] = replace(schema[name], **unset)
    return replace(schema, inferred=inferred) if inferred else schema


def _read_predicates(kb: EncodedTriples, schema: Schema) -> dict[str, Fields]:
    """Return the fields of each predicate that `kb` uses or declares, by relation name."""
    axioms = _read_axioms(kb)
    used_names = dict(zip(kb.relations.terms.to_pylist(), kb.relations.names.to_pylist(), strict=True))
    used_names.pop(None, None)
    predicates = list(dict.fromkeys([*used_names, *axioms, *_find_implied_predicates(kb)]))
    labels = iris.find_predicate_labels(to_string_array(predicates), kb.labels)
    names = {
        term: used_names.get(term) or schema.canonical(iris.name_predicate(term, label))
        for term, label in zip(predicates, labels, strict=True)
    }
    standard = _load_standard_relations()
    fields_by_name: dict[str, Fields] = {}
    for term, label in zip(predicates, labels, strict=True):
        name = names[term]
        fields = dict(axioms.get(term, {}))
        if "inverse" in fields:
            fields["inverse"] = names[fields["inverse"]]
        aliases = [iris.get_local_name(term), label, *fields.get("aliases", ())]
        fields["aliases"] = tuple(dict.fromkeys(alias for alias in aliases if alias and alias != name))
        fields["iri"] = term[1:-1]
        if label:
            fields["reads"] = split_relation_name(label)
        fields |= standard.get(term) or standard.get(normalize_identifier(name), {})
        # Of predicates that share a name, such as dc:type and rdf:type, a standard one defines it.
        if name not in fields_by_name or term in standard:
            fields_by_name[name] = fields
    conceptnet = get_conceptnet_relations()
    return {
        name: fields
        for name, fields in fields_by_name.items()
        if name not in conceptnet or not fields["iri"].endswith(f"/r/{name}")
    }


def _find_implied_predicates(kb: EncodedTriples) -> list[str]:
    """Return the standard predicates that new triples may need, though no triple has them yet."""
    names = []
    if len(find_instances(kb, "owl:Class rdfs:Class")) or group_tails(kb, "owl:intersectionOf"):
        names.append("rdfs:subClassOf")
    if len(find_instances(kb, "skos:Concept")) or group_tails(kb, "skos:narrower skos:narrowerTransitive"):
        names.append("skos:broader")
    if len(find_instances(kb, "owl:AllDisjointClasses")) or group_tails(kb, "owl:disjointUnionOf"):
        names += ["owl:disjointWith", "rdfs:subClassOf"]
    return [expand_term(name) for name in names]


def _read_axioms(kb: EncodedTriples) -> dict[str, Fields]:
    """Return the fields of each declared property, by term. `inverse` is a term too."""
    is_named = to_mask(pc.starts_with(kb.nodes.terms, "<"))
    axioms: defaultdict[int, Fields] = defaultdict(dict)
    parents = group_tails(kb, "rdfs:subPropertyOf")
    restricted_ids = [tails[0] for tails in group_tails(kb, "owl:onProperty").values()]
    for property_id in [*find_instances(kb, PROPERTY_CLASSES).tolist(), *restricted_ids, *parents]:
        axioms[property_id] = {}
    for key, class_name in CHARACTERISTICS.items():
        for property_id in find_instances(kb, class_name).tolist():
            axioms[property_id][key] = True
    for key, constraints_by_id in _read_type_constraints(kb).items():
        for property_id in dict.fromkeys([*constraints_by_id, *parents]):
            ancestor_ids = _find_ancestors(property_id, parents)
            inherited = (constraint for ancestor in ancestor_ids for constraint in constraints_by_id.get(ancestor, ()))
            axioms[property_id][key] = tuple(dict.fromkeys(inherited))
    for property_id, (inverse_id, *_) in group_tails(kb, "owl:inverseOf").items():
        if is_named[property_id] and is_named[inverse_id]:
            _link_inverse(axioms[property_id], axioms[inverse_id], kb.nodes.terms[inverse_id].as_py())
            _link_inverse(axioms[inverse_id], axioms[property_id], kb.nodes.terms[property_id].as_py())
    if not axioms:
        return {}
    alias_ids, aliases = terms.find_aliases(kb)
    for index in np.flatnonzero(np.isin(alias_ids, list(axioms))):
        axioms[alias_ids[index]].setdefault("aliases", []).append(aliases[index].as_py())
    return {kb.nodes.terms[node_id].as_py(): fields for node_id, fields in axioms.items() if is_named[node_id]}


def _link_inverse(fields: Fields, inverse_fields: Fields, inverse_term: str) -> None:
    """Give a property the axioms that those of its inverse entail."""
    fields["inverse"] = inverse_term
    mirrored = {"domain": "range", "functional": "inverse_functional"}
    mirrored |= {value: key for key, value in mirrored.items()}
    for key in (*CHARACTERISTICS, "domain", "range"):
        if (value := inverse_fields.get(mirrored.get(key, key))) and not fields.get(key):
            fields[key] = value


def _read_type_constraints(kb: EncodedTriples) -> dict[str, dict[int, list[tuple[str, ...]]]]:
    """Return the domains and the ranges by property id. Each is a union of named classes, given by their IRIs."""
    is_class = to_mask(pc.starts_with(kb.nodes.terms, "<")) & ~terms.find_builtin_nodes(kb)
    unions = group_tails(kb, "owl:unionOf")
    lists = RdfLists(kb)
    constraints: dict[str, dict[int, list[tuple[str, ...]]]] = {"domain": {}, "range": {}}
    for key, constraints_by_id in constraints.items():
        for property_id, class_ids in group_tails(kb, f"rdfs:{key}").items():
            constraints_by_id[property_id] = []
            for class_id in class_ids:
                is_union = class_id in unions and not is_class[class_id]
                member_ids = lists.get_members(unions[class_id][0]) if is_union else [class_id]
                if member_ids and is_class[member_ids].all():
                    member_terms = kb.nodes.terms.take(member_ids).to_pylist()
                    constraints_by_id[property_id].append(tuple(term[1:-1] for term in member_terms))
    return constraints


def _find_ancestors(node_id: int, parents: dict[int, list[int]]) -> list[int]:
    """Return `node_id` and its ancestors, breadth first."""
    ancestors = [node_id]
    for ancestor in ancestors:
        ancestors += [parent for parent in parents.get(ancestor, ()) if parent not in ancestors]
    return ancestors
