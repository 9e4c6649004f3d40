"""The scope of a negation. A set decoder has built-in negative relations, but asserts a denied input relation."""

from collections.abc import Sequence
from itertools import takewhile

from kbtools.dualtkb.set_search import Leaf
from kbtools.dualtkb.sources import Source

NEGATORS = frozenset("not no never cannot neither nor without".split())
AFFIRMING_WORDS = frozenset("only just merely until more less later fewer".split())  # As in "not only".
SCOPE_ENDS = frozenset("but and while whereas although though yet because which who instead except ; : ( ) —".split())
SUBORDINATORS = frozenset("which who if when although though while because without".split())


def is_denied(leaf: Leaf, source: Source) -> bool:
    """Whether the later of head and tail is in the scope of a negation that the input relation's wording lacks."""
    wording = source.relations.get(leaf.triple.relation)
    if wording is None or any(_is_negator(source.words[position]) for position in wording):
        return False
    sentence = source.sentences[leaf.sentence]
    copied = {action - 1 for action in (*leaf.head_actions, *leaf.tail_actions)}
    starts = [actions[0] - 1 for actions in (leaf.head_actions, leaf.tail_actions) if actions[0] - 1 in sentence]
    words = source.words[sentence.start : sentence.stop]
    return any(
        max(starts) - sentence.start in _find_scope(words, position - sentence.start)
        for position in range(sentence.start, max(starts, default=0))
        if position not in copied
    )


def _is_negator(word: str) -> bool:
    return word in NEGATORS or word.endswith(("n't", "n’t"))


def _find_scope(words: Sequence[str], index: int) -> range:
    """The words that the word at `index` negates: its clause, which passes commas only in a list with "or"."""
    word = words[index].lower() if index == 0 else words[index]  # Elsewhere a capital marks a title.
    if not _is_negator(word) or words[index + 1] in AFFIRMING_WORDS or words[index + 1] == ".":
        return range(0)
    scope = list(takewhile(lambda word: word not in SCOPE_ENDS, words[index + 1 :]))
    clause_start = takewhile(lambda word: word != ",", reversed(words[: index + 1]))
    is_subordinate = not SUBORDINATORS.isdisjoint(map(str.lower, clause_start))
    if "," in scope and (is_subordinate or not {"or", "nor"} & set(scope)):
        scope = scope[: scope.index(",")]
    return range(index + 1, index + 1 + len(scope))
