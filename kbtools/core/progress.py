"""Progress bars, on standard error when that is a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

from kbtools.core.accounting import escape_control_characters


@contextmanager
def show_progress(
    description: str, total: float | None = None, *, shown: bool = True
) -> Iterator[Callable[[float], None]]:
    """Yield a callback that takes the amount completed so far."""
    if not (shown and sys.stderr.isatty()):
        yield lambda completed: None
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(escape(escape_control_characters(description)), total=total)
        yield lambda completed: progress.update(task, completed=completed)


def track_progress[T](items: Sequence[T], description: str) -> Iterable[T]:
    if len(items) < 2:
        yield from items
        return
    with show_progress(description, len(items)) as update_progress:
        for completed, item in enumerate(items, 1):
            yield item
            update_progress(completed)
