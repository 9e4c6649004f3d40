import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import kb_data
import kbtools
from kbtools import KBToolsError
from kbtools.dualtkb.losses import compute_dual_losses
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.training.data import TrainingData
from kbtools.dualtkb.training.distributed import ProcessGroup
from kbtools.dualtkb.training.loop import build_initial_model
from kbtools.dualtkb.training.recipe import Recipe
from kbtools.dualtkb.training.trainer import Trainer
from kbtools.embeddings.index import search_knn
from kbtools.nn import device as device_module
from kbtools.nn.deberta import DEBERTA
from kbtools.nn.device import map_in_threads, resolve_device

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
SENTENCES = kb_data.SAMPLE_TEXT.read_text().splitlines()[:12]
DEVICES = ("cpu", "cuda")


@pytest.fixture
def limit_batch_size(monkeypatch):
    """Makes DualTKB's encoder run out of memory on a batch of over `max_size` inputs."""
    encode = Seq2Seq.encode_inputs

    def set_limit(max_size):
        def encode_with_limit(network, sources):
            if len(sources) > max_size:
                raise torch.OutOfMemoryError
            return encode(network, sources)

        monkeypatch.setattr(Seq2Seq, "encode_inputs", encode_with_limit)

    return set_limit


def test_out_of_memory_error_halves_the_batch(model, limit_batch_size):
    expected = model.text_to_graph(SENTENCES)
    limit_batch_size(4)
    assert model.text_to_graph(SENTENCES) == expected
    limit_batch_size(0)
    with pytest.raises(KBToolsError, match="--device cpu"):
        model.text_to_graph(SENTENCES)


def test_gradient_accumulation_preserves_the_losses(write_file, limit_batch_size):
    pairs = write_file(
        "p.tsv", "sentence\thead\trelation\ttail\n" + "".join(f"{w} is x\t{w}\tIsA\tx\n" for w in "abcde")
    )
    settings = {"model": {"encoder": "gru", "width": 32, "dropout": 0}, "losses": {"rec": 0, "bt": 0}, "steps": 3}

    def train_and_read_losses(directory):
        kbtools.train(directory, pairs=pairs, **settings)
        return np.loadtxt(f"{directory}/log.tsv", skiprows=1)[2:]

    expected = train_and_read_losses("expected")
    limit_batch_size(2)
    np.testing.assert_allclose(train_and_read_losses("halves"), expected, rtol=0.01)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
