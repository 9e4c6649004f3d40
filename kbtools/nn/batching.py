"""Running a model over many inputs, in batches that are sized by their token count."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import partial
from itertools import batched, chain

import numpy as np
import torch
from torch import Tensor

from kbtools.core.errors import require
from kbtools.core.executor import map_batches
from kbtools.nn.device import copy_to_device

OUT_OF_MEMORY = "The GPU runs out of memory on a single input. Free some, or set device to cpu (--device cpu)."


def pad_token_ids(rows: Sequence[Sequence[int]], device: torch.device, fill: int = -1) -> Tensor:
    padded = np.full((len(rows), max(map(len, rows))), fill, np.int64)
    for padded_row, row in zip(padded, rows, strict=True):
        padded_row[: len(row)] = row
    return copy_to_device(padded, device)


def batch_by_exact_length(inputs: Sequence[Sized], token_budget: int) -> list[list[int]]:
    """Indices in batches that need no padding, so that no input's result depends on the rest of its batch."""
    indices_by_length = defaultdict(list)
    for index, tokens in enumerate(inputs):
        indices_by_length[len(tokens)].append(index)
    return [
        list(batch)
        for length, indices in indices_by_length.items()
        for batch in batched(indices, max(1, token_budget // length), strict=False)
    ]


def batch_by_token_budget(inputs: Sequence[Sized], token_budget: int) -> list[list[int]]:
    """Indices in batches of similar length, each of at most `token_budget` tokens with its padding."""
    batches: list[list[int]] = []
    for index in sorted(range(len(inputs)), key=lambda index: len(inputs[index])):
        if not batches or (len(batches[-1]) + 1) * len(inputs[index]) > token_budget:
            batches.append([])
        batches[-1].append(index)
    return batches


def run_batches[M, T, R](
    run: Callable[[M, list[T]], Iterable[R]], model: M, inputs: Sequence[T], batches: list[list[int]], description: str
) -> list[R]:
    """A result for each input, from `run(model, batch)`. `batches` are lists of indices into `inputs`."""
    tasks = [[inputs[index] for index in indices] for indices in batches]
    batch_results = map_batches(partial(_run_with_oom_retry, run), model, tasks, description)
    results = dict(zip(chain(*batches), chain.from_iterable(batch_results), strict=True))
    return [results[index] for index in range(len(inputs))]


def _run_with_oom_retry[M, T, R](run: Callable[[M, list[T]], Iterable[R]], model: M, batch: list[T]) -> list[R]:
    try:
        return list(run(model, batch))
    except torch.OutOfMemoryError:
        require(len(batch) > 1, OUT_OF_MEMORY)
    # Outside the handler, whose traceback still holds the tensors of the failed attempt.
    middle = len(batch) // 2
    return _run_with_oom_retry(run, model, batch[:middle]) + _run_with_oom_retry(run, model, batch[middle:])
