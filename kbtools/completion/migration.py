"""Conversion of a completer of format version 1, which stored neither its configuration nor its feature names."""

from typing import Any

import pyarrow.compute as pc
from torch import Tensor

from kbtools.completion.config import (
    CompleterConfig,
    CrossEncoderConfig,
    FeatureConfig,
    RetrievalConfig,
)
from kbtools.kb.base import KnowledgeBase

_KERNEL_POOLING_SUFFIXES = """
    exact_anchor exact_near exact_far narrow_anchor narrow_near narrow_far medium_anchor medium_near medium_far
    wide_anchor wide_near wide_far max_anchor_edge_cosine max_weighted_anchor_edge_cosine max_cosine_sum
    max_exact_source_cosine max_min_cosine
""".split()
VERSION_1_FEATURE_NAMES = (
    *"""
    relation_id is_inverse anchor_degree known_answer_count known_answer_cubed_weight
    anchor_word_count candidate_word_count candidate_word_overlap anchor_word_overlap same_last_word
    embedding_cosine bi_encoder_score bi_encoder_gap inverse_query_score inverse_query_gap proposal_probability
    mention_count similar_anchor_votes one_hop_rule_sum two_hop_rule_sum two_hop_rule_max common_neighbors peer_votes
    mentions_in_answers mentions_in_neighbors mentions_in_superphrase_answers mentions_in_superphrase_neighbors
    subphrase_answer_weight co_mentions
    analogy_max_cosine analogy_second_cosine analogy_mean_cosine analogy_narrow_kernel_sum analogy_kernel_sum
    analogy_weighted_kernel_sum analogy_count analogy_max_weight other_neighbor_max_cosine other_neighbor_kernel_sum
    other_neighbor_rule_sum candidate_degree analogy_cubed_weight candidate_mean_weight
    """.split(),
    *(f"{prefix}_{suffix}" for prefix in ("same_relation", "other_relations") for suffix in _KERNEL_POOLING_SUFFIXES),
)
_CROSS_ENCODER_TRIPLE_LIMIT = 10_000
# Components of the dotted tensor names.
_RENAMES = {
    "towers": "bi_encoder",
    "queries": "query_tower",
    "answers": "answer_tower",
    "expand": "input_layer",
    "contract": "output_layer",
    "gate": "film_scale",
    "shift": "film_shift",
    "own": "entity_gate",
    "around": "neighbor_gates",
    "ranker": "reranker",
    "first": "input_layer",
    "by_label": "edge_type_bias",
    "mean": "input_mean",
    "spread": "input_std",
    "line": "calibration",
}


def merge_case_variants(kb: KnowledgeBase) -> KnowledgeBase:
    """Return `kb` as version 1 saw it, with "US" and "us" as one node."""
    spellings = kb.nodes.names.take(pc.index_in(kb.nodes.keys, kb.nodes.keys))
    columns = {"head": spellings.take(kb.head_ids), "tail": spellings.take(kb.tail_ids)}
    return kb if spellings.equals(kb.nodes.names) else KnowledgeBase(kb.rows().with_columns(**columns))


def migrate_tensors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {".".join(_RENAMES.get(part, part) for part in name.split(".")): value for name, value in tensors.items()}


def migrate_metadata(metadata: dict[str, Any], triple_count: int) -> dict[str, Any]:
    """Return the metadata of version 2. The hyperparameters of inference that aren't set here are today's defaults."""
    config = CompleterConfig(
        encoder=metadata["encoder"],
        features=FeatureConfig(names=VERSION_1_FEATURE_NAMES),
        retrieval=RetrievalConfig(proposal_top_k=1 if metadata["generates"] else 0),
        cross_encoder=CrossEncoderConfig(top_k=10 if triple_count < _CROSS_ENCODER_TRIPLE_LIMIT else 0),
    )
    return {
        "config": config.model_dump(),
        "kb_hash": metadata["facts"],
        "entity_keys": metadata["phrases"],
        "extra_candidates": metadata["candidates"],
        "descriptions": {},
        "classifier": metadata["truth_line"],
    }
