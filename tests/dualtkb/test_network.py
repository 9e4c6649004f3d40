"""Laws that hold for every architecture, trained or not."""

from random import Random

import pytest
import torch

from kbtools import Pair, Triple
from kbtools.dualtkb.beam_search import beam_search
from kbtools.dualtkb.examples import ExampleBuilder
from kbtools.dualtkb.losses import Batch, compute_dual_losses
from kbtools.dualtkb.network import Architecture, Seq2Seq
from kbtools.dualtkb.sequence_actions import FORM_COUNT, decode_action, encode_actions
from kbtools.dualtkb.sequence_decoder import Steps
from kbtools.dualtkb.set_search import search_best_triples, search_triples
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import (
    BOS_TOKEN,
    EOS_TOKEN,
    TRIPLE_SEPARATOR,
    Language,
    parse_path,
    tokenize_path,
    tokenize_text,
)
from kbtools.nn.encoders import DEFAULT_ENCODER
from kbtools.nn.layers import build_causal_bias
from kbtools.nn.packing import Packing

PAIRS = [
    Pair("bees make Zorblax honey .", [Triple("bees", "CapableOf", "make honey")]),
    Pair("cats purr", [Triple("cat", "IsA", "pet")] * 2),
]
TEXT = [tokenize_text(pair.sentence) for pair in PAIRS]
PATHS = [pair.triples for pair in PAIRS]
SEQUENCE_ARCHITECTURES = [
    ("gru", "gru"),
    ("transformer", "transformer"),
    (DEFAULT_ENCODER, "gru"),
    ("google-t5/t5-small", "transformer"),
]


def build_network(*arguments, **settings):
    torch.manual_seed(0)
    return Seq2Seq(Architecture(*arguments, width=32, **settings), ["CapableOf", "IsA"], ["bees", "make", "a"]).eval()


@pytest.fixture(scope="module", params=SEQUENCE_ARCHITECTURES, ids="-".join)
def network(request):
    return build_network(*request.param)


def build_batch(network):
    builder = ExampleBuilder(network, masking_rate=0.15)
    random = Random(0)
    examples = {
        "rec_aa": [builder.build_masked_text(tokens, random) for tokens in TEXT],
        "rec_bb": [builder.build_masked_path(triples, random) for triples in PATHS],
        "sup_ab": list(map(builder.build_text_to_path, PAIRS)),
        "sup_ba": list(map(builder.build_path_to_text, PAIRS)),
    }
    return Batch(examples, TEXT, PATHS)


def assert_losses_reach_their_modules(network):
    modules = {"encoder": network.encoder, "A": network.decoders["text"], "B": network.decoders["path"]}
    reached = {}
    for term, loss in compute_dual_losses(network, build_batch(network)).items():
        network.zero_grad()
        loss.backward(retain_graph=True)
        reached[term] = {
            name
            for name, module in modules.items()
            if any(parameter.grad is not None and parameter.grad.any() for parameter in module.parameters())
        }
    assert reached == {
        "rec_aa": {"encoder", "A"},
        "rec_bb": {"encoder", "B"},
        "bt_aba": {"encoder", "A"},  # No gradient passes through the first translation.
        "bt_bab": {"encoder", "B"},
        "sup_ab": {"encoder", "B"},
        "sup_ba": {"encoder", "A"},
    }


def test_each_loss_reaches_the_encoder_and_only_its_decoder(network):
    assert_losses_reach_their_modules(network)


def test_each_loss_reaches_the_encoder_and_only_its_decoder_with_a_set_decoder():
    assert_losses_reach_their_modules(build_network("transformer", paths="set"))


def assert_terms_are_independent(network):
    batch = build_batch(network)
    together = compute_dual_losses(network, batch)
    for term, examples in batch.examples.items():
        alone = [compute_dual_losses(network, Batch({term: [example]}))[term] for example in examples]
        torch.testing.assert_close(together[term], torch.stack(alone).mean(), rtol=0.01, atol=0)


def test_shared_passes_give_each_term_its_own_loss(network):
    assert_terms_are_independent(network)


def test_shared_passes_give_each_term_its_own_loss_with_a_set_decoder():
    assert_terms_are_independent(build_network("transformer", paths="set"))


