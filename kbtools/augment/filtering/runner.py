"""Running the checks on a batch of candidates."""

from collections.abc import Iterable, Sequence

from kbtools.augment.candidates import Candidate
from kbtools.augment.decisions import Decision
from kbtools.augment.filtering.context import Check, FilterContext
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.filtering.models import EmbeddingSearch, JudgeScorer
from kbtools.augment.filtering.resolver import resolve_decisions
from kbtools.augment.filtering.violations import Violation
from kbtools.augment.linking import LinkedTriple
from kbtools.core.progress import track_progress
from kbtools.kb.base import KnowledgeBase
lazy from kbtools.nn.device import DeviceName


def filter_candidates(
    kb: KnowledgeBase,
    candidates: Sequence[Candidate],
    linked_triples: Sequence[LinkedTriple],
    checks: Sequence[Check],
    device: DeviceName,
) -> list[Decision]:
    """Return a decision for each candidate. Of two that conflict, the one with the higher score is accepted."""
    order = sorted(range(len(candidates)), key=lambda position: -(candidates[position].score or 0))
    ordered_triples = [linked_triples[position] for position in order]
    context = create_context(kb, [candidates[position] for position in order], ordered_triples, device)
    ordered_decisions = resolve_decisions(run_checks(checks, context), context)
    decisions = {}
    for position, decision in zip(order, ordered_decisions, strict=True):
        duplicate_of = None if decision.duplicate_of is None else order[decision.duplicate_of]
        decisions[position] = decision._replace(duplicate_of=duplicate_of)
    return [decisions[position] for position in range(len(candidates))]


def create_context(
    kb: KnowledgeBase, candidates: Iterable[Candidate], linked_triples: Sequence[LinkedTriple], device: DeviceName
) -> FilterContext:
    """Return a context with the shipped models, which are loaded only if a check uses them."""
    index = TripleIndex(kb, linked_triples)
    candidates_by_id = dict(zip(index.candidate_ids, candidates, strict=True))
    return FilterContext(index, candidates_by_id, JudgeScorer(kb.schema, device), EmbeddingSearch(index, device))


def run_checks(checks: Sequence[Check], context: FilterContext) -> list[Violation]:
    """Run `checks` in order. A candidate whose rejection is certain is not passed to later checks."""
    pending_ids = list(context.index.candidate_ids)
    violations = []
    for check in track_progress(checks, "Checking"):
        if not pending_ids:
            break
        check_violations = list(check.find_violations(context, pending_ids))
        rejected_ids = {
            violation.triple_id for violation in check_violations if violation.is_conclusive(context.index.known_count)
        }
        pending_ids = [triple_id for triple_id in pending_ids if triple_id not in rejected_ids]
        violations += check_violations
    return violations
