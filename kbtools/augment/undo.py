"""Reverting a run or a review."""

from dataclasses import replace
from itertools import dropwhile
from typing import TypedDict

import pyarrow.compute as pc

from kbtools.augment.insertion import Fact, add_facts, get_origin_column, remove_facts
from kbtools.core.arrow import to_mask, to_string_array
from kbtools.core.errors import UnknownNameError, require
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple


class ReviewLog(TypedDict):
    """What a review changed. It is stored as JSON in `kb.reviews`."""

    added_ids: list[str]
    removed_facts: list[Fact]
    added_rejections: list[list[str]]
    removed_rejections: list[list[str]]


def undo(kb: KnowledgeBase, run: str) -> KnowledgeBase:
    """The knowledge base without the facts that `run` added. `kb.stats()["runs"]` lists the runs.

    Undoing a review also restores the facts that it removed, and forgets its rejections.
    """
    if run in kb.reviews:
        return _undo_review(kb, run)
    is_from_run = to_mask(pc.equal(get_origin_column(kb, "origin_run"), run))
    if not is_from_run.any():
        raise UnknownNameError("run", run, kb.name, list(kb.stats()["runs"]))
    return remove_facts(kb, is_from_run)


def _undo_review(kb: KnowledgeBase, run: str) -> KnowledgeBase:
    log: ReviewLog = kb.reviews[run]
    _, *later_runs = dropwhile(lambda other_run: other_run != run, kb.reviews)
    for later_run in reversed(later_runs):
        is_independent = _list_changes(log).isdisjoint(_list_changes(kb.reviews[later_run]))
        require(is_independent, f"The later review {later_run} changed the same facts as {run}. Undo it first.")
    is_added = to_mask(pc.is_in(get_origin_column(kb, "origin_id"), to_string_array(log["added_ids"])))
    restored = add_facts(remove_facts(kb, is_added), log["removed_facts"])
    added_rejections = set(map(Triple._make, log["added_rejections"]))
    rejected = [triple for triple in kb.rejected if triple not in added_rejections]
    rejected += map(Triple._make, log["removed_rejections"])
    reviews = {other_run: other_log for other_run, other_log in kb.reviews.items() if other_run != run}
    return KnowledgeBase(replace(restored.rows(), rejected=tuple(rejected), reviews=reviews))


def _list_changes(log: ReviewLog) -> set[object]:
    """Return the ids of the facts, and the rejections, that a review changed."""
    removed_ids = filter(None, (fact.get("origin_id") for fact in log["removed_facts"]))
    return {*log["added_ids"], *removed_ids, *map(tuple, log["added_rejections"] + log["removed_rejections"])}
