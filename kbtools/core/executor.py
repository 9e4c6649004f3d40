"""Running batches of work in this process or on a Dask cluster."""

import operator
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from importlib.util import find_spec
from itertools import islice
from typing import NamedTuple

lazy import distributed

from kbtools.core.errors import KBToolsError, require
from kbtools.core.progress import track_progress

type AnyFuture[Result] = Future[Result] | distributed.Future[Result]

SCHEDULER_TIMEOUT_SECONDS = 15  # For the connection, and again for the first worker.
_client: ContextVar[distributed.Client | None] = ContextVar("client", default=None)


@contextmanager
def cluster(scheduler: str | None) -> Iterator[None]:
    """Inside this block, searches and models distribute their batches over the Dask cluster at `scheduler`."""
    if scheduler is None:
        yield
        return
    require(find_spec("distributed"), 'A cluster needs the extra "cluster": pip install ".[cluster]" in the project.')
    try:
        client = distributed.Client(scheduler, timeout=SCHEDULER_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KBToolsError(f"No Dask scheduler answers at {scheduler}. Give it as tcp://HOST:PORT.") from error
    with client, _client.set(client):
        try:
            client.wait_for_workers(1, SCHEDULER_TIMEOUT_SECONDS)
            yield
        except (TimeoutError, distributed.KilledWorker, distributed.CancelledError) as error:
            raise KBToolsError(f"The cluster at {scheduler} did not finish the work: {error}") from error


class Executor[Task, Result](NamedTuple):
    submit: Callable[[Task], AnyFuture[Result]]
    threads: int

    def map(self, tasks: Iterable[Task]) -> Iterator[tuple[Task, Result]]:
        """Yield each task with its result, in order, with a bounded number of tasks in flight."""
        submitted = ((task, self.submit(task)) for task in tasks)
        in_flight = deque(islice(submitted, 4 * self.threads))
        while in_flight:
            task, future = in_flight.popleft()
            yield task, future.result()
            in_flight.extend(islice(submitted, 1))


@contextmanager
def create_executor[S, T, R](function: Callable[[S, T], R], shared: S) -> Iterator[Executor[T, R]]:
    """Run `function(shared, task)` on the cluster, which receives `shared` once, or else in a thread pool."""
    if client := _client.get():
        # The partial hides a model from Dask's own serializer, which fails on bf16.
        (remote_function,) = client.scatter([partial(function, shared)], broadcast=True, hash=False)
        yield Executor(
            partial(client.submit, operator.call, remote_function, pure=False), sum(client.nthreads().values())
        )
    else:
        with ThreadPoolExecutor(threads := os.process_cpu_count() or 1) as pool:
            yield Executor(lambda task: pool.submit(function, shared, task), threads)


def map_batches[S, T, R](function: Callable[[S, T], R], shared: S, tasks: Sequence[T], description: str) -> Iterator[R]:
    """Yield each task's result, in order. With no cluster they run sequentially, as torch has its own threads."""
    if not (_client.get() and tasks):
        yield from (function(shared, task) for task in track_progress(tasks, description))
        return
    with create_executor(function, shared) as pool:
        yield from (result for _, result in pool.map(track_progress(tasks, description)))
