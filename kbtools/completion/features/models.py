"""The scores of the frozen encoder, the bi-encoder and DualTKB."""

import numpy as np

from kbtools.completion.features.base import FeatureGroup, FeatureInput, Features
from kbtools.completion.retrieval import select_top_k


def _compute_bi_encoder_features(inputs: FeatureInput) -> Features:
    context = inputs.context
    ids = inputs.candidates.ids
    scores = inputs.gather(context.bi_encoder_scores)
    if (is_oov := ids < 0).any():
        oov_embeddings = context.bi_encoder.encode_answers(ids[is_oov], inputs.vectors[is_oov])
        scores[is_oov] = (oov_embeddings @ context.query_embedding).numpy()
    # Isolated entities are excluded, so that adding one changes no feature of another candidate.
    top_id = select_top_k(context.bi_encoder_scores, context.index.is_isolated, -np.inf, 1)
    return {
        "embedding_cosine": inputs.vectors @ context.anchor_vector,
        "bi_encoder_score": scores,
        "bi_encoder_gap": context.bi_encoder_scores[top_id] - scores,
    }


def _compute_inverse_query_features(inputs: FeatureInput) -> Features:
    context = inputs.context
    scores, soft_maxima = context.inverse_scorer.score(
        context.anchor_answer_embedding, inputs.candidates.ids, inputs.vectors
    )
    return {"inverse_query_score": scores, "inverse_query_gap": soft_maxima - scores}


def _compute_proposal_features(inputs: FeatureInput) -> Features:
    proposals = inputs.context.query.forced_candidates
    ids = inputs.candidates.ids
    by_id = {inputs.context.index.entities.get_id(name): probability for name, probability in proposals.items()}
    probabilities = [by_id.get(entity_id, 0) for entity_id in ids[ids >= 0].tolist()]
    return {"proposal_probability": probabilities + [proposals[name] for name in inputs.candidates.oov_names]}


BI_ENCODER = FeatureGroup(("embedding_cosine", "bi_encoder_score", "bi_encoder_gap"), _compute_bi_encoder_features)
INVERSE_QUERY = FeatureGroup(("inverse_query_score", "inverse_query_gap"), _compute_inverse_query_features)
PROPOSAL = FeatureGroup(("proposal_probability",), _compute_proposal_features)
