"""A sequence decoder writes only its built-in relations. This restates its triples in a knowledge base's."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow.compute as pc

from kbtools.augment.candidates import Candidate
from kbtools.core.arrow import to_mask
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker
from kbtools.kb.schema import get_conceptnet_relations
from kbtools.language.morphology import lemma_key, lemmatize_word
from kbtools.language.names import Triple, normalize_node_name
from kbtools.language.phrase_keys import Slot

PREPOSITIONS = frozenset("by with in on at to for from as of into".split())
COMPLEMENT_RELATIONS = ("ReceivesAction", "HasProperty", "DefinedAs", "IsA")  # Their tail follows "is".
COMMON_NAMES = {
    "AtLocation": ["found in", "located in", "located at", "location", "kept in"],
    "CapableOf": ["can"],
    "Causes": ["causes", "cause", "leads to", "results in"],
    "Desires": ["wants", "likes"],
    "HasA": ["has", "have", "has part", "contains"],
    "HasPrerequisite": ["requires", "require", "needs", "need", "depends on"],
    "HasProperty": ["property"],
    "IsA": ["type of", "kind of", "subclass of", "instance of", "type", "category"],
    "MadeOf": ["made of", "made from", "consists of", "material"],
    "PartOf": ["part of", "component of"],
    "UsedFor": ["used for", "used to", "use", "purpose"],
}
INVERSE_NAMES = {"Causes": ["caused by", "has cause"], "PartOf": ["has part"], "CreatedBy": ["produces", "makes"]}


def map_to_relations(kb: KnowledgeBase, candidates: list[Candidate], wordings: Mapping[str, str]) -> list[Candidate]:
    """Return the candidates, each in a custom relation of `wordings` if one fits it."""
    # The longest wording is tried first, so that "dissolves in" is preferred to "dissolves".
    custom_names = sorted(wordings.keys() - get_conceptnet_relations().keys(), key=lambda name: (-len(name), name))
    if not custom_names:
        return candidates
    mapper = _RelationMapper(kb, {name: wordings[name] for name in custom_names}, candidates)
    return [candidate._replace(triple=mapper.restate(candidate)) for candidate in candidates]


class _RelationMapper:
    def __init__(self, kb: KnowledgeBase, wordings: Mapping[str, str], candidates: Sequence[Candidate]) -> None:
        self.used_relations = {kb.relations[index] for index in np.unique(kb.relation_ids[~kb.generated]).tolist()}
        self.wordings = {
            name: re.sub(r"^(is|are) (an? |the )?", "", normalize_node_name(wording))
            for name, wording in wordings.items()
        }
        self.wording_lemmas = {name: lemma_key(wording) for name, wording in self.wordings.items()}
        self.name_by_wording = {wording: name for name, wording in self.wordings.items()}
        self.protected_pairs = _find_protected_pairs(kb, candidates)

    def restate(self, candidate: Candidate) -> Triple:
        """A triple takes a custom relation whose wording joins its head and tail, or that renames its relation."""
        head, relation, tail = candidate.triple
        head_lemmas = lemma_key(head)
        tail_lemmas = lemma_key(tail)
        if relation in self.wordings or (head_lemmas, tail_lemmas) in self.protected_pairs:
            return candidate.triple
        is_unused = relation not in self.used_relations
        sentence = f" {lemma_key(candidate.sentence.rstrip('.!').replace(',', ' '))} ".replace(" be ", " ")
        for name, wording_lemmas in self.wording_lemmas.items():
            if tail_lemmas.startswith(wording_lemmas) and (
                rest := _strip_wording(self.wordings[name], candidate.triple)
            ):
                return Triple(head, name, rest)
            if is_unused and f" {head_lemmas} {wording_lemmas} {tail_lemmas} " in sentence:
                return Triple(head, name, tail)
        if is_unused and (name := self._find_name(COMMON_NAMES.get(relation, ()))):
            return Triple(head, name, tail)
        if is_unused and (name := self._find_name(INVERSE_NAMES.get(relation, ()))):
            return Triple(tail, name, head)
        return candidate.triple

    def _find_name(self, wordings: Sequence[str]) -> str:
        return next((self.name_by_wording[wording] for wording in wordings if wording in self.name_by_wording), "")


def _strip_wording(wording: str, triple: Triple) -> str:
    """Return the rest of a tail that begins with `wording` in the same voice, or ""."""
    verb = wording.partition(" ")[0]
    word_count = len(wording.split())
    words = triple.tail.split()
    prefix = " ".join(words[:word_count])
    rest = words[word_count:]
    if triple.relation == "CapableOf":
        is_active = verb.endswith("s") or verb == lemmatize_word(verb)
        has_wording = is_active and lemma_key(prefix) == lemma_key(wording)
    else:
        has_wording = triple.relation in COMPLEMENT_RELATIONS and normalize_node_name(prefix) == wording
    return " ".join(rest) if has_wording and rest and rest[0] not in PREPOSITIONS else ""


def _find_protected_pairs(kb: KnowledgeBase, candidates: Sequence[Candidate]) -> set[tuple[str, str]]:
    """Return the lemmas of head and tail of negated candidates, and of known facts in ConceptNet's relations.

    A triple with such a pair is not restated, or the filter would miss that it repeats or contradicts them.
    """
    linker = get_linker(kb)
    triples = [candidate.triple for candidate in candidates]
    node_keys = linker.get_node_keys(Slot.UNKNOWN)
    tail_keys = linker.compute_keys([triple.tail for triple in triples], Slot.UNKNOWN)
    is_conceptnet = np.isin(kb.relations.names.to_pylist(), list(get_conceptnet_relations()))[kb.relation_ids]
    known = list(kb.view(is_conceptnet & to_mask(pc.is_in(node_keys, tail_keys))[kb.tail_ids]))
    negated = [triple for triple in triples if kb.schema[triple.relation].negative]
    return {(lemma_key(head), lemma_key(tail)) for head, _, tail in (*known, *negated)}
