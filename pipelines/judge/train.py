"""Train the judge on the examples file that `pipelines.judge.prepare` wrote.

python -m pipelines.judge.train EXAMPLES_FILE OUTPUT_DIRECTORY [--device cuda]
"""

import math
from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from random import Random
from typing import cast

import numpy as np
import torch
import typer
from rich.progress import track
from safetensors.torch import load_file, save_file
from scipy.stats import mannwhitneyu
from torch import Tensor
from torch.nn import functional

from kbtools.judge.model import FROZEN_LAYERS, SAME, TRUE, WORTH, Judge, encode_segments, write_judge_metadata
from kbtools.nn.device import DeviceName
from kbtools.nn.serialization import load_trainable_parameters
from pipelines.judge.records import Record, read_records

TASKS = ("truth", "extraction", "pair")
LABEL_SMOOTHING = 0.02
WEIGHT_DECAY = 0.05
WARMUP_SHARE = 0.05


class Dataset:
    """Tokenized records. Padding is -1."""

    def __init__(self, judge: Judge, records: Sequence[Record]) -> None:
        token_ids = encode_segments(judge.tokenizer, [record.segments for record in records])
        self.device = judge.device
        self.lengths = list(map(len, token_ids))
        padded_ids = np.full((len(records), max(self.lengths)), -1, np.int32)
        for row, ids in zip(padded_ids, token_ids, strict=True):
            row[: len(ids)] = ids
        self.token_ids = torch.from_numpy(padded_ids).to(self.device)
        self.task_ids = torch.tensor([TASKS.index(record.task) for record in records], device=self.device)
        self.labels = torch.tensor([record.label for record in records], device=self.device)

    def batch_by_length(self, indices: Sequence[int], batch_size: int) -> list[tuple[int, ...]]:
        return list(batched(sorted(indices, key=self.lengths.__getitem__), batch_size, strict=False))

    def get_batch(self, indices: Sequence[int]) -> tuple[Tensor, Tensor, Tensor]:
        """Return the token ids, the task ids and the labels."""
        rows = torch.tensor(indices, device=self.device)
        length = max(self.lengths[index] for index in indices)
        return self.token_ids[rows, :length].long(), self.task_ids[rows], self.labels[rows]


def select_binary_logits(logits: Tensor, task_ids: Tensor) -> Tensor:
    return torch.where(task_ids == TASKS.index("truth"), logits[:, TRUE], logits[:, WORTH])


def compute_loss(logits: Tensor, task_ids: Tensor, labels: Tensor) -> Tensor:
    targets = labels.float().clamp(LABEL_SMOOTHING / 2, 1 - LABEL_SMOOTHING / 2)
    binary_logits = select_binary_logits(logits, task_ids)
    binary_losses = functional.binary_cross_entropy_with_logits(binary_logits, targets, reduction="none")
    pair_losses = functional.cross_entropy(logits[:, :TRUE], labels, reduction="none", label_smoothing=LABEL_SMOOTHING)
    return torch.where(task_ids == TASKS.index("pair"), pair_losses, binary_losses).mean()


@torch.no_grad()
def measure_auc(judge: Judge, dataset: Dataset, indices: Sequence[int], batch_size: int) -> float:
    """Return the area under the ROC curve. The positive class of a pair is "same", whose label is also 1."""
    scores = []
    labels = []
    for batch in dataset.batch_by_length(indices, batch_size):
        token_ids, task_ids, batch_labels = dataset.get_batch(batch)
        logits = judge(token_ids)
        pair_scores = logits[:, :TRUE].log_softmax(-1)[:, SAME]
        scores += torch.where(
            task_ids == TASKS.index("pair"), pair_scores, select_binary_logits(logits, task_ids)
        ).tolist()
        labels += batch_labels.tolist()
    is_positive = np.array(labels) == 1
    statistic = mannwhitneyu(np.array(scores)[is_positive], np.array(scores)[~is_positive]).statistic
    return float(statistic / (is_positive.sum() * (~is_positive).sum()))


def save_weights(judge: Judge, output_directory: Path) -> None:
    output_directory.mkdir(parents=True, exist_ok=True)
    weights = {name: tensor.detach().half().cpu() for name, tensor in judge.named_parameters() if tensor.requires_grad}
    save_file(weights, output_directory / "model.safetensors")
    write_judge_metadata(judge, output_directory)


def main(
    examples_file: Path,
    output_directory: Path,
    device: str = "auto",
    epoch_count: int = 6,
    batch_size: int = 256,
    learning_rate: float = 2e-4,
    initial_weights: Path | None = None,
    frozen_layer_count: int = FROZEN_LAYERS,
) -> None:
    """After each epoch, the weights are saved and the AUC of each validation source is printed."""
    torch.manual_seed(0)
    random = Random(0)
    judge = Judge(cast("DeviceName", device))
    if initial_weights:
        load_trainable_parameters(judge, load_file(initial_weights))
    judge.to(judge.device)
    records = read_records(examples_file)
    dataset = Dataset(judge, records)
    training_indices = [index for index, record in enumerate(records) for _ in range(record.repeat_count)]
    validation_indices: dict[str, list[int]] = {}
    for index, record in enumerate(records):
        if not record.repeat_count:
            validation_indices.setdefault(record.source, []).append(index)

    extra_frozen_layers = judge.encoder.layers[FROZEN_LAYERS:frozen_layer_count].requires_grad_(False)
    parameters = [parameter for parameter in judge.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, weight_decay=WEIGHT_DECAY, fused=True)
    step_count = epoch_count * math.ceil(len(training_indices) / batch_size)
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, learning_rate, step_count, pct_start=WARMUP_SHARE, anneal_strategy="linear", cycle_momentum=False
    )
    for epoch in range(1, epoch_count + 1):
        random.shuffle(training_indices)
        batches = dataset.batch_by_length(training_indices, batch_size)
        random.shuffle(batches)
        judge.train()
        for batch in track(batches, f"Epoch {epoch}"):
            token_ids, task_ids, labels = dataset.get_batch(batch)
            compute_loss(judge(token_ids), task_ids, labels).backward()
            torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=True)
            optimizer.step()
            scheduler.step()
            optimizer.zero_grad()
        extra_frozen_layers.requires_grad_(True)  # They belong to the stored weights, not to the base model.
        save_weights(judge, output_directory)
        extra_frozen_layers.requires_grad_(False)
        judge.eval()
        aucs = {name: measure_auc(judge, dataset, indices, batch_size) for name, indices in validation_indices.items()}
        print("Validation AUC:", ", ".join(f"{name} {auc:.3f}" for name, auc in aucs.items()), flush=True)


if __name__ == "__main__":
    typer.run(main)
