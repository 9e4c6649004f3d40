"""The DualTKB objective. A is text and B is paths."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple, cast

import torch
from torch import Tensor

from kbtools.dualtkb.beam_search import beam_search
from kbtools.dualtkb.examples import Example, build_path_example, build_text_example
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.sequence_decoder import SequenceExample
from kbtools.dualtkb.set_loss import SetExample, compute_set_losses
from kbtools.dualtkb.set_search import search_best_triples
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import (
    MASK_TOKEN,
    MAX_WORDS,
    Language,
    Tokens,
    detokenize_sentence,
    expand_relation_tokens,
    tokenize_path,
)
from kbtools.dualtkb.vocabulary import EncoderInput
from kbtools.language.names import Triple
from kbtools.nn.device import create_autocast_context

TERMS = ("rec_aa", "rec_bb", "bt_aba", "bt_bab", "sup_ab", "sup_ba", "sup_passages")
# The terms of each pass of the encoder, by decoder. Attention pads to the longest input, so passages are separate.
PASSES = (
    {Language.TEXT: ("rec_aa", "bt_aba", "sup_ba"), Language.PATH: ("rec_bb", "bt_bab", "sup_ab")},
    {Language.PATH: ("sup_passages",)},
)
MAX_SYNCS_PER_TRANSLATION = 4


class Batch(NamedTuple):
    examples: Mapping[str, Sequence[Example]]  # Of the REC and SUP terms.
    text: Sequence[Tokens] = ()  # To back-translate.
    paths: Sequence[Sequence[Triple]] = ()

    def select(self, rows: slice) -> Batch:
        examples = {term: term_examples[rows] for term, term_examples in self.examples.items()}
        return Batch(examples, self.text[rows], self.paths[rows])

    def count_examples(self) -> dict[str, int]:
        """How many examples each term of the loss is the mean of."""
        counts = {term: len(examples) for term, examples in self.examples.items()}
        return counts | {"bt_aba": len(self.text), "bt_bab": len(self.paths)}


def compute_dual_losses(network: Seq2Seq, batch: Batch) -> dict[str, Tensor]:
    """The terms by name, less those that the batch has no data for. sup_passages is sup_ab with context."""
    examples = {**batch.examples, **back_translate(network, batch.text, batch.paths)}
    losses: dict[str, Tensor] = {}
    with create_autocast_context(network.device):
        entry_embeddings = network.compute_entry_embeddings()
        for terms_by_language in PASSES:
            groups = {
                language: {term: examples[term] for term in terms if examples.get(term)}
                for language, terms in terms_by_language.items()
            }
            losses |= _compute_pass_losses(network, groups, entry_embeddings)
    return {term: losses[term] for term in TERMS if term in losses}


def _compute_pass_losses(
    network: Seq2Seq, groups: Mapping[Language, Mapping[str, Sequence[Example]]], entry_embeddings: Tensor
) -> dict[str, Tensor]:
    """The mean of −log p(target | source) for each term, from one pass of the encoder and of each decoder."""
    merged = {language: list(chain(*terms.values())) for language, terms in groups.items()}
    encoded = _encode_together(network, [[example.input for example in examples] for examples in merged.values()])
    losses: dict[str, Tensor] = {}
    for (language, terms), states in zip(groups.items(), encoded, strict=True):
        if states is None:
            continue
        targets = [example.target for example in merged[language]]
        if language == Language.PATH and network.has_set_decoder:
            set_examples = cast(list[SetExample], targets)
            example_losses = compute_set_losses(network.get_set_decoder(), set_examples, states, entry_embeddings)
        else:
            decoder = network.get_sequence_decoder(language)
            example_losses = decoder.compute_losses(cast(list[SequenceExample], targets), states, entry_embeddings)
        parts = example_losses.split(list(map(len, terms.values())))
        losses |= {term: part.mean() for term, part in zip(terms, parts, strict=True)}
    return losses


def _encode_together(network: Seq2Seq, groups: Sequence[Sequence[EncoderInput]]) -> list[Tensor | None]:
    """The encoder's output for each group of inputs, or None for an empty group."""
    if not any(groups):
        return [None] * len(groups)
    parts = network.encode_inputs(list(chain(*groups))).split(list(map(len, groups)))
    return [
        part[:, : max(item.slot_count for item in group)] if group else None
        for group, part in zip(groups, parts, strict=True)
    ]


@torch.no_grad()
def back_translate(
    network: Seq2Seq, text: Sequence[Tokens], paths: Sequence[Sequence[Triple]]
) -> dict[str, list[Example]]:
    """The examples of the BT terms. Their sources are the model's own translations, which pass no gradient."""
    if not (text or paths):
        return {}
    text_sources = [_build_text_source(network, tokens) for tokens in text]
    path_sources = [Source.from_tokens(tokenize_path(triples)) for triples in paths]
    inputs = [list(map(network.vocabulary.encode_source, sources)) for sources in (text_sources, path_sources)]
    was_training = network.training
    with create_autocast_context(network.eval().device):
        encoded_text, encoded_paths = _encode_together(network, inputs)
    # The decoders' steps are too small to gain from bf16, whose casts would be a quarter of their operations.
    new_paths = _translate_greedily(network, text_sources, encoded_text, Language.PATH)
    new_text = _translate_greedily(network, path_sources, encoded_paths, Language.TEXT)
    network.train(was_training)
    return {
        "bt_aba": [
            build_text_example(network, Source.from_tokens(expand_relation_tokens(path)[:MAX_WORDS]), tokens)
            for path, tokens in zip(new_paths, text, strict=True)
        ],
        "bt_bab": [
            build_path_example(network, _build_text_source(network, tokens[:MAX_WORDS]), triples)
            for tokens, triples in zip(new_text, paths, strict=True)
        ],
    }


def _build_text_source(network: Seq2Seq, tokens: Tokens) -> Source:
    if network.has_set_decoder:
        return network.build_sentence_source(detokenize_sentence(tokens))
    return Source.from_tokens(tokens)


def _translate_greedily(
    network: Seq2Seq, sources: Sequence[Source], encoded: Tensor | None, language: Language
) -> list[Tokens]:
    if encoded is None:
        return []
    if language == Language.PATH and network.has_set_decoder:
        paths = search_best_triples(network, sources, encoded, min_probability=1e-6, beam=3)
        return [tokenize_path(triples) or [MASK_TOKEN] for triples in paths]
    results = beam_search(
        network,
        sources,
        language,
        encoded=encoded,
        allow_empty=False,
        max_length_ratio=1,
        max_sync_count=MAX_SYNCS_PER_TRANSLATION,
        fixed_shapes=True,
    )
    return [best.body for best, *_ in results]
