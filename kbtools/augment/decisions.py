"""The outcome for one candidate."""

from enum import StrEnum
from typing import NamedTuple

from kbtools.augment.candidates import Candidate
from kbtools.augment.linking import LinkedTriple
from kbtools.language.names import Triple


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    DUPLICATE = "duplicate"
    CONTRADICTION = "contradiction"
    IMPLAUSIBLE = "implausible"
    REJECTED = "rejected"  # By a reviewer.


class Decision(NamedTuple):
    candidate: Candidate
    linked: LinkedTriple  # What was checked, and what is inserted if the verdict is ACCEPTED.
    verdict: Verdict
    reason: str
    evidence: tuple[Triple, ...] = ()
    nearest: Triple | None = None  # The most similar original triple, whether or not it is evidence.
    plausibility: float | None = None
    doubt: float = 0.0  # From 0 to 1: how near the decision was to its threshold.
    duplicate_of: int | None = None  # The index of the accepted candidate that this one repeats.

    @property
    def score(self) -> float | None:
        """The proposer's confidence, or else the plausibility."""
        score = self.plausibility if self.candidate.score is None else self.candidate.score
        return score and round(score, 4)

    @property
    def displayed_triple(self) -> Triple:
        """The triple in the decision's row: as inserted, or else as proposed."""
        return self.linked.triple if self.verdict == Verdict.ACCEPTED else self.candidate.triple
