"""The errors that a user can correct."""

from collections.abc import Sequence
from os import PathLike
from typing import Any


class KBToolsError(Exception):
    """The base class of all errors. The message gives the cause and the remedy."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The default calls the constructor with the message alone, which fails for subclasses with other parameters.
        return type(self).__new__, (type(self), *self.args), vars(self)


class InputError(KBToolsError):
    """An error in a file, or in one line of it."""

    def __init__(self, source: str | PathLike[str], problem: str, line: int | None = None) -> None:
        super().__init__(f"{source}{f', line {line}' if line else ''}: {problem}")


class UnknownNameError(KBToolsError):
    """A concept, relation or run that `source` lacks."""

    def __init__(self, category: str, name: str, source: str, suggestions: Sequence[str]) -> None:
        hint = " or ".join(f'"{suggestion}"' for suggestion in suggestions)
        super().__init__(f'No {category} "{name}" in {source}.' + (f" Did you mean {hint}?" if hint else ""))


def require(condition: object, message: str) -> None:
    """Raise a `KBToolsError` with `message` unless `condition` is true."""
    if not condition:
        raise KBToolsError(message)
