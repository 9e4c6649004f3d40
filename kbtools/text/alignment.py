"""Distant supervision: pairing each sentence with the known triple that it most likely states.

An inverted index maps the rarest lemma of a triple's head and of its tail to the triple, so a sentence is compared
only with the triples under a pair of its own lemmas. A match scores higher with closer spelling and with more of the
sentence covered. The cue words of each relation are estimated from the best matches in the text itself.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

from rapidfuzz import fuzz

from kbtools.core.errors import require
from kbtools.core.progress import track_progress
from kbtools.graph.validation import validate_kb, validate_number
from kbtools.kb.base import KnowledgeBase
from kbtools.language.morphology import ARTICLES, lemmatize_word
from kbtools.language.names import Triple, normalize_node_name, split_relation_name

MAX_WORD_COUNT = 60  # A longer sentence states too much besides one triple.
NEGATION_PATTERN = re.compile(r"not|non?|never|cannot|without|lack|\w+n't")
PSEUDOCOUNT = 2  # Of the words in a relation's name and wording.
ESTIMATION_ROUNDS = 2

type Template = tuple[str, bool]  # A relation, and whether the head precedes the tail.


class Alignment(NamedTuple):
    line: int
    triple: Triple
    score: float


class _Tokens(NamedTuple):
    words: list[str]
    lemmas: list[str]


class _Match(NamedTuple):
    triple: Triple
    template: Template
    spelling_similarity: float
    matched_count: int  # Of the sentence's words, in the head or the tail.
    unmatched_lemmas: list[str]


def align(
    kb: KnowledgeBase, sentences: Sequence[str], *, min_score: float = 0.8, hold_out: Iterable[tuple[str, str]] = ()
) -> list[Alignment]:
    """Return at most one triple for each sentence, as (line, triple, score). Lines count from 1; scores are 0 to 1.

    No triple between a pair of nodes in `hold_out` is returned.
    """
    validate_kb(kb)
    validate_number("min_score", min_score, 0, 1)
    require(not isinstance(sentences, str), "sentences must be a list of sentences, got one string.")
    tokenize_name = cache(_tokenize)
    inverted_index = _build_inverted_index(_remove_held_out(kb, hold_out), tokenize_name)

    matches_by_line = {}
    for line, sentence in enumerate(track_progress(sentences, "Aligning"), 1):
        tokens = _tokenize(sentence)
        if len(tokens.lemmas) > MAX_WORD_COUNT:
            continue
        lemma_pairs = dict.fromkeys(permutations(tokens.lemmas, 2))
        matches = [
            match
            for lemma_pair in lemma_pairs
            for triple in inverted_index.get(lemma_pair, ())
            if (match := _match_triple(kb, triple, tokenize_name(triple.head), tokenize_name(triple.tail), tokens))
        ]
        if matches:
            matches_by_line[line] = matches

    model = _RelationCueModel(kb)
    for _ in range(ESTIMATION_ROUNDS):
        model = _RelationCueModel(kb, [max(matches, key=model.score) for matches in matches_by_line.values()])
    best_matches = {line: max(matches, key=model.score) for line, matches in matches_by_line.items()}
    alignments = (Alignment(line, match.triple, round(model.score(match), 3)) for line, match in best_matches.items())
    return [alignment for alignment in alignments if alignment.score >= min_score]


def _tokenize(text: str) -> _Tokens:
    words = [word for word in re.findall(r"\w+(?:'\w+)?", normalize_node_name(text)) if word not in ARTICLES]
    return _Tokens(words, list(map(lemmatize_word, words)))


def _remove_held_out(kb: KnowledgeBase, hold_out: Iterable[tuple[str, str]]) -> list[Triple]:
    held_out_keys = {frozenset(map(normalize_node_name, pair)) for pair in hold_out}
    if not held_out_keys:
        return list(kb)
    return [
        triple for triple in kb if frozenset(map(normalize_node_name, (triple.head, triple.tail))) not in held_out_keys
    ]


def _build_inverted_index(
    triples: list[Triple], tokenize: Callable[[str], _Tokens]
) -> dict[tuple[str, str], list[Triple]]:
    frequencies = Counter(
        lemma for head, _, tail in triples for name in (head, tail) for lemma in tokenize(name).lemmas
    )

    def find_rarest_lemma(name: str) -> str:
        return min(tokenize(name).lemmas, key=frequencies.__getitem__, default="")

    inverted_index = defaultdict(list)
    for triple in triples:
        inverted_index[find_rarest_lemma(triple.head), find_rarest_lemma(triple.tail)].append(triple)
    return inverted_index


def _match_triple(kb: KnowledgeBase, triple: Triple, head: _Tokens, tail: _Tokens, sentence: _Tokens) -> _Match | None:
    """Return None unless `sentence` contains `head` and `tail` without overlap, and has the polarity of `triple`."""
    unmatched_indices = list(range(len(sentence.lemmas)))
    similarity = 1.0
    start_by_role = {}
    for role, phrase in sorted([("head", head), ("tail", tail)], key=lambda item: -len(item[1].lemmas)):
        indices = _find_subsequence(phrase.lemmas, sentence.lemmas, unmatched_indices)
        if not indices:
            return None
        unmatched_indices = [index for index in unmatched_indices if index not in indices]
        span_words = sentence.words[indices[0] : indices[-1] + 1]
        similarity *= fuzz.ratio(" ".join(phrase.words), " ".join(span_words)) / 100
        start_by_role[role] = indices[0]
    unmatched_lemmas = [sentence.lemmas[index] for index in unmatched_indices]
    relation = kb.schema[triple.relation]
    is_negated = relation.negative and bool(NEGATION_PATTERN.search(kb.schema.wording(triple.relation)))
    if is_negated != any(map(NEGATION_PATTERN.fullmatch, unmatched_lemmas)):
        return None
    template = (triple.relation, start_by_role["head"] < start_by_role["tail"] or relation.symmetric)
    return _Match(triple, template, similarity, len(sentence.lemmas) - len(unmatched_lemmas), unmatched_lemmas)


def _find_subsequence(phrase: list[str], sentence: list[str], available_indices: list[int]) -> list[int]:
    """Return the `available_indices` of the shortest span of `sentence` that has `phrase` as a subsequence."""
    occurrences = []
    for offset, start in enumerate(available_indices):
        if sentence[start] == phrase[0]:
            remaining_indices = iter(available_indices[offset:])
            indices = [next((index for index in remaining_indices if sentence[index] == word), -1) for word in phrase]
            if indices[-1] >= 0:
                occurrences.append(indices)
    return min(occurrences, key=lambda indices: indices[-1] - indices[0], default=[])


class _RelationCueModel:
    """The frequency of each lemma outside the head and the tail, for each template."""

    def __init__(self, kb: KnowledgeBase, matches: Iterable[_Match] = ()) -> None:
        self.template_counts = Counter[Template]()
        self.cue_counts = Counter[tuple[Template, str]]()
        self.copular_relations = set[str]()  # Those that "is" alone can state.
        for relation in kb.relations.names.to_pylist():
            wording_lemmas = _tokenize(kb.schema.wording(relation)).lemmas
            name_lemmas = _tokenize(split_relation_name(relation)).lemmas
            self.cue_counts.update({((relation, True), lemma): PSEUDOCOUNT for lemma in wording_lemmas + name_lemmas})
            if ["be"] in (wording_lemmas, name_lemmas):
                self.copular_relations.add(relation)
        for match in matches:
            self.template_counts[match.template] += 1
            self.cue_counts.update((match.template, lemma) for lemma in set(match.unmatched_lemmas))

    def score(self, match: _Match) -> float:
        template_count = self.template_counts[match.template] + PSEUDOCOUNT
        lemmas = match.unmatched_lemmas
        # Leave one out, so that a sentence is no evidence for itself.
        frequencies = [max(0, self.cue_counts[match.template, lemma] - 1) / template_count for lemma in lemmas]
        cue_weights = [min(1, 2 * frequency**0.5) for frequency in frequencies]
        coverage = (match.matched_count + sum(cue_weights)) / (match.matched_count + len(lemmas))
        is_copular = match.triple.relation in self.copular_relations
        cue_strength = sum(
            weight for lemma, weight in zip(lemmas, cue_weights, strict=True) if lemma != "be" or is_copular
        )
        return coverage * (0.5 + 0.5 * match.spelling_similarity) * (0.7 + 0.3 * min(1, cue_strength))
