"""What a check reports."""

from enum import Enum
from typing import NamedTuple

from kbtools.augment.decisions import Verdict


class Reason(Enum):
    """A kind of violation: its verdict, and its message. `{evidence}` is "a known fact" or "another candidate"."""

    PREVIOUSLY_REJECTED = Verdict.REJECTED, "a person rejected it before"
    REJECTED_PARAPHRASE = Verdict.DUPLICATE, "it says the same as a rejected fact: {detail}"
    AMBIGUOUS_NAME = Verdict.IMPLAUSIBLE, 'several resources are called "{detail}": give an IRI'
    DUPLICATE = Verdict.DUPLICATE, "{evidence} says the same"
    REVERSED_DUPLICATE = Verdict.DUPLICATE, "{evidence} says the same the other way round"
    SYNONYM = Verdict.DUPLICATE, "{evidence} says the same of a synonym"
    NEGATION = Verdict.CONTRADICTION, "{evidence} denies it"
    OPPOSITE = Verdict.CONTRADICTION, "{evidence} gives the opposite"
    REVERSE = Verdict.CONTRADICTION, "it closes a cycle in {relation}: the reverse is known"
    CYCLE = Verdict.CONTRADICTION, "it closes a cycle in {relation}"
    FUNCTIONAL = Verdict.CONTRADICTION, "the schema allows one {detail}"
    WRONG_TYPE = Verdict.CONTRADICTION, "the schema requires the {detail}"
    DISJOINT = Verdict.CONTRADICTION, "it gives disjoint classes a common member"
    SELF_LOOP = Verdict.IMPLAUSIBLE, "it is a self-loop: head and tail are the same"
    LOW_CONFIDENCE = Verdict.IMPLAUSIBLE, "the model is unsure that the sentence says this"
    UNSUPPORTED = Verdict.IMPLAUSIBLE, "its sentence does not seem to say this"
    UNINFORMATIVE = Verdict.IMPLAUSIBLE, "its head or its tail is too vague to be a node"
    IMPLAUSIBLE = Verdict.IMPLAUSIBLE, "it is unlikely to be true"

    def __init__(self, verdict: Verdict, template: str) -> None:
        self.verdict = verdict
        self.template = template


class Violation(NamedTuple):
    """A reason not to accept a triple. It applies if it exceeds its threshold and its evidence is known or accepted.

    A check also reports a violation below its threshold, which gives the doubt of an accepted triple.
    """

    triple_id: int
    reason: Reason
    evidence_ids: tuple[int, ...] = ()
    confidence: float = 1.0
    threshold: float = 0.0
    detail: str = ""  # For the placeholder in the message.
    is_paraphrase: bool = False  # The evidence was found by similarity, and is worded differently.

    @property
    def exceeds_threshold(self) -> bool:
        return self.confidence > self.threshold

    def is_conclusive(self, known_count: int) -> bool:
        """Return whether it applies whatever becomes of other candidates, as all its evidence is known."""
        return self.exceeds_threshold and all(evidence_id < known_count for evidence_id in self.evidence_ids)

    def format_message(self, relation: str, *, cites_candidate: bool = False) -> str:
        evidence = "another candidate" if cites_candidate else "a known fact"
        message = self.reason.template.format(evidence=evidence, relation=relation, detail=self.detail)
        return message + ", in other words" if self.is_paraphrase and self.reason != Reason.OPPOSITE else message
