"""Validation of the arguments that the graph functions share."""

import math
from collections.abc import Iterable
from numbers import Integral, Real

from kbtools.core.arrow import IntArray
from kbtools.core.errors import KBToolsError, require
from kbtools.kb.base import KnowledgeBase
from kbtools.kb.linking import get_linker

MAX_HOPS = 8


def validate_integer(name: str, value: object, minimum: int, maximum: float = math.inf) -> None:
    """Raise unless the parameter `name` is an integer from `minimum` to `maximum`."""
    bounds = f"of at least {minimum:,}" if maximum == math.inf else f"from {minimum:,} to {maximum:,}"
    is_valid = isinstance(value, Integral) and not isinstance(value, bool) and minimum <= int(value) <= maximum
    require(is_valid, f"{name} must be an integer {bounds}, got {value!r}.")


def validate_number(name: str, value: object, minimum: float = -math.inf, maximum: float = math.inf) -> None:
    """Raise unless the parameter `name` is a number from `minimum` to `maximum`. NaN is in no range."""
    bounds = "" if maximum == math.inf else f" from {minimum:,} to {maximum:,}"
    is_valid = isinstance(value, Real) and minimum <= float(value) <= maximum
    require(is_valid, f"{name} must be a number{bounds}, got {value!r}.")


def validate_kb(kb: object) -> None:
    require(isinstance(kb, KnowledgeBase), f"kb must be a KnowledgeBase, got {type(kb).__name__}. Use kbtools.load.")


def parse_name(parameter: str, value: object) -> str:
    """Return `value` as a name. A number is accepted, because pandas reads a column of numeric names as numbers."""
    if isinstance(value, str) or (isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)):
        return str(value)
    raise KBToolsError(f"{parameter}: a name must be a string, got {value!r}.")


def parse_names(parameter: str, values: object) -> tuple[str, ...]:
    """Return the names in `values`, which is one name or an iterable of names."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        return (parse_name(parameter, values),)
    return tuple(parse_name(parameter, value) for value in values)


def find_node_ids(kb: KnowledgeBase, parameter: str, names: object) -> IntArray:
    """Return the node id of each of `names`. An unknown name is an error with suggestions."""
    validate_kb(kb)
    return get_linker(kb).look_up(parse_names(parameter, names), required=True)
