"""Comparing a triple's head and tail with those of its relation's facts in a KB, for its direction and its score."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from kbtools.dualtkb.calibration import Features
from kbtools.dualtkb.relations import RelationRequest
from kbtools.embeddings.embedder import Embedder
from kbtools.language.names import Triple

NEAREST_EXAMPLE_COUNT = 3
REVERSAL_MARGIN = 0.2  # Of summed cosines. It reverses one in 500 correct development triples.
MIN_EXAMPLE_COUNT = NEAREST_EXAMPLE_COUNT + 1
NO_EXAMPLES = dict.fromkeys(
    (
        "has_examples",
        "is_reversed",
        "head_similarity",
        "tail_similarity",
        "direction_margin",
        "head_shape",
        "tail_shape",
    ),
    0.0,
)


def compare_with_examples(triples: Sequence[Triple], request: RelationRequest) -> list[tuple[Triple, Features]]:
    """Each triple, reversed if the examples clearly are, and its calibration features.

    The features are zero for a built-in relation, and for one with too few examples.
    """
    rows_by_relation = defaultdict(list)
    for row, triple in enumerate(triples):
        if triple.relation in request.wordings and len(request.examples.get(triple.relation, ())) >= MIN_EXAMPLE_COUNT:
            rows_by_relation[triple.relation].append(row)
    results: list[tuple[Triple, Features]] = [(triple, NO_EXAMPLES) for triple in triples]
    if not rows_by_relation:
        return results
    used_triples = [triples[row] for rows in rows_by_relation.values() for row in rows]
    used_triples += [example for name in rows_by_relation for example in request.examples[name]]
    phrases = list({phrase: None for triple in used_triples for phrase in triple.entities})
    vectors = dict(zip(phrases, Embedder.shared(request.device).embed(phrases), strict=True))

    for name, rows in rows_by_relation.items():
        example_heads, _, example_tails = zip(*request.examples[name], strict=True)
        example_vectors = np.array([[vectors[phrase] for phrase in side] for side in (example_heads, example_tails)])
        for row in rows:
            head, _, tail = triples[row]
            cosines = np.einsum("pd,sed->pse", [vectors[head], vectors[tail]], example_vectors)
            similarities = np.sort(cosines)[..., -NEAREST_EXAMPLE_COUNT:].mean(axis=-1)  # [phrase, side]
            margin = float(similarities.trace() - similarities[::-1].trace())
            if is_reversed := margin < -REVERSAL_MARGIN:
                head, tail, similarities, margin = tail, head, similarities[::-1], -margin
            features = {
                "has_examples": 1.0,
                "is_reversed": float(is_reversed),
                "head_similarity": float(similarities[0, 0]),
                "tail_similarity": float(similarities[1, 1]),
                "direction_margin": margin,
                "head_shape": _score_shape(head, example_heads),
                "tail_shape": _score_shape(tail, example_tails),
            }
            results[row] = (Triple(head, name, tail), features)
    return results


def _get_shape(phrase: str) -> tuple[bool, bool]:
    """Tells dates, numbers and codes from words."""
    return any(map(str.isdigit, phrase)), any(map(str.isalpha, phrase))


def _score_shape(phrase: str, examples: Sequence[str]) -> float:
    """The log of the smoothed share of `examples` that have the shape of `phrase`."""
    match_count = sum(_get_shape(example) == _get_shape(phrase) for example in examples)
    return math.log((match_count + 1) / (len(examples) + 1))
