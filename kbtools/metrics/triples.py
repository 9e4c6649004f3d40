"""The agreement of predicted triples with references."""

from collections import Counter
from collections.abc import Iterable, Sequence

from kbtools.language.morphology import lemma_key
from kbtools.language.names import Triple, normalize_node_name

MIN_DICE = 0.66  # One word matches a phrase of two that contains it.

type TriplesBySentence = Sequence[Sequence[Triple]]


def compute_dice(phrase: str, other_phrase: str) -> float:
    """Return the Dice coefficient of the lemmas of two phrases."""
    lemmas = Counter(lemma_key(phrase).split())
    other_lemmas = Counter(lemma_key(other_phrase).split())
    return 2 * (lemmas & other_lemmas).total() / max(lemmas.total() + other_lemmas.total(), 1)


def agree(one: Triple, other: Triple, threshold: float = MIN_DICE) -> bool:
    """Return whether the relations are equal, and the heads and the tails have a Dice overlap of `threshold`."""
    return (
        one.relation == other.relation
        and compute_dice(one.head, other.head) >= threshold
        and compute_dice(one.tail, other.tail) >= threshold
    )


def compute_triple_f1(
    predictions: TriplesBySentence, references: TriplesBySentence, threshold: float = MIN_DICE
) -> dict[str, float]:
    """Return lenient micro-averaged precision, recall and F1 in percent: any number of triples may `agree` with one."""

    def compute_match_rate(sources: TriplesBySentence, targets: TriplesBySentence) -> float:
        matches = [
            any(agree(triple, target, threshold) for target in sentence_targets)
            for triples, sentence_targets in zip(sources, targets, strict=True)
            for triple in triples
        ]
        return sum(matches) / max(len(matches), 1)

    return _summarize_rates(compute_match_rate(predictions, references), compute_match_rate(references, predictions))


def compute_strict_triple_f1(predictions: TriplesBySentence, references: TriplesBySentence) -> dict[str, float]:
    """Return micro-averaged precision, recall and F1 in percent, with one-to-one matches.

    Two triples match only if they are equal up to the case, spacing and underscores of their heads and tails.
    """

    def count_triples(triples: Iterable[Triple]) -> Counter[tuple[str, str, str]]:
        return Counter(
            (normalize_node_name(head), relation, normalize_node_name(tail)) for head, relation, tail in triples
        )

    match_count = sum(
        (count_triples(predicted) & count_triples(expected)).total()
        for predicted, expected in zip(predictions, references, strict=True)
    )
    precision = match_count / max(sum(map(len, predictions)), 1)
    recall = match_count / max(sum(map(len, references)), 1)
    return _summarize_rates(precision, recall)


def _summarize_rates(precision: float, recall: float) -> dict[str, float]:
    f1 = 2 * precision * recall / (precision + recall or 1)
    return {"precision": 100 * precision, "recall": 100 * recall, "f1": 100 * f1}
