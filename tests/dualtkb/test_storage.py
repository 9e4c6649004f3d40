import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

import kbtools
from kbtools import KBToolsError
from kbtools.dualtkb.network import Architecture, Seq2Seq
from kbtools.nn.deberta import DEBERTA

RELEASED = Path(__file__).parents[1] / "released" / "76ccacb"


def test_version_1_model_gives_its_stored_results(run_cli):
    rows = run_cli("translate", RELEASED / "model_input.txt", "--to", "path", "--model", RELEASED / "model").rows
    with (RELEASED / "model.expected.tsv").open() as stream:
        expected_rows = list(csv.DictReader(stream, delimiter="\t"))
    for row, expected in zip(rows, expected_rows, strict=True):
        assert float(row.pop("score")) == pytest.approx(float(expected.pop("score")), abs=0.005)
        assert row == expected


def test_overwritten_weights_are_reported_as_damaged(tmp_path):
    kbtools.DualTKB.load(RELEASED / "model").save(tmp_path)
    with (tmp_path / "model.safetensors").open("r+b") as stream:
        stream.seek(-5000, 2)
        stream.write(bytes(4096))
    with pytest.raises(KBToolsError, match=r"model\.safetensors: is damaged"):
        kbtools.DualTKB.load(tmp_path)


def test_loading_leaves_the_global_generator_alone():
    state = torch.get_rng_state()
    kbtools.DualTKB.load(RELEASED / "model")
    assert torch.equal(torch.get_rng_state(), state)


def test_deltas_restore_the_weights_and_pin_their_base(tmp_path):
    network = Seq2Seq(Architecture(DEBERTA, width=32, frozen_layers=11, paths="set"), ["IsA"], ["a"])
    weight = network.encoder.layers[11].attention.query.weight
    with torch.no_grad():
        weight += 0.01 * torch.randn(weight.shape, generator=torch.Generator().manual_seed(0))
    kbtools.DualTKB(network).save(tmp_path / "model")
    restored = kbtools.DualTKB.load(tmp_path / "model", device="cpu").network
    torch.testing.assert_close(restored.encoder.layers[11].attention.query.weight, weight, atol=3e-4, rtol=0)

    shutil.copytree(tmp_path / "model", tmp_path / "other")
    metadata = json.loads((tmp_path / "model/model.json").read_text())
    (tmp_path / "other/model.json").write_text(json.dumps(metadata | {"base_hash": "0" * 32}))
    with pytest.raises(KBToolsError, match="other weights of"):
        kbtools.DualTKB.load(tmp_path / "other")
