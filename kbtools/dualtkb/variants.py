"""Merging the set decoder's variants of one fact, such as `IsA playful mammals` and `IsA mammals`."""

import math
from collections.abc import Sequence

from kbtools.dualtkb.calibration import Features, compute_log_odds
from kbtools.dualtkb.set_search import Leaf
from kbtools.dualtkb.sources import Source, split_words
from kbtools.language.morphology import lemmatize_word
from kbtools.language.names import Triple

MIN_KEYWORD_LENGTH = 4  # Shorter words of a wording are mostly function words.


def merge_variants(leaves: Sequence[Leaf], source: Source) -> list[tuple[Leaf, Features]]:
    """The most likely variant of each fact, in the order of the sentence, with its calibration features.

    `leaves` are those of one sentence, most likely first. Variants exclude each other, so their probabilities add.
    """
    clusters: list[list[Leaf]] = []
    for leaf in leaves:
        cluster = next((cluster for cluster in clusters if _is_variant(cluster[0], leaf)), None)
        if cluster is None:
            clusters.append([leaf])
        else:
            cluster.append(leaf)
    merged = [
        (cluster[0], _compute_features(cluster, clusters, source))
        for index, cluster in enumerate(clusters)
        if not any(_has_other_antecedent(cluster[0], likelier[0], source) for likelier in clusters[:index])
    ]
    return sorted(merged, key=lambda item: (max(*item[0].head_actions, *item[0].tail_actions), item[0].head_actions))


def _is_variant(best: Leaf, other: Leaf) -> bool:
    if best.triple.relation != other.triple.relation:
        return False
    if best.triple == other.triple:
        return True
    if math.exp(other.log_prob) > 0.5:  # Two triples that are each more likely than not cannot exclude each other.
        return False
    return _is_same_mention(best.triple.head, best.head_actions, other.triple.head, other.head_actions) and (
        _is_same_mention(best.triple.tail, best.tail_actions, other.triple.tail, other.tail_actions)
    )


def _has_other_antecedent(leaf: Leaf, other: Leaf, source: Source) -> bool:
    """Whether two triples differ only in their heads, which are from two earlier sentences. A pronoun has one."""
    if (leaf.triple.relation, leaf.tail_actions) != (other.triple.relation, other.tail_actions):
        return False
    first_slot, last_slot = sorted((leaf.head_actions[0], other.head_actions[0]))
    has_only_head_in_context = last_slot <= source.sentences[leaf.sentence].start < max(leaf.tail_actions)
    return has_only_head_in_context and "." in source.words[first_slot:last_slot]


def _is_same_mention(phrase: str, actions: Sequence[int], other_phrase: str, other_actions: Sequence[int]) -> bool:
    """Nesting is tested by position, because "pain" and "chest pain" may be two items of one list."""
    is_nested = set(actions) <= set(other_actions) or set(other_actions) <= set(actions)
    return is_nested or phrase.lower() == other_phrase.lower()


def _sum_probabilities(leaves: Sequence[Leaf]) -> float:
    return sum(math.exp(leaf.log_prob) for leaf in leaves)


def _compute_features(cluster: Sequence[Leaf], clusters: Sequence[Sequence[Leaf]], source: Source) -> Features:
    best = cluster[0]
    probability = _sum_probabilities(cluster)
    other_clusters = [other for other in clusters if other is not cluster]
    same_tail = [other for other in other_clusters if set(other[0].tail_actions) == set(best.tail_actions)]
    is_input_relation = best.triple.relation in source.relations

    def find_strongest(competitors: Sequence[Sequence[Leaf]]) -> float:
        return min(1.0, max(map(_sum_probabilities, competitors), default=0.0))

    def has_same_head(triple: Triple) -> bool:
        return triple.head.lower() == best.triple.head.lower()

    reversed_clusters = [
        other
        for other in other_clusters
        if other[0].head_actions == best.tail_actions and other[0].tail_actions == best.head_actions
    ]
    log_odds = compute_log_odds(min(probability, 0.99))
    named_relations = _find_named_relations(best, source) if is_input_relation else []
    return {
        "log_odds": log_odds,
        "variant_log_share": best.log_prob - math.log(probability),
        "head_log_prob": best.head_log_prob,
        "log_head_length": math.log(len(split_words(best.triple.head))),
        "log_tail_length": math.log(len(split_words(best.triple.tail))),
        "log_sentence_length": math.log(len(source.sentences[best.sentence]) + 1),
        "head_is_in_context": float(best.head_actions[0] <= source.sentences[best.sentence].start),
        "other_head_probability": find_strongest([other for other in same_tail if not has_same_head(other[0].triple)]),
        "other_relation_probability": find_strongest([other for other in same_tail if has_same_head(other[0].triple)]),
        "reverse_probability": find_strongest(reversed_clusters),
        "is_input_relation": float(is_input_relation),
        "input_relation_log_odds": log_odds if is_input_relation else 0.0,
        "sentence_log_prob": math.log(find_strongest(clusters)),
        "relation_is_named": float(best.triple.relation in named_relations),
        "other_relation_is_named": float(bool(named_relations) and best.triple.relation not in named_relations),
    }


def _find_named_relations(leaf: Leaf, source: Source) -> list[str]:
    """The input relations that have, in their wordings, the nearest such word before the later of head and tail."""
    keywords = {
        name: {lemmatize_word(source.words[i].lower()) for i in span if len(source.words[i]) >= MIN_KEYWORD_LENGTH}
        for name, span in source.relations.items()
    }
    sentence = source.sentences[leaf.sentence]
    phrase_starts = [actions[0] - 1 for actions in (leaf.head_actions, leaf.tail_actions) if actions[0] - 1 in sentence]
    for position in reversed(range(sentence.start, max(phrase_starts, default=0))):
        lemma = lemmatize_word(source.words[position].lower())
        if names := [name for name, lemmas in keywords.items() if lemma in lemmas]:
            return names
    return []
