"""Triples from a table or a server that their sentence does not state."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kbtools.augment.candidates import CandidateSource
from kbtools.augment.filtering.context import FilterContext, Scorer
from kbtools.augment.filtering.violations import Reason, Violation
from kbtools.augment.filtering.wording import extract_content_words, split_negation
from kbtools.judge.calibration import Classifier, Features
from kbtools.kb.schema import Schema
from kbtools.language.inflection import lemmatize_verb
from kbtools.language.names import Triple


@dataclass(frozen=True)
class SentenceSupportCheck:
    classifier: Classifier
    threshold: float

    def find_violations(self, context: FilterContext, triple_ids: Sequence[int]) -> Iterator[Violation]:
        extractions = {
            triple_id: (f"{candidate.antecedent} {candidate.sentence}".lstrip(), candidate.triple)
            for triple_id, candidate in context.select_candidates(triple_ids).items()
            if candidate.proposer in (CandidateSource.TABLE, CandidateSource.SERVER) and candidate.sentence
        }
        features = compute_features(context.scorer, list(extractions.values()), context.index.kb.schema)
        for triple_id, confidence in zip(extractions, self.classifier.predict(features).tolist(), strict=True):
            yield Violation(triple_id, Reason.UNSUPPORTED, (), confidence, self.threshold)


def compute_features(scorer: Scorer, extractions: Sequence[tuple[str, Triple]], schema: Schema) -> list[Features]:
    rows: list[Features] = []
    for (sentence, triple), logit in zip(extractions, scorer.score_extractions(extractions), strict=True):
        sentence_words = _extract_lemmas(sentence)
        entity_words = [_extract_lemmas(triple.head), _extract_lemmas(triple.tail)]
        coverage = min(len(words & sentence_words) / max(len(words), 1) for words in entity_words)
        is_sentence_negated = split_negation(sentence)[1]
        is_triple_negated = split_negation(f"{triple.head} {schema.wording(triple.relation)} {triple.tail}")[1]
        features = {
            "judge_logit": logit,
            "coverage": coverage,
            "is_fully_covered": coverage == 1,
            "differs_in_polarity": is_sentence_negated != is_triple_negated,
        }
        rows.append(features)
    return rows


def _extract_lemmas(text: str) -> set[str]:
    return set(map(lemmatize_verb, extract_content_words(text)))
