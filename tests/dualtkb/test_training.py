import json
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import pytest
import torch

import kbtools
from kbtools import KBToolsError
from kbtools.core.output import reserve_output_directory
from kbtools.dualtkb.tokens import MASK_TOKEN
from kbtools.dualtkb.training import loop
from kbtools.dualtkb.training.checkpoint import CheckpointManager
from kbtools.dualtkb.training.data import TrainingData
from kbtools.dualtkb.training.recipe import Recipe


def measure_accuracy(model, pairs):
    """Of text to paths, and of paths to text."""
    sentences, triples = zip(*pairs, strict=True)
    extracted = [[path.triples[0] for path in paths] for paths in model.text_to_paths(sentences)]
    path_accuracy = fmean(predicted == [triple] for predicted, triple in zip(extracted, triples, strict=True))
    generated = model.paths_to_text(triples)
    return path_accuracy, fmean(predicted == sentence for predicted, sentence in zip(generated, sentences, strict=True))


@pytest.mark.parametrize("layer_type", ["transformer", "gru"])
def test_a_tiny_model_learns_a_toy_language_in_both_directions(toy_dataset, tmp_path, layer_type):
    settings = toy_dataset.settings | {
        "model": toy_dataset.settings["model"] | {"encoder": layer_type, "decoder": layer_type}
    }
    model = kbtools.train(tmp_path, pairs=toy_dataset.directory / "pairs.tsv", steps=100, **settings)
    assert min(measure_accuracy(model, toy_dataset.test)) >= 0.9
    assert {file.name for file in tmp_path.iterdir()} == {
        "recipe.json",
        "log.tsv",
        "curves.png",
        "model.json",
        "model.safetensors",
    }


def train_unsupervised(toy_dataset, directory, bt, seed=0):
    data = {"text": toy_dataset.directory / "text.txt", "kb": toy_dataset.directory / "kb.tsv", "steps": 200}
    return measure_accuracy(
        kbtools.train(directory, losses={"bt": bt}, seed=seed, **data, **toy_dataset.settings), toy_dataset.test
    )


def test_reconstruction_alone_learns_no_translation(toy_dataset, tmp_path):
    assert max(train_unsupervised(toy_dataset, tmp_path, bt=0)) <= 0.1


def test_back_translation_learns_to_translate_with_no_pairs(toy_dataset, tmp_path):
    assert min(train_unsupervised(toy_dataset, tmp_path, bt=1)) >= 0.9


def test_a_killed_run_resumes_exactly(toy_dataset, tmp_path, monkeypatch):
    settings = toy_dataset.settings | {"pairs": toy_dataset.directory / "pairs.tsv", "steps": 12, "check_every": 4}
    kbtools.train(tmp_path / "uninterrupted", **settings)
    save = CheckpointManager.save

    def interrupt_at_step_8(checkpoints, network, optimizer, state):
        if state.step == 8:
            raise KeyboardInterrupt
        save(checkpoints, network, optimizer, state)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(CheckpointManager, "save", interrupt_at_step_8)
        kbtools.train(tmp_path / "killed", **settings)
    with pytest.raises(KBToolsError, match="other settings"):
        kbtools.train(tmp_path / "killed", seed=1, **settings)
    kbtools.train(tmp_path / "killed", **settings)

    def read_outputs(name):
        log = [line.split("\t") for line in (tmp_path / name / "log.tsv").read_text().splitlines()]
        return [row[:1] + row[2:] for row in log], (tmp_path / name / "model.safetensors").read_bytes()

    assert read_outputs("killed") == read_outputs("uninterrupted")
    with pytest.raises(KBToolsError, match="not empty"):
        kbtools.train(tmp_path / "killed", **settings)


@pytest.mark.parametrize(
    ("line", "terms"),
    [
        ("supervision = 0", "rec_aa rec_bb bt_aba bt_bab"),
        ("losses = { rec = 0 }", "bt_aba bt_bab sup_ab sup_ba"),
        ("losses = { bt = 0, sup = 0 }", "rec_aa rec_bb"),
    ],
)
def test_a_recipe_switches_losses(run_cli, write_file, toy_dataset, tmp_path, line, terms):
    recipe = write_file("recipe.toml", f'{line}\nsteps = 1000000\n[model]\nencoder = "gru"\nwidth = 32')
    run_cli("train", recipe, "--pairs", toy_dataset.directory / "pairs.tsv", "--minutes", 0.001, "-o", "model")
    assert (tmp_path / "model/log.tsv").read_text().split("\n")[0].split()[2:-1] == terms.split()


