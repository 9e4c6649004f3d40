"""Paths to text that states every fact and nothing else."""

from collections.abc import Callable, Sequence
from itertools import batched

from kbtools.dualtkb.faithfulness import has_wording, is_faithful
from kbtools.dualtkb.inference import Model, decode_sequences
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import MAX_WORDS, Language, Tokens, detokenize_sentence, tokenize_path
from kbtools.kb.schema import Schema
from kbtools.language.names import Triple
from kbtools.metrics.triples import agree

type BackTranslator = Callable[[list[str]], list[list[Triple]]]

TRIPLES_PER_SENTENCE = 3
RETRY_BEAM = 6


def generate_texts(
    model: Model, paths: Sequence[Sequence[Triple]], back_translate: BackTranslator, beam: int
) -> list[str]:
    """One text for each path. A sentence that does not translate back to its triples becomes one for each triple."""
    groups_by_path = [list(batched(path, TRIPLES_PER_SENTENCE, strict=False)) for path in paths]
    groups = list(dict.fromkeys(group for path_groups in groups_by_path for group in path_groups))
    known_relations = set(model.network.vocabulary.relations)  # No other relation would be translated back.
    joint_groups = [
        group for group in groups if len(group) > 1 and {item.relation for item in group} <= known_relations
    ]
    drafts = _generate_sentences(model, joint_groups, beam)
    texts = {
        group: sentence
        for (group, sentence), triples in zip(drafts.items(), back_translate(list(drafts.values())), strict=True)
        if _has_same_facts(group, triples)
    }
    singles = dict.fromkeys((triple,) for group in groups if group not in texts for triple in group)
    sentences = _generate_sentences(model, list(singles), beam)
    for group in groups:
        if group not in texts:
            texts[group] = " ".join(sentences.get((triple,)) or _fill_template(triple) for triple in group)
    return [" ".join(texts[group] for group in path_groups) for path_groups in groups_by_path]


def _generate_sentences(model: Model, groups: Sequence[tuple[Triple, ...]], beam: int) -> dict[tuple[Triple, ...], str]:
    """The most likely sentence that keeps a group's nodes, for the groups that have one."""

    def is_acceptable(group: Sequence[Triple], sentence: Tokens) -> bool:
        unknown_relations = {triple.relation for triple in group}.difference(model.network.vocabulary.relations)
        return is_faithful(group, sentence) and all(has_wording(name, sentence) for name in unknown_relations)

    inputs = {group: tokenize_path(group) for group in groups}
    pending = [group for group in groups if len(Source.from_tokens(inputs[group])) <= MAX_WORDS]
    sentences = {}
    for beam_size in dict.fromkeys([beam, max(beam, RETRY_BEAM)]):
        decoded = decode_sequences(model, [inputs[group] for group in pending], Language.TEXT, beam_size)
        for group, hypotheses in zip(pending, decoded, strict=True):
            bodies = (hypothesis.body for hypothesis in hypotheses)
            if body := next((body for body in bodies if is_acceptable(group, body)), None):
                sentences[group] = detokenize_sentence(body)
        pending = [group for group in pending if group not in sentences]
    return sentences


def _has_same_facts(expected: Sequence[Triple], extracted: Sequence[Triple]) -> bool:
    matches = [[agree(triple, reference, 1) for reference in expected] for triple in extracted]
    return bool(matches) and all(map(any, matches)) and all(map(any, zip(*matches, strict=True)))


def _fill_template(triple: Triple) -> str:
    head = triple.head[:1].upper() + triple.head[1:] if triple.head.islower() else triple.head
    return f"{head} {Schema().wording(triple.relation)} {triple.tail}."
