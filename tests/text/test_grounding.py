import pytest

import kbtools
from kbtools import KnowledgeBase

NODES = ["ice", "cream", "ice cream", "mouse", "the", "can", "make honey", "in water", "water", "C++", "yo-yo"]


@pytest.mark.parametrize(
    ("text", "concepts"),
    [
        ("Mice like the ICE CREAMS.", ["mouse", "ice cream"]),
        ("They can be making the honey in water", ["make honey", "water"]),
        ("A yo-yo's cream, ice and C++!", ["yo-yo", "cream", "ice", "C++"]),
        ("", []),
    ],
)
def test_grounding_takes_the_longest_match_and_no_stop_word(text, concepts):
    assert kbtools.ground(KnowledgeBase.from_triples((node, "IsA", "thing") for node in NODES), text) == concepts


def test_text_that_is_not_a_string_is_refused(sample_kb):
    with pytest.raises(kbtools.KBToolsError, match="text must be a string, got None"):
        kbtools.ground(sample_kb, None)
