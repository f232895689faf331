"""Evaluates a policy once. It is data: it sees only the entities, and its work is bounded."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cpbase.errors import FileError
from cpbase.words import nearest
from vmrm.mom.entity import WHOLE_CONTROLS, Entity, Setting
from vmrm.mom.functions import FUNCTIONS, OPERATORS, apply, check_count, string_method
from vmrm.mom.reader import Constant, Expression, Form, Name, Program
from vmrm.mom.scopes import MOST_NAMES_COMPARED, Scopes
from vmrm.mom.values import Fault, Function, Items, NilFault, Value, show, weight

BASE_STEPS = 200_000
STEPS_PER_GUEST = 2_000
MOST_DEPTH = 500
MOST_MESSAGES = 100
PYTHON_FRAMES_PER_LEVEL = 6


@dataclass(frozen=True)
class Outcome:
    host: dict[str, Setting]
    guests: dict[str, dict[str, Setting]]
    # By the entity's name: what was not done for lack of a statistic.
    withheld: dict[str, str]
    messages: list[str]


class _NilError(FileError):
    pass


def evaluate(program: Program, host: Entity, guests: Sequence[Entity]) -> Outcome:
    """Raises `FileError` for a fault, which cancels every control."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000 + PYTHON_FRAMES_PER_LEVEL * MOST_DEPTH))
    evaluator = Evaluator(host, guests)
    for expression in program.expressions:
        evaluator.value_of(expression)
    withheld = evaluator.skipped
    for entity in (*guests, host):
        if field := entity.read_as_zero:
            affected = (host, *guests) if entity is host else (entity,)
            for each in affected:
                each.controls = {k: v for k, v in each.controls.items() if k not in WHOLE_CONTROLS}
                withheld[each.name] = f"{entity} has no {field}, which the policy averages"
    controls = {guest.name: _final_controls(guest) for guest in guests}
    return Outcome(_final_controls(host), controls, withheld, evaluator.messages)


def _final_controls(entity: Entity) -> dict[str, Setting]:
    return {
        name: Setting(int(value) if name in WHOLE_CONTROLS else value, place)
        for name, (value, place) in entity.controls.items()
        if value is not None
    }


