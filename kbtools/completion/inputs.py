"""Linking the names in a caller's triples and descriptions to nodes."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from kbtools.completion.entities import EntityTable
from kbtools.completion.query import MASK
from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.errors import KBToolsError, require
from kbtools.graph.validation import parse_names
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.descriptions import get_rdf_descriptions
from kbtools.kb.linking import get_linker
from kbtools.language.names import Triple, compute_node_identity


def parse_triples(kb: KnowledgeBase, parameter: str, triples: Iterable[tuple[str, str, str]]) -> list[Triple]:
    """Return the value of `parameter` as triples, with the canonical relations of `kb`."""
    require(isinstance(triples, Iterable), f"{parameter} must be an iterable of triples, got {triples!r}.")
    parsed = []
    for triple in triples:
        parts = tuple(triple) if isinstance(triple, Iterable) and not isinstance(triple, str) else ()
        match parts:
            case (str(head), str(relation), str(tail)):
                parsed.append(Triple(head, kb.schema.canonical(relation), tail))
            case _:
                raise KBToolsError(f"Each of {parameter} must be a (head, relation, tail) of strings, got {triple!r}.")
    return parsed


def parse_candidates(candidates: Sequence[str]) -> tuple[str, ...]:
    require(not isinstance(candidates, str), f"candidates must be a sequence of strings, got {candidates!r}.")
    return parse_names("candidates", candidates)


def link_triples(kb: KnowledgeBase, entities: EntityTable, triples: Iterable[Triple]) -> list[Triple]:
    """Return `triples` with a node's name for each IRI, alias or inflection of it.

    The name of an entity, the mask and a phrase that links to no node are unchanged.
    """
    linker = get_linker(kb)
    rows = []
    positions_by_slot = defaultdict(list)
    for triple in triples:
        require(triple.entities != (MASK, MASK), f"Put ? for the head or the tail, not both; got {tuple(triple)}.")
        row = list(triple)
        for column, slot in zip((0, 2), linker.get_slots(row[1]), strict=True):
            if row[column] != MASK and entities.get_id(row[column]) < 0:
                positions_by_slot[slot].append((row, column))
        rows.append(row)
    for slot, positions in positions_by_slot.items():
        node_ids = linker.link([row[column] for row, column in positions], slot)
        for (row, column), node_id in zip(positions, node_ids, strict=True):
            if node_id >= 0:
                row[column] = kb.nodes[node_id]
    return list(map(Triple._make, rows))


def link_descriptions(kb: KnowledgeBase, candidates: Sequence[str], descriptions: Mapping[str, str]) -> dict[str, str]:
    """Return the RDF descriptions of `kb`, overridden by `descriptions`, by entity key."""
    require(isinstance(descriptions, Mapping), f"descriptions must map nodes to text, got {descriptions!r}.")
    for name, text in descriptions.items():
        is_text = isinstance(name, str) and isinstance(text, str)
        require(is_text, f"descriptions must map strings to strings, got {name!r}: {text!r}.")
    by_key = {compute_node_identity(name): text for name, text in get_rdf_descriptions(kb).items()}
    if not descriptions:
        return by_key
    # The linker refuses a name that several IRIs share, but they are one entity.
    entity_keys = {*kb.nodes.identities.to_pylist(), *map(compute_node_identity, candidates)}
    node_ids = get_linker(kb).link(list(descriptions), inflect=False)
    unknown_names = []
    for (name, text), node_id in zip(descriptions.items(), node_ids, strict=True):
        key = compute_node_identity(kb.nodes[node_id] if node_id >= 0 else name)
        if key in entity_keys:
            by_key[key] = text
        else:
            unknown_names.append(name)
    examples = format_examples(unknown_names)
    require(len(unknown_names) < len(descriptions), f"None of descriptions is for a node of {kb.name}: {examples}.")
    report_omitted(kb.name, len(unknown_names), "description", f"no node or candidate has the name ({examples})")
    return by_key
