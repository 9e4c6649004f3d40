"""Splitting text into encoder inputs, and aligning triples with them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbtools import Triple
from kbtools.dualtkb.set_actions import END, Aligner, decode_phrase
from kbtools.dualtkb.sources import MAX_WINDOW_WORDS, Source, split_into_windows, split_words
from kbtools.dualtkb.tokens import MAX_WORDS, tokenize_line
from kbtools.dualtkb.vocabulary import Vocabulary, build_tokenizer

VOCABULARY = Vocabulary([], ["be"], build_tokenizer(["be"]), cased=True)
token_lists = st.lists(st.sampled_from(["word", "word", "word", ",", ";", "."]), max_size=400)


@given(token_lists)
def test_long_line_is_split_without_loss(tokens):
    parts = tokenize_line(" ".join(tokens))
    assert [token for part in parts for token in part] == tokens
    assert all(len(part) <= MAX_WORDS for part in parts)


@given(st.lists(token_lists.map(" ".join), max_size=8), token_lists.map(" ".join))
def test_windows_cover_every_word_once_within_the_limit(sentences, heading):
    covered = [[] for _ in sentences]
    for window in split_into_windows(sentences, heading):
        assert sum(len(split_words(text)) for text in (*window.context, *window.sentences)) <= MAX_WINDOW_WORDS
        for index, text in zip(window.sentence_indices, window.sentences, strict=True):
            covered[index] += split_words(text)
    assert covered == list(map(split_words, sentences))


def test_every_window_of_a_long_list_has_the_heading_and_lead_in():
    items = [f"spice number {index}" for index in range(200)]
    first, *others = split_into_windows(["It is old.", "It is made of:", *items], heading="Marmalade")
    assert first.context == ["Marmalade"]
    assert len(others) > 2
    assert all({"Marmalade", "It is made of:"} <= set(window.context) for window in others)


def test_upper_case_sentence_is_read_like_a_capitalized_one():
    assert Source.from_text(["OTTERS ARE MAMMALS."]) == Source.from_text(["Otters are mammals."])
    assert "DNA" in Source.from_text(["DNA"]).words


@pytest.mark.parametrize(
    ("sentences", "head", "tail"),
    [
        (["Herons eat fish, frogs and eels."], "herons", "eat eels"),
        (["The trowel is a tool.", "It has a blade."], "trowel", "blade"),
        (["R. O'Neil-Lee wrote C++ (1,000 lines)."], "R. O'Neil-Lee", "C++"),
        (["Mazhai is a Tamil-language film."], "Mazhai", "Tamil"),
        (["Bell's palsy weakens muscles."], "Bell's palsy", "weaken muscles"),
        (["Kale is green."], "kale", "be green"),
    ],
)
def test_aligned_steps_decode_to_their_triple(sentences, head, tail):
    source = Source.from_text(sentences, wordings={"Has": "has blade"})
    steps = Aligner(source, VOCABULARY).align_triple(Triple(head, "Has", tail), source.sentences[-1])
    middle = [step.action for step in steps].index(END)
    phrases = [decode_phrase(part, source, VOCABULARY.entries) for part in (steps[:middle], steps[middle + 1 : -1])]
    assert phrases == [head, tail]


def test_word_of_a_later_sentence_cannot_be_aligned():
    source = Source.from_text(["It has a blade.", "The trowel is a tool."])
    assert Aligner(source, VOCABULARY).align_triple(Triple("trowel", "HasA", "blade"), source.sentences[0]) is None
