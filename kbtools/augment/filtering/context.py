"""The interfaces between the checks and the rest of the filter."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from kbtools.augment.candidates import Candidate
from kbtools.augment.filtering.index import EncodedTriple, TripleIndex
from kbtools.augment.filtering.violations import Violation
from kbtools.core.arrow import FloatArray, IntArray
from kbtools.language.names import Triple
from kbtools.language.phrase_keys import split_words


class Scorer(Protocol):
    """The judge, as the checks use it."""

    def knows_relation(self, relation: str) -> bool:
        """Return whether `score_truth` is meaningful for `relation`."""

    def score_truth(self, triples: Sequence[Triple]) -> FloatArray:
        """Return the logit that each triple is true."""

    def score_extractions(self, extractions: Sequence[tuple[str, Triple]]) -> FloatArray:
        """Return the logit that each sentence states its triple, and that the triple is informative."""

    def compare(self, pairs: Sequence[tuple[Triple, Triple]]) -> FloatArray:
        """Return [pair, opposite/same]: the logit of each class against the rest."""

    def measure_rarity(self, phrases: Sequence[str]) -> FloatArray:
        """Return how rare the rarest word of each phrase is: 0 for a frequent word, 1 for an unknown one."""


class NeighborSearch(Protocol):
    """Embeddings of the entities of an index."""

    def get_vectors(self, entity_ids: IntArray) -> FloatArray:
        """Return [entity, dimension]: unit vectors."""

    def find_nearest(self, corpus_ids: IntArray, query_ids: IntArray, count: int) -> tuple[FloatArray, IntArray]:
        """Return [query, at most `count`]: cosines, and indices into `corpus_ids`."""


@dataclass(frozen=True)
class FilterContext:
    index: TripleIndex
    candidates: Mapping[int, Candidate]  # By triple id. Empty in an audit.
    scorer: Scorer
    search: NeighborSearch

    def select_candidates(self, triple_ids: Iterable[int]) -> dict[int, Candidate]:
        """Return the candidates among `triple_ids`, for a check that does not apply to known triples."""
        return {triple_id: self.candidates[triple_id] for triple_id in triple_ids if triple_id in self.candidates}

    def verbalize(self, triple_id: int, statement: EncodedTriple | None = None) -> Triple:
        """Return the triple, or a `statement` about its entities, in the words that the judge should read.

        Those are a candidate's own: the judge believes "walrus has tusks", but not the linked "walrus has tusk".
        """
        triple = self.index[triple_id]
        names = {entity_id: self.index.get_name(entity_id) for entity_id in (triple.head, triple.tail)}
        if candidate := self.candidates.get(triple_id):
            pairs = zip((triple.head, triple.tail), candidate.triple.entities, strict=True)
            names |= {entity_id: name for entity_id, name in pairs if "://" not in name}
        head, relation, tail = statement or triple
        return Triple(split_words(names[head]), self.index.relations.names[relation], split_words(names[tail]))


class Check(Protocol):
    """A stateless test of a batch of triples. It gets its thresholds in its constructor, and loads no model."""

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterable[Violation]:
        """`triple_ids` are ascending. A candidate that is cited as evidence has a lower id than the triple."""
