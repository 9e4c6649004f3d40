"""The directory of a training run: its recipe, log, curves, checkpoint and best model."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from safetensors import safe_open
lazy from matplotlib.figure import Figure

from kbtools.core.cache import compute_file_hash
from kbtools.core.errors import InputError
from kbtools.core.output import open_atomic_file, validate_output_directory
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.training.recipe import Recipe
from kbtools.nn.serialization import load_trainable_parameters
from kbtools.tables.records import records_to_table
from kbtools.tables.writers import save_tables


@dataclass
class TrainingState:
    step: int = 0
    seconds: float = 0
    batch_scale: int = 1  # Stored, so that a run resumes with the same batches on another device.
    log: list[dict[str, float]] = field(default_factory=list)


class CheckpointManager:
    """The checkpoint is there only while the run is unfinished. The same recipe then resumes from it."""

    def __init__(self, path: Path, recipe: Recipe, force: bool, process_count: int) -> None:
        self.path = path
        self.recipe = recipe
        self.checkpoint = path / "checkpoint.safetensors"
        files = [
            recipe.kb,
            recipe.text,
            recipe.valid,
            *recipe.hold_out,
            *(item.file for item in (*recipe.pairs, *recipe.passages)),
        ]
        file_hashes = [compute_file_hash(Path(file)) for file in files if file and Path(file).is_file()]
        self.config_hash = json.dumps([recipe.model_dump(exclude_defaults=True), file_hashes, process_count])
        if recipe.init and Path(recipe.init) == path.resolve():
            raise InputError(path, "is the model to start from, and inputs are never changed.")
        self.is_resuming = self.checkpoint.is_file() and not force
        if not self.is_resuming:
            validate_output_directory(path, force=force)
        elif self._read_metadata()["identity"] != self.config_hash:
            raise InputError(
                path, "holds an unfinished run of other settings, data or processes. Replace it with force (--force)."
            )

    def _read_metadata(self) -> dict[str, str]:
        try:
            with safe_open(self.checkpoint, "pt") as file:
                return file.metadata()
        except safetensors.SafetensorError as error:
            raise InputError(self.checkpoint, "is damaged. Start again with --force.") from error

    def begin(self, network: Seq2Seq, optimizer: torch.optim.Optimizer, state: TrainingState) -> None:
        for name in ("log.tsv", "curves.png"):
            (self.path / name).unlink(missing_ok=True)
        self.save(network, optimizer, state)
        with open_atomic_file(self.path / "recipe.json") as stream:
            stream.write(self.recipe.model_dump_json(indent=2).encode())

    def resume(self, network: Seq2Seq, optimizer: torch.optim.Optimizer) -> TrainingState:
        tensors = safetensors.torch.load_file(self.checkpoint)
        load_trainable_parameters(network, tensors)
        optimizer_state: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in tensors.items():
            if key.startswith("optimizer."):
                _, index, name = key.split(".")
                optimizer_state.setdefault(int(index), {})[name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": optimizer_state})
        return TrainingState(**json.loads(self._read_metadata()["history"]))

    def save(self, network: Seq2Seq, optimizer: torch.optim.Optimizer, state: TrainingState) -> None:
        tensors = {name: tensor.detach() for name, tensor in network.get_trainable_parameters().items()}
        for index, moments in optimizer.state_dict()["state"].items():
            tensors |= {f"optimizer.{index}.{name}": tensor for name, tensor in moments.items()}
        if state.log:
            save_tables([records_to_table(state.log)], self.path / "log.tsv")
        with open_atomic_file(self.checkpoint) as stream:
            stream.write(
                safetensors.torch.save(tensors, {"identity": self.config_hash, "history": json.dumps(asdict(state))})
            )

    def finish(self, state: TrainingState) -> None:
        figure = Figure(figsize=(10, 4), layout="constrained")
        loss_axes, score_axes = figure.subplots(1, 2)
        steps = [row["step"] for row in state.log]
        for name in [name for name in state.log[-1] if name not in ("step", "seconds")]:
            axes = score_axes if name == "valid_f1" else loss_axes
            axes.plot(steps, [row[name] for row in state.log], marker=".", label=name)
        loss_axes.set(xlabel="step", ylabel="negative log-likelihood", yscale="log")
        score_axes.set(xlabel="step", ylabel="triple F1 on the validation pairs")
        loss_axes.legend()
        with open_atomic_file(self.path / "curves.png") as stream:
            figure.savefig(stream, format="png")
        self.checkpoint.unlink()
