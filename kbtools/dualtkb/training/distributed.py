"""The processes of a run under `accelerate launch`. Each has a copy of the network and batches of its own."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from accelerate import PartialState
from accelerate.utils import broadcast_object_list, reduce
from torch import Tensor

from kbtools.core.errors import KBToolsError


class ProcessGroup:
    """With no launcher, the group is one process."""

    def __init__(self, device: torch.device) -> None:
        state = PartialState(cpu=device.type == "cpu")
        self.world_size = state.num_processes
        self.rank = state.process_index
        self.is_main_process = state.is_main_process
        self.barrier = state.wait_for_everyone

    def run_on_main_process[T](self, action: Callable[[], T]) -> T:
        """Only one process writes. Every process gets its result, or raises its error."""
        outcome: list[Any] = [None, ""]
        if self.is_main_process:
            try:
                outcome = [action(), ""]
            except KBToolsError as error:
                outcome = [None, str(error)]
        result, error_message = broadcast_object_list(outcome) if self.world_size > 1 else outcome
        if error_message:
            raise KBToolsError(error_message)
        return result

    def average_gradients(self, parameters: Iterable[Tensor]) -> None:
        """Every batch has the same loss terms, so the same parameters have gradients in every process."""
        if self.world_size > 1:
            gradients = [parameter.grad for parameter in parameters if parameter.grad is not None]
            mean = reduce(torch.nn.utils.parameters_to_vector(gradients), "mean")
            for gradient, part in zip(gradients, mean.split([gradient.numel() for gradient in gradients]), strict=True):
                gradient.copy_(part.view_as(gradient))
