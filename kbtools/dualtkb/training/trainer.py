"""One step of training: the losses of a batch, their gradients and the optimizer's update."""

from random import Random

import numpy as np
import torch
from torch import Tensor

from kbtools.core.errors import require
from kbtools.dualtkb.losses import Batch, compute_dual_losses
from kbtools.dualtkb.network import Seq2Seq
from kbtools.dualtkb.training.distributed import ProcessGroup
from kbtools.dualtkb.training.recipe import Recipe
from kbtools.nn.batching import OUT_OF_MEMORY
from kbtools.nn.device import copy_to_device

FINE_TUNING_LR_SCALE = 0.4  # At the full rates the shipped model forgets the relations that it knew.
MAX_GRADIENT_NORM = 1.0


class Trainer:
    def __init__(self, network: Seq2Seq, recipe: Recipe, process_group: ProcessGroup) -> None:
        self.network = network
        self.recipe = recipe
        self.process_group = process_group
        self.accumulation_steps = 1
        lr_scale = FINE_TUNING_LR_SCALE if recipe.init == "default" else 1
        encoder_lr = recipe.encoder_learning_rate if network.architecture.is_pretrained else recipe.learning_rate
        parameters = network.get_trainable_parameters()
        encoder_parameters = [tensor for name, tensor in parameters.items() if name.startswith("encoder.")]
        other_parameters = [tensor for name, tensor in parameters.items() if not name.startswith("encoder.")]
        groups = [
            {"params": encoder_parameters, "peak": lr_scale * encoder_lr},
            {"params": other_parameters, "peak": lr_scale * recipe.learning_rate},
        ]
        self.parameters = list(parameters.values())
        self.optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)

    def scale_learning_rates(self, batch_scale: int) -> None:
        """Adam's square-root rule, for the rates that the recipe leaves at their defaults."""
        names = (
            "encoder_learning_rate" if self.network.architecture.is_pretrained else "learning_rate",
            "learning_rate",
        )
        for name, group in zip(names, self.optimizer.param_groups, strict=True):
            if name not in self.recipe.model_fields_set:
                group["peak"] *= batch_scale**0.5

    def train_step(self, batch: Batch, batch_index: int, lr_factor: float) -> dict[str, Tensor]:
        """The loss terms, still on the device.

        All randomness comes from the seed and `batch_index`, so a resumed run equals an uninterrupted one.
        """
        example_count = max(batch.count_examples().values())
        while True:
            try:
                losses = self._accumulate_gradients(batch, Random(f"{self.recipe.seed} {batch_index}"))
                break
            except torch.OutOfMemoryError:
                require(self.accumulation_steps < example_count, OUT_OF_MEMORY)
                self.accumulation_steps = min(example_count, 2 * self.accumulation_steps)
        self.process_group.average_gradients(self.parameters)
        torch.nn.utils.clip_grad_norm_(self.parameters, MAX_GRADIENT_NORM, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = lr_factor * group["peak"]
        self.optimizer.step()
        return losses

    def _accumulate_gradients(self, batch: Batch, random: Random) -> dict[str, Tensor]:
        torch.manual_seed(random.getrandbits(63))
        self.optimizer.zero_grad()
        device = self.network.train().device
        weights = self.recipe.losses.model_dump()
        counts = batch.count_examples()
        losses: dict[str, Tensor] = {}
        for start in range(self.accumulation_steps):
            part = batch.select(slice(start, None, self.accumulation_steps))
            if not (terms := compute_dual_losses(self.network, part)):
                continue
            part_counts = part.count_examples()
            factors = [(part_counts[name] / counts[name], weights[name.split("_")[0]]) for name in terms]
            shares, term_weights = copy_to_device(np.array(factors, np.float32), device).T
            part_losses = torch.stack(list(terms.values())) * shares
            (part_losses * term_weights).sum().backward()
            for name, loss in zip(terms, part_losses.detach(), strict=True):
                losses[name] = losses[name] + loss if name in losses else loss
        return losses
