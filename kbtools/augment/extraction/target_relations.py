"""The relations in which facts are extracted for a knowledge base."""

from collections.abc import Iterable, Sequence

import numpy as np

from kbtools.core.errors import require
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.concept_view import get_concept_view
from kbtools.kb.ontology.terms import NAMESPACES
from kbtools.kb.relation_linking import RelationLinker
from kbtools.kb.schema import get_conceptnet_relations
from kbtools.language.names import Triple

EXAMPLES_PER_RELATION = 16
# Their predicates are axioms and annotations, which running text does not state.
MODELING_NAMESPACES = tuple(NAMESPACES[prefix] for prefix in ("rdf", "rdfs", "owl", "skos", "oboInOwl"))


def select_relations(kb: KnowledgeBase, defaults: Sequence[str], requested: Iterable[str] | None) -> dict[str, str]:
    """Return the wording of each relation to extract.

    They are `requested`, or else those of `kb`, with the extractor's `defaults` too if most facts are ConceptNet's.
    A hierarchy predicate is extracted as IsA, and linking chooses between subclass and instance.
    """
    if requested is None:
        names = _list_kb_relations(kb, defaults)
    else:
        require(not isinstance(requested, str), f"relations must be a list of names, got the string {requested!r}.")
        names = RelationLinker(kb).link_relations([name for name in requested if name.strip()])
        require(names, "relations is empty. Name at least one, or leave it out.")
    names = ["IsA" if kb.schema[name].hierarchy in ("subclass", "instance") else name for name in names]
    return {name: kb.schema.wording(name) for name in names}


def _list_kb_relations(kb: KnowledgeBase, defaults: Sequence[str]) -> list[str]:
    view = get_concept_view(kb)
    counts = np.bincount(view.relation_ids[~view.generated], minlength=len(view.relations))
    count_by_name = {view.relations[index]: int(counts[index]) for index in np.flatnonzero(counts).tolist()}
    conceptnet_relations = get_conceptnet_relations()

    def is_extractable(name: str) -> bool:
        relation = kb.schema[name]
        is_modeling_term = (relation.iri or "").startswith(MODELING_NAMESPACES)
        return relation.hierarchy in ("subclass", "instance") or not is_modeling_term

    names = list(filter(is_extractable, dict.fromkeys([*count_by_name, *kb.schema.own, *kb.schema.inferred])))
    custom_names = [name for name in names if name not in conceptnet_relations]
    conceptnet_count = sum(count for name, count in count_by_name.items() if name in conceptnet_relations)
    if not custom_names or 2 * conceptnet_count > counts.sum():
        return [*defaults, *custom_names]
    return names


def sample_examples(kb: KnowledgeBase) -> dict[str, list[Triple]]:
    """Return original facts of each relation, evenly spaced, since a sorted file starts with one subject."""
    view = get_concept_view(kb)
    indices = np.flatnonzero(~view.generated)
    indices = indices[np.argsort(view.relation_ids[indices], kind="stable")]
    relation_ids, starts, counts = np.unique(view.relation_ids[indices], return_index=True, return_counts=True)
    return {
        view.relations[relation_id]: [
            view[index]
            for index in indices[start : start + count : max(1, count // EXAMPLES_PER_RELATION)][:EXAMPLES_PER_RELATION]
        ]
        for relation_id, start, count in zip(relation_ids.tolist(), starts.tolist(), counts.tolist(), strict=True)
    }
