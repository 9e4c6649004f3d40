"""The training loop."""

import logging
import math
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from kbtools.core.errors import require
from kbtools.core.files import StrPath
from kbtools.core.output import reserve_output_directory
from kbtools.core.progress import show_progress
from kbtools.dualtkb.calibration import Calibration
from kbtools.dualtkb.extraction import Section, extract_triples
from kbtools.dualtkb.model import DualTKB
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.pairs import Pair
from kbtools.dualtkb.relations import RelationRequest
from kbtools.dualtkb.training.checkpoint import CheckpointManager, TrainingState
from kbtools.dualtkb.training.data import TrainingData
from kbtools.dualtkb.training.distributed import ProcessGroup
from kbtools.dualtkb.training.missing_words import find_missing_words
from kbtools.dualtkb.training.recipe import Recipe
from kbtools.dualtkb.training.trainer import Trainer
from kbtools.dualtkb.vocabulary import find_common_words
from kbtools.metrics.triples import agree, compute_triple_f1
from kbtools.nn.device import DeviceName, resolve_device

logger = logging.getLogger(__name__)
DEFAULT_EPOCHS = 10
MIN_DEFAULT_STEPS = 160
MAX_DEFAULT_STEPS = 20_000
WARMUP_SHARE = 0.05
MAX_LOADER_WORKERS = 4
MAX_BATCH_SCALE = 4
MIN_SCALED_STEPS_PER_EPOCH = 50
BATCH_SIZE_SETTINGS = {"batch_size", "small_batch_size", "passage_batch_size"}


def train(
    output: StrPath,
    recipe: Recipe | StrPath | None = None,
    *,
    device: DeviceName = "auto",
    force: bool = False,
    **settings: Any,
) -> DualTKB:
    """Train into the directory `output` and return the best model. `settings` are `Recipe` keys, and override it.

    If `output` holds an unfinished run of the same recipe, that run resumes from its checkpoint.
    """
    if isinstance(recipe, Recipe):
        recipe = Recipe.read(**recipe.model_dump(exclude_unset=True) | settings)
    else:
        recipe = Recipe.read(recipe, **settings)
    require(not (recipe.init and "model" in recipe.model_fields_set), "With init, the architecture is that model's.")
    torch_device = resolve_device(device)
    # Training seeds torch's global generators, which belong to the caller.
    with torch.random.fork_rng(devices=[torch_device] if torch_device.type == "cuda" else []), ExitStack() as stack:
        group = ProcessGroup(torch_device)
        # A directory with a checkpoint is not empty, so CheckpointManager decides whether it may be used.
        group.run_on_main_process(lambda: stack.enter_context(reserve_output_directory(Path(output), force=True)))
        _run_training(Path(output), recipe, torch_device, force, group)
    return DualTKB.load(output, device=device)


