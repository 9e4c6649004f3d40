import pytest
import torch

import kbtools
from kbtools.nn.deberta import DEBERTA, load_deberta
from kbtools.nn.encoders import DEFAULT_ENCODER, GRUEncoder, HuggingFaceEncoder, TransformerEncoder, load_pretrained
from kbtools.nn.pretrained import fetch_model_file


@pytest.mark.parametrize(("load", "name"), [(load_pretrained, DEFAULT_ENCODER), (load_deberta, DEBERTA)])
def test_native_encoders_match_transformers(load, name):
    native_encoder, _ = load(name)
    token_ids = torch.tensor([[101, 13734, 2191, 6861, 102], [101, 3899, 102, -1, -1]])
    states = [encoder.eval()(token_ids)[token_ids >= 0] for encoder in (native_encoder, HuggingFaceEncoder(name))]
    torch.testing.assert_close(*states, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("encoder_type", ["gru", "transformer", "deberta"])
def test_packed_rows_are_encoded_independently(encoder_type):
    torch.manual_seed(0)
    builders = {
        "gru": lambda: GRUEncoder(100, 32, 1, 0),
        "transformer": lambda: TransformerEncoder(100, 32, 2, 2, 64, 0),
        "deberta": lambda: load_deberta(DEBERTA)[0],
    }
    encoder = builders[encoder_type]().eval()
    rows = [torch.randint(100, (length,)).tolist() for length in (5, 1, 17, 5)]
    expected = torch.cat([encoder(torch.tensor([row]))[0] for row in rows])
    torch.testing.assert_close(encoder.encode_packed(rows), expected, atol=1e-4, rtol=1e-4)


def test_deberta_matches_transformers_at_long_distances():
    token_ids = torch.randint(5, 9999, (1, 200), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        states = [encoder.eval()(token_ids) for encoder in (load_deberta(DEBERTA)[0], HuggingFaceEncoder(DEBERTA))]
    torch.testing.assert_close(*states, atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_cached_positions_and_first_token_encoding_change_no_result():
    encoder = load_deberta(DEBERTA)[0].eval()
    token_ids = torch.tensor([[1, 13734, 2191, 6861, 2], [1, 3899, 2, -1, -1]])
    expected = encoder(token_ids)[:, 0]
    for max_length in (3, 16):
        encoder.cache_positions(max_length)
        torch.testing.assert_close(encoder.encode_first_tokens(token_ids), expected, atol=1e-4, rtol=1e-4)
    assert all(layer.attention.cached_positions is None for layer in encoder.train().layers)


def test_kbtools_models_directory_replaces_the_hub(tmp_path, monkeypatch):
    (tmp_path / "local-encoder").symlink_to(fetch_model_file(DEFAULT_ENCODER, "config.json").parent)
    monkeypatch.setenv("KBTOOLS_MODELS", str(tmp_path))
    assert (kbtools.Embedder("nobody/local-encoder").embed(["bee"]) == kbtools.Embedder().embed(["bee"])).all()
