"""Word overlap, which makes two embeddings similar whether or not a triple connects their entities."""

from collections.abc import Set

import numpy as np

from kbtools.completion.entities import extract_lemmas
from kbtools.completion.features.base import FeatureGroup, FeatureInput, Features
from kbtools.language.morphology import lemma_key


def _compute_name_features(inputs: FeatureInput) -> Features:
    ids = inputs.candidates.ids
    lemmas = [inputs.context.index.entities.lemmas[entity_id] for entity_id in ids[ids >= 0].tolist()]
    lemmas += map(lemma_key, inputs.candidates.oov_names)
    candidate_words = [phrase.split(" ") for phrase in lemmas]
    anchor_words = lemma_key(inputs.context.query.anchor).split(" ")
    word_counts = np.array([len(words) for words in candidate_words])
    shared_counts = np.array([len({*anchor_words} & {*words}) for words in candidate_words])
    return {
        "anchor_word_count": len(anchor_words),
        "candidate_word_count": word_counts,
        "candidate_word_overlap": shared_counts / word_counts,
        "anchor_word_overlap": shared_counts / len(anchor_words),
        "same_last_word": [words[-1] == anchor_words[-1] for words in candidate_words],
    }


def _compute_coverage(words: Set[str], covering_words: Set[str]) -> float:
    return len(words & covering_words) / max(len(words), 1)


def _compute_description_features(inputs: FeatureInput) -> Features:
    description_lemmas = inputs.context.index.entities.description_lemmas
    anchor_name = extract_lemmas(inputs.context.query.anchor)
    anchor_description = description_lemmas[inputs.context.anchor_id]
    names = map(extract_lemmas, inputs.candidates.names)
    descriptions = [description_lemmas[entity_id] for entity_id in inputs.candidates.ids.tolist()]
    return {
        "candidate_in_anchor_description": [_compute_coverage(name, anchor_description) for name in names],
        "anchor_in_candidate_description": [_compute_coverage(anchor_name, words) for words in descriptions],
        "description_overlap": [_compute_coverage(words, anchor_description) for words in descriptions],
    }


NAMES = FeatureGroup(
    ("anchor_word_count", "candidate_word_count", "candidate_word_overlap", "anchor_word_overlap", "same_last_word"),
    _compute_name_features,
)
DESCRIPTIONS = FeatureGroup(
    ("candidate_in_anchor_description", "anchor_in_candidate_description", "description_overlap"),
    _compute_description_features,
)
