"""Loading small checkpoints from directories, and from a mock hub on the loopback interface."""

import hashlib
import json
import shutil
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import huggingface_hub
import numpy as np
import pytest
import safetensors.torch
import torch
import transformers
from torch.nn.functional import normalize

import kb_data
import kbtools
from kbtools import KBToolsError

VOCABULARY = "[PAD] [UNK] [CLS] [SEP] [MASK] bee ant honey query : is x".split()
PHRASES = ["bee", "ant honey"]


@pytest.fixture(scope="module")
def reference():
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY), hidden_size=32, num_hidden_layers=1, num_attention_heads=1, intermediate_size=32
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        model = transformers.BertModel(config).eval()
    return model, transformers.BertTokenizer({token: index for index, token in enumerate(VOCABULARY)})


@pytest.fixture
def checkpoint(reference, tmp_path):
    for part in reference:
        part.save_pretrained(tmp_path / "encoder")
    return tmp_path / "encoder"


def assert_embeds_like(name, reference, pool=lambda states: states.mean(0), prompt=""):
    model, tokenizer = reference
    with torch.no_grad():
        states = [model(**tokenizer(prompt + phrase, return_tensors="pt")).last_hidden_state[0] for phrase in PHRASES]
        expected = normalize(torch.stack(list(map(pool, states))))
    np.testing.assert_allclose(kbtools.Embedder(str(name), "cpu").embed(PHRASES), expected, atol=0.01)


def write_json(file, value):
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(value))


def add_pooling(checkpoint, config, module_types=("Pooling",)):
    write_json(checkpoint / "modules.json", [{"type": f"models.{name}", "path": name} for name in module_types])
    write_json(checkpoint / "Pooling/config.json", config)


@pytest.mark.parametrize("variant", ["pickle", "shards", "prefixed names", "vocab.txt"])
def test_checkpoint_variants_give_the_same_vectors(checkpoint, reference, variant):
    model = reference[0]
    if variant == "vocab.txt":
        (checkpoint / "tokenizer.json").unlink()
        (checkpoint / "vocab.txt").write_text("\n".join(VOCABULARY))
    else:
        (checkpoint / "model.safetensors").unlink()
    if variant == "pickle":
        torch.save(model.state_dict(), checkpoint / "pytorch_model.bin")
    if variant == "shards":
        model.save_pretrained(checkpoint, max_shard_size="20KB")
    if variant == "prefixed names":
        tensors = {f"bert.{name}": tensor for name, tensor in model.state_dict().items()}
        safetensors.torch.save_file(tensors, checkpoint / "model.safetensors")
    assert_embeds_like(checkpoint, reference)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda states: states[0]),
        ({"pooling_mode": "lasttoken"}, lambda states: states[-1]),
        ({"pooling_mode": ["max", "mean"]}, lambda states: torch.cat([states.amax(0), states.mean(0)])),
        ({"pooling_mode": "mean", "include_prompt": False}, lambda states: states[3:].mean(0)),
        ({"pooling_mode": "weightedmean"}, lambda states: torch.arange(1.0, len(states) + 1) @ states),
    ],
)
def test_configured_pooling_and_prompt_are_used(checkpoint, reference, config, pool):
    add_pooling(checkpoint, config)
    prompts = {"prompts": {"query": "query: "}, "default_prompt_name": "query"}
    write_json(checkpoint / "config_sentence_transformers.json", prompts)
    assert_embeds_like(checkpoint, reference, pool, "query: ")


def test_dense_module_is_applied_and_invalidates_the_cache(checkpoint, reference):
    assert kbtools.Embedder(str(checkpoint)).embed_cached(PHRASES).shape == (2, 32)
    add_pooling(checkpoint, {"pooling_mode": "mean"}, ("Pooling", "Dense"))
    write_json(checkpoint / "Dense/config.json", {"activation_function": "torch.nn.modules.activation.Tanh"})
    weight = torch.randn(8, 32, generator=torch.Generator().manual_seed(0)) / 8
    safetensors.torch.save_file({"linear.weight": weight}, checkpoint / "Dense/model.safetensors")
    assert_embeds_like(checkpoint, reference, lambda states: (weight @ states.mean(0)).tanh())
    assert kbtools.Embedder(str(checkpoint)).embed_cached(PHRASES).shape == (2, 8)


@pytest.mark.parametrize("name", ["model.safetensors", "tokenizer.json", "config.json"])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n", "is a git-lfs pointer"),
        ("{", "is damaged"),
    ],
)
def test_unusable_file_is_named(checkpoint, monkeypatch, name, content, message):
    (checkpoint / name).write_text(content)
    monkeypatch.setenv("KBTOOLS_MODELS", str(checkpoint.parent))
    with pytest.raises(KBToolsError, match=f"{name}: {message}"):
        kbtools.Embedder("nobody/encoder").embed(PHRASES)


