"""The checks, in the order in which they run. To add one, write its module and add a line to a list here."""

from collections.abc import Mapping

from kbtools.augment.filtering.checks import (
    ambiguity,
    antonym,
    capability,
    cycle,
    disjointness,
    duplicate,
    exclusive_relation,
    extraction_confidence,
    functional,
    informativeness,
    negation,
    paraphrase,
    plausibility,
    rejection,
    relation_paraphrase,
    reverse,
    self_loop,
    sentence_support,
    synonym,
    type_constraint,
)
from kbtools.augment.filtering.context import Check
from kbtools.judge.calibration import Calibration, RetrievalConfig


def create_rule_checks(min_extraction_scores: Mapping[str, float] | None = None) -> list[Check]:
    """Return the checks that need no model. They run first, so that what they reject costs no inference."""
    return [
        rejection.RejectionCheck(),
        ambiguity.AmbiguityCheck(),
        duplicate.DuplicateCheck(),
        negation.NegationCheck(),
        capability.CapabilityCheck(),
        reverse.ReverseCheck(),
        synonym.SynonymCheck(),
        exclusive_relation.ExclusiveRelationCheck(),
        antonym.AntonymCheck(),
        type_constraint.TypeConstraintCheck(),
        self_loop.SelfLoopCheck(),
        functional.FunctionalCheck(),
        cycle.CycleCheck(),
        disjointness.DisjointnessCheck(),
        extraction_confidence.ExtractionConfidenceCheck(min_extraction_scores or {}),
        informativeness.InformativenessCheck(),
    ]


def create_model_checks(
    calibration: Calibration, retrieval: RetrievalConfig, strictness: float, everyday_share: float
) -> list[Check]:
    """Return the checks that use the judge or the embeddings."""
    thresholds = {
        name: calibration.compute_threshold(name, strictness, everyday_share) for name in calibration.thresholds
    }
    fitted = {name: (classifier, thresholds[name]) for name, classifier in calibration.classifiers.items()}
    return [
        relation_paraphrase.RelationParaphraseCheck(*fitted["relation_paraphrase"]),
        paraphrase.ParaphraseCheck(*fitted["paraphrase"], retrieval, searches_originals=True),
        sentence_support.SentenceSupportCheck(*fitted["sentence_support"]),
        plausibility.PlausibilityCheck(
            *fitted["plausibility"], thresholds["prediction_plausibility"], thresholds["extraction_plausibility"]
        ),
        paraphrase.ParaphraseCheck(*fitted["paraphrase"], retrieval, searches_originals=False),
    ]
