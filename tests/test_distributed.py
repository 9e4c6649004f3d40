import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from distributed import Client, LocalCluster

import kb_data
import kbtools


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as client:
        yield client


def count_executed_tasks(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.mark.parametrize(
    "command",
    [
        ["extract-paths", "sample", "--questions", kb_data.SAMPLE_QUESTIONS],
        ["translate", kb_data.SAMPLE_TEXT, "--to", "path"],
        ["augment-kb", "sample", "--text", kb_data.SAMPLE_TEXT, "-o", "out", "--force"],
    ],
    ids=lambda command: command[0],
)
def test_cluster_output_equals_local_read_output(run_cli, client, command):
    def read_output(*options):
        return run_cli(*command, *options).out or Path("out/decisions.tsv").read_text()

    initial_count = count_executed_tasks(client)
    expected = read_output()
    assert expected.count("\n") > 20
    assert count_executed_tasks(client) == initial_count
    assert read_output("--scheduler", client.scheduler.address) == expected
    assert count_executed_tasks(client) > initial_count


def test_unreachable_scheduler_is_one_error(run_cli, monkeypatch):
    monkeypatch.setattr("kbtools.core.executor.SCHEDULER_TIMEOUT_SECONDS", 0.1)
    with socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed_socket.getsockname()[1]}"
        assert "No Dask scheduler" in run_cli(
            "extract-paths", "sample", "--sample", 1, "--scheduler", address, fails=True
        )


def test_data_parallel_processes_share_weights_and_not_batches(write_file):
    write_file("pairs.tsv", "sentence\thead\trelation\ttail\nants eat\tant\tEats\tleaf\nbats fly\tbat\tFlies\tsky\n")
    settings = "batch_size = 1\nsteps = 60\nlearning_rate = 1e-2\nlosses = {rec = 0, bt = 0}\n"
    write_file("recipe.toml", settings + 'model = {encoder = "gru", decoder = "gru", width = 32, layers = 1}')
    write_file(
        "train.py",
        "import os, torch, kbtools\n"
        "from kbtools.dualtkb.training.trainer import Trainer\n"
        "train_step = Trainer.train_step\n"
        "calls = []\n"
        "def record_step(self, batch, *args):\n"
        "    calls.append((self, batch))\n"
        "    return train_step(self, batch, *args)\n"
        "Trainer.train_step = record_step\n"
        "kbtools.train('model', 'recipe.toml', pairs='pairs.tsv', device='cpu')\n"
        "state = calls[0][0].network.symbols.tolist(), [batch.examples['sup_ab'][0].input[0] for _, batch in calls]\n"
        "torch.save(state, os.environ['RANK'])\n",
    )
    launch = [sys.executable, "-m", "accelerate.commands.launch", "--multi_gpu", "--num_processes", "2"]
    address = ["--main_process_ip", "127.0.0.1", "--main_process_port", str(find_free_port())]
    subprocess.run([*launch, *address, "train.py"], check=True, timeout=200, env=os.environ | {"OMP_NUM_THREADS": "1"})
    (weights, batches), (other_weights, other_batches) = (torch.load(rank) for rank in "01")
    assert weights == other_weights
    assert all(batch != other_batch for batch, other_batch in zip(batches, other_batches, strict=True))
    triples = kbtools.DualTKB.load("model").text_to_graph(["ants eat", "bats fly"])
    assert set(triples) == {("ant", "Eats", "leaf"), ("bat", "Flies", "sky")}
