"""Refit every threshold and coefficient of the filter from the development cases.

python -m pipelines.judge.calibrate DATA

It rewrites kb_data/judge/calibration.json, and then measures the result. The judge's logits are cached.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer

import kbtools
from kbtools import Schema
from kbtools.augment.filtering.checks import (
    create_rule_checks,
    paraphrase,
    plausibility,
    relation_paraphrase,
    sentence_support,
)
from kbtools.augment.filtering.retrieval import Match
from kbtools.augment.filtering.runner import run_checks
from kbtools.judge.calibration import CALIBRATION_PATH, Calibration, Classifier, Features, RetrievalConfig, Thresholds
from kbtools.metrics.calibration import fit_logistic
from pipelines.judge import truth_examples
from pipelines.judge.cases import CachingScorer, CaseSet, build_context, get_triples, load_case_sets, read_cases
from pipelines.judge.measure import print_measurements

# For each threshold and domain: the groups of cases that fit it, and the share of their good cases that it may reject
# at strictness 0, 0.5 and 1. These shares are the only choices; all else is fitted.
ALL_STATEMENTS = "claims conceptnet everyday specialist"
THRESHOLD_TARGETS: dict[str, dict[str, tuple[str, tuple[float, float, float]]]] = {
    "paraphrase": {
        "everyday": ("conceptnet", (0.001, 0.085, 0.3)),
        "specialist": ("heads siblings", (0.002, 0.015, 0.2)),
    },
    "relation_paraphrase": {"everyday": ("siblings", (0, 0.1, 0.3)), "specialist": ("siblings", (0, 0.1, 0.3))},
    "plausibility": {"everyday": (ALL_STATEMENTS, (0, 0.06, 0.25)), "specialist": ("specialist", (0, 0.06, 0.25))},
    "prediction_plausibility": {
        "everyday": (ALL_STATEMENTS, (0, 0.2, 0.5)),
        "specialist": ("specialist", (0, 0.1, 0.4)),
    },
    "extraction_plausibility": {
        "everyday": (ALL_STATEMENTS, (0, 0.03, 0.2)),
        "specialist": ("specialist", (0, 0.04, 0.2)),
    },
    "sentence_support": {"everyday": ("support", (0, 0.03, 0.2)), "specialist": ("support", (0, 0.03, 0.2))},
}
# The share of true matches that each limit of a retrieval may exclude. An audit has a query for every triple.
MAX_RETRIEVAL_LOSS = {"filter": 0.025, "audit": 0.8}
WIDE_RETRIEVAL = RetrievalConfig(min_head_similarity=0.3, min_tail_similarity=0, min_total_similarity=1)
MIN_FEATURE_SCALE = 0.01


class Sample(NamedTuple):
    group: str
    case: Hashable  # A case is rejected if any of its samples is.
    features: Features
    is_violation: bool


def fit_classifier(samples: Sequence[Sample]) -> Classifier:
    names = list(samples[0].features)
    inputs = np.array([[sample.features[name] for name in names] for sample in samples], float)
    labels = np.array([sample.is_violation for sample in samples])
    # `fit_logistic` keeps the first weight positive, so it fits the class that the judge's logit speaks for.
    sign = 1 if inputs[labels, 0].mean() > inputs[~labels, 0].mean() else -1
    # Standardized, so that the L2 penalty weighs on all features alike.
    means = inputs.mean(axis=0)
    scales = np.maximum(inputs.std(axis=0), MIN_FEATURE_SCALE)
    weights = sign * np.array(fit_logistic((inputs - means) / scales, labels == (sign > 0), [0.0] * (len(names) + 1)))
    coefficients = (weights[:-1] / scales).round(4).tolist()
    intercept = round(float(weights[-1] - weights[:-1] @ (means / scales)), 4)
    return Classifier(dict(zip(names, coefficients, strict=True)), intercept)


def fit_thresholds(classifier: Classifier, samples: Sequence[Sample], max_losses: Sequence[float]) -> Thresholds:
    """Return the lowest thresholds at which the good cases lose at most `max_losses`. Each group has equal weight."""
    good_samples = [sample for sample in samples if not sample.is_violation]
    confidences: defaultdict[str, defaultdict[Hashable, float]] = defaultdict(lambda: defaultdict(float))
    predictions = classifier.predict([sample.features for sample in good_samples])
    for sample, confidence in zip(good_samples, predictions, strict=True):
        confidences[sample.group][sample.case] = max(confidences[sample.group][sample.case], confidence)
    values = [value for group in confidences.values() for value in group.values()]
    weights = [1 / len(group) for group in confidences.values() for _ in group]
    quantiles = np.quantile(values, 1 - np.array(max_losses), weights=weights, method="inverted_cdf")
    return Thresholds(
        *(round(float(value), 4) if loss else 1.0 for value, loss in zip(quantiles, max_losses, strict=True))
    )


def find_undecided_ids(case_set: CaseSet) -> list[int]:
    """Return the candidates that no rule decides, and whose expected verdict is not "implausible"."""
    index = case_set.context.index
    violations = run_checks(create_rule_checks(), case_set.context)
    decided_ids = {violation.triple_id for violation in violations if violation.is_conclusive(index.known_count)}
    pairs = zip(index.candidate_ids, case_set.verdicts, strict=True)
    return [triple_id for triple_id, verdict in pairs if triple_id not in decided_ids and verdict != "implausible"]


def label_pair(case_set: CaseSet, triple_id: int, evidence_id: int) -> bool | None:
    """Return whether the evidence decides the case; None if the case is decided by another triple."""
    row = case_set.get_row(triple_id)
    if case_set.verdicts[row] == "novel":
        return False
    return True if case_set.context.index.get_triple(evidence_id) == case_set.witnesses[row] else None


def find_labeled_matches(case_set: CaseSet, retrieval: RetrievalConfig) -> dict[Match, bool]:
    matches = paraphrase.find_matches(
        case_set.context, find_undecided_ids(case_set), retrieval, searches_originals=True
    )
    labels = {match: label_pair(case_set, match.query.triple_id, match.evidence_id) for match in matches}
    return {match: label for match, label in labels.items() if label is not None}


def fit_retrieval(case_sets: Sequence[CaseSet]) -> dict[str, RetrievalConfig]:
    matches = [
        match
        for case_set in case_sets
        for match, label in find_labeled_matches(case_set, WIDE_RETRIEVAL).items()
        if label
    ]
    similarities = [
        [match.head_similarity for match in matches if max(match.head_similarity, match.tail_similarity) < 1],
        [match.tail_similarity for match in matches if match.tail_similarity < 1],
        [match.similarity for match in matches],
    ]
    return {
        name: RetrievalConfig(*(round(float(np.quantile(values, loss)), 3) for values in similarities))
        for name, loss in MAX_RETRIEVAL_LOSS.items()
    }


def collect_paraphrase_samples(case_sets: Sequence[CaseSet], retrieval: RetrievalConfig) -> list[Sample]:
    samples = []
    for set_index, case_set in enumerate(case_sets):
        labels = find_labeled_matches(case_set, retrieval)
        analyses = paraphrase.analyze_matches(case_set.context, list(labels))
        for (match, label), analysis in zip(labels.items(), analyses, strict=True):
            if analysis.features is not None:
                samples.append(Sample(case_set.group, (set_index, match.query.triple_id), analysis.features, label))
    return samples


def collect_relation_samples(case_sets: Sequence[CaseSet]) -> list[Sample]:
    samples = []
    for set_index, case_set in enumerate(case_sets):
        pairs = list(relation_paraphrase.find_pairs(case_set.context, find_undecided_ids(case_set)))
        for pair, features in zip(pairs, relation_paraphrase.compute_features(case_set.context, pairs), strict=True):
            row = case_set.get_row(pair[0])
            # A contradiction by an antonym is no paraphrase, but must not count as a good candidate either.
            if case_set.verdicts[row] != "contradiction" and (label := label_pair(case_set, *pair)) is not None:
                samples.append(Sample(case_set.group, (set_index, row), features, label))
    return samples


def build_samples(groups: Sequence[str], features: Sequence[Features], labels: Sequence[bool]) -> list[Sample]:
    return list(map(Sample, groups, range(len(labels)), features, labels, strict=True))


def collect_plausibility_samples(conceptnet_cases: CaseSet, scorer: CachingScorer) -> list[Sample]:
    statements = read_cases("statements.tsv")
    claims = dict(truth_examples.iterate_triples(truth_examples.load_everyday_claims(is_held_out=True)))
    context = build_context(kbtools.load("sample"), [*get_triples(statements), *claims], scorer)
    samples = build_samples(
        [*statements.group, *["claims"] * len(claims)],
        plausibility.compute_features(context, context.index.candidate_ids),
        [*(statements.is_true == "0"), *(not label for label in claims.values())],
    )
    pairs = zip(conceptnet_cases.context.index.candidate_ids, conceptnet_cases.verdicts, strict=True)
    labels = {
        triple_id: verdict == "implausible" for triple_id, verdict in pairs if verdict in ("novel", "implausible")
    }
    features = plausibility.compute_features(conceptnet_cases.context, list(labels))
    return samples + build_samples(["conceptnet"] * len(labels), features, list(labels.values()))


def collect_support_samples(scorer: CachingScorer) -> list[Sample]:
    cases = read_cases("support.tsv")
    features = sentence_support.compute_features(
        scorer, list(zip(cases.sentence, get_triples(cases), strict=True)), Schema()
    )
    return build_samples(["support"] * len(cases), features, list(cases.is_stated == "0"))


def print_error_rates(name: str, classifier: Classifier, threshold: float, samples: Sequence[Sample]) -> None:
    is_rejected = classifier.predict([sample.features for sample in samples]) > threshold
    outcomes = defaultdict(list)
    for sample, outcome in zip(samples, is_rejected, strict=True):
        outcomes[sample.group, "bad" if sample.is_violation else "good"].append(outcome)
    rates = (
        f"{group} {label} {np.mean(flags):.1%} of {len(flags)}" for (group, label), flags in sorted(outcomes.items())
    )
    print(f"{name} rejects: {', '.join(rates)}")


def main(data_directory: Path, show_errors: bool = False) -> None:
    scorer = CachingScorer()
    case_sets = list(load_case_sets(data_directory, scorer))
    retrieval = fit_retrieval(case_sets)
    samples = {
        "paraphrase": collect_paraphrase_samples(case_sets, retrieval["filter"]),
        "relation_paraphrase": collect_relation_samples(case_sets),
        "plausibility": collect_plausibility_samples(case_sets[0], scorer),
        "sentence_support": collect_support_samples(scorer),
    }
    classifiers = {name: fit_classifier(check_samples) for name, check_samples in samples.items()}
    thresholds: dict[str, dict[str, Thresholds]] = {name: {} for name in THRESHOLD_TARGETS}
    for name, targets in THRESHOLD_TARGETS.items():
        check_name = name.removeprefix("prediction_").removeprefix("extraction_")
        classifier = classifiers[check_name]
        for domain, (groups, max_losses) in targets.items():
            domain_samples = [sample for sample in samples[check_name] if sample.group in groups.split()]
            thresholds[name][domain] = fit_thresholds(classifier, domain_samples, max_losses)
            print_error_rates(f"{name}, {domain},", classifier, thresholds[name][domain].default, domain_samples)
    calibration = Calibration(classifiers, thresholds, retrieval)
    calibration.save(CALIBRATION_PATH)
    print_measurements(case_sets, calibration, show_errors=show_errors)


if __name__ == "__main__":
    typer.run(main)