def test_missing_tensors_are_an_error_and_not_random(checkpoint, reference):
    tensors = {name: tensor for name, tensor in reference[0].state_dict().items() if "intermediate" not in name}
    safetensors.torch.save_file(tensors, checkpoint / "model.safetensors")
    with pytest.raises(KBToolsError, match="lacks 2 tensors"):
        kbtools.Embedder(str(checkpoint)).embed(PHRASES)


def test_recipe_encoder_is_relative_to_the_recipe(checkpoint, write_file, monkeypatch):
    shutil.move(checkpoint, write_file("project/recipe.toml", "").parent)
    write_file("project/pairs.tsv", "sentence\thead\trelation\ttail\nbee is x\tbee\tIsA\tx\nant is x\tant\tIsA\tx\n")
    settings = 'pairs = "pairs.tsv"\nsteps = 1\nlosses = {rec = 0, bt = 0}\nmodel = {encoder = "./encoder", width = 32}'
    kbtools.train("model", write_file("project/recipe.toml", settings), device="cpu")
    model_directory = Path("model").resolve()
    monkeypatch.chdir(model_directory)
    assert kbtools.DualTKB.load(model_directory).network.encoder.hidden_size == 32


@pytest.mark.parametrize(("directory_name", "load"), [("JUDGE", kbtools.Judge.load.__wrapped__), ("DUALTKB", None)])
def test_shipped_models_pin_their_weights_and_their_base(tmp_path, monkeypatch, directory_name, load):
    directory = shutil.copytree(getattr(kb_data, directory_name), tmp_path / "model")
    monkeypatch.setattr(kb_data, directory_name, directory)
    load = load or (lambda: kbtools.DualTKB.load(directory))
    metadata = json.loads((directory / "model.json").read_text())
    assert metadata["base_hash"]
    write_json(directory / "model.json", metadata | {"base_hash": "0" * 32})
    with pytest.raises(KBToolsError, match="other weights of"):
        load()
    with (directory / "model.safetensors").open("r+b") as stream:
        stream.seek(-5000, 2)
        stream.write(bytes(4096))
    with pytest.raises(KBToolsError, match=r"model\.safetensors: is damaged"):
        load()


class MockHubHandler(BaseHTTPRequestHandler):
    """Serves `server.directory`, and drops each download of weights after `server.byte_limit` bytes."""

    def do_HEAD(self):
        self.send_file()

    def do_GET(self):
        self.send_file()

    def send_file(self):
        name = self.path.partition("/resolve/")[2].partition("/")[2]
        file = self.server.directory / name
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")[0])
        self.server.requests.append((self.command, name, start))
        data = file.read_bytes() if file.is_file() else b""
        self.send_response(404 if not data else 206 if start else 200)
        if data:
            self.send_header("X-Repo-Commit", "0" * 40)
            self.send_header("ETag", hashlib.sha256(data).hexdigest())
        elif self.server.sends_error_code:
            self.send_header("X-Error-Code", "EntryNotFound")
        self.send_header("Content-Length", str(len(data) - start))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(data[start:][: self.server.byte_limit if name == "model.safetensors" else None])

    def log_message(self, *args):
        pass


@pytest.fixture
def hub(checkpoint, tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockHubHandler) as server:
        server.directory = checkpoint
        server.requests = []
        server.byte_limit = None
        server.sends_error_code = True
        endpoint = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": endpoint,
            "HUGGINGFACE_CO_URL_TEMPLATE": endpoint + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
            "DOWNLOAD_CHUNK_SIZE": 1000,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        monkeypatch.setattr("huggingface_hub.file_download.time.sleep", lambda seconds: None)
        Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("architecture", "is_mirror"), [("BertModel", False), ("BertModel", True), ("BertForMaskedLM", False)]
)
def test_cached_model_makes_no_request(hub, checkpoint, reference, architecture, is_mirror):
    hub.sends_error_code = not is_mirror
    config = json.loads((checkpoint / "config.json").read_text())
    write_json(checkpoint / "config.json", config | {"architectures": [architecture]})
    add_pooling(checkpoint, {"pooling_mode": "cls"})
    assert_embeds_like("nobody/encoder", reference, lambda states: states[0])
    assert hub.requests
    hub.requests.clear()
    assert_embeds_like("nobody/encoder", reference, lambda states: states[0])
    assert not hub.requests


def test_dropped_download_resumes(hub, reference):
    hub.byte_limit = 30_000
    assert_embeds_like("nobody/encoder", reference)
    starts = [start for method, name, start in hub.requests if (method, name) == ("GET", "model.safetensors")]
    assert starts[:3] == [0, 30_000, 60_000]


def test_download_that_keeps_dropping_is_one_error_that_names_the_file(hub):
    hub.byte_limit = 0
    with pytest.raises(KBToolsError, match=r"Can't download model\.safetensors of the encoder \"nobody/encoder\""):
        kbtools.Embedder("nobody/encoder").embed(PHRASES)