def _run_training(output: Path, recipe: Recipe, device: torch.device, force: bool, group: ProcessGroup) -> None:
    checkpoints = CheckpointManager(output, recipe, force, group.world_size)
    data = TrainingData(recipe)
    require(recipe.losses.rec or recipe.losses.bt or data.has_supervision, "Every loss is switched off or has no data.")
    initial_model = build_initial_model(recipe, data)
    network = initial_model.network.to(device)
    require(network.has_set_decoder or not recipe.passages, 'passages need a model with paths = "set".')
    trainer = Trainer(network, recipe, group)
    group.barrier()  # Every process has inspected the directory before anything is written into it.
    if checkpoints.is_resuming:
        state = checkpoints.resume(network, trainer.optimizer)
    else:
        state = TrainingState(batch_scale=choose_batch_scale(recipe, data.steps_per_epoch, device))
        group.run_on_main_process(lambda: checkpoints.begin(network, trainer.optimizer, state))
    data.scale_batches(state.batch_scale)
    trainer.scale_learning_rates(state.batch_scale)
    default_steps = min(max(DEFAULT_EPOCHS * data.steps_per_epoch, MIN_DEFAULT_STEPS), MAX_DEFAULT_STEPS)
    step_count = recipe.steps or default_steps // group.world_size
    start_time = time.monotonic() - state.seconds
    recent_losses = defaultdict[str, list[torch.Tensor]](list)

    def get_progress() -> float:
        return max(state.step / step_count, state.seconds / 60 / (recipe.minutes or math.inf))

    def validate_and_checkpoint() -> None:
        metrics = {name: round(torch.stack(losses).mean().item(), 4) for name, losses in recent_losses.items()}
        model = DualTKB(network.eval(), initial_model.calibration)
        if data.valid:
            metrics["valid_f1"], model.calibration = _validate(model, data.valid)
        if all(metrics.get("valid_f1", 0) >= earlier.get("valid_f1", 0) for earlier in state.log):
            model.save(output)
        state.log.append({"step": state.step, "seconds": round(state.seconds)} | metrics)
        logger.info("  ".join(f"{name} {value:g}" for name, value in state.log[-1].items()))
        checkpoints.save(network, trainer.optimizer, state)

    if group.is_main_process:
        logger.info(f"Up to {step_count:,} steps. In a loss's name a is text and b is paths: sup_ab is text to paths.")
        logger.info(f"valid_f1 is on {len(data.valid):,} sentences that are not trained on.")
        if state.batch_scale > 1:
            logger.info(f"Batches are {state.batch_scale} times the default size, to suit a GPU.")
    indices = range(state.step * group.world_size + group.rank, step_count * group.world_size, group.world_size)
    batches = zip(indices, data.iter_batches(indices, network, choose_worker_count(device)), strict=True)
    with show_progress("Training", 1, shown=group.is_main_process) as report_progress:
        while (progress := get_progress()) < 1:
            # Linear warm-up, then linear decay.
            lr_factor = min((progress + 1 / step_count) / WARMUP_SHARE, (1 - progress) / (1 - WARMUP_SHARE), 1)
            batch_index, batch = next(batches)
            for name, loss in trainer.train_step(batch, batch_index, lr_factor).items():
                recent_losses[name].append(loss)
            state.step += 1
            # One clock, so that all processes stop at the same step.
            state.seconds = group.run_on_main_process(lambda: time.monotonic() - start_time)
            report_progress(get_progress())
            if state.step % recipe.check_every == 0 or get_progress() >= 1:
                group.run_on_main_process(validate_and_checkpoint)
                recent_losses.clear()
    group.run_on_main_process(lambda: checkpoints.finish(state))


def choose_batch_scale(recipe: Recipe, steps_per_epoch: int, device: torch.device) -> int:
    """The factor of the default batch sizes. A GPU idles on a CPU's batch, but little data needs all its steps."""
    if device.type != "cuda" or BATCH_SIZE_SETTINGS & recipe.model_fields_set:
        return 1
    return max(1, min(MAX_BATCH_SCALE, steps_per_epoch // MIN_SCALED_STEPS_PER_EPOCH))


def choose_worker_count(device: torch.device) -> int:
    """How many processes prepare batches. On a CPU they would take cores from the step."""
    return min(MAX_LOADER_WORKERS, (os.process_cpu_count() or 1) // 2) if device.type == "cuda" else 0


def build_initial_model(recipe: Recipe, data: TrainingData) -> DualTKB:
    torch.manual_seed(recipe.seed)
    if recipe.init:
        model = DualTKB.load(recipe.init, device="cpu")
        words = find_missing_words(model.network, data.user_pairs_by_target)
        return DualTKB(model.network.extend_vocabulary(data.list_relations(), words), model.calibration)
    words = find_common_words(data.iter_sequences(), recipe.model.words)
    return DualTKB(Seq2Seq(recipe.model, data.list_relations(), words))


def _validate(model: DualTKB, pairs: Sequence[Pair]) -> tuple[float, Calibration]:
    """The triple F1, and the calibration refitted to the model's errors."""
    predictions = [
        [path.triples[0] for path in paths] for paths in model.text_to_paths(pair.sentence for pair in pairs)
    ]
    f1 = compute_triple_f1(predictions, [pair.triples for pair in pairs])["f1"]
    features = []
    is_correct = []
    sections = [Section([pair.sentence]) for pair in pairs]
    for pair, extractions in zip(
        pairs, extract_triples(model, sections, RelationRequest(model.relations)), strict=True
    ):
        for triple, triple_features in extractions:
            features.append(triple_features)
            is_correct.append(any(agree(triple, reference) for reference in pair.triples))
    return round(f1, 2), model.calibration.fit(features, is_correct)
