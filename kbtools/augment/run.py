"""The data of one run."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from kbtools.augment.decisions import Decision
from kbtools.augment.insertion import Fact
from kbtools.kb.base import KnowledgeBase
from kbtools.language.names import Triple
from kbtools.text.documents import Sentence


@dataclass(frozen=True)
class Run:
    kb: KnowledgeBase
    run: str
    decision_records: Sequence[Decision] = ()
    facts: Sequence[Fact] = ()  # For each decision, the row that accepting it adds.
    added_indices: Sequence[int] = ()  # The decisions whose facts were added.
    sentences: Sequence[Sentence] = ()
    removed: int = 0

    @property
    def added(self) -> list[Triple]:
        """The new facts, as they are spelled in `kb`."""
        return [self.decision_records[index].linked.triple for index in self.added_indices]

    @property
    def counts(self) -> Counter[str]:
        """How many candidates got each verdict."""
        return Counter(str(decision.verdict) for decision in self.decision_records)

    @cached_property
    def silent(self) -> list[Sentence]:
        """The sentences that gave no candidate."""
        candidates = (decision.candidate for decision in self.decision_records)
        productive = {
            (candidate.sentence, candidate.source, candidate.line, candidate.page) for candidate in candidates
        }
        return [
            sentence
            for sentence in self.sentences
            if (sentence.text, sentence.source, sentence.line, sentence.page) not in productive
        ]
