"""Triples that repeat, deny or reverse another with a synonym or a paraphrase for the head or the tail."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kbtools.augment.decisions import Verdict
from kbtools.augment.filtering.context import FilterContext
from kbtools.augment.filtering.index import TripleIndex
from kbtools.augment.filtering.retrieval import ConflictQuery, Match, retrieve_matches
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.augment.filtering.wording import PhraseComparison, compare_phrases, differ_by_gerund
from kbtools.judge.calibration import Classifier, Features, RetrievalConfig
from kbtools.language.names import format_triples

OPPOSABLE_WORDING = "is"  # Elsewhere opposites can both hold: a door can open and close.


@dataclass(frozen=True)
class ParaphraseCheck:
    """Original triples are searched apart from the rest, so that what a run adds never hides them from the next."""

    classifier: Classifier
    threshold: float
    retrieval: RetrievalConfig
    searches_originals: bool  # Otherwise it searches generated triples, rejected ones and the other candidates.

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        matches = find_matches(context, triple_ids, self.retrieval, searches_originals=self.searches_originals)
        matches.sort(key=lambda match: -match.similarity)
        best_matches = {match.query.triple_id: match for match in reversed(matches)}
        # The best match is scored first: it often decides, and then the judge need not read the others.
        violations = list(self._classify(context, list(best_matches.values())))
        decided_ids = {
            violation.triple_id for violation in violations if violation.is_conclusive(context.index.known_count)
        }
        yield from violations
        remaining = [match for match in matches if match is not best_matches[match.query.triple_id]]
        yield from self._classify(context, [match for match in remaining if match.query.triple_id not in decided_ids])

    def _classify(self, context: FilterContext, matches: Sequence[Match]) -> Iterator[Violation]:
        index = context.index
        for match, analysis in zip(matches, analyze_matches(context, matches), strict=True):
            confidence = analysis.predict(self.classifier)
            reason = Reason.OPPOSITE if analysis.is_opposite else match.query.reason
            violation = Violation(match.query.triple_id, reason, (), confidence, self.threshold)
            if match.evidence_id not in index.rejected_ids:
                yield violation._replace(evidence_ids=(match.evidence_id,), is_paraphrase=True)
            elif reason.verdict == Verdict.DUPLICATE:
                detail = format_triples([index.get_triple(match.evidence_id)])
                yield violation._replace(reason=Reason.REJECTED_PARAPHRASE, detail=detail)


def find_matches(
    context: FilterContext, triple_ids: Sequence[int], retrieval: RetrievalConfig, *, searches_originals: bool
) -> list[Match]:
    index = context.index
    corpus_mask = index.is_original
    if not searches_originals:
        corpus_mask = index.build_evidence_mask(triple_ids) & ~index.is_original
        corpus_mask[index.rejected_ids] = True
    is_comparable = index.relates_concepts & ~index.is_literal[index.tail_ids]
    queries = [
        query for triple_id in triple_ids if is_comparable[triple_id] for query in _build_queries(index, triple_id)
    ]
    return retrieve_matches(context, queries, corpus_mask & is_comparable, retrieval)


def _build_queries(index: TripleIndex, triple_id: int) -> Iterator[ConflictQuery]:
    triple = index[triple_id]
    for statement in index.restate(triple):
        reason = Reason.DUPLICATE if statement.head == triple.head else Reason.REVERSED_DUPLICATE
        yield ConflictQuery(triple_id, statement, reason)
    for statement in index.negate(triple):
        yield ConflictQuery(triple_id, statement, Reason.NEGATION)
    if index.excludes_reverse(triple):
        yield ConflictQuery(triple_id, triple.reverse(), Reason.REVERSE)


class MatchAnalysis(NamedTuple):
    features: Features | None = None  # None if a rule decides, and then `is_identical` is its answer.
    is_identical: bool = False
    is_opposite: bool = False

    def predict(self, classifier: Classifier) -> float:
        return float(self.is_identical if self.features is None else classifier.predict([self.features])[0])


def analyze_matches(context: FilterContext, matches: Sequence[Match]) -> list[MatchAnalysis]:
    index = context.index
    analyses = {}
    comparisons_by_row = {}
    for row, match in enumerate(matches):
        head, tail = _compare_entities(context, match)
        if head.is_distinct or tail.is_distinct:
            analyses[row] = MatchAnalysis(is_identical=False)
        elif head.is_variant and tail.is_variant:
            analyses[row] = MatchAnalysis(is_identical=True)
        elif _share_sentence(context, match):
            analyses[row] = MatchAnalysis(is_identical=False)
        else:
            comparisons_by_row[row] = (head, tail)

    scored_matches = [matches[row] for row in comparisons_by_row]
    pairs = [
        (context.verbalize(match.query.triple_id, match.query.statement), index.get_triple(match.evidence_id))
        for match in scored_matches
    ]
    for (row, (head, tail)), pair, (opposite_logit, same_logit) in zip(
        comparisons_by_row.items(), pairs, context.scorer.compare(pairs).tolist(), strict=True
    ):
        match = matches[row]
        relation_id = match.query.statement.relation
        is_opposable = index.relations.wordings[relation_id] == OPPOSABLE_WORDING and head.is_variant
        is_opposite = is_opposable and match.query.reason == Reason.DUPLICATE and opposite_logit > same_logit
        head_rarity = 0 if head.is_variant else context.scorer.measure_rarity([triple.head for triple in pair]).min()
        tail_rarity = 0 if tail.is_variant else context.scorer.measure_rarity([triple.tail for triple in pair]).min()
        features = {
            "judge_logit": opposite_logit if is_opposite else same_logit,
            "head_similarity": 1 if head.is_variant else match.head_similarity,
            "tail_similarity": 1 if tail.is_variant else match.tail_similarity,
            "has_same_head": head.is_variant,
            "has_same_tail": tail.is_variant,
            "head_is_contrast": head.is_contrast,
            "rarity": max(head_rarity, tail_rarity),
            "has_custom_relation": index.relations.is_custom[relation_id],
            "is_opposite": is_opposite,
        }
        analyses[row] = MatchAnalysis(features, is_opposite=is_opposite)
    return [analyses[row] for row in range(len(matches))]


def _share_sentence(context: FilterContext, match: Match) -> bool:
    """A sentence does not say one thing twice, so two of its triples that are alike are items of a list."""
    candidate = context.candidates.get(match.query.triple_id)
    other = context.candidates.get(match.evidence_id)
    return bool(candidate and other and candidate.sentence and candidate.sentence == other.sentence)


def _compare_entities(context: FilterContext, match: Match) -> tuple[PhraseComparison, PhraseComparison]:
    """Compare the heads, and the tails. The same concept counts as a variant."""
    index = context.index
    statement = match.query.statement
    evidence = index[match.evidence_id]
    # A curated knowledge base keeps two nodes apart on purpose, whereas ConceptNet has a node for each wording.
    trusts_nodes = index.relations.is_custom[statement.relation] and match.query.triple_id in context.candidates

    def compare(entity_id: int, other_id: int, similarity: float, is_noun: bool) -> PhraseComparison:
        if similarity == 1:
            return PhraseComparison(is_variant=True)
        are_original = index.is_original_entity[entity_id] and index.is_original_entity[other_id]
        are_resources = index.terms[entity_id].is_valid and index.terms[other_id].is_valid
        names = (index.get_name(entity_id), index.get_name(other_id))
        if (trusts_nodes and (are_original or are_resources)) or (is_noun and differ_by_gerund(*names)):
            return PhraseComparison(is_distinct=True)
        return compare_phrases(*names)

    actions = index.relations.specs[statement.relation].actions
    has_noun_tail = actions == "neither" and index.relations.wordings[statement.relation] != OPPOSABLE_WORDING

    return (
        compare(statement.head, evidence.head, match.head_similarity, is_noun=actions != "both"),
        compare(statement.tail, evidence.tail, match.tail_similarity, is_noun=has_noun_tail),
    )
