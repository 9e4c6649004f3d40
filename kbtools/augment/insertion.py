"""Adding facts to a knowledge base, and removing them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from kbtools.augment.decisions import Decision
from kbtools.augment.linking import LinkedTriple
from kbtools.core.arrow import BoolArray, to_string_array
from kbtools.core.cache import compute_hash
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.ontology import iris
from kbtools.kb.rows import TERM_COLUMNS, TripleTable
from kbtools.language.names import ROLES, Triple
from kbtools.tables.records import records_to_table

ID_LENGTH = 12

type Fact = dict[str, Any]  # A row of a knowledge base, by column name. Its values are JSON's.


def compute_candidate_id(*identity: object) -> str:
    # The letter keeps a spreadsheet from reading the id as a number.
    return "c" + compute_hash(*identity)[:ID_LENGTH]


def build_facts(decisions: Sequence[Decision], run: str) -> list[Fact]:
    """Return for each decision the row that accepting it adds. A row lists the location of each duplicate too."""
    locations = defaultdict(list)
    for index, decision in enumerate(decisions):
        locations[index].append(decision.candidate.format_location())
        if decision.duplicate_of is not None:
            locations[decision.duplicate_of].append(decision.candidate.format_location())
    facts = []
    for index, decision in enumerate(decisions):
        origin = {
            "origin_run": run,
            "origin_source": "; ".join(dict.fromkeys(locations[index])),
            "origin_model": decision.candidate.model or None,
            "origin_score": decision.score,
            "origin_sentence": decision.candidate.sentence or None,
            "origin_id": compute_candidate_id(run, index),
        }
        facts.append(set_linked_triple({**decision.candidate.extras, **origin}, decision.linked))
    return facts


def set_linked_triple(fact: Fact, linked: LinkedTriple) -> Fact:
    """Return `fact` with the names and the terms of `linked`."""
    other_columns = {name: value for name, value in fact.items() if name not in ROLES + TERM_COLUMNS}
    terms = dict(zip(TERM_COLUMNS, linked.terms, strict=True)) if any(linked.terms) else {}
    return linked.triple._asdict() | other_columns | terms


def get_linked_triple(fact: Fact) -> LinkedTriple:
    head_term, relation_term, tail_term = map(fact.get, TERM_COLUMNS)
    return LinkedTriple(Triple(*(fact[role] for role in ROLES)), (head_term, relation_term, tail_term))


def add_facts(kb: KnowledgeBase, facts: Sequence[Fact]) -> KnowledgeBase:
    if not facts:
        return kb
    return KnowledgeBase(kb.rows() + TripleTable(kb.name, records_to_table(facts), labels=_build_labels(kb, facts)))


def _build_labels(kb: KnowledgeBase, facts: Sequence[Fact]) -> pa.Table:
    """Return a label for each new resource whose IRI does not give its name."""
    name_by_term = {
        term: fact[role]
        for fact in facts
        for role in ("head", "tail")
        if (term := fact.get(f"{role}_term")) and term.startswith("<") and fact[role] != iris.get_local_name(term)
    }
    literals = iris.literals(to_string_array(name_by_term.values()))
    labels = pa.table({"subject": to_string_array(name_by_term), "label": literals})
    return labels.filter(pc.invert(pc.is_in(labels["subject"], kb.nodes.terms)))


def remove_facts(kb: KnowledgeBase, mask: BoolArray) -> KnowledgeBase:
    """Return `kb` without the facts of `mask`, and without the labels of the nodes that only they have."""
    if not mask.any():
        return kb
    remaining = kb.view(~mask)
    orphan_terms = kb.nodes.terms.filter(remaining.degrees == 0)
    labels = kb.labels.filter(pc.invert(pc.is_in(kb.labels["subject"], orphan_terms)))
    return KnowledgeBase(replace(remaining.rows(), labels=labels))


def get_origin_column(kb: KnowledgeBase, name: str) -> pa.Array:
    """Return a column of `kb` as strings; nulls if it lacks the column."""
    return kb.extras.get(name, pa.nulls(len(kb))).cast(pa.string())
