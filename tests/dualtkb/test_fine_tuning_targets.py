"""Pairs whose triples have words that their text lacks, or whose text has several sentences."""

import pytest
import torch

from kbtools import Pair, Triple
from kbtools.dualtkb.examples import ExampleBuilder
from kbtools.dualtkb.network import Architecture, Seq2Seq
from kbtools.dualtkb.pairs import Passage
from kbtools.dualtkb.set_actions import Aligner, decode_phrase
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import Language
from kbtools.dualtkb.training.missing_words import find_missing_words

SENTENCES = ["Ida Voss was born in Kiel, Germany.", "She paints harbors.", "Kiel lies in Germany and has harbors."]


def build_network(words, encoder="transformer"):
    return Seq2Seq(Architecture(encoder, width=32, paths="set"), ["IsA"], words).eval()


@pytest.mark.parametrize(
    ("triple", "expected_index"),
    [
        (Triple("Ida_Voss", "birthPlace", "Kiel"), 0),
        (Triple("Ida Voss (painter)", "subject", "Harbors"), 1),
        (Triple("Harbors", "paintedBy", "Ida Voss"), 1),
        (Triple("Kiel", "has", "harbors"), 2),
    ],
)
def test_triple_is_assigned_to_the_sentence_that_states_it(triple, expected_index):
    assert Passage.from_unaligned(SENTENCES, [triple]).triples[expected_index] == (triple,)


def test_pair_of_several_sentences_has_a_root_for_each():
    pair = Pair(" ".join(SENTENCES), [Triple("Kiel", "IsA", "harbors")])
    target = ExampleBuilder(build_network(["a"]), masking_rate=0).build_text_to_path(pair).target
    assert len(target.source.sentences) == len(SENTENCES)
    assert {target.nodes[node, 0] for node, _, _ in target.edges} == {2}


@pytest.mark.parametrize("phrase", ["Voss (painter)", "Voss & Kiel", "Voss-Kiel", "Kiel, painter", "Kiel/painter"])
def test_generated_punctuation_has_conventional_spacing(phrase):
    vocabulary = build_network([*"()&-,/", "painter"]).vocabulary
    source = Source.from_text(["Voss left Kiel today."])
    steps = Aligner(source, vocabulary).align_phrase(phrase, source.sentences[0])
    assert decode_phrase(steps, source, vocabulary.entries) == phrase


def test_missing_words_are_the_repeated_target_words_that_cannot_be_copied():
    pairs = [
        Pair("Voss paints.", [Triple("Voss (painter)", "IsA", "artist")]),
        Pair("Voss sold it.", [Triple("Voss (painter)", "IsA", "seller")]),
    ]
    assert find_missing_words(build_network(["("]), {Language.PATH: pairs}) == [")", "painter"]


@pytest.mark.parametrize("encoder", ["transformer", Architecture().encoder])
def test_extending_the_vocabulary_keeps_the_weights_of_its_entries(encoder):
    network = build_network(["cow", "bee"], encoder)
    torch.nn.init.normal_(network.get_set_decoder().entry_bias)
    extended = network.extend_vocabulary(["birthPlace"], ["painter", "cow"])
    assert ("painter" in extended.vocabulary.words) == network.architecture.is_pretrained
    entry_ids = [extended.vocabulary.ids[entry] for entry in network.vocabulary.entries]
    assert extended.get_set_decoder().entry_bias[entry_ids].equal(network.get_set_decoder().entry_bias)
    assert extended.compute_entry_embeddings()[entry_ids].equal(network.compute_entry_embeddings())
