"""Reporting what was merged or left out, so that no data disappears silently.

A notice is a warning of the logger `kbtools`. The command line prints it on standard error, as Python does by default.

>>> with collect_notices() as notices:
...     report_omitted("kb.tsv", 2, "row", "labelled false")
>>> print(*notices)
kb.tsv: left out 2 rows: labelled false.
"""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import islice
from typing import Literal, NamedTuple, SupportsInt

MAX_EXAMPLE_COUNT = 3
MAX_EXAMPLE_LENGTH = 60

_collected_notices: ContextVar[list[Notice] | None] = ContextVar("collected_notices", default=None)


class Notice(NamedTuple):
    """What happened to `amount` items of `source`, and why. With no `action`, `reason` is the whole message."""

    source: str
    reason: str
    action: Literal["left out", "merged"] | None = None
    amount: int = 0
    unit: str = ""

    def __str__(self) -> str:
        prefix = f"{self.source}: " if self.source else ""
        if self.action:
            prefix += f"{self.action} {format_count(self.amount, self.unit)}: "
        return f"{prefix}{self.reason.removesuffix('.')}."


def report_omitted(source: object, count: SupportsInt, unit: str, reason: str) -> None:
    """Report that `count` items of `source` were left out. `unit` is a singular noun; a count of 0 is not reported."""
    if int(count):
        emit_notice(Notice(str(source), reason, "left out", int(count), unit))


def report_merged(source: object, count: SupportsInt, unit: str, reason: str) -> None:
    """Report that `count` items of `source` were merged into others. A count of 0 is not reported."""
    if int(count):
        emit_notice(Notice(str(source), reason, "merged", int(count), unit))


def report_warning(source: object, message: str) -> None:
    """Report an assumption or a loss that has no count."""
    emit_notice(Notice(str(source), message))


def emit_notice(notice: Notice) -> None:
    if (notices := _collected_notices.get()) is not None:
        notices.append(notice)
    else:
        logging.getLogger("kbtools").warning("%s", escape_control_characters(str(notice)))


@contextmanager
def collect_notices() -> Iterator[list[Notice]]:
    """Collect the notices of the block in a list, and do not log them."""
    notices: list[Notice] = []
    with _collected_notices.set(notices):
        yield notices


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_examples(values: Iterable[object]) -> str:
    """Join the first few `values` for a message."""
    texts = [str(value)[:MAX_EXAMPLE_LENGTH] for value in islice(values, MAX_EXAMPLE_COUNT + 1)]
    return ", ".join(texts[:MAX_EXAMPLE_COUNT]) + (", …" if len(texts) > MAX_EXAMPLE_COUNT else "")


# C0 and C1 controls but tab and line feed, and the controls that override the direction of text.
_CONTROL_CODES = (*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_ESCAPE_BY_CODE = {code: f"\\u{code:04x}" for code in _CONTROL_CODES}


def escape_control_characters(text: str) -> str:
    r"""Replace the characters that a terminal would execute by JSON's escapes.

    >>> print(escape_control_characters("\x1b[31mred"))
    \u001b[31mred
    """
    return text.translate(_ESCAPE_BY_CODE)
