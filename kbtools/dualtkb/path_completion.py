"""Completing a triple by reconstruction: the path decoder rewrites it with its masked head or tail filled in."""

import math
from collections.abc import Sequence

import numpy as np

from kbtools.core.arrow import FloatArray
from kbtools.core.errors import require
from kbtools.core.progress import track_progress
from kbtools.dualtkb.inference import MAX_BEAM, Model, SetRequest, decode_sequences, decode_sets
from kbtools.dualtkb.likelihood import AnswerSet, QueryScorer
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import MAX_WORDS, Language, parse_path, tokenize_path
from kbtools.language.names import Triple, normalize_node_name

MIN_PROBABILITY = 1e-7
MIN_SET_BEAM = 10  # Frequent first words of long phrases fill a narrower beam, and displace the likeliest answer.


def complete_triples(model: Model, queries: Sequence[Triple], top_k: int) -> list[dict[Triple, float]]:
    """Each query's completions and their probabilities, best first. The head or the tail of a query is ""."""
    inputs = [tokenize_path([query]) for query in queries]
    sources = list(map(Source.from_tokens, inputs))
    require(all(len(source) <= MAX_WORDS for source in sources), f"A query has over {MAX_WORDS} words.")
    beam = min(MAX_BEAM, 2 * top_k)
    if model.network.has_set_decoder:
        built_in = set(model.network.vocabulary.relations)
        rows = [row for row, query in enumerate(queries) if query.relation in built_in]
        requests = [SetRequest(sources[row], [queries[row].relation]) for row in rows]
        leaves = dict(zip(rows, decode_sets(model, requests, MIN_PROBABILITY, max(beam, MIN_SET_BEAM)), strict=True))
        predictions = [[(leaf.triple, leaf.log_prob) for leaf in leaves.get(row, ())] for row in range(len(queries))]
    else:
        predictions = [
            [
                (triple, hypothesis.log_prob)
                for hypothesis in hypotheses
                for triple, _ in parse_path(hypothesis.tokens)[:1]
            ]
            for hypotheses in decode_sequences(model, inputs, Language.PATH, beam)
        ]

    results = []
    for query, scored_triples in zip(queries, predictions, strict=True):
        completions: dict[Triple, float] = {}
        for (head, relation, tail), log_prob in scored_triples:
            triple = Triple(query.head or head, relation, query.tail or tail)
            is_self_loop = normalize_node_name(triple.head) == normalize_node_name(triple.tail)
            if relation == query.relation and not is_self_loop and len(completions) < top_k:
                completions.setdefault(triple, math.exp(log_prob))
        results.append(completions)
    return results


def score_completions(network: Seq2Seq, queries: Sequence[Triple], answers: Sequence[str]) -> FloatArray:
    """[query, answer]: the log-likelihood of each completion. The head or the tail of a query is ""."""
    answer_set = AnswerSet(network, answers)
    scores = np.empty((len(queries), len(answers)), np.float32)
    for row, query in enumerate(track_progress(queries, "Scoring answers")):
        scores[row] = QueryScorer(answer_set, query).score()
    return scores
