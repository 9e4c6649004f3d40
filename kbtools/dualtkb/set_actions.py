"""The actions of the set decoder, and the alignment that turns a reference triple into them.

A triple is written as its head's words, END, its tail's words, END. An action is END, the slot of a source word
(its index + 1), or a word of the vocabulary, offset by FIRST_WORD_ACTION.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from kbtools.dualtkb.sources import Source, split_words
from kbtools.dualtkb.tokens import is_special, tokenize_node
from kbtools.dualtkb.vocabulary import Vocabulary
from kbtools.language.morphology import Forms, get_word_forms
from kbtools.language.names import Triple

END = 0
FIRST_WORD_ACTION = 100_000  # Beyond any slot.
FORM_COUNT = len(Forms._fields) + 1
MAX_ACTIONS = 32  # Of one triple.

# The spacing of generated punctuation, which has no source to take it from.
NO_SPACE_BEFORE = frozenset(".,;:!?)]%'’-–/")
NO_SPACE_AFTER = frozenset("([$-–/")

# Alignment costs. A phrase is preferably consecutive words of its own sentence, or else its first mention.
GAP_COST = 1.0
BACKWARD_COST = 3.0
DISTANCE_COST = 0.03
CONTEXT_COST = 1.5
INFLECTION_COST = 0.4
HEAD_OVERLAP_COST = 0.6
POSITION_COST = 0.0001
GENERATION_COST = 6.0


class Step(NamedTuple):
    action: int
    form: int = 0  # Of a copied word, an index into get_copy_forms.


@lru_cache(maxsize=100_000)
def get_copy_forms(word: str) -> tuple[str, ...]:
    """The word, its lower case and its inflections; "" where there is no such form."""
    if is_special(word):
        return ("",) * FORM_COUNT
    lower_case, *inflections = get_word_forms(word.lower())
    return (word, lower_case if lower_case != word else "", *inflections)


@lru_cache(maxsize=100_000)
def get_form_flags(word: str) -> int:
    """Bit i is set if the word has form i."""
    return sum(1 << index for index, form in enumerate(get_copy_forms(word)) if form)


class Aligner:
    """Finds the steps that write a triple from one source."""

    def __init__(self, source: Source, vocabulary: Vocabulary) -> None:
        self.source = source
        self.vocabulary = vocabulary
        self.positions: dict[str, list[int]] = {}
        for position in range(source.text_start, len(source)):
            for form in {form.lower() for form in get_copy_forms(source.words[position]) if form}:
                self.positions.setdefault(form, []).append(position)

    def align_triple(self, triple: Triple, sentence: range) -> list[Step] | None:
        """None if a word can be neither copied nor generated."""
        head = self.align_phrase(triple.head, sentence)
        tail = head and self.align_phrase(triple.tail, sentence, [step.action for step in head])
        if not head or not tail or len(head) + len(tail) + 2 > MAX_ACTIONS:
            return None
        return [*head, Step(END), *tail, Step(END)]

    def align_phrase(self, phrase: str, sentence: range, head_slots: Sequence[int] = ()) -> list[Step] | None:
        """The Viterbi path through the options for each word."""
        paths: list[tuple[float, list[Step]]] = [(0.0, [])]
        for word in self._split_phrase(phrase):
            extended = []
            for word_cost, step in self._list_options(word, sentence, head_slots):
                options = [
                    (cost + word_cost + self._compute_jump_cost(steps, step, head_slots), [*steps, step])
                    for cost, steps in paths
                    if all(step.action != earlier.action for earlier in steps)
                ]
                if options:
                    extended.append(min(options))
            paths = extended
        return min(paths)[1] if paths else None

    def _split_phrase(self, phrase: str) -> list[str]:
        """A source that is a path keeps its hyphenated words whole, and a source that is text does not."""
        words = []
        for token in tokenize_node(phrase):
            words += [token] if token.lower() in self.positions else split_words(token)
        return words

    def _list_options(self, word: str, sentence: range, head_slots: Sequence[int]) -> list[tuple[float, Step]]:
        options = []
        key = word.lower()
        for position in self.positions.get(key) or self.positions.get(key.replace("'", "’")) or []:
            if position >= sentence.stop:
                break
            forms = get_copy_forms(self.source.words[position])
            form = next((forms.index(spelling) for spelling in (word, key) if spelling in forms), 0)
            cost = POSITION_COST * position
            if position not in sentence:
                cost += CONTEXT_COST
            if form > 1:
                cost += INFLECTION_COST
            if position + 1 in head_slots:
                cost += HEAD_OVERLAP_COST
            options.append((cost, Step(position + 1, form)))
        if key in self.vocabulary.ids:
            options.append((GENERATION_COST, Step(FIRST_WORD_ACTION + self.vocabulary.ids[key])))
        return options

    def _compute_jump_cost(self, steps: Sequence[Step], step: Step, head_slots: Sequence[int]) -> float:
        if step.action >= FIRST_WORD_ACTION or (steps and steps[-1].action >= FIRST_WORD_ACTION):
            return 0.0
        if not steps:
            return 0.1 * DISTANCE_COST * abs(step.action - head_slots[-1]) if head_slots else 0.0
        jump = step.action - steps[-1].action
        if jump == 1:
            return 0.0
        return (GAP_COST if jump > 0 else BACKWARD_COST) + DISTANCE_COST * abs(jump)


def decode_phrase(steps: Sequence[Step], source: Source, entries: Sequence[str]) -> str:
    """Consecutive source words keep the spacing that they had."""
    phrase = ""
    previous_word = ""
    previous_action = END
    for action, form in steps:
        if action >= FIRST_WORD_ACTION:
            word = entries[action - FIRST_WORD_ACTION]
            is_attached = word[0] in NO_SPACE_BEFORE
        else:
            word = get_copy_forms(source.words[action - 1])[form]
            is_consecutive = action == previous_action + 1
            touches_punctuation = not word[0].isalnum() or not previous_word[-1:].isalnum()
            is_attached = action - 1 in source.attached and (is_consecutive or touches_punctuation)
        if previous_action >= FIRST_WORD_ACTION or action >= FIRST_WORD_ACTION:
            is_attached |= previous_word in NO_SPACE_AFTER
        phrase += word if is_attached or not phrase else f" {word}"
        previous_word = word
        previous_action = action
    return phrase
