"""The values that a policy computes with, and the limits on their size."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

MOST_BITS = 256
MOST_CHARACTERS = 4096
MOST_ITEMS = 100_000
MOST_NESTING = 64
CHARACTERS_PER_STEP = 64

Value = Any
"""None, a number, a string, `Items`, an entity or a `Function`; never any other Python object."""


class Fault(Exception):
    """A policy did something wrong. Whoever knows the file and line adds them."""


class NilFault(Fault):
    """It computed with nil."""


@dataclass(frozen=True)
class Function:
    """A built-in function or a method, with the number of arguments that it takes."""

    name: str
    run: Callable[..., Value]
    least: int
    most: int | None


class Items(tuple[Value, ...]):
    """A list. It knows its full size, since lists that share parts can be vast to compare."""

    weight: int
    nesting: int

    def __new__(cls, values: Iterable[Value]) -> Self:
        items = super().__new__(cls, values)
        items.weight = len(items) + sum(map(weight, items))
        items.nesting = 1 + max((i.nesting for i in items if isinstance(i, Items)), default=0)
        if items.weight > MOST_ITEMS:
            raise Fault(f"a list may hold at most {MOST_ITEMS} items")
        if items.nesting > MOST_NESTING:
            raise Fault(f"lists may nest at most {MOST_NESTING} deep")
        return items


def weight(value: Value) -> int:
    """The steps that it costs to pass the value to a function."""
    if isinstance(value, str):
        return len(value) // CHARACTERS_PER_STEP
    return value.weight if isinstance(value, Items) else 0


def is_number(value: Value) -> bool:
    return isinstance(value, int | float)


def bounded(value: Value) -> Value:
    if isinstance(value, int) and value.bit_length() > MOST_BITS:
        raise Fault(f"a whole number may have at most {MOST_BITS} bits")
    if isinstance(value, float) and not math.isfinite(value):
        raise Fault("this number is too large")
    if isinstance(value, str) and len(value) > MOST_CHARACTERS:
        raise Fault(f"a string may have at most {MOST_CHARACTERS} characters")
    return Items(value) if type(value) is tuple else value


def show(value: Value) -> str:
    """A few words for a message."""
    if value is None:
        return "nil"
    if isinstance(value, str):
        return ascii(value[:60])
    if isinstance(value, Items):
        return f"a list of {len(value)}"
    return f"the function {value.name}" if isinstance(value, Function) else str(value)
