"""Reads TOML, forgiving the slips that have only one meaning, and finds each key's line."""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cpbase.errors import FileError
from cpbase.textfile import Text, read_text
from cpbase.units import MIB

LIMIT_BYTES = 1 * MIB

Key = tuple[str, ...]

_NAME = r"""(?:[\w$@-]++|"[^"]*+"|'[^']*+')"""
_DOTTED = rf"{_NAME}(?:\s*+\.\s*+{_NAME})*+"
HEADER = re.compile(rf"\s*+\[\s*+({_DOTTED})\s*+\]\s*+(?:#.*)?$")
ASSIGNMENT = re.compile(rf"\s*+({_DOTTED})\s*+=\s*+")
_UNQUOTED_VALUE = re.compile(r"""([^"'\[{#]++)(#.*)?""")
_CURLY_QUOTED_VALUE = re.compile("[“”„‘’]([^“”‘’]*+)[“”‘’]\\s*+(#.*)?")  # noqa: RUF001
# What can hide a long string's opening quotes, and then those quotes.
_OPENING = re.compile(r"""#.*|("{3}|'{3})|"(?:[^"\\]|\\.)*"?|'[^']*'?""")
# No possessive repeat of a group here: Debian 12's Python gets those wrong.
_UP_TO_CLOSING = {
    '"""': re.compile(r'(?:[^"\\]|\\.|"(?!""))*"{3,5}'),
    "'''": re.compile(r".*?'{3,5}"),
}
_SCRIPT_KEYS = ("command", "setup", "expect")
_ERROR_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")


def read_toml(path: Path) -> tuple[dict[str, Any], dict[Key, int]]:
    """Returns the values, and the line on which each key is set."""
    text = read_text(path, LIMIT_BYTES)
    lines = text.lines
    try:
        values = tomllib.loads("\n".join(_repaired_lines(text)))
    except tomllib.TOMLDecodeError as error:
        raise _syntax_error(path, str(error), len(lines)) from None
    except (RecursionError, ValueError):
        raise FileError(path, None, "a value is far too long or too deeply nested") from None
    return values, dict(_key_lines(lines))


def parse_value(text: str) -> object:
    """A TOML value, or else the text itself: `64M` needs no quotes."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (RecursionError, ValueError):
        return text


def split_key(dotted: str) -> Key:
    return tuple(name.strip("\"'") for name in re.findall(_NAME, dotted))


def _repaired_lines(text: Text) -> Iterator[str]:
    """What stands in quotes stays as it is, unless the whole file is made of card images."""
    if not text.fixed_records and _is_toml("\n".join(text.exact_lines)):
        yield from text.exact_lines
        return
    open_quotes, exact_lines = "", text.lines if text.from_cms else text.exact_lines
    for line, exact in zip(text.lines, exact_lines, strict=True):
        if open_quotes or _is_toml(exact):
            repaired = exact
        elif _left_open(line, ""):
            repaired = exact if ASSIGNMENT.match(exact) else line
        else:
            repaired = _repaired(line)
        yield repaired
        open_quotes = _left_open(repaired, open_quotes)


def _is_toml(text: str) -> bool:
    try:
        tomllib.loads(text)
    except (RecursionError, ValueError):
        return False
    return True


def _left_open(line: str, open_quotes: str) -> str:
    """The quotes of the long string, such as a script, that goes on after this line."""
    position = 0
    while True:
        if open_quotes:
            found = _UP_TO_CLOSING[open_quotes].match(line, position)
        else:
            found = _OPENING.search(line, position)
        if not found:
            return open_quotes
        position, open_quotes = found.end(), "" if open_quotes else found[1] or ""


def _repaired(line: str) -> str:
    """Puts plain quotes round a value that has none, or has a word processor's."""
    assignment = ASSIGNMENT.match(line)
    if not assignment:
        return "" if line.lstrip().startswith("*") else line
    rest = line[assignment.end() :]
    value = _CURLY_QUOTED_VALUE.fullmatch(rest) or _UNQUOTED_VALUE.fullmatch(rest)
    if not value or not isinstance(parse_value(rest), str):
        return line
    is_script = split_key(assignment[1])[-1].lower() in _SCRIPT_KEYS
    if is_script and value[2] and value.end(1) == value.start(2) and not value[1][-1].isspace():
        return line  # In `echo $#` no comment starts. Only quotes can say so.
    return assignment[0] + json.dumps(value[1].strip(), ensure_ascii=False)


def _key_lines(lines: list[str]) -> Iterator[tuple[Key, int]]:
    table: Key = ()
    for number, line in enumerate(lines, start=1):
        if header := HEADER.match(line):
            table = split_key(header[1])
            yield table, number
        elif assignment := ASSIGNMENT.match(line):
            yield table + split_key(assignment[1]), number


def _syntax_error(path: Path, message: str, last_line: int) -> FileError:
    place = _ERROR_PLACE.search(message)
    line = int(place[1]) if place and place[1] else last_line
    if "overwrite" in message or "twice" in message:
        return FileError(path, line, "this key or table is given twice; keep one")
    cause = _ERROR_PLACE.sub("", message)
    return FileError(path, line, f'not TOML ({cause}); write [table] or key = "value"')
