"""An ontology as a graph of concepts: class expressions become edges, and declarations and annotations are hidden."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kbtools.core.arrow import BoolArray, to_mask, to_string_array
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import LINKER_KEY, get_linker
from kbtools.kb.ontology import terms
from kbtools.kb.ontology.terms import RdfLists, expand_term, expand_terms, find_instances, group_tails

METADATA_CLASSES = "owl:Ontology owl:Axiom owl:AnnotationProperty owl:AllDisjointClasses owl:AllDifferent"
EXPRESSION_PREDICATES = "owl:onProperty owl:intersectionOf owl:unionOf owl:complementOf owl:oneOf owl:inverseOf"
LIST_PREDICATES = (
    "owl:intersectionOf owl:unionOf owl:disjointUnionOf owl:oneOf owl:members owl:distinctMembers "
    "owl:propertyChainAxiom owl:hasKey owl:withRestrictions"
)
SUBCLASS_OF = expand_term("rdfs:subClassOf")

type Edge = tuple[int, str, int]  # Head id, predicate term and tail id.


def get_concept_view(kb: KnowledgeBase) -> KnowledgeBase:
    """Return the triples of `kb` that relate concepts, followed by those that its class expressions entail.

    Node ids and relation ids keep their meaning; triple indices do not. The view is cached on `kb`, and is `kb`
    itself if that is no ontology.
    """
    return kb.get_or_build_index("concept view", lambda: _build_view(kb)) if kb.relations.has_terms else kb


def _build_view(kb: KnowledgeBase) -> KnowledgeBase:
    lists = RdfLists(kb)
    is_hidden = _find_hidden_nodes(kb, lists)
    is_visible = ~(terms.find_metadata_triples(kb) | is_hidden[kb.head_ids] | is_hidden[kb.tail_ids])
    if is_visible.all():
        return kb
    edges = [*_expand_class_expressions(kb, lists, is_hidden), *_expand_disjoint_classes(kb, lists)]
    return _append_edges(kb, is_visible, [edge for edge in edges if not (is_hidden[edge[0]] or is_hidden[edge[2]])])


def _find_hidden_nodes(kb: KnowledgeBase, lists: RdfLists) -> BoolArray:
    """Return which nodes are built-in terms, metadata, anonymous expressions or cells of OWL's lists."""
    is_expression = np.zeros(len(kb.nodes), bool)
    is_expression[list(group_tails(kb, EXPRESSION_PREDICATES))] = True
    is_hidden = terms.find_builtin_nodes(kb) | (is_expression & to_mask(pc.starts_with(kb.nodes.terms, "_:")))
    is_hidden[find_instances(kb, METADATA_CLASSES)] = True
    list_ids = kb.tail_ids[terms.find_triples(kb, expand_terms(LIST_PREDICATES))].tolist()
    is_hidden[[cell for list_id in list_ids for cell in lists.get_cells(list_id)]] = True
    return is_hidden


