"""The built-in functions, which evaluate all their arguments."""

import operator
from collections.abc import Callable, Sequence

from vmrm.mom.values import (
    MOST_BITS,
    MOST_CHARACTERS,
    Fault,
    Function,
    Items,
    NilFault,
    Value,
    bounded,
    show,
)

OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "<<": "shl",
    ">>": "shr",
    "<": "lt",
    ">": "gt",
    "<=": "lte",
    ">=": "gte",
    "==": "eq",
    "!=": "neq",
}


def apply(function: Function, called: str, arguments: Sequence[Value]) -> Value:
    check_count(called, len(arguments), function.least, function.most)
    try:
        return bounded(function.run(*arguments))
    except ZeroDivisionError:
        raise Fault("division by zero") from None
    except (TypeError, ValueError, OverflowError):
        fault = NilFault if any(argument is None for argument in arguments) else Fault
        raise fault(f"{called} cannot take {' and '.join(map(show, arguments[:4]))}") from None


def check_count(called: str, count: int, least: int, most: int | None) -> None:
    if count < least or (most is not None and count > most):
        wanted = f"at least {least}" if most is None else f"{least} or {most}"
        plural = "" if (most or least) == 1 else "s"
        raise Fault(
            f"{called} takes {least if least == most else wanted} argument{plural}, not {count}"
        )


def string_method(text: str, name: str) -> Function | None:
    """For choosing guests by name."""
    methods = {"startswith": text.startswith, "endswith": text.endswith}
    return Function(name, methods[name], 1, 1) if name in methods else None


def _multiply(left: Value, right: Value) -> Value:
    for repeated, times in ((left, right), (right, left)):
        is_sequence = isinstance(repeated, str | Items)
        if is_sequence and isinstance(times, int) and len(repeated) * times > MOST_CHARACTERS:
            raise Fault(f"a repetition may be at most {MOST_CHARACTERS} long")
    return left * right


def _shift_left(number: Value, bits: Value) -> Value:
    # Any longer shift is over the limit too, so there is no need to compute it.
    return number << (min(bits, MOST_BITS + 1) if isinstance(bits, int) else bits)


def _is_empty(value: Value) -> bool:
    return value is None or (isinstance(value, str | Items) and not value)


_BINARY: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": _multiply,
    "div": operator.truediv,
    "shl": _shift_left,
    "shr": operator.rshift,
    "lt": operator.lt,
    "gt": operator.gt,
    "lte": operator.le,
    "gte": operator.ge,
    "eq": operator.eq,
    "neq": operator.ne,
}
FUNCTIONS = {
    function.name: function
    for function in (
        *(Function(name, run, 2, 2) for name, run in _BINARY.items()),
        Function("not", operator.not_, 1, 1),
        Function("and", lambda *values: next((v for v in values if not v), values[-1]), 1, None),
        Function("or", lambda *values: next((v for v in values if v), values[-1]), 1, None),
        Function("min", lambda *values: min(values), 1, None),
        Function("max", lambda *values: max(values), 1, None),
        Function("null", lambda *values: all(map(_is_empty, values)), 0, None),
        Function("valid", lambda *values: all(v is not None for v in values), 0, None),
        Function("eval", lambda *values: values[-1], 1, None),
    )
}
