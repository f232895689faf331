"""Variables under dynamic scope: a name means its newest binding, whoever made it."""

from collections.abc import Iterator
from contextlib import contextmanager

from cpbase.words import nearest
from vmrm.mom.values import Fault, Value

# Guessing at a misspelling compares the name with each of these.
MOST_NAMES_COMPARED = 500


class Scopes:
    def __init__(self) -> None:
        # Each name has its own stack, so that a look-up costs the same at any depth.
        self._bindings: dict[str, list[Value]] = {}
        self._scopes: list[set[str]] = [set()]

    def __contains__(self, name: str) -> bool:
        return bool(self._bindings.get(name))

    @contextmanager
    def nested(self) -> Iterator[None]:
        self._scopes.append(set())
        try:
            yield
        finally:
            for name in self._scopes.pop():
                self._bindings[name].pop()

    def define(self, name: str, value: Value) -> Value:
        """A name that the innermost scope already has keeps its value."""
        if name not in self._scopes[-1]:
            self._scopes[-1].add(name)
            self._bindings.setdefault(name, []).append(value)
        return self._bindings[name][-1]

    def get(self, name: str) -> Value:
        return self._stack(name)[-1]

    def assign(self, name: str, value: Value) -> Value:
        self._stack(name)[-1] = value
        return value

    def _stack(self, name: str) -> list[Value]:
        if stack := self._bindings.get(name):
            return stack
        guess = nearest(
            name, [known for known in self._bindings if known in self][:MOST_NAMES_COMPARED]
        )
        hint = f"did you mean {guess}?" if guess else "define it with defvar"
        raise Fault(f"{name} is not defined; {hint}")
