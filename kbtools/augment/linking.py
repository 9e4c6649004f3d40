"""Linking candidates to the nodes and predicates of a knowledge base. It precedes the checks and the insertion."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow.compute as pc

from kbtools.augment.candidates import NO_TERMS, Candidate, Terms
from kbtools.core.arrow import IntArray, to_string_array
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker
from kbtools.language.names import Triple
from kbtools.language.phrase_keys import Slot, compute_concept_keys


class LinkedTriple(NamedTuple):
    """A triple as the knowledge base spells it. Where there is a term, the term is the identity."""

    triple: Triple
    terms: Terms = NO_TERMS


def link_candidates(kb: KnowledgeBase, candidates: Sequence[Candidate], *, inflect: bool = True) -> list[LinkedTriple]:
    """Return the linked triple of each candidate. A term that a candidate has is never changed.

    `inflect=False` is for names that a reviewer typed.
    """
    if not candidates:
        return []
    linker = get_linker(kb)
    triples = _link_names(kb, candidates, inflect)
    proposed_names = [name for candidate in candidates for name in candidate.triple.entities]
    proposed_terms = [term for candidate in candidates for term in candidate.terms[::2]]
    names = [name for triple in triples for name in triple.entities]
    terms: list[str | None] = linker.get_terms(names) if kb.nodes.has_terms else [None for _ in names]
    for index, (name, term) in enumerate(zip(proposed_names, proposed_terms, strict=True)):
        is_literal_head = index % 2 == 0 and is_literal(terms[index])
        if term or is_literal_head:
            names[index] = name
            terms[index] = term
    # The linker spells a node that has homonyms as its IRI.
    for index, node_id in enumerate(find_node_ids_by_term(kb, terms).tolist()):
        if node_id >= 0:
            names[index] = kb.nodes[node_id]

    predicates = _list_predicates(kb)
    relation_by_term = {term: name for name, term in predicates}
    term_by_relation = dict(reversed(predicates))
    linked_triples = []
    for index, (candidate, (_, relation, _)) in enumerate(zip(candidates, triples, strict=True)):
        if relation_term := candidate.terms[1]:
            relation = relation_by_term.get(relation_term, candidate.triple.relation)
        triple = Triple(names[2 * index], relation, names[2 * index + 1])
        relation_term = relation_term or term_by_relation.get(relation)
        linked_triples.append(LinkedTriple(triple, (terms[2 * index], relation_term, terms[2 * index + 1])))
    return linked_triples


def _link_names(kb: KnowledgeBase, candidates: Sequence[Candidate], inflect: bool) -> list[Triple]:
    linker = get_linker(kb)
    proposed = [candidate.triple for candidate in candidates]
    match_number = [candidate.is_from_document for candidate in candidates]
    triples = linker.link_triples(proposed, inflect=inflect, match_number=match_number)
    # Linking "painting" to "paint" would make a self-loop of "paint UsedFor painting".
    indices = [index for index, triple in enumerate(triples) if triple.head == triple.tail]
    uninflected = linker.link_triples([proposed[index] for index in indices], inflect=False)
    for index, triple in zip(indices, uninflected, strict=True):
        head_key, tail_key = compute_concept_keys(to_string_array(triple.entities), Slot.NOUN)
        if head_key != tail_key:
            triples[index] = triple
    return triples


def _list_predicates(kb: KnowledgeBase) -> list[tuple[str, str]]:
    """Return the name and the term of each predicate that `kb` declares or uses."""
    declared = [(name, f"<{relation.iri}>") for name, relation in kb.schema.relations.items() if relation.iri]
    used = zip(kb.relations.names.to_pylist(), kb.relations.terms.to_pylist(), strict=True)
    return [*declared, *((name, term) for name, term in used if term)]


def find_node_ids_by_term(kb: KnowledgeBase, terms: Sequence[str | None]) -> IntArray:
    """Return the id of the node with each term, or -1."""
    return pc.index_in(to_string_array(terms), kb.nodes.terms, skip_nulls=True).fill_null(-1).to_numpy()


def is_literal(term: str | None) -> bool:
    return term is not None and term.startswith('"')
