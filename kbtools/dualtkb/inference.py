"""Running a search over any number of sources, in batches of similar length."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, Protocol

from kbtools.core.errors import require
from kbtools.dualtkb.beam_search import Hypothesis, beam_search
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.set_search import MAX_BEAM as MAX_SET_BEAM
from kbtools.dualtkb.set_search import MIN_PROBABILITY, Leaf, search_triples
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import Language, Tokens
from kbtools.nn.batching import batch_by_token_budget, run_batches
from kbtools.nn.device import create_autocast_context, scale_token_budget

SEQUENCE_WORDS_PER_BATCH = 3000
SET_WORDS_PER_BATCH = 1000
MAX_BEAM = 100


class Model(Protocol):
    """What is sent to a cluster's workers, which put the network on a device of their own."""

    network: Seq2Seq


class SetRequest(NamedTuple):
    source: Source
    relations: Sequence[str]


def decode_sequences(model: Model, inputs: Sequence[Tokens], to: Language, beam: int) -> list[list[Hypothesis]]:
    require(1 <= beam <= MAX_BEAM, f"beam must be from 1 to {MAX_BEAM}, got {beam}.")
    distinct = {tuple(tokens): Source.from_tokens(tokens) for tokens in inputs}
    sources = list(distinct.values())
    token_budget = scale_token_budget(model.network.device, SEQUENCE_WORDS_PER_BATCH) // beam
    batches = batch_by_token_budget(sources, token_budget)
    hypotheses = run_batches(partial(_decode_sequence_batch, to=to, beam=beam), model, sources, batches, "Translating")
    results = dict(zip(distinct, hypotheses, strict=True))
    return [results[tuple(tokens)] for tokens in inputs]


def decode_sets(
    model: Model, requests: Sequence[SetRequest], min_probability: float = MIN_PROBABILITY, beam: int = MAX_SET_BEAM
) -> list[list[Leaf]]:
    token_budget = scale_token_budget(model.network.device, SET_WORDS_PER_BATCH)
    batches = batch_by_token_budget([request.source for request in requests], token_budget)
    decode = partial(_decode_set_batch, min_probability=min_probability, beam=beam)
    return run_batches(decode, model, requests, batches, "Extracting")


def _decode_sequence_batch(model: Model, sources: list[Source], to: Language, beam: int) -> list[list[Hypothesis]]:
    with create_autocast_context(model.network.device):
        return beam_search(model.network, sources, to, beam)


def _decode_set_batch(model: Model, requests: list[SetRequest], min_probability: float, beam: int) -> list[list[Leaf]]:
    sources, relations = zip(*requests, strict=True)
    with create_autocast_context(model.network.device):
        return search_triples(model.network, sources, relations, min_probability=min_probability, beam=beam)