def test_best_triple_search_finds_the_first_triple_of_the_full_search():
    network = build_network("transformer", paths="set")
    with torch.no_grad():
        network.get_set_decoder().pointer_bias.bias += 3
    sources = list(map(Source.from_tokens, TEXT))
    settings = {"min_probability": 1e-6, "beam": 3}
    leaves = search_triples(network, sources, [network.vocabulary.relations] * len(sources), **settings)
    expected = [[row[0].triple] for row in leaves]
    assert search_best_triples(network, sources, network.encode(sources), **settings) == expected


def test_without_copying_only_vocabulary_entries_are_written():
    network = build_network("transformer", copying=False)
    assert all(loss.isfinite() for loss in compute_dual_losses(network, build_batch(network)).values())
    for hypotheses in beam_search(network, list(map(Source.from_tokens, TEXT)), Language.PATH, beam=3):
        assert {token for hypothesis in hypotheses for token in hypothesis.tokens} <= {*network.vocabulary.entries}


def test_without_the_grammar_malformed_triples_are_decoded_and_discarded():
    network = build_network("transformer", grammar=False)
    with torch.no_grad():
        network.get_sequence_decoder(Language.PATH).entry_bias[network.vocabulary.ids["\t:IsA"]] = 100
    ((hypothesis,),) = beam_search(network, [Source.from_tokens(TEXT[0])], Language.PATH)
    assert hypothesis.tokens[0] == "\t:IsA"
    triple = Triple("bee", "IsA", "insect")
    tokens = [*hypothesis.body, TRIPLE_SEPARATOR, "bee", TRIPLE_SEPARATOR, *tokenize_path([triple]), EOS_TOKEN]
    assert [parsed for parsed, _ in parse_path(tokens)] == [triple]


def test_beam_of_one_equals_greedy_search_without_a_cache(network):
    vocabulary = network.vocabulary
    decoder = network.get_sequence_decoder(Language.TEXT)
    sources = [Source.from_tokens(tokenize_path(triples)) for triples in PATHS]
    (hypothesis,), _ = beam_search(network, sources, Language.TEXT)
    actions = [vocabulary.ids[BOS_TOKEN]]
    for step in range(len(hypothesis.tokens)):
        memory = decoder.start(sources[:1], network.encode(sources[:1]))
        packing = Packing(1, len(actions))
        causal_bias = build_causal_bias(len(actions), network.device)
        steps = Steps(packing, *packing.compute_coordinates(network.device), causal_bias)
        logits = decoder(torch.tensor(actions), steps, memory, network.compute_entry_embeddings())
        word_actions = range(len(vocabulary.symbols), len(vocabulary) + FORM_COUNT * len(sources[0]))
        copied = {(action - len(vocabulary)) // FORM_COUNT for action in actions if action >= len(vocabulary)}
        allowed = [
            action
            for action in [*[vocabulary.ids[EOS_TOKEN]] * (step > 0), *word_actions]
            if (action - len(vocabulary)) // FORM_COUNT not in copied and action != actions[-1]
        ]
        actions.append(allowed[logits[-1, allowed].argmax()])
    assert hypothesis.tokens == [decode_action(vocabulary, action, sources[0].words) for action in actions[1:]]


def test_beams_are_sorted_always_parse_and_do_not_depend_on_their_batch(network):
    sources = list(map(Source.from_tokens, TEXT))
    for source, hypotheses in zip(sources, beam_search(network, sources, Language.PATH, beam=5), strict=True):
        scores = [hypothesis.log_prob for hypothesis in hypotheses]
        (alone,) = beam_search(network, [source], Language.PATH, beam=5)
        assert len(scores) == 5
        assert scores == pytest.approx(sorted(scores, reverse=True), abs=1e-4)
        assert scores == pytest.approx([hypothesis.log_prob for hypothesis in alone], abs=1e-3)
        assert all(all(triple) for hypothesis in hypotheses for triple, _ in parse_path(hypothesis.tokens))


def test_actions_decode_to_their_target(network):
    source = tokenize_text("Ångström mice were eating")
    target = tokenize_text("a Ångström mouse eaten bees")
    actions = encode_actions(network.vocabulary, target, source)
    assert [decode_action(network.vocabulary, action, source) for action in actions] == [*target, EOS_TOKEN]
