import csv
import json
from random import Random

import numpy as np
import pytest

import kbtools
from kbtools import Completer, KBToolsError, KnowledgeBase
from kbtools.completion import storage
from kbtools.completion.config import RerankerConfig, create_config
from kbtools.completion.migration import VERSION_1_FEATURE_NAMES, merge_case_variants
from kbtools.completion.reranker import REQUIRED_FEATURES
from kbtools.completion.training import train_model

QUERIES = [("bee", "CapableOf", "?"), ("?", "IsA", "animal"), ("cow", "IsA", "bird")]


def test_a_version_1_completer_gives_its_stored_results(run_cli, released_directory, monkeypatch):
    # The judge is no part of a stored completer, so this replays the logits of the judge that was released with it.
    logits = json.loads((released_directory / "judge_logits.json").read_text(encoding="utf-8"))
    monkeypatch.setattr(
        kbtools.Judge, "truth", lambda _, triples, *__: np.array([logits[" | ".join(triple)] for triple in triples])
    )
    with (released_directory / "completer.expected.tsv").open(encoding="utf-8") as file:
        expected_rows = list(csv.DictReader(file, delimiter="\t"))
    kb, queries, completer = (released_directory / name for name in ("base.tsv", "queries.tsv", "completer"))
    rows = run_cli("complete", kb, "--queries", queries, "--completer", completer, "--top-k", 3).rows
    expected_scores = [float(row.pop("score")) for row in expected_rows]
    # The tolerance is for CPUs that compute in bf16.
    assert [float(row.pop("score")) for row in rows] == pytest.approx(expected_scores, abs=0.02)
    assert rows == expected_rows


def test_a_version_1_completer_can_be_saved_as_version_2(farm_kb, released_directory, tmp_path):
    completer = Completer.load(released_directory / "completer", farm_kb)
    completer.save(tmp_path)
    reloaded = Completer.load(tmp_path, farm_kb)
    assert reloaded.model.predictor.config.features.names == VERSION_1_FEATURE_NAMES
    assert reloaded.complete(QUERIES) == completer.complete(QUERIES)


def test_version_1_merges_names_that_differ_in_an_inner_capital():
    kb = KnowledgeBase.from_triples([("US", "IsA", "country"), ("us", "IsA", "country"), ("us", "IsA", "word")])
    assert list(merge_case_variants(kb)) == [("US", "IsA", "country"), ("US", "IsA", "word")]


def test_a_completer_loads_with_its_triples_in_any_order_and_with_no_others(farm_completer, farm_kb, tmp_path):
    farm_completer.save(tmp_path)
    reloaded = Completer.load(tmp_path, KnowledgeBase.from_triples(sorted(farm_kb), schema=farm_kb.schema))
    assert reloaded.complete(QUERIES) == farm_completer.complete(QUERIES)
    with pytest.raises(KBToolsError, match="other facts"):
        Completer.load(tmp_path, KnowledgeBase.from_triples(list(farm_kb)[1:]))


def test_the_configuration_and_the_feature_order_are_stored(farm_kb, tmp_path):
    config = create_config(len(farm_kb), ("peer_votes", *reversed(REQUIRED_FEATURES)), quick=True)
    config = config.model_copy(update={"reranker": RerankerConfig(ensemble_size=1, hidden_size=8)})
    completer = Completer(farm_kb, train_model(farm_kb, config))
    completer.save(tmp_path)
    reloaded = Completer.load(tmp_path, farm_kb)
    assert reloaded.model.predictor.config == config
    assert reloaded.complete(QUERIES) == completer.complete(QUERIES)


@pytest.mark.parametrize("length", [1, 4096])
def test_overwritten_bytes_give_an_error_that_names_the_file(farm_completer, farm_kb, tmp_path, length):
    farm_completer.save(tmp_path)
    path = tmp_path / storage.FILE_NAME
    data = path.read_bytes()
    for start in [0, 100, len(data) - length, *Random(0).sample(range(len(data) - length), 10)]:
        inverted = bytes(byte ^ 0xFF for byte in data[start : start + length])
        path.write_bytes(data[:start] + inverted + data[start + length :])
        with pytest.raises(KBToolsError, match=r"completer\.safetensors: the completer is damaged"):
            Completer.load(tmp_path, farm_kb)


def test_a_newer_format_asks_for_an_upgrade(farm_completer, farm_kb, tmp_path, monkeypatch):
    farm_completer.save(tmp_path)
    monkeypatch.setattr(storage, "FORMAT_VERSION", 1)
    with pytest.raises(KBToolsError, match="newer kbtools"):
        kbtools.Completer.load(tmp_path, farm_kb)