@pytest.mark.parametrize("command", ["translate t --to path", "augment-kb sample --text t -o out", "audit sample"])
def test_device_cuda_without_a_gpu_is_an_error(run_cli, write_file, command):
    write_file("t", "Bees make honey.")
    assert "no CUDA GPU" in run_cli(*command.split(), "--device", "cuda", fails=True)


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_device_auto_skips_a_gpu_that_torch_cannot_use(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    device_module._warn_about_gpu.cache_clear()
    assert [resolve_device("auto").type for _ in range(2)] == ["cpu", "cpu"]
    assert caplog.text.count("Using the CPU") == 1
    with pytest.raises(KBToolsError, match=r"can't use the CUDA GPU.*--device cpu"):
        resolve_device("cuda")


def test_map_in_threads_changes_only_its_workers_thread_count():
    def get_count_in_new_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(torch.get_num_threads).result()

    original_count = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        results = map_in_threads(lambda task: (task, torch.get_num_threads()), range(2), "")
        assert next(results) == (0, 2)
        assert (torch.get_num_threads(), get_count_in_new_thread()) == (4, 4)
        assert list(results) == [(1, 2)]
        assert (torch.get_num_threads(), get_count_in_new_thread()) == (4, 4)
    finally:
        torch.set_num_threads(original_count)


@pytest.fixture(scope="module")
def vectors(sample_kb):
    return kbtools.Embedder.shared().embed_cached(sample_kb.nodes.keys.to_pylist()).astype(np.float32)


def find_close_pairs(vectors, device):
    similarities, indices = search_knn(vectors, vectors, 20, torch.device(device))
    return {(row, indices[row, rank]) for row, rank in np.argwhere(similarities >= 0.7) if row != indices[row, rank]}


@needs_gpu
def test_gpu_search_matches_the_cpu(vectors):
    cpu, gpu = (find_close_pairs(vectors, device) for device in DEVICES)
    assert len(cpu ^ gpu) <= len(cpu) / 100
    np.testing.assert_allclose(*(search_knn(vectors, vectors[:9], 5, torch.device(d))[0] for d in DEVICES), atol=1e-3)


@needs_gpu
def test_gpu_inference_matches_the_cpu(sample_kb):
    np.testing.assert_allclose(*(kbtools.Embedder(device=d).embed(SENTENCES) for d in DEVICES), atol=0.02)
    cpu, gpu = (kbtools.DualTKB.load(device=d).text_to_graph(SENTENCES) for d in DEVICES)
    assert cpu == gpu
    np.testing.assert_allclose(*(kbtools.Judge.load(d).truth(list(sample_kb)[:50]) for d in DEVICES), atol=0.3)


def build_training_step(architecture):
    recipe = Recipe.read(pairs=kb_data.PLAIN_EXAMPLES, model=architecture)
    data = TrainingData(recipe)
    network = build_initial_model(recipe, data).network
    return recipe, network, next(data.iter_batches(range(1), network, worker_count=0))


ARCHITECTURES = [{"encoder": "transformer"}, {"encoder": DEBERTA, "paths": "set"}]


@needs_gpu
@pytest.mark.parametrize("architecture", [*ARCHITECTURES, {"encoder": "gru", "decoder": "gru"}], ids=str)
def test_gpu_gradients_match_the_cpu(architecture):
    _, network, batch = build_training_step(architecture | {"dropout": 0})
    batch = batch._replace(text=(), paths=())  # An untrained model's translations depend on rounding.
    gradients = []
    for device in DEVICES:
        network.zero_grad()
        sum(compute_dual_losses(network.to(device), batch).values()).backward()
        gradients.append(
            torch.cat([item.grad.flatten().cpu() for item in network.parameters() if item.grad is not None])
        )
    assert (gradients[0] - gradients[1]).norm() < 0.1 * gradients[0].norm()


@needs_gpu
@pytest.mark.parametrize("architecture", ARCHITECTURES, ids=str)
def test_gpu_training_step_synchronizes_at_most_ten_times(architecture):
    recipe, network, batch = build_training_step(architecture)
    trainer = Trainer(network.cuda(), recipe, ProcessGroup(network.device))
    trainer.train_step(batch, 0, 0.1)
    with warnings.catch_warnings(record=True, action="always") as records:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            trainer.train_step(batch, 1, 0.1)
        finally:
            torch.cuda.set_sync_debug_mode("default")
    locations = [(item.filename, item.lineno) for item in records if "called a synchronizing" in str(item.message)]
    assert 1 <= len(locations) <= 10, locations


@needs_gpu
def test_gpu_training_matches_the_cpu(sample_kb, tmp_path):
    train_kb = kbtools.KnowledgeBase.from_triples(triple for index, triple in enumerate(sample_kb) if index % 15)
    completers = (kbtools.fit_completer(train_kb, quick=True, device=device) for device in DEVICES)
    cpu, gpu = (kbtools.evaluate_completion(completer, sample_kb - train_kb)["mrr"] for completer in completers)
    assert gpu == pytest.approx(cpu, abs=5)
    for device in DEVICES:
        kbtools.train(tmp_path / device, pairs=kb_data.WRITING_EXAMPLES, init="default", steps=5, device=device)
    np.testing.assert_allclose(*(np.loadtxt(tmp_path / d / "log.tsv", skiprows=1)[-1] for d in DEVICES), atol=3)
