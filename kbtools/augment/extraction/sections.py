"""Sentences as an extractor reads them, and its triples as candidates."""

from collections.abc import Sequence
from itertools import groupby

from kbtools.augment.candidates import Candidate, CandidateSource
from kbtools.language.names import Triple
from kbtools.text.documents import Sentence


def group_sections(sentences: Sequence[Sentence]) -> list[list[Sentence]]:
    """Return the runs of sentences that are each other's context."""
    return [list(group) for _, group in groupby(sentences, key=lambda sentence: (sentence.source, sentence.section))]


def build_candidate(
    triple: Triple, sentence: Sentence, model_name: str, proposer: CandidateSource, score: float | None = None
) -> Candidate:
    return Candidate(
        triple,
        sentence.line,
        source=sentence.source,
        page=sentence.page,
        sentence=sentence.text,
        model=model_name,
        score=score,
        proposer=proposer,
    )
