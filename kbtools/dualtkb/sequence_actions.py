"""The actions of a sequence decoder: an entry of the vocabulary, or a copy of one source word in one form."""

from functools import lru_cache

from kbtools.dualtkb.tokens import EOS_TOKEN, UNK_TOKEN, Tokens, is_special
from kbtools.dualtkb.vocabulary import Vocabulary
from kbtools.language.morphology import Forms, get_word_forms

FORM_COUNT = len(Forms._fields)
FUNCTION_WORDS = {"a", "an", "the", "is", "are", "to", "of", "in", "and", "you", "be", ",", "."}
NO_FORMS = Forms("", "", "", "", "")


def get_copy_forms(word: str) -> Forms:
    """What copying a source word can give, in lower case."""
    return NO_FORMS if is_special(word) else get_word_forms(word.lower())


@lru_cache(maxsize=100_000)
def get_form_flags(word: str) -> int:
    """Bit i is set if the word has form i."""
    return sum(1 << index for index, form in enumerate(get_copy_forms(word)) if form)


def decode_action(vocabulary: Vocabulary, action: int, source: Tokens) -> str:
    if action < len(vocabulary):
        return vocabulary.entries[action]
    position, form = divmod(action - len(vocabulary), FORM_COUNT)
    word = source[position]
    if not form:
        return word
    inflected = get_copy_forms(word)[form]
    return word[: len(inflected)] if word.lower().startswith(inflected) else inflected


def encode_actions(vocabulary: Vocabulary, target: Tokens, source: Tokens) -> list[int]:
    """The actions that write `target` and stop. They copy where they can, and prefer long runs of source words."""
    source_forms = [get_copy_forms(word) for word in source]
    target = [token if is_special(token) else token.lower() for token in target]

    def measure_run(target_start: int, source_start: int) -> int:
        aligned = zip(target[target_start:], source_forms[source_start:], strict=False)
        mismatches = (length for length, (token, forms) in enumerate(aligned) if token not in forms)
        return next(mismatches, len(source) - source_start)

    actions = []
    previous = -2
    for index, token in enumerate(target):
        options = [
            (
                position == previous + 1,
                measure_run(index, position),
                forms.same == token,
                position > previous,
                -position,
            )
            for position, forms in enumerate(source_forms)
            if token in forms
        ]
        continues_run, run_length, *_, negated_position = max(options, default=(False, 0, False, False, 0))
        is_spurious_copy = token in FUNCTION_WORDS and token in vocabulary.ids and not continues_run and run_length == 1
        if options and not is_spurious_copy:
            previous = -negated_position
            actions.append(len(vocabulary) + FORM_COUNT * previous + source_forms[previous].index(token))
        else:
            actions.append(vocabulary.ids.get("a" if token == "an" else token, vocabulary.ids[UNK_TOKEN]))
    return [*actions, vocabulary.ids[EOS_TOKEN]]
