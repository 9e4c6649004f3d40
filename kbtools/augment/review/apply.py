"""Making a knowledge base agree with a reviewed sheet."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from kbtools.augment.candidates import to_json_value
from kbtools.augment.decisions import Decision, Verdict
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.insertion import Fact, add_facts, build_facts, get_origin_column, remove_facts, set_linked_triple
from kbtools.augment.linking import LinkedTriple
from kbtools.augment.result import Augmentation
from kbtools.augment.review.edits import link_rows
from kbtools.augment.review.rejections import update_rejections
from kbtools.augment.review.sheet_reader import SheetRow, read_sheet
from kbtools.augment.undo import ReviewLog
from kbtools.core.accounting import format_examples, report_omitted
from kbtools.core.arrow import BoolArray, decode_dictionaries, to_mask, to_string_array
from kbtools.core.cache import compute_hash
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.rows import ReadOptions
from kbtools.language.morphology import lemma_key
from kbtools.language.names import format_triples, normalize_node_name

COPY_SEPARATOR = "-"  # A row that the reviewer copied gives facts with the ids ID, ID-2, ID-3.


def apply_review(kb: KnowledgeBase, path: Path, options: ReadOptions) -> Augmentation:
    """Give each row of the sheet the fact that it accepts and no other, and remember the rejections.

    Original facts are never removed. Applying a sheet twice equals applying it once.
    """
    rows = read_sheet(kb, path, options)
    # Edits are linked without the facts that they replace, whose spelling the reviewer may be correcting.
    is_replaceable = _find_row_facts(kb, [row for row in rows if not row.is_unchanged])
    has_edits = any(row.is_edited for row in rows)
    linked_triples = link_rows(remove_facts(kb, is_replaceable) if has_edits else kb, rows, path)
    index = TripleIndex(kb, linked_triples)
    rejected = update_rejections(index, rows, path)
    is_removed, added_indices = _plan_changes(index, rows, path)

    run = compute_hash(len(kb), list(kb.reviews), linked_triples, [row.verdict for row in rows])[:8]
    decisions = _build_decisions(rows, linked_triples, added_indices)
    facts = _build_row_facts(rows, decisions, run)
    added_facts = [facts[row_index] for row_index in added_indices]
    reviewed = add_facts(remove_facts(kb, is_removed), added_facts)
    added_runs = {fact["origin_run"] for fact in added_facts}
    only_adds = not is_removed.any() and rejected == kb.rejected
    if only_adds and len(added_runs) == 1 and added_runs.isdisjoint(kb.stats()["runs"]):
        (run,) = added_runs  # `origin_run` alone suffices to undo it.
    elif added_facts or not only_adds:
        log = ReviewLog(
            added_ids=[fact["origin_id"] for fact in added_facts],
            removed_facts=_read_facts(kb, is_removed),
            added_rejections=sorted(map(list, set(rejected) - set(kb.rejected))),
            removed_rejections=sorted(map(list, set(kb.rejected) - set(rejected))),
        )
        reviewed = KnowledgeBase(replace(reviewed.rows(), rejected=rejected, reviews=kb.reviews | {run: log}))
    return Augmentation(reviewed, run, decisions, facts, added_indices, removed=int(is_removed.sum()))


def _find_row_facts(kb: KnowledgeBase, rows: Sequence[SheetRow]) -> BoolArray:
    """Return which generated facts came from `rows`: by id, or by name for a row with no record."""
    row_ids = to_string_array(row.candidate_id.partition(COPY_SEPARATOR)[0] for row in rows)
    fact_ids = pc.replace_substring_regex(get_origin_column(kb, "origin_id"), f"{COPY_SEPARATOR}.*", "")
    mask = to_mask(pc.is_in(fact_ids, row_ids)) & kb.generated
    texts = set[str]()
    for row in rows:
        text = normalize_node_name(format_triples([row.candidate.triple]))
        only_repeats_fact = row.verdict == Verdict.DUPLICATE and normalize_node_name(row.witness) == text
        if row.record is None and not only_repeats_fact:
            texts |= {text, normalize_node_name(row.offered)}
    if texts:
        is_named = [normalize_node_name(format_triples([triple])) in texts for triple in kb.view(kb.generated)]
        mask[kb.generated] |= np.array(is_named, bool)
    return mask


def _plan_changes(index: TripleIndex, rows: Sequence[SheetRow], path: Path) -> tuple[BoolArray, list[int]]:
    """Return which facts to remove, and the indices of the rows to add."""
    kb = index.kb
    is_removed = _find_row_facts(kb, rows)
    fact_indices = [index.find_stated(index[triple_id]) for triple_id in index.candidate_ids]
    for row, fact_index in zip(rows, fact_indices, strict=True):
        if fact_index is not None and row.verdict == Verdict.REJECTED and not row.is_unchanged:
            is_removed[fact_index] = kb.generated[fact_index]
    accepted_indices = [row_index for row_index, row in enumerate(rows) if row.verdict == Verdict.ACCEPTED]
    retained_indices = set[int]()
    for row_index in accepted_indices:
        fact_index = fact_indices[row_index]
        if fact_index is not None and is_removed[fact_index]:
            is_respelled = kb[fact_index] != index.linked_candidates[row_index].triple
            if not is_respelled:
                is_removed[fact_index] = False
                retained_indices.add(row_index)

    added_indices = {}  # By encoded triple.
    known_lines = []
    for row_index in accepted_indices:
        fact_index = fact_indices[row_index]
        triple = index[index.candidate_ids[row_index]]
        if (fact_index is None or is_removed[fact_index]) and triple not in added_indices:
            added_indices[triple] = row_index
        elif row_index not in retained_indices:
            known_lines.append(rows[row_index].sheet_line)
    report_omitted(path, len(known_lines), "row", f"accepted, but already a fact (line {format_examples(known_lines)})")
    return is_removed, list(added_indices.values())


def _build_decisions(
    rows: Sequence[SheetRow], linked_triples: Sequence[LinkedTriple], added_indices: Sequence[int]
) -> list[Decision]:
    # A record lists all the locations of its fact. Without one, a duplicate names that fact as its witness.
    index_by_text = {
        lemma_key(format_triples([linked_triples[index].triple])): index
        for index in added_indices
        if rows[index].record is None
    }
    decisions = []
    for row, linked in zip(rows, linked_triples, strict=True):
        is_duplicate = index_by_text and row.verdict == Verdict.DUPLICATE
        duplicate_of = index_by_text.get(lemma_key(row.witness)) if is_duplicate else None
        decisions.append(Decision(row.candidate, linked, row.verdict, "by review", duplicate_of=duplicate_of))
    return decisions


def _build_row_facts(rows: Sequence[SheetRow], decisions: Sequence[Decision], run: str) -> list[Fact]:
    facts = build_facts(decisions, run)
    copy_counts = Counter[str]()
    for index, row in enumerate(rows):
        if row.record:
            facts[index] = set_linked_triple(row.record.fact, decisions[index].linked)
            if not row.is_unchanged:
                facts[index]["origin_run"] = run
            if row.is_edited:
                facts[index] |= {"origin_model": None, "origin_score": None}
        copy_counts[row.candidate_id] += 1
        copy_number = copy_counts[row.candidate_id]
        facts[index]["origin_id"] = row.candidate_id + (f"{COPY_SEPARATOR}{copy_number}" if copy_number > 1 else "")
    return facts


def _read_facts(kb: KnowledgeBase, mask: BoolArray) -> list[Fact]:
    rows = decode_dictionaries(kb.view(mask).to_arrow()).to_pylist()
    return [{name: to_json_value(value) for name, value in row.items()} for row in rows]
