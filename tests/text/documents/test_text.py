"""Sentence boundaries, cleaning, plain text and Markdown."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbtools
from kbtools.text.documents import sentences_in

NOTES = """---
title: Bees
---
# Bees

Bees make **honey**. They live
in [hives](http://example.org).

- [ ] Wasps sting[^1]
- Ants dig

```
code = True
```
"""


def read_texts(path, **options):
    return [sentence.text for sentence in kbtools.read_sentences([path], **options)]


def test_directory_gives_sentences_with_their_locations(write_file):
    write_file("notes/a.md", NOTES)
    write_file("notes/deep/b.txt", "Dr. Lee says so. Cats\npurr.")
    for ignored, content in (("empty.txt", ""), ("photo.png", "x"), (".trash/c.txt", "Gone.")):
        write_file(f"notes/{ignored}", content)
    assert [sentence[:3] for sentence in kbtools.read_sentences(["notes"])] == [
        ("Bees make honey.", "notes/a.md", 6),
        ("They live in hives.", "notes/a.md", 6),
        ("Wasps sting", "notes/a.md", 9),
        ("Ants dig", "notes/a.md", 10),
        ("Dr. Lee says so.", "notes/deep/b.txt", 1),
        ("Cats", "notes/deep/b.txt", 1),
        ("purr.", "notes/deep/b.txt", 2),
    ]
    assert kbtools.read_sentences(["notes/deep/b.txt"], reflow=True)[1].text == "Cats purr."


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("A strop is made of leather. You use a honing guide to hold\nthe chisel at an angle.", 2),
        ("a strop is a strip of leather that is used for honing blades\na rasp is a kind of file", 2),
        ("A strop is a strip of leather that is used for honing blades\nA rasp is a file.", 2),
        (
            "A honing guide is a small wheeled jig that is used for holding a\n"
            "chisel or the iron of a plane at one and the same angle while you\nsharpen it.",
            1,
        ),
        ("The symbol of calcium is Ca. Calcium is a metal.", 2),
        ("Walnut is expensive (approx. $12 a foot). Pine is not.", 2),
        ("The black walnut is a large tree that is native to eastern North\nAmerica.", 1),
        ("Bees make honey\n\nOtters are mammals.", 2),
        ("OTTERS ARE MAMMALS\n\nBees make honey.", 2),
    ],
)
def test_wrapped_prose_is_joined_and_one_statement_a_line_is_not(write_file, text, count):
    assert len(kbtools.read_sentences([write_file("a.txt", text)])) == count


@pytest.mark.parametrize(
    "text",
    [
        "Cooks need many skills.|The first is knife work.",
        "It is in the family Solanaceae.|Wild species are toxic.",
        "See java.util.Date or example.com for node.js.",
        "George R. R. Martin and Aaron T. Beck met in St. Louis.",
        "It is sold in the U.S. |It grows in Mexico.",
        "The U.S. Army uses E. coli, etc. and so on, i.e. bacteria.",
        "Limes have vitamin C. |Sailors ate them.",
        'He said "Stop." |(Nobody did.) |"Why?" she asked.',
        "See Fig. 2 and no. 5 in Lee et al. (2005).",
        "cats purr. |dogs bark.",
        "It ripens in a fig. |Wasps pollinate it.",
    ],
)
def test_sentence_boundaries(text):
    expected = [sentence.strip() for sentence in text.split("|")]
    assert [sentence.text for sentence in sentences_in([text.replace("|", "")])] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Otters swim.[1][2] They dive [3, 5-7].", ["Otters swim.", "They dive."]),
        ("Otters swim,[citation needed] and dive.[note 2]They eat.", ["Otters swim, and dive.", "They eat."]),
        ("Otters swim.:239–240 They dive.[4]:12 Eels hide.", ["Otters swim.", "They dive.", "Eels hide."]),
        ("Otters swim (Lee et al., 2005).¹² Ponds cover 3 km².", ["Otters swim.", "Ponds cover 3 km²."]),
        ("At 10:30 the ratio is 3:1, in the range [0, 1].", ["At 10:30 the ratio is 3:1, in the range [0, 1]."]),
        ("The \ufb01sh is a mam\u00admal\u200b.", ["The fish is a mammal."]),
        ("Semi-aquatic car-\nnivores are well-\nknown.", ["Semi-aquatic carnivores are well-known."]),
        ("It has pre-\nand post-war parts.", ["It has pre- and post-war parts."]),
    ],
)
def test_citations_ligatures_and_hyphenation_are_removed(text, expected):
    assert [sentence.text for sentence in sentences_in([text])] == expected


def test_each_string_is_a_section():
    sentences = sentences_in(["Otters swim. They dive.", "Bees sting."])
    assert [(sentence.line, sentence.section) for sentence in sentences] == [(1, 1), (1, 1), (2, 2)]
    assert {sentence.section for sentence in sentences_in("Otters swim.\nThey dive.")} == {0}


def test_markdown_markup_is_removed(write_file):
    text = (
        "**Otters**\n\n> Otters eat ~~grass~~ [[Fish|fish]] &amp; `eels`.<sup>2</sup> ![a photo](a.png)\n\n"
        "<!-- A note. -->\n\n<div><p>They <b>swim</b>.</p></div>\n\n1. Pups float\n   - Adults dive\n"
    )
    sentences = kbtools.read_sentences([write_file("a.md", text)])
    assert [(sentence.text, sentence.line) for sentence in sentences] == [
        ("Otters eat fish & eels.", 3),
        ("They swim.", 7),
        ("Pups float", 9),
        ("Adults dive", 10),
    ]
    assert {sentence.heading for sentence in sentences} == {"Otters"}


@given(st.lists(st.sampled_from(["Otters", "swim", "U.S.", "x.", "It", "3.5", "go!", "(so", "far).", "\n", "\n\n"])))
def test_splitting_loses_no_word(words):
    text = " ".join(words)
    assert " ".join(sentence.text for sentence in sentences_in([text])).split() == text.split()


@pytest.mark.parametrize("unit", ["a", ".", "a.", "[1", "[1]", "A. ", "-", "a-\n", "²", "| - ", "(A et al. 2000; "])
def test_reading_time_is_linear_on_repetitive_text(write_file, unit):
    path = write_file("a.txt", f"Otters\n{unit * 30_000}-\nswim.\nThey dive.")
    start = time.process_time()
    assert read_texts(path)
    assert time.process_time() - start < 5  # Quadratic time takes minutes.
