"""Turns policy files into expressions."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from cpbase.errors import FileError
from cpbase.textfile import read_lines
from cpbase.units import MIB
from vmrm.mom.values import MOST_BITS, Fault, bounded

SHIPPED = Path(__file__).with_name("shipped")
LIMIT_BYTES = 1 * MIB
MOST_FILES = 256
MOST_BRACKETS = 200

# The first that matches wins, so `-1` is a number and `a-1` is one name.
_TOKEN = re.compile(
    r"""
      (?P<blank>\s+|\#[^\n]*)
    | (?P<open>[(\[{])
    | (?P<close>[)\]}])
    | (?P<real>-?[0-9]*+\.[0-9]+(?:[eE][+-]?[0-9]+)?|-?(?:0|[1-9][0-9]*+)[eE][+-]?[0-9]+)
    | (?P<whole>0[xX][0-9a-fA-F]+|0o[0-7]++(?![89])|-?(?:0(?![oxX])|[1-9][0-9]*+)(?![0-9eE]))
    | (?P<string>"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+')
    | (?P<name>[A-Za-z_][A-Za-z0-9_.-]*)
    | (?P<operator><<|>>|[<>=!]=|[-+*/<>])
    """,
    re.VERBOSE,
)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Place(NamedTuple):
    path: Path
    line: int

    def error(self, problem: object) -> FileError:
        return FileError(self.path, self.line, str(problem))

    def __str__(self) -> str:
        return f"{self.path.name}:{self.line}"


@dataclass(frozen=True, slots=True)
class Constant:
    value: int | float | str
    place: Place


@dataclass(frozen=True, slots=True)
class Name:
    text: str
    place: Place
    is_operator: bool = False


@dataclass(frozen=True, slots=True)
class Form:
    items: tuple["Expression", ...]
    place: Place


Expression = Constant | Name | Form


@dataclass(frozen=True)
class Program:
    files: tuple[Path, ...]
    expressions: tuple[Expression, ...]
    # Of the text alone, so that it is the same wherever and however the files are saved.
    sha256: str


def policy_files(paths: Sequence[Path]) -> list[Path]:
    """The files in the order given, with each directory's in the order of their names."""
    files = []
    for path in paths:
        files += _files_in(path) if os.path.isdir(path) else [path]  # noqa: PTH112 (is_dir raises)
    if len(files) > MOST_FILES:
        raise FileError(paths[0], None, f"a policy may have at most {MOST_FILES} files")
    return files


def load_program(paths: Sequence[Path], unless_sha256: str | None = None) -> Program | None:
    """Returns None if the text has that digest. Raises `FileError` for a fault in it."""
    texts, characters = [], 0
    for path in policy_files(paths):
        texts.append((path, "\n".join(read_lines(path, LIMIT_BYTES)).rstrip()))
        if (characters := characters + len(texts[-1][1])) > LIMIT_BYTES:
            raise FileError(path, None, f"the policy is over {LIMIT_BYTES // MIB} MiB in all")
    sha256 = hashlib.sha256("\n".join(text for _, text in texts).encode()).hexdigest()
    if sha256 == unless_sha256:
        return None
    expressions = tuple(each for path, text in texts for each in parse(text, path))
    if not expressions:
        raise FileError(paths[0], None, "the policy is empty, or holds only comments")
    return Program(tuple(path for path, _ in texts), expressions, sha256)


def read_program(paths: Sequence[Path]) -> Program:
    """Without paths, the shipped policy."""
    program = load_program(paths or [SHIPPED])
    assert program is not None
    return program


def parse(text: str, path: Path) -> list[Expression]:
    items: list[Expression] = []
    enclosing: list[tuple[str, Place, list[Expression]]] = []
    for kind, word, place in _tokens(text, path):
        if kind == "open":
            if len(enclosing) == MOST_BRACKETS:
                raise place.error(f"brackets may nest at most {MOST_BRACKETS} deep")
            enclosing.append((word, place, items))
            items = [Name("eval", place)] if word == "{" else []
        elif kind == "close":
            if not enclosing:
                raise place.error(f"this {word} closes nothing; remove it")
            opener, start, outer = enclosing.pop()
            if word != _CLOSERS[opener]:
                raise place.error(f"this {word} does not match the {opener} of line {start.line}")
            outer.append(Form(tuple(items), start))
            items = outer
        else:
            items.append(_atom(kind, word, place))
    if enclosing:
        opener, start, _ = enclosing[-1]
        raise start.error(f"this {opener} is never closed; add {_CLOSERS[opener]}")
    return items


def _files_in(folder: Path) -> list[Path]:
    try:
        names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    except OSError as error:
        raise FileError(folder, None, f"cannot read it ({error.strerror})") from None
    for suffix in (".policy", ".rules"):
        # MOM orders the names without their suffix, which puts `a` before `a-b`.
        if stems := sorted(name.removesuffix(suffix) for name in names if name.endswith(suffix)):
            return [folder / f"{stem}{suffix}" for stem in stems]
    raise FileError(folder, None, "this folder has no *.policy or *.rules file")


def _tokens(text: str, path: Path) -> Iterator[tuple[str, str, Place]]:
    position, place = 0, Place(path, 1)
    while position < len(text):
        token = _TOKEN.match(text, position)
        if token is None:
            raise place.error(_unreadable(text[position : position + 20].split()[0]))
        if token.lastgroup != "blank":
            yield str(token.lastgroup), token[0], place
        if line_ends := token[0].count("\n"):
            place = Place(path, place.line + line_ends)
        position = token.end()


def _unreadable(word: str) -> str:
    if word[0] in "\"'":
        return f"this string never ends; close it with {word[0]}"
    if word[0] in "0123456789.":
        return f"cannot read the number at {word!r}; write it as in 12, 0.5, 1e3, 0x1F or 0o17"
    hint = {";": "; a comment starts with #", "=": "; compare with ==, and assign with set"}
    return f"the character {word[0]!r} means nothing in a policy{hint.get(word[0], '')}"


def _atom(kind: str, word: str, place: Place) -> Expression:
    try:
        if kind == "string":
            return Constant(bounded(word[1:-1]), place)
        if len(word) > MOST_BITS:
            raise Fault(f"a name or a number may have at most {MOST_BITS} characters")
        if kind in ("name", "operator"):
            return Name(word, place, kind == "operator")
        return Constant(bounded(float(word) if kind == "real" else int(word, 0)), place)
    except Fault as fault:
        raise place.error(fault) from None