def test_weak_supervision_makes_its_own_pairs(run_cli, write_file, tmp_path):
    data = ["--kb", write_file("kb.csv", "bee,IsA,insect"), "--text", write_file("text.txt", "Bees are insects.")]
    run_cli("train", write_file("recipe.toml", 'model.encoder = "gru"'), *data, "--weak", "--steps", 1, "-o", "model")
    assert "sup_ab" in (tmp_path / "model/log.tsv").read_text()


def load_batches(toy_dataset, worker_count=0, **settings):
    recipe = Recipe.read(pairs=toy_dataset.directory / "pairs.tsv", **toy_dataset.settings, **settings)
    data = TrainingData(recipe)
    return list(data.iter_batches(range(3), loop.build_initial_model(recipe, data).network, worker_count))


@pytest.mark.parametrize("masking_rate", [0, 0.5, 1])
def test_masking_rate_is_the_share_of_masked_words(toy_dataset, masking_rate):
    examples = [
        item for batch in load_batches(toy_dataset, masking_rate=masking_rate) for item in batch.examples["rec_aa"]
    ]
    is_masked = [word == MASK_TOKEN for example in examples for word in example.target.source.words]
    assert fmean(is_masked) == pytest.approx(masking_rate, abs=0.1)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_worker_processes_prepare_the_same_batches(toy_dataset):
    assert load_batches(toy_dataset, worker_count=1) == load_batches(toy_dataset)


@pytest.mark.parametrize(
    ("device", "settings", "steps_per_epoch", "expected"),
    [("cuda", {}, 1000, 4), ("cuda", {}, 20, 1), ("cuda", {"batch_size": 32}, 1000, 1), ("cpu", {}, 1000, 1)],
)
def test_only_default_batches_of_large_data_grow_on_a_gpu(device, settings, steps_per_epoch, expected):
    assert loop.choose_batch_scale(Recipe(**settings), steps_per_epoch, torch.device(device)) == expected


def test_batch_scale_multiplies_the_batches_and_default_learning_rates(toy_dataset, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(loop, "choose_batch_scale", lambda *_: 4)
    monkeypatch.setattr(loop.Trainer, "train_step", lambda trainer, batch, *_: calls.append((trainer, batch)) or {})
    kbtools.train(tmp_path, pairs=toy_dataset.directory / "pairs.tsv", model=toy_dataset.settings["model"], steps=1)
    ((trainer, batch),) = calls
    assert len(batch.examples["sup_ab"]) > Recipe().batch_size
    assert {group["peak"] for group in trainer.optimizer.param_groups} == {2 * Recipe().learning_rate}


def test_a_set_decoder_needs_copying():
    with pytest.raises(KBToolsError, match='paths = "sequence"'):
        Recipe.read(model={"paths": "set", "copying": False})


def test_an_unknown_setting_is_refused(run_cli, write_file):
    assert "model.widht: no such setting" in run_cli(
        "train", write_file("r.toml", "model.widht = 3"), "-o", "m", fails=True
    )


@pytest.fixture(scope="module")
def tuned_directory(toy_dataset, tmp_path_factory):
    directory = tmp_path_factory.mktemp("tuned")
    kbtools.train(directory, pairs=toy_dataset.directory / "pairs.tsv", init="default", steps=50)
    return directory


def test_fine_tuning_adds_relations_and_keeps_the_old(run_cli, toy_dataset, tuned_directory):
    tuned = kbtools.DualTKB.load(tuned_directory)
    assert measure_accuracy(tuned, toy_dataset.test)[0] >= 0.9
    assert list(tuned.text_to_graph(["Knives are made of steel."])) == [("knives", "MadeOf", "steel")]
    scores = json.loads(
        run_cli(
            "evaluate", "translation", toy_dataset.directory / "pairs.tsv", "--model", tuned_directory, "--json"
        ).out
    )
    assert min(scores["f1"], scores["mrr"]) >= 90
    assert scores["graph_edit_distance"] < 0.5


def test_fine_tuned_relation_is_not_given_to_another_verb(tuned_directory):
    tuned = kbtools.DualTKB.load(tuned_directory)
    assert list(tuned.text_to_graph(["The fox chases ham."])) == [("fox", "CapableOf", "chase ham")]


def test_training_leaves_the_global_generator_alone(toy_dataset, tmp_path):
    state = torch.get_rng_state()
    kbtools.train(tmp_path, pairs=toy_dataset.directory / "pairs.tsv", steps=1, **toy_dataset.settings)
    assert torch.equal(torch.get_rng_state(), state)


def test_second_run_into_one_directory_is_refused(toy_dataset, tmp_path):
    with reserve_output_directory(tmp_path), ThreadPoolExecutor() as pool:
        second_run = pool.submit(kbtools.train, tmp_path, pairs=toy_dataset.directory / "pairs.tsv")
        with pytest.raises(KBToolsError, match="another run"):
            second_run.result()
