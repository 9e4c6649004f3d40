"""Text to paths: the triples of each sentence, with the features that calibrate them."""

import logging
import math
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

from kbtools.dualtkb.calibration import Features, compute_log_odds
from kbtools.dualtkb.inference import Model, SetRequest, decode_sequences, decode_sets
from kbtools.dualtkb.kb_examples import compare_with_examples
from kbtools.dualtkb.negation import is_denied
from kbtools.dualtkb.relations import MAX_INPUT_RELATIONS, RelationRequest
from kbtools.dualtkb.set_search import Leaf
from kbtools.dualtkb.sources import Source, normalize_case, split_into_windows
from kbtools.dualtkb.tokens import MAX_WORDS, Language, parse_path, tokenize_line
from kbtools.dualtkb.truecasing import restore_initial_capital
from kbtools.dualtkb.variants import merge_variants
from kbtools.language.inflection import lemmatize_verb
from kbtools.language.names import Triple

logger = logging.getLogger(__name__)


class Section(NamedTuple):
    """Sentences that are each other's context."""

    sentences: Sequence[str]
    heading: str = ""


class Extraction(NamedTuple):
    triple: Triple
    features: Features


def extract_triples(
    model: Model, sections: Sequence[Section], relations: RelationRequest, *, beam: int = 1, n_best: int = 1
) -> list[list[Extraction]]:
    """The extractions of each sentence of each section, in order. Only a sequence decoder has a `beam`."""
    sentences = [sentence for section in sections for sentence in section.sentences]
    if model.network.has_set_decoder:
        return _refine(model, sentences, _extract_sets(model, sections, relations), relations)
    return [
        [extraction for extraction in extractions if extraction.triple.relation in relations.built_in]
        for extractions in _extract_sequences(model, sentences, beam, n_best)
    ]


def _extract_sets(model: Model, sections: Sequence[Section], relations: RelationRequest) -> list[list[Extraction]]:
    windows = []
    sentence_count = 0
    for sentences, heading in sections:
        windows += [(sentence_count, window) for window in split_into_windows(sentences, heading)]
        sentence_count += len(sentences)
    input_relations = relations.retrieve([window.sentences for _, window in windows])

    requests = []
    sentence_indices = []
    for (offset, window), names in zip(windows, input_relations, strict=True):
        for index, group in enumerate(_split_evenly(names)):
            wordings = {name: relations.wordings[name] for name in group}
            if queried := [*group, *(relations.built_in if index == 0 else ())]:
                requests.append(SetRequest(Source.from_text(window.sentences, window.context, wordings), queried))
                sentence_indices.append([offset + sentence for sentence in window.sentence_indices])

    extractions: list[list[Extraction]] = [[] for _ in range(sentence_count)]
    for request, indices, leaves in zip(requests, sentence_indices, decode_sets(model, requests), strict=True):
        leaves_by_sentence: dict[int, list[Leaf]] = {}
        for leaf in (leaf for leaf in leaves if not is_denied(leaf, request.source)):
            leaves_by_sentence.setdefault(leaf.sentence, []).append(leaf)
        for sentence, sentence_leaves in sorted(leaves_by_sentence.items()):
            merged = merge_variants(sentence_leaves, request.source)
            extractions[indices[sentence]] += [Extraction(leaf.triple, features) for leaf, features in merged]
    return extractions


def _refine(
    model: Model, sentences: Sequence[str], extractions: Sequence[Sequence[Extraction]], relations: RelationRequest
) -> list[list[Extraction]]:
    """Apply what a set decoder does not read: the KB's examples, and the lexicon's capitals and infinitives."""
    compared = iter(compare_with_examples([triple for row in extractions for triple, _ in row], relations))
    tokenizer = model.network.vocabulary.tokenizer
    return [
        [
            Extraction(_use_infinitive(restore_initial_capital(triple, sentence, tokenizer)), {**features, **extra})
            for (_, features), (triple, extra) in zip(row, compared, strict=False)
        ]
        for sentence, row in zip(sentences, extractions, strict=True)
    ]


def _use_infinitive(triple: Triple) -> Triple:
    """What a head can do is an infinitive, but a decoder may copy the verb as a gerund."""
    verb, space, rest = triple.tail.partition(" ")
    if triple.relation in ("CapableOf", "NotCapableOf") and verb.endswith("ing"):
        return triple._replace(tail=lemmatize_verb(verb) + space + rest)
    return triple


def _split_evenly(names: Sequence[str]) -> list[tuple[str, ...]]:
    """At least one group, each of at most MAX_INPUT_RELATIONS."""
    if not names:
        return [()]
    group_count = math.ceil(len(names) / MAX_INPUT_RELATIONS)
    return list(batched(names, math.ceil(len(names) / group_count), strict=False))


def _extract_sequences(model: Model, sentences: Sequence[str], beam: int, n_best: int) -> list[list[Extraction]]:
    """The triples of each sentence's `n_best` translations, best first."""
    inputs = [tokenize_line(normalize_case(sentence)) for sentence in sentences]
    if long_count := sum(sum(map(len, parts)) > MAX_WORDS for parts in inputs):
        logger.warning(f"Lines of over {MAX_WORDS} words are read in parts; there were {long_count:,}.")
    all_parts = [part for parts in inputs for part in parts]
    decoded = iter(decode_sequences(model, all_parts, Language.PATH, max(beam, n_best)))
    results = []
    for parts in inputs:
        probabilities: dict[Triple, float] = {}
        for hypothesis in (hypothesis for _ in parts for hypothesis in next(decoded)[:n_best]):
            for triple, span in parse_path(hypothesis.tokens):
                probabilities.setdefault(triple, math.exp(sum(hypothesis.log_probs[span])))
        results.append([Extraction(triple, {"log_odds": compute_log_odds(p)}) for triple, p in probabilities.items()])
    return results
