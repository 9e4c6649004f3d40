"""Candidates in a new relation that rewords or denies the relation that already joins their head and tail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import SortedColumn
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.augment.filtering.wording import split_negation
from kbtools.judge.calibration import Classifier, Features
from kbtools.language.names import Triple

MAX_COMPARISONS = 4  # For one candidate.


@dataclass(frozen=True)
class RelationParaphraseCheck:
    """Two relations that the knowledge base itself uses are distinct, and so are any two of ConceptNet's."""

    classifier: Classifier
    threshold: float

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        index = context.index
        pairs = list(find_pairs(context, triple_ids))
        confidences = self.classifier.predict(compute_features(context, pairs))
        for (triple_id, evidence_id), confidence in zip(pairs, confidences.tolist(), strict=True):
            polarities = {
                index.relations.predicates[index[member_id].relation].is_negated
                for member_id in (triple_id, evidence_id)
            }
            reason = Reason.DUPLICATE if len(polarities) == 1 else Reason.NEGATION
            yield Violation(triple_id, reason, (evidence_id,), confidence, self.threshold, is_paraphrase=True)


def find_pairs(context: FilterContext, triple_ids: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Yield each candidate in a new relation, with the original triples that have its head and its tail."""
    index = context.index
    relations = index.relations
    is_established = np.bincount(index.relation_ids[index.is_original], minlength=len(relations)) > 0
    declared_names = index.kb.schema.own.keys() | index.kb.schema.inferred.keys()
    is_established[[relations.ids[name] for name in declared_names & relations.ids.keys()]] = True
    candidate_ids = [
        triple_id
        for triple_id in context.select_candidates(triple_ids)
        if not is_established[index[triple_id].relation]
    ]
    if not candidate_ids:
        return
    noun_concepts = index.concept_ids[0]
    pair_codes = noun_concepts[index.head_ids] * (noun_concepts.max() + 1) + noun_concepts[index.tail_ids]
    by_pair = SortedColumn(np.where(index.is_original & index.relates_concepts, pair_codes, -1))
    for triple_id in candidate_ids:
        is_custom = relations.is_custom[index[triple_id].relation]
        evidence_ids = by_pair.find(pair_codes[triple_id]).tolist()
        comparable_ids = (
            evidence_id for evidence_id in evidence_ids if is_custom or relations.is_custom[index[evidence_id].relation]
        )
        yield from ((triple_id, evidence_id) for evidence_id in islice(comparable_ids, MAX_COMPARISONS))


def compute_features(context: FilterContext, pairs: Sequence[tuple[int, int]]) -> list[Features]:
    """The judge compares the affirmative wordings, and the check accounts for a negation itself."""
    index = context.index

    def make_affirmative(triple_id: int) -> Triple:
        words, _ = split_negation(index.relations.wordings[index[triple_id].relation])
        return index.get_triple(triple_id)._replace(relation=" ".join(words))

    logits = context.scorer.compare([(make_affirmative(first), make_affirmative(second)) for first, second in pairs])
    return [{"judge_logit": same_logit} for _, same_logit in logits.tolist()]
