"""From violations to a decision for each candidate."""

from collections import defaultdict
from collections.abc import Sequence

from kbtools.augment.decisions import Decision, Verdict
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.augment.linking import LinkedTriple

UNSCORED_DOUBT = 0.3  # Of an accepted triple whose truth was not scored, so that a reviewer sees it early.


def resolve_decisions(violations: Sequence[Violation], context: FilterContext) -> list[Decision]:
    """Return a decision for each candidate of the index.

    Candidates are decided in order. One is accepted unless a violation exceeds its threshold and cites only
    statements that are known or already accepted. `duplicate_of` is an index into the result.
    """
    index = context.index
    violations_by_id = defaultdict(list)
    for violation in violations:
        violations_by_id[violation.triple_id].append(violation)
    accepted_ids: dict[int, int] = {}  # By key: any accepted candidate can stand for one that it restates.

    def resolve_evidence(violation: Violation) -> Violation | None:
        """Return `violation` with known or accepted triples as its evidence, or None if there are none."""
        evidence_ids = [
            triple_id if triple_id < index.known_count else accepted_ids.get(index.compute_key(index[triple_id]), -1)
            for triple_id in violation.evidence_ids
        ]
        return None if -1 in evidence_ids else violation._replace(evidence_ids=tuple(evidence_ids))

    decisions = []
    for triple_id, linked in zip(index.candidate_ids, index.linked_candidates, strict=True):
        own_violations = violations_by_id[triple_id]
        decision = _build_acceptance(context, triple_id, linked, own_violations)
        applicable = filter(
            None, (resolve_evidence(violation) for violation in own_violations if violation.exceeds_threshold)
        )
        if deciding := max(applicable, key=_rank_violation, default=None):
            decision = _apply_violation(context, decision, deciding)
        else:
            accepted_ids[index.compute_key(index[triple_id])] = triple_id
        decisions.append(decision)
    return decisions


def _rank_violation(violation: Violation) -> tuple[bool, bool, float]:
    """A conflicting triple explains more than a model's doubt.

    An unsupported row goes first all the same: as a duplicate, it would be recorded as a source of the fact.
    """
    return violation.reason == Reason.UNSUPPORTED, violation.reason.verdict != Verdict.IMPLAUSIBLE, violation.confidence


def _build_acceptance(
    context: FilterContext, triple_id: int, linked: LinkedTriple, violations: Sequence[Violation]
) -> Decision:
    index = context.index
    similar_ids = (violation.evidence_ids[0] for violation in violations if violation.is_paraphrase)
    nearest = next((index.get_triple(similar_id) for similar_id in similar_ids if index.is_original[similar_id]), None)
    plausibility = next(
        (1 - violation.confidence for violation in violations if violation.reason == Reason.IMPLAUSIBLE), None
    )
    near_misses = [violation for violation in violations if 0 < violation.confidence <= violation.threshold]
    doubt = max((violation.confidence / violation.threshold for violation in near_misses), default=0)
    reason = "new, consistent and plausible"
    if plausibility is None:
        reason = "new and consistent; no evidence on whether it is true"
        doubt = max(doubt, UNSCORED_DOUBT)
    return Decision(context.candidates[triple_id], linked, Verdict.ACCEPTED, reason, (), nearest, plausibility, doubt)


def _apply_violation(context: FilterContext, decision: Decision, violation: Violation) -> Decision:
    index = context.index
    cited_candidate_ids = [triple_id for triple_id in violation.evidence_ids if triple_id in index.candidate_ids]
    repeats_candidate = cited_candidate_ids and violation.reason.verdict == Verdict.DUPLICATE
    return decision._replace(
        verdict=violation.reason.verdict,
        reason=violation.format_message(decision.linked.triple.relation, cites_candidate=bool(cited_candidate_ids)),
        evidence=tuple(map(index.get_triple, violation.evidence_ids)),
        doubt=min(1, 2 * (1 - violation.confidence)),
        duplicate_of=cited_candidate_ids[0] - index.candidate_ids.start if repeats_candidate else None,
    )
