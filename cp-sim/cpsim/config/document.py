"""A TOML file and its `--set` overrides, with the origin of each value kept for errors."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeVar, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails

from cpbase.errors import InputError
from cpbase.words import nearest
from cpsim.config.tomltext import Key, parse_value, read_toml, split_key

Model = TypeVar("Model", bound=BaseModel)

MOST_FAULTS_SHOWN = 10
_DEEPEST_KEY = 8
_FIXES = {
    "bool": "write true or false",
    "int": "write a whole number",
    "string_too_long": "use at most {max_length} characters",
    "too_long": "give at most {max_length}",
    "string": "write text in quotes",
    "model": "it is a table, so set its keys",
    "dict": "it is a table, so set its keys",
    "tuple": 'write a list, as in ["A", "B"]',
    "literal": "use {expected}",
    "greater_than_equal": "use at least {ge}",
    "greater_than": "use more than {gt}",
    "less_than_equal": "use at most {le}",
    "less_than": "use less than {lt}",
}


@dataclass
class Document:
    """Keys are kept in lower case, so a file may write them in any."""

    path: Path
    values: dict[str, Any] = field(default_factory=dict)
    origins: dict[Key, str] = field(default_factory=dict)
    override_texts: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path, overrides: Sequence[str] = ()) -> Self:
        document = cls(Path(path))
        values, lines = read_toml(document.path)
        if not values:
            raise InputError(f"{path}: the file sets nothing; start with a table such as [system]")
        document.origins = {_folded(key): f"{path}:{line}" for key, line in lines.items()}
        document.values = document._fold_keys(values, ())
        document.override(overrides)
        return document

    def override(self, overrides: Sequence[str]) -> None:
        for override in overrides:
            name, equals, value = override.partition("=")
            key = _folded(split_key(name))
            if not equals or not key:
                raise InputError(f"--set {override}: write KEY=VALUE, as in system.storage=512M")
            table = self.values
            for depth, part in enumerate(key[:-1], start=1):
                if not isinstance(table.get(part), dict):
                    table[part] = {}
                    self.origins[key[:depth]] = f"--set {override}"
                table = table[part]
            table[key[-1]] = parse_value(value.strip())
            self.origins[key] = f"--set {override}"
            self.override_texts += _texts_in(table[key[-1]])

    def locate(self, text: str) -> Path:
        """A path in the file starts at its folder; one in an override, at the current folder."""
        folder = Path() if text in self.override_texts else self.path.parent
        # Unlike pathlib's, these functions do not raise for an unknown ~user or a loop of links.
        return Path(os.path.realpath(folder / os.path.expanduser(text)))  # noqa: PTH111

    def validate(self, model: type[Model]) -> Model:
        try:
            return model.model_validate(self.values, context=self)
        except ValidationError as error:
            faults = [self._explain(model, fault) for fault in error.errors()[:MOST_FAULTS_SHOWN]]
            raise InputError("\n".join(faults)) from None

    def fault(self, key: Key, problem: str) -> str:
        """A message that starts with where the key, or else its table, was set."""
        enclosing = (_folded(key[:length]) for length in range(len(key), 0, -1))
        origin = next((self.origins[k] for k in enclosing if k in self.origins), self.path)
        return f"{origin}: {'.'.join(key)}: {problem}"

    def _fold_keys(self, table: dict[str, Any], parent: Key) -> dict[str, Any]:
        folded: dict[str, Any] = {}
        for name, value in table.items():
            key = (*parent, name.lower())
            if len(key) > _DEEPEST_KEY:
                raise InputError(self.fault(key, "no key is nested this deeply; remove it"))
            if key[-1] in folded:
                raise InputError(self.fault(key, "given twice, in different case; keep one"))
            folded[key[-1]] = self._fold_keys(value, key) if isinstance(value, dict) else value
        return folded

    def _explain(self, model: type[BaseModel], fault: ErrorDetails) -> str:
        key = tuple(part for part in fault["loc"] if isinstance(part, str) and part != "[key]")
        kind, context = fault["type"], fault.get("ctx", {})
        if kind == "extra_forbidden":
            return self.fault(key, _unknown_key(model, key))
        if kind == "value_error":
            return self.fault(key, str(context["error"]))
        if kind == "missing":
            return self.fault(key, "this key is required; add it")
        fix = _FIXES.get(kind) or _FIXES.get(kind.partition("_")[0])
        limits = {name: str(value).removesuffix(".0") for name, value in context.items()}
        advice = fix.format(**limits) if fix else fault["msg"]
        return self.fault(key, f"cannot be {repr(fault['input'])[:40]}; {advice}")


def fault_at(key: Key, problem: str) -> ValidationError:
    """For a validator of several keys to raise, so that the message names the one at fault."""
    fault = InitErrorDetails(type="value_error", loc=key, input=None, ctx={"error": problem})
    return ValidationError.from_exception_data("document", [fault])


def _texts_in(value: object) -> list[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for each in value for text in _texts_in(each)]
    return [str(value)]


def _folded(key: Key) -> Key:
    return tuple(part.lower() for part in key)


def _unknown_key(model: type[BaseModel], key: Key) -> str:
    *table, name = key
    siblings = _names_in(model, table)
    inside = [[*table, inner] for inner in siblings]
    elsewhere = [[other] for other in model.model_fields]
    places = [place for place in inside if name in _names_in(model, place)] or [
        place for place in elsewhere if name in _names_in(model, place)
    ]
    homes = [".".join([*place, name]) for place in places]
    sibling = nearest(name, siblings)
    guesses = homes or ([".".join([*table, sibling])] if sibling else [])
    if guesses:
        return f"unknown key; did you mean {' or '.join(guesses)}?"
    return f"unknown key; the keys here are {', '.join(siblings)}"


def _names_in(model: type[BaseModel], table: Sequence[str]) -> list[str]:
    """The keys that the model allows in a table."""
    kind: Any = model
    for name in table:
        is_mapping = get_origin(kind) is dict
        kind = get_args(kind)[1] if is_mapping else kind.model_fields[name].annotation
    return list(getattr(kind, "model_fields", ()))
