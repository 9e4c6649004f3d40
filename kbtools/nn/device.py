"""Where tensors live, and in what precision they are computed."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier
from typing import Any, Literal

import numpy as np
import torch

from kbtools.core.accounting import report_warning
from kbtools.core.errors import require
from kbtools.core.executor import Executor
from kbtools.core.progress import track_progress

type DeviceName = Literal["auto", "cpu", "cuda"]

CPU = torch.device("cpu")


def resolve_device(name: DeviceName = "auto") -> torch.device:
    require(name in ("auto", "cpu", "cuda"), f"device must be auto, cpu or cuda, got {name!r}.")
    if name == "cpu":
        return CPU
    if not torch.cuda.is_available():
        require(name == "auto", "torch finds no CUDA GPU on this machine. Set device to cpu (--device cpu).")
        return CPU
    if problem := _find_gpu_problem():
        require(name == "auto", f"torch can't use the CUDA GPU: {problem}. Set device to cpu (--device cpu).")
        _warn_about_gpu(problem)
        return CPU
    return torch.device("cuda")


@cache
def _find_gpu_problem() -> str | None:
    """A GPU is "available" even if it is full, taken by another process, or too old for this build of torch."""
    try:
        matrix = torch.ones(2, 2, device="cuda")
        (matrix @ matrix).sum().item()
    except (RuntimeError, AssertionError) as error:
        return str(error).partition("\n")[0].rstrip(".")
    return None


@cache
def _warn_about_gpu(problem: str) -> None:
    report_warning("", f"Using the CPU, as torch can't use the CUDA GPU: {problem}")


def copy_to_device(values: np.ndarray[Any, Any] | Sequence[Any], device: torch.device) -> torch.Tensor:
    """A blocking copy would wait for every kernel that is queued on a GPU."""
    return torch.from_numpy(np.asarray(values)).to(device, non_blocking=True)


def copy_to_host(tensors: Sequence[torch.Tensor]) -> list[np.ndarray[Any, Any]]:
    """The tensors as arrays of their common type, with one synchronization."""
    if not tensors:
        return []
    values = torch.cat([tensor.flatten() for tensor in tensors]).cpu().numpy()
    parts = np.split(values, np.cumsum([tensor.numel() for tensor in tensors[:-1]], dtype=int))
    return [part.reshape(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def scale_token_budget(device: torch.device, tokens: int) -> int:
    """The size of a batch, given the best for a CPU's cache. A GPU idles on so little."""
    return tokens * (16 if device.type == "cuda" else 1)


def has_bf16(device: torch.device) -> bool:
    """Emulated, bf16 is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return any(torch.cpu.get_capabilities().get(flag) for flag in ("avx512_bf16", "amx_bf16"))


def create_autocast_context(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_bf16(device))


def prepare_for_inference[M: torch.nn.Module](model: M, device: torch.device) -> M:
    """Move a model, and round its linear layers now: autocast would do that again for every batch."""
    if has_bf16(device):
        for layer in model.modules():
            if isinstance(layer, torch.nn.Linear):
                layer.bfloat16()
    return model.to(device).eval()


def map_in_threads[T, R](function: Callable[[T], R], tasks: Sequence[T], description: str) -> Iterator[R]:
    """Each task's result, in order. torch's threads take a task each, as small tensors don't divide among them."""
    thread_count = torch.get_num_threads()
    worker_count = min(thread_count, len(tasks))
    if worker_count <= 1:
        yield from map(function, track_progress(tasks, description))
        return
    pool = ThreadPoolExecutor(worker_count)
    try:
        _set_worker_thread_counts(pool, worker_count, thread_count // worker_count)
        results = Executor[T, R](lambda task: pool.submit(function, task), worker_count).map(tasks)
        yield from (next(results)[1] for _ in track_progress(tasks, description))
    finally:
        pool.shutdown(cancel_futures=True)


def _set_worker_thread_counts(pool: ThreadPoolExecutor, worker_count: int, thread_count: int) -> None:
    """`torch.set_num_threads` sets the calling thread's count, and also the default that other threads read on their
    first use of torch. So each worker calls it once, and the default is restored before any task starts."""
    barrier = Barrier(worker_count)  # Makes each call run on a worker of its own.

    def set_thread_count(_: int) -> None:
        torch.get_num_threads()  # This first use would otherwise come later, and overwrite the count.
        barrier.wait()
        torch.set_num_threads(thread_count)

    default_count = torch.get_num_threads()
    try:
        list(pool.map(set_thread_count, range(worker_count)))
    finally:
        barrier.abort()
        torch.set_num_threads(default_count)
