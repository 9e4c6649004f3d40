"""Measuring the time of a call, and the time and memory of a process."""

import os
import subprocess
import sys
import time
import timeit
from collections.abc import Callable
from tempfile import TemporaryFile
from typing import NamedTuple

from kbtools.core.files import StrPath


class ProcessStats(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str
    has_failed: bool


def measure_seconds(
    function: Callable[[], object], repeat_count: int = 1, clock: Callable[[], float] = time.perf_counter
) -> float:
    """Return the minimum time of `repeat_count` calls, with garbage collection enabled."""
    return min(timeit.repeat(function, "import gc; gc.enable()", timer=clock, repeat=repeat_count, number=1))


def measure_process(*arguments: object, cache_directory: StrPath, cwd: StrPath | None = None) -> ProcessStats:
    """Run Python with `arguments` in a child process."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"KBTOOLS_CACHE": str(cache_directory)}
    with TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        child = subprocess.Popen(command, stdout=output, stderr=output, env=environment, cwd=cwd)
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start_time
        output.seek(0)
        return ProcessStats(seconds, usage.ru_maxrss / 1024, output.read(), status != 0)


def report_command(description: str, *arguments: object, cache_directory: StrPath) -> float:
    """Run kbtools with `arguments`, print its time and peak memory, and return the time."""
    stats = measure_process("-m", "kbtools", *arguments, cache_directory=cache_directory)
    suffix = " (failed)" if stats.has_failed else ""
    print(f"{description}: {stats.seconds:.2f} s, {stats.peak_megabytes:,.0f} MB{suffix}")
    return stats.seconds
