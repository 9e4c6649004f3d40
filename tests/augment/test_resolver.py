import pytest

from kbtools.augment.filtering.resolver import resolve_decisions
from kbtools.augment.filtering.runner import run_checks
from kbtools.augment.filtering.violations import Reason, Violation


@pytest.fixture
def context(build_context):
    """Triple 0 is known, and triples 1 to 4 are candidates. Triple 2 restates triple 1."""
    return build_context("cat,HasA,fur", "owl,HasA,beak; owls,HasA,beaks; owl,NotHasA,beak; eel,HasA,fin")


def get_verdicts(violations, context):
    return [str(decision.verdict) for decision in resolve_decisions(violations, context)]


def test_violation_under_its_threshold_only_sets_the_doubt(context):
    decision = resolve_decisions([Violation(1, Reason.IMPLAUSIBLE, (), 0.25, 0.5)], context)[0]
    assert (decision.verdict, decision.doubt, decision.plausibility) == ("accepted", 0.5, 0.75)


def test_candidate_is_evidence_only_if_it_or_a_restatement_is_accepted(context):
    negation = Violation(3, Reason.NEGATION, (1,))
    first_fails = Violation(1, Reason.LOW_CONFIDENCE)
    second_fails = Violation(2, Reason.LOW_CONFIDENCE)
    assert get_verdicts([negation, first_fails], context)[:3] == ["implausible", "accepted", "contradiction"]
    assert get_verdicts([negation, first_fails, second_fails], context)[:3] == [
        "implausible",
        "implausible",
        "accepted",
    ]


def test_conflicting_triple_outranks_a_model_score(context):
    violations = [Violation(4, Reason.IMPLAUSIBLE), Violation(4, Reason.DUPLICATE, (0,), 0.6, 0.5, is_paraphrase=True)]
    decision = resolve_decisions(violations, context)[3]
    assert decision.reason == "a known fact says the same, in other words"
    assert decision.evidence == (decision.nearest,) == (("cat", "HasA", "fur"),)


def test_duplicate_refers_to_the_accepted_candidate_unless_its_sentence_fails(context):
    duplicate = Violation(2, Reason.DUPLICATE, (1,))
    decision = resolve_decisions([duplicate], context)[1]
    assert (decision.reason, decision.duplicate_of) == ("another candidate says the same", 0)
    assert resolve_decisions([duplicate, Violation(2, Reason.UNSUPPORTED, (), 0.9)], context)[1].duplicate_of is None


def test_runner_passes_on_only_undecided_candidates(context):
    batches = []

    class RecordingCheck:
        def find_violations(self, context, triple_ids):
            batches.append(list(triple_ids))
            return [Violation(1, Reason.DUPLICATE, (0,)), Violation(3, Reason.NEGATION, (2,))]

    run_checks([RecordingCheck(), RecordingCheck()], context)
    assert batches == [[1, 2, 3, 4], [2, 3, 4]]