def _expand_class_expressions(kb: KnowledgeBase, lists: RdfLists, is_hidden: BoolArray) -> Iterator[Edge]:
    """Yield `A p B` for `A subClassOf (p some B)`, also inside intersections, and `A subClassOf B` for `B and …`."""
    intersections = group_tails(kb, "owl:intersectionOf")
    properties = group_tails(kb, "owl:onProperty")
    fillers = group_tails(kb, "owl:someValuesFrom owl:hasValue")
    cardinalities = group_tails(kb, "owl:minQualifiedCardinality owl:qualifiedCardinality")
    for restriction_id, class_ids in group_tails(kb, "owl:onClass").items():
        if any(kb.nodes[literal_id] != "0" for literal_id in cardinalities.get(restriction_id, ())):
            fillers[restriction_id] = class_ids

    def find_conjuncts(expression_id: int, *, is_definition: bool = False) -> list[int]:
        conjuncts = {expression_id: None}
        stack = [expression_id] if is_definition or is_hidden[expression_id] else []
        while stack:
            for list_id in intersections.get(stack.pop(), ()):
                member_ids = [member for member in lists.get_members(list_id) if member not in conjuncts]
                conjuncts |= dict.fromkeys(member_ids)
                stack += [member for member in member_ids if is_hidden[member]]
        return list(conjuncts)

    def expand(head_id: int, predicate: str, conjuncts: list[int]) -> Iterator[Edge]:
        for conjunct in conjuncts:
            if not is_hidden[conjunct]:
                yield head_id, predicate, conjunct
            elif conjunct in properties and conjunct in fillers:
                property_term = kb.nodes.terms[properties[conjunct][0]].as_py()
                yield from ((head_id, property_term, filler) for filler in find_conjuncts(fillers[conjunct][0]))

    for names, predicate in (
        ("rdfs:subClassOf owl:equivalentClass", SUBCLASS_OF),
        ("rdf:type", expand_term("rdf:type")),
    ):
        mask = terms.find_triples(kb, expand_terms(names)) & is_hidden[kb.tail_ids]
        for head_id, expression_id in zip(kb.head_ids[mask].tolist(), kb.tail_ids[mask].tolist(), strict=True):
            yield from expand(head_id, predicate, find_conjuncts(expression_id))
    for class_id in intersections:
        if not is_hidden[class_id]:
            yield from expand(class_id, SUBCLASS_OF, find_conjuncts(class_id, is_definition=True)[1:])


def _expand_disjoint_classes(kb: KnowledgeBase, lists: RdfLists) -> Iterator[Edge]:
    members = group_tails(kb, "owl:members")
    axiom_ids = find_instances(kb, "owl:AllDisjointClasses").tolist()
    list_ids = [list_id for axiom_id in axiom_ids for list_id in members.get(axiom_id, ())]
    for class_id, (list_id, *_) in group_tails(kb, "owl:disjointUnionOf").items():
        list_ids.append(list_id)
        yield from ((member, SUBCLASS_OF, class_id) for member in lists.get_members(list_id))
    predicate = expand_term("owl:disjointWith")
    for list_id in list_ids:
        yield from ((first, predicate, second) for first, second in combinations(lists.get_members(list_id), 2))


def _append_edges(kb: KnowledgeBase, is_visible: BoolArray, edges: list[Edge]) -> KnowledgeBase:
    """Return a view of the visible triples, with those of `edges` that they lack."""
    view = kb.view(is_visible)
    view.get_or_build_index(LINKER_KEY, lambda: get_linker(kb))  # The aliases are among the hidden triples.
    names_by_term = {f"<{relation.iri}>": name for name, relation in kb.schema.inferred.items()}
    relation_ids = {term: index for index, term in enumerate(kb.relations.terms.to_pylist())}
    new_terms = list(dict.fromkeys(term for _, term, _ in edges if term not in relation_ids and term in names_by_term))
    relation_ids |= {term: index for index, term in enumerate(new_terms, len(kb.relations))}
    view.relations = replace(
        kb.relations,
        names=pa.concat_arrays([kb.relations.names, to_string_array(map(names_by_term.get, new_terms))]),
        terms=pa.concat_arrays([kb.relations.terms, to_string_array(new_terms)]),
    )
    entailed = [(head, relation_ids[term], tail) for head, term, tail in edges if term in relation_ids]
    stated = np.stack([view.head_ids, view.relation_ids, view.tail_ids])
    columns = np.concatenate([stated, np.array(entailed, stated.dtype).reshape(-1, 3).T], axis=1)
    codes = np.ravel_multi_index(tuple(columns), (len(kb.nodes), len(view.relations), len(kb.nodes)))
    first_indices = np.sort(np.unique(codes, return_index=True)[1])
    added_count = len(first_indices) - len(view)
    view.head_ids, view.relation_ids, view.tail_ids = np.ascontiguousarray(columns[:, first_indices])
    view.extras = {
        name: pa.concat_arrays([column, pa.nulls(added_count, column.type)]) for name, column in view.extras.items()
    }
    return view
