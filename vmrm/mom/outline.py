"""What a policy defines and controls, as far as its text shows without running it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from vmrm.mom.entity import KSM_CONTROLS
from vmrm.mom.evaluator import BUILT_IN
from vmrm.mom.reader import Constant, Expression, Form, Name, Program

EFFECTIVE_CONTROLS = ("balloon_target", *KSM_CONTROLS)
MOST_WARNINGS = 20
DISABLED = (
    "balloonEnabled is 0, as in vdsm's own folder, so this policy shrinks nobody; "
    "add (set balloonEnabled 1) to 01-parameters.policy"
)


@dataclass(frozen=True)
class Outline:
    constants: dict[str, int | float | str]
    functions: list[str]
    controls: list[str]
    warnings: list[str]


def outline(program: Program) -> Outline:
    constants: dict[str, int | float | str] = {}
    for expression in program.expressions:
        match expression:
            case Form((Name("defvar"), Name(name), Constant(value))):
                constants.setdefault(name, value)
            case Form((Name("set" | "setq"), Name(name), Constant(value))) if name in constants:
                constants[name] = value
            case Form((Name("set" | "setq"), Name(name), Name(other))) if name in constants:
                if other in constants:
                    constants[name] = constants[other]
                else:
                    del constants[name]
    functions, controls, variables, called = {}, {}, set(), []
    for head, *operands in (form.items for form in _calls(program.expressions)):
        match head, operands:
            case Name("def" | "defun"), [Name(name), *_]:
                functions[name] = True
            case Name("defvar"), [Name(name), *_]:
                variables.add(name)
            case Name(text), [Constant(str(name)), *_] if text.endswith(".Control"):
                controls[name] = True
            case Name(text) as name_called, _ if "." not in text:
                called.append(name_called)
    known = BUILT_IN | functions.keys() | variables
    warnings = [f"{n.place}: there is no function {n.text}" for n in called if n.text not in known]
    if constants.get("balloonEnabled") == 0:
        warnings.insert(0, DISABLED)
    return Outline(constants, list(functions), list(controls), warnings[:MOST_WARNINGS])


def _calls(expressions: Sequence[Expression]) -> Iterator[Form]:
    """In the order of the text. Lists of parameters and of variables are not calls."""
    waiting = list(reversed(expressions))
    while waiting:
        form = waiting.pop()
        if not isinstance(form, Form) or not form.items:
            continue
        yield form
        inner: Sequence[Expression] = form.items
        match form.items:
            case (Name("def" | "defun"), _, _, *body):
                inner = body
            case (Name("let"), Form(pairs), *body):
                inner = [
                    *(v for pair in pairs if isinstance(pair, Form) for v in pair.items),
                    *body,
                ]
        waiting.extend(reversed(inner))
