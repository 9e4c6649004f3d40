"""The triple that each row of a reviewed sheet stands for."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa

from kbtools.augment.candidates import Candidate
from kbtools.augment.decisions import Verdict
from kbtools.augment.insertion import get_linked_triple
from kbtools.augment.linking import LinkedTriple, is_literal, link_candidates
from kbtools.augment.review.sheet_reader import SheetRow
from kbtools.core.errors import InputError
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker
from kbtools.kb.ontology import iris
from kbtools.language.names import Triple


def link_rows(kb: KnowledgeBase, rows: Sequence[SheetRow], path: Path) -> list[LinkedTriple]:
    """An unedited cell keeps the identity in its record. What a reviewer typed is linked without inflection."""
    linked = {index: get_linked_triple(row.record.fact) for index, row in enumerate(rows) if row.record}
    typed = {index: _merge_edits(row) for index, row in enumerate(rows) if row.is_edited}
    proposed = {index: row.candidate for index, row in enumerate(rows) if not (row.record or row.is_edited)}
    linked |= zip(typed, link_candidates(kb, list(typed.values()), inflect=False), strict=True)
    linked |= zip(proposed, link_candidates(kb, list(proposed.values())), strict=True)
    accepted_indices = [index for index in [*typed, *proposed] if rows[index].verdict == Verdict.ACCEPTED]
    unlinked = [
        (rows[index].sheet_line, name)
        for index in accepted_indices
        for name, term in zip(linked[index].triple.entities, linked[index].terms[::2], strict=True)
        if term is None
    ]
    if unlinked and kb.nodes.has_terms:
        flags = get_linker(kb).find_ambiguous([name for _, name in unlinked])
        if flags.any():
            line, name = unlinked[flags.argmax()]
            raise InputError(path, f'several resources are called "{name}". Type the IRI of one.', line)
    return [linked[index] for index in range(len(rows))]


def _merge_edits(row: SheetRow) -> Candidate:
    """Return the candidate with the linked name and term of each unedited cell, and the text of each edited one."""
    if row.record is None:
        return row.candidate
    original = get_linked_triple(row.record.fact)
    names = list(original.triple)
    terms = list(original.terms)
    for role, (cell, displayed) in enumerate(zip(row.candidate.triple, row.record.displayed_triple, strict=True)):
        if cell != displayed:
            terms[role] = _edit_literal(terms[role], names[role], cell)
            names[role] = cell
    return row.candidate._replace(triple=Triple(*names), terms=(terms[0], terms[1], terms[2]))


def _edit_literal(term: str | None, old_text: str, new_text: str) -> str | None:
    """Return the literal for `new_text`, with the language or datatype of `term`; None if `term` is no literal."""
    if term is None or not is_literal(term):
        return None
    suffix = term[term.rindex('"') + 1 :]
    # A datatype is kept only for text of the same form: "about 25,000" is no xsd:integer.
    if suffix.startswith("^^") and _describe_form(old_text) != _describe_form(new_text):
        is_decimal = suffix.endswith(("#decimal>", "#double>", "#float>")) and _describe_form(new_text) in ("0", "0.0")
        suffix = suffix if is_decimal else ""
    return iris.literals(pa.array([new_text]))[0].as_py() + suffix


def _describe_form(text: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"^(true|false)$", "true", text.removeprefix("-")))
