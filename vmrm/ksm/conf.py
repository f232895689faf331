"""`ksmtuned.conf`. ksmtuned runs it as shell; here its assignments are parsed, and nothing runs."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from cpbase.errors import FileError
from cpbase.textfile import read_lines
from cpbase.units import MIB
from cpbase.words import nearest

LIMIT_BYTES = 1 * MIB
MOST = (1 << 32) - 1
# Each key's field, and the least and the most that it may be.
KEYS = {
    "KSM_MONITOR_INTERVAL": ("interval_s", 0, MOST),
    "KSM_SLEEP_MSEC": ("sleep_ms", 0, MOST),
    "KSM_NPAGES_BOOST": ("boost", -MOST, MOST),
    "KSM_NPAGES_DECAY": ("decay", -MOST, MOST),
    "KSM_NPAGES_MIN": ("least_pages", 0, MOST),
    "KSM_NPAGES_MAX": ("most_pages", 0, MOST),
    "KSM_THRES_COEF": ("threshold_percent", 0, MOST),
    "KSM_THRES_CONST": ("threshold_kib", 0, 1 << 50),
}

_ASSIGNMENT = re.compile(
    r"""[\s;]*+(?:(?:export|readonly|declare(?:\s+-\w+)?)\s+)?(?P<key>[A-Za-z_]\w*+)=
        (?P<value>(?:"(?:[^"\\]|\\.)*+"|'[^']*+'|`[^`]*+`|\$\((?:[^()]|\([^()]*+\))*+\)
                    |\$\[[^]]*+\]|[^\s;"'`&|<>()])*+)(?=[\s;]|$)""",
    re.VERBOSE | re.ASCII,
)
_REST = re.compile(r"[\s;]*+(?:#.*)?")
_WHOLE = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})")
# The interval goes to sleep(1).
_DURATION = re.compile(r"([0-9]{1,9}(?:\.[0-9]{0,9})?|\.[0-9]{1,9})([smhd]?)")
_UNIT_S = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


@dataclass(frozen=True)
class KsmtunedConf:
    """The defaults are ksmtuned's."""

    interval_s: float = 60
    sleep_ms: int = 10
    boost: int = 300
    decay: int = -50
    least_pages: int = 64
    most_pages: int = 1250
    threshold_percent: int = 20
    threshold_kib: int = 2048
    no_effect: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def values(self) -> dict[str, float]:
        return {key: getattr(self, field) for key, (field, _, _) in KEYS.items()}


def load_conf(path: Path) -> KsmtunedConf:
    """Raises `FileError`."""
    fields: dict[str, Any] = {}
    others: dict[str, int] = {}
    for line, key, word in _assignments(path):
        if key not in KEYS:
            others.setdefault(key, line)
        elif text := word.replace('"', "").replace("'", "").strip():
            try:
                fields[KEYS[key][0]] = _number(key, text)
            except ValueError as problem:
                raise FileError(path, line, f"{key} is {word[:40]}; {problem}") from None
        else:
            fields.pop(KEYS[key][0], None)
    warnings = [
        f"line {line}: {key[:40]} has no effect; did you mean {guess}?"
        for key, line in list(others.items())[:20]
        if (guess := nearest(key.upper(), KEYS))
    ]
    return replace(KsmtunedConf(**fields), no_effect=tuple(others), warnings=tuple(warnings))


def _assignments(path: Path) -> Iterator[tuple[int, str, str]]:
    for line, text in enumerate(read_lines(path, LIMIT_BYTES), start=1):
        position = 0
        while found := _ASSIGNMENT.match(text, position):
            yield line, found["key"], found["value"]
            position = found.end()
        if not _REST.fullmatch(text, position):
            raise FileError(
                path,
                line,
                f"{text.strip()[:40]!r} is not an assignment, and cpsim runs no shell; "
                "write KEY=value with no blank beside the =",
            )


def _number(key: str, text: str) -> float:
    if "$" in text or "`" in text:
        raise ValueError("cpsim runs no shell, so write the number itself")
    if key == "KSM_MONITOR_INTERVAL":
        if not (duration := _DURATION.fullmatch(text)):
            raise ValueError("write a number of seconds")
        seconds = float(duration[1]) * _UNIT_S[duration[2]]
        return int(seconds) if seconds.is_integer() else seconds
    _, least, most = KEYS[key]
    if not _WHOLE.fullmatch(text):
        raise ValueError("write a whole number, with no unit and no leading zero")
    if not least <= int(text) <= most:
        raise ValueError(f"write a number from {least} to {most}")
    return int(text)