class Evaluator:
    def __init__(self, host: Entity, guests: Sequence[Entity]) -> None:
        self.messages: list[str] = []
        self.skipped: dict[str, str] = {}
        self._most_steps = BASE_STEPS + STEPS_PER_GUEST * len(guests)
        self._steps = self._depth = 0
        self._host = host
        self._definitions: dict[str, tuple[list[str], Expression]] = {}
        self._scopes = Scopes()
        self._scopes.define("Host", host)
        self._scopes.define("Guests", Items(guests))
        self._scopes.define("abs", Function("abs", abs, 1, 1))
        self._scopes.define("debug", Function("debug", self._debug, 1, None))

    def value_of(self, expression: Expression) -> Value:
        self._depth += 1
        try:
            self._spend(1)
            if isinstance(expression, Constant):
                return expression.value
            if isinstance(expression, Name):
                return None if expression.text == "nil" else self._look_up(expression)
            if self._depth > MOST_DEPTH:
                raise Fault(f"calls nest more than {MOST_DEPTH} deep; does a recursion never end?")
            return self._call(expression)
        except NilFault as fault:
            raise _NilError(*expression.place, f"{fault}{self._host_hint()}") from None
        except Fault as fault:
            raise expression.place.error(fault) from None
        finally:
            self._depth -= 1

    def _host_hint(self) -> str:
        return f"; Host has no {self._host.read_as_nil}" if self._host.read_as_nil else ""

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > self._most_steps:
            raise Fault(f"the policy takes more than its limit of {self._most_steps} steps")

    def _look_up(self, name: Name) -> Value:
        if name.is_operator:
            raise Fault(f"{name.text} must come first in its brackets, as in ({name.text} a b)")
        variable, dot, member = name.text.partition(".")
        value = self._scopes.get(variable)
        if not dot:
            return value
        if isinstance(value, Entity):
            return value.member(member, name.place)
        if isinstance(value, str) and (method := string_method(value, member)):
            return method
        raise Fault(f"{variable} is {show(value)}, which has no member {show(member)}")

    def _call(self, form: Form) -> Value:
        if not form.items or not isinstance(head := form.items[0], Name):
            raise Fault("a call must start with a function's name; for a sequence, use { }")
        name, arguments = OPERATORS.get(head.text, head.text), form.items[1:]
        # As in MOM: variables hide built-ins, and built-ins hide definitions.
        function = None
        if "." in name:
            function = self._look_up(head)
        elif name in self._scopes:
            function = self._scopes.get(name)
        if function is None:
            if name in SPECIAL_FORMS:
                run, least, most = SPECIAL_FORMS[name]
                check_count(name, len(arguments), least, most)
                return run(self, *arguments)
            if name not in FUNCTIONS:
                return self._call_definition(name, arguments)
            function = FUNCTIONS[name]
        if not isinstance(function, Function):
            raise Fault(f"{name} is {show(function)} here, and not a function")
        values = [self.value_of(argument) for argument in arguments]
        if name == "eval" and not values:
            raise Fault("a sequence needs at least one value; write 0 to do nothing")
        result = apply(function, head.text, values)
        if name != "eval":
            self._spend(sum(map(weight, values)) + weight(result))
        return result

    def _call_definition(self, name: str, arguments: Sequence[Expression]) -> Value:
        if name not in self._definitions:
            guess = nearest(name, [*sorted(BUILT_IN), *self._definitions][:MOST_NAMES_COMPARED])
            hint = f"did you mean {guess}?" if guess else "define it with def, before its first use"
            raise Fault(f"there is no function {name}; {hint}")
        parameters, body = self._definitions[name]
        check_count(name, len(arguments), len(parameters), len(parameters))
        with self._scopes.nested():
            # Each argument is evaluated in the new scope, and so sees the parameters before it.
            for parameter, argument in zip(parameters, arguments, strict=True):
                self._scopes.define(parameter, self.value_of(argument))
            return self.value_of(body)

    def _def(self, name: Expression, parameters: Expression, body: Expression) -> Value:
        names = [_name(each) for each in _items(parameters, "the parameters, as in (a b)")]
        self._spend(len(names))
        self._definitions[_name(name)] = names, body
        return _name(name)

    def _defvar(self, name: Expression, value: Expression) -> Value:
        return self._scopes.define(_name(name), self.value_of(value))

    def _set(self, name: Expression, value: Expression) -> Value:
        return self._scopes.assign(_name(name), self.value_of(value))

    def _let(self, bindings: Expression, *body: Expression) -> Value:
        wanted = "the variables, as in ((a 1) (b 2))"
        with self._scopes.nested():
            for binding in _items(bindings, wanted):
                if len(pair := _items(binding, wanted)) != 2:
                    raise binding.place.error(f"here belong {wanted}")
                self._defvar(*pair)
            return [self.value_of(expression) for expression in body][-1]

    def _if(self, condition: Expression, then: Expression, otherwise: Expression) -> Value:
        return self.value_of(then if self.value_of(condition) else otherwise)

    def _with(self, source: Expression, variable: Expression, body: Expression) -> Value:
        items, name = self._look_up(Name(_name(source), source.place)), _name(variable)
        if not isinstance(items, Items | str):
            raise (NilFault if items is None else Fault)(f"with needs a list, not {show(items)}")
        results = []
        for item in items:
            with self._scopes.nested():
                self._scopes.define(name, item)
                if isinstance(item, Entity) and item is not self._host:
                    results.append(self._for_guest(item, body))
                else:
                    results.append(self.value_of(body))
        return Items(results)

    def _for_guest(self, guest: Entity, body: Expression) -> Value:
        """A guest that lacks a statistic is passed over, so that it does not stop the others."""
        self._spend(len(guest.controls))
        before, guest.read_as_nil = dict(guest.controls), None
        try:
            return self.value_of(body)
        except _NilError:
            if guest.read_as_nil is None:
                raise
            guest.controls = before
            self.skipped[guest.name] = (
                f"{guest} has no {guest.read_as_nil}, which the policy needs at {body.place}"
            )
            return None

    def _debug(self, *values: Value) -> Value:
        if len(self.messages) < MOST_MESSAGES:
            self.messages.append(" ".join(map(show, values[:16])))
        return values[-1]


# With the least and the most arguments that each takes.
SPECIAL_FORMS: dict[str, tuple[Callable[..., Value], int, int | None]] = {
    "def": (Evaluator._def, 3, 3),
    "defun": (Evaluator._def, 3, 3),
    "defvar": (Evaluator._defvar, 2, 2),
    "set": (Evaluator._set, 2, 2),
    "setq": (Evaluator._set, 2, 2),
    "let": (Evaluator._let, 2, None),
    "if": (Evaluator._if, 3, 3),
    "with": (Evaluator._with, 3, 3),
}
BUILT_IN = frozenset({*SPECIAL_FORMS, *FUNCTIONS, *OPERATORS, "abs", "debug"})


def _name(expression: Expression) -> str:
    if not isinstance(expression, Name) or expression.is_operator:
        raise expression.place.error("a name must stand here")
    return expression.text


def _items(expression: Expression, wanted: str) -> tuple[Expression, ...]:
    if not isinstance(expression, Form):
        raise expression.place.error(f"here belong {wanted}")
    return expression.items
